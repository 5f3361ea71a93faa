//! Traces rays from a source to their second wall hit. Coordinates are in cells.
//!
//! The first reflection is specular, and energy enters the diffuse field only at the second hit. Diffusing at the first
//! hit would leak energy into outdoor shadow zones and make them several decibels too loud.
//!
//! Behind a narrow aperture, a real beam spreads whereas a ray does not. A ray that passes a second aperture therefore
//! keeps only the share of the spread beam that would, and the rest enters the diffuse field in front of that aperture.

use std::f64::consts::TAU;
use std::sync::LazyLock;

use glam::{DVec2, IVec2};
use hearken_core::bands::Bands;

use crate::Level;
use crate::aperture_loss::compute_coupling;
use crate::doors::DoorCoefficients;
use crate::grid::{CellKind, clamp_into_cell};
use crate::level::LocatedPoint;
use crate::portals::RectId;
use crate::rect_decomposition::ClearSegment;
use crate::rooms::{ZONE_METRES, ZoneId};

const RAY_COUNT: usize = 64;
/// Maximum distance between the samples at which a reflected ray contributes to a zone.
const SAMPLE_SPACING_METRES: f64 = ZONE_METRES;
/// A ray ends when doors reduce its power below this value in every band.
const MIN_POWER: f32 = 1e-12;
/// A point this far before the end of a segment is in an open cell.
const WALL_CLEARANCE: f64 = 1e-3;
/// A point this far before an aperture is in the room in front of it.
const APERTURE_CLEARANCE: f64 = 2.0;

static RAY_DIRECTIONS: LazyLock<[DVec2; RAY_COUNT]> =
    LazyLock::new(|| std::array::from_fn(|index| DVec2::from_angle(TAU * (index as f64 + 0.5) / RAY_COUNT as f64)));

/// The contribution of a ray to a zone, for a source of unit power.
pub(crate) enum RayContribution {
    /// Power that enters the zone's diffuse field.
    Diffuse(Bands),
    /// The power of a specular reflection that crosses the zone, multiplied by its track length there.
    Track(Bands),
}

struct Ray {
    origin: LocatedPoint,
    direction: DVec2,
    power: Bands,
    /// The length of the ray before `origin`.
    prior_length: f64,
    last_passage: Option<Passage>,
}

/// An aperture that a ray has crossed.
#[derive(Clone, Copy)]
struct Passage {
    /// The length of the ray up to the aperture.
    ray_length: f64,
    width_metres: f32,
    /// Another aperture within this distance is a face of the same passage.
    margin_metres: f32,
}

/// The intersection of a ray with a wall or the level's boundary.
struct Hit {
    distance: f64,
    /// The last open cell before the hit.
    open_cell: IVec2,
    solid_cell: IVec2,
    /// The rectangle that contains `open_cell`.
    rect: RectId,
}

/// Traces all rays from `source`, with segments of up to `max_length`, and passes each contribution to `accumulate`.
#[inline(always)]
pub(crate) fn trace_rays(
    level: &Level,
    source: LocatedPoint,
    max_length: f64,
    mut accumulate: impl FnMut(ZoneId, RayContribution),
) {
    for &direction in &*RAY_DIRECTIONS {
        let power = Bands::even(1.0 / RAY_COUNT as f32);
        let mut ray = Ray { origin: source, direction, power, prior_length: 0.0, last_passage: None };
        if ray.trace_and_reflect::<false>(level, max_length, &mut accumulate).is_some()
            && let Some(cell) = ray.trace_and_reflect::<true>(level, max_length, &mut accumulate)
            && let Some(zone) = level.zone_at(cell)
        {
            accumulate(zone, RayContribution::Diffuse(ray.power));
        }
    }
}

impl Ray {
    /// Advances the ray to the next wall and reflects it. Returns the last open cell, or `None` if the ray hits no
    /// wall.
    #[inline(always)]
    fn trace_and_reflect<const IS_REFLECTED: bool>(
        &mut self,
        level: &Level,
        max_length: f64,
        accumulate: &mut impl FnMut(ZoneId, RayContribution),
    ) -> Option<IVec2> {
        let from = self.origin.point;
        let ClearSegment { fraction, rect, exit_axis } =
            level.rects.trace_segment(self.origin.rect, from, self.direction * max_length);
        let Hit { distance, open_cell, solid_cell, rect } = if let Some(axis) = exit_axis {
            let distance = fraction.min(1.0) * max_length;
            self.propagate_through_air::<IS_REFLECTED>(level, 0.0, distance, accumulate);
            let open_cell = level.rects.get(rect).nearest_cell(from + self.direction * distance);
            let solid_cell = open_cell + IVec2::AXES[axis] * if self.direction[axis] > 0.0 { 1 } else { -1 };
            (fraction < 1.0).then_some(Hit { distance, open_cell, solid_cell, rect })?
        } else {
            self.trace_through_doors::<IS_REFLECTED>(level, fraction, max_length, accumulate)?
        };
        self.power = self.power * Bands::even(1.0).above(level.wall_at(solid_cell)?.absorption);
        self.prior_length += distance;
        self.origin = LocatedPoint { point: clamp_into_cell(from + self.direction * distance, open_cell), rect };
        self.direction = DVec2::select(open_cell.cmpeq(solid_cell), self.direction, -self.direction);
        Some(open_cell)
    }

