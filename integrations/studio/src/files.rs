//! The open documents.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use eframe::egui::{Id, Ui};
use hearken::tools::{Document, DocumentError, Drafts, resolve_path};

/// Keyboard edits by one widget form one undo step while the interval between them is shorter than this.
const UNDO_MERGE_SECONDS: f64 = 1.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    Scene,
    Script,
    Patch,
    Table,
    /// A `.studio` file.
    Layout,
}

impl FileKind {
    /// Returns `None` for a file that the studio cannot edit.
    pub fn from_path(path: &Path) -> Option<Self> {
        match path.extension()?.to_string_lossy().to_lowercase().as_str() {
            "toml" => Some(Self::Scene),
            "gaf" => Some(Self::Script),
            "gpo" => Some(Self::Patch),
            "csv" | "tsv" | "markov" => Some(Self::Table),
            "studio" => Some(Self::Layout),
            _ => None,
        }
    }
}

/// The origin of an edit, which decides whether the next edit is merged into the same undo step.
#[derive(Clone, Copy)]
struct EditOrigin {
    widget_id: Id,
    /// Seconds on the UI's clock.
    time: f64,
    /// The time at which the pointer was pressed, if it is down.
    press_time: Option<f64>,
}

impl EditOrigin {
    /// Whether this edit is part of the same drag, or the same burst of typing, as `previous`.
    fn continues(self, previous: Self) -> bool {
        self.widget_id == previous.widget_id
            && self.press_time == previous.press_time
            && (self.press_time.is_some() || self.time - previous.time < UNDO_MERGE_SECONDS)
    }
}

pub struct OpenFiles {
    /// The file that the studio was opened with.
    pub root_path: PathBuf,
    pub documents: BTreeMap<PathBuf, Document>,
    /// The latest error of each document that could not be reloaded or saved.
    pub errors: BTreeMap<PathBuf, DocumentError>,
    latest_edit: Option<EditOrigin>,
}

impl OpenFiles {
    /// Opens the root file and its layout. A path with no extension is that of a patch.
    pub fn open(path: &Path) -> Result<Self, DocumentError> {
        let path = if path.extension().is_none() { path.with_extension("gpo") } else { path.to_owned() };
        let root_path = resolve_path(&std::path::absolute(&path).unwrap_or(path));
        let mut files = Self { root_path, documents: BTreeMap::new(), errors: BTreeMap::new(), latest_edit: None };
        // An audio file or a bank is played with no document. Opening a missing one returns the error.
        if files.get_root_kind().is_some() || !files.root_path.exists() {
            files.documents.insert(files.root_path.clone(), Document::open(&files.root_path)?);
        }
        let layout_path = files.get_layout_path();
        files.documents.insert(layout_path.clone(), Document::open_or(layout_path, "")?);
        Ok(files)
    }

    pub fn get_root_kind(&self) -> Option<FileKind> {
        FileKind::from_path(&self.root_path)
    }

    pub fn get_layout_path(&self) -> PathBuf {
        self.root_path.with_added_extension("studio")
    }

    /// Returns `path` relative to the root file's directory, if it is inside that directory.
    pub fn get_display_name(&self, path: &Path) -> String {
        let relative_path = self.root_path.parent().and_then(|directory| path.strip_prefix(directory).ok());
        relative_path.unwrap_or(path).display().to_string()
    }

    /// Opens each of `paths` that is editable and is not open yet.
    pub fn open_documents(&mut self, paths: impl IntoIterator<Item = PathBuf>) {
        for path in paths {
            // A read error is ignored, since the compiler reports it in the file that references `path`.
            if FileKind::from_path(&path).is_some()
                && !self.documents.contains_key(&path)
                && let Ok(document) = Document::open(&path)
            {
                self.documents.insert(path, document);
            }
        }
    }

    /// Reloads the files that other programs have modified.
    pub fn refresh_all(&mut self) {
        for (path, document) in &mut self.documents {
            if let Err(error) = document.refresh() {
                self.errors.insert(path.clone(), error);
            } else if !document.is_modified() {
                // The error of a failed save stays while the document is unsaved.
                self.errors.remove(path);
            }
        }
    }

    pub fn iter_modified(&self) -> impl Iterator<Item = &Document> {
        self.documents.values().filter(|document| document.is_modified())
    }

    pub fn has_unsaved_changes(&self) -> bool {
        self.documents.values().any(Document::is_modified)
    }

    /// Returns the texts that the compiler must use in place of files.
    pub fn collect_unsaved_buffers(&self) -> Drafts {
        let mut buffers = Drafts::new();
        for (path, document) in &self.documents {
            let is_built_in_root = *path == self.root_path && !document.is_on_disk();
            if (document.is_modified() || is_built_in_root) && FileKind::from_path(path) != Some(FileKind::Layout) {
                buffers.insert(path.clone(), document.text().to_owned());
            }
        }
        buffers
    }

    /// Returns an empty string if `path` is not open.
    pub fn get_text(&self, path: &Path) -> &str {
        self.documents.get(path).map_or("", Document::text)
    }

    /// Replaces a document's text. Consecutive edits with the same `widget_id` are merged into one undo step.
    pub fn set_text(&mut self, ui: &Ui, path: &Path, text: &str, widget_id: Option<Id>) {
        let Some(document) = self.documents.get_mut(path).filter(|document| document.text() != text) else { return };
        let origin = widget_id.map(|widget_id| {
            ui.input(|input| EditOrigin { widget_id, time: input.time, press_time: input.pointer.press_start_time() })
        });
        match (origin, self.latest_edit) {
            (Some(origin), Some(previous)) if origin.continues(previous) => document.amend_text(text),
            _ => document.set_text(text),
        }
        self.latest_edit = origin;
    }

    /// Ends the current undo step, and applies an `operation` such as undo to the document at `path`.
    pub fn apply_operation(&mut self, path: &Path, operation: impl FnOnce(&mut Document)) {
        self.latest_edit = None;
        if let Some(document) = self.documents.get_mut(path) {
            operation(document);
        }
    }

    /// Saves all modified documents, and stores any failures in `errors`.
    pub fn save_all(&mut self) {
        self.latest_edit = None;
        for (path, document) in self.documents.iter_mut().filter(|(_, document)| document.is_modified()) {
            match document.save() {
                Ok(()) => self.errors.remove(path),
                Err(error) => self.errors.insert(path.clone(), error),
            };
        }
    }
}
