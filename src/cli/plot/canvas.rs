//! An RGB image with drawing operations, and the colours of all plots.

use std::io::Write;

use embedded_graphics::mono_font::{MonoTextStyle, ascii::FONT_6X13};
use embedded_graphics::pixelcolor::Rgb888;
use embedded_graphics::prelude::*;
use embedded_graphics::primitives::{Line, PrimitiveStyle, Rectangle};
use embedded_graphics::text::{Baseline, Text};

pub type Colour = Rgb888;
pub const BACKGROUND: Colour = Rgb888::new(18, 20, 26);
pub const PANEL: Colour = Rgb888::new(40, 44, 56);
pub const FOREGROUND: Colour = Rgb888::new(225, 228, 235);
pub const GREY: Colour = Rgb888::new(140, 146, 160);
pub const BLUE: Colour = Rgb888::new(90, 180, 250);
pub const AMBER: Colour = Rgb888::new(245, 180, 70);
pub const GREEN: Colour = Rgb888::new(120, 210, 140);
pub const RED: Colour = Rgb888::new(235, 90, 90);
/// The size of one character in pixels.
pub const GLYPH_SIZE: Point = Point::new(6, 13);

/// Maps 0 to 1 onto a gradient from black through violet and orange to white. Other values are clamped.
pub fn sample_colour_map(value: f32) -> Colour {
    const STOPS: [[f32; 3]; 5] =
        [[0.0, 0.0, 6.0], [70.0, 15.0, 115.0], [190.0, 55.0, 100.0], [250.0, 150.0, 50.0], [255.0, 252.0, 215.0]];
    let position = value.clamp(0.0, 0.9999) * (STOPS.len() - 1) as f32;
    let from = STOPS[position as usize];
    let to = STOPS[position as usize + 1];
    let interpolate = |channel: usize| (from[channel] + (to[channel] - from[channel]) * position.fract()) as u8;
    Colour::new(interpolate(0), interpolate(1), interpolate(2))
}

/// Drawing outside the image is clipped.
pub struct Canvas {
    size: Size,
    /// In row-major order.
    pixels: Vec<[u8; 3]>,
}

impl OriginDimensions for Canvas {
    fn size(&self) -> Size {
        self.size
    }
}

impl DrawTarget for Canvas {
    type Color = Colour;
    type Error = !;

    fn draw_iter<I: IntoIterator<Item = Pixel<Colour>>>(&mut self, pixels: I) -> Result<(), !> {
        for Pixel(point, colour) in pixels {
            self.set_pixel(point, colour);
        }
        Ok(())
    }
}

impl Canvas {
    pub fn new(size: Point) -> Self {
        let pixels = vec![[BACKGROUND.r(), BACKGROUND.g(), BACKGROUND.b()]; size.x as usize * size.y as usize];
        Self { size: Size::new(size.x as u32, size.y as u32), pixels }
    }

    pub fn set_pixel(&mut self, point: Point, colour: Colour) {
        if self.bounding_box().contains(point) {
            let index = point.y as usize * self.size.width as usize + point.x as usize;
            self.pixels[index] = [colour.r(), colour.g(), colour.b()];
        }
    }

    pub fn draw_line(&mut self, from: Point, to: Point, colour: Colour) {
        let Ok(()) = Line::new(from, to).into_styled(PrimitiveStyle::with_stroke(colour, 1)).draw(self);
    }

    pub fn fill_rectangle(&mut self, top_left: Point, size: Point, colour: Colour) {
        let Ok(()) = self.fill_solid(&Rectangle::new(top_left, Size::new(size.x as u32, size.y as u32)), colour);
    }

    /// Fills the rectangle from `top_left` to `top_left + size`, inclusive, with the panel colour.
    pub fn draw_panel(&mut self, top_left: Point, size: Point) {
        self.fill_rectangle(top_left, size + Point::new_equal(1), PANEL);
    }

    pub fn draw_text(&mut self, top_left: Point, text: &str, colour: Colour) {
        let style = MonoTextStyle::new(&FONT_6X13, colour);
        let Ok(_) = Text::with_baseline(text, top_left, style, Baseline::Top).draw(self);
    }

    /// Draws a square and a label, both on the background colour so that they are legible over any plot.
    pub fn draw_marker(&mut self, centre: Point, label: &str, colour: Colour) {
        self.fill_rectangle(centre - Point::new_equal(5), Point::new_equal(11), BACKGROUND);
        self.fill_rectangle(centre - Point::new_equal(3), Point::new_equal(7), colour);
        let label_corner = centre + Point::new(6, -6);
        let label_size = Point::new(GLYPH_SIZE.x * label.chars().count() as i32, GLYPH_SIZE.y);
        self.fill_rectangle(label_corner, label_size, BACKGROUND);
        self.draw_text(label_corner, label, colour);
    }

    /// Draws a colour swatch that is one line of text high, with a label to its right.
    pub fn draw_legend_entry(&mut self, top_left: Point, colour: Colour, label: &str) {
        self.fill_rectangle(top_left, Point::new(20, GLYPH_SIZE.y), colour);
        self.draw_text(top_left + Point::new(26, 0), label, GREY);
    }

    pub fn as_bytes(&self) -> &[u8] {
        self.pixels.as_flattened()
    }

    pub fn create_encoder<W: Write>(&self, writer: W) -> png::Encoder<'static, W> {
        let mut encoder = png::Encoder::new(writer, self.size.width, self.size.height);
        encoder.set_color(png::ColorType::Rgb);
        encoder.set_compression(png::Compression::Fast);
        encoder
    }

    pub fn write_png(&self, writer: impl Write) -> Result<(), png::EncodingError> {
        let mut writer = self.create_encoder(writer).write_header()?;
        writer.write_image_data(self.as_bytes())?;
        writer.finish()
    }
}
