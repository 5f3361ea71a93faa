//! Passes that make a plan cheaper to run: dead-step elimination, setup hoisting and buffer allocation.

use hearken_script::ir::plan::{Operand, Plan};

use super::dependencies::DependencyGraph;

/// Removes the steps that no audio or control output depends on.
pub fn remove_dead_steps(plan: &mut Plan) {
    let mut graph = DependencyGraph::new(&plan.steps);
    // The read step of a cut delay depends on the write step, which follows it and has no output operand.
    for (write_index, step) in plan.steps.iter().enumerate() {
        if step.outputs.is_empty()
            && step.delay_line.is_some()
            && let Some(read_index) = plan.steps.iter().position(|other| other.delay_line == step.delay_line)
        {
            graph.add_dependency(read_index, write_index);
        }
    }
    let outputs = plan.outputs.iter().chain(plan.control_outputs.iter().map(|(_, operand)| operand));
    let roots = outputs.filter_map(|output| graph.find_producer(*output)).collect();
    let mut is_live = graph.mark_reachable(roots).into_iter();
    plan.steps.retain(|_| is_live.next() == Some(true));
}

/// Moves the setup steps to the front. The order stays valid, since the sort is stable and a setup step depends only
/// on setup steps.
pub fn hoist_setup_steps(plan: &mut Plan) {
    plan.steps.sort_by_key(|step| !step.is_setup);
}

/// Renumbers buffers by linear scan, so that a voice's working set stays in the cache.
///
/// A buffer becomes free at its last read. A step may then write to a buffer that it also reads, because kernels read
/// each frame before they write it.
pub fn allocate_buffers(plan: &mut Plan) {
    // The plan's outputs count as reads that never happen, so their buffers are never freed.
    let mut remaining_reads = vec![0; usize::from(plan.buffer_count)];
    for operand in plan.steps.iter().flat_map(|step| &step.inputs).chain(&plan.outputs) {
        if let Some(index) = get_buffer_index(*operand) {
            remaining_reads[index] += 1;
        }
    }
    // The plan's audio inputs were allocated first, and keep their indices.
    let mut new_indices: Vec<u16> = (0..plan.buffer_count).collect();
    let mut buffer_count = plan.inputs.len() as u16 + u16::from(plan.side_chain.is_some());
    let mut free_buffers = Vec::new();
    for step in &mut plan.steps {
        for input in &mut step.inputs {
            let Some(old_index) = get_buffer_index(*input) else { continue };
            *input = Operand::Buffer(new_indices[old_index]);
            remaining_reads[old_index] -= 1;
            if remaining_reads[old_index] == 0 {
                free_buffers.push(new_indices[old_index]);
            }
        }
        for output in &mut step.outputs {
            let Some(old_index) = get_buffer_index(*output) else { continue };
            new_indices[old_index] = free_buffers.pop().unwrap_or_else(|| {
                buffer_count += 1;
                buffer_count - 1
            });
            *output = Operand::Buffer(new_indices[old_index]);
        }
    }
    for output in &mut plan.outputs {
        if let Some(old_index) = get_buffer_index(*output) {
            *output = Operand::Buffer(new_indices[old_index]);
        }
    }
    plan.buffer_count = buffer_count;
}

fn get_buffer_index(operand: Operand) -> Option<usize> {
    if let Operand::Buffer(index) = operand { Some(usize::from(index)) } else { None }
}
