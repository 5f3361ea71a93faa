//! Threaded code and superinstructions: selects a handler function for each instruction of a program.
//!
//! # Derivation of the dispatch scheme
//!
//! A `loop { match code }` interpreter pays, for each instruction, a jump through a table, tests of `has_constant`, and
//! lookups in the program's constant and array tables. Each step below removes one such cost.
//!
//! 1. **Predecoding.** [`ThreadedCode::new`] turns each instruction into an [`Operation`] that holds the results of
//!    the table lookups.
//! 2. **Direct threading.** An operation holds the address of its handler, and a handler ends by calling the next
//!    operation's handler. The call is in tail position, so the optimizer emits a jump, and each handler has its own
//!    entry in the branch predictor. The hot state ([`DispatchState`]) is passed as arguments and stays in registers.
//! 3. **Static variants.** A handler is instantiated for one [`InstructionVariant`], so the tests of `code` and
//!    `has_constant` fold away. Rare variants share the [`DynamicVariant`] handler, which has the `match`.
//! 4. **Superinstructions.** [`execute_pair`] runs two adjacent instructions with one dispatch. The second instruction
//!    keeps its own operation and handler, so a jump to it needs no special case.
//! 5. **Operand forwarding.** An instruction that reads the previous instruction's result takes the value from a CPU
//!    register, which avoids the store-to-load latency of the frame. The result is also stored, so forwarding is only
//!    an optimization. Inside a pair, integers and floats are forwarded. Between handlers only floats are, and only
//!    when the instruction cannot be entered in another way.
//!
//! # Fuel
//!
//! Straight-line code shortens `remaining` by one operation for each instruction. The state therefore holds
//! `fuel_offset = fuel - remaining.len()`, which is constant between jumps, and only a jump computes and tests `fuel`.
//!
//! # Stack bound
//!
//! Rust does not guarantee tail calls, and at opt-level 0 each handler call takes a stack frame. With `N` =
//! [`MAX_CHAIN_LENGTH`], the interpreter starts a chain with at most `N` fuel, so the first jump after `N` instructions
//! returns. Every `N`th operation of the program also returns, so at most `N` instructions run without a jump. A chain
//! is thus at most `2 * N` handlers deep.
//!
//! # The overloaded `address` field
//!
//! An [`Operation`] is 32 bytes, two to a cache line, and has no space for a further field. `RemainderInteger` with a
//! constant divisor needs a multiplier and a shift ([`compute_reciprocal`]), but has no address, and does not need the
//! constant index `c` once `value` holds the constant. Its `address` therefore holds the multiplier, or 0 if there is
//! none, and its `c` holds the shift.
//!
//! # Compile time
//!
//! About 1,000 pairs are instantiated. Each opcode is a type with its own function ([`OpcodeSemantics`]), so a pair contains
//! the code of two opcodes. A shared `match` on a constant would be copied whole into each pair before LLVM folds it.

use std::marker::PhantomData;

use hearken_script::ir::bytecode::{Instruction, Opcode};
use hearken_script::ir::object::ObjectProgram;
use hearken_script::ir::types::Slot;

use crate::opcodes::{self, OpcodeSemantics};
use crate::operations::{
    DispatchState, ExitReason, ForwardedOperand, Handler, HandlerContext, Operands, Operation, StackFrame,
    compute_reciprocal, consumes_floats, produces_float,
};

/// A chain of handler calls returns within twice this many instructions. See "Stack bound" in the module docs.
pub const MAX_CHAIN_LENGTH: usize = if cfg!(debug_assertions) { 32 } else { 1024 };

/// One operation for each instruction of a program, followed by a sentinel that is never executed.
pub struct ThreadedCode(pub Box<[Operation]>);

/// The properties of an instruction that select its handler.
#[derive(Clone, Copy)]
struct InstructionVariant {
    code: Opcode,
    has_constant: bool,
    forwarded: ForwardedOperand,
}

/// The instruction variants that a handler is instantiated for.
trait Variant {
    /// Whether the opcode is known to leave its result in [`DispatchState::last_float`].
    const PRODUCES_FLOAT: bool;

    /// Executes `operation`. `dispatch.remaining` already starts at the next operation.
    fn execute<'a>(
        dispatch: &mut DispatchState<'a>,
        operation: &'a Operation,
        context: &mut HandlerContext<'a>,
    ) -> Result<(), ExitReason>;
}

/// One [`InstructionVariant`], fixed at compile time. `FORWARDED` is an index into [`ForwardedOperand::ALL`].
struct StaticVariant<O, const HAS_CONSTANT: bool, const FORWARDED: usize>(PhantomData<O>);

