//! Fixed delays with feedback: the comb and all-pass filters of a Schroeder reverberator.

use fearless_simd::prelude::*;
use hearken_core::dsp::simd::Lanes;

use crate::graph::{LaneUnit, UnitIo, VoiceDelayLine};

/// The magnitude of the feedback stays under 1, so that every tail decays.
const MAX_FEEDBACK: f32 = 0.999;
/// Adding and then subtracting this offset rounds much smaller values to zero.
pub const ANTI_DENORMAL_OFFSET: f32 = 1e-18;

/// Rounds `sample` to zero before it can become a denormal number, which is slow.
#[inline(always)]
pub fn flush_denormal(sample: f32) -> f32 {
    sample + ANTI_DENORMAL_OFFSET - ANTI_DENORMAL_OFFSET
}

/// Calls `process` with each contiguous chunk of the line's samples, and with the part of the ring buffer that was
/// written one delay earlier. Starts at the ring index `position`, and returns the next position.
#[inline(always)]
fn process_in_chunks(line: VoiceDelayLine<'_>, position: f32, mut process: impl FnMut(&mut [f32], &mut [f32])) -> f32 {
    let delay_frames = line.delay_frames();
    let mut position = position as usize % delay_frames;
    let mut remaining = line.samples;
    while !remaining.is_empty() {
        let (chunk, rest) = remaining.split_at_mut(remaining.len().min(delay_frames - position));
        let end = position + chunk.len();
        process(chunk, &mut line.ring[position..end]);
        position = if end == delay_frames { 0 } else { end };
        remaining = rest;
    }
    position as f32
}

/// A feedback comb filter with a one-pole low-pass in its loop.
pub struct Comb;

impl LaneUnit for Comb {
    /// The ring index, and the state of the low-pass.
    const STATE_COUNT: usize = 2;

    #[inline(always)]
    fn run<S: Simd, V: Lanes<S>>(mut io: UnitIo<'_, S, V>) {
        let feedbacks = io.float(2).clamped(-MAX_FEEDBACK, MAX_FEEDBACK);
        let dampings = io.float(3).clamped(0.0, 0.99);
        let mut positions = io.state(0);
        let mut low_pass_states = io.state(1);
        io.for_each_delay_line(
            #[inline(always)]
            |line| {
                let lane = line.lane;
                let feedback = feedbacks[lane];
                let damping = dampings[lane];
                let mut low_pass = low_pass_states[lane];
                positions[lane] = process_in_chunks(
                    line,
                    positions[lane],
                    #[inline(always)]
                    |samples, ring| {
                        for (sample, delayed) in samples.iter_mut().zip(ring) {
                            low_pass = low_pass * damping + *delayed * (1.0 - damping);
                            *sample = std::mem::replace(delayed, flush_denormal(*sample + low_pass * feedback));
                        }
                    },
                );
                low_pass_states[lane] = low_pass;
            },
        );
        io.set_state(0, positions);
        io.set_state(1, low_pass_states.flushed());
    }
}

/// With `w[n] = x[n] + g * w[n - D]`, the output is `w[n - D] - g * w[n]` for Schroeder's all-pass, and
/// `w[n - D] - x[n]` for Freeverb's approximation.
pub struct Diffuser<const IS_ALL_PASS: bool>;

impl<const IS_ALL_PASS: bool> LaneUnit for Diffuser<IS_ALL_PASS> {
    /// The ring index.
    const STATE_COUNT: usize = 1;

    #[inline(always)]
    fn run<S: Simd, V: Lanes<S>>(mut io: UnitIo<'_, S, V>) {
        let feedbacks = io.float(2).clamped(-MAX_FEEDBACK, MAX_FEEDBACK);
        let mut positions = io.state(0);
        io.for_each_delay_line(
            #[inline(always)]
            |line| {
                let lane = line.lane;
                let feedback = feedbacks[lane];
                positions[lane] = process_in_chunks(
                    line,
                    positions[lane],
                    #[inline(always)]
                    |samples, ring| {
                        for (sample, delayed) in samples.iter_mut().zip(ring) {
                            let loop_input = flush_denormal(*sample + *delayed * feedback);
                            *sample = *delayed - if IS_ALL_PASS { loop_input * feedback } else { *sample };
                            *delayed = loop_input;
                        }
                    },
                );
            },
        );
        io.set_state(0, positions);
    }
}
