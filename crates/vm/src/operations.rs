//! Predecoded instructions, and the state that their handlers work on. The [`dispatch`](crate::dispatch) module
//! derives the scheme.

use std::cell::Cell;
use std::sync::Arc;

use hearken_script::ir::bytecode::{Instruction, Opcode};
use hearken_script::ir::types::Slot;

use crate::Variable;
use crate::grid_wait::GridLine;
use crate::stack::{Cursor, FRAME_SLOTS, STACK_SLOTS};

/// The registers of the running function. Every `u16` is a valid index.
pub type StackFrame = [Cell<Slot>; FRAME_SLOTS];

/// Executes the first operation of a slice, and calls the next operation's handler.
///
/// The first four parameters are the fields of a [`DispatchState`], passed separately so that they stay in registers.
pub type Handler = for<'a> fn(&'a [Operation], &'a StackFrame, i64, f64, &mut HandlerContext<'a>);

/// An instruction, with its handler and the results of its table lookups.
pub struct Operation {
    pub handler: Handler,
    pub instruction: Instruction,
    /// The constant operand, the array length, or for `Call` the return address.
    pub value: Slot,
    /// The jump target, or the address of the variable or array in the object's memory.
    ///
    /// For `RemainderInteger` with a constant, this field instead holds the multiplier from [`compute_reciprocal`], or
    /// 0 if there is none, and `instruction.c` holds the shift.
    pub address: usize,
}

/// The state of one thread from its resumption to its next suspension. Logical time is constant in between.
pub struct Activation {
    pub cursor: Cursor,
    /// The number of instructions that the thread may still execute. Negative after an overrun.
    pub fuel: i64,
    pub max_depth: u16,
    /// Seconds since the object was created.
    pub now: f64,
    pub seconds_per_beat: f64,
    pub seconds_per_frame: f64,
    pub beats_per_bar: f64,
    /// Whether the thread has read the time, so that a `wait` condition can become true with no write to a variable.
    pub has_read_clock: bool,
    /// Whether the thread has called the engine, which can change the result of another thread's call.
    pub has_called_host: bool,
    /// The line that the last call of `Until` or `Align` has selected, and the distance to it in beats.
    pub grid_line: Option<(GridLine, f64)>,
}

/// Why a chain of handlers returned.
#[derive(Clone, Copy)]
pub enum ExitReason {
    /// The thread returned from its first function.
    Finished,
    /// The chain returned only to bound the native stack.
    Unwound,
    /// The last instruction had no fuel for its jump, and had no effect.
    NoFuelForJump,
    /// The last instruction needs the scheduler, the host or a native function.
    Trap,
    IndexOutOfBounds,
    DivisionByZero,
    StackOverflow,
    CallDepthExceeded,
    InvalidBytecode,
}

/// The operand of an instruction that is the previous instruction's result, and need not be loaded from the frame.
#[derive(Clone, Copy, PartialEq)]
pub enum ForwardedOperand {
    None,
    First,
    Last,
}

impl ForwardedOperand {
    /// Every variant, indexed by its discriminant.
    pub const ALL: [Self; 3] = [Self::None, Self::First, Self::Last];
}

/// Returns `(m, s)` such that `n / divisor == (n * m) >> (64 + s)` for every `n` in `0..2^63`, or `None` if `divisor`
/// is less than 2 as an `i64` (Granlund and Montgomery 1994).
///
/// Let `d` be the divisor and `s = floor(log2(d - 1))`, so that `2^s < d <= 2^(s + 1)`. Then
/// `m = ceil(2^(64 + s) / d)` fits in 64 bits, and `m * d = 2^(64 + s) + e` with `0 <= e < 2^(s + 1)`. The product
/// `n * m / 2^(64 + s)` exceeds `n / d` by `n * e / (d * 2^(64 + s))`, which is less than `1 / d`, so both have the
/// same floor.
pub fn compute_reciprocal(divisor: Slot) -> Option<(usize, u16)> {
    let shift = (divisor as i64).checked_sub(1)?.checked_ilog2()?;
    let multiplier = (1_u128 << (64 + shift)).div_ceil(divisor.into());
    Some((multiplier.try_into().ok()?, shift as u16))
}

