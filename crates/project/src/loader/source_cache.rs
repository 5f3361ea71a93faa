//! The text and syntax trees of scripts and patches.

#[cfg(feature = "runtime")]
use std::collections::HashSet;
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hearken_syntax::diagnostic::Diagnostic;
use hearken_syntax::source::{FileId, Sources};
use hearken_syntax::{Tree, parse};

use super::identity;

/// Unsaved editor buffers: the text that replaces the contents on disk, by file path.
#[doc(alias = "UnsavedBuffers")]
pub type Drafts = BTreeMap<PathBuf, String>;

/// A parsed script or patch.
#[derive(Clone)]
pub(crate) struct ParsedFile {
    pub file: FileId,
    pub tree: Arc<Tree>,
    pub syntax_errors: Vec<Diagnostic>,
}

/// The difference between two sets of unsaved buffers.
pub(super) struct BufferChanges {
    /// The canonical paths whose buffer was added, changed or removed.
    pub paths: Vec<PathBuf>,
    /// Whether a buffer with no file on disk was added or removed.
    pub affects_file_existence: bool,
}

/// Parsed files and unsaved editor buffers, keyed by canonical path.
#[derive(Default)]
pub(crate) struct SourceCache {
    sources: Sources,
    parsed_files: HashMap<PathBuf, ParsedFile>,
    unsaved_buffers: Drafts,
}

impl SourceCache {
    /// Returns the text of every version of every file that has been parsed.
    pub fn sources(&self) -> &Sources {
        &self.sources
    }

    pub fn into_sources(self) -> Sources {
        self.sources
    }

    /// Parses `text` and caches it as the contents of `path`, replacing any earlier version.
    pub fn insert(&mut self, path: &Path, text: &str) -> ParsedFile {
        let file = self.sources.add(path, text);
        let mut syntax_errors = Vec::new();
        let tree = Arc::new(parse(file, self.sources.text(file), &mut syntax_errors));
        let parsed = ParsedFile { file, tree, syntax_errors };
        self.parsed_files.insert(identity(path), parsed.clone());
        parsed
    }

    pub(super) fn get(&self, path: &Path) -> Option<&ParsedFile> {
        self.parsed_files.get(&identity(path))
    }

    /// Returns whether `path` is a file on disk, a cached or embedded file, or an unsaved buffer.
    pub(super) fn file_exists(&self, path: &Path) -> bool {
        path.is_file() || self.get(path).is_some() || self.get_unsaved_buffer(path).is_some()
    }

    pub fn get_unsaved_buffer(&self, path: &Path) -> Option<&str> {
        // Only editors have buffers, so games skip the system calls of `identity`.
        if self.unsaved_buffers.is_empty() {
            return None;
        }
        self.unsaved_buffers.get(&identity(path)).map(String::as_str)
    }

    pub(super) fn replace_unsaved_buffers(&mut self, buffers: &Drafts) -> BufferChanges {
        let canonical_buffers = buffers.iter().map(|(path, text)| (identity(path), text.clone())).collect();
        let old_buffers = std::mem::replace(&mut self.unsaved_buffers, canonical_buffers);
        let new_buffers = &self.unsaved_buffers;

        let added_paths = new_buffers.keys().filter(|path| !old_buffers.contains_key(*path));
        let paths: Vec<PathBuf> = old_buffers
            .keys()
            .chain(added_paths)
            .filter(|path| old_buffers.get(*path) != new_buffers.get(*path))
            .cloned()
            .collect();
        let affects_file_existence =
            paths.iter().any(|path| old_buffers.contains_key(path) != new_buffers.contains_key(path) && !path.exists());
        BufferChanges { paths, affects_file_existence }
    }

    /// Removes the parsed files at `canonical_paths`, and returns their ids.
    #[cfg(feature = "runtime")]
    pub(super) fn remove_files(&mut self, canonical_paths: &HashSet<PathBuf>) -> HashSet<FileId> {
        canonical_paths.iter().filter_map(|path| self.parsed_files.remove(path)).map(|parsed| parsed.file).collect()
    }
}
