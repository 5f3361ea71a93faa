//! Fixtures for this crate's unit tests.

use std::path::PathBuf;

#[cfg(feature = "runtime")]
use hearken_script::library::Script;
use proptest::test_runner::{Config, RngSeed};

use crate::{Compiled, LoadError, Project};

/// A temporary directory that is deleted on drop.
pub struct TempDirectory(tempfile::TempDir);

impl TempDirectory {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn join(&self, relative_path: &str) -> PathBuf {
        self.0.path().join(relative_path)
    }

    /// Writes a file, creating its directories, and returns its path.
    pub fn write(&self, relative_path: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.join(relative_path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, contents).unwrap();
        path
    }
}

pub fn create_proptest_config() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Compiles `text` as the file `a.gaf`.
pub fn compile_text(text: &str) -> Result<Compiled, LoadError> {
    Project::new().embed("a.gaf", text).compile("a.gaf")
}

/// Returns a script with one shared variable, whose name identifies the version of the script.
#[cfg(feature = "runtime")]
pub fn format_script(variable_name: &str) -> String {
    format!("soundobject {{ shared integer {variable_name} = 0; }}")
}

/// Returns the variable name that was passed to `format_script`.
#[cfg(feature = "runtime")]
pub fn get_variable_name(script: &Script) -> &str {
    &script.program().shared[0].name
}

/// Encodes a Standard MIDI File. Each track is a sequence of delta times and events.
pub fn encode_midi_file(format: u16, division: u16, tracks: &[&[u8]]) -> Vec<u8> {
    let mut bytes = b"MThd\0\0\0\x06".to_vec();
    bytes.extend([format, tracks.len() as u16, division].into_iter().flat_map(u16::to_be_bytes));
    for track in tracks {
        bytes.extend(b"MTrk");
        bytes.extend((track.len() as u32).to_be_bytes());
        bytes.extend(*track);
    }
    bytes
}

/// Encodes a mono, 16-bit PCM WAV file at 48 kHz.
#[cfg(feature = "runtime")]
pub fn encode_wav_file(samples: &[i16]) -> Vec<u8> {
    const SAMPLE_RATE: u32 = 48_000;
    const PCM_FORMAT_TAG: u16 = 1;
    const CHANNEL_COUNT: u16 = 1;
    const FRAME_BYTES: u16 = 2;

    let data_bytes = size_of_val(samples) as u32;
    let mut bytes = b"RIFF".to_vec();
    bytes.extend((36 + data_bytes).to_le_bytes());
    bytes.extend(b"WAVEfmt \x10\0\0\0");
    bytes.extend([PCM_FORMAT_TAG, CHANNEL_COUNT].into_iter().flat_map(u16::to_le_bytes));
    bytes.extend([SAMPLE_RATE, SAMPLE_RATE * u32::from(FRAME_BYTES)].into_iter().flat_map(u32::to_le_bytes));
    bytes.extend([FRAME_BYTES, 8 * FRAME_BYTES].into_iter().flat_map(u16::to_le_bytes));
    bytes.extend(b"data");
    bytes.extend(data_bytes.to_le_bytes());
    bytes.extend(samples.iter().flat_map(|sample| sample.to_le_bytes()));
    bytes
}
