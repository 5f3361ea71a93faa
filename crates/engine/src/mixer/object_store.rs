//! The mix states of all objects and buses, addressed by slot.

use hearken_core::dsp::signal::Signal;
use hearken_dsp::graph::SignalStore;
use hearken_vm::ObjectSlot;

use super::{BoxVec, Bus, ObjectMixState};
use crate::messages::MAX_BUS_COUNT;

/// Slots from this one up refer to buses, whose effects are voices like those of objects.
const FIRST_BUS_SLOT: u32 = 1 << 31;

/// Returns the slot of the copy of a bus's effects that processes its send to the room's reverb.
pub fn get_room_send_slot(bus: usize) -> ObjectSlot {
    get_bus_slot(MAX_BUS_COUNT + bus)
}

pub fn get_bus_slot(bus: usize) -> ObjectSlot {
    ObjectSlot(FIRST_BUS_SLOT + bus as u32)
}

/// Packs an object and the index of one of its sources or channels into the opaque number that a voice carries.
pub fn pack_address(object: ObjectSlot, index: usize) -> u64 {
    u64::from(object.0) << 32 | index as u64
}

pub fn unpack_address(address: u64) -> (ObjectSlot, usize) {
    (ObjectSlot((address >> 32) as u32), address as u32 as usize)
}

pub struct ObjectStore {
    /// Indexed by slot. The game thread allocates the slots.
    pub states: Vec<Option<Box<ObjectMixState>>>,
    /// Each bus comes after the buses that it feeds, so the master is first.
    pub buses: BoxVec<Bus>,
    /// Receives the output of voices that have no channel.
    null_signal: Signal,
}

/// Borrows only the two vectors, so that the caller can still use the store's other field.
#[inline(always)]
fn find_state<'a>(
    states: &'a mut [Option<Box<ObjectMixState>>],
    buses: &'a mut BoxVec<Bus>,
    object: ObjectSlot,
) -> Option<&'a mut ObjectMixState> {
    match object.0.checked_sub(FIRST_BUS_SLOT).map(|bus| bus as usize) {
        Some(bus @ MAX_BUS_COUNT..) => Some(&mut buses.get_mut(bus - MAX_BUS_COUNT)?.room_send),
        Some(bus) => Some(&mut buses.get_mut(bus)?.state),
        None => states.get_mut(object.index())?.as_deref_mut(),
    }
}

impl ObjectStore {
    pub fn with_capacity(object_capacity: usize) -> Self {
        Self {
            states: Vec::with_capacity(object_capacity),
            buses: Vec::with_capacity(MAX_BUS_COUNT),
            null_signal: Signal::default(),
        }
    }

    /// Does not allocate, since the slot is within the capacity.
    pub fn insert(&mut self, object: ObjectSlot, state: Box<ObjectMixState>) {
        if object.index() >= self.states.len() {
            self.states.resize_with(object.index() + 1, || None);
        }
        self.states[object.index()] = Some(state);
    }

    #[inline(always)]
    pub fn get_mut(&mut self, object: ObjectSlot) -> Option<&mut ObjectMixState> {
        find_state(&mut self.states, &mut self.buses, object)
    }
}

impl SignalStore for ObjectStore {
    #[inline(always)]
    fn signal(&mut self, address: u64) -> &mut Signal {
        let (object, index) = unpack_address(address);
        let state = find_state(&mut self.states, &mut self.buses, object);
        match state.and_then(|state| state.channels.get_mut(index)) {
            Some(channel) => &mut channel.signal,
            None => &mut self.null_signal,
        }
    }
}
