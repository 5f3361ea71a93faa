//! The spherical-head model: Woodworth's interaural time difference, and the head shadow of Brown and Duda (1998).
//!
//! The mixer renders these cues for headphones, and listeners estimate a sound's azimuth from them.

use std::f64::consts::{FRAC_PI_2, PI};

use crate::constants::HEAD_RADIUS_SECONDS;

/// The corner frequency of the head-shadow filter, in hertz.
///
/// The filter is `H(s) = (α·s + β) / (s + β)` with `β = 2c / a`, for head radius `a` and speed of sound `c`. Its gain
/// is 1 well below the corner, and `α` (see [`shadow_gain`]) well above it.
pub const SHADOW_CORNER_HZ: f64 = 1.0 / (PI * HEAD_RADIUS_SECONDS);

/// The angle between a source and the head's median plane, from -π/2 (left) to π/2 (right).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LateralAngle {
    radians: f64,
    sine: f64,
}

impl LateralAngle {
    /// Creates the angle from its sine, which is the rightward component of the unit vector towards the source.
    #[inline]
    pub fn from_sine(sine: f64) -> Self {
        Self { radians: sine.asin(), sine }
    }

    /// Creates the angle from an azimuth in radians. A source behind the head maps to its mirror image in front.
    #[inline]
    pub fn from_azimuth(azimuth: f64) -> Self {
        let radians = azimuth.sin().asin();
        Self { radians, sine: radians.sin() }
    }

    /// Returns the time by which the sound reaches the right ear before the left, in seconds.
    ///
    /// For lateral angle `θ`, the path to the far ear is longer by a straight segment `a·sin θ` and an arc `a·θ`.
    #[inline]
    pub fn interaural_delay(self) -> f64 {
        HEAD_RADIUS_SECONDS * (self.radians + self.sine)
    }
}

/// Inverts [`LateralAngle::interaural_delay`], and returns the lateral angle in radians.
///
/// A delay that is longer than the head can produce gives ±π/2.
#[inline]
pub fn estimate_lateral_angle(delay_seconds: f64) -> f64 {
    // Newton's method on `θ + sin θ = target`, starting from the small-angle solution.
    let target = (delay_seconds / HEAD_RADIUS_SECONDS).clamp(-FRAC_PI_2 - 1.0, FRAC_PI_2 + 1.0);
    let mut angle = target / 2.0;
    for _ in 0..4 {
        angle -= (angle + angle.sin() - target) / (1.0 + angle.cos());
    }
    angle
}

/// Returns the high-frequency amplitude gain of the head shadow, for a source `incidence` radians off an ear's axis.
///
/// The gain is 2 on the axis and falls to 0.1 at 150°. It rises again towards 180°, where the waves that diffract
/// around the head arrive in phase.
#[inline]
pub fn shadow_gain(incidence: f64) -> f64 {
    1.05 + 0.95 * (1.2 * incidence).cos()
}

/// Returns `frequency_hz` as a multiple `x` of [`SHADOW_CORNER_HZ`].
///
/// The power gain of the head-shadow filter at that frequency is `(1 + α²x²) / (1 + x²)`.
#[inline]
pub fn normalize_frequency(frequency_hz: f64) -> f64 {
    PI * frequency_hz * HEAD_RADIUS_SECONDS
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn interaural_delay_is_656_microseconds_at_the_side() {
        assert!((LateralAngle::from_azimuth(FRAC_PI_2).interaural_delay() - 656e-6).abs() < 1e-6);
        assert!((LateralAngle::from_sine(-1.0).interaural_delay() + 656e-6).abs() < 1e-6);
        assert_eq!(LateralAngle::from_azimuth(0.0).interaural_delay(), 0.0);
    }

    #[test]
    fn front_and_back_mirror_images_have_equal_delay() {
        let front = LateralAngle::from_azimuth(0.6).interaural_delay();
        let back = LateralAngle::from_azimuth(PI - 0.6).interaural_delay();
        assert!((front - back).abs() < 1e-15);
    }

    #[test]
    fn estimate_inverts_interaural_delay() {
        for degrees in -90..=90 {
            let azimuth = f64::from(degrees).to_radians();
            let estimate = estimate_lateral_angle(LateralAngle::from_azimuth(azimuth).interaural_delay());
            assert!((estimate - azimuth).abs() < 1e-9, "{estimate} rad at {degrees}°");
        }
        assert!((estimate_lateral_angle(1.0) - FRAC_PI_2).abs() < 1e-9);
    }

    #[test]
    fn shadow_matches_published_extremes_and_corner() {
        assert!((shadow_gain(0.0) - 2.0).abs() < 1e-12);
        assert!((shadow_gain(150_f64.to_radians()) - 0.1).abs() < 1e-12);
        assert!((SHADOW_CORNER_HZ - 1247.8).abs() < 0.1);
        assert!((normalize_frequency(SHADOW_CORNER_HZ) - 1.0).abs() < 1e-12);
    }
}
