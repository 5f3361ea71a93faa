//! The error panel, and the confirmations that protect unsaved changes.

use std::path::{Path, PathBuf};

use eframe::egui::{Button, Context, Panel, RichText, ScrollArea, Ui, ViewportCommand};
use hearken::Problem;
use hearken::tools::ConflictResolution;

use super::{CloseState, Window};
use crate::files::OpenFiles;
use crate::player::Player;
use crate::theme::{self, AMBER, RED};
use crate::views::SourceLocation;

const MAX_VISIBLE_ERROR_COUNT: usize = 5;

impl Window {
    /// Cancels a request to close the window while there are unsaved changes, and opens the confirmation dialog.
    pub fn intercept_close_request(&mut self, context: &Context, files: &OpenFiles) {
        let is_requested = context.input(|input| input.viewport().close_requested());
        if is_requested && self.close_state != CloseState::Confirmed && files.has_unsaved_changes() {
            context.send_viewport_cmd(ViewportCommand::CancelClose);
            context.send_viewport_cmd(ViewportCommand::Minimized(false));
            self.close_state = CloseState::AwaitingConfirmation;
        }
    }

    pub(super) fn show_close_dialog(&mut self, ui: &mut Ui, files: &mut OpenFiles) {
        ui.heading("Save before closing?");
        for document in files.iter_modified() {
            ui.label(files.get_display_name(document.path()));
        }
        for error in files.errors.values() {
            ui.colored_label(RED, error.to_string());
        }
        ui.horizontal(|ui| {
            if ui.button("Save and close").clicked() {
                files.save_all();
                if !files.has_unsaved_changes() {
                    self.close_window(ui.ctx());
                }
            }
            if ui.button("Close without saving").clicked() {
                self.close_window(ui.ctx());
            }
            if ui.button("Cancel").clicked() {
                self.close_state = CloseState::Open;
            }
        });
    }

    fn close_window(&mut self, context: &Context) {
        self.close_state = CloseState::Confirmed;
        context.send_viewport_cmd(ViewportCommand::Close);
    }

    /// Shows conflicts, errors and warnings. The panel is hidden while there are none.
    pub(super) fn show_error_panel(
        &mut self,
        ui: &mut Ui,
        files: &mut OpenFiles,
        player: &Player,
        problems: &[Problem],
    ) {
        let conflicts = files.iter_modified().filter(|document| document.has_conflict());
        let conflict_paths: Vec<PathBuf> = conflicts.map(|document| document.path().to_owned()).collect();
        let mut error_messages: Vec<String> = files.errors.values().map(ToString::to_string).collect();
        error_messages.extend(player.collect_unlocated_errors());
        let row_count = conflict_paths.len() + error_messages.len() + problems.len();
        if row_count == 0 {
            return;
        }

        let height = 12.0 + 26.0 * row_count.min(MAX_VISIBLE_ERROR_COUNT) as f32;
        Panel::bottom("errors").exact_size(height).show(ui, |ui| {
            ScrollArea::both().min_scrolled_height(0.0).auto_shrink(false).show(ui, |ui| {
                ui.add_space(4.0);
                for path in &conflict_paths {
                    ui.horizontal(|ui| show_conflict(ui, files, path));
                }
                for message in error_messages {
                    ui.colored_label(RED, message);
                }
                for Problem { path, line, is_error, message, .. } in problems {
                    let text = format!("{}:{line}: {}", files.get_display_name(path), message.replace('\n', "; "));
                    let link =
                        Button::new(RichText::new(text).color(theme::get_severity_color(*is_error))).frame(false);
                    if ui.add(link).clicked() {
                        self.navigate_to(SourceLocation { path: path.clone(), line: *line });
                    }
                }
            });
        });
    }
}

fn show_conflict(ui: &mut Ui, files: &mut OpenFiles, path: &Path) {
    let name = files.get_display_name(path);
    ui.colored_label(AMBER, format!("{name} has unsaved changes, and another program has modified the file."));
    for (label, resolution) in
        [("Keep mine", ConflictResolution::KeepLocal), ("Take theirs", ConflictResolution::AcceptExternal)]
    {
        if ui.button(label).on_hover_text("Undo restores the other version.").clicked() {
            files.apply_operation(path, |document| document.resolve_conflict(resolution));
        }
    }
}
