//! The geometric shadow of a corner. Coordinates are in cells.

use glam::DVec2;

use crate::beam_tracer::Beam;
use crate::grid::Corner;
use crate::path_candidate::EPSILON;

/// Returns the vector from `origin` to `corner`, mirrored so that the solid cell lies towards positive `x` and `y`.
#[inline(always)]
fn mirrored_incidence(corner: Corner, origin: DVec2) -> DVec2 {
    (corner.point() - origin) * corner.inward()
}

/// Returns whether `corner` casts a shadow for sound from `origin`. It casts none if the incident ray continues into
/// the solid cell, or if `origin` is the corner itself.
#[inline(always)]
pub(crate) fn casts_shadow(corner: Corner, origin: DVec2) -> bool {
    (mirrored_incidence(corner, origin).min_element() <= 0.0) & (corner.point() != origin)
}

/// Returns the directions from `corner` between the incident ray and the wall. [`casts_shadow`] must be true.
///
/// A shortest path turns only into the shadow, and this restriction keeps the search fast on stair-stepped walls.
#[inline(always)]
pub(crate) fn shadow_beam(corner: Corner, origin: DVec2) -> Beam {
    let inward = corner.inward();
    let incidence = mirrored_incidence(corner, origin);
    // In mirrored coordinates, the shadow ends at either the horizontal or the vertical face of the solid cell.
    let (y_sign, slopes) = if incidence.x > incidence.y {
        (-1.0, [incidence.x.max(0.0) / incidence.y.abs(), f64::INFINITY])
    } else {
        (1.0, [incidence.x / incidence.y.max(0.0).abs(), 0.0])
    };
    let slopes = if inward.x > 0.0 { slopes } else { [-slopes[1], -slopes[0]] };
    // Widening by `EPSILON` includes a wall that runs exactly along an edge of the beam.
    Beam { is_down: y_sign == inward.y, slopes: [slopes[0] - EPSILON, slopes[1] + EPSILON] }
}
