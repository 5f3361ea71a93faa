//! The lowest received energy that matters to each listener. A listener's limit depends only on its own threshold, so
//! that one listener does not change which sounds mask another's.

use hearken_core::decibels::Decibels;
use hearken_core::types::Position;

use crate::context::HearingContext;
use crate::units::{MAX_DISTANCE_METRES, level_to_energy};

/// Sounds are culled this far below a listener's threshold. Such a sound would mask a sound at the threshold by less
/// than 1 dB.
const CULL_MARGIN_DB: f64 = 6.0;
/// The margin if the game has salience filters, which can raise a sound above the threshold.
const CULL_MARGIN_WITH_FILTERS_DB: f64 = 10.0;

pub enum CullingLimits {
    /// All listeners have the same minimum energy.
    Uniform(f32),
    /// The minimum energy of each listener, in the order of the snapshot.
    PerListener(Vec<f32>),
}

impl CullingLimits {
    pub fn new(thresholds: &[f64], context: &HearingContext) -> Self {
        let margin_db = if context.filters.is_empty() { CULL_MARGIN_DB } else { CULL_MARGIN_WITH_FILTERS_DB };
        // Below a quarter of the ambient noise in its band, a sound is inaudible and masks little.
        let ambient_limit = (context.ambience.min_band_energy() / 4.0).max(1e-6);
        let to_min_energy = |threshold: f64| level_to_energy(Decibels(threshold - margin_db)).max(ambient_limit);
        let first = thresholds.first().copied().unwrap_or(f64::INFINITY);
        if thresholds.iter().all(|threshold| *threshold == first) {
            Self::Uniform(to_min_energy(first))
        } else {
            Self::PerListener(thresholds.iter().copied().map(to_min_energy).collect())
        }
    }

    #[inline]
    pub fn min_energy(&self, listener_index: usize) -> f32 {
        match self {
            Self::Uniform(min_energy) => *min_energy,
            Self::PerListener(min_energies) => min_energies[listener_index],
        }
    }

    /// Returns the energy down to which a sound must be traced: the lowest limit among the listeners at `positions` that
    /// it would reach in a free field. `energy` is the sound's energy at 1 m.
    pub fn find_trace_limit(&self, source: Position, energy: f32, positions: &[Position]) -> f32 {
        let min_energies = match self {
            Self::Uniform(min_energy) => return *min_energy,
            Self::PerListener(min_energies) => min_energies,
        };
        let is_in_range = |(min_energy, position): &(f32, &Position)| {
            let distance_squared = position.distance_squared(source);
            distance_squared * f64::from(*min_energy) <= energy.into()
                && distance_squared <= MAX_DISTANCE_METRES.powi(2)
        };
        let in_range = min_energies.iter().copied().zip(positions).filter(is_in_range);
        in_range.map(|(min_energy, _)| min_energy).fold(f32::MAX, f32::min)
    }
}
