//! Checks a patch's interface: its settings, input ports and output ports.

use std::sync::Arc;

use hearken_core::text::suggestions::format_suggestion;
use hearken_script::ir::plan::{MAX_VOICES, Operand, Port};
use hearken_script::ir::types::{EnumType, Type};
use hearken_script::ir::unit::PortKind;
use hearken_syntax::ast::{Expression, ExpressionKind, Name, PatchItem, Storage, Variable};
use hearken_syntax::diagnostic::Diagnostic;
use hearken_syntax::source::Span;
use heck::ToUpperCamelCase;

use super::scope::{Scope, iter_enums};
use super::signal::{NamedSignals, Signal};
use crate::completion::{SymbolInfo, SymbolKind};

/// The name of an effect's side-chain input, which carries a signal other than the one that the effect processes.
const SIDE_CHAIN_PORT: &str = "side_chain";

// The reasons why a valid patch cannot be a source or a filter, and can only be nested in another patch.
const UNSUPPORTED_PORT_TYPE: &str =
    "a source or a filter supports only audio, numeric, trigger and midi inputs, and audio and float outputs";
const UNSUPPORTED_CHANNEL_COUNT: &str = "a source or a filter requires one `output audio`, or two for stereo, \
                                         and a filter also requires one or two `input audio` ports";
const UNSUPPORTED_FILTER_INPUT: &str = "a filter cannot have `trigger` or `midi` inputs";

/// A checked `input` declaration.
pub struct InputPort<'tree> {
    pub name: &'tree Name,
    pub kind: PortKind,
    /// The parameter type of the port's setter in scripts.
    script_type: Type,
    pub default: f32,
    pub range: [f32; 2],
}

impl From<&InputPort<'_>> for SymbolInfo {
    fn from(port: &InputPort<'_>) -> Self {
        Self::new(&port.name.text, SymbolKind::Port, format!("{} {}", port.kind, port.name.text))
            .with_declaration_span(port.name.span)
    }
}

/// A type that a port declaration can name.
struct PortType {
    name: String,
    kind: PortKind,
    script_type: Type,
}

impl<'tree> Scope<'tree, '_, '_> {
    /// Lowers the patch whose ports become those of the plan.
    pub fn lower_top_level_patch(&mut self, patch_name: &Name) {
        for member in self.members {
            if let PatchItem::Setting(name, value) = member {
                self.builder.plan.voices = self.check_voices_setting(name, value);
            }
        }
        for port in self.check_input_ports() {
            match port {
                Ok(port) => {
                    let name = port.name;
                    let signal = self.add_plan_input(port);
                    self.bind_signal(name, signal);
                }
                Err(name) => self.bind_signal(name, None),
            }
        }
        self.lower_assignments();
        let outputs = self.lower_outputs();
        self.report_unused_wires();

        // A completion query that no expression has answered gets every name of the patch.
        let patch_span = Span { end: u32::MAX, ..patch_name.span };
        if self.builder.resolver.get_completion_symbols(patch_span).is_some_and(|symbols| symbols.is_empty()) {
            self.record_symbols(patch_span, Self::list_symbols);
        }
        if let Some(outputs) = outputs {
            self.add_plan_outputs(&outputs);
            if !self.tree.is_partial && !self.builder.has_errors() {
                self.check_interface(patch_name, &outputs);
            }
        }
    }

    fn add_plan_outputs(&mut self, outputs: &[(String, Signal)]) {
        let plan = &mut self.builder.plan;
        for (name, signal) in outputs {
            match signal.kind {
                PortKind::Audio => plan.outputs.push(signal.operand),
                PortKind::Float => plan.control_outputs.push((name.clone(), signal.operand)),
                _ => plan.unplayable_reason = Some(UNSUPPORTED_PORT_TYPE),
            }
        }
        let has_only_side_chain = plan.side_chain.is_some() && plan.inputs.is_empty();
        if plan.inputs.len() > 2 || !(1..=2).contains(&plan.outputs.len()) || has_only_side_chain {
            plan.unplayable_reason = Some(UNSUPPORTED_CHANNEL_COUNT);
        }
    }

