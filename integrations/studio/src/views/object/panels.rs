//! Custom panels, whose widgets are bound to an object's parameters.

use std::collections::VecDeque;

use eframe::egui::containers::menu::{MenuButton, MenuConfig};
use eframe::egui::{
    DragValue, Grid, PopupCloseBehavior, ProgressBar, ScrollArea, Sense, TextEdit, Ui, pos2, remap_clamp, vec2,
};
use hearken::{Dial, DialKind, Value};

use super::parameters::{HISTORY_LENGTH, LiveParameters};
use crate::files::OpenFiles;
use crate::session::Session;
use crate::theme::{AMBER, BACKGROUND, BLUE, RED};
use crate::widgets::{get_unit_suffix, show_card};
use crate::workspace_layout::{CustomPanel, WidgetBinding, WidgetKind, WorkspaceLayout};

const WIDGET_WIDTH: f32 = 240.0;
const DEFAULT_RANGE: [f64; 2] = [0.0, 1.0];
const BIND_MENU_SECTIONS: [(DialKind, &str); 6] = [
    (DialKind::Shared, "Shared variables"),
    (DialKind::Variable, "Other variables"),
    (DialKind::Port, "Ports"),
    (DialKind::Reading, "Outputs"),
    (DialKind::Channel, "Channels"),
    (DialKind::Bus, "Buses"),
];

/// Shows the panels of the object `object_name`, and writes any changes to the workspace layout.
pub fn show_panels(
    ui: &mut Ui,
    session: &mut Session,
    files: &mut OpenFiles,
    object_name: &str,
    parameters: &mut LiveParameters,
) {
    let original_layout = match WorkspaceLayout::read(files) {
        Ok(layout) => layout,
        Err(error) => {
            ui.colored_label(RED, error.to_string());
            return;
        }
    };
    let mut layout = original_layout.clone();
    let mut removed_index = None;
    for (index, panel) in layout.panels.iter_mut().enumerate() {
        if panel.object_name == object_name
            && ui.push_id(index, |ui| show_card(ui, |ui| show_panel(ui, session, parameters, panel))).inner
        {
            removed_index = Some(index);
        }
    }
    if let Some(index) = removed_index {
        layout.panels.remove(index);
    }
    if ui.button("New panel").clicked() {
        layout.panels.push(CustomPanel {
            name: "Panel".to_owned(),
            object_name: object_name.to_owned(),
            widgets: Vec::new(),
        });
    }
    if layout != original_layout {
        let active_widget_id = ui.ctx().dragged_id().or(ui.memory(|memory| memory.focused()));
        layout.write(ui, files, active_widget_id);
    }
}

/// Returns whether the panel's removal was requested.
fn show_panel(ui: &mut Ui, session: &mut Session, parameters: &mut LiveParameters, panel: &mut CustomPanel) -> bool {
    let declarations = parameters.inspection.as_ref().map_or_default(|inspection| inspection.dials.clone());
    let header = ui.horizontal(|ui| {
        ui.add(TextEdit::singleline(&mut panel.name).desired_width(160.0)).accessible_name("panel name");
        ui.menu_button("Bind", |ui| {
            ScrollArea::vertical().max_height(420.0).show(ui, |ui| show_bind_menu(ui, panel, &declarations));
        });
        ui.button("Remove panel").clicked()
    });

    let menu_config = MenuConfig::new().close_behavior(PopupCloseBehavior::CloseOnClickOutside);
    let mut removed_index = None;
    Grid::new("widgets").show(ui, |ui| {
        for (index, binding) in panel.widgets.iter_mut().enumerate() {
            ui.label(&binding.parameter_name);
            ui.push_id(index, |ui| show_widget(ui, session, parameters, binding));
            let declaration = declarations.iter().find(|parameter| parameter.name == binding.parameter_name);
            let declared_range = declaration.and_then(|parameter| parameter.range);
            let menu_button = MenuButton::new("…").config(menu_config.clone());
            let (_, menu) = menu_button.ui(ui, |ui| show_widget_options(ui, binding, declared_range));
            if menu.is_some_and(|menu| menu.inner) {
                removed_index = Some(index);
            }
            ui.end_row();
        }
    });
    if let Some(index) = removed_index {
        panel.widgets.remove(index);
    }
    header.inner
}

