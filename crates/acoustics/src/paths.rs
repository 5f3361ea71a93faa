//! The default propagation model: shortest paths through air and doors, reverberation, and a straight path through
//! walls.

use glam::DVec2;
use hearken_core::bands::Bands;
use hearken_core::dispatch;
use hearken_core::types::Position;

use crate::anchors::trace_with_anchors;
use crate::attenuation::{self, Diffraction};
use crate::enclosure::Enclosure;
use crate::level::LocatedPoint;
use crate::path_candidate::{PathCandidate, SearchLimits, max_excess_length};
use crate::path_state::{OcclusionGain, PathState};
use crate::propagation_result::MAX_BRANCH_COUNT;
use crate::receiver_cache::{ReceiverCache, ReceiverCell};
use crate::receivers::Receiver;
use crate::reverberation_tiers::ReverberationTiers;
use crate::transmission::{LineOfSight, MIN_TRANSMISSION};
use crate::wavefront::Wavefront;
use crate::{Branch, Level, Propagation, Venue, Way, targets_in_range};

/// Two paths are duplicates if the cosine of the angle between their arrival directions exceeds this.
const SAME_DIRECTION_COSINE: f64 = 0.9998;
/// A path through walls is culled below this fraction of the sound's free-field energy at its maximum distance.
const WALL_CULL_RATIO: f64 = 0.01;
/// Above this target count, one beam trace finds the visible targets faster than a line-of-sight test for each.
const MAX_LINE_TEST_COUNT: usize = 24;
/// The maximum detours in metres of the passes that follow a search that has exceeded its step budget. A target leaves
/// at the first pass that determines its result, which is the same as that of an unlimited search.
const PASS_DETOURS_METRES: [f64; 7] = [0.15, 0.5, 1.5, 4.0, 12.0, 36.0, f64::INFINITY];
const NOT_COMPUTED: u32 = u32::MAX;

/// The geometric propagation model, which is the default: diffraction around corners, air absorption, transmission
/// through walls and doors, and reverberation.
#[derive(Default)]
pub struct Paths {
    wavefront: Wavefront,
    reverberation: ReverberationTiers,
    /// The memoized states of the paths to the wavefront's nodes.
    node_states: Vec<PathState>,
    /// For each of the wavefront's nodes, its index in `node_states`, or [`NOT_COMPUTED`].
    node_state_indices: Vec<u32>,
    receiver_cache: ReceiverCache,
    // The remaining fields are scratch buffers.
    located_targets: Vec<LocatedTarget>,
    receivers: Vec<Receiver>,
    node_stack: Vec<u32>,
    candidates: Vec<PathCandidate>,
    accepted_paths: Vec<AcceptedPath>,
    accumulator: ArrivalAccumulator,
}

/// A target inside the level.
#[derive(Clone, Copy)]
struct LocatedTarget {
    /// The index in the caller's list of targets.
    index: usize,
    /// The nearest open point, in cell units.
    point: DVec2,
    cell: ReceiverCell,
    /// Also `Opaque` if the test was skipped, which leaves the target to the wavefront search.
    line_of_sight: LineOfSight,
}

/// A path that contributes to the current target, and suppresses similar longer paths.
struct AcceptedPath {
    length: f64,
    heading: DVec2,
    is_straight: bool,
    transmission: Bands,
}

#[derive(Clone, Copy)]
struct StrongestArrival {
    energy: f32,
    metres: f64,
    departure: Position,
    occlusion: OcclusionGain,
}

/// The sum of the arrivals at one target.
#[derive(Default)]
struct ArrivalAccumulator {
    direct: Bands,
    total: Bands,
    /// Sorted by decreasing `share`, which here holds the unnormalized energy.
    branches: Vec<Branch>,
    strongest: Option<StrongestArrival>,
}

impl ArrivalAccumulator {
    #[inline(always)]
    fn add_path(&mut self, state: &PathState, transmission: Bands, is_through_air: bool) {
        let gain = state.gain(transmission);
        self.total += gain;
        if is_through_air {
            self.direct += gain;
        }
        let energy = gain.sum();
        if self.strongest.as_ref().is_none_or(|strongest| energy > strongest.energy) {
            self.strongest = Some(StrongestArrival {
                energy,
                metres: state.metres,
                departure: state.departure,
                occlusion: state.occlusion,
            });
        }
        // Unlike negation, subtraction from zero yields no negative zero, whose sign would change the bearing.
        let towards = Position::ZERO - state.heading;
        let index = self.branches.partition_point(|branch| branch.share >= energy);
        self.branches.insert(index, Branch { via: state.via, towards, metres: state.metres as f32, share: energy });
    }

