//! The signatures of everything that a script can call, separate from the implementations.
//!
//! Both the type checker and the generated reference manual read these declarations.

use std::fmt;

use super::types::{EnumType, Slots, Type};

/// A parameter of a function, a method or an event.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Parameter {
    /// The name, which a call may use for a named argument.
    pub name: String,
    /// The type.
    pub ty: Type,
    /// The value of an omitted argument.
    pub default: Option<Slots>,
}

impl Parameter {
    /// Creates a parameter with no default value.
    pub fn new(name: &str, ty: Type) -> Self {
        Self { name: name.to_owned(), ty, default: None }
    }

    /// Creates a parameter whose type is a built-in or synthesized enum.
    pub(crate) fn with_enum_type<'a>(name: &str, enum_name: &str, variants: impl IntoIterator<Item = &'a str>) -> Self {
        let variants = variants.into_iter().map(str::to_owned).collect();
        Self::new(name, Type::Enum(EnumType { name: enum_name.to_owned(), variants }.into()))
    }

    /// Sets the default of a `float` or `decibels` parameter, or of a `duration` parameter in seconds.
    pub(crate) fn with_default(self, default: f64) -> Self {
        Self { default: Some([default.to_bits(), 0]), ..self }
    }
}

impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A declaration has the array dimensions after the name, as in `float peaks[]`.
        let full_type = self.ty.to_string();
        let element_type = self.ty.innermost().to_string();
        let dimensions = &full_type[element_type.len()..];
        write!(f, "{element_type} {}{dimensions}", self.name)?;
        if let Some(default) = self.default {
            write!(f, " = {}", self.ty.decode(&default, &[]))?;
        }
        Ok(())
    }
}

/// A function or a method that a script can call. Among overloads, the first that accepts the arguments is selected.
#[derive(Clone, Debug)]
pub struct Signature {
    /// The name in scripts.
    pub name: String,
    /// The description for the reference manual and for editors.
    pub doc: String,
    /// The parameters, excluding a method's receiver.
    pub parameters: Vec<Parameter>,
    /// The return type.
    pub result: Type,
    /// The implementation.
    pub action: Action,
}

impl Signature {
    /// Declares a host call that returns nothing.
    pub fn host(name: &str, doc: &str, parameters: Vec<Parameter>, call: HostCall) -> Self {
        Self { name: name.to_owned(), doc: doc.to_owned(), parameters, result: Type::Void, action: Action::Host(call) }
    }

    pub(crate) fn with_result(self, result: Type) -> Self {
        Self { result, ..self }
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.result != Type::Void {
            write!(f, "{} ", self.result)?;
        }
        write!(f, "{}({})", self.name, format_parameters(&self.parameters))
    }
}

/// Formats a parameter list in script syntax, without the parentheses.
pub fn format_parameters(parameters: &[Parameter]) -> String {
    parameters.iter().map(Parameter::to_string).collect::<Vec<_>>().join(", ")
}

/// The implementation of a [`Signature`].
#[derive(Clone, Debug)]
pub enum Action {
    /// The script function with this index.
    Script(u16),
    /// The native function with this library key.
    Native(String),
    /// A request to the engine.
    Host(HostCall),
}

/// A request from a script to the engine. A method's receiver is its first argument.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum HostCall {
    /// Prints arguments of these types.
    Print(Vec<Type>),
    /// Sends the output event with this index.
    Send(u16),
    /// Calls a clock function.
    Clock(ClockCall),
    /// Calls a method of a channel.
    Channel(ChannelCall),
    /// Calls a method of the channel that the receiver, a source, is connected to.
    ChannelOfSource(ChannelCall),
    /// Calls a method of a source or a filter.
    Source(SourceCall),
    /// Calls a method of a voice.
    Voice(VoiceCall),
    /// Calls a method of the program's bus with this index.
    Bus(u16, BusCall),
    /// Sets the blend amount of the program's snapshot with this index: to 1 for `Some(true)`, to 0 for
    /// `Some(false)`, and to the first argument for `None`.
    Snapshot(u16, Option<bool>),
}

