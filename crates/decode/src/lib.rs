//! Decodes audio files, either completely into a [`Clip`](hearken_core::clip::Clip) or incrementally for streaming.
//!
//! symphonia demultiplexes and decodes. The `container` module supplies what its readers omit or get wrong, and divides
//! a file into segments that symphonia can each read as a complete file. A [`Decoder`] joins the segments.

mod byte_reader;
mod channel_layout;
mod codec;
mod container;
mod decoder;
mod error;
mod loading;
mod loops;
mod segment_decoder;
mod subrange_reader;
#[cfg(test)]
mod tests;
mod vorbis;

pub use decoder::Decoder;
pub use error::{AudioFileError, DecodeError};
pub use loading::{load_for_bank, load_for_script, read_clip};
pub use loops::Loop;