    /// Returns the energy-weighted mean length of the branches.
    fn mean_metres(&self) -> f64 {
        let weighted_sum: f64 =
            self.branches.iter().map(|branch| f64::from(branch.share) * f64::from(branch.metres)).sum();
        let total_energy: f64 = self.branches.iter().map(|branch| f64::from(branch.share)).sum();
        weighted_sum / total_energy
    }

    /// Returns the result and the occlusion of its strongest branch, which also gives the direction and the delay.
    /// Resets the accumulator.
    #[inline(always)]
    fn take_result(&mut self, air_path_metres: Option<f64>) -> Option<(Way, OcclusionGain)> {
        let StrongestArrival { metres, departure, occlusion, .. } = self.strongest.take()?;
        let Branch { via, towards, .. } = self.branches[0];
        let direct = std::mem::take(&mut self.direct);
        let total = std::mem::take(&mut self.total);
        let mut way = Way {
            path: air_path_metres,
            direct,
            total,
            spread: attenuation::compute_fidelity(total, metres),
            ..Way::from_single_path(metres, departure, towards, via)
        };
        let energy: f32 = self.branches.iter().take(MAX_BRANCH_COUNT).map(|branch| branch.share).sum();
        for (output, branch) in way.branches.iter_mut().zip(self.branches.drain(..)) {
            *output = Branch { share: branch.share / energy, ..branch };
        }
        Some((way, occlusion))
    }
}

impl Paths {
    /// Returns the vertices of the strongest path through air and doors from `from` to `to`, or `None` if there is no
    /// such path or an endpoint is outside the level.
    #[doc(alias = "find_path")]
    pub fn route(&mut self, level: &Level, from: Position, to: Position) -> Option<Vec<Position>> {
        let LocatedPoint { point, rect } = level.locate_point(to)?;
        let receiver = Receiver { point, rect, required_length: f64::INFINITY };
        self.wavefront.search_paths(level, level.locate_point(from)?, SearchLimits::UNLIMITED, &[receiver]);
        let estimate_energy =
            |path: &PathCandidate| f64::from(self.door_transmission(level, *path).0.sum()) / path.length.powi(2);
        let path = self
            .wavefront
            .paths_to(0)
            .max_by(|left, right| estimate_energy(left).total_cmp(&estimate_energy(right)))?;
        let mut vertices: Vec<_> = std::iter::once(point)
            .chain(self.wavefront.backtrack_points(path))
            .map(|point| point * level.cell())
            .collect();
        vertices.reverse();
        Some(vertices)
    }

    /// Returns the combined transmission of the doors on `path`, and whether all of them are at least partly open.
    #[inline(always)]
    fn door_transmission(&self, level: &Level, path: PathCandidate) -> (Bands, bool) {
        let mut transmission = Bands::even(1.0);
        let mut is_through_air = true;
        for door in self.wavefront.crossed_doors(path).map(|door| &level.doors[door]) {
            transmission = transmission * door.transmission();
            is_through_air &= door.openness() > 0.0;
        }
        (transmission, is_through_air)
    }

    /// Computes the state of the path to `node` and to any uncomputed ancestors. Returns its index in `node_states`.
    fn ensure_node_state(&mut self, level: &Level, venue: Venue<'_>, mut node: u32) -> usize {
        let nodes = self.wavefront.nodes();
        while self.node_state_indices[node as usize] == NOT_COMPUTED {
            self.node_stack.push(node);
            node = nodes[node as usize].path.predecessor;
        }
        let mut state_index = self.node_state_indices[node as usize] as usize;
        while let Some(node) = self.node_stack.pop() {
            let position = nodes[node as usize].point * level.cell();
            self.node_states.push(self.node_states[state_index].extended_to(position, venue));
            state_index = self.node_states.len() - 1;
            self.node_state_indices[node as usize] = state_index as u32;
        }
        state_index
    }

