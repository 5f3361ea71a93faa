//! Spectral analysis: converts 20 ms of samples to a packet of band energies.

use std::collections::HashMap;
use std::ops::Range;

use fearless_simd::Level;
use hearken_core::bands::{BAND_COUNT, Bands};
use hearken_core::dispatch;
use hearken_core::dsp::fft::{Complex32, FftPlanner, ForwardFft};
use hearken_core::dsp::window::hann;

use crate::units::PACKET_RATE;

/// A packet with less energy than this (0 dB SPL at 1 m) is silent.
pub const SILENCE_ENERGY: f32 = 1.0;

/// The weights of one triangular mel filter.
struct BandFilter {
    first_bin: usize,
    /// The weight of each bin from `first_bin` on, padded with zeros to a multiple of the vector width.
    weights: Vec<f32>,
}

impl BandFilter {
    fn new(band: usize, sample_rate: u64, fft_size: usize) -> Self {
        let bin_weight = |bin: usize| {
            let frequency_hz = bin as f64 * sample_rate as f64 / fft_size as f64;
            let (lower_band, upper_fraction) = Bands::locate_frequency(frequency_hz);
            if lower_band == band {
                1.0 - upper_fraction
            } else if lower_band + 1 == band {
                upper_fraction
            } else {
                0.0
            }
        };
        let last_bin = fft_size / 2;
        let first_bin = (0..=last_bin).position(|bin| bin_weight(bin) > 0.0).unwrap_or(0);
        let mut weights: Vec<f32> = (first_bin..=last_bin).map(bin_weight).take_while(|weight| *weight > 0.0).collect();
        weights.resize(weights.len().next_multiple_of(BAND_COUNT), 0.0);
        Self { first_bin, weights }
    }
}

/// A short-time Fourier transform and a mel filter bank for one sample rate. The Hann window is two packets long and
/// is centred on the packet.
pub struct Analyzer {
    sample_rate: u64,
    fft: ForwardFft,
    window: Vec<f32>,
    filters: [BandFilter; BAND_COUNT],
    /// The power of each bin, followed by zeros for the padding of the filters.
    bin_powers: Vec<f32>,
    fft_input: Vec<f32>,
    fft_output: Vec<Complex32>,
    fft_scratch: Vec<Complex32>,
}

/// Uses sixteen partial sums, so that the loop vectorizes.
#[inline(always)]
fn dot_product(left: &[f32], right: &[f32]) -> f32 {
    let (left_chunks, left_remainder) = left.as_chunks();
    let (right_chunks, right_remainder) = right.as_chunks();
    let mut sums = Bands::ZERO;
    for (left, right) in left_chunks.iter().zip(right_chunks) {
        sums += Bands(*left) * Bands(*right);
    }
    sums.sum() + left_remainder.iter().zip(right_remainder).map(|(left, right)| left * right).sum::<f32>()
}

impl Analyzer {
    /// Creates an analyzer for `sample_rate` hertz, which is raised to at least one sample per packet.
    pub fn new(sample_rate: u32) -> Self {
        let sample_rate = u64::from(sample_rate).max(PACKET_RATE);
        let fft_size = 2 * sample_rate.div_ceil(PACKET_RATE) as usize;
        let fft = FftPlanner::default().plan_forward(fft_size);
        Self {
            sample_rate,
            window: (0..fft_size).map(|index| hann((index as f32 + 0.5) / fft_size as f32)).collect(),
            filters: std::array::from_fn(|band| BandFilter::new(band, sample_rate, fft_size)),
            bin_powers: vec![0.0; fft_size / 2 + 1 + BAND_COUNT],
            fft_input: fft.make_input_vec(),
            fft_output: fft.make_output_vec(),
            fft_scratch: fft.make_scratch_vec(),
            fft,
        }
    }

