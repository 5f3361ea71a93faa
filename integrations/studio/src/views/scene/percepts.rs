//! Labels that show what each listener has heard, with an explanation in a tooltip.

use eframe::egui::emath::RectTransform;
use eframe::egui::{Color32, FontId, Painter, Rect, Role, Sense, Ui, WidgetInfo, vec2};
use hearken::tools::{Entity, Grade};
use hearken::{ListenerId, Percept};

use super::to_point;
use crate::history::{History, Reception};
use crate::session::Session;
use crate::theme::{AMBER, BACKGROUND, BLUE, BORDER, GREEN, RED, WEAK_TEXT};

/// How long a label stays after the latest update of its reception.
const LABEL_SECONDS: f64 = 3.0;
/// The rate at which a reception loses priority, so that a quiet sound does not replace a loud one immediately.
const SALIENCE_DECAY_PER_SECOND: f64 = 10.0;
const MISSED_SALIENCE: f64 = -100.0;

/// The presentation of a recognition result.
#[derive(Clone, Copy)]
struct GradeStyle {
    color: Color32,
    /// The text for the legend, the tooltip and screen readers.
    name: &'static str,
}

impl GradeStyle {
    const EXACT: Self = Self { color: GREEN, name: "exact" };
    const APPROXIMATE: Self = Self { color: AMBER, name: "approximate" };
    const WRONG: Self = Self { color: RED, name: "wrong" };
    const MISSED: Self = Self { color: WEAK_TEXT, name: "missed" };
    const PENDING: Self = Self { color: BLUE, name: "pending" };

    fn from_reception(reception: &Reception, history: &History) -> Self {
        let Some(percept) = &reception.percept else { return Self::MISSED };
        match history.grade_percept(percept) {
            Some(Grade::Exact) => Self::EXACT,
            Some(Grade::Group | Grade::Vague) => Self::APPROXIMATE,
            Some(Grade::Wrong) => Self::WRONG,
            None => Self::PENDING,
        }
    }
}

pub fn show_grade_legend(ui: &mut Ui) {
    for style in [GradeStyle::EXACT, GradeStyle::APPROXIMATE, GradeStyle::WRONG, GradeStyle::MISSED] {
        ui.colored_label(style.color, style.name);
    }
}

/// Shows a label above the `entity` of `listener`. Hovering over it shows the estimated path and position of the sound.
pub fn show_percept_label(
    ui: &Ui,
    painter: &Painter,
    session: &mut Session,
    listener: ListenerId,
    entity: &Entity,
    to_screen: RectTransform,
) {
    let now = session.get_seconds();
    let Some(reception) = select_reception(&session.history, listener, now) else { return };
    let style = GradeStyle::from_reception(reception, &session.history);
    let (text, fill_color, text_color) = match &reception.percept {
        Some(percept) => (get_category_label(percept), style.color, BACKGROUND),
        None => ("nothing", BORDER, WEAK_TEXT),
    };
    let listener_point = to_screen * to_point(entity.position);
    let padding = vec2(7.0, 3.0);
    let galley = painter.layout_no_wrap(text.to_owned(), FontId::proportional(13.0), text_color);
    let rect = Rect::from_center_size(listener_point - vec2(0.0, 26.0), galley.size() + 2.0 * padding);
    painter.rect_filled(rect, 9.0, fill_color);
    painter.galley(rect.min + padding, galley, text_color);

    let response = ui.interact(rect, ui.scope_id().with(listener), Sense::hover());
    response.widget_info(|| {
        WidgetInfo::labeled(Role::Label, true, format!("{} hears {text}: {}", entity.name, style.name))
    });
    if response.hovered()
        && let Some(percept) = &reception.percept
    {
        let source_point = to_screen * to_point(percept.position);
        let via_point = percept.via.map(|position| to_screen * to_point(position));
        let path = [Some(listener_point), via_point, Some(source_point)];
        painter.line(path.into_iter().flatten().collect(), (1.5, style.color));
        painter.circle_stroke(source_point, 8.0, (2.0, style.color));
    }
    response.on_hover_ui(|ui| show_explanation(ui, session, reception, style));
}

/// Returns the recent reception that has the highest decayed salience.
fn select_reception(history: &History, listener: ListenerId, now: f64) -> Option<&Reception> {
    let get_priority = |reception: &Reception| {
        let salience = reception.percept.as_ref().map_or(MISSED_SALIENCE, |percept| percept.salience);
        salience + SALIENCE_DECAY_PER_SECOND * reception.seconds
    };
    let receptions = history.receptions.get(&listener)?.values();
    let recent_receptions = receptions.filter(|reception| now - reception.seconds < LABEL_SECONDS);
    recent_receptions.max_by(|a, b| get_priority(a).total_cmp(&get_priority(b)))
}

fn get_category_label(percept: &Percept) -> &str {
    match &*percept.category {
        "" if percept.is_unfamiliar => "something unfamiliar",
        "" => "something",
        category => category,
    }
}

fn show_explanation(ui: &mut Ui, session: &Session, reception: &Reception, style: GradeStyle) {
    let emitter_name = match (&reception.percept, &reception.arrival) {
        (Some(percept), _) => session.history.get_emitter_name(&session.live, percept.emitter),
        (_, Some(arrival)) => session.history.get_emitter_name(&session.live, arrival.emitter),
        _ => "",
    };
    ui.colored_label(style.color, format!("{emitter_name}: {}", style.name));
    if let Some(percept) = &reception.percept {
        let Percept { level, likeness, distance, azimuth, spread, .. } = percept;
        let category = get_category_label(percept);
        ui.label(format!("Recognized as {category} at {:.0} dB, with a similarity of {likeness:.2}.", level.0));
        ui.label(format!("Localized at {distance:.0} m and {:+.0}°, and {:.0}% intact.", azimuth.0, 100.0 * spread));
        if !percept.candidates.is_empty() {
            let candidates: Vec<&str> = percept.candidates.iter().take(3).map(|path| &**path).collect();
            ui.weak(format!("Best matches: {}", candidates.join(", ")));
        }
    }
    if let Some(arrival) = &reception.arrival {
        ui.label(arrival.to_string());
    }
}
