//! A scene, a script or a patch that plays while it is edited.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hearken_project::loader::{FileStamp, identity, read_file_stamp};
use hearken_project::{BUILT_IN_PATCHES, Drafts};

pub use crate::scene::Door;
use crate::scene::{Entity, EntityId, Run, RunError, RunSettings, Scene, SceneError, recognize_nearby};
use crate::{
    Diagnostics, Emission, EmitterId, EngineSettings, Hearken, Library, Percept, Position, Project, Renderer, Update,
};

/// Why a [`LiveSession`] could not be opened.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SessionError {
    /// The file, or one that it names, could not be loaded.
    #[error(transparent)]
    Scene(#[from] SceneError),
    /// The scene could not be started.
    #[error(transparent)]
    Run(#[from] RunError),
}

/// A file of the scene itself, as it was when the session opened. Only a new session reads such a file again.
struct SceneInput {
    path: PathBuf,
    stamp: FileStamp,
    unsaved_text: Option<String>,
}

/// Plays what `hearken play --watch` plays, with no end, and with an editor's unsaved buffers in place of files.
pub struct LiveSession {
    run: Run,
    doors: Vec<Door>,
    inputs: Vec<SceneInput>,
}

impl LiveSession {
    /// Opens a scene, a script, a patch or an audio file. The caller drives the renderer.
    pub fn open(
        path: &Path,
        library: &Library,
        unsaved_buffers: &Drafts,
        settings: EngineSettings,
    ) -> Result<(Self, Renderer), SessionError> {
        let mut project = Project::with_library(library.clone());
        project.set_unsaved_buffers(unsaved_buffers);
        let mut scene = Scene::load(project, path, settings.rate)?;
        scene.ensure_sound_library();
        let read_input = |path: &PathBuf| SceneInput {
            path: path.clone(),
            stamp: read_file_stamp(path),
            unsaved_text: unsaved_buffers.get(path).cloned(),
        };
        let inputs = scene.direct_inputs().iter().map(read_input).collect();
        let doors = scene.doors.clone();
        let engine = EngineSettings { seed: scene.seed.unwrap_or(settings.seed), ..settings };
        let (mut run, renderer) = Run::new(scene, RunSettings { engine, explains: true, end: None, recording: None })?;
        run.retain_sounds();
        let scripts: Vec<_> = run.objects().map(|(_, object)| object.script().clone()).collect();
        run.hearken().track_scripts(&scripts);
        Ok((Self { run, doors, inputs }, renderer))
    }

    /// Returns the running system. Do not call its `update`, since [`Self::update`] does.
    pub fn hearken(&mut self) -> &mut Hearken {
        self.run.hearken()
    }

    /// Advances the scene to the engine's time, and returns the events since the previous update. Call it once a frame.
    pub fn update(&mut self) -> Result<Update, RunError> {
        self.run.update()
    }

    /// Reloads the scripts that `unsaved_buffers` change, and those whose files were saved before the previous call. A
    /// script that no longer compiles keeps playing its previous version, and its errors are in [`Self::diagnostics`].
    pub fn reload_changes(&mut self, unsaved_buffers: &Drafts) {
        self.hearken().poll_changes(unsaved_buffers);
    }

    /// Whether the scene's file, its level or its sounds have changed since the session opened.
    pub fn is_outdated(&self, unsaved_buffers: &Drafts) -> bool {
        self.inputs.iter().any(|input| {
            read_file_stamp(&input.path) != input.stamp
                || unsaved_buffers.get(&input.path) != input.unsaved_text.as_ref()
        })
    }

    /// Iterates over the current errors and warnings of the scripts.
    pub fn diagnostics(&self) -> impl Iterator<Item = &Diagnostics> {
        self.run.get_change_tracker().into_iter().flat_map(|tracker| tracker.diagnostics.values())
    }

    /// Returns every file of the session. A built-in patch is listed by the path of the file that would override it.
    pub fn list_files(&self) -> BTreeSet<PathBuf> {
        let mut files: BTreeSet<PathBuf> = self.inputs.iter().map(|input| identity(&input.path)).collect();
        let Some(tracker) = self.run.get_change_tracker() else { return files };
        files.extend(tracker.project.files().map(identity));
        for script in tracker.scripts() {
            for plan in &script.program().plans {
                if BUILT_IN_PATCHES.iter().any(|(name, _)| *name == plan.name) {
                    files.insert(identity(script.origin()).with_file_name(format!("{}.gpo", plan.name)));
                }
            }
        }
        files
    }

    /// Returns the name and the id of each object.
    pub fn list_objects(&self) -> Vec<(String, EmitterId)> {
        self.run.objects().map(|(name, object)| (name.to_owned(), object.id())).collect()
    }

    /// Returns the scene's name for an object or a sound.
    pub fn get_emitter_name(&self, emitter: EmitterId) -> Option<&Arc<str>> {
        self.run.names().emitters.get(&emitter)
    }

    /// Returns the scene's doors.
    pub fn doors(&self) -> &[Door] {
        &self.doors
    }

    /// Returns everything that has a position.
    pub fn list_entities(&mut self) -> Vec<Entity> {
        self.run.list_entities()
    }

    /// Replaces an entity's route with a fixed position.
    pub fn move_entity(&mut self, entity: EntityId, position: Position) {
        self.run.move_entity(entity, position);
    }

    /// Starts one of the scene's sounds again, unless it is a noise, which never ends.
    pub fn restart_sound(&mut self, sound: EmitterId) -> Result<(), RunError> {
        self.run.restart_sound(sound)
    }

    /// Returns the percept of `emission` at 1 m in silence, which is the reference of [`Grade::of`](super::Grade::of).
    pub fn recognize_nearby(&mut self, emission: &Emission) -> Option<Percept> {
        recognize_nearby(self.run.get_library(), emission)
    }
}