impl<O: OpcodeSemantics, const HAS_CONSTANT: bool, const FORWARDED: usize> Variant
    for StaticVariant<O, HAS_CONSTANT, FORWARDED>
{
    const PRODUCES_FLOAT: bool = produces_float(O::CODE);

    // `inline(always)` also applies at opt-level 0, where it would only copy the body into every pair.
    #[cfg_attr(debug_assertions, inline)]
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn execute<'a>(
        dispatch: &mut DispatchState<'a>,
        operation: &'a Operation,
        context: &mut HandlerContext<'a>,
    ) -> Result<(), ExitReason> {
        let operands = Operands {
            operation,
            frame: dispatch.frame,
            has_constant: HAS_CONSTANT,
            forwarded: const { ForwardedOperand::ALL[FORWARDED] },
            previous_result: if const { consumes_floats(O::CODE) } {
                dispatch.last_float.to_bits()
            } else {
                dispatch.last_integer
            },
        };
        O::execute(dispatch, operands, context)
    }
}

/// Any instruction, decoded at run time and with no forwarding.
struct DynamicVariant;

impl Variant for DynamicVariant {
    const PRODUCES_FLOAT: bool = false;

    #[inline(always)]
    fn execute<'a>(
        dispatch: &mut DispatchState<'a>,
        operation: &'a Operation,
        context: &mut HandlerContext<'a>,
    ) -> Result<(), ExitReason> {
        let operands = Operands {
            operation,
            frame: dispatch.frame,
            has_constant: operation.instruction.has_constant,
            forwarded: ForwardedOperand::None,
            previous_result: 0,
        };
        opcodes::execute_any(dispatch, operands, context)
    }
}

/// The handler for a superinstruction. `First` must not jump.
fn execute_pair<'a, First: Variant, Second: Variant>(
    operations: &'a [Operation],
    frame: &'a StackFrame,
    fuel_offset: i64,
    last_float: f64,
    context: &mut HandlerContext<'a>,
) {
    // One length check covers both operations and the dispatch to the third. Only the sentinel can fail the check.
    let [first, second, _, ..] = operations else { return };
    let after_first = &operations[1..];
    let after_second = &operations[2..];
    let mut dispatch = DispatchState { remaining: after_first, frame, fuel_offset, last_float, last_integer: 0 };
    if let Err(reason) = First::execute(&mut dispatch, first, context) {
        return dispatch.exit(reason, context);
    }
    dispatch.remaining = after_second;
    match Second::execute(&mut dispatch, second, context) {
        Ok(()) => dispatch.dispatch_next(context),
        Err(reason) => dispatch.exit(reason, context),
    }
}

/// The handler for one instruction.
fn execute_single<'a, V: Variant>(
    operations: &'a [Operation],
    frame: &'a StackFrame,
    fuel_offset: i64,
    last_float: f64,
    context: &mut HandlerContext<'a>,
) {
    let [operation, _, ..] = operations else { return };
    let remaining = &operations[1..];
    let mut dispatch = DispatchState { remaining, frame, fuel_offset, last_float, last_integer: 0 };
    match V::execute(&mut dispatch, operation, context) {
        Ok(()) => dispatch.dispatch_next(context),
        Err(reason) => dispatch.exit(reason, context),
    }
}

/// The handler for every [`MAX_CHAIN_LENGTH`]th instruction: executes the instruction, and unwinds the chain.
fn execute_and_unwind<'a>(
    operations: &'a [Operation],
    frame: &'a StackFrame,
    fuel_offset: i64,
    last_float: f64,
    context: &mut HandlerContext<'a>,
) {
    let [operation, remaining @ ..] = operations else { return };
    let mut dispatch = DispatchState { remaining, frame, fuel_offset, last_float, last_integer: 0 };
    let reason = DynamicVariant::execute(&mut dispatch, operation, context).err().unwrap_or(ExitReason::Unwound);
    dispatch.exit(reason, context);
}

/// Evaluates to `Some($result)`, with `$alias` naming the [`StaticVariant`] of `$variant`, if `$variant` is listed.
///
/// Each row of the list is `has_constant, forwarded: codes;`.
macro_rules! match_variant {
    ($variant:expr, |$alias:ident| $result:expr, $($has_constant:literal, $forwarded:ident: $($code:ident)*;)*) => {
        match $variant {
            $($(InstructionVariant {
                code: Opcode::$code,
                has_constant: $has_constant,
                forwarded: ForwardedOperand::$forwarded,
            } => {
                type $alias = StaticVariant<opcodes::$code, $has_constant, { ForwardedOperand::$forwarded as usize }>;
                Some($result)
            })*)*
            _ => None,
        }
    };
}

