//! Colours and spacing.

use eframe::egui::{Color32, Context, Stroke, Theme, vec2};

pub const BACKGROUND: Color32 = Color32::from_rgb(17, 19, 24);
pub const PANEL: Color32 = Color32::from_rgb(26, 29, 36);
pub const CARD: Color32 = Color32::from_rgb(36, 40, 50);
pub const BORDER: Color32 = Color32::from_rgb(58, 64, 78);
pub const SELECTION: Color32 = Color32::from_rgb(44, 96, 150);
pub const WEAK_TEXT: Color32 = Color32::from_rgb(142, 150, 166);
pub const TEXT: Color32 = Color32::from_rgb(226, 230, 238);
pub const BLUE: Color32 = Color32::from_rgb(90, 176, 250);
pub const GREEN: Color32 = Color32::from_rgb(116, 212, 142);
pub const AMBER: Color32 = Color32::from_rgb(246, 184, 76);
pub const RED: Color32 = Color32::from_rgb(244, 102, 102);
pub const VIOLET: Color32 = Color32::from_rgb(190, 142, 250);
pub const TEAL: Color32 = Color32::from_rgb(84, 214, 208);
pub const PINK: Color32 = Color32::from_rgb(246, 140, 196);

pub fn apply_theme(context: &Context) {
    context.set_theme(Theme::Dark);
    context.style_mut_of(Theme::Dark, |style| {
        style.spacing.item_spacing = vec2(8.0, 6.0);
        style.spacing.button_padding = vec2(8.0, 3.0);

        let visuals = &mut style.visuals;
        visuals.panel_fill = PANEL;
        visuals.window_fill = PANEL;
        visuals.extreme_bg_color = BACKGROUND;
        visuals.selection.bg_fill = SELECTION;
        visuals.selection.stroke.color = TEXT;
        visuals.slider_trailing_fill = true;
        visuals.weak_text_color = Some(WEAK_TEXT);

        let widgets = &mut visuals.widgets;
        widgets.noninteractive.fg_stroke.color = TEXT;
        widgets.noninteractive.bg_stroke = Stroke::new(1.0, CARD);
        widgets.inactive.fg_stroke.color = TEXT;
        widgets.inactive.bg_fill = BORDER;
        widgets.inactive.weak_bg_fill = BORDER;
    });
}

pub fn get_port_color(type_name: &str) -> Color32 {
    match type_name {
        "audio" => GREEN,
        "float" => BLUE,
        "trigger" => AMBER,
        "midi" => VIOLET,
        "number" => TEAL,
        "table" | "curve" | "file" => WEAK_TEXT,
        _ => PINK,
    }
}

pub fn get_severity_color(is_error: bool) -> Color32 {
    if is_error { RED } else { AMBER }
}

/// Maps `fraction` in 0..=1 to the Inferno colour map, which runs from black through violet and orange to yellow.
pub fn get_heat_color(fraction: f64) -> Color32 {
    let color = colorous::INFERNO.eval_continuous(fraction);
    Color32::from_rgb(color.r, color.g, color.b)
}
