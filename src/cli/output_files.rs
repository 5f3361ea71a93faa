//! Creates a command's output files, so that none overwrites an input or another output.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use hearken_core::text::text_file::lowercase_extension;

use super::CliError;
use crate::atomic_file::{AtomicFile, WriteError};

#[derive(Default)]
pub struct OutputFiles {
    /// The inputs, and the outputs that have been created.
    protected_paths: Vec<PathBuf>,
}

impl OutputFiles {
    pub fn new(inputs: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        Self { protected_paths: inputs.into_iter().map(|path| path.as_ref().to_owned()).collect() }
    }

    pub fn create_file(&mut self, path: &Path) -> Result<(AtomicFile, File), WriteError> {
        let created = AtomicFile::create(path, self.protected_paths.iter().map(PathBuf::as_path))?;
        self.protected_paths.push(path.to_owned());
        Ok(created)
    }

    /// Writes `text` to a new output, which the caller commits.
    pub fn write_text(&mut self, path: &Path, text: &str) -> Result<AtomicFile, WriteError> {
        let (output, mut file) = self.create_file(path)?;
        file.write_all(text.as_bytes()).map_err(|error| output.error(error))?;
        Ok(output)
    }

    pub fn create_png(&mut self, path: &Path) -> Result<(AtomicFile, File), CliError> {
        let created = self.create_file(path)?;
        if lowercase_extension(path) != "png" {
            return Err(CliError::WrongExtension { path: path.to_owned(), file_type: "a PNG file", extension: "png" });
        }
        Ok(created)
    }
}

/// Creates a directory and its missing ancestors.
pub fn create_directory(path: &Path) -> Result<(), CliError> {
    std::fs::create_dir_all(path).map_err(|source| CliError::CreateDirectory { path: path.to_owned(), source })
}
