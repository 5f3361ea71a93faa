//! Compiles the syntax trees of scripts to bytecode, and those of patches to graph plans.
//!
//! The compiler does no I/O: it obtains other files through an [`AssetResolver`]. It continues after an error, so one
//! run reports as many diagnostics as possible.

mod arguments;
pub mod completion;
pub mod literal;
pub mod patch;
pub mod script;
mod table;
#[cfg(test)]
mod tests;
mod unit_suffix;

use std::sync::Arc;

use hearken_core::clip::Clip;
use hearken_script::ir::object::Table;
use hearken_script::ir::plan::Plan;
use hearken_script::ir::unit::UnitDeclaration;
use hearken_syntax::Tree;
use hearken_syntax::diagnostic::Diagnostic;
use hearken_syntax::source::{FileId, Sources, Span};

use crate::completion::SymbolInfo;

/// The asset that the name in a `source` or `filter` declaration resolves to.
pub enum SoundAsset {
    /// A compiled patch.
    Patch(Arc<Plan>),
    /// One audio clip, or several takes of one sound.
    Audio(Arc<[Arc<Clip>]>),
}

/// The compiler's interface to I/O.
///
/// Each lookup resolves `name` relative to the file of `span`, which is the source text that names the asset. A method
/// that returns `None` for an asset has added the cause to `diagnostics`.
pub trait AssetResolver {
    /// Resolves the patch or the audio files of a `source` or `filter` declaration.
    fn resolve_sound(&mut self, name: &str, span: Span, diagnostics: &mut Vec<Diagnostic>) -> Option<SoundAsset>;

    /// If no sound is called `name`, replaces `name` with the name of a file that differs from it only in case.
    fn correct_name_case(&mut self, _name: &mut String, _span: Span) {}

    /// Resolves one audio file that a patch passes to a unit.
    fn resolve_clip(&mut self, name: &str, span: Span, diagnostics: &mut Vec<Diagnostic>) -> Option<Arc<Clip>>;

    /// Resolves a CSV, `.markov` or MIDI file as a table.
    fn resolve_table(&mut self, name: &str, span: Span, diagnostics: &mut Vec<Diagnostic>) -> Option<Arc<Table>>;

    /// Resolves the syntax tree of a nested patch. Returns `Ok(None)` if its file cannot be read or parsed.
    ///
    /// # Errors
    ///
    /// If no patch is called `name`, returns the names of the available patches, from which to suggest one.
    fn resolve_patch(
        &mut self,
        name: &str,
        span: Span,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Result<Option<(FileId, Arc<Tree>)>, Vec<String>>;

    /// Returns the units that the game has registered.
    fn units(&self) -> &[&'static UnitDeclaration];

    /// Returns the paths and texts of all files that have been parsed.
    fn sources(&self) -> &Sources;

    /// Returns the result list of the active [`CompletionQuery`](completion::CompletionQuery), if `span` contains the
    /// queried word.
    fn get_completion_symbols(&mut self, _span: Span) -> Option<&mut Vec<SymbolInfo>> {
        None
    }
}
