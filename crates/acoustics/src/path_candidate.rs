//! The labels of the wavefront search, and the limits that prune them. Lengths are in cells.

use glam::DVec2;

use crate::doors::{DoorSpan, Doors};
use crate::linked_list::{self, NIL};
use crate::{DoorId, Level};

/// Tolerance within which two lengths are equal.
pub(crate) const EPSILON: f64 = 1e-9;
/// A path is pruned if it is longer than an unobstructed path by more than this fraction.
const MAX_EXCESS_FRACTION: f64 = 0.3;
/// A path is also pruned if it is longer than an unobstructed path by more than this distance, a delay of 20 ms.
const MAX_EXCESS_METRES: f64 = 6.86;

/// Returns how much longer than a path of `length` another path may be and still contribute.
pub(crate) fn max_excess_length(level: &Level, length: f64) -> f64 {
    (length * MAX_EXCESS_FRACTION).min(MAX_EXCESS_METRES / level.cell()) + 2.0 * EPSILON
}

/// A path from the source to a corner or a receiver.
#[derive(Clone, Copy)]
pub(crate) struct PathCandidate {
    pub length: f64,
    /// The sum of the path differences of the path's corners.
    pub path_difference: f32,
    /// The index of the last diffraction node on the path. Node 0 is the source.
    pub predecessor: u32,
    pub doors: CrossedDoors,
}

impl PathCandidate {
    /// The zero-length path to the source itself.
    pub const SOURCE: Self = Self {
        length: 0.0,
        path_difference: 0.0,
        predecessor: NIL,
        doors: CrossedDoors { transmission: 1.0, head: NIL },
    };

    pub fn is_straight(&self) -> bool {
        self.predecessor == 0
    }
}

/// The doors that one path crosses.
#[derive(Clone, Copy)]
pub(crate) struct CrossedDoors {
    /// An upper bound on the doors' combined transmission in any band.
    pub transmission: f32,
    /// The head of the path's list in [`DoorLists`].
    head: u32,
}

impl CrossedDoors {
    pub fn is_empty(self) -> bool {
        self.head == NIL
    }
}

/// The linked lists of crossed doors of all paths in one search. Paths with a common prefix share list nodes.
#[derive(Default)]
pub(crate) struct DoorLists {
    nodes: Vec<(DoorId, u32)>,
}

impl DoorLists {
    pub fn clear(&mut self) {
        self.nodes.clear();
    }

    pub fn iter_doors(&self, crossed: CrossedDoors) -> impl Iterator<Item = DoorId> {
        linked_list::iter_items(&self.nodes, crossed.head)
    }

    /// Returns `crossed` extended with each door in `spans` that the segment from `from` to `to` enters.
    #[cold]
    pub fn add_segment(
        &mut self,
        mut crossed: CrossedDoors,
        [from, to]: [DVec2; 2],
        spans: &[DoorSpan],
        doors: &Doors,
    ) -> CrossedDoors {
        let first_new_node = self.nodes.len();
        for span in spans.iter().filter(|span| span.intersects_segment(from, to)) {
            // A path whose last corner is inside a doorway has already crossed that door.
            let starts_in_door = spans.iter().any(|other| other.door == span.door && other.contains(from));
            if !starts_in_door && self.nodes[first_new_node..].iter().all(|(door, _)| *door != span.door) {
                linked_list::push_front(&mut self.nodes, &mut crossed.head, span.door);
                crossed.transmission *= doors[span.door].max_transmission();
            }
        }
        crossed
    }
}

/// The distance and audibility limits of one search.
#[derive(Clone, Copy)]
pub(crate) struct SearchLimits {
    pub max_length: f64,
    /// The square of the length at which the sound becomes inaudible in a free field.
    pub free_field_range_squared: f64,
    /// The minimum increase in the diffraction loss factor per cell of path difference.
    pub loss_per_cell: f64,
    /// The maximum by which the length of a path may exceed the distance between its ends.
    pub max_detour: f64,
    /// Whether the search stops early if its beams are long, as among scattered obstacles.
    pub has_step_budget: bool,
}

impl SearchLimits {
    pub const UNLIMITED: Self = Self {
        max_length: f64::INFINITY,
        free_field_range_squared: f64::INFINITY,
        loss_per_cell: 0.0,
        max_detour: f64::INFINITY,
        has_step_budget: false,
    };

    /// Returns the square of the length at which a diffracted path with `path_difference` becomes inaudible.
    pub fn diffracted_range_squared(self, path_difference: f32) -> f64 {
        self.free_field_range_squared / (3.0 + self.loss_per_cell * f64::from(path_difference))
    }

    /// Returns the maximum length of a path through `doors`. The inverse-square law would scale `max_length` by the
    /// square root of the transmission. The fourth root leaves a margin for reverberation.
    pub fn max_length_through(self, doors: CrossedDoors) -> f64 {
        if doors.transmission < 1.0 {
            self.max_length * f64::from(doors.transmission.sqrt().sqrt())
        } else {
            self.max_length
        }
    }

    /// Returns whether `path` may carry audible energy.
    pub fn is_audible(self, path: PathCandidate) -> bool {
        path.is_straight() || path.length.powi(2) < self.diffracted_range_squared(path.path_difference)
    }
}
