//! Value types and helpers that every hearken crate shares: time, decibels, random numbers, DSP and text.

#[cfg(feature = "runtime")]
pub mod bands;
pub mod clip;
pub mod constants;
pub mod decibels;
#[cfg(feature = "runtime")]
pub mod dsp;
#[cfg(feature = "runtime")]
pub mod head;
#[cfg(feature = "runtime")]
pub mod percepts;
pub mod pitch;
#[cfg(feature = "runtime")]
pub mod profile;
pub mod rng;
pub mod text;
pub mod time;
#[cfg(feature = "runtime")]
pub mod types;
pub mod version;
