//! Banks: compiled scripts with their patches, tables and audio files, in one file.
//!
//! | Bytes | Contents |
//! |---|---|
//! | 8 | `HEARKENB` |
//! | 4 | The format version |
//! | 8 | The length of the compressed manifest |
//! | variable | The manifest, as deflated CBOR |
//! | variable | The audio files, unmodified and in the manifest's order |
//! | 4 | The CRC-32 of all preceding bytes |
//!
//! Integers are little-endian.
//!
//! Version 2 only adds host calls, so both versions have one reader. In version 1, a channel method that is called on one
//! element of a source array applies to all elements. Such a program keeps that meaning, because it declares one channel
//! for the array, which is also how version 2 represents an array with no calls on single elements.

mod background;
mod error;
mod manifest;
mod reader;
mod resolver;
#[cfg(test)]
mod tests;
mod writer;

pub use self::background::Loading;
pub use self::error::BankError;

const MAGIC: &[u8; 8] = b"HEARKENB";
const VERSION: u32 = 2;
const MIN_VERSION: u32 = 1;
const HEADER_BYTES: u64 = 20;
