//! Type checking of literals, names, unit suffixes, conditionals, indexing and member access.

use std::sync::Arc;

use hearken_core::pitch::parse_note;
use hearken_core::text::suggestions::format_suggestion;
use hearken_script::ir::bytecode::{Opcode, SlotValue};
use hearken_script::ir::types::{EnumType, Slot, Slots, Type};
use hearken_syntax::ast::{Expression, ExpressionKind, Name};
use hearken_syntax::diagnostic::Diagnostic;
use hearken_syntax::source::Span;

use super::Checker;
use super::completion::{describe_signatures, describe_variants};
use super::scopes::Resolution;
use super::statements::build_element_assignments;
use super::types::is_coercible;
use crate::script::hir::{Index, Node, Place, Root, TypedExpression};
use crate::unit_suffix::UnitSuffix;

impl Checker<'_> {
    /// Infers the type of `expression`.
    ///
    /// `hint` is the expected type, which is not enforced. It resolves an unqualified enum variant, and supplies the
    /// element type of a list.
    pub fn check_expression(&mut self, expression: &Expression, hint: Option<&Type>) -> TypedExpression {
        let span = expression.span;
        let value = match &expression.kind {
            ExpressionKind::Integer(value) => TypedExpression::integer(*value, span),
            ExpressionKind::Float(value) => TypedExpression::float(*value, span),
            ExpressionKind::Bool(value) => TypedExpression::bool(*value, span),
            ExpressionKind::Text(text) => TypedExpression::constant(self.intern_string(text), Type::String, span),
            ExpressionKind::Now => {
                TypedExpression::duration(build_clock_query(Opcode::Now, span), TypedExpression::float(0.0, span), span)
            }
            ExpressionKind::Name(text) => self.check_name(&Name { text: text.clone(), span }, hint),
            ExpressionKind::List(elements) => self.check_list(expression, elements.len(), hint),
            ExpressionKind::WithUnit(amount, suffix) => self.check_unit_suffix(amount, suffix),
            ExpressionKind::Unary(operator, operand) => self.check_unary(*operator, operand, span),
            ExpressionKind::Binary(operator, left, right) => self.check_binary(*operator, left, right, span),
            ExpressionKind::Conditional(parts) => self.check_conditional(parts, hint, span),
            ExpressionKind::Index(array, index) => self.check_index(array, index),
            ExpressionKind::Member(owner, member) => self.check_member(owner, member),
            ExpressionKind::Call(callee, arguments) => self.check_call(callee, arguments, span),
            ExpressionKind::Error => TypedExpression::error(span),
        };
        TypedExpression { span, ..value }
    }

    /// Checks `expression`, and coerces it to `expected`.
    pub fn check_expression_as(&mut self, expression: &Expression, expected: &Type) -> TypedExpression {
        let value = self.check_expression(expression, Some(expected));
        self.coerce_value(value, expected)
    }

    /// Reports the errors inside an expression whose expected type is unknown because of an earlier error.
    pub fn check_for_errors(&mut self, expression: &Expression) {
        self.check_expression(expression, Some(&Type::Error));
    }

    /// Returns the value of an expression that must be a compile-time constant, or `None` after a reported error.
    pub fn evaluate_constant(&mut self, expression: &Expression, expected: &Type) -> Option<Slots> {
        let value = self.check_expression_as(expression, expected);
        if value.ty == Type::Error {
            return None;
        }
        let slots = value.as_constant();
        if slots.is_none() {
            let help = "use only literals, constants and operators";
            self.report_with_help(value.span, "this value must be known at compile time", help);
        }
        slots
    }

    pub fn evaluate_string(&mut self, expression: &Expression) -> Option<String> {
        let [index, _] = self.evaluate_constant(expression, &Type::String)?;
        self.program.strings.get(index as usize).cloned()
    }

    /// Returns the index of `text` in the program's string table.
    fn intern_string(&mut self, text: &str) -> Slot {
        // Index 0 is the empty string, since that is the value of a zero-initialized variable.
        if self.program.strings.is_empty() && !text.is_empty() {
            self.intern_string("");
        }
        *self.string_indices.entry(text.to_owned()).or_insert_with(|| {
            self.program.strings.push(text.to_owned());
            self.program.strings.len() as Slot - 1
        })
    }

    /// Resolves `name` as a variable or a constant, then as a variant of the `hint` enum, and then as a note name.
    fn check_name(&mut self, name: &Name, hint: Option<&Type>) -> TypedExpression {
        let text = &name.text;
        let span = name.span;
        let expected_enum = if let Some(Type::Enum(definition)) = hint { Some(definition) } else { None };
        self.record_symbols(span, |checker| {
            [checker.list_symbols(), expected_enum.map_or_default(|definition| describe_variants(definition))].concat()
        });
        match self.symbols.resolve_name(text) {
            Some(Resolution::Constant(slots, ty)) => TypedExpression::new(Node::Constant(slots), ty, span),
            Some(Resolution::Variable { root, ty, .. }) => {
                TypedExpression::new(Node::Read(Place::from_root(root)), ty, span)
            }
            _ if let Some(variant) = expected_enum.and_then(|definition| find_variant(definition, name)) => variant,
            Some(Resolution::Function(_)) => self.report_with_help(
                span,
                format!("`{text}` is not a value"),
                format!("to call it, write `{text}(…)`"),
            ),
            Some(_) => self.report_error(span, format!("`{text}` is not a value")),
            None if let Some(pitch) = parse_note(text) => TypedExpression::integer(pitch, span),
            None => {
                let owner = self.program.enums.iter().find(|definition| definition.variants.contains(text));
                let help = owner.map(|owner| format!("write `{}.{text}`", owner.name));
                let variants: Vec<&str> =
                    expected_enum.map_or_default(|definition| definition.variants.iter().map(String::as_str).collect());
                let is_value = |resolution: &Resolution| {
                    matches!(resolution, Resolution::Variable { .. } | Resolution::Constant(..) | Resolution::Enum(_))
                };
                self.report_unknown_name(name, "variable", is_value, &variants, help.as_deref());
                TypedExpression::error(span)
            }
        }
    }

    /// Lowers a list argument to an anonymous local array, and returns a slice of that array.
    fn check_list(&mut self, list: &Expression, length: usize, hint: Option<&Type>) -> TypedExpression {
        let span = list.span;
        match hint {
            Some(slice_type @ Type::Slice(element_type)) if length > 0 => {
                let array_type = Type::Array(element_type.clone(), length as u32, None);
                let root = self.allocate_local(&array_type, span);
                let assignments = build_element_assignments(root, self.check_initializer(Some(list), &array_type));
                let reference = Node::Reference(Place::from_root(root), array_type.slot_count() as u32);
                let slice = TypedExpression::new(reference, slice_type.clone(), span);
                TypedExpression::new(Node::Block(assignments, Box::new(slice)), slice_type.clone(), span)
            }
            Some(Type::Error) => TypedExpression::error(span),
            _ => self.report_error(span, "a list is valid only as an array initializer or as an array argument"),
        }
    }

    fn check_unit_suffix(&mut self, amount: &Expression, suffix: &Name) -> TypedExpression {
        let amount = self.check_expression_as(amount, &Type::Float);
        let span = suffix.span;
        let zero = TypedExpression::float(0.0, span);
        match UnitSuffix::from_name(suffix) {
            Ok(UnitSuffix::Time { per_second }) => {
                let divisor = TypedExpression::float(per_second, span);
                TypedExpression::duration(amount.apply_binary(Opcode::DivideFloat, divisor, Type::Float), zero, span)
            }
            Ok(UnitSuffix::Samples) => {
                let frame_seconds = build_clock_query(Opcode::FrameLength, span);
                let seconds = amount.apply_binary(Opcode::MultiplyFloat, frame_seconds, Type::Float);
                TypedExpression::duration(seconds, zero, span)
            }
            Ok(UnitSuffix::Beats) => TypedExpression::duration(zero, amount, span),
            Ok(UnitSuffix::Bars) => {
                let beats_per_bar = build_clock_query(Opcode::BarLength, span);
                let beats = amount.apply_binary(Opcode::MultiplyFloat, beats_per_bar, Type::Float);
                TypedExpression::duration(zero, beats, span)
            }
            Ok(UnitSuffix::Decibels) => TypedExpression { ty: Type::Decibels, ..amount },
            Err(error) => self.report(error),
        }
    }

    fn check_conditional(&mut self, parts: &[Expression; 3], hint: Option<&Type>, span: Span) -> TypedExpression {
        let [condition, then, else_branch] = parts;
        let condition = self.check_expression_as(condition, &Type::Bool);
        let then = self.check_expression(then, hint);
        let else_branch = self.check_expression(else_branch, hint.or(Some(&then.ty)));
        let ty = match hint {
            Some(hint) if is_coercible(&then.ty, hint) && is_coercible(&else_branch.ty, hint) => hint.clone(),
            _ if is_coercible(&then.ty, &else_branch.ty) => else_branch.ty.clone(),
            _ => then.ty.clone(),
        };
        if matches!(ty, Type::Void | Type::Array(..)) {
            return self.report_error(span, format!("the branches of `?:` cannot have type `{ty}`"));
        }
        let then = self.coerce_value(then, &ty);
        let else_branch = self.coerce_value(else_branch, &ty);
        TypedExpression { ty, ..TypedExpression::conditional(condition, then, else_branch, span) }
    }

    fn check_index(&mut self, array: &Expression, index: &Expression) -> TypedExpression {
        let array = self.check_expression(array, None);
        let (mut place, element_type, length, index_type) = match (array.node, array.ty) {
            (Node::Read(place), Type::Array(element_type, length, index_enum)) => {
                (place, element_type, Some(length), index_enum.map(Type::Enum))
            }
            (Node::Read(Place { root: Root::Local { register, .. }, .. }), Type::Slice(element_type)) => {
                (Place::from_root(Root::Slice(register)), element_type, None, None)
            }
            (_, ty) => {
                self.check_for_errors(index);
                if ty == Type::Error {
                    return TypedExpression::error(array.span);
                }
                return self
                    .report_error(array.span, format!("only an array variable can be indexed, but this is `{ty}`"));
            }
        };
        // An array that is indexed by an enum also accepts integers, so that a loop can iterate over it.
        let mut value = self.check_expression(index, index_type.as_ref());
        if value.ty != Type::Integer {
            value = self.coerce_value(value, &index_type.unwrap_or(Type::Integer));
        }
        let stride = element_type.slot_count() as u32;
        if let Some([slot, _]) = value.as_constant()
            && let Some(length) = length
        {
            let constant_index = i64::from_slot(slot);
            if !(0..i64::from(length)).contains(&constant_index) {
                let message = format!("index {constant_index} is out of bounds for an array of length {length}");
                return self.report_with_help(index.span, message, format!("valid indices are 0 to {}", length - 1));
            }
            place.offset += constant_index as u32 * stride;
        } else {
            place.indices.push(Index { value, length, stride });
        }
        TypedExpression::new(Node::Read(place), *element_type, array.span)
    }

    /// Returns the enum that `expression` names, if `expression` is a bare name.
    pub fn resolve_enum_expression(&mut self, expression: &Expression) -> Option<Arc<EnumType>> {
        let ExpressionKind::Name(name) = &expression.kind else { return None };
        self.symbols.resolve_enum(name)
    }

    /// Checks `owner.member` without a call, which is valid only for an enum variant.
    fn check_member(&mut self, owner: &Expression, member: &Name) -> TypedExpression {
        let text = &member.text;
        let span = member.span;
        if self.resolver.get_completion_symbols(span).is_some()
            && let Some(methods) = self.find_mix_methods(owner, None)
        {
            self.record_symbols(span, |_| describe_signatures(&methods));
        }
        let Some(definition) = self.resolve_enum_expression(owner) else {
            let ty = self.check_expression(owner, None).ty;
            self.record_symbols(span, |checker| checker.list_member_symbols(&ty));
            if ty == Type::Error {
                return TypedExpression::error(span);
            }
            let help = format!("to call a method, write `{text}()`");
            return self.report_with_help(span, format!("`{ty}` has no fields"), help);
        };
        self.record_symbols(span, |_| describe_variants(&definition));
        find_variant(&definition, member).unwrap_or_else(|| {
            let error = Diagnostic::error(span, format!("the enum `{}` has no value `{text}`", definition.name));
            self.report(error.maybe_help(format_suggestion(text, definition.variants.iter().map(String::as_str))))
        })
    }
}

fn find_variant(definition: &Arc<EnumType>, name: &Name) -> Option<TypedExpression> {
    let index = definition.variants.iter().position(|variant| *variant == name.text)?;
    Some(TypedExpression::constant(index as Slot, Type::Enum(definition.clone()), name.span))
}

/// Builds a run-time read of one of the clock's float properties.
fn build_clock_query(code: Opcode, span: Span) -> TypedExpression {
    TypedExpression::new(Node::Nullary(code), Type::Float, span)
}

/// Returns the name of the variable in an expression of the form `a` or `a[i][j]`.
pub fn get_root_name(expression: &Expression) -> Option<&str> {
    match &expression.kind {
        ExpressionKind::Name(name) => Some(name),
        ExpressionKind::Index(array, _) => get_root_name(array),
        _ => None,
    }
}
