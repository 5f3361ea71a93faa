//! Positions, listeners and the level.

use std::ffi::c_char;
use std::time::Duration;

use hearken::acoustics::Material;
use hearken::{Decibels, Degrees, Level, Listener, Position};

use crate::error::ApiError;
use crate::ffi::read_optional_string;
use crate::state::{Hearken, with_game};
use crate::types::encode_id;

/// Sets the position and the direction of an object. Listeners hear the object from then on.
///
/// Every `facing` is an angle in degrees, from the x axis towards the y axis.
#[unsafe(no_mangle)]
extern "C" fn hearken_place(game: Option<&mut Hearken>, object: u64, x: f64, y: f64, facing: f64) -> bool {
    with_game(game, |game| {
        let emitter = game.objects.get(object)?.id();
        game.runtime.place(emitter, [x, y]);
        game.runtime.turn(emitter, Degrees(facing));
        Ok(true)
    })
}

/// Sets the position and the direction of the player, for whom the audio is mixed.
#[unsafe(no_mangle)]
extern "C" fn hearken_set_player(game: Option<&mut Hearken>, x: f64, y: f64, facing: f64) -> bool {
    with_game(game, |game| {
        game.runtime.set_player([x, y], Degrees(facing));
        Ok(true)
    })
}

/// Adds a listener, and returns its id. Unless `object` is 0, the listener is attached to that object: it follows the
/// object and ignores the object's sounds.
#[unsafe(no_mangle)]
extern "C" fn hearken_add_listener(game: Option<&mut Hearken>, x: f64, y: f64, facing: f64, object: u64) -> u64 {
    with_game(game, |game| {
        let listener = Listener { facing: Degrees(facing), ..Listener::at(Position::new(x, y)) };
        let emitter = if object == 0 { None } else { Some(game.objects.get(object)?.id()) };
        let id = game.runtime.add_listener(listener, emitter)?;
        if emitter.is_none() {
            game.unattached_listeners.insert(id);
        }
        Ok(encode_id(id.0))
    })
}

/// Moves a listener that is not attached to an object.
#[unsafe(no_mangle)]
extern "C" fn hearken_move_listener(game: Option<&mut Hearken>, listener: u64, x: f64, y: f64, facing: f64) -> bool {
    with_game(game, |game| {
        let listener = game.find_listener(listener)?;
        game.runtime.move_listener(listener, [x, y], Degrees(facing));
        Ok(true)
    })
}

/// Removes a listener.
#[unsafe(no_mangle)]
extern "C" fn hearken_remove_listener(game: Option<&mut Hearken>, listener: u64) -> bool {
    with_game(game, |game| {
        let listener = game.find_listener(listener)?;
        game.unattached_listeners.remove(&listener);
        game.runtime.remove_listener(listener);
        Ok(true)
    })
}

/// Replaces the level with the one in the file `path`, or with free field if `path` is NULL. Doors, propagating sounds
/// and the listeners' memories are dropped.
#[unsafe(no_mangle)]
unsafe extern "C" fn hearken_set_level(game: Option<&mut Hearken>, path: *const c_char, metres_per_cell: f64) -> bool {
    with_game(game, |game| {
        // SAFETY: the header requires null or a NUL-terminated string.
        let path = unsafe { read_optional_string(path, "path") }?;
        let level = path.map(|path| Level::load(path, metres_per_cell)).transpose()?;
        game.runtime.set_level(level);
        game.doors.clear();
        Ok(true)
    })
}

/// Limits the time that hearing takes in each update. 0 removes the limit. Work that exceeds the budget is deferred to
/// later updates, not dropped.
#[unsafe(no_mangle)]
extern "C" fn hearken_set_hearing_budget(game: Option<&mut Hearken>, seconds: f64) -> bool {
    with_game(game, |game| {
        let budget = Duration::try_from_secs_f64(seconds).map_err(|_| ApiError::InvalidBudget { seconds })?;
        game.runtime.set_hearing_budget((!budget.is_zero()).then_some(budget));
        Ok(true)
    })
}

/// Sets the level of background noise.
#[unsafe(no_mangle)]
extern "C" fn hearken_set_ambient(game: Option<&mut Hearken>, level_db: f64) -> bool {
    with_game(game, |game| {
        game.runtime.set_ambient(Decibels(level_db));
        Ok(true)
    })
}

/// Adds an open wooden door between two points, and returns its id.
#[unsafe(no_mangle)]
extern "C" fn hearken_add_door(game: Option<&mut Hearken>, from_x: f64, from_y: f64, to_x: f64, to_y: f64) -> u64 {
    with_game(game, |game| {
        let door = game.runtime.add_door([from_x, from_y], [to_x, to_y], Material::WOOD)?;
        Ok(game.add_door(door))
    })
}

/// Sets the openness of a door, from 0 (closed) to 1 (open).
#[unsafe(no_mangle)]
extern "C" fn hearken_set_door(game: Option<&mut Hearken>, door: u64, openness: f64) -> bool {
    with_game(game, |game| {
        game.runtime.set_door(*game.doors.get(door)?, openness);
        Ok(true)
    })
}
