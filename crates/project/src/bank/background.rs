//! Loads a bank on a background thread.

use std::path::PathBuf;
use std::sync::Arc;
use std::thread::JoinHandle;

use crate::{Compiled, LoadError, Project};

/// A handle to a bank that is being loaded on a background thread.
#[doc(alias = "LoadHandle")]
pub struct Loading(JoinHandle<Result<Compiled, LoadError>>);

impl Loading {
    /// Returns whether [`Self::finish`] would return without blocking.
    pub fn is_ready(&self) -> bool {
        self.0.is_finished()
    }

    /// Blocks until the bank is loaded, and returns it.
    #[doc(alias = "join")]
    pub fn finish(self) -> Result<Compiled, LoadError> {
        self.0.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

impl Project {
    /// Starts loading the bank at `path` on a background thread.
    pub fn load_bank_in_background(&self, path: impl Into<PathBuf>) -> Result<Loading, LoadError> {
        let mut project = Self::with_library(self.library.clone());
        let path = path.into();
        std::thread::Builder::new()
            .name("hearken bank".to_owned())
            .spawn(move || project.load_bank(path))
            .map(Loading)
            .map_err(|error| LoadError::ThreadSpawn(Arc::new(error)))
    }
}
