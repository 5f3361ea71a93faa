//! A compiled patch: a list of steps over registers and buffers, in execution order.

use std::fmt;
use std::sync::Arc;

use hearken_core::clip::Clip;
use hearken_core::decibels::Decibels;

use super::object::Table;
use super::types::Type;
use super::unit::{DataType, PortKind, UnitDeclaration};

/// The maximum number of simultaneous voices of one source.
pub const MAX_VOICES: u32 = 4096;

/// The maximum length of a unit's delay line, in seconds.
pub const MAX_DELAY_SECONDS: f32 = 10.0;

/// The registers that describe a voice's note. These are the first registers of every plan.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NoteRegister {
    /// The MIDI note number.
    Pitch,
    /// The frequency in hertz, including pitch bend.
    Frequency,
    /// The velocity, from 0 to 1.
    Velocity,
    /// 1 while the key or the sustain pedal holds the note, and otherwise 0.
    Gate,
    /// A trigger that fires when the note starts.
    Trigger,
}

impl NoteRegister {
    /// The number of note registers.
    pub const COUNT: u16 = 5;
}

/// The location of a step's input or output.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operand {
    /// A number that is equal in all voices.
    Constant(f32),
    /// A constant duration in frames. It is converted to seconds once the engine's sample rate is known.
    Frames(f32),
    /// A register, which holds one number or trigger per voice.
    Register(u16),
    /// A buffer, which holds one number per voice and frame.
    Buffer(u16),
    /// A data slot, which holds one value of a Rust type per voice.
    Data(u16),
}

impl Operand {
    /// Returns a hashable key that identifies the operand's storage, or `None` for a constant.
    #[inline]
    pub fn storage_key(self) -> Option<(u8, u16)> {
        match self {
            Self::Register(index) => Some((0, index)),
            Self::Buffer(index) => Some((1, index)),
            Self::Data(index) => Some((2, index)),
            Self::Constant(_) | Self::Frames(_) => None,
        }
    }
}

/// The memory of a delay unit.
#[derive(Clone, Copy, Debug)]
pub struct DelayLine {
    /// The maximum delay, as a constant operand.
    pub max_length: Operand,
    /// The minimum delay, as a constant operand.
    pub min_length: Operand,
    /// Whether the delay closes a feedback loop. If so, the patch may process at most `min_length` at a time.
    pub is_in_loop: bool,
}

/// One instance of a unit in a plan.
#[derive(Clone, Debug)]
pub struct Step {
    /// The declaration of the unit.
    pub unit: &'static UnitDeclaration,
    /// The inputs, in declaration order.
    pub inputs: Vec<Operand>,
    /// The outputs, in declaration order.
    pub outputs: Vec<Operand>,
    /// The value of the unit's `table` or `curve` input.
    pub table: Option<Arc<Table>>,
    /// The value of the unit's `file` input.
    pub clip: Option<Arc<Clip>>,
    /// An index into [`Plan::delay_lines`].
    pub delay_line: Option<usize>,
    /// Whether the outputs change only when a note or a port changes, so that the step need not run every block.
    pub is_setup: bool,
}

/// How long a signal lasts. The variants are ordered from the shortest to the longest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lifetime {
    /// The signal decays to silence by itself.
    #[default]
    Finite,
    /// The signal decays to silence after its note is released.
    Gated,
    /// The signal continues until the voice is stopped.
    Endless,
}

/// A `float`, `trigger` or `midi` input of a patch.
#[derive(Clone, Debug)]
pub struct Port {
    /// The name in the patch.
    pub name: String,
    /// The signal type.
    pub kind: PortKind,
    /// The type of a `float` port in scripts: a float, a duration, decibels or an enum.
    pub ty: Type,
    /// The initial value.
    pub default: f32,
    /// The minimum and the maximum value.
    pub range: [f32; 2],
    /// The register that holds the value.
    pub register: u16,
    /// The MIDI controller that sets the port. Such a port has no setter method.
    pub controller: Option<u8>,
}

impl Port {
    /// Formats a value of the port as a script literal.
    fn format_value(&self, value: f32) -> String {
        match &self.ty {
            Type::Enum(definition) => definition.variants.get(value as usize).cloned().unwrap_or_default(),
            Type::Decibels => format!("{}::dB", (Decibels::from_gain(value.into()).0 * 1000.0).round() / 1000.0),
            Type::Duration => format!("{value:?}::s"),
            _ => format!("{value:?}"),
        }
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.kind != PortKind::Float {
            return write!(f, "{} {}", self.kind, self.name);
        }
        write!(f, "{} {} = {}", self.ty, self.name, self.format_value(self.default))?;
        let [min, max] = self.range;
        if max < f32::MAX && !matches!(self.ty, Type::Enum(_)) {
            write!(f, " in [{}, {}]", self.format_value(min), self.format_value(max))?;
        }
        Ok(())
    }
}

/// A compiled patch, which the DSP graph runs with one voice in each SIMD lane.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// The name of the patch.
    pub name: String,
    /// The polyphony. `None` means one voice that runs while its channel plays.
    pub voices: Option<u32>,
    /// The control inputs.
    pub ports: Vec<Port>,
    /// The buffers of an effect's one or two audio inputs.
    pub inputs: Vec<u16>,
    /// The buffer of an effect's `side_chain` input.
    pub side_chain: Option<u16>,
    /// The one or two audio outputs.
    pub outputs: Vec<Operand>,
    /// The name and the location of each `float` output. Scripts can read these outputs.
    pub control_outputs: Vec<(String, Operand)>,
    /// Why the patch cannot be a source or a filter. Such a patch can only be a unit in another patch.
    pub unplayable_reason: Option<&'static str>,
    /// The steps, in execution order.
    pub steps: Vec<Step>,
    /// The delay lines of the steps.
    pub delay_lines: Vec<DelayLine>,
    /// The type of each [`Operand::Data`] slot.
    pub data: Vec<DataType>,
    /// The latency that the spectral units add, in frames.
    pub latency: u32,
    /// The number of registers, including the note registers.
    pub register_count: u16,
    /// The number of buffers.
    pub buffer_count: u16,
    /// How long the audio outputs last.
    pub lifetime: Lifetime,
}

impl Plan {
    /// Returns the index of the first port of type `kind`.
    #[inline]
    pub fn find_port(&self, kind: PortKind) -> Option<usize> {
        self.ports.iter().position(|port| port.kind == kind)
    }
}
