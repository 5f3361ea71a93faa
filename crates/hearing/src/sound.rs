//! The description of a sound that a game emits directly.

use std::sync::Arc;

use hearken_core::decibels::Decibels;
use hearken_core::types::{EmitterId, Identity, Position};

use crate::packets::Packets;

/// A sound that a game emits directly, with no sound object.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Sound {
    /// The emitter of the sound.
    pub emitter: EmitterId,
    /// The position of the source.
    pub position: Position,
    /// The height above the ground, in metres.
    pub height: f64,
    /// The band energies over time.
    pub packets: Packets,
    /// The level of the loudest 20 ms, at 1 m.
    pub level: Decibels,
    /// The owner and the group of the sound.
    pub identity: Identity,
    /// A label that is copied to the sound's percepts.
    pub tag: Option<Arc<str>>,
    /// Whether the sound is a masker: it loops until its emitter is removed, and masks other sounds without being
    /// reported.
    pub is_noise: bool,
}

impl Sound {
    /// Creates a one-shot sound at ground level, with no owner and no tag. If `emitter` is placed, the sound moves
    /// with it.
    pub fn new(emitter: EmitterId, position: Position, packets: Packets, level: Decibels) -> Self {
        Self {
            emitter,
            position,
            height: 0.0,
            packets,
            level,
            identity: Identity::default(),
            tag: None,
            is_noise: false,
        }
    }
}
