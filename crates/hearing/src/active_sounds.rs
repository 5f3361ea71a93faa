//! The table of sounds that are propagating. A sound keeps its slot until it is removed.

use hearken_core::types::{EmissionId, EmitterId};
use slab::Slab;

use crate::propagating_sound::PropagatingSound;
use crate::source_signal::SourceSignal;

/// Slots break ties in the processing order, so percepts depend on the slab reusing the last freed slot first.
#[derive(Default)]
pub struct ActiveSounds {
    slots: Slab<PropagatingSound>,
    /// The number of sounds ever inserted, which is the most recent id.
    inserted_count: u64,
}

impl ActiveSounds {
    /// Inserts the signal that `build_signal` returns for a new id, and returns the id and the slot.
    pub fn insert(&mut self, build_signal: impl FnOnce(EmissionId) -> SourceSignal) -> (EmissionId, usize) {
        self.inserted_count += 1;
        let id = EmissionId(self.inserted_count);
        (id, self.slots.insert(PropagatingSound::new(build_signal(id))))
    }

    #[inline(always)]
    pub fn get(&self, slot: usize) -> Option<&PropagatingSound> {
        self.slots.get(slot)
    }

    pub fn get_mut(&mut self, slot: usize) -> Option<&mut PropagatingSound> {
        self.slots.get_mut(slot)
    }

    pub fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &PropagatingSound> {
        self.slots.iter().map(|(_, sound)| sound)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut PropagatingSound> {
        self.slots.iter_mut().map(|(_, sound)| sound)
    }

    pub fn iter_slots(&self) -> impl Iterator<Item = (usize, &PropagatingSound)> {
        self.slots.iter()
    }

    /// Marks the paths of every sound as out of date.
    pub fn invalidate_paths(&mut self) {
        for sound in self.iter_mut() {
            sound.invalidate_paths();
        }
    }

    /// Stops the looping noise of one emitter.
    pub fn stop_noise(&mut self, emitter: EmitterId) {
        for sound in self.iter_mut() {
            if sound.signal.emission.emitter == emitter && sound.signal.is_noise() {
                sound.signal.stop();
            }
        }
    }

    /// Removes the sounds that match `predicate`, and returns them from the oldest to the newest.
    pub fn remove_where(&mut self, predicate: impl Fn(&PropagatingSound) -> bool) -> Vec<PropagatingSound> {
        let slots: Vec<usize> = self.iter_slots().filter(|(_, sound)| predicate(sound)).map(|(slot, _)| slot).collect();
        let mut removed: Vec<PropagatingSound> = slots.into_iter().map(|slot| self.slots.remove(slot)).collect();
        removed.sort_by_key(|sound| sound.signal.emission.id);
        removed
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_support::tone_sound;

    fn insert_sound(sounds: &mut ActiveSounds) -> (u64, usize) {
        let (id, slot) = sounds.insert(|id| SourceSignal::from_sound(id, 0.0, tone_sound(1, [0.0, 0.0], 60.0)));
        (id.0, slot)
    }

    #[test]
    fn freed_slots_are_reused_in_reverse_order_with_new_ids() {
        let mut sounds = ActiveSounds::default();
        assert_eq!([(); 3].map(|()| insert_sound(&mut sounds)), [(1, 0), (2, 1), (3, 2)]);
        sounds.remove_where(|_| true);
        assert_eq!([(); 4].map(|()| insert_sound(&mut sounds)), [(4, 2), (5, 1), (6, 0), (7, 3)]);
        let removed_ids: Vec<_> =
            sounds.remove_where(|_| true).iter().map(|sound| sound.signal.emission.id.0).collect();
        assert_eq!(removed_ids, [4, 5, 6, 7]);
    }
}
