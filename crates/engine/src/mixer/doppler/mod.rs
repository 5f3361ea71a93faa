//! Propagation delay to the player. A changing delay shifts the pitch of any signal, which is the Doppler effect.

mod line;
mod motion;
mod pages;
#[cfg(test)]
mod tests;

use fearless_simd::Simd;
use hearken_core::constants::SPEED_OF_SOUND;
use hearken_core::dsp::signal::Block;
use hearken_core::time::{BLOCK_FRAMES, Frame};
use line::{DelayLine, DiscontinuousTerms, PathLength, Window};
use motion::MotionTracker;
use pages::PagePool;
pub use pages::{DelayChunk, DelayChunkAllocator};

use super::BlockTime;

const MAX_DOPPLER_FACTOR: f64 = 10.0;

/// The memory and the time that all channels' delay lines share.
pub struct DopplerContext {
    pub pool: PagePool,
    /// The number of pages that the lines of the current block need.
    pub page_demand: usize,
    window: Box<Window>,
    block_start: Frame,
    sample_rate: f64,
}

impl DopplerContext {
    pub fn new(sample_rate: f64, is_live: bool) -> Self {
        let window = Box::new([0.0; _]);
        Self { pool: PagePool::new(is_live), page_demand: 0, window, block_start: Frame(0), sample_rate }
    }

    pub fn begin_block(&mut self, start: Frame) {
        self.block_start = start;
        self.page_demand = 0;
    }
}

/// The motion of both ends of a path. It is tracked during silence too, so that a sound starts at its final pitch.
struct PathMotion {
    source: MotionTracker,
    player: MotionTracker,
    /// The frame to which the trackers have advanced.
    frame: Frame,
}

impl PathMotion {
    fn advance_to(&mut self, frame: Frame, sample_rate: f64) {
        if frame > self.frame {
            let seconds = (frame.0 - self.frame.0) as f64 / sample_rate;
            self.source.advance_time(seconds);
            self.player.advance_time(seconds);
            self.frame = frame;
        }
    }

    fn get_length(&self, frames_per_metre: f64) -> PathLength {
        let teleport_metres = self.source.teleport_metres + self.player.teleport_metres;
        PathLength {
            source_metres: self.source.smoothed_metres,
            player_metres: self.player.smoothed_metres,
            discontinuous: DiscontinuousTerms { teleport_metres, frames_per_metre },
        }
    }
}

/// What a channel's signal was in the previous block.
#[derive(Clone, Copy, PartialEq)]
pub enum SignalHistory {
    Silent,
    /// The channel had a signal, but was not mixed.
    Virtual,
    Audible,
}

/// The propagation delay of one channel.
#[derive(Default)]
pub struct Doppler {
    /// The sum of the changes of the path's length that the source's motion has caused.
    pub source_travel_metres: f64,
    /// Includes the Doppler factor.
    frames_per_metre: f64,
    /// Whether the channel has a propagation delay.
    is_delayed: bool,
    /// Present once the channel has had a Doppler factor.
    motion: Option<PathMotion>,
    /// Present while the channel is delayed and has a signal or a tail.
    line: Option<DelayLine>,
}

impl Doppler {
    pub fn set_path(&mut self, distance: f64, factor: f64, time: BlockTime) {
        self.frames_per_metre = factor.clamp(0.0, MAX_DOPPLER_FACTOR) / SPEED_OF_SOUND * time.sample_rate;
        self.is_delayed = factor > 0.0 && distance > 0.0;
        let player_metres = distance.max(0.0) - self.source_travel_metres;
        if let Some(motion) = &mut self.motion {
            motion.advance_to(time.frame(), time.sample_rate);
            motion.source.set_length(self.source_travel_metres);
            motion.player.set_length(player_metres);
        } else if factor > 0.0 {
            let source = MotionTracker::new(self.source_travel_metres);
            self.motion = Some(PathMotion { source, player: MotionTracker::new(player_metres), frame: time.frame() });
        }
    }

    /// Returns the line's memory to the pool, after the channel has become silent or virtual.
    #[inline(always)]
    pub fn release_line(&mut self, context: &mut DopplerContext) {
        if self.line.is_some()
            && let Some(line) = self.line.take()
        {
            line.release(&mut context.pool);
        }
    }

    /// Delays `block` in place, and returns whether any signal has yet to arrive.
    #[inline(always)]
    pub fn process<S: Simd>(
        &mut self,
        simd: S,
        context: &mut DopplerContext,
        history: SignalHistory,
        has_signal: bool,
        block: &mut Block,
    ) -> bool {
        let needs_line = self.line.is_some() || self.is_delayed && has_signal;
        let Some(motion) = self.motion.as_mut().filter(|_| needs_line) else { return false };
        let DopplerContext { pool, page_demand, window, block_start, sample_rate } = context;
        let line = self.line.get_or_insert_with(|| {
            motion.advance_to(*block_start, *sample_rate);
            let length = motion.get_length(self.frames_per_metre);
            DelayLine::new(length, *sample_rate, history == SignalHistory::Audible, history != SignalHistory::Silent)
        });
        motion.advance_to(block_start.plus(BLOCK_FRAMES as u64), *sample_rate);
        line.process(simd, pool, window, motion.get_length(self.frames_per_metre), has_signal, block);
        *page_demand += line.get_page_demand();
        line.has_pending_signal()
    }
}
