//! The field that edits the constant value of an inlet.

use eframe::egui::{DragValue, Id, TextEdit, Ui, vec2};

/// Shows a field for the source text of a value. After an edit, returns the new text and the id of the widget.
///
/// A number, with or without a unit, can be dragged. Any other single-line value is edited as text.
pub fn show_value_field(ui: &mut Ui, name: &str, text: &str) -> Option<(String, Id)> {
    let (digits, unit_suffix) = text.split_at(text.find("::").unwrap_or(text.len()));
    // `parse` also accepts exponents, and identifiers such as `inf`.
    if !digits.contains(char::is_alphabetic)
        && let Ok(number) = digits.trim().parse()
    {
        let (new_number, id) = show_number_field(ui, name, number, unit_suffix)?;
        // `{:?}` keeps the decimal point of a float literal.
        let new_digits = if digits.contains('.') { format!("{new_number:?}") } else { new_number.to_string() };
        Some((new_digits + unit_suffix, id))
    } else if text.contains('\n') {
        ui.weak("edit as text").on_hover_ui(|ui| {
            ui.monospace(text);
        });
        None
    } else {
        show_text_field(ui, name, text)
    }
}

fn show_number_field(ui: &mut Ui, name: &str, original_number: f64, unit_suffix: &str) -> Option<(f64, Id)> {
    let change_per_point = if unit_suffix == "::dB" {
        0.1
    } else if original_number == 0.0 {
        0.0052
    } else {
        (original_number.abs() / 150.0).max(0.0002)
    };
    let mut number = original_number;
    let field = DragValue::new(&mut number)
        .speed(change_per_point)
        .suffix(unit_suffix.replace("::", " "))
        .update_while_editing(false)
        .custom_formatter(|number, _| number.to_string());
    let response = ui.add(field).accessible_name(name);
    // A dragged number is rounded to three significant digits. A typed one is kept exactly.
    if response.dragged() {
        number = format!("{number:.2e}").parse().unwrap_or(number);
    }
    (response.changed() && number != original_number).then_some((number, response.id))
}

/// The edited text stays in egui's memory while the field has the focus, and is returned when it loses the focus.
fn show_text_field(ui: &mut Ui, name: &str, original_text: &str) -> Option<(String, Id)> {
    let id = ui.scope_id().with(name);
    let mut text = ui.data_mut(|data| data.remove_temp(id)).unwrap_or_else(|| original_text.to_owned());
    let field = TextEdit::singleline(&mut text).id(id).desired_width(ui.available_width()).margin(vec2(2.0, 0.0));
    let response = ui.add(field).accessible_name(name).on_hover_text(original_text);
    if response.has_focus() {
        ui.data_mut(|data| data.insert_temp(id, text.clone()));
    }
    (response.lost_focus() && text != original_text).then_some((text, id))
}
