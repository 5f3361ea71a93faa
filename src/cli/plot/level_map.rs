//! Draws a level from above, with the propagation loss from one position and the result at each listener.

use embedded_graphics::prelude::Point;
use hearken_acoustics::{Paths, Way};

use super::canvas::{BLUE, Canvas, Colour, FOREGROUND, GLYPH_SIZE, GREEN, sample_colour_map};
use super::viewport::{MAP_ORIGIN, TITLE_ORIGIN, Viewport, WALL};
use crate::scene::SceneSnapshot;
use crate::{Bands, Decibels, Position};

const LEGEND_WIDTH: i32 = 330;
/// The lines of text that the legend occupies, above the list of listeners.
const LEGEND_ROW_COUNT: i32 = 20;
const MAX_LISTED_LISTENERS: usize = 100;
/// The loss is evaluated at the centre of each square of this size.
const TILE_PIXELS: i32 = 3;
/// The index of the plotted band, which is near 900 Hz.
const BAND_INDEX: usize = 4;
const MAX_LOSS_DB: f64 = 70.0;
/// The difference between adjacent colours.
const CONTOUR_STEP_DB: f64 = 5.0;

/// The plotted quantity: `reference_db + loss_sign × loss`, where `loss` is that between `origin` and each position.
pub struct SoundField {
    pub title: String,
    pub origin: Position,
    pub reference_db: f64,
    /// -1 for the level that arrives from a source, or 1 for the source level that a listener needs.
    pub loss_sign: f64,
}

/// A listener, and its result for the plotted emission.
pub struct ListenerMarker {
    pub name: String,
    pub position: Position,
    pub description: String,
    pub has_perceived: bool,
}

fn select_colour(loss_db: f64) -> Colour {
    sample_colour_map((1.0 - (loss_db / CONTOUR_STEP_DB).floor() * CONTOUR_STEP_DB / MAX_LOSS_DB) as f32)
}

/// Returns the top left corner of the free space below the legend.
fn draw_legend(canvas: &mut Canvas, viewport: &Viewport, field: &SoundField) -> Point {
    let mut cursor = MAP_ORIGIN + Point::new(viewport.size.x + 20, 0);
    for step in 0..=(MAX_LOSS_DB / CONTOUR_STEP_DB) as i32 {
        let loss_db = f64::from(step) * CONTOUR_STEP_DB;
        let label = format!("{:.0} dB", field.reference_db + field.loss_sign * loss_db);
        canvas.draw_legend_entry(cursor, select_colour(loss_db), &label);
        cursor.y += GLYPH_SIZE.y;
    }
    canvas.draw_legend_entry(cursor + Point::new(0, 6), WALL, "wall or door");
    viewport.draw_scale_bar(canvas);
    cursor + Point::new(0, 3 * GLYPH_SIZE.y)
}

pub fn draw_map(snapshot: &SceneSnapshot<'_>, field: &SoundField, markers: &[ListenerMarker]) -> Canvas {
    let viewport = Viewport::new(snapshot, markers.iter().map(|marker| marker.position).chain([field.origin]));
    let sidebar_height = (LEGEND_ROW_COUNT + markers.len().min(MAX_LISTED_LISTENERS) as i32) * GLYPH_SIZE.y;
    let size = Point::new(viewport.size.x + LEGEND_WIDTH, viewport.size.y.max(sidebar_height) + 30);
    let mut canvas = Canvas::new(MAP_ORIGIN + size);
    canvas.draw_text(
        TITLE_ORIGIN,
        &format!("{}, at {:.0} Hz", field.title, Bands::centres().0[BAND_INDEX]),
        FOREGROUND,
    );
    viewport.draw_propagation(
        &mut canvas,
        snapshot,
        field.origin,
        TILE_PIXELS,
        select_colour(MAX_LOSS_DB),
        |path: Way| select_colour(-Decibels::from_power(path.total.0[BAND_INDEX].into()).0),
    );
    let list_origin = draw_legend(&mut canvas, &viewport, field);

    let mut path_finder = Paths::default();
    for marker in markers.iter().filter(|marker| marker.has_perceived) {
        let polyline = match &snapshot.level {
            Some(level) => path_finder.route(level, field.origin, marker.position).unwrap_or_default(),
            None => vec![field.origin, marker.position],
        };
        for [from, to] in polyline.array_windows() {
            canvas.draw_line(viewport.to_canvas_pixel(*from), viewport.to_canvas_pixel(*to), GREEN);
        }
    }
    canvas.draw_marker(viewport.to_canvas_pixel(field.origin), "", FOREGROUND);
    for (row, marker) in (0..).zip(markers) {
        let colour = if marker.has_perceived { GREEN } else { BLUE };
        canvas.draw_marker(viewport.to_canvas_pixel(marker.position), &marker.name, colour);
        let line = format!("{}: {}", marker.name, marker.description);
        canvas.draw_text(list_origin + Point::new(0, row * GLYPH_SIZE.y), &line, colour);
    }
    canvas
}
