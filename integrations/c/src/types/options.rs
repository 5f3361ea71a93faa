//! The options of `hearken_new`.

use std::ffi::c_char;
use std::sync::Arc;

use hearken::{EngineSettings, HearingSettings, Library, Options, Output, Position, Project, SampleRate};
use hearken::{SoundLibrary, Space};

use self::HearkenOutput::*;
use crate::error::ApiError;
use crate::ffi::{read_optional_string, read_string_array};

/// The destination of the audio.
#[derive(Clone, Copy)]
#[repr(C)]
pub enum HearkenOutput {
    /// The default audio device, or a silent clock while there is none.
    HEARKEN_TO_SPEAKER,
    /// The game's audio thread calls `hearken_render`.
    HEARKEN_TO_HOST,
    /// Each update renders its duration for `hearken_audio`, so identical calls give identical results.
    HEARKEN_STEPPED,
    /// Like `HEARKEN_STEPPED`, but with no audio output, as suits a server.
    HEARKEN_TO_NOWHERE,
}

/// The settings that a game chooses at start-up. A field that is 0 or NULL has its default.
#[repr(C)]
pub struct HearkenOptions {
    /// A `HearkenOutput` constant.
    output: u32,
    /// The sample rate in Hz. The default is 48,000. An audio device uses its own rate.
    rate: u32,
    /// The seed of the random numbers of scripts, patches and listeners.
    seed: u64,
    /// The scale of the game's units, in which all positions are given. The default is 1.
    units_per_metre: f64,
    /// The x coordinate of the level's top left corner.
    corner_x: f64,
    /// The y coordinate of the level's top left corner.
    corner_y: f64,
    /// Whether the game's y axis points up, towards the level's top row.
    is_y_up: bool,
    /// Whether hearing runs on a worker thread between updates, which delays its results by one update.
    hears_on_worker: bool,
    /// Whether files are reloaded when they are saved.
    watches: bool,
    /// The sound library of the listeners: a `.sounds` file or a directory. The default is the built-in patches.
    known: *const c_char,
    /// The file in which the game's calls are recorded, for `hearken replay`.
    recording: *const c_char,
    /// A NULL-terminated array of the paths of dynamic libraries that implement hearken_unit.h.
    plugins: *const *const c_char,
}

impl HearkenOptions {
    /// Converts to the options of the Rust API, and loads the plugins and the sound library.
    ///
    /// # Safety
    ///
    /// The pointers must be null or as their fields describe, and each plugin must conform to `hearken_unit.h`.
    pub unsafe fn decode(&self) -> Result<Options, ApiError> {
        let mut library = Library::standard();
        // SAFETY: the caller guarantees that `plugins` is a null-terminated array of strings.
        for path in unsafe { read_string_array(self.plugins, "plugins") }? {
            // SAFETY: the caller guarantees that the plugin conforms to `hearken_unit.h`.
            unsafe { library.load_plugin(path) }?;
        }
        // SAFETY: the caller guarantees that `known` is null or a string.
        let sound_library_path = unsafe { read_optional_string(self.known, "known") }?;
        // SAFETY: the caller guarantees that `recording` is null or a string.
        let recording_path = unsafe { read_optional_string(self.recording, "recording") }?;

        let rate = if self.rate == 0 { SampleRate::STANDARD } else { SampleRate::new(self.rate)? };
        let seed = if self.seed == 0 { EngineSettings::default().seed } else { self.seed };
        let units_per_metre = if self.units_per_metre == 0.0 { 1.0 } else { self.units_per_metre };
        let corner = Position::new(self.corner_x, self.corner_y);
        Ok(Options {
            output: decode_output(self.output)?,
            space: Space { units_per_metre, is_y_up: self.is_y_up, corner },
            engine: EngineSettings { rate, seed, ..Default::default() },
            hearing: HearingSettings { seed, ..Default::default() },
            known: sound_library_path.map(SoundLibrary::load).transpose()?.map(Arc::new),
            project: Project::with_library(library),
            hears_on_worker: self.hears_on_worker,
            watches: self.watches,
            recording: recording_path.map(Into::into),
        })
    }
}

fn decode_output(output: u32) -> Result<Output, ApiError> {
    let constants = [HEARKEN_TO_SPEAKER, HEARKEN_TO_HOST, HEARKEN_STEPPED, HEARKEN_TO_NOWHERE];
    match constants.into_iter().find(|constant| *constant as u32 == output) {
        Some(HEARKEN_TO_SPEAKER) => Ok(Output::default()),
        Some(HEARKEN_TO_HOST) => Ok(Output::Host),
        Some(HEARKEN_STEPPED) => Ok(Output::Stepped),
        Some(HEARKEN_TO_NOWHERE) => Ok(Output::Nowhere),
        None => Err(ApiError::InvalidOutput { output }),
    }
}
