//! Any-angle shortest paths around walls, from one source to many receivers. Lengths are in cells.
//!
//! # Derivation
//!
//! A shortest path among polygonal obstacles is a polyline that turns only at convex corners, and only into the shadow
//! of each corner. The search is Dijkstra's algorithm on the visibility graph of those corners. The graph is never
//! stored: when a corner is settled, the beam tracer finds the corners and receivers in its shadow, and those edges are
//! relaxed.
//!
//! Corners are about one cell apart or more, so a queue with slightly narrower buckets (Dial's algorithm) has no edge
//! within a bucket. All corners of a bucket are therefore settled together, and their beams are traced as one batch.
//!
//! Beams pass through doors, and each path records the doors that it crosses. A label has two criteria, length and
//! transmission, so a corner is settled again by a longer path with a higher transmission.
//!
//! Three bounds prune the search:
//!
//! - Distance: a path is at most `SearchLimits::max_length` long, or less behind doors.
//! - Audibility: by Maekawa's formula, a diffracted path of length `L` with a summed path difference `δ` has a gain of
//!   at most `1 / (L² (3 + k δ))`. Both `L` and `δ` only grow along a path, so an inaudible path is not extended,
//!   unless a receiver requires its length to place the reverberation.
//! - Arrival time: once an unobstructed path reaches a receiver, only paths within `max_excess_length` of it
//!   contribute. The search ends when the queue has passed that bound for every receiver.
//!
//! Among scattered obstacles, each corner sees much of the level, and those bounds leave quadratic work. A search with a
//! step budget detects that and stops, and the caller repeats it with the fourth bound of `detour_limit`.

use fearless_simd::Simd;
use glam::DVec2;
use hearken_core::dispatch;
use hearken_core::dsp::prefetch::prefetch;

use crate::beam_tracer::{Beam, BeamTracer, VisibilityQuery};
use crate::bucket_queue::BucketQueue;
use crate::corner_labels::CornerLabels;
use crate::detour_limit::ConicRegion;
use crate::doors::DoorSpan;
use crate::level::LocatedPoint;
use crate::path_candidate::{DoorLists, EPSILON, PathCandidate, SearchLimits, max_excess_length};
use crate::portals::{CornerId, RectId};
use crate::receiver_visibility::ReceiverVisibility;
use crate::receivers::{Reachable, Receiver, Receivers};
use crate::shadow::{casts_shadow, shadow_beam};
use crate::transmission::MIN_TRANSMISSION;
use crate::{DoorId, Level, attenuation};

/// The step budget allows this many beam steps for each receiver, up to `MAX_BASE_STEP_BUDGET`, and
/// `STEP_BUDGET_PER_NODE` more for each settled corner.
const STEP_BUDGET_PER_RECEIVER: usize = 4000;
const MAX_BASE_STEP_BUDGET: usize = 30_000;
const STEP_BUDGET_PER_NODE: usize = 200;

/// A node of the shortest-path tree: the source, at index 0, or a settled corner.
#[derive(Clone, Copy)]
pub(crate) struct DiffractionNode {
    pub point: DVec2,
    /// Whether the corner belongs to a door instead of a wall.
    pub is_door_corner: bool,
    /// The path from the source to this node.
    pub path: PathCandidate,
}

/// A node whose beam is being traced.
#[derive(Clone, Copy)]
struct ExpandingNode {
    point: DVec2,
    /// The path to this node, with this node as the predecessor.
    path: PathCandidate,
    /// The unit direction of the path's last segment, or `None` if path differences are not needed.
    heading: Option<DVec2>,
    /// The maximum length of a path through this node.
    max_length: f64,
}

/// The nodes of one batch, indexed like the beam tracer's queries.
#[derive(Default)]
struct ExpansionBatch {
    nodes: Vec<ExpandingNode>,
    /// For each node, the door spans in the rectangles that its beam enters. Extra lists are kept for their
    /// allocations.
    door_spans: Vec<Vec<DoorSpan>>,
    /// Whether `door_spans` is valid for this batch.
    has_doors: bool,
    /// The crossed doors of all paths. Unlike the other fields, this lasts for the whole search.
    door_lists: DoorLists,
}

/// The state and the result of a search. The buffers are reused for the next search.
#[derive(Default)]
pub(crate) struct Wavefront {
    nodes: Vec<DiffractionNode>,
    labels: CornerLabels,
    queue: BucketQueue<(PathCandidate, CornerId)>,
    receivers: Receivers,
    /// The content of the bucket that is being settled.
    bucket: Vec<(PathCandidate, CornerId)>,
    batch: ExpansionBatch,
    tracer: BeamTracer,
    visibility: ReceiverVisibility,
    /// The number of beam steps in all searches so far.
    pub step_count: usize,
}

