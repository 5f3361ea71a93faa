//! One block of mono or stereo audio, and gain ramps that prevent clicks.

use crate::time::BLOCK_FRAMES;

/// One block of samples of one channel.
pub type Block = [f32; BLOCK_FRAMES];
/// The amplitude, -90 dB, below which a sample counts as silence.
pub const SILENCE_THRESHOLD: f32 = 3e-5;

/// One block of audio with 0, 1 or 2 active channels. Inactive channels are not processed.
#[derive(Clone)]
#[repr(align(64))]
pub struct Signal {
    channels: [Block; 2],
    channel_count: usize,
}

impl Default for Signal {
    #[inline]
    fn default() -> Self {
        Self { channels: [[0.0; BLOCK_FRAMES]; 2], channel_count: 0 }
    }
}

impl Signal {
    /// Returns 0 for silence, 1 for mono and 2 for stereo.
    #[inline]
    pub fn channel_count(&self) -> usize {
        self.channel_count
    }

    /// Makes the signal silent, without writing any samples.
    #[inline]
    pub fn clear(&mut self) {
        self.channel_count = 0;
    }

    /// Returns the active channels.
    #[inline]
    pub fn channels(&self) -> &[Block] {
        &self.channels[..self.channel_count]
    }

    /// Activates at least `min_channel_count` channels, and returns all active channels. Mono is copied to both.
    #[inline(always)]
    pub fn upmix(&mut self, min_channel_count: usize) -> &mut [Block] {
        if self.channel_count == 0 && min_channel_count > 0 {
            self.channels[0] = [0.0; BLOCK_FRAMES];
            self.channel_count = 1;
        }
        if self.channel_count == 1 && min_channel_count > 1 {
            self.channels[1] = self.channels[0];
            self.channel_count = 2;
        }
        &mut self.channels[..self.channel_count]
    }

    /// Multiplies every active channel by `gain`.
    #[inline(always)]
    pub fn scale(&mut self, gain: &Gain) {
        for channel in &mut self.channels[..self.channel_count] {
            gain.apply(channel);
        }
    }

    /// Mixes in `samples`, which are channel `channel` of a source with `source_channel_count` channels, from frame
    /// `start` of the block. A mono source is added to every active channel.
    #[inline(always)]
    pub fn add(&mut self, channel: usize, source_channel_count: usize, start: usize, samples: &[f32], gain: &Gain) {
        let channels = self.upmix(source_channel_count);
        let targets = if source_channel_count == 1 { channels } else { &mut channels[channel..=channel] };
        for target in targets {
            match (gain, <&Block>::try_from(samples)) {
                (Gain::Constant(gain), Ok(samples)) => {
                    *target = std::array::from_fn(|frame| target[frame] + samples[frame] * gain);
                }
                _ => mix_range(&mut target[start..], start, samples, gain),
            }
        }
    }
}

/// Adds `samples`, multiplied by `gain`, to `sums`. Both slices begin at frame `start` of the block.
#[inline(always)]
fn mix_range(sums: &mut [f32], start: usize, samples: &[f32], gain: &Gain) {
    let pairs = sums.iter_mut().zip(samples);
    match gain {
        Gain::Constant(gain) => {
            for (sum, sample) in pairs {
                *sum += sample * gain;
            }
        }
        Gain::PerFrame(gains) => {
            for ((sum, sample), gain) in pairs.zip(&gains[start..]) {
                *sum += sample * gain;
            }
        }
    }
}

/// A linear gain over one block.
#[expect(clippy::large_enum_variant, reason = "the audio thread cannot allocate a box")]
pub enum Gain {
    /// One gain for all frames.
    Constant(f32),
    /// One gain for each frame.
    PerFrame(Block),
}

impl Gain {
    /// Multiplies `block` by the gain.
    #[inline(always)]
    pub fn apply(&self, block: &mut Block) {
        match self {
            Self::Constant(gain) => {
                for sample in block {
                    *sample *= gain;
                }
            }
            Self::PerFrame(gains) => {
                for (sample, gain) in block.iter_mut().zip(gains) {
                    *sample *= gain;
                }
            }
        }
    }

    /// Returns the product of two gains.
    #[inline(always)]
    pub fn multiply(self, other: &Self) -> Self {
        match (self, other) {
            (Self::Constant(a), Self::Constant(b)) => Self::Constant(a * b),
            (Self::Constant(a), Self::PerFrame(b)) => Self::PerFrame(b.map(|b| a * b)),
            (Self::PerFrame(a), Self::Constant(b)) => Self::PerFrame(a.map(|a| a * b)),
            (Self::PerFrame(a), Self::PerFrame(b)) => Self::PerFrame(std::array::from_fn(|frame| a[frame] * b[frame])),
        }
    }
}

/// A linear ramp that can start on any frame of a block.
#[derive(Clone, Copy, Debug)]
pub struct Ramp {
    /// The value before the current block.
    value: f32,
    target: f32,
    /// The number of frames from the start of the current block until the target is reached, or 0 if it has been.
    end_frame: u32,
    /// The frame of the current block on which the ramp starts.
    start_frame: u32,
}

impl Ramp {
    /// Creates a ramp that is settled at `value`.
    #[inline]
    pub const fn constant(value: f32) -> Self {
        Self { value, target: value, end_frame: 0, start_frame: 0 }
    }

    /// Returns the value before the current block.
    #[inline]
    pub fn value(&self) -> f32 {
        self.value
    }

    /// Returns the value at which the ramp ends.
    #[inline]
    pub fn target(&self) -> f32 {
        self.target
    }

    /// Returns the maximum of the current value and the target.
    #[inline]
    pub fn max_value(&self) -> f32 {
        self.value.max(self.target)
    }

