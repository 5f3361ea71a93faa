//! The methods of channels, sources and voices, and the functions of clocks.

use hearken_core::time::Clock;
use heck::ToUpperCamelCase;

use super::mix;
use crate::ir::declarations::{ChannelCall, ClockCall, HostCall, Parameter, Signature, SourceCall, VoiceCall};
use crate::ir::mix::{Bus, Steal};
use crate::ir::plan::Plan;
use crate::ir::types::{SourceKind, Type};
use crate::ir::unit::PortKind;

/// Returns the parameters of the setter of a port of type `ty`. An enum cannot glide.
pub(super) fn setter_parameters(ty: &Type) -> Vec<Parameter> {
    let glide = (!matches!(ty, Type::Enum(_))).then(|| optional_duration("glide"));
    [Parameter::new("value", ty.clone())].into_iter().chain(glide).collect()
}

/// Returns an optional `duration` parameter whose default is 0.
pub(super) fn optional_duration(name: &str) -> Parameter {
    Parameter::new(name, Type::Duration).with_default(0.0)
}

/// Returns the functions that read and control clocks.
pub fn clock_functions() -> Vec<Signature> {
    let function = |name, doc, parameters, call| Signature::host(name, doc, parameters, HostCall::Clock(call));
    let grid = || vec![Parameter::new("grid", Type::Duration)];
    vec![
        function(
            "SetTempo",
            "Sets the tempo of the object's clock, from 1 to 10,000 beats per minute. The default is 120.",
            vec![Parameter::new("bpm", Type::Float), optional_duration("glide")],
            ClockCall::SetTempo,
        ),
        function(
            "SetTimeSignature",
            "Starts a new bar now, with the time signature `notes`/`unit`. A beat is always a quarter note.",
            vec![Parameter::new("notes", Type::Integer), Parameter::new("unit", Type::Integer)],
            ClockCall::SetTimeSignature,
        ),
        function(
            "SetSwing",
            "Delays every second line of `grid` by the fraction `share` of its spacing, for all threads that count \
             beats. A `share` of 1/3 gives triplets.",
            vec![
                Parameter::new("share", Type::Float),
                Parameter { default: Some([0, 0.5_f64.to_bits()]), ..Parameter::new("grid", Type::Duration) },
            ],
            ClockCall::SetSwing,
        ),
        function("ResetBars", "Makes the current time the start of bar 0.", vec![], ClockCall::ResetBars),
        function(
            "Until",
            "Returns the time until the next line of `grid`, such as `1::beat`, `1::bar` or `4::bar`.",
            grid(),
            ClockCall::Until,
        )
        .with_result(Type::Duration),
        function(
            "Align",
            "Returns the time until the next line of `grid`, or 0 if the current time is on a line.",
            grid(),
            ClockCall::Align,
        )
        .with_result(Type::Duration),
        function("Bar", "Returns the index of the clock's current bar, from 0.", vec![], ClockCall::Bar)
            .with_result(Type::Integer),
        function("Beat", "Returns the number of beats since the start of the current bar.", vec![], ClockCall::Beat)
            .with_result(Type::Float),
        function(
            "SetClockSpeed",
            "Sets the speed of the clock `World`, `Music` or `Menu`, from 0.001 to 100. The speed also scales the \
             pitch of the clock's notes and audio files. A speed of 0 pauses the clock.",
            vec![
                Parameter::with_enum_type("clock", "Clock", Clock::NAMED.map(|(name, _)| name)),
                Parameter::new("speed", Type::Float),
            ],
            ClockCall::SetSpeed,
        ),
        function("Tempo", "Returns the tempo of the object's clock, in beats per minute.", vec![], ClockCall::Tempo)
            .with_result(Type::Float),
    ]
}

