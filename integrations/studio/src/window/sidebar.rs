//! The list of pages: the playing objects and the open files.

use eframe::egui::{Align, Layout, RichText, TextWrapMode, Ui};
use hearken::Problem;
use hearken::tools::Document;

use super::{Page, Window};
use crate::files::{FileKind, OpenFiles};
use crate::session::Session;
use crate::theme::{self, TEXT, WEAK_TEXT};
use crate::widgets::show_heading;

const FILE_SECTIONS: [(FileKind, &str); 5] = [
    (FileKind::Patch, "Patches"),
    (FileKind::Table, "Tables"),
    (FileKind::Script, "Scripts"),
    (FileKind::Scene, "Scenes"),
    (FileKind::Layout, "Panels"),
];

impl Window {
    pub(super) fn show_sidebar(
        &mut self,
        ui: &mut Ui,
        files: &OpenFiles,
        session: Option<&Session>,
        problems: &[Problem],
    ) {
        ui.with_layout(Layout::top_down_justified(Align::Min), |ui| {
            ui.style_mut().wrap_mode = Some(TextWrapMode::Truncate);
            ui.spacing_mut().item_spacing.y = 2.0;
            if let Some(session) = session {
                show_heading(ui, "Playing");
                if files.get_root_kind() == Some(FileKind::Scene) {
                    ui.selectable_value(&mut self.page, Page::Scene, "Scene");
                }
                for (index, (name, _)) in session.live.list_objects().into_iter().enumerate() {
                    ui.selectable_value(&mut self.page, Page::Object(index), name);
                }
            }
            for (kind, heading) in FILE_SECTIONS {
                let documents = files.documents.values().filter(|document| {
                    let has_contents = document.is_on_disk() || !document.text().is_empty();
                    has_contents && FileKind::from_path(document.path()) == Some(kind)
                });
                for (index, document) in documents.enumerate() {
                    if index == 0 {
                        show_heading(ui, heading);
                    }
                    self.show_file_entry(ui, files, document, problems);
                }
            }
        });
    }

    fn show_file_entry(&mut self, ui: &mut Ui, files: &OpenFiles, document: &Document, problems: &[Problem]) {
        let path = document.path();
        let is_selected = self.page.path() == Some(path);
        let is_built_in = !document.is_on_disk() && !document.is_modified();
        let max_severity = problems.iter().filter(|problem| problem.path == path).map(|problem| problem.is_error).max();
        let color = match max_severity {
            Some(is_error) => theme::get_severity_color(is_error),
            None if is_built_in && !is_selected => WEAK_TEXT,
            None => TEXT,
        };
        let mut label = files.get_display_name(path);
        if document.is_modified() {
            label += " •";
        }

        let mut response = ui.selectable_label(is_selected, RichText::new(label).color(color));
        if is_built_in {
            response =
                response.on_hover_text("This patch is built in. If you edit it, a copy is saved with this name.");
        }
        if response.clicked() {
            self.page = Page::from_path(path);
        }
    }
}
