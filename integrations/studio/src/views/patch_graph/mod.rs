//! The node editor for patches.

mod action;
mod add_menu;
mod camera;
mod canvas;
mod layout;
mod node;
mod value_field;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use eframe::egui::{Id, Key, Popup, Pos2, Ui, UiBuilder, pos2, vec2};
use hearken::Library;
use hearken::tools::{PatchGraph, PatchGraphError};

use crate::files::OpenFiles;
use crate::theme::{self, RED, WEAK_TEXT};
use crate::widgets::add_hit_area;
use crate::workspace_layout::WorkspaceLayout;
use action::{Action, GraphEdit};
use add_menu::AddMenu;
use camera::Camera;
use canvas::Canvas;
use layout::NodePositions;

#[derive(Default)]
pub struct PatchGraphView {
    canvases: HashMap<PathBuf, Canvas>,
    add_menu: AddMenu,
    /// The canvas position at which the context menu was opened.
    context_menu_position: Pos2,
}

impl PatchGraphView {
    /// Shows the patch at `path`. If its text does not parse, this shows nothing and returns the error.
    pub fn show(
        &mut self,
        ui: &mut Ui,
        files: &mut OpenFiles,
        path: &Path,
        library: &Library,
    ) -> Result<(), PatchGraphError> {
        let canvas = synchronize_canvas(&mut self.canvases, files, path, library)?;
        let mut actions = Vec::new();

        let new_node_position = canvas.to_screen.inverse() * (ui.cursor().min + vec2(20.0, 50.0));
        let toolbar = ui.horizontal(|ui| {
            let button = ui.button("Add");
            self.add_menu.show(Popup::menu(&button), &canvas.graph, new_node_position, &mut actions);
            show_layout_toolbar(ui, canvas)
        });
        let mut is_layout_modified = toolbar.inner;

        let (_, screen_rect) = ui.allocate_space(ui.available_size());
        let background = add_hit_area(ui, screen_rect, "canvas");
        canvas.update_camera(ui, &background);
        let mut canvas_ui = ui.new_child(UiBuilder::new().id_salt(path).max_rect(screen_rect));
        canvas_ui.shrink_clip_rect(screen_rect);
        canvas.show(&mut canvas_ui, &mut actions);

        if background.clicked() {
            canvas.selected_key = None;
        }
        if background.secondary_clicked()
            && let Some(pointer) = background.interact_pointer_pos()
        {
            self.context_menu_position = canvas.to_screen.inverse() * pointer;
        }
        self.add_menu.show(Popup::context_menu(&background), &canvas.graph, self.context_menu_position, &mut actions);
        if !ui.ctx().egui_wants_keyboard_input()
            && ui.input(|input| input.key_pressed(Key::Delete) || input.key_pressed(Key::Backspace))
            && let Some(key) = canvas.selected_key.take()
        {
            actions.push(Action::Edit(GraphEdit::RemoveNode { key }));
        }

        for action in actions {
            is_layout_modified |= apply_action(ui, files, path, canvas, action);
        }
        if is_layout_modified {
            write_positions(ui, files, path, canvas);
        }
        Ok(())
    }
}

/// Returns the canvas of `path`, which is rebuilt if the document's text has changed outside the node editor.
fn synchronize_canvas<'a>(
    canvases: &'a mut HashMap<PathBuf, Canvas>,
    files: &OpenFiles,
    path: &Path,
    library: &Library,
) -> Result<&'a mut Canvas, PatchGraphError> {
    let text = files.get_text(path);
    if canvases.get(path).is_none_or(|canvas| canvas.graph.text() != text) {
        let graph = PatchGraph::new(path, text, library, &files.collect_unsaved_buffers())?;
        let canvas = match canvases.remove(path) {
            Some(previous) => Canvas::new(path, graph, previous.positions, previous.camera),
            None => Canvas::new(path, graph, read_positions(files, path).unwrap_or_default(), Camera::FitLegibly),
        };
        canvases.insert(path.to_owned(), canvas);
    }
    Ok(canvases.get_mut(path).expect("a missing canvas has been inserted"))
}

/// Returns whether the nodes have been rearranged.
fn show_layout_toolbar(ui: &mut Ui, canvas: &mut Canvas) -> bool {
    let is_rearranged = ui.button("Tidy").clicked();
    if is_rearranged {
        canvas.positions = layout::arrange_nodes(canvas.graph.nodes());
    }
    if ui.button("Fit").clicked() || is_rearranged {
        canvas.camera = Camera::FitAll;
    }
    ui.separator();
    if let Some(error) = &canvas.edit_error {
        ui.colored_label(RED, format!("Rejected: {error}").replace('\n', "; "));
    } else {
        for type_name in ["audio", "float", "trigger", "midi", "spectrum"] {
            ui.colored_label(theme::get_port_color(type_name), type_name);
        }
        ui.separator();
        ui.colored_label(WEAK_TEXT, "Drag between sockets to connect. Right-click to add, to delete or to disconnect.");
    }
    is_rearranged
}

/// Returns whether the node positions must be written to the workspace layout.
fn apply_action(ui: &Ui, files: &mut OpenFiles, path: &Path, canvas: &mut Canvas, action: Action) -> bool {
    match action {
        Action::SelectNode { key } => {
            canvas.selected_key = Some(key);
            false
        }
        Action::StartWire(endpoint) => {
            canvas.dragged_wire_start = Some(endpoint);
            false
        }
        Action::MoveNode { key, offset } => {
            if let Some(position) = canvas.positions.get_mut(&key) {
                *position += offset;
            }
            true
        }
        Action::Edit(edit) => {
            let widget_id = if let GraphEdit::SetValue { widget_id, .. } = edit { Some(widget_id) } else { None };
            canvas.edit_error = canvas.apply_edit(edit).err();
            if canvas.edit_error.is_some() {
                return false;
            }
            files.set_text(ui, path, canvas.graph.text(), widget_id);
            // A structural edit can add and rename nodes, but it stores no positions for a patch that has none yet.
            widget_id.is_none() && read_positions(files, path).is_some()
        }
    }
}

/// Returns the node positions that the workspace layout has for the patch at `path`.
fn read_positions(files: &OpenFiles, path: &Path) -> Option<NodePositions> {
    let positions = WorkspaceLayout::read(files).ok()?.node_positions.remove(&files.get_display_name(path))?;
    Some(positions.into_iter().map(|(key, [x, y])| (key, pos2(x as f32, y as f32))).collect())
}

/// Stores the positions of the current nodes, unless the workspace layout cannot be parsed.
fn write_positions(ui: &Ui, files: &mut OpenFiles, path: &Path, canvas: &Canvas) {
    let Ok(mut layout) = WorkspaceLayout::read(files) else { return };
    let positions = canvas.graph.nodes().iter().map(|node| {
        let Pos2 { x, y } = canvas.positions[&node.key];
        (node.key.clone(), [x as i32, y as i32])
    });
    layout.node_positions.insert(files.get_display_name(path), positions.collect());
    layout.write(ui, files, Some(Id::unique(path)));
}