    /// Adds `self.candidates`, the paths to `target`, to the accumulator. `point` is the target's nearest open point in
    /// cell units. Returns the length in metres of the shortest path through air, and whether the accepted paths
    /// suppress all longer ones.
    ///
    /// A path is weighted by the excess of its transmission over that of the shorter paths that would suppress it if
    /// their doors were open. An opening door therefore crossfades between the closed and the open result.
    #[inline(always)]
    fn accumulate_candidates(
        &mut self,
        level: &Level,
        venue: Venue<'_>,
        point: DVec2,
        [source, target]: [Position; 2],
    ) -> (Option<f64>, bool) {
        self.candidates.sort_by(|left, right| left.length.total_cmp(&right.length));
        self.accepted_paths.clear();
        let mut air_path_metres = None;
        // For each band, the highest transmissions among the accepted paths, in decreasing order.
        let mut top_transmissions = [Bands::ZERO; MAX_BRANCH_COUNT];
        for index in 0..self.candidates.len() {
            let path = self.candidates[index];
            let last_node = self.wavefront.nodes()[path.predecessor as usize];
            let (transmission, is_through_air) = self.door_transmission(level, path);
            let heading = (point - last_node.point).normalize_or_zero();
            let is_straight = path.is_straight();
            let mut suppression = top_transmissions[MAX_BRANCH_COUNT - 1];
            for accepted in &self.accepted_paths {
                let is_duplicate = accepted.is_straight
                    || accepted.heading.dot(heading) > SAME_DIRECTION_COSINE
                    || last_node.is_door_corner;
                // A distinct path fades out over the second half of the allowed excess length, which avoids a step.
                let fade = (2.0 * (path.length - accepted.length) / max_excess_length(level, accepted.length) - 1.0)
                    .clamp(0.0, 1.0);
                suppression = suppression.max(accepted.transmission * if is_duplicate { 1.0 } else { fade as f32 });
            }
            let weight = transmission.above(suppression);
            if is_through_air && air_path_metres.is_none() {
                air_path_metres = Some(if is_straight { source.distance(target) } else { path.length * level.cell() });
            }
            if weight.sum() > 0.0 {
                let state = if is_straight {
                    PathState::new(source).extended_to(target, venue)
                } else {
                    let state_index = self.ensure_node_state(level, venue, path.predecessor);
                    self.node_states[state_index].extended_to(point * level.cell(), venue)
                };
                self.accumulator.add_path(&state, weight, is_through_air);
                self.accepted_paths.push(AcceptedPath { length: path.length, heading, is_straight, transmission });
                // One pass of insertion sort in each band.
                let mut carry = transmission;
                for top in &mut top_transmissions {
                    let previous = *top;
                    *top = previous.max(carry);
                    carry = previous.min(carry);
                }
                if top_transmissions[MAX_BRANCH_COUNT - 1] == Bands::even(1.0) {
                    return (air_path_metres, true);
                }
            }
        }
        (air_path_metres, false)
    }

    /// Calls `emit` with the index, the result and the strongest branch's occlusion for each target that the sound
    /// reaches. With a `strength`, as in [`Propagation::trace_sound`], it may omit targets at which the sound is
    /// inaudible. If there is a level, all positions must be inside it.
    pub(crate) fn trace_targets(
        &mut self,
        venue: Venue<'_>,
        source: Position,
        max_distance: f64,
        strength: Option<Bands>,
        targets: &[Position],
        mut emit: impl FnMut(usize, Way, OcclusionGain),
    ) {
        let start = venue.level.and_then(|level| Some((level, level.locate_point(source)?)));
        if let Some((level, _)) = start {
            self.receiver_cache.prepare(level, targets.len());
        }
        self.located_targets.clear();
        for (index, target) in targets_in_range(source, max_distance, targets) {
            if let Some((level, _)) = start
                && let Some((point, cell)) = self.receiver_cache.locate_target(level, index, target)
            {
                self.located_targets.push(LocatedTarget { index, point, cell, line_of_sight: LineOfSight::Opaque });
            } else {
                // There is no level, or it has no open cell, so only occluders obstruct the path.
                let state = PathState::new(source).extended_to(target, Venue { level: None, ..venue });
                self.accumulator.add_path(&state, Bands::even(1.0), true);
                if let Some((way, occlusion)) = self.accumulator.take_result(Some(state.metres)) {
                    emit(index, way, occlusion);
                }
            }
        }
        let Some((level, start)) = start else { return };
        if self.located_targets.is_empty() {
            return;
        }
        let tests_all_lines = self.located_targets.len() <= MAX_LINE_TEST_COUNT;
        let max_wall_transmission = level.max_wall_transmission();
        for target in &mut self.located_targets {
            let min_transmission =
                WALL_CULL_RATIO * source.distance_squared(targets[target.index]) / (max_distance * max_distance);
            if tests_all_lines || max_wall_transmission >= min_transmission.max(MIN_TRANSMISSION) {
                target.line_of_sight = level.test_line_of_sight(start, target.point, min_transmission);
            }
        }
        self.reverberation.set_source(start, max_distance);
        for (pass, detour_metres) in [f64::INFINITY].into_iter().chain(PASS_DETOURS_METRES).enumerate() {
            let limits = SearchLimits {
                max_detour: detour_metres / level.cell(),
                has_step_budget: pass == 0,
                ..create_search_limits(level, max_distance, strength)
            };
            if self.search_obstructed_targets(level, start, limits, strength) {
                dispatch!(fearless_simd::Level::new(), _simd => {
                    self.emit_results(level, venue, source, limits, targets, &mut emit)
                });
            }
            if self.located_targets.is_empty() {
                break;
            }
        }
    }

