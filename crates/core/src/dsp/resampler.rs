//! Band-limited resampling, for clips at other sample rates and pitches.
//!
//! The first stage is a windowed-sinc FIR filter with fixed coefficients. It either upsamples by 2, or removes the
//! frequencies that would alias, so that the upper half of the band is empty. The second stage, a six-point spline,
//! can then interpolate accurately. Both stages are vectorized along time, which is much faster than computing the
//! coefficients of a long filter for each output frame.

use std::f64::consts::{PI, TAU};

use fearless_simd::prelude::*;
use fearless_simd::{Level, f32x16};

use crate::dispatch;
use crate::dsp::gather::{MARGIN_FRAMES, VECTOR_FRAMES, gather_strided};
use crate::dsp::spline;

/// The step that each filter is designed for. Its cutoff is the Nyquist frequency divided by that step. Steps beyond
/// the last entry alias.
const DESIGN_STEPS: [f64; 5] = [1.0, 1.5, 2.0, 3.0, 4.0];
const KAISER_BETA: f64 = 7.0;
/// The spline needs this many filtered frames before the first read position.
const LEADING_FRAMES: usize = 3;
/// The spline needs this many filtered frames after the last read position.
const TRAILING_FRAMES: usize = 4;
/// The maximum [`Filter::span`].
pub const MAX_FILTER_SPAN: usize = 4 * VECTOR_FRAMES + LEADING_FRAMES + TRAILING_FRAMES + VECTOR_FRAMES;
/// The capacity of a [`FilterScratch`], in vectors.
const SCRATCH_VECTORS: usize = 21;
/// Above this fixed-point step, the input for one output vector would overflow the scratch buffer and is not filtered.
const MAX_FILTERED_STEP: u64 = 16 << 32;
/// The value 1 in a fixed-point number with 32 fractional bits.
pub const FIXED_POINT_ONE: f64 = 4_294_967_296.0;

/// Evaluates the modified Bessel function of the first kind and order 0, by its power series.
fn bessel_i0(x: f64) -> f64 {
    (1..20).rev().fold(1.0, |sum, k| 1.0 + sum * (x / f64::from(2 * k)).powi(2))
}

/// Sixteen FIR coefficients, decomposed into their symmetric and antisymmetric parts.
#[derive(Clone, Copy)]
struct FirSection {
    symmetric: [f32; VECTOR_FRAMES / 2],
    antisymmetric: [f32; VECTOR_FRAMES / 2],
}

impl FirSection {
    fn new(coefficients: &[f64]) -> Self {
        let fold = |sign: f64| {
            std::array::from_fn(|tap| (coefficients[tap] + sign * coefficients[VECTOR_FRAMES - 1 - tap]) as f32 / 2.0)
        };
        Self { symmetric: fold(1.0), antisymmetric: fold(-1.0) }
    }

    /// Filters one vector with the coefficients in forward order and in reverse order.
    ///
    /// The two results are the sum and the difference of the outputs of the two parts, so both together cost 16
    /// multiplications.
    #[inline(always)]
    fn apply<S: Simd>(&self, simd: S, frames: &[f32; 2 * VECTOR_FRAMES]) -> [f32x16<S>; 2] {
        let mut symmetric = f32x16::splat(simd, 0.0);
        let mut antisymmetric = f32x16::splat(simd, 0.0);
        for tap in 0..VECTOR_FRAMES / 2 {
            let earlier = f32x16::from_slice(simd, &frames[tap..][..VECTOR_FRAMES]);
            let later = f32x16::from_slice(simd, &frames[VECTOR_FRAMES - 1 - tap..][..VECTOR_FRAMES]);
            symmetric = (earlier + later).mul_add(self.symmetric[tap], symmetric);
            antisymmetric = (earlier - later).mul_add(self.antisymmetric[tap], antisymmetric);
        }
        [symmetric + antisymmetric, symmetric - antisymmetric]
    }
}

