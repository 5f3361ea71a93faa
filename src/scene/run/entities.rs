//! The positioned entities of a running scene, for an editor to show and to move.

use std::sync::Arc;

use super::Run;
use crate::scene::Trajectory;
use crate::{Degrees, EmitterId, ListenerId, Position};

/// The kind and the id of an [`Entity`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum EntityId {
    /// The player, for whom the audio is mixed.
    Player,
    /// A sound object.
    Object(EmitterId),
    /// A sound with no script.
    Sound(EmitterId),
    /// A listener.
    Listener(ListenerId),
}

/// Something that has a position in a scene.
#[derive(Clone, Debug)]
pub struct Entity {
    /// The name in the scene's file.
    pub name: Arc<str>,
    /// The kind and the id.
    pub id: EntityId,
    /// The current position.
    pub position: Position,
    /// The current direction.
    pub facing: Degrees,
}

impl Run {
    pub fn list_entities(&mut self) -> Vec<Entity> {
        let seconds = self.get_world_seconds();
        let mut entities = Vec::new();
        let mut add_entity = |name: &Arc<str>, id, (position, facing)| {
            entities.push(Entity { name: name.clone(), id, position, facing });
        };
        if let Some(route) = &self.player {
            add_entity(&"player".into(), EntityId::Player, route.get_pose(seconds));
        }
        for object in &self.objects {
            if let Some(route) = &object.route {
                let id = object.handle.id();
                add_entity(&self.names.emitters[&id], EntityId::Object(id), route.get_pose(seconds));
            }
        }
        for (id, pose) in self.one_shots.iter_poses(seconds) {
            add_entity(&self.names.emitters[&id], EntityId::Sound(id), pose);
        }
        let mut listeners: Vec<_> = self.names.listeners.iter().collect();
        listeners.sort();
        for (id, name) in listeners {
            if let Some(listener) = self.hearken.hearing().listener(*id) {
                add_entity(name, EntityId::Listener(*id), (listener.position, listener.facing));
            }
        }
        entities
    }

    /// Replaces an entity's route with a fixed position. A position that is not finite is ignored.
    pub fn move_entity(&mut self, entity: EntityId, position: Position) {
        if !position.is_finite() {
            return;
        }
        let seconds = self.get_world_seconds();
        let pin_route = |route: &mut Trajectory| {
            route.facing = Some(route.get_pose(seconds).1);
            route.points = vec![position];
        };
        match entity {
            EntityId::Player => {
                if let Some(route) = &mut self.player {
                    pin_route(route);
                }
            }
            EntityId::Object(id) => {
                let object = self.objects.iter_mut().find(|object| object.handle.id() == id);
                if let Some(route) = object.and_then(|object| object.route.as_mut()) {
                    pin_route(route);
                }
            }
            EntityId::Listener(id) if let Some(object) = self.attached_listeners.get(&id) => {
                self.move_entity(EntityId::Object(*object), position);
            }
            EntityId::Listener(id) => {
                self.moving_listeners.retain(|(listener, _)| *listener != id);
                if let Some(listener) = self.hearken.hearing().listener(id) {
                    listener.position = position;
                }
            }
            EntityId::Sound(id) => {
                self.one_shots.iter_routes_mut(id).for_each(pin_route);
                // This fails only for a position that is not finite.
                let _ = self.hearken.hearing().place(id, position);
                for playback in self.one_shots.iter_noises(id) {
                    self.hearken.place_for_player(playback, position);
                }
            }
        }
    }
}
