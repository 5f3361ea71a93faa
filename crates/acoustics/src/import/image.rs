//! Imports PNG images, in which dark, opaque pixels are walls.

use crate::level::validate_size;
use crate::{ImportError, Level};

pub(super) fn import_level(bytes: &[u8], cell_size: f64) -> Result<Level, ImportError> {
    let wrap_error = |error: png::DecodingError| ImportError::InvalidPng(error.into());
    let mut decoder = png::Decoder::new(std::io::Cursor::new(bytes));
    decoder.set_transformations(png::Transformations::normalize_to_color8() | png::Transformations::ALPHA);
    let mut reader = decoder.read_info().map_err(wrap_error)?;
    validate_size(reader.info().width as usize, reader.info().height as usize)?;
    let mut pixels = vec![0; reader.output_buffer_size().unwrap_or(0)];
    let frame = reader.next_frame(&mut pixels).map_err(wrap_error)?;
    let channel_count = frame.color_type.samples();
    let is_wall = |x: usize, y: usize| {
        let (luma, alpha) = match pixels[y * frame.line_size + x * channel_count..][..channel_count] {
            [red, green, blue, alpha] => {
                (0.3 * f32::from(red) + 0.59 * f32::from(green) + 0.11 * f32::from(blue), alpha)
            }
            [grey, alpha] => (grey.into(), alpha),
            ref opaque => (opaque[0].into(), u8::MAX),
        };
        luma < 127.5 && alpha > 127
    };
    Ok(Level::from_fn([frame.width as usize, frame.height as usize], cell_size, is_wall)?)
}