/// A function of a clock.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum ClockCall {
    /// Sets the tempo.
    SetTempo,
    /// Returns the tempo.
    Tempo,
    /// Sets the speed of the clock that the first argument names.
    SetSpeed,
    /// Starts a bar with a new time signature.
    SetTimeSignature,
    /// Sets the swing amount and its grid.
    SetSwing,
    /// Makes the current time the start of bar 0.
    ResetBars,
    /// Returns the time until the next grid line, or 0 on a grid line.
    Align,
    /// Returns the time until the next grid line.
    Until,
    /// Returns the index of the current bar.
    Bar,
    /// Returns the position in the current bar, in beats.
    Beat,
}

/// A method of a bus.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum BusCall {
    /// Sets the bus parameter with this index.
    #[serde(rename = "Turn")]
    SetParameter(u16),
    /// Sets the gain of a send.
    SendTo,
    /// Declares ducking.
    DuckUnder,
    /// Sets the player's volume setting.
    SetVolume,
    /// Sets the voice limit and the stealing policy.
    SetVoiceLimit,
    /// Returns the peak level.
    Peak,
    /// Returns the RMS level.
    Rms,
    /// Returns the momentary loudness.
    Loudness,
}

/// A method of a channel.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum ChannelCall {
    /// Replaces all sources with one.
    SetSource,
    /// Adds a source.
    AddSource,
    /// Appends an effect.
    AddFilter,
    /// Starts or resumes playback.
    Play,
    /// Pauses playback.
    Pause,
    /// Fades out and ends all voices.
    Stop,
    /// Sets the gain in the player's mix.
    SetGain,
    /// Sets the pan position.
    SetPan,
    /// Sets the sound level at 1 m for listeners.
    SetLevel,
    /// Sets whether listeners hear the channel.
    SetHeard,
    /// Sets the tag of subsequent sounds.
    SetTag,
    /// Sets the output bus.
    SetBus,
    /// Sets the gain of a send.
    SendTo,
    /// Sets the priority for voice limits.
    SetPriority,
    /// Sets the distances of the attenuation curve.
    SetRange,
    /// Sets the directivity cone.
    SetCone,
    /// Sets the amount of Doppler effect.
    SetDoppler,
    /// Sets the sound level of the loudest element of the source array that the channel belongs to.
    SetArrayLevel,
}

/// A method of a source or a filter.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum SourceCall {
    /// Fires the trigger port with this index. With `None`, starts the source in its default way.
    Trigger(Option<u16>),
    /// Starts a note.
    NoteOn,
    /// Releases a note.
    NoteOff,
    /// Sends the message in a `Midi` object.
    Midi,
    /// Sets the pitch bend.
    Bend,
    /// Sets a MIDI controller.
    Control,
    /// Sets the sustain pedal.
    Sustain,
    /// Sets the `float` port with this index.
    SetPort(u16),
    /// Reads the `float` output with this index.
    Read(u16),
    /// Connects a channel to the side-chain input.
    SetSideChain,
    /// Sets the playback speed of clips.
    SetPitch,
    /// Enables or disables looping.
    SetLoop,
    /// Sets the loop region.
    SetLoopPoints,
    /// Sets the start offset of subsequent voices.
    SetStart,
    /// Sets the pan position of subsequent voices.
    SetPan,
    /// Selects the resampling method.
    SetResampling,
    /// Selects sequential or random order for takes.
    SetInOrder,
    /// Starts a voice when another voice ends.
    TriggerAfter,
    /// Sets the voice limit and the stealing policy.
    SetVoiceLimit,
    /// Fades out all voices.
    StopVoices,
    /// Returns whether any voice is playing.
    IsPlaying,
    /// Returns the number of voices that have ended.
    Endings,
    /// Returns the number of completed loops.
    Loops,
}

/// A method of a voice.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum VoiceCall {
    /// Fades the voice out.
    Stop,
    /// Sets the gain.
    SetGain,
    /// Sets the pitch ratio.
    SetPitch,
    /// Plays past the loop region to the end of the clip.
    LeaveLoop,
    /// Returns whether the voice is playing.
    IsPlaying,
}

impl HostCall {
    /// Whether the call depends on synthesized audio, and not only on script state.
    #[inline]
    pub fn observes_sound(&self) -> bool {
        use SourceCall::{Endings, IsPlaying, Loops, Read, SetSideChain};
        matches!(
            self,
            Self::Source(IsPlaying | Endings | Loops | Read(_) | SetSideChain) | Self::Voice(VoiceCall::IsPlaying)
        )
    }
}
