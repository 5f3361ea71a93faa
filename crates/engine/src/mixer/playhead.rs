//! The playback position of one clip voice.
//!
//! Clips are vectorized along time, since gathering across voices gains little.

use std::ops::Range;
use std::sync::Arc;

use fearless_simd::Level;
use hearken_core::clip::{Clip, LoopDirection};
use hearken_core::dispatch;
use hearken_core::dsp::resampler::{FilterScratch, MAX_FILTER_SPAN, Resampler};
use hearken_core::dsp::signal::{Block, Ramp, Signal};
use hearken_core::time::BLOCK_FRAMES;

use super::clip_loop::{ClipLoop, FrameRun};
use super::clip_reader::{FIXED_ONE, FRACTION_BITS, Interpolation, ResampleBatch, ResampleParams};
use super::source::{ClipPlayer, TakeOrder};
use super::voices::VoiceId;
use crate::streams::{PAGE_FRAMES, StreamCache};

/// The maximum number of clip frames per output frame.
const MAX_STEP_FRAMES: usize = 256;
/// A stream that starts beyond its preloaded head waits this many blocks for its first page, and then advances in
/// silence.
const START_TIMEOUT_BLOCKS: u32 = 400;
const PREFETCH_INTERVAL_BLOCKS: u32 = 16;
/// Bounds the prefetch loop, which would otherwise traverse a short loop range thousands of times.
const MAX_PREFETCH_ITERATIONS: usize = 32;

/// The resampler, scratch buffers and stream cache that all playheads share.
pub struct PlaybackContext {
    pub resampler: Resampler,
    pub filter_scratch: Box<FilterScratch>,
    pub stream_cache: Option<Box<StreamCache>>,
    /// The input frames for one output block.
    window: Vec<f32>,
    /// The number of times that a stream has become silent because a page was not loaded.
    pub starvation_count: u64,
}

impl Default for PlaybackContext {
    fn default() -> Self {
        Self {
            resampler: Resampler::default(),
            filter_scratch: Box::default(),
            stream_cache: None,
            window: vec![0.0; BLOCK_FRAMES * MAX_STEP_FRAMES + 2 * MAX_FILTER_SPAN],
            starvation_count: 0,
        }
    }
}

/// A clip with its loop unrolled, and with silence before its start and after its end.
struct LoopedClip<'a> {
    clip: &'a Arc<Clip>,
    /// The loop that repeats next, and the frame from which it does.
    upcoming_loop: Option<(ClipLoop, i64)>,
    /// The loop that repeats before its start frame. Those frames hold its backward pass and the resampler's history.
    completed_loop: Option<ClipLoop>,
}

