//! Draws how well one listener recognizes one sound from each source position: the perception contours of SPREAD.

use embedded_graphics::prelude::Point;
use hearken_acoustics::Way;

use super::canvas::{AMBER, BLUE, Canvas, Colour, FOREGROUND, GLYPH_SIZE, GREEN, PANEL, RED};
use super::viewport::{MAP_ORIGIN, TITLE_ORIGIN, Viewport, WALL};
use crate::scene::{Grade, SceneSnapshot};
use crate::{Percept, Position};

/// Recognition is evaluated at the centre of each square of this size.
const TILE_PIXELS: i32 = 6;
const LEGEND: [(Colour, &str); 6] = [
    (GREEN, "as from nearby"),
    (AMBER, "only its group"),
    (BLUE, "only something"),
    (RED, "as another sound"),
    (PANEL, "not noticed"),
    (WALL, "wall or door"),
];

/// `perceive` returns the listener's percept of the sound when it arrives along a path.
///
/// Propagation is reciprocal, so one search from the listener finds the paths from all source positions.
pub fn draw_map(
    snapshot: &SceneSnapshot<'_>,
    listener_name: &str,
    listener_position: Position,
    sound_name: &str,
    perceive: impl Fn(Way) -> Option<Percept>,
) -> Canvas {
    let viewport = Viewport::new(snapshot, [listener_position]);
    let mut canvas = Canvas::new(MAP_ORIGIN + viewport.size.component_max(Point::new(400, 100)) + Point::new(180, 30));
    let reference = perceive(Way::straight(listener_position + Position::X, listener_position));
    let category = match &reference {
        Some(percept) if !percept.category.is_empty() => &percept.category,
        _ => "something",
    };
    let title = format!("How {listener_name} would hear {sound_name} from each place; nearby it is {category}");
    canvas.draw_text(TITLE_ORIGIN, &title, FOREGROUND);
    let select_colour = |path| match perceive(path).map(|percept| Grade::of(&percept, reference.as_ref())) {
        None => PANEL,
        Some(Grade::Exact) => GREEN,
        Some(Grade::Group) => AMBER,
        Some(Grade::Vague) => BLUE,
        Some(Grade::Wrong) => RED,
    };
    viewport.draw_propagation(&mut canvas, snapshot, listener_position, TILE_PIXELS, PANEL, select_colour);
    viewport.draw_scale_bar(&mut canvas);
    canvas.draw_marker(viewport.to_canvas_pixel(listener_position), listener_name, FOREGROUND);
    for (row, (colour, label)) in (0..).zip(LEGEND) {
        canvas.draw_legend_entry(
            MAP_ORIGIN + Point::new(viewport.size.x + 20, row * (GLYPH_SIZE.y + 3)),
            colour,
            label,
        );
    }
    canvas
}
