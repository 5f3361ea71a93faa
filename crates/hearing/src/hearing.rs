//! The public interface: listeners, emitters, the level and the clock.

use std::sync::Arc;
use std::time::{Duration, Instant};

use hearken_acoustics::{Body, Level, Paths, Propagation, Shape, Way};
use hearken_core::decibels::Decibels;
use hearken_core::percepts::{Arrival, Percept, Track};
use hearken_core::profile::Profile;
use hearken_core::time::{Frame, SampleRate};
use hearken_core::types::{DryBlock, Emission, EmissionId, EmitterId, Identity, ListenerId, NotFinite, Position};

use crate::active_sounds::ActiveSounds;
use crate::ambience::{Ambience, AreaId};
use crate::context::HearingContext;
use crate::emitters::Emitters;
use crate::journal::{BorrowedState, HearingCommand, Journal, RecordedBlock};
use crate::listener::Listener;
use crate::listener_state::ListenerState;
use crate::listener_table::ListenerTable;
use crate::path_tracer::PathTracer;
use crate::profiler::{Stage, StageProfiler};
use crate::recognized_sources::RecognizedSources;
use crate::salience::Stimulus;
use crate::scheduler::{Deadline, Schedule};
use crate::sound::Sound;
use crate::sound_library::{IntoSharedLibrary, TemplateLibrary};
use crate::source_signal::SourceSignal;
use crate::units::{seconds_to_step, steps_to_seconds};

/// A packet is complete this many steps after its own step, because its analysis window extends past the packet and
/// a sound can start in the middle of a step.
const LATENCY_STEPS: u64 = 2;
/// Maximum number of steps (half a second) by which a time budget can delay the simulation.
const MAX_BACKLOG_STEPS: u64 = 25;

/// The initial configuration of a [`Hearing`].
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Settings {
    /// The level of the background noise, which is divided evenly between the bands.
    pub ambient: Decibels,
    /// The random seed. The same seed and the same sounds give the same percepts.
    pub seed: u64,
    /// Whether to report an [`Arrival`] for each sound at each listener.
    pub explains: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self { ambient: Decibels(30.0), seed: 1, explains: false }
    }
}

/// An event that [`Hearing`] reports.
#[doc(alias = "HearingEvent", alias = "Event")]
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub enum News {
    /// A sound was emitted. It is reported when its first second, or the complete sound, has ended, so its first
    /// percepts can precede it.
    Emission(Emission),
    /// A listener noticed a sound, revised its estimate, or heard the sound end.
    Percept(Percept),
    /// The reason why a listener did or did not notice a sound.
    Arrival(Arrival),
}

/// The perception simulation of one level: its listeners, its emitters and the sounds that are propagating.
pub struct Hearing {
    pub(crate) context: HearingContext,
    pub(crate) propagation: Box<dyn Propagation>,
    /// Occluders other than the listeners' bodies.
    pub(crate) bodies: Vec<Body>,
    pub(crate) listeners: ListenerTable,
    pub(crate) emitters: Emitters,
    pub(crate) sounds: ActiveSounds,
    pub(crate) schedule: Schedule,
    /// The events of a level change, which the next update returns.
    pending_events: Vec<News>,
    /// `None` while calls are not recorded. Each public method records its command before it changes any state.
    pub(crate) journal: Option<Journal>,
}

impl Hearing {
    /// Creates a free field with no listeners. The propagation model is [`Paths`].
    pub fn new(settings: Settings, library: impl IntoSharedLibrary) -> Self {
        Self {
            context: HearingContext {
                step: 0,
                seed: settings.seed,
                reports_arrivals: settings.explains,
                ambience: Ambience::new(settings.ambient),
                library: library.into_shared(),
                level: None,
                filters: Vec::new(),
                profiler: StageProfiler::default(),
            },
            propagation: Box::new(Paths::default()),
            bodies: Vec::new(),
            listeners: ListenerTable::default(),
            emitters: Emitters::default(),
            sounds: ActiveSounds::default(),
            schedule: Schedule::default(),
            pending_events: Vec::new(),
            journal: None,
        }
    }

    /// Returns the library of reference sounds that listeners recognize.
    pub fn library(&self) -> &Arc<TemplateLibrary> {
        &self.context.library
    }

