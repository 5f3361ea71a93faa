//! The components that attach sound objects, listeners and the player to entities.

use bevy_ecs::prelude::*;
use bevy_transform::components::Transform;
use hearken::{Position, SoundObject};

/// A sound object that follows its entity. It is released with the entity, unless the game keeps another handle.
#[derive(Component)]
#[require(Transform)]
pub struct Emitter(pub SoundObject);

impl Emitter {
    /// Creates the component from a generated handle or a [`SoundObject`].
    pub fn new(handle: impl AsRef<SoundObject>) -> Self {
        Self(handle.as_ref().clone())
    }
}

/// A listener that follows its entity, whose transform overrides the listener's position, height and facing.
///
/// If the entity has an [`Emitter`] when this component is added, the listener ignores that object's sounds, and the
/// `Heard` event of the object's script receives the listener's percepts.
#[derive(Component)]
#[require(Transform)]
pub struct Listener(pub hearken::Listener);

impl Default for Listener {
    fn default() -> Self {
        Self(hearken::Listener::at(Position::ZERO))
    }
}

/// Marks the entity for which the audio is mixed.
#[derive(Component)]
#[require(Transform)]
pub struct Player;
