//! Detects changes to a project's files, and recompiles the affected scripts.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use hearken_core::clip::Clip;
use hearken_script::ir::object::{Asset, ObjectProgram};
use hearken_script::library::{Script, WeakScript};
use hearken_syntax::diagnostic::Diagnostics;

use crate::directory::{get_parent_directory, list_directory};
use crate::loader::{FileStamp, read_file_stamp};
use crate::provenance::{LoadMethod, Provenance};
use crate::{Compiled, Drafts, LoadError, Project};

/// The old and new versions of a recompiled script, or the reason why a file no longer loads.
pub type Change = Result<(Script, Script), LoadError>;

/// How a path differs from its recorded state.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum ModificationKind {
    /// A file that the project has read has another stamp.
    FileChanged,
    /// A directory has a new entry, which may be a file that a script lacked, or may match one of its patterns.
    EntryAdded,
    EntryRemoved,
}

/// Modified paths, with their current stamps.
type Modifications = BTreeSet<(PathBuf, ModificationKind, FileStamp)>;

/// The versions of one script. It does not keep a sound object in memory, so the game can unload a tracked file.
struct TrackedScript {
    /// Oldest first. An engine keeps the version that it runs in memory, so that is the newest live one.
    versions: Vec<WeakScript>,
    /// The latest version of a script that has only buses, which stay in an engine after their file is dropped.
    _retained_mix: Option<Script>,
}

impl TrackedScript {
    fn new(mut versions: Vec<WeakScript>, latest: &Script) -> Self {
        versions.retain(|version| version.upgrade().is_some());
        versions.push(latest.downgrade());
        let is_mix = Provenance::get(latest)
            .is_some_and(|provenance| !provenance.is_object && provenance.file.method != LoadMethod::Bank);
        Self { versions, _retained_mix: is_mix.then(|| latest.clone()) }
    }

    fn find_latest(&self) -> Option<Script> {
        self.versions.iter().rev().find_map(WeakScript::upgrade)
    }
}

/// Keeps a set of scripts up to date with their files and with unsaved editor buffers. It starts no thread.
pub struct ChangeTracker {
    /// The project that compiled the scripts.
    pub project: Project,
    /// The errors or warnings of the latest recompilation, by script origin.
    pub diagnostics: BTreeMap<PathBuf, Diagnostics>,
    /// Keyed by origin and load method.
    scripts: BTreeMap<(PathBuf, LoadMethod), Vec<TrackedScript>>,
    /// The entries of each directory that a recompilation has taken into account. A directory starts with none, since
    /// a file may have been added after the project listed it.
    directory_entries: BTreeMap<PathBuf, BTreeSet<PathBuf>>,
    /// The modifications that the previous poll found, and that were not stable yet.
    pending_modifications: Modifications,
}

impl ChangeTracker {
    /// Creates a tracker with no scripts.
    pub fn new(project: Project) -> Self {
        Self {
            project,
            diagnostics: BTreeMap::new(),
            scripts: BTreeMap::new(),
            directory_entries: BTreeMap::new(),
            pending_modifications: Modifications::new(),
        }
    }