/// Applies a symmetric FIR filter of `SECTIONS` sections. `sections` is its first half, which the second half mirrors.
#[inline(always)]
fn apply_lowpass<S: Simd, const SECTIONS: usize>(
    simd: S,
    sections: &[FirSection],
    window: &[f32],
    vector_count: usize,
    output: &mut [[f32; VECTOR_FRAMES]],
) {
    let Some(sections) = sections.get(..SECTIONS / 2) else { return };
    // This is the transposed form: each input vector contributes to `SECTIONS` output vectors. `sums[i]` is the partial
    // sum that has passed through sections 0 to `i`, so the last one is a complete output vector.
    let mut sums = [f32x16::splat(simd, 0.0); SECTIONS];
    let inputs = window.array_windows().step_by(VECTOR_FRAMES).take(vector_count + SECTIONS - 1);
    for (input_index, frames) in inputs.enumerate() {
        let previous_sums = sums;
        for (index, section) in sections.iter().enumerate() {
            let [forward, reversed] = section.apply(simd, frames);
            sums[index] = if index == 0 { forward } else { previous_sums[index - 1] + forward };
            sums[SECTIONS - 1 - index] = previous_sums[SECTIONS - 2 - index] + reversed;
        }
        if let Some(vector) = output.get_mut(input_index.wrapping_sub(SECTIONS - 1)) {
            sums[SECTIONS - 1].store_array(vector);
        }
    }
}

/// The buffer for the frames between the two stages.
#[derive(Default)]
#[repr(align(64))]
pub struct FilterScratch([[f32; VECTOR_FRAMES]; SCRATCH_VECTORS]);

/// The first-stage filter for one range of steps.
pub struct Filter {
    /// The number of frames that a window must contain before the first read position.
    pub history_frames: usize,
    /// The number of frames that a window must contain in addition to those that the read position advances over.
    pub span: usize,
    /// The first half of the coefficients. An upsampling filter instead stores all coefficients of the phase at 1/4 of
    /// a frame, which the phase at 3/4 mirrors.
    sections: Vec<FirSection>,
    is_upsampling: bool,
}

/// The filters for all steps. A step is the number of input frames per output frame.
pub struct Resampler([Filter; DESIGN_STEPS.len()]);

impl Default for Resampler {
    fn default() -> Self {
        Self(DESIGN_STEPS.map(Filter::new))
    }
}

impl Resampler {
    /// Resamples a complete signal, advancing `step` input frames per output frame.
    pub fn resample_all(&self, samples: &[f32], step: f64) -> Vec<f32> {
        if step == 1.0 {
            return samples.to_vec();
        }
        let filter = self.select_filter(step);
        let frame_count = (samples.len() as f64 / step).ceil() as usize;
        let fixed_step = (step * FIXED_POINT_ONE) as u64;
        let padded = [&[0.0; MAX_FILTER_SPAN][..filter.history_frames], samples, &[0.0; MAX_FILTER_SPAN]].concat();
        let mut scratch = FilterScratch::default();
        let mut vectors = vec![[0.0; VECTOR_FRAMES]; frame_count.div_ceil(VECTOR_FRAMES)];
        dispatch!(Level::new(), simd => filter.resample(simd, &padded, 0, fixed_step, &mut scratch, &mut vectors));
        let mut output = vectors.into_flattened();
        output.truncate(frame_count);
        output
    }

    /// Returns the filter for `step` input frames per output frame. A filter serves up to 1.1 times its design step.
    #[inline]
    pub fn select_filter(&self, step: f64) -> &Filter {
        let index = DESIGN_STEPS.iter().position(|design_step| step <= design_step * 1.1);
        &self.0[index.unwrap_or(DESIGN_STEPS.len() - 1)]
    }
}

