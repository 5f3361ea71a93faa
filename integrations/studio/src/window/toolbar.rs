//! The toolbar and its keyboard shortcuts.

use eframe::egui::{Align, Button, Key, Layout, Modifiers, RichText, Ui};
use hearken::Clock;
use hearken::tools::Document;

use super::{Page, Window};
use crate::files::OpenFiles;
use crate::player::Player;
use crate::session::Session;
use crate::theme::WEAK_TEXT;

impl Window {
    pub(super) fn show_toolbar(&mut self, ui: &mut Ui, files: &mut OpenFiles, player: &mut Player) {
        // On a page with no file, undo applies to the custom panels.
        let path = self.page.path().map_or_else(|| files.get_layout_path(), ToOwned::to_owned);
        let can_undo = files.documents.get(&path).is_some_and(Document::can_undo);
        let can_redo = files.documents.get(&path).is_some_and(Document::can_redo);
        // `consume_key` ignores an extra Shift, so Ctrl-Shift-Z must be consumed before Ctrl-Z.
        let is_redo_pressed = ui.input_mut(|input| input.consume_key(Modifiers::COMMAND | Modifiers::SHIFT, Key::Z));

        if show_command_button(ui, "Save", files.has_unsaved_changes(), Key::S) {
            files.save_all();
        }
        if show_command_button(ui, "Undo", can_undo, Key::Z) {
            files.apply_operation(&path, Document::undo);
        }
        if show_command_button(ui, "Redo", can_redo, Key::Y) || is_redo_pressed {
            files.apply_operation(&path, Document::redo);
        }
        if show_command_button(ui, "Restart", true, Key::R) {
            player.restart(files);
        }
        if let Some(session) = &mut player.session
            && ui.toggle_value(&mut self.session_state.is_paused, "Pause").changed()
        {
            let speed = if self.session_state.is_paused { 0.0 } else { 1.0 };
            for clock in [Clock::World, Clock::Music] {
                let result = session.engine().set_clock_speed(clock, speed);
                session.log_if_error(result);
            }
        }

        let graphical_page = Page::from_path(&path);
        let graphical_label = match graphical_page {
            Page::PatchGraph(_) => Some("Network"),
            Page::Table(_) => Some("Table"),
            _ => None,
        };
        if let Some(label) = graphical_label {
            ui.separator();
            ui.selectable_value(&mut self.page, graphical_page, label);
            ui.selectable_value(&mut self.page, Page::Text(path), "Text");
        }
        if let Some(session) = &mut player.session {
            ui.with_layout(Layout::right_to_left(Align::Center), |ui| show_status(ui, session));
        }
    }
}

/// Returns whether the button was clicked, or `key` was pressed with Ctrl or Cmd.
fn show_command_button(ui: &mut Ui, label: &str, is_enabled: bool, key: Key) -> bool {
    let is_clicked = ui.add_enabled(is_enabled, Button::new(label)).clicked();
    let is_pressed = ui.input_mut(|input| input.consume_key(Modifiers::COMMAND, key));
    is_clicked || is_pressed
}

fn show_status(ui: &mut Ui, session: &mut Session) {
    let seconds = session.get_seconds();
    let engine = session.engine();
    let mut status = format!("{seconds:.1} s   voices {}   threads {}", engine.voice_count(), engine.thread_count());
    if let Some(playback) = &session.playback {
        status += &format!("   CPU {:.1}%   underruns {}", 100.0 * playback.load(), playback.underruns());
    }
    ui.label(RichText::new(status).monospace().color(WEAK_TEXT));
}
