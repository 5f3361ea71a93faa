//! Queries the propagation model for the paths from one sound to the listeners.

use hearken_acoustics::{Body, Propagation, Venue, Way};
use hearken_core::bands::Bands;
use hearken_core::types::Position;

use crate::context::HearingContext;
use crate::culling::CullingLimits;
use crate::listener_table::{ListenerSnapshot, ListenerTable};
use crate::source_signal::SourceSignal;
use crate::units::MAX_DISTANCE_METRES;

/// The positions that paths are traced to.
#[derive(Clone, Copy)]
pub enum Targets<'a> {
    /// All listeners, in the order of the [`ListenerSnapshot`].
    Listeners,
    /// Positions at ground level.
    Positions(&'a [Position]),
}

/// Traces paths within one step. The listeners' positions are captured when they are first needed.
pub struct PathTracer<'a> {
    pub context: &'a HearingContext,
    propagation: &'a mut dyn Propagation,
    bodies: &'a [Body],
    snapshot: Option<ListenerSnapshot>,
    culling_limits: Option<CullingLimits>,
}

impl<'a> PathTracer<'a> {
    pub fn new(context: &'a HearingContext, propagation: &'a mut dyn Propagation, bodies: &'a [Body]) -> Self {
        Self { context, propagation, bodies, snapshot: None, culling_limits: None }
    }

    pub fn snapshot(&mut self, listeners: &ListenerTable) -> &ListenerSnapshot {
        self.snapshot.get_or_insert_with(|| listeners.take_snapshot(self.bodies))
    }

    /// Returns the snapshot, and the culling limits of its listeners.
    pub fn culling_limits(&mut self, listeners: &ListenerTable) -> (&ListenerSnapshot, &CullingLimits) {
        let snapshot = self.snapshot.get_or_insert_with(|| listeners.take_snapshot(self.bodies));
        (snapshot, self.culling_limits.get_or_insert_with(|| CullingLimits::new(&snapshot.thresholds, self.context)))
    }

    /// Returns the path to each target within `max_distance` metres, with the target's index.
    ///
    /// `strength` is each band's energy at 1 m divided by the lowest relevant energy. If it is given, the model can
    /// omit targets at which the sound is negligible.
    pub fn trace(
        &mut self,
        signal: &SourceSignal,
        max_distance: f64,
        strength: Option<Bands>,
        listeners: &ListenerTable,
        targets: Targets<'_>,
    ) -> Vec<(usize, Way)> {
        let snapshot = self.snapshot.get_or_insert_with(|| listeners.take_snapshot(self.bodies));
        let venue = Venue { level: self.context.level.as_ref(), bodies: &snapshot.bodies };
        let positions = match targets {
            Targets::Listeners => &snapshot.positions,
            Targets::Positions(positions) => positions,
        };
        let max_distance = max_distance.min(MAX_DISTANCE_METRES);
        let mut paths = match strength {
            Some(strength) => self.propagation.trace_sound(venue, signal.position, max_distance, positions, strength),
            None => self.propagation.trace(venue, signal.position, max_distance, positions),
        };
        // A custom model can return any index.
        paths.retain(|(index, _)| *index < positions.len());
        for (index, path) in &mut paths {
            let target_height = match targets {
                Targets::Listeners => snapshot.heights[*index],
                Targets::Positions(_) => 0.0,
            };
            let height_difference = signal.height - target_height;
            if height_difference != 0.0 {
                *path = self.propagation.raised(*path, height_difference);
            }
        }
        paths
    }
}
