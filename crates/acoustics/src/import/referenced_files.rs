//! Reads the files that a level file refers to, and records their paths.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use hearken_core::text::text_file;

use super::MAX_FILE_BYTES;
use crate::ImportError;

/// Returns the text of a file, or `None` if there is no file at the path.
type ReadFile<'a> = &'a dyn Fn(&Path) -> Option<io::Result<String>>;

pub(super) struct ReferencedFiles<'a> {
    read_file: ReadFile<'a>,
    paths: BTreeSet<PathBuf>,
}

/// Reads regular files only, since opening a FIFO or a device can block.
pub(super) fn read_from_disk(path: &Path) -> Option<io::Result<String>> {
    path.is_file().then(|| text_file::read(path, MAX_FILE_BYTES))
}

/// Resolves `reference`, which is relative to the file at `referrer` and may have Windows separators.
pub(super) fn resolve_reference(referrer: &Path, reference: &str) -> PathBuf {
    referrer.with_file_name(reference.replace('\\', "/"))
}

impl<'a> ReferencedFiles<'a> {
    pub fn new(read_file: ReadFile<'a>) -> Self {
        Self { read_file, paths: BTreeSet::new() }
    }

    /// Reads the file at `path` and passes its text to `parse`. Returns `None` if the file does not exist.
    pub fn load<T>(
        &mut self,
        path: &Path,
        parse: impl FnOnce(&str) -> Result<T, ImportError>,
    ) -> Result<Option<T>, ImportError> {
        self.paths.insert(path.to_owned());
        let Some(result) = (self.read_file)(path) else { return Ok(None) };
        let text = result.map_err(|source| ImportError::ReadReferencedFile { path: path.to_owned(), source })?;
        let wrap_error = |error| ImportError::InvalidReferencedFile { path: path.to_owned(), source: Box::new(error) };
        parse(&text).map(Some).map_err(wrap_error)
    }

    /// Returns each path that was passed to [`Self::load`].
    pub fn into_paths(self) -> Vec<PathBuf> {
        self.paths.into_iter().collect()
    }
}
