//! A text file that is open in an editor.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use hearken_core::text::text_file::{self, lowercase_extension, normalize_text};
use hearken_project::BUILT_IN_PATCHES;
use hearken_project::loader::{FileStamp, read_file_stamp};
use similar::{Algorithm, DiffTag, DiffableStr, capture_diff_slices};

use crate::atomic_file::{AtomicFile, WriteError};

const MAX_FILE_BYTES: u64 = 16 << 20;
/// The oldest undo steps are dropped when the undo stack exceeds this size.
const MAX_UNDO_BYTES: usize = 64 << 20;

/// Why a [`Document`] could not be read or saved. The document's text is unchanged.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DocumentError {
    /// The file is missing, unreadable, larger than 16 MB or not text.
    #[error("cannot read {}: {source}", path.display())]
    Read {
        /// The file.
        path: PathBuf,
        /// The I/O error.
        source: io::Error,
    },
    /// The document and its file have both been modified. Call [`Document::resolve_conflict`] before saving.
    #[error("cannot write {}: another program has also modified the file", path.display())]
    Conflict {
        /// The file.
        path: PathBuf,
    },
    /// The file could not be written.
    #[error(transparent)]
    Write(#[from] WriteError),
}

/// The version that [`Document::resolve_conflict`] selects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConflictResolution {
    /// Keeps the document's unsaved text.
    KeepLocal,
    /// Replaces the document's text with the file's.
    AcceptExternal,
}

/// A file's text and its undo history. Lines end in `\n`, whatever their endings are on disk.
pub struct Document {
    path: PathBuf,
    /// The file's contents at the latest read or write.
    file_bytes: Vec<u8>,
    /// The text that counts as unmodified. It is `None` after the file has been deleted.
    saved_text: Option<String>,
    file_stamp: FileStamp,
    text: String,
    undo_stack: Vec<String>,
    redo_stack: Vec<String>,
    /// Whether the file changed while the document had unsaved changes.
    has_unmerged_file_change: bool,
}

impl Document {
    /// Reads a file. If the file is missing and has the name of a built-in patch, the document has that patch's text.
    pub fn open(path: impl Into<PathBuf>) -> Result<Self, DocumentError> {
        let path = path.into();
        if let Some(text) = find_built_in_patch(&path) {
            return Self::open_or(path, text);
        }
        let document = Self::open_or(path, "")?;
        if !document.is_on_disk() {
            // This returns the operating system's reason.
            document.read_file()?;
        }
        Ok(document)
    }

    /// Reads a file. If the file is missing, the document has `default_text`, and counts as unmodified.
    pub fn open_or(path: impl Into<PathBuf>, default_text: &str) -> Result<Self, DocumentError> {
        let mut document = Self {
            path: path.into(),
            file_bytes: Vec::new(),
            saved_text: Some(default_text.to_owned()),
            file_stamp: None,
            text: default_text.to_owned(),
            undo_stack: Vec::new(),
            redo_stack: Vec::new(),
            has_unmerged_file_change: false,
        };
        document.refresh()?;
        document.undo_stack.clear();
        Ok(document)
    }

    /// Returns the file's bytes and its decoded text.
    fn read_file(&self) -> Result<(Vec<u8>, String), DocumentError> {
        let wrap_error = |source| DocumentError::Read { path: self.path.clone(), source };
        let bytes = text_file::read_bytes(&self.path, MAX_FILE_BYTES).map_err(wrap_error)?;
        let text = text_file::decode(&bytes).map_err(wrap_error)?;
        Ok((bytes, text))
    }

    /// Returns the path of the file, which may not exist yet.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Returns the current text, including unsaved changes.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether the file existed at the latest refresh or save.
    pub fn is_on_disk(&self) -> bool {
        self.file_stamp.is_some()
    }

    /// Whether the text differs from the file's, or the file has been deleted.
    pub fn is_modified(&self) -> bool {
        self.saved_text.as_ref() != Some(&self.text)
    }

    /// Replaces the text, as a new undo step.
    pub fn set_text(&mut self, text: &str) {
        let text = normalize_text(text);
        if text != self.text {
            self.undo_stack.push(std::mem::replace(&mut self.text, text));
            self.redo_stack.clear();
        }
        while self.undo_stack.iter().map(String::len).sum::<usize>() > MAX_UNDO_BYTES {
            self.undo_stack.remove(0);
        }
    }

    /// Replaces the text as part of the latest undo step, such as while a slider is dragged.
    pub fn amend_text(&mut self, text: &str) {
        self.text = normalize_text(text);
    }

    /// Whether there is a step to undo.
    pub fn can_undo(&self) -> bool {
        !self.undo_stack.is_empty()
    }

    /// Whether there is a step to redo.
    pub fn can_redo(&self) -> bool {
        !self.redo_stack.is_empty()
    }

