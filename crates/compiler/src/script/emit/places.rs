//! Code generation for loads and stores of variables and array elements.

use hearken_script::ir::bytecode::{Extent, Instruction, Opcode, Register, SlotValue};
use hearken_script::ir::types::Slot;

use super::Emitter;
use crate::script::hir::{Index, Place, Root};

/// A place whose indices have been evaluated. Each `offset` register holds an offset in slots.
#[derive(Clone, Copy)]
pub enum Address {
    Register(Register),
    /// A constant address in the object's memory.
    Field(u32),
    /// An index into the program's shared variables.
    Shared(u16),
    /// An element of an array in the object's memory.
    FieldElement {
        extent_index: u16,
        offset: Register,
    },
    /// An element of a local array or of a slice parameter.
    SliceElement {
        slice: Register,
        offset: Register,
    },
}

/// The opcodes that transfer one slot in one direction, for each addressing mode of memory.
struct TransferCodes {
    field: Opcode,
    field_element: Opcode,
    slice_element: Opcode,
}

const LOAD_CODES: TransferCodes =
    TransferCodes { field: Opcode::LoadField, field_element: Opcode::LoadElement, slice_element: Opcode::LoadSlice };
const STORE_CODES: TransferCodes =
    TransferCodes { field: Opcode::StoreField, field_element: Opcode::StoreElement, slice_element: Opcode::StoreSlice };

