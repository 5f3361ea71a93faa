//! Infers whether a patch's output decays by itself, decays after note-off, or never ends.

use std::collections::HashMap;

use hearken_script::ir::plan::{Lifetime, NoteRegister, Operand, Plan, Step};
use hearken_script::ir::unit::{Lasts, PortKind};

/// The lifetimes inferred so far, by [`Operand::storage_key`].
#[derive(Default)]
struct Lifetimes(HashMap<(u8, u16), Lifetime>);

impl Lifetimes {
    fn insert(&mut self, operand: Operand, lifetime: Lifetime) {
        if let Some(key) = operand.storage_key() {
            self.0.insert(key, lifetime);
        }
    }

    fn get(&self, operand: Operand) -> Option<Lifetime> {
        self.0.get(&operand.storage_key()?).copied()
    }

    /// Constants and port values have no entry, and are endless.
    fn get_or_endless(&self, operand: Operand) -> Lifetime {
        self.get(operand).unwrap_or(Lifetime::Endless)
    }

    fn apply_unit_rule(&self, step: &Step) -> Lifetime {
        let mut inputs = step.inputs.iter().map(|input| self.get_or_endless(*input));
        let lifetime = match step.unit.lifetime_rule {
            // A trigger that another unit computes can restart this unit for as long as that unit lasts.
            Lasts::For(lifetime) => {
                let ports = step.unit.inputs.iter().zip(&step.inputs);
                let triggers = ports.filter(|(port, _)| port.kind == PortKind::Trigger);
                triggers.filter_map(|(_, input)| self.get(*input)).chain([lifetime]).max()
            }
            Lasts::LikeFirstInput => inputs.next(),
            Lasts::LikeLongestInput => inputs.max(),
            Lasts::LikeShortestInput => inputs.min(),
        };
        lifetime.unwrap_or(Lifetime::Endless)
    }
}

/// Returns the longest lifetime of the plan's audio outputs. An effect's audio inputs are assumed to be finite.
///
/// Feedback is also assumed to decay: each cut delay line starts as finite, and the steps are evaluated repeatedly
/// until no line changes. Every rule is monotonic and there are three lifetimes, so the iteration terminates.
pub fn infer_lifetime(plan: &Plan) -> Lifetime {
    let mut lifetimes = Lifetimes::default();
    for buffer in plan.inputs.iter().chain(&plan.side_chain) {
        lifetimes.insert(Operand::Buffer(*buffer), Lifetime::Finite);
    }
    lifetimes.insert(Operand::Register(NoteRegister::Gate as u16), Lifetime::Gated);

    let mut line_lifetimes = vec![Lifetime::Finite; plan.delay_lines.len()];
    loop {
        let previous_line_lifetimes = line_lifetimes.clone();
        for step in &plan.steps {
            let mut lifetime = lifetimes.apply_unit_rule(step);
            if let Some(line) = step.delay_line.filter(|line| plan.delay_lines[*line].is_in_loop) {
                let is_write_step = step.outputs.is_empty();
                if is_write_step {
                    line_lifetimes[line] = lifetime;
                } else {
                    lifetime = line_lifetimes[line];
                }
            }
            for output in &step.outputs {
                lifetimes.insert(*output, lifetime);
            }
        }
        if line_lifetimes == previous_line_lifetimes {
            return plan.outputs.iter().map(|output| lifetimes.get_or_endless(*output)).max().unwrap_or_default();
        }
    }
}
