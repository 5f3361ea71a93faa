use std::f64::consts::TAU;
use std::sync::Arc;

use hearken_core::time::{BLOCK_FRAMES, SampleRate};
use hearken_script::ir::plan::Operand::{Buffer, Constant, Frames, Register};
use hearken_script::ir::plan::{DelayLine, NoteRegister, Plan, Step};
use proptest::prelude::*;

use super::gain_folding::GainFoldedPlan;
use super::*;
use crate::test_support::{TestHost, assert_samples, create_plan, create_step, seeded_config};

/// The register of the test plans' only port.
const PORT: u16 = NoteRegister::COUNT;

/// A sine at the frequency in [`PORT`].
fn create_sine_plan() -> Plan {
    create_plan(vec![create_step("Sine", &[Register(PORT)], &[Buffer(0)])], &[Buffer(0)])
}

/// An audio signal that equals [`PORT`].
fn create_constant_plan() -> Plan {
    let steps = vec![
        create_step("Sine", &[Constant(0.0)], &[Buffer(0)]),
        create_step("Add", &[Buffer(0), Register(PORT)], &[Buffer(0)]),
    ];
    create_plan(steps, &[Buffer(0)])
}

/// Noise through a low-pass and a comb filter, which use a seed, registers and delay memory.
fn create_stateful_plan() -> Plan {
    let comb_inputs = [Buffer(0), Frames(37.0), Constant(0.5), Constant(0.2)];
    let steps = vec![
        create_step("Noise", &[], &[Buffer(0)]),
        create_step("LowPass", &[Buffer(0), Constant(2000.0), Constant(0.5)], &[Buffer(0)]),
        Step { delay_line: Some(0), ..create_step("Comb", &comb_inputs, &[Buffer(0)]) },
    ];
    let line = DelayLine { max_length: Frames(37.0), min_length: Frames(37.0), is_in_loop: false };
    Plan { delay_lines: vec![line], ..create_plan(steps, &[Buffer(0)]) }
}

fn create_source(owner: u64, outlet: u64, gain: f32) -> Voice {
    Voice::new(owner, VoiceRoute { outlet, ..VoiceRoute::default() }, gain)
}

fn start_with_port(host: &mut TestHost, voice: Voice, frame: usize, value: f32) -> Lane {
    let lane = host.start_voice(voice, frame);
    host.pool.set_register(lane, frame, PORT, value);
    lane
}

/// Makes the voice in `lane` end in the next block.
fn end_voice(host: &mut TestHost, lane: Lane) {
    let voice = host.pool.voice_mut(lane);
    voice.is_ending = true;
    voice.is_paused = true;
}

/// Renders one voice of the stateful plan, with the seed 1, in an otherwise empty pool.
fn render_stateful_voice_alone(block_count: usize) -> Vec<f32> {
    let mut host = TestHost::new(create_stateful_plan(), 1);
    host.start_voice(create_source(1, 0, 1.0), 0);
    let samples = host.render_blocks(block_count);
    assert!(samples.iter().any(|sample| sample.abs() > 0.01));
    samples
}

#[test]
fn missing_kernel_error_names_unit() {
    assert_eq!(CompiledGraph::new(Arc::new(create_sine_plan()), SampleRate::STANDARD, |_| None).err(), Some("Sine"));
}

#[test]
fn start_and_register_events_are_sample_accurate() {
    let mut host = TestHost::new(create_constant_plan(), 1);
    let lane = start_with_port(&mut host, create_source(0, 0, 1.0), 13, 0.25);
    host.pool.set_register(lane, 40, PORT, 0.5);
    assert_samples(&host.render_blocks(2), 0.0, |frame| match frame {
        0..13 => 0.0,
        13..40 => 0.25,
        _ => 0.5,
    });
}

#[test]
fn event_queue_overflow_keeps_last_value() {
    let mut host = TestHost::new(create_constant_plan(), 1);
    let lane = host.start_voice(create_source(0, 0, 1.0), 0);
    for count in 1..=500 {
        host.pool.set_register(lane, 10, PORT, count as f32);
    }
    assert_samples(&host.render_blocks(1)[10..], 0.0, |_| 500.0);
}

