//! The methods of `Hearken` that convert their arguments to level coordinates and submit a `WorldCommand`.

use hearken_acoustics::{Body, DoorId, LevelError, Material, Shape};

use super::Hearken;
use crate::world::WorldCommand;
use crate::{
    AreaId, Bands, Decibels, Degrees, EmitterId, EngineError, Field, Identity, IntoEmitterId, Level, Listener,
    ListenerId, Position, Script, Sound, SoundLibrary, Track,
};

/// Emitters and the player.
impl Hearken {
    /// Plays a script at a position until its events have ended, with no handle to keep.
    pub fn play_at(&mut self, script: &Script, position: impl Into<Position>) -> Result<EmitterId, EngineError> {
        let object = self.engine().create(script)?;
        self.place(&object, position);
        object.let_finish();
        Ok(object.id())
    }

    /// Sets the position of an object or another emitter. Listeners hear the emitter from then on.
    #[doc(alias = "set_position")]
    pub fn place(&mut self, emitter: impl IntoEmitterId, position: impl Into<Position>) {
        let position = self.space.to_level(position.into());
        self.dispatcher.enqueue(WorldCommand::Place(emitter.into_emitter_id(), position));
    }

    /// Sets the position of an object that only the player hears. It need not be synthesized while it is inaudible.
    pub fn place_for_player(&mut self, object: impl IntoEmitterId, position: impl Into<Position>) {
        let position = self.space.to_level(position.into());
        self.dispatcher.enqueue(WorldCommand::PlaceForPlayer(object.into_emitter_id(), position));
    }

    /// Sets the direction of an emitter, before or after it has a position.
    #[doc(alias = "set_facing")]
    pub fn turn(&mut self, emitter: impl IntoEmitterId, facing: Degrees) {
        self.dispatcher.enqueue(WorldCommand::Turn(emitter.into_emitter_id(), self.space.facing_to_level(facing)));
    }

    /// Sets the height of an emitter above the ground, before or after it has a position.
    pub fn set_height(&mut self, emitter: impl IntoEmitterId, height: f64) {
        self.dispatcher.enqueue(WorldCommand::SetHeight(emitter.into_emitter_id(), self.space.metres(height)));
    }

    /// Sets the owner and the group of an emitter's sounds, which percepts report.
    pub fn identify(&mut self, emitter: impl IntoEmitterId, identity: Identity) {
        self.dispatcher.enqueue(WorldCommand::Identify(emitter.into_emitter_id(), identity));
    }

    /// Emits a sound that only listeners hear. Its emitter is an object's id, or one from
    /// [`Engine::new_emitter`](crate::Engine::new_emitter).
    pub fn emit(&mut self, sound: Sound) {
        let position = self.space.to_level(sound.position);
        let height = self.space.metres(sound.height);
        self.dispatcher.enqueue(WorldCommand::Emit(Box::new(Sound { position, height, ..sound })));
    }

    /// Removes an emitter that is not a sound object, and stops its noise.
    pub fn remove_emitter(&mut self, emitter: EmitterId) {
        self.dispatcher.enqueue(WorldCommand::RemoveEmitter(emitter));
    }

    /// Sets the position and the direction of the player, for whom the audio is mixed. Listeners are not affected.
    pub fn set_player(&mut self, position: impl Into<Position>, facing: Degrees) {
        let position = self.space.to_level(position.into());
        self.dispatcher.enqueue(WorldCommand::SetPlayer(position, self.space.facing_to_level(facing)));
    }

    /// Sets the height of the player's ears above the ground.
    pub fn set_player_height(&mut self, height: f64) {
        self.dispatcher.enqueue(WorldCommand::SetPlayerHeight(self.space.metres(height)));
    }

    /// Makes panning follow a camera, while distance and occlusion are still measured from the player.
    pub fn set_camera(&mut self, camera: Option<(Position, Degrees)>) {
        let camera =
            camera.map(|(position, facing)| (self.space.to_level(position), self.space.facing_to_level(facing)));
        self.dispatcher.enqueue(WorldCommand::SetCamera(camera));
    }
}

/// Listeners.
impl Hearken {
    /// Adds a listener. If `object` is given, the listener is attached to it as by [`World::listen`](crate::World::listen).
    pub fn add_listener(&mut self, listener: Listener, object: Option<EmitterId>) -> Result<ListenerId, EngineError> {
        if !self.has_library {
            self.dispatcher.enqueue(WorldCommand::SetLibrary(SoundLibrary::built_in()));
            self.has_library = true;
        }
        let listener = self.space.listener_to_level(listener);
        let command = WorldCommand::AddListener(Box::new(listener.clone()), object);
        Ok(self.dispatcher.begin_immediate(&command).add_listener(listener, object)?)
    }

