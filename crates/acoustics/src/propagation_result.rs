//! The propagation result for one source and one receiver.

use hearken_core::bands::Bands;
use hearken_core::types::{Degrees, Position};

use crate::{SPEED_OF_SOUND, attenuation};

/// Maximum number of branches in one result.
pub(crate) const MAX_BRANCH_COUNT: usize = 3;
/// Radial speeds are clamped to this fraction of the speed of sound, since the Doppler formula diverges at 1.
const MAX_MACH_NUMBER: f64 = 0.5;

/// One propagation path from the source to the receiver.
#[doc(alias = "PropagationPath")]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Branch {
    /// The last corner that the path diffracts around, or the last opening that it passes through.
    pub via: Option<Position>,
    /// The direction of arrival: a unit vector from the receiver towards the apparent source.
    pub towards: Position,
    /// The path length, in metres.
    pub metres: f32,
    /// This path's fraction of the energy of all branches.
    pub share: f32,
}

/// A propagation result: the gains, delay and directions from one source to one receiver.
///
/// Gains are energy ratios for each band, relative to the energy at 1 m.
#[doc(alias = "PropagationResult")]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Way {
    /// The length in metres of the shortest path through air, or `None` if sound arrives only through walls or closed
    /// doors.
    pub path: Option<f64>,
    /// The propagation delay of the strongest branch, in seconds.
    pub delay: f64,
    /// The direction of arrival, from the receiver towards the apparent source.
    pub bearing: Degrees,
    /// The direction of departure from the source. By reciprocity, it is the direction of arrival of the reverse path.
    pub departure: Degrees,
    /// The gain of the sound that arrives through air with no reflection.
    pub direct: Bands,
    /// The gain of the reflected sound.
    pub reverberation: Bands,
    /// The sum of `direct`, `reverberation`, and the gain of transmission through walls and closed doors.
    pub total: Bands,
    /// The reverberation time (RT60), in seconds.
    pub decay: f64,
    /// Signal fidelity: 1 for an undegraded sound, falling towards 0 with distance, filtering and reverberation.
    pub spread: f64,
    /// The paths, strongest first. Unused entries have a `share` of 0.
    pub branches: [Branch; MAX_BRANCH_COUNT],
}

impl Way {
    /// Creates a line-of-sight result whose only loss is spherical spreading: 6 dB per doubling of the distance.
    #[inline]
    pub fn straight(source: Position, target: Position) -> Self {
        let metres = source.distance(target);
        let way = Self::from_single_path(metres, target - source, source - target, None);
        let gain = Bands::even(attenuation::spreading_gain(metres));
        Self { direct: gain, total: gain, ..way }
    }

    /// Creates a result with one branch and zero gains. `departure` points away from the source, and `arrival` points
    /// from the receiver back along the path. Neither needs to be normalized.
    #[inline(always)]
    pub(crate) fn from_single_path(metres: f64, departure: Position, arrival: Position, via: Option<Position>) -> Self {
        let bearing = Degrees::of(arrival);
        // A straight path needs no second arctangent.
        let departure = if departure == -arrival {
            Degrees(bearing.0 - 180_f64.copysign(bearing.0))
        } else {
            Degrees::of(departure)
        };
        let mut branches = [Branch::default(); MAX_BRANCH_COUNT];
        branches[0] = Branch { via, towards: arrival.normalize_or_zero(), metres: metres as f32, share: 1.0 };
        Self {
            path: Some(metres),
            delay: metres / SPEED_OF_SOUND,
            bearing,
            departure,
            direct: Bands::ZERO,
            reverberation: Bands::ZERO,
            total: Bands::ZERO,
            decay: 0.0,
            spread: 1.0,
            branches,
        }
    }

    /// Returns the path length of the strongest branch, in metres.
    #[doc(alias = "length")]
    #[inline]
    pub fn metres(&self) -> f64 {
        self.delay * SPEED_OF_SOUND
    }

    /// Returns the directional coherence, the length of the energy-weighted mean direction of arrival: 1 if all
    /// branches arrive from one direction, and 0 if their directions cancel.
    #[doc(alias = "coherence")]
    #[inline]
    pub fn agreement(&self) -> f64 {
        self.branches.iter().map(|branch| branch.towards * f64::from(branch.share)).sum::<Position>().length().min(1.0)
    }