#[test]
fn reused_lane_resets_state() {
    let mut host = TestHost::new(create_stateful_plan(), 1);
    let lane = host.start_voice(create_source(2, 0, 1.0), 0);
    host.render_blocks(3);
    end_voice(&mut host, lane);
    host.render_blocks(1);
    assert_eq!(host.start_voice(create_source(1, 0, 1.0), 0), lane);
    assert_eq!(host.render_blocks(3), render_stateful_voice_alone(3));
}

#[test]
fn compaction_moves_last_voice_with_its_state() {
    // The move stays within one batch, or crosses two batches.
    for other_count in [2, 20] {
        let mut host = TestHost::new(create_stateful_plan(), other_count + 1);
        let others = Vec::from_iter((0..other_count).map(|_| host.start_voice(create_source(2, 1, 1.0), 0)));
        let last = host.start_voice(create_source(1, 0, 1.0), 0);
        end_voice(&mut host, others[1]);
        assert_eq!(host.render_blocks(3), render_stateful_voice_alone(3));
        let moved = CompactionEvent::Moved { from: last, to: others[1] };
        assert_eq!(host.events, [(2, CompactionEvent::Ended(others[1])), (1, moved)]);
        assert_eq!(host.pool.voice_count(), other_count);
    }
}

#[test]
fn paused_voice_keeps_state_while_neighbour_runs() {
    let mut host = TestHost::new(create_stateful_plan(), 2);
    let lane = host.start_voice(create_source(1, 0, 1.0), 0);
    host.start_voice(create_source(2, 1, 1.0), 0);
    let mut samples = host.render_blocks(1);
    host.pool.voice_mut(lane).is_paused = true;
    assert_samples(&host.render_blocks(2), 0.0, |_| 0.0);
    host.pool.voice_mut(lane).is_paused = false;
    samples.extend(host.render_blocks(2));
    assert_eq!(samples, render_stateful_voice_alone(3));
}

#[test]
fn growing_pool_keeps_voices_and_adds_exact_capacity() {
    let mut host = TestHost::new(create_stateful_plan(), 1);
    host.start_voice(create_source(1, 0, 1.0), 0);
    assert_eq!(host.pool.allocate_lane(), None);
    let mut samples = host.render_blocks(1);
    host.pool.grow(&mut PoolExtension::new(&host.pool.graph.create_voice_template(), 1, 18));
    for _ in 1..18 {
        host.start_voice(create_source(2, 1, 1.0), 0);
    }
    assert_eq!(host.pool.allocate_lane(), None);
    samples.extend(host.render_blocks(2));
    assert_eq!(samples, render_stateful_voice_alone(3));
}

#[test]
fn silent_voice_ends_after_20_ms_unless_held() {
    let mut host = TestHost::new(create_constant_plan(), 2);
    host.start_voice(Voice { is_held: true, ..create_source(1, 0, 1.0) }, 0);
    let unheld = host.start_voice(create_source(2, 0, 1.0), 0);
    host.render_blocks(960 / BLOCK_FRAMES - 1);
    assert_eq!(host.events, []);
    host.render_blocks(1);
    assert_eq!(host.events, [(2, CompactionEvent::Ended(unheld))]);
}

#[test]
fn lanes_are_stolen_by_rising_importance_and_ranked_once_per_block() {
    let mut host = TestHost::new(create_constant_plan(), 3);
    let lanes = [(1.0, 0.5), (0.1, 1.0), (1.0, 0.2)]
        .map(|(gain, level)| start_with_port(&mut host, create_source(0, 0, gain), 0, level));
    host.render_blocks(1);
    let mut rank_count = 0;
    let stolen_lanes = [0, 2, 2, 2, 1].map(|class| {
        host.pool.steal_lane((class, 0, 0), |_, loudness| {
            rank_count += 1;
            (1, 0, loudness.to_bits())
        })
    });
    assert_eq!(stolen_lanes, [None, Some(lanes[1]), Some(lanes[2]), Some(lanes[0]), None]);
    assert_eq!(rank_count, 3);
}

