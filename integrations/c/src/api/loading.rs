//! Loads and unloads scripts and banks.

use std::ffi::c_char;

use crate::ffi::{read_slice, read_string};
use crate::state::{Hearken, with_game};

/// Compiles a script or loads a bank, and returns the file's id.
#[unsafe(no_mangle)]
unsafe extern "C" fn hearken_load(game: Option<&mut Hearken>, path: *const c_char) -> u64 {
    with_game(game, |game| {
        // SAFETY: the header requires a NUL-terminated string.
        let path = unsafe { read_string(path, "path") }?;
        let file = game.runtime.load(path)?;
        Ok(game.add_file(file))
    })
}

/// Loads an untrusted file, and returns its id. `path` is relative to `directory`, and no file outside that
/// directory can be read.
#[unsafe(no_mangle)]
unsafe extern "C" fn hearken_load_mod(
    game: Option<&mut Hearken>,
    directory: *const c_char,
    path: *const c_char,
) -> u64 {
    with_game(game, |game| {
        // SAFETY: the header requires a NUL-terminated string.
        let directory = unsafe { read_string(directory, "directory") }?;
        // SAFETY: the header requires a NUL-terminated string.
        let path = unsafe { read_string(path, "path") }?;
        let file = game.runtime.load_with(|project| project.open_mod(directory, path))?;
        Ok(game.add_file(file))
    })
}

/// Loads a bank from `count` bytes in memory, and returns the file's id. `name` identifies the bank in error messages.
#[unsafe(no_mangle)]
unsafe extern "C" fn hearken_load_bank(
    game: Option<&mut Hearken>,
    name: *const c_char,
    bytes: *const u8,
    count: usize,
) -> u64 {
    with_game(game, |game| {
        // SAFETY: the header requires a NUL-terminated string.
        let name = unsafe { read_string(name, "name") }?;
        // SAFETY: the header requires `count` bytes.
        let bytes = unsafe { read_slice(bytes, count, "bytes") }?;
        let file = game.runtime.load_with(|project| project.load_bank_from_bytes(name, bytes))?;
        Ok(game.add_file(file))
    })
}

/// Unloads a file. The objects that were created from it keep playing.
#[unsafe(no_mangle)]
extern "C" fn hearken_unload(game: Option<&mut Hearken>, file: u64) -> bool {
    with_game(game, |game| {
        game.files.remove(file)?;
        Ok(true)
    })
}
