//! Compiles the patches of a bank, and resolves their references within the bank.

use std::collections::HashMap;
use std::sync::Arc;

use hearken_compiler::{AssetResolver, SoundAsset, patch};
use hearken_core::clip::Clip;
use hearken_script::ir::object::Table;
use hearken_script::ir::plan::Plan;
use hearken_script::ir::unit::UnitDeclaration;
use hearken_syntax::diagnostic::{Diagnostic, Diagnostics};
use hearken_syntax::source::{FileId, Sources, Span};
use hearken_syntax::{Tree, parse};

use super::BankError;
use super::manifest::PatchEntry;

/// The patches and clips of one bank.
pub(super) struct BankResolver<'a> {
    units: &'a [&'static UnitDeclaration],
    patch_entries: &'a [PatchEntry],
    sources: Sources,
    /// Parallel to `patch_entries`.
    parsed_patches: Vec<(FileId, Arc<Tree>)>,
    clips: Vec<Arc<Clip>>,
    /// Keyed by patch index.
    plans: HashMap<usize, Arc<Plan>>,
}

impl<'a> BankResolver<'a> {
    /// Parses every patch in `patch_entries`.
    pub fn new(
        units: &'a [&'static UnitDeclaration],
        patch_entries: &'a [PatchEntry],
        clips: Vec<Arc<Clip>>,
    ) -> Result<Self, BankError> {
        let mut sources = Sources::default();
        let mut parsed_patches = Vec::new();
        for entry in patch_entries {
            let file = sources.add(entry.name.as_ref(), &entry.text);
            let mut syntax_errors = Vec::new();
            let tree = parse(file, sources.text(file), &mut syntax_errors);
            if !syntax_errors.is_empty() {
                return Err(BankError::PatchSyntax { patch_name: entry.name.clone() });
            }
            parsed_patches.push((file, Arc::new(tree)));
        }
        Ok(Self { units, patch_entries, sources, parsed_patches, clips, plans: HashMap::new() })
    }

    pub fn get_clip(&self, clip_index: usize) -> Option<Arc<Clip>> {
        self.clips.get(clip_index).cloned()
    }

    /// Returns the plan of the patch at `patch_index`, and compiles it if it is not cached.
    pub fn compile_patch(&mut self, patch_index: usize) -> Result<Arc<Plan>, BankError> {
        if let Some(plan) = self.plans.get(&patch_index) {
            return Ok(plan.clone());
        }
        let Some((file, tree)) = self.parsed_patches.get(patch_index).cloned() else {
            return Err(BankError::MissingPatch { patch_index, patch_count: self.parsed_patches.len() });
        };
        let mut diagnostics = Vec::new();
        let Some(plan) = patch::compile(file, &tree, self, &mut diagnostics) else {
            return Err(BankError::PatchCompilation(Box::new(Diagnostics::render(diagnostics, &self.sources))));
        };
        let plan = Arc::new(plan);
        self.plans.insert(patch_index, plan.clone());
        Ok(plan)
    }

    fn find_entry(&self, file: FileId) -> Option<&'a PatchEntry> {
        let patch_index = self.parsed_patches.iter().position(|(candidate, _)| *candidate == file)?;
        Some(&self.patch_entries[patch_index])
    }
}

fn find_reference(references: &[(String, usize)], name: &str) -> Option<usize> {
    references.iter().find(|(candidate, _)| candidate == name).map(|(_, index)| *index)
}

/// Only scripts reference sounds and tables, and a bank's scripts are compiled already.
impl AssetResolver for BankResolver<'_> {
    fn resolve_sound(&mut self, _: &str, _: Span, _: &mut Vec<Diagnostic>) -> Option<SoundAsset> {
        None
    }

    fn resolve_clip(&mut self, name: &str, span: Span, diagnostics: &mut Vec<Diagnostic>) -> Option<Arc<Clip>> {
        // A unit needs all of a clip's samples in memory.
        if let Some(entry) = self.find_entry(span.file)
            && let Some(clip_index) = find_reference(&entry.clip_references, name)
            && let Some(clip) = self.get_clip(clip_index)
            && clip.stream.is_none()
        {
            return Some(clip);
        }
        diagnostics.push(Diagnostic::error(span, "the bank lacks this file"));
        None
    }

    fn resolve_table(&mut self, _: &str, _: Span, _: &mut Vec<Diagnostic>) -> Option<Arc<Table>> {
        None
    }

    fn resolve_patch(
        &mut self,
        name: &str,
        span: Span,
        _: &mut Vec<Diagnostic>,
    ) -> Result<Option<(FileId, Arc<Tree>)>, Vec<String>> {
        if let Some(entry) = self.find_entry(span.file)
            && let Some(patch_index) = find_reference(&entry.patch_references, name)
            && let Some(parsed) = self.parsed_patches.get(patch_index)
        {
            return Ok(Some(parsed.clone()));
        }
        Err(Vec::new())
    }

    fn units(&self) -> &[&'static UnitDeclaration] {
        self.units
    }

    fn sources(&self) -> &Sources {
        &self.sources
    }
}
