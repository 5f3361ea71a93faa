//! Validates a program that was loaded from a bank, so that no index in the program is out of range.
//!
//! Registers have no types at run time, so the VM checks a register's value wherever it uses that value as an index.

#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::fmt;

use super::bytecode::{Instruction, Opcode};
use super::declarations::{BusCall, HostCall, Parameter};
use super::midi::MidiEvent;
use super::mix::{Bus, BusParameter, BusParameterTarget, MASTER, MAX_FILTER_COUNT, Snapshot};
use super::object::{
    Asset, Function, FunctionKind, MAX_EVENT_SLOTS, MAX_MEMORY_SLOTS, MAX_NATIVE_OBJECT_COUNT,
    MAX_SOURCE_OR_CHANNEL_COUNT, ObjectProgram, SharedVariable, SourceSlot, Table, TableFormat,
};
use super::transitions::MAX_ORDER;
use super::types::Type;

/// Why a program failed verification.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum VerifyError {
    /// A section has more entries than one object may have.
    #[error("section `{section}` of `{object}` has {count} entries, but the limit is {limit}")]
    LimitExceeded {
        /// The name of the sound object.
        object: String,
        /// The section that is too large.
        section: Section,
        /// The number of entries in the section.
        count: usize,
        /// The maximum number of entries.
        limit: usize,
    },
    /// A section is invalid as a whole: its length or the order of its entries is incorrect.
    #[error("section `{section}` of `{object}` has an invalid length or order")]
    InvalidLayout {
        /// The name of the sound object.
        object: String,
        /// The invalid section.
        section: Section,
    },
    /// An entry of a section has an index or a value that is out of range.
    #[error("entry {index} in section `{section}` of `{object}` has an index or a value that is out of range")]
    InvalidEntry {
        /// The name of the sound object.
        object: String,
        /// The section that contains the entry.
        section: Section,
        /// The index of the entry in the section.
        index: usize,
    },
    /// An instruction has an operand that is out of range.
    #[error("instruction {index} of `{object}.{function}` has an invalid operand")]
    InvalidInstruction {
        /// The name of the sound object.
        object: String,
        /// The name of the function.
        function: String,
        /// The index of the instruction in the function.
        index: usize,
    },
    /// The last instruction of a function is not `Return`.
    #[error("`{object}.{function}` does not end with a `Return` instruction")]
    MissingReturn {
        /// The name of the sound object.
        object: String,
        /// The name of the function.
        function: String,
    },
}

/// One of the lists that a program consists of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Section {
    /// The initial memory slots.
    Memory,
    /// The source line of each instruction.
    Lines,
    /// The functions and events.
    Functions,
    /// The extents of arrays.
    Arrays,
    /// The member variables.
    Variables,
    /// The shared variables.
    SharedVariables,
    /// The native objects and their tables.
    NativeObjects,
    /// The compiled patches.
    Patches,
    /// The sources and filters.
    Sources,
    /// The channels.
    Channels,
    /// The buses.
    Buses,
    /// The mix snapshots.
    Snapshots,
    /// The host calls.
    HostCalls,
}

impl fmt::Display for Section {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Memory => "memory",
            Self::Lines => "lines",
            Self::Functions => "functions",
            Self::Arrays => "arrays",
            Self::Variables => "variables",
            Self::SharedVariables => "shared variables",
            Self::NativeObjects => "native objects",
            Self::Patches => "patches",
            Self::Sources => "sources",
            Self::Channels => "channels",
            Self::Buses => "buses",
            Self::Snapshots => "snapshots",
            Self::HostCalls => "host calls",
        })
    }
}

impl ObjectProgram {
    /// Checks that the VM and the mixer can run the program without an out-of-range index. Returns the first error.
    pub fn verify(&self) -> Result<(), VerifyError> {
        self.verify_limits()?;
        self.verify_layout()?;
        self.verify_entries()?;
        // This step indexes with function entry points and host calls, which the previous steps have validated.
        self.verify_code()
    }

    fn verify_limits(&self) -> Result<(), VerifyError> {
        for (section, count, limit) in [
            (Section::Memory, self.memory.len(), MAX_MEMORY_SLOTS),
            (Section::NativeObjects, self.objects.len(), MAX_NATIVE_OBJECT_COUNT),
            (Section::Sources, self.sources.len(), MAX_SOURCE_OR_CHANNEL_COUNT),
            (Section::Channels, self.channels.len(), MAX_SOURCE_OR_CHANNEL_COUNT),
            (Section::Functions, self.functions.len(), usize::from(u16::MAX) - 1),
        ] {
            if count > limit {
                return Err(VerifyError::LimitExceeded { object: self.name.clone(), section, count, limit });
            }
        }
        Ok(())
    }

