//! Creates and controls sound objects.

use std::ffi::c_char;

use crate::error::ApiError;
use crate::ffi::{read_slice, read_string, read_string_array};
use crate::state::{Hearken, with_game};
use crate::types::{HearkenValue, encode_id};

/// Creates the sound object `name` of `file`, and returns its id.
///
/// `members` may be NULL. Generated headers pass a NULL-terminated array of the members that the script must have.
#[unsafe(no_mangle)]
unsafe extern "C" fn hearken_create(
    game: Option<&mut Hearken>,
    file: u64,
    name: *const c_char,
    members: *const *const c_char,
) -> u64 {
    with_game(game, |game| {
        let file = game.files.get(file)?;
        // SAFETY: the header requires a NUL-terminated string.
        let name = unsafe { read_string(name, "name") }?;
        // SAFETY: the header requires a null-terminated array of strings.
        let members = unsafe { read_string_array(members, "members") }?;
        let object = game.runtime.engine().create(file.bound(name, &members)?)?;
        Ok(game.add_object(object))
    })
}

/// Releases an object, whose id becomes stale. The object is destroyed once it is silent.
#[unsafe(no_mangle)]
extern "C" fn hearken_release(game: Option<&mut Hearken>, object: u64) -> bool {
    with_game(game, |game| {
        game.objects.remove(object)?;
        Ok(true)
    })
}

/// Plays the sound object `name` of `file` at a position until its events have ended. Returns the id that its reports
/// and percepts have. The object need not be released.
#[unsafe(no_mangle)]
unsafe extern "C" fn hearken_play_at(
    game: Option<&mut Hearken>,
    file: u64,
    name: *const c_char,
    x: f64,
    y: f64,
) -> u64 {
    with_game(game, |game| {
        let file = game.files.get(file)?;
        // SAFETY: the header requires a NUL-terminated string.
        let name = unsafe { read_string(name, "name") }?;
        let emitter = game.runtime.play_at(file.script(name)?, [x, y])?;
        Ok(encode_id(emitter.0))
    })
}

/// Starts an event of an object with `count` arguments. `arguments` may be NULL if `count` is 0.
#[unsafe(no_mangle)]
unsafe extern "C" fn hearken_start(
    game: Option<&mut Hearken>,
    object: u64,
    event: *const c_char,
    arguments: *const HearkenValue,
    count: usize,
) -> bool {
    with_game(game, |game| {
        // SAFETY: the header requires `count` values.
        let arguments = unsafe { read_slice(arguments, count, "arguments") }?;
        // SAFETY: the header requires the text of a value to be a NUL-terminated string.
        let arguments = arguments.iter().map(|argument| unsafe { argument.decode() }).collect::<Result<Vec<_>, _>>()?;
        let object = game.objects.get(object)?;
        // SAFETY: the header requires a NUL-terminated string.
        let event = unsafe { read_string(event, "event") }?;
        object.start(object.script().event(event)?, &arguments);
        Ok(true)
    })
}

/// Sets a shared variable of an object.
#[unsafe(no_mangle)]
unsafe extern "C" fn hearken_set(
    game: Option<&mut Hearken>,
    object: u64,
    variable: *const c_char,
    value: HearkenValue,
) -> bool {
    with_game(game, |game| {
        let object = game.objects.get(object)?;
        // SAFETY: the header requires a NUL-terminated string.
        let variable = unsafe { read_string(variable, "variable") }?;
        let variable_id = object.script().variable(variable)?;
        // SAFETY: the header requires the text of a value to be a NUL-terminated string.
        object.set(variable_id, unsafe { value.decode() }?);
        Ok(true)
    })
}

/// Returns the value of a shared variable of an object. On failure, returns the integer 0 with an empty `text`.
#[unsafe(no_mangle)]
unsafe extern "C" fn hearken_get(game: Option<&mut Hearken>, object: u64, variable: *const c_char) -> HearkenValue {
    with_game(game, |game| {
        let object = game.objects.get(object)?;
        // SAFETY: the header requires a NUL-terminated string.
        let variable = unsafe { read_string(variable, "variable") }?;
        let variable_id = object.script().variable(variable)?;
        let value = object.get(variable_id).ok_or_else(|| ApiError::NoValue { variable: variable.to_owned() })?;
        Ok(game.events.encode_value(&value))
    })
}
