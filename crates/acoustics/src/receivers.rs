//! The receivers of a wavefront search, and the paths that have arrived at them. Lengths are in cells.

use fearless_simd::f64x4;
use fearless_simd::prelude::*;
use glam::DVec2;

use crate::Level;
use crate::linked_list::{self, NIL};
use crate::path_candidate::{PathCandidate, max_excess_length};
use crate::portals::RectId;

/// Number of receivers in one SIMD visibility test.
pub(crate) const GROUP_SIZE: u32 = 4;

/// Above this receiver count, testing a corner against each receiver takes longer than expanding the corner.
const MAX_ELLIPSE_TEST_COUNT: usize = 256;

/// A position to which paths are searched.
#[derive(Clone, Copy)]
pub(crate) struct Receiver {
    pub point: DVec2,
    pub rect: RectId,
    /// A path up to this length must be found even if diffraction makes it inaudible.
    pub required_length: f64,
}

/// The receivers that a path can still reach. `max_length` is the largest of their length bounds.
pub(crate) enum Reachable {
    None,
    One { receiver: DVec2, max_length: f64 },
    Several { max_length: f64 },
}

#[derive(Clone, Copy)]
struct ReceiverSlot {
    rect: RectId,
    required_length: f64,
    /// The head of the receiver's list in `Receivers::arrivals`.
    arrival_head: u32,
}

/// Receivers are stored in slots, ordered so that the receivers of one rectangle are contiguous.
#[derive(Default)]
pub(crate) struct Receivers {
    slots: Vec<ReceiverSlot>,
    /// The `x` and the `y` of each slot, followed by [`GROUP_SIZE`] elements of padding.
    coordinates: [Vec<f64>; 2],
    /// For each slot, the length from which a path cannot contribute, followed by [`GROUP_SIZE`] elements of padding.
    length_bounds: Vec<f64>,
    /// The slot of each receiver, in input order.
    receiver_slots: Vec<u32>,
    /// The start and end of each rectangle's slots.
    rect_slots: Vec<[u32; 2]>,
    arrivals: Vec<(PathCandidate, u32)>,
    /// The number of leading slots whose length bound the search has passed.
    finished_count: usize,
    /// The number of leading slots whose length bound or required length the search has passed.
    satisfied_count: usize,
    max_required_length: f64,
}

impl Receivers {
    pub fn reset(&mut self, receivers: &[Receiver], rect_count: usize) {
        for slot in self.slots.drain(..) {
            self.rect_slots[slot.rect.0 as usize] = [0; 2];
        }
        self.rect_slots.resize(rect_count, [0; 2]);
        self.receiver_slots.clear();
        self.arrivals.clear();
        let padded_count = receivers.len() + GROUP_SIZE as usize;
        for axis in &mut self.coordinates {
            axis.resize(padded_count, 0.0);
        }
        self.length_bounds.clear();
        self.length_bounds.resize(padded_count, f64::INFINITY);
        // Counting sort by rectangle. The first pass stores `[NIL, count]` for each occupied rectangle.
        for receiver in receivers {
            let [start, count] = &mut self.rect_slots[receiver.rect.0 as usize];
            *start = NIL;
            *count += 1;
        }
        // In the second pass, the first receiver of each rectangle allocates the slots for all of them.
        for receiver in receivers {
            let slot =
                ReceiverSlot { rect: receiver.rect, required_length: receiver.required_length, arrival_head: NIL };
            let [start, end] = &mut self.rect_slots[receiver.rect.0 as usize];
            if *start == NIL {
                let count = *end as usize;
                *start = self.slots.len() as u32;
                *end = *start;
                self.slots.resize(self.slots.len() + count, slot);
            }
            self.slots[*end as usize] = slot;
            self.coordinates[0][*end as usize] = receiver.point.x;
            self.coordinates[1][*end as usize] = receiver.point.y;
            self.receiver_slots.push(*end);
            *end += 1;
        }
        self.finished_count = 0;
        self.satisfied_count = 0;
        self.max_required_length = receivers.iter().map(|receiver| receiver.required_length).fold(0.0, f64::max);
    }

    /// Limits the path to each receiver to its distance from `source` plus `max_detour`.
    pub fn limit_detour(&mut self, source: DVec2, max_detour: f64) {
        for slot in 0..self.slots.len() {
            self.length_bounds[slot] = self.get(slot).0.distance(source) + max_detour;
        }
    }

