//! Scenes: TOML files that simulate a game, by placing objects and listeners in a level and scheduling cues.

mod build;
mod built_in;
mod cues;
mod door_animation;
mod error;
mod log;
mod names;
mod run;
mod schema;
mod snapshot;
mod time;
mod trajectory;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use hearken_acoustics::{Body, DoorId, Shape};
use hearken_core::text::text_file::{self, lowercase_extension};

pub use built_in::DEMOS;
pub use cues::{CueError, CueKind, TimedCue};
use door_animation::DoorAnimations;
pub use error::SceneError;
pub use log::{LogWriter, PerceptRecord, Record, RecordKind};
pub use names::NameTable;
pub use run::{Entity, EntityId, Run, RunError, RunSettings};
pub use snapshot::{Grade, SceneSnapshot, recognize_nearby};
pub use time::Time;
use trajectory::Trajectory;

use crate::world::PropagationModel;
use crate::{
    Cue, Decibels, Diagnostics, Frame, Level, Listener, Packets, Position, Project, Relation, SampleRate, Script,
    SoundLibrary,
};

const MAX_FILE_BYTES: u64 = 16 << 20;

struct SceneObject {
    name: String,
    script: Script,
    group: Option<Arc<str>>,
    /// `None` for an object with no position.
    route: Option<Trajectory>,
    cues: Vec<(Frame, Cue)>,
}

/// A single emission with no script.
#[derive(Clone)]
struct OneShot {
    name: String,
    frame: Frame,
    /// Its time is relative to `frame`.
    route: Trajectory,
    group: Option<Arc<str>>,
    tag: Option<Arc<str>>,
    level: Decibels,
    packets: Packets,
    /// The audio file that is mixed for the player.
    file: Option<PathBuf>,
    is_noise: bool,
}

struct SceneListener {
    name: String,
    listener: Listener,
    route: Trajectory,
    /// The index of the object that the listener is attached to.
    object: Option<usize>,
    /// The listener's relation to each object or sound, by name.
    relations: Vec<(String, Relation)>,
}

/// A door of a scene.
#[derive(Clone, Debug)]
pub struct Door {
    /// The name in the scene's file.
    pub name: String,
    /// The id in the level.
    pub id: DoorId,
    /// The two endpoints.
    pub ends: [Position; 2],
}

/// A validated scene, with every file that it references loaded.
pub struct Scene {
    project: Project,
    rate: SampleRate,
    pub duration: Option<Time>,
    pub seed: Option<u64>,
    /// The limiter's ceiling, in dBTP.
    pub ceiling: Option<Decibels>,
    /// The compiler's warnings for each script file.
    pub warnings: Vec<Diagnostics>,
    /// The input files that `project` did not load.
    direct_inputs: Vec<PathBuf>,
    pub level: Option<Level>,
    pub doors: Vec<Door>,
    pub propagation: PropagationModel,
    library: Option<SoundLibrary>,
    ambient: Option<Decibels>,
    player: Option<Trajectory>,
    camera: Option<Trajectory>,
    objects: Vec<SceneObject>,
    one_shots: Vec<OneShot>,
    listeners: Vec<SceneListener>,
    door_animations: DoorAnimations,
    ambient_areas: Vec<(Shape, Decibels)>,
    pub bodies: Vec<Body>,
}

impl Scene {
    fn new(project: Project, rate: SampleRate) -> Self {
        Self {
            project,
            rate,
            duration: None,
            seed: None,
            ceiling: None,
            warnings: Vec::new(),
            direct_inputs: Vec::new(),
            level: None,
            doors: Vec::new(),
            propagation: PropagationModel::default(),
            library: None,
            ambient: None,
            player: None,
            camera: None,
            objects: Vec::new(),
            one_shots: Vec::new(),
            listeners: Vec::new(),
            door_animations: DoorAnimations::default(),
            ambient_areas: Vec::new(),
            bodies: Vec::new(),
        }
    }

    /// Loads a scene file. A script, a bank, a patch or an audio file becomes a scene that plays it with no position.
    pub fn load(project: Project, path: &Path, rate: SampleRate) -> Result<Self, SceneError> {
        let scene = Self::new(project, rate);
        if lowercase_extension(path) == "toml" { scene.load_toml(path) } else { scene.load_scripts(path) }
    }

    fn load_toml(mut self, path: &Path) -> Result<Self, SceneError> {
        let text = match self.project.get_unsaved_buffer(path) {
            Some(text) => text.to_owned(),
            None => text_file::read(path, MAX_FILE_BYTES)
                .map_err(|source| SceneError::Read { path: path.to_owned(), source })?,
        };
        self.direct_inputs.push(path.to_owned());
        build::build_scene(self, path, &text, &[])
    }

    fn load_scripts(mut self, path: &Path) -> Result<Self, SceneError> {
        let compiled = self.project.open(path)?;
        if compiled.scripts.is_empty() {
            return Err(SceneError::NoSoundObject { path: path.to_owned() });
        }
        for script in compiled.scripts {
            let name = script.name().to_owned();
            self.objects.push(SceneObject { name, script, group: None, route: None, cues: Vec::new() });
        }
        self.warnings.push(compiled.warnings);
        Ok(self)
    }

    /// Selects the built-in sound library if the scene has listeners and names no library, even if it has no audio.
    pub fn ensure_sound_library(&mut self) {
        if !self.listeners.is_empty() {
            self.library.get_or_insert_with(SoundLibrary::built_in);
        }
    }

    /// Returns the input files that the project did not load: the scene's file, its level, sounds and sound library.
    pub fn direct_inputs(&self) -> &[PathBuf] {
        &self.direct_inputs
    }

    /// Iterates over all input files.
    pub fn iter_inputs(&self) -> impl Iterator<Item = &Path> {
        self.direct_inputs.iter().map(PathBuf::as_path).chain(self.project.files())
    }
}