    /// Tracks each of `scripts` until all of its versions are dropped. The tracker's project must have loaded them.
    pub fn track_scripts<'a>(&mut self, scripts: impl IntoIterator<Item = &'a Script>) {
        for script in scripts {
            let Some(provenance) = Provenance::get(script) else { continue };
            let tracked_scripts = self.scripts.entry((script.origin().to_owned(), provenance.file.method)).or_default();
            let weak_script = script.downgrade();
            tracked_scripts.retain(|tracked| tracked.find_latest().is_some());
            if !tracked_scripts.iter().any(|tracked| tracked.versions.contains(&weak_script)) {
                tracked_scripts.push(TrackedScript::new(Vec::new(), script));
            }
        }
    }

    /// Iterates over the latest valid version of each tracked script.
    pub fn scripts(&self) -> impl Iterator<Item = Script> {
        self.scripts.values().flatten().filter_map(TrackedScript::find_latest)
    }

    /// Replaces all unsaved editor buffers, and recompiles the scripts if any buffer changed.
    pub fn set_unsaved_buffers(&mut self, buffers: &Drafts) -> Vec<Change> {
        let changed_paths = self.project.set_unsaved_buffers(buffers);
        if changed_paths.is_empty() { Vec::new() } else { self.recompile_scripts(&changed_paths) }
    }

    /// Checks every file and directory for modifications, and recompiles the scripts if any of those is stable.
    ///
    /// A modification is stable when two consecutive polls find the same stamp. This debouncing avoids reading a file
    /// that is still being written. It is separate for each path, so temporary files delay no other change.
    pub fn poll_changes(&mut self) -> Vec<Change> {
        let modifications = self.find_modifications().into_iter();
        let (stable, pending): (Modifications, Modifications) =
            modifications.partition(|modification| self.pending_modifications.contains(modification));
        self.pending_modifications = pending;
        if stable.is_empty() {
            return Vec::new();
        }
        let mut changed_paths = Vec::new();
        for (path, kind, _) in stable {
            if kind == ModificationKind::FileChanged {
                changed_paths.push(path);
                continue;
            }
            let entries = self.directory_entries.entry(get_parent_directory(&path).to_owned()).or_default();
            if kind == ModificationKind::EntryAdded {
                entries.insert(path);
            } else {
                entries.remove(&path);
            }
        }
        self.recompile_scripts(&changed_paths)
    }

    /// Returns whether no modification is being debounced, so that no poll is needed until a file changes.
    pub(crate) fn is_idle(&self) -> bool {
        self.pending_modifications.is_empty()
    }

    /// Invalidates the cached contents of `changed_paths`, and reloads every tracked script.
    ///
    /// The result has an item for each script whose program changed, and for each error that was not reported before.
    pub fn recompile_scripts(&mut self, changed_paths: &[PathBuf]) -> Vec<Change> {
        self.project.loader.invalidate_files(changed_paths);
        let mut changes = Vec::new();
        for ((origin, method), scripts) in &mut self.scripts {
            if scripts.iter().all(|tracked| tracked.find_latest().is_none()) {
                self.diagnostics.remove(origin);
                continue;
            }
            // A bank depends on no other file, and is not cached.
            if *method == LoadMethod::Bank && !changed_paths.contains(origin) {
                continue;
            }
            let compiled = self.project.open_with_method(origin, *method);
            let diagnostics = match compiled.and_then(|compiled| update_scripts(scripts, compiled, &mut changes)) {
                Ok(warnings) => warnings,
                Err(error) => {
                    let diagnostics = Diagnostics::from(error.clone());
                    let previous = self.diagnostics.get(origin);
                    if previous.is_none_or(|previous| previous.to_string() != diagnostics.to_string()) {
                        changes.push(Err(error));
                    }
                    diagnostics
                }
            };
            self.diagnostics.insert(origin.clone(), diagnostics);
        }
        changes
    }

    fn find_modifications(&self) -> Modifications {
        let file_stamps = &self.project.loader.file_stamps;
        let mut modifications = Modifications::new();
        for (path, recorded_stamp) in file_stamps.iter_files() {
            let stamp = read_file_stamp(path);
            if stamp != recorded_stamp {
                modifications.insert((path.to_owned(), ModificationKind::FileChanged, stamp));
            }
        }
        let no_entries = BTreeSet::new();
        for directory in file_stamps.iter_directories() {
            let known_entries = self.directory_entries.get(directory).unwrap_or(&no_entries);
            let entries = BTreeSet::from_iter(list_directory(directory));
            for path in entries.symmetric_difference(known_entries) {
                let kind =
                    if entries.contains(path) { ModificationKind::EntryAdded } else { ModificationKind::EntryRemoved };
                modifications.insert((path.clone(), kind, read_file_stamp(path)));
            }
        }
        modifications
    }
}

/// Moves each of `scripts` to its version in `compiled`, appends those that differ to `changes`, and returns the file's
/// warnings. If a script has no new version, the others are still updated, and the result is an error.
fn update_scripts(
    scripts: &mut [TrackedScript],
    compiled: Compiled,
    changes: &mut Vec<Change>,
) -> Result<Diagnostics, LoadError> {
    let mut error = None;
    for tracked in scripts {
        let Some(old) = tracked.find_latest() else { continue };
        match find_new_version(&old, &compiled) {
            Some(new) if is_same_program(old.program(), new.program()) => {}
            Some(new) => {
                *tracked = TrackedScript::new(std::mem::take(&mut tracked.versions), new);
                changes.push(Ok((old, new.clone())));
            }
            None => error = Some(compiled.create_not_found_error(old.name(), Some(old.origin().to_owned()))),
        }
    }
    error.map_or(Ok(compiled.warnings), |error| Err(error.into()))
}

