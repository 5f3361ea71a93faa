//! The speaker gains, filters and delays of one positioned channel.

use std::f64::consts::TAU;

use hearken_core::dsp::signal::{Block, Ramp, advance_all};
use hearken_core::time::BLOCK_FRAMES;

use super::BlockTime;
use super::doppler::Doppler;
use super::panning::{compute_ear_responses, compute_speaker_gains};
use crate::{Layout, Perspective, Radiation};

/// Longer than a game frame, so that the gains of a moving object ramp continuously and never step.
const SMOOTHING_SECONDS: f64 = 0.04;
/// The maximum interaural delay, at the highest sample rate.
const MAX_INTERAURAL_FRAMES: usize = 128;

/// The player's playback system.
#[derive(Clone, Copy)]
pub struct OutputConfig {
    pub layout: Layout,
    pub has_headphones: bool,
}

/// A fractional delay for one ear.
#[derive(Clone, Copy)]
pub struct InterauralDelay {
    delay_frames: f32,
    target_frames: f32,
    history: [f32; MAX_INTERAURAL_FRAMES],
}

impl InterauralDelay {
    /// Delays `block` in place, with linear interpolation.
    ///
    /// In each block, the delay moves a tenth of the distance to its target, and by at most one frame. The output
    /// crossfades from the old delay to the new one, and the two are close enough to avoid audible comb filtering.
    #[inline(always)]
    pub fn process(&mut self, block: &mut Block) {
        let mut line = [0.0; MAX_INTERAURAL_FRAMES + BLOCK_FRAMES];
        line[..MAX_INTERAURAL_FRAMES].copy_from_slice(&self.history);
        line[MAX_INTERAURAL_FRAMES..].copy_from_slice(block);
        self.history.copy_from_slice(&line[BLOCK_FRAMES..]);

        let step = ((self.target_frames - self.delay_frames) * 0.1).clamp(-1.0, 1.0);
        let new_delay = if step.abs() < 1e-4 { self.target_frames } else { self.delay_frames + step };
        let mut taps = [[0.0; BLOCK_FRAMES]; 2];
        for (tap, delay) in taps.iter_mut().zip([self.delay_frames, new_delay]) {
            let integer_part = (delay as usize).min(MAX_INTERAURAL_FRAMES - 1);
            let fraction = delay.fract();
            let sample_pairs = line[MAX_INTERAURAL_FRAMES - integer_part - 1..].array_windows();
            for (sample, [older, newer]) in tap.iter_mut().zip(sample_pairs) {
                *sample = newer + (older - newer) * fraction;
            }
        }
        let [old_tap, new_tap] = &taps;
        for (frame, sample) in block.iter_mut().enumerate() {
            *sample = old_tap[frame] + (new_tap[frame] - old_tap[frame]) * (frame as i32 as f32 / BLOCK_FRAMES as f32);
        }
        self.delay_frames = new_delay;
    }
}

/// With headphones, each ear's shelving filter is `speaker_gain * x + low_band_gain * low_pass(x)`. The speaker gain is
/// then the high-frequency gain, and the low-band gain is the low-frequency gain minus that.
pub struct Spatializer {
    pub speaker_gains: [Ramp; 6],
    pub low_band_gains: [Ramp; 2],
    pub interaural_delays: [InterauralDelay; 2],
    pub reverb_gain: Ramp,
    /// The greater of the direct gain and the reverb gain.
    pub max_gain: f32,
    /// The coefficient of the occlusion low-pass filter. At 1, the filter has no effect.
    pub low_pass_coefficient: Ramp,
    pub low_pass_state: f32,
    /// The state of the low-pass filter that models the head shadow.
    pub head_shadow_state: f32,
    pub doppler: Doppler,
    /// The number of frames for which the channel must still be processed, even with no input.
    pub tail_frames: u32,
}

impl Default for Spatializer {
    fn default() -> Self {
        let one = Ramp::constant(1.0);
        let zero = Ramp::constant(0.0);
        Self {
            speaker_gains: [one, one, zero, zero, zero, zero],
            low_band_gains: [zero; 2],
            interaural_delays: [InterauralDelay { delay_frames: 0.0, target_frames: 0.0, history: [0.0; _] }; 2],
            reverb_gain: zero,
            max_gain: 1.0,
            low_pass_coefficient: one,
            low_pass_state: 0.0,
            head_shadow_state: 0.0,
            doppler: Doppler::default(),
            tail_frames: 0,
        }
    }
}

