//! The declarations of the methods, functions and units that the engine implements.

pub mod mix;
pub mod sound;
pub mod units;
