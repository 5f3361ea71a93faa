//! Buses and snapshots: calls of their methods, and their bodies, which are calls that are evaluated at compile time.

use hearken_core::text::suggestions::format_suggestion;
use hearken_script::ir::built_in::mix;
use hearken_script::ir::declarations::{Action, BusCall, HostCall, Signature};
use hearken_script::ir::mix::{
    BusParameter, BusParameterTarget, Ducking, MASTER, MAX_FILTER_COUNT, Snapshot, Steal, encode_parameter_value,
};
use hearken_script::ir::object::Asset;
use hearken_script::ir::types::{Slots, Type};
use hearken_syntax::ast::{Argument, Expression, ExpressionKind, Item, Name, Statement, StatementKind, Variable};
use hearken_syntax::diagnostic::Diagnostic;
use hearken_syntax::source::Span;

use super::Checker;
use super::completion::describe_signatures;
use super::items::ItemScope;
use super::scopes::Resolution;
use super::sounds::{MASTER_BUS_INDEX, SoundKind};
use crate::script::hir::{Node, TypedExpression};

/// The range of a ducker's attack and release in seconds, and of its threshold as a linear gain.
const DUCKING_RANGE: [f32; 2] = [0.0, 1000.0];

/// The bus or the snapshot whose body is being checked.
#[derive(Clone, Copy)]
enum Section {
    Bus(u16),
    Snapshot(u16),
}

/// Why a statement in the body of a bus or a snapshot is invalid.
#[derive(Debug, thiserror::Error)]
enum SettingError {
    #[error("a body can set only gains, sends and the ports of effects, and for a bus its ducking and voice limit")]
    UnsupportedStatement,
    #[error("the body of a bus can set only that bus, and the body of a snapshot can set only buses")]
    WrongReceiver,
    #[error("expected an effect declaration such as `filter room = \"Reverb\";`")]
    MalformedFilter,
    #[error("a bus may have at most {MAX_FILTER_COUNT} effects")]
    TooManyFilters,
    #[error("the bus already has an effect named `{0}`")]
    DuplicateFilter(String),
    #[error("the bus already has the parameter `{0}`")]
    DuplicateParameter(String),
    #[error("a snapshot can set the send to `{0}` only if the body of the sending bus declares that send")]
    UndeclaredSend(String),
    #[error("cannot send to `{0}`: a bus can send only to a bus that is declared above it")]
    SendToLaterBus(String),
    #[error("a bus cannot duck under itself")]
    SelfDucking,
    #[error("`voices` must be from 0 to {max}, got {0}", max = u32::MAX)]
    VoiceLimitOutOfRange(i64),
    #[error("expected a finite number")]
    NotFinite,
}

