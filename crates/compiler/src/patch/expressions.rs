//! Lowers patch expressions to wires.

use hearken_core::decibels::Decibels;
use hearken_script::ir::plan::Operand;
use hearken_script::ir::unit::PortKind;
use hearken_syntax::ast::{Expression, ExpressionKind, MAX_DEPTH, Name, Operator, UnaryOperator};

use super::scope::Scope;
use super::signal::{Signal, Wire};
use crate::table::evaluate_table;
use crate::unit_suffix::UnitSuffix;

/// Inlining can grow a patch exponentially, so the nodes of all nested patches together are limited.
const MAX_LOWERED_NODE_COUNT: usize = 1 << 21;

impl<'tree> Scope<'tree, '_, '_> {
    /// Lowers `expression`, within the limits on size and depth. Returns `None` after a reported error.
    pub fn lower_expression(&mut self, expression: &'tree Expression) -> Option<Wire> {
        self.builder.lowered_node_count += 1;
        if self.builder.lowered_node_count > MAX_LOWERED_NODE_COUNT {
            if self.builder.has_errors() {
                return None;
            }
            let message = format!(
                "this patch is too large: with its nested patches, it exceeds {MAX_LOWERED_NODE_COUNT} expressions"
            );
            return self.builder.report_error(expression.span, message);
        }
        if self.builder.expression_depth > usize::from(MAX_DEPTH) {
            let message = format!(
                "this expression nests more than {MAX_DEPTH} levels deep, \
                 including forward references and nested patches"
            );
            return self.builder.report_error(expression.span, message);
        }
        self.builder.expression_depth += 1;
        let wire = self.lower_expression_kind(expression);
        self.builder.expression_depth -= 1;
        wire
    }

    fn lower_expression_kind(&mut self, expression: &'tree Expression) -> Option<Wire> {
        let span = expression.span;
        match &expression.kind {
            ExpressionKind::Integer(value) => self.builder.check_finite(*value as f32, span).map(Wire::Signal),
            ExpressionKind::Float(value) => self.builder.check_finite(*value as f32, span).map(Wire::Signal),
            ExpressionKind::Name(name) => self.resolve_name(name, None, span),
            ExpressionKind::Text(name) => {
                self.builder.resolver.resolve_clip(name, span, &mut self.builder.diagnostics).map(Wire::Clip)
            }
            ExpressionKind::WithUnit(amount, suffix) => self.lower_unit_suffix(amount, 1.0, suffix).map(Wire::Signal),
            // `-6::dB` is the gain of -6 dB, not the negated gain of 6 dB.
            ExpressionKind::Unary(UnaryOperator::Negate, operand)
                if let ExpressionKind::WithUnit(amount, suffix) = &operand.kind =>
            {
                self.lower_unit_suffix(amount, -1.0, suffix).map(Wire::Signal)
            }
            ExpressionKind::Unary(UnaryOperator::Negate, operand) => {
                let operand = self.lower_arithmetic_operand(operand)?;
                self.builder.add_arithmetic_step("Multiply", [operand, Signal::constant(-1.0)], span).map(Wire::Signal)
            }
            ExpressionKind::Binary(operator, left, right) => {
                let left = self.lower_arithmetic_operand(left);
                let right = self.lower_arithmetic_operand(right);
                let unit_name = match operator {
                    Operator::Add => "Add",
                    Operator::Subtract => "Subtract",
                    Operator::Multiply => "Multiply",
                    Operator::Divide => "Divide",
                    _ => return self.builder.report_error(span, "a patch supports only the operators `+ - * /`"),
                };
                self.builder.add_arithmetic_step(unit_name, [left?, right?], span).map(Wire::Signal)
            }
            ExpressionKind::List(_) => {
                match evaluate_table(expression, |cell| self.evaluate_constant(cell).map(f64::from)) {
                    Ok(table) => table.map(|table| Wire::Table(table.into())),
                    Err(error) => self.builder.report(error),
                }
            }
            ExpressionKind::Member(owner, member) if let ExpressionKind::Name(name) = &owner.kind => {
                self.resolve_name(name, Some(member), owner.span)
            }
            ExpressionKind::Member(owner, member) => {
                let wire = self.lower_expression(owner)?;
                self.select_output(wire, Some(member))
            }
            ExpressionKind::Call(callee, arguments) => self.lower_call(callee, arguments, span),
            ExpressionKind::Error => None,
            _ => self
                .builder
                .report_error(span, "a patch expression may contain only numbers, names, units and `+ - * /`"),
        }
    }

    pub fn evaluate_constant(&mut self, expression: &'tree Expression) -> Option<f32> {
        match self.lower_expression(expression)? {
            Wire::Signal(Signal { operand: Operand::Constant(value), .. }) => Some(value),
            _ => self.builder.report_error(expression.span, "expected a constant number"),
        }
    }

    /// Converts `sign * amount::suffix` to seconds, frames or a linear gain.
    fn lower_unit_suffix(&mut self, amount: &'tree Expression, sign: f32, suffix: &Name) -> Option<Signal> {
        let value = sign * self.evaluate_constant(amount)?;
        match UnitSuffix::from_name(suffix) {
            Ok(UnitSuffix::Time { per_second }) => self.builder.check_finite(value / per_second as f32, suffix.span),
            Ok(UnitSuffix::Samples) => Some(Signal::from_frames(value)),
            Ok(UnitSuffix::Decibels) => {
                self.builder.check_finite(Decibels(f64::from(value)).gain() as f32, suffix.span)
            }
            Ok(UnitSuffix::Beats | UnitSuffix::Bars) => {
                let message = "a patch has no tempo; declare a `duration` input for the script to set";
                self.builder.report_error(suffix.span, message)
            }
            Err(error) => self.builder.report(error),
        }
    }

    /// Lowers `value` as the input of a port of type `expected`, which diagnostics call `target_label`.
    pub fn lower_input(&mut self, value: &'tree Expression, expected: PortKind, target_label: &str) -> Option<Signal> {
        let source_label = match &value.kind {
            ExpressionKind::Name(name) => format!("`{name}`"),
            ExpressionKind::Member(_, member) => format!("`{}`", member.text),
            ExpressionKind::Call(callee, _) if let ExpressionKind::Name(unit) = &callee.kind => {
                format!("the output of `{unit}`")
            }
            _ => "this expression".to_owned(),
        };
        let wire = self.lower_expression(value)?;
        self.builder.check_connection(&wire, &source_label, value.span, expected, target_label)
    }

    fn lower_arithmetic_operand(&mut self, value: &'tree Expression) -> Option<Signal> {
        self.lower_input(value, PortKind::Number, "an arithmetic operator")
    }
}
