//! The mixer's position in time, and sample-accurate ramps.

use hearken_core::dsp::signal::Ramp;
use hearken_core::time::{BLOCK_FRAMES, Clock, Frame};

/// The minimum duration of an audible ramp, which is long enough to avoid a click.
const MIN_RAMP_SECONDS: f64 = 0.005;

pub struct MixerClock {
    sample_rate: f64,
    pub block_start: Frame,
    /// The time base of listeners, which stops while the world clock is paused.
    pub world_frame: Frame,
    /// Indexed by [`Clock`].
    pub speeds: [f64; Clock::NAMED.len()],
}

impl MixerClock {
    pub fn new(sample_rate: f64) -> Self {
        Self { sample_rate, block_start: Frame(0), world_frame: Frame(0), speeds: [1.0; _] }
    }

    /// Returns the time of `frame`, clamped to the current block.
    pub fn get_time(&self, frame: Frame) -> BlockTime {
        let offset = (frame.0.saturating_sub(self.block_start.0) as usize).min(BLOCK_FRAMES - 1);
        BlockTime { block_start: self.block_start, offset, sample_rate: self.sample_rate }
    }

    pub fn block_start_time(&self) -> BlockTime {
        self.get_time(self.block_start)
    }

    pub fn is_world_running(&self) -> bool {
        self.speeds[Clock::World as usize] > 0.0
    }
}

/// A frame of the current block, with the sample rate that is needed to start a ramp on it.
#[derive(Clone, Copy)]
pub struct BlockTime {
    pub block_start: Frame,
    /// In frames, from `block_start`.
    pub offset: usize,
    pub sample_rate: f64,
}

impl BlockTime {
    pub fn frame(self) -> Frame {
        self.block_start.plus(self.offset as u64)
    }

    /// Moves `ramp` to `target` over `seconds`, or over [`MIN_RAMP_SECONDS`] if that is longer.
    pub fn start_ramp(self, ramp: &mut Ramp, target: f32, seconds: f64) {
        ramp.set_target(target, self.offset, (seconds.max(MIN_RAMP_SECONDS) * self.sample_rate) as u32);
    }

    /// Starts a ramp, or jumps to `target` if `seconds` is 0 and the jump would be inaudible.
    pub fn ramp_or_jump(self, ramp: &mut Ramp, target: f32, seconds: f64, is_audible: bool) {
        if is_audible || seconds > 0.0 {
            self.start_ramp(ramp, target, seconds);
        } else {
            *ramp = Ramp::constant(target);
        }
    }
}
