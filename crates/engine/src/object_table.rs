//! The game thread's table of live objects.

use std::collections::HashMap;
use std::sync::Arc;

use hearken_core::time::Frame;
use hearken_core::types::EmitterId;
use hearken_script::library::Script;
use hearken_vm::{ObjectSlot, Variable};
use slab::Slab;

use crate::EngineError;
use crate::reload::HandleMigration;

/// The game thread's data for one object.
pub struct ObjectEntry {
    pub id: EmitterId,
    pub script: Script,
    /// One for each shared variable that `script` declares.
    pub variables: Vec<Arc<Variable>>,
    /// Present if the object's handles were created for another version of `script`.
    pub migration: Option<HandleMigration>,
    /// No command for the object is scheduled before this frame.
    pub start_frame: Frame,
    /// The latest frame of any command for the object. Its release is not scheduled before this frame.
    pub last_command_frame: Frame,
    pub is_released: bool,
}

impl ObjectEntry {
    /// Returns the frame for a command that is due on `frame`, and keeps the object's release from preceding it.
    pub fn reserve_frame(&mut self, frame: Frame) -> Frame {
        let frame = frame.max(self.start_frame);
        self.last_command_frame = self.last_command_frame.max(frame);
        frame
    }
}

/// Allocates emitter ids and object slots, and maps the former to the latter.
///
/// The most recently freed slot is reused first. The mixing order, and so the exact samples, depends on that.
pub struct ObjectTable {
    entries: Slab<ObjectEntry>,
    /// The current slot of each object. The previous version of a reloaded object fades out in a slot that is only in
    /// `entries`.
    slots: HashMap<EmitterId, ObjectSlot>,
    capacity: usize,
    created_count: u64,
    last_id: u64,
}

impl ObjectTable {
    pub fn new(capacity: usize) -> Self {
        Self { entries: Slab::new(), slots: HashMap::new(), capacity, created_count: 0, last_id: 0 }
    }

    /// Returns the next emitter id without reserving it. Ids start at 1.
    pub fn peek_next_id(&self) -> EmitterId {
        EmitterId(self.last_id + 1)
    }

    /// Marks every id up to `id` as used.
    pub fn reserve_id(&mut self, id: EmitterId) {
        self.last_id = self.last_id.max(id.0);
    }

    /// The number of objects ever created, not counting reloads.
    pub fn created_count(&self) -> u64 {
        self.created_count
    }

    pub fn check_capacity(&self) -> Result<(), EngineError> {
        if self.entries.len() >= self.capacity {
            return Err(EngineError::TooManyObjects { max_count: self.capacity });
        }
        Ok(())
    }

    /// Inserts a newly created object, and reserves its id.
    pub fn insert_new(&mut self, entry: ObjectEntry) {
        self.created_count += 1;
        self.reserve_id(entry.id);
        self.insert(entry);
    }

    /// Inserts `entry` in a free slot, which becomes the current slot of `entry.id`.
    pub fn insert(&mut self, entry: ObjectEntry) -> ObjectSlot {
        let id = entry.id;
        let slot = ObjectSlot(self.entries.insert(entry) as u32);
        self.slots.insert(id, slot);
        slot
    }

    /// Frees `slot`, and returns its entry. The id stays valid if a reload has moved the object to another slot.
    pub fn remove(&mut self, slot: ObjectSlot) -> Option<ObjectEntry> {
        let entry = self.entries.try_remove(slot.index())?;
        if self.slots.get(&entry.id) == Some(&slot) {
            self.slots.remove(&entry.id);
        }
        Some(entry)
    }

    pub fn find_slot(&self, id: EmitterId) -> Option<ObjectSlot> {
        self.slots.get(&id).copied()
    }

    pub fn contains(&self, id: EmitterId) -> bool {
        self.slots.contains_key(&id)
    }

    pub fn get(&self, id: EmitterId) -> Option<&ObjectEntry> {
        self.get_by_slot(self.find_slot(id)?)
    }

    pub fn get_by_slot(&self, slot: ObjectSlot) -> Option<&ObjectEntry> {
        self.entries.get(slot.index())
    }

    pub fn get_by_slot_mut(&mut self, slot: ObjectSlot) -> Option<&mut ObjectEntry> {
        self.entries.get_mut(slot.index())
    }

    /// Iterates in slot order.
    pub fn iter(&self) -> impl Iterator<Item = (ObjectSlot, &ObjectEntry)> {
        self.entries.iter().map(|(index, entry)| (ObjectSlot(index as u32), entry))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_support::compile_script;

    #[test]
    fn freed_slots_are_reused_last_in_first_out() {
        let file = compile_script("soundobject Empty { event Init() {} }");
        let create_entry = |id| ObjectEntry {
            id: EmitterId(id),
            script: file.scripts[0].clone(),
            variables: Vec::new(),
            migration: None,
            start_frame: Frame(0),
            last_command_frame: Frame(0),
            is_released: false,
        };
        let mut table = ObjectTable::new(8);
        for id in 1..=4 {
            table.insert_new(create_entry(id));
        }
        for slot in [1, 3, 0] {
            table.remove(ObjectSlot(slot));
        }
        let slots = [5, 6, 7, 8].map(|id| table.insert(create_entry(id)).0);
        assert_eq!(slots, [0, 3, 1, 4]);
    }
}