#[test]
fn diverged_voice_is_excluded_from_mix() {
    // Two voices are added separately, and nine are summed in lanes.
    for voice_count in [2, 9] {
        for invalid_value in [f32::NAN, f32::INFINITY, 1e12] {
            let mut host = TestHost::new(create_constant_plan(), voice_count);
            for index in 0..voice_count {
                start_with_port(&mut host, create_source(0, 0, 1.0), 0, if index == 1 { invalid_value } else { 1.0 });
            }
            assert_samples(&host.render_blocks(2), 0.0, |_| voice_count as f64 - 1.0);
        }
    }
}

#[test]
fn effect_replaces_source_signal() {
    let step = create_step("Multiply", &[Buffer(0), Buffer(0)], &[Buffer(1)]);
    let mut host = TestHost::new(Plan { inputs: vec![0], ..create_plan(vec![step], &[Buffer(1)]) }, 1);
    host.start_voice(Voice::new(0, VoiceRoute { insert_position: 1, ..VoiceRoute::default() }, 1.0), 0);
    host.render_block(Some(&std::array::from_fn(|frame| frame as f32)));
    assert_samples(&host.signals[0].channels()[0], 0.0, |frame| (frame * frame) as f64);
}

#[test]
fn trailing_gains_and_pan_fold_into_equivalent_mixdown() {
    let mut plan = create_constant_plan();
    plan.steps.extend([
        create_step("Multiply", &[Constant(3.0), Buffer(0)], &[Buffer(0)]),
        create_step("Divide", &[Buffer(0), Constant(4.0)], &[Buffer(0)]),
        create_step("Pan", &[Buffer(0), Constant(0.5)], &[Buffer(1), Buffer(2)]),
    ]);
    plan.outputs = vec![Buffer(1), Buffer(2)];
    let folded = GainFoldedPlan::new(&plan);
    let audio_steps = folded.steps.iter().filter(|step| matches!(step.outputs[0], Buffer(_)));
    assert_eq!(Vec::from_iter(audio_steps.map(|step| step.unit.name)), ["Sine", "Add"]);

    let mut host = TestHost::new(plan, 1);
    start_with_port(&mut host, create_source(0, 0, 1.0), 0, 0.5);
    host.render_block(None);
    let (right_gain, left_gain) = (0.75 * TAU / 4.0).sin_cos();
    assert_samples(&host.signals[0].channels()[0], 1e-6, |_| 0.5 * 0.75 * left_gain);
    assert_samples(&host.signals[0].channels()[1], 1e-6, |_| 0.5 * 0.75 * right_gain);
}

#[test]
fn steps_that_are_not_constant_gains_are_not_folded() {
    for (unit_name, inputs) in [("Divide", [Constant(2.0), Buffer(0)]), ("Multiply", [Buffer(0), Buffer(0)])] {
        let mut plan = create_sine_plan();
        plan.steps.push(create_step(unit_name, &inputs, &[Buffer(0)]));
        let folded = GainFoldedPlan::new(&plan);
        assert_eq!((folded.steps.len(), folded.outputs), (2, vec![(Buffer(0), Constant(1.0))]));
    }
}

proptest! {
    #![proptest_config(seeded_config(24))]

    #[test]
    fn mixdown_equals_weighted_sum_of_voices(
        voices in prop::collection::vec((50.0..5000.0_f32, 0.0..1.0_f32, 0..5_usize, prop::bool::weighted(0.8)), 1..40),
    ) {
        let mut host = TestHost::new(create_sine_plan(), voices.len());
        for &(hertz, gain, start, is_on_outlet_0) in &voices {
            start_with_port(&mut host, create_source(0, u64::from(!is_on_outlet_0), gain), 13 * start, hertz);
        }
        assert_samples(&host.render_blocks(2), 2e-4, |frame| {
            let audible_voices = voices.iter().filter(|(.., is_on_outlet_0)| *is_on_outlet_0);
            let samples = audible_voices.map(|&(hertz, gain, start, _)| {
                f64::from(gain) * (TAU * f64::from(hertz) * frame.saturating_sub(13 * start) as f64 / 48_000.0).sin()
            });
            samples.sum()
        });
    }
}