/// Returns the methods of a channel, in a program that declares `buses`.
pub fn channel_methods(buses: &[Bus]) -> Vec<Signature> {
    let method = |name, doc, parameters, call| Signature::host(name, doc, parameters, HostCall::Channel(call));
    let source = || vec![Parameter::new("sound", Type::Source(SourceKind::Any))];
    let mut methods = vec![
        method("SetSource", "Makes `sound` the channel's only source.", source(), ChannelCall::SetSource),
        method(
            "AddSource",
            "Adds `sound` to the channel's sources. A source feeds one channel at a time.",
            source(),
            ChannelCall::AddSource,
        ),
    ];
    methods.extend(strip_methods(HostCall::Channel).into_iter().chain(mix::routing_methods(buses, HostCall::Channel)));
    methods
}

/// Returns the channel strip methods, which a channel shares with a source that feeds one. `route` selects the
/// receiver.
fn strip_methods(route: fn(ChannelCall) -> HostCall) -> Vec<Signature> {
    let method = |name, doc, parameters, call| Signature::host(name, doc, parameters, route(call));
    vec![
        method(
            "AddFilter",
            "Appends `effect` to the channel's effect chain, which holds up to 8 effects.",
            vec![Parameter::new("effect", Type::Filter(SourceKind::Any))],
            ChannelCall::AddFilter,
        ),
        method("Play", "Starts the channel, or resumes it after `Pause`.", vec![], ChannelCall::Play),
        method("Pause", "Pauses the channel's voices at their current positions.", vec![], ChannelCall::Pause),
        method(
            "Stop",
            "Fades out and ends the channel's voices. After a call on a source, the next trigger or note restarts \
             the channel. After a call on a channel, only `Play` does.",
            vec![optional_duration("fade")],
            ChannelCall::Stop,
        ),
        method(
            "SetGain",
            "Sets the channel's gain in the player's mix. Listeners are not affected.",
            vec![Parameter::new("gain", Type::Decibels), optional_duration("glide")],
            ChannelCall::SetGain,
        ),
        method(
            "SetPan",
            "Sets the channel's pan, from -1 (left) to 1 (right).",
            vec![Parameter::new("pan", Type::Float), optional_duration("glide")],
            ChannelCall::SetPan,
        ),
        method(
            "SetLevel",
            "Sets the sound level for listeners at 1 m. `level` applies to the loudest 20 ms of an audio file, or to \
             a patch at full scale. The default is 70 dB.",
            vec![Parameter::new("level", Type::Decibels)],
            ChannelCall::SetLevel,
        ),
        method(
            "SetHeard",
            "Sets whether listeners hear the channel. The default is true if the object has a position.",
            vec![Parameter::new("heard", Type::Bool)],
            ChannelCall::SetHeard,
        ),
        method(
            "SetTag",
            "Sets the tag of subsequent sounds. Percepts report the tag to the game.",
            vec![Parameter::new("tag", Type::String)],
            ChannelCall::SetTag,
        ),
    ]
}

fn source_method(name: &str, doc: &str, parameters: Vec<Parameter>, call: SourceCall) -> Signature {
    Signature::host(name, doc, parameters, HostCall::Source(call))
}

fn trigger_method(name: &str, port: Option<u16>) -> Signature {
    let parameters = vec![
        Parameter::new("gain", Type::Decibels).with_default(0.0),
        Parameter::new("pitch", Type::Float).with_default(1.0),
    ];
    let doc = "Starts a sound on a new voice, without stopping earlier voices. `pitch` is a ratio: 2 is an octave up.";
    source_method(name, doc, parameters, SourceCall::Trigger(port)).with_result(Type::Voice)
}

fn note_methods() -> [Signature; 2] {
    let pitch = || Parameter::new("pitch", Type::Float);
    [
        source_method(
            "NoteOn",
            "Starts a MIDI note. A `pitch` of 60 is middle C, and plays an audio file at its original pitch. \
             `velocity` is from 1 to 127. With a `length`, which is measured at the current tempo, the note is \
             released automatically.",
            vec![pitch(), Parameter::new("velocity", Type::Float).with_default(100.0), optional_duration("length")],
            SourceCall::NoteOn,
        )
        .with_result(Type::Voice),
        source_method(
            "NoteOff",
            "Releases the oldest held note that has this `pitch`.",
            vec![pitch(), Parameter::new("velocity", Type::Float).with_default(0.0)],
            SourceCall::NoteOff,
        ),
    ]
}