impl ExpansionBatch {
    fn collect_door_spans(&mut self, level: &Level, tracer: &BeamTracer) {
        for spans in self.door_spans.iter_mut().take(self.nodes.len()) {
            spans.clear();
        }
        self.door_spans.resize_with(self.door_spans.len().max(self.nodes.len()), Vec::new);
        for &(query_index, rect) in tracer.door_rects() {
            for span in level.rects.get(rect).door_spans() {
                if !self.door_spans[query_index].contains(span) {
                    self.door_spans[query_index].push(span.clone());
                }
            }
        }
    }

    /// Extends the path of the node at `query_index` to a visible `point`. Returns `None` if the result exceeds
    /// `limits` or is not shorter than `length_bound`.
    #[inline(always)]
    fn extend_path(
        &mut self,
        level: &Level,
        limits: SearchLimits,
        query_index: usize,
        point: DVec2,
        length_bound: f64,
    ) -> Option<PathCandidate> {
        let ExpandingNode { point: origin, path: prefix, heading, max_length } = self.nodes[query_index];
        let segment_length = origin.distance(point);
        let length = prefix.length + segment_length;
        if (length >= length_bound) | (length > max_length) {
            return None;
        }
        let corner_difference = match heading {
            Some(heading) if segment_length > 0.0 => {
                let cosine = heading.dot(point - origin) / segment_length;
                attenuation::corner_path_difference(prefix.length, segment_length, cosine)
            }
            _ => 0.0,
        };
        let path = PathCandidate { length, path_difference: prefix.path_difference + corner_difference, ..prefix };
        if !self.has_doors || self.door_spans[query_index].is_empty() {
            return Some(path);
        }
        let doors =
            self.door_lists.add_segment(path.doors, [origin, point], &self.door_spans[query_index], &level.doors);
        (doors.transmission >= MIN_TRANSMISSION as f32 && length <= limits.max_length_through(doors))
            .then_some(PathCandidate { doors, ..path })
    }
}

impl Wavefront {
    /// Finds the paths from `source` to each of `receivers` within `limits`. All points must be in open cells, clear of
    /// walls. Returns `false` if the search exceeded its step budget, which leaves the result incomplete.
    pub fn search_paths(
        &mut self,
        level: &Level,
        source: LocatedPoint,
        limits: SearchLimits,
        receivers: &[Receiver],
    ) -> bool {
        self.labels.reset(level.rects.corner_id_limit());
        self.receivers.reset(receivers, level.rects.rect_id_limit());
        if limits.max_detour.is_finite() {
            self.receivers.limit_detour(source.point, limits.max_detour);
        }
        self.queue.clear();
        self.batch.door_lists.clear();
        self.nodes.clear();
        self.nodes.push(DiffractionNode { point: source.point, is_door_corner: false, path: PathCandidate::SOURCE });
        self.clear_batch();
        for beam in Beam::FULL_CIRCLE {
            self.add_last_node_to_batch(level, source.rect, beam, limits);
        }
        let base_step_count = self.step_count + MAX_BASE_STEP_BUDGET.min(STEP_BUDGET_PER_RECEIVER * receivers.len());
        dispatch!(fearless_simd::Level::new(), simd => loop {
            self.expand_batch(simd, level, limits);
            self.step_count += self.tracer.steps().len();
            if !self.settle_next_batch(level, limits) {
                break true;
            }
            if limits.has_step_budget && self.step_count > base_step_count + STEP_BUDGET_PER_NODE * self.nodes.len() {
                break false;
            }
        })
    }

    /// Returns the length from which the last search discarded paths to the receiver at `receiver_index`.
    pub fn length_bound(&self, receiver_index: usize) -> f64 {
        self.receivers.length_bound(receiver_index)
    }

    /// Returns the source and the corners that the last search settled. Each node comes after its predecessor.
    pub fn nodes(&self) -> &[DiffractionNode] {
        &self.nodes
    }

    /// Yields the paths that the last search found to the receiver at `receiver_index`, unsorted.
    pub fn paths_to(&self, receiver_index: usize) -> impl Iterator<Item = PathCandidate> {
        self.receivers.paths_to(receiver_index)
    }

