//! A compiled sound object.

use std::ops::Range;
use std::slice::ChunksExact;
use std::sync::Arc;

use hearken_core::clip::Clip;
use hearken_core::time::Clock;

use super::bytecode::{Extent, Instruction, SlotValue};
use super::declarations::{HostCall, Parameter};
use super::mix::{Bus, Snapshot};
use super::plan::Plan;
use super::types::{EnumType, Slot, Type};

/// The maximum total size of an event's arguments, in slots, so that a call fits in one command.
pub const MAX_EVENT_SLOTS: usize = 16;
/// The maximum size of one object's memory, in slots.
pub const MAX_MEMORY_SLOTS: usize = 1 << 22;
/// The maximum number of sources in one object. The same limit applies separately to channels.
pub const MAX_SOURCE_OR_CHANNEL_COUNT: usize = 16_384;
/// The maximum number of native objects in one object.
pub const MAX_NATIVE_OBJECT_COUNT: usize = 4096;

/// Everything needed to create and run instances of one `soundobject`.
#[derive(Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct ObjectProgram {
    /// The name of the sound object.
    pub name: String,
    /// The clock that the object's threads and sounds follow.
    pub clock: Clock,
    /// The instructions of all functions, in the order of `functions`.
    pub code: Vec<Instruction>,
    /// The source line of each instruction.
    pub lines: Vec<SourceLine>,
    /// The names of the source files that `lines` refers to.
    pub files: Vec<String>,
    /// The functions and events, sorted by entry point.
    pub functions: Vec<Function>,
    /// The constant pool.
    pub constants: Vec<Slot>,
    /// The string constants. A `string` value is an index into this list.
    pub strings: Vec<String>,
    /// The arrays that `LoadElement` and `StoreElement` refer to.
    pub extents: Vec<Extent>,
    /// The initial contents of the object's memory.
    pub memory: Vec<Slot>,
    /// The member variables, which are stored in the object's memory.
    pub fields: Vec<Field>,
    /// The shared variables.
    pub shared: Vec<SharedVariable>,
    /// The enums that the script declares.
    pub enums: Vec<Arc<EnumType>>,
    /// The events that the script sends to the game.
    pub outputs: Vec<OutputEvent>,
    /// The library key of each native function that the program calls.
    pub natives: Vec<String>,
    /// The requests that `CallHost` refers to.
    pub host_calls: Vec<HostCall>,
    /// The instances of native types.
    pub objects: Vec<NativeObject>,
    /// The compiled patches. A bank stores plans separately, because scripts share them.
    #[serde(skip)]
    pub plans: Vec<Arc<Plan>>,
    /// The sources and filters.
    pub sources: Vec<SourceSlot>,
    /// The channels.
    pub channels: Vec<ChannelSlot>,
    /// The buses. The first is the master bus.
    pub buses: Vec<Bus>,
    /// The mix snapshots.
    pub snapshots: Vec<Snapshot>,
}

/// A line in one of the program's source files.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct SourceLine {
    /// An index into [`ObjectProgram::files`].
    pub file: u16,
    /// The line number.
    pub number: u32,
}

/// How a function is invoked.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum FunctionKind {
    /// Other script code calls the function.
    Function,
    /// The game or `spawn` starts the function on a new thread.
    Event,
    /// The function starts when the object is created, before `Init`.
    Automatic,
    /// The function is the body of an `on` block, which an automatic function spawns.
    Reaction,
}

/// A function, an event or a part of an `on` block.
#[derive(Debug, serde::Serialize, serde::Deserialize)]
pub struct Function {
    /// The name in the script.
    pub name: String,
    /// How the function is invoked.
    pub kind: FunctionKind,
    /// The parameters.
    pub parameters: Vec<Parameter>,
    /// The index of the first instruction in [`ObjectProgram::code`].
    pub entry: u32,
    /// The total size of the arguments, in slots.
    pub argument_slots: u16,
    /// The number of registers in the function's stack frame.
    pub registers: u16,
    /// The parameters and local variables, in declaration order. A thread can migrate to another version of the
    /// function only if this list is unchanged.
    pub locals: Vec<Field>,
}

impl Function {
    /// Whether the function is an event that the game may start.
    pub fn is_public(&self) -> bool {
        self.kind == FunctionKind::Event
            && !self.has_lifecycle_name()
            && self.parameters.iter().all(|parameter| parameter.ty.is_plain())
    }

    /// Whether the name is that of a lifecycle event, which only the engine starts.
    pub(super) fn has_lifecycle_name(&self) -> bool {
        matches!(self.name.as_str(), "Init" | "Release")
    }
}

/// A variable in the object's memory, or in a function's registers.
#[derive(Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Field {
    /// The name in the script.
    pub name: String,
    /// The type.
    pub ty: Type,
    /// The index of the first memory slot or register.
    pub address: u32,
    /// Whether the script can assign to the variable.
    pub is_writable: bool,
}

/// A variable that both the game and the script read and write. A duration is stored as seconds, in one slot.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct SharedVariable {
    /// The name in the script.
    pub name: String,
    /// The type.
    pub ty: Type,
    /// The initial value.
    pub initial: Slot,
    /// The declared minimum and maximum.
    pub range: Option<[Slot; 2]>,
    /// Whether all objects of an engine share one value.
    pub is_global: bool,
}

impl SharedVariable {
    /// Clamps `value` to the variable's bounds. Returns `None` if `value` is not finite.
    #[inline]
    pub fn clamp(&self, value: Slot) -> Option<Slot> {
        Self::clamp_to_bounds(&self.ty, self.bounds(), value)
    }

