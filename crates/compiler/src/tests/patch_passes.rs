//! Scheduling, feedback cycles, latency compensation, lifetime inference and buffer allocation.

use hearken_script::ir::built_in::units::{DELAY_READ, DELAY_WRITE};
use hearken_script::ir::plan::{Lifetime, Operand, Plan};
use proptest::prelude::*;
use proptest::sample::Index;

use super::create_proptest_config;
use super::fixture::{MemoryResolver, assert_single_error, compile_valid_patch, list_unit_names};

/// The latency of `Ifft(Fft(…))`, which is its window length.
const STFT_LATENCY_FRAMES: u32 = 2048;

fn compile_effect(assignments: &str) -> Plan {
    compile_valid_patch(&format!("input audio in; output audio out; {assignments}"))
}

/// Runs an effect one frame at a time, with the plan's own buffer indices, and returns its first output.
///
/// It supports addition, subtraction, multiplication, and delays of a constant frame count. `Fft` passes its input
/// through, and `Ifft` delays by its latency.
fn run_effect(plan: &Plan, input: &[f32]) -> Vec<f32> {
    // A buffer that is read before it is written yields NaN.
    let mut buffers = vec![f32::NAN; usize::from(plan.buffer_count)];
    let mut data = vec![f32::NAN; plan.data.len()];
    let mut line_histories = vec![Vec::new(); plan.delay_lines.len()];
    let mut step_histories = vec![Vec::new(); plan.steps.len()];
    let mut output = Vec::new();
    for (frame, sample) in input.iter().enumerate() {
        buffers.fill(f32::NAN);
        buffers[usize::from(plan.inputs[0])] = *sample;
        let read = |operand: Operand, buffers: &[f32], data: &[f32]| match operand {
            Operand::Constant(value) | Operand::Frames(value) => value,
            Operand::Buffer(index) => buffers[usize::from(index)],
            Operand::Data(index) => data[usize::from(index)],
            Operand::Register(_) => panic!("registers are not supported"),
        };
        let read_delayed =
            |history: &[f32], delay: f32| frame.checked_sub(delay as usize).map_or(0.0, |index| history[index]);
        for (step, history) in plan.steps.iter().zip(&mut step_histories) {
            let inputs: Vec<f32> = step.inputs.iter().map(|operand| read(*operand, &buffers, &data)).collect();
            let value = match (step.unit.name, step.delay_line) {
                (name, Some(line)) => {
                    if name != DELAY_READ.name {
                        line_histories[line].push(inputs[0]);
                    }
                    read_delayed(&line_histories[line], inputs[1])
                }
                ("Add", _) => inputs[0] + inputs[1],
                ("Subtract", _) => inputs[0] - inputs[1],
                ("Multiply", _) => inputs[0] * inputs[1],
                ("Fft" | "Ifft", _) => {
                    history.push(inputs[0]);
                    read_delayed(history, step.unit.latency as f32)
                }
                (name, _) => panic!("`{name}` is not supported"),
            };
            match step.outputs[..] {
                [Operand::Buffer(index)] => buffers[usize::from(index)] = value,
                [Operand::Data(index)] => data[usize::from(index)] = value,
                _ => {}
            }
        }
        output.push(read(plan.outputs[0], &buffers, &data));
    }
    output
}

/// Returns the frame index and the value of each non-zero sample of an effect's impulse response.
fn measure_impulse_response(plan: &Plan, frame_count: usize) -> Vec<(u32, f32)> {
    let mut impulse = vec![0.0; frame_count];
    impulse[0] = 1.0;
    (0..).zip(run_effect(plan, &impulse)).filter(|(_, sample)| *sample != 0.0).collect()
}

#[test]
fn forward_references_are_scheduled_before_their_uses() {
    let plan = compile_valid_patch("output audio out; out = LowPass(tone, 500); tone = Sine(hiss); hiss = Noise();");
    assert_eq!(list_unit_names(&plan), ["Noise", "Sine", "LowPass"]);
}

#[test]
fn setup_steps_are_scheduled_first() {
    let plan = compile_valid_patch("input float level; output audio out; out = Noise() * (level + 1);");
    let steps: Vec<_> = plan.steps.iter().map(|step| (step.unit.name, step.is_setup)).collect();
    assert_eq!(steps, [("Add", true), ("Noise", false), ("Multiply", false)]);
}

#[test]
fn only_steps_that_reach_an_output_are_kept() {
    let plan = compile_valid_patch(
        "output audio out; output float meter; out = Sine(); meter = Lfo(); _echo = Delay(_echo + Noise(), 1::s);",
    );
    assert_eq!(list_unit_names(&plan), ["Sine", "Lfo"]);
}

#[test]
fn feedback_delay_is_split_into_a_read_and_a_write() {
    let plan = compile_effect("out = Delay(in + out * 0.5, 3::samples);");
    assert_eq!(list_unit_names(&plan), [DELAY_READ.name, "Multiply", "Add", DELAY_WRITE.name]);
    // y[n] = x[n - 3] + y[n - 3] / 2
    assert_eq!(measure_impulse_response(&plan, 10), [(3, 1.0), (6, 0.5), (9, 0.25)]);
}

#[test]
fn cycle_is_cut_only_at_its_longest_delay() {
    let plan = compile_effect("out = Delay(Delay(Delay(in + out * 0.5, 1::samples), 4::samples), 2::samples);");
    assert_eq!(plan.delay_lines.iter().map(|line| line.is_in_loop).collect::<Vec<_>>(), [false, true, false]);
    assert_eq!(measure_impulse_response(&plan, 15), [(7, 1.0), (14, 0.5)]);
}

