//! A delay line whose read position is the retarded time: the time at which the sound that arrives now was emitted.
//!
//! The path length has a part `S` that the source's motion has caused, and a remainder `L`. Sound that is emitted at
//! frame `p` arrives at the frame `t` for which `t - p = k (S(p) + L(t))`, with `k` frames of delay per metre. The pitch
//! ratio is then `dp/dt = (1 - k L') / (1 + k S')`, which is the classical Doppler formula.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;
use hearken_core::dsp::cubic::read_delayed;
use hearken_core::dsp::gather::VECTOR_FRAMES;
use hearken_core::dsp::signal::Block;
use hearken_core::time::BLOCK_FRAMES;

use super::pages::{PAGE_FRAMES, PagePool, PageQueue};

/// The pitch ratio is limited to two octaves in either direction.
const MAX_PITCH_RATIO: f64 = 4.0;
/// The interpolator reads one frame ahead of its position.
const MIN_DELAY_FRAMES: f64 = 1.0;
/// Exceeds the delay of 2 km at the largest Doppler factor.
const MAX_DELAY_SECONDS: f64 = 60.0;
const CROSSFADE_SECONDS: f64 = 0.01;
/// A teleport that lengthens the delay by up to this much repeats that audio. A longer one leaves a gap instead.
const MAX_REPEAT_SECONDS: f64 = 0.05;
/// The read head jumps if `MAX_PITCH_RATIO` has left it this far from the retarded time.
const MAX_POSITION_ERROR_SECONDS: f64 = 0.05;
/// The interpolator reads this many frames on either side of its position.
const SUPPORT_FRAMES: usize = 2;
/// The most frames by which a read head advances in a block.
const MAX_ADVANCE_FRAMES: usize = MAX_PITCH_RATIO as usize * BLOCK_FRAMES;

/// Scratch space for the input frames of one output block.
pub type Window = [f32; MAX_ADVANCE_FRAMES + 2 * BLOCK_FRAMES];

/// The length of a path at one time.
#[derive(Clone, Copy)]
pub struct PathLength {
    /// The part that the source's motion has caused.
    pub source_metres: f64,
    /// The initial length, plus the part that the player's motion has caused.
    pub player_metres: f64,
    pub discontinuous: DiscontinuousTerms,
}

/// The terms of the delay whose changes cause a crossfade, and no pitch shift.
#[derive(Clone, Copy, PartialEq)]
pub struct DiscontinuousTerms {
    pub teleport_metres: f64,
    pub frames_per_metre: f64,
}

#[derive(Clone, Copy)]
struct ReadHead {
    /// The input frame for the start of the next block. It is negative until the first sound arrives.
    position: f64,
    pitch_ratio: f64,
    /// The head is silent before this input frame, and then fades in.
    unmute_position: f64,
}

struct Crossfade {
    old_head: ReadHead,
    /// The weight of the new head, from 0 to 1.
    progress: f32,
}

pub struct DelayLine {
    queue: PageQueue,
    /// The path length at the end of `queue`. Its discontinuous terms are those that `head` applies.
    length: PathLength,
    head: ReadHead,
    crossfade: Option<Crossfade>,
    /// The end of the last input block that had a signal.
    signal_end_frame: usize,
    sample_rate: f64,
}

impl DelayLine {
    /// `is_audible` crossfades from the undelayed signal. `is_mid_sound` fades in the start of the input.
    pub fn new(length: PathLength, sample_rate: f64, is_audible: bool, is_mid_sound: bool) -> Self {
        let DiscontinuousTerms { teleport_metres, frames_per_metre } = length.discontinuous;
        let delay_frames = frames_per_metre * (length.source_metres + length.player_metres + teleport_metres);
        let undelayed_head = ReadHead { position: 0.0, pitch_ratio: 1.0, unmute_position: f64::NEG_INFINITY };
        let head = ReadHead {
            position: -delay_frames.max(MIN_DELAY_FRAMES).min(MAX_DELAY_SECONDS * sample_rate),
            pitch_ratio: 1.0,
            unmute_position: if is_mid_sound { 0.0 } else { f64::NEG_INFINITY },
        };
        let crossfade = is_audible.then_some(Crossfade { old_head: undelayed_head, progress: 0.0 });
        Self { queue: PageQueue::default(), length, head, crossfade, signal_end_frame: 0, sample_rate }
    }