impl Emitter<'_> {
    /// Evaluates the indices of `place`.
    pub fn emit_address(&mut self, place: &Place) -> Address {
        match place.root {
            Root::Shared(index) => Address::Shared(index),
            Root::Local { register, .. } if place.indices.is_empty() => {
                Address::Register(register + place.offset as u16)
            }
            Root::Field(extent) if place.indices.is_empty() => Address::Field(extent.start + place.offset),
            Root::Field(extent) => {
                let offset = self.emit_element_offset(place);
                Address::FieldElement { extent_index: self.intern_extent(extent), offset }
            }
            Root::Local { .. } | Root::Slice(_) => {
                let offset = self.emit_element_offset(place);
                Address::SliceElement { slice: self.emit_root_slice(place.root), offset }
            }
        }
    }

    fn intern_extent(&mut self, extent: Extent) -> u16 {
        let next_index = self.narrow_to_field(self.program.extents.len());
        *self.extent_indices.entry(extent).or_insert_with(|| {
            self.program.extents.push(extent);
            next_index
        })
    }

    /// Returns a register that holds a slice of the entire array `root`.
    fn emit_root_slice(&mut self, root: Root) -> Register {
        match root {
            Root::Local { register, slot_count } => {
                let slice = self.allocate_registers(1);
                self.emit(Opcode::LocalSlice, slice, register, slot_count);
                slice
            }
            Root::Field(extent) => self.emit_constant(extent.into_slot()),
            Root::Slice(register) | Root::Shared(register) => register,
        }
    }

    /// Evaluates the offset of `place` for a load or a store.
    ///
    /// Those instructions check the offset against the entire array. For a one-dimensional array of one-slot elements
    /// that equals the check of the index, so the index itself is the offset.
    fn emit_element_offset(&mut self, place: &Place) -> Register {
        let root_slot_count = match place.root {
            Root::Local { slot_count, .. } => Some(u32::from(slot_count)),
            Root::Field(extent) => Some(extent.size),
            _ => None,
        };
        match &place.indices[..] {
            [Index { value, stride: 1, length }] if place.offset == 0 && *length == root_slot_count => {
                self.emit_expression(value)
            }
            _ => self.emit_checked_offset(place),
        }
    }

    /// Computes `place.offset + Σ index × stride` in a new temporary, with a bounds check for each index.
    fn emit_checked_offset(&mut self, place: &Place) -> Register {
        let offset = self.allocate_registers(1);
        let mut is_initialized = place.offset != 0 || place.indices.is_empty();
        if is_initialized {
            self.emit_constant_into(offset, Slot::from(place.offset));
        }
        for index in &place.indices {
            self.with_temporaries(|emitter| emitter.emit_index_term(offset, is_initialized, place.root, index));
            is_initialized = true;
        }
        offset
    }

    /// Checks `index`, and adds `index × stride` to `offset`, or assigns the product unless `is_initialized`.
    fn emit_index_term(&mut self, offset: Register, is_initialized: bool, root: Root, index: &Index) {
        let index_register = self.emit_expression(&index.value);
        let stride = self.emit_constant_operand(Slot::from(index.stride));
        if let Some(length) = index.length {
            self.emit_instruction(Instruction::with_wide(Opcode::CheckIndex, index_register, length));
        } else {
            let length = self.allocate_registers(1);
            let slice = self.emit_root_slice(root);
            self.emit(Opcode::SliceSize, length, slice, 0);
            if index.stride != 1 {
                self.emit_operation(Opcode::DivideInteger, length, length, stride);
            }
            self.emit(Opcode::CheckSliceIndex, index_register, length, 0);
        }
        if !is_initialized {
            self.emit_operation(Opcode::MultiplyInteger, offset, index_register, stride);
        } else if index.stride == 1 {
            self.emit(Opcode::AddInteger, offset, offset, index_register);
        } else {
            let product = self.allocate_registers(1);
            self.emit_operation(Opcode::MultiplyInteger, product, index_register, stride);
            self.emit(Opcode::AddInteger, offset, offset, product);
        }
    }

    /// Writes to `target` a slice of `slot_count` slots that starts at `place`.
    pub fn emit_reference(&mut self, target: Register, place: &Place, slot_count: u32) {
        let offset = self.emit_checked_offset(place);
        let root_slice = self.emit_root_slice(place.root);
        let slot_count = self.emit_constant(Slot::from(slot_count));
        self.emit_copy(target, root_slice, 1);
        self.emit(Opcode::Narrow, target, offset, slot_count);
    }

    pub fn emit_load(&mut self, target: Register, address: Address, slot_count: u64) {
        match address {
            Address::Register(register) => self.emit_copy(target, register, slot_count),
            Address::Shared(index) => {
                self.emit(Opcode::LoadShared, target, index, 0);
                // A shared duration is stored as seconds, so its beats are 0.
                if slot_count == 2 {
                    self.emit_constant_into(target + 1, 0);
                }
            }
            _ => self.emit_transfer(&LOAD_CODES, target, address, slot_count),
        }
    }

    pub fn emit_store(&mut self, address: Address, source: Register, slot_count: u64) {
        match address {
            Address::Register(register) => self.emit_copy(register, source, slot_count),
            Address::Shared(index) if slot_count == 2 => {
                let seconds = self.allocate_registers(1);
                self.emit(Opcode::InSeconds, seconds, source, 0);
                self.emit(Opcode::StoreShared, seconds, index, 0);
            }
            Address::Shared(index) => self.emit(Opcode::StoreShared, source, index, 0),
            _ => self.emit_transfer(&STORE_CODES, source, address, slot_count),
        }
    }

    /// Transfers `slot_count` slots between consecutive registers and the memory at `address`.
    fn emit_transfer(&mut self, codes: &TransferCodes, register: Register, address: Address, slot_count: u64) {
        for slot in 0..slot_count as u16 {
            match address {
                Address::Field(start) => {
                    self.emit_instruction(Instruction::with_wide(
                        codes.field,
                        register + slot,
                        start + u32::from(slot),
                    ));
                }
                Address::FieldElement { extent_index, offset } => {
                    let slot_offset = self.emit_slot_offset(offset, slot);
                    self.emit(codes.field_element, register + slot, slot_offset, extent_index);
                }
                Address::SliceElement { slice, offset } => {
                    let slot_offset = self.emit_slot_offset(offset, slot);
                    self.emit(codes.slice_element, register + slot, slice, slot_offset);
                }
                Address::Register(_) | Address::Shared(_) => return,
            }
        }
    }

    /// Returns a register that holds the value of `offset` plus `slot`.
    fn emit_slot_offset(&mut self, offset: Register, slot: u16) -> Register {
        if slot == 0 {
            return offset;
        }
        let sum = self.allocate_registers(1);
        self.emit(Opcode::AddSmall, sum, offset, slot);
        sum
    }
}