    /// Moves a listener that is not attached to an object.
    pub fn move_listener(&mut self, listener: ListenerId, position: impl Into<Position>, facing: Degrees) {
        let position = self.space.to_level(position.into());
        self.dispatcher.enqueue(WorldCommand::MoveListener(listener, position, self.space.facing_to_level(facing)));
    }

    /// Replaces all of a listener's traits. Its memory is kept.
    pub fn change_listener(&mut self, id: ListenerId, listener: Listener) {
        let listener = Box::new(self.space.listener_to_level(listener));
        self.dispatcher.enqueue(WorldCommand::ChangeListener(id, Some(listener)));
    }

    /// Removes a listener.
    pub fn remove_listener(&mut self, id: ListenerId) {
        self.dispatcher.enqueue(WorldCommand::ChangeListener(id, None));
    }

    /// Returns a listener's estimate of the position of each emitter that it has heard recently.
    pub fn tracks(&mut self, listener: ListenerId) -> Vec<(EmitterId, Track)> {
        let space = self.space;
        self.hearing().tracks(listener).map(|(emitter, track)| (emitter, space.track_to_game(track))).collect()
    }

    /// Returns the current sound field at each position. Gradients are in decibels per game unit.
    pub fn field(&mut self, positions: &[Position]) -> Vec<Field> {
        let space = self.space;
        let positions: Vec<Position> = positions.iter().map(|position| space.to_level(*position)).collect();
        // `vector_to_game` multiplies by the units per metre, whereas a gradient must be divided by them.
        let scale = space.metres(1.0).powi(2);
        let convert_field = |field: Field| Field { gradient: space.vector_to_game(field.gradient) * scale, ..field };
        self.hearing().field(&positions).into_iter().map(convert_field).collect()
    }
}

/// The level.
impl Hearken {
    /// Replaces the level, which is in metres. `None` is free field. The previous level's doors, areas and bodies, the
    /// propagating sounds and the listeners' memories are dropped, and each noticed sound gets its `Ended` percept.
    /// Objects keep playing.
    pub fn set_level(&mut self, level: Option<Level>) {
        self.dispatcher.enqueue(WorldCommand::SetLevel(level.map(Box::new)));
    }

    /// Adds an open door to the level.
    pub fn add_door(
        &mut self,
        from: impl Into<Position>,
        to: impl Into<Position>,
        material: Material,
    ) -> Result<DoorId, LevelError> {
        let endpoints = [from.into(), to.into()].map(|endpoint| self.space.to_level(endpoint));
        self.dispatcher.begin_immediate(&WorldCommand::AddDoor(endpoints, material)).add_door(endpoints, material)
    }

    /// Opens or closes a door, as [`Level::set_door`] does. The id of an earlier level's door is rejected with
    /// [`LevelError::UnknownDoor`].
    pub fn set_door(&mut self, door: DoorId, openness: impl Into<f64>) {
        self.dispatcher.enqueue(WorldCommand::SetDoor(door, openness.into()));
    }

    /// Fills a shape with a wall of `material`, or with `None` removes the walls in the shape.
    pub fn set_wall(&mut self, shape: Shape, material: Option<Material>) {
        self.dispatcher.enqueue(WorldCommand::SetWall(self.space.shape_to_level(shape), material));
    }

    /// Sets the absorption of the air in a shape, as [`Level::set_absorption`] does.
    pub fn set_absorption(&mut self, shape: Shape, decibels_per_metre: Bands) {
        self.dispatcher.enqueue(WorldCommand::SetAbsorption(self.space.shape_to_level(shape), decibels_per_metre));
    }

    /// Sets the level of background noise outside the areas of [`Self::add_ambient`].
    pub fn set_ambient(&mut self, level: Decibels) {
        self.dispatcher.enqueue(WorldCommand::SetAmbient(None, level));
    }

    /// Adds an area that has its own level of background noise.
    pub fn add_ambient(&mut self, area: Shape, level: Decibels) -> AreaId {
        let area = self.space.shape_to_level(area);
        let command = WorldCommand::SetAmbient(Some(area.clone()), level);
        self.dispatcher.begin_immediate(&command).hearing().add_ambient(area, level)
    }

    /// Removes an area of background noise.
    pub fn remove_ambient(&mut self, area: AreaId) {
        self.dispatcher.enqueue(WorldCommand::RemoveAmbient(area));
    }

    /// Sets the bodies that occlude sound, in addition to the listeners' own.
    pub fn set_bodies(&mut self, bodies: impl IntoIterator<Item = Body>) {
        let convert_body = |body: Body| Body { position: self.space.to_level(body.position), ..body };
        let bodies = bodies.into_iter().map(convert_body).collect();
        self.dispatcher.enqueue(WorldCommand::SetBodies(bodies));
    }
}
