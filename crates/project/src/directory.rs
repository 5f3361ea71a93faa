//! Directory listing and path helpers.

use std::path::{Path, PathBuf};

/// Returns the directory that contains `path`. For a bare file name, the result is the empty path.
pub(crate) fn get_parent_directory(path: &Path) -> &Path {
    path.parent().unwrap_or(Path::new(""))
}

/// Returns the last component of `path`, or an empty string if there is none.
pub(crate) fn get_file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Returns the sorted paths of the entries of `directory`. The list is empty if the directory cannot be read.
pub(crate) fn list_directory(directory: &Path) -> Vec<PathBuf> {
    // `read_dir` does not accept the empty path for the current directory.
    let Ok(entries) = std::fs::read_dir(Path::new(".").join(directory)) else { return Vec::new() };
    let mut paths: Vec<PathBuf> = entries.flatten().map(|entry| directory.join(entry.file_name())).collect();
    paths.sort();
    paths
}
