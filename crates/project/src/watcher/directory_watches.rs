//! Subscribes to file system notifications for the directories that a project depends on.
//!
//! Directories are watched instead of files. A watch on a file ends when an editor renames a new version over it, and a
//! file that does not exist yet cannot be watched.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crossbeam::channel::Sender;
use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _};

use super::wake_worker;
use crate::loader::{FileStamp, read_file_stamp};
use crate::{LoadError, Project};

/// The canonical paths of existing directories, with their stamps.
pub(super) type Directories = BTreeMap<PathBuf, FileStamp>;

/// Returns the directories in which a change can affect `project`.
pub(super) fn find_directories_to_watch(project: &Project) -> Directories {
    let file_stamps = &project.loader.file_stamps;
    // A write through a symbolic link is reported in the directory of the link's target.
    let target_directories =
        file_stamps.iter_files().filter_map(|(path, _)| path.canonicalize().ok()?.parent().map(Path::to_owned));
    // A missing directory is replaced by its nearest existing ancestor, which reports its creation.
    let nearest_directories = file_stamps
        .iter_directories()
        .filter_map(|directory| directory.ancestors().find_map(|ancestor| ancestor.canonicalize().ok()));

    let mut directories = Directories::new();
    for directory in target_directories.chain(nearest_directories) {
        directories.entry(directory).or_insert_with_key(|directory| read_file_stamp(directory));
    }
    directories
}

/// A set of non-recursive directory watches.
pub(super) struct DirectoryWatches {
    backend: RecommendedWatcher,
    /// The stamp of each directory when its watch was requested.
    directories: Directories,
}

impl DirectoryWatches {
    /// Creates an empty set. Every notification, including one of lost events, sends on `wake_sender`.
    pub fn new(wake_sender: Sender<()>) -> io::Result<Self> {
        // `CORE` excludes access events, which the worker's own reads would cause.
        let config = Config::default().with_event_kinds(EventKindMask::CORE);
        let backend = RecommendedWatcher::new(move |_| wake_worker(&wake_sender), config).map_err(io::Error::other)?;
        Ok(Self { backend, directories: Directories::new() })
    }

    /// Returns whether `update` would change nothing.
    pub fn is_current(&self, directories: &Directories) -> bool {
        self.directories == *directories
    }

    /// Watches exactly `directories`, and returns an error for each that cannot be watched.
    ///
    /// A watch is renewed when the stamp of its directory changes. The directory may have been deleted and created
    /// again, which ends the old watch.
    pub fn update(&mut self, directories: Directories) -> Vec<LoadError> {
        for (path, stamp) in &self.directories {
            if directories.get(path) != Some(stamp) {
                // This call fails if the watch has ended already.
                _ = self.backend.unwatch(path);
            }
        }
        let mut errors = Vec::new();
        for (path, stamp) in &directories {
            // If the directory was just deleted, the next update watches its ancestor instead.
            if self.directories.get(path) != Some(stamp)
                && let Err(error) = self.backend.watch(path, RecursiveMode::NonRecursive)
                && path.exists()
            {
                errors.push(LoadError::Watch { path: path.clone(), source: Arc::new(io::Error::other(error)) });
            }
        }
        self.directories = directories;
        errors
    }
}
