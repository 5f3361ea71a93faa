//! Writes a temporary file and renames it over the target, so that a failure leaves the existing file unchanged.

use std::error::Error;
use std::fs::{File, Permissions};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::TempPath;

/// The temporary files that this process has created, for the interrupt handler to remove.
static TEMP_PATHS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn lock_temp_paths() -> MutexGuard<'static, Vec<PathBuf>> {
    TEMP_PATHS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Removes all temporary files. No file can be created or committed until the returned guard is dropped.
pub fn remove_temp_files() -> impl Sized {
    let temp_paths = lock_temp_paths();
    for path in temp_paths.iter() {
        // A file that has been committed or dropped no longer exists.
        let _ = std::fs::remove_file(path);
    }
    temp_paths
}

/// Why an output file could not be written. An existing file at the path is unchanged.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum WriteError {
    /// The path is that of an input or of another output.
    #[error("cannot write {}: this command also uses that file", path.display())]
    Protected {
        /// The output file.
        path: PathBuf,
    },
    /// The file is read-only, or no file can be created in its directory.
    // The source's own message would name the temporary file.
    #[error("cannot write {}: {}", path.display(), source.kind())]
    Create {
        /// The output file.
        path: PathBuf,
        /// The I/O error.
        source: io::Error,
    },
    /// The contents could not be encoded, written or renamed.
    #[error("cannot write {}: {source}", path.display())]
    Write {
        /// The output file.
        path: PathBuf,
        /// The error of the encoder or of the operating system.
        source: Box<dyn Error + Send + Sync>,
    },
}

/// An output that replaces its target when it is committed. Dropping it removes the temporary file.
pub struct AtomicFile {
    /// The path as the caller gave it, for error messages.
    path: PathBuf,
    /// The absolute path, with symbolic links resolved.
    target: PathBuf,
    /// `None` for a device or a pipe, which is written directly.
    temp_path: Option<TempPath>,
}

/// Returns a path that is equal for all spellings of one file, whether or not the file exists yet.
fn resolve_path(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| {
        let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        match (absolute.parent().map(Path::canonicalize), absolute.file_name()) {
            (Some(Ok(directory)), Some(name)) => directory.join(name),
            _ => absolute,
        }
    })
}

impl AtomicFile {
    /// Starts an output at `path`, which must not be the same file as any of `protected_paths`.
    pub fn create<'a>(
        path: &Path,
        mut protected_paths: impl Iterator<Item = &'a Path>,
    ) -> Result<(Self, File), WriteError> {
        let mut output = Self { path: path.to_owned(), target: resolve_path(path), temp_path: None };
        if protected_paths.any(|protected| resolve_path(protected) == output.target) {
            return Err(WriteError::Protected { path: output.path });
        }
        let file = match std::fs::metadata(path).ok() {
            Some(existing) if !existing.is_file() => File::options().write(true).open(path),
            Some(existing) if existing.permissions().readonly() => Err(io::ErrorKind::PermissionDenied.into()),
            existing => output.create_temp_file(existing.map(|existing| existing.permissions())),
        };
        let file = file.map_err(|source| WriteError::Create { path: path.to_owned(), source })?;
        Ok((output, file))
    }

    /// The file is in the target's directory, since a rename is atomic only within one file system.
    fn create_temp_file(&mut self, permissions: Option<Permissions>) -> io::Result<File> {
        let directory = self.target.parent().unwrap_or(Path::new("."));
        let mut temp_paths = lock_temp_paths();
        let temp_file =
            tempfile::Builder::new().prefix(".hearken").make_in(directory, |path| File::create_new(path))?;
        if let Some(permissions) = permissions {
            temp_file.as_file().set_permissions(permissions)?;
        }
        let (file, temp_path) = temp_file.into_parts();
        temp_paths.push(temp_path.to_path_buf());
        self.temp_path = Some(temp_path);
        Ok(file)
    }

    /// Returns the path of the file that receives the contents until the commit.
    pub fn write_path(&self) -> &Path {
        self.temp_path.as_deref().unwrap_or(&self.path)
    }

    /// Wraps an error that occurred while the contents were being written.
    pub fn error(&self, source: impl Into<Box<dyn Error + Send + Sync>>) -> WriteError {
        WriteError::Write { path: self.path.clone(), source: source.into() }
    }

    /// Replaces the target. The contents must have been flushed.
    pub fn commit(mut self) -> Result<(), WriteError> {
        // The lock keeps the interrupt handler from removing the file during the rename.
        let _guard = lock_temp_paths();
        match self.temp_path.take() {
            Some(temp_path) => temp_path.persist(&self.target).map_err(|failure| self.error(failure.error)),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn target_changes_only_on_commit() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("a.txt");
        std::fs::write(&path, "old").unwrap();
        let start_output = || {
            let (output, mut file) = AtomicFile::create(&path, std::iter::empty()).unwrap();
            file.write_all(b"new").unwrap();
            output
        };

        drop(start_output());
        assert_eq!(std::fs::read_to_string(&path).unwrap(), "old");
        start_output().commit().unwrap();
        assert_eq!(std::fs::read_to_string(&path).unwrap(), "new");
        assert_eq!(directory.path().read_dir().unwrap().count(), 1);
    }

    #[test]
    fn protected_path_is_rejected_in_another_spelling() {
        let directory = tempfile::tempdir().unwrap();
        std::fs::create_dir(directory.path().join("inner")).unwrap();
        let protected = directory.path().join("new.wav");
        let result = AtomicFile::create(&directory.path().join("inner/../new.wav"), [&*protected].into_iter());
        assert!(matches!(result, Err(WriteError::Protected { .. })));
    }
}
