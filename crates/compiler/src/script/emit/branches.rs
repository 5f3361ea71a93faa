//! Code generation for jumps, and for conditions that select a branch.

use hearken_script::ir::bytecode::{Instruction, Opcode, Register, SlotValue};

use super::expressions::move_constant_right;
use super::{Emitter, LastOperand};
use crate::script::hir::{Node, TypedExpression};

/// The address of a jump instruction whose target has yet to be patched.
#[must_use]
pub struct PendingJump(usize);

impl Emitter<'_> {
    pub fn emit_jump(&mut self) -> PendingJump {
        self.emit_conditional_jump(Opcode::Jump, 0, LastOperand::from_register(0))
    }

    /// Emits the jump `code`, which ignores the operands that it does not test.
    pub fn emit_conditional_jump(&mut self, code: Opcode, left: Register, right: LastOperand) -> PendingJump {
        let address = self.get_next_address();
        let instruction = Instruction::new(code, left, right.index, 0);
        self.emit_instruction(Instruction { has_constant: right.is_constant, ..instruction });
        PendingJump(address)
    }

    pub fn patch_jumps(&mut self, jumps: impl IntoIterator<Item = PendingJump>, target_address: usize) {
        for PendingJump(address) in jumps {
            // The distance is relative to the instruction after the jump.
            let distance = i16::try_from(target_address as i64 - address as i64 - 1);
            self.has_overflowed |= distance.is_err();
            self.program.code[address].c = distance.unwrap_or(0) as u16;
        }
    }

    /// Makes `jumps` target the next instruction.
    pub fn patch_jumps_here(&mut self, jumps: impl IntoIterator<Item = PendingJump>) {
        self.patch_jumps(jumps, self.get_next_address());
    }

    /// Emits code that takes one of the returned jumps if `condition` equals `jump_when`, and otherwise falls through.
    pub fn emit_branch(&mut self, condition: &TypedExpression, jump_when: bool) -> Vec<PendingJump> {
        let outer_span = std::mem::replace(&mut self.span, condition.span);
        let jumps = self.with_temporaries(|emitter| emitter.emit_branch_node(condition, jump_when));
        self.span = outer_span;
        jumps
    }

    fn emit_branch_node(&mut self, condition: &TypedExpression, jump_when: bool) -> Vec<PendingJump> {
        match &condition.node {
            Node::Constant([slot, _]) if bool::from_slot(*slot) == jump_when => vec![self.emit_jump()],
            Node::Constant(_) => Vec::new(),
            Node::Unary(Opcode::Not, operand) => self.emit_branch(operand, !jump_when),
            Node::Conditional(parts) if let Some(logic) = ShortCircuit::from_conditional(parts) => {
                // A short circuit joins the caller's jumps if its result is `jump_when`, and otherwise skips `right`.
                let mut short_circuit_jumps = self.emit_branch(logic.left, logic.deciding_value);
                let mut jumps = self.emit_branch(logic.right, jump_when);
                if logic.result == jump_when {
                    jumps.append(&mut short_circuit_jumps);
                } else {
                    self.patch_jumps_here(short_circuit_jumps);
                }
                jumps
            }
            Node::Binary(code, operands)
                if let (code, [left, right]) = move_constant_right(*code, operands)
                    && let Some(jump_code) = select_comparison_jump(code, jump_when) =>
            {
                let left = self.emit_expression(left);
                let right = self.emit_last_operand(right);
                vec![self.emit_conditional_jump(jump_code, left, right)]
            }
            _ => {
                let register = self.emit_expression(condition);
                let jump_code = if jump_when { Opcode::JumpIf } else { Opcode::JumpUnless };
                vec![self.emit_conditional_jump(jump_code, register, LastOperand::from_register(0))]
            }
        }
    }
}

/// A Boolean conditional with a constant branch: its value is `result` if `left` equals `deciding_value`, and otherwise
/// `right`. `a && b` is `a ? b : false`, and `a || b` is `a ? true : b`.
struct ShortCircuit<'a> {
    left: &'a TypedExpression,
    deciding_value: bool,
    result: bool,
    right: &'a TypedExpression,
}

impl<'a> ShortCircuit<'a> {
    fn from_conditional([left, then, else_branch]: &'a [TypedExpression; 3]) -> Option<Self> {
        if let Some([result, _]) = else_branch.as_constant() {
            return Some(Self { left, deciding_value: false, result: bool::from_slot(result), right: then });
        }
        let [result, _] = then.as_constant()?;
        Some(Self { left, deciding_value: true, result: bool::from_slot(result), right: else_branch })
    }
}

/// Returns the fused compare-and-jump that is taken when an integer `comparison` equals `jump_when`.
fn select_comparison_jump(comparison: Opcode, jump_when: bool) -> Option<Opcode> {
    Some(match (comparison, jump_when) {
        (Opcode::EqualInteger, true) | (Opcode::UnequalInteger, false) => Opcode::JumpIfEqual,
        (Opcode::EqualInteger, false) | (Opcode::UnequalInteger, true) => Opcode::JumpIfUnequal,
        (Opcode::LessInteger, true) | (Opcode::AtLeastInteger, false) => Opcode::JumpIfLess,
        (Opcode::GreaterInteger, true) | (Opcode::AtMostInteger, false) => Opcode::JumpIfGreater,
        (Opcode::AtMostInteger, true) | (Opcode::GreaterInteger, false) => Opcode::JumpIfAtMost,
        (Opcode::AtLeastInteger, true) | (Opcode::LessInteger, false) => Opcode::JumpIfAtLeast,
        _ => return None,
    })
}