#[test]
fn cycle_without_a_delay_is_an_error() {
    for assignments in [
        "out = out;",
        "out = LowPass(other, 100); other = out + Noise();",
        "out = out * 0.5 + Delay(out, 1::s);",
        "out = out + Delay(Noise(), 1::s);",
    ] {
        let (_, diagnostics) = MemoryResolver::new().compile_patch(&format!("output audio out; {assignments}"));
        assert_single_error(&diagnostics, "feedback loop with no delay");
    }
}

#[test]
fn parallel_branches_are_aligned_to_the_longest_latency() {
    let plan = compile_effect("wet = Ifft(Fft(in)); out = in + wet + Ifft(Fft(wet));");
    assert_eq!(plan.latency, 2 * STFT_LATENCY_FRAMES);
    assert_eq!(measure_impulse_response(&plan, 4100), [(2 * STFT_LATENCY_FRAMES, 3.0)]);
}

#[test]
fn stereo_outputs_are_aligned() {
    let plan = compile_effect("output audio right; out = in; right = Ifft(Fft(in));");
    assert_eq!(measure_impulse_response(&plan, 2050), [(STFT_LATENCY_FRAMES, 1.0)]);
}

#[test]
fn explicit_delay_is_not_compensated() {
    let plan = compile_effect("out = in + Delay(in, 5::samples);");
    assert_eq!(plan.latency, 0);
    assert_eq!(measure_impulse_response(&plan, 8), [(0, 1.0), (5, 1.0)]);
}

#[test]
fn lifetime_follows_the_envelopes_of_the_output() {
    for (value, expected) in [
        ("Sine()", Lifetime::Endless),
        ("Sine() * decay", Lifetime::Finite),
        ("Sine() * Adsr(note.gate)", Lifetime::Gated),
        ("Sine() + decay", Lifetime::Endless),
        ("Delay(decay + out * 0.5, 1::s)", Lifetime::Finite),
        ("Delay(Noise() + out * 0.5, 1::s)", Lifetime::Endless),
    ] {
        let plan = compile_valid_patch(&format!(
            "input midi keys; output audio out; note = Note(keys); decay = Decay(note.trigger, 1::s); out = {value};"
        ));
        assert_eq!(plan.lifetime, expected, "{value}");
    }
}

#[test]
fn serial_chain_runs_in_one_buffer() {
    assert_eq!(compile_effect("out = LowPass(LowPass(in * 2, 100) + 1, 200);").buffer_count, 1);
}

#[test]
fn buffer_is_not_reused_before_its_last_read() {
    let plan = compile_effect("out = (in + 1) * (in + 2) - in;");
    assert_eq!(plan.buffer_count, 3);
    assert_eq!(run_effect(&plan, &[3.0]), [17.0]);
}

const FRAME_COUNT: usize = 12;

/// One wire of a random patch. The operands index the earlier wires, except that a delay may read any wire.
#[derive(Clone, Debug)]
enum RandomWire {
    Sum(Index, Index),
    Difference(Index, Index),
    Delay(Index, usize),
}

fn generate_wire() -> impl Strategy<Value = RandomWire> {
    prop_oneof![
        any::<(Index, Index)>().prop_map(|(left, right)| RandomWire::Sum(left, right)),
        any::<(Index, Index)>().prop_map(|(left, right)| RandomWire::Difference(left, right)),
        (any::<Index>(), 1..4usize).prop_map(|(input, frames)| RandomWire::Delay(input, frames)),
    ]
}

proptest! {
    #![proptest_config(create_proptest_config())]

    /// `w0` is the input, and the last wire is the output. The assignments are in reverse order.
    #[test]
    fn plan_matches_direct_evaluation_of_feedback_graph(wires in prop::collection::vec(generate_wire(), 1..12)) {
        let signal_count = wires.len() + 1;
        let mut assignments = format!("out = w{}; w0 = in;", wires.len());
        for (index, wire) in wires.iter().enumerate().rev() {
            let target = index + 1;
            let value = match wire {
                RandomWire::Sum(left, right) => format!("w{} + w{}", left.index(target), right.index(target)),
                RandomWire::Difference(left, right) => format!("w{} - w{}", left.index(target), right.index(target)),
                RandomWire::Delay(input, frames) => format!("Delay(w{}, {frames}::samples)", input.index(signal_count)),
            };
            assignments += &format!("w{target} = {value};");
        }

        let input: Vec<f32> = (1..=FRAME_COUNT).map(|frame| frame as f32).collect();
        let mut history: Vec<Vec<f32>> = Vec::new();
        for (frame, sample) in input.iter().enumerate() {
            let mut values = vec![*sample];
            for wire in &wires {
                let read = |operand: &Index| *operand.get(&values);
                values.push(match wire {
                    RandomWire::Sum(left, right) => read(left) + read(right),
                    RandomWire::Difference(left, right) => read(left) - read(right),
                    RandomWire::Delay(input, frames) => {
                        frame.checked_sub(*frames).map_or(0.0, |past| *input.get(&history[past]))
                    }
                });
            }
            history.push(values);
        }
        let expected: Vec<f32> = history.iter().map(|values| values[wires.len()]).collect();
        prop_assert_eq!(run_effect(&compile_effect(&assignments), &input), expected, "{}", assignments);
    }
}
