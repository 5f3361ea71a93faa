//! Estimates the peak of a signal between its samples, by oversampling 8 times in three half-band stages.

use std::f64::consts::PI;

use fearless_simd::Level;
use hearken_core::dispatch;
use hearken_core::time::BLOCK_FRAMES;

use crate::meter::find_sample_peak;

pub const HALF_BLOCK_FRAMES: usize = BLOCK_FRAMES / 2;
/// The first stage has twice this many taps. Its passband extends to 0.46 times the sample rate.
const SINC_TAP_PAIR_COUNT: usize = 24;
/// The midpoint weights of 8-point and 4-point Lagrange interpolation, nearest pair first. The later stages can be this
/// short since their input is already oversampled.
const SECOND_STAGE_TAPS: [f32; 4] = [1225.0 / 2048.0, -245.0 / 2048.0, 49.0 / 2048.0, -5.0 / 2048.0];
const THIRD_STAGE_TAPS: [f32; 2] = [9.0 / 16.0, -1.0 / 16.0];
/// An upper bound on the ratio of an estimate to the largest sample: the absolute taps of any phase sum to less.
pub const MAX_OVERSHOOT_RATIO: f32 = 3.0;
/// Each stage computes this many midpoints at a time, so that their sums stay in registers.
const CHUNK_LENGTH: usize = 16;

pub struct TruePeakDetector {
    /// One half of a Hann-windowed sinc, nearest pair first.
    sinc_taps: [f32; SINC_TAP_PAIR_COUNT],
    simd_level: Level,
}

impl TruePeakDetector {
    pub fn new() -> Self {
        let taps: [f64; SINC_TAP_PAIR_COUNT] = std::array::from_fn(|index| {
            let phase = PI * (index as f64 + 0.5);
            phase.sin() / phase * (phase / (2 * SINC_TAP_PAIR_COUNT + 1) as f64).cos().powi(2)
        });
        let dc_gain = 2.0 * taps.iter().sum::<f64>();
        Self { sinc_taps: taps.map(|tap| (tap / dc_gain) as f32), simd_level: Level::new() }
    }

    /// Returns the true peaks of frames 32..64 and 64..96 of `samples`. The outer frames are the filters' support.
    pub fn find_peaks(&self, samples: &[f32; 2 * BLOCK_FRAMES]) -> [f32; 2] {
        dispatch!(self.simd_level, _ => self.oversample_and_find_peaks(samples))
    }

    #[inline(always)]
    fn oversample_and_find_peaks(&self, samples: &[f32; 2 * BLOCK_FRAMES]) -> [f32; 2] {
        // The three stages output the frames 24..104, 28..100 and 32..96.
        let doubled: [[f32; 2]; 80] = upsample(samples, 24, &self.sinc_taps);
        let quadrupled: [[f32; 2]; 144] = upsample(doubled.as_flattened(), 8, &SECOND_STAGE_TAPS);
        let octupled: [[f32; 2]; 256] = upsample(quadrupled.as_flattened(), 16, &THIRD_STAGE_TAPS);
        [find_sample_peak(octupled[..128].as_flattened()), find_sample_peak(octupled[128..].as_flattened())]
    }
}

/// Returns `COUNT` samples of `input` from index `start`, each paired with the midpoint that follows it.
#[inline(always)]
fn upsample<const COUNT: usize>(input: &[f32], start: usize, taps: &[f32]) -> [[f32; 2]; COUNT] {
    let mut output = [[0.0; 2]; COUNT];
    for (chunk_index, pairs) in output.as_chunks_mut::<CHUNK_LENGTH>().0.iter_mut().enumerate() {
        let index = start + chunk_index * CHUNK_LENGTH;
        let mut midpoints = [0.0; CHUNK_LENGTH];
        for (offset, tap) in taps.iter().enumerate() {
            let earlier = &input[index - offset..][..CHUNK_LENGTH];
            let later = &input[index + offset + 1..][..CHUNK_LENGTH];
            for (midpoint, (earlier, later)) in midpoints.iter_mut().zip(earlier.iter().zip(later)) {
                *midpoint += (earlier + later) * tap;
            }
        }
        let samples = &input[index..][..CHUNK_LENGTH];
        for (pair, (sample, midpoint)) in pairs.iter_mut().zip(samples.iter().zip(midpoints)) {
            *pair = [*sample, midpoint];
        }
    }
    output
}

#[cfg(test)]
mod tests {
    use super::*;

    /// EBU Tech 3341, tests 15 to 18: sines at -6 dBTP must read within -0.4 to +0.2 dB of that.
    #[test]
    fn reference_sines_read_their_amplitude() {
        for (period_frames, degrees) in [(4.0, 0.0), (4.0, 45.0), (6.0, 60.0), (8.0, 67.5)] {
            let samples = std::array::from_fn(|frame| {
                (0.5 * (2.0 * PI * frame as f64 / period_frames + f64::to_radians(degrees)).sin()) as f32
            });
            for peak in TruePeakDetector::new().find_peaks(&samples) {
                assert!((peak - 0.5).abs() < 0.002, "period {period_frames} at {degrees} degrees: got {peak}");
            }
        }
    }

    #[test]
    fn worst_case_signal_is_within_overshoot_ratio() {
        // The signs match those of a sinc that is centred between frames 47 and 48.
        let samples = std::array::from_fn(|frame| if (frame % 2 == 0) == (frame >= 48) { 1.0 } else { -1.0 });
        let [peak, _] = TruePeakDetector::new().find_peaks(&samples);
        assert!((2.5..MAX_OVERSHOOT_RATIO).contains(&peak), "got {peak}");
    }
}