    /// Reverts the latest step, if there is one.
    pub fn undo(&mut self) {
        if let Some(text) = self.undo_stack.pop() {
            self.redo_stack.push(std::mem::replace(&mut self.text, text));
        }
    }

    /// Reapplies the latest step that was undone, if there is one.
    pub fn redo(&mut self) {
        if let Some(text) = self.redo_stack.pop() {
            self.undo_stack.push(std::mem::replace(&mut self.text, text));
        }
    }

    /// Reloads the file if another program has modified it. A document with unsaved changes keeps its text, and then
    /// [has a conflict](Self::has_conflict).
    pub fn refresh(&mut self) -> Result<(), DocumentError> {
        let file_stamp = read_file_stamp(&self.path);
        if file_stamp == self.file_stamp {
            return Ok(());
        }
        if file_stamp.is_none() {
            self.file_stamp = None;
            self.saved_text = None;
            return Ok(());
        }

        let (file_bytes, file_text) = self.read_file()?;
        // If the file was deleted and has reappeared, the base of the merge is its text before the deletion.
        let base_text = self.saved_text.take().or_else(|| text_file::decode(&self.file_bytes).ok()).unwrap_or_default();
        if self.text == base_text {
            self.set_text(&file_text);
        }
        self.has_unmerged_file_change =
            self.text != file_text && (self.has_unmerged_file_change || file_text != base_text);
        self.file_bytes = file_bytes;
        self.saved_text = Some(file_text);
        self.file_stamp = file_stamp;
        Ok(())
    }

    /// Whether the document and its file have both been modified. Saving fails until the conflict is resolved.
    pub fn has_conflict(&self) -> bool {
        self.has_unmerged_file_change && self.is_modified()
    }

    /// Selects the document's text or the file's. [`Self::undo`] then restores the other version.
    pub fn resolve_conflict(&mut self, resolution: ConflictResolution) {
        let local_text = self.text.clone();
        if let Some(file_text) = self.saved_text.clone() {
            self.set_text(&file_text);
        }
        if resolution == ConflictResolution::KeepLocal {
            self.set_text(&local_text);
        }
        self.has_unmerged_file_change = false;
    }

    /// Replaces the file atomically. Unchanged lines keep their bytes.
    pub fn save(&mut self) -> Result<(), DocumentError> {
        self.refresh()?;
        if self.has_conflict() {
            return Err(DocumentError::Conflict { path: self.path.clone() });
        }
        let bytes = encode_text(&self.text, &self.file_bytes);
        let (output, mut file) = AtomicFile::create(&self.path, std::iter::empty())?;
        file.write_all(&bytes).and_then(|()| file.sync_all()).map_err(|error| output.error(error))?;
        output.commit()?;
        self.file_bytes = bytes;
        self.saved_text = Some(self.text.clone());
        self.file_stamp = read_file_stamp(&self.path);
        self.has_unmerged_file_change = false;
        Ok(())
    }
}

/// Returns the text of the built-in patch that a file at `path` would override.
fn find_built_in_patch(path: &Path) -> Option<&'static str> {
    let stem = path.file_stem().filter(|_| lowercase_extension(path) == "gpo")?;
    BUILT_IN_PATCHES.iter().find(|(name, _)| stem == *name).map(|(_, text)| *text)
}

/// Encodes `text` with the encoding and the byte-order mark of `file_bytes`.
///
/// Lines that the file already has keep their endings. New lines get the ending of the file's first line.
fn encode_text(text: &str, file_bytes: &[u8]) -> Vec<u8> {
    let (file_text, encoding, _) = UTF_8.decode(file_bytes);
    let file_lines = file_text.tokenize_lines();
    let new_lines = text.tokenize_lines();
    let line_ending = file_lines
        .first()
        .map(|line| &line[line.trim_end_matches(['\r', '\n']).len()..])
        .filter(|ending| !ending.is_empty())
        .unwrap_or("\n");

    let normalized_file_text = normalize_text(&file_text);
    let mut merged_text = String::new();
    for operation in capture_diff_slices(Algorithm::Patience, &normalized_file_text.tokenize_lines(), &new_lines) {
        merged_text += &match operation.as_tag_tuple() {
            (DiffTag::Equal, old_range, _) => file_lines[old_range].concat(),
            (_, _, new_range) => new_lines[new_range].concat().replace('\n', line_ending),
        };
    }

    let bom_length = Encoding::for_bom(file_bytes).map_or(0, |(_, length)| length);
    let mut bytes = file_bytes[..bom_length].to_vec();
    // `encoding_rs` has no UTF-16 encoder.
    if encoding == UTF_16LE {
        bytes.extend(merged_text.encode_utf16().flat_map(u16::to_le_bytes));
    } else if encoding == UTF_16BE {
        bytes.extend(merged_text.encode_utf16().flat_map(u16::to_be_bytes));
    } else {
        bytes.extend(merged_text.bytes());
    }
    bytes
}
