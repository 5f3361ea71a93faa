//! Loads the scripts that a recording declares or stores. A recording may be corrupt.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hearken_core::clip::{Clip, Origin, Store};
use hearken_script::ir::object::{Asset, ObjectProgram};
use hearken_script::ir::plan::Plan;
use hearken_script::library::Script;

use super::{
    ArchivedClip, ArchivedScript, ArchivedStore, Checksums, LOOP_DIRECTIONS, ScriptDeclaration,
    compute_stream_checksum, decode_program, encode_cbor,
};
use crate::bank::resolver::BankResolver;
use crate::bank::{BankError, PatchTable};
use crate::provenance::LoadMethod;
use crate::{Compiled, LoadError, Project};

/// Why a recorded script cannot be loaded.
#[derive(Debug, thiserror::Error)]
pub enum ArchiveError {
    /// A file cannot be loaded, or the project rejects an archived script.
    #[error(transparent)]
    Load(#[from] LoadError),
    /// The file at this path differs from the one that was recorded.
    #[error("{} has changed since it was recorded", .0.display())]
    Changed(PathBuf),
    /// An archived script has an invalid encoding or id.
    #[error("an archived script is damaged")]
    Corrupt,
}

/// Loads the scripts of one recording. All calls of `restore_script` must precede those of `open_script`.
pub struct ArchiveReader<'a> {
    project: &'a mut Project,
    files: BTreeMap<(PathBuf, LoadMethod), Compiled>,
    /// The plans of the archived scripts, by id.
    plans: HashMap<usize, Arc<Plan>>,
    /// Indexed by id.
    clips: Vec<Arc<Clip>>,
    /// Indexed by id.
    patch_tables: Vec<PatchTable>,
}

impl<'a> ArchiveReader<'a> {
    /// `project` must have the functions and units that the game's project had.
    pub fn new(project: &'a mut Project) -> Self {
        Self { project, files: BTreeMap::new(), plans: HashMap::new(), clips: Vec::new(), patch_tables: Vec::new() }
    }

    /// Loads the script called `name` from its file at `origin`.
    pub fn open_script(
        &mut self,
        origin: &Path,
        name: &str,
        declaration: &ScriptDeclaration,
    ) -> Result<Script, ArchiveError> {
        let compiled = match self.files.entry((origin.to_owned(), declaration.method)) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(self.project.open_with_method(origin, declaration.method)?),
        };
        let script = compiled
            .iter_all_scripts()
            .find(|script| script.name() == name && declaration.checksums.matches(&Checksums::compute(script)))
            .ok_or_else(|| ArchiveError::Changed(origin.to_owned()))?
            .clone();
        if !declaration.plan_ids.iter().any(|id| self.plans.contains_key(id)) {
            return Ok(script);
        }

        // The script shared a plan with an archived script, so a copy of its program uses the archived plan.
        let original = script.program();
        let mut program = decode_program(&encode_cbor(original)).ok_or(ArchiveError::Corrupt)?;
        let plans = original.plans.iter().zip(&declaration.plan_ids);
        program.plans = plans.map(|(plan, id)| self.plans.get(id).unwrap_or(plan).clone()).collect();
        for (source, original_source) in program.sources.iter_mut().zip(&original.sources) {
            source.asset = original_source.asset.clone();
        }
        self.link_program(program, origin)
    }

    /// Rebuilds an archived script. The calls must be in the order of the recording.
    pub fn restore_script(
        &mut self,
        origin: &Path,
        declaration: &ScriptDeclaration,
        archived: ArchivedScript,
    ) -> Result<Script, ArchiveError> {
        for clip in archived.new_clips {
            self.clips.push(Arc::new(restore_clip(clip)?));
        }
        if let Some(table) = archived.new_patch_table {
            let clips = self.find_clips(&table.clip_ids)?;
            self.patch_tables.push(PatchTable { entries: table.entries, clips });
        }
        let bytes = archived.program.as_bytes();
        let mut program = bytes.and_then(|bytes| decode_program(bytes)).ok_or(ArchiveError::Corrupt)?;
        for (source, ids) in program.sources.iter_mut().zip(&archived.take_ids) {
            if let Asset::Audio(takes) = &mut source.asset {
                *takes = self.find_clips(ids)?.into();
            }
        }

        let table = self.patch_tables.get(archived.patch_table_id).ok_or(ArchiveError::Corrupt)?;
        if declaration.plan_ids.iter().any(|id| !self.plans.contains_key(id)) {
            let convert_error = |error| convert_bank_error(origin, error);
            let mut resolver = BankResolver::new(&self.project.loader.units, &table.entries, table.clips.clone())
                .map_err(convert_error)?;
            for (id, patch_index) in declaration.plan_ids.iter().zip(archived.patch_indices) {
                if !self.plans.contains_key(id) {
                    self.plans.insert(*id, resolver.compile_patch(patch_index).map_err(convert_error)?);
                }
            }
        }
        let plans: Option<_> = declaration.plan_ids.iter().map(|id| self.plans.get(id).cloned()).collect();
        program.plans = plans.ok_or(ArchiveError::Corrupt)?;
        self.link_program(program, origin)
    }

    fn find_clips(&self, ids: &[usize]) -> Result<Vec<Arc<Clip>>, ArchiveError> {
        ids.iter().map(|id| self.clips.get(*id).cloned().ok_or(ArchiveError::Corrupt)).collect()
    }

    fn link_program(&self, program: ObjectProgram, origin: &Path) -> Result<Script, ArchiveError> {
        self.project.link_untrusted(program, origin).map_err(|error| convert_bank_error(origin, error))
    }
}

fn convert_bank_error(origin: &Path, source: BankError) -> ArchiveError {
    LoadError::Bank { path: origin.to_owned(), source }.into()
}

fn restore_clip(archived: ArchivedClip) -> Result<Clip, ArchiveError> {
    match archived {
        ArchivedClip::Samples { sample_rate, channels, loop_range, loop_direction } => {
            let mut decoded: Vec<Vec<f32>> = Vec::new();
            for channel in &channels {
                let (samples, _) = channel.as_bytes().ok_or(ArchiveError::Corrupt)?.as_chunks();
                decoded.push(samples.iter().copied().map(f32::from_le_bytes).collect());
            }
            let frame_count = decoded.first().map_or(0, Vec::len);
            let is_valid = matches!(decoded.len(), 1 | 2)
                && decoded.iter().all(|channel| channel.len() == frame_count)
                && loop_range.as_ref().is_none_or(|range| range.start < range.end && range.end <= frame_count);
            is_valid.ok_or(ArchiveError::Corrupt)?;
            let mut clip = Clip::new(sample_rate, decoded);
            clip.loop_range = loop_range;
            clip.loop_direction = *LOOP_DIRECTIONS.get(loop_direction).ok_or(ArchiveError::Corrupt)?;
            Ok(clip)
        }
        ArchivedClip::Stream { path, store, checksum } => {
            let store = match store {
                ArchivedStore::File => Store::File,
                ArchivedStore::FileRange(bank_path, range) => Store::FileRange(bank_path, range),
                ArchivedStore::Memory(bytes) => {
                    Store::Memory(bytes.as_bytes().ok_or(ArchiveError::Corrupt)?[..].into())
                }
            };
            let origin = Origin { path, store };
            let clip =
                hearken_decode::load_for_bank(&origin, true).map_err(|error| LoadError::Audio(Arc::new(error)))?;
            if compute_stream_checksum(&clip) == checksum { Ok(clip) } else { Err(ArchiveError::Changed(origin.path)) }
        }
    }
}