    pub fn release(mut self, pool: &mut PagePool) {
        self.queue.clear(pool);
    }

    /// Whether the line holds a signal that has not arrived yet.
    pub fn has_pending_signal(&self) -> bool {
        self.head.position < (self.signal_end_frame + SUPPORT_FRAMES) as f64
    }

    /// Returns the number of pages that the line needs at its current delay.
    pub fn get_page_demand(&self) -> usize {
        let frame_count = self.queue.end_frame as f64 - self.head.position + MAX_REPEAT_SECONDS * self.sample_rate;
        frame_count as usize / PAGE_FRAMES + 2
    }

    /// Returns the input frame that arrives at the end of `queue`, by bisection of the blocks that span `frames`.
    /// Outside those, the source is taken to be at rest.
    fn find_retarded_position(&self, pool: &PagePool, frames: [usize; 2]) -> f64 {
        let DiscontinuousTerms { teleport_metres, frames_per_metre } = self.length.discontinuous;
        let end = self.queue.end_frame as f64;
        // How much later than `end` the start of a block arrives.
        let get_lateness = |block: usize| {
            let frame = block * BLOCK_FRAMES;
            let source_metres = self.queue.get_source_metres(pool, frame).unwrap_or(self.length.source_metres);
            frame as f64 - end + frames_per_metre * (source_metres + self.length.player_metres + teleport_metres)
        };
        let [mut low, mut high] =
            frames.map(|frame| frame.clamp(self.queue.start_frame, self.queue.end_frame) / BLOCK_FRAMES);
        while high > low + 1 {
            let middle = low.midpoint(high);
            if get_lateness(middle) <= 0.0 { low = middle } else { high = middle }
        }
        let [low_lateness, high_lateness] = [low, high].map(get_lateness);
        let position = if low_lateness >= 0.0 {
            (low * BLOCK_FRAMES) as f64 - low_lateness
        } else if high_lateness <= 0.0 {
            (high * BLOCK_FRAMES) as f64 - high_lateness
        } else {
            (low as f64 + low_lateness / (low_lateness - high_lateness)) * BLOCK_FRAMES as f64
        };
        position.max(end - MAX_DELAY_SECONDS * self.sample_rate).min(end - MIN_DELAY_FRAMES)
    }

    /// Starts a crossfade to a new head at the retarded time.
    #[cold]
    fn jump_head(&mut self, pool: &PagePool) {
        let old_head = self.head;
        let end_position = self.find_retarded_position(pool, [0, usize::MAX]);
        let max_position = (self.queue.end_frame - BLOCK_FRAMES) as f64 - MIN_DELAY_FRAMES;
        let position = (end_position - old_head.pitch_ratio * BLOCK_FRAMES as f64).min(max_position);
        let is_discarded = self.queue.start_frame > 0 && position < self.queue.start_frame as f64;
        if is_discarded || position < old_head.position - MAX_REPEAT_SECONDS * self.sample_rate {
            self.head.unmute_position = old_head.unmute_position.max(old_head.position);
        }
        self.head.position = position;
        self.crossfade = Some(Crossfade { old_head, progress: 0.0 });
    }

