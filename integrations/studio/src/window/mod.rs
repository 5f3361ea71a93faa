//! The window's layout, and the selection of the central view.

mod dialogs;
mod sidebar;
mod toolbar;

use std::path::{Path, PathBuf};

use eframe::egui::{CentralPanel, Frame, Id, Modal, Panel, ScrollArea, Ui};
use hearken::Problem;
use hearken::tools::{TableEditor, resolve_path};

use crate::files::{FileKind, OpenFiles};
use crate::player::Player;
use crate::session::Session;
use crate::theme::{self, BACKGROUND};
use crate::views::{ObjectView, PatchGraphView, SceneView, Scopes, SourceLocation, TableView, TextView};

/// The contents of the central panel.
#[derive(Clone, PartialEq)]
enum Page {
    /// A sound object, by its index in the scene.
    Object(usize),
    Scene,
    PatchGraph(PathBuf),
    Table(PathBuf),
    Text(PathBuf),
}

impl Page {
    /// Returns the graphical page of a file that has one, and otherwise its text page.
    fn from_path(path: &Path) -> Self {
        match FileKind::from_path(path) {
            Some(FileKind::Patch) => Self::PatchGraph(path.into()),
            Some(FileKind::Table) => Self::Table(path.into()),
            _ => Self::Text(path.into()),
        }
    }

    fn path(&self) -> Option<&Path> {
        match self {
            Self::PatchGraph(path) | Self::Table(path) | Self::Text(path) => Some(path),
            Self::Object(_) | Self::Scene => None,
        }
    }
}

#[derive(PartialEq)]
enum CloseState {
    Open,
    AwaitingConfirmation,
    Confirmed,
}

/// The state that is reset when a new session starts.
#[derive(Default)]
struct SessionState {
    generation: Option<u64>,
    is_paused: bool,
    scene_view: SceneView,
    scopes: Scopes,
}

pub struct Window {
    page: Page,
    close_state: CloseState,
    is_theme_applied: bool,
    session_state: SessionState,
    object_view: ObjectView,
    patch_graph_view: PatchGraphView,
    table_view: TableView,
    text_view: TextView,
}

impl Window {
    pub fn new(files: &OpenFiles) -> Self {
        let page = match files.get_root_kind() {
            Some(FileKind::Scene) => Page::Scene,
            Some(FileKind::Script) | None => Page::Object(0),
            _ => Page::from_path(&files.root_path),
        };
        Self {
            page,
            close_state: CloseState::Open,
            is_theme_applied: false,
            session_state: SessionState::default(),
            object_view: ObjectView::default(),
            patch_graph_view: PatchGraphView::default(),
            table_view: TableView::default(),
            text_view: TextView::default(),
        }
    }

    pub fn show(&mut self, ui: &mut Ui, files: &mut OpenFiles, player: &mut Player) {
        if !self.is_theme_applied {
            theme::apply_theme(ui.ctx());
            self.is_theme_applied = true;
        }
        Panel::top("toolbar").frame(Frame::side_top_panel(ui.style()).inner_margin(8.0)).show(ui, |ui| {
            ui.horizontal(|ui| self.show_toolbar(ui, files, player));
        });

        // The toolbar may have restarted the session.
        let generation = player.session.as_ref().map(|session| session.generation);
        if self.session_state.generation != generation {
            self.session_state = SessionState { generation, ..SessionState::default() };
        }
        let mut problems = player.collect_problems();
        if let Page::Text(path) = &self.page
            && FileKind::from_path(path) == Some(FileKind::Table)
            && let Err(problem) = TableEditor::new(path, files.get_text(path))
        {
            problems.push(problem);
        }

        if let Some(session) = &mut player.session {
            let panel = Panel::bottom("scopes").resizable(true).default_size(180.0).size_range(110.0..=420.0);
            panel.show(ui, |ui| self.session_state.scopes.show(ui, session));
            let object_index = self.find_inspected_object(session);
            self.object_view.update(ui, session, object_index);
        }
        Panel::left("sidebar").default_size(200.0).size_range(150.0..=400.0).show(ui, |ui| {
            let scroll_area = ScrollArea::vertical().auto_shrink(false);
            scroll_area.show(ui, |ui| self.show_sidebar(ui, files, player.session.as_ref(), &problems));
        });
        self.show_error_panel(ui, files, player, &problems);
        CentralPanel::default().frame(Frame::new().fill(BACKGROUND).inner_margin(10.0)).show(ui, |ui| {
            self.show_page(ui, files, player, &problems);
        });
        if self.close_state == CloseState::AwaitingConfirmation {
            Modal::new(Id::unique("close dialog")).show(ui.ctx(), |ui| self.show_close_dialog(ui, files));
        }
    }

    /// Returns the index of the object that is shown, or of the first object whose script is shown as text.
    fn find_inspected_object(&self, session: &mut Session) -> Option<usize> {
        match &self.page {
            Page::Object(index) => Some(*index),
            Page::Text(path) => session.live.list_objects().iter().position(|(_, object)| {
                session.engine().script_of(*object).is_some_and(|script| resolve_path(script.origin()) == *path)
            }),
            _ => None,
        }
    }

    fn show_page(&mut self, ui: &mut Ui, files: &mut OpenFiles, player: &mut Player, problems: &[Problem]) {
        match (&self.page, &mut player.session) {
            (Page::Object(_), Some(session)) => {
                if let Some(location) = self.object_view.show(ui, session, files) {
                    self.navigate_to(location);
                }
            }
            (Page::Scene, Some(session)) => {
                self.session_state.scene_view.show(ui, session, &mut self.object_view.event_controls);
            }
            // With no session, the root file's text shows the errors.
            (Page::Object(_) | Page::Scene, None) => {
                let root_path = files.root_path.clone();
                self.text_view.show(ui, files, &root_path, problems, &[]);
            }
            (Page::Text(path), _) => self.text_view.show(ui, files, path, problems, self.object_view.get_threads()),
            (Page::PatchGraph(path), session) => {
                if let Some(session) = session {
                    self.object_view.event_controls.show_all_objects(ui, session);
                }
                // The text view shows the syntax errors.
                if self.patch_graph_view.show(ui, files, path, &player.library).is_err() {
                    self.page = Page::Text(path.clone());
                }
            }
            (Page::Table(path), _) => self.table_view.show(ui, files, path),
        }
    }

    fn navigate_to(&mut self, location: SourceLocation) {
        self.text_view.scroll_to_line(location.line);
        self.page = Page::Text(location.path);
    }
}
