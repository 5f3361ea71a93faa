//! Converts a direction to speaker gains, or to the response of each ear.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_4, SQRT_2};

use hearken_core::head::{self, LateralAngle};

use crate::{Layout, Perspective};

/// The stereo pan of a source at 90 degrees. It is below 1, since such a source still reaches the far ear.
const MAX_SPATIAL_PAN: f64 = 0.75;
/// The azimuth in degrees and the channel of each 5.1 speaker (ITU-R BS.775). The last entry repeats the first.
const SURROUND_SPEAKERS: [(f64, usize); 6] = [(-110.0, 4), (-30.0, 0), (0.0, 2), (30.0, 1), (110.0, 5), (250.0, 4)];

/// Returns the equal-power left and right gains for a `pan` in -1..=1. Both are 1 at the centre.
pub fn compute_pan_gains(pan: f64) -> [f32; 2] {
    let (right, left) = ((pan.clamp(-1.0, 1.0) + 1.0) * FRAC_PI_4).sin_cos();
    [left, right].map(|gain| (gain * SQRT_2) as f32)
}

/// The inverse of [`compute_pan_gains`], rounded to three decimal places.
pub fn gains_to_pan([left, right]: [f32; 2]) -> f32 {
    ((right.atan2(left) / FRAC_PI_4 as f32 - 1.0) * 1000.0).round() / 1000.0
}

/// Returns the gain of each channel. The squares of the gains sum to 2.
pub fn compute_speaker_gains(layout: Layout, perspective: &Perspective) -> [f32; 6] {
    let focus = perspective.focus.clamp(0.0, 1.0);
    let [left, right] = match layout {
        Layout::Mono => [1.0; 2],
        Layout::Stereo => compute_pan_gains(perspective.azimuth.0.to_radians().sin() * focus * MAX_SPATIAL_PAN),
        Layout::Surround => return compute_surround_gains(perspective.azimuth.0, focus),
    };
    [left, right, 0.0, 0.0, 0.0, 0.0]
}

/// Pans the fraction `focus` of the power between the two speakers that enclose the azimuth, by the sine-cosine law,
/// and spreads the remainder equally over all five speakers.
fn compute_surround_gains(azimuth_degrees: f64, focus: f64) -> [f32; 6] {
    let azimuth = (azimuth_degrees + 110.0).rem_euclid(360.0) - 110.0;
    let mut powers = [0.0; 6];
    for [(start_angle, start_channel), (end_angle, end_channel)] in SURROUND_SPEAKERS.array_windows() {
        let end_fraction = ((azimuth - start_angle) / (end_angle - start_angle) * FRAC_PI_2).sin().powi(2);
        let pair_power = if (*start_angle..*end_angle).contains(&azimuth) { focus } else { 0.0 };
        powers[*start_channel] += pair_power * (1.0 - end_fraction) + (1.0 - focus) / 5.0;
        powers[*end_channel] += pair_power * end_fraction;
    }
    powers.map(|power| (2.0 * power).sqrt() as f32)
}

/// The transfer function from a source to one ear: a shelving filter at [`head::SHADOW_CORNER_HZ`], and a delay.
pub struct EarResponse {
    pub low_gain: f32,
    pub high_gain: f32,
    /// Relative to the nearer ear.
    pub delay_seconds: f64,
}

/// Returns the responses of the left and right ears, for a rigid spherical head.
pub fn compute_ear_responses(perspective: &Perspective) -> [EarResponse; 2] {
    let (right_component, front_component) = perspective.azimuth.0.to_radians().sin_cos();
    let lateral = right_component * perspective.focus.clamp(0.0, 1.0);
    let rear_fraction = (-front_component * perspective.focus).clamp(0.0, 1.0);
    // `axis_cosine` is the cosine of the angle from the ear's axis. For the far ear it is minus the lateral angle's sine.
    [-lateral, lateral].map(|axis_cosine| {
        let shadow_gain = head::shadow_gain(axis_cosine.acos());
        EarResponse {
            low_gain: (1.0 + 0.1 * axis_cosine) as f32,
            // The pinna attenuates high frequencies from behind.
            high_gain: (shadow_gain * (1.0 - 0.4 * rear_fraction)) as f32,
            delay_seconds: LateralAngle::from_sine(-axis_cosine).interaural_delay().max(0.0),
        }
    })
}

#[cfg(test)]
mod tests {
    use hearken_core::types::Degrees;
    use proptest::prelude::*;

    use super::*;
    use crate::test_support::create_proptest_config;

    fn create_perspective(azimuth: f64, focus: f64) -> Perspective {
        Perspective { azimuth: Degrees(azimuth), focus, ..Perspective::default() }
    }

    proptest! {
        #![proptest_config(create_proptest_config())]

        #[test]
        fn speaker_gains_preserve_power(azimuth in -720.0..720.0, focus in 0.0..=1.0) {
            for layout in [Layout::Mono, Layout::Stereo, Layout::Surround] {
                let gains = compute_speaker_gains(layout, &create_perspective(azimuth, focus));
                prop_assert!((gains.iter().map(|gain| gain * gain).sum::<f32>() - 2.0).abs() < 1e-5);
            }
        }

        #[test]
        fn pan_round_trips_through_gains(pan in -1.0..=1.0_f64) {
            prop_assert!((f64::from(gains_to_pan(compute_pan_gains(pan))) - pan).abs() < 6e-4);
        }
    }

    #[test]
    fn source_at_surround_speaker_uses_only_that_channel() {
        for (azimuth, channel) in [(-30.0, 0), (30.0, 1), (0.0, 2), (-110.0, 4), (110.0, 5)] {
            let gains = compute_speaker_gains(Layout::Surround, &create_perspective(azimuth, 1.0));
            assert!((gains[channel] - SQRT_2 as f32).abs() < 1e-6, "at {azimuth} degrees");
        }
    }

    #[test]
    fn lateral_source_has_human_interaural_delay() {
        let [left, right] = compute_ear_responses(&create_perspective(90.0, 1.0));
        assert!((600e-6..700e-6).contains(&left.delay_seconds));
        assert_eq!(right.delay_seconds, 0.0);
        assert!(right.high_gain > 5.0 * left.high_gain);
    }
}
