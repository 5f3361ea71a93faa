//! The semantics of each instruction: one type, with one function, for each [`Opcode`].

use std::cell::Cell;

use hearken_script::ir::bytecode::{Extent, Instruction, Opcode, SlotValue};
use hearken_script::ir::types::Slot;
use hearken_script::pure_operations;

use crate::operations::{DispatchState, ExitReason, HandlerContext, Operands, produces_float};
use crate::stack::{Cursor, FRAME_SLOTS};

/// The type-level counterpart of one [`Opcode`].
pub trait OpcodeSemantics {
    const CODE: Opcode;

    /// Executes one instruction. `dispatch.remaining` already starts at the next instruction.
    fn execute<'a>(
        dispatch: &mut DispatchState<'a>,
        operands: Operands<'a>,
        context: &mut HandlerContext<'a>,
    ) -> Result<(), ExitReason>;
}

/// Defines an [`OpcodeSemantics`] type for each row of a table, and `execute_any`, whose `match` proves the table complete.
macro_rules! define_opcodes {
    (|$dispatch:ident, $operands:ident, $context:ident| $($name:ident => $body:expr,)*) => {
        $(
            pub struct $name;

            impl OpcodeSemantics for $name {
                const CODE: Opcode = Opcode::$name;

                #[inline(always)]
                #[allow(unused_variables, reason = "few opcodes use all three parameters")]
                fn execute<'a>(
                    $dispatch: &mut DispatchState<'a>,
                    $operands: Operands<'a>,
                    $context: &mut HandlerContext<'a>,
                ) -> Result<(), ExitReason> {
                    $body
                }
            }
        )*

        /// Executes one instruction whose opcode is known only at run time.
        #[inline(always)]
        pub fn execute_any<'a>(
            dispatch: &mut DispatchState<'a>,
            operands: Operands<'a>,
            context: &mut HandlerContext<'a>,
        ) -> Result<(), ExitReason> {
            match operands.operation.instruction.code {
                $(Opcode::$name => $name::execute(dispatch, operands, context),)*
            }
        }
    };
}

/// The opcode table. The input is the table of pure operations, which the constant folder also uses.
macro_rules! opcode_table {
    ($($pure:ident($x:ident: $operand:ty, $y:ident) => $result:expr,)*) => {
        define_opcodes! { |dispatch, operands, context|
            $($pure => {
                /// Returns `None` for a division by zero.
                #[inline(always)]
                fn evaluate($x: $operand, $y: $operand) -> Option<Slot> {
                    Some(($result).into_slot())
                }
                let first = operands.load_first(operands.b());
                if const { matches!(Opcode::$pure, Opcode::RemainderInteger) } {
                    if let Some(remainder) = compute_remainder_by_reciprocal(first, operands) {
                        return dispatch.set_result(operands, remainder);
                    }
                }
                let last = operands.load_last(operands.c());
                let Some(result) = evaluate(<$operand>::from_slot(first), <$operand>::from_slot(last)) else {
                    return Err(ExitReason::DivisionByZero);
                };
                if const { produces_float(Opcode::$pure) } {
                    dispatch.set_float_result(operands, result)
                } else {
                    dispatch.set_result(operands, result)
                }
            },)*

            Move => dispatch.set_result(operands, operands.b().get()),
            AddSmall => dispatch.set_result(operands, operands.load_first(operands.b()).wrapping_add(operands.value())),
            Constant => dispatch.set_result(operands, operands.value()),
            Clear => clear_registers(dispatch, operands),

            LoadField => load_memory(dispatch, operands, context, 0),
            StoreField => store_memory(operands, context, 0),
            LoadElement => {
                let index = context.check_index(operands.load_first(operands.b()), operands.value())?;
                load_memory(dispatch, operands, context, index)
            },
            StoreElement => {
                let index = context.check_index(operands.b().get(), operands.value())?;
                store_memory(operands, context, index)
            },
            CheckIndex => context.check_index(operands.a().get(), operands.value()).map(drop),

            LocalSlice => create_local_slice(dispatch, operands, context),
            Narrow => narrow_slice(dispatch, operands),
            LoadSlice => load_slice_element(dispatch, operands, context),
            StoreSlice => store_slice_element(operands, context),
            SliceSize => dispatch.set_result(operands, Extent::from_slot(operands.b().get()).size.into()),
            CheckSliceIndex => context.check_index(operands.a().get(), (operands.b().get() as u32).into()).map(drop),

            LoadShared => match context.shared.get(usize::from(operands.operation.instruction.b)) {
                Some(variable) => dispatch.set_result(operands, variable.load()),
                None => Err(ExitReason::InvalidBytecode),
            },
            Now => {
                context.activation.has_read_clock = true;
                dispatch.set_result(operands, context.activation.now.into_slot())
            },
            FrameLength => dispatch.set_result(operands, context.activation.seconds_per_frame.into_slot()),
            BarLength => dispatch.set_result(operands, context.activation.beats_per_bar.into_slot()),
            InSeconds => convert_to_seconds(dispatch, operands, context),

            Jump => dispatch.jump(operands.address(), context),
            JumpIf => dispatch.jump_if(operands.load_first(operands.a()) != 0, operands, context),
            JumpUnless => dispatch.jump_if(operands.load_first(operands.a()) == 0, operands, context),
            JumpIfEqual => dispatch.jump_if(load_left(operands) == load_right(operands), operands, context),
            JumpIfUnequal => dispatch.jump_if(load_left(operands) != load_right(operands), operands, context),
            JumpIfLess => dispatch.jump_if(load_left(operands) < load_right(operands), operands, context),
            JumpIfAtMost => dispatch.jump_if(load_left(operands) <= load_right(operands), operands, context),
            JumpIfGreater => dispatch.jump_if(load_left(operands) > load_right(operands), operands, context),
            JumpIfAtLeast => dispatch.jump_if(load_left(operands) >= load_right(operands), operands, context),
            Call => call_function(dispatch, operands, context),
            Return => return_to_caller(dispatch, context),

            CallNative => raise_trap(operands, context),
            CallHost => raise_trap(operands, context),
            StoreShared => raise_trap(operands, context),
            Spawn => raise_trap(operands, context),
            Stop => raise_trap(operands, context),
            Wait => raise_trap(operands, context),
            Await => raise_trap(operands, context),
        }
    };
}

