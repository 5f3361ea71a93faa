//! The transform between a level's metres and a plot's pixels, and the drawing that all maps share.

use embedded_graphics::prelude::Point;
use hearken_acoustics::Way;

use super::canvas::{Canvas, Colour, FOREGROUND};
use crate::scene::SceneSnapshot;
use crate::{Level, Position};

/// The largest width and height of a map, in pixels.
const MAX_SIZE: Position = Position::new(900.0, 640.0);
/// The space around each marked position in a scene with no level.
const FREE_FIELD_MARGIN_METRES: f64 = 10.0;
const MAX_SCALE_BAR_PIXELS: f64 = 300.0;
/// The top left corner of the map on the canvas.
pub const MAP_ORIGIN: Point = Point::new(20, 40);
pub const TITLE_ORIGIN: Point = Point::new(MAP_ORIGIN.x, 14);
pub const WALL: Colour = Colour::new(96, 104, 120);

pub struct Viewport {
    /// The position of the top left corner, in metres.
    origin: Position,
    pixels_per_metre: f64,
    pub size: Point,
}

/// Returns the width and the height of `level`, in metres.
pub fn get_level_extent(level: &Level) -> Position {
    Position::from(level.size().map(|cell_count| cell_count as f64)) * level.cell()
}

/// Iterates by rows over the top left corners of the squares of `tile_pixels` that cover `size`.
pub fn iter_tiles(size: Point, tile_pixels: i32) -> impl Iterator<Item = Point> {
    let step = tile_pixels as usize;
    (0..size.y).step_by(step).flat_map(move |y| (0..size.x).step_by(step).map(move |x| Point::new(x, y)))
}

impl Viewport {
    /// Creates the largest viewport that contains the level and `positions`.
    pub fn new(snapshot: &SceneSnapshot<'_>, positions: impl IntoIterator<Item = Position>) -> Self {
        let level_corners = snapshot.level.iter().flat_map(|level| [Position::ZERO, get_level_extent(level)]);
        let margin = if snapshot.level.is_some() { 0.0 } else { FREE_FIELD_MARGIN_METRES };
        let mut min = Position::INFINITY;
        let mut max = Position::NEG_INFINITY;
        for position in level_corners.chain(positions) {
            min = min.min(position - margin);
            max = max.max(position + margin);
        }
        let pixels_per_metre = (MAX_SIZE / (max - min)).min_element();
        Self { origin: min, pixels_per_metre, size: ((max - min) * pixels_per_metre).as_ivec2().to_array().into() }
    }

    /// Converts a position to a pixel of the canvas.
    pub fn to_canvas_pixel(&self, position: Position) -> Point {
        MAP_ORIGIN + Point::from(((position - self.origin) * self.pixels_per_metre).as_ivec2().to_array())
    }

    /// Converts a pixel, relative to [`MAP_ORIGIN`], to a position.
    pub fn to_position(&self, map_pixel: Point) -> Position {
        self.origin + Position::new(map_pixel.x.into(), map_pixel.y.into()) / self.pixels_per_metre
    }

    pub fn is_wall(&self, snapshot: &SceneSnapshot<'_>, map_pixel: Point) -> bool {
        let position = self.to_position(map_pixel);
        snapshot.level.as_ref().is_some_and(|level| level.covers(position) && !level.is_open(position))
    }

    /// Colours each square of `tile_pixels` by the path from `source` to its centre, and draws the walls on top.
    pub fn draw_propagation(
        &self,
        canvas: &mut Canvas,
        snapshot: &SceneSnapshot<'_>,
        source: Position,
        tile_pixels: i32,
        unreached_colour: Colour,
        select_colour: impl Fn(Way) -> Colour,
    ) {
        let tile_size = Point::new_equal(tile_pixels);
        let corners: Vec<_> = iter_tiles(self.size, tile_pixels).collect();
        let receivers: Vec<_> = corners.iter().map(|corner| self.to_position(*corner + tile_size / 2)).collect();
        canvas.fill_rectangle(MAP_ORIGIN, self.size, unreached_colour);
        for (index, path) in snapshot.trace_paths(source, &receivers) {
            let clipped_size = (self.size - corners[index]).component_min(tile_size);
            canvas.fill_rectangle(MAP_ORIGIN + corners[index], clipped_size, select_colour(path));
        }
        for pixel in iter_tiles(self.size, 1).filter(|pixel| self.is_wall(snapshot, *pixel)) {
            canvas.set_pixel(MAP_ORIGIN + pixel, WALL);
        }
    }

    /// Draws a bar below the map, whose length in metres is the largest power of ten that fits.
    pub fn draw_scale_bar(&self, canvas: &mut Canvas) {
        let metres = 10_f64.powf((MAX_SCALE_BAR_PIXELS / self.pixels_per_metre).log10().floor());
        let top_left = MAP_ORIGIN + Point::new(0, self.size.y + 14);
        let width = (metres * self.pixels_per_metre) as i32;
        canvas.fill_rectangle(top_left, Point::new(width, 3), FOREGROUND);
        canvas.draw_text(top_left + Point::new(width + 6, -5), &format!("{metres} m"), FOREGROUND);
    }
}
