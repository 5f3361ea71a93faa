//! Runs a thread's instructions until the thread needs the scheduler.

use std::cell::Cell;

use hearken_script::ir::bytecode::{Instruction, Opcode};
use hearken_script::ir::types::Slot;
use hearken_script::library::{CallerState, Context};

use crate::dispatch::MAX_CHAIN_LENGTH;
use crate::operations::{Activation, DispatchState, ExitReason, HandlerContext};
use crate::stack::{Cursor, Stack};
use crate::{Fault, Instance};

/// The base fuel cost of a call to a native function, in instructions.
const NATIVE_CALL_COST: i64 = 10;

/// Why [`interpret`] returned.
#[derive(Debug, PartialEq)]
pub enum Exit {
    Finished,
    OutOfFuel,
    Fault(Fault),
    /// An instruction that needs the scheduler or the host.
    Trap(Instruction),
}

/// Runs the thread from `activation.cursor`, and updates the cursor and the fuel.
#[inline(always)]
pub fn interpret(activation: &mut Activation, stack: &mut Stack, instance: &mut Instance) -> Exit {
    loop {
        let (reason, trap, [index, length]) = run_handler_chain(activation, stack, instance);
        match reason {
            ExitReason::Finished => return Exit::Finished,
            ExitReason::IndexOutOfBounds => {
                return Exit::Fault(Fault::IndexOutOfBounds { index: index as i64, length: length as u32 });
            }
            ExitReason::DivisionByZero => return Exit::Fault(Fault::DivisionByZero),
            ExitReason::StackOverflow => return Exit::Fault(Fault::StackOverflow),
            ExitReason::CallDepthExceeded => return Exit::Fault(Fault::CallDepthExceeded(activation.max_depth)),
            ExitReason::InvalidBytecode => return Exit::Fault(Fault::INVALID_BYTECODE),
            ExitReason::Unwound => continue,
            _ if activation.fuel < 0 => return Exit::OutOfFuel,
            ExitReason::NoFuelForJump => {
                // Only the chain's share of the fuel ran out. Refund the jump, and execute it again in a new chain.
                activation.cursor.next_instruction -= 1;
                activation.fuel += 1;
                continue;
            }
            ExitReason::Trap => {}
        }
        if trap.code != Opcode::CallNative {
            return Exit::Trap(trap);
        }
        match call_native(trap, activation, stack, instance) {
            Ok(()) if activation.fuel < 0 => return Exit::OutOfFuel,
            Ok(()) => {}
            Err(reason) => return Exit::Fault(Fault::Refused(reason)),
        }
    }
}

/// Runs one chain of handlers, with at most [`MAX_CHAIN_LENGTH`] fuel.
///
/// Returns the `exit_reason`, `trap` and `failed_bounds_check` of the [`HandlerContext`].
#[inline(always)]
fn run_handler_chain(
    activation: &mut Activation,
    stack: &mut Stack,
    instance: &mut Instance,
) -> (ExitReason, Instruction, [Slot; 2]) {
    let operations = &instance.prepared.code.0[..];
    let chain_fuel = activation.fuel.min(MAX_CHAIN_LENGTH as i64);
    let mut context = HandlerContext {
        operations,
        stack: Cell::from_mut(&mut *stack.0).as_array_of_cells(),
        memory: &mut instance.memory,
        shared: &instance.shared,
        frame_base: activation.cursor.frame_base.into(),
        remaining_depth: activation.max_depth.saturating_sub(activation.cursor.depth).into(),
        failed_bounds_check: [0; 2],
        activation,
        exit_reason: ExitReason::Finished,
        trap: Instruction::new(Opcode::Return, 0, 0, 0),
        exit_remaining_count: 0,
        exit_fuel_offset: 0,
    };
    let remaining = operations.get(context.activation.cursor.next_instruction as usize..).unwrap_or_default();
    let fuel_offset = chain_fuel - remaining.len() as i64;
    DispatchState { remaining, frame: context.get_frame(), fuel_offset, last_float: 0.0, last_integer: 0 }
        .dispatch_next(&mut context);
    context.activation.cursor = Cursor {
        next_instruction: (operations.len() as i64 - context.exit_remaining_count) as u32,
        frame_base: context.frame_base as u16,
        depth: context.activation.max_depth.saturating_sub(context.remaining_depth as u16),
    };
    context.activation.fuel += context.exit_fuel_offset + context.exit_remaining_count - chain_fuel;
    (context.exit_reason, context.trap, context.failed_bounds_check)
}

/// Executes the `CallNative` instruction `call`. The error is the native function's static fault message.
#[inline(never)]
fn call_native(
    call: Instruction,
    activation: &mut Activation,
    stack: &mut Stack,
    instance: &mut Instance,
) -> Result<(), &'static str> {
    let Instance { script, memory, native_objects, rng, .. } = instance;
    let stack = &mut *stack.0;
    let first_argument = activation.cursor.get_stack_index(call.a);
    let caller = CallerState {
        rng,
        objects: native_objects,
        memory,
        stack,
        strings: &script.program().strings,
        now: activation.now,
        seconds_per_beat: activation.seconds_per_beat,
    };
    let mut context = Context { caller, has_read_clock: activation.has_read_clock, fuel_consumed: 0 };
    let result = script.kernels()[usize::from(call.b)](&mut context, &stack[first_argument..]);
    activation.has_read_clock = context.has_read_clock;
    activation.fuel -= NATIVE_CALL_COST + context.fuel_consumed.min(i32::MAX as usize) as i64;
    stack[first_argument..first_argument + 2].copy_from_slice(&result?);
    Ok(())
}

#[cfg(test)]
mod tests;
