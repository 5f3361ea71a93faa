//! Widgets that several views use.

use eframe::egui::{
    ComboBox, DragValue, Frame, Rect, Response, RichText, Role, Sense, Slider, SliderClamping, Ui, Vec2, WidgetInfo,
    lerp, remap_clamp,
};
use hearken::{Decibels, Dial, Value};

use crate::theme::{AMBER, BACKGROUND, CARD, GREEN, RED, WEAK_TEXT};

const METER_MIN_DB: f32 = -60.0;
/// A slider is logarithmic if its maximum is at least this multiple of its minimum, as for frequencies and times.
const MIN_LOGARITHMIC_RATIO: f64 = 50.0;
/// The scroll distance, in points, that zooms by a factor of e.
const ZOOM_SCROLL_POINTS: f32 = 300.0;

pub fn get_unit_suffix(value: &Value) -> &'static str {
    match value {
        Value::Duration(_) => " s",
        Value::Decibels(_) => " dB",
        _ => "",
    }
}

/// Shows a control for the type of `value`, and returns the new value if the user has changed it.
///
/// A number gets a slider if it has a `range`, and otherwise a numeric field.
pub fn show_value_control(ui: &mut Ui, parameter: &Dial, value: &Value, range: Option<[f64; 2]>) -> Option<Value> {
    let is_integer = matches!(value, Value::Integer(_));
    let suffix = get_unit_suffix(value);
    let mut new_value = value.clone();
    let mut number = value.number().unwrap_or(0.0);
    let response = match (&mut new_value, range) {
        (Value::Bool(is_checked), _) => ui.checkbox(is_checked, ""),
        (Value::Text(selected), _) => {
            let combo_box = ComboBox::from_id_salt(&parameter.name).selected_text(selected.as_str());
            let show_choices = |ui: &mut Ui| {
                for choice in &parameter.choices {
                    ui.selectable_value(selected, choice.clone(), choice);
                }
            };
            combo_box.show_ui(ui, show_choices).response
        }
        (_, Some([min, max])) => {
            let slider = Slider::new(&mut number, min..=max)
                .logarithmic(min > 0.0 && max / min >= MIN_LOGARITHMIC_RATIO)
                .clamping(SliderClamping::Edits)
                .suffix(suffix);
            ui.add(if is_integer { slider.integer() } else { slider })
        }
        (_, None) => {
            let speed = if is_integer { 0.1 } else { (number.abs() / 100.0).max(0.01) };
            let max_decimals = if is_integer { 0 } else { 3 };
            ui.add(DragValue::new(&mut number).speed(speed).max_decimals(max_decimals).suffix(suffix))
        }
    };
    if response.accessible_name(&parameter.name).changed() {
        new_value = new_value.with_number(number);
    }
    (new_value != *value).then_some(new_value)
}

/// Shows a vertical level meter from -60 dB to full scale, with a line at `peak`.
pub fn show_meter(ui: &mut Ui, size: Vec2, level: Decibels, peak: Decibels) {
    let (response, painter) = ui.allocate_painter(size, Sense::hover());
    let rect = response.rect;
    let level_db = level.0 as f32;
    let peak_db = peak.0 as f32;
    let db_to_y = |db: f32| lerp(rect.bottom()..=rect.top(), remap_clamp(db, METER_MIN_DB..=0.0, 0.0..=1.0));
    painter.rect_filled(rect, 2.0, BACKGROUND);
    for (min_db, max_db, color) in [(METER_MIN_DB, -12.0, GREEN), (-12.0, -3.0, AMBER), (-3.0, f32::INFINITY, RED)] {
        let y_range = db_to_y(level_db.clamp(min_db, max_db))..=db_to_y(min_db);
        painter.rect_filled(Rect::from_x_y_ranges(rect.x_range(), y_range), 0.0, color);
        if (min_db..max_db).contains(&peak_db) {
            painter.hline(rect.x_range(), db_to_y(peak_db), (2.0, color));
        }
    }
}

pub fn show_heading(ui: &mut Ui, text: &str) {
    ui.add_space(6.0);
    ui.label(RichText::new(text.to_uppercase()).size(11.0).extra_letter_spacing(0.8).color(WEAK_TEXT));
}

/// Shows `add_contents` in a vertical layout on a rounded background.
pub fn show_card<T>(ui: &mut Ui, add_contents: impl FnOnce(&mut Ui) -> T) -> T {
    let frame = Frame::new().fill(CARD).corner_radius(6.0).inner_margin(10.0);
    frame.show(ui, |ui| ui.vertical(add_contents).inner).inner
}

/// Senses clicks and drags in a custom-painted `rect`, and exposes it to screen readers as a button.
pub fn add_hit_area(ui: &Ui, rect: Rect, accessible_name: &str) -> Response {
    let response = ui.interact(rect, ui.scope_id().with(accessible_name), Sense::click_and_drag());
    response.widget_info(|| WidgetInfo::labeled(Role::Button, true, accessible_name));
    response
}

/// Returns this frame's zoom factor from the mouse wheel and from pinch gestures.
pub fn get_zoom_factor(ui: &Ui) -> f32 {
    ui.input(|input| (input.smooth_scroll_delta.y / ZOOM_SCROLL_POINTS).exp() * input.zoom_delta())
}
