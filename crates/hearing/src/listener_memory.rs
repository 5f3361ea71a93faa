//! The state of a listener that outlives individual sounds.

use hearken_core::types::{EmitterId, ListenerId};

use crate::habituation::HabituationTable;
use crate::history::History;
use crate::listener::Listener;
use crate::recognized_sources::RecognizedSources;
use crate::tracking::TrackerTable;
use crate::velocity_estimator::VelocityEstimator;

pub struct ListenerMemory {
    pub id: ListenerId,
    pub listener: Listener,
    pub motion: VelocityEstimator,
    pub trackers: TrackerTable,
    pub history: History,
    pub habituations: HabituationTable,
    pub recognized_sources: RecognizedSources,
    /// The emitter of the sound that the listener most recently attended to.
    pub attended_emitter: Option<EmitterId>,
}

impl ListenerMemory {
    pub fn new(id: ListenerId, listener: Listener) -> Self {
        Self {
            id,
            listener,
            motion: VelocityEstimator::default(),
            trackers: TrackerTable::default(),
            history: History::default(),
            habituations: HabituationTable::default(),
            recognized_sources: RecognizedSources::default(),
            attended_emitter: None,
        }
    }
}