    /// Returns the level, or `None` for a free field.
    pub fn level(&self) -> Option<&Level> {
        self.context.level.as_ref()
    }

    /// Replaces the level. Propagating sounds, bodies, ambient areas and the listeners' memories are dropped. The
    /// next [`Self::advance`] returns the final percept of each noticed sound. Listeners and emitters are kept.
    #[doc(alias = "set_level")]
    pub fn change_level(&mut self, level: Option<Level>) {
        self.record(|| HearingCommand::ChangeLevel(level.clone().map(Box::new)));
        // The final percepts have the time of the last step that ran.
        let next_step = self.context.step;
        self.context.step = next_step.saturating_sub(self.schedule.unfinished_step.is_none().into());
        for state in self.listeners.iter_mut() {
            state.end_noticed_sounds(&self.sounds, &self.context, &mut self.pending_events);
        }
        self.context.step = next_step;
        if let Some(level) = &level {
            level.survey();
        }
        self.context.level = level;
        self.schedule.unfinished_step = None;
        self.sounds.remove_where(|_| true);
        self.bodies.clear();
        self.context.ambience.clear_areas();
        self.emitters.reset_segmentation();
        for state in self.listeners.iter_mut() {
            *state = ListenerState::new(state.memory.id, state.memory.listener.clone());
        }
    }

    /// Replaces the library of reference sounds.
    pub fn set_library(&mut self, library: impl IntoSharedLibrary) {
        let library = library.into_shared();
        self.record(|| HearingCommand::SetLibrary(library.to_stored()));
        self.context.library = library;
        // Search caches and recognized sources hold template indices of the previous library.
        for sound in self.sounds.iter_mut() {
            sound.signal.search_cache.take();
        }
        for state in self.listeners.iter_mut() {
            state.memory.recognized_sources = RecognizedSources::default();
        }
    }

    /// Returns the level for editing. The paths of all propagating sounds are traced again.
    pub fn level_mut(&mut self) -> &mut Option<Level> {
        self.record_borrow(BorrowedState::Level);
        self.sounds.invalidate_paths();
        &mut self.context.level
    }

    /// Replaces the propagation model.
    pub fn set_propagation(&mut self, model: Box<dyn Propagation>) {
        self.record(|| HearingCommand::Unrecordable("set_propagation".to_owned()));
        self.sounds.invalidate_paths();
        self.propagation = model;
    }

    /// Returns the occluders that absorb sound between sources and listeners, other than the listeners' own bodies.
    pub fn bodies_mut(&mut self) -> &mut Vec<Body> {
        self.record_borrow(BorrowedState::Bodies);
        &mut self.bodies
    }

    /// Sets the level of the background noise outside all ambient areas.
    pub fn set_ambient(&mut self, level: Decibels) {
        self.record(|| HearingCommand::SetAmbient(level));
        self.context.ambience.set_default_level(level);
    }

    /// Adds an area with its own background noise level. Where areas overlap, the most recently added one applies.
    pub fn add_ambient(&mut self, area: Shape, level: Decibels) -> AreaId {
        self.record(|| HearingCommand::AddAmbient(area.clone(), level));
        self.context.ambience.add_area(area, level)
    }

    /// Removes an area that [`Self::add_ambient`] added.
    pub fn remove_ambient(&mut self, area: AreaId) {
        self.record(|| HearingCommand::RemoveAmbient(area));
        self.context.ambience.remove_area(area);
    }