    /// Returns the Doppler ratio, received over emitted frequency. `source` and `target` are velocities in m/s.
    #[inline]
    pub fn doppler(&self, source: Position, target: Position) -> f64 {
        let radial_mach_number = |velocity: Position, bearing: Degrees| {
            if velocity == Position::ZERO {
                0.0
            } else {
                (velocity.dot(bearing.direction()) / SPEED_OF_SOUND).clamp(-MAX_MACH_NUMBER, MAX_MACH_NUMBER)
            }
        };
        (1.0 + radial_mach_number(target, self.bearing)) / (1.0 - radial_mach_number(source, self.departure))
    }

    /// Adds reflected sound with a gain of `reverberation`, limited to 1, and an RT60 of `decay_seconds`.
    #[inline(always)]
    pub(crate) fn add_reverberation(&mut self, reverberation: Bands, decay_seconds: f64) {
        let first_arrival_energy = self.total.sum();
        self.reverberation = reverberation.at_most(1.0);
        self.total += self.reverberation;
        self.decay = decay_seconds;
        // The precedence effect weights the first arrival above its energy, so fidelity falls only with the fourth root
        // of the first arrival's energy fraction.
        self.spread *= f64::from((first_arrival_energy / self.total.sum().max(f32::MIN_POSITIVE)).sqrt().sqrt());
    }

    /// Corrects the result for a height difference of `rise` metres. A path that bends in plan and climbs at a constant
    /// slope unfolds into the hypotenuse of a right triangle.
    pub(crate) fn with_height_difference(self, rise: f64, free_field_gain: impl Fn(f64) -> Bands) -> Self {
        self.map_lengths(|metres| metres.hypot(rise), free_field_gain)
    }

    /// Corrects the result for paths that are longer by `extra_metres`.
    pub(crate) fn with_extra_length(self, extra_metres: f64) -> Self {
        self.map_lengths(|metres| metres + extra_metres, attenuation::free_field_gain)
    }

    /// Applies `lengthen` to the length of each path, and corrects the gains and the delay.
    fn map_lengths(self, lengthen: impl Fn(f64) -> f64, free_field_gain: impl Fn(f64) -> Bands) -> Self {
        let metres = lengthen(self.metres());
        let gain_ratio =
            free_field_gain(metres).with(free_field_gain(self.metres()), |new, old| new / old.max(f32::MIN_POSITIVE));
        // Reflections travel one decay length further on average, so the same change attenuates them less.
        let reflected_metres = self.metres() + self.decay * SPEED_OF_SOUND / 1e6_f64.ln();
        let reverberation = self.reverberation
            * (attenuation::spreading_gain(lengthen(reflected_metres)) / attenuation::spreading_gain(reflected_metres));
        let first_arrival = self.total.above(self.reverberation);
        Self {
            path: self.path.map(&lengthen),
            delay: metres / SPEED_OF_SOUND,
            direct: self.direct * gain_ratio,
            reverberation,
            total: first_arrival * gain_ratio + reverberation,
            branches: self.branches.map(|branch| Branch { metres: lengthen(branch.metres.into()) as f32, ..branch }),
            ..self
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_support::assert_near;
    use crate::{Propagation, Radius};

    #[test]
    fn doppler_ratio_matches_classical_formula() {
        let way = Way::straight(Position::ZERO, Position::new(30.0, 40.0));
        let velocity = Position::new(12.0, 16.0);
        assert_near(way.doppler(velocity, Position::ZERO), SPEED_OF_SOUND / (SPEED_OF_SOUND - 20.0), 1e-9);
        assert_near(way.doppler(Position::ZERO, velocity), (SPEED_OF_SOUND - 20.0) / SPEED_OF_SOUND, 1e-9);
        assert_near(way.doppler(velocity.perp(), Position::ZERO), 1.0, 1e-9);
    }

    #[test]
    fn height_difference_gives_3d_distance_and_inverse_square_gain() {
        let way = Radius.raised(Way::straight(Position::ZERO, Position::new(4.0, 0.0)), 3.0);
        assert_near(way.metres(), 5.0, 1e-12);
        assert_near(way.total.0[0].into(), 1.0 / 25.0, 1e-7);
    }
}
