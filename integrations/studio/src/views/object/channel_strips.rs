//! Faders and meters for an object's channels and for the buses.

use eframe::egui::{Color32, Label, PointerButton, RichText, Slider, SliderClamping, SliderOrientation, Ui, vec2};
use hearken::Decibels;

use super::parameters::LiveParameters;
use crate::session::Session;
use crate::theme::{BLUE, TEXT, WEAK_TEXT};
use crate::widgets::{show_card, show_meter};

const STRIP_WIDTH: f32 = 86.0;
const FADER_HEIGHT: f32 = 130.0;
/// The limit for channels, and also for buses.
const MAX_STRIP_COUNT: usize = 64;
/// The absolute gate of ITU-R BS.1770, below which a bus is shown as silent.
const SILENCE_LUFS: f64 = -70.0;

/// The title, the meter and the fader of a channel or a bus.
struct Fader<'a> {
    title: &'a str,
    title_color: Color32,
    gain_parameter: String,
    level: Decibels,
    peak: Decibels,
}

pub fn show_strips(ui: &mut Ui, session: &mut Session, parameters: &mut LiveParameters) {
    let channel_names =
        parameters.inspection.iter().flat_map(|inspection| &inspection.peaks).map(|(name, _)| name.clone());
    let channels: Vec<_> = channel_names.zip(parameters.channel_levels.iter().copied()).take(MAX_STRIP_COUNT).collect();
    for (name, level) in channels {
        show_card(ui, |ui| {
            let gain_parameter = format!("channel {name}.gain");
            Fader { title: &name, title_color: TEXT, gain_parameter, level, peak: level }.show(ui, session, parameters);
            show_slider(ui, session, parameters, &format!("channel {name}.pan"), SliderOrientation::Horizontal);
        });
    }

    let mut bus_names: Vec<String> = session.engine().buses().take(MAX_STRIP_COUNT).map(str::to_owned).collect();
    // The first bus is the master, which a mixing console has on the right.
    bus_names.rotate_left(1);
    for name in bus_names {
        let Ok(meter) = session.engine().meter(&name) else { continue };
        show_card(ui, |ui| {
            let gain_parameter = format!("bus {name}.gain");
            let fader =
                Fader { title: &name, title_color: BLUE, gain_parameter, level: meter.rms(), peak: meter.peak() };
            fader.show(ui, session, parameters);
            let lufs = meter.loudness().0;
            let loudness = if lufs > SILENCE_LUFS { format!("{lufs:.0} LUFS") } else { "silent".to_owned() };
            ui.label(RichText::new(loudness).monospace().color(WEAK_TEXT));
        });
    }
}

impl Fader<'_> {
    fn show(&self, ui: &mut Ui, session: &mut Session, parameters: &mut LiveParameters) {
        ui.set_width(STRIP_WIDTH);
        ui.add(Label::new(RichText::new(self.title.trim_start_matches('_')).color(self.title_color)).truncate());
        let row = ui.horizontal(|ui| {
            ui.add_space(8.0);
            show_meter(ui, vec2(12.0, FADER_HEIGHT), self.level, self.peak);
            show_slider(ui, session, parameters, &self.gain_parameter, SliderOrientation::Vertical)
        });
        let gain_label = row.inner.map_or(" ".to_owned(), |gain_db| format!("{gain_db:+.1} dB"));
        ui.label(RichText::new(gain_label).monospace());
    }
}

/// Shows a slider with no numeric field, and returns its value. A double click resets the parameter.
///
/// Returns `None` and shows nothing if the parameter is missing or has no range.
fn show_slider(
    ui: &mut Ui,
    session: &mut Session,
    parameters: &mut LiveParameters,
    name: &str,
    orientation: SliderOrientation,
) -> Option<f64> {
    let (parameter, value) = parameters.find_parameter(name)?;
    let mut number = value.number()?;
    let [min, max] = parameter.range?;
    let is_vertical = matches!(orientation, SliderOrientation::Vertical);
    ui.spacing_mut().slider_width = if is_vertical { FADER_HEIGHT } else { STRIP_WIDTH };
    let slider = Slider::new(&mut number, min..=max)
        .orientation(orientation)
        .show_value(false)
        .clamping(SliderClamping::Edits)
        .trailing_fill(is_vertical);
    let response = ui.add(slider).accessible_name(name).on_hover_text(name);
    if response.hovered() && ui.input(|input| input.pointer.button_double_clicked(PointerButton::Primary)) {
        parameters.set_value(ui, session, name, parameter.initial);
    } else if response.changed() {
        parameters.set_value(ui, session, name, value.with_number(number));
    }
    Some(number)
}