pure_operations!(opcode_table);

/// Returns `dividend % constant` with no division, if the constant has a reciprocal and `dividend` is not negative.
#[inline(always)]
fn compute_remainder_by_reciprocal(dividend: Slot, operands: Operands<'_>) -> Option<Slot> {
    let multiplier = operands.address();
    if !operands.has_constant || multiplier == 0 || (dividend as i64) < 0 {
        return None;
    }
    let shift = operands.operation.instruction.c % 64;
    let quotient = ((u128::from(dividend) * multiplier as u128) >> 64) as Slot >> shift;
    Some(dividend.wrapping_sub(quotient.wrapping_mul(operands.value())))
}

/// Returns the left operand of a comparing jump.
#[inline(always)]
fn load_left(operands: Operands<'_>) -> i64 {
    operands.load_first(operands.a()) as i64
}

/// Returns the right operand of a comparing jump.
#[inline(always)]
fn load_right(operands: Operands<'_>) -> i64 {
    operands.load_last(operands.b()) as i64
}

/// Zeroes `b` registers from `a`, for one extra unit of fuel per eight registers.
#[inline(always)]
fn clear_registers<'a>(dispatch: &mut DispatchState<'a>, operands: Operands<'a>) -> Result<(), ExitReason> {
    let Instruction { a: first, b: count, .. } = operands.operation.instruction;
    for register in operands.frame[usize::from(first)..].iter().take(usize::from(count)) {
        register.set(0);
    }
    dispatch.fuel_offset -= i64::from(count / 8);
    Ok(())
}

/// Loads the slot at `offset` from the operation's address in the object's memory.
#[inline(always)]
fn load_memory<'a>(
    dispatch: &mut DispatchState<'a>,
    operands: Operands<'a>,
    context: &HandlerContext<'a>,
    offset: usize,
) -> Result<(), ExitReason> {
    match context.memory.get(operands.address() + offset) {
        Some(slot) => dispatch.set_result(operands, *slot),
        None => Err(ExitReason::InvalidBytecode),
    }
}

/// Stores the register `a` at `offset` from the operation's address in the object's memory.
#[inline(always)]
fn store_memory<'a>(operands: Operands<'a>, context: &mut HandlerContext<'a>, offset: usize) -> Result<(), ExitReason> {
    let Some(slot) = context.memory.get_mut(operands.address() + offset) else {
        return Err(ExitReason::InvalidBytecode);
    };
    *slot = operands.load_first(operands.a());
    Ok(())
}

