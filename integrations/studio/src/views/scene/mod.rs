//! A top-down view of a scene: its level, its sound field, its entities and what its listeners hear.

mod entities;
mod level_map;
mod percepts;

use eframe::egui::emath::RectTransform;
use eframe::egui::{ComboBox, Pos2, Rect, Response, Ui, Vec2, pos2};
use hearken::tools::{Entity, EntityId};
use hearken::{Compiled, Position, Project, Script};

use super::object::EventControls;
use crate::session::Session;
use crate::theme::WEAK_TEXT;
use crate::widgets::{add_hit_area, get_zoom_factor};
use level_map::{LevelMap, get_level_bounds, paint_legend};

/// Names and percepts are hidden while more entities than this are visible.
const MAX_LABELLED_ENTITY_COUNT: usize = 60;
const MIN_VIEW_WIDTH_METRES: f32 = 1.0;
const MAX_VIEW_WIDTH_METRES: f32 = 1e5;
/// The margin round each entity in the initial view of a scene with no level.
const FREE_FIELD_MARGIN_METRES: f32 = 10.0;

#[derive(Default)]
pub struct SceneView {
    level_map: LevelMap,
    is_field_hidden: bool,
    /// The area, in metres, that must be visible. `None` fits the view to the scene.
    focus_area: Option<Rect>,
    /// The scripts that a click on the floor plays, which are compiled when the view is first shown.
    test_sounds: Option<Compiled>,
    test_sound_index: usize,
}

impl SceneView {
    pub fn show(&mut self, ui: &mut Ui, session: &mut Session, event_controls: &mut EventControls) {
        ui.horizontal(|ui| self.show_toolbar(ui, session));
        let (_, screen_rect) = ui.allocate_space(ui.available_size().max(Vec2::splat(1.0)));
        let floor = add_hit_area(ui, screen_rect, "floor");
        let painter = ui.painter_at(screen_rect);
        let mut entities = session.live.list_entities();
        let focus_area = self.focus_area.get_or_insert_with(|| compute_scene_bounds(session, &entities));
        let to_screen = update_camera(ui, &floor, focus_area);

        if !self.is_field_hidden {
            self.level_map.paint_field(&painter, session, to_screen);
        }
        self.level_map.paint_walls(&painter, session, to_screen);
        if floor.clicked()
            && let Some(pointer) = floor.interact_pointer_pos()
        {
            self.play_test_sound(session, to_position(to_screen.inverse() * pointer));
        }
        for door in session.live.doors().to_vec() {
            entities::show_door(ui, &painter, session, &door, to_screen);
        }

        entities.retain(|entity| to_screen.from().contains(to_point(entity.position)));
        for entity in &entities {
            entities::show_entity(ui, &painter, session, event_controls, entity, to_screen);
        }
        if entities.len() <= MAX_LABELLED_ENTITY_COUNT {
            for entity in &entities {
                entities::paint_name(&painter, entity, to_screen);
                if let EntityId::Listener(listener) = entity.id {
                    percepts::show_percept_label(ui, &painter, session, listener, entity, to_screen);
                }
            }
        }
        paint_legend(&painter, to_screen);
    }

    fn show_toolbar(&mut self, ui: &mut Ui, session: &mut Session) {
        if self.test_sounds.is_none() {
            let path = "(built in)/test_sounds.gaf";
            let result = Project::new().embed(path, include_str!("test_sounds.gaf")).compile(path);
            self.test_sounds = session.log_if_error(result);
        }
        let scripts = self.test_sounds.as_ref().map_or(&[][..], |compiled| &compiled.scripts);
        let label = ui.label("A click on the floor plays");
        ComboBox::from_id_salt("test sound")
            .show_index(ui, &mut self.test_sound_index, scripts.len(), |index| {
                scripts.get(index).map_or("", Script::name)
            })
            .labelled_by(label.id);
        ui.checkbox(&mut self.is_field_hidden, "Hide the field");
        if ui.button("Fit").clicked() {
            self.focus_area = None;
        }
        ui.separator();
        percepts::show_grade_legend(ui);
        ui.separator();
        ui.colored_label(WEAK_TEXT, "Drag an entity to move it. Click a door, a sound or an object.");
    }

    fn play_test_sound(&self, session: &mut Session, position: Position) {
        let script = self.test_sounds.as_ref().and_then(|compiled| compiled.scripts.get(self.test_sound_index));
        let Some(script) = script else { return };
        let result = session.hearken().play_at(script, position);
        if let Some(object) = session.log_if_error(result) {
            session.history.test_sound_names.insert(object, script.name().to_owned());
        }
    }
}

/// Converts a point in metres to hearken's type.
fn to_position(point: Pos2) -> Position {
    Position::new(point.x.into(), point.y.into())
}

/// Converts a position in metres to egui's type.
fn to_point(position: Position) -> Pos2 {
    pos2(position.x as f32, position.y as f32)
}

/// Returns an area, in metres, that contains the level and all entities.
fn compute_scene_bounds(session: &mut Session, entities: &[Entity]) -> Rect {
    let level_bounds = session.hearken().hearing().level().map(get_level_bounds);
    let margin = if level_bounds.is_some() { 0.0 } else { FREE_FIELD_MARGIN_METRES };
    let entity_bounds = entities.iter().map(|entity| Rect::from_pos(to_point(entity.position)).expand(margin));
    let bounds = entity_bounds.chain(level_bounds).reduce(Rect::union);
    bounds.unwrap_or(Rect::from_pos(Pos2::ZERO).expand(FREE_FIELD_MARGIN_METRES)).scale_from_center(1.12)
}

/// Returns the transform from metres to the screen, and then pans and zooms `focus_area` for the next frame.
fn update_camera(ui: &Ui, floor: &Response, focus_area: &mut Rect) -> RectTransform {
    let points_per_metre = (floor.rect.size() / focus_area.size()).min_elem();
    let visible_area = Rect::from_center_size(focus_area.center(), floor.rect.size() / points_per_metre);
    let to_screen = RectTransform::from_to(visible_area, floor.rect);

    *focus_area = focus_area.translate(-floor.drag_delta() / points_per_metre);
    if let Some(pointer) = floor.hover_pos() {
        let pivot = to_screen.inverse() * pointer;
        let width = focus_area.width();
        let factor = get_zoom_factor(ui).recip().clamp(MIN_VIEW_WIDTH_METRES / width, MAX_VIEW_WIDTH_METRES / width);
        *focus_area = Rect::from_min_size(pivot + (focus_area.min - pivot) * factor, focus_area.size() * factor);
    }
    to_screen
}
