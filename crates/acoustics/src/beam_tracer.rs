//! 2D beam tracing through portals: finds the corners and rectangles visible from a batch of points. Lengths are in
//! cells.
//!
//! # Derivation
//!
//! A beam points either up or down. An upward beam has its `y` negated, so every beam advances in increasing `depth`,
//! the `y` distance from its origin. Lateral offsets from the origin are held in two SIMD lanes: `u[0] = x` for the
//! left side and `u[1] = -x` for the right side. In each lane, "inside" then means "greater", so one formula serves
//! both sides:
//!
//! - The beam is the set of points with `u >= slope * depth` in both lanes.
//! - A portal at `depth` with ends at `end` is the set of points with `u >= end` in both lanes.
//!
//! One step intersects a beam with one portal:
//!
//! 1. The sides of the beam cross the portal's line at `side = slope * depth`. Where `side < end`, part of the beam
//!    misses the portal on that side, and is tested against that child in the portal tree.
//! 2. The part that passes has the slopes `max(slope, end / depth)` and the bounds `entry = max(side, end)`. It is
//!    non-empty if `entry[0] < -entry[1]`. Its nearest point has the lateral offset `max(entry, 0)`, which gives the
//!    range test.
//! 3. Every wall corner lies at an end of a portal, so testing the two ends finds all visible corners.
//! 4. Suppose that the corner at one end has a known path of length `bound`. A point on the portal at a distance `s`
//!    from that corner then has a path of length `bound + s`. The beam's own path length to that point grows by at most
//!    1 per unit of `s`, so the beam compares best at the far side, `s = -end - entry.reverse()`. If the beam is longer
//!    even there by more than `max_excess`, it cannot contribute to any receiver and is dropped.
//!
//! A test `distance < limit` is evaluated as `distance² < limit * |limit|`, which needs no square root and is false for
//! a negative limit.
//!
//! # Scheduling
//!
//! Each step of one beam depends on the previous step, and its outcome is unpredictable. The steps of all queries
//! therefore share one FIFO queue, which overlaps their cache misses, and a step appends to its outputs without
//! branching.

use fearless_simd::prelude::*;
use fearless_simd::{f64x2, f64x4};
use glam::DVec2;
use prefetch_index::prefetch_index;

use crate::branchless_vec::BranchlessVec;
use crate::grid::CLEARANCE;
use crate::portals::{CornerId, PortalId, RectId};
use crate::rect_decomposition::FreeRects;

/// The finite substitute for the slope of a horizontal ray.
const MAX_SLOPE: f64 = 1e15;
/// The substitute for a depth of zero. `MAX_SLOPE * MIN_DEPTH` must exceed the width of any level.
const MIN_DEPTH: f64 = 1e-9;
/// Maximum number of items that one step appends to either output.
const MAX_OUTPUTS_PER_STEP: usize = 3;

/// An interval of directions that all point up or all point down.
#[derive(Clone, Copy)]
pub(crate) struct Beam {
    pub is_down: bool,
    /// The minimum and maximum of `dx / |dy|`.
    pub slopes: [f64; 2],
}

impl Beam {
    /// Two beams that together cover all directions.
    pub const FULL_CIRCLE: [Self; 2] = [Self::half_plane(false), Self::half_plane(true)];

    const fn half_plane(is_down: bool) -> Self {
        Self { is_down, slopes: [f64::NEG_INFINITY, f64::INFINITY] }
    }
}

pub(crate) struct VisibilityQuery {
    /// The apex of the beam, which must be at least [`CLEARANCE`] inside `rect`.
    pub origin: DVec2,
    pub rect: RectId,
    pub beam: Beam,
    /// The length of the path from the source to `origin`.
    pub path_length: f64,
    /// The maximum distance from `origin` to trace.
    pub max_distance: f64,
}

/// The origin of a query, in the mirrored coordinates of the portals that its beam crosses.
#[derive(Clone, Copy)]
struct BeamOrigin {
    /// `[x, -x]`.
    mirrored_xs: [f64; 2],
    /// `y * y_sign`.
    mirrored_y: f64,
    /// 1 for a downward beam, and -1 for an upward beam.
    y_sign: f64,
    path_length: f64,
    max_distance_squared: f64,
}

/// A part of a beam, and the portal subtree to intersect it with next.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
pub(crate) struct BeamStep {
    /// The slope of the left side, and the negated slope of the right side.
    slopes: [f64; 2],
    portal: PortalId,
    pub query_index: u32,
    /// The rectangle that the beam has just entered, or the default ID for a step that descends a portal tree.
    pub rect: RectId,
}

/// Traces a batch of queries, which are indexed from 0 in insertion order.
#[derive(Default)]
pub(crate) struct BeamTracer {
    origins: Vec<BeamOrigin>,
    /// The work queue. Processed steps stay in it, as the record of the rectangles that each beam enters.
    steps: BranchlessVec<BeamStep>,
    visible_corners: BranchlessVec<(u32, CornerId)>,
    has_doors: bool,
    door_rects: Vec<(usize, RectId)>,
}

