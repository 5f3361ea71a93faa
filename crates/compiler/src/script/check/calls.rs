//! Type checking of function and method calls, and overload resolution.

use hearken_core::text::suggestions::format_suggestion;
use hearken_script::ir::built_in::sound;
use hearken_script::ir::bytecode::Opcode;
use hearken_script::ir::declarations::{Action, ChannelCall, HostCall, Signature};
use hearken_script::ir::types::{SourceKind, Type};
use hearken_syntax::ast::{Argument, Expression, ExpressionKind, Name};
use hearken_syntax::diagnostic::Diagnostic;
use hearken_syntax::source::Span;

use super::Checker;
use super::expressions::get_root_name;
use super::scopes::Resolution;
use super::source_arrays::derive_array_method;
use super::types::is_coercible;
use crate::arguments::{ArgumentIndices, match_arguments};
use crate::script::hir::{Node, TypedExpression};

const PRINT_FUNCTION: &str = "Print";
const MAX_PRINT_ARGUMENT_COUNT: usize = 32;

/// An overload whose parameters match the count and the names of a call's arguments.
struct Candidate<'a> {
    signature: &'a Signature,
    argument_indices: ArgumentIndices,
}

impl<'a> Candidate<'a> {
    fn new(signature: &'a Signature, arguments: &[Argument], span: Span) -> Result<Self, Diagnostic> {
        let parameters = &signature.parameters;
        let names: Vec<&str> = parameters.iter().map(|parameter| parameter.name.as_str()).collect();
        let has_default = |index: usize| parameters[index].default.is_some();
        let argument_indices = match_arguments(&signature.name, &names, has_default, arguments, span)
            .map_err(|error| error.or_help(format!("the signature is `{signature}`")))?;
        Ok(Self { signature, argument_indices })
    }

    fn get_parameter_type(&self, argument_index: usize) -> Option<&'a Type> {
        let parameter_index = self.argument_indices.iter().position(|index| *index == Some(argument_index))?;
        Some(&self.signature.parameters[parameter_index].ty)
    }

    fn accepts_values(&self, values: &[TypedExpression]) -> bool {
        values
            .iter()
            .enumerate()
            .all(|(index, value)| self.get_parameter_type(index).is_some_and(|ty| is_coercible(&value.ty, ty)))
    }
}

