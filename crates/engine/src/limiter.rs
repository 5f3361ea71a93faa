//! A look-ahead true-peak limiter. It keeps the mix below a ceiling, and passes a quieter mix unchanged.

use std::ops::RangeInclusive;

use hearken_core::decibels::Decibels;
use hearken_core::dsp::signal::Block;
use hearken_core::time::{BLOCK_FRAMES, SampleRate};

use crate::meter::{find_peak, find_sample_peak};
use crate::mixer::SpeakerBlocks;
use crate::true_peak::{HALF_BLOCK_FRAMES, MAX_OVERSHOOT_RATIO, TruePeakDetector};

/// The valid ceilings of the limiter, in dBTP.
pub const CEILING_RANGE_DECIBELS: RangeInclusive<f64> = -60.0..=0.0;
/// At least one period of the lowest audible tone, so that the gain does not follow the waveform.
const HOLD_SECONDS: f64 = 0.05;
/// The time in which the gain recovers by a factor of e.
const RELEASE_SECONDS: f64 = 0.15;
/// A block that needs limiting restarts the hold if its maximum gain is below this multiple of the current gain.
const HOLD_MARGIN: f32 = 1.02;
const MIN_GAIN: f32 = 1e-6;
/// A peak above the ceiling is reduced to 0.5 dB below it. An ideal reconstruction of white noise exceeds the
/// detector's estimate by up to that much, because of the energy next to the Nyquist frequency.
const HEADROOM_GAIN: f32 = 0.944;
/// Estimates are lowered by 0.01 dB, so that the detector's ripple does not limit a tone that is exactly at the ceiling.
const RIPPLE_ALLOWANCE_GAIN: f32 = 0.999;

/// Has one block of latency: each block is output when the next one is input.
///
/// A true peak depends on the half block that follows it, so the gain is a linear ramp over each half block.
pub struct Limiter {
    detector: TruePeakDetector,
    /// The highest true peak of the output, as a linear amplitude.
    ceiling: f32,
    delayed: SpeakerBlocks,
    /// The true peak of the first half of `delayed`.
    first_half_peak: f32,
    gain: f32,
    blocks_since_peak: u32,
    hold_block_count: u32,
    /// The factor by which the gain recovers in each block.
    release_factor: f32,
}

impl Limiter {
    pub fn new(sample_rate: SampleRate) -> Self {
        let to_blocks = |seconds| sample_rate.frames(seconds) as f32 / BLOCK_FRAMES as f32;
        Self {
            detector: TruePeakDetector::new(),
            ceiling: 1.0,
            delayed: [[0.0; _]; _],
            first_half_peak: 0.0,
            gain: 1.0,
            blocks_since_peak: 0,
            hold_block_count: to_blocks(HOLD_SECONDS) as u32,
            release_factor: (1.0 / to_blocks(RELEASE_SECONDS)).exp(),
        }
    }

    pub fn set_ceiling(&mut self, ceiling: Decibels) {
        self.ceiling = ceiling.gain() as f32;
    }

    /// Returns the highest gain that keeps `peak` within the ceiling.
    fn compute_max_gain(&self, peak: f32) -> f32 {
        if peak <= self.ceiling { 1.0 } else { HEADROOM_GAIN * self.ceiling / peak }
    }

    /// Returns the true peaks of the second half of `delayed` and of the first half of `input`, over all channels.
    fn find_true_peaks(&self, input: &[Block]) -> [f32; 2] {
        let mut peaks = [0.0_f32; 2];
        for (delayed, input) in self.delayed.iter().zip(input) {
            let blocks = [*delayed, *input];
            let mut estimates = [0.0; 2];
            if find_peak(&blocks) * MAX_OVERSHOOT_RATIO > self.ceiling
                && let Some(samples) = blocks.as_flattened().first_chunk()
            {
                estimates = self.detector.find_peaks(samples);
            }
            let halves = [&delayed[HALF_BLOCK_FRAMES..], &input[..HALF_BLOCK_FRAMES]];
            for ((peak, half), estimate) in peaks.iter_mut().zip(halves).zip(estimates) {
                *peak = peak.max(find_sample_peak(half)).max(estimate * RIPPLE_ALLOWANCE_GAIN);
            }
        }
        peaks
    }

    /// Writes the previous block to `output`. An `input` with a sample that is not finite is replaced by silence.
    pub fn process(&mut self, input: &[Block], output: &mut SpeakerBlocks) {
        const SILENCE: &SpeakerBlocks = &[[0.0; _]; _];
        let (input, sample_peak) = match find_peak(input) {
            peak if peak.is_finite() => (input, peak),
            _ => (&SILENCE[..input.len()], 0.0),
        };
        let [second_half_peak, next_half_peak] = self.find_true_peaks(input);
        let end_max_gain = self.compute_max_gain(second_half_peak.max(next_half_peak).max(sample_peak));
        let restarts_hold = end_max_gain < 1.0 && end_max_gain < self.gain * HOLD_MARGIN;
        self.blocks_since_peak = if restarts_hold { 0 } else { self.blocks_since_peak.saturating_add(1) };
        let is_releasing = self.blocks_since_peak > self.hold_block_count;
        let released_gain = if is_releasing { self.gain * self.release_factor } else { self.gain };

        // The gain at each boundary is within the maximum of both adjacent half blocks. The linear ramp between two
        // boundaries is therefore within the maximum of the half block that it spans.
        let middle_max_gain = self.compute_max_gain(self.first_half_peak.max(second_half_peak));
        let end_gain = released_gain.max(MIN_GAIN).min(middle_max_gain).min(end_max_gain);
        let middle_gain = self.gain.midpoint(end_gain).min(middle_max_gain);
        let mut gains = [0.0; BLOCK_FRAMES];
        let ramps = [(self.gain, middle_gain), (middle_gain, end_gain)];
        for (half, (start, end)) in gains.as_chunks_mut::<HALF_BLOCK_FRAMES>().0.iter_mut().zip(ramps) {
            let step = (end - start) / HALF_BLOCK_FRAMES as f32;
            *half = std::array::from_fn(|frame| end - step * (HALF_BLOCK_FRAMES - 1 - frame) as i32 as f32);
        }
        for (output, delayed) in output.iter_mut().zip(&self.delayed).take(input.len()) {
            *output = std::array::from_fn(|frame| (delayed[frame] * gains[frame]).clamp(-1.0, 1.0));
        }
        self.gain = end_gain;
        self.first_half_peak = next_half_peak;
        self.delayed[..input.len()].copy_from_slice(input);
    }
}

