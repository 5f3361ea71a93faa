//! Measurements of audio at 48 kHz. Frequencies are in hertz, and times in seconds.

use std::f64::consts::TAU;

use hearken_core::dsp::fft::FftPlanner;

use super::SAMPLE_RATE;

/// Returns the largest absolute sample. Panics if a sample is not finite.
pub fn measure_peak(samples: &[f32]) -> f64 {
    assert!(samples.iter().all(|sample| sample.is_finite()));
    samples.iter().fold(0.0, |peak, sample| f64::from(sample.abs()).max(peak))
}

pub fn measure_rms(samples: &[f32]) -> f64 {
    (samples.iter().map(|sample| f64::from(*sample).powi(2)).sum::<f64>() / samples.len() as f64).sqrt()
}

pub fn gain_to_decibels(gain: f64) -> f64 {
    20.0 * gain.log10()
}

pub fn slice_seconds(samples: &[f32], start_time: f64, end_time: f64) -> &[f32] {
    &samples[(start_time * SAMPLE_RATE) as usize..(end_time * SAMPLE_RATE) as usize]
}

fn compute_first_difference(samples: &[f32]) -> Vec<f32> {
    samples.windows(2).map(|pair| pair[1] - pair[0]).collect()
}

/// Returns the largest absolute difference between consecutive samples.
pub fn measure_max_step(samples: &[f32]) -> f64 {
    measure_peak(&compute_first_difference(samples))
}

/// Returns the largest absolute difference between two signals of equal length.
pub fn measure_max_difference(first: &[f32], second: &[f32]) -> f64 {
    assert_eq!(first.len(), second.len());
    measure_peak(&first.iter().zip(second).map(|(a, b)| a - b).collect::<Vec<_>>())
}

/// Returns the magnitude of the discrete-time Fourier transform at `frequency`, evaluated by Horner's rule.
pub fn compute_dtft_magnitude(samples: impl IntoIterator<Item = f64>, frequency: f64) -> f64 {
    let (sine, cosine) = (TAU * frequency / SAMPLE_RATE).sin_cos();
    let rotate_and_add = |(x, y): (f64, f64), sample| (x * cosine - y * sine + sample, x * sine + y * cosine);
    let (real, imaginary) = samples.into_iter().fold((0.0, 0.0), rotate_and_add);
    real.hypot(imaginary)
}

/// Applies a 4-term Blackman-Harris window (side lobes at -92 dB), scaled so that the magnitude of a sine's transform
/// equals its amplitude.
fn apply_window(samples: &[f32]) -> impl Iterator<Item = f64> {
    let length = samples.len() as f64;
    (0..).zip(samples).map(move |(index, sample)| {
        let term = |order: f64| (order * TAU * f64::from(index) / length).cos();
        let weight = 0.35875 - 0.48829 * term(1.0) + 0.14128 * term(2.0) - 0.01168 * term(3.0);
        f64::from(*sample) * weight * 2.0 / 0.35875 / length
    })
}

/// Returns the amplitude of a steady sine at `frequency`.
pub fn measure_amplitude(samples: &[f32], frequency: f64) -> f64 {
    compute_dtft_magnitude(apply_window(samples), frequency)
}

/// Returns the frequency and amplitude of each FFT bin.
pub fn compute_spectrum(samples: &[f32]) -> Vec<(f64, f64)> {
    let fft = FftPlanner::default().plan_forward(samples.len());
    let mut windowed: Vec<f32> = apply_window(samples).map(|sample| sample as f32).collect();
    let mut bins = fft.make_output_vec();
    fft.process(&mut windowed, &mut bins).unwrap();
    (0..)
        .zip(bins)
        .map(|(index, bin)| (f64::from(index) * SAMPLE_RATE / samples.len() as f64, bin.norm().into()))
        .collect()
}

/// Returns the energy-weighted mean frequency. The first difference has the gain `2 sin(πf / rate)` at frequency `f`,
/// so this solves the ratio of the two RMS values for `f`.
pub fn measure_centroid(samples: &[f32]) -> f64 {
    (measure_rms(&compute_first_difference(samples)) / measure_rms(samples) / 2.0).asin() * 2.0 * SAMPLE_RATE / TAU
}

/// Returns the offset in cents from `frequency` to the strongest frequency within a semitone of it.
pub fn measure_cents_error(samples: &[f32], frequency: f64) -> f64 {
    let windowed: Vec<f64> = apply_window(samples).collect();
    let magnitude = |cents: f64| compute_dtft_magnitude(windowed.iter().copied(), frequency * (cents / 1200.0).exp2());
    let find_peak = |centre: f64, step: f64| {
        let candidates = (-10..=10).map(|index| centre + f64::from(index) * step);
        candidates.map(|cents| (cents, magnitude(cents))).max_by(|a, b| a.1.total_cmp(&b.1)).unwrap().0
    };
    [10.0, 1.0, 0.1].into_iter().fold(0.0, find_peak)
}

#[track_caller]
pub fn assert_near(actual: f64, expected: f64, tolerance: f64) {
    assert!((actual - expected).abs() <= tolerance, "expected {expected} ± {tolerance}, got {actual}");
}

/// Generates a sine of amplitude 0.5.
pub fn generate_sine(frequency: f64, seconds: f64, sample_rate: u32) -> Vec<f32> {
    let sample_rate = f64::from(sample_rate);
    let frame_count = (seconds * sample_rate) as u32;
    (0..frame_count).map(|index| 0.5 * (TAU * frequency * f64::from(index) / sample_rate).sin() as f32).collect()
}
