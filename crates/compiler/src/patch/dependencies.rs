//! The data dependencies between the steps of a plan, before buffers are reused.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use hearken_script::ir::plan::{Operand, Step};

/// A directed graph whose nodes are step indices.
pub struct DependencyGraph {
    /// The step that writes each operand, by [`Operand::storage_key`].
    producers: HashMap<(u8, u16), usize>,
    /// For each step, the steps whose outputs it reads.
    dependencies: Vec<Vec<usize>>,
}

impl DependencyGraph {
    pub fn new(steps: &[Step]) -> Self {
        let mut graph = Self { producers: HashMap::new(), dependencies: Vec::with_capacity(steps.len()) };
        for (index, step) in steps.iter().enumerate() {
            for key in step.outputs.iter().filter_map(|output| output.storage_key()) {
                graph.producers.insert(key, index);
            }
        }
        for step in steps {
            let dependencies = step.inputs.iter().filter_map(|input| graph.find_producer(*input)).collect();
            graph.dependencies.push(dependencies);
        }
        graph
    }

    /// Returns the step that writes `operand`. Constants and the plan's inputs have none.
    pub fn find_producer(&self, operand: Operand) -> Option<usize> {
        self.producers.get(&operand.storage_key()?).copied()
    }

    pub fn add_dependency(&mut self, step: usize, dependency: usize) {
        self.dependencies[step].push(dependency);
    }

    /// Returns, for each step, whether it is one of `roots` or a transitive dependency of one.
    pub fn mark_reachable(&self, roots: Vec<usize>) -> Vec<bool> {
        let mut is_reachable = vec![false; self.dependencies.len()];
        let mut stack = roots;
        while let Some(step) = stack.pop() {
            if !is_reachable[step] {
                is_reachable[step] = true;
                stack.extend(&self.dependencies[step]);
            }
        }
        is_reachable
    }

    pub fn is_in_cycle(&self, step: usize) -> bool {
        self.mark_reachable(self.dependencies[step].clone())[step]
    }

    /// Orders each step after its dependencies, by Kahn's algorithm. The graph must be acyclic.
    ///
    /// The ready step with the lowest index goes first, so an order that is already valid is unchanged.
    pub fn sort_topologically(&self) -> Vec<usize> {
        let step_count = self.dependencies.len();
        let mut consumers = vec![Vec::new(); step_count];
        for (step, dependencies) in self.dependencies.iter().enumerate() {
            for dependency in dependencies {
                consumers[*dependency].push(step);
            }
        }
        let mut pending_counts: Vec<usize> = self.dependencies.iter().map(Vec::len).collect();
        let mut ready: BinaryHeap<_> = (0..step_count).filter(|step| pending_counts[*step] == 0).map(Reverse).collect();
        let mut order = Vec::new();
        while let Some(Reverse(step)) = ready.pop() {
            order.push(step);
            for &consumer in &consumers[step] {
                pending_counts[consumer] -= 1;
                if pending_counts[consumer] == 0 {
                    ready.push(Reverse(consumer));
                }
            }
        }
        order
    }
}
