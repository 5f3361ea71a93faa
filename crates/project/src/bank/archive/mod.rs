//! The form in which a recording refers to a script, or stores it. The serialized names are part of that format.
//!
//! A recording declares every script, and a replay loads it again from its files. A hot reload overwrites those files,
//! so the recording also archives both versions of a reloaded script, with their patches and decoded audio.
//!
//! Plans, clips and patch tables are numbered in order of first use. Each clip and table is stored once. Scripts that
//! shared a plan also share it in the replay, since an engine has one voice pool for each plan.

mod reader;
mod writer;

use std::io::Write;
use std::ops::Range;
use std::path::PathBuf;

use ciborium::Value as Cbor;
use flate2::Crc;
use hearken_core::clip::{Clip, LoopDirection};
use hearken_script::ir::object::ObjectProgram;
use hearken_script::library::Script;
use serde::{Deserialize, Serialize};

pub use self::reader::{ArchiveError, ArchiveReader};
pub use self::writer::ArchiveWriter;
use super::manifest::PatchEntry;
use crate::provenance::{LoadMethod, Provenance};

/// The stored form of a loop's direction is its index in this list.
const LOOP_DIRECTIONS: [LoopDirection; 3] = [LoopDirection::Forward, LoopDirection::PingPong, LoopDirection::Reverse];

/// How to load a script from its origin, and how to verify the result.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ScriptDeclaration {
    method: LoadMethod,
    checksums: Checksums,
    /// One for each plan of the program.
    plan_ids: Vec<usize>,
}

/// A script is unchanged if either checksum is. Neither covers comments or whitespace.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Checksums {
    /// Covers the tokens and the tables, and so survives a change of the compiler. It is `None` for a bank.
    source: Option<u32>,
    /// Covers the compiled program, and so survives an edit to another object in the same file.
    program: u32,
}

impl Checksums {
    fn compute(script: &Script) -> Self {
        let program = script.program();
        let source = Provenance::get(script).and_then(|provenance| provenance.file.token_checksum).map(|checksum| {
            let mut crc = Crc::new();
            crc.update(&checksum.to_le_bytes());
            for cell in program.objects.iter().flat_map(|object| &object.table).flat_map(|table| &table.cells) {
                crc.update(&cell.to_le_bytes());
            }
            crc.sum()
        });
        let mut fields = Cbor::serialized(program).ok().and_then(|value| value.into_map().ok()).unwrap_or_default();
        fields.retain(|(key, _)| key.as_text() != Some("lines"));
        let mut crc = Crc::new();
        crc.update(&encode_cbor(&Cbor::Map(fields)));
        Self { source, program: crc.sum() }
    }

    fn matches(&self, other: &Self) -> bool {
        self.source.is_some() && self.source == other.source || self.program == other.program
    }
}

/// A compiled script, with those of its assets that no earlier archived script has.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ArchivedScript {
    /// A byte string with the CBOR encoding of the program.
    program: Cbor,
    /// The clips that have the next unused ids.
    new_clips: Vec<ArchivedClip>,
    /// The patch table that has the next unused id.
    new_patch_table: Option<ArchivedPatchTable>,
    patch_table_id: usize,
    /// For each plan of the program, an index into the patch table.
    patch_indices: Vec<usize>,
    /// For each source of the program, the clip id of each take.
    take_ids: Vec<Vec<usize>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct ArchivedPatchTable {
    entries: Vec<PatchEntry>,
    /// The id of each clip that `entries` refer to by index.
    clip_ids: Vec<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum ArchivedClip {
    Samples {
        sample_rate: u32,
        /// For each channel, a byte string of little-endian `f32` samples.
        channels: Vec<Cbor>,
        loop_range: Option<Range<usize>>,
        loop_direction: usize,
    },
    /// Only the start of a streamed clip is in memory, so a replay reads its file.
    Stream { path: PathBuf, store: ArchivedStore, checksum: u32 },
}

/// The stored form of a `Store`.
#[derive(Clone, Debug, Serialize, Deserialize)]
enum ArchivedStore {
    File,
    FileRange(PathBuf, Range<u64>),
    /// Has a byte string.
    Memory(Cbor),
}

fn encode_cbor(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    // Writing to a vector cannot fail, and a replay would reject the truncated result.
    _ = ciborium::into_writer(value, &mut bytes as &mut dyn Write);
    bytes
}

fn decode_program(mut bytes: &[u8]) -> Option<ObjectProgram> {
    ciborium::from_reader(&mut bytes as &mut dyn std::io::Read).ok()
}

fn encode_samples(samples: &[f32]) -> Vec<u8> {
    samples.iter().flat_map(|sample| sample.to_le_bytes()).collect()
}

/// Returns the CRC-32 of the length, the level and the resident samples of a streamed clip.
fn compute_stream_checksum(clip: &Clip) -> u32 {
    let mut crc = Crc::new();
    crc.update(&(clip.frame_count() as u64).to_le_bytes());
    crc.update(&clip.peak_rms().to_le_bytes());
    for channel in clip.channels() {
        crc.update(&encode_samples(channel));
    }
    crc.sum()
}
