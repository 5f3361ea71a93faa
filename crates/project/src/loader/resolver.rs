//! Implements the compiler's `AssetResolver`, and converts load errors to diagnostics at the reference.

use std::path::Path;
use std::sync::Arc;

use hearken_compiler::completion::SymbolInfo;
use hearken_compiler::{AssetResolver, SoundAsset};
use hearken_core::clip::{Clip, has_audio_extension};
use hearken_core::text::suggestions::format_suggestion;
use hearken_script::ir::object::Table;
use hearken_script::ir::unit::UnitDeclaration;
use hearken_syntax::Tree;
use hearken_syntax::diagnostic::Diagnostic;
use hearken_syntax::source::{FileId, Sources, Span};

use super::asset_cache::Dependency;
use super::audio::{is_audio_file, list_audio_names};
use super::patches::{ensure_patch_extension, list_patch_names};
use super::{AuditionTarget, Loader, identity};
use crate::LoadError;
use crate::directory::{get_file_name, get_parent_directory};
use crate::table_file::{TableError, read_table};

/// Creates the error for a sound that failed to load. If `path` does not exist, the help suggests similar names.
fn create_sound_diagnostic(path: &Path, span: Span, message: String) -> Diagnostic {
    let diagnostic = Diagnostic::error(span, message);
    if path.exists() {
        return diagnostic;
    }
    let candidates = if is_audio_file(path) { list_audio_names(path) } else { list_patch_names(path) };
    let name = get_file_name(path);
    diagnostic.maybe_help(format_suggestion(name.trim_end_matches(".gpo"), candidates.iter().map(String::as_str)))
}

impl AssetResolver for Loader {
    fn resolve_sound(&mut self, name: &str, span: Span, diagnostics: &mut Vec<Diagnostic>) -> Option<SoundAsset> {
        if let Some(AuditionTarget::Sound(sound)) = self.audition_target.take_if(|_| name.is_empty()) {
            return Some(sound);
        }
        let path = self.resolve_path(name, span, diagnostics)?;
        self.collect_file_symbols(name, span, &path);
        let result = if name.contains('*') {
            let take_paths = self.find_matching_audio_files(&path);
            if take_paths.is_empty() {
                self.file_stamps.record_parent_directory(&path);
                let message = format!("no audio file matches {}", path.display());
                diagnostics.push(create_sound_diagnostic(&path, span, message));
                return None;
            }
            let takes: Result<_, _> = take_paths.iter().map(|path| self.load_clip(path, true)).collect();
            takes.map(|takes| Some(SoundAsset::Audio(takes)))
        } else {
            self.load_sound(name, &path, diagnostics)
        };
        result.unwrap_or_else(|error| {
            diagnostics.push(create_sound_diagnostic(&path, span, error.to_string()));
            None
        })
    }

    fn correct_name_case(&mut self, name: &mut String, span: Span) {
        // A wildcard matches in any case already.
        if name.contains('*') {
            return;
        }
        let Some(mut path) = self.resolve_path(name, span, &mut Vec::new()) else { return };
        if !has_audio_extension(&path) {
            if self.find_patch(name, &path).is_some() {
                return;
            }
            path = ensure_patch_extension(&path);
        }
        let corrected_path = self.directory_cache.correct_case(&path, &self.sandbox);
        let directory = get_parent_directory(self.source_cache.sources().path(span.file));
        if corrected_path != path {
            *name = corrected_path.strip_prefix(directory).unwrap_or(&corrected_path).to_string_lossy().into_owned();
        }
    }

    fn resolve_clip(&mut self, name: &str, span: Span, diagnostics: &mut Vec<Diagnostic>) -> Option<Arc<Clip>> {
        let path = self.resolve_path(name, span, diagnostics)?;
        self.asset_cache.insert_dependency(span.file, name, Dependency::Audio(identity(&path)));
        match self.load_clip(&path, false) {
            Ok(clip) => Some(clip),
            Err(error) => {
                diagnostics.push(create_sound_diagnostic(&path, span, error.to_string()));
                None
            }
        }
    }

    fn resolve_table(&mut self, name: &str, span: Span, diagnostics: &mut Vec<Diagnostic>) -> Option<Arc<Table>> {
        let path = match self.audition_target.take_if(|_| name.is_empty()) {
            Some(AuditionTarget::MidiFile(path)) => path,
            _ => self.resolve_path(name, span, diagnostics)?,
        };
        match self.load_table(&path) {
            Ok(table) => Some(table),
            Err(error) => {
                diagnostics.push(Diagnostic::error(span, error.to_string()));
                None
            }
        }
    }

    fn resolve_patch(
        &mut self,
        name: &str,
        span: Span,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Result<Option<(FileId, Arc<Tree>)>, Vec<String>> {
        let Some(path) = self.resolve_path(name, span, diagnostics) else { return Ok(None) };
        self.collect_file_symbols(name, span, &path);
        let parsed = match self.find_patch(name, &path) {
            Some(Ok(parsed)) => parsed,
            Some(Err(error)) => {
                diagnostics.push(Diagnostic::error(span, error.to_string()));
                return Ok(None);
            }
            None => return Err(list_patch_names(&path)),
        };
        self.asset_cache.insert_dependency(span.file, name, Dependency::Patch(parsed.file));
        if parsed.syntax_errors.is_empty() {
            Ok(Some((parsed.file, parsed.tree)))
        } else {
            diagnostics.extend(parsed.syntax_errors);
            Ok(None)
        }
    }

    fn units(&self) -> &[&'static UnitDeclaration] {
        &self.units
    }

    fn sources(&self) -> &Sources {
        self.source_cache.sources()
    }

    fn get_completion_symbols(&mut self, span: Span) -> Option<&mut Vec<SymbolInfo>> {
        self.completion_query.is_within(span).then_some(&mut self.completion_query.symbols)
    }
}

impl Loader {
    /// Loads the audio file or patch called `name`. `path` is `name` resolved as a file path.
    ///
    /// The result is `Ok(None)` for a patch with errors, which are added to `diagnostics`.
    pub fn load_sound(
        &mut self,
        name: &str,
        path: &Path,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Result<Option<SoundAsset>, LoadError> {
        if has_audio_extension(path) {
            let clip = self.load_clip(path, true)?;
            Ok(Some(SoundAsset::Audio(Arc::new([clip]))))
        } else if let Some(parsed) = self.find_patch(name, path) {
            Ok(self.compile_patch(parsed?, diagnostics).map(SoundAsset::Patch))
        } else if path.is_file() {
            Err(LoadError::UnsupportedFileType { path: path.to_owned() })
        } else {
            self.file_stamps.record_parent_directory(path);
            Err(LoadError::PatchNotFound { path: ensure_patch_extension(path) })
        }
    }

    /// Returns the table at `path`, and reads it if it is not cached.
    fn load_table(&mut self, path: &Path) -> Result<Arc<Table>, TableError> {
        if let Some(table) = self.asset_cache.get_table(path) {
            return Ok(table);
        }
        self.begin_read(path)?;
        let table = Arc::new(read_table(path, self.source_cache.get_unsaved_buffer(path))?);
        self.sandbox.consume_quota(size_of_val(table.cells.as_slice()))?;
        self.asset_cache.insert_table(path, table.clone());
        Ok(table)
    }
}