impl BeamTracer {
    #[inline(always)]
    pub fn clear(&mut self) {
        self.origins.clear();
        self.door_rects.clear();
        self.steps.count = 0;
        self.visible_corners.count = 0;
        self.has_doors = false;
    }

    #[inline(always)]
    pub fn add_query(&mut self, rects: &FreeRects, query: VisibilityQuery) {
        let VisibilityQuery { origin, rect, beam, path_length, max_distance } = query;
        let y_sign = if beam.is_down { 1.0 } else { -1.0 };
        let start_rect = rects.get(rect);
        let step = BeamStep {
            slopes: [beam.slopes[0], -beam.slopes[1]].map(|slope| slope.clamp(-MAX_SLOPE, MAX_SLOPE)),
            portal: start_rect.portal_root(beam.is_down),
            query_index: self.origins.len() as u32,
            rect,
        };
        prefetch_index(rects.portals(), step.portal.0 as usize);
        self.origins.push(BeamOrigin {
            mirrored_xs: [origin.x, -origin.x],
            mirrored_y: origin.y * y_sign,
            y_sign,
            path_length,
            max_distance_squared: max_distance * max_distance,
        });
        self.steps.push_if(true, step);
        self.has_doors |= start_rect.has_doors();
    }

    /// Traces all queries. A corner is reported only if the path to it is shorter than its entry in `length_bounds`. A
    /// beam ends where a path through a corner reaches all of it with a length that is shorter by more than
    /// `max_excess`.
    #[inline(always)]
    pub fn trace_queries<S: Simd>(&mut self, simd: S, rects: &FreeRects, length_bounds: &[f64], max_excess: f64) {
        for index in 0..self.origins.len() {
            // A beam with a horizontal side also sees the corners on the rear edge of its first rectangle.
            if self.steps.items[index].slopes.contains(&-MAX_SLOPE) {
                self.test_all_corners(simd, rects, length_bounds, self.steps.items[index]);
            }
        }
        let mut processed_count = 0;
        while processed_count < self.steps.count {
            self.steps.reserve_spare(MAX_OUTPUTS_PER_STEP);
            self.visible_corners.reserve_spare(MAX_OUTPUTS_PER_STEP);
            processed_count = self.process_steps(simd, rects, length_bounds, max_excess, processed_count);
        }
        if self.has_doors {
            // The corners of doors are not at the ends of portals.
            for index in 0..processed_count {
                let step = self.steps.items[index];
                if rects.get(step.rect).has_doors() {
                    self.door_rects.push((step.query_index as usize, step.rect));
                    self.test_all_corners(simd, rects, length_bounds, step);
                }
            }
        }
    }

    /// Yields pairs of a query index and a visible corner, possibly with duplicates. They include every corner to which
    /// the query gives a useful path.
    #[inline(always)]
    pub fn visible_corners(&self) -> impl Iterator<Item = (usize, CornerId)> {
        self.visible_corners.as_slice().iter().map(|(query_index, corner)| (*query_index as usize, *corner))
    }

    /// Returns the processed steps, which record the rectangles that each query's beam enters.
    #[inline(always)]
    pub fn steps(&self) -> &[BeamStep] {
        self.steps.as_slice()
    }

    /// Returns pairs of a query index and a rectangle with doors that the query's beam enters.
    pub fn door_rects(&self) -> &[(usize, RectId)] {
        &self.door_rects
    }

    /// Tests four points in `step.rect`. Returns a mask with a bit for each point that is inside the step's beam and
    /// whose path length is below its lane of `length_bounds`.
    #[inline(always)]
    pub fn test_points<S: Simd>(&self, step: &BeamStep, [x, y]: [f64x4<S>; 2], length_bounds: f64x4<S>) -> u16 {
        let origin = &self.origins[step.query_index as usize];
        let [left_slope, right_slope] = step.slopes;
        let lateral = x - origin.mirrored_xs[0];
        let depth = y * origin.y_sign - origin.mirrored_y;
        let max_distance = length_bounds - origin.path_length;
        let clamped_depth = depth.max(MIN_DEPTH);
        let distance_squared = lateral * lateral + depth * depth;
        let is_inside = depth.simd_ge(0.0)
            & lateral.simd_ge(clamped_depth * left_slope)
            & (-lateral).simd_ge(clamped_depth * right_slope);
        let is_shorter = distance_squared.simd_lt(max_distance * max_distance.abs());
        ((is_inside | distance_squared.simd_eq(0.0)) & is_shorter).to_bitmask() as u16
    }

    /// Tests every corner of `step.rect`, for the cases in which testing the ends of portals would miss some.
    #[inline(always)]
    fn test_all_corners<S: Simd>(&mut self, simd: S, rects: &FreeRects, length_bounds: &[f64], step: BeamStep) {
        for corner in rects.get(step.rect).corners() {
            let [x, y] = rects.corner(corner).0.point().to_array();
            let length_bound = f64x4::splat(simd, length_bounds[corner.0 as usize]);
            let mask = self.test_points(&step, [f64x4::splat(simd, x), f64x4::splat(simd, y)], length_bound);
            self.visible_corners.push_if(mask != 0, (step.query_index, corner));
        }
    }

