//! Controls the mix, and delivers its audio to the game.

use std::ffi::c_char;

use hearken::{Decibels, Renderer};

use crate::error::ApiError;
use crate::ffi::{catch_errors, export_slice, read_string};
use crate::state::{Hearken, with_game};

/// The part of an instance that renders audio on the game's audio thread.
struct HearkenRenderer(Renderer);

/// Sets the volume of a bus, from 0 to 1, as on a slider.
#[unsafe(no_mangle)]
unsafe extern "C" fn hearken_set_volume(game: Option<&mut Hearken>, bus: *const c_char, volume: f64) -> bool {
    with_game(game, |game| {
        // SAFETY: the header requires a NUL-terminated string.
        let bus = unsafe { read_string(bus, "bus") }?;
        game.runtime.engine().set_volume(bus, volume)?;
        Ok(true)
    })
}

/// Sets the highest true peak of the output, from -60 to 0 dBTP. The default is 0.
#[unsafe(no_mangle)]
extern "C" fn hearken_set_limiter_ceiling(game: Option<&mut Hearken>, ceiling: f64) -> bool {
    with_game(game, |game| {
        game.runtime.engine().set_limiter_ceiling(Decibels(ceiling))?;
        Ok(true)
    })
}

/// Fades the weight of a mix snapshot to `amount`, from 0 to 1, over `seconds`.
#[unsafe(no_mangle)]
unsafe extern "C" fn hearken_blend_snapshot(
    game: Option<&mut Hearken>,
    snapshot: *const c_char,
    amount: f64,
    seconds: f64,
) -> bool {
    with_game(game, |game| {
        // SAFETY: the header requires a NUL-terminated string.
        let snapshot = unsafe { read_string(snapshot, "snapshot") }?;
        game.runtime.engine().blend_snapshot(snapshot, amount, seconds)?;
        Ok(true)
    })
}

/// Returns the interleaved stereo audio of the latest update, if the output is `HEARKEN_STEPPED`, and stores the number
/// of frames in `frames`.
#[unsafe(no_mangle)]
extern "C" fn hearken_audio(game: Option<&mut Hearken>, frames: Option<&mut usize>) -> *const f32 {
    with_game(game, |game| Ok(export_slice(game.runtime.audio(), frames, "frames")?.cast()))
}

/// Returns the renderer, if the output is `HEARKEN_TO_HOST`. It can be taken only once, and may be used on a different
/// thread from `game`.
#[unsafe(no_mangle)]
extern "C" fn hearken_take_renderer(game: Option<&mut Hearken>) -> Option<Box<HearkenRenderer>> {
    with_game(game, |game| {
        let renderer = game.runtime.take_renderer().ok_or(ApiError::NoRenderer)?;
        Ok(Some(Box::new(HearkenRenderer(renderer))))
    })
}

/// Writes `frames * channels` samples to `interleaved`.
///
/// An invalid argument returns false without setting `hearken_error`, which would allocate on the audio thread.
#[unsafe(no_mangle)]
unsafe extern "C" fn hearken_render(
    renderer: Option<&mut HearkenRenderer>,
    interleaved: *mut f32,
    frames: usize,
    channels: usize,
) -> bool {
    let Some(HearkenRenderer(renderer)) = renderer else { return false };
    let Some(sample_count) = frames.checked_mul(channels) else { return false };
    if interleaved.is_null() || channels == 0 {
        return false;
    }
    // SAFETY: `interleaved` is not null, and the header requires room for `frames * channels` samples.
    let samples = unsafe { std::slice::from_raw_parts_mut(interleaved, sample_count) };
    catch_errors(|| {
        renderer.render_interleaved(samples, channels);
        Ok(true)
    })
}

/// Destroys a renderer. `renderer` may be NULL.
#[unsafe(no_mangle)]
extern "C" fn hearken_free_renderer(renderer: Option<Box<HearkenRenderer>>) {
    catch_errors(|| {
        drop(renderer);
        Ok(())
    });
}
