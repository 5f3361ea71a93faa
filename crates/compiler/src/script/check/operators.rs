//! The typing rules of operators, and their opcodes.

use hearken_script::ir::bytecode::Opcode;
use hearken_script::ir::types::Type;
use hearken_syntax::ast::{Expression, Operator, UnaryOperator};
use hearken_syntax::diagnostic::Diagnostic;
use hearken_syntax::source::Span;

use super::Checker;
use super::types::suggest_conversion;
use crate::script::hir::TypedExpression;

/// The resolution at which durations are compared: 10 ns, which is far finer than a frame.
const TICKS_PER_SECOND: f64 = 1e8;

/// Returns an operator's source text, its opcode for integers, and its opcode for floats if it has one.
fn get_operator_info(operator: Operator) -> (&'static str, Opcode, Option<Opcode>) {
    match operator {
        Operator::Add => ("+", Opcode::AddInteger, Some(Opcode::AddFloat)),
        Operator::Subtract => ("-", Opcode::SubtractInteger, Some(Opcode::SubtractFloat)),
        Operator::Multiply => ("*", Opcode::MultiplyInteger, Some(Opcode::MultiplyFloat)),
        Operator::Divide => ("/", Opcode::DivideInteger, Some(Opcode::DivideFloat)),
        Operator::Remainder => ("%", Opcode::RemainderInteger, Some(Opcode::RemainderFloat)),
        Operator::BitAnd => ("&", Opcode::And, None),
        Operator::BitOr => ("|", Opcode::Or, None),
        Operator::BitXor => ("^", Opcode::Xor, None),
        Operator::ShiftLeft => ("<<", Opcode::ShiftLeft, None),
        Operator::ShiftRight => (">>", Opcode::ShiftRight, None),
        Operator::Equal => ("==", Opcode::EqualInteger, Some(Opcode::EqualFloat)),
        Operator::NotEqual => ("!=", Opcode::UnequalInteger, Some(Opcode::UnequalFloat)),
        Operator::Less => ("<", Opcode::LessInteger, Some(Opcode::LessFloat)),
        Operator::LessOrEqual => ("<=", Opcode::AtMostInteger, Some(Opcode::AtMostFloat)),
        Operator::Greater => (">", Opcode::GreaterInteger, Some(Opcode::GreaterFloat)),
        Operator::GreaterOrEqual => (">=", Opcode::AtLeastInteger, Some(Opcode::AtLeastFloat)),
        Operator::And => ("&&", Opcode::And, None),
        Operator::Or => ("||", Opcode::Or, None),
    }
}

