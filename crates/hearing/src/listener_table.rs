//! The generational table of listeners.

use hearken_acoustics::{Bodies, Body};
use hearken_core::dsp::prefetch::prefetch;
use hearken_core::types::{ListenerId, Position};
use slab::Slab;

use crate::listener::Listener;
use crate::listener_state::ListenerState;

/// The listeners' ids, positions, heights and salience thresholds in one step, as parallel arrays.
pub struct ListenerSnapshot {
    pub ids: Vec<ListenerId>,
    pub positions: Vec<Position>,
    pub heights: Vec<f64>,
    pub thresholds: Vec<f64>,
    /// The listeners' bodies and all other occluders.
    pub bodies: Bodies,
}

/// A listener's id has its slot in the low 32 bits and a unique serial number in the high bits. Ids are stored in
/// recordings and seed the localization errors, so both depend on the slab reusing the last freed slot first.
#[derive(Default)]
pub struct ListenerTable {
    /// The states are boxed so that a slot's occupancy can be checked without loading the state that is prefetched.
    slots: Slab<Box<ListenerState>>,
    inserted_count: u64,
}

fn id_to_slot(id: ListenerId) -> usize {
    id.0 as u32 as usize
}

impl ListenerTable {
    pub fn insert(&mut self, listener: Listener) -> ListenerId {
        let entry = self.slots.vacant_entry();
        let id = ListenerId(self.inserted_count << 32 | entry.key() as u64);
        entry.insert(Box::new(ListenerState::new(id, listener)));
        self.inserted_count += 1;
        id
    }

    pub fn remove(&mut self, id: ListenerId) -> Option<ListenerState> {
        self.get(id)?;
        Some(*self.slots.remove(id_to_slot(id)))
    }

    #[inline]
    pub fn get(&self, id: ListenerId) -> Option<&ListenerState> {
        self.slots.get(id_to_slot(id)).map(Box::as_ref).filter(|state| state.memory.id == id)
    }

    #[inline]
    pub fn get_mut(&mut self, id: ListenerId) -> Option<&mut ListenerState> {
        self.get_slot_mut(id_to_slot(id)).filter(|state| state.memory.id == id)
    }

    #[inline]
    pub fn get_slot_mut(&mut self, slot: usize) -> Option<&mut ListenerState> {
        self.slots.get_mut(slot).map(Box::as_mut)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut ListenerState> {
        self.slots.iter_mut().map(|(_, state)| state.as_mut())
    }

    /// Prefetches the data of the next three listeners, which are the last three of `pending_slots`.
    ///
    /// A listener's state points to its receptions, which point to attention states. Each call therefore advances
    /// three listeners by one level of indirection, and reads only memory that the previous call prefetched.
    #[inline(always)]
    pub fn prefetch(&self, pending_slots: &[usize], step: u64) {
        let [.., third, second, first] = *pending_slots else { return };
        if let Some(state) = self.slots.get(third) {
            prefetch::<ListenerState>(state);
        }
        if let Some(state) = self.slots.get(second) {
            state.prefetch_receptions(step);
        }
        if let Some(state) = self.slots.get(first) {
            state.prefetch_attention_states();
        }
    }

    /// Returns the slots of the listeners that receive any sound, by ascending salience and then by descending slot.
    pub fn prioritize_active_slots(&self) -> Vec<usize> {
        // Each sort key has the integer part of the salience in its high half, and the inverted slot in its low half.
        let mut keys: Vec<u64> = self
            .slots
            .iter()
            .filter(|(_, state)| state.is_active())
            .map(|(slot, state)| u64::from(state.max_salience as u32) << 32 | u64::from(!(slot as u32)))
            .collect();
        keys.sort_unstable();
        keys.into_iter().map(|key| !(key as u32) as usize).collect()
    }

    /// Captures all listeners whose height is finite.
    pub fn take_snapshot(&self, other_bodies: &[Body]) -> ListenerSnapshot {
        let memories =
            || self.slots.iter().map(|(_, state)| &state.memory).filter(|memory| memory.listener.height.is_finite());
        let listeners = || memories().map(|memory| &memory.listener);
        ListenerSnapshot {
            ids: memories().map(|memory| memory.id).collect(),
            positions: listeners().map(|listener| listener.position).collect(),
            heights: listeners().map(|listener| listener.height).collect(),
            bodies: Bodies::new(listeners().map(Listener::body).chain(other_bodies.iter().copied())),
            thresholds: listeners().map(|listener| listener.threshold).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::test_support::property_config;

    proptest! {
        #![proptest_config(property_config())]

        /// The reference is the id scheme of version 1 recordings: a stack of free slots and a serial number.
        #[test]
        fn ids_match_a_free_list_and_removed_ids_stay_invalid(
            removals in prop::collection::vec(any::<Option<prop::sample::Index>>(), 0..60),
        ) {
            let mut table = ListenerTable::default();
            let mut live_ids: Vec<ListenerId> = Vec::new();
            let mut removed_ids = Vec::new();
            let mut free_slots = Vec::new();
            for removal in removals {
                if let Some(index) = removal.filter(|_| !live_ids.is_empty()) {
                    let id = live_ids.swap_remove(index.index(live_ids.len()));
                    prop_assert!(table.remove(id).is_some());
                    free_slots.push(id.0 & 0xffff_ffff);
                    removed_ids.push(id);
                } else {
                    let serial_number = (live_ids.len() + removed_ids.len()) as u64;
                    let expected = ListenerId(serial_number << 32 | free_slots.pop().unwrap_or(live_ids.len() as u64));
                    prop_assert_eq!(table.insert(Listener::at(Position::ZERO)), expected);
                    live_ids.push(expected);
                }
                prop_assert!(removed_ids.iter().all(|id| table.remove(*id).is_none()));
            }
        }
    }
}