    /// Returns whether the ramp has yet to reach its target.
    #[inline]
    pub fn is_moving(&self) -> bool {
        self.end_frame > 0
    }

    /// Returns whether the ramp has finished with a value of 0.
    #[inline]
    pub fn is_settled_at_zero(&self) -> bool {
        !self.is_moving() && self.value == 0.0
    }

    /// Starts a ramp at `frame` of the current block, which reaches `target` after `duration_frames`.
    #[inline]
    pub fn set_target(&mut self, target: f32, frame: usize, duration_frames: u32) {
        let frame = frame as u32;
        // A ramp in progress keeps its earlier start. Otherwise the frames before `frame` would be discontinuous.
        let start_frame = if self.is_moving() { self.start_frame.min(frame) } else { frame };
        let end_frame = frame.saturating_add(duration_frames.max(1));
        *self = if target == self.value {
            Self::constant(target)
        } else {
            Self { value: self.value, target, end_frame, start_frame }
        };
    }

    /// Multiplies all values of the ramp by `factor`.
    #[inline]
    pub fn scale(&mut self, factor: f32) {
        self.value *= factor;
        self.target *= factor;
    }

    /// Returns the value after `frame_count` frames of the current block. The ramp must be moving.
    #[inline(always)]
    fn value_after(&self, frame_count: f32) -> f32 {
        let duration_frames = (self.end_frame - self.start_frame) as f32;
        let progress = ((frame_count - self.start_frame as f32) / duration_frames).clamp(0.0, 1.0);
        self.value + (self.target - self.value) * progress
    }

    /// Returns the ramp's values over the current block.
    #[inline(always)]
    pub fn gain(&self) -> Gain {
        self.scaled_gain(1.0)
    }

    /// Returns the ramp's values over the current block, multiplied by `factor`.
    #[inline(always)]
    pub fn scaled_gain(&self, factor: f32) -> Gain {
        if self.is_moving() {
            // Unlike a conversion from `usize`, a conversion from `i32` has a vector instruction at every SIMD level.
            Gain::PerFrame(std::array::from_fn(|frame| factor * self.value_after(frame as i32 as f32 + 1.0)))
        } else {
            Gain::Constant(factor * self.value)
        }
    }

    /// Advances the ramp by one block.
    #[inline]
    pub fn advance(&mut self) {
        *self = match self.end_frame.checked_sub(BLOCK_FRAMES as u32) {
            Some(end_frame @ 1..) => {
                Self { value: self.value_after(BLOCK_FRAMES as f32), target: self.target, end_frame, start_frame: 0 }
            }
            _ => Self::constant(self.target),
        };
    }
}

/// Advances each of `ramps` by one block, and returns whether any was moving.
#[inline(always)]
pub fn advance_all<'a>(ramps: impl IntoIterator<Item = &'a mut Ramp>) -> bool {
    let mut has_moved = false;
    for ramp in ramps {
        if ramp.is_moving() {
            ramp.advance();
            has_moved = true;
        }
    }
    has_moved
}

/// Multiplies `block` by all `ramps`. The settled ramps are combined into one multiplication per sample.
#[inline(always)]
pub fn apply_all<const N: usize>(ramps: [&Ramp; N], block: &mut Block) {
    let mut constant_gain = 1.0;
    for ramp in ramps {
        if ramp.is_moving() {
            for (sample, frame_count) in block.iter_mut().zip(1..) {
                *sample *= ramp.value_after(frame_count as f32);
            }
        } else {
            constant_gain *= ramp.value;
        }
    }
    for sample in block {
        *sample *= constant_gain;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn mono_source_is_added_to_both_stereo_channels() {
        let mut signal = Signal::default();
        signal.add(0, 1, 0, &[1.0; BLOCK_FRAMES], &Gain::Constant(0.5));
        assert_eq!(signal.channel_count(), 1);
        signal.add(1, 2, 10, &[2.0; 4], &Gain::PerFrame(std::array::from_fn(|frame| frame as f32)));
        signal.add(0, 1, 0, &[1.0; BLOCK_FRAMES], &Gain::Constant(0.25));
        assert_eq!(signal.channels()[0], [0.75; BLOCK_FRAMES]);
        assert_eq!(signal.channels()[1][9..15], [0.75, 20.75, 22.75, 24.75, 26.75, 0.75]);
    }

    #[test]
    fn cleared_signal_does_not_leak_old_samples() {
        let mut signal = Signal::default();
        signal.upmix(2).fill([1.0; BLOCK_FRAMES]);
        signal.clear();
        assert_eq!(signal.upmix(2), [[0.0; BLOCK_FRAMES]; 2]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(64) })]

        #[test]
        fn ramp_is_linear_across_blocks(start in 0..BLOCK_FRAMES, duration in 1_u32..300) {
            let mut ramp = Ramp::constant(1.0);
            ramp.set_target(0.0, start, duration);
            for block_index in 0..6 {
                let mut block = [1.0; BLOCK_FRAMES];
                ramp.gain().apply(&mut block);
                let mut combined = [2.0; BLOCK_FRAMES];
                apply_all([&ramp, &Ramp::constant(0.5)], &mut combined);
                prop_assert_eq!(block, combined);
                for (frame, sample) in block.into_iter().enumerate() {
                    let elapsed = (block_index * BLOCK_FRAMES + frame + 1).saturating_sub(start);
                    prop_assert!((sample - (1.0 - elapsed as f32 / duration as f32).max(0.0)).abs() < 1e-5);
                }
                advance_all([&mut ramp]);
            }
            prop_assert!(ramp.is_settled_at_zero());
        }
    }
}
