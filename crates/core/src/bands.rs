//! The 16 mel-spaced frequency bands that propagation and hearing operate on.

use std::ops::{Add, AddAssign, Mul};
use std::sync::LazyLock;

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

/// The number of frequency bands.
pub const BAND_COUNT: usize = 16;
const MIN_FREQUENCY_HZ: f64 = 100.0;
const MAX_FREQUENCY_HZ: f64 = 10_000.0;

/// One value per frequency band, in ascending order of frequency: an energy, or an energy ratio.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Bands(pub [f32; BAND_COUNT]);

/// Converts a frequency to the mel scale, omitting the scale's constant factor.
fn hz_to_mel(frequency_hz: f64) -> f64 {
    (frequency_hz / 700.0).ln_1p()
}

fn mel_to_hz(mel: f64) -> f64 {
    700.0 * mel.exp_m1()
}

/// Returns the larger operand, or `b` if either is NaN. Unlike `f32::max`, this compiles to one instruction.
#[inline(always)]
fn fast_max(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

static CENTRE_FREQUENCIES: LazyLock<Bands> = LazyLock::new(|| {
    let min_mel = hz_to_mel(MIN_FREQUENCY_HZ);
    let mel_step = (hz_to_mel(MAX_FREQUENCY_HZ) - min_mel) / (BAND_COUNT - 1) as f64;
    Bands(std::array::from_fn(|band| mel_to_hz(min_mel + mel_step * band as f64) as f32))
});

impl Bands {
    /// Zero in every band.
    pub const ZERO: Self = Self::even(0.0);

    /// Creates a flat spectrum, with `value` in every band.
    #[doc(alias("splat", "flat", "uniform"))]
    #[inline]
    pub const fn even(value: f32) -> Self {
        Self([value; BAND_COUNT])
    }

    /// Returns the centre frequency of each band in hertz, evenly spaced in mels from 100 Hz to 10 kHz.
    #[inline(always)]
    pub fn centres() -> Self {
        *CENTRE_FREQUENCIES
    }

    /// Returns the index of the band below `frequency_hz`, and the fraction of energy that belongs to the next band.
    #[doc(hidden)]
    #[inline]
    pub fn locate_frequency(frequency_hz: f64) -> (usize, f32) {
        let min_mel = hz_to_mel(MIN_FREQUENCY_HZ);
        let fraction = (hz_to_mel(frequency_hz) - min_mel) / (hz_to_mel(MAX_FREQUENCY_HZ) - min_mel);
        let position = fraction.clamp(0.0, 1.0) * (BAND_COUNT - 1) as f64;
        let lower_band = (position as usize).min(BAND_COUNT - 2);
        (lower_band, (position - lower_band as f64) as f32)
    }

    /// Distributes `energy` between the two bands that [`Self::locate_frequency`] returned.
    #[doc(hidden)]
    #[inline]
    pub fn add_energy(&mut self, (lower_band, upper_fraction): (usize, f32), energy: f32) {
        self.0[lower_band] += energy * (1.0 - upper_fraction);
        self.0[lower_band + 1] += energy * upper_fraction;
    }

    /// Multiplies every frequency by `ratio`, preserving the total energy.
    #[doc(hidden)]
    pub fn pitch_shifted(self, ratio: f32) -> Self {
        let mut shifted = Self::ZERO;
        for (energy, frequency_hz) in self.0.into_iter().zip(Self::centres().0) {
            shifted.add_energy(Self::locate_frequency((frequency_hz * ratio).into()), energy);
        }
        shifted
    }

    /// Interpolates a table of 1, 2, 6 or 16 values, and returns `None` for any other length.
    ///
    /// One value applies to all bands. Two values are those of the lowest and the highest band. Six are those of the
    /// octaves from 125 Hz to 4 kHz. Sixteen give one value per band.
    pub fn from_table(values: &[f32]) -> Option<Self> {
        let interpolate = |position: f32| {
            let lower = (position as usize).min(values.len().saturating_sub(2));
            let upper = (lower + 1).min(values.len() - 1);
            values[lower] + (values[upper] - values[lower]) * (position - lower as f32)
        };
        match values.len() {
            6 => Some(Self::centres().map(|frequency_hz| interpolate((frequency_hz / 125.0).log2().clamp(0.0, 5.0)))),
            count @ (1 | 2 | BAND_COUNT) => {
                let position = |band: usize| (band * (count - 1)) as f32 / (BAND_COUNT - 1) as f32;
                Some(Self(std::array::from_fn(|band| interpolate(position(band)))))
            }
            _ => None,
        }
    }

    /// Applies `function` to each band.
    #[inline(always)]
    pub fn map(mut self, function: impl Fn(f32) -> f32) -> Self {
        for band in &mut self.0 {
            *band = function(*band);
        }
        self
    }

    /// Zips the bands of `self` and `other`, and applies `combine` to each pair.
    #[doc(alias("zip_with", "zip_map"))]
    #[inline(always)]
    pub fn with(mut self, other: Self, combine: impl Fn(f32, f32) -> f32) -> Self {
        for band in 0..BAND_COUNT {
            self.0[band] = combine(self.0[band], other.0[band]);
        }
        self
    }

    /// Loads the bands into one SIMD vector.
    #[doc(hidden)]
    #[inline(always)]
    pub fn to_simd<S: Simd>(&self, simd: S) -> f32x16<S> {
        f32x16::load_array(simd, self.0)
    }

    /// Reduces the 16 bands to 4 values, in an order that the compiler can vectorize.
    #[inline(always)]
    fn reduce_to_four(self, combine: impl Fn(f32, f32) -> f32) -> [f32; 4] {
        let mut reduced = [0.0; 4];
        for (index, value) in reduced.iter_mut().enumerate() {
            *value = combine(combine(self.0[index], self.0[index + 8]), combine(self.0[index + 4], self.0[index + 12]));
        }
        reduced
    }

    /// Returns the sum of all bands.
    #[inline(always)]
    pub fn sum(self) -> f32 {
        let [a, b, c, d] = self.reduce_to_four(|a, b| a + b);
        (a + c) + (b + d)
    }

    /// Returns the maximum over all bands. Negative and NaN bands count as 0.
    #[doc(alias("max_element", "reduce_max"))]
    #[inline(always)]
    pub fn greatest(self) -> f32 {
        let [a, b, c, d] = self.at_least(0.0).reduce_to_four(fast_max);
        fast_max(fast_max(a, c), fast_max(b, d))
    }

    /// Clamps each band to the lower bound `min`. A NaN band becomes `min`.
    #[doc(alias = "clamp_min")]
    #[inline(always)]
    pub fn at_least(self, min: f32) -> Self {
        self.max(Self::even(min))
    }

    /// Clamps each band to the upper bound `max`. A NaN band becomes `max`.
    #[doc(alias = "clamp_max")]
    #[inline(always)]
    pub fn at_most(self, max: f32) -> Self {
        self.min(Self::even(max))
    }

    /// Returns the element-wise maximum.
    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        self.with(other, fast_max)
    }

    /// Returns the element-wise minimum.
    #[inline(always)]
    pub fn min(self, other: Self) -> Self {
        self.with(other, |a, b| if a < b { a } else { b })
    }

    /// Saturating subtraction: returns `self - other` in each band, or 0 where the difference is negative.
    #[doc(alias = "saturating_sub")]
    #[inline(always)]
    pub fn above(self, other: Self) -> Self {
        self.with(other, |a, b| a - b).at_least(0.0)
    }
}

