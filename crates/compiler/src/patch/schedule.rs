//! Sorts steps topologically, after cutting each feedback cycle at a delay.

use std::cmp::Reverse;

use hearken_script::ir::built_in::units::{DELAY_READ, DELAY_WRITE};
use hearken_script::ir::plan::{Operand, Step};
use hearken_script::ir::unit::Lowering;
use hearken_syntax::diagnostic::Diagnostic;
use hearken_syntax::source::Span;

use super::PlanBuilder;
use super::dependencies::DependencyGraph;
use super::signal::get_max_seconds;

pub fn create_delay_free_loop_error(span: Span) -> Diagnostic {
    Diagnostic::error(span, "this reference closes a feedback loop with no delay")
        .help("a feedback loop must pass audio through a `Delay`, as in `echo = Delay(in + echo * 0.5, 250::ms);`")
}

impl PlanBuilder<'_> {
    /// Follows placeholder buffers to the operand that they resolved to.
    pub fn resolve_alias(&self, mut operand: Operand) -> Operand {
        while let Operand::Buffer(buffer) = operand
            && let Some(resolved) = self.aliases.get(&buffer)
        {
            operand = *resolved;
        }
        operand
    }

    /// Replaces the placeholders and orders the steps for execution. Fails if a cycle has no delay.
    pub fn schedule_steps(&mut self) -> Result<(), Diagnostic> {
        // Lowering adds each step after its inputs, so a patch without feedback is already sorted.
        if self.placeholders.is_empty() {
            return Ok(());
        }
        let mut plan = std::mem::take(&mut self.plan);
        for operand in plan.steps.iter_mut().flat_map(|step| &mut step.inputs).chain(&mut plan.outputs) {
            *operand = self.resolve_alias(*operand);
        }
        self.plan = plan;

        let graph = self.cut_cycles();
        for &(placeholder, span) in &self.placeholders {
            if graph.find_producer(self.resolve_alias(placeholder)).is_some_and(|step| graph.is_in_cycle(step)) {
                return Err(create_delay_free_loop_error(span));
            }
        }
        self.plan.steps = graph.sort_topologically().into_iter().map(|step| self.plan.steps[step].clone()).collect();
        Ok(())
    }

    /// Splits each delay that is still in a cycle into a read step, which has no audio input, and a write step, which
    /// has no output. Returns the dependencies of the resulting steps.
    fn cut_cycles(&mut self) -> DependencyGraph {
        let steps = &mut self.plan.steps;
        let delay_lines = &mut self.plan.delay_lines;
        let mut delays: Vec<(usize, usize)> = steps
            .iter()
            .enumerate()
            .filter(|(_, step)| matches!(step.unit.lowering, Lowering::VariableDelay))
            .filter_map(|(step_index, step)| Some((step_index, step.delay_line?)))
            .collect();
        // The shortest cut delay limits the frames that the patch can process at a time, so the longest are cut first.
        // The bit patterns of non-negative floats sort in numeric order.
        delays.sort_by_key(|(_, line_index)| Reverse(get_max_seconds(delay_lines[*line_index].min_length).to_bits()));

        let mut graph = DependencyGraph::new(steps);
        for (step_index, line_index) in delays {
            if graph.is_in_cycle(step_index) {
                let write_step = Step { unit: &DELAY_WRITE, outputs: Vec::new(), ..steps[step_index].clone() };
                steps[step_index].unit = &DELAY_READ;
                steps[step_index].inputs[0] = Operand::Constant(0.0);
                steps.push(write_step);
                delay_lines[line_index].is_in_loop = true;
                graph = DependencyGraph::new(steps);
            }
        }
        graph
    }
}