impl Checker<'_> {
    pub fn check_call(&mut self, callee: &Expression, arguments: &[Argument], span: Span) -> TypedExpression {
        // `None` means that the callee did not resolve, and that the arguments have not been checked.
        let call = match &callee.kind {
            ExpressionKind::Name(text) => {
                self.check_function_call(&Name { text: text.clone(), span: callee.span }, arguments, span)
            }
            ExpressionKind::Member(owner, method) if let Some(methods) = self.find_mix_methods(owner, None) => {
                self.check_run_time_mix_call(&methods, method, arguments, span)
            }
            ExpressionKind::Member(owner, method) => self.check_method_call(owner, method, arguments, span),
            ExpressionKind::Error => None,
            _ => Some(self.report_error(callee.span, "only functions and methods can be called")),
        };
        call.unwrap_or_else(|| {
            self.check_unmatched_arguments(arguments);
            TypedExpression::error(span)
        })
    }

    /// Reports the errors inside arguments that could not be matched to parameters.
    pub fn check_unmatched_arguments(&mut self, arguments: &[Argument]) {
        for argument in arguments {
            self.check_for_errors(&argument.value);
        }
    }

    /// A function of the script shadows a built-in function of the same name, but a variable does not.
    fn check_function_call(&mut self, name: &Name, arguments: &[Argument], span: Span) -> Option<TypedExpression> {
        let text = &name.text;
        self.record_symbols(name.span, Self::list_symbols);
        let clock_functions = sound::clock_functions();
        let built_ins = self.library.functions.iter().chain(&clock_functions);
        let overloads: Vec<Signature> =
            built_ins.clone().filter(|signature| signature.name == *text).cloned().collect();
        match self.symbols.resolve_name(text) {
            Some(Resolution::Function(index)) if self.is_event(index) => {
                let message = format!("`{text}` is an event, which runs in a separate thread and cannot be called");
                self.report_with_help(name.span, message, format!("start it with `spawn {text}(…);`"));
            }
            Some(Resolution::Function(index)) => {
                self.function.callees.push(index);
                return Some(self.build_call(&[self.get_signature(index)], None, arguments, span));
            }
            Some(Resolution::OutputEvent(_)) => {
                let message = format!("`{text}` is an output event, and cannot be called");
                self.report_with_help(name.span, message, format!("write `send {text}(…);`"));
            }
            _ if text == PRINT_FUNCTION => return Some(self.check_print_call(arguments, span)),
            _ if !overloads.is_empty() => return Some(self.build_call(&overloads, None, arguments, span)),
            Some(Resolution::Constant(_, Type::Error)) => {}
            Some(_) => {
                self.report_error(name.span, format!("`{text}` is not a function"));
            }
            None => {
                let names: Vec<&str> =
                    built_ins.map(|signature| signature.name.as_str()).chain([PRINT_FUNCTION]).collect();
                let is_function = |resolution: &Resolution| matches!(resolution, Resolution::Function(_));
                self.report_unknown_name(name, "function", is_function, &names, None);
            }
        }
        None
    }

    fn check_print_call(&mut self, arguments: &[Argument], span: Span) -> TypedExpression {
        if arguments.len() > MAX_PRINT_ARGUMENT_COUNT {
            let message =
                format!("`Print` takes at most {MAX_PRINT_ARGUMENT_COUNT} arguments, got {}", arguments.len());
            return self.report_error(span, message);
        }
        let values: Vec<_> = arguments.iter().map(|argument| self.check_expression(&argument.value, None)).collect();
        for (argument, value) in arguments.iter().zip(&values) {
            if let Some(name) = &argument.name {
                self.report_error(name.span, "`Print` takes no named arguments");
            } else if !value.ty.is_plain() && !matches!(value.ty, Type::String | Type::Error) {
                self.report_error(value.span, format!("`{}` cannot be printed", value.ty));
            }
        }
        let types = values.iter().map(|value| value.ty.clone()).collect();
        TypedExpression::new(Node::Call(Action::Host(HostCall::Print(types)), values), Type::Void, span)
    }

    fn check_method_call(
        &mut self,
        owner: &Expression,
        name: &Name,
        arguments: &[Argument],
        span: Span,
    ) -> Option<TypedExpression> {
        let receiver = self.check_expression(owner, None);
        if receiver.ty == Type::Error {
            return None;
        }
        self.record_symbols(name.span, |checker| checker.list_member_symbols(&receiver.ty));
        let (intrinsic_name, intrinsic_value) = build_intrinsic(&receiver, span).unzip();
        if intrinsic_name == Some(name.text.as_str()) {
            if !arguments.is_empty() {
                return Some(self.report_error(span, format!("`{}` takes no arguments", name.text)));
            }
            self.record_source_call(owner, &receiver.ty, None, span);
            return intrinsic_value;
        }

        let methods = self.list_methods(&receiver.ty);
        let overloads: Vec<Signature> = methods.iter().filter(|method| method.name == name.text).cloned().collect();
        let Some(first_overload) = overloads.first() else {
            let candidates = methods.iter().map(|method| method.name.as_str()).chain(intrinsic_name);
            let message = format!("{} has no method `{}`", self.describe_receiver(&receiver.ty), name.text);
            self.report(Diagnostic::error(name.span, message).maybe_help(format_suggestion(&name.text, candidates)));
            return None;
        };
        match first_overload.action {
            Action::Host(HostCall::Channel(ChannelCall::Play)) => {}
            Action::Host(HostCall::ChannelOfSource(ChannelCall::Play)) => self.lints.has_source_play_call = true,
            _ => {
                if let Some(symbol) = get_root_name(owner).and_then(|name| self.symbols.find_symbol(name)) {
                    symbol.silent_use_count += 1;
                }
            }
        }
        self.record_source_call(owner, &receiver.ty, Some(&first_overload.action), span);
        let is_array = receiver.ty != *receiver.ty.innermost();
        let call = self.build_call(&overloads, Some(receiver), arguments, span);
        Some(if is_array { self.lower_array_call(call) } else { call })
    }

    fn describe_receiver(&self, ty: &Type) -> String {
        match ty {
            Type::Source(SourceKind::Patch(plan_index)) | Type::Filter(SourceKind::Patch(plan_index)) => {
                format!("the patch `{}`", self.program.plans[usize::from(*plan_index)].name)
            }
            Type::Source(SourceKind::Audio) => "an audio file".to_owned(),
            _ => format!("`{ty}`"),
        }
    }

    /// Returns the methods of `ty`, excluding intrinsics.
    pub fn list_methods(&self, ty: &Type) -> Vec<Signature> {
        let list_port_methods = |plan_index: u16| sound::port_methods(&self.program.plans[usize::from(plan_index)]);
        match ty {
            Type::Channel => sound::channel_methods(&self.program.buses),
            Type::Voice => sound::voice_methods(),
            Type::Percept => self.library.percept_methods.clone(),
            Type::Object(name) => {
                self.library.object_type(name).map_or_default(|object_type| object_type.methods.clone())
            }
            Type::Filter(SourceKind::Patch(plan_index)) => list_port_methods(*plan_index),
            Type::Source(kind) => {
                let mut methods = match kind {
                    SourceKind::Patch(plan_index) => list_port_methods(*plan_index),
                    SourceKind::Audio => sound::audio_methods(),
                    SourceKind::Any => sound::playback_methods(),
                };
                // The setter of a port such as `gain` or `pan` shadows the channel method of the same name.
                let mut common_methods =
                    [sound::common_source_methods(), sound::source_channel_methods(&self.program.buses)].concat();
                common_methods.retain(|common| methods.iter().all(|specific| specific.name != common.name));
                methods.extend(common_methods);
                methods
            }
            Type::Array(..) | Type::Slice(_) if matches!(ty.innermost(), Type::Source(_)) => {
                self.list_methods(ty.innermost()).into_iter().filter_map(derive_array_method).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Builds a call of the overload that `arguments` select. A method's `receiver` becomes the first argument.
    pub fn build_call(
        &mut self,
        overloads: &[Signature],
        receiver: Option<TypedExpression>,
        arguments: &[Argument],
        span: Span,
    ) -> TypedExpression {
        let Some((signature, mut values)) = self.resolve_overload(overloads, arguments, span) else {
            return TypedExpression::error(span);
        };
        if let Some(receiver) = receiver {
            values.insert(0, receiver);
        }
        TypedExpression::new(Node::Call(signature.action.clone(), values), signature.result.clone(), span)
    }

    /// Selects the first of `overloads` that accepts `arguments`, and returns it with a value for each parameter.
    pub fn resolve_overload<'s>(
        &mut self,
        overloads: &'s [Signature],
        arguments: &[Argument],
        span: Span,
    ) -> Option<(&'s Signature, Vec<TypedExpression>)> {
        self.record_parameter_symbols(overloads, arguments);
        let candidates = self.find_candidates(overloads, arguments, span)?;

        // A sole candidate supplies type hints, and is always selected so that each mismatch gets its own error.
        if let [candidate] = &candidates[..] {
            let values = self.check_argument_values(arguments, Some(candidate));
            return Some((candidate.signature, self.bind_parameters(candidate, values, span)));
        }
        let values = self.check_argument_values(arguments, None);
        if values.iter().any(|value| value.ty == Type::Error) {
            return None;
        }
        let Some(candidate) = candidates.iter().find(|candidate| candidate.accepts_values(&values)) else {
            let types: Vec<String> = values.iter().map(|value| value.ty.to_string()).collect();
            let signatures: Vec<String> =
                candidates.iter().map(|candidate| format!("`{}`", candidate.signature)).collect();
            let message = format!("no overload of `{}` takes ({})", overloads[0].name, types.join(", "));
            self.report_with_help(span, message, format!("the overloads are {}", signatures.join(", ")));
            return None;
        };
        Some((candidate.signature, self.bind_parameters(candidate, values, span)))
    }

    /// Returns at least one candidate, or reports why the first overload does not match.
    fn find_candidates<'s>(
        &mut self,
        overloads: &'s [Signature],
        arguments: &[Argument],
        span: Span,
    ) -> Option<Vec<Candidate<'s>>> {
        let mut candidates = Vec::new();
        let mut first_error = None;
        for signature in overloads {
            match Candidate::new(signature, arguments, span) {
                Ok(candidate) => candidates.push(candidate),
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        if candidates.is_empty() {
            self.report(first_error?);
            self.check_unmatched_arguments(arguments);
            return None;
        }
        Some(candidates)
    }

    fn check_argument_values(&mut self, arguments: &[Argument], hints: Option<&Candidate<'_>>) -> Vec<TypedExpression> {
        let mut values = Vec::new();
        for (index, argument) in arguments.iter().enumerate() {
            let hint = hints.and_then(|candidate| candidate.get_parameter_type(index));
            values.push(self.check_expression(&argument.value, hint));
        }
        values
    }

    /// Reorders `values` from argument order to parameter order, coerces them, and fills in defaults.
    fn bind_parameters(
        &mut self,
        candidate: &Candidate<'_>,
        values: Vec<TypedExpression>,
        span: Span,
    ) -> Vec<TypedExpression> {
        let mut values: Vec<Option<TypedExpression>> = values.into_iter().map(Some).collect();
        let mut bound_values = Vec::new();
        for (parameter, argument_index) in candidate.signature.parameters.iter().zip(&candidate.argument_indices) {
            bound_values.push(match argument_index.and_then(|index| values[index].take()) {
                Some(value) => self.coerce_value(value, &parameter.ty),
                None => {
                    let default = Node::Constant(parameter.default.unwrap_or_default());
                    TypedExpression::new(default, parameter.ty.clone(), span)
                }
            });
        }
        bound_values
    }
}

/// Returns the name and the result of the method that the compiler implements inline for `receiver`, if there is one.
fn build_intrinsic(receiver: &TypedExpression, span: Span) -> Option<(&'static str, TypedExpression)> {
    match &receiver.ty {
        Type::Array(_, length, _) => Some(("Length", TypedExpression::integer(i64::from(*length), span))),
        Type::Slice(element_type) => {
            let slot_count = receiver.clone().apply_unary(Opcode::SliceSize, Type::Integer);
            let stride = TypedExpression::integer(element_type.slot_count() as i64, span);
            Some(("Length", slot_count.apply_binary(Opcode::DivideInteger, stride, Type::Integer)))
        }
        Type::Enum(_) => Some(("Index", TypedExpression { ty: Type::Integer, ..receiver.clone() })),
        _ => None,
    }
}