impl LoopedClip<'_> {
    /// Returns the run of clip frames that starts at an unrolled `frame`.
    fn locate_run(&self, frame: i64) -> FrameRun {
        match (&self.completed_loop, &self.upcoming_loop) {
            (Some(clip_loop), _) if frame < clip_loop.frames.start => clip_loop.locate_run(frame),
            (_, Some((clip_loop, wrap_frame))) if frame >= *wrap_frame => clip_loop.locate_run(frame),
            _ if frame < 0 => FrameRun::new_forward(frame..0),
            (_, Some((_, wrap_frame))) => FrameRun::new_forward(frame..*wrap_frame),
            _ => FrameRun::new_forward(frame..i64::MAX / 2),
        }
    }

    /// Whether these unrolled frames map to the same clip frames.
    #[inline(always)]
    fn is_contiguous(&self, frames: Range<i64>) -> bool {
        self.completed_loop.as_ref().is_none_or(|clip_loop| frames.start >= clip_loop.frames.start)
            && self.upcoming_loop.as_ref().is_none_or(|(_, wrap_frame)| frames.end <= *wrap_frame)
    }

    /// Fills `output` from `frame` of one channel. Returns `false` if a streamed page is not loaded.
    fn copy_frames(
        &self,
        stream_cache: &mut Option<Box<StreamCache>>,
        channel: usize,
        mut frame: i64,
        mut output: &mut [f32],
    ) -> bool {
        while !output.is_empty() {
            let run = self.locate_run(frame);
            let mut count = run.length.min(output.len() as i64) as usize;
            if (0..self.clip.frame_count() as i64).contains(&run.first_frame) {
                let mut start = run.first_frame as usize;
                if run.is_backward {
                    count = count.min(start % PAGE_FRAMES + 1);
                    start -= count - 1;
                }
                let resident = self.clip.channels()[channel].get(start..).filter(|samples| !samples.is_empty());
                let Some(samples) = resident.or_else(|| stream_cache.as_mut()?.get_samples(self.clip, channel, start))
                else {
                    return false;
                };
                count = count.min(samples.len());
                output[..count].copy_from_slice(&samples[..count]);
                if run.is_backward {
                    output[..count].reverse();
                }
            } else {
                output[..count].fill(0.0);
            }
            frame += count as i64;
            output = &mut output[count..];
        }
        true
    }

    /// Requests the pages that follow `frame`: three for each unit of `step_frames`, from 3 to 24 pages.
    fn prefetch_pages(&self, stream_cache: &mut StreamCache, mut frame: i64, step_frames: f64) {
        let streamed_frames = self.clip.channels()[0].len() as i64..self.clip.frame_count() as i64;
        let start = frame;
        let end = frame + (3.0 * step_frames.clamp(1.0, 8.0)) as i64 * PAGE_FRAMES as i64;
        for _ in 0..MAX_PREFETCH_ITERATIONS {
            let run = self.locate_run(frame);
            if frame < end && streamed_frames.contains(&run.first_frame) {
                let lead_blocks = (frame - start) as f64 / (step_frames * BLOCK_FRAMES as f64);
                stream_cache.request_page(self.clip, run.first_frame as usize, lead_blocks as u32);
            }
            let page_offset = run.first_frame.rem_euclid(PAGE_FRAMES as i64);
            frame += run.length.min(if run.is_backward { page_offset + 1 } else { PAGE_FRAMES as i64 - page_offset });
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum PlaybackState {
    /// No block has been played yet.
    Starting,
    Playing,
    /// The previous block was silent because a streamed page was missing.
    Starved,
}

/// A voice's position in its clip.
///
/// In the methods, `speed` is in seconds of the clip per output frame, and a `step` is the same quantity in fixed-point
/// clip frames.
pub struct Playhead {
    take: usize,
    /// In fixed-point clip frames. It is negative while the voice waits for its leader, and can be in a backward pass.
    position: i64,
    /// The frame of this block on which the voice starts.
    start_offset: usize,
    /// The loop that the position most recently wrapped around.
    completed_loop: Option<ClipLoop>,
    /// The number of blocks that [`Self::render_block`] has processed.
    block_count: u32,
    pan_gains: Option<[f32; 2]>,
    state: PlaybackState,
    /// Whether the voice plays to the end of the clip although its source loops.
    pub is_leaving_loop: bool,
    /// The voice at whose end this voice starts.
    pub leader: Option<VoiceId>,
    /// The loop iterations that have not been added to the source's count yet.
    pub new_loop_count: u64,
    /// The pitch ratio of the note, relative to middle C.
    pub note_ratio: f64,
}

impl Playhead {
    /// Selects the next take of `clips`.
    pub fn new(clips: &mut ClipPlayer, start_offset: usize) -> Self {
        let take = match clips.take_order {
            TakeOrder::Sequential => clips.last_take.map_or(0, |last| (last + 1) % clips.takes.len()),
            TakeOrder::Random => clips.rng.other_than(clips.takes.len(), clips.last_take),
        };
        clips.last_take = Some(take);
        Self {
            take,
            position: seconds_to_frame(&clips.takes[take], clips.start_seconds) * FIXED_ONE,
            start_offset,
            completed_loop: None,
            block_count: 0,
            pan_gains: clips.pan_gains,
            state: PlaybackState::Starting,
            is_leaving_loop: false,
            leader: None,
            new_loop_count: 0,
            note_ratio: 1.0,
        }
    }

    /// Moves to the position of `old`, which plays an earlier version of the same source.
    pub fn migrate_from(&mut self, clips: &ClipPlayer, old: &Self, old_clips: &ClipPlayer) {
        let old_clip = &old_clips.takes[old.take];
        // A file that is added to a pattern moves the later takes.
        let unchanged_take = clips.takes.iter().position(|clip| Arc::ptr_eq(clip, old_clip));
        self.take = unchanged_take.unwrap_or(old.take.min(clips.takes.len() - 1));
        self.pan_gains = old.pan_gains;
        let has_passed_loop = old_clips.is_looping && old.get_looped_clip(old_clips).upcoming_loop.is_none();
        self.is_leaving_loop = old.is_leaving_loop || has_passed_loop;
        if unchanged_take.is_some() {
            self.position = old.position;
            self.completed_loop = old.completed_loop.clone();
        } else {
            let clip = &clips.takes[self.take];
            let position = old.position as f64 * f64::from(clip.sample_rate()) / f64::from(old_clip.sample_rate());
            self.position = (position as i64).clamp(0, clip.frame_count() as i64 * FIXED_ONE);
        }
    }

    /// Moves to the start of the loop if a reload has moved the loop's end before the position.
    pub fn return_to_loop(&mut self, clips: &ClipPlayer) {
        if !clips.is_looping || self.is_leaving_loop || self.get_looped_clip(clips).upcoming_loop.is_some() {
            return;
        }
        let position = std::mem::take(&mut self.position);
        let clip_loop = self.get_looped_clip(clips).upcoming_loop;
        self.position = clip_loop.map_or(position, |(clip_loop, _)| clip_loop.frames.start * FIXED_ONE);
    }

    pub fn copy_pan(&mut self, clips: &ClipPlayer) {
        self.pan_gains = clips.pan_gains;
    }

    /// Returns the number of output frames from the start of this block to the end of the clip.
    pub fn get_remaining_frames(&self, clips: &ClipPlayer, speed: f64) -> f64 {
        let clip = &clips.takes[self.take];
        let remaining = clip.frame_count() as i64 * FIXED_ONE - self.position;
        remaining as f64 / compute_step(clip, speed) as f64 + self.start_offset as f64
    }

    /// Positions the clip to start `leader_frames` after the start of this block, or at once if that is `None` because
    /// the leader was stopped early.
    pub fn align_to_leader(&mut self, clips: &ClipPlayer, speed: f64, leader_frames: Option<f64>) {
        let step = compute_step(&clips.takes[self.take], speed) as f64;
        self.position = match leader_frames {
            // The lower bound leaves headroom in an `i64` for later arithmetic.
            Some(frames) => ((self.start_offset as f64 - frames) * step).round().max(-4e18) as i64,
            None => 0,
        };
        // From the leader's last block on, the resampler windows of the two voices overlap, and both run independently.
        if leader_frames.is_none_or(|frames| frames < BLOCK_FRAMES as f64) {
            self.leader = None;
        }
    }

    #[inline(always)]
    fn get_looped_clip<'a>(&self, clips: &'a ClipPlayer) -> LoopedClip<'a> {
        let clip = &clips.takes[self.take];
        let (frames, direction) = match (clips.loop_seconds, &clip.loop_range) {
            (Some([start, end]), _) => {
                (seconds_to_frame(clip, start)..seconds_to_frame(clip, end), LoopDirection::Forward)
            }
            (None, Some(range)) => (range.start as i64..range.end as i64, clip.loop_direction),
            (None, None) => (0..clip.frame_count() as i64, LoopDirection::Forward),
        };
        let frame = self.position >> FRACTION_BITS;
        let will_loop = clips.is_looping && !self.is_leaving_loop && !frames.is_empty() && frame < frames.end;
        let clip_loop = ClipLoop { frames, direction };
        let is_repeating = frame < clip_loop.frames.start && self.completed_loop.as_ref() == Some(&clip_loop);
        let wrap_frame = if is_repeating { clip_loop.get_iteration_end() } else { clip_loop.frames.end };
        let upcoming_loop = will_loop.then_some((clip_loop, wrap_frame));
        LoopedClip { clip, upcoming_loop, completed_loop: self.completed_loop.clone() }
    }

    /// The fast path: adds this block to `batch` and advances. Returns `None` and changes nothing if the voice starts,
    /// ends or loops in this block, or is streamed.
    #[inline(always)]
    pub fn try_batch_block<'a>(
        &mut self,
        clips: &'a ClipPlayer,
        speed: f64,
        gain: f32,
        resampler: &Resampler,
        batch: &mut ResampleBatch<'a>,
    ) -> Option<()> {
        let looped_clip = self.get_looped_clip(clips);
        let clip = looped_clip.clip;
        let step = compute_step(clip, speed);
        let (params, first_frame, frame_count) =
            ResampleParams::new(self.position, step, clips.interpolation, resampler);
        if self.state == PlaybackState::Starting
            || clip.stream.is_some()
            || !looped_clip.is_contiguous(first_frame..first_frame + frame_count as i64 + 1)
        {
            return None;
        }
        let get_window = |samples: &'a Vec<f32>| samples.get(first_frame as usize..)?.get(..=frame_count);
        let [left_pan, right_pan] = self.pan_gains.unwrap_or([1.0; 2]);
        match clip.channels() {
            [mono] => batch.push(params, get_window(mono)?, [left_pan * gain, right_pan * gain]),
            channels => {
                let left_window = get_window(channels.first()?)?;
                let right_window = get_window(channels.last()?)?;
                batch.push(params, left_window, [left_pan * gain, 0.0]);
                batch.push(params, right_window, [0.0, right_pan * gain]);
            }
        }
        self.position += step * BLOCK_FRAMES as i64;
        Some(())
    }

    /// Keeps the next pages of a paused stream in the cache, so that it resumes with no underrun.
    #[inline(never)]
    pub fn retain_pages(&self, clips: &ClipPlayer, speed: f64, context: &mut PlaybackContext) {
        if let Some(stream_cache) = &mut context.stream_cache
            && stream_cache.get_current_block().is_multiple_of(PREFETCH_INTERVAL_BLOCKS.into())
            && clips.takes[self.take].stream.is_some()
        {
            let looped_clip = self.get_looped_clip(clips);
            let step_frames = compute_step(looped_clip.clip, speed) as f64 / FIXED_ONE as f64;
            // The resampler also reads the frames just before the position.
            let first_frame = (self.position >> FRACTION_BITS) - MAX_FILTER_SPAN as i64;
            looped_clip.prefetch_pages(stream_cache, first_frame, step_frames);
        }
    }

    /// Advances by one block, and returns whether the voice continues. `output` is the voice's gain and the signal to
    /// add the block to, or `None` for a virtual voice.
    #[inline(never)]
    pub fn render_block(
        &mut self,
        simd_level: Level,
        clips: &ClipPlayer,
        speed: f64,
        context: &mut PlaybackContext,
        output: Option<(&Ramp, &mut Signal)>,
    ) -> bool {
        let looped_clip = self.get_looped_clip(clips);
        let clip = looped_clip.clip;
        let step = compute_step(clip, speed);
        let step_frames = || step as f64 / FIXED_ONE as f64;
        if clip.stream.is_some()
            && self.block_count.is_multiple_of(PREFETCH_INTERVAL_BLOCKS)
            && let Some(stream_cache) = &mut context.stream_cache
        {
            looped_clip.prefetch_pages(stream_cache, self.position >> FRACTION_BITS, step_frames());
        }
        self.block_count = self.block_count.wrapping_add(1);

        let has_samples = output
            .is_none_or(|output| self.mix_block(simd_level, &looped_clip, step, clips.interpolation, context, output));
        let start_offset = std::mem::take(&mut self.start_offset);
        match self.state {
            _ if has_samples => self.state = PlaybackState::Playing,
            PlaybackState::Starting if self.block_count < START_TIMEOUT_BLOCKS => return true,
            PlaybackState::Starting | PlaybackState::Playing => {
                context.starvation_count += 1;
                self.state = PlaybackState::Starved;
            }
            PlaybackState::Starved => {}
        }

        self.advance_position(step * (BLOCK_FRAMES - start_offset) as i64, looped_clip.upcoming_loop);
        let frame_count = clip.frame_count() as i64;
        if self.position < frame_count * FIXED_ONE {
            return true;
        }
        // The resampler's output continues until the last frame has left its history.
        let history_frames =
            if step == FIXED_ONE { 0 } else { context.resampler.select_filter(step_frames()).history_frames as i64 };
        self.position < (frame_count + history_frames) * FIXED_ONE
    }

    /// Adds `distance` to the position, and wraps that around `upcoming_loop`.
    #[inline]
    fn advance_position(&mut self, distance: i64, upcoming_loop: Option<(ClipLoop, i64)>) {
        self.position += distance;
        if let Some((clip_loop, wrap_frame)) = upcoming_loop
            && self.position >= wrap_frame * FIXED_ONE
        {
            let period = clip_loop.get_period() * FIXED_ONE;
            let overshoot = self.position - wrap_frame * FIXED_ONE;
            self.new_loop_count = (overshoot / period + 1) as u64;
            self.position = clip_loop.get_iteration_end() * FIXED_ONE - period + overshoot % period;
            self.completed_loop = Some(clip_loop);
        }
    }

    /// Advances a virtual voice by `frame_count` output frames.
    pub fn skip_frames(&mut self, clips: &ClipPlayer, speed: f64, frame_count: u64) {
        let looped_clip = self.get_looped_clip(clips);
        self.advance_position(compute_step(looped_clip.clip, speed) * frame_count as i64, looped_clip.upcoming_loop);
    }

    pub fn is_streamed(&self, clips: &ClipPlayer) -> bool {
        clips.takes[self.take].stream.is_some()
    }

    /// Resamples one block and adds it to `signal`. Returns `false` if a streamed page is not loaded.
    fn mix_block(
        &self,
        simd_level: Level,
        looped_clip: &LoopedClip<'_>,
        step: i64,
        interpolation: Interpolation,
        context: &mut PlaybackContext,
        (gain, signal): (&Ramp, &mut Signal),
    ) -> bool {
        let PlaybackContext { resampler, filter_scratch, stream_cache, window, .. } = context;
        let (params, first_frame, frame_count) = ResampleParams::new(self.position, step, interpolation, resampler);
        let channel_count = looped_clip.clip.channels().len();
        let was_starved = self.state == PlaybackState::Starved;
        for channel in 0..channel_count {
            if !looped_clip.copy_frames(stream_cache, channel, first_frame, &mut window[..frame_count]) {
                return false;
            }
            dispatch!(simd_level, simd => {
                let mut block = params.resample_block(simd, &window[..frame_count], resampler, filter_scratch);
                if self.start_offset > 0 || was_starved {
                    block = delay_and_fade_in(block, self.start_offset, was_starved);
                }
                match self.pan_gains {
                    None => signal.add(channel, channel_count, 0, &block, &gain.gain()),
                    Some(pan_gains) => {
                        let destinations = if channel_count == 1 { 0..2 } else { channel..channel + 1 };
                        for destination in destinations {
                            signal.add(destination, 2, 0, &block, &gain.scaled_gain(pan_gains[destination]));
                        }
                    }
                }
            });
        }
        true
    }
}

/// Delays `block` by `offset` frames, and with `fades_in` applies a linear fade over the block.
#[cold]
fn delay_and_fade_in(block: Block, offset: usize, fades_in: bool) -> Block {
    let get_gain = |frame: usize| if fades_in { frame as f32 / BLOCK_FRAMES as f32 } else { 1.0 };
    std::array::from_fn(|frame| frame.checked_sub(offset).map_or(0.0, |index| block[index] * get_gain(frame)))
}

fn seconds_to_frame(clip: &Clip, seconds: f64) -> i64 {
    ((seconds * f64::from(clip.sample_rate())).round() as i64).min(clip.frame_count() as i64)
}

#[inline(always)]
fn compute_step(clip: &Clip, speed: f64) -> i64 {
    ((speed * f64::from(clip.sample_rate())).min(MAX_STEP_FRAMES as f64) * FIXED_ONE as f64 + 0.5) as i64
}