    /// Returns the index of a packet's first sample, counted from the start of the sound.
    pub fn packet_start(&self, packet_index: usize) -> usize {
        (packet_index as u64 * self.sample_rate / PACKET_RATE) as usize
    }

    /// Returns the number of packets that cover `sample_count` samples.
    pub fn packet_count(&self, sample_count: usize) -> usize {
        (sample_count as u64 * PACKET_RATE).div_ceil(self.sample_rate) as usize
    }

    /// Returns the number of samples that the window covers on each side of a packet.
    pub fn margin_samples(&self) -> usize {
        self.window.len() / 4 + 1
    }

    /// Returns the packet of `samples[range]`. Its total energy is exactly the mean square of that range; the windowed
    /// spectrum only divides the energy between the bands. Samples outside `samples` are zero.
    pub fn analyze(&mut self, samples: &[f32], range: Range<usize>) -> Bands {
        dispatch!(Level::new(), _ => self.analyze_inline(samples, range))
    }

    #[inline(always)]
    fn analyze_inline(&mut self, samples: &[f32], range: Range<usize>) -> Bands {
        let packet_samples = samples.get(range.start..range.end.min(samples.len())).unwrap_or_default();
        let energy = dot_product(packet_samples, packet_samples) / range.len() as f32;
        if !(SILENCE_ENERGY..f32::INFINITY).contains(&energy) {
            return Bands::ZERO;
        }

        let lead_samples = self.window.len() / 4;
        let padding = lead_samples.saturating_sub(range.start);
        let samples = &samples[range.start.saturating_sub(lead_samples)..];
        // Normalizing to unit power keeps the squared magnitudes within the range of `f32`.
        let scale = energy.sqrt().recip();
        self.fft_input.fill(0.0);
        for ((input, weight), sample) in self.fft_input[padding..].iter_mut().zip(&self.window[padding..]).zip(samples)
        {
            *input = sample * scale * weight;
        }

        let mut bands = Bands::ZERO;
        if self.fft.process_with_scratch(&mut self.fft_input, &mut self.fft_output, &mut self.fft_scratch).is_ok() {
            for (power, bin) in self.bin_powers.iter_mut().zip(&self.fft_output) {
                *power = bin.norm_sqr();
            }
            for (band, filter) in bands.0.iter_mut().zip(&self.filters) {
                *band = dot_product(&self.bin_powers[filter.first_bin..][..filter.weights.len()], &filter.weights);
            }
        }
        bands * (energy / bands.sum().max(f32::MIN_POSITIVE))
    }
}

/// One analyzer for each sample rate that has been used.
#[derive(Default)]
pub struct AnalyzerCache(HashMap<u32, Analyzer>);

impl AnalyzerCache {
    pub fn get_or_create(&mut self, sample_rate: u32) -> &mut Analyzer {
        self.0.entry(sample_rate).or_insert_with(|| Analyzer::new(sample_rate))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::test_support::{property_config, sine};

    #[test]
    fn sine_at_band_centre_has_half_its_squared_amplitude_in_that_band() {
        let mut analyzer = Analyzer::new(48_000);
        for band in [3, 8, 14] {
            let packet = analyzer.analyze(&sine(Bands::centres().0[band].into(), 100.0, 2880), 960..1920);
            assert!((packet.sum() / 5000.0 - 1.0).abs() < 0.02, "{packet:?}");
            assert!(packet.0[band] > 0.9 * packet.sum(), "{packet:?}");
        }
    }

    proptest! {
        #![proptest_config(property_config())]

        #[test]
        fn packet_energy_equals_mean_square(samples in prop::collection::vec(-1e4_f32..1e4, 480)) {
            let expected = samples[160..320].iter().map(|sample| f64::from(*sample).powi(2)).sum::<f64>() / 160.0;
            let actual = f64::from(Analyzer::new(8000).analyze(&samples, 160..320).sum());
            prop_assert!((actual / expected - 1.0).abs() < 1e-5);
        }
    }
}