    /// Writes `block`, and sets the pitch ratio that takes the head to the retarded time for `length`.
    fn write_block(&mut self, pool: &mut PagePool, block: &Block, length: PathLength) {
        let old_position = self.crossfade.as_ref().map_or(f64::INFINITY, |crossfade| crossfade.old_head.position);
        let oldest_position = self.head.position.min(old_position) - MAX_REPEAT_SECONDS * self.sample_rate;
        self.queue.discard_before(pool, oldest_position as usize);
        self.queue.push_block(pool, block, self.length.source_metres);
        self.length = PathLength { discontinuous: self.length.discontinuous, ..length };

        let find_end_position = |line: &Self| {
            let frame = line.head.position as usize;
            line.find_retarded_position(pool, [frame, frame + MAX_ADVANCE_FRAMES + BLOCK_FRAMES])
        };
        let mut end_position = find_end_position(self);
        let is_off_position = (end_position - self.head.position).abs()
            > MAX_POSITION_ERROR_SECONDS * self.sample_rate + MAX_ADVANCE_FRAMES as f64;
        if self.crossfade.is_none() && (is_off_position || self.length.discontinuous != length.discontinuous) {
            self.length = length;
            self.jump_head(pool);
            end_position = find_end_position(self);
        }
        self.head.pitch_ratio =
            ((end_position - self.head.position) / BLOCK_FRAMES as f64).clamp(1.0 / MAX_PITCH_RATIO, MAX_PITCH_RATIO);
    }

    /// Delays `block` in place. `length` is the path length at the end of the block.
    #[inline(always)]
    pub fn process<S: Simd>(
        &mut self,
        simd: S,
        pool: &mut PagePool,
        window: &mut Window,
        length: PathLength,
        has_signal: bool,
        block: &mut Block,
    ) {
        self.write_block(pool, block, length);
        if has_signal {
            self.signal_end_frame = self.queue.end_frame;
        }
        let fade_step = (1.0 / (CROSSFADE_SECONDS * self.sample_rate)) as f32;
        *block = self.head.read_block(simd, &self.queue, pool, window, fade_step);
        if let Some(Crossfade { old_head, progress }) = &mut self.crossfade {
            let max_ratio = (self.queue.end_frame as f64 - old_head.position) / BLOCK_FRAMES as f64;
            old_head.pitch_ratio = old_head.pitch_ratio.min(max_ratio);
            let old_block = old_head.read_block(simd, &self.queue, pool, window, fade_step);
            for (sample, old_sample) in block.iter_mut().zip(old_block) {
                *progress = (*progress + fade_step).min(1.0);
                *sample = old_sample + (*sample - old_sample) * *progress;
            }
            if *progress == 1.0 {
                self.crossfade = None;
            }
        }
    }
}

impl ReadHead {
    /// Reads one block and advances. After `unmute_position`, the gain rises by `fade_step` for each input frame.
    #[inline(always)]
    fn read_block<S: Simd>(
        &mut self,
        simd: S,
        queue: &PageQueue,
        pool: &PagePool,
        window: &mut Window,
        fade_step: f32,
    ) -> Block {
        let advance_frames = self.pitch_ratio * BLOCK_FRAMES as f64;
        let whole_position = self.position.floor();
        let frame_count = advance_frames as usize + 2 * SUPPORT_FRAMES + 2;
        queue.copy_frames(pool, whole_position as i64 - SUPPORT_FRAMES as i64, &mut window[..frame_count]);

        // `MAX_ADVANCE_FRAMES` is added to both the index and the delay, which keeps the latter positive for any ratio.
        let start_delay = (MAX_ADVANCE_FRAMES - SUPPORT_FRAMES) as f32 - (self.position - whole_position) as f32;
        let slope = (1.0 - self.pitch_ratio) as f32;
        let mut block = [0.0; BLOCK_FRAMES];
        for (offset, output) in (0..).step_by(VECTOR_FRAMES).zip(block.as_chunks_mut().0) {
            let delays = f32x16::from_fn(simd, |lane| lane as f32).mul_add(slope, start_delay + slope * offset as f32);
            read_delayed(simd, window, MAX_ADVANCE_FRAMES + offset, delays).store_array(output);
        }
        let start_gain = (self.position - self.unmute_position) as f32 * fade_step;
        if start_gain < 1.0 {
            let gain_step = fade_step * self.pitch_ratio as f32;
            for (frame, sample) in block.iter_mut().enumerate() {
                *sample *= (start_gain + gain_step * frame as i32 as f32).clamp(0.0, 1.0);
            }
        }
        self.position += advance_frames;
        block
    }
}
