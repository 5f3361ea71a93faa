//! Spreading, air absorption, diffraction and the mass law. All gains are energy ratios.

use std::sync::LazyLock;

use hearken_core::bands::Bands;

use crate::SPEED_OF_SOUND;

/// Path length in metres that halves the fidelity of a sound.
const HALF_FIDELITY_METRES: f64 = 200.0;

/// Returns the value of `Way::spread` for a path: 1 for a short path with a flat `gain`, and less otherwise.
#[inline(always)]
pub(crate) fn compute_fidelity(gain: Bands, metres: f64) -> f64 {
    let relative_amplitudes = (gain * gain.greatest().max(f32::MIN_POSITIVE).recip()).map(f32::sqrt);
    f64::from(relative_amplitudes.sum() / Bands::even(1.0).sum()) / (1.0 + metres / HALF_FIDELITY_METRES)
}

/// Returns the inverse-square gain relative to the reference distance of 1 m, limited to 1.
#[inline]
pub(crate) fn spreading_gain(metres: f64) -> f32 {
    metres.max(1.0).powi(-2) as f32
}

/// Returns the air absorption in dB/m by ISO 9613-1, at 20 °C, 50% relative humidity and one atmosphere.
fn air_absorption(frequency_hz: f64) -> f64 {
    const TEMPERATURE_KELVIN: f64 = 293.15;
    let vapour_percent = 50.0 * 10_f64.powf(4.6151 - 6.8346 * (273.16 / TEMPERATURE_KELVIN).powf(1.261));
    let oxygen_relaxation_hz = 24.0 + 4.04e4 * vapour_percent * (0.02 + vapour_percent) / (0.391 + vapour_percent);
    let nitrogen_relaxation_hz = 9.0 + 280.0 * vapour_percent;
    let relaxation_term = |coefficient: f64, vibrational_kelvin: f64, relaxation_hz: f64| {
        coefficient * (-vibrational_kelvin / TEMPERATURE_KELVIN).exp()
            / (relaxation_hz + frequency_hz * frequency_hz / relaxation_hz)
    };
    let oxygen = relaxation_term(0.01275, 2239.1, oxygen_relaxation_hz);
    let nitrogen = relaxation_term(0.1068, 3352.0, nitrogen_relaxation_hz);
    8.686 * frequency_hz * frequency_hz * (1.84e-11 + oxygen + nitrogen)
}

/// Air absorption of each band, as the number of times that the energy halves per metre.
static AIR_HALVINGS_PER_METRE: LazyLock<Bands> =
    LazyLock::new(|| Bands::centres().map(|frequency_hz| (air_absorption(frequency_hz.into()) / 3.0103) as f32));

/// Returns the air absorption and one factor of `1 / r` for reflections whose path lengths start at `metres` and
/// continue with an exponential distribution of mean `decay_metres`.
///
/// With an air attenuation coefficient `m`, averaging over the distribution gives a gain of `exp(-m * metres) / k`,
/// where `k = 1 + m * decay_metres`. Air removes the latest reflections first, so the mean length of the surviving
/// energy is `metres + decay_metres / k`, which is shorter at high frequencies. The divisor is the product of `k` and
/// that length.
#[inline(always)]
pub(crate) fn reverberant_path_gain(metres: f64, decay_metres: f64) -> Bands {
    let metres = metres.max(1.0);
    let decay_metres = decay_metres as f32;
    let divisor = AIR_HALVINGS_PER_METRE
        .map(|halvings| metres as f32 * (1.0 + halvings * std::f32::consts::LN_2 * decay_metres) + decay_metres);
    free_field_gain(metres).with(divisor, |gain, divisor| gain / spreading_gain(metres) / divisor)
}

/// Returns `2^-exponent` for each band, to five significant digits. Exponents are limited to 40, so that no product of
/// gains becomes denormal. Unlike `exp2`, this vectorizes.
#[inline(always)]
pub(crate) fn negative_exp2(exponents: Bands) -> Bands {
    // Adding 1.5 * 2^23 rounds to an integer and leaves that integer in the lowest bits of the mantissa.
    const ROUNDING_BIAS: f32 = 12_582_912.0;
    exponents.map(|exponent| {
        let power = if exponent < 40.0 { -exponent } else { -40.0 };
        let biased_integer_part = power + ROUNDING_BIAS;
        let remainder = (power - (biased_integer_part - ROUNDING_BIAS)) * std::f32::consts::LN_2;
        // The degree-5 Taylor series of `exp(remainder)`, in Horner form.
        let series =
            [1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0].iter().fold(1.0 / 120.0, |sum, term| sum * remainder + term);
        f32::from_bits(series.to_bits().wrapping_add(biased_integer_part.to_bits() << 23))
    })
}

/// Returns the product of spherical spreading and air absorption.
#[inline(always)]
pub(crate) fn free_field_gain(metres: f64) -> Bands {
    negative_exp2(*AIR_HALVINGS_PER_METRE * metres as f32) * spreading_gain(metres)
}

