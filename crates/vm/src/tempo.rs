//! Conversion between musical positions and clock time: metre, swing and tempo ramps.

use crate::timeline::{LinearMap, Ticks, round_to_integer};

/// A musical position or length. It is counted apart from time, so that threads which wait in beats stay exactly
/// synchronized at any tempo.
pub type Steps = i64;
pub const STEPS_PER_BEAT: Steps = 504_000 * 1024;

#[inline]
pub fn beats_to_steps(beats: f64) -> Steps {
    round_to_integer(beats * STEPS_PER_BEAT as f64)
}

#[inline]
pub fn steps_to_beats(steps: Steps) -> f64 {
    steps as f64 / STEPS_PER_BEAT as f64
}

/// The division of musical time into bars.
#[derive(Clone, Copy)]
pub struct Metre {
    /// The position at which the bar `first_bar` starts.
    pub origin: Steps,
    pub first_bar: i64,
    pub bar_length: Steps,
}

impl Metre {
    /// Returns the index of the bar that contains `position`, and the offset of `position` in that bar.
    pub fn locate(self, position: Steps) -> (i64, Steps) {
        let elapsed = position - self.origin;
        (self.first_bar + elapsed.div_euclid(self.bar_length), elapsed.rem_euclid(self.bar_length))
    }

    /// Returns the first line at or after `position` of a grid with the spacing `grid`.
    ///
    /// A grid that is finer than a bar restarts in each bar. A coarser grid starts at bar 0.
    pub fn find_grid_line(self, position: Steps, grid: Steps) -> Steps {
        let (bar, offset) = self.locate(position);
        let distance = if grid < self.bar_length {
            (-offset).rem_euclid(grid).min(self.bar_length - offset)
        } else {
            (-(bar * self.bar_length + offset)).rem_euclid(grid)
        };
        position + distance
    }
}

/// A piecewise linear warp of musical positions that delays every other line of a grid.
#[derive(Clone, Copy, Default)]
pub struct Swing {
    /// The position of a line that is not delayed.
    pub origin: Steps,
    pub grid: Steps,
    pub delay: Steps,
    /// Added to every warped position, so that a change of swing does not move the current instant.
    pub offset: Steps,
}

impl Swing {
    /// Moves the middle line of each pair of grid cells from the offset `from` to the offset `to`, and interpolates.
    fn warp(self, position: Steps, from: Steps, to: Steps) -> Steps {
        if from == to {
            return position;
        }
        let period = 2 * self.grid;
        let phase = (position - self.origin).rem_euclid(period);
        let scale = |length: Steps, numerator: Steps, denominator: Steps| {
            round_to_integer(length as f64 * numerator as f64 / denominator as f64)
        };
        let warped_phase =
            if phase < from { scale(phase, to, from) } else { to + scale(phase - from, period - to, period - from) };
        position - phase + warped_phase
    }

    /// Converts a straight position to a swung position.
    pub fn apply(self, position: Steps) -> Steps {
        self.warp(position, self.grid, self.grid + self.delay) + self.offset
    }

    /// Converts a swung position to a straight position.
    pub fn apply_inverse(self, swung_position: Steps) -> Steps {
        self.warp(swung_position - self.offset, self.grid + self.delay, self.grid)
    }
}

/// A tempo that changes linearly with time between two instants, and is constant afterwards.
///
/// With the initial rate `v` in steps per tick and the constant acceleration `a`, the ramp covers
/// `d = v * t + a * t^2 / 2` steps in `t` ticks. The inverse is `t = 2 * d / (v + sqrt(v^2 + 2 * a * d))`, the form of
/// the quadratic formula that stays accurate as `a` approaches 0.
#[derive(Clone, Copy)]
pub struct TempoRamp {
    /// The position, the time and the ticks per step at the start of the ramp.
    start: LinearMap,
    /// Maps positions to times from the end of the ramp on.
    end: LinearMap,
}

