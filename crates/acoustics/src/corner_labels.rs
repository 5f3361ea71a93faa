//! The best path that the wavefront search has found to each corner. Lengths are in cells.
//!
//! A corner is settled again by a longer path if that path has a higher transmission through doors.

use crate::path_candidate::{EPSILON, PathCandidate};
use crate::portals::CornerId;

#[derive(Clone, Copy)]
struct CornerLabel {
    /// The length of the shortest candidate among those with the highest transmission.
    length: f64,
    /// The highest transmission of any candidate.
    transmission: f32,
    /// The highest transmission of any path that has settled the corner.
    settled_transmission: f32,
}

const UNVISITED: CornerLabel = CornerLabel { length: f64::INFINITY, transmission: 0.0, settled_transmission: 0.0 };

#[derive(Default)]
pub(crate) struct CornerLabels {
    labels: Vec<CornerLabel>,
    length_bounds: Vec<f64>,
    /// The corners whose labels `reset` must restore.
    modified: Vec<CornerId>,
}

impl CornerLabels {
    pub fn reset(&mut self, corner_count: usize) {
        for CornerId(corner) in self.modified.drain(..) {
            self.labels[corner as usize] = UNVISITED;
            self.length_bounds[corner as usize] = f64::INFINITY;
        }
        self.labels.resize(corner_count, UNVISITED);
        self.length_bounds.resize(corner_count, f64::INFINITY);
    }

    /// Returns the length from which any path to `corner` is dominated by an unobstructed candidate.
    #[inline(always)]
    pub fn length_bound(&self, corner: CornerId) -> f64 {
        self.length_bounds[corner.0 as usize]
    }

    /// Returns [`Self::length_bound`] for all corners, indexed by corner ID.
    #[inline(always)]
    pub fn length_bounds(&self) -> &[f64] {
        &self.length_bounds
    }

    /// Records a candidate path to `corner`. Returns whether it is shorter or has a higher transmission than the label.
    #[inline(always)]
    pub fn relax(&mut self, corner: CornerId, PathCandidate { length, doors, .. }: PathCandidate) -> bool {
        let label = &mut self.labels[corner.0 as usize];
        // The `EPSILON` margin keeps a straight path from being split at each corner that it grazes.
        let is_improvement = (doors.transmission > label.settled_transmission)
            & ((doors.transmission > label.transmission) | (length < label.length - EPSILON));
        if is_improvement && doors.transmission >= label.transmission {
            label.length = length;
            label.transmission = doors.transmission;
            self.length_bounds[corner.0 as usize] =
                if doors.transmission == 1.0 { length - EPSILON } else { f64::INFINITY };
            self.modified.push(corner);
        }
        is_improvement
    }

    /// Settles `corner` with a dequeued candidate and returns `true`, unless another candidate dominates that one.
    /// Candidates must be passed in order of increasing length.
    #[inline(always)]
    pub fn settle(&mut self, corner: CornerId, PathCandidate { length, doors, .. }: PathCandidate) -> bool {
        let label = &mut self.labels[corner.0 as usize];
        let is_best = (doors.transmission > label.settled_transmission)
            & ((doors.transmission > label.transmission) | (length <= label.length));
        if is_best {
            label.settled_transmission = doors.transmission;
        }
        is_best
    }
}
