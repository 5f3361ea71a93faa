//! Access to an object's memory and threads, for tools.

use hearken_script::ir::object::FunctionKind;
use hearken_script::ir::types::Slot;

use crate::{Machine, ObjectSlot};

impl Machine {
    /// Copies the memory of `object` from `address` into `output`. Slots that do not exist leave `output` unchanged.
    pub fn read_memory(&self, object: ObjectSlot, address: usize, output: &mut [Slot]) {
        if let Some(instance) = &self.instances[object.index()] {
            for (output, slot) in output.iter_mut().zip(instance.memory.iter().skip(address)) {
                *output = *slot;
            }
        }
    }

    /// Returns the value that scripts see in the shared variable `index` of `object`.
    pub fn read_shared(&self, object: ObjectSlot, index: usize) -> Option<Slot> {
        Some(self.instances[object.index()].as_ref()?.shared.get(index)?.load())
    }

    /// Copies `values` into the memory of `object` from `address`, and re-evaluates the object's `wait` conditions.
    pub fn write_memory(&mut self, object: ObjectSlot, address: usize, values: &[Slot]) {
        if let Some(instance) = &mut self.instances[object.index()] {
            for (slot, value) in instance.memory.iter_mut().skip(address).zip(values) {
                *slot = *value;
            }
        }
        self.wake_awaiting_threads(object);
    }

    /// Returns the instruction index at which each thread of `object` is suspended. Omits the threads that only watch
    /// the condition of an `on` block.
    pub fn get_suspension_points(&self, object: ObjectSlot) -> impl Iterator<Item = u32> {
        self.instances[object.index()].iter().flat_map(|instance| {
            let functions = &instance.script.program().functions;
            self.threads.iter_ids(&instance.threads).filter_map(|id| {
                let thread = &self.threads[id];
                let function = functions.get(usize::from(thread.function))?;
                let next = thread.cursor.next_instruction;
                let instruction_index = if next == function.entry { next } else { next - 1 };
                (function.kind != FunctionKind::Automatic).then_some(instruction_index)
            })
        })
    }
}
