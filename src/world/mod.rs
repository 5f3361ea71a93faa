//! Connects an engine to the hearing of a level.

mod command;
mod event;
mod hearing_worker;
mod source_motion;
mod spatialization;

use std::collections::BTreeMap;

use hearken_acoustics::{DoorId, Level};
use hearken_core::decibels::Decibels;
use hearken_core::profile::Profile;
use hearken_core::types::{Degrees, EmitterId, Identity, ListenerId, NotFinite, Position};
use hearken_engine::{Engine, Happening, IntoEmitterId, Perspective};
use hearken_hearing::{Hearing, Listener, News, Relation};

#[cfg(feature = "cli")]
pub use command::PropagationModel;
pub use command::{CommandError, WorldCommand};
pub use event::{Event, Update, UpdateError};
use hearing_worker::{HearingWorker, Job};
use source_motion::PathEnds;
use spatialization::{MAX_DISTANCE_METRES, Pose, compute_perspective};

/// Who hears an object.
#[derive(Clone, Copy, PartialEq)]
enum Audience {
    PlayerAndListeners,
    Player,
}

/// The player's view of an object that has a position. `Hearing` owns the position and the height.
struct Placement {
    audience: Audience,
    facing: Degrees,
    /// The listener that is attached to the object.
    listener: Option<ListenerId>,
    /// The perspective that was last sent to the engine.
    perspective: Option<Perspective>,
    /// The positions for which `perspective` was computed.
    path_ends: Option<PathEnds>,
    /// Whether the perspective must be computed again at the next update.
    is_dirty: bool,
}

/// Sound objects in a level, heard both by the player and by the level's listeners.
pub struct World {
    engine: Engine,
    hearing: HearingWorker,
    player: Option<Pose>,
    camera: Option<Pose>,
    player_height: f64,
    placements: BTreeMap<EmitterId, Placement>,
    /// The directions of the objects that were turned before they had a position.
    initial_facings: BTreeMap<EmitterId, Degrees>,
    /// The object of each listener that is attached to one.
    attached_listeners: BTreeMap<ListenerId, EmitterId>,
}

impl World {
    /// Creates a world. Until the player has a position, all objects play centred and at full level.
    pub fn new(engine: Engine, hearing: Hearing) -> Self {
        Self {
            engine,
            hearing: HearingWorker::new(hearing),
            player: None,
            camera: None,
            player_height: 0.0,
            placements: BTreeMap::new(),
            initial_facings: BTreeMap::new(),
            attached_listeners: BTreeMap::new(),
        }
    }

    /// Returns the engine, to create objects. Do not call its `update`, since [`Self::update`] does.
    pub fn engine(&mut self) -> &mut Engine {
        &mut self.engine
    }

    /// Returns the hearing, to add and move listeners. Blocks until the worker thread, if any, has finished its update.
    pub fn hearing(&mut self) -> &mut Hearing {
        self.hearing.get_mut()
    }

    /// Starts or stops timing objects, patches and the stages of hearing.
    pub fn set_profiling(&mut self, is_on: bool) {
        self.engine.set_profiling(is_on);
        self.hearing().set_profiling(is_on);
    }

    /// Returns the CPU time that was used since profiling began, or since the previous call.
    pub fn take_profile(&mut self) -> Profile {
        self.engine.take_profile().with(self.hearing().take_profile())
    }

    /// Runs hearing on a worker thread between updates, which delays its results by one update.
    pub fn hear_on_worker(&mut self) -> std::io::Result<()> {
        self.hearing.spawn_thread()
    }

    /// Replaces the level, as [`Hearing::change_level`] does. Objects keep playing. `None` is free field.
    pub fn set_level(&mut self, level: Option<Level>) {
        self.hearing().change_level(level);
        self.invalidate_perspectives();
    }

    /// Edits the level, for example with [`Level::build`] or [`Level::demolish`]. Returns `None` if there is no level.
    pub fn edit_level<T>(&mut self, edit: impl FnOnce(&mut Level) -> T) -> Option<T> {
        self.invalidate_perspectives();
        self.hearing().level_mut().as_mut().map(edit)
    }

    /// Opens or closes one of the level's doors, as [`Level::set_door`] does.
    pub fn set_door(&mut self, door: DoorId, openness: impl Into<f64>) {
        self.edit_level(|level| level.set_door(door, openness));
    }

    /// Sets the position and the direction of the player, for whom the audio is mixed. Listeners are not affected.
    pub fn set_player(&mut self, position: Position, facing: Degrees) -> Result<(), NotFinite> {
        let player = Some(Pose::new(position, facing)?);
        if self.player != player {
            self.player = player;
            self.invalidate_perspectives();
        }
        Ok(())
    }

    /// Sets the height of the player's ears above the ground, in metres.
    pub fn set_player_height(&mut self, height: f64) -> Result<(), NotFinite> {
        NotFinite::check([height])?;
        if self.player_height != height {
            self.player_height = height;
            self.invalidate_perspectives();
        }
        Ok(())
    }