    /// Yields the corners of `path` from last to first, and then the source.
    pub fn backtrack_points(&self, path: PathCandidate) -> impl Iterator<Item = DVec2> {
        let last_node = self.nodes.get(path.predecessor as usize);
        std::iter::successors(last_node, |node| self.nodes.get(node.path.predecessor as usize)).map(|node| node.point)
    }

    pub fn crossed_doors(&self, path: PathCandidate) -> impl Iterator<Item = DoorId> {
        self.batch.door_lists.iter_doors(path.doors)
    }

    #[inline(always)]
    fn clear_batch(&mut self) {
        self.batch.nodes.clear();
        self.tracer.clear();
    }

    /// Settles buckets until one yields a node to expand. Returns `false` if the search has finished.
    #[inline(always)]
    fn settle_next_batch(&mut self, level: &Level, limits: SearchLimits) -> bool {
        self.clear_batch();
        while self.batch.nodes.is_empty() {
            let Some((min_length, candidates)) = self.queue.pop_bucket() else { return false };
            if !self.receivers.advance_to(min_length) {
                return false;
            }
            self.bucket.clear();
            self.bucket.extend(candidates);
            // Order matters only behind doors, where two candidates can both settle one corner. Among equal lengths,
            // the earlier predecessor, which gives the straighter path, goes first.
            if self.bucket.iter().any(|(path, _)| !path.doors.is_empty()) {
                self.bucket.sort_by_key(|(path, _)| ((path.length as f32).to_bits(), path.predecessor));
            }
            for index in 0..self.bucket.len() {
                let (path, corner_id) = self.bucket[index];
                if self.labels.settle(corner_id, path)
                    && (path.length < self.receivers.required_length()
                        || path.length.powi(2) < limits.diffracted_range_squared(path.path_difference))
                {
                    let (corner, rect) = *level.rects.corner(corner_id);
                    let previous_point = self.nodes[path.predecessor as usize].point;
                    if !casts_shadow(corner, previous_point) {
                        continue;
                    }
                    let beam = shadow_beam(corner, previous_point);
                    self.nodes.push(DiffractionNode {
                        point: corner.point(),
                        is_door_corner: corner.is_door_corner,
                        path,
                    });
                    self.add_last_node_to_batch(level, rect, beam, limits);
                }
            }
        }
        true
    }

    /// Adds a query for `beam` from the newest node, which is in `rect`.
    #[inline(always)]
    fn add_last_node_to_batch(&mut self, level: &Level, rect: RectId, beam: Beam, limits: SearchLimits) {
        let node_index = self.nodes.len() as u32 - 1;
        let required_length = self.receivers.required_length();
        let DiffractionNode { point, path, .. } = self.nodes[node_index as usize];
        let audible_length = if node_index == 0 || required_length >= limits.max_length {
            f64::INFINITY
        } else {
            limits.diffracted_range_squared(path.path_difference).sqrt().max(required_length)
        };
        let max_length = limits.max_length_through(path.doors).min(audible_length);
        let predecessor = self.nodes.get(path.predecessor as usize).filter(|_| limits.loss_per_cell > 0.0);
        let heading = predecessor.map(|predecessor| (point - predecessor.point).normalize_or_zero());
        let node =
            ExpandingNode { point, path: PathCandidate { predecessor: node_index, ..path }, heading, max_length };
        if limits.max_detour.is_finite() {
            self.add_detour_limited_queries(level, node, rect, beam, limits.max_detour);
        } else {
            self.add_query(level, node, rect, beam);
        }
    }

    /// Adds queries for the parts of `beam` from which a receiver can be reached within `max_detour`.
    #[inline(never)]
    fn add_detour_limited_queries(
        &mut self,
        level: &Level,
        node: ExpandingNode,
        rect: RectId,
        beam: Beam,
        max_detour: f64,
    ) {
        let length = node.path.length;
        let (region, max_length) = match self.receivers.find_reachable(node.point, length) {
            Reachable::None => return,
            Reachable::One { receiver, max_length } => {
                (Some(ConicRegion::towards_receiver(receiver - node.point, max_length - length)), max_length)
            }
            Reachable::Several { max_length } => {
                (ConicRegion::within_detour(node.point - self.nodes[0].point, length, max_detour), max_length)
            }
        };
        let max_length = node.max_length.min(max_length);
        if let Some(region) = region
            && max_length >= length
        {
            region.split_beam(beam, |sector, radius| {
                let node = ExpandingNode { max_length: max_length.min(length + radius), ..node };
                self.add_query(level, node, rect, sector);
            });
        }
    }

