//! Code generation for expressions.

use hearken_script::ir::bytecode::{Opcode, Register, SlotValue};
use hearken_script::ir::declarations::Action;

use super::places::Address;
use super::{Emitter, LastOperand, intern_entry};
use crate::script::hir::{Node, Place, Root, TypedExpression};

impl Emitter<'_> {
    /// Evaluates `expression`, and returns the register that holds it, which may be that of a local variable.
    pub fn emit_expression(&mut self, expression: &TypedExpression) -> Register {
        match &expression.node {
            Node::Read(Place { root: Root::Local { register, .. }, offset, indices }) if indices.is_empty() => {
                register + *offset as u16
            }
            Node::AssignmentTarget if let Some(Address::Register(register)) = self.assignment_target => register,
            Node::Call(action, arguments) => self.emit_call(action, arguments, expression),
            _ => {
                let register = self.allocate_registers(expression.ty.slot_count());
                self.emit_expression_into(register, expression);
                register
            }
        }
    }

    /// Evaluates `expression` into `target`. The expression may read `target`, which is written after its last read.
    pub fn emit_expression_into(&mut self, target: Register, expression: &TypedExpression) {
        let slot_count = expression.ty.slot_count();
        let next_register = self.next_register;
        let outer_span = std::mem::replace(&mut self.span, expression.span);
        match &expression.node {
            Node::Constant(slots) => {
                for slot in 0..slot_count as u16 {
                    self.emit_constant_into(target + slot, slots[usize::from(slot)]);
                }
            }
            Node::Read(place) => {
                let address = self.emit_address(place);
                self.emit_load(target, address, slot_count);
            }
            Node::AssignmentTarget => {
                if let Some(address) = self.assignment_target {
                    self.emit_load(target, address, slot_count);
                }
            }
            Node::Nullary(code) => self.emit(*code, target, 0, 0),
            Node::Unary(code, operand) => {
                let operand = self.emit_expression(operand);
                for slot in 0..slot_count as u16 {
                    self.emit(*code, target + slot, operand + slot, 0);
                }
            }
            Node::Binary(code, operands) => self.emit_binary(target, *code, operands, slot_count),
            Node::Conditional(parts) => self.emit_conditional(target, parts),
            Node::Duration(parts) => self.emit_duration(target, parts),
            Node::Reference(place, slice_slot_count) => self.emit_reference(target, place, *slice_slot_count),
            Node::Call(action, arguments) => {
                let result = self.emit_call(action, arguments, expression);
                self.emit_copy(target, result, slot_count);
            }
            Node::Block(statements, value) => {
                self.emit_statements(statements);
                self.emit_expression_into(target, value);
            }
        }
        self.next_register = next_register;
        self.span = outer_span;
    }

    fn emit_conditional(&mut self, target: Register, [condition, then, else_branch]: &[TypedExpression; 3]) {
        let jumps_to_else = self.emit_branch(condition, false);
        self.emit_expression_into(target, then);
        let jump_to_end = self.emit_jump();
        self.patch_jumps_here(jumps_to_else);
        self.emit_expression_into(target, else_branch);
        self.patch_jumps_here([jump_to_end]);
    }

    /// Either part may read `target`, so a constant part is written last, and two variable parts use temporaries.
    fn emit_duration(&mut self, target: Register, parts: &[TypedExpression; 2]) {
        if let Some(constant_slot) = parts.iter().position(|part| part.as_constant().is_some()) {
            for slot in [1 - constant_slot, constant_slot] {
                self.emit_expression_into(target + slot as u16, &parts[slot]);
            }
        } else {
            let temporaries = self.emit_arguments(parts);
            self.emit_copy(target, temporaries, 2);
        }
    }

    pub fn emit_last_operand(&mut self, operand: &TypedExpression) -> LastOperand {
        match operand.as_constant() {
            Some([slot, _]) if operand.ty.slot_count() == 1 => self.emit_constant_operand(slot),
            _ => LastOperand::from_register(self.emit_expression(operand)),
        }
    }

    fn emit_binary(&mut self, target: Register, code: Opcode, operands: &[TypedExpression; 2], slot_count: u64) {
        let (code, [left, right]) = move_constant_right(code, operands);
        let left_register = self.emit_expression(left);
        if let Some(addend) = get_immediate_addend(code, right) {
            self.emit(Opcode::AddSmall, target, left_register, addend as u16);
            return;
        }
        let right_operand = self.emit_last_operand(right);
        for slot in 0..slot_count as u16 {
            // A one-slot operand is broadcast to both slots of a duration.
            let offset = |operand: &TypedExpression| if operand.ty.slot_count() == 2 { slot } else { 0 };
            let right_slot = LastOperand { index: right_operand.index + offset(right), ..right_operand };
            self.emit_operation(code, target + slot, left_register + offset(left), right_slot);
        }
    }

    /// Evaluates `arguments` into consecutive temporaries, and returns the first.
    pub fn emit_arguments(&mut self, arguments: &[TypedExpression]) -> Register {
        let first = self.get_next_register();
        for argument in arguments {
            let register = self.allocate_registers(argument.ty.slot_count());
            self.emit_expression_into(register, argument);
        }
        first
    }

    /// The callee's frame starts at its first argument, and its result replaces the arguments.
    fn emit_call(&mut self, action: &Action, arguments: &[TypedExpression], call: &TypedExpression) -> Register {
        let (code, callee_index) = match action {
            Action::Script(function_index) => {
                // The slot below the callee's frame holds the return address.
                self.allocate_registers(1);
                (Opcode::Call, usize::from(*function_index))
            }
            Action::Native(key) => (Opcode::CallNative, intern_entry(&mut self.program.natives, key)),
            Action::Host(host_call) => (Opcode::CallHost, intern_entry(&mut self.program.host_calls, host_call)),
        };
        let frame_start = self.with_temporaries(|emitter| emitter.emit_arguments(arguments));
        let callee_index = self.narrow_to_field(callee_index);
        let outer_span = std::mem::replace(&mut self.span, call.span);
        self.emit(code, frame_start, callee_index, 0);
        self.span = outer_span;
        self.allocate_registers(call.ty.slot_count())
    }
}

