//! Length, diffraction and occlusion accumulated along a polyline. Coordinates are in metres.

use hearken_core::bands::Bands;
use hearken_core::types::Position;

use crate::Venue;
use crate::aperture_loss::ApertureCrossings;
use crate::attenuation::{self, Diffraction};

/// The gains of the occluders and of the absorbing areas on a path.
#[derive(Clone, Copy)]
pub(crate) struct OcclusionGain {
    pub occluders: Bands,
    pub volume_absorption: Bands,
}

/// The state of a path from the source to `end`.
#[derive(Clone, Copy)]
pub(crate) struct PathState {
    pub metres: f64,
    source: Position,
    end: Position,
    /// The last corner before `end`.
    pub via: Option<Position>,
    /// The unit direction of the first segment.
    pub departure: Position,
    /// The unit direction of the last segment.
    pub heading: Position,
    diffraction: Diffraction,
    apertures: ApertureCrossings,
    pub occlusion: OcclusionGain,
}

impl PathState {
    /// Creates a path of zero length at `source`.
    #[inline(always)]
    pub fn new(source: Position) -> Self {
        Self {
            metres: 0.0,
            source,
            end: source,
            via: None,
            departure: Position::ZERO,
            heading: Position::ZERO,
            diffraction: Diffraction::NONE,
            apertures: ApertureCrossings::default(),
            occlusion: OcclusionGain { occluders: Bands::even(1.0), volume_absorption: Bands::even(1.0) },
        }
    }

    /// Returns this path with a segment to `end` appended.
    #[inline(always)]
    pub fn extended_to(&self, end: Position, venue: Venue<'_>) -> Self {
        let (heading, segment_metres) = (end - self.end).normalize_and_length();
        let mut next = *self;
        if segment_metres == 0.0 {
            return next;
        }
        next.metres = self.metres + segment_metres;
        next.end = end;
        next.heading = heading;
        if self.metres == 0.0 {
            next.departure = heading;
        } else {
            let path_difference =
                attenuation::corner_path_difference(self.metres, segment_metres, self.heading.dot(heading));
            next.via = Some(self.end);
            next.diffraction = self.diffraction.with_corner(path_difference);
            next.apertures.add_corner(self.metres as f32);
        }
        if let Some(gain) = venue.bodies.occlusion_gain(self.end, end) {
            next.occlusion.occluders = (self.occlusion.occluders * gain).at_least(1e-10);
        }
        if let Some(level) = venue.level {
            let [from, to] = [self.end / level.cell(), end / level.cell()];
            level.visit_crossed_apertures(from, to, |aperture, fraction| {
                next.apertures.add_aperture(aperture, (self.metres + fraction * segment_metres) as f32);
            });
            if level.has_volume_absorption() {
                let gain = level.volume_absorption_gain(from, to);
                next.occlusion.volume_absorption = (self.occlusion.volume_absorption * gain).at_least(1e-12);
            }
        }
        next
    }

    /// Returns the energy at `end` relative to that at 1 m, given the `transmission` of the path's walls and doors.
    #[inline(always)]
    pub fn gain(&self, transmission: Bands) -> Bands {
        // For a path with one corner, this equals `corner_path_difference`.
        let path_difference = (self.metres - self.source.distance_squared(self.end) / self.metres) / 2.0;
        let corner_gain = self.diffraction.gain(path_difference as f32);
        let diffraction_gain = self.apertures.combine_with_diffraction(corner_gain, self.metres as f32);
        let obstacle_gain = (diffraction_gain * transmission).at_least(1e-15)
            * (self.occlusion.occluders * self.occlusion.volume_absorption);
        attenuation::free_field_gain(self.metres) * obstacle_gain.at_least(1e-18)
    }
}
