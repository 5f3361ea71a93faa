//! A running scene: a client of `Hearken` that does each frame what a game's loop would do.

mod entities;
mod one_shots;
mod setup;

use std::collections::HashMap;
use std::path::PathBuf;

pub use entities::{Entity, EntityId};
use one_shots::OneShots;

use super::door_animation::DoorAnimations;
use super::names::NameTable;
use super::{Record, Trajectory};
use crate::{
    EmitterId, Engine, EngineError, EngineSettings, Event, Frame, Hearken, ListenerId, LoadError, News, NotFinite,
    SampleRate, SoundLibrary, SoundObject, Update, UpdateError,
};

/// Voices that are silent for this long, which is the longest delay line, have finished.
const SILENCE_TIMEOUT_SECONDS: f64 = 10.0;

/// The settings of a run that the scene's file does not decide.
pub struct RunSettings {
    pub engine: EngineSettings,
    /// Whether hearing reports an arrival for each sound at each listener.
    pub explains: bool,
    /// The first frame that is not part of the run.
    pub end: Option<Frame>,
    /// The file in which the run's commands are recorded.
    pub recording: Option<PathBuf>,
}

/// Why a scene could not be started or continued.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RunError {
    /// A thread or the recording could not be created.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// The engine rejected an object or a listener.
    #[error(transparent)]
    Engine(#[from] EngineError),
    /// The audio file of a sound could not be loaded.
    #[error(transparent)]
    Load(#[from] LoadError),
    /// A route leads to a position that is not finite.
    #[error(transparent)]
    NotFinite(#[from] NotFinite),
    /// A command was rejected, or the recording could not be written.
    #[error(transparent)]
    Update(#[from] UpdateError),
}

/// The results of one step, in the scene's names.
pub struct StepOutput {
    pub records: Vec<Record>,
    /// The errors of scripts that could not be reloaded. Their previous versions keep playing.
    pub reload_errors: Vec<UpdateError>,
}

struct RunningObject {
    handle: SoundObject,
    route: Option<Trajectory>,
}

pub struct Run {
    hearken: Hearken,
    settings: RunSettings,
    player: Option<Trajectory>,
    camera: Option<Trajectory>,
    objects: Vec<RunningObject>,
    /// The listeners that follow a route of their own.
    moving_listeners: Vec<(ListenerId, Trajectory)>,
    attached_listeners: HashMap<ListenerId, EmitterId>,
    one_shots: OneShots,
    door_animations: DoorAnimations,
    names: NameTable,
    is_static: bool,
    /// The total time for which the world's clock has been paused. Routes, doors and listeners exclude it.
    paused_frames: u64,
}

impl Run {
    pub fn hearken(&mut self) -> &mut Hearken {
        &mut self.hearken
    }

    pub fn get_change_tracker(&self) -> Option<&hearken_project::change_tracker::ChangeTracker> {
        self.hearken.get_change_tracker()
    }

    pub fn engine(&mut self) -> &mut Engine {
        self.hearken.engine()
    }

    /// Reloads the scripts of the scene's objects whenever their files are saved.
    pub fn watch_scripts(&mut self) -> std::io::Result<()> {
        self.hearken.watch_scripts(self.objects.iter().map(|object| object.handle.script()))
    }

    pub fn names(&self) -> &NameTable {
        &self.names
    }

    /// Converts a frame of the engine to the time of the world's clock.
    fn to_world_seconds(&self, frame: Frame) -> f64 {
        self.rate().seconds(Frame(frame.0.saturating_sub(self.paused_frames)))
    }

    fn get_world_seconds(&mut self) -> f64 {
        let now = self.engine().now();
        self.to_world_seconds(now)
    }

    pub fn get_library(&mut self) -> SoundLibrary {
        self.hearken.hearing().library().clone().into()
    }

    /// Iterates over the scene's objects, with their names.
    pub fn objects(&self) -> impl ExactSizeIterator<Item = (&str, &SoundObject)> {
        self.objects.iter().map(|object| (&*self.names.emitters[&object.handle.id()], &object.handle))
    }

    pub fn rate(&self) -> SampleRate {
        self.settings.engine.rate
    }

    pub fn end(&self) -> Option<Frame> {
        self.settings.end
    }

    /// Whether nothing has a position, so that the audio does not depend on how often [`Self::step`] is called.
    pub fn is_static(&self) -> bool {
        self.is_static
    }

    /// Whether the audio is silent, and no script or sound is pending.
    pub fn is_finished(&mut self) -> bool {
        let timeout_frames = self.rate().frames(SILENCE_TIMEOUT_SECONDS);
        let engine = self.hearken.engine();
        let required_silence = if engine.voice_count() == 0 { 0 } else { timeout_frames };
        let is_silent = engine.idle_since().plus(required_silence) < engine.now();
        is_silent && !self.one_shots.has_pending() && self.hearken.hearing().is_idle()
    }

    /// Moves everything that has a route or an animation to its state at `seconds`.
    fn move_entities(&mut self, seconds: f64) -> Result<(), NotFinite> {
        let hearken = &mut self.hearken;
        if let Some(route) = &self.camera {
            hearken.set_camera(Some(route.get_pose(seconds)));
        }
        if let Some(route) = &self.player {
            let (position, facing) = route.get_pose(seconds);
            hearken.set_player(position, facing);
        }
        for RunningObject { handle, route } in &self.objects {
            let Some(route) = route else { continue };
            let (position, facing) = route.get_pose(seconds);
            hearken.place(handle, position);
            hearken.turn(handle, facing);
            hearken.set_height(handle, route.height);
        }
        self.one_shots.move_sounds(hearken, seconds)?;
        for (id, route) in &self.moving_listeners {
            let (position, facing) = route.get_pose(seconds);
            hearken.move_listener(*id, position, facing);
        }
        let level = hearken.hearing().level();
        let get_openness = |door| level.and_then(|level| level.door(door)).unwrap_or(0.0);
        for (door, openness) in self.door_animations.advance(seconds, get_openness) {
            hearken.set_door(door, openness);
        }
        Ok(())
    }

    /// Advances the scene to the engine's time, and returns the events since the previous update.
    pub fn update(&mut self) -> Result<Update, RunError> {
        let now = self.engine().now();
        self.prune_moving_sounds(self.to_world_seconds(now));
        self.move_entities(self.to_world_seconds(now))?;
        self.start_due_sounds(now)?;
        let update = self.hearken.update(0.0);
        let (_, world_frame) = self.engine().dry_sound();
        self.paused_frames = now.0.saturating_sub(world_frame.0);
        Ok(update)
    }

    /// Calls [`Self::update`], and converts its events to log records.
    pub fn step(&mut self) -> Result<StepOutput, RunError> {
        let update = self.update()?;
        self.convert_update(update)
    }

    /// Ends the run at the frame `end`, and returns the final percepts of the sounds that are still propagating.
    pub fn finish(&mut self, end: Frame) -> Result<Vec<Record>, RunError> {
        let update = self.hearken.finish(self.to_world_seconds(end));
        self.settings.end = Some(end);
        Ok(self.convert_update(update)?.records)
    }

    fn convert_update(&self, update: Update) -> Result<StepOutput, RunError> {
        let mut output = StepOutput { records: Vec::new(), reload_errors: Vec::new() };
        for event in update.into_events() {
            match event {
                Event::Report(report) if self.settings.end.is_some_and(|end| report.frame >= end) => {}
                Event::Report(report) => output.records.extend(self.names.convert_report(report, self.rate())),
                Event::News(news) => output.records.extend(self.convert_news(news)),
                Event::Error(error @ (UpdateError::Load(_) | UpdateError::Reload(_))) => {
                    output.reload_errors.push(error)
                }
                Event::Error(error) => return Err(error.into()),
            }
        }
        Ok(output)
    }

    fn convert_news(&self, news: News) -> Option<Record> {
        let Record { seconds: world_seconds, kind } = self.names.convert_news(news)?;
        let seconds = world_seconds + self.rate().seconds(Frame(self.paused_frames));
        let last_seconds = self.end().map_or(f64::INFINITY, |end| self.rate().seconds(Frame(end.0.saturating_sub(1))));
        Record { seconds, kind }.clip_to_end(last_seconds)
    }
}
