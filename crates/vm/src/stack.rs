//! The stack that threads run on, and a thread's position in the code.
//!
//! The slot below each frame, except a thread's first, holds a return link: `return_address << 16 | caller_base`.

use hearken_script::ir::types::Slot;

/// The number of registers that a frame can address.
pub const FRAME_SLOTS: usize = 1 << 16;
/// A frame base and a register index have 16 bits each, so their sum is in bounds and needs no check.
pub const STACK_SLOTS: usize = 2 * FRAME_SLOTS + SPARE_SLOTS;
/// Slots above the highest register, for the arguments and results of built-in calls.
const SPARE_SLOTS: usize = 64;

/// The frames of the running thread.
pub struct Stack(pub Box<[Slot; STACK_SLOTS]>);

impl Stack {
    pub fn new() -> Self {
        Self(vec![0; STACK_SLOTS].try_into().unwrap_or_else(|_| unreachable!("the vector has `STACK_SLOTS` elements")))
    }

    /// Returns the index of the instruction before `cursor`, and then of each call that led there.
    pub fn iter_backtrace(&self, cursor: Cursor) -> impl Iterator<Item = u32> {
        let get_caller = |callee: &Cursor| {
            let link_index = usize::from(callee.frame_base).checked_sub(1)?;
            Some(callee.follow_return_link(self.0[link_index]))
        };
        std::iter::successors(Some(cursor), get_caller).map(|cursor| cursor.next_instruction.saturating_sub(1))
    }
}

/// A thread's program counter, frame and call depth.
#[derive(Clone, Copy)]
pub struct Cursor {
    pub next_instruction: u32,
    /// The stack index of the current frame. Only a thread's first frame starts at 0.
    pub frame_base: u16,
    pub depth: u16,
}

impl Cursor {
    /// Returns the cursor of a new thread that starts at the instruction `entry`.
    #[inline]
    pub fn new(entry: u32) -> Self {
        Self { next_instruction: entry, frame_base: 0, depth: 0 }
    }

    /// Returns the stack index of `register` in the current frame.
    #[inline]
    pub fn get_stack_index(self, register: u16) -> usize {
        usize::from(self.frame_base) + usize::from(register)
    }

    /// Returns the index of the instruction that was executed last.
    pub fn get_previous_instruction(self) -> usize {
        (self.next_instruction as usize).wrapping_sub(1)
    }

    /// Returns the caller's cursor, given the current frame's return `link`.
    #[inline(always)]
    pub fn follow_return_link(self, link: Slot) -> Self {
        Self { next_instruction: (link >> 16) as u32, frame_base: link as u16, depth: self.depth.saturating_sub(1) }
    }

    /// Maps the cursor and the return links in `stack` to another version of the code.
    ///
    /// Returns `None`, and leaves `stack` unchanged, if `map_address` has no result for one of the frames.
    pub fn relocate(self, stack: &mut Stack, map_address: impl Fn(u32) -> Option<u32>) -> Option<Self> {
        let next_instruction = map_address(self.next_instruction)?;
        // The first pass only validates.
        for rewrites_links in [false, true] {
            let mut cursor = self;
            for _ in 0..self.depth {
                let link = &mut stack.0[usize::from(cursor.frame_base).checked_sub(1)?];
                cursor = cursor.follow_return_link(*link);
                let return_address = map_address(cursor.next_instruction)?;
                if rewrites_links {
                    *link = Slot::from(return_address) << 16 | Slot::from(cursor.frame_base);
                }
            }
        }
        Some(Self { next_instruction, ..self })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Three frames, at 0, 4 and 9, which continue at the instructions 10, 20 and 30.
    fn create_nested_calls() -> (Stack, Cursor) {
        let mut stack = Stack::new();
        stack.0[3] = 10 << 16;
        stack.0[8] = 20 << 16 | 4;
        (stack, Cursor { next_instruction: 30, frame_base: 9, depth: 2 })
    }

    #[test]
    fn relocation_rewrites_every_return_link() {
        let (mut stack, cursor) = create_nested_calls();
        let cursor = cursor.relocate(&mut stack, |address| Some(address + 100)).unwrap();
        assert_eq!(Vec::from_iter(stack.iter_backtrace(cursor)), [129, 119, 109]);
    }

    #[test]
    fn failed_relocation_leaves_stack_unchanged() {
        let (mut stack, cursor) = create_nested_calls();
        assert!(cursor.relocate(&mut stack, |address| (address != 10).then_some(0)).is_none());
        assert_eq!(Vec::from_iter(stack.iter_backtrace(cursor)), [29, 19, 9]);
    }
}
