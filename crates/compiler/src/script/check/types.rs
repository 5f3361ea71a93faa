//! Resolution of type names and array dimensions, and implicit conversions.

use hearken_script::ir::bytecode::{Opcode, SlotValue};
use hearken_script::ir::object::MAX_MEMORY_SLOTS;
use hearken_script::ir::types::{SourceKind, Type};
use hearken_syntax::ast::{Expression, ExpressionKind, Name, TypeName, Variable};
use hearken_syntax::diagnostic::Diagnostic;

use super::Checker;
use super::scopes::Resolution;
use crate::completion::SymbolKind;
use crate::script::hir::{Node, TypedExpression};

const MAX_DIMENSION_COUNT: usize = 8;

pub fn list_built_in_types() -> [(&'static str, Type); 12] {
    [
        ("integer", Type::Integer),
        ("float", Type::Float),
        ("bool", Type::Bool),
        ("string", Type::String),
        ("duration", Type::Duration),
        ("decibels", Type::Decibels),
        ("Voice", Type::Voice),
        ("Percept", Type::Percept),
        ("channel", Type::Channel),
        ("source", Type::Source(SourceKind::Any)),
        ("filter", Type::Filter(SourceKind::Any)),
        ("void", Type::Void),
    ]
}

/// Returns whether a value of type `actual` is valid as `expected` with no numeric conversion.
fn is_compatible(actual: &Type, expected: &Type) -> bool {
    match (actual, expected) {
        (Type::Error, _) | (_, Type::Error) => true,
        (Type::Source(_), Type::Source(SourceKind::Any)) | (Type::Filter(_), Type::Filter(SourceKind::Any)) => true,
        (Type::Array(actual, ..) | Type::Slice(actual), Type::Slice(expected)) => is_compatible(actual, expected),
        _ => actual == expected,
    }
}

/// Returns whether `actual` is compatible with `expected`, or is an integer that widens to the expected float.
pub fn is_coercible(actual: &Type, expected: &Type) -> bool {
    is_compatible(actual, expected) || (*actual == Type::Integer && *expected == Type::Float)
}

impl Checker<'_> {
    /// Resolves a type name as an enum, then as a built-in type, and then as a type that the game has registered.
    pub fn resolve_type_name(&mut self, type_name: &TypeName) -> Type {
        let name = &type_name.name;
        self.record_symbols(name.span, |checker| checker.list_symbols_of_kind(SymbolKind::Type));
        let object_type = self.library.object_type(&name.text);
        if let Some(argument) = &type_name.argument {
            match object_type.and_then(|object_type| object_type.type_argument) {
                Some(expected) if expected == argument.text => {}
                Some(expected) => {
                    self.report_error(
                        argument.span,
                        format!("the type argument of `{}` must be `{expected}`", name.text),
                    );
                }
                None => {
                    self.report_error(argument.span, format!("`{}` takes no type argument", name.text));
                }
            }
        }
        if let Some(definition) = self.symbols.resolve_enum(&name.text) {
            Type::Enum(definition)
        } else if let Some((_, ty)) = list_built_in_types().into_iter().find(|(text, _)| *text == name.text) {
            ty
        } else if let Some(object_type) = object_type {
            Type::Object(object_type.name)
        } else {
            self.report_unknown_type(name);
            Type::Error
        }
    }

    fn report_unknown_type(&mut self, name: &Name) {
        let registered_names = self.library.types.iter().map(|object_type| object_type.name);
        let candidates: Vec<&str> =
            list_built_in_types().iter().map(|(text, _)| *text).chain(registered_names).collect();
        // These are keywords of other languages.
        let help = match name.text.as_str() {
            "int" | "long" => Some("write `integer`"),
            "double" | "number" => Some("write `float`"),
            "boolean" => Some("write `bool`"),
            "var" | "let" | "auto" => Some("a declaration starts with its type, as in `float speed = 1.0;`"),
            _ => None,
        };
        self.report_unknown_name(
            name,
            "type",
            |resolution| matches!(resolution, Resolution::Enum(_)),
            &candidates,
            help,
        );
    }

    /// Returns the type of a variable or a parameter, including its array dimensions.
    pub fn resolve_variable_type(&mut self, variable: &Variable, is_parameter: bool) -> Type {
        let element_type = match self.resolve_type_name(&variable.ty) {
            Type::Void => self.report_error(variable.ty.name.span, "`void` is valid only as a return type").ty,
            ty => ty,
        };
        self.apply_dimensions(element_type, variable, is_parameter)
    }

    /// Wraps `element_type` in the dimensions of `variable`.
    ///
    /// `[]` takes its length from the initializer, except that as the first dimension of a parameter it is a slice.
    pub fn apply_dimensions(&mut self, element_type: Type, variable: &Variable, is_parameter: bool) -> Type {
        let span = variable.name.span;
        let dimension_count = variable.dimensions.len();
        if dimension_count > MAX_DIMENSION_COUNT {
            let message = format!("an array may have at most {MAX_DIMENSION_COUNT} dimensions, got {dimension_count}");
            return self.report_error(span, message).ty;
        }
        let mut ty = element_type;
        for (depth, dimension) in variable.dimensions.iter().enumerate().rev() {
            if ty == Type::Error {
                break;
            }
            let is_slice = is_parameter && depth == 0;
            ty = match dimension {
                None if is_slice => Type::Slice(Box::new(ty)),
                Some(_) if is_slice => {
                    let help = "write `[]`, and get the length with `.Length()`";
                    self.report_with_help(span, "an array parameter cannot have a fixed length", help).ty
                }
                Some(length) => self.resolve_array_type(ty, length),
                None => match get_list_length(variable.value.as_ref(), depth) {
                    Some(length @ 1..) => Type::Array(Box::new(ty), length as u32, None),
                    _ => self.report_error(span, "an array requires a length or a non-empty initializer list").ty,
                },
            };
        }
        if ty.slot_count() > MAX_MEMORY_SLOTS as u64 {
            let message = format!("the array `{}` exceeds an object's memory limit of 32 MB", variable.name.text);
            return self.report_error(span, message).ty;
        }
        ty
    }

    /// `length` is a constant integer, or the name of an enum whose variants index the array.
    fn resolve_array_type(&mut self, element_type: Type, length: &Expression) -> Type {
        if let Some(definition) = self.resolve_enum_expression(length) {
            return Type::Array(Box::new(element_type), definition.variants.len() as u32, Some(definition));
        }
        let Some([slot, _]) = self.evaluate_constant(length, &Type::Integer) else { return Type::Error };
        let element_count = i64::from_slot(slot);
        if element_count <= 0 {
            return self
                .report_error(length.span, format!("an array length must be at least 1, got {element_count}"))
                .ty;
        }
        Type::Array(Box::new(element_type), u32::try_from(element_count).unwrap_or(u32::MAX), None)
    }

    /// Converts `value` implicitly to `expected`, or reports a type mismatch.
    pub fn coerce_value(&mut self, value: TypedExpression, expected: &Type) -> TypedExpression {
        if !is_coercible(&value.ty, expected) {
            let message = match &value.ty {
                Type::Void => format!("expected `{expected}`, but this returns no value"),
                actual => format!("expected `{expected}`, but this is `{actual}`"),
            };
            return self
                .report(Diagnostic::error(value.span, message).maybe_help(suggest_conversion(&value, expected)));
        }
        match (&value.node, &value.ty, expected) {
            (_, Type::Integer, Type::Float) => value.apply_unary(Opcode::Widen, Type::Float),
            (Node::Read(place), Type::Array(..), Type::Slice(_)) => {
                let reference = Node::Reference(place.clone(), value.ty.slot_count() as u32);
                TypedExpression::new(reference, expected.clone(), value.span)
            }
            _ => value,
        }
    }
}