    /// Finds the receivers that a path with `length` at `point` can reach within their length bounds.
    pub fn find_reachable(&self, point: DVec2, length: f64) -> Reachable {
        if self.slots.len() > MAX_ELLIPSE_TEST_COUNT {
            return Reachable::Several { max_length: f64::INFINITY };
        }
        let receivers = (0..self.slots.len()).map(|slot| self.get(slot));
        let reachable = receivers.filter(|(receiver, bound)| length + receiver.distance(point) < *bound);
        reachable.fold(Reachable::None, |found, (receiver, bound)| match found {
            Reachable::None => Reachable::One { receiver, max_length: bound },
            Reachable::One { max_length, .. } | Reachable::Several { max_length } => {
                Reachable::Several { max_length: max_length.max(bound) }
            }
        })
    }

    /// Returns the length from which paths to the receiver at `receiver_index` were discarded.
    pub fn length_bound(&self, receiver_index: usize) -> f64 {
        self.length_bounds[self.receiver_slots[receiver_index] as usize]
    }

    /// Returns the start (inclusive) and the end (exclusive) of the slots in `rect`.
    #[inline(always)]
    pub fn slots_in_rect(&self, rect: RectId) -> [u32; 2] {
        self.rect_slots[rect.0 as usize]
    }

    /// Returns the position and the length bound of the receiver in `slot`.
    #[inline(always)]
    pub fn get(&self, slot: usize) -> (DVec2, f64) {
        (DVec2::new(self.coordinates[0][slot], self.coordinates[1][slot]), self.length_bounds[slot])
    }

    /// Returns the positions and the length bounds of [`GROUP_SIZE`] slots, starting at `first_slot`.
    #[inline(always)]
    pub fn load_group<S: Simd>(&self, simd: S, first_slot: u32) -> ([f64x4<S>; 2], f64x4<S>) {
        let start = first_slot as usize;
        let load = |values: &[f64]| f64x4::from_slice(simd, &values[start..start + GROUP_SIZE as usize]);
        ([load(&self.coordinates[0]), load(&self.coordinates[1])], load(&self.length_bounds))
    }

    /// Records a path to the receiver in `slot`. A path with no doors tightens the receiver's length bound.
    #[inline(always)]
    pub fn add_arrival(&mut self, level: &Level, slot: usize, path: PathCandidate) {
        if path.doors.is_empty() {
            // A receiver with a line of sight takes no diffracted paths.
            let bound = if path.is_straight() { 0.0 } else { path.length + max_excess_length(level, path.length) };
            self.length_bounds[slot] = self.length_bounds[slot].min(bound);
        }
        linked_list::push_front(&mut self.arrivals, &mut self.slots[slot].arrival_head, path);
    }

    /// Records that the search has reached `length`, which must not decrease between calls. Returns whether any
    /// receiver still accepts a longer path.
    #[inline(always)]
    pub fn advance_to(&mut self, length: f64) -> bool {
        let bounds = &self.length_bounds[..self.slots.len()];
        self.finished_count += bounds[self.finished_count..].iter().take_while(|bound| **bound <= length).count();
        let unsatisfied = bounds[self.satisfied_count..].iter().zip(&self.slots[self.satisfied_count..]);
        self.satisfied_count +=
            unsatisfied.take_while(|(bound, slot)| bound.min(slot.required_length) <= length).count();
        self.finished_count < self.slots.len()
    }

    /// Returns the length above which no unfinished receiver requires an inaudible path.
    #[inline(always)]
    pub fn required_length(&self) -> f64 {
        if self.satisfied_count == self.slots.len() { 0.0 } else { self.max_required_length }
    }

    /// Yields the paths to the receiver at `receiver_index` in the input of [`Self::reset`], unsorted.
    pub fn paths_to(&self, receiver_index: usize) -> impl Iterator<Item = PathCandidate> {
        let slot = self.receiver_slots[receiver_index] as usize;
        let bound = self.length_bounds[slot];
        linked_list::iter_items(&self.arrivals, self.slots[slot].arrival_head)
            .filter(move |path| path.length < bound || path.is_straight())
    }
}
