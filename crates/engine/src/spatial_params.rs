//! Spatialization parameters, source directivity and speaker layouts.

use hearken_core::decibels::Decibels;
use hearken_core::types::Degrees;

/// The limit of a spatial gain, which is 60 dB.
const MAX_SPATIAL_GAIN: f64 = 1e3;

/// Spatialization parameters: how the player hears an object that has a position.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[doc(alias = "SpatialParams")]
pub struct Perspective {
    /// The gain of the direct path, after distance attenuation and occlusion.
    pub gain: Decibels,
    /// The cutoff frequency of the low-pass filter, in hertz.
    pub cutoff: f64,
    /// The gain of the send to the room's reverb.
    #[doc(alias = "reverb_send")]
    pub reverberation: Decibels,
    /// The direction of arrival.
    pub azimuth: Degrees,
    /// The inverse of spread: 1 for sound from `azimuth` alone, down to 0 for sound from all directions.
    #[doc(alias = "spread")]
    pub focus: f64,
    /// The path length in metres.
    pub distance: f64,
    /// The angle between the object's facing and the direction in which the path leaves the object.
    pub off_axis: Degrees,
    /// Whether listeners hear the object too. If so, its dry audio is synthesized and captured even while it is
    /// inaudible to the player.
    pub is_overheard: bool,
}

impl Default for Perspective {
    /// Centred, at unity gain.
    fn default() -> Self {
        Self {
            gain: Decibels(0.0),
            cutoff: f64::INFINITY,
            reverberation: Decibels::SILENCE,
            azimuth: Degrees(0.0),
            focus: 1.0,
            distance: 0.0,
            off_axis: Degrees(0.0),
            is_overheard: false,
        }
    }
}

impl Perspective {
    /// Whether all fields are usable. `cutoff` may be infinite, and a gain may be negative infinity.
    pub(crate) fn is_finite(&self) -> bool {
        // A sum is finite only if all of its terms are.
        let sum = self.azimuth.0
            + self.focus
            + self.distance
            + self.off_axis.0
            + self.gain.gain()
            + self.reverberation.gain();
        sum.is_finite() && !self.cutoff.is_nan()
    }
}

/// Distance attenuation, directivity and Doppler settings for the player's mix. They do not affect listeners.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[doc(alias = "Attenuation", alias = "Directivity")]
pub struct Radiation {
    /// The minimum distance in metres, 1 or more, within which the sound is not attenuated.
    #[doc(alias = "min_distance")]
    pub near: f64,
    /// The maximum distance in metres. The sound fades to silence over the last fifth of this distance.
    #[doc(alias = "max_distance")]
    pub far: f64,
    /// The inner and outer cone angles, from the object's facing. The gain is unity within the inner angle, and
    /// `behind` beyond the outer angle.
    pub cone: [Degrees; 2],
    /// The gain outside the outer cone.
    #[doc(alias = "outer_gain")]
    pub behind: Decibels,
    /// The Doppler factor, up to 10. At 1, the sound has its true propagation delay, so motion shifts its pitch.
    pub doppler: f64,
}

impl Default for Radiation {
    fn default() -> Self {
        Self { near: 1.0, far: 500.0, cone: [Degrees(180.0); 2], behind: Decibels(0.0), doppler: 0.0 }
    }
}

impl Radiation {
    pub(crate) fn is_finite(&self) -> bool {
        (self.near + self.far + self.cone[0].0 + self.cone[1].0 + self.behind.gain() + self.doppler).is_finite()
    }

    /// Returns the linear gains of the direct path and of the reverb send.
    pub(crate) fn compute_gains(&self, perspective: &Perspective) -> [f32; 2] {
        // `perspective.gain` includes spherical spreading, 1 / distance. This factor cancels that up to `near`.
        let near_gain = perspective.distance.min(self.near).max(1.0);
        // Falls linearly from 1 at 0.8 * far to 0 at far.
        let far_gain = (5.0 - 5.0 * perspective.distance / self.far.max(1e-3)).clamp(0.0, 1.0);
        let range_gain = near_gain * far_gain;

        let [Degrees(inner_angle), Degrees(outer_angle)] = self.cone;
        let cone_fraction =
            ((perspective.off_axis.0.abs() - inner_angle) / (outer_angle - inner_angle).max(1e-3)).clamp(0.0, 1.0);
        let direct_gain = Decibels(perspective.gain.0 + self.behind.0 * cone_fraction);
        [direct_gain, perspective.reverberation].map(|gain| (gain.gain() * range_gain).min(MAX_SPATIAL_GAIN) as f32)
    }
}

/// The speaker layout of a mix.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Layout {
    /// One channel, with no panning.
    Mono,
    /// Left and right speakers, or headphones.
    #[default]
    Stereo,
    /// 5.1, in WAV channel order: left, right, centre, a silent LFE, rear left and rear right.
    Surround,
}

impl Layout {
    /// The number of channels, which is the number of samples in a frame.
    #[doc(alias = "channel_count")]
    #[inline]
    pub fn channels(self) -> usize {
        match self {
            Self::Mono => 1,
            Self::Stereo => 2,
            Self::Surround => 6,
        }
    }

    /// The number of stereo signals in a bus: one for the front, and in 5.1 one each for the centre and the rear.
    pub(crate) fn pair_count(self) -> usize {
        self.channels().div_ceil(2)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the direct gain under the inverse distance law.
    fn compute_direct_gain(radiation: Radiation, distance: f64, off_axis: f64) -> f32 {
        let gain = Decibels::from_gain(1.0 / distance);
        radiation.compute_gains(&Perspective { gain, distance, off_axis: Degrees(off_axis), ..Default::default() })[0]
    }

    #[test]
    fn gain_is_unity_within_near_and_zero_at_far() {
        let radiation = Radiation { near: 10.0, far: 100.0, ..Radiation::default() };
        for (distance, expected) in [(2.0, 1.0), (10.0, 1.0), (20.0, 0.5), (80.0, 0.125), (90.0, 0.0556), (100.0, 0.0)]
        {
            assert!((compute_direct_gain(radiation, distance, 0.0) - expected).abs() < 1e-4, "at {distance} m");
        }
    }

    #[test]
    fn cone_interpolates_in_decibels() {
        let radiation = Radiation { cone: [30.0, 90.0].map(Degrees), behind: Decibels(-40.0), ..Radiation::default() };
        for (angle, expected) in [(30.0, 1.0), (-60.0, 0.1), (170.0, 0.01)] {
            assert!((compute_direct_gain(radiation, 1.0, angle) - expected).abs() < 1e-5, "at {angle} degrees");
        }
    }
}