/// Returns the methods that every source has, regardless of its asset.
pub fn common_source_methods() -> Vec<Signature> {
    let count = |name, doc, call| source_method(name, doc, vec![], call).with_result(Type::Integer);
    vec![
        source_method(
            "StopVoices",
            "Fades out all voices of the source. The channel keeps playing.",
            vec![optional_duration("fade")],
            SourceCall::StopVoices,
        ),
        source_method(
            "IsPlaying",
            "Returns whether any voice of the source is playing.",
            vec![],
            SourceCall::IsPlaying,
        )
        .with_result(Type::Bool),
        source_method(
            "SetVoiceLimit",
            "Lowers the maximum number of simultaneous voices. `steal` selects the voice to steal at the limit: \
             `Oldest`, `Quietest` or `Newest`.",
            mix::voice_limit_parameters(Steal::Oldest),
            SourceCall::SetVoiceLimit,
        ),
        count("Endings", "Returns the number of the source's voices that have ended.", SourceCall::Endings),
        count("Loops", "Returns the number of times that the source's audio files have looped.", SourceCall::Loops),
    ]
}

/// Returns the channel methods that a script can call on a source, which forwards them to its channel.
pub fn source_channel_methods(buses: &[Bus]) -> Vec<Signature> {
    [strip_methods(HostCall::ChannelOfSource), mix::routing_methods(buses, HostCall::ChannelOfSource)].concat()
}

/// Returns the methods that start and release voices on a source whose asset is not statically known.
pub fn playback_methods() -> Vec<Signature> {
    std::iter::once(trigger_method("Trigger", None)).chain(note_methods()).collect()
}

/// Returns the methods of a source that plays audio files.
pub fn audio_methods() -> Vec<Signature> {
    let mut methods = playback_methods();
    methods.extend([
        source_method(
            "SetPitch",
            "Sets the playback speed of all voices of the source, as a ratio from 1/64 to 16.",
            vec![Parameter::new("ratio", Type::Float)],
            SourceCall::SetPitch,
        ),
        source_method(
            "SetLoop",
            "Sets whether voices loop until they are stopped.",
            vec![Parameter::new("looping", Type::Bool)],
            SourceCall::SetLoop,
        ),
        source_method(
            "SetLoopPoints",
            "Sets the loop region. Audio before `start` plays once, as an intro. The default is the loop stored in \
             the file, or else the whole file.",
            vec![Parameter::new("start", Type::Duration), Parameter::new("end", Type::Duration)],
            SourceCall::SetLoopPoints,
        ),
        source_method(
            "SetStart",
            "Sets the offset in the file at which subsequent voices start.",
            vec![Parameter::new("time", Type::Duration)],
            SourceCall::SetStart,
        ),
        source_method(
            "SetSoundPan",
            "Sets the pan of subsequent voices, from -1 (left) to 1 (right). Each voice is panned individually, \
             before the channel's pan.",
            vec![Parameter::new("pan", Type::Float)],
            SourceCall::SetPan,
        ),
        source_method(
            "SetResampling",
            "Sets the resampling method for playback at another pitch or sample rate. `Sinc`, the default, does not \
             alias. `Cubic` uses far less CPU time, but high frequencies can alias.",
            vec![Parameter::with_enum_type("kind", "Resampling", ["Sinc", "Cubic"])],
            SourceCall::SetResampling,
        ),
        source_method(
            "SetInOrder",
            "Sets whether takes play in the order of their file names, with numbers in numeric order, instead of in \
             random order.",
            vec![Parameter::new("in_order", Type::Bool)],
            SourceCall::SetInOrder,
        ),
        source_method(
            "TriggerAfter",
            "Starts a voice with no gap when `first`, a voice of an audio file, ends. `first` leaves its loop.",
            vec![Parameter::new("first", Type::Voice), Parameter::new("gain", Type::Decibels).with_default(0.0)],
            SourceCall::TriggerAfter,
        )
        .with_result(Type::Voice),
    ]);
    methods
}

