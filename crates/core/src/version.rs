//! The versions of stored formats.

use std::fmt::Display;

/// A file's format version is one that this release cannot read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("this is version {found} of the format, and only {supported} can be read")]
pub struct UnsupportedVersion {
    /// The version that the file states.
    pub found: String,
    /// The versions that can be read.
    pub supported: String,
}

impl UnsupportedVersion {
    /// Creates the error from the two versions, which are numbers in binary formats and words in text formats.
    pub fn new(found: impl Display, supported: impl Display) -> Self {
        Self { found: found.to_string(), supported: supported.to_string() }
    }
}