    /// Processes steps from `next_index` until the queue is empty or an output has no spare capacity, and returns the
    /// index of the first unprocessed step. The loop makes no calls, so its state stays in registers.
    ///
    /// The numbered comments refer to the derivation in the module documentation.
    #[inline(always)]
    fn process_steps<S: Simd>(
        &mut self,
        simd: S,
        rects: &FreeRects,
        length_bounds: &[f64],
        max_excess: f64,
        mut next_index: usize,
    ) -> usize {
        let load_pair = |lanes: [f64; 2]| f64x2::load_array(simd, lanes);
        let portals = rects.portals();
        let origins = &self.origins[..];
        let steps = &mut self.steps.items[..];
        let corners = &mut self.visible_corners.items[..];
        let mut step_count = self.steps.count;
        let mut corner_count = self.visible_corners.count;
        let mut has_doors = false;
        while let Some(&step @ BeamStep { query_index, .. }) = steps[..step_count].get(next_index)
            && let Some(new_steps) = steps[step_count..].first_chunk_mut::<MAX_OUTPUTS_PER_STEP>()
            && let Some(new_corners) = corners[corner_count..].first_chunk_mut::<MAX_OUTPUTS_PER_STEP>()
        {
            next_index += 1;
            if step.portal == PortalId::NONE {
                continue;
            }
            let origin = &origins[query_index as usize];
            let portal = &portals[step.portal.0 as usize];
            let slopes = load_pair(step.slopes);
            prefetch_index(portals, portal.next_root.0 as usize);
            let ends = load_pair(portal.end_xs.map(f64::from)) - load_pair(origin.mirrored_xs);
            let depth = f64x2::splat(simd, f64::from(portal.y) - origin.mirrored_y);
            let clipped_slopes = slopes.max(ends / depth);
            let sides = slopes * depth;

            // 1. Descend into each child on whose side the beam extends past this portal.
            let overhang_mask = sides.simd_lt(ends).to_bitmask();
            let mut child_count = 0;
            for (side, child) in portal.children.into_iter().enumerate() {
                if side == 0 || child != PortalId::NONE {
                    new_steps[child_count] = BeamStep { portal: child, rect: RectId::default(), ..step };
                    child_count += usize::from((overhang_mask >> side & 1 != 0) & (child != PortalId::NONE));
                }
            }

            // 3. A corner beyond the portal is tested against the clipped beam. NaN for a missing corner fails each
            //    test.
            let corner_lateral = ends + CLEARANCE;
            let corner_depth = load_pair(portal.corner_ys.map(f64::from)) - origin.mirrored_y;
            let corner_bounds =
                load_pair([length_bounds[portal.corners[0].0 as usize], length_bounds[portal.corners[1].0 as usize]])
                    - origin.path_length;
            let is_beyond = corner_depth.simd_gt(depth);
            let is_inside = corner_lateral.simd_ge(is_beyond.select(clipped_slopes, slopes) * corner_depth)
                & (-corner_lateral)
                    .simd_ge(is_beyond.select(clipped_slopes.reverse(), slopes.reverse()) * corner_depth);
            let is_shorter = (corner_lateral * corner_lateral + corner_depth * corner_depth)
                .simd_lt(corner_bounds * corner_bounds.abs());
            let visible_mask = (is_inside & is_shorter).to_bitmask() as usize;
            new_corners[0] = (query_index, portal.corners[0]);
            new_corners[visible_mask & 1] = (query_index, portal.corners[1]);
            corner_count += visible_mask.count_ones() as usize;

            // 2 and 4. Continue with the clipped beam if it is non-empty, in range and not dominated.
            let entry = ends.max(sides);
            let depth_squared = depth * depth;
            let length_via_corner = corner_bounds + max_excess - ends - entry.reverse();
            let is_undominated =
                (entry * entry + depth_squared).reverse().simd_le(length_via_corner * length_via_corner.abs());
            let nearest_lateral = entry.max(0.0);
            let passes_portal = entry.simd_lt(-entry.reverse())
                & (nearest_lateral * nearest_lateral + depth_squared).simd_le(origin.max_distance_squared);
            new_steps[child_count] = BeamStep {
                slopes: clipped_slopes.to_array(),
                portal: portal.next_root,
                query_index,
                rect: portal.destination,
            };
            if portal.has_doors {
                // A door may obstruct the path through a corner, so the dominance test does not apply. The rectangle is
                // recorded even if the beam ends here, because a visible corner may be inside one of its doors.
                new_steps[child_count].portal =
                    if passes_portal.all_true() { portal.next_root } else { PortalId::NONE };
                step_count += child_count + 1;
                has_doors = true;
            } else {
                step_count += child_count + usize::from((passes_portal & is_undominated).all_true());
            }
        }
        self.steps.count = step_count;
        self.visible_corners.count = corner_count;
        self.has_doors |= has_doors;
        next_index
    }
}