    /// Checks that the patch's ports are consistent with its `voices` setting.
    fn check_interface(&mut self, patch_name: &Name, outputs: &[(String, Signal)]) {
        let plan = &mut self.builder.plan;
        let is_effect = !plan.inputs.is_empty();
        let is_polyphonic = plan.voices.is_some();
        let has_note_input = plan.ports.iter().any(|port| port.kind != PortKind::Float);
        let message = if outputs.is_empty() {
            "a patch requires an output, such as `output audio out;`"
        } else if is_polyphonic && is_effect {
            "an effect cannot have `voices`"
        } else if is_polyphonic && !has_note_input {
            "a patch with `voices` requires a `midi` or `trigger` input to start them"
        } else {
            if is_effect && has_note_input {
                plan.unplayable_reason = Some(UNSUPPORTED_FILTER_INPUT);
            }
            return;
        };
        self.builder.report_error::<()>(patch_name.span, message);
    }

    /// Returns the voice count of a setting. `voices` is the only setting.
    fn check_voices_setting(&mut self, name: &Name, value: &Expression) -> Option<u32> {
        if name.text != "voices" {
            let error = Diagnostic::error(name.span, format!("unknown setting `{}`", name.text));
            return self.builder.report(error.maybe_help(format_suggestion(&name.text, ["voices"])));
        }
        match value.kind {
            ExpressionKind::Integer(count) if (1..=i64::from(MAX_VOICES)).contains(&count) => Some(count as u32),
            _ => self.builder.report_error(value.span, format!("`voices` must be an integer from 1 to {MAX_VOICES}")),
        }
    }

    /// Returns the signal types, the data types of all units, and for an input the script types that map to `float`.
    fn list_port_types(&self, is_input: bool) -> Vec<PortType> {
        let unit_port_kinds =
            self.iter_units().flat_map(|unit| unit.inputs.iter().chain(unit.outputs)).map(|port| port.kind);
        let mut types: Vec<PortType> = [PortKind::Audio, PortKind::Float, PortKind::Trigger, PortKind::Midi]
            .into_iter()
            .chain(unit_port_kinds.filter(|kind| matches!(kind, PortKind::Data(_))))
            .map(|kind| PortType { name: kind.to_string(), kind, script_type: Type::Float })
            .collect();
        if is_input {
            let enum_types = iter_enums(self.tree).map(|(name, variants)| {
                let variants = variants.iter().map(|variant| variant.text.clone()).collect();
                Type::Enum(Arc::new(EnumType { name: name.text.clone(), variants }))
            });
            for script_type in [Type::Duration, Type::Decibels].into_iter().chain(enum_types) {
                types.push(PortType { name: script_type.to_string(), kind: PortKind::Float, script_type });
            }
        }
        types
    }

    /// Returns the signal type of a port declaration, and the corresponding type in scripts.
    fn check_port_type(&mut self, port: &Variable, is_input: bool) -> Option<(PortKind, Type)> {
        let type_name = &port.ty.name;
        let types = self.list_port_types(is_input);
        self.record_symbols(type_name.span, |_| {
            types.iter().map(|ty| SymbolInfo::new(&ty.name, SymbolKind::Type, &ty.name)).collect()
        });
        let Some(port_type) = types.iter().find(|ty| ty.name == type_name.text) else {
            let error = Diagnostic::error(type_name.span, format!("unknown port type `{}`", type_name.text));
            let help = format_suggestion(&type_name.text, types.iter().map(|ty| ty.name.as_str()));
            return self.builder.report(error.maybe_help(help));
        };
        let has_default_or_range = port.value.is_some() || port.range.is_some();
        let is_float_input = is_input && port_type.kind == PortKind::Float;
        let has_modifiers = port.storage != Storage::Plain
            || !port.dimensions.is_empty()
            || port.route.is_some()
            || port.ty.argument.is_some();
        if has_modifiers || (has_default_or_range && !is_float_input) {
            let message =
                "a port declaration has only a type and a name; a `float` input may add a default and a range";
            return self.builder.report_error(port.name.span, message);
        }
        Some((port_type.kind, port_type.script_type.clone()))
    }

