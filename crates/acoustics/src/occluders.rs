//! Moving cylindrical occluders in a uniform bucket grid. Coordinates are in metres.

use glam::{DVec2, IVec2};
use hearken_core::bands::Bands;
use hearken_core::types::Position;

use crate::SPEED_OF_SOUND;
use crate::grid::cells_along;

/// Maximum number of buckets along one axis.
const MAX_BUCKETS_PER_AXIS: f64 = 128.0;
/// Minimum side length of a bucket, in metres.
const MIN_BUCKET_METRES: f64 = 2.0;

/// An occluder: an upright cylinder, for a person or object that moves too often to be a wall.
#[doc(alias = "Occluder")]
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Body {
    /// The centre.
    pub position: Position,
    /// The radius, in metres.
    pub radius: f64,
    /// The energy fraction that the occluder removes at full occlusion, from 0 to 1.
    pub absorption: f32,
}

impl Body {
    /// Creates an occluder for an adult at `position`.
    #[inline]
    pub fn person(position: Position) -> Self {
        Self { position, radius: 0.25, absorption: 0.75 }
    }

    /// Returns the gain for a segment that crosses `chord` metres of the occluder, at the given distances from its
    /// ends.
    ///
    /// Sound diffracts around an occluder, so the loss depends on how much of the first Fresnel zone it covers. The
    /// squared radius of that zone is
    /// `wavelength * distance_before * distance_after / (distance_before + distance_after)`.
    fn occlusion_gain(&self, chord: f64, distance_before: f64, distance_after: f64) -> Bands {
        let coverage_per_hz = (chord * chord * (distance_before + distance_after)
            / (distance_before * distance_after * SPEED_OF_SOUND).max(1e-9)) as f32;
        let coverage = Bands::centres() * coverage_per_hz.min(1e6);
        coverage.map(|coverage| 1.0 - self.absorption.clamp(0.0, 1.0) * (coverage / (1.0 + coverage)).sqrt())
    }
}

/// A spatial index of occluders: a snapshot of their positions in a uniform grid of square buckets.
#[doc(alias = "Occluders")]
#[derive(Debug)]
pub struct Bodies {
    origin: Position,
    bucket_metres: f64,
    bucket_counts: IVec2,
    /// The start of each bucket in `entries`, followed by the length of `entries`.
    bucket_offsets: Vec<u32>,
    /// Each occluder appears in every bucket that its bounding box overlaps.
    entries: Vec<Body>,
}

impl Default for Bodies {
    fn default() -> Self {
        Self::EMPTY
    }
}

impl Bodies {
    const EMPTY: Self = Self {
        origin: Position::ZERO,
        bucket_metres: 1.0,
        bucket_counts: IVec2::ZERO,
        bucket_offsets: Vec::new(),
        entries: Vec::new(),
    };

    #[inline]
    pub(crate) fn empty() -> &'static Self {
        static EMPTY: Bodies = Bodies::EMPTY;
        &EMPTY
    }

    /// Builds the index. Ignores occluders whose radius or absorption is not positive, or whose geometry is not finite.
    pub fn new(bodies: impl IntoIterator<Item = Body>) -> Self {
        let is_valid =
            |body: &Body| body.radius > 0.0 && body.absorption > 0.0 && (body.position * body.radius).is_finite();
        let bodies: Vec<Body> = bodies.into_iter().filter(is_valid).collect();
        let box_corners = bodies.iter().flat_map(|body| [body.position - body.radius, body.position + body.radius]);
        let Some(origin) = box_corners.clone().reduce(DVec2::min) else { return Self::EMPTY };
        let extent = box_corners.fold(origin, DVec2::max) - origin;
        let buckets_per_axis = (bodies.len() as f64).sqrt().ceil().min(MAX_BUCKETS_PER_AXIS);
        let bucket_metres = (extent.max_element() / buckets_per_axis).max(MIN_BUCKET_METRES);
        let bucket_counts = (extent / bucket_metres).as_ivec2() + 1;
        let overlapped_buckets = |body: &Body| {
            let [low, high] = [-body.radius, body.radius]
                .map(|offset| ((body.position + offset - origin) / bucket_metres).as_ivec2());
            (low.y..=high.y).flat_map(move |y| (low.x..=high.x).map(move |x| (y * bucket_counts.x + x) as usize))
        };
        // Counting sort: the prefix sums give the end of each bucket, and filling backwards moves each to its start.
        let mut bucket_offsets = vec![0; bucket_counts.element_product() as usize + 1];
        for bucket in bodies.iter().flat_map(overlapped_buckets) {
            bucket_offsets[bucket] += 1;
        }
        for bucket in 1..bucket_offsets.len() {
            bucket_offsets[bucket] += bucket_offsets[bucket - 1];
        }
        let mut entries = vec![bodies[0]; bucket_offsets[bucket_offsets.len() - 1] as usize];
        for body in &bodies {
            for bucket in overlapped_buckets(body) {
                bucket_offsets[bucket] -= 1;
                entries[bucket_offsets[bucket] as usize] = *body;
            }
        }
        Self { origin, bucket_metres, bucket_counts, bucket_offsets, entries }
    }

    /// Returns the combined gain of the occluders on the segment from `from` to `to`, or `None` if there is none. An
    /// occluder that contains an endpoint is ignored, so that a character does not occlude itself.
    pub(crate) fn occlusion_gain(&self, from: Position, to: Position) -> Option<Bands> {
        if self.entries.is_empty() {
            return None;
        }
        let (direction, length) = (to - from).normalize_and_length();
        let mut combined_gain = None::<Bands>;
        let [start, end] = [from, to].map(|point| (point - self.origin) / self.bucket_metres);
        for (bucket, span) in cells_along(self.bucket_counts, start, end) {
            let index = (bucket.y * self.bucket_counts.x + bucket.x) as usize;
            for body in &self.entries[self.bucket_offsets[index] as usize..self.bucket_offsets[index + 1] as usize] {
                let axial_offset = direction.dot(body.position - from);
                let lateral_offset = direction.perp_dot(body.position - from);
                // An occluder counts only in the bucket that contains the segment's closest point to it.
                if lateral_offset.abs() < body.radius
                    && span.contains(&(axial_offset / length))
                    && [from, to].iter().all(|end| end.distance(body.position) > body.radius)
                {
                    let chord = 2.0 * (body.radius.powi(2) - lateral_offset.powi(2)).sqrt();
                    let gain = body.occlusion_gain(chord, axial_offset, length - axial_offset);
                    combined_gain = Some(combined_gain.map_or(gain, |combined| (gain * combined).at_least(1e-10)));
                }
            }
        }
        combined_gain
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::test_support::create_seeded_config;

    proptest! {
        #![proptest_config(create_seeded_config(100))]

        #[test]
        fn bucket_grid_matches_product_over_single_occluders(
            centres in prop::collection::vec([0.0..20.0, 0.0..20.0], 0..40),
            from in [-5.0..25.0, -5.0..25.0],
            to in [-5.0..25.0, -5.0..25.0],
        ) {
            let create_body = |centre: [f64; 2]| Body { position: centre.into(), radius: 0.9, absorption: 0.5 };
            let bodies: Vec<_> = centres.into_iter().map(create_body).collect();
            let compute_gain = |bodies: &[Body]| {
                Bodies::new(bodies.iter().copied()).occlusion_gain(from.into(), to.into()).map_or(1.0, |gain| gain.0[8])
            };
            let expected: f32 = bodies.chunks(1).map(compute_gain).product();
            prop_assert!((compute_gain(&bodies) / expected - 1.0).abs() < 1e-5);
        }
    }
}
