//! Function bodies: their local scopes and registers, and the lowering of `on` blocks to functions.

use hearken_core::text::suggestions::format_suggestion;
use hearken_script::ir::bytecode::Opcode;
use hearken_script::ir::declarations::{Action, HostCall, Parameter, Signature, SourceCall};
use hearken_script::ir::object::{Field, Function, FunctionKind};
use hearken_script::ir::types::{SourceKind, Type};
use hearken_syntax::ast::{self, Expression, Name, Operator, Statement};
use hearken_syntax::diagnostic::Diagnostic;
use hearken_syntax::source::Span;

use super::Checker;
use super::scopes::{Resolution, Scope};
use crate::script::hir::{Loop, Node, Place, Root, TypedExpression, TypedStatement};

/// Maximum number of slots for one function's parameters and local variables.
const MAX_LOCAL_SLOTS: u64 = 16_384;

/// The state of the function that is being checked.
#[derive(Default)]
pub struct FunctionContext {
    pub index: u16,
    pub span: Span,
    /// The statements that have been checked but not emitted.
    pub pending_statements: Vec<TypedStatement>,
    /// The source size of `pending_statements`.
    pub pending_source_bytes: usize,
    /// Whether control cannot pass the statements that have been emitted.
    pub is_end_unreachable: bool,
    /// The first register after the local variables that are in scope.
    next_register: u16,
    /// The maximum of `next_register` so far.
    pub max_register_count: u16,
    /// The number of enclosing loops.
    pub loop_depth: u32,
    /// The number of enclosing switches.
    pub switch_depth: u32,
    /// The number of `next` and `wait` statements so far.
    pub suspend_count: u32,
    /// The function index of each call so far.
    pub callees: Vec<u16>,
    pub locals: Vec<Field>,
}

/// The value whose changes start an `on` block.
struct WatchedValue {
    value: TypedExpression,
    /// Whether the value counts occurrences, each of which starts the block once.
    is_counter: bool,
}

