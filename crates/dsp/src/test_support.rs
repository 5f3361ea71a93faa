//! Builders for hand-written plans, and a minimal host that renders them.

use std::sync::Arc;

use fearless_simd::Level;
use hearken_core::dispatch;
use hearken_core::dsp::signal::Signal;
use hearken_core::time::{BLOCK_FRAMES, SampleRate};
use hearken_script::ir::built_in::units;
use hearken_script::ir::plan::{NoteRegister, Operand, Plan, Step};
use proptest::test_runner::{Config, RngSeed};

use crate::graph::{CompactionEvent, CompiledGraph, Lane, Pool, PoolExtension, SignalStore, Voice};
use crate::units::find_kernel;

/// Returns a property-test configuration with a fixed seed and no persistence file.
pub fn seeded_config(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

pub fn create_step(unit_name: &str, inputs: &[Operand], outputs: &[Operand]) -> Step {
    Step {
        unit: units::find_by_name(unit_name).unwrap(),
        inputs: inputs.to_vec(),
        outputs: outputs.to_vec(),
        table: None,
        clip: None,
        delay_line: None,
        is_setup: false,
    }
}

/// Returns a plan with three buffers, and one register after those of the note.
pub fn create_plan(steps: Vec<Step>, outputs: &[Operand]) -> Plan {
    Plan {
        steps,
        outputs: outputs.to_vec(),
        register_count: NoteRegister::COUNT + 1,
        buffer_count: 3,
        ..Plan::default()
    }
}

impl SignalStore for [Signal; 2] {
    fn signal(&mut self, outlet: u64) -> &mut Signal {
        &mut self[outlet as usize]
    }
}

/// A pool at 48 kHz, with two signals.
pub struct TestHost {
    pub pool: Pool,
    pub signals: [Signal; 2],
    /// The compaction events so far, each with the owner of its voice.
    pub events: Vec<(u64, CompactionEvent)>,
}

impl TestHost {
    pub fn new(plan: Plan, capacity: usize) -> Self {
        let graph = CompiledGraph::new(Arc::new(plan), SampleRate::STANDARD, |unit| find_kernel(unit.name)).unwrap();
        let mut extension = PoolExtension::new(&graph.create_voice_template(), 0, capacity);
        let mut pool = Pool::new(graph);
        pool.grow(&mut extension);
        Self { pool, signals: Default::default(), events: Vec::new() }
    }

    /// Starts `voice` at `frame` of the next block, with its owner as the seed.
    pub fn start_voice(&mut self, voice: Voice, frame: usize) -> Lane {
        let lane = self.pool.allocate_lane().unwrap();
        self.pool.start_voice(lane, voice, voice.owner, frame);
        lane
    }

    /// Renders the sources, and then the effects at insert position 1. `input` is the initial signal of outlet 0.
    pub fn render_block(&mut self, input: Option<&[f32; BLOCK_FRAMES]>) {
        self.signals = Default::default();
        if let Some(input) = input {
            self.signals[0].upmix(1)[0] = *input;
        }
        for insert_position in [0, 1] {
            self.pool.render(Level::new(), insert_position, &mut self.signals);
        }
        let record_event = |voice: &Voice, event| self.events.push((voice.owner, event));
        dispatch!(Level::new(), simd => self.pool.finish_block(simd, record_event));
    }

    /// Renders `block_count` blocks with no input, and returns the first channel of outlet 0.
    pub fn render_blocks(&mut self, block_count: usize) -> Vec<f32> {
        let mut samples = Vec::new();
        for _ in 0..block_count {
            self.render_block(None);
            samples.extend(self.signals[0].upmix(1)[0]);
        }
        samples
    }
}

/// Asserts that each sample of `actual` is within `tolerance` of `compute_expected` for its frame index.
#[track_caller]
pub fn assert_samples(actual: &[f32], tolerance: f64, compute_expected: impl Fn(usize) -> f64) {
    assert!(!actual.is_empty());
    for (frame, sample) in actual.iter().enumerate() {
        let expected = compute_expected(frame);
        assert!((f64::from(*sample) - expected).abs() <= tolerance, "frame {frame} is {sample}, expected {expected}");
    }
}