/// [`match_variant`] over the most frequent variants that never jump and have no forwarded operand.
macro_rules! match_straight_line_variant {
    ($variant:expr, |$alias:ident| $result:expr) => {
        match_variant! { $variant, |$alias| $result,
            false, None: Move Constant AddSmall LoadField StoreField LoadElement StoreElement
                AddInteger SubtractInteger MultiplyInteger AddFloat SubtractFloat MultiplyFloat;
            true, None: MultiplyInteger RemainderInteger AddFloat MultiplyFloat;
        }
    };
}

/// [`match_variant`] over float arithmetic with a forwarded operand.
macro_rules! match_forwarded_float_variant {
    ($variant:expr, |$alias:ident| $result:expr) => {
        match_variant! { $variant, |$alias| $result,
            false, First: AddFloat SubtractFloat MultiplyFloat;
            false, Last: SubtractFloat;
            true, First: AddFloat MultiplyFloat;
        }
    };
}

/// [`match_variant`] over jumps, calls and returns. `$forwarded` applies to the conditional jumps.
macro_rules! match_jump_variant {
    ($variant:expr, $forwarded:ident, |$alias:ident| $result:expr) => {
        match_variant! { $variant, |$alias| $result,
            false, None: Jump Call Return;
            false, $forwarded: JumpIf JumpUnless JumpIfLess JumpIfAtMost JumpIfGreater JumpIfAtLeast;
            true, $forwarded: JumpIfEqual JumpIfUnequal JumpIfLess JumpIfAtMost JumpIfGreater JumpIfAtLeast;
        }
    };
}

/// Looks `variant` up with `find`, and falls back to the variant without forwarding, which has the same effect.
fn find_with_fallback(
    variant: InstructionVariant,
    find: &dyn Fn(InstructionVariant) -> Option<Handler>,
) -> Option<Handler> {
    find(variant).or_else(|| find(InstructionVariant { forwarded: ForwardedOperand::None, ..variant }))
}

/// Returns the superinstruction for `A` followed by exactly the variant `second`.
fn find_pair_handler<A: Variant>(second: InstructionVariant) -> Option<Handler> {
    let with_forwarding = if const { A::PRODUCES_FLOAT } {
        match_forwarded_float_variant!(second, |B| execute_pair::<A, B> as Handler)
    } else {
        let arithmetic = match_variant! { second, |B| execute_pair::<A, B> as Handler,
            false, First: AddInteger LoadElement;
            true, First: RemainderInteger;
        };
        arithmetic.or(match_jump_variant!(second, First, |B| execute_pair::<A, B> as Handler))
    };
    with_forwarding
        .or(match_straight_line_variant!(second, |B| execute_pair::<A, B> as Handler))
        .or(match_jump_variant!(second, None, |B| execute_pair::<A, B> as Handler))
}

/// Returns the superinstruction for `A` followed by `second` if there is one, and otherwise the handler for `A` alone.
fn select_straight_line_handler<A: Variant>(second: Option<InstructionVariant>) -> Handler {
    match second {
        Some(second) if let Some(pair) = find_with_fallback(second, &find_pair_handler::<A>) => pair,
        _ => execute_single::<A>,
    }
}

/// Returns the handler for the float comparison `A`, fused with `second` if that jumps on the comparison's result.
fn select_comparison_handler<A: Variant>(second: Option<InstructionVariant>) -> Handler {
    let Some(second) = second else { return execute_single::<A> };
    let pair = match_variant! { second, |B| execute_pair::<A, B> as Handler,
        false, First: JumpIf JumpUnless;
    };
    pair.unwrap_or(execute_single::<A>)
}

/// Returns the specialized handler for exactly the variant `first`. `second` is the next instruction, if the two may
/// be fused.
fn find_handler(first: InstructionVariant, second: Option<InstructionVariant>) -> Option<Handler> {
    let comparison = match_variant! { first, |A| select_comparison_handler::<A>(second),
        false, None: LessFloat AtMostFloat GreaterFloat AtLeastFloat;
        true, None: LessFloat AtMostFloat GreaterFloat AtLeastFloat;
        true, First: LessFloat AtMostFloat GreaterFloat AtLeastFloat;
    };
    let unfused = match_variant! { first, |A| execute_single::<A> as Handler,
        false, None: DivideInteger RemainderInteger And Or Xor Not Widen DivideFloat NegateFloat CheckIndex LoadSlice
            LoadShared FrameLength JumpIfEqual JumpIfUnequal Wait CallNative;
        true, None: AddInteger DivideInteger And ShiftLeft ShiftRight SubtractFloat DivideFloat;
    };
    match_straight_line_variant!(first, |A| select_straight_line_handler::<A>(second))
        .or(match_forwarded_float_variant!(first, |A| select_straight_line_handler::<A>(second)))
        .or(match_jump_variant!(first, None, |A| execute_single::<A> as Handler))
        .or(comparison)
        .or(unfused)
}

