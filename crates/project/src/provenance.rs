//! How each script was loaded, so that a hot reload or a replay can load it again.

use std::sync::Arc;

use flate2::Crc;
use hearken_script::library::Script;
use hearken_syntax::Tree;
use hearken_syntax::lexer::iter_tokens;
use serde::{Deserialize, Serialize};

use crate::Compiled;
use crate::bank::{PatchTable, build_patch_table};
use crate::loader::Loader;

/// The method of `Project` that loads a script from its origin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum LoadMethod {
    Compile,
    Bank,
    Audition { is_looping: bool },
}

/// The data that the scripts of one `Compiled` share.
pub(crate) struct FileProvenance {
    pub method: LoadMethod,
    /// The CRC-32 of the tokens of the source file and its imports, or `None` for a bank.
    pub token_checksum: Option<u32>,
    /// The names of the file's scripts, in the order of `Compiled::iter_all_scripts`.
    pub script_names: Vec<String>,
    pub patches: PatchTable,
}

pub(crate) struct Provenance {
    pub file: Arc<FileProvenance>,
    /// False for a script that holds only buses and snapshots.
    pub is_object: bool,
    /// For each plan of the program, an index into `file.patches`.
    pub patch_indices: Vec<usize>,
}

impl Provenance {
    /// Returns `None` for a script that no project has loaded.
    pub fn get(script: &Script) -> Option<&Self> {
        script.get_provenance()
    }

    /// Attaches a provenance to each script of `compiled`. `patch_indices` follows `Compiled::iter_all_scripts`.
    pub fn attach(
        compiled: &Compiled,
        method: LoadMethod,
        token_checksum: Option<u32>,
        patches: PatchTable,
        patch_indices: impl IntoIterator<Item = Vec<usize>>,
    ) {
        let script_names = compiled.iter_all_scripts().map(|script| script.name().to_owned()).collect();
        let file = Arc::new(FileProvenance { method, token_checksum, script_names, patches });
        for (index, (script, patch_indices)) in compiled.iter_all_scripts().zip(patch_indices).enumerate() {
            script.set_provenance(Self { file: file.clone(), is_object: index >= compiled.mixes.len(), patch_indices });
        }
    }

    /// Attaches a provenance to each script that `loader` has just compiled from `trees`.
    pub fn attach_to_compilation(compiled: &Compiled, method: LoadMethod, loader: &Loader, trees: &[&Tree]) {
        let mut crc = Crc::new();
        for tree in trees {
            let text = loader.source_cache.sources().text(tree.file);
            for (start, _, end) in iter_tokens(text) {
                crc.update(&text.as_bytes()[start..end]);
                crc.update(b"\n");
            }
        }
        let (patches, patch_indices) = build_patch_table(loader, compiled);
        Self::attach(compiled, method, Some(crc.sum()), patches, patch_indices);
    }
}
