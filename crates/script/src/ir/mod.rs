//! The intermediate representation: declarations, bytecode and graph plans, as plain data.
//!
//! Banks store every type that is reachable from [`object::ObjectProgram`], and its checksum hashes the serialized
//! form. The order and the serialized names of those fields and variants must not change.

pub mod built_in;
pub mod bytecode;
#[cfg(feature = "runtime")]
mod checksum;
#[cfg(feature = "runtime")]
pub mod code_edits;
pub mod declarations;
pub mod midi;
#[cfg(feature = "runtime")]
pub mod migration;
pub mod mix;
pub mod object;
pub mod packed_percept;
pub mod plan;
pub mod spectrum;
#[cfg(all(test, feature = "runtime"))]
mod test_programs;
pub mod transitions;
pub mod types;
pub mod unit;
#[cfg(feature = "runtime")]
pub mod verifier;
