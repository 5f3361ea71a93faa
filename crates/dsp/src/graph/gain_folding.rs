//! Moves the trailing gain and pan steps of a plan into the mixdown.
//!
//! The mixdown multiplies each voice by a gain anyway, so a folded factor is free. As a step, the factor would cost one
//! pass over a buffer.

use hearken_script::ir::built_in::units;
use hearken_script::ir::plan::{Operand, Plan, Step};

pub const UNITY: Operand = Operand::Constant(1.0);

/// Steps that are equivalent to those of a plan, once each output is multiplied by its gain.
pub struct GainFoldedPlan {
    /// The set-up steps, followed by the others.
    pub steps: Vec<Step>,
    /// The signal and the gain of each audio output.
    pub outputs: Vec<(Operand, Operand)>,
    pub register_count: u16,
    /// The steps that the gains replace, in execution order. They can run after `steps` to produce the plan's outputs.
    pub removed_steps: Vec<Step>,
}

fn is_audio(operand: &Operand) -> bool {
    matches!(operand, Operand::Buffer(_))
}

impl GainFoldedPlan {
    pub fn new(plan: &Plan) -> Self {
        let outputs = plan.outputs.iter().map(|output| (*output, UNITY)).collect();
        let mut folded =
            Self { steps: plan.steps.clone(), outputs, register_count: plan.register_count, removed_steps: Vec::new() };
        while folded.fold_last_audio_step().is_some() {}
        folded.removed_steps.reverse();
        folded.steps.sort_by_key(|step| !step.is_setup);
        folded
    }

    /// Folds the last step that accesses a buffer, and returns `None` if that step is not a gain.
    ///
    /// Buffers are reused, so a later step could overwrite the input of any earlier step.
    fn fold_last_audio_step(&mut self) -> Option<()> {
        let step_index = self.steps.iter().rposition(|step| step.inputs.iter().chain(&step.outputs).any(is_audio))?;
        let Step { unit, inputs, outputs: step_outputs, .. } = self.steps[step_index].clone();
        let (signal, control) = match (unit.name, &inputs[..]) {
            ("Multiply", [control, signal]) | ("Multiply" | "Divide" | "Pan", [signal, control])
                if is_audio(signal) && !is_audio(control) =>
            {
                (*signal, *control)
            }
            _ => return None,
        };
        // The unit is linear in the signal, so its response to 1 is the factor of each of its outputs.
        let factors = self.push_control_step(unit.name, [UNITY, control])?;
        for channel in 0..self.outputs.len() {
            let (output, gain) = self.outputs[channel];
            if let Some(port) = step_outputs.iter().position(|step_output| *step_output == output) {
                let combined_gain = if gain == UNITY {
                    factors[port]
                } else {
                    self.push_control_step("Multiply", [gain, factors[port]])?[0]
                };
                self.outputs[channel] = (signal, combined_gain);
            }
        }
        self.removed_steps.push(self.steps.remove(step_index));
        Some(())
    }

    /// Appends a step that writes new registers, and returns them. A plan has too few steps to overflow their index.
    fn push_control_step(&mut self, unit_name: &str, inputs: [Operand; 2]) -> Option<Vec<Operand>> {
        let unit = units::find_by_name(unit_name)?;
        let first_register = self.register_count;
        self.register_count += unit.outputs.len() as u16;
        let outputs: Vec<_> = (first_register..self.register_count).map(Operand::Register).collect();
        let is_setup =
            self.steps.iter().all(|step| step.is_setup || !step.outputs.iter().any(|output| inputs.contains(output)));
        self.steps.push(Step {
            unit,
            inputs: inputs.into(),
            outputs: outputs.clone(),
            table: None,
            clip: None,
            delay_line: None,
            is_setup,
        });
        Some(outputs)
    }
}