    /// Finds the next wall cell by cell, starting at `clear_fraction` of `max_length`. The power that a door reflects
    /// enters the diffuse field in front of the door.
    #[inline(never)]
    fn trace_through_doors<const IS_REFLECTED: bool>(
        &mut self,
        level: &Level,
        clear_fraction: f64,
        max_length: f64,
        accumulate: &mut impl FnMut(ZoneId, RayContribution),
    ) -> Option<Hit> {
        let from = self.origin.point;
        let mut open_cell = from.as_ivec2();
        let mut current_door = None;
        let mut propagated_distance = 0.0;
        let mut open_distance = 0.0;
        for (cell, span) in level.grid.cells_after(clear_fraction, from, from + self.direction * max_length) {
            let kind = level.grid.kind_at(cell);
            if kind == CellKind::Open {
                open_cell = cell;
                current_door = None;
                open_distance = span.end * max_length;
                continue;
            }
            if kind == CellKind::Door {
                // Consecutive cells of one door attenuate the ray once.
                let door = level.doors.ids_at(cell).next();
                if door == current_door {
                    continue;
                }
                current_door = door;
            }
            let distance = span.start * max_length;
            self.propagate_through_air::<IS_REFLECTED>(level, propagated_distance, distance, accumulate);
            propagated_distance = distance;
            if kind == CellKind::Wall {
                let rect = level.rects.find_rect(&level.grid, open_cell);
                return Some(Hit { distance, open_cell, solid_cell: cell, rect });
            }
            let DoorCoefficients { transmission, absorption } = level.doors.coefficients_at(cell);
            if let Some(zone) = level.zone_at(open_cell) {
                accumulate(
                    zone,
                    RayContribution::Diffuse(self.power * Bands::even(1.0).above(transmission + absorption)),
                );
            }
            self.power = self.power * transmission;
            if self.power.greatest() < MIN_POWER {
                return None;
            }
        }
        let end_distance = open_distance.max(propagated_distance);
        self.propagate_through_air::<IS_REFLECTED>(level, propagated_distance, end_distance, accumulate);
        None
    }

    /// Advances the ray's power between two distances from the origin, where there are no walls or doors.
    #[inline(always)]
    fn propagate_through_air<const IS_REFLECTED: bool>(
        &mut self,
        level: &Level,
        mut start_distance: f64,
        end_distance: f64,
        accumulate: &mut impl FnMut(ZoneId, RayContribution),
    ) {
        // Rooms are split at narrow passages, so a segment within one room needs no search for apertures.
        let [start_room, end_room] = [start_distance, end_distance - WALL_CLEARANCE]
            .map(|distance| self.find_zone(level, distance).map(|zone| (zone.block, level.zone(zone).room_index)));
        if start_room != end_room {
            start_distance = self.cross_apertures::<IS_REFLECTED>(level, start_distance, end_distance, accumulate);
        }
        self.propagate_without_apertures::<IS_REFLECTED>(level, start_distance, end_distance, accumulate);
    }

    #[inline(always)]
    fn find_zone(&self, level: &Level, distance: f64) -> Option<ZoneId> {
        let cell = (self.origin.point + self.direction * distance).as_ivec2();
        if level.grid.contains(cell) { level.zone_at(cell) } else { None }
    }

    /// Advances the ray's power to the last aperture between two distances that attenuates it. Returns the distance of
    /// that aperture, or `start_distance` if there is none.
    #[inline(never)]
    fn cross_apertures<const IS_REFLECTED: bool>(
        &mut self,
        level: &Level,
        mut start_distance: f64,
        end_distance: f64,
        accumulate: &mut impl FnMut(ZoneId, RayContribution),
    ) -> f64 {
        let [from, to] = [start_distance, end_distance].map(|distance| self.origin.point + self.direction * distance);
        let mut passages = Vec::new();
        level.visit_crossed_apertures(from, to, |aperture, fraction| {
            passages.push(Passage {
                ray_length: self.prior_length + start_distance + fraction * (end_distance - start_distance),
                width_metres: aperture.width_metres,
                margin_metres: aperture.width_metres.max(aperture.depth_metres),
            });
        });
        passages.sort_unstable_by(|left, right| left.ray_length.total_cmp(&right.ray_length));
        for passage in passages {
            let Some(previous) = self.last_passage.replace(passage) else { continue };
            let gap_metres = ((passage.ray_length - previous.ray_length) * level.cell()) as f32;
            if gap_metres <= passage.margin_metres.max(previous.margin_metres) {
                continue;
            }
            let distance = passage.ray_length - self.prior_length;
            self.propagate_without_apertures::<IS_REFLECTED>(level, start_distance, distance, accumulate);
            start_distance = distance;
            let coupling = compute_coupling(previous.width_metres, passage.width_metres, gap_metres);
            if let Some(zone) = self.find_zone(level, (distance - APERTURE_CLEARANCE).max(0.0)) {
                accumulate(zone, RayContribution::Diffuse(self.power * Bands::even(1.0).above(coupling)));
            }
            self.power = self.power * coupling;
        }
        start_distance
    }

    /// Applies volume absorption between two distances from the origin, and records the track of a reflected ray.
    #[inline(always)]
    fn propagate_without_apertures<const IS_REFLECTED: bool>(
        &mut self,
        level: &Level,
        start_distance: f64,
        end_distance: f64,
        accumulate: &mut impl FnMut(ZoneId, RayContribution),
    ) {
        let point_at = |distance: f64| self.origin.point + self.direction * distance;
        let length = end_distance - start_distance;
        let sample_count = if IS_REFLECTED { (length * level.cell() / SAMPLE_SPACING_METRES) as u32 + 1 } else { 1 };
        let stride = length / f64::from(sample_count);
        for sample in 0..sample_count {
            let distance = start_distance + f64::from(sample) * stride;
            if level.has_volume_absorption() {
                self.power = self.power * level.volume_absorption_gain(point_at(distance), point_at(distance + stride));
            }
            if IS_REFLECTED && let Some(zone) = self.find_zone(level, distance + stride / 2.0) {
                accumulate(zone, RayContribution::Track(self.power * stride as f32));
            }
        }
    }
}