    fn verify_layout(&self) -> Result<(), VerifyError> {
        // The functions partition the code into consecutive, non-empty ranges that start at instruction 0.
        let boundaries = self.functions.iter().map(|function| function.entry as usize).chain([self.code.len()]);
        let is_code_partitioned =
            self.functions.first().is_some_and(|first| first.entry == 0) && boundaries.is_sorted_by(|a, b| a < b);
        for (section, is_valid) in [
            (Section::Lines, self.lines.len() == self.code.len()),
            (Section::Functions, is_code_partitioned),
            (Section::Buses, self.buses.first().is_some_and(|bus| bus.name == MASTER)),
        ] {
            if !is_valid {
                return Err(VerifyError::InvalidLayout { object: self.name.clone(), section });
            }
        }
        Ok(())
    }

    fn verify_entries(&self) -> Result<(), VerifyError> {
        let is_in_memory = |start: u32, size: u64| size.saturating_add(start.into()) <= self.memory.len() as u64;
        self.verify_each(Section::Lines, &self.lines, |line| usize::from(line.file) < self.files.len())?;
        self.verify_each(Section::Functions, &self.functions, has_valid_parameters)?;
        self.verify_each(Section::Arrays, &self.extents, |extent| is_in_memory(extent.start, extent.size.into()))?;
        self.verify_each(Section::Variables, &self.fields, |field| is_in_memory(field.address, field.ty.slot_count()))?;
        self.verify_each(Section::SharedVariables, &self.shared, is_valid_shared_variable)?;
        self.verify_each(Section::NativeObjects, &self.objects, |object| {
            object.table.as_deref().is_none_or(is_valid_table)
        })?;
        self.verify_each(Section::Patches, &self.plans, |plan| plan.unplayable_reason.is_none())?;
        self.verify_each(Section::Sources, &self.sources, |source| self.is_valid_source(source))?;
        self.verify_each(Section::Channels, &self.channels, |channel| usize::from(channel.bus) < self.buses.len())?;
        let mut bus_names = HashSet::new();
        self.verify_each(Section::Buses, self.buses.iter().enumerate(), |(index, bus)| {
            bus_names.insert(&bus.name) && self.is_valid_bus(index, bus)
        })?;
        self.verify_each(Section::Snapshots, &self.snapshots, |snapshot| self.is_valid_snapshot(snapshot))?;
        self.verify_each(Section::HostCalls, &self.host_calls, |call| self.is_valid_host_call(call))
    }

    fn verify_each<T>(
        &self,
        section: Section,
        entries: impl IntoIterator<Item = T>,
        mut is_valid: impl FnMut(T) -> bool,
    ) -> Result<(), VerifyError> {
        match entries.into_iter().position(|entry| !is_valid(entry)) {
            Some(index) => Err(VerifyError::InvalidEntry { object: self.name.clone(), section, index }),
            None => Ok(()),
        }
    }

    fn verify_code(&self) -> Result<(), VerifyError> {
        for (function_index, function) in self.functions.iter().enumerate() {
            let code = &self.code[self.code_range(function_index)];
            for (index, instruction) in code.iter().enumerate() {
                if !self.is_valid_instruction(*instruction, function, index, code.len()) {
                    let object = self.name.clone();
                    return Err(VerifyError::InvalidInstruction { object, function: function.name.clone(), index });
                }
            }
            if code.last().is_some_and(|last| last.code != Opcode::Return) {
                return Err(VerifyError::MissingReturn { object: self.name.clone(), function: function.name.clone() });
            }
        }
        Ok(())
    }

    fn is_valid_source(&self, source: &SourceSlot) -> bool {
        let has_asset = match &source.asset {
            Asset::Patch(plan) => usize::from(*plan) < self.plans.len(),
            Asset::Audio(takes) => !takes.is_empty(),
        };
        has_asset && source.channel.is_none_or(|channel| usize::from(channel) < self.channels.len())
    }

    /// A bus may output only to buses with a lower index, so the routing graph has no cycles.
    fn is_valid_bus(&self, index: usize, bus: &Bus) -> bool {
        let find_plan = |filter: u16| self.plans.get(usize::from(bus.filters.get(usize::from(filter))?.1));
        let is_valid_parameter = |parameter: &BusParameter| {
            let has_target = match parameter.target {
                BusParameterTarget::Gain => true,
                BusParameterTarget::Send(destination) => usize::from(destination) < index,
                BusParameterTarget::Duck(key, _) => usize::from(key) < self.buses.len(),
                BusParameterTarget::Port { filter, port } => {
                    find_plan(filter).is_some_and(|plan| usize::from(port) < plan.ports.len())
                }
            };
            has_target && parameter.value.is_finite() && parameter.ty.slot_count() <= 2
        };
        usize::from(bus.parent) < index.max(1)
            && bus.filters.len() <= MAX_FILTER_COUNT
            && (0..bus.filters.len() as u16).all(|filter| find_plan(filter).is_some_and(|plan| !plan.inputs.is_empty()))
            && bus.parameters.first().is_some_and(|parameter| parameter.target == BusParameterTarget::Gain)
            && bus.parameters.iter().all(is_valid_parameter)
    }

    fn has_bus_parameter(&self, bus: usize, parameter: usize) -> bool {
        self.buses.get(bus).is_some_and(|bus| parameter < bus.parameters.len())
    }

