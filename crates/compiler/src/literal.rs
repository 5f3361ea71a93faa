//! Parses the literal values and event calls of scene cues and command-line arguments.

use hearken_core::decibels::Decibels;
use hearken_core::time::{Duration, SampleRate};
use hearken_script::ir::types::Value;
use hearken_syntax::ast::{Expression, ExpressionKind, UnaryOperator};
use hearken_syntax::parse_expression;

use crate::unit_suffix::UnitSuffix;

/// A literal has no clock to supply a time signature, so `::bar` assumes 4/4.
const BEATS_PER_BAR: f64 = 4.0;

/// Parses a value such as `2.5`, `true`, `250::ms`, `-6::dB` or `Gravel`. `sample_rate` converts `::samples`.
pub fn parse_value(text: &str, sample_rate: SampleRate) -> Option<Value> {
    evaluate_literal(&parse_expression(text)?, 1, sample_rate)
}

/// Parses `Name` or `Name(value, …)`, and returns the name and the arguments, which must be positional.
pub fn parse_call(text: &str, sample_rate: SampleRate) -> Option<(String, Vec<Value>)> {
    match parse_expression(text)?.kind {
        ExpressionKind::Name(name) => Some((name, Vec::new())),
        ExpressionKind::Call(callee, arguments) if arguments.iter().all(|argument| argument.name.is_none()) => {
            let ExpressionKind::Name(name) = callee.kind else { return None };
            let values = arguments.iter().map(|argument| evaluate_literal(&argument.value, 1, sample_rate));
            Some((name, values.collect::<Option<_>>()?))
        }
        _ => None,
    }
}

/// `sign` is the product of the enclosing negations: 1 or -1.
fn evaluate_literal(expression: &Expression, sign: i64, sample_rate: SampleRate) -> Option<Value> {
    Some(match &expression.kind {
        ExpressionKind::Integer(value) => Value::Integer(value * sign),
        ExpressionKind::Float(value) => Value::Float(value * sign as f64),
        ExpressionKind::Unary(UnaryOperator::Negate, operand) => evaluate_literal(operand, -sign, sample_rate)?,
        ExpressionKind::WithUnit(amount, suffix) => {
            let amount = match evaluate_literal(amount, sign, sample_rate)? {
                Value::Integer(amount) => amount as f64,
                other => other.try_into().ok()?,
            };
            match UnitSuffix::from_name(suffix).ok()? {
                UnitSuffix::Time { per_second } => Duration::seconds(amount / per_second).into(),
                UnitSuffix::Samples => Duration::seconds(amount / f64::from(sample_rate.hertz())).into(),
                UnitSuffix::Beats => Duration::beats(amount).into(),
                UnitSuffix::Bars => Duration::beats(amount * BEATS_PER_BAR).into(),
                UnitSuffix::Decibels => Decibels(amount).into(),
            }
        }
        _ if sign < 0 => return None,
        ExpressionKind::Bool(value) => Value::Bool(*value),
        ExpressionKind::Name(name) | ExpressionKind::Text(name) => Value::Text(name.clone()),
        ExpressionKind::Member(_, name) => Value::Text(name.text.clone()),
        _ => return None,
    })
}
