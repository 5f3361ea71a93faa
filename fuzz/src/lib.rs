//! The bodies of the fuzz targets. Each `fuzz_` function returns whether its input was accepted, and panics on a bug.
//!
//! An accepted input is also rendered or queried, since that is where a missing check shows.

mod audio;
mod bank;
mod hearing;
mod playback;
mod source_files;

pub use audio::fuzz_audio;
pub use bank::{fuzz_bank, read_fixture_manifest};
pub use hearing::{fuzz_level, fuzz_sounds};
pub use source_files::{fuzz_markov, fuzz_patch, fuzz_script, fuzz_table};
