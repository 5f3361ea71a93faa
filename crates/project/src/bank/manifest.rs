//! The schema of a bank's manifest. The serialized field names are part of the format.
//!
//! Every path is stored as a bare file name, so a bank reveals nothing about the machine that built it.

use std::sync::Arc;

use hearken_core::clip::Clip;
use hearken_script::ir::object::ObjectProgram;
use serde::{Deserialize, Serialize};

/// The contents of a bank. `Program` is a CBOR value during writing, so that its file paths can be replaced.
#[derive(Serialize, Deserialize)]
pub(super) struct Manifest<Program = ObjectProgram> {
    pub scripts: Vec<ScriptEntry<Program>>,
    pub patches: Vec<PatchEntry>,
    pub clips: Vec<ClipEntry>,
}

/// A compiled script.
#[derive(Serialize, Deserialize)]
pub(super) struct ScriptEntry<Program> {
    pub program: Program,
    /// False for a script that holds only buses and snapshots.
    pub is_object: bool,
    /// For each plan of the program, an index into `Manifest::patches`.
    #[serde(rename = "patches")]
    pub patch_indices: Vec<usize>,
    /// For each source of the program, the indices of its takes in `Manifest::clips`.
    #[serde(rename = "takes")]
    pub take_indices: Vec<Vec<usize>>,
}

/// A patch. Plans are specific to one release, so a bank stores the source text, which is compiled on loading.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct PatchEntry {
    pub name: String,
    pub text: String,
    /// Each patch name in the text, with an index into `Manifest::patches`.
    #[serde(rename = "patches")]
    pub patch_references: Vec<(String, usize)>,
    /// Each audio file name in the text, with an index into `Manifest::clips`.
    #[serde(rename = "recordings")]
    pub clip_references: Vec<(String, usize)>,
}

/// The source text of a set of patches, with the clips that they refer to by index.
pub(crate) struct PatchTable {
    pub(super) entries: Vec<PatchEntry>,
    pub(super) clips: Vec<Arc<Clip>>,
}

/// An audio file, whose bytes follow the manifest.
#[derive(Serialize, Deserialize)]
pub(super) struct ClipEntry {
    pub name: String,
    #[serde(rename = "bytes")]
    pub byte_count: u64,
    pub may_stream: bool,
}
