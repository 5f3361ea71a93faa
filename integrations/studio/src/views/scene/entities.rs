//! The interactive markers of a scene's doors and entities.

use eframe::egui::emath::RectTransform;
use eframe::egui::{Align2, CursorIcon, FontId, Painter, Popup, Rect, Shape, Ui, Vec2, vec2};
use hearken::tools::{Door, Entity, EntityId};

use super::{to_point, to_position};
use crate::session::Session;
use crate::theme::{AMBER, BACKGROUND, BLUE, GREEN, TEXT, VIOLET};
use crate::views::object::EventControls;
use crate::widgets::add_hit_area;

const MARKER_RADIUS: f32 = 8.0;

/// Shows the doorway as a dashed line and its closed part as a solid one. A click opens or closes the door.
pub fn show_door(ui: &Ui, painter: &Painter, session: &mut Session, door: &Door, to_screen: RectTransform) {
    let openness = session.hearken().hearing().level().and_then(|level| level.door(door.id)).unwrap_or(1.0);
    let is_open = openness > 0.5;
    let [start, end] = door.ends.map(|position| to_screen * to_point(position));
    let response = add_hit_area(ui, Rect::from_two_pos(start, end).expand(8.0), &format!("door {}", door.name));
    let width = if response.hovered() { 8.0 } else { 6.0 };
    painter.extend(Shape::dashed_line(&[start, end], (width / 3.0, AMBER), 4.0, 4.0));
    painter.line_segment([start, start.lerp(end, 1.0 - openness as f32)], (width, AMBER));
    let tooltip = format!("{}: click to {}", door.name, if is_open { "close" } else { "open" });
    if response.on_hover_cursor(CursorIcon::PointingHand).on_hover_text(tooltip).clicked() {
        session.hearken().set_door(door.id, !is_open);
    }
}

/// Shows a marker that can be dragged. A click restarts a sound, or lists an object's events.
pub fn show_entity(
    ui: &Ui,
    painter: &Painter,
    session: &mut Session,
    event_controls: &mut EventControls,
    entity: &Entity,
    to_screen: RectTransform,
) {
    let (name_prefix, color) = match entity.id {
        EntityId::Player => ("the", TEXT),
        EntityId::Object(_) => ("object", VIOLET),
        EntityId::Sound(_) => ("sound", GREEN),
        EntityId::Listener(_) => ("listener", BLUE),
    };
    let center = to_screen * to_point(entity.position);
    let rect = Rect::from_center_size(center, Vec2::splat(2.0 * MARKER_RADIUS + 4.0));
    let response =
        add_hit_area(ui, rect, &format!("{name_prefix} {}", entity.name)).on_hover_and_drag_cursor(CursorIcon::Grab);

    let radius = if response.hovered() { MARKER_RADIUS + 1.5 } else { MARKER_RADIUS };
    match entity.id {
        EntityId::Player | EntityId::Listener(_) => {
            let direction = Vec2::angled(entity.facing.0.to_radians() as f32);
            painter.line_segment([center, center + direction * 2.1 * MARKER_RADIUS], (3.0, color));
            painter.circle(center, radius, color, (2.0, BACKGROUND));
        }
        EntityId::Object(_) | EntityId::Sound(_) => {
            let corners = [Vec2::X, Vec2::Y, -Vec2::X, -Vec2::Y].map(|direction| center + direction * (radius + 2.0));
            painter.add(Shape::convex_polygon(corners.into(), color, (2.0, BACKGROUND)));
        }
    }

    if response.dragged()
        && let Some(pointer) = response.interact_pointer_pos()
    {
        session.live.move_entity(entity.id, to_position(to_screen.inverse() * pointer));
    }
    match entity.id {
        EntityId::Sound(sound) if response.clicked() => {
            let result = session.live.restart_sound(sound);
            session.log_if_error(result);
        }
        EntityId::Object(object) => {
            Popup::menu(&response).show(|ui| event_controls.show_buttons(ui, session, object, None));
        }
        _ => {}
    }
}

/// Paints an entity's name below its marker, with a drop shadow.
pub fn paint_name(painter: &Painter, entity: &Entity, to_screen: RectTransform) {
    let position = to_screen * to_point(entity.position) + vec2(0.0, MARKER_RADIUS + 4.0);
    for (offset, color) in [(Vec2::splat(1.0), BACKGROUND), (Vec2::ZERO, TEXT)] {
        painter.text(position + offset, Align2::CENTER_TOP, &entity.name, FontId::proportional(13.0), color);
    }
}