#[inline(always)]
fn create_local_slice<'a>(
    dispatch: &mut DispatchState<'a>,
    operands: Operands<'a>,
    context: &HandlerContext<'a>,
) -> Result<(), ExitReason> {
    let Instruction { b: first, c: size, .. } = operands.operation.instruction;
    let slice = Extent { start: context.frame_base as u32 + u32::from(first), size: u32::from(size), on_stack: true };
    dispatch.set_result(operands, slice.into_slot())
}

#[inline(always)]
fn narrow_slice<'a>(dispatch: &mut DispatchState<'a>, operands: Operands<'a>) -> Result<(), ExitReason> {
    let original = Extent::from_slot(operands.a().get());
    let start = original.start.wrapping_add(operands.b().get() as u32);
    let size = operands.c().get() as u32;
    dispatch.set_result(operands, Extent { start, size, ..original }.into_slot())
}

#[inline(always)]
fn load_slice_element<'a>(
    dispatch: &mut DispatchState<'a>,
    operands: Operands<'a>,
    context: &mut HandlerContext<'a>,
) -> Result<(), ExitReason> {
    let slice = Extent::from_slot(operands.b().get());
    let address = slice.start as usize + context.check_index(operands.c().get(), slice.size.into())?;
    let element =
        if slice.on_stack { context.stack.get(address).map(Cell::get) } else { context.memory.get(address).copied() };
    dispatch.set_result(operands, element.ok_or(ExitReason::InvalidBytecode)?)
}

/// Stores the register `a` through a slice, which the compiler emits only for arrays on the stack.
#[inline(always)]
fn store_slice_element<'a>(operands: Operands<'a>, context: &mut HandlerContext<'a>) -> Result<(), ExitReason> {
    let slice = Extent::from_slot(operands.b().get());
    let address = slice.start as usize + context.check_index(operands.c().get(), slice.size.into())?;
    context.stack.get(address).ok_or(ExitReason::InvalidBytecode)?.set(operands.a().get());
    Ok(())
}

/// Converts the duration in the registers `b` (seconds) and `b + 1` (beats) to seconds at the current tempo.
#[inline(always)]
fn convert_to_seconds<'a>(
    dispatch: &mut DispatchState<'a>,
    operands: Operands<'a>,
    context: &HandlerContext<'a>,
) -> Result<(), ExitReason> {
    let seconds = f64::from_slot(operands.b().get());
    let beats = f64::from_slot(operands.frame[usize::from(operands.operation.instruction.b.wrapping_add(1))].get());
    dispatch.set_result(operands, (seconds + beats * context.activation.seconds_per_beat).into_slot())
}

/// Pushes a frame that starts at the register `a`. The slot below the frame receives the return link.
#[inline(always)]
fn call_function<'a>(
    dispatch: &mut DispatchState<'a>,
    operands: Operands<'a>,
    context: &mut HandlerContext<'a>,
) -> Result<(), ExitReason> {
    let frame_base = context.frame_base + usize::from(operands.operation.instruction.a);
    if frame_base >= FRAME_SLOTS {
        return Err(ExitReason::StackOverflow);
    }
    if context.remaining_depth == 0 {
        return Err(ExitReason::CallDepthExceeded);
    }
    let remaining_depth = context.remaining_depth - 1;
    // The jump comes first: a call without fuel is executed again, and must have had no effect.
    dispatch.jump(operands.address(), context)?;
    context.stack[frame_base.wrapping_sub(1) % FRAME_SLOTS].set(operands.value() | context.frame_base as Slot);
    context.frame_base = frame_base;
    context.remaining_depth = remaining_depth;
    dispatch.frame = context.get_frame();
    Ok(())
}

/// Pops a frame. A thread's first frame starts at 0 and has no return link, so a return from it ends the thread.
#[inline(always)]
fn return_to_caller<'a>(dispatch: &mut DispatchState<'a>, context: &mut HandlerContext<'a>) -> Result<(), ExitReason> {
    let Some(link) = context.stack.get(context.frame_base.wrapping_sub(1)) else { return Err(ExitReason::Finished) };
    let caller = Cursor::new(0).follow_return_link(link.get());
    dispatch.jump(caller.next_instruction as usize, context)?;
    context.frame_base = caller.frame_base.into();
    context.remaining_depth = context.remaining_depth.wrapping_add(1);
    dispatch.frame = context.get_frame();
    Ok(())
}

#[inline(always)]
fn raise_trap<'a>(operands: Operands<'a>, context: &mut HandlerContext<'a>) -> Result<(), ExitReason> {
    context.trap = operands.operation.instruction;
    Err(ExitReason::Trap)
}