/// Returns the length of the first list at nesting level `depth` of an initializer.
fn get_list_length(initializer: Option<&Expression>, depth: usize) -> Option<usize> {
    let ExpressionKind::List(elements) = &initializer?.kind else { return None };
    if depth == 0 { Some(elements.len()) } else { get_list_length(elements.first(), depth - 1) }
}

/// Returns help on how to convert `value` explicitly to `expected`.
pub fn suggest_conversion(value: &TypedExpression, expected: &Type) -> Option<String> {
    let number = value.as_constant().map_or("x".to_owned(), |slots| value.ty.decode(&slots, &[]).to_string());
    Some(match (&value.ty, expected) {
        (Type::Integer | Type::Float, Type::Duration) => {
            format!("a duration requires a unit suffix: `{number}::ms`, `{number}::s` or `{number}::beat`")
        }
        (Type::Integer | Type::Float, Type::Decibels) => {
            format!("write `{number}::dB`, or `ToDecibels({number})` for a linear gain")
        }
        (Type::Float, Type::Integer) => "`Round`, `Floor` and `Ceil` convert a float to an integer".to_owned(),
        (Type::Integer | Type::Float, Type::Bool) => "write a comparison, as in `x != 0`".to_owned(),
        (Type::Duration, Type::Float) => "`Seconds(x)` converts a duration to a float".to_owned(),
        (Type::Decibels, Type::Float) => {
            "`ToGain(x)` returns the linear gain, and `x / 1::dB` the number of decibels".to_owned()
        }
        (Type::Enum(_), Type::Integer | Type::Float) => "`x.Index()` returns the index of an enum value".to_owned(),
        (Type::Integer | Type::String, Type::Enum(definition)) => {
            format!("write a value of the enum, such as `{}.{}`", definition.name, definition.variants.first()?)
        }
        (Type::Source(_), Type::Filter(_)) => "declare it with `filter`".to_owned(),
        (Type::Filter(_), Type::Source(_)) => "add a filter to a channel with `AddFilter`".to_owned(),
        _ => return None,
    })
}