    /// Returns whether paths beyond `limits.max_detour` can contribute to the receiver at `receiver_index`, whose known
    /// paths are in `self.candidates`.
    #[inline(never)]
    fn needs_longer_paths(&self, level: &Level, receiver_index: usize, limits: SearchLimits) -> bool {
        let source = self.wavefront.nodes()[0].point;
        let target = self.receivers[receiver_index].point;
        let searched_length = target.distance(source) + limits.max_detour;
        if self.wavefront.length_bound(receiver_index) < searched_length || searched_length > limits.max_length {
            return false;
        }
        // Only a path with no doors bounds the search, and an enclosure rules out such a path.
        let shortest = self.candidates.iter().map(|path| path.length).fold(f64::INFINITY, f64::min);
        ![level.find_enclosure(target, source), level.find_enclosure(source, target)].into_iter().flatten().any(
            |enclosure| match enclosure {
                Enclosure::Sealed => true,
                Enclosure::WithDoors { perimeter } => {
                    shortest + max_excess_length(level, shortest) + perimeter <= searched_length
                }
            },
        )
    }

    /// Combines the paths, the wall transmission and the reverberation of each located target. The targets that need
    /// a longer detour than `limits` allows stay in `self.located_targets`.
    #[inline(always)]
    fn emit_results(
        &mut self,
        level: &Level,
        venue: Venue<'_>,
        source: Position,
        limits: SearchLimits,
        targets: &[Position],
        emit: &mut impl FnMut(usize, Way, OcclusionGain),
    ) {
        let mut receiver_index = 0;
        let mut pending_count = 0;
        for located_index in 0..self.located_targets.len() {
            let LocatedTarget { index, point, cell, line_of_sight } = self.located_targets[located_index];
            let target = targets[index];
            let air_path_metres = if let LineOfSight::Clear = line_of_sight {
                self.accumulator.add_path(&PathState::new(source).extended_to(target, venue), Bands::even(1.0), true);
                Some(source.distance(target))
            } else {
                self.candidates.clear();
                self.candidates.extend(self.wavefront.paths_to(receiver_index));
                let required_length = self.receivers[receiver_index].required_length;
                let is_partial =
                    limits.max_detour.is_finite() && self.needs_longer_paths(level, receiver_index, limits);
                receiver_index += 1;
                let is_relevant = matches!(line_of_sight, LineOfSight::ThroughWalls(_))
                    || self.candidates.iter().any(|path| path.length < required_length || limits.is_audible(*path));
                if !is_relevant && !is_partial {
                    continue;
                }
                let (air_path_metres, is_saturated) = self.accumulate_candidates(level, venue, point, [source, target]);
                if is_partial && !(is_saturated && is_relevant) {
                    self.accumulator = ArrivalAccumulator::default();
                    self.located_targets[pending_count] = self.located_targets[located_index];
                    pending_count += 1;
                    continue;
                }
                air_path_metres
            };
            // Reflections follow the open paths, so a shorter path through a door counts only by its transmitted
            // energy.
            let reflected_metres = self.accumulator.strongest.is_some().then(|| self.accumulator.mean_metres());
            if let LineOfSight::ThroughWalls(transmission) = line_of_sight {
                self.accumulator.add_path(&PathState::new(source).extended_to(target, venue), transmission, false);
            }
            let Some((mut way, occlusion)) = self.accumulator.take_result(air_path_metres) else { continue };
            if let Some(metres) = reflected_metres
                && let Some(reflections) = cell.reflections(level, point, &mut self.reverberation)
            {
                way.add_reverberation(reflections.gain(metres), reflections.decay_seconds());
            }
            emit(index, way, occlusion);
        }
        self.located_targets.truncate(pending_count);
    }

