//! The messages that the plugin writes.

use std::sync::Arc;

use bevy_ecs::prelude::*;
use hearken::{EngineError, Percept, Report, UpdateError};

/// A percept: a [`Listener`](crate::Listener)'s estimate of a sound.
#[derive(Clone, Debug, Message)]
pub struct Heard {
    /// The entity of the listener.
    pub listener: Entity,
    /// The entity that made the sound, if it still has its [`Emitter`](crate::Emitter). This is ground truth.
    pub emitter: Option<Entity>,
    /// The estimated level, category and position of the sound.
    pub percept: Percept,
}

/// A script's report, such as an output event, printed text or a run-time error.
#[derive(Clone, Debug, Message)]
pub struct Reported(pub Report);

/// An error of the audio device, a reload or a call. The plugin keeps running.
#[derive(Clone, Debug, Message)]
#[doc(alias = "Error")]
pub struct Trouble(pub Arc<RuntimeError>);

/// The error in a [`Trouble`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RuntimeError {
    /// An update reported an error.
    #[error(transparent)]
    Update(UpdateError),
    /// A [`Listener`](crate::Listener) was rejected. It is tried again when it or its transform changes.
    #[error("cannot add the listener of entity {entity}: {source}")]
    AddListener {
        /// The entity of the listener.
        entity: Entity,
        /// The reason for the rejection.
        source: EngineError,
    },
}
