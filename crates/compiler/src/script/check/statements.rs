//! Type checking of statements.

use std::collections::HashSet;

use hearken_script::ir::declarations::{HostCall, Signature};
use hearken_script::ir::types::Type;
use hearken_syntax::ast::{
    self, Argument, Expression, ExpressionKind, Name, Operator, Statement, StatementKind, Storage, Variable,
};
use hearken_syntax::source::Span;

use super::Checker;
use super::expressions::get_root_name;
use super::flow::can_exit_loop;
use super::lints::InfiniteLoop;
use super::scopes::Resolution;
use crate::completion::SymbolKind;
use crate::script::hir::{Case, Loop, Node, Place, Root, TypedExpression, TypedStatement};

impl Checker<'_> {
    /// Checks a block, or a single statement, in a new scope.
    pub fn check_block(&mut self, statement: &Statement) -> Vec<TypedStatement> {
        match &statement.kind {
            StatementKind::Block(statements) => self.check_statements(statements),
            _ => self.check_statements(std::slice::from_ref(statement)),
        }
    }

    fn check_statements(&mut self, statements: &[Statement]) -> Vec<TypedStatement> {
        self.with_scope(|checker| statements.iter().flat_map(|statement| checker.check_statement(statement)).collect())
    }

    pub fn check_statement(&mut self, statement: &Statement) -> Vec<TypedStatement> {
        let span = statement.span;
        let checked = match &statement.kind {
            StatementKind::Block(statements) => return self.check_statements(statements),
            StatementKind::Variable(variable) => return self.declare_local(variable),
            StatementKind::Loop(ast_loop) => return self.with_scope(|checker| checker.check_loop(ast_loop, span)),
            StatementKind::Assign { target, operator, value } => self.check_assignment(target, *operator, value, span),
            StatementKind::Evaluate(expression) => Some(self.check_expression_statement(expression)),
            StatementKind::If { condition, then, else_branch } => Some(TypedStatement::If(
                self.check_expression_as(condition, &Type::Bool),
                self.check_block(then),
                else_branch.as_ref().map_or_default(|else_branch| self.check_block(else_branch)),
            )),
            StatementKind::Switch { subject, cases } => Some(self.check_switch(subject, cases)),
            StatementKind::Break => {
                if self.function.loop_depth == 0 && self.function.switch_depth == 0 {
                    self.report_error(span, "`break` must be in a loop or a `switch`");
                }
                Some(TypedStatement::Break)
            }
            StatementKind::Continue => {
                if self.function.loop_depth == 0 {
                    self.report_error(span, "`continue` must be in a loop");
                }
                Some(TypedStatement::Continue)
            }
            StatementKind::Return(value) => Some(self.check_return(value.as_ref(), span)),
            StatementKind::Next(duration) => Some(TypedStatement::Sleep(self.check_suspend(duration, &Type::Duration))),
            StatementKind::Wait(condition) => Some(TypedStatement::Await(self.check_suspend(condition, &Type::Bool))),
            StatementKind::Spawn(name, arguments) => self.check_spawn(name, arguments, span),
            StatementKind::Send(name, arguments) => self.check_send(name, arguments, span),
            StatementKind::Stop(name) => self.resolve_event(name).map(|index| TypedStatement::Stop(index, span)),
            StatementKind::Error => None,
        };
        checked.map_or_default(|statement| vec![statement])
    }

    /// Declares a local variable, and returns the statements that initialize it.
    fn declare_local(&mut self, variable: &Variable) -> Vec<TypedStatement> {
        let name = &variable.name;
        if variable.storage == Storage::Shared || variable.range.is_some() || variable.route.is_some() {
            self.report_error(name.span, "a local variable cannot be `shared`, or have a range or a route");
        }
        let mut ty = self.resolve_variable_type(variable, false);
        if *ty.innermost() == Type::Error {
            self.define_symbol(name, Resolution::ERROR);
            return Vec::new();
        }
        // A local of a handle type must be a scalar that aliases an existing object.
        let is_scalar = ty == *ty.innermost();
        let is_constructor =
            |value: &Expression| matches!(value.kind, ExpressionKind::Text(_) | ExpressionKind::List(_));
        if ty.innermost().is_handle() && (!is_scalar || variable.value.as_ref().is_none_or(is_constructor)) {
            let message = format!("a `{}` cannot be created inside a function or an event", ty.innermost());
            self.report_with_help(name.span, message, "declare it at the top level of the `soundobject`");
            self.define_symbol(name, Resolution::ERROR);
            return Vec::new();
        }
        let elements = self.check_initializer(variable.value.as_ref(), &ty);
        let is_writable = variable.storage == Storage::Plain;
        if let [(_, value)] = &elements[..] {
            if ty.is_handle() {
                // An alias takes the initializer's more specific type, which has the methods of its patch's ports.
                ty = value.ty.clone();
            }
            if !is_writable
                && ty == *ty.innermost()
                && let Some(slots) = value.as_constant()
            {
                self.define_symbol(name, Resolution::Constant(slots, ty));
                return Vec::new();
            }
        }
        let root = self.allocate_local(&ty, name.span);
        self.define_symbol(name, Resolution::Variable { root, ty, is_writable });
        match root {
            Root::Local { register, slot_count } if elements.is_empty() => {
                vec![TypedStatement::Clear { register, slot_count }]
            }
            _ => build_element_assignments(root, elements),
        }
    }

    /// Checks `target = value`, or a compound assignment such as `target += value` if there is an `operator`.
    fn check_assignment(
        &mut self,
        target: &Expression,
        operator: Option<Operator>,
        value: &Expression,
        span: Span,
    ) -> Option<TypedStatement> {
        let TypedExpression { node, ty, .. } = self.check_expression(target, None);
        let root_name = get_root_name(target);
        let resolution = root_name.and_then(|name| self.symbols.find_symbol(name)).map(|symbol| &symbol.resolution);
        let is_writable = matches!(resolution, Some(Resolution::Variable { is_writable: true, .. }));
        let is_slice = matches!(resolution, Some(Resolution::Variable { ty: Type::Slice(_), .. }));
        let message = match (node, &ty) {
            (_, Type::Error) => None,
            (_, Type::Array(..)) => Some("cannot assign to an entire array; assign to each element".to_owned()),
            (Node::Read(place), _) if is_writable => {
                let value = match operator {
                    Some(operator) => {
                        let left = TypedExpression::new(Node::AssignmentTarget, ty.clone(), target.span);
                        let right = self.check_expression(value, None);
                        self.apply_operator(operator, left, right, span)
                    }
                    None => self.check_expression(value, Some(&ty)),
                };
                return Some(TypedStatement::Assign(place, self.coerce_value(value, &ty)));
            }
            _ if is_slice => Some("an array parameter is read-only".to_owned()),
            _ if ty.is_handle() => Some(format!("a `{ty}` cannot be reassigned")),
            _ if let Some(name) = root_name => Some(format!("cannot assign to the constant `{name}`")),
            _ => Some("the target of an assignment must be a variable or an array element".to_owned()),
        };
        if let Some(message) = message {
            self.report_error(target.span, message);
        }
        self.check_for_errors(value);
        None
    }

    fn check_expression_statement(&mut self, expression: &Expression) -> TypedStatement {
        // The scope frees the anonymous variables of list arguments and of calls on arrays.
        let value = self.with_scope(|checker| checker.check_expression(expression, None));
        if !matches!(value.node, Node::Call(..) | Node::Block(..)) && value.ty != Type::Error {
            let help = "a statement is a call, an assignment or a declaration";
            self.report_with_help(value.span, "this expression has no effect", help);
        }
        TypedStatement::Evaluate(value)
    }

    /// Checks the duration of a `next`, or the condition of a `wait`.
    fn check_suspend(&mut self, operand: &Expression, expected: &Type) -> TypedExpression {
        self.function.suspend_count += 1;
        let value = self.check_expression(operand, Some(expected));
        if *expected == Type::Bool && value.ty == Type::Duration {
            let help = "to sleep for a duration, write `next = …;`";
            return self.report_with_help(value.span, "`wait` takes a condition, but this is `duration`", help);
        }
        self.coerce_value(value, expected)
    }

    fn check_return(&mut self, value: Option<&Expression>, span: Span) -> TypedStatement {
        let return_type = self.return_types[usize::from(self.function.index)].clone();
        TypedStatement::Return(match (value, return_type) {
            (None, Type::Void | Type::Error) => None,
            (None, ty) => Some(self.report_error(span, format!("`return` requires a value of type `{ty}`"))),
            (Some(value), Type::Void) => {
                let help = "only a function with a return type, such as `function float Name()`, returns a value";
                Some(self.report_with_help(value.span, "unexpected return value", help))
            }
            (Some(value), ty) => Some(self.check_expression_as(value, &ty)),
        })
    }

    /// Returns the loop's initializer, followed by the loop.
    fn check_loop(&mut self, ast_loop: &ast::Loop, span: Span) -> Vec<TypedStatement> {
        let mut statements = ast_loop.start.as_ref().map_or_default(|start| self.check_statement(start));
        let outer_suspend_count = self.function.suspend_count;
        let outer_callee_count = self.function.callees.len();
        let condition = match &ast_loop.condition {
            Some(condition) => self.check_expression_as(condition, &Type::Bool),
            None => TypedExpression::bool(true, span),
        };
        let increment = ast_loop.step.as_ref().map_or_default(|step| self.check_block(step));
        self.function.loop_depth += 1;
        let body = self.check_block(&ast_loop.body);
        self.function.loop_depth -= 1;

        let suspends = self.function.suspend_count > outer_suspend_count;
        if condition.is_constant_true() && !suspends && !can_exit_loop(&body) {
            let callees = self.function.callees[outer_callee_count..].to_vec();
            self.lints.infinite_loops.push(InfiniteLoop { span, callees });
        }
        statements.push(TypedStatement::Loop(Loop { condition, body, increment, tests_first: ast_loop.tests_first }));
        statements
    }

    fn check_switch(&mut self, subject: &Expression, ast_cases: &[ast::Case]) -> TypedStatement {
        let mut subject = self.check_expression(subject, None);
        if !matches!(subject.ty, Type::Integer | Type::Enum(_) | Type::String | Type::Error) {
            let message = format!("`switch` takes an integer, an enum or a string, not `{}`", subject.ty);
            subject = self.report_error(subject.span, message);
        }
        let mut cases = Vec::new();
        let mut used_labels = HashSet::new();
        let mut has_default = false;
        // Consecutive labels share the next non-empty body. A body never falls through to the next case.
        let mut pending_case = Case::default();
        self.function.switch_depth += 1;
        for case in ast_cases {
            if case.labels.is_empty() {
                if has_default {
                    self.report_error(case.span, "duplicate `default` case");
                }
                has_default = true;
                pending_case.is_default = true;
            }
            for label in &case.labels {
                let Some([slot, _]) = self.evaluate_constant(label, &subject.ty) else { continue };
                if !used_labels.insert(slot) {
                    self.report_error(label.span, "duplicate case label");
                }
                pending_case.labels.push(slot);
            }
            if !case.body.is_empty() {
                pending_case.body = self.check_statements(&case.body);
                cases.push(std::mem::take(&mut pending_case));
            }
        }
        self.function.switch_depth -= 1;
        if pending_case.is_default || !pending_case.labels.is_empty() {
            cases.push(pending_case);
        }
        TypedStatement::Switch { subject, cases }
    }

    /// Returns the function index of the event `name`.
    fn resolve_event(&mut self, name: &Name) -> Option<u16> {
        self.record_symbols(name.span, |checker| checker.list_symbols_of_kind(SymbolKind::Event));
        match self.symbols.resolve_name(&name.text) {
            Some(Resolution::Function(index)) if self.is_event(index) => return Some(index),
            Some(_) => {
                let message = format!("`{}` is not an `event`, and only events run as threads", name.text);
                self.report_error(name.span, message);
            }
            None => {
                let is_function = |resolution: &Resolution| matches!(resolution, Resolution::Function(_));
                self.report_unknown_name(name, "event", is_function, &[], None);
            }
        }
        None
    }

    fn check_spawn(&mut self, name: &Name, arguments: &[Argument], span: Span) -> Option<TypedStatement> {
        let Some(index) = self.resolve_event(name) else {
            self.check_unmatched_arguments(arguments);
            return None;
        };
        let (_, values) = self.resolve_overload(&[self.get_signature(index)], arguments, span)?;
        Some(TypedStatement::Spawn(index, values, span))
    }

    fn check_send(&mut self, name: &Name, arguments: &[Argument], span: Span) -> Option<TypedStatement> {
        self.record_symbols(name.span, |checker| checker.list_symbols_of_kind(SymbolKind::Event));
        let Some(Resolution::OutputEvent(index)) = self.symbols.resolve_name(&name.text) else {
            let help = format!("declare it as `output event {}(…);`", name.text);
            let is_output_event = |resolution: &Resolution| matches!(resolution, Resolution::OutputEvent(_));
            self.report_unknown_name(name, "output event", is_output_event, &[], Some(&help));
            self.check_unmatched_arguments(arguments);
            return None;
        };
        let parameters = self.program.outputs[usize::from(index)].parameters.clone();
        let overloads = [Signature::host(&name.text, "", parameters, HostCall::Send(index))];
        let (signature, values) = self.resolve_overload(&overloads, arguments, span)?;
        let call = TypedExpression::new(Node::Call(signature.action.clone(), values), Type::Void, span);
        Some(TypedStatement::Evaluate(call))
    }
}

/// Assigns each value to its offset, in slots, from `root`.
pub fn build_element_assignments(root: Root, elements: Vec<(u32, TypedExpression)>) -> Vec<TypedStatement> {
    elements
        .into_iter()
        .map(|(offset, value)| TypedStatement::Assign(Place { offset, ..Place::from_root(root) }, value))
        .collect()
}