impl Checker<'_> {
    pub fn check_unary(&mut self, operator: UnaryOperator, operand: &Expression, span: Span) -> TypedExpression {
        let operand = match operator {
            UnaryOperator::Not => self.check_expression_as(operand, &Type::Bool),
            UnaryOperator::Invert => self.check_expression_as(operand, &Type::Integer),
            UnaryOperator::Negate => self.check_expression(operand, None),
        };
        let ty = operand.ty.clone();
        let code = match (operator, &ty) {
            (_, Type::Error) => return operand,
            (UnaryOperator::Not, _) => Opcode::Not,
            (UnaryOperator::Invert, _) => Opcode::Invert,
            (UnaryOperator::Negate, Type::Integer) => Opcode::NegateInteger,
            (UnaryOperator::Negate, Type::Float | Type::Decibels | Type::Duration) => Opcode::NegateFloat,
            (UnaryOperator::Negate, _) => return self.report_error(span, format!("`-` does not apply to `{ty}`")),
        };
        operand.apply_unary(code, ty)
    }

    pub fn check_binary(
        &mut self,
        operator: Operator,
        left: &Expression,
        right: &Expression,
        span: Span,
    ) -> TypedExpression {
        if matches!(operator, Operator::And | Operator::Or) {
            let left = self.check_expression_as(left, &Type::Bool);
            let right = self.check_expression_as(right, &Type::Bool);
            return if operator == Operator::And {
                TypedExpression::conditional(left, right, TypedExpression::bool(false, span), span)
            } else {
                TypedExpression::conditional(left, TypedExpression::bool(true, span), right, span)
            };
        }
        let left = self.check_expression(left, None);
        // The hint allows an unqualified variant on the right, as in `surface == Gravel`.
        let hint = matches!(left.ty, Type::Enum(_) | Type::Error).then_some(&left.ty);
        let right = self.check_expression(right, hint);
        self.apply_operator(operator, left, right, span)
    }

    /// Applies a binary operator other than `&&` and `||` to checked operands.
    pub fn apply_operator(
        &mut self,
        operator: Operator,
        left: TypedExpression,
        right: TypedExpression,
        span: Span,
    ) -> TypedExpression {
        use Operator::{
            Add, Divide, Equal, Greater, GreaterOrEqual, Less, LessOrEqual, Multiply, NotEqual, Remainder, Subtract,
        };
        use Type::{Bool, Decibels, Duration, Enum, Error, Float, Integer, String, Voice};

        let (symbol, integer_code, float_code) = get_operator_info(operator);
        let is_equality = matches!(operator, Equal | NotEqual);
        let is_comparison = is_equality || matches!(operator, Less | LessOrEqual | Greater | GreaterOrEqual);
        let result_type = |arithmetic_type| if is_comparison { Bool } else { arithmetic_type };
        let left_type = left.ty.clone();
        let right_type = right.ty.clone();
        let is_same_type = left_type == right_type;
        let result = match (&left_type, &right_type, float_code) {
            (Error, ..) | (_, Error, _) => TypedExpression::error(span),
            (Integer, Integer, _) if matches!(operator, Divide | Remainder) && right.as_constant() == Some([0; 2]) => {
                self.report_error(span, "integer division by zero")
            }
            (Integer, Integer, _) => left.apply_binary(integer_code, right, result_type(Integer)),
            (Integer | Float, Integer | Float, Some(code)) => {
                let left = self.coerce_value(left, &Float);
                let right = self.coerce_value(right, &Float);
                left.apply_binary(code, right, result_type(Float))
            }
            // These types are indices or ids, so they compare as integers.
            (Bool | String | Voice, ..) if is_same_type && is_equality => left.apply_binary(integer_code, right, Bool),
            (Enum(_), ..) if is_same_type && is_comparison => left.apply_binary(integer_code, right, Bool),
            (Duration | Decibels, _, Some(code)) if is_same_type && matches!(operator, Add | Subtract) => {
                left.apply_binary(code, right, left_type)
            }
            (Duration | Decibels, Integer | Float, Some(code)) if matches!(operator, Multiply | Divide) => {
                left.apply_binary(code, self.coerce_value(right, &Float), left_type)
            }
            (Integer | Float, Duration | Decibels, Some(code)) if operator == Multiply => {
                self.coerce_value(left, &Float).apply_binary(code, right, right_type)
            }
            (Decibels, Decibels, Some(code)) if is_comparison || operator == Divide => {
                left.apply_binary(code, right, result_type(Float))
            }
            (Duration, Duration, Some(code)) if operator == Divide => {
                left.into_seconds().apply_binary(code, right.into_seconds(), Float)
            }
            (Duration, Duration, Some(code)) if is_comparison => {
                round_to_ticks(left).apply_binary(code, round_to_ticks(right), Bool)
            }
            (Duration, Duration, Some(code)) if operator == Remainder => {
                let ticks = round_to_ticks(left).apply_binary(code, round_to_ticks(right), Float);
                let seconds =
                    ticks.apply_binary(Opcode::DivideFloat, TypedExpression::float(TICKS_PER_SECOND, span), Float);
                TypedExpression::duration(seconds, TypedExpression::float(0.0, span), span)
            }
            _ => {
                let help = match (&left_type, &right_type) {
                    (String, _) | (_, String) => {
                        Some("strings are immutable; `Print` concatenates its arguments".to_owned())
                    }
                    (Duration | Decibels | Enum(_), _) => suggest_conversion(&right, &left_type),
                    _ => suggest_conversion(&left, &right_type),
                };
                let message = format!("`{symbol}` does not apply to `{left_type}` and `{right_type}`");
                self.report(Diagnostic::error(span, message).maybe_help(help))
            }
        };
        TypedExpression { span, ..result }
    }
}

/// Converts a duration to an integer-valued float in ticks, so that `100::ms + 200::ms == 300::ms` despite rounding.
fn round_to_ticks(duration: TypedExpression) -> TypedExpression {
    let ticks_per_second = TypedExpression::float(TICKS_PER_SECOND, duration.span);
    let ticks = duration.into_seconds().apply_binary(Opcode::MultiplyFloat, ticks_per_second, Type::Float);
    ticks.apply_unary(Opcode::RoundFloat, Type::Float)
}
