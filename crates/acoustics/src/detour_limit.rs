//! Restricts a search to nearly straight paths. Lengths are in cells.
//!
//! The detour of a path is its length minus the distance between its ends. By the triangle inequality, it only grows
//! along the path, so a search with a maximum detour `ε` still finds every path within that limit.
//!
//! Consider a corner at the distance `s` from the source, whose path has the length `l`, and let `k = l - ε`. A point
//! at the distance `r` from the corner, and at the angle `θ` from the radial direction, is within the limit if
//! `(k + r)² <= s² + r² + 2 s r cos θ`. That holds for all `r` if `cos θ >= k / s`, and otherwise up to
//! `r = (s² - k²) / (2 (k - s cos θ))`: the region is the interior of a hyperbola.
//!
//! If only one receiver can be reached, at the distance `s` and within the remaining length `k`, the region is the
//! smaller ellipse whose foci are the corner and that receiver. Its radius has the same formula with `k² - s²`.

use std::f64::consts::FRAC_PI_2;

use glam::DVec2;

use crate::beam_tracer::Beam;

/// A beam is split at these multiples of the angle over which a region is widest.
const SPLIT_FACTORS: [f64; 6] = [-8.0, -3.0, -1.25, 1.25, 3.0, 8.0];

/// The region in which a corner's paths can continue: a conic section with a focus at that corner.
#[derive(Clone, Copy)]
pub(crate) struct ConicRegion {
    /// The vector between the foci, in the direction in which the region extends. Its length is `s`.
    axis: DVec2,
    /// The length `k` of the major axis.
    major_length: f64,
}

impl ConicRegion {
    /// Returns the points within `max_detour`, or `None` if the corner itself exceeds it. `offset` is the vector from
    /// the source to the corner.
    pub fn within_detour(offset: DVec2, path_length: f64, max_detour: f64) -> Option<Self> {
        let major_length = path_length - max_detour;
        (major_length <= offset.length()).then_some(Self { axis: offset, major_length })
    }

    /// Returns the points from which the receiver at `offset` from the corner is reached within `remaining_length`.
    pub fn towards_receiver(offset: DVec2, remaining_length: f64) -> Self {
        Self { axis: offset, major_length: remaining_length }
    }

    /// Splits `beam` into sectors that together cover all of its points in the region, and calls `visit` with each
    /// sector and its radius.
    pub fn split_beam(self, beam: Beam, mut visit: impl FnMut(Beam, f64)) {
        let Self { axis, major_length } = self;
        let distance = axis.length();
        if major_length <= 0.0 {
            return visit(beam, f64::INFINITY);
        }
        // Angles are measured like the beam's slopes, from the vertical.
        let axis_angle = axis.x.atan2(if beam.is_down { axis.y } else { -axis.y });
        // This is the angle of a hyperbola's asymptote, or that of the end of an ellipse's minor axis.
        let widest_angle = (major_length.min(distance) / major_length.max(distance)).acos();
        let split_slopes = (SPLIT_FACTORS.into_iter().map(|factor| axis_angle + factor * widest_angle))
            .filter(|angle| angle.abs() < FRAC_PI_2)
            .map(f64::tan)
            .filter(|slope| beam.slopes[0] < *slope && *slope < beam.slopes[1]);
        let dividend = (distance.powi(2) - major_length.powi(2)).abs();
        let mut start_slope = beam.slopes[0];
        for end_slope in split_slopes.chain([beam.slopes[1]]) {
            let slopes = [start_slope, end_slope];
            let [start_angle, end_angle] = slopes.map(|slope| slope.atan() - axis_angle);
            let max_cosine = if start_angle * end_angle <= 0.0 { 1.0 } else { start_angle.cos().max(end_angle.cos()) };
            let divisor = 2.0 * (major_length - distance * max_cosine);
            visit(Beam { slopes, ..beam }, if divisor > 0.0 { dividend / divisor } else { f64::INFINITY });
            start_slope = end_slope;
        }
    }
}