    /// Clamps `value`, which has type `ty`, to `[min, max]`. Returns `None` if `value` is not finite.
    #[inline]
    pub fn clamp_to_bounds(ty: &Type, [min, max]: [Slot; 2], value: Slot) -> Option<Slot> {
        if matches!(ty, Type::Float | Type::Decibels | Type::Duration) {
            let value = f64::from_slot(value);
            return value.is_finite().then(|| value.max(f64::from_slot(min)).min(f64::from_slot(max)).into_slot());
        }
        Some(i64::from_slot(value).max(i64::from_slot(min)).min(i64::from_slot(max)).into_slot())
    }

    /// Returns the declared range, or the full range of the variable's type if none is declared.
    #[inline]
    pub fn bounds(&self) -> [Slot; 2] {
        self.range.unwrap_or(match self.ty {
            Type::Float | Type::Decibels | Type::Duration => [f64::MIN, f64::MAX].map(f64::into_slot),
            _ => [i64::MIN, i64::MAX].map(i64::into_slot),
        })
    }
}

/// An event that the script sends to the game.
#[derive(Debug, serde::Serialize, serde::Deserialize)]
pub struct OutputEvent {
    /// The name in the script.
    pub name: String,
    /// The parameters.
    pub parameters: Vec<Parameter>,
}

/// A matrix of numbers.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Table {
    /// The number of columns.
    pub columns: usize,
    /// The numbers, in row-major order.
    pub cells: Vec<f64>,
    /// The meaning of the rows.
    #[doc(hidden)]
    #[serde(rename = "form")]
    pub format: TableFormat,
}

/// The meaning of the rows of a [`Table`].
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum TableFormat {
    /// A dense matrix, which the unit or the native type that receives it interprets.
    #[default]
    Grid,
    /// Markov transitions, as [`transitions`](super::transitions) describes.
    Transitions,
    /// MIDI events, as [`MidiEvent::to_row`](super::midi::MidiEvent::to_row) encodes them.
    Midi,
}

impl Table {
    /// Iterates over the rows, in order.
    #[inline]
    pub fn rows(&self) -> ChunksExact<'_, f64> {
        self.cells.chunks_exact(self.columns.max(1))
    }
}

/// The declaration of a variable whose type is registered from Rust.
#[derive(Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct NativeObject {
    /// The name of the variable.
    pub name: String,
    /// The name of the registered type.
    pub type_name: String,
    /// The table initializer.
    pub table: Option<Arc<Table>>,
    /// The string initializer.
    pub text: Option<String>,
}

/// What a source or a filter plays.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub enum Asset {
    /// The patch with this index in [`ObjectProgram::plans`].
    Patch(u16),
    /// One audio clip, or several takes.
    Audio(#[serde(skip)] Arc<[Arc<Clip>]>),
}

/// The declaration of a source or a filter.
#[derive(Debug, serde::Serialize, serde::Deserialize)]
pub struct SourceSlot {
    /// The name in the script. All elements of an array have the same name.
    pub name: String,
    /// The patch or the clips to play.
    pub asset: Asset,
    /// The index of the implicit channel that `-> Bus` declares.
    pub channel: Option<u16>,
}

/// The declaration of a channel.
#[derive(Debug, serde::Serialize, serde::Deserialize)]
pub struct ChannelSlot {
    /// The name in the script. All elements of an array have the same name.
    pub name: String,
    /// An index into [`ObjectProgram::buses`].
    pub bus: u16,
    /// Whether the channel plays without a call to `Play`.
    pub starts_playing: bool,
}

impl ObjectProgram {
    /// Returns the function index of the event named `name`.
    pub fn find_event(&self, name: &str) -> Option<u16> {
        let is_match = |function: &Function| function.kind == FunctionKind::Event && function.name == name;
        self.functions.iter().position(is_match).map(|index| index as u16)
    }

    /// Returns one line for each event, output event, shared variable and enum value that the game can use.
    pub fn describe_interface(&self) -> Vec<String> {
        let format_types = |parameters: &[Parameter]| {
            parameters.iter().map(|parameter| parameter.ty.to_string()).collect::<Vec<_>>().join(", ")
        };
        let mut lines = Vec::new();
        for event in self.functions.iter().filter(|function| function.is_public()) {
            lines.push(format!("event {}({})", event.name, format_types(&event.parameters)));
        }
        for event in &self.outputs {
            lines.push(format!("output event {}({})", event.name, format_types(&event.parameters)));
        }
        for variable in &self.shared {
            lines.push(format!("shared {} {}", variable.ty, variable.name));
        }
        // Each enum value has its own line, so that adding a value leaves all existing lines unchanged.
        for definition in &self.enums {
            lines.extend(definition.variants.iter().map(|variant| format!("{}.{variant}", definition.name)));
        }
        lines
    }

    /// Estimates the memory that the program uses once the VM has prepared it, in bytes.
    pub fn estimate_size_bytes(&self) -> usize {
        const BYTES_PER_INSTRUCTION: usize = 48;
        const BYTES_PER_DECLARATION: usize = 100;
        self.memory.len() * size_of::<Slot>()
            + self.code.len() * BYTES_PER_INSTRUCTION
            + (self.sources.len() + self.channels.len() + self.objects.len()) * BYTES_PER_DECLARATION
    }

    /// Returns the range in `code` of the function with index `function`.
    pub fn code_range(&self, function: usize) -> Range<usize> {
        let start = self.functions[function].entry as usize;
        let end = self.functions.get(function + 1).map_or(self.code.len(), |next| next.entry as usize);
        start..end
    }

    /// Returns the function that contains the instruction with index `instruction`.
    pub fn function_at(&self, instruction: u32) -> &Function {
        &self.functions[self.functions.partition_point(|function| function.entry <= instruction).saturating_sub(1)]
    }
}
