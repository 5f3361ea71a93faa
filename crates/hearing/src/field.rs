//! The total sound energy at arbitrary positions, for agents that seek or avoid noise.

use hearken_core::bands::{BAND_COUNT, Bands};
use hearken_core::decibels::Decibels;
use hearken_core::types::Position;

use crate::hearing::Hearing;
use crate::path_tracer::{PathTracer, Targets};
use crate::units::seconds_to_step;

/// Energy is averaged over this many packets (200 ms).
const AVERAGING_PACKETS: u64 = 10;
/// A sound is traced until its energy falls to this fraction of the ambient noise.
const MIN_AMBIENT_FRACTION: f32 = 0.05;

/// The sound field at one position.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Field {
    /// The level of all sounds and the ambient noise together.
    pub level: Decibels,
    /// The gradient of `level`, in decibels per metre. It follows the propagation paths, so it leads around walls.
    pub gradient: Position,
}

struct EnergySum {
    energy: f64,
    gradient: Position,
}

impl Hearing {
    /// Returns the current sound field at each position. Each call traces every propagating sound, so pass all
    /// positions in one call.
    pub fn field(&mut self, positions: &[Position]) -> Vec<Field> {
        let ambience = &self.context.ambience;
        let mut sums: Vec<_> = positions
            .iter()
            .map(|position| EnergySum {
                energy: f64::from(ambience.band_energy_at(*position)) * BAND_COUNT as f64,
                gradient: Position::ZERO,
            })
            .collect();
        let min_energy = (ambience.min_band_energy() * BAND_COUNT as f32 * MIN_AMBIENT_FRACTION).max(1e-3);
        let step = self.context.step;
        let mut tracer = PathTracer::new(&self.context, &mut *self.propagation, &self.bodies);
        for signal in self.sounds.iter().map(|sound| &sound.signal).filter(|signal| signal.start_step < step) {
            let max_distance = f64::from(signal.peak.sum() / min_energy).sqrt();
            let paths = tracer.trace(signal, max_distance, None, &self.listeners, Targets::Positions(positions));
            for (index, path) in paths {
                let end = step.saturating_sub(signal.start_step + seconds_to_step(path.delay));
                let packets = (end.saturating_sub(AVERAGING_PACKETS)..end).filter_map(|index| signal.packet(index));
                let source_energies = packets.fold(Bands::ZERO, |sum, packet| sum + packet);
                let energy = f64::from((source_energies * path.total).sum()) / AVERAGING_PACKETS as f64;
                // For a path of length r with horizontal length x, E ∝ 1/r² and dr/dx = x/r, so |dE/dx| = 2Ex/r².
                let length = path.metres().max(1.0);
                let horizontal_length = (path.metres().powi(2) - signal.height.powi(2)).max(0.0).sqrt();
                sums[index].energy += energy;
                sums[index].gradient += path.bearing.direction() * (2.0 * energy * horizontal_length / length.powi(2));
            }
        }
        // L = 10 log10(E), so ∇L = (10 / ln 10) ∇E / E.
        let decibels_per_log_unit = 10.0 / std::f64::consts::LN_10;
        sums.into_iter()
            .map(|sum| Field {
                level: Decibels::from_power(sum.energy),
                gradient: sum.gradient * decibels_per_log_unit / sum.energy.max(1e-20),
            })
            .collect()
    }
}