    /// Checks each input port. The result for a port that has an error is its name.
    pub fn check_input_ports(&mut self) -> Vec<Result<InputPort<'tree>, &'tree Name>> {
        let mut ports = Vec::new();
        for member in self.members {
            if let PatchItem::Input(port) = member {
                ports.push(self.check_input_port(port).ok_or(&port.name));
            }
        }
        ports
    }

    fn check_input_port(&mut self, port: &'tree Variable) -> Option<InputPort<'tree>> {
        let (kind, script_type) = self.check_port_type(port, true)?;
        let [min, max] = match (&port.range, &script_type) {
            (Some([min, max]), _) => [self.evaluate_constant(min)?, self.evaluate_constant(max)?],
            (None, Type::Enum(definition)) => [0.0, definition.variants.len() as f32 - 1.0],
            (None, Type::Decibels) => [0.0, f32::MAX],
            (None, _) => [f32::MIN, f32::MAX],
        };
        let default = match &port.value {
            Some(value) => self.evaluate_constant(value)?,
            None => {
                // A `decibels` port holds a linear gain, so 0 dB is 1.
                let neutral_value: f32 = if script_type == Type::Decibels { 1.0 } else { 0.0 };
                neutral_value.max(min).min(max)
            }
        };
        if !(min..=max).contains(&default) {
            let message = format!("the default of `{}` must be within its range `[min, max]`", port.name.text);
            return self.builder.report_error(port.name.span, message);
        }
        Some(InputPort { name: &port.name, kind, script_type, default, range: [min, max] })
    }

    /// Allocates storage for an input of the top-level patch, and adds the input to the plan.
    fn add_plan_input(&mut self, port: InputPort<'_>) -> Option<Signal> {
        let InputPort { name, kind, script_type, default, range } = port;
        let operand = self.builder.allocate_operand(kind);
        let plan = &mut self.builder.plan;

        let method_suffix = name.text.to_upper_camel_case();
        let is_colliding = |other: &&Port| other.name != name.text && other.name.to_upper_camel_case() == method_suffix;
        if let Some(other) = plan.ports.iter().find(is_colliding) {
            let message =
                format!("the ports `{}` and `{}` have the same method name in scripts", name.text, other.name);
            return self.builder.report_error(name.span, message);
        }
        if kind == PortKind::Midi && plan.find_port(kind).is_some() {
            return self.builder.report_error(name.span, "a patch may have at most one `midi` input");
        }
        match operand {
            Operand::Register(register) => {
                let name = name.text.clone();
                plan.ports.push(Port { name, kind, ty: script_type, default, range, register, controller: None });
                return Some(Signal { kind, operand, is_setup_rate: true, bounds: range });
            }
            Operand::Buffer(buffer) if name.text == SIDE_CHAIN_PORT => plan.side_chain = Some(buffer),
            Operand::Buffer(buffer) => plan.inputs.push(buffer),
            _ => plan.unplayable_reason = Some(UNSUPPORTED_PORT_TYPE),
        }
        Some(Signal::unbounded(kind, operand))
    }

    /// Returns the signal of each output port, or `None` after reporting the errors of all of them.
    pub fn lower_outputs(&mut self) -> Option<NamedSignals> {
        let mut outputs = Vec::new();
        for member in self.members {
            if let PatchItem::Output(port) = member {
                outputs.push(self.lower_output(port).map(|signal| (port.name.text.clone(), signal)));
            }
        }
        outputs.into_iter().collect()
    }

    fn lower_output(&mut self, port: &Variable) -> Option<Signal> {
        let (kind, _) = self.check_port_type(port, false)?;
        let name = &port.name.text;
        let Some(span) = self.find_definition_span(name) else {
            // The assignment may be in text that the parser skipped.
            if self.tree.is_partial {
                return None;
            }
            let error = Diagnostic::error(port.name.span, format!("the output `{name}` is never assigned"));
            return self.builder.report(error.help(format!("write `{name} = …;`")));
        };
        let wire = self.resolve_name(name, None, span)?;
        let target_label = format!("the output `{name}`");
        let signal = self.builder.check_connection(&wire, "the assigned value", span, kind, &target_label)?;
        Some(Signal { kind, ..signal })
    }
}