/// Lists `declarations` by kind, and adds a widget to `panel` for the one that is clicked.
fn show_bind_menu(ui: &mut Ui, panel: &mut CustomPanel, declarations: &[Dial]) {
    for (parameter_kind, heading) in BIND_MENU_SECTIONS {
        for (index, parameter) in declarations.iter().filter(|parameter| parameter.kind == parameter_kind).enumerate() {
            if index == 0 {
                ui.weak(heading);
            }
            if ui.button(&parameter.name).accessible_name(format!("bind {}", parameter.name)).clicked() {
                let kind = if parameter_kind == DialKind::Reading { WidgetKind::Plot } else { WidgetKind::Control };
                panel.widgets.push(WidgetBinding { parameter_name: parameter.name.clone(), kind, range: None });
            }
        }
    }
}

/// Returns whether the widget's removal was requested.
fn show_widget_options(ui: &mut Ui, binding: &mut WidgetBinding, declared_range: Option<[f64; 2]>) -> bool {
    for kind in [WidgetKind::Control, WidgetKind::Number, WidgetKind::Bar, WidgetKind::Plot] {
        ui.radio_value(&mut binding.kind, kind, format!("{kind:?}"));
    }
    let original_range = binding.range.or(declared_range).unwrap_or(DEFAULT_RANGE);
    let mut range = original_range;
    ui.horizontal(|ui| {
        for (bound, label) in range.iter_mut().zip(["From", "to"]) {
            let label = ui.label(label);
            ui.add(DragValue::new(bound).speed(0.01)).labelled_by(label.id);
        }
    });
    if range != original_range {
        binding.range = Some(range);
    }
    ui.button("Remove").clicked()
}

fn show_widget(ui: &mut Ui, session: &mut Session, parameters: &mut LiveParameters, binding: &WidgetBinding) {
    let Some((parameter, value)) = parameters.find_parameter(&binding.parameter_name) else {
        ui.colored_label(AMBER, "the script no longer has this parameter");
        return;
    };
    let range = binding.range.or(parameter.range).filter(|[min, max]| min < max && (max - min).is_finite());
    let is_writable = parameter.kind != DialKind::Reading;
    match (binding.kind, value.number()) {
        (WidgetKind::Control, _) if is_writable => parameters.show_control(ui, session, &parameter.name, range),
        (WidgetKind::Number, _) if is_writable => parameters.show_control(ui, session, &parameter.name, None),
        (WidgetKind::Plot, Some(_)) => show_plot(ui, parameters.get_history(&parameter.name), range),
        (WidgetKind::Bar, Some(number)) => {
            let [min, max] = range.unwrap_or(DEFAULT_RANGE);
            let bar = ProgressBar::new(((number - min) / (max - min)) as f32);
            ui.add(bar.desired_width(WIDGET_WIDTH).corner_radius(3).text(format_value(&value)));
        }
        _ => {
            ui.monospace(format_value(&value));
        }
    }
}

/// Plots `history` with its latest value on the right. With no `range`, the vertical axis fits the values.
fn show_plot(ui: &mut Ui, history: &VecDeque<f64>, range: Option<[f64; 2]>) {
    let (response, painter) = ui.allocate_painter(vec2(WIDGET_WIDTH, 48.0), Sense::hover());
    let [min, max] = range.unwrap_or_else(|| {
        let min = history.iter().copied().fold(f64::MAX, f64::min);
        let max = history.iter().copied().fold(f64::MIN, f64::max);
        // The margin keeps the range of a constant value from being empty.
        [min, max + 1e-6]
    });
    let rect = response.rect.shrink(3.0);
    let points = history.iter().rev().enumerate().map(|(age, value)| {
        let x = rect.right() - rect.width() * age as f32 / HISTORY_LENGTH as f32;
        let y = remap_clamp(*value, min..=max, rect.bottom().into()..=rect.top().into());
        pos2(x, y as f32)
    });
    painter.rect_filled(response.rect, 3.0, BACKGROUND);
    painter.line(points.collect(), (1.5, BLUE));
}

fn format_value(value: &Value) -> String {
    match value {
        Value::Float(_) | Value::Duration(_) | Value::Decibels(_) => {
            format!("{:.3}{}", value.number().unwrap_or(0.0), get_unit_suffix(value))
        }
        _ => value.to_string(),
    }
}
