//! Propagation for endpoints that a search cannot start from: outside the level, or inside a door. Each is replaced by
//! anchors in open cells, and the result is extended back to it. Coordinates are in metres unless noted.

use glam::IVec2;
use hearken_core::bands::Bands;
use hearken_core::types::{Degrees, Position};

use crate::attenuation::{self, Diffraction};
use crate::grid::{CellKind, clamp_into_cell};
use crate::path_state::PathState;
use crate::transmission::LineOfSight;
use crate::{Level, Venue, Way, targets_in_range};

/// A position within this distance of a door's segment is part of the door, and has an anchor on each face.
const DOOR_TOLERANCE_METRES: f64 = 0.15;
/// A face of a door is searched for up to this many cells from the position.
const MAX_FACE_DISTANCE_CELLS: f64 = 3.0;

/// A position in the level that substitutes for an endpoint.
#[derive(Clone, Copy)]
struct Anchor {
    position: Position,
    /// Whether paths must pass through `position`. Otherwise it only approximates the endpoint.
    is_vertex: bool,
    /// The cell of a door on the edge of the level, through which paths enter.
    door_cell: Option<IVec2>,
}

impl Anchor {
    fn at(position: Position) -> Self {
        Self { position, is_vertex: false, door_cell: None }
    }
}

impl Level {
    #[inline]
    fn needs_anchors(&self, position: Position) -> bool {
        !self.covers(position) || self.grid.kind_at((position / self.cell()).as_ivec2()) == CellKind::Door
    }

    fn find_anchors(&self, position: Position) -> [Option<Anchor>; 2] {
        if !self.covers(position) {
            return [self.find_edge_anchor(position), None];
        }
        match self.find_door_faces(position) {
            [None, None] => [Some(Anchor::at(position)), None],
            faces => faces.map(|face| face.map(Anchor::at)),
        }
    }

    /// Returns the nearest point on the edge of the level that is not in a wall.
    fn find_edge_anchor(&self, position: Position) -> Option<Anchor> {
        let point = position / self.cell();
        let last = self.grid.size() - 1;
        let nearest_cell = point.as_ivec2().clamp(IVec2::ZERO, last);
        let is_passable = |cell: &IVec2| self.grid.kind_at(*cell) != CellKind::Wall;
        let cell = Some(nearest_cell).filter(is_passable).or_else(|| {
            let horizontal_edges = (0..=last.x).flat_map(|x| [IVec2::new(x, 0), last.with_x(x)]);
            let vertical_edges = (0..=last.y).flat_map(|y| [IVec2::new(0, y), last.with_y(y)]);
            // The bits of a non-negative float sort in the same order as its value.
            (horizontal_edges.chain(vertical_edges).filter(is_passable))
                .min_by_key(|cell| clamp_into_cell(point, *cell).distance_squared(point).to_bits())
        })?;
        Some(Anchor {
            position: clamp_into_cell(point, cell) * self.cell(),
            is_vertex: cell != nearest_cell,
            door_cell: self.grid.is_solid(cell).then_some(cell),
        })
    }

    /// Returns the nearest open position on each side of the door at `position`. A position that is in the door's cell
    /// but off its segment has only the face on its own side.
    fn find_door_faces(&self, position: Position) -> [Option<Position>; 2] {
        let point = position / self.cell();
        let cell = point.as_ivec2();
        let door = (self.grid.kind_at(cell) == CellKind::Door).then(|| self.doors.obstructing_doors(cell).next());
        let Some([start, end]) = door.flatten().map(|door| door.ends) else { return [None; 2] };
        let Some(normal) = (end - start).perp().try_normalize() else { return [None; 2] };
        [normal, -normal].map(|direction| {
            if (point - start).dot(direction) * self.cell() < -DOOR_TOLERANCE_METRES {
                return None;
            }
            let far_point = point + direction * MAX_FACE_DISTANCE_CELLS;
            let (cell, span) =
                self.grid.cells_along(point, far_point).find(|(cell, _)| self.grid.kind_at(*cell) != CellKind::Door)?;
            let face = clamp_into_cell(point.lerp(far_point, span.start), cell);
            (!self.grid.is_solid(cell)).then_some(face * self.cell())
        })
    }
}

