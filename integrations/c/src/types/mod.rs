//! The `repr(C)` types of the header, and their conversions to and from the Rust API.
//!
//! A struct stores an enum's value as `u32`, because C can pass any integer and the size of a C enum is unspecified.

#![allow(non_camel_case_types, reason = "the variants have the names of the header's constants")]

mod events;
mod options;
mod value;

pub use events::{EventBuffer, HearkenPercept, HearkenReport};
pub use options::HearkenOptions;
pub use value::HearkenValue;

/// Converts an id of the runtime to an id for C, in which 0 means a failure or no id.
pub fn encode_id(id: u64) -> u64 {
    id + 1
}