/// Whether `code` takes a forwarded operand from [`DispatchState::last_float`].
pub const fn consumes_floats(code: Opcode) -> bool {
    produces_float(code)
        || matches!(code, Opcode::LessFloat | Opcode::AtMostFloat | Opcode::GreaterFloat | Opcode::AtLeastFloat)
}

/// Whether `code` leaves its result in [`DispatchState::last_float`].
pub const fn produces_float(code: Opcode) -> bool {
    matches!(code, Opcode::AddFloat | Opcode::SubtractFloat | Opcode::MultiplyFloat | Opcode::DivideFloat)
}

/// The part of the interpreter's state that handlers reach through a pointer.
pub struct HandlerContext<'a> {
    pub operations: &'a [Operation],
    pub stack: &'a [Cell<Slot>; STACK_SLOTS],
    pub memory: &'a mut [Slot],
    pub shared: &'a [Arc<Variable>],
    /// The stack index of the current frame. This field and the next fit in 16 bits, but whole words are faster to
    /// store and reload.
    pub frame_base: usize,
    /// The number of further calls that may nest.
    pub remaining_depth: usize,
    /// The index and the length, after [`ExitReason::IndexOutOfBounds`].
    pub failed_bounds_check: [Slot; 2],
    pub activation: &'a mut Activation,
    pub exit_reason: ExitReason,
    /// The instruction that caused an [`ExitReason::Trap`].
    pub trap: Instruction,
    /// The length of [`DispatchState::remaining`] at the exit.
    pub exit_remaining_count: i64,
    /// [`DispatchState::fuel_offset`] at the exit.
    pub exit_fuel_offset: i64,
}

impl<'a> HandlerContext<'a> {
    /// Returns the frame that starts at `frame_base`.
    #[inline(always)]
    pub fn get_frame(&self) -> &'a StackFrame {
        &self.stack[self.frame_base % FRAME_SLOTS..].as_chunks().0[0]
    }

    /// Returns `index` if it is less than `length`.
    #[inline(always)]
    pub fn check_index(&mut self, index: Slot, length: Slot) -> Result<usize, ExitReason> {
        if index >= length {
            self.failed_bounds_check = [index, length];
            return Err(ExitReason::IndexOutOfBounds);
        }
        Ok(index as usize)
    }
}

/// The part of the interpreter's state that stays in CPU registers.
#[derive(Clone, Copy)]
pub struct DispatchState<'a> {
    /// The program from the next operation to its end.
    pub remaining: &'a [Operation],
    pub frame: &'a StackFrame,
    /// The fuel minus `remaining.len()`. Straight-line code leaves this difference unchanged.
    pub fuel_offset: i64,
    /// The last result of an opcode for which [`produces_float`] is true.
    pub last_float: f64,
    /// The last result of any other opcode. Valid only inside one handler.
    pub last_integer: Slot,
}

impl<'a> DispatchState<'a> {
    /// Calls the handler of the next operation.
    #[inline(always)]
    pub fn dispatch_next(self, context: &mut HandlerContext<'a>) {
        match self.remaining {
            [next, ..] => (next.handler)(self.remaining, self.frame, self.fuel_offset, self.last_float, context),
            [] => self.exit(ExitReason::Finished, context),
        }
    }

    /// Stores `reason`, the position and the fuel in `context`. The handler must then return.
    #[inline(always)]
    pub fn exit(self, reason: ExitReason, context: &mut HandlerContext<'a>) {
        context.exit_reason = reason;
        context.exit_remaining_count = self.remaining.len() as i64;
        context.exit_fuel_offset = self.fuel_offset;
    }

    /// Makes `target` the next operation, unless the fuel is negative.
    #[inline(always)]
    pub fn jump(&mut self, target: usize, context: &HandlerContext<'a>) -> Result<(), ExitReason> {
        let fuel = self.fuel_offset + self.remaining.len() as i64;
        if fuel < 0 || target >= context.operations.len() {
            return Err(if fuel < 0 { ExitReason::NoFuelForJump } else { ExitReason::Finished });
        }
        self.remaining = &context.operations[target..];
        self.fuel_offset = fuel - self.remaining.len() as i64;
        Ok(())
    }

