//! The entry point for loading files.

#[cfg(feature = "runtime")]
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

#[cfg(feature = "runtime")]
use hearken_core::text::text_file::lowercase_extension;
use hearken_script::ir::unit::UnitDeclaration;
use hearken_script::library::Library;
use hearken_syntax::Tree;

use crate::loader::patches::list_patch_names;
use crate::loader::{AudioMode, Loader};
#[cfg(feature = "runtime")]
use crate::provenance::LoadMethod;
#[cfg(feature = "runtime")]
use crate::sandbox::Sandbox;
use crate::{Compiled, Drafts, LoadError, compilation};

/// Compiles scripts. Each patch and audio file is loaded once, however many scripts reference it, and is freed
/// with the last of them.
pub struct Project {
    pub(crate) library: Library,
    pub(crate) loader: Loader,
    /// The initial sandbox of each file that was opened as a mod. Every reload of that file starts from a copy.
    #[cfg(feature = "runtime")]
    mod_sandboxes: HashMap<PathBuf, Sandbox>,
}

impl Default for Project {
    fn default() -> Self {
        Self::with_library(Library::standard())
    }
}

impl Project {
    /// Creates a project whose scripts can use the standard library.
    pub fn new() -> Self {
        Self::default()
    }

    /// Creates a project whose scripts can use `library`, typically [`Library::standard`] with a game's additions.
    pub fn with_library(library: Library) -> Self {
        let units = library.units.iter().map(|(declaration, _)| *declaration).collect();
        Self {
            library,
            loader: Loader::new(units),
            #[cfg(feature = "runtime")]
            mod_sandboxes: HashMap::new(),
        }
    }

    /// Disables audio decoding, for tools that do not play. Referenced audio files must still exist.
    #[doc(hidden)]
    pub fn without_audio(mut self) -> Self {
        self.loader.audio_mode = AudioMode::Skip;
        self
    }

    /// Registers `text` as the contents of the file at `path`, for scripts and patches that are part of the executable.
    pub fn embed(&mut self, path: impl AsRef<Path>, text: &str) -> &mut Self {
        self.loader.source_cache.insert(path.as_ref(), text);
        self
    }

    /// Replaces all unsaved editor buffers, and returns the paths whose buffer was added, changed or removed.
    #[doc(hidden)]
    pub fn set_unsaved_buffers(&mut self, buffers: &Drafts) -> Vec<PathBuf> {
        self.loader.set_unsaved_buffers(buffers)
    }

    /// Returns the text of the unsaved editor buffer for `path`, if there is one.
    #[doc(hidden)]
    pub fn get_unsaved_buffer(&self, path: &Path) -> Option<&str> {
        self.loader.source_cache.get_unsaved_buffer(path)
    }

    /// Compiles a `.gaf` file, and reports every error in that file and in the files that it references.
    pub fn compile(&mut self, path: impl AsRef<Path>) -> Result<Compiled, LoadError> {
        let path = path.as_ref();
        compilation::compile_file(&mut self.loader, &self.library, path, path, false)
    }

    /// Loads any supported file by its extension: compiles a script, loads a bank, or auditions any other file.
    #[cfg(feature = "runtime")]
    pub fn open(&mut self, path: impl AsRef<Path>) -> Result<Compiled, LoadError> {
        let path = path.as_ref();
        let method = match lowercase_extension(path).as_str() {
            "gaf" => LoadMethod::Compile,
            "bank" => LoadMethod::Bank,
            _ => LoadMethod::Audition { is_looping: false },
        };
        self.open_with_method(path, method)
    }

    /// Loads `path` by `method`, in its sandbox if it was opened as a mod.
    #[cfg(feature = "runtime")]
    pub(crate) fn open_with_method(&mut self, path: &Path, method: LoadMethod) -> Result<Compiled, LoadError> {
        self.loader.sandbox = self.mod_sandboxes.get(path).cloned().unwrap_or_default();
        let result = self.open_in_current_sandbox(path, method);
        self.loader.sandbox = Sandbox::Unrestricted;
        result
    }

    /// Opens an untrusted file in a sandbox, and is otherwise equivalent to [`Self::open`].
    ///
    /// `path` is relative to `directory`. The file and the files that it references cannot read anything outside
    /// `directory`, even through a symbolic link, and cannot use more than 512 MB in total. The same limits apply to
    /// every reload.
    #[cfg(feature = "runtime")]
    #[doc(alias = "sandbox")]
    pub fn open_mod(&mut self, directory: impl AsRef<Path>, path: impl AsRef<Path>) -> Result<Compiled, LoadError> {
        let directory = directory.as_ref();
        let sandbox = Sandbox::new(directory).map_err(|error| LoadError::from_read_error(directory, error))?;
        let path = directory.join(path);
        self.mod_sandboxes.insert(path.clone(), sandbox);
        self.open(path)
    }

    #[cfg(feature = "runtime")]
    fn open_in_current_sandbox(&mut self, path: &Path, method: LoadMethod) -> Result<Compiled, LoadError> {
        self.loader.sandbox.check_path(path)?;
        match method {
            LoadMethod::Compile => self.compile(path),
            LoadMethod::Bank => self.load_bank(path),
            LoadMethod::Audition { is_looping } => self.audition_with_looping(path, is_looping),
        }
    }

    /// Iterates over every file that has been read from disk, so that a build can depend on them.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.loader.file_stamps.iter_files().map(|(path, _)| path)
    }

    /// Returns the declarations of the units that the game has registered.
    #[doc(hidden)]
    pub fn units(&self) -> &[&'static UnitDeclaration] {
        &self.loader.units
    }

    /// Returns the name, syntax tree and text of every other patch that the patch at `path` can use as a unit.
    #[doc(hidden)]
    pub fn load_sibling_patches(&mut self, path: &Path) -> Vec<(String, Arc<Tree>, String)> {
        let mut patches = Vec::new();
        for name in list_patch_names(path) {
            if path.file_stem() != Some(name.as_ref())
                && let Some(Ok(parsed)) = self.loader.find_patch(&name, &path.with_file_name(&name))
            {
                let text = self.loader.source_cache.sources().text(parsed.file).to_owned();
                patches.push((name, parsed.tree, text));
            }
        }
        patches
    }
}
