//! The declarations of units and their ports, separate from the DSP kernels.

use std::any::Any;
use std::fmt;

use super::plan::{Lifetime, NoteRegister};

/// A Rust type that one unit can pass to another. Each voice has its own value.
pub trait PortType: Copy + Default + Send + 'static {
    /// The name of the type in patches and in error messages.
    const NAME: &'static str;
}

/// A type-erased value of any [`PortType`].
pub trait PortValue: Any + Send {
    /// Restores the default value.
    fn reset(&mut self);
}

impl<T: PortType> PortValue for T {
    fn reset(&mut self) {
        *self = T::default();
    }
}

/// The run-time description of a [`PortType`]. Two descriptions are equal if their names are equal.
#[derive(Clone, Copy, Debug)]
pub struct DataType {
    /// The name of the type in patches.
    pub name: &'static str,
    /// Allocates a default value.
    pub create: fn() -> Box<dyn PortValue>,
    /// The size of one value, in bytes.
    pub size_bytes: usize,
}

impl PartialEq for DataType {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

/// The type of a port of a unit or a patch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PortKind {
    /// An audio-rate signal, which may change on every frame.
    Audio,
    /// A control-rate signal, which changes at most once per block, and when a note or a port changes.
    Float,
    /// An instantaneous event.
    Trigger,
    /// MIDI notes.
    Midi,
    /// A constant table of numbers.
    Table,
    /// A constant table whose first column is increasing.
    Curve,
    /// An audio file.
    Clip,
    /// `float` if all inputs of the unit are `float`, and otherwise `audio`.
    Number,
    /// A spectrum, or a type that the game defines.
    Data(DataType),
}

impl PortKind {
    /// Returns the name of the type in patches.
    pub fn name(self) -> &'static str {
        match self {
            Self::Audio => "audio",
            Self::Float => "float",
            Self::Trigger => "trigger",
            Self::Midi => "midi",
            Self::Table => "table",
            Self::Curve => "curve",
            Self::Clip => "file",
            Self::Number => "number",
            Self::Data(ty) => ty.name,
        }
    }
}

impl fmt::Display for PortKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// An input or an output of a unit.
#[derive(Clone, Copy, Debug)]
pub struct UnitPort {
    /// The name in patches.
    #[doc(hidden)]
    pub name: &'static str,
    /// The signal type.
    #[doc(hidden)]
    pub kind: PortKind,
    /// The value of an unconnected input.
    #[doc(hidden)]
    pub default: Option<f32>,
}

impl UnitPort {
    /// Declares a port of any type.
    #[doc(hidden)]
    pub const fn new(kind: PortKind, name: &'static str) -> Self {
        Self { name, kind, default: None }
    }

    /// Declares an audio-rate port, which has one sample for each frame.
    pub const fn audio(name: &'static str) -> Self {
        Self::new(PortKind::Audio, name)
    }

    /// Declares a control-rate port, whose value is constant during one call of `process`.
    pub const fn float(name: &'static str) -> Self {
        Self::new(PortKind::Float, name)
    }

    /// Declares a trigger port. A trigger always fires on the first frame of a call of `process`.
    pub const fn trigger(name: &'static str) -> Self {
        Self::new(PortKind::Trigger, name)
    }

    /// Declares an input that receives the voice's note.
    pub const fn midi(name: &'static str) -> Self {
        Self::new(PortKind::Midi, name)
    }

    /// Declares a port that carries a value of the Rust type `T`.
    #[doc(alias = "custom")]
    pub const fn of<T: PortType>(name: &'static str) -> Self {
        let ty = DataType { name: T::NAME, create: || Box::new(T::default()), size_bytes: size_of::<T>() };
        Self::new(PortKind::Data(ty), name)
    }

    /// Sets a default value, so that a patch may omit the input. A trigger with a default of 0 never fires.
    #[doc(alias = "with_default")]
    pub const fn or(self, default: f32) -> Self {
        Self { default: Some(default), ..self }
    }
}

impl fmt::Display for UnitPort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.name)?;
        match self.default {
            Some(_) if self.kind == PortKind::Trigger => f.write_str(" = never"),
            Some(default) => write!(f, " = {default}"),
            None => Ok(()),
        }
    }
}

/// The lifetime rule of a unit's output, from which the engine derives when a voice may end.
#[derive(Clone, Copy, Debug)]
#[doc(alias = "LifetimeRule", alias = "tail")]
pub enum Lasts {
    /// The output has this lifetime, regardless of the inputs.
    For(Lifetime),
    /// The output lasts as long as the first input, as for a filter.
    LikeFirstInput,
    /// The output lasts as long as the longest input, as for a sum.
    LikeLongestInput,
    /// The output lasts as long as the shortest input, as for a product.
    LikeShortestInput,
}

/// The rule for interval analysis of a unit's output, with which the compiler sizes variable delay lines.
#[derive(Clone, Copy, Debug)]
pub enum OutputBounds {
    /// The output is unbounded.
    Unknown,
    /// The output is between this minimum and this maximum.
    Between(f32, f32),
    /// The output is within the combined bounds of the inputs with these indices.
    WithinInputs(&'static [usize]),
    /// The extremes of the output are among the results of this operation on the bounds of the two inputs.
    Corners(fn(f32, f32) -> f32),
}

/// How the compiler converts a unit to plan steps.
#[derive(Clone, Copy, Debug)]
pub enum Lowering {
    /// The kernel runs on every block.
    Stateful,
    /// The kernel runs on every block, with a delay line whose length is the constant input with this index.
    FixedDelayMemory(usize),
    /// The kernel runs on every block, with a delay line whose length is the upper bound of the second input. A
    /// feedback loop may pass through the unit.
    VariableDelay,
    /// The outputs change only when the inputs change, so the kernel runs only when an input may have changed.
    Pure,
    /// The unit has no kernel: its outputs are these registers.
    NoteRegisters(&'static [NoteRegister]),
    /// The unit has no kernel: its output is a port that a MIDI controller sets.
    MidiController,
    /// The game registered the unit. The value is the polyphony when a script uses the unit directly as a source.
    Registered(Option<u32>),
}

/// A unit that patches can use.
#[derive(Clone, Copy, Debug)]
pub struct UnitDeclaration {
    /// The name in patches.
    pub name: &'static str,
    /// The description for the reference manual and for editors.
    pub doc: &'static str,
    /// The input ports.
    pub inputs: &'static [UnitPort],
    /// The output ports.
    pub outputs: &'static [UnitPort],
    /// How long the outputs last.
    pub lifetime_rule: Lasts,
    /// The range of the output values.
    pub bounds: OutputBounds,
    /// The latency of the outputs, in frames.
    pub latency: u32,
    /// How the compiler converts the unit to plan steps.
    pub lowering: Lowering,
}

impl UnitDeclaration {
    /// Formats the name and the inputs, as in `Sine(audio frequency = 440)`.
    pub fn format_call(&self) -> String {
        format!("{}({})", self.name, format_ports(self.inputs))
    }

    /// Formats the type of a single output, or the types and names of several outputs.
    pub fn format_result(&self) -> String {
        if let [output] = self.outputs { output.kind.to_string() } else { format_ports(self.outputs) }
    }
}

fn format_ports(ports: &[UnitPort]) -> String {
    ports.iter().map(UnitPort::to_string).collect::<Vec<_>>().join(", ")
}
