//! Converts loaded scripts to their recorded form.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use ciborium::Value as Cbor;
use hearken_core::clip::{Clip, Store};
use hearken_script::ir::object::Asset;
use hearken_script::ir::plan::Plan;
use hearken_script::library::Script;

use super::{
    ArchivedClip, ArchivedPatchTable, ArchivedScript, ArchivedStore, Checksums, LOOP_DIRECTIONS, ScriptDeclaration,
    compute_stream_checksum, encode_cbor, encode_samples,
};
use crate::provenance::{FileProvenance, Provenance};

/// Numbers allocations in order of first use, by address. The weak reference keeps each address from being reused.
struct IdTable<T>(HashMap<usize, (usize, Weak<T>)>);

impl<T> Default for IdTable<T> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<T> IdTable<T> {
    /// Returns the id of `value`, and whether that id is new.
    fn intern(&mut self, value: &Arc<T>) -> (usize, bool) {
        let next_id = self.0.len();
        let (id, _) = self.0.entry(Arc::as_ptr(value).addr()).or_insert_with(|| (next_id, Arc::downgrade(value)));
        (*id, *id == next_id)
    }
}

/// Tracks the assets that one recording has numbered. It keeps none of them in memory.
#[derive(Default)]
pub struct ArchiveWriter {
    plans: IdTable<Plan>,
    clips: IdTable<Clip>,
    patch_tables: IdTable<FileProvenance>,
}

impl ArchiveWriter {
    /// Returns the declaration of `script`, or `None` if no project has loaded it.
    pub fn declare_script(&mut self, script: &Script) -> Option<ScriptDeclaration> {
        Some(ScriptDeclaration {
            method: Provenance::get(script)?.file.method,
            checksums: Checksums::compute(script),
            plan_ids: script.program().plans.iter().map(|plan| self.plans.intern(plan).0).collect(),
        })
    }

    /// Returns the archived form of `script`, or `None` if no project has loaded it. An `ArchiveReader` must receive
    /// all results in order.
    pub fn archive_script(&mut self, script: &Script) -> Option<ArchivedScript> {
        let Provenance { file, patch_indices, .. } = Provenance::get(script)?;
        let mut new_clips = Vec::new();
        let mut intern_clips = |clips: &[Arc<Clip>]| {
            let mut ids = Vec::new();
            for clip in clips {
                let (id, is_new) = self.clips.intern(clip);
                if is_new {
                    new_clips.push(archive_clip(clip));
                }
                ids.push(id);
            }
            ids
        };
        let (patch_table_id, is_new_table) = self.patch_tables.intern(file);
        let new_patch_table = is_new_table.then(|| ArchivedPatchTable {
            entries: file.patches.entries.clone(),
            clip_ids: intern_clips(&file.patches.clips),
        });
        let sources = script.program().sources.iter();
        let take_ids = sources
            .map(|source| if let Asset::Audio(takes) = &source.asset { intern_clips(takes) } else { Vec::new() })
            .collect();
        Some(ArchivedScript {
            program: Cbor::Bytes(encode_cbor(script.program())),
            new_clips,
            new_patch_table,
            patch_table_id,
            patch_indices: patch_indices.clone(),
            take_ids,
        })
    }
}

fn archive_clip(clip: &Clip) -> ArchivedClip {
    let Some(stream) = &clip.stream else {
        return ArchivedClip::Samples {
            sample_rate: clip.sample_rate(),
            channels: clip.channels().iter().map(|channel| Cbor::Bytes(encode_samples(channel))).collect(),
            loop_range: clip.loop_range.clone(),
            loop_direction: LOOP_DIRECTIONS.iter().position(|other| *other == clip.loop_direction).unwrap_or(0),
        };
    };
    let store = match &stream.origin.store {
        Store::File => ArchivedStore::File,
        Store::FileRange(path, range) => ArchivedStore::FileRange(path.clone(), range.clone()),
        Store::Memory(bytes) => ArchivedStore::Memory(Cbor::Bytes(bytes.to_vec())),
    };
    ArchivedClip::Stream { path: stream.origin.path.clone(), store, checksum: compute_stream_checksum(clip) }
}