    /// Jumps to the operation's `address` if `condition` is true.
    #[inline(always)]
    pub fn jump_if(
        &mut self,
        condition: bool,
        operands: Operands<'a>,
        context: &HandlerContext<'a>,
    ) -> Result<(), ExitReason> {
        if condition { self.jump(operands.address(), context) } else { Ok(()) }
    }

    /// Writes `result` to the register `a`, and keeps it for forwarding in `last_integer`.
    #[inline(always)]
    pub fn set_result(&mut self, operands: Operands<'a>, result: Slot) -> Result<(), ExitReason> {
        operands.a().set(result);
        self.last_integer = result;
        Ok(())
    }

    /// Writes `result` to the register `a`, and keeps it for forwarding in `last_float`.
    #[inline(always)]
    pub fn set_float_result(&mut self, operands: Operands<'a>, result: Slot) -> Result<(), ExitReason> {
        operands.a().set(result);
        self.last_float = f64::from_bits(result);
        Ok(())
    }
}

/// The operands of the executing operation. In a static variant, `has_constant` and `forwarded` are constants.
#[derive(Clone, Copy)]
pub struct Operands<'a> {
    pub operation: &'a Operation,
    pub frame: &'a StackFrame,
    pub has_constant: bool,
    pub forwarded: ForwardedOperand,
    /// The value of the forwarded operand.
    pub previous_result: Slot,
}

impl<'a> Operands<'a> {
    /// The register that the instruction's `a` names.
    #[inline(always)]
    pub fn a(self) -> &'a Cell<Slot> {
        &self.frame[self.operation.instruction.a as usize]
    }

    /// The register that the instruction's `b` names.
    #[inline(always)]
    pub fn b(self) -> &'a Cell<Slot> {
        &self.frame[self.operation.instruction.b as usize]
    }

    /// The register that the instruction's `c` names.
    #[inline(always)]
    pub fn c(self) -> &'a Cell<Slot> {
        &self.frame[self.operation.instruction.c as usize]
    }

    /// [`Operation::value`].
    #[inline(always)]
    pub fn value(self) -> Slot {
        self.operation.value
    }

    /// [`Operation::address`].
    #[inline(always)]
    pub fn address(self) -> usize {
        self.operation.address
    }

    /// Returns the first operand: the forwarded value, or the contents of `register`.
    #[inline(always)]
    pub fn load_first(self, register: &Cell<Slot>) -> Slot {
        match self.forwarded {
            ForwardedOperand::First => self.previous_result,
            _ => register.get(),
        }
    }

    /// Returns the last operand: the forwarded value, the constant, or the contents of `register`.
    #[inline(always)]
    pub fn load_last(self, register: &Cell<Slot>) -> Slot {
        match self.forwarded {
            ForwardedOperand::Last => self.previous_result,
            _ if self.has_constant => self.operation.value,
            _ => register.get(),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn reciprocal_is_none_for_divisors_below_two() {
        for divisor in [1, 0, -1, -7, i64::MIN] {
            assert_eq!(compute_reciprocal(divisor as Slot), None, "divisor {divisor}");
        }
    }

    proptest! {
        #![proptest_config(crate::test_support::seeded_config(1000))]

        #[test]
        #[cfg(target_pointer_width = "64")]
        fn reciprocal_multiplication_equals_division(
            bits in 0..=i64::MAX as u64,
            scale in 0..63_u32,
            n in 0..=i64::MAX as u64,
        ) {
            let divisor = (bits >> scale).max(2);
            let (multiplier, shift) = compute_reciprocal(divisor).unwrap();
            // The rounding error matters most just below the largest multiple of the divisor.
            let worst_case = i64::MAX as u64 / divisor * divisor - 1;
            for dividend in [0, n, divisor - 1, divisor, worst_case, i64::MAX as u64] {
                let quotient = (u128::from(dividend) * multiplier as u128) >> (64 + shift);
                prop_assert_eq!(quotient as u64, dividend / divisor);
            }
        }
    }
}
