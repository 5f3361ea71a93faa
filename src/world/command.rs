//! The changes to a world, as data that can be queued and recorded. Positions are in the level's metres.

use hearken_acoustics::{Body, DoorId, Level, LevelError, Material, Paths, Propagation, Radius, Shape, Wave, Zones};
use hearken_core::bands::Bands;
use hearken_core::decibels::Decibels;
use hearken_core::types::{Degrees, EmitterId, Identity, ListenerId, NotFinite, Position};
use hearken_hearing::{AreaId, Listener, Sound};
use serde::{Deserialize, Serialize};

use super::World;
use super::spatialization::Pose;
use crate::SoundLibrary;

/// A model of propagation.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum PropagationModel {
    /// Shortest paths with diffraction, air absorption, and transmission through walls and doors.
    #[default]
    Paths,
    /// A solution of the wave equation, which is slow.
    Wave,
    /// From room to room, through their openings.
    Zones,
    /// By distance alone.
    Radius,
}

impl PropagationModel {
    pub fn create(self) -> Box<dyn Propagation> {
        match self {
            Self::Paths => Box::new(Paths::default()),
            Self::Wave => Box::new(Wave::default()),
            Self::Zones => Box::new(Zones::default()),
            Self::Radius => Box::new(Radius),
        }
    }
}

/// Recordings store the serialized names and the fields of the variants, so those must not change.
#[derive(Serialize, Deserialize)]
pub enum WorldCommand {
    Place(EmitterId, Position),
    PlaceForPlayer(EmitterId, Position),
    Turn(EmitterId, Degrees),
    #[serde(rename = "Height")]
    SetHeight(EmitterId, f64),
    Identify(EmitterId, Identity),
    Emit(Box<Sound>),
    RemoveEmitter(EmitterId),
    #[serde(rename = "Player")]
    SetPlayer(Position, Degrees),
    #[serde(rename = "PlayerHeight")]
    SetPlayerHeight(f64),
    #[serde(rename = "Camera")]
    SetCamera(Option<(Position, Degrees)>),
    #[serde(rename = "Know")]
    SetLibrary(SoundLibrary),
    SetPropagation(PropagationModel),
    /// Adds a listener, attached to an object if one is given.
    AddListener(Box<Listener>, Option<EmitterId>),
    MoveListener(ListenerId, Position, Degrees),
    /// Replaces a listener's traits, or removes the listener.
    ChangeListener(ListenerId, Option<Box<Listener>>),
    #[serde(rename = "Level")]
    SetLevel(Option<Box<Level>>),
    AddDoor([Position; 2], Material),
    #[serde(rename = "Door")]
    SetDoor(DoorId, f64),
    /// Fills a shape with a material, or removes the walls in it.
    #[serde(rename = "Wall")]
    SetWall(Shape, Option<Material>),
    #[serde(rename = "Absorption")]
    SetAbsorption(Shape, Bands),
    /// Adds an area of background noise, or sets the default level.
    #[serde(rename = "Ambient")]
    SetAmbient(Option<Shape>, Decibels),
    RemoveAmbient(AreaId),
    #[serde(rename = "Bodies")]
    SetBodies(Vec<Body>),
}