impl TempoRamp {
    /// Creates a ramp of `length` steps that starts at `position` and `time`. The two tempos are in ticks per step.
    pub fn new(position: Steps, time: Ticks, [start_tempo, end_tempo]: [f64; 2], length: Steps) -> Self {
        let duration = round_to_integer(2.0 * length as f64 / (start_tempo.recip() + end_tempo.recip()));
        Self {
            start: LinearMap { x: position, y: time, slope: start_tempo },
            end: LinearMap { x: position + length, y: time + duration, slope: end_tempo },
        }
    }

    /// Whether the tempo is still changing at `time`.
    #[inline]
    pub fn is_gliding(self, time: Ticks) -> bool {
        time < self.end.y
    }

    /// Returns the acceleration in steps per tick squared.
    #[inline]
    fn get_acceleration(self) -> f64 {
        (self.end.slope.recip() - self.start.slope.recip()) / (self.end.y - self.start.y).max(1) as f64
    }

    #[inline]
    pub fn get_ticks_per_step(self, time: Ticks) -> f64 {
        if time >= self.end.y {
            self.end.slope
        } else {
            (self.start.slope.recip() + self.get_acceleration() * (time - self.start.y) as f64).recip()
        }
    }

    pub fn position_to_time(self, position: Steps) -> Ticks {
        if position >= self.end.x {
            return self.end.apply(position);
        }
        let start_rate = self.start.slope.recip();
        let distance = (position - self.start.x).max(0) as f64;
        let rate = (start_rate * start_rate + 2.0 * self.get_acceleration() * distance).max(0.0).sqrt();
        self.start.y + round_to_integer(2.0 * distance / (start_rate + rate))
    }

    pub fn time_to_position(self, time: Ticks) -> Steps {
        if time >= self.end.y {
            return self.end.apply_inverse(time);
        }
        let rate_sum = self.start.slope.recip() + self.get_ticks_per_step(time).recip();
        self.start.x + round_to_integer((time - self.start.y) as f64 * rate_sum / 2.0)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn fine_grid_restarts_in_each_bar_and_coarse_grid_counts_bars() {
        let three_four = Metre { origin: 0, first_bar: 0, bar_length: 3 * STEPS_PER_BEAT };
        for (position, grid, expected) in [(0.0, 2.0, 0.0), (2.5, 2.0, 3.0), (3.5, 2.0, 5.0), (3.5, 6.0, 6.0)] {
            let line = three_four.find_grid_line(beats_to_steps(position), beats_to_steps(grid));
            assert_eq!(steps_to_beats(line), expected, "position {position}, grid {grid}");
        }
    }

    #[test]
    fn swing_delays_only_odd_grid_lines() {
        let swing = Swing { origin: 0, grid: 300, delay: 100, offset: 0 };
        assert_eq!([0, 150, 300, 450, 600, 900].map(|position| swing.apply(position)), [0, 200, 400, 500, 600, 1000]);
    }

    #[test]
    fn tempo_ramp_follows_constant_acceleration() {
        // From 1 to 3 steps per tick over 2,000 steps: 1,000 ticks, and `d = t + t^2 / 1000`.
        let ramp = TempoRamp::new(0, 0, [1.0, 1.0 / 3.0], 2000);
        for (time, position) in [(0, 0), (100, 110), (500, 750), (1000, 2000), (1100, 2300)] {
            assert_eq!(ramp.time_to_position(time), position);
            assert_eq!(ramp.position_to_time(position), time);
        }
    }

    proptest! {
        #![proptest_config(crate::test_support::seeded_config(500))]

        #[test]
        fn swing_round_trip_is_within_rounding(position in -1_000_000..1_000_000_i64, delay in 0..500_i64) {
            let swing = Swing { origin: 17, grid: 1000, delay, offset: 5 };
            prop_assert!((swing.apply_inverse(swing.apply(position)) - position).abs() <= 1);
        }
    }
}
