//! Resolves the names in scripts and patches to files, and loads each file once.
//!
//! The loader's state is in four parts: the source cache, the asset cache, the file stamps and the sandbox. The other
//! submodules each load one kind of file.

pub(crate) mod asset_cache;
mod audio;
mod completion;
mod directory_index;
mod file_stamps;
mod imports;
pub(crate) mod patches;
mod resolver;
pub(crate) mod source_cache;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use hearken_compiler::SoundAsset;
use hearken_compiler::completion::CompletionQuery;
use hearken_core::text::text_file;
use hearken_script::ir::unit::UnitDeclaration;
use hearken_syntax::diagnostic::Diagnostic;
use hearken_syntax::source::Span;

use self::asset_cache::AssetCache;
use self::directory_index::DirectoryCache;
use self::file_stamps::FileStamps;
pub use self::file_stamps::{FileStamp, read_file_stamp};
use self::source_cache::{Drafts, ParsedFile, SourceCache};
use crate::LoadError;
use crate::directory::get_parent_directory;
use crate::sandbox::{Sandbox, SandboxError};

const MAX_SOURCE_BYTES: u64 = 4 << 20;

/// Canonicalizes `path`, so that all paths to one file compare equal.
///
/// If the file does not exist and `path` is absolute, its directory is canonicalized. If that fails too, `path` is
/// returned unchanged.
#[doc(alias = "canonicalize")]
pub fn identity(path: &Path) -> PathBuf {
    if let Ok(canonical_path) = path.canonicalize() {
        return canonical_path;
    }
    if path.is_absolute()
        && let Some(file_name) = path.file_name()
        && let Ok(directory) = get_parent_directory(path).canonicalize()
    {
        return directory.join(file_name);
    }
    path.to_owned()
}

/// How referenced audio files are loaded.
#[derive(Clone, Copy)]
pub(crate) enum AudioMode {
    /// Decodes each file.
    #[cfg(feature = "runtime")]
    Decode,
    /// Checks that each file exists, and substitutes an empty clip.
    Skip,
}

/// The asset that the empty name resolves to in a script that was generated for an audition.
pub(crate) enum AuditionTarget {
    Sound(SoundAsset),
    MidiFile(PathBuf),
}

/// The compiler's interface to the file system.
pub(crate) struct Loader {
    pub source_cache: SourceCache,
    pub asset_cache: AssetCache,
    pub file_stamps: FileStamps,
    /// Cleared whenever a script is loaded, so that it sees new files.
    directory_cache: DirectoryCache,
    pub sandbox: Sandbox,
    pub audio_mode: AudioMode,
    /// The units that the game has registered.
    pub units: Vec<&'static UnitDeclaration>,
    pub completion_query: CompletionQuery,
    pub audition_target: Option<AuditionTarget>,
}

impl Loader {
    pub fn new(units: Vec<&'static UnitDeclaration>) -> Self {
        Self {
            source_cache: SourceCache::default(),
            asset_cache: AssetCache::default(),
            file_stamps: FileStamps::default(),
            directory_cache: DirectoryCache::default(),
            sandbox: Sandbox::Unrestricted,
            #[cfg(feature = "runtime")]
            audio_mode: AudioMode::Decode,
            #[cfg(not(feature = "runtime"))]
            audio_mode: AudioMode::Skip,
            units,
            completion_query: CompletionQuery::default(),
            audition_target: None,
        }
    }

    /// Replaces all unsaved editor buffers, and returns the paths whose buffer was added, changed or removed.
    pub fn set_unsaved_buffers(&mut self, buffers: &Drafts) -> Vec<PathBuf> {
        let changes = self.source_cache.replace_unsaved_buffers(buffers);
        // A new patch can shadow a built-in patch, which any cached plan may have used.
        if changes.affects_file_existence {
            self.asset_cache.clear_plans();
        }
        changes.paths
    }

    /// Removes the cached contents of `paths` and the plans that depend on them, and updates their stamps.
    #[cfg(feature = "runtime")]
    pub fn invalidate_files(&mut self, paths: &[PathBuf]) {
        let canonical_paths = paths.iter().map(|path| identity(path)).collect();
        let stale_files = self.source_cache.remove_files(&canonical_paths);
        self.asset_cache.invalidate(&canonical_paths, stale_files);
        self.file_stamps.refresh_files(&canonical_paths);
    }

    /// Returns the parsed script or patch at `path`, and reads it if it is not cached.
    fn load_source(&mut self, path: &Path) -> Result<ParsedFile, LoadError> {
        // The sandbox applies to cached files too. An embedded file is not on disk, and is exempt.
        if path.exists() {
            self.sandbox.check_path(path)?;
        }
        if let Some(parsed) = self.source_cache.get(path) {
            return Ok(parsed.clone());
        }
        self.begin_read(path)?;
        let text = match self.source_cache.get_unsaved_buffer(path) {
            Some(text) => text.to_owned(),
            None => text_file::read(path, MAX_SOURCE_BYTES).map_err(|error| LoadError::from_read_error(path, error))?,
        };
        self.sandbox.consume_quota_for_source(&text)?;
        Ok(self.source_cache.insert(path, &text))
    }

    /// Checks that the sandbox allows reading `path`, and records the file's stamp.
    fn begin_read(&mut self, path: &Path) -> Result<(), SandboxError> {
        self.sandbox.check_quota()?;
        self.sandbox.check_path(path)?;
        self.file_stamps.record_file(path);
        Ok(())
    }

    /// Resolves `name` relative to the file that contains `span`, or adds an error if the sandbox rejects the path.
    ///
    /// Both `/` and `\` separate directories, so that a project is portable between operating systems.
    fn resolve_path(&self, name: &str, span: Span, diagnostics: &mut Vec<Diagnostic>) -> Option<PathBuf> {
        let directory = get_parent_directory(self.source_cache.sources().path(span.file));
        let name = name.replace('\\', "/");
        let path = directory.join(&name);
        // A built-in patch is in no directory, so the sandbox would reject the bare names that it references.
        let may_be_built_in = path.parent() == Some(directory) && name != ".." && !path.exists();
        if !may_be_built_in && let Err(error) = self.sandbox.check_path(&path) {
            diagnostics.push(Diagnostic::error(span, error.to_string()));
            return None;
        }
        Some(path)
    }
}
