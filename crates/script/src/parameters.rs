//! The named parameters of a script that a tool can display and set.

use std::collections::HashMap;

use hearken_core::decibels::Decibels;
use hearken_core::time::Duration;

use crate::ir::declarations::Parameter;
use crate::ir::object::{Asset, ObjectProgram, SharedVariable};
use crate::ir::types::{Slots, Type, Value};
use crate::ir::unit::PortKind;
use crate::library::Script;

/// The range that a tool shows for a gain with no declared range, in decibels.
const FADER_RANGE_DB: [f64; 2] = [-60.0, 12.0];

/// A named parameter of a script: a number, a boolean or an enum.
#[derive(Clone, Debug, PartialEq)]
#[doc(alias = "Parameter")]
pub struct Dial {
    /// The name, such as `speed`, `boots.surface`, `channel boots.pan` or `bus Hall.gain`.
    pub name: String,
    /// The kind of declaration that the parameter comes from.
    pub kind: DialKind,
    /// The initial value, which also gives the type.
    pub initial: Value,
    /// The minimum and the maximum, if the parameter has a range. The range of a duration is in seconds.
    pub range: Option<[f64; 2]>,
    /// The names of the values of an enum. The list is empty for any other type.
    pub choices: Vec<String>,
    /// The script type.
    #[doc(hidden)]
    pub ty: Type,
    /// Where the value is stored.
    #[doc(hidden)]
    pub address: ParameterAddress,
}

/// The parameter kind: the kind of declaration that a [`Dial`] comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(alias = "ParameterKind")]
pub enum DialKind {
    /// An argument of an event.
    Argument,
    /// A shared variable.
    Shared,
    /// A member variable of the object.
    Variable,
    /// An input of a source or a filter.
    Port,
    /// A read-only output of a source or a filter.
    #[doc(alias = "Output")]
    Reading,
    /// The gain or the pan of a channel.
    Channel,
    /// A parameter of a bus.
    Bus,
}

/// Where a parameter is stored, as indices into its program. The mixer stores its parameters as `f32`, like ports.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ParameterAddress {
    /// An argument of an event, which has no storage.
    EventArgument,
    /// The shared variable with this index.
    Shared(usize),
    /// A member variable.
    Memory {
        /// The index of the first memory slot.
        address: usize,
        /// The size of the variable, in slots.
        slot_count: usize,
    },
    /// An input of a patch.
    Port {
        /// The index of the source or the filter.
        source: usize,
        /// The index of the port in the plan.
        port: usize,
    },
    /// A `float` output of a patch.
    ControlOutput {
        /// The index of the source or the filter.
        source: usize,
        /// The index of the control output in the plan.
        output: usize,
    },
    /// The gain of the channel with this index.
    Gain(usize),
    /// The pan of the channel with this index.
    Pan(usize),
    /// A parameter of a bus.
    BusParameter {
        /// The index of the bus.
        bus: usize,
        /// The index of the parameter in the bus.
        parameter: usize,
    },
}

impl ParameterAddress {
    fn kind(self) -> DialKind {
        match self {
            Self::EventArgument => DialKind::Argument,
            Self::Shared(_) => DialKind::Shared,
            Self::Memory { .. } => DialKind::Variable,
            Self::Port { .. } => DialKind::Port,
            Self::ControlOutput { .. } => DialKind::Reading,
            Self::Gain(_) | Self::Pan(_) => DialKind::Channel,
            Self::BusParameter { .. } => DialKind::Bus,
        }
    }
}

/// Converts `number` through its shortest decimal form, so that `0.1_f32` becomes `0.1_f64`.
fn widen_as_decimal(number: f32) -> f64 {
    number.to_string().parse().unwrap_or(0.0)
}