/// Returns the path difference at a corner, from the path lengths on its two sides and the cosine of the turn angle.
///
/// By the law of cosines, `(a + b)² - chord² = 2ab(1 - cos)`. Dividing by `a + b + chord ≈ 2(a + b)` gives
/// `a + b - chord`.
#[inline]
pub(crate) fn corner_path_difference(length_before: f64, length_after: f64, cosine: f64) -> f32 {
    (length_before * length_after / (length_before + length_after) * (1.0 - cosine)) as f32
}

/// Diffraction loss over a sequence of corners, by Maekawa's barrier formula.
///
/// The loss factor of one corner is `3 + 20N`, with the Fresnel number `N = 2 * path_difference / wavelength`. Only the
/// dominant corner, which has the largest path difference, incurs the 4.8 dB of the shadow boundary. Each other corner
/// has a factor of `1 + 20N`.
#[derive(Clone, Copy)]
pub(crate) struct Diffraction {
    /// The product of the loss factors of all corners except the dominant one.
    secondary_loss: Bands,
    /// The path difference of the dominant corner, in metres.
    dominant_difference: Option<f32>,
    /// The sum of the path differences of the other corners, in metres.
    secondary_difference: f32,
}

impl Diffraction {
    pub const NONE: Self =
        Self { secondary_loss: Bands::even(1.0), dominant_difference: None, secondary_difference: 0.0 };

    /// Returns `constant_term + 20N` for each band.
    #[inline(always)]
    fn loss_factor(constant_term: f32, path_difference: f32) -> Bands {
        Bands::centres()
            .map(|frequency_hz| constant_term + frequency_hz * (path_difference * (40.0 / SPEED_OF_SOUND) as f32))
    }

    /// Returns `k` such that a sound with the spectrum `energies` has a loss factor of at least `3 + k * d`, where `d`
    /// is the summed path difference of all corners in metres.
    pub fn min_loss_per_metre(energies: Bands) -> f32 {
        energies.sum()
            / energies.with(Self::loss_factor(0.0, 1.0), |energy, loss| energy / loss).sum().max(f32::MIN_POSITIVE)
    }

    /// Appends a corner with `path_difference` metres.
    #[inline(always)]
    pub fn with_corner(self, path_difference: f32) -> Self {
        let Some(dominant) = self.dominant_difference else {
            return Self { dominant_difference: Some(path_difference), ..self };
        };
        Self {
            secondary_loss: (self.secondary_loss * Self::loss_factor(1.0, path_difference.min(dominant))).at_most(1e18),
            dominant_difference: Some(path_difference.max(dominant)),
            secondary_difference: self.secondary_difference + path_difference.min(dominant),
        }
    }

    /// Returns the gain of a path whose overall path difference is `total_difference` metres.
    ///
    /// A turn made in small steps, as around a rasterized curved wall, has a far larger overall path difference than
    /// the sum over its corners. The dominant corner is assigned the remainder.
    #[inline(always)]
    pub fn gain(self, total_difference: f32) -> Bands {
        let Some(dominant) = self.dominant_difference else { return self.secondary_loss };
        let dominant_loss = Self::loss_factor(3.0, dominant.max(total_difference - self.secondary_difference));
        (self.secondary_loss * dominant_loss).map(f32::recip)
    }
}

/// Returns the approximate surface density in kg/m² at which the mass law gives `transmission` in the lowest band.
pub(crate) fn surface_density_for_transmission(transmission: f64) -> f64 {
    224.0 / f64::from(Bands::centres().0[0]) / transmission.sqrt()
}

/// Returns the transmission of a wall of `surface_density` kg/m² by the field-incidence mass law: a loss of
/// `20 log10(m f) - 47` dB that tends to 0 dB for light walls.
pub(crate) fn mass_law_transmission(surface_density: f64) -> Bands {
    Bands::centres().map(|frequency_hz| 1.0 / (1.0 + (frequency_hz * surface_density as f32 / 224.0).powi(2)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_support::{assert_near, to_decibels};

    #[test]
    fn negative_exp2_matches_standard_library() {
        for exponent in (0..4000).map(|step| step as f32 / 100.0) {
            let ratio = negative_exp2(Bands::even(exponent)).0[0] / (-exponent).exp2();
            assert!((ratio - 1.0).abs() < 1e-5, "{exponent}");
        }
    }

    #[test]
    fn air_absorption_matches_iso_9613_table() {
        // ISO 9613-1, Table 1, in dB/km at the exact centre frequencies of the third-octave bands.
        for (frequency_hz, expected) in [(125.9, 0.445), (501.2, 2.73), (1000.0, 4.66), (3981.0, 29.4), (7943.0, 104.0)]
        {
            let actual = 1000.0 * air_absorption(frequency_hz);
            assert!((actual / expected - 1.0).abs() < 0.01, "{actual} dB/km at {frequency_hz} Hz");
        }
    }

    #[test]
    fn transmission_matches_field_incidence_mass_law() {
        for (transmission, frequency_hz) in mass_law_transmission(50.0).0.into_iter().zip(Bands::centres().0) {
            assert_near(-to_decibels(transmission), 20.0 * (50.0 * f64::from(frequency_hz)).log10() - 47.0, 0.05);
        }
    }
}
