//! Code generation for statements.

use hearken_script::ir::bytecode::{Opcode, WAIT_FROM_GRID_LINE};
use hearken_script::ir::declarations::{Action, ClockCall, HostCall};

use super::Emitter;
use super::branches::PendingJump;
use super::places::Address;
use crate::script::hir::{Case, Loop, Node, Place, TypedExpression, TypedStatement};

/// The pending `break` and `continue` jumps of a loop or a switch.
#[derive(Default)]
pub struct BreakTarget {
    /// False for a switch, in which `continue` applies to the enclosing loop.
    is_loop: bool,
    breaks: Vec<PendingJump>,
    continues: Vec<PendingJump>,
}

/// Whether `duration` is a sum in which one positive term is a call of `Until` or `Align`.
fn is_offset_from_grid_line(duration: &TypedExpression) -> bool {
    match &duration.node {
        Node::Call(Action::Host(HostCall::Clock(ClockCall::Until | ClockCall::Align)), _) => true,
        Node::Binary(Opcode::AddFloat, terms) => terms.iter().any(is_offset_from_grid_line),
        Node::Binary(Opcode::SubtractFloat, terms) => is_offset_from_grid_line(&terms[0]),
        _ => false,
    }
}

impl Emitter<'_> {
    pub fn emit_statements(&mut self, statements: &[TypedStatement]) {
        for statement in statements {
            self.with_temporaries(|emitter| emitter.emit_statement(statement));
        }
    }

    fn emit_statement(&mut self, statement: &TypedStatement) {
        match statement {
            TypedStatement::Assign(place, value) => self.emit_assignment(place, value),
            TypedStatement::Clear { register, slot_count } => self.emit(Opcode::Clear, *register, *slot_count, 0),
            TypedStatement::Evaluate(expression) => {
                self.emit_expression(expression);
            }
            TypedStatement::If(condition, then, else_branch) => self.emit_if(condition, then, else_branch),
            TypedStatement::Loop(typed_loop) => self.emit_loop(typed_loop),
            TypedStatement::Switch { subject, cases } => self.emit_switch(subject, cases),
            TypedStatement::Break => self.emit_break(),
            TypedStatement::Continue => {
                let jump = self.emit_jump();
                if let Some(target) = self.break_targets.iter_mut().rfind(|target| target.is_loop) {
                    target.continues.push(jump);
                }
            }
            TypedStatement::Return(value) => {
                if let Some(value) = value {
                    self.emit_return_value(value);
                }
                self.emit(Opcode::Return, 0, 0, 0);
            }
            TypedStatement::Sleep(duration) => {
                self.span = duration.span;
                let live_register_count = self.get_next_register();
                let register = self.emit_expression(duration);
                let mode = if is_offset_from_grid_line(duration) { WAIT_FROM_GRID_LINE } else { 0 };
                self.emit(Opcode::Wait, register, live_register_count, mode);
            }
            TypedStatement::Await(condition) => self.emit_await(condition),
            TypedStatement::Spawn(event_index, arguments, span) => {
                self.span = *span;
                let first_argument = self.emit_arguments(arguments);
                self.emit(Opcode::Spawn, first_argument, *event_index, 0);
            }
            TypedStatement::Stop(event_index, span) => {
                self.span = *span;
                self.emit(Opcode::Stop, 0, *event_index, 0);
            }
        }
    }

    /// Evaluates a function's result into the first registers of its frame.
    fn emit_return_value(&mut self, value: &TypedExpression) {
        self.span = value.span;
        // Register 0 is a valid direct target only if it is allocated, so that no temporary aliases it.
        if self.next_register > 0 && value.ty.slot_count() == 1 {
            self.emit_expression_into(0, value);
        } else {
            let register = self.emit_expression(value);
            self.emit_copy(0, register, value.ty.slot_count());
        }
    }

    fn emit_assignment(&mut self, place: &Place, value: &TypedExpression) {
        self.span = value.span;
        let address = self.emit_address(place);
        let outer_target = self.assignment_target.replace(address);
        if let Address::Register(register) = address {
            self.emit_expression_into(register, value);
        } else {
            let register = self.emit_expression(value);
            self.emit_store(address, register, value.ty.slot_count());
        }
        self.assignment_target = outer_target;
    }

    fn emit_if(&mut self, condition: &TypedExpression, then: &[TypedStatement], else_branch: &[TypedStatement]) {
        let jumps_if_false = self.emit_branch(condition, false);
        self.emit_statements(then);
        if else_branch.is_empty() {
            self.patch_jumps_here(jumps_if_false);
        } else {
            let jump_to_end = self.emit_jump();
            self.patch_jumps_here(jumps_if_false);
            self.emit_statements(else_branch);
            self.patch_jumps_here([jump_to_end]);
        }
    }

    /// The condition follows the body, so that each iteration executes one jump.
    fn emit_loop(&mut self, Loop { condition, body, increment, tests_first }: &Loop) {
        self.span = condition.span;
        let jump_to_condition = (*tests_first && !condition.is_constant_true()).then(|| self.emit_jump());
        let body_address = self.get_next_address();
        let target = self.with_break_target(true, |emitter| emitter.emit_statements(body));
        self.patch_jumps_here(target.continues);
        self.emit_statements(increment);
        self.patch_jumps_here(jump_to_condition);
        let jumps_to_body = self.emit_branch(condition, true);
        self.patch_jumps(jumps_to_body, body_address);
        self.patch_jumps_here(target.breaks);
    }

    /// Calls `emit`, and returns the `break` and `continue` jumps that it emitted.
    fn with_break_target(&mut self, is_loop: bool, emit: impl FnOnce(&mut Self)) -> BreakTarget {
        self.break_targets.push(BreakTarget { is_loop, ..BreakTarget::default() });
        emit(self);
        self.break_targets.pop().unwrap_or_default()
    }

    fn emit_break(&mut self) {
        let jump = self.emit_jump();
        if let Some(target) = self.break_targets.last_mut() {
            target.breaks.push(jump);
        }
    }

    /// Emits a compare-and-jump for each label, a jump to the default case or to the end, and then the case bodies.
    fn emit_switch(&mut self, subject: &TypedExpression, cases: &[Case]) {
        self.span = subject.span;
        let subject = self.emit_expression(subject);
        let mut jumps_by_case = Vec::new();
        for case in cases {
            let mut jumps = Vec::new();
            for label in &case.labels {
                let label = self.emit_constant_operand(*label);
                jumps.push(self.emit_conditional_jump(Opcode::JumpIfEqual, subject, label));
            }
            jumps_by_case.push(jumps);
        }
        let mut jump_if_unmatched = Some(self.emit_jump());
        let target = self.with_break_target(false, |emitter| {
            for (case, jumps) in cases.iter().zip(jumps_by_case) {
                emitter.patch_jumps_here(jumps);
                if case.is_default {
                    emitter.patch_jumps_here(jump_if_unmatched.take());
                }
                emitter.emit_statements(&case.body);
                emitter.emit_break();
            }
        });
        self.patch_jumps_here(target.breaks);
        self.patch_jumps_here(jump_if_unmatched);
    }

    /// Emits `while (!condition) { Await; }`.
    ///
    /// `Await` wakes the other waiting threads if its flag says that this thread may have changed state. The flag is
    /// set only for the first suspension; otherwise two threads with false conditions would wake each other forever.
    fn emit_await(&mut self, condition: &TypedExpression) {
        self.span = condition.span;
        let has_changed_state = self.emit_constant(1);
        let jump_to_condition = self.emit_jump();
        let await_address = self.get_next_address();
        let live_register_count = self.get_next_register();
        self.emit(Opcode::Await, has_changed_state, live_register_count, 0);
        self.emit_constant_into(has_changed_state, 0);
        self.patch_jumps_here([jump_to_condition]);
        let jumps_to_await = self.emit_branch(condition, false);
        self.patch_jumps(jumps_to_await, await_address);
    }
}
