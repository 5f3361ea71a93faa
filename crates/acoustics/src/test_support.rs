//! Fixtures for this crate's unit tests.

use hearken_core::types::Position;
use proptest::test_runner::{Config, RngSeed};

use crate::{Level, Propagation, Shape, Way};

/// Returns a proptest configuration with a fixed seed.
pub(crate) fn create_seeded_config(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Returns a level with 1 m cells and no walls.
pub(crate) fn create_open_level(size: [usize; 2]) -> Level {
    Level::from_fn(size, 1.0, |_, _| false).unwrap()
}

pub(crate) fn create_rectangle(from: [f64; 2], to: [f64; 2]) -> Shape {
    Shape::rectangle(from.into(), to.into())
}

/// Traces from `source` to one target, with a maximum distance of 1 km.
pub(crate) fn trace_one(mut model: impl Propagation, level: &Level, source: [f64; 2], target: [f64; 2]) -> Option<Way> {
    model.trace(level.into(), source.into(), 1000.0, &[Position::from(target)]).pop().map(|(_, way)| way)
}

pub(crate) fn to_decibels(energy_ratio: f32) -> f64 {
    10.0 * f64::from(energy_ratio).log10()
}

#[track_caller]
pub(crate) fn assert_near(actual: f64, expected: f64, tolerance: f64) {
    assert!((actual - expected).abs() <= tolerance, "expected {expected} ± {tolerance}, got {actual}");
}
