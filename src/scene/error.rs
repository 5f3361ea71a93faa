//! The error type of loading a scene.

use std::io;
use std::path::PathBuf;

use crate::{Diagnostics, LoadError};

/// Why a scene could not be loaded.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SceneError {
    /// The text of the scene, or of a script or a patch that it uses, has errors.
    #[error(transparent)]
    Source(Diagnostics),
    /// A script, a bank, a patch or an audio file could not be loaded, for a reason that has no span in a source file.
    #[error(transparent)]
    Load(LoadError),
    /// The scene's file could not be read.
    #[error("cannot read {}: {source}", path.display())]
    Read {
        /// The scene's file.
        path: PathBuf,
        /// The I/O error.
        source: io::Error,
    },
    /// The scene's file has only blank lines and comments.
    #[error("{} is empty", path.display())]
    Empty {
        /// The scene's file.
        path: PathBuf,
    },
    /// A script or a bank was to be played, but declares no sound object.
    #[error("{} has no `soundobject` to play", path.display())]
    NoSoundObject {
        /// The script or the bank.
        path: PathBuf,
    },
}

impl SceneError {
    /// Returns the diagnostics if this is a [`Source`](Self::Source) error.
    pub fn diagnostics(&self) -> Option<&Diagnostics> {
        match self {
            Self::Source(diagnostics) => Some(diagnostics),
            _ => None,
        }
    }
}

impl From<LoadError> for SceneError {
    fn from(error: LoadError) -> Self {
        match error {
            LoadError::Source(diagnostics) => Self::Source(diagnostics),
            other => Self::Load(other),
        }
    }
}
