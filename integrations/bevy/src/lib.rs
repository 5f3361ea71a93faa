//! A Bevy plugin: sound objects and listeners follow their entities' transforms, and percepts arrive as messages.
//!
//! Add a [`HearkenPlugin`] to the app. Systems load files and create objects through `NonSendMut<Hearken>`.

mod components;
mod ground;
mod messages;
mod systems;

use bevy_app::{App, Plugin, PostUpdate};
use bevy_ecs::prelude::*;
use bevy_transform::TransformSystems;
use hearken::{Hearken, Options};

pub use crate::components::{Emitter, Listener, Player};
pub use crate::ground::Ground;
pub use crate::messages::{Heard, Reported, RuntimeError, Trouble};
use crate::systems::{ListenerRegistry, sync_emitters, sync_listeners, sync_player, update_runtime};

/// Creates a [`Hearken`], and updates it once a frame, after transforms have been propagated.
///
/// # Panics
///
/// Adding the plugin panics if [`Hearken::new`] fails.
pub struct HearkenPlugin {
    /// The plane of Bevy's space in which the level lies.
    pub ground: Ground,
    /// A function that returns the options, such as `Options::default`.
    pub options: fn() -> Options,
}

impl Plugin for HearkenPlugin {
    fn build(&self, app: &mut App) {
        let runtime = Hearken::new((self.options)()).unwrap_or_else(|error| panic!("cannot start hearken: {error}"));
        app.insert_non_send(runtime).insert_resource(self.ground).init_resource::<ListenerRegistry>();
        app.add_message::<Heard>().add_message::<Reported>().add_message::<Trouble>();
        let systems = (sync_emitters, sync_player, sync_listeners, update_runtime).chain();
        app.add_systems(PostUpdate, systems.after(TransformSystems::Propagate));
    }
}