    /// Makes panning follow a camera, while distance and occlusion are still measured from the player.
    pub fn set_camera(&mut self, camera: Option<(Position, Degrees)>) -> Result<(), NotFinite> {
        let camera = camera.map(|(position, facing)| Pose::new(position, facing)).transpose()?;
        if self.camera != camera {
            self.camera = camera;
            self.invalidate_perspectives();
        }
        Ok(())
    }

    /// Sets the position of an object. Listeners hear the object from then on.
    #[doc(alias = "set_position")]
    pub fn place(&mut self, object: impl IntoEmitterId, position: Position) -> Result<(), NotFinite> {
        self.set_position(object.into_emitter_id(), position, Audience::PlayerAndListeners)
    }

    /// Sets the position of an object that only the player hears. It need not be synthesized while it is inaudible.
    pub fn place_for_player(&mut self, object: impl IntoEmitterId, position: Position) -> Result<(), NotFinite> {
        self.set_position(object.into_emitter_id(), position, Audience::Player)
    }

    fn set_position(&mut self, object: EmitterId, position: Position, audience: Audience) -> Result<(), NotFinite> {
        let hearing = self.hearing.get_mut();
        let has_moved = hearing.emitter_position(object) != Some(position);
        match audience {
            Audience::PlayerAndListeners => hearing.place(object, position)?,
            Audience::Player => hearing.place_for_player(object, position)?,
        }
        let placement = self.placements.entry(object).or_insert_with(|| {
            let facing = self.initial_facings.remove(&object).unwrap_or(Degrees(0.0));
            Placement { audience, facing, listener: None, perspective: None, path_ends: None, is_dirty: true }
        });
        placement.is_dirty |= has_moved || placement.audience != audience;
        placement.audience = audience;
        Ok(())
    }

    /// Sets the direction of an object, which orients its directivity cones once it has a position.
    #[doc(alias = "set_facing")]
    pub fn turn(&mut self, object: impl IntoEmitterId, facing: Degrees) -> Result<(), NotFinite> {
        NotFinite::check([facing.0])?;
        let object = object.into_emitter_id();
        if let Some(placement) = self.placements.get_mut(&object) {
            placement.is_dirty |= placement.facing != facing;
            placement.facing = facing;
        } else {
            self.initial_facings.insert(object, facing);
        }
        Ok(())
    }

    /// Sets the height of an object above the ground, in metres. It applies once the object has a position.
    pub fn set_height(&mut self, object: impl IntoEmitterId, height: f64) -> Result<(), NotFinite> {
        NotFinite::check([height])?;
        let object = object.into_emitter_id();
        let hearing = self.hearing.get_mut();
        if let Some(placement) = self.placements.get_mut(&object) {
            placement.is_dirty |= hearing.emitter_height(object) != height;
        }
        hearing.set_height(object, height)
    }

    /// Sets the owner and the group of an object's sounds, which percepts report.
    pub fn identify(&mut self, object: impl IntoEmitterId, identity: Identity) {
        self.hearing().identify(object.into_emitter_id(), identity);
    }

    /// Removes an emitter that is not a sound object, and stops its noise.
    pub fn remove_emitter(&mut self, emitter: EmitterId) {
        self.remove_placement(emitter);
        self.hearing().remove_emitter(emitter);
    }

    fn remove_placement(&mut self, emitter: EmitterId) {
        self.initial_facings.remove(&emitter);
        if let Some(Placement { listener: Some(listener), .. }) = self.placements.remove(&emitter) {
            self.remove_listener(listener);
        }
    }

    /// Attaches a listener to an object, and moves the object to the listener's position. Until the object is gone, the
    /// listener moves and turns with it, ignores its sounds, and starts its `Heard` event, if it has one.
    pub fn listen(&mut self, object: impl IntoEmitterId, mut listener: Listener) -> Result<ListenerId, NotFinite> {
        let object = object.into_emitter_id();
        NotFinite::check([listener.height, listener.facing.0])?;
        self.place(object, listener.position)?;
        self.set_height(object, listener.height)?;
        self.turn(object, listener.facing)?;
        listener.relations.insert(object, Relation::Ignore);
        let id = self.hearing().add_listener(listener);
        if let Some(previous) = self.placements.get_mut(&object).and_then(|placement| placement.listener.replace(id)) {
            self.remove_listener(previous);
        }
        self.attached_listeners.insert(id, object);
        Ok(id)
    }

    /// Replaces a listener's traits, or removes the listener. A listener that is attached to an object stays attached.
    pub fn change_listener(&mut self, id: ListenerId, listener: Option<Listener>) {
        let Some(mut new) = listener else { return self.remove_listener(id) };
        let Some(old) = self.hearing.get_mut().listener(id) else { return };
        if let Some(object) = self.attached_listeners.get(&id) {
            new.position = old.position;
            new.height = old.height;
            new.facing = old.facing;
            new.relations.insert(*object, Relation::Ignore);
        }
        *old = new;
    }

