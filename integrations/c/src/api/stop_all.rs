//! Stops every sound of an object, a clock or a bus.

use std::ffi::c_char;

use hearken::{Clock, EmitterId};

use crate::error::ApiError;
use crate::ffi::read_string;
use crate::state::{Hearken, with_game};

/// Fades out every sound of an object over `seconds`, and ends its running events. Paused sounds end at once.
///
/// `object` may be released, or from `hearken_play_at`. It is an error if the object has been destroyed.
#[unsafe(no_mangle)]
extern "C" fn hearken_stop_all_on_object(game: Option<&mut Hearken>, object: u64, seconds: f64) -> bool {
    with_game(game, |game| {
        let engine = game.runtime.engine();
        let emitter = object.checked_sub(1).map(EmitterId).filter(|emitter| engine.script_of(*emitter).is_some());
        engine.stop_all_on_object(emitter.ok_or(ApiError::UnknownId { kind: "object", id: object })?, seconds)?;
        Ok(true)
    })
}

/// Does what `hearken_stop_all_on_object` does, for every object on `clock`: "World", "Music" or "Menu".
#[unsafe(no_mangle)]
unsafe extern "C" fn hearken_stop_all_on_clock(game: Option<&mut Hearken>, clock: *const c_char, seconds: f64) -> bool {
    with_game(game, |game| {
        // SAFETY: the header requires a NUL-terminated string.
        let name = unsafe { read_string(clock, "clock") }?;
        let named_clock = Clock::NAMED.into_iter().find(|(candidate, _)| *candidate == name);
        let (_, clock) = named_clock.ok_or_else(|| ApiError::UnknownClock { name: name.to_owned() })?;
        game.runtime.engine().stop_all_on_clock(clock, seconds)?;
        Ok(true)
    })
}

/// Fades out every sound on a bus and its descendants over `seconds`. An object that plays only on those buses also
/// ends its running events.
#[unsafe(no_mangle)]
unsafe extern "C" fn hearken_stop_all_on_bus(game: Option<&mut Hearken>, bus: *const c_char, seconds: f64) -> bool {
    with_game(game, |game| {
        // SAFETY: the header requires a NUL-terminated string.
        let bus = unsafe { read_string(bus, "bus") }?;
        game.runtime.engine().stop_all_on_bus(bus, seconds)?;
        Ok(true)
    })
}