    /// Runs the wavefront search for the targets that are not known to have a clear line of sight. Returns `false` if
    /// it exceeded its step budget.
    fn search_obstructed_targets(
        &mut self,
        level: &Level,
        start: LocatedPoint,
        limits: SearchLimits,
        strength: Option<Bands>,
    ) -> bool {
        let cells_per_metre = level.cell().recip();
        self.receivers.clear();
        for target in &self.located_targets {
            let required_length = match (&target.line_of_sight, strength) {
                (LineOfSight::Clear, _) => continue,
                (LineOfSight::ThroughWalls(_), _) | (_, None) => f64::INFINITY,
                // Audible reflections need the length of the first arrival, even if that arrival is inaudible.
                (_, Some(strength)) => (target.cell.reflections(level, target.point, &mut self.reverberation))
                    .map(|reflections| reflections.max_audible_metres(strength) * cells_per_metre)
                    .filter(|length| *length > target.point.distance(start.point))
                    .unwrap_or(0.0),
            };
            self.receivers.push(Receiver { point: target.point, rect: target.cell.rect, required_length });
        }
        if self.receivers.is_empty() {
            return true;
        }
        let is_complete = self.wavefront.search_paths(level, start, limits, &self.receivers);
        self.node_states.clear();
        self.node_states.push(PathState::new(start.point * level.cell()));
        self.node_state_indices.clear();
        self.node_state_indices.push(0);
        self.node_state_indices.resize(self.wavefront.nodes().len(), NOT_COMPUTED);
        is_complete
    }

    fn collect_results(
        &mut self,
        venue: Venue<'_>,
        source: Position,
        max_distance: f64,
        strength: Option<Bands>,
        targets: &[Position],
    ) -> Vec<(usize, Way)> {
        trace_with_anchors(venue, source, max_distance, targets, |source, targets| {
            let mut results = Vec::with_capacity(targets_in_range(source, max_distance, targets).count());
            let emit = |index, way, _| results.push((index, way));
            self.trace_targets(venue, source, max_distance, strength, targets, emit);
            if !results.is_sorted_by_key(|(index, _)| *index) {
                results.sort_by_cached_key(|(index, _)| *index);
            }
            results
        })
    }
}

/// Returns the distance and audibility limits for the arguments of [`Propagation::trace_sound`].
fn create_search_limits(level: &Level, max_distance: f64, strength: Option<Bands>) -> SearchLimits {
    let cells_per_metre = level.cell().recip();
    let mut limits = SearchLimits { max_length: max_distance / level.cell(), ..SearchLimits::UNLIMITED };
    if let Some(strength) = strength {
        limits.free_field_range_squared =
            f64::from(strength.sum()).min(max_distance * max_distance) * cells_per_metre * cells_per_metre;
        limits.loss_per_cell = f64::from(Diffraction::min_loss_per_metre(strength)) * level.cell();
    }
    limits
}

impl Propagation for Paths {
    fn trace(
        &mut self,
        venue: Venue<'_>,
        source: Position,
        max_distance: f64,
        targets: &[Position],
    ) -> Vec<(usize, Way)> {
        self.collect_results(venue, source, max_distance, None, targets)
    }

    fn trace_sound(
        &mut self,
        venue: Venue<'_>,
        source: Position,
        max_distance: f64,
        targets: &[Position],
        strength: Bands,
    ) -> Vec<(usize, Way)> {
        self.collect_results(venue, source, max_distance, Some(strength), targets)
    }
}

#[cfg(test)]
mod tests;