/// Returns the script of `compiled` that has the name of `old`, or else the script that `old` was renamed to.
///
/// If as many names were added to the file as were removed, they are paired in order. Otherwise an added name replaces
/// a removed name only at the same index.
fn find_new_version<'a>(old: &Script, compiled: &'a Compiled) -> Option<&'a Script> {
    let find_by_name = |name: &str| compiled.iter_all_scripts().find(|script| script.name() == name);
    if let Some(script) = find_by_name(old.name()) {
        return Some(script);
    }
    let old_names = &Provenance::get(old)?.file.script_names;
    let is_added = |script: &&Script| !old_names.iter().any(|name| name == script.name());
    let added_scripts: Vec<_> = compiled.iter_all_scripts().filter(is_added).collect();
    let removed_names: Vec<_> = old_names.iter().filter(|name| find_by_name(name).is_none()).collect();
    if added_scripts.len() == removed_names.len() {
        added_scripts.get(removed_names.iter().position(|name| *name == old.name())?).copied()
    } else {
        compiled.iter_all_scripts().nth(old_names.iter().position(|name| name == old.name())?).filter(is_added)
    }
}

/// Returns whether two programs have the same code and assets. Clips and plans are compared by address, because the
/// asset cache returns the same allocation until a file is invalidated.
fn is_same_program(old: &ObjectProgram, new: &ObjectProgram) -> bool {
    old.checksum() == new.checksum()
        && iter_clips(old).map(Arc::as_ptr).eq(iter_clips(new).map(Arc::as_ptr))
        && old.plans.iter().map(Arc::as_ptr).eq(new.plans.iter().map(Arc::as_ptr))
}

