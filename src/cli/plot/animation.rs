//! `hearken map --animate`: the propagation of a pulse through a level, as an animated PNG.

use std::io::Write;

use embedded_graphics::prelude::{Point, RgbColor};
use hearken_acoustics::{SPEED_OF_SOUND, Wave};

use super::canvas::{AMBER, BACKGROUND, BLUE, Canvas, Colour, FOREGROUND, GREEN};
use super::viewport::{MAP_ORIGIN, TITLE_ORIGIN, Viewport, WALL, get_level_extent, iter_tiles};
use crate::Position;
use crate::scene::SceneSnapshot;

const FRAME_COUNT: u32 = 90;
const FRAMES_PER_SECOND: u16 = 15;
/// The approximate number of solver nodes along the level's longer side.
const NODES_PER_SIDE: f64 = 900.0;
/// The number of colours for each sign of pressure. Few colours compress well.
const COLOUR_STEP_COUNT: f32 = 12.0;
/// The width of the title, in pixels.
const MIN_WIDTH: i32 = 480;

#[derive(Debug, thiserror::Error)]
pub enum AnimationError {
    #[error("an animation needs a scene with a `[level]`")]
    NoLevel,
    #[error("the sound's position is outside the level")]
    SourceOutsideLevel,
    #[error(transparent)]
    Encoding(#[from] png::EncodingError),
}

fn select_colour(pressure: f32) -> Colour {
    let full_colour = if pressure > 0.0 { AMBER } else { BLUE };
    let opacity = (pressure.abs().min(1.0).sqrt() * COLOUR_STEP_COUNT).floor() / COLOUR_STEP_COUNT;
    let blend_channel = |get_channel: fn(&Colour) -> u8| {
        (f32::from(get_channel(&BACKGROUND)) * (1.0 - opacity) + f32::from(get_channel(&full_colour)) * opacity) as u8
    };
    Colour::new(blend_channel(Colour::r), blend_channel(Colour::g), blend_channel(Colour::b))
}

/// The animation covers the time in which sound travels the level's width plus its height.
pub fn write_animation(
    snapshot: &SceneSnapshot<'_>,
    source_name: &str,
    source: Position,
    writer: impl Write,
) -> Result<(), AnimationError> {
    let level = snapshot.level.as_ref().ok_or(AnimationError::NoLevel)?;
    let extent = get_level_extent(level);
    let duration_seconds = extent.element_sum() / SPEED_OF_SOUND;
    let model = Wave::with_spacing(extent.max_element() / NODES_PER_SIDE);
    let mut simulation = model.film(level, source).ok_or(AnimationError::SourceOutsideLevel)?;

    let viewport = Viewport::new(snapshot, []);
    let size = (MAP_ORIGIN + viewport.size + Point::new(20, 30)).component_max(Point::new(MIN_WIDTH, 0));
    let mut encoder = Canvas::new(size).create_encoder(writer);
    encoder.set_animated(FRAME_COUNT, 0)?;
    encoder.set_frame_delay(1, FRAMES_PER_SECOND)?;
    encoder.set_compression(png::Compression::Balanced);
    let mut writer = encoder.write_header()?;

    let air_pixels: Vec<Point> =
        iter_tiles(viewport.size, 1).filter(|pixel| !viewport.is_wall(snapshot, *pixel)).collect();
    for frame in 1..=FRAME_COUNT {
        let seconds = duration_seconds * f64::from(frame) / f64::from(FRAME_COUNT);
        simulation.run_until(seconds);
        // In two dimensions, the pressure of a wavefront falls as 1/√r. The gain compensates for that.
        let gain = 4.0 * (seconds * SPEED_OF_SOUND / simulation.spacing()).sqrt() as f32;
        let mut canvas = Canvas::new(size);
        canvas.fill_rectangle(MAP_ORIGIN, viewport.size, WALL);
        for &pixel in &air_pixels {
            canvas
                .set_pixel(MAP_ORIGIN + pixel, select_colour(gain * simulation.pressure(viewport.to_position(pixel))));
        }
        viewport.draw_scale_bar(&mut canvas);
        let milliseconds = 1000.0 * seconds;
        let title = format!("A pulse from {source_name} after {milliseconds:3.0} ms; amber is high pressure, blue low");
        canvas.draw_text(TITLE_ORIGIN, &title, FOREGROUND);
        for (name, listener) in &snapshot.listeners {
            canvas.draw_marker(viewport.to_canvas_pixel(listener.position), name, GREEN);
        }
        writer.write_image_data(canvas.as_bytes())?;
    }
    Ok(writer.finish()?)
}
