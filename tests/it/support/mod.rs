//! Fixtures and measurements that the tests share.

mod allocator;
mod engine_fixture;
pub mod hearing_fixture;
pub mod measure;
pub mod temp_dir;

use std::path::{Path, PathBuf};

use proptest::test_runner::{Config, RngSeed};

pub use allocator::{assert_no_allocation, get_live_bytes};
pub use engine_fixture::{EngineFixture, create_project};

/// The engine's default sample rate, in hertz.
pub const SAMPLE_RATE: f64 = 48_000.0;

/// Resolves `path` against the repository root.
pub fn get_repository_path(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Returns the sorted files with `extension` in a `directory` of the repository. Panics if there are none.
pub fn list_files(directory: &str, extension: &str) -> Vec<PathBuf> {
    let mut paths: Vec<_> = std::fs::read_dir(get_repository_path(directory))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|actual| actual == extension))
        .collect();
    paths.sort();
    assert!(!paths.is_empty(), "no .{extension} files in {directory}");
    paths
}

/// Configures a property test that generates the same `case_count` cases on every run.
pub fn create_seeded_config(case_count: u32) -> Config {
    Config { cases: case_count, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
