//! Estimates a velocity from successive positions.

use hearken_acoustics::SPEED_OF_SOUND;
use hearken_core::types::Position;

/// Minimum interval of the finite difference. Game frames and audio blocks are not synchronized, so a shorter
/// interval would add jitter.
const MIN_INTERVAL_SECONDS: f64 = 0.1;
/// A higher speed, in metres per second, is treated as a teleport and gives a velocity of zero.
const MAX_SPEED: f64 = SPEED_OF_SOUND / 2.0;

#[derive(Default)]
pub struct VelocityEstimator {
    /// The position at the start of the current interval, and its time in seconds.
    previous_sample: Option<(Position, f64)>,
    /// The estimate, in metres per second.
    pub velocity: Position,
}

impl VelocityEstimator {
    /// Records the position at `time` seconds.
    pub fn observe(&mut self, position: Position, time: f64) {
        let (previous_position, previous_time) = *self.previous_sample.get_or_insert((position, time));
        let interval = time - previous_time;
        if interval >= MIN_INTERVAL_SECONDS {
            let velocity = (position - previous_position) / interval;
            let is_teleport = velocity.length_squared() > MAX_SPEED.powi(2) || velocity.is_nan();
            self.previous_sample = Some((position, time));
            self.velocity = if is_teleport { Position::ZERO } else { velocity };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn constant_velocity_is_measured_and_teleport_is_ignored() {
        let velocity = Position::new(3.0, -4.0);
        let mut estimator = VelocityEstimator::default();
        for frame in 0..30 {
            let time = f64::from(frame) / 60.0;
            estimator.observe(velocity * time, time);
        }
        assert!(estimator.velocity.abs_diff_eq(velocity, 1e-9));
        estimator.observe(Position::splat(1000.0), 1.0);
        assert_eq!(estimator.velocity, Position::ZERO);
    }
}