    #[inline(always)]
    fn add_query(&mut self, level: &Level, node: ExpandingNode, rect: RectId, beam: Beam) {
        let path_length = node.path.length;
        let max_distance = node.max_length - path_length;
        self.batch.nodes.push(node);
        self.tracer
            .add_query(&level.rects, VisibilityQuery { origin: node.point, rect, beam, path_length, max_distance });
    }

    /// Traces the batch's beams, and relaxes the edge from each node to each corner and receiver that it sees.
    #[inline(always)]
    fn expand_batch<S: Simd>(&mut self, simd: S, level: &Level, limits: SearchLimits) {
        let Self { tracer, visibility, batch, labels, receivers, queue, .. } = self;
        tracer.trace_queries(simd, &level.rects, labels.length_bounds(), max_excess_length(level, f64::INFINITY));
        batch.has_doors = !tracer.door_rects().is_empty();
        if batch.has_doors {
            batch.collect_door_spans(level, tracer);
        }
        for (query_index, corner_id) in tracer.visible_corners() {
            let (corner, rect) = *level.rects.corner(corner_id);
            let length_bound = labels.length_bound(corner_id);
            let Some(path) = batch.extend_path(level, limits, query_index, corner.point(), length_bound) else {
                continue;
            };
            // A path through a door is queued even if the corner casts no shadow, so that settling it rejects longer
            // paths.
            if labels.relax(corner_id, path)
                && casts_shadow(corner, batch.nodes[query_index].point) | !path.doors.is_empty()
            {
                prefetch(level.rects.get(rect));
                queue.push(path.length, (path, corner_id));
            }
        }
        for mask in visibility.find_visible(simd, tracer, receivers) {
            for slot in mask.visible_slots() {
                let (point, length_bound) = receivers.get(slot);
                if let Some(path) =
                    batch.extend_path(level, limits, mask.query_index as usize, point, length_bound - EPSILON)
                {
                    receivers.add_arrival(level, slot, path);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::test_support::create_seeded_config;

    const COLUMN_COUNT: usize = 8;
    /// More than one strip, so that paths cross a strip boundary.
    const ROW_COUNT: usize = 70;

    /// Returns the shortest distance by Bellman-Ford relaxation on the explicit visibility graph.
    fn compute_reference_distance(level: &Level, from: DVec2, to: DVec2) -> f64 {
        let corners = level.grid.rows().iter().flat_map(|row| &row.corners).map(|corner| corner.point());
        let points: Vec<DVec2> = [from, to].into_iter().chain(corners).collect();
        let mut distances = vec![f64::INFINITY; points.len()];
        distances[0] = 0.0;
        let mut pending = std::collections::VecDeque::from([0]);
        while let Some(current) = pending.pop_front() {
            for (next, point) in points.iter().enumerate() {
                let distance = distances[current] + points[current].distance(*point);
                if distance < distances[next] - EPSILON
                    && level.grid.cells_along(points[current], *point).all(|(cell, _)| !level.grid.is_solid(cell))
                {
                    distances[next] = distance;
                    pending.push_back(next);
                }
            }
        }
        distances[1]
    }

    proptest! {
        #![proptest_config(create_seeded_config(40))]

        #[test]
        fn shortest_path_matches_visibility_graph(
            is_wall in prop::collection::vec(prop::bool::weighted(0.2), COLUMN_COUNT * 14),
            source in [0.0..8.0, 54.0..60.0],
            target in [0.0..8.0, 64.0..70.0],
        ) {
            let is_solid =
                |x, y: usize| y.checked_sub(ROW_COUNT - 14).is_some_and(|row| is_wall[row * COLUMN_COUNT + x]);
            let level = Level::from_fn([COLUMN_COUNT, ROW_COUNT], 1.0, is_solid).unwrap();
            let source = level.locate_point(source.into()).unwrap();
            let LocatedPoint { point, rect } = level.locate_point(target.into()).unwrap();
            let mut wavefront = Wavefront::default();
            let receiver = Receiver { point, rect, required_length: f64::INFINITY };
            wavefront.search_paths(&level, source, SearchLimits::UNLIMITED, &[receiver]);
            let actual = wavefront.paths_to(0).map(|path| path.length).fold(f64::INFINITY, f64::min);
            let expected = compute_reference_distance(&level, source.point, point);
            prop_assert!(actual == expected || (actual - expected).abs() < 0.01, "expected {expected}, got {actual}");
        }
    }
}
