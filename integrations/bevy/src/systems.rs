//! The systems that copy transforms to the runtime, update it, and write its events as messages.

use std::collections::HashMap;
use std::sync::Arc;

use bevy_ecs::prelude::*;
use bevy_time::{Real, Time};
use bevy_transform::components::GlobalTransform;
use hearken::{EmitterId, Hearken, ListenerId};

use crate::ground::Pose;
use crate::{Emitter, Ground, Heard, Listener, Player, Reported, RuntimeError, Trouble};

/// The listeners that have been added to the runtime, by entity.
#[derive(Default, Resource)]
pub(crate) struct ListenerRegistry(HashMap<Entity, RegisteredListener>);

struct RegisteredListener {
    id: ListenerId,
    /// The height that the runtime has. `move_listener` cannot change it, so a new height needs `change_listener`.
    height: f64,
}

pub(crate) fn sync_emitters(
    mut runtime: NonSendMut<Hearken>,
    ground: Res<Ground>,
    emitters: Query<(Ref<Emitter>, Ref<GlobalTransform>)>,
) {
    for (emitter, transform) in &emitters {
        if emitter.is_changed() || transform.is_changed() {
            let pose = ground.project_transform(&transform);
            runtime.place(&emitter.0, pose.position);
            runtime.turn(&emitter.0, pose.facing);
            runtime.set_height(&emitter.0, pose.height);
        }
    }
}

pub(crate) fn sync_player(
    mut runtime: NonSendMut<Hearken>,
    ground: Res<Ground>,
    players: Query<&GlobalTransform, With<Player>>,
) {
    if let Some(transform) = players.iter().next() {
        let pose = ground.project_transform(transform);
        runtime.set_player(pose.position, pose.facing);
        runtime.set_player_height(pose.height);
    }
}

pub(crate) fn sync_listeners(
    mut runtime: NonSendMut<Hearken>,
    ground: Res<Ground>,
    mut registry: ResMut<ListenerRegistry>,
    listeners: Query<(Entity, Ref<Listener>, Ref<GlobalTransform>)>,
    emitters: Query<&Emitter>,
    mut error_writer: MessageWriter<Trouble>,
) {
    let removed_listeners = registry.0.extract_if(|entity, _| !listeners.contains(*entity));
    let mut removed_ids: Vec<ListenerId> = removed_listeners.map(|(_, registered)| registered.id).collect();
    // The map's order is random, and the order of removal determines which ids are reused.
    removed_ids.sort();
    for id in removed_ids {
        runtime.remove_listener(id);
    }

    for (entity, listener, transform) in &listeners {
        if !listener.is_changed() && !transform.is_changed() {
            continue;
        }
        let Pose { position, height, facing } = ground.project_transform(&transform);
        let create_listener = || hearken::Listener { position, height, facing, ..listener.0.clone() };
        match registry.0.get_mut(&entity) {
            Some(registered) if !listener.is_changed() && registered.height == height => {
                runtime.move_listener(registered.id, position, facing);
            }
            Some(registered) => {
                registered.height = height;
                runtime.change_listener(registered.id, create_listener());
            }
            None => {
                let object = emitters.get(entity).ok().map(|emitter| emitter.0.id());
                match runtime.add_listener(create_listener(), object) {
                    Ok(id) => {
                        registry.0.insert(entity, RegisteredListener { id, height });
                    }
                    Err(source) => {
                        error_writer.write(Trouble(Arc::new(RuntimeError::AddListener { entity, source })));
                    }
                }
            }
        }
    }
}

pub(crate) fn update_runtime(
    mut runtime: NonSendMut<Hearken>,
    time: Res<Time<Real>>,
    registry: Res<ListenerRegistry>,
    emitters: Query<(Entity, &Emitter)>,
    mut percept_writer: MessageWriter<Heard>,
    mut report_writer: MessageWriter<Reported>,
    mut error_writer: MessageWriter<Trouble>,
) {
    let update = runtime.update(time.delta_secs_f64());
    // The reverse maps are built only in frames that have a percept.
    if update.percepts().next().is_some() {
        let listener_entities: HashMap<ListenerId, Entity> =
            registry.0.iter().map(|(entity, registered)| (registered.id, *entity)).collect();
        let emitter_entities: HashMap<EmitterId, Entity> =
            emitters.iter().map(|(entity, emitter)| (emitter.0.id(), entity)).collect();
        for percept in update.percepts() {
            if let Some(&listener) = listener_entities.get(&percept.listener) {
                let emitter = emitter_entities.get(&percept.emitter).copied();
                percept_writer.write(Heard { listener, emitter, percept: percept.clone() });
            }
        }
    }
    report_writer.write_batch(update.reports.into_iter().map(Reported));
    error_writer.write_batch(update.troubles.into_iter().map(|error| Trouble(Arc::new(RuntimeError::Update(error)))));
}
