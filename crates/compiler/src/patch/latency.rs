//! Latency compensation: delays parallel branches to match a branch that passes through a unit with latency.

use std::collections::HashMap;

use hearken_script::ir::built_in::units;
use hearken_script::ir::plan::{DelayLine, Operand, Plan, Step};

/// Inserts delays so that the audio inputs of each step, and the plan's outputs, are aligned. Sets `plan.latency`.
///
/// In schedule order, the latency of a step's outputs is the maximum latency of its inputs plus that of its unit.
pub fn compensate_latency(plan: &mut Plan) {
    let steps = std::mem::take(&mut plan.steps);
    let mut outputs = std::mem::take(&mut plan.outputs);
    let mut compensator = Compensator { plan, latencies: HashMap::new() };
    for mut step in steps {
        let latency = compensator.align_operands(&mut step.inputs) + step.unit.latency;
        // A register holds a control value, which is treated as having no latency.
        for output in step.outputs.iter().filter(|output| !matches!(output, Operand::Register(_))) {
            if let Some(key) = output.storage_key() {
                compensator.latencies.insert(key, latency);
            }
        }
        compensator.plan.steps.push(step);
    }
    plan.latency = compensator.align_operands(&mut outputs);
    plan.outputs = outputs;
}

struct Compensator<'a> {
    plan: &'a mut Plan,
    /// The latency of each operand in frames, by [`Operand::storage_key`].
    latencies: HashMap<(u8, u16), u32>,
}

impl Compensator<'_> {
    fn get_latency(&self, operand: Operand) -> u32 {
        operand.storage_key().and_then(|key| self.latencies.get(&key)).copied().unwrap_or(0)
    }

    /// Delays each audio operand to the maximum latency of `operands`, and returns that latency in frames.
    fn align_operands(&mut self, operands: &mut [Operand]) -> u32 {
        let max_latency = operands.iter().map(|operand| self.get_latency(*operand)).max().unwrap_or(0);
        for operand in operands.iter_mut().filter(|operand| matches!(operand, Operand::Buffer(_))) {
            let delay_frames = max_latency - self.get_latency(*operand);
            if delay_frames > 0 {
                *operand = self.add_delay(*operand, delay_frames);
            }
        }
        max_latency
    }

    /// Appends a `Delay` step that reads `input`, and returns its output.
    fn add_delay(&mut self, input: Operand, delay_frames: u32) -> Operand {
        let unit = units::find_by_name("Delay").expect("`Delay` is a built-in unit");
        let length = Operand::Frames(delay_frames as f32);
        let output = Operand::Buffer(self.plan.buffer_count);
        self.plan.buffer_count += 1;
        self.plan.steps.push(Step {
            unit,
            inputs: vec![input, length],
            outputs: vec![output],
            table: None,
            clip: None,
            delay_line: Some(self.plan.delay_lines.len()),
            is_setup: false,
        });
        self.plan.delay_lines.push(DelayLine { max_length: length, min_length: length, is_in_loop: false });
        output
    }
}