impl Checker<'_> {
    /// Declares the name of a bus or a snapshot that has a body.
    pub fn declare_section(&mut self, header: &Variable, scope: ItemScope) {
        let name = &header.name;
        let has_only_name = header.value.is_none() && header.route.is_none() && header.dimensions.is_empty();
        let is_simple = has_only_name && scope == ItemScope::File;
        match header.ty.name.text.as_str() {
            "bus" if name.text == MASTER && is_simple => {}
            "bus" => self.declare_sound(SoundKind::Bus, header, scope),
            "snapshot" if is_simple => {
                if let Some(index) = self.check_next_index(self.program.snapshots.len(), "snapshots", name.span) {
                    self.program.snapshots.push(Snapshot { name: name.text.clone(), settings: Vec::new() });
                    self.define_symbol(name, Resolution::Snapshot(index));
                }
            }
            "snapshot" => {
                let message = "a snapshot has only a name and a body, and must be outside the `soundobject`";
                self.report_error(name.span, message);
            }
            _ => {
                let message = "only a `bus` or a `snapshot` can have a body; an event or a function requires `()`";
                self.report_error(header.ty.name.span, message);
            }
        }
    }

    /// Checks the bodies of buses before those of snapshots, which refer to the parameters that buses declare.
    pub fn check_section_bodies(&mut self, items: &[&Item]) {
        for keyword in ["bus", "snapshot"] {
            for item in items {
                if let Item::Section { declaration, body } = item
                    && declaration.ty.name.text == keyword
                {
                    self.check_section_body(&declaration.name, body);
                }
            }
        }
    }

    fn check_section_body(&mut self, name: &Name, body: &[Statement]) {
        let section = match self.find_mix_symbol(&name.text) {
            Some(Resolution::Bus(index)) => {
                if std::mem::replace(&mut self.program.buses[usize::from(index)].has_body, true) {
                    self.report_error(name.span, format!("the bus `{}` already has a body", name.text));
                }
                Section::Bus(index)
            }
            Some(Resolution::Snapshot(index)) => Section::Snapshot(index),
            _ => return,
        };
        for statement in body {
            if let Err(error) = self.check_section_statement(section, statement) {
                self.report_error(statement.span, error.to_string());
            }
        }
    }

    /// An error inside an expression is reported at that expression, and is not returned.
    fn check_section_statement(&mut self, section: Section, statement: &Statement) -> Result<(), SettingError> {
        let current_bus = if let Section::Bus(index) = section { Some(index) } else { None };
        match (&statement.kind, current_bus) {
            (StatementKind::Variable(filter), Some(bus_index)) if filter.ty.name.text == "filter" => {
                self.add_bus_filter(bus_index, filter)
            }
            (StatementKind::Evaluate(Expression { kind: ExpressionKind::Call(callee, arguments), .. }), _) => {
                let Some((call, values)) = self.evaluate_setting_call(callee, arguments, current_bus, statement.span)
                else {
                    return Ok(());
                };
                match (call, section) {
                    (HostCall::Bus(receiver, call), Section::Bus(index)) if receiver == index => {
                        self.apply_bus_setting(index, call, &values)
                    }
                    (HostCall::Bus(receiver, call), Section::Snapshot(index)) => {
                        self.add_snapshot_setting(index, receiver, call, &values)
                    }
                    _ => Err(SettingError::WrongReceiver),
                }
            }
            (StatementKind::Error, _) => Ok(()),
            _ => Err(SettingError::UnsupportedStatement),
        }
    }

    /// Appends an effect to a bus, with a bus parameter for each of the effect's ports.
    fn add_bus_filter(&mut self, bus_index: u16, filter: &Variable) -> Result<(), SettingError> {
        let value = match &filter.value {
            Some(value) if filter.dimensions.is_empty() && filter.route.is_none() => value,
            _ => return Err(SettingError::MalformedFilter),
        };
        let asset =
            self.evaluate_string(value).and_then(|patch_name| self.resolve_asset(&patch_name, value.span, true));
        let Some(Asset::Patch(plan_index)) = asset else { return Ok(()) };
        let bus = &mut self.program.buses[usize::from(bus_index)];
        let name = &filter.name.text;
        if bus.filters.len() == MAX_FILTER_COUNT {
            return Err(SettingError::TooManyFilters);
        }
        if bus.filters.iter().any(|(existing, _)| existing == name) {
            return Err(SettingError::DuplicateFilter(name.clone()));
        }
        let filter_index = bus.filters.len() as u16;
        for (port_index, port) in (0..).zip(&self.program.plans[usize::from(plan_index)].ports) {
            bus.parameters.push(BusParameter {
                name: format!("{name}.{}", port.name),
                target: BusParameterTarget::Port { filter: filter_index, port: port_index },
                ty: port.ty.clone(),
                range: port.range,
                value: port.default,
            });
        }
        bus.filters.push((name.clone(), plan_index));
        Ok(())
    }

    /// Returns the method that a statement in a body calls, and the constant value of each of its parameters.
    fn evaluate_setting_call(
        &mut self,
        callee: &Expression,
        arguments: &[Argument],
        current_bus: Option<u16>,
        span: Span,
    ) -> Option<(HostCall, Vec<Slots>)> {
        let (methods, name) = match (&callee.kind, current_bus) {
            (ExpressionKind::Name(text), Some(bus_index)) => {
                (mix::bus_methods(&self.program.buses, bus_index), Name { text: text.clone(), span: callee.span })
            }
            (ExpressionKind::Member(owner, name), _)
                if let Some(methods) = self.find_mix_methods(owner, current_bus) =>
            {
                (methods, Name::clone(name))
            }
            _ => {
                let message = "expected a method of a bus or of one of its effects, such as `Sfx.SetGain`";
                self.report_error(callee.span, message);
                return None;
            }
        };
        let Node::Call(Action::Host(call), values) = self.check_mix_call(&methods, &name, arguments, span)?.node else {
            return None;
        };
        let mut constants = Vec::new();
        for value in values {
            match value.as_constant() {
                Some(slots @ [_, beats]) if value.ty != Type::Duration || f64::from_bits(beats) == 0.0 => {
                    constants.push(slots);
                }
                _ => {
                    if value.ty != Type::Error {
                        let message = "this value must be known at compile time, so it cannot be in beats or samples";
                        self.report_error(value.span, message);
                    }
                    return None;
                }
            }
        }
        Some((call, constants))
    }

    /// Applies a call in the body of a bus to that bus's initial state. `values` is in the method's parameter order.
    fn apply_bus_setting(&mut self, bus_index: u16, call: BusCall, values: &[Slots]) -> Result<(), SettingError> {
        let (parameter_index, value) = match call {
            BusCall::SetParameter(index) => (usize::from(index), values[0]),
            BusCall::SendTo => {
                let (target_index, target_name) = self.decode_bus_argument(values[0]);
                if target_index >= bus_index {
                    return Err(SettingError::SendToLaterBus(target_name));
                }
                let target = BusParameterTarget::Send(target_index);
                (self.add_gain_parameter(bus_index, format!("send.{target_name}"), target), values[1])
            }
            BusCall::DuckUnder => {
                let (key_index, key_name) = self.decode_bus_argument(values[0]);
                if key_index == bus_index {
                    return Err(SettingError::SelfDucking);
                }
                let ducking = Ducking {
                    attack: encode_constant(&Type::Duration, DUCKING_RANGE, values[2])?,
                    release: encode_constant(&Type::Duration, DUCKING_RANGE, values[3])?,
                    threshold: encode_constant(&Type::Decibels, DUCKING_RANGE, values[4])?,
                };
                let target = BusParameterTarget::Duck(key_index, ducking);
                (self.add_gain_parameter(bus_index, format!("duck.{key_name}"), target), values[1])
            }
            BusCall::SetVoiceLimit => {
                let voice_count = values[0][0].cast_signed();
                let limit = u32::try_from(voice_count).map_err(|_| SettingError::VoiceLimitOutOfRange(voice_count))?;
                self.program.buses[usize::from(bus_index)].limit = Some((limit, Steal::from_slot(values[1][0])));
                return Ok(());
            }
            _ => return Err(SettingError::UnsupportedStatement),
        };
        let parameters = &mut self.program.buses[usize::from(bus_index)].parameters;
        let parameter = &parameters[parameter_index];
        let value = encode_constant(&parameter.ty, parameter.range, value)?;
        if parameters[..parameter_index].iter().any(|earlier| earlier.name == parameter.name) {
            return Err(SettingError::DuplicateParameter(parameter.name.clone()));
        }
        parameters[parameter_index].value = value;
        Ok(())
    }

    /// Records a call in the body of a snapshot as the target value of an existing bus parameter.
    fn add_snapshot_setting(
        &mut self,
        snapshot_index: u16,
        bus_index: u16,
        call: BusCall,
        values: &[Slots],
    ) -> Result<(), SettingError> {
        let bus = &self.program.buses[usize::from(bus_index)];
        let (parameter_index, value) = match call {
            BusCall::SetParameter(index) => (usize::from(index), values[0]),
            BusCall::SendTo => {
                let (target_index, target_name) = self.decode_bus_argument(values[0]);
                let index = bus.find_parameter(BusParameterTarget::Send(target_index));
                (index.ok_or(SettingError::UndeclaredSend(target_name))?, values[1])
            }
            _ => return Err(SettingError::UnsupportedStatement),
        };
        let parameter = &bus.parameters[parameter_index];
        let value = encode_constant(&parameter.ty, parameter.range, value)?;
        self.program.snapshots[usize::from(snapshot_index)].settings.push((bus_index.into(), parameter_index, value));
        Ok(())
    }

    /// Returns the index and the name of the bus that an argument refers to.
    fn decode_bus_argument(&self, [slot, _]: Slots) -> (u16, String) {
        let index = slot as u16;
        (index, self.program.buses.get(usize::from(index)).map_or_default(|bus| bus.name.clone()))
    }

    /// Appends a gain parameter to a bus, and returns its index.
    fn add_gain_parameter(&mut self, bus_index: u16, name: String, target: BusParameterTarget) -> usize {
        let parameters = &mut self.program.buses[usize::from(bus_index)].parameters;
        parameters.push(BusParameter::new_gain(name, target));
        parameters.len() - 1
    }

    /// Resolves `name` without counting a use. `Master` resolves even though it has no symbol.
    fn find_mix_symbol(&mut self, name: &str) -> Option<Resolution> {
        match self.symbols.find_symbol(name) {
            Some(symbol) => Some(symbol.resolution.clone()),
            None => (name == MASTER).then_some(Resolution::Bus(MASTER_BUS_INDEX)),
        }
    }

    /// Returns the methods of `owner`, if it names a bus, an effect of a bus, or a snapshot.
    ///
    /// In the body of `current_bus`, a bare name refers to an effect of that bus. An unknown effect is reported, and
    /// has no methods.
    pub fn find_mix_methods(&mut self, owner: &Expression, current_bus: Option<u16>) -> Option<Vec<Signature>> {
        let (bus_index, filter) = match (&owner.kind, current_bus) {
            (ExpressionKind::Name(text), Some(bus_index)) => (bus_index, Name { text: text.clone(), span: owner.span }),
            (ExpressionKind::Name(text), None) => {
                return match self.find_mix_symbol(text)? {
                    Resolution::Bus(index) => Some(mix::bus_methods(&self.program.buses, index)),
                    Resolution::Snapshot(index) => Some(mix::snapshot_methods(index)),
                    _ => None,
                };
            }
            (ExpressionKind::Member(bus, filter), _)
                if let ExpressionKind::Name(bus_name) = &bus.kind
                    && let Resolution::Bus(bus_index) = self.find_mix_symbol(bus_name)? =>
            {
                (bus_index, Name::clone(filter))
            }
            _ => return None,
        };
        let bus = &self.program.buses[usize::from(bus_index)];
        if let Some(filter_index) = bus.filters.iter().position(|(name, _)| *name == filter.text) {
            return Some(mix::filter_methods(&self.program.buses, bus_index, filter_index));
        }
        let help = format_suggestion(&filter.text, bus.filters.iter().map(|(name, _)| name.as_str()));
        let message = format!("the bus `{}` has no effect `{}`", bus.name, filter.text);
        self.report(Diagnostic::error(filter.span, message).maybe_help(help));
        Some(Vec::new())
    }

    /// Checks a call of the method `name`. Returns `None` if that is not one of `methods`.
    fn check_mix_call(
        &mut self,
        methods: &[Signature],
        name: &Name,
        arguments: &[Argument],
        span: Span,
    ) -> Option<TypedExpression> {
        self.record_symbols(name.span, |_| describe_signatures(methods));
        let Some(method) = methods.iter().find(|method| method.name == name.text) else {
            // An unknown effect has no methods, and has been reported.
            if !methods.is_empty() {
                let help = format_suggestion(&name.text, methods.iter().map(|method| method.name.as_str()));
                self.report(Diagnostic::error(name.span, format!("unknown method `{}`", name.text)).maybe_help(help));
            }
            return None;
        };
        Some(self.build_call(std::slice::from_ref(method), None, arguments, span))
    }

    /// Checks a call of a mix method in an event or a function, where `DuckUnder` is not allowed.
    pub fn check_run_time_mix_call(
        &mut self,
        methods: &[Signature],
        name: &Name,
        arguments: &[Argument],
        span: Span,
    ) -> Option<TypedExpression> {
        let call = self.check_mix_call(methods, name, arguments, span)?;
        if matches!(call.node, Node::Call(Action::Host(HostCall::Bus(_, BusCall::DuckUnder)), _)) {
            return Some(self.report_error(span, "`DuckUnder` is valid only in the body of the bus"));
        }
        Some(call)
    }
}

/// Converts a constant to a parameter value in `range`. The tempo is irrelevant, since beats have been rejected.
fn encode_constant(ty: &Type, range: [f32; 2], slots: Slots) -> Result<f32, SettingError> {
    encode_parameter_value(ty, range, &slots, 0.0).ok_or(SettingError::NotFinite)
}
