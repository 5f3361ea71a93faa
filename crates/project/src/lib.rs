//! Loads scripts and the patches, tables and audio files that they reference.
//!
//! The compiler does no I/O. A [`Project`] reads and caches files for the compiler, and returns each script as a
//! [`Compiled`] file. The `runtime` feature adds audio decoding, banks, sandboxed mods and hot reloading.

pub mod analysis;
mod audition;
#[cfg(feature = "runtime")]
mod bank;
#[cfg(feature = "runtime")]
pub mod change_tracker;
mod compilation;
mod compiled;
pub mod csv_table;
mod directory;
mod doc_comments;
mod error;
mod limits;
pub mod loader;
pub mod markov_file;
pub mod midi_file;
mod project;
#[cfg(feature = "runtime")]
mod provenance;
mod sandbox;
mod table_file;
pub mod table_text;
#[cfg(test)]
mod test_support;
#[cfg(feature = "runtime")]
mod watcher;

pub use hearken_patches::BUILT_IN_PATCHES;

#[cfg(feature = "runtime")]
pub use crate::bank::{BankError, Loading, archive};
pub use crate::compiled::{Compiled, LookupError};
pub use crate::doc_comments::DocComments;
pub use crate::error::LoadError;
pub use crate::loader::source_cache::Drafts;
pub use crate::project::Project;
pub use crate::sandbox::SandboxError;
#[cfg(feature = "runtime")]
pub use crate::watcher::Watcher;