    fn remove_listener(&mut self, listener: ListenerId) {
        self.hearing().remove_listener(listener);
        self.attached_listeners.remove(&listener);
    }

    fn invalidate_perspectives(&mut self) {
        for placement in self.placements.values_mut() {
            placement.is_dirty = true;
        }
    }

    /// Sends the game's calls to the renderer, and advances hearing to the engine's time. Call it once a frame.
    pub fn update(&mut self) -> Update {
        self.move_attached_listeners();
        self.update_perspectives();
        let reports = self.engine.update();
        let removed_emitters: Vec<EmitterId> =
            reports.iter().filter(|report| report.what == Happening::Gone).map(|report| report.object).collect();
        for emitter in &removed_emitters {
            self.remove_placement(*emitter);
        }
        let (blocks, end_frame) = self.engine.dry_sound();
        let news = self.hearing.run_job(Job { end_frame, rate: self.engine.rate(), removed_emitters }, blocks);
        self.deliver_percepts(&news);
        Update { reports, news, troubles: Vec::new() }
    }

    fn move_attached_listeners(&mut self) {
        for (id, object) in &self.attached_listeners {
            let Some(placement) = self.placements.get(object).filter(|placement| placement.is_dirty) else { continue };
            let hearing = self.hearing.get_mut();
            let position = hearing.emitter_position(*object).unwrap_or_default();
            let height = hearing.emitter_height(*object);
            if let Some(listener) = hearing.listener(*id) {
                listener.position = position;
                listener.height = height;
                listener.facing = placement.facing;
            }
        }
    }

    /// Starts the `Heard` event of each object whose listener attends to a sound.
    fn deliver_percepts(&mut self, news: &[News]) {
        if self.attached_listeners.is_empty() {
            return;
        }
        for item in news {
            if let News::Percept(percept) = item
                && percept.is_attended
                && !percept.is_final()
                && let Some(object) = self.attached_listeners.get(&percept.listener)
            {
                self.engine.run_unrecorded(|engine| engine.tell(*object, percept));
            }
        }
    }

    /// Traces from the player to each object that has moved, and sends the perspectives that have changed. They are not
    /// recorded, because a replay derives them from the recorded positions.
    fn update_perspectives(&mut self) {
        let mut moved: Vec<_> = self.placements.iter_mut().filter(|(_, placement)| placement.is_dirty).collect();
        if moved.is_empty() {
            return;
        }
        let mut perspectives = vec![Perspective::default(); moved.len()];
        if let Some(player) = self.player {
            let hearing = self.hearing.get_mut();
            let positions: Vec<Position> =
                moved.iter().map(|(object, _)| hearing.emitter_position(**object).unwrap_or_default()).collect();
            let heights: Vec<f64> = moved.iter().map(|(object, _)| hearing.emitter_height(**object)).collect();
            let get_height_difference = |index: usize| heights[index] - self.player_height;
            let camera = self.camera.unwrap_or(player);
            perspectives.fill(Perspective { gain: Decibels::SILENCE, ..Perspective::default() });
            for (index, path) in hearing.trace(player.position, MAX_DISTANCE_METRES, &positions, get_height_difference)
            {
                perspectives[index] = compute_perspective(&path, moved[index].1.facing, player, camera);
            }
            if perspectives.iter().any(|perspective| perspective.reverberation.gain() > 0.0)
                && let Some(decay_seconds) = hearing.level().and_then(|level| level.decay_at(player.position))
            {
                // This fails only if the engine is at its limit of buses, and then there is no reverberation.
                let _ = self.engine.run_unrecorded(|engine| engine.set_room(decay_seconds));
            }
        }
        for ((object, placement), perspective) in moved.iter_mut().zip(perspectives) {
            let perspective =
                Perspective { is_overheard: placement.audience == Audience::PlayerAndListeners, ..perspective };
            placement.is_dirty = false;
            let hearing = self.hearing.get_mut();
            let source = (hearing.emitter_position(**object).unwrap_or_default(), hearing.emitter_height(**object));
            let ends = self.player.map(|player| PathEnds { source, player: (player.position, self.player_height) });
            let previous_ends = std::mem::replace(&mut placement.path_ends, ends);
            let previous = placement.perspective.replace(perspective);
            let source_metres = match (ends, previous_ends, previous) {
                (Some(ends), Some(previous_ends), Some(previous)) => {
                    ends.compute_source_travel(previous_ends, perspective.distance - previous.distance)
                }
                _ => 0.0,
            };
            if previous != Some(perspective) || source_metres != 0.0 {
                self.engine.run_unrecorded(|engine| engine.move_source(**object, perspective, source_metres));
            }
        }
    }
}
