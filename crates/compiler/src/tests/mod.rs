//! Tests that compile source text from memory, and inspect the resulting program, plan or diagnostics.

mod code_generation;
mod completion;
mod constant_folding;
mod fixture;
mod literals;
mod mix;
mod patch_checking;
mod patch_passes;
mod type_checking;

use proptest::test_runner::{Config, RngSeed};

/// Makes property tests deterministic and quick.
fn create_proptest_config() -> Config {
    Config { cases: 96, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