impl Filter {
    /// Designs a filter by the window method. Frequencies are in cycles per input frame.
    fn new(design_step: f64) -> Self {
        let tap_count = VECTOR_FRAMES * (design_step.ceil() as usize).next_power_of_two();
        let is_upsampling = design_step == 1.0;
        let phase = if is_upsampling { 0.25 } else { 0.5 };
        let oversampling = if is_upsampling { 2.0 } else { 1.0 };

        // The passband is the inverse of the spline's response, so that the two stages together are flat. The Kaiser
        // window smooths that curve over a known width, which subtracting a second difference cancels in advance.
        let compensation = |frequency: f64| spline::frequency_response(frequency / oversampling).recip();
        let smoothing_width = (KAISER_BETA - 0.5).sqrt() / PI / tap_count as f64;
        let target_gain = |frequency: f64| {
            let below = compensation(frequency - smoothing_width);
            let above = compensation(frequency + smoothing_width);
            2.0 * compensation(frequency) - below.midpoint(above)
        };
        let passband: Vec<(f64, f64)> = (0..128)
            .map(|index| (f64::from(index) + 0.5) / 256.0 / design_step)
            .map(|frequency| (frequency, target_gain(frequency)))
            .collect();

        // The ideal impulse response is the inverse Fourier transform of the passband, by the midpoint rule.
        let windowed_impulse = |tap: usize| {
            let time = tap as f64 - (tap_count / 2 - 1) as f64 - phase;
            let ideal: f64 = passband.iter().map(|(frequency, gain)| (TAU * frequency * time).cos() * gain).sum();
            ideal * bessel_i0(KAISER_BETA * (1.0 - (2.0 * time / tap_count as f64).powi(2)).sqrt())
        };
        let mut coefficients: Vec<f64> = (0..tap_count).map(windowed_impulse).collect();
        let dc_gain: f64 = coefficients.iter().sum();
        for coefficient in &mut coefficients {
            *coefficient /= dc_gain;
        }

        let section_count = (tap_count / VECTOR_FRAMES).div_ceil(2);
        Self {
            history_frames: tap_count / 2 - 1 + LEADING_FRAMES,
            span: tap_count + LEADING_FRAMES + TRAILING_FRAMES + VECTOR_FRAMES,
            sections: coefficients.chunks(VECTOR_FRAMES).take(section_count).map(FirSection::new).collect(),
            is_upsampling,
        }
    }

    /// Runs the first stage on at least `frame_count` frames of `window`.
    #[inline(always)]
    fn apply<S: Simd>(&self, simd: S, window: &[f32], frame_count: usize, scratch: &mut FilterScratch) {
        let vector_count = frame_count.div_ceil(VECTOR_FRAMES);
        // A single section is copied, so that its coefficients stay in registers.
        match self.sections[..] {
            [section] if self.is_upsampling => {
                let outputs = scratch.0.as_chunks_mut().0.iter_mut();
                let inputs = window.array_windows().step_by(VECTOR_FRAMES);
                for ([first, second], frames) in outputs.zip(inputs).take(vector_count) {
                    let [first_phase, second_phase] = section.apply(simd, frames);
                    let (low, high) = first_phase.interleave(second_phase);
                    low.store_array(first);
                    high.store_array(second);
                }
            }
            [section] => apply_lowpass::<S, 2>(simd, &[section], window, vector_count, &mut scratch.0),
            _ => apply_lowpass::<S, 4>(simd, &self.sections, window, vector_count, &mut scratch.0),
        }
    }