/// Returns the variant of `instruction` when it runs directly after `previous`.
///
/// Swaps the operands of a commutative `instruction` if that makes the forwarded operand the first.
fn analyze_forwarding(previous: Instruction, instruction: &mut Instruction) -> InstructionVariant {
    let Instruction { code, a, b, c, has_constant } = *instruction;
    let has_result = previous.code.is_pure()
        || matches!(
            previous.code,
            Opcode::Move | Opcode::Constant | Opcode::AddSmall | Opcode::LoadField | Opcode::LoadElement
        );
    let can_forward = has_result && produces_float(previous.code) == consumes_floats(code);
    let is_previous_result = |register: u16| can_forward && register == previous.a;
    let first_register = if code.is_pure() || code == Opcode::LoadElement { b } else { a };
    let forwarded = match code {
        _ if is_previous_result(first_register) => ForwardedOperand::First,
        Opcode::AddInteger | Opcode::AddFloat | Opcode::MultiplyFloat if !has_constant && is_previous_result(c) => {
            std::mem::swap(&mut instruction.b, &mut instruction.c);
            ForwardedOperand::First
        }
        Opcode::SubtractFloat if !has_constant && is_previous_result(c) => ForwardedOperand::Last,
        _ => ForwardedOperand::None,
    };
    InstructionVariant { code, has_constant, forwarded }
}

/// Returns the target of the jump `instruction` at `index`.
pub fn get_jump_target(index: usize, instruction: Instruction) -> usize {
    (index + 1).wrapping_add_signed((instruction.c as i16).into())
}

/// Does the table lookups of `instruction`, which is at `index` in `program`.
fn predecode(program: &ObjectProgram, index: usize, mut instruction: Instruction, handler: Handler) -> Operation {
    let Instruction { code, b, c, has_constant, .. } = instruction;
    let (value, mut address) = match code {
        Opcode::AddSmall => (c as i16 as Slot, 0),
        Opcode::CheckIndex | Opcode::LoadField | Opcode::StoreField => {
            (instruction.wide_operand() as Slot, instruction.wide_operand())
        }
        Opcode::LoadElement | Opcode::StoreElement => {
            let extent = program.extents[usize::from(c)];
            (extent.size.into(), extent.start as usize)
        }
        // The value is the return address, shifted into its position in a return link.
        Opcode::Call => ((index as Slot + 1) << 16, program.functions[usize::from(b)].entry as usize),
        _ => {
            let constant = instruction.constant_index().map_or(0, |constant_index| program.constants[constant_index]);
            (constant, get_jump_target(index, instruction))
        }
    };
    if code == Opcode::RemainderInteger && has_constant {
        (address, instruction.c) = compute_reciprocal(value).unwrap_or_default();
    }
    Operation { handler, instruction, value, address }
}

/// Whether the operation at `index` unwinds the chain of handler calls.
fn is_unwind_point(index: usize) -> bool {
    index % MAX_CHAIN_LENGTH == MAX_CHAIN_LENGTH - 1
}

impl ThreadedCode {
    /// Predecodes `program`, which must have passed the verifier.
    pub fn new(program: &ObjectProgram) -> Self {
        let sentinel = Instruction::new(Opcode::Return, 0, 0, 0);
        let mut code: Vec<Instruction> = program.code.iter().copied().chain([sentinel]).collect();
        let mut variants = Vec::with_capacity(code.len());
        let mut is_jump_target = vec![false; code.len()];
        let mut previous = sentinel;
        for (index, instruction) in code.iter_mut().enumerate() {
            variants.push(analyze_forwarding(previous, instruction));
            previous = *instruction;
            if instruction.code.is_jump() {
                is_jump_target[get_jump_target(index, *instruction)] = true;
            }
        }
        let select_handler = |index: usize| -> Handler {
            if is_unwind_point(index) {
                return execute_and_unwind;
            }
            // `last_float` is valid only if the previous instruction set it, in the same chain of handlers.
            let starts_chain = index.is_multiple_of(MAX_CHAIN_LENGTH);
            let receives_float = !starts_chain && !is_jump_target[index] && produces_float(code[index - 1].code);
            let mut first = variants[index];
            if !receives_float {
                first.forwarded = ForwardedOperand::None;
            }
            let second = variants.get(index + 1).copied().filter(|_| !is_unwind_point(index + 1));
            find_with_fallback(first, &|first| find_handler(first, second)).unwrap_or(execute_single::<DynamicVariant>)
        };
        Self((0..code.len()).map(|index| predecode(program, index, code[index], select_handler(index))).collect())
    }
}
