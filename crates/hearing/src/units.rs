//! Units and limits. Time is counted in steps of 20 ms. Energy is mean square pressure, where 1 is 0 dB SPL.

use hearken_core::decibels::Decibels;

/// Packets per second. The simulation runs one step for each packet.
pub const PACKET_RATE: u64 = 50;
/// Maximum number of packets (one second) that recognition matches.
pub const WINDOW_PACKETS: usize = 50;
/// Maximum propagation distance.
pub const MAX_DISTANCE_METRES: f64 = 2000.0;
/// Levels are clamped to this value, which exceeds any sound in air and keeps every sum of energies finite.
const MAX_LEVEL: Decibels = Decibels(200.0);

/// Returns the index of the step that contains a time. The epsilon keeps exact multiples of 20 ms from rounding down.
pub fn seconds_to_step(seconds: f64) -> u64 {
    (seconds * PACKET_RATE as f64 + 1e-6) as u64
}

pub fn steps_to_seconds(step_count: u64) -> f64 {
    step_count as f64 / PACKET_RATE as f64
}

/// Converts a level to an energy. NaN gives 0.
pub fn level_to_energy(level: Decibels) -> f32 {
    if level.0.is_nan() { 0.0 } else { Decibels(level.0.min(MAX_LEVEL.0)).power() as f32 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn step_boundaries_convert_back_to_their_step() {
        assert!((0..20_000).all(|step| seconds_to_step(steps_to_seconds(step)) == step));
    }

    #[test]
    fn every_level_has_a_finite_energy() {
        assert_eq!([60.0, f64::INFINITY, f64::NAN].map(|level| level_to_energy(Decibels(level))), [1e6, 1e20, 0.0]);
    }
}