/// Returns the immediate of the `AddSmall` that is equivalent to applying `code` with the operand `right`.
fn get_immediate_addend(code: Opcode, right: &TypedExpression) -> Option<i16> {
    let value = i64::from_slot(right.as_constant()?[0]);
    match code {
        Opcode::AddInteger => i16::try_from(value).ok(),
        Opcode::SubtractInteger => i16::try_from(value.checked_neg()?).ok(),
        _ => None,
    }
}

/// Swaps the operands if the left one is a one-slot constant and `code` allows that, since only an instruction's last
/// operand can be a constant index.
pub fn move_constant_right(code: Opcode, [left, right]: &[TypedExpression; 2]) -> (Opcode, [&TypedExpression; 2]) {
    if left.as_constant().is_some()
        && left.ty.slot_count() == 1
        && let Some(swapped_code) = get_swapped_opcode(code)
    {
        (swapped_code, [right, left])
    } else {
        (code, [left, right])
    }
}

/// Returns the opcode that computes the result of `code` from its operands in reverse order.
fn get_swapped_opcode(code: Opcode) -> Option<Opcode> {
    Some(match code {
        Opcode::AddInteger
        | Opcode::MultiplyInteger
        | Opcode::And
        | Opcode::Or
        | Opcode::Xor
        | Opcode::EqualInteger
        | Opcode::UnequalInteger
        | Opcode::AddFloat
        | Opcode::MultiplyFloat
        | Opcode::EqualFloat
        | Opcode::UnequalFloat => code,
        Opcode::LessInteger => Opcode::GreaterInteger,
        Opcode::GreaterInteger => Opcode::LessInteger,
        Opcode::AtMostInteger => Opcode::AtLeastInteger,
        Opcode::AtLeastInteger => Opcode::AtMostInteger,
        Opcode::LessFloat => Opcode::GreaterFloat,
        Opcode::GreaterFloat => Opcode::LessFloat,
        Opcode::AtMostFloat => Opcode::AtLeastFloat,
        Opcode::AtLeastFloat => Opcode::AtMostFloat,
        _ => return None,
    })
}
