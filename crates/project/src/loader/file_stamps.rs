//! Modification times and lengths, which show whether a file has changed since it was read.

#[cfg(feature = "runtime")]
use std::collections::HashSet;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::directory::get_parent_directory;

/// The modification time and byte length of a file or directory, or `None` if its metadata cannot be read.
pub type FileStamp = Option<(SystemTime, u64)>;

/// Returns the current stamp of `path`. Symbolic links are followed.
pub fn read_file_stamp(path: &Path) -> FileStamp {
    let metadata = path.metadata().ok()?;
    Some((metadata.modified().ok()?, metadata.len()))
}

/// The files and directories that the results of a project depend on.
#[derive(Default)]
pub(crate) struct FileStamps {
    /// The stamp of each file, taken just before the file was read so that a concurrent write is detected.
    files: BTreeMap<PathBuf, FileStamp>,
    /// The directories of those files, and of referenced files that were not found.
    directories: BTreeSet<PathBuf>,
}

impl FileStamps {
    /// Records the current stamp of a file that is about to be read.
    pub fn record_file(&mut self, path: &Path) {
        self.files.insert(path.to_owned(), read_file_stamp(path));
        self.record_parent_directory(path);
    }

    /// Records that a new file in the directory of `path` could change a result.
    pub fn record_parent_directory(&mut self, path: &Path) {
        // The empty path, which is the parent of a bare file name, has no metadata.
        self.directories.insert(Path::new(".").join(get_parent_directory(path)));
    }

    /// Iterates over the recorded files and their recorded stamps, sorted by path.
    pub fn iter_files(&self) -> impl Iterator<Item = (&Path, FileStamp)> {
        self.files.iter().map(|(path, stamp)| (path.as_path(), *stamp))
    }

    /// Iterates over the recorded directories, sorted by path. They need not exist.
    #[cfg(feature = "runtime")]
    pub fn iter_directories(&self) -> impl Iterator<Item = &Path> {
        self.directories.iter().map(PathBuf::as_path)
    }

    /// Reads the stamps of the recorded files among `canonical_paths` again.
    #[cfg(feature = "runtime")]
    pub(super) fn refresh_files(&mut self, canonical_paths: &HashSet<PathBuf>) {
        for (path, stamp) in &mut self.files {
            if canonical_paths.contains(&super::identity(path)) {
                *stamp = read_file_stamp(path);
            }
        }
    }
}
