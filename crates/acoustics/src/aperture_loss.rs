//! The loss of a path through a series of apertures. Lengths are in metres.
//!
//! # Derivation
//!
//! Walls are infinitely high, so an aperture is a slit. A slit of width `w` transmits about the power that is incident
//! on it, and radiates that power as a new source. At distances `a` from the source and `b` from the receiver, its gain
//! relative to a free field is `e * (a + b) / (a * b)` while that is small. The effective length `e` is `w / π` for a
//! slit narrower than the wavelength `λ`, which radiates over a half circle, and `w² / λ` for a wider one (Fraunhofer
//! diffraction). The root sum of squares joins the two.
//!
//! In paraxial optics, an aperture with a Gaussian profile is a thin lens with the imaginary power `i / e`. A ray that
//! leaves the source with the height 0 and the slope 1 then arrives with a complex height `y`, and the gain of a path
//! of length `L` is `L / |y|`. For one aperture, `y = a + b + i * a * b / e`, which gives the gain above for a narrow
//! slit and 1 for a wide one. For any series of apertures, the result is reciprocal.

use std::f32::consts::FRAC_1_PI;

use hearken_core::bands::Bands;

use crate::SPEED_OF_SOUND;
use crate::apertures::Aperture;

/// A path keeps only this many crossings, the narrowest.
const MAX_CROSSING_COUNT: usize = 8;

/// One passage on a path. It merges the apertures at both faces of a thick wall.
#[derive(Clone, Copy, Default)]
struct Crossing {
    /// The path lengths at the first and the last merged aperture.
    start: f32,
    end: f32,
    /// The minimum width of the merged apertures.
    width: f32,
    /// An aperture or a corner within this distance of `start..end` belongs to the same passage.
    margin: f32,
    /// Whether the path diffracts around a corner of this passage.
    has_corner: bool,
}

/// The apertures that a path has crossed, sorted by path length.
#[derive(Clone, Copy, Default)]
pub(crate) struct ApertureCrossings {
    crossings: [Crossing; MAX_CROSSING_COUNT],
    count: usize,
    /// The path length at the last corner.
    last_corner: Option<f32>,
}

impl ApertureCrossings {
    /// Records that the path turns after `metres`, which is beyond all crossings so far.
    #[inline]
    pub fn add_corner(&mut self, metres: f32) {
        self.last_corner = Some(metres);
        if let Some(last) = self.crossings[..self.count].last_mut() {
            last.has_corner |= metres - last.end <= last.margin;
        }
    }

    /// Records that the path crosses `aperture` after `metres`.
    pub fn add_aperture(&mut self, aperture: &Aperture, metres: f32) {
        let width = aperture.width_metres;
        let margin = width.max(aperture.depth_metres);
        let has_corner = self.last_corner.is_some_and(|corner| metres - corner <= margin);
        let crossings = &mut self.crossings[..self.count];
        let is_same_passage =
            |other: &&mut Crossing| (other.start - metres).max(metres - other.end) <= margin.max(other.margin);
        if let Some(other) = crossings.iter_mut().find(is_same_passage) {
            *other = Crossing {
                start: other.start.min(metres),
                end: other.end.max(metres),
                width: other.width.min(width),
                margin: other.margin.max(margin),
                has_corner: other.has_corner || has_corner,
            };
            return;
        }
        let slot = if self.count < MAX_CROSSING_COUNT {
            self.count += 1;
            self.crossings.get_mut(self.count - 1)
        } else {
            let widest = self.crossings.iter_mut().max_by(|left, right| left.width.total_cmp(&right.width));
            widest.filter(|widest| widest.width > width)
        };
        if let Some(slot) = slot {
            *slot = Crossing { start: metres, end: metres, width, margin, has_corner };
            self.crossings[..self.count].sort_unstable_by(|left, right| left.start.total_cmp(&right.start));
        }
    }

    /// Combines the apertures with the `diffraction_gain` of the corners on a path of length `metres`.
    ///
    /// A passage and its own corners are two descriptions of one obstacle, so only the greater of their losses counts.
    #[inline(always)]
    pub fn combine_with_diffraction(&self, diffraction_gain: Bands, metres: f32) -> Bands {
        let crossings = &self.crossings[..self.count];
        if crossings.is_empty() {
            return diffraction_gain;
        }
        let gain = compute_series_gain(crossings.iter(), metres);
        if crossings.iter().any(|crossing| crossing.has_corner) {
            let straight_crossings = crossings.iter().filter(|crossing| !crossing.has_corner);
            gain.min(diffraction_gain * compute_series_gain(straight_crossings, metres))
        } else {
            gain * diffraction_gain
        }
    }
}

/// Returns `e` for each band.
#[inline(always)]
fn compute_effective_length(width: f32) -> Bands {
    let width_seconds = width / SPEED_OF_SOUND as f32;
    Bands::centres().map(|frequency_hz| width * ((width_seconds * frequency_hz).powi(2) + FRAC_1_PI * FRAC_1_PI).sqrt())
}

/// Returns the share of the power through a slit of `first_width` that passes a second slit on its axis at `distance`.
/// The beam's width there is `distance * first_width / e`.
pub(crate) fn compute_coupling(first_width: f32, second_width: f32, distance: f32) -> Bands {
    (compute_effective_length(first_width) * (second_width / (first_width * distance))).at_most(1.0)
}

/// Returns `L / |y|` for each band, at least 1e-12.
#[inline(always)]
fn compute_series_gain<'a>(crossings: impl Iterator<Item = &'a Crossing>, metres: f32) -> Bands {
    // The real and the imaginary part.
    let mut height = [Bands::ZERO; 2];
    let mut slope = [Bands::even(1.0), Bands::ZERO];
    let mut position = 0.0;
    for crossing in crossings {
        let middle = crossing.start.midpoint(crossing.end);
        height = [height[0] + slope[0] * (middle - position), height[1] + slope[1] * (middle - position)];
        position = middle;
        let power = compute_effective_length(crossing.width).map(f32::recip);
        slope = [slope[0] + height[1] * power * -1.0, slope[1] + height[0] * power];
    }
    let real = height[0] + slope[0] * (metres - position);
    let imaginary = height[1] + slope[1] * (metres - position);
    real.with(imaginary, |real, imaginary| metres / (real * real + imaginary * imaginary).sqrt())
        .at_most(1.0)
        .at_least(1e-12)
}

#[cfg(test)]
mod tests;
