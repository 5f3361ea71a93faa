//! A text editor with line numbers, inline errors, and a marker at each line where a thread is waiting.

use std::path::Path;

use eframe::egui::text::{LayoutJob, TextFormat};
use eframe::egui::{
    Align, Align2, FontId, Frame, Id, Painter, Rect, ScrollArea, Stroke, TextBuffer, TextEdit, Ui, pos2, vec2,
};
use hearken::tools::{Highlight, highlight_syntax, resolve_path};
use hearken::{CallSite, Problem};

use crate::files::{FileKind, OpenFiles};
use crate::theme::{self, AMBER, BLUE, BORDER, GREEN, TEXT, VIOLET, WEAK_TEXT};

const GUTTER_WIDTH: f32 = 48.0;
const LINE_HEIGHT: f32 = 19.0;
const FONT: FontId = FontId::monospace(13.0);

#[derive(Default)]
pub struct TextView {
    pending_scroll_line: Option<u32>,
}

impl TextView {
    /// Scrolls to `line` when the view is next shown.
    pub fn scroll_to_line(&mut self, line: u32) {
        self.pending_scroll_line = Some(line);
    }

    /// Shows the file at `path`, with those of `problems` and `threads` that are in that file.
    pub fn show(
        &mut self,
        ui: &mut Ui,
        files: &mut OpenFiles,
        path: &Path,
        problems: &[Problem],
        threads: &[CallSite],
    ) {
        let problems: Vec<&Problem> = problems.iter().filter(|problem| problem.path == path).collect();
        let is_code = matches!(FileKind::from_path(path), Some(FileKind::Script | FileKind::Patch));
        let mut layouter = |ui: &Ui, text: &dyn TextBuffer, _wrap_width| {
            ui.painter().layout_job(create_layout_job(text.as_str(), is_code, &problems))
        };
        let editor_id = Id::unique(path);
        let mut text = files.get_text(path).to_owned();

        ScrollArea::both().id_salt(path).auto_shrink(false).show(ui, |ui| {
            let min_size = ui.available_size() - vec2(GUTTER_WIDTH + 10.0, 4.0);
            ui.horizontal_top(|ui| {
                ui.add_space(GUTTER_WIDTH);
                let output = TextEdit::multiline(&mut text)
                    .id(editor_id)
                    .code_editor()
                    .frame(Frame::NONE)
                    .min_size(min_size)
                    .desired_width(f32::INFINITY)
                    .layouter(&mut layouter)
                    .show(ui);
                output.response.response.clone().accessible_name(format!("text of {}", files.get_display_name(path)));

                // Lines are not wrapped, so each row of the galley is one line.
                let text_left = output.galley_pos.x;
                for (line, row) in (1..).zip(&output.galley.rows) {
                    let row_rect = row.rect().translate(output.galley_pos.to_vec2());
                    if self.pending_scroll_line == Some(line) {
                        self.pending_scroll_line = None;
                        let gutter_corner = pos2(text_left - GUTTER_WIDTH, row_rect.top());
                        let target = Rect::from_min_size(gutter_corner, vec2(1.0, row_rect.height()));
                        ui.scroll_to_rect(target, Some(Align::Center));
                    }
                    if !ui.clip_rect().y_range().intersects(row_rect.y_range()) {
                        continue;
                    }
                    let problem = problems.iter().copied().find(|problem| problem.line == line);
                    paint_line_annotations(ui.painter(), text_left, row_rect, line, problem);
                    if threads.iter().any(|site| site.line == line && resolve_path(site.file.as_ref()) == path) {
                        ui.painter().circle_filled(pos2(text_left - 10.0, row_rect.top() + 8.0), 4.0, GREEN);
                    }
                }
            });
        });
        files.set_text(ui, path, &text, Some(editor_id));
    }
}

/// Paints the line number, and the message of `problem` after the end of the line.
fn paint_line_annotations(painter: &Painter, text_left: f32, row_rect: Rect, line: u32, problem: Option<&Problem>) {
    let color = match problem {
        Some(problem) => theme::get_severity_color(problem.is_error),
        None => BORDER.lerp_to_gamma(WEAK_TEXT, 0.4),
    };
    painter.text(pos2(text_left - 20.0, row_rect.top()), Align2::RIGHT_TOP, line, FONT, color);
    if let Some(problem) = problem {
        let position = row_rect.right_top() + vec2(24.0, 0.0);
        let message = problem.message.replace('\n', "; ");
        painter.text(position, Align2::LEFT_TOP, message, FontId::proportional(13.0), color);
    }
}

/// Formats `text`. If it is code, tokens are highlighted, and those that overlap a problem are underlined.
fn create_layout_job(text: &str, is_code: bool, problems: &[&Problem]) -> LayoutJob {
    let ranges = if is_code { highlight_syntax(text) } else { vec![(0..text.len(), Highlight::Plain)] };
    let mut job = LayoutJob::default();
    for (range, highlight) in ranges {
        let color = match highlight {
            Highlight::Comment => WEAK_TEXT,
            Highlight::Keyword => VIOLET,
            Highlight::Literal => AMBER,
            Highlight::CapitalizedName => BLUE,
            Highlight::Plain => TEXT,
        };
        let problem =
            problems.iter().find(|problem| problem.range.start < range.end && range.start < problem.range.end);
        let underline = match problem {
            Some(problem) if is_code => Stroke::new(1.5, theme::get_severity_color(problem.is_error)),
            _ => Stroke::NONE,
        };
        let format =
            TextFormat { font_id: FONT, color, underline, line_height: Some(LINE_HEIGHT), ..TextFormat::default() };
        job.append(&text[range], 0.0, format);
    }
    job
}
