//! Creates, updates and destroys an instance.

use std::ffi::c_char;

use hearken::Options;

use crate::ffi::{catch_errors, export_slice, get_last_error};
use crate::state::{Hearken, with_game};
use crate::types::{EventBuffer, HearkenOptions, HearkenPercept, HearkenReport};

/// Returns the message of this thread's latest failure. It is valid until the thread's next failure.
#[unsafe(no_mangle)]
extern "C" fn hearken_error() -> *const c_char {
    get_last_error()
}

/// Creates an instance. `options` may be NULL, for the defaults.
#[unsafe(no_mangle)]
unsafe extern "C" fn hearken_new(options: Option<&HearkenOptions>) -> Option<Box<Hearken>> {
    catch_errors(|| {
        let options = match options {
            // SAFETY: the header requires valid strings and conforming plugins.
            Some(options) => unsafe { options.decode() }?,
            None => Options::default(),
        };
        Ok(Some(Box::new(Hearken::new(hearken::Hearken::new(options)?))))
    })
}

/// Destroys an instance. `game` may be NULL.
#[unsafe(no_mangle)]
extern "C" fn hearken_free(game: Option<Box<Hearken>>) {
    catch_errors(|| {
        drop(game);
        Ok(())
    });
}

/// Applies the calls since the previous update. Call it once a frame, with the frame's duration.
#[unsafe(no_mangle)]
extern "C" fn hearken_update(game: Option<&mut Hearken>, seconds: f64) -> bool {
    with_game(game, |game| {
        game.events = EventBuffer::from_update(&game.runtime.update(seconds));
        Ok(true)
    })
}

/// Returns the reports of the latest update, and stores their number in `count`.
#[unsafe(no_mangle)]
extern "C" fn hearken_reports(game: Option<&mut Hearken>, count: Option<&mut usize>) -> *const HearkenReport {
    with_game(game, |game| export_slice(&game.events.reports, count, "count"))
}

/// Returns the percepts of the latest update, and stores their number in `count`.
#[unsafe(no_mangle)]
extern "C" fn hearken_percepts(game: Option<&mut Hearken>, count: Option<&mut usize>) -> *const HearkenPercept {
    with_game(game, |game| export_slice(&game.events.percepts, count, "count"))
}