    fn is_valid_snapshot(&self, snapshot: &Snapshot) -> bool {
        snapshot
            .settings
            .iter()
            .all(|&(bus, parameter, value)| value.is_finite() && self.has_bus_parameter(bus, parameter))
    }

    fn is_valid_host_call(&self, call: &HostCall) -> bool {
        match *call {
            HostCall::Send(output) => usize::from(output) < self.outputs.len(),
            HostCall::Bus(bus, BusCall::SetParameter(parameter)) => {
                self.has_bus_parameter(bus.into(), parameter.into())
            }
            HostCall::Bus(bus, _) => usize::from(bus) < self.buses.len(),
            HostCall::Snapshot(snapshot, _) => usize::from(snapshot) < self.snapshots.len(),
            _ => true,
        }
    }

    /// `offset` is the index of `instruction` in `function`, which has `function_length` instructions.
    fn is_valid_instruction(
        &self,
        instruction: Instruction,
        function: &Function,
        offset: usize,
        function_length: usize,
    ) -> bool {
        if instruction.constant_index().is_some_and(|index| index >= self.constants.len()) {
            return false;
        }
        let Instruction { code, a, b, c, has_constant } = instruction;
        let are_in_frame = |registers: &[u16]| registers.iter().all(|register| *register < function.registers);
        // Whether the frame has `count` consecutive registers that start at `a`.
        let has_registers_from_a = |count: u64| count.saturating_add(a.into()) <= function.registers.into();
        let index = usize::from(b);
        let is_target_in_function =
            (offset + 1).checked_add_signed((c as i16).into()).is_some_and(|target| target < function_length);
        match code {
            Opcode::Jump => is_target_in_function,
            _ if code.is_jump() => are_in_frame(&[a]) && (has_constant || are_in_frame(&[b])) && is_target_in_function,
            _ if has_constant => code.is_pure() && are_in_frame(&[a, b]),
            Opcode::Constant | Opcode::CheckIndex | Opcode::Now | Opcode::FrameLength | Opcode::BarLength => {
                are_in_frame(&[a])
            }
            Opcode::LoadField | Opcode::StoreField => {
                are_in_frame(&[a]) && instruction.wide_operand() < self.memory.len()
            }
            Opcode::LoadElement | Opcode::StoreElement => are_in_frame(&[a, b]) && usize::from(c) < self.extents.len(),
            Opcode::LoadShared | Opcode::StoreShared => are_in_frame(&[a]) && index < self.shared.len(),
            Opcode::Clear => has_registers_from_a(b.into()),
            Opcode::AddSmall | Opcode::LocalSlice => are_in_frame(&[a, b]),
            Opcode::Call => {
                let callee = self.functions.get(index);
                a > 0 && callee.is_some_and(|callee| has_registers_from_a(callee.argument_slots.into()))
            }
            Opcode::Spawn => self.functions.get(index).is_some_and(|callee| {
                callee.kind != FunctionKind::Function && has_registers_from_a(callee.argument_slots.into())
            }),
            Opcode::Stop => index < self.functions.len(),
            Opcode::CallNative => has_registers_from_a(0) && index < self.natives.len(),
            Opcode::CallHost => match self.host_calls.get(index) {
                Some(HostCall::Print(types)) => has_registers_from_a(count_slots(types)),
                Some(HostCall::Send(output)) => {
                    has_registers_from_a(count_parameter_slots(&self.outputs[usize::from(*output)].parameters))
                }
                Some(_) => has_registers_from_a(0),
                None => false,
            },
            Opcode::Return => true,
            Opcode::Wait | Opcode::Await => are_in_frame(&[a]) && b <= function.registers,
            _ => are_in_frame(&[a, b, c]),
        }
    }
}

fn count_slots<'a>(types: impl IntoIterator<Item = &'a Type>) -> u64 {
    types.into_iter().fold(0, |sum, ty| sum.saturating_add(ty.slot_count()))
}

fn count_parameter_slots(parameters: &[Parameter]) -> u64 {
    count_slots(parameters.iter().map(|parameter| &parameter.ty))
}

fn has_valid_parameters(function: &Function) -> bool {
    let max_slots = match function.kind {
        FunctionKind::Function => function.registers.into(),
        FunctionKind::Event if !function.has_lifecycle_name() => MAX_EVENT_SLOTS,
        _ => 0,
    };
    count_parameter_slots(&function.parameters) == u64::from(function.argument_slots)
        && usize::from(function.argument_slots) <= max_slots
}

fn is_valid_shared_variable(variable: &SharedVariable) -> bool {
    variable.ty.is_plain() && variable.clamp(variable.initial) == Some(variable.initial)
}

fn is_valid_table(table: &Table) -> bool {
    let has_valid_width = match table.format {
        TableFormat::Grid => table.columns > 0,
        TableFormat::Transitions => (2..=MAX_ORDER + 2).contains(&table.columns),
        TableFormat::Midi => table.columns == MidiEvent::COLUMN_COUNT,
    };
    has_valid_width && table.cells.len().is_multiple_of(table.columns) && table.cells.iter().all(|cell| !cell.is_nan())
}