/// Returns the methods that a `midi` port adds, other than `NoteOn` and `NoteOff`.
pub fn midi_control_methods() -> Vec<Signature> {
    vec![
        source_method(
            "Bend",
            "Sets the pitch bend of all notes, up to 48 semitones in either direction.",
            vec![Parameter::new("semitones", Type::Float)],
            SourceCall::Bend,
        ),
        source_method(
            "Sustain",
            "Sets the sustain pedal. While the pedal is down, notes are held past their `NoteOff`.",
            vec![Parameter::new("down", Type::Bool)],
            SourceCall::Sustain,
        ),
        source_method(
            "Control",
            "Sets MIDI controller `number` to `value`, from 0 to 127. 7 is the volume, 10 the pan, 11 the expression and \
             64 the sustain pedal. 120 stops all voices, 121 resets controllers, and 123 releases all notes.",
            vec![Parameter::new("number", Type::Integer), Parameter::new("value", Type::Float)],
            SourceCall::Control,
        ),
    ]
}

/// Returns the methods that are generated from the ports of `plan`.
pub fn port_methods(plan: &Plan) -> Vec<Signature> {
    let mut methods = Vec::new();
    for (index, port) in (0..).zip(&plan.ports).filter(|(_, port)| port.controller.is_none()) {
        let name = port.name.to_upper_camel_case();
        let setter = |parameters, call| source_method(&format!("Set{name}"), "", parameters, call);
        match port.kind {
            PortKind::Trigger => methods.push(trigger_method(&name, Some(index))),
            PortKind::Midi => {
                methods.push(setter(vec![Parameter::new("message", Type::Object("Midi"))], SourceCall::Midi));
                methods.extend(note_methods().into_iter().chain(midi_control_methods()));
            }
            _ => methods.push(setter(setter_parameters(&port.ty), SourceCall::SetPort(index))),
        }
    }
    for (index, (name, _)) in (0..).zip(&plan.control_outputs) {
        let name = format!("Get{}", name.to_upper_camel_case());
        methods.push(source_method(&name, "", vec![], SourceCall::Read(index)).with_result(Type::Float));
    }
    if plan.side_chain.is_some() {
        let parameters = vec![Parameter::new("key", Type::Channel)];
        methods.push(source_method("SetSideChain", "", parameters, SourceCall::SetSideChain));
    }
    methods
}

/// Returns the methods of a voice.
pub fn voice_methods() -> Vec<Signature> {
    let method = |name, doc, parameters, call| Signature::host(name, doc, parameters, HostCall::Voice(call));
    vec![
        method(
            "Stop",
            "Fades the voice out. Has no effect if the voice has ended.",
            vec![optional_duration("fade")],
            VoiceCall::Stop,
        ),
        method(
            "SetGain",
            "Replaces the gain that the voice was started with.",
            vec![Parameter::new("gain", Type::Decibels), optional_duration("glide")],
            VoiceCall::SetGain,
        ),
        method(
            "SetPitch",
            "Replaces the voice's pitch ratio, which scales the playback speed of an audio file, `note.frequency`, \
             and a port named `pitch`.",
            vec![Parameter::new("ratio", Type::Float)],
            VoiceCall::SetPitch,
        ),
        method("LeaveLoop", "Makes an audio file play past its loop region to its end.", vec![], VoiceCall::LeaveLoop),
        method("IsPlaying", "Returns whether the voice is still playing.", vec![], VoiceCall::IsPlaying)
            .with_result(Type::Bool),
    ]
}
