//! The methods of buses and snapshots, and the methods that route a channel.

use heck::ToUpperCamelCase;

use super::sound::{optional_duration, setter_parameters};
use crate::ir::declarations::{BusCall, ChannelCall, HostCall, Parameter, Signature};
use crate::ir::mix::{Bus, BusParameterTarget, Steal};
use crate::ir::types::Type;

fn bus_parameter(buses: &[Bus]) -> Parameter {
    Parameter::with_enum_type("bus", "bus", buses.iter().map(|bus| bus.name.as_str()))
}

fn gain_parameter(name: &str) -> Parameter {
    Parameter::new(name, Type::Decibels)
}

fn float_parameter(name: &str) -> Parameter {
    Parameter::new(name, Type::Float)
}

/// Returns the parameters of `SetVoiceLimit`.
pub(super) fn voice_limit_parameters(default: Steal) -> Vec<Parameter> {
    let steal = Parameter::with_enum_type("steal", "Steal", Steal::NAMED.map(|(name, _)| name));
    vec![Parameter::new("voices", Type::Integer), Parameter { default: Some([default as u64, 0]), ..steal }]
}

/// Returns the methods of the bus with index `bus` in `buses`.
pub fn bus_methods(buses: &[Bus], bus: u16) -> Vec<Signature> {
    let method = |name, doc, parameters, call| Signature::host(name, doc, parameters, HostCall::Bus(bus, call));
    let time = |name, seconds| Parameter::new(name, Type::Duration).with_default(seconds);
    vec![
        method(
            "SetGain",
            "Sets the bus's base gain, from which snapshots blend.",
            vec![gain_parameter("gain"), optional_duration("glide")],
            BusCall::SetParameter(0),
        ),
        method(
            "SendTo",
            "Sets a post-fader send to `bus`, which must be declared earlier. Scripts and snapshots can change the \
             sends that the bus's body declares.",
            vec![bus_parameter(buses), gain_parameter("gain"), optional_duration("glide")],
            BusCall::SendTo,
        ),
        method(
            "DuckUnder",
            "Attenuates this bus by `depth` while the peak level of `bus` exceeds `threshold`. Allowed only in the \
             body of a bus.",
            vec![
                bus_parameter(buses),
                gain_parameter("depth"),
                time("attack", 0.05),
                time("release", 0.5),
                gain_parameter("threshold").with_default(-45.0),
            ],
            BusCall::DuckUnder,
        ),
        method(
            "SetVoiceLimit",
            "Sets the maximum number of voices that the player hears through the bus. The other voices become \
             virtual.",
            voice_limit_parameters(Steal::Quietest),
            BusCall::SetVoiceLimit,
        ),
        method(
            "SetVolume",
            "Sets the player's volume setting, from 0 to 1, which snapshots do not change. The gain is `volume` \
             squared.",
            vec![float_parameter("volume")],
            BusCall::SetVolume,
        ),
        method("Peak", "Returns the bus's recent peak level, which decays by 20 dB per second.", vec![], BusCall::Peak)
            .with_result(Type::Decibels),
        method("Rms", "Returns the bus's RMS level over about 300 ms.", vec![], BusCall::Rms)
            .with_result(Type::Decibels),
        method("Loudness", "Returns the bus's loudness over 400 ms, in LUFS.", vec![], BusCall::Loudness)
            .with_result(Type::Decibels),
    ]
}

/// Returns the port setters of the effect with index `filter_index` on the bus with index `bus`.
pub fn filter_methods(buses: &[Bus], bus: u16, filter_index: usize) -> Vec<Signature> {
    let mut methods = Vec::new();
    for (index, parameter) in (0..).zip(&buses[usize::from(bus)].parameters) {
        if let BusParameterTarget::Port { filter, .. } = parameter.target
            && usize::from(filter) == filter_index
        {
            // The name of the parameter is `effect.port`.
            let port_name = parameter.name.rsplit('.').next().unwrap_or_default();
            let name = format!("Set{}", port_name.to_upper_camel_case());
            let call = HostCall::Bus(bus, BusCall::SetParameter(index));
            methods.push(Signature::host(&name, "", setter_parameters(&parameter.ty), call));
        }
    }
    methods
}

/// Returns the methods of the snapshot with index `snapshot`.
pub fn snapshot_methods(snapshot: u16) -> Vec<Signature> {
    let method =
        |name, doc, parameters, is_on| Signature::host(name, doc, parameters, HostCall::Snapshot(snapshot, is_on));
    vec![
        method("Start", "Blends the snapshot in fully.", vec![optional_duration("fade")], Some(true)),
        method("Stop", "Blends the snapshot out.", vec![optional_duration("fade")], Some(false)),
        method(
            "Blend",
            "Sets the snapshot's blend amount, from 0 to 1.",
            vec![float_parameter("amount"), optional_duration("fade")],
            None,
        ),
    ]
}

/// Returns the routing and spatialization methods of a channel. `route` selects the receiver.
pub(super) fn routing_methods(buses: &[Bus], route: fn(ChannelCall) -> HostCall) -> Vec<Signature> {
    let method = |name, doc, parameters, call| Signature::host(name, doc, parameters, route(call));
    vec![
        method("SetBus", "Routes the channel to `bus`.", vec![bus_parameter(buses)], ChannelCall::SetBus),
        method(
            "SendTo",
            "Sets a send to an additional bus. The send is after the channel's gain and spatialization.",
            vec![bus_parameter(buses), gain_parameter("gain"), optional_duration("glide")],
            ChannelCall::SendTo,
        ),
        method(
            "SetPriority",
            "Sets the channel's priority. At the voice limit of a bus or of the engine, voices with lower priorities \
             are stolen first. The default is 0.",
            vec![Parameter::new("priority", Type::Integer)],
            ChannelCall::SetPriority,
        ),
        method(
            "SetRange",
            "Sets the distance attenuation for the player: full level within `near` metres, and a fade to silence \
             over the last fifth of `far`.",
            vec![float_parameter("near"), float_parameter("far").with_default(500.0)],
            ChannelCall::SetRange,
        ),
        method(
            "SetCone",
            "Sets the directivity for the player: full level within `inner` degrees of the direction that the object \
             faces, and the gain `behind` beyond `outer` degrees.",
            vec![float_parameter("inner"), float_parameter("outer"), gain_parameter("behind")],
            ChannelCall::SetCone,
        ),
        method(
            "SetDoppler",
            "Sets the amount of Doppler effect. At 1, sound reaches the player after its physical propagation delay, \
             so relative motion shifts its pitch. The default is 0.",
            vec![float_parameter("amount")],
            ChannelCall::SetDoppler,
        ),
    ]
}
