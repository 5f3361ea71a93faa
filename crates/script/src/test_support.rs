//! Fixtures for unit tests.

use std::sync::Arc;

use hearken_core::rng::Chance;
use proptest::test_runner::{Config, RngSeed};

use crate::ir::object::{Table, TableFormat};
use crate::ir::types::Slot;
use crate::library::{CallerState, Context, Instance, ScriptObject, Setup, SetupError};

/// Returns the configuration of every property test: a fixed seed, and few enough cases for an unoptimized build.
pub fn proptest_config() -> Config {
    Config { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// The state of a sound object that calls native functions, at 120 beats per minute.
pub struct TestCaller {
    pub rng: Chance,
    pub objects: Vec<Instance>,
    pub memory: Vec<Slot>,
    pub strings: Vec<String>,
    pub now: f64,
}

impl TestCaller {
    pub fn new(seed: u64) -> Self {
        Self { rng: Chance::new(seed), objects: Vec::new(), memory: Vec::new(), strings: Vec::new(), now: 0.0 }
    }

    pub fn context(&mut self) -> Context<'_> {
        let caller = CallerState {
            rng: &mut self.rng,
            objects: &mut self.objects,
            memory: &self.memory,
            stack: &[],
            strings: &self.strings,
            now: self.now,
            seconds_per_beat: 0.5,
        };
        Context { caller, has_read_clock: false, fuel_consumed: 0 }
    }
}

/// Creates a native object whose declaration has no initializer.
pub fn create_default<T: ScriptObject>() -> T {
    T::create(&Setup { table: None, text: None, tables: 2 }).unwrap()
}

pub fn create_from_text<T: ScriptObject>(text: &str) -> Result<T, SetupError> {
    T::create(&Setup { table: None, text: Some(text), tables: 0 })
}

pub fn create_from_table<T: ScriptObject>(table: Table) -> Result<T, SetupError> {
    T::create(&Setup { table: Some(&Arc::new(table)), text: None, tables: 2 })
}

pub fn new_grid<const COLUMNS: usize>(rows: &[[f64; COLUMNS]]) -> Table {
    Table { columns: COLUMNS, cells: rows.concat(), format: TableFormat::Grid }
}
