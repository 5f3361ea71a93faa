//! Draws the pairwise similarities of a library's sounds as a heat map.

use embedded_graphics::prelude::Point;

use super::canvas::{Canvas, Colour, FOREGROUND, GLYPH_SIZE, GREY, sample_colour_map};
use crate::Similarities;

const MAX_SIDE_PIXELS: i32 = 1040;
const LABEL_CHARACTERS: usize = 44;
const MARGIN: i32 = 20;
const MATRIX_ORIGIN: Point = Point::new(MARGIN + LABEL_CHARACTERS as i32 * GLYPH_SIZE.x, 40);
const LEGEND_STEP_COUNT: i32 = 10;

/// Squaring gives more of the gradient to high similarities.
fn select_colour(similarity: f32) -> Colour {
    sample_colour_map(similarity.powi(2))
}

pub fn draw_matrix(Similarities { names, values }: &Similarities) -> Canvas {
    let sound_count = names.len() as i32;
    let side_pixels = (sound_count * GLYPH_SIZE.y).min(MAX_SIDE_PIXELS);
    let legend_height = (LEGEND_STEP_COUNT + 1) * GLYPH_SIZE.y;
    let mut canvas =
        Canvas::new(MATRIX_ORIGIN + Point::new(side_pixels + 100, side_pixels.max(legend_height) + MARGIN));
    let title = "How alike the sounds are. Columns are in the order of the rows";
    canvas.draw_text(Point::new(MARGIN, 14), title, FOREGROUND);
    let to_sound_index = |pixel: i32| (pixel * sound_count / side_pixels) as usize;
    for y in 0..side_pixels {
        for x in 0..side_pixels {
            let similarity = values[to_sound_index(y) * names.len() + to_sound_index(x)];
            canvas.set_pixel(MATRIX_ORIGIN + Point::new(x, y), select_colour(similarity));
        }
    }
    draw_row_labels(&mut canvas, names, side_pixels);
    for step in 0..=LEGEND_STEP_COUNT {
        let top_left = MATRIX_ORIGIN + Point::new(side_pixels + MARGIN, step * GLYPH_SIZE.y);
        let similarity = 1.0 - step as f32 / LEGEND_STEP_COUNT as f32;
        canvas.draw_legend_entry(top_left, select_colour(similarity), &format!("{similarity:.1}"));
    }
    canvas
}

/// If a row is lower than a line of text, only the first row of each top-level category is labelled.
fn draw_row_labels(canvas: &mut Canvas, names: &[String], side_pixels: i32) {
    let sound_count = names.len() as i32;
    let labels_every_row = side_pixels == sound_count * GLYPH_SIZE.y;
    let mut previous_label = "";
    let mut free_y = 0;
    for (row, name) in (0..).zip(names) {
        let y = row * side_pixels / sound_count;
        let label = if labels_every_row { name } else { name.split('/').next().unwrap_or(name) };
        if label != previous_label && y >= free_y {
            let excess_characters = label.chars().count().saturating_sub(LABEL_CHARACTERS - 1);
            let suffix: String = label.chars().skip(excess_characters).collect();
            canvas.draw_text(Point::new(MARGIN, MATRIX_ORIGIN.y + y), &suffix, GREY);
            free_y = y + GLYPH_SIZE.y;
        }
        previous_label = label;
    }
}
