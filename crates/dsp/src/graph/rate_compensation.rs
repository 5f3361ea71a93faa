//! Keeps the level of a resonator that noise excites independent of the sample rate.
//!
//! A resonator is normalized for an impulse of one frame, so its gain for any longer signal is proportional to the
//! sample rate. If noise reaches a resonator, all resonators of the patch are scaled to the gain that they have at the
//! reference rate. An impulse whose length is in frames is then scaled inversely, which keeps its area.

use hearken_script::ir::built_in::units;
use hearken_script::ir::plan::{Operand, Plan, Step};

use crate::units::REFERENCE_SAMPLE_RATE;

fn is_resonator(step: &Step) -> bool {
    matches!(step.unit.name, "Resonator" | "Modes")
}

fn is_frame_impulse(step: &Step) -> bool {
    match (step.unit.name, &step.inputs[..]) {
        ("Decay", [_, Operand::Frames(_), _]) => true,
        ("Decay", [_, Operand::Constant(seconds), _]) => *seconds * REFERENCE_SAMPLE_RATE <= 1.0,
        _ => false,
    }
}

fn has_noise_excited_resonator(plan: &Plan) -> bool {
    let mut is_noise = vec![false; usize::from(plan.buffer_count)];
    plan.steps.iter().any(|step| {
        let has_noise_input =
            step.inputs.iter().any(|input| matches!(input, Operand::Buffer(index) if is_noise[usize::from(*index)]));
        let is_generator = matches!(step.unit.name, "Noise" | "PinkNoise" | "BrownNoise" | "Impulses" | "Pings");
        for output in &step.outputs {
            if let Operand::Buffer(index) = output {
                is_noise[usize::from(*index)] = is_generator || has_noise_input;
            }
        }
        has_noise_input && is_resonator(step)
    })
}

/// Returns `plan` with the gain steps that it needs at `sample_rate`, or `None` if it needs none.
pub fn compensate_sample_rate(plan: &Plan, sample_rate: f32) -> Option<Plan> {
    if sample_rate == REFERENCE_SAMPLE_RATE || !has_noise_excited_resonator(plan) {
        return None;
    }
    let multiply = units::find_by_name("Multiply")?;
    let rate_ratio = sample_rate / REFERENCE_SAMPLE_RATE;
    let mut steps = Vec::new();
    for step in &plan.steps {
        steps.push(step.clone());
        if is_resonator(step) || is_frame_impulse(step) {
            let gain = if is_resonator(step) { rate_ratio.recip() } else { rate_ratio };
            let inputs = vec![step.outputs[0], Operand::Constant(gain)];
            steps.push(Step { unit: multiply, inputs, table: None, ..step.clone() });
        }
    }
    Some(Plan { steps, ..plan.clone() })
}