/// Returns the name of each source or channel in `items`. Elements of an array are named `name[index]`.
pub fn indexed_names<T>(items: &[T], get_name: fn(&T) -> &String) -> impl Iterator<Item = String> {
    let mut lengths = HashMap::<&String, usize>::new();
    let mut indices = Vec::with_capacity(items.len());
    for item in items {
        let length = lengths.entry(get_name(item)).or_default();
        indices.push(*length);
        *length += 1;
    }
    let names = items.iter().map(get_name).zip(indices);
    names.map(move |(name, index)| if lengths[name] == 1 { name.clone() } else { format!("{name}[{index}]") })
}

/// Converts the `f32` of a port or a bus parameter to a script value of type `ty`.
pub fn decode_parameter_value(ty: &Type, number: f32) -> Value {
    match ty {
        Type::Enum(_) => ty.decode(&[number as u64], &[]),
        Type::Duration => Duration::seconds(widen_as_decimal(number)).into(),
        Type::Decibels => Decibels(Decibels::from_gain(number.into()).0.max(Decibels::SILENCE.0)).into(),
        _ => widen_as_decimal(number).into(),
    }
}

impl Dial {
    fn new(name: String, ty: &Type, address: ParameterAddress, initial: Value, range: Option<[f64; 2]>) -> Self {
        let choices = if let Type::Enum(definition) = ty { definition.variants.clone() } else { Vec::new() };
        Self { name, kind: address.kind(), initial, range, choices, ty: ty.clone(), address }
    }

    /// Describes a parameter whose initial value and range are stored as `f32`.
    fn from_encoded(name: String, ty: &Type, address: ParameterAddress, initial: f32, [min, max]: [f32; 2]) -> Self {
        let decode_number = |number| decode_parameter_value(ty, number).number();
        let range = if *ty == Type::Decibels && min == 0.0 && max >= 1000.0 {
            // These linear gains are the range of a gain that declares none.
            Some(FADER_RANGE_DB)
        } else if max < f32::MAX {
            decode_number(min).zip(decode_number(max)).map(Into::into)
        } else {
            None
        };
        Self::new(name, ty, address, decode_parameter_value(ty, initial), range)
    }

    fn from_shared_variable(index: usize, variable: &SharedVariable) -> Self {
        let decode = |slot| variable.ty.decode(&[slot], &[]);
        let range = variable.range.and_then(|[min, max]| Some([decode(min).number()?, decode(max).number()?]));
        Self::new(variable.name.clone(), &variable.ty, ParameterAddress::Shared(index), decode(variable.initial), range)
    }

    fn from_event_parameter(Parameter { name, ty, default }: &Parameter) -> Self {
        // A count or a duration of 0 would make most events do nothing.
        let placeholder: Slots = match ty {
            Type::Integer => [1, 0],
            Type::Float | Type::Duration => [1_f64.to_bits(), 0],
            _ => [0; 2],
        };
        let initial = ty.decode(&default.unwrap_or(placeholder), &[]);
        Self::new(name.clone(), ty, ParameterAddress::EventArgument, initial, None)
    }
}

impl Script {
    /// Returns the name and the parameters of each event that the game may start.
    pub fn events(&self) -> Vec<(String, Vec<Dial>)> {
        let events = self.program().functions.iter().filter(|function| function.is_public());
        events
            .map(|event| (event.name.clone(), event.parameters.iter().map(Dial::from_event_parameter).collect()))
            .collect()
    }

    /// Returns the parameters of the script: its variables, the ports of its patches, and the parameters of its
    /// channels and buses.
    #[doc(alias = "parameters")]
    pub fn dials(&self) -> Vec<Dial> {
        let mut parameters = Vec::new();
        collect_variables(self.program(), &mut parameters);
        collect_patch_ports(self.program(), &mut parameters);
        collect_mix_parameters(self.program(), &mut parameters);
        parameters
    }
}