/// Returns `k` for the one-pole low-pass filter `y += k * (x - y)`.
pub fn compute_low_pass_coefficient(cutoff_hz: f64, sample_rate: f64) -> f32 {
    // Impulse invariance gives k = 1 - exp(-2π f) for a normalized cutoff f. The factor 1 + f² is negligible for low
    // cutoffs, and takes k smoothly to 1 as the cutoff passes the Nyquist frequency.
    let normalized_cutoff = cutoff_hz.clamp(20.0, 1e9) / sample_rate;
    (1.0 - (-TAU * normalized_cutoff * (1.0 + normalized_cutoff * normalized_cutoff)).exp()) as f32
}

impl Spatializer {
    /// Starts ramps to the values for `perspective`. A silent channel jumps to them, so its first block is correct.
    pub fn set_targets(
        &mut self,
        perspective: &Perspective,
        radiation: &Radiation,
        output_config: OutputConfig,
        had_signal: bool,
        time: BlockTime,
    ) {
        let is_audible = had_signal || self.tail_frames > 0;
        let ramp_seconds = if is_audible { SMOOTHING_SECONDS } else { 0.0 };
        let set_target = |ramp: &mut Ramp, target| time.ramp_or_jump(ramp, target, ramp_seconds, is_audible);

        let [direct_gain, reverb_gain] = radiation.compute_gains(perspective);
        let mut speaker_gains = compute_speaker_gains(output_config.layout, perspective);
        let mut low_band_gains = [0.0; 2];
        let mut ear_delay_frames = [0.0; 2];
        if output_config.has_headphones {
            for (ear, response) in compute_ear_responses(perspective).into_iter().enumerate() {
                speaker_gains[ear] = response.high_gain;
                low_band_gains[ear] = response.low_gain - response.high_gain;
                ear_delay_frames[ear] = (response.delay_seconds * time.sample_rate) as f32;
            }
        }
        for (ramp, gain) in self.speaker_gains.iter_mut().zip(speaker_gains) {
            set_target(ramp, gain * direct_gain);
        }
        for (ramp, gain) in self.low_band_gains.iter_mut().zip(low_band_gains) {
            set_target(ramp, gain * direct_gain);
        }
        for (delay, target_frames) in self.interaural_delays.iter_mut().zip(ear_delay_frames) {
            delay.target_frames = target_frames;
            if !is_audible {
                delay.delay_frames = target_frames;
            }
        }
        set_target(&mut self.low_pass_coefficient, compute_low_pass_coefficient(perspective.cutoff, time.sample_rate));
        set_target(&mut self.reverb_gain, reverb_gain);
        self.max_gain = direct_gain.max(reverb_gain);
        self.doppler.set_path(perspective.distance, radiation.doppler, time);
    }

    /// Advances all ramps by one block, and returns whether any was moving.
    #[inline(always)]
    pub fn advance_ramps(&mut self) -> bool {
        advance_all(&mut self.speaker_gains)
            | advance_all(&mut self.low_band_gains)
            | advance_all([&mut self.reverb_gain, &mut self.low_pass_coefficient])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn low_pass_has_half_power_at_cutoff() {
        let coefficient = f64::from(compute_low_pass_coefficient(1000.0, 48_000.0));
        let pole = 1.0 - coefficient;
        let power = coefficient.powi(2) / (1.0 - 2.0 * pole * (TAU * 1000.0 / 48_000.0).cos() + pole.powi(2));
        assert!((power - 0.5).abs() < 0.005, "got {power}");
        assert_eq!(compute_low_pass_coefficient(f64::INFINITY, 48_000.0), 1.0);
    }

    #[test]
    fn interaural_delay_splits_impulse_across_block_boundary() {
        let mut delay = InterauralDelay { delay_frames: 2.25, target_frames: 2.25, history: [0.0; _] };
        let mut block = [0.0; BLOCK_FRAMES];
        block[BLOCK_FRAMES - 1] = 1.0;
        delay.process(&mut block);
        assert_eq!(block, [0.0; _]);
        delay.process(&mut block);
        assert_eq!(block[..4], [0.0, 0.75, 0.25, 0.0]);
    }
}