impl Checker<'_> {
    /// Appends a function that has no code yet to the program, and returns its index.
    pub fn add_function(
        &mut self,
        name: &str,
        kind: FunctionKind,
        parameters: Vec<Parameter>,
        return_type: Type,
        span: Span,
    ) -> Option<u16> {
        let index = self.check_next_index(self.program.functions.len(), "functions and events", span)?;
        let argument_slots = parameters.iter().map(|parameter| parameter.ty.slot_count()).sum::<u64>() as u16;
        self.program.functions.push(Function {
            name: name.to_owned(),
            kind,
            parameters,
            entry: 0,
            argument_slots,
            registers: 0,
            locals: Vec::new(),
        });
        self.return_types.push(return_type);
        Some(index)
    }

    pub fn is_event(&self, function_index: u16) -> bool {
        self.program.functions[usize::from(function_index)].kind == FunctionKind::Event
    }

    /// Returns the signature of a function or an event that the script declares.
    pub fn get_signature(&self, function_index: u16) -> Signature {
        let function = &self.program.functions[usize::from(function_index)];
        Signature {
            name: function.name.clone(),
            doc: String::new(),
            parameters: function.parameters.clone(),
            result: self.return_types[usize::from(function_index)].clone(),
            action: Action::Script(function_index),
        }
    }

    pub fn check_function_body(&mut self, index: u16, function: &ast::Function) {
        self.build_body(index, function.name.span, |checker| {
            let parameters = checker.get_signature(index).parameters;
            for (declaration, Parameter { ty, .. }) in function.parameters.iter().zip(parameters) {
                let root = checker.allocate_local(&ty, declaration.name.span);
                let is_writable = !matches!(ty, Type::Slice(_));
                checker.define_symbol(&declaration.name, Resolution::Variable { root, ty, is_writable });
            }
            checker.append_statement(&function.body);
        });
        let return_type = &self.return_types[usize::from(index)];
        if !matches!(return_type, Type::Void | Type::Error)
            && !self.has_partial_tree()
            && !self.function.is_end_unreachable
        {
            let message = format!("`{}` can reach its end without returning `{return_type}`", function.name.text);
            self.report_with_help(function.name.span, message, "end the function with `return …;`");
        }
    }

    /// Calls `check` with a new function context and scope, and emits the statements that it appends as function `index`.
    fn build_body(&mut self, index: u16, span: Span, check: impl FnOnce(&mut Self)) {
        self.function = FunctionContext { index, span, ..FunctionContext::default() };
        self.with_scope(check);
        self.emit_pending_statements(true);
        self.record_call_graph(index);
        self.program.functions[usize::from(index)].locals = std::mem::take(&mut self.function.locals);
    }

    /// Calls `check` in a new scope, and then frees the registers of that scope.
    pub fn with_scope<T>(&mut self, check: impl FnOnce(&mut Self) -> T) -> T {
        let next_register = self.function.next_register;
        self.symbols.scopes.push(Scope::new());
        let result = check(self);
        self.close_scope();
        self.function.next_register = next_register;
        result
    }

    /// Allocates registers for a value of type `ty`, until the current scope ends.
    pub fn allocate_local(&mut self, ty: &Type, span: Span) -> Root {
        let register = self.function.next_register;
        if u64::from(register) + ty.slot_count() > MAX_LOCAL_SLOTS {
            let message = format!("the local variables of a function may hold at most {MAX_LOCAL_SLOTS} values");
            self.report_with_help(span, message, "declare large arrays at the top level of the `soundobject`");
            return Root::Local { register, slot_count: 0 };
        }
        let slot_count = ty.slot_count() as u16;
        self.function.next_register += slot_count;
        self.function.max_register_count = self.function.max_register_count.max(self.function.next_register);
        Root::Local { register, slot_count }
    }

    /// Lowers an `on` block to two functions: a handler, and a watcher that spawns the handler at each change.
    pub fn check_reaction(&mut self, trigger: &Name, subject: &Expression, block: &Statement) -> Option<()> {
        let name = format!("on {}", trigger.text);
        let span = trigger.span;
        let handler_index = self.add_function(&name, FunctionKind::Reaction, Vec::new(), Type::Void, span)?;
        let watcher_index = self.add_function(&name, FunctionKind::Automatic, Vec::new(), Type::Void, span)?;
        self.build_body(handler_index, span, |checker| checker.append_statement(block));
        self.build_body(watcher_index, span, |checker| {
            let watched = checker.check_watched_value(trigger, subject);
            checker.function.pending_statements = checker.build_watcher(watched, handler_index, span);
        });
        Some(())
    }

    /// Builds `previous = value; while (true) { wait (value != previous); previous = value; spawn handler(); }`.
    fn build_watcher(&mut self, watched: WatchedValue, handler_index: u16, span: Span) -> Vec<TypedStatement> {
        let WatchedValue { value, is_counter } = watched;
        let previous = Place::from_root(self.allocate_local(&value.ty, span));
        let previous_value = TypedExpression::new(Node::Read(previous.clone()), value.ty.clone(), span);
        // A counter is followed in increments of 1, so that simultaneous occurrences each spawn the handler.
        let next_value = if is_counter {
            previous_value.clone().apply_binary(Opcode::AddInteger, TypedExpression::integer(1, span), Type::Integer)
        } else {
            value.clone()
        };
        let has_changed = self.apply_operator(Operator::NotEqual, value.clone(), previous_value, span);
        let body = vec![
            TypedStatement::Await(has_changed),
            TypedStatement::Assign(previous.clone(), next_value),
            TypedStatement::Spawn(handler_index, Vec::new(), span),
        ];
        let condition = TypedExpression::bool(true, span);
        vec![
            TypedStatement::Assign(previous, value),
            TypedStatement::Loop(Loop { condition, body, increment: Vec::new(), tests_first: true }),
        ]
    }

    fn check_watched_value(&mut self, trigger: &Name, subject: &Expression) -> WatchedValue {
        let subject = self.check_expression(subject, None);
        let call = match trigger.text.as_str() {
            "changed" => return WatchedValue { value: subject, is_counter: false },
            "ended" => SourceCall::Endings,
            "looped" => SourceCall::Loops,
            other => {
                let error = Diagnostic::error(trigger.span, format!("unknown handler `on {other}`"))
                    .maybe_help(format_suggestion(other, ["changed", "ended", "looped"]));
                return WatchedValue { value: self.report(error), is_counter: false };
            }
        };
        let source = self.coerce_value(subject, &Type::Source(SourceKind::Any));
        let node = Node::Call(Action::Host(HostCall::Source(call)), vec![source]);
        WatchedValue { value: TypedExpression::new(node, Type::Integer, trigger.span), is_counter: true }
    }
}