fn iter_clips(program: &ObjectProgram) -> impl Iterator<Item = &Arc<Clip>> {
    program.sources.iter().flat_map(|source| match &source.asset {
        Asset::Audio(takes) => &takes[..],
        Asset::Patch(_) => &[],
    })
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::test_support::{TempDirectory, encode_wav_file, format_script, get_variable_name};

    /// Returns a tracker, and the files that must stay loaded for their scripts to be tracked.
    fn track_files(paths: &[&Path]) -> (ChangeTracker, Vec<Compiled>) {
        let mut tracker = ChangeTracker::new(Project::new());
        let files: Vec<_> = paths.iter().map(|path| tracker.project.open(path).unwrap()).collect();
        tracker.track_scripts(files.iter().flat_map(Compiled::iter_all_scripts));
        assert!(poll_twice(&mut tracker).is_empty());
        (tracker, files)
    }

    fn poll_twice(tracker: &mut ChangeTracker) -> Vec<Change> {
        assert!(tracker.poll_changes().is_empty());
        tracker.poll_changes()
    }

    #[test]
    fn partially_written_file_is_not_compiled() {
        let directory = TempDirectory::new();
        let (mut tracker, _files) = track_files(&[&directory.write("a.gaf", format_script("old"))]);
        let text = format_script("updated");
        for length in [5, 20, text.len()] {
            directory.write("a.gaf", &text[..length]);
            assert!(tracker.poll_changes().is_empty());
        }
        let [Ok((old, new))] = &tracker.poll_changes()[..] else { panic!("expected one recompiled script") };
        assert_eq!([get_variable_name(old), get_variable_name(new)], ["old", "updated"]);
        assert!(tracker.poll_changes().is_empty());
        assert!(tracker.is_idle());
    }

    #[test]
    fn nested_patch_change_recompiles_only_dependent_scripts() {
        let directory = TempDirectory::new();
        let format_patch = |name: &str, signal: &str| format!("patch {name} {{ output audio out; out = {signal}; }}");
        directory.write("Inner.gpo", format_patch("Inner", "Sine(100.0)"));
        directory.write("Middle.gpo", format_patch("Middle", "Inner()"));
        directory.write("Outer.gpo", format_patch("Outer", "Middle()"));
        directory.write("Other.gpo", format_patch("Other", "Sine(200.0)"));
        let dependent = directory.write("a.gaf", r#"soundobject { source hum = "Outer" -> Master; }"#);
        let independent = directory.write("b.gaf", r#"soundobject { source hum = "Other" -> Master; }"#);
        let (mut tracker, _files) = track_files(&[&dependent, &independent]);

        directory.write("Inner.gpo", format_patch("Inner", "Sine(1000.0)"));
        let [Ok((_, new))] = &poll_twice(&mut tracker)[..] else { panic!("expected one recompiled script") };
        assert_eq!(new.origin(), dependent);
    }

    #[test]
    fn temporary_files_do_not_delay_saved_script() {
        let directory = TempDirectory::new();
        let (mut tracker, _files) = track_files(&[&directory.write("a.gaf", format_script("old"))]);
        directory.write("a.gaf", format_script("updated"));
        let temporary_path = directory.write("first.tmp", "");
        assert!(tracker.poll_changes().is_empty());
        std::fs::rename(temporary_path, directory.join("second.tmp")).unwrap();
        assert!(matches!(tracker.poll_changes()[..], [Ok(_)]));
    }

    #[test]
    fn added_and_removed_takes_are_reloaded() {
        let directory = TempDirectory::new();
        let write_take = |name: &str| directory.write(&format!("steps/{name}.wav"), encode_wav_file(&[1000; 64]));
        let first_path = write_take("first");
        let path = directory.write("a.gaf", r#"soundobject { source steps = "steps/*.wav" -> Master; }"#);
        let (mut tracker, _files) = track_files(&[&path]);
        write_take("second");
        let [Ok((_, new))] = &poll_twice(&mut tracker)[..] else { panic!("expected one recompiled script") };
        assert_eq!(iter_clips(new.program()).count(), 2);
        std::fs::remove_file(first_path).unwrap();
        let [Ok((_, new))] = &poll_twice(&mut tracker)[..] else { panic!("expected one recompiled script") };
        assert_eq!(iter_clips(new.program()).count(), 1);
    }

    #[test]
    fn renamed_object_is_followed_and_removed_object_is_reported() {
        let directory = TempDirectory::new();
        let path = directory.write("a.gaf", "soundobject Door {} soundobject Bell {}");
        let (mut tracker, _files) = track_files(&[&path]);
        directory.write("a.gaf", "soundobject Bell {} soundobject Hatchway {}");
        let [Ok((old, new))] = &poll_twice(&mut tracker)[..] else { panic!("expected one recompiled script") };
        assert_eq!([old.name(), new.name()], ["Door", "Hatchway"]);

        directory.write("a.gaf", "soundobject Hatchway {}");
        let [Err(error)] = &poll_twice(&mut tracker)[..] else { panic!("expected one error") };
        assert!(error.to_string().contains("a.gaf has no sound object `Bell`"), "{error}");
    }

    #[test]
    fn dropped_file_frees_its_assets_and_dropped_mix_stays_tracked() {
        let directory = TempDirectory::new();
        directory.write("a.wav", encode_wav_file(&[1000; 64]));
        let path = directory.write("a.gaf", r#"soundobject { source a = "a.wav"; source b = "Bell"; }"#);
        let mut bank = Vec::new();
        Project::new().pack([&path], &mut bank).unwrap();
        let mix_path = directory.write("mix.gaf", "bus Music;");
        let (mut tracker, files) = track_files(&[&path, &directory.write("a.bank", bank), &mix_path]);
        let programs = files[..2].iter().map(|file| file.scripts[0].program());
        let assets: Vec<_> = programs
            .map(|program| (Arc::downgrade(iter_clips(program).next().unwrap()), Arc::downgrade(&program.plans[0])))
            .collect();
        drop(files);
        assert!(assets.iter().all(|(clip, plan)| clip.strong_count() == 0 && plan.strong_count() == 0));

        directory.write("mix.gaf", "bus Music; bus Speech;");
        assert!(matches!(poll_twice(&mut tracker)[..], [Ok(_)]));
    }

    #[test]
    fn error_is_reported_once_and_keeps_previous_version() {
        let directory = TempDirectory::new();
        let path = directory.write("a.gaf", format_script("old"));
        let (mut tracker, _files) = track_files(&[&path]);
        directory.write("a.gaf", "soundobject {");
        assert!(matches!(poll_twice(&mut tracker)[..], [Err(LoadError::Source(_))]));
        assert!(tracker.recompile_scripts(&[]).is_empty());
        assert!(tracker.diagnostics[&path].errors() > 0);
        assert_eq!(tracker.scripts().map(|script| get_variable_name(&script).to_owned()).collect::<Vec<_>>(), ["old"]);
    }

    #[test]
    fn unsaved_buffer_overrides_file_until_removed() {
        let directory = TempDirectory::new();
        let path = directory.write("a.gaf", format_script("saved"));
        let (mut tracker, _files) = track_files(&[&path]);
        let buffers = Drafts::from([(path, format_script("unsaved"))]);
        let mut loaded_versions = Vec::new();
        for (buffers, expected) in [(buffers, "unsaved"), (Drafts::new(), "saved")] {
            let [Ok((_, new))] = &tracker.set_unsaved_buffers(&buffers)[..] else { panic!("expected one change") };
            loaded_versions.push(new.clone());
            assert_eq!(get_variable_name(new), expected);
            assert!(tracker.set_unsaved_buffers(&buffers).is_empty());
        }
    }
}
