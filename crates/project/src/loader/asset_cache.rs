//! Loaded tables, audio clips and patch plans, and the dependencies between them.

#[cfg(feature = "runtime")]
use std::collections::HashSet;
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hearken_core::clip::Clip;
use hearken_script::ir::object::Table;
use hearken_script::ir::plan::Plan;
use hearken_syntax::diagnostic::Diagnostic;
use hearken_syntax::source::FileId;

use super::identity;

/// Identifies a cached clip. One file can be cached both as a streamed clip and as a fully decoded clip.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct ClipKey {
    /// The canonical path of the audio file.
    pub path: PathBuf,
    pub may_stream: bool,
}

/// The result of compiling a patch.
#[derive(Clone)]
pub(super) struct CompiledPatch {
    /// `None` if `diagnostics` includes an error.
    pub plan: Option<Arc<Plan>>,
    pub diagnostics: Vec<Diagnostic>,
}

/// The file that a name in a patch resolved to.
#[cfg_attr(not(feature = "runtime"), expect(dead_code, reason = "only banks and hot reloading read dependencies"))]
pub(crate) enum Dependency {
    Patch(FileId),
    /// The canonical path of an audio file.
    Audio(PathBuf),
}

/// The assets that scripts share.
#[derive(Default)]
pub(crate) struct AssetCache {
    /// Keyed by canonical path.
    tables: HashMap<PathBuf, Arc<Table>>,
    clips: HashMap<ClipKey, Arc<Clip>>,
    patches: HashMap<FileId, CompiledPatch>,
    /// Keyed by the dependent patch and the name that it uses. The order determines the layout of a bank.
    dependencies: BTreeMap<(FileId, String), Dependency>,
}

impl AssetCache {
    pub(super) fn get_table(&self, path: &Path) -> Option<Arc<Table>> {
        self.tables.get(&identity(path)).cloned()
    }

    pub(super) fn insert_table(&mut self, path: &Path, table: Arc<Table>) {
        self.tables.insert(identity(path), table);
    }

    pub(super) fn get_clip(&self, key: &ClipKey) -> Option<Arc<Clip>> {
        self.clips.get(key).cloned()
    }

    pub(super) fn insert_clip(&mut self, key: ClipKey, clip: Arc<Clip>) {
        self.clips.insert(key, clip);
    }

    pub(super) fn get_patch(&self, file: FileId) -> Option<CompiledPatch> {
        self.patches.get(&file).cloned()
    }

    pub(super) fn insert_patch(&mut self, file: FileId, patch: CompiledPatch) {
        self.patches.insert(file, patch);
    }

    pub(super) fn clear_plans(&mut self) {
        self.patches.clear();
    }

    /// Records that `name` in the patch `dependent` resolved to `dependency`.
    pub(super) fn insert_dependency(&mut self, dependent: FileId, name: &str, dependency: Dependency) {
        self.dependencies.insert((dependent, name.to_owned()), dependency);
    }
}

#[cfg(feature = "runtime")]
impl AssetCache {
    /// Returns the file that `plan` was compiled from.
    pub fn find_plan_file(&self, plan: &Arc<Plan>) -> Option<FileId> {
        self.patches
            .iter()
            .find(|(_, patch)| patch.plan.as_ref().is_some_and(|cached| Arc::ptr_eq(cached, plan)))
            .map(|(file, _)| *file)
    }

    /// Returns the key of each cached clip, by the clip's address.
    pub fn index_clip_keys(&self) -> HashMap<*const Clip, &ClipKey> {
        self.clips.iter().map(|(key, clip)| (Arc::as_ptr(clip), key)).collect()
    }

    /// Iterates over the direct dependencies of the patch `file`, sorted by the names that it uses for them.
    pub fn iter_dependencies(&self, file: FileId) -> impl Iterator<Item = (&str, &Dependency)> {
        self.dependencies
            .iter()
            .filter(move |((dependent, _), _)| *dependent == file)
            .map(|((_, name), dependency)| (name.as_str(), dependency))
    }

    /// Removes the tables and clips at `canonical_paths`, the plans of `stale_files`, and every plan that depends on
    /// any of them, directly or transitively.
    pub(super) fn invalidate(&mut self, canonical_paths: &HashSet<PathBuf>, mut stale_files: HashSet<FileId>) {
        self.tables.retain(|path, _| !canonical_paths.contains(path));
        self.clips.retain(|key, _| !canonical_paths.contains(&key.path));

        // Propagate staleness from dependencies to dependents until a pass adds no file.
        loop {
            let previous_count = stale_files.len();
            for ((dependent, _), dependency) in &self.dependencies {
                let is_stale = match dependency {
                    Dependency::Patch(file) => stale_files.contains(file),
                    Dependency::Audio(path) => canonical_paths.contains(path),
                };
                if is_stale {
                    stale_files.insert(*dependent);
                }
            }
            if stale_files.len() == previous_count {
                break;
            }
        }

        // A patch that failed to compile is removed too, because a file that it lacked may exist now.
        self.patches.retain(|file, patch| patch.plan.is_some() && !stale_files.contains(file));
    }
}