#[cfg(test)]
mod tests {
    use std::f32::consts::TAU;

    use ebur128::{EbuR128, Mode};
    use proptest::prelude::*;

    use super::*;
    use crate::test_support::create_proptest_config;

    /// Limits a mono signal of whole blocks, and compensates for the latency.
    fn limit_signal(samples: &[f32], ceiling: f64) -> Vec<f32> {
        let mut limiter = Limiter::new(SampleRate::STANDARD);
        limiter.set_ceiling(Decibels(ceiling));
        let mut output = [[0.0; _]; _];
        let mut limited = Vec::new();
        for block in samples.as_chunks().0.iter().chain(&[[0.0; _]]) {
            limiter.process(&[*block], &mut output);
            limited.extend(output[0]);
        }
        limited.split_off(BLOCK_FRAMES)
    }

    /// Returns the true peak in dBTP, from the ITU-R BS.1770 meter of the `ebur128` crate.
    fn measure_true_peak(samples: &[f32]) -> f64 {
        let mut meter = EbuR128::new(1, 48_000, Mode::TRUE_PEAK).unwrap();
        meter.add_frames_f32(samples).unwrap();
        meter.add_frames_f32(&[0.0; BLOCK_FRAMES]).unwrap();
        Decibels::from_gain(meter.true_peak(0).unwrap()).0
    }

    proptest! {
        #![proptest_config(create_proptest_config())]

        #[test]
        fn tone_with_peak_at_ceiling_is_unchanged(cycles_per_frame in 0.001..0.25_f32) {
            let sample_tone = |frame: f32| (TAU * cycles_per_frame * frame).sin() * (frame / 1280.0 * TAU / 2.0).sin();
            let samples: Vec<f32> = (0..1280).map(|frame| sample_tone(frame as f32)).collect();
            prop_assert_eq!(limit_signal(&samples, 0.0), samples);
        }

        #[test]
        fn true_peak_of_noise_burst_is_within_ceiling(
            noise in prop::collection::vec(-1.0..=1.0_f32, 1..1000),
            onset_frame in 64..192_usize,
            amplitude in 1.0..30.0_f32,
            ceiling in -24.0..=0.0,
        ) {
            let mut samples = vec![0.0; 1280];
            for (sample, value) in samples[onset_frame..].iter_mut().zip(noise) {
                *sample = value * amplitude;
            }
            let peak = measure_true_peak(&limit_signal(&samples, ceiling));
            prop_assert!(peak <= ceiling, "got {peak} dBTP");
        }

        #[test]
        fn loud_tone_is_limited_to_just_below_ceiling(cycles_per_frame in 0.002..0.4_f32, ceiling in -24.0..=0.0) {
            let samples: Vec<f32> = (0..1280).map(|frame| 3.0 * (TAU * cycles_per_frame * frame as f32).sin()).collect();
            let peak = measure_true_peak(&limit_signal(&samples, ceiling));
            prop_assert!((ceiling - 1.5..=ceiling).contains(&peak), "got {peak} dBTP");
        }
    }

    #[test]
    fn peak_between_full_scale_samples_is_limited() {
        // A sine at a quarter of the sample rate, with a phase of 45 degrees.
        let samples = [1.0, 1.0, -1.0, -1.0].repeat(320);
        assert!(measure_true_peak(&samples) > 2.9);
        assert!(measure_true_peak(&limit_signal(&samples, 0.0)) <= 0.0);
    }

    #[test]
    fn gain_ramps_down_before_peak() {
        let output = limit_signal([[0.5; BLOCK_FRAMES], [4.0; BLOCK_FRAMES]].as_flattened(), 0.0);
        let (before, during) = output.split_at(BLOCK_FRAMES);
        // The ramp takes at least half a block, and no sample is clipped.
        let step_range = 0.0..0.5 / HALF_BLOCK_FRAMES as f32;
        assert!(before.array_windows().all(|[earlier, later]| step_range.contains(&(earlier - later))));
        assert!(during.iter().all(|sample| (0.8..1.0).contains(sample)));
    }

    #[test]
    fn non_finite_block_becomes_silence() {
        let output = limit_signal([[f32::NAN; BLOCK_FRAMES], [0.5; BLOCK_FRAMES]].as_flattened(), 0.0);
        assert_eq!(output, [[0.0; BLOCK_FRAMES], [0.5; BLOCK_FRAMES]].as_flattened());
    }
}