/// Implements [`Propagation::trace`](crate::Propagation::trace) for any endpoints, given `trace_interior`, which takes
/// a source and targets inside the level.
pub(crate) fn trace_with_anchors(
    venue: Venue<'_>,
    source: Position,
    max_distance: f64,
    targets: &[Position],
    mut trace_interior: impl FnMut(Position, &[Position]) -> Vec<(usize, Way)>,
) -> Vec<(usize, Way)> {
    let relevant_targets = || targets_in_range(source, max_distance, targets);
    let Some(level) = venue.level.filter(|level| {
        let is_source_anchored = level.needs_anchors(source);
        relevant_targets().any(|(_, target)| is_source_anchored || level.needs_anchors(target))
    }) else {
        return trace_interior(source, targets);
    };
    let target_anchors: Vec<(usize, Anchor)> = relevant_targets()
        .flat_map(|(index, target)| level.find_anchors(target).into_iter().flatten().map(move |anchor| (index, anchor)))
        .collect();
    let anchor_positions: Vec<Position> = target_anchors.iter().map(|(_, anchor)| anchor.position).collect();
    // For each target, the straight segment if an endpoint is outside the level, and the strongest anchored result.
    let mut lines = vec![None; targets.len()];
    let mut strongest: Vec<Option<Way>> = vec![None; targets.len()];
    for (index, target) in relevant_targets().filter(|(_, target)| !(level.covers(source) && level.covers(*target))) {
        lines[index] = Some(level.test_exterior_line(source, target));
    }
    for source_anchor in level.find_anchors(source).into_iter().flatten() {
        for (anchor_index, way) in trace_interior(source_anchor.position, &anchor_positions) {
            let (index, target_anchor) = target_anchors[anchor_index];
            let endpoints = [source, targets[index]];
            let mut anchors = [source_anchor, target_anchor];
            // If only the anchors see each other, the path turns at each anchor on the edge.
            if way.path.is_some() && way.branches[0].via.is_none() && lines[index].is_some_and(|line| line.has_walls())
            {
                for (anchor, endpoint) in anchors.iter_mut().zip(endpoints) {
                    anchor.is_vertex = !level.covers(endpoint);
                }
            }
            let way = extend_result(way, level, endpoints, anchors);
            if way.metres() <= max_distance && strongest[index].is_none_or(|other| way.total.sum() > other.total.sum())
            {
                strongest[index] = Some(way);
            }
        }
    }
    relevant_targets()
        .filter_map(|(index, target)| {
            Some((index, merge_straight_path(strongest[index], lines[index], venue, [source, target])?))
        })
        .collect()
}

/// Converts `way`, which runs between `anchors`, to the result between `endpoints`.
fn extend_result(way: Way, level: &Level, endpoints @ [source, target]: [Position; 2], anchors: [Anchor; 2]) -> Way {
    if anchors.map(|anchor| anchor.position) == endpoints {
        return way;
    }
    let vertices = anchors.map(|anchor| anchor.is_vertex.then_some(anchor.position));
    let [first, last] = [vertices[0].unwrap_or(source), vertices[1].unwrap_or(target)];
    let chord_growth = (first.distance(last) - anchors[0].position.distance(anchors[1].position)).max(0.0);
    let mut gain = Bands::even(1.0);
    let mut is_through_air = true;
    for ((anchor, endpoint), inward) in anchors.into_iter().zip(endpoints).zip([way.departure, way.bearing]) {
        let (heading, leg_metres) = (anchor.position - endpoint).normalize_and_length();
        if anchor.is_vertex && leg_metres > 0.0 {
            let cosine = heading.dot(inward.direction());
            let path_difference = attenuation::corner_path_difference(leg_metres, way.metres(), cosine);
            gain = gain * Diffraction::NONE.with_corner(path_difference).gain(path_difference);
        }
        for door in anchor.door_cell.into_iter().flat_map(|cell| level.doors.obstructing_doors(cell)) {
            gain = gain * door.transmission();
            is_through_air &= door.openness() > 0.0;
        }
    }
    let mut way = way.with_extra_length(source.distance(first) + chord_growth + last.distance(target));
    way.path = way.path.filter(|_| is_through_air);
    way.direct = if is_through_air { way.direct * gain } else { Bands::ZERO };
    way.reverberation = way.reverberation * gain;
    way.total = way.total * gain;
    if let Some(next_vertex) = vertices[0].or(way.branches[0].via.is_none().then_some(last)) {
        way.departure = Degrees::of(next_vertex - source);
    }
    for branch in way.branches.iter_mut().filter(|branch| branch.share > 0.0) {
        branch.via = vertices[1].or(branch.via).or(vertices[0]);
        branch.towards = (branch.via.unwrap_or(source) - target).normalize_or_zero();
    }
    way.bearing = Degrees::of(way.branches[0].towards);
    way
}

/// Combines the `anchored` result with the path along `line`, the straight segment between the endpoints.
fn merge_straight_path(
    anchored: Option<Way>,
    line: Option<LineOfSight>,
    venue: Venue<'_>,
    [source, target]: [Position; 2],
) -> Option<Way> {
    let create_straight_result = |transmission| {
        let state = PathState::new(source).extended_to(target, venue);
        let total = state.gain(transmission);
        let spread = attenuation::compute_fidelity(total, state.metres);
        Way { direct: total, total, spread, ..Way::straight(source, target) }
    };
    match line {
        Some(LineOfSight::Clear) => {
            let mut way = create_straight_result(Bands::even(1.0));
            if let Some(anchored) = anchored {
                way.add_reverberation(anchored.reverberation, anchored.decay);
            }
            Some(way)
        }
        Some(LineOfSight::ThroughWalls(transmission)) => {
            let path = anchored.and_then(|anchored| anchored.path);
            let way = Way { path, direct: Bands::ZERO, ..create_straight_result(transmission) };
            anchored.filter(|anchored| anchored.total.sum() >= way.total.sum()).or(Some(way))
        }
        Some(LineOfSight::ThroughDoors | LineOfSight::Opaque) | None => anchored,
    }
}

#[cfg(test)]
mod tests;