fn collect_variables(program: &ObjectProgram, parameters: &mut Vec<Dial>) {
    for (index, variable) in program.shared.iter().enumerate() {
        parameters.push(Dial::from_shared_variable(index, variable));
    }
    for field in program.fields.iter().filter(|field| field.is_writable && field.ty.is_plain()) {
        let start = field.address as usize;
        let slot_count = field.ty.slot_count() as usize;
        let initial = field.ty.decode(program.memory.get(start..start + slot_count).unwrap_or_default(), &[]);
        let address = ParameterAddress::Memory { address: start, slot_count };
        parameters.push(Dial::new(field.name.clone(), &field.ty, address, initial, None));
    }
}

fn collect_patch_ports(program: &ObjectProgram, parameters: &mut Vec<Dial>) {
    let source_names = indexed_names(&program.sources, |source| &source.name);
    for (source, (declaration, source_name)) in program.sources.iter().zip(source_names).enumerate() {
        let Asset::Patch(plan_index) = declaration.asset else { continue };
        let plan = &program.plans[usize::from(plan_index)];
        for (index, port) in plan.ports.iter().enumerate().filter(|(_, port)| port.kind == PortKind::Float) {
            let name = format!("{source_name}.{}", port.name);
            let address = ParameterAddress::Port { source, port: index };
            parameters.push(Dial::from_encoded(name, &port.ty, address, port.default, port.range));
        }
        for (output, (output_name, _)) in plan.control_outputs.iter().enumerate() {
            let address = ParameterAddress::ControlOutput { source, output };
            parameters.push(Dial::new(format!("{source_name}.{output_name}"), &Type::Float, address, 0.0.into(), None));
        }
    }
}

fn collect_mix_parameters(program: &ObjectProgram, parameters: &mut Vec<Dial>) {
    for (index, channel_name) in indexed_names(&program.channels, |channel| &channel.name).enumerate() {
        let name = format!("channel {channel_name}.gain");
        let address = ParameterAddress::Gain(index);
        parameters.push(Dial::new(name, &Type::Decibels, address, Decibels(0.0).into(), Some(FADER_RANGE_DB)));
        let name = format!("channel {channel_name}.pan");
        parameters.push(Dial::from_encoded(name, &Type::Float, ParameterAddress::Pan(index), 0.0, [-1.0, 1.0]));
    }
    for (bus_index, bus) in program.buses.iter().enumerate() {
        for (index, parameter) in bus.parameters.iter().enumerate() {
            let name = format!("bus {}.{}", bus.name, parameter.name);
            let address = ParameterAddress::BusParameter { bus: bus_index, parameter: index };
            parameters.push(Dial::from_encoded(name, &parameter.ty, address, parameter.value, parameter.range));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::mix::{Bus, MASTER};
    use crate::ir::object::ChannelSlot;
    use crate::library::Library;

    #[test]
    fn parameter_values_decode_to_script_units() {
        assert_eq!(decode_parameter_value(&Type::Float, 0.1), Value::Float(0.1));
        assert_eq!(decode_parameter_value(&Type::Decibels, 10.0), Decibels(20.0).into());
        assert_eq!(decode_parameter_value(&Type::Decibels, 0.0), Decibels::SILENCE.into());
    }

    #[test]
    fn mix_parameters_have_indexed_names_and_ranges() {
        let channels = ["step", "step"].map(|name| ChannelSlot { name: name.to_owned(), bus: 0, starts_playing: true });
        let program =
            ObjectProgram { channels: channels.into(), buses: vec![Bus::new(MASTER, 0)], ..Default::default() };
        let parameters = Script::link(program, &Library::empty(), "a.gaf".as_ref(), None).dials();
        let actual: Vec<_> = parameters.iter().map(|parameter| (parameter.name.as_str(), parameter.range)).collect();
        let expected = [
            ("channel step[0].gain", Some([-60.0, 12.0])),
            ("channel step[0].pan", Some([-1.0, 1.0])),
            ("channel step[1].gain", Some([-60.0, 12.0])),
            ("channel step[1].pan", Some([-1.0, 1.0])),
            ("bus Master.gain", Some([-60.0, 12.0])),
        ];
        assert_eq!(actual, expected);
    }
}