    /// Appends a salience filter, which runs after the listener's built-in filters. It receives the current salience
    /// and returns the new salience.
    pub fn add_filter(&mut self, filter: impl Fn(&Stimulus<'_>, f64) -> f64 + Send + 'static) {
        self.record(|| HearingCommand::Unrecordable("add_filter".to_owned()));
        self.context.filters.push(Box::new(filter));
    }

    /// Returns the propagation path from `source` to each target within `max_distance` metres, with the target's
    /// index. Bodies are ignored.
    ///
    /// `height_difference` maps a target's index to its height above or below the source, in metres.
    pub fn trace(
        &mut self,
        source: Position,
        max_distance: f64,
        targets: &[Position],
        height_difference: impl Fn(usize) -> f64,
    ) -> Vec<(usize, Way)> {
        let paths = self.propagation.trace(self.context.level.as_ref().into(), source, max_distance, targets);
        paths
            .into_iter()
            .map(|(index, path)| (index, self.propagation.raised(path, height_difference(index))))
            .collect()
    }

    /// Adds a listener.
    pub fn add_listener(&mut self, listener: Listener) -> ListenerId {
        self.record(|| HearingCommand::AddListener(Box::new(listener.clone())));
        self.listeners.insert(listener)
    }

    /// Returns a listener for moving or editing, or `None` if it was removed.
    #[doc(alias = "listener_mut")]
    pub fn listener(&mut self, id: ListenerId) -> Option<&mut Listener> {
        self.record_borrow(BorrowedState::Listener(id));
        self.listeners.get_mut(id).map(|state| &mut state.memory.listener)
    }

    /// Removes a listener, which reports no further percepts.
    pub fn remove_listener(&mut self, id: ListenerId) -> Option<Listener> {
        self.record(|| HearingCommand::RemoveListener(id));
        self.listeners.remove(id).map(|state| state.into_listener(&self.sounds))
    }

    /// Returns a listener's current track of each emitter that it has heard in the last ten seconds.
    pub fn tracks(&self, listener: ListenerId) -> impl Iterator<Item = (EmitterId, Track)> {
        let time = self.context.step_end_seconds();
        self.listeners.get(listener).into_iter().flat_map(move |state| state.memory.trackers.predict_all(time))
    }

    /// Sets an emitter's position. Its sounds move with it, and [`Self::feed`] accepts its dry blocks from now on.
    #[doc(alias = "set_position")]
    pub fn place(&mut self, emitter: EmitterId, position: Position) -> Result<(), NotFinite> {
        NotFinite::check(position.to_array())?;
        self.record(|| HearingCommand::Place(emitter, position));
        self.emitters.set_position(emitter, position);
        Ok(())
    }

    /// Stores the position of an emitter that only the player hears. It has no effect on listeners: only
    /// `emitter_position` reads it, until the next [`Self::place`] or [`Self::remove_emitter`].
    #[doc(hidden)]
    pub fn place_for_player(&mut self, emitter: EmitterId, position: Position) -> Result<(), NotFinite> {
        NotFinite::check(position.to_array())?;
        self.record(|| HearingCommand::PlaceForPlayer(emitter, position));
        self.emitters.set_player_only_position(emitter, position);
        Ok(())
    }

    /// Returns the position last passed to [`Self::place`] or `place_for_player`, or `None` if the emitter was never
    /// placed or was removed.
    #[doc(hidden)]
    pub fn emitter_position(&self, emitter: EmitterId) -> Option<Position> {
        self.emitters.position(emitter)
    }

    /// Returns an emitter's height in metres, which is 0 if it was never set or the emitter was removed.
    #[doc(hidden)]
    pub fn emitter_height(&self, emitter: EmitterId) -> f64 {
        self.emitters.height(emitter)
    }

    /// Sets an emitter's height above the ground, in metres.
    pub fn set_height(&mut self, emitter: EmitterId, height: f64) -> Result<(), NotFinite> {
        NotFinite::check([height])?;
        self.record(|| HearingCommand::SetHeight(emitter, height));
        self.emitters.get_or_insert(emitter).height = height;
        Ok(())
    }

    /// Sets the owner and group of the sounds that an emitter starts from now on.
    #[doc(alias = "set_identity")]
    pub fn identify(&mut self, emitter: EmitterId, identity: Identity) {
        self.record(|| HearingCommand::Identify(emitter, identity.clone()));
        self.emitters.get_or_insert(emitter).identity = identity;
    }

    /// Removes an emitter and stops its looping noise. Sound that it has already emitted continues to propagate.
    pub fn remove_emitter(&mut self, emitter: EmitterId) {
        self.record(|| HearingCommand::RemoveEmitter(emitter));
        self.emitters.remove(emitter);
        self.sounds.stop_noise(emitter);
    }

    /// Emits a sound at `time` seconds, or as soon as possible if that time has passed.
    pub fn emit(&mut self, time: f64, sound: Sound) -> Result<EmissionId, NotFinite> {
        NotFinite::check([sound.position.x, sound.position.y, sound.height, time])?;
        self.record(|| HearingCommand::Emit(time, Box::new(sound.clone())));
        let earliest_step = self.schedule.target_step.max(self.context.step);
        let time = time.max(steps_to_seconds(earliest_step));
        let (id, _) = self.sounds.insert(|id| SourceSignal::from_sound(id, time, sound));
        Ok(id)
    }

    /// Analyses the dry audio of placed emitters. `blocks` must contain all of their audio up to the frame `until`.
    pub fn feed(&mut self, blocks: &[DryBlock], until: Frame, rate: SampleRate) {
        self.record(|| HearingCommand::Feed(blocks.iter().map(RecordedBlock::from).collect(), until, rate));
        self.context.profiler.measure(Stage::Analysis, || self.emitters.feed(blocks, until, rate, &mut self.sounds));
    }

    /// Limits the wall-clock time of each [`Self::advance`]. The percepts are the same, but work that exceeds the
    /// budget is deferred: within each 20 ms step, the quietest sounds and the listeners with the least salient
    /// sounds come last.
    ///
    /// A call can exceed the budget by the time that it takes to propagate one sound. The budget is also exceeded
    /// as far as necessary to keep the delay within half a second. It is ignored while a recording is made.
    pub fn set_budget(&mut self, budget: Option<Duration>) {
        if self.journal.is_none() {
            self.schedule.budget = budget;
        }
    }

    /// Returns the delay that the budget has caused, in seconds.
    #[doc(alias = "backlog")]
    pub fn lateness(&self) -> f64 {
        steps_to_seconds(self.schedule.target_step.saturating_sub(self.context.step))
    }

    /// Enables or disables timing of the processing stages.
    pub fn set_profiling(&mut self, is_enabled: bool) {
        self.context.profiler.is_enabled = is_enabled;
    }

    /// Returns the time spent since profiling was enabled or since the previous call, and resets the counters.
    pub fn take_profile(&mut self) -> Profile {
        self.context.profiler.take_profile()
    }

    /// Runs the simulation up to `time` seconds, less a latency of 40 to 60 ms, and returns the events.
    pub fn advance(&mut self, time: f64) -> Vec<News> {
        self.record(|| HearingCommand::Advance(time));
        let budget = self.schedule.budget.filter(|_| self.journal.is_none());
        let deadline = budget.and_then(|budget| Instant::now().checked_add(budget));

        self.emitters.update(time);
        for state in self.listeners.iter_mut() {
            state.memory.motion.observe(state.memory.listener.position, time);
        }

        let target_step = self.schedule.target_step.max(seconds_to_step(time).saturating_sub(LATENCY_STEPS));
        self.schedule.target_step = target_step;
        let mut events = std::mem::take(&mut self.pending_events);
        self.run_until(target_step.saturating_sub(MAX_BACKLOG_STEPS), Deadline::new(None), &mut events);
        self.run_until(target_step, Deadline::new(deadline), &mut events);
        self.context.profiler.end_update();
        events
    }

    /// Runs the simulation up to `time` seconds and ends every sound there, so that each noticed sound has its final
    /// percept.
    pub fn finish(&mut self, time: f64) -> Vec<News> {
        self.record(|| HearingCommand::Finish(time));
        self.emitters.flush(&mut self.sounds);
        let mut events = std::mem::take(&mut self.pending_events);
        self.run_until(seconds_to_step(time).max(self.schedule.target_step), Deadline::new(None), &mut events);

        // The final events have the time of the last step that ran.
        let next_step = self.context.step;
        self.context.step = next_step.saturating_sub(1);
        for state in self.listeners.iter_mut() {
            state.finalize_receptions(&self.sounds, &self.context, &mut events);
        }
        let mut tracer = PathTracer::new(&self.context, &mut *self.propagation, &self.bodies);
        for sound in &mut self.sounds.remove_where(|_| true) {
            if sound.signal.emission.time < time {
                sound.finalize(&mut tracer, &self.listeners, &mut events);
            }
        }
        self.context.step = next_step;
        self.context.profiler.end_update();
        events
    }

    /// Returns whether no sound other than looping noise is propagating.
    pub fn is_idle(&self) -> bool {
        self.sounds.iter().all(|sound| sound.signal.is_noise())
    }
}

#[cfg(test)]
mod tests;
