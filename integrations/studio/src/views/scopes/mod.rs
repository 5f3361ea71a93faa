//! The bottom panel: an oscilloscope, a spectrogram, a piano roll and the log.

mod oscilloscope;
mod piano_roll;
mod spectrogram;

use eframe::egui::{Align2, ComboBox, FontId, Painter, Pos2, RichText, ScrollArea, Sense, Ui};
use hearken::Monitor;

use crate::history::History;
use crate::session::Session;
use crate::theme::{BACKGROUND, RED, TEXT, WEAK_TEXT};
use oscilloscope::Oscilloscope;
use spectrogram::SpectrogramView;

#[derive(Default)]
pub struct Scopes {
    /// The name of the monitored bus, and its monitor.
    monitor: Option<(String, Monitor)>,
    oscilloscope: Oscilloscope,
    spectrogram: SpectrogramView,
}

impl Scopes {
    pub fn show(&mut self, ui: &mut Ui, session: &mut Session) {
        if self.monitor.is_none() {
            self.monitor_bus(session, "Master");
        }
        if let Some((_, monitor)) = &mut self.monitor {
            for [left, right] in monitor {
                self.oscilloscope.push_frame([left, right]);
                self.spectrogram.push_sample(0.5 * (left + right));
            }
        }
        ui.add_space(4.0);
        ui.columns_const(|[oscilloscope_ui, spectrogram_ui, piano_roll_ui, log_ui]| {
            oscilloscope_ui.horizontal(|ui| self.show_bus_selector(ui, session));
            self.oscilloscope.paint(&allocate_plot(oscilloscope_ui));
            show_title(spectrogram_ui, "Spectrogram");
            self.spectrogram.paint(&allocate_plot(spectrogram_ui), session.engine().rate());
            show_title(piano_roll_ui, "Notes");
            let now = session.get_seconds();
            piano_roll::paint_piano_roll(&allocate_plot(piano_roll_ui), &session.history.notes, now);
            show_title(log_ui, "Log");
            show_log(log_ui, &session.history);
        });
    }

    fn monitor_bus(&mut self, session: &mut Session, bus_name: &str) {
        self.monitor = session.engine().monitor(bus_name).ok().map(|monitor| (bus_name.to_owned(), monitor));
    }

    fn show_bus_selector(&mut self, ui: &mut Ui, session: &mut Session) {
        let label = ui.weak("Scope of");
        let selected_name = self.monitor.as_ref().map_or_default(|(bus_name, _)| bus_name.clone());
        let combo_box = ComboBox::from_id_salt("bus").selected_text(&selected_name).show_ui(ui, |ui| {
            let bus_names: Vec<String> = session.engine().buses().map(str::to_owned).collect();
            for bus_name in bus_names {
                if ui.selectable_label(bus_name == selected_name, &bus_name).clicked() {
                    self.monitor_bus(session, &bus_name);
                }
            }
        });
        combo_box.response.labelled_by(label.id);
    }
}

/// Shows a title with the height of the bus selector, so that all plots are aligned.
fn show_title(ui: &mut Ui, title: &str) {
    ui.horizontal(|ui| {
        ui.set_height(20.0);
        ui.weak(title);
    });
}

fn show_log(ui: &mut Ui, history: &History) {
    ScrollArea::vertical().auto_shrink(false).stick_to_bottom(true).show(ui, |ui| {
        ui.spacing_mut().item_spacing.y = 1.0;
        for line in &history.log {
            let text = RichText::new(format!("{:6.2}  {}", line.seconds, line.text)).monospace().size(11.0);
            ui.horizontal_wrapped(|ui| ui.label(text.color(if line.is_error { RED } else { TEXT })));
        }
    });
}

/// Fills the remaining space with a background, and returns a painter that is clipped to it.
fn allocate_plot(ui: &mut Ui) -> Painter {
    let (response, painter) = ui.allocate_painter(ui.available_size(), Sense::hover());
    painter.rect_filled(response.rect, 4.0, BACKGROUND);
    painter
}

fn paint_axis_label(painter: &Painter, position: Pos2, anchor: Align2, text: &str) {
    let galley = painter.layout_no_wrap(text.to_owned(), FontId::monospace(10.0), WEAK_TEXT);
    let rect = anchor.anchor_size(position, galley.size());
    painter.rect_filled(rect.expand(1.0), 2.0, BACKGROUND);
    painter.galley(rect.min, galley, WEAK_TEXT);
}