impl Add for Bands {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        self.with(other, |a, b| a + b)
    }
}

impl AddAssign for Bands {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Mul for Bands {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        self.with(other, |a, b| a * b)
    }
}

impl Mul<f32> for Bands {
    type Output = Self;

    #[inline(always)]
    fn mul(self, factor: f32) -> Self {
        self.map(|band| band * factor)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn centres_are_evenly_spaced_in_mels() {
        let mels = Bands::centres().0.map(|frequency_hz| 2595.0 * (1.0 + frequency_hz / 700.0).log10());
        for (band, mel) in mels.into_iter().enumerate() {
            // 100 Hz is 150.49 mel, and 10 kHz is 3073.22 mel.
            assert!((mel - (150.49 + band as f32 * (3073.22 - 150.49) / 15.0)).abs() < 0.02, "{mel} in band {band}");
        }
    }

    #[test]
    fn from_table_interpolates_supported_lengths() {
        let ramp: [f32; BAND_COUNT] = std::array::from_fn(|band| band as f32);
        assert_eq!(Bands::from_table(&[0.5]), Some(Bands::even(0.5)));
        assert_eq!(Bands::from_table(&ramp), Some(Bands(ramp)));
        assert!((Bands::from_table(&[0.0, 15.0]).unwrap().0[5] - 5.0).abs() < 1e-5);
        let octaves = Bands::from_table(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]).unwrap();
        assert_eq!([octaves.0[0], octaves.0[15]], [1.0, 6.0]);
        assert_eq!(Bands::from_table(&[]), None);
        assert_eq!(Bands::from_table(&[1.0; 3]), None);
    }

    #[test]
    fn clamping_replaces_nan() {
        assert_eq!(Bands::even(f32::NAN).at_least(1.0), Bands::even(1.0));
        assert_eq!(Bands::even(f32::NAN).at_most(2.0), Bands::even(2.0));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(64) })]

        #[test]
        fn reductions_match_iterators(energies in prop::array::uniform16(0.0_f32..10.0)) {
            prop_assert!((Bands(energies).sum() - energies.iter().sum::<f32>()).abs() < 1e-3);
            prop_assert_eq!(Bands(energies).greatest(), energies.into_iter().fold(0.0, f32::max));
        }

        #[test]
        fn pitch_shift_preserves_energy(energies in prop::array::uniform16(0.0_f32..10.0), ratio in 0.1_f32..10.0) {
            prop_assert!((Bands(energies).pitch_shifted(ratio).sum() - Bands(energies).sum()).abs() < 1e-3);
        }
    }
}