    /// Fills `output` by reading `window` at `position`, `position + step` and so on.
    ///
    /// `position` and `step` are fixed-point numbers with 32 fractional bits. Position 0 is the frame at index
    /// [`Self::history_frames`]. Positions beyond the end of `window` read stale data from `scratch`.
    #[inline(always)]
    pub fn resample<S: Simd>(
        &self,
        simd: S,
        window: &[f32],
        mut position: u64,
        step: u64,
        scratch: &mut FilterScratch,
        output: &mut [[f32; VECTOR_FRAMES]],
    ) {
        const {
            let required_frames = 16 * VECTOR_FRAMES + LEADING_FRAMES + TRAILING_FRAMES + MARGIN_FRAMES;
            assert!(SCRATCH_VECTORS * VECTOR_FRAMES >= required_frames);
        };

        let chunk_vectors = if step <= MAX_FILTERED_STEP / 4 { 4 } else { 1 };
        for chunk in output.chunks_mut(chunk_vectors) {
            let window = window.get((position >> 32) as usize..).unwrap_or_default();
            let fraction = u64::from(position as u32);
            let distance = (chunk.len() * VECTOR_FRAMES) as u64 * step;
            let (spline_input, spline_position, spline_step) = if step > MAX_FILTERED_STEP {
                (window.get(self.history_frames - 2..).unwrap_or_default(), fraction, step)
            } else {
                let frame_count = ((fraction + distance) >> 32) as usize + LEADING_FRAMES + TRAILING_FRAMES;
                self.apply(simd, window, frame_count, scratch);
                // The offset of 2.5 filtered frames has two causes: the filter's output lies half a filtered frame
                // late, and the spline's first tap is two frames before its read position.
                let shift = u32::from(self.is_upsampling);
                let start = fraction + ((LEADING_FRAMES as u64) << 32);
                (scratch.0.as_flattened(), (start << shift) - (5 << 31), step << shift)
            };
            gather_strided(
                simd,
                spline_input,
                spline_position,
                spline_step,
                chunk.len(),
                #[inline(always)]
                |index, taps, fractions| spline::interpolate(taps, fractions).store_array(&mut chunk[index]),
            );
            position += distance;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::LazyLock;

    use super::*;

    static RESAMPLER: LazyLock<Resampler> = LazyLock::new(Resampler::default);

    /// Resamples a sine of `frequency` cycles per frame. Returns its gain and the level of the residual, in decibels.
    fn measure_sine(frequency: f64, step: f64) -> [f64; 2] {
        let frame_count = (3000.0 * step) as u32 + 400;
        let sine: Vec<_> = (0..frame_count).map(|index| (TAU * frequency * f64::from(index)).sin() as f32).collect();
        let output = RESAMPLER.resample_all(&sine, step);
        let pairs =
            || (400..2400).map(|index| (f64::from(output[index]), (TAU * frequency * step * index as f64).sin()));
        let gain = pairs().map(|(actual, ideal)| actual * ideal).sum::<f64>()
            / pairs().map(|(_, ideal)| ideal * ideal).sum::<f64>();
        let residual = pairs().map(|(actual, ideal)| (actual - gain * ideal).powi(2)).sum::<f64>() / 1000.0;
        [20.0 * gain.abs().log10(), 10.0 * residual.log10()]
    }

    #[test]
    fn passband_is_flat_with_zero_delay_and_low_distortion() {
        for (step, design_step) in
            [(0.21, 1.0), (0.919, 1.0), (1.088, 1.0), (1.13, 1.5), (1.61, 1.5), (2.17, 2.0), (3.1, 3.0), (4.3, 4.0)]
        {
            for frequency in (1..=12).map(|index| 0.03 * f64::from(index) / design_step) {
                let [gain, residual] = measure_sine(frequency, step);
                assert!(gain.abs() < 0.02 && residual < -70.0, "{gain}, {residual} dB at {frequency}, step {step}");
            }
        }
    }

    #[test]
    fn large_steps_preserve_low_frequencies() {
        for step in [9.3, 15.9, 40.0] {
            let [gain, residual] = measure_sine(0.004, step);
            assert!(gain.abs() < 0.1 && residual < -70.0, "{gain}, {residual} dB at step {step}");
        }
    }

    #[test]
    fn stopband_is_attenuated_by_70_db() {
        for (step, design_step) in [(1.61, 1.5), (2.17, 2.0), (3.1, 3.0), (4.3, 4.0)] {
            let frequencies = (0..20).map(|index| 0.645 / design_step + 0.017 * f64::from(index));
            for frequency in frequencies.filter(|frequency| *frequency < 0.5) {
                let [gain, residual] = measure_sine(frequency, step);
                assert!(gain < -70.0 && residual < -70.0, "{gain}, {residual} dB at {frequency}, step {step}");
            }
        }
    }
}
