//! The binaural cues of a spherical head, and the azimuth that a listener infers from them.
//!
//! Azimuths are in radians, positive to the right.

use std::f64::consts::{FRAC_PI_2, PI};

use hearken_core::constants::HEAD_RADIUS_SECONDS;
use hearken_core::head::{self, LateralAngle};
use hearken_core::rng::Chance;

/// The standard deviation of the ITD that gives an error of 1° for a clear sound straight ahead (Mills 1958).
const ITD_ERROR_SECONDS: f64 = 2.0 * HEAD_RADIUS_SECONDS * PI / 180.0;
/// The standard deviation of the level cues of a clear sound.
const LEVEL_ERROR_DB: f64 = 0.25;
/// The angle by which the pinnae face forward of the interaural axis.
const PINNA_ANGLE_RADIANS: f64 = 0.26;
/// The attenuation of a sound directly behind by the pinnae and the torso, at low frequencies.
const LOW_REAR_LOSS_DB: f64 = 1.5;
/// The attenuation of a sound directly behind, at high frequencies.
const HIGH_REAR_LOSS_DB: f64 = 5.0;

#[derive(Clone, Copy)]
pub struct BinauralCues {
    /// The interaural time difference, which is positive if the right ear is earlier.
    pub itd_seconds: f64,
    /// The interaural level difference, which is positive if the right ear is louder.
    pub ild_db: f64,
    /// The attenuation at both ears of a sound from behind.
    rear_loss_db: f64,
}

impl BinauralCues {
    pub fn from_azimuth(azimuth: f64, frequency_hz: f64) -> Self {
        // The head shadow of Brown and Duda (1998) has the power gain (1 + α²x) / (1 + x), where x = (ωa / 2c)² for a
        // head of radius a, and α depends on the angle of incidence. The denominator cancels in the ILD.
        let frequency_term = head::normalize_frequency(frequency_hz).powi(2);
        let ear_gain = |ear_sign: f64| {
            let incidence =
                ((azimuth - ear_sign * (FRAC_PI_2 - PINNA_ANGLE_RADIANS) + PI).rem_euclid(2.0 * PI) - PI).abs();
            let alpha = head::shadow_gain(incidence);
            1.0 + alpha.powi(2) * frequency_term
        };
        let max_rear_loss_db =
            LOW_REAR_LOSS_DB + (HIGH_REAR_LOSS_DB - LOW_REAR_LOSS_DB) * frequency_term / (4.0 + frequency_term);
        Self {
            itd_seconds: LateralAngle::from_azimuth(azimuth).interaural_delay(),
            ild_db: 10.0 * (ear_gain(1.0) / ear_gain(-1.0)).log10(),
            rear_loss_db: max_rear_loss_db * (1.0 - azimuth.cos()) / 2.0,
        }
    }

    /// Adds Gaussian errors that are `error_scale` times those of a clear sound.
    pub fn with_errors(self, error_scale: f64, rng: &mut Chance) -> Self {
        let itd_seconds = self.itd_seconds + ITD_ERROR_SECONDS * error_scale * rng.normal();
        let ild_db = self.ild_db + LEVEL_ERROR_DB * error_scale * rng.normal();
        let rear_loss_db = self.rear_loss_db + LEVEL_ERROR_DB * error_scale * rng.normal();
        Self { itd_seconds, ild_db, rear_loss_db }
    }

    /// Inverts the model. The ITD gives one azimuth in front and one behind, and the level cues select between them.
    pub fn estimate_azimuth(self, frequency_hz: f64) -> f64 {
        let front = head::estimate_lateral_angle(self.itd_seconds);
        let back = PI - front;
        let squared_error = |azimuth| {
            let expected = Self::from_azimuth(azimuth, frequency_hz);
            (expected.ild_db - self.ild_db).powi(2) + (expected.rear_loss_db - self.rear_loss_db).powi(2)
        };
        if squared_error(front) <= squared_error(back) { front } else { back }
    }

    /// Returns the standard deviation of an estimated azimuth: the ITD error divided by the slope of the ITD.
    pub fn azimuth_error(azimuth: f64, error_scale: f64) -> f64 {
        ITD_ERROR_SECONDS * error_scale / HEAD_RADIUS_SECONDS / (1.0 + azimuth.cos().abs())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::test_support::property_config;

    #[test]
    fn source_on_the_right_has_an_itd_of_656_microseconds() {
        let cues = BinauralCues::from_azimuth(FRAC_PI_2, 4000.0);
        assert!((cues.itd_seconds - 656e-6).abs() < 1e-6);
        assert!(cues.ild_db > 0.0);
    }

    #[test]
    fn clear_sound_ahead_has_an_rms_error_of_one_degree() {
        let mut rng = Chance::new(1);
        let cues = BinauralCues::from_azimuth(0.0, 4000.0);
        let errors = (0..2000).map(|_| cues.with_errors(1.0, &mut rng).estimate_azimuth(4000.0).to_degrees());
        let rms_error = (errors.map(|error| error * error).sum::<f64>() / 2000.0).sqrt();
        assert!((rms_error - 1.0).abs() < 0.05, "{rms_error}");
    }

    proptest! {
        #![proptest_config(property_config())]

        #[test]
        fn exact_cues_invert_to_their_azimuth(azimuth in -PI..PI, frequency_hz in 100.0..10_000.0) {
            let estimate = BinauralCues::from_azimuth(azimuth, frequency_hz).estimate_azimuth(frequency_hz);
            prop_assert!((estimate - azimuth).cos() > 1.0 - 1e-9);
        }
    }
}