/// Why one of the game's calls was rejected. A rejected call changes nothing.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CommandError {
    /// A position, a height or an angle is infinite or NaN.
    #[error(transparent)]
    NotFinite(#[from] NotFinite),
    /// An edit of the level is invalid, or there is no level.
    #[error(transparent)]
    Level(#[from] LevelError),
}

fn check_listener(listener: &Listener) -> Result<(), NotFinite> {
    NotFinite::check([listener.position.x, listener.position.y, listener.height, listener.facing.0])
}

impl World {
    /// Rejects a command that must not be recorded. A recording stores a door's index, by which a replay could not tell
    /// that the id is from another level.
    pub(crate) fn check_recordable(&mut self, command: &WorldCommand) -> Result<(), CommandError> {
        if let WorldCommand::SetDoor(door, _) = command {
            self.hearing().level().and_then(|level| level.door(*door)).ok_or(LevelError::UnknownDoor)?;
        }
        Ok(())
    }

    pub(crate) fn apply_command(&mut self, command: WorldCommand) -> Result<(), CommandError> {
        match command {
            WorldCommand::Place(emitter, position) => self.place(emitter, position)?,
            WorldCommand::PlaceForPlayer(emitter, position) => self.place_for_player(emitter, position)?,
            WorldCommand::Turn(emitter, facing) => self.turn(emitter, facing)?,
            WorldCommand::SetHeight(emitter, height) => self.set_height(emitter, height)?,
            WorldCommand::Identify(emitter, identity) => self.identify(emitter, identity),
            WorldCommand::Emit(sound) => {
                let (_, end_frame) = self.engine.dry_sound();
                let seconds = self.engine.rate().seconds(end_frame);
                self.hearing().emit(seconds, *sound)?;
            }
            WorldCommand::RemoveEmitter(emitter) => self.remove_emitter(emitter),
            WorldCommand::SetPlayer(position, facing) => self.set_player(position, facing)?,
            WorldCommand::SetPlayerHeight(height) => self.set_player_height(height)?,
            WorldCommand::SetCamera(camera) => self.set_camera(camera)?,
            WorldCommand::SetLibrary(library) => self.hearing().set_library(library),
            WorldCommand::SetPropagation(model) => self.hearing().set_propagation(model.create()),
            WorldCommand::AddListener(listener, object) => _ = self.add_listener(*listener, object)?,
            WorldCommand::MoveListener(id, position, facing) => {
                let pose = Pose::new(position, facing)?;
                if let Some(listener) = self.hearing().listener(id) {
                    listener.position = pose.position;
                    listener.facing = pose.facing;
                }
            }
            WorldCommand::ChangeListener(id, listener) => {
                if let Some(listener) = &listener {
                    check_listener(listener)?;
                }
                self.change_listener(id, listener.map(|listener| *listener));
            }
            WorldCommand::SetLevel(level) => self.set_level(level.map(|level| *level)),
            WorldCommand::AddDoor(endpoints, material) => _ = self.add_door(endpoints, material)?,
            WorldCommand::SetDoor(door, openness) => self.set_door(door, openness),
            WorldCommand::SetWall(shape, Some(material)) => {
                self.try_edit_level(|level| level.build(&[shape], material))?;
            }
            WorldCommand::SetWall(shape, None) => self.try_edit_level(|level| level.demolish(&[shape]))?,
            WorldCommand::SetAbsorption(shape, decibels_per_metre) => {
                self.try_edit_level(|level| level.set_absorption(&[shape], decibels_per_metre))?;
            }
            WorldCommand::SetAmbient(Some(area), level) => _ = self.hearing().add_ambient(area, level),
            WorldCommand::SetAmbient(None, level) => self.hearing().set_ambient(level),
            WorldCommand::RemoveAmbient(area) => self.hearing().remove_ambient(area),
            WorldCommand::SetBodies(bodies) => *self.hearing().bodies_mut() = bodies,
        }
        Ok(())
    }

    /// Adds a listener, which is attached to `object` if that is given.
    pub(crate) fn add_listener(
        &mut self,
        listener: Listener,
        object: Option<EmitterId>,
    ) -> Result<ListenerId, NotFinite> {
        if let Some(object) = object {
            return self.listen(object, listener);
        }
        check_listener(&listener)?;
        Ok(self.hearing().add_listener(listener))
    }

    pub(crate) fn add_door(&mut self, [from, to]: [Position; 2], material: Material) -> Result<DoorId, LevelError> {
        self.try_edit_level(|level| level.add_door(from, to, material))
    }

    fn try_edit_level<T>(&mut self, edit: impl FnOnce(&mut Level) -> Result<T, LevelError>) -> Result<T, LevelError> {
        self.edit_level(edit).ok_or(LevelError::NoLevel)?
    }
}
