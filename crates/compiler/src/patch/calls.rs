//! Lowers calls of units, and inlines calls of nested patches.

use std::sync::Arc;

use hearken_core::clip::Clip;
use hearken_core::text::suggestions::format_suggestion;
use hearken_script::ir::built_in::units;
use hearken_script::ir::object::Table;
use hearken_script::ir::unit::{PortKind, UnitDeclaration, UnitPort};
use hearken_syntax::ast::{Argument, Expression, ExpressionKind};
use hearken_syntax::diagnostic::Diagnostic;
use hearken_syntax::source::Span;

use super::find_patch;
use super::scope::Scope;
use super::signal::{Signal, Wire};
use super::steps::StaticInputs;
use crate::arguments::match_arguments;
use crate::completion::{SymbolInfo, SymbolKind};

/// Maximum depth of nested patches, including the top-level patch.
const MAX_PATCH_DEPTH: usize = 16;
const MAX_TABLE_ROW_COUNT: usize = 1024;
const MAX_CLIP_SECONDS: usize = 30;
/// Above this sample rate in Hz, the limit on a clip's frame count stops growing.
const MAX_CLIP_SAMPLE_RATE: u32 = 96_000;

impl<'tree> Scope<'tree, '_, '_> {
    /// Iterates over the game's units, and then the built-in units, which the game's may shadow.
    pub fn iter_units(&self) -> impl Iterator<Item = &'static UnitDeclaration> {
        self.builder.resolver.units().iter().copied().chain(units::all())
    }

    pub fn lower_call(&mut self, callee: &Expression, arguments: &'tree [Argument], span: Span) -> Option<Wire> {
        let ExpressionKind::Name(name) = &callee.kind else {
            return self.builder.report_error(callee.span, "expected the name of a unit");
        };
        self.record_symbols(callee.span, |scope| scope.iter_units().map(SymbolInfo::from).collect());
        let unit = self.iter_units().find(|unit| unit.name == name);
        match unit {
            Some(unit) => self.lower_unit_call(unit, arguments, span),
            None => self.inline_patch(name, callee.span, arguments, span),
        }
    }

    /// Returns the argument of each port, if it has one. `ports` holds each port's name and whether it is optional.
    fn match_ports(
        &mut self,
        callee: &str,
        ports: &[(&str, bool)],
        arguments: &'tree [Argument],
        span: Span,
    ) -> Option<Vec<Option<&'tree Expression>>> {
        let names: Vec<&str> = ports.iter().map(|(name, _)| *name).collect();
        match match_arguments(callee, &names, |index| ports[index].1, arguments, span) {
            Ok(indices) => Some(indices.into_iter().map(|index| Some(&arguments[index?].value)).collect()),
            Err(error) => {
                self.builder.report(error.or_help(format!("the signature is `{callee}({})`", names.join(", "))))
            }
        }
    }

    fn lower_unit_call(
        &mut self,
        unit: &'static UnitDeclaration,
        arguments: &'tree [Argument],
        span: Span,
    ) -> Option<Wire> {
        for name_span in arguments.iter().filter_map(Argument::possible_name) {
            self.record_symbols(name_span, |_| {
                unit.inputs.iter().map(|port| SymbolInfo::new(port.name, SymbolKind::Port, port.to_string())).collect()
            });
        }
        let is_optional = |port: &UnitPort| port.default.is_some() && !matches!(port.kind, PortKind::Data(_));
        let ports: Vec<_> = unit.inputs.iter().map(|port| (port.name, is_optional(port))).collect();
        let values = self.match_ports(unit.name, &ports, arguments, span)?;

        // Every argument is lowered before a failure propagates, so that all errors are reported.
        let mut static_inputs = StaticInputs::default();
        let mut inputs = Vec::new();
        for (port, value) in unit.inputs.iter().zip(values) {
            inputs.push(match value {
                Some(value) => self.lower_unit_argument(unit, port, value, &mut static_inputs),
                None => port.default.map(Signal::constant),
            });
        }
        let inputs: Vec<Signal> = inputs.into_iter().collect::<Option<_>>()?;
        self.builder.add_step(unit, &inputs, static_inputs, span).map(Wire::from_outputs)
    }

    /// A table or a clip is stored in `static_inputs`, and the operand of its port is the constant 0.
    fn lower_unit_argument(
        &mut self,
        unit: &UnitDeclaration,
        port: &UnitPort,
        value: &'tree Expression,
        static_inputs: &mut StaticInputs,
    ) -> Option<Signal> {
        match port.kind {
            PortKind::Table | PortKind::Curve => static_inputs.table = Some(self.lower_table(value, port.kind)?),
            PortKind::Clip => static_inputs.clip = Some(self.lower_clip(value)?),
            kind => return self.lower_input(value, kind, &format!("the port `{}` of `{}`", port.name, unit.name)),
        }
        Some(Signal::constant(0.0))
    }

    fn lower_table(&mut self, value: &'tree Expression, kind: PortKind) -> Option<Arc<Table>> {
        let Wire::Table(table) = self.lower_expression(value)? else {
            return self.builder.report_error(value.span, "expected a table, such as `[[0, 100], [1, 800]]`");
        };
        let row_count = table.rows().len();
        if row_count > MAX_TABLE_ROW_COUNT {
            let message = format!("a table in a patch may have at most {MAX_TABLE_ROW_COUNT} rows, got {row_count}");
            return self.builder.report_error(value.span, message);
        }
        let is_curve = table.columns > 1 && table.rows().is_sorted_by(|previous, next| previous[0] < next[0]);
        if kind == PortKind::Curve && !is_curve {
            let message = "a curve requires at least two columns, and its first column must be strictly increasing";
            return self.builder.report_error(value.span, message);
        }
        Some(table)
    }

    fn lower_clip(&mut self, value: &'tree Expression) -> Option<Arc<Clip>> {
        let Wire::Clip(clip) = self.lower_expression(value)? else {
            return self.builder.report_error(value.span, "expected an audio file, such as `\"hall.wav\"`");
        };
        let max_frame_count = MAX_CLIP_SECONDS * clip.sample_rate().min(MAX_CLIP_SAMPLE_RATE) as usize;
        if clip.frame_count() > max_frame_count {
            let message = format!(
                "an audio file in a patch may last at most {MAX_CLIP_SECONDS} s, or less above {} kHz: \
                 expected at most {max_frame_count} frames, got {}",
                MAX_CLIP_SAMPLE_RATE / 1000,
                clip.frame_count()
            );
            return self.builder.report_error(value.span, message);
        }
        Some(clip)
    }

    /// Appends the steps of the patch `name`, with `arguments` bound to its input ports.
    fn inline_patch(&mut self, name: &str, name_span: Span, arguments: &'tree [Argument], span: Span) -> Option<Wire> {
        let (file, tree) = match self.builder.resolver.resolve_patch(name, name_span, &mut self.builder.diagnostics) {
            Ok(parsed) => parsed?,
            Err(patch_names) => {
                let candidates = self.iter_units().map(|unit| unit.name).chain(patch_names.iter().map(String::as_str));
                let help = format_suggestion(name, candidates);
                let error = Diagnostic::error(name_span, format!("unknown unit or patch `{name}`"));
                return self.builder.report(error.maybe_help(help));
            }
        };
        if self.builder.inline_stack.contains(&file) {
            return self.builder.report_error(name_span, format!("the patch `{name}` includes itself"));
        }
        if self.builder.inline_stack.len() == MAX_PATCH_DEPTH {
            let message = format!("patches may be nested at most {MAX_PATCH_DEPTH} levels deep");
            return self.builder.report_error(name_span, message);
        }
        let (_, members) = find_patch(file, &tree, &mut self.builder.diagnostics)?;
        self.builder.lowered_node_count += members.len();

        let ports = Scope::new(self.builder, &tree, members).check_input_ports();
        let ports: Vec<_> = ports.into_iter().collect::<Result<_, _>>().ok()?;
        for argument_span in arguments.iter().filter_map(Argument::possible_name) {
            self.record_symbols(argument_span, |_| ports.iter().map(SymbolInfo::from).collect());
        }
        let names: Vec<_> = ports.iter().map(|port| (port.name.text.as_str(), port.kind == PortKind::Float)).collect();
        let values = self.match_ports(name, &names, arguments, span)?;
        let mut inputs = Vec::new();
        for (port, value) in ports.iter().zip(values) {
            let signal = match value {
                Some(value) => {
                    self.lower_input(value, port.kind, &format!("the port `{}` of `{name}`", port.name.text))
                }
                None => Some(Signal::constant(port.default)),
            };
            inputs.push(signal.and_then(|signal| self.builder.clamp_signal(signal, port.range, span)));
        }

        self.builder.inline_stack.push(file);
        let mut nested_scope = Scope::new(self.builder, &tree, members);
        for (port, signal) in ports.iter().zip(inputs) {
            nested_scope.bind_signal(port.name, signal);
        }
        nested_scope.lower_assignments();
        let outputs = nested_scope.lower_outputs();
        self.builder.inline_stack.pop();
        outputs.map(Wire::from_outputs)
    }
}
