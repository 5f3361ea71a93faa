//! A plucked string: a delay of one period with a loss filter (Karplus and Strong 1983; Jaffe and Smith 1983).
//!
//! The ring buffer is written in passes from its start. A pass begins with a copy of the last [`OVERLAP_FRAMES`] of the
//! previous pass, and ends early if another block would not fit. No block's reads or writes ever wrap.

use std::f32::consts::TAU;

use fearless_simd::f32x16;
use fearless_simd::prelude::*;
use hearken_core::dsp::cubic::lagrange_weights;
use hearken_core::dsp::simd::{LANES, Lanes};
use hearken_core::time::BLOCK_FRAMES;

use super::LOG2_60_DB;
use super::delays::ANTI_DENORMAL_OFFSET;
use crate::graph::{DELAY_MARGIN_FRAMES, LaneUnit, UnitIo, VoiceDelayLine};

/// The loop filter is a four-tap fractional delay, convolved with the two taps of the loss filter.
const TAP_COUNT: usize = 5;
const OVERLAP_FRAMES: usize = BLOCK_FRAMES + LANES;

/// The state index of the number of frames that have been written in this pass, after the overlap.
const STATE_POSITION: usize = 0;
/// The state index of the number of frames by which the previous pass ended early.
const STATE_UNUSED_TAIL: usize = 1;
/// The first state index of the frequency, decay and damping that the loop filter was designed for.
const STATE_PARAMETERS: usize = 2;
/// The state index of the delay of the newest tap, in frames.
const STATE_MIN_DELAY: usize = 5;
/// The first state index of the taps, which start with the oldest.
const STATE_TAPS: usize = 6;

pub struct Waveguide;

/// Returns the integer delay of the newest tap, and the taps from the oldest to the newest.
///
/// The loss filter `(1 - s) + s / z` has the power gain `1 - s * (1 - s) * q`, with `q = 4 * sin^2(ω / 2)`. A high note
/// passes the filter so often that the filter alone could exceed the requested decay. For the loop gain `G`, `s` is
/// therefore limited to the smaller root of `s * (1 - s) = (1 - G^2) / q`. A flat gain supplies the remaining loss.
#[inline(always)]
fn design_loop_filter<S: Simd, V: Lanes<S>>(io: &UnitIo<'_, S, V>) -> (V, [V; TAP_COUNT]) {
    let max_period = (io.float(4) * io.sample_rate).max(4.0);
    let period = (io.splat(io.sample_rate) / io.float(1)).clamped(4.0, f32::MAX).min(max_period);
    let loop_gain = (period * -LOG2_60_DB / (io.float(2) * io.sample_rate).clamped(1.0, 1e9)).exp2();
    let half_sine = period.recip().sin_pi();
    let q = half_sine * half_sine * 4.0;
    let max_product = ((-loop_gain * loop_gain + 1.0) / q).min(0.25);
    let s = (io.float(3).clamped(0.0, 1.0) * 0.5).min(-(-max_product + 0.25).sqrt() + 0.5);
    let product = s * (-s + 1.0);
    let flat_gain = (loop_gain / (-product).mul_add(q, 1.0).sqrt()).min(0.9999);
    // The loss filter's phase delay at the fundamental is `s - s * (1 - s) * (1 - 2s) * ω^2 / 6`, to second order.
    let omega = io.splat(TAU) / period;
    let delay = period - (s - product * (s * -2.0 + 1.0) * omega * omega / 6.0);
    let integer_delay = delay.floor();
    let weights = lagrange_weights(delay - integer_delay);
    let older_gain = flat_gain * s;
    let newer_gain = flat_gain * (-s + 1.0);
    let taps = [
        weights[0] * older_gain,
        weights[1].mul_add(older_gain, weights[0] * newer_gain),
        weights[2].mul_add(older_gain, weights[1] * newer_gain),
        weights[3].mul_add(older_gain, weights[2] * newer_gain),
        weights[3] * newer_gain,
    ];
    (integer_delay - 1.0, taps)
}

/// Redesigns the loop filters if the parameters of any lane have changed.
#[inline(always)]
fn update_loop_filter<S: Simd, V: Lanes<S>>(io: &UnitIo<'_, S, V>) {
    let mut is_current = io.state(STATE_MIN_DELAY).simd_gt(0.0);
    for index in 0..3 {
        is_current &= io.float(1 + index).simd_eq(io.state(STATE_PARAMETERS + index));
        io.set_state(STATE_PARAMETERS + index, io.float(1 + index));
    }
    if !is_current.all_true() {
        let (min_delay, taps) = design_loop_filter(io);
        io.set_state(STATE_MIN_DELAY, min_delay);
        for (index, tap) in taps.into_iter().enumerate() {
            io.set_state(STATE_TAPS + index, tap);
        }
    }
}

/// Returns sixteen frames of `input` plus the filtered `history`, which starts at the oldest tap of the first frame.
#[inline(always)]
fn compute_frames<S: Simd>(simd: S, input: &[f32; LANES], history: &[f32], taps: &[f32; TAP_COUNT]) -> f32x16<S> {
    let get_window = |tap: usize| &history[tap..tap + LANES];
    // Two partial sums shorten the dependency chain from one chunk of a short string to the next.
    let first_sum = f32x16::from_slice(simd, get_window(0)).mul_add(taps[0], f32x16::load_array(simd, *input));
    let second_sum = f32x16::from_slice(simd, get_window(2)).mul_add(taps[2], ANTI_DENORMAL_OFFSET);
    let first_sum = f32x16::from_slice(simd, get_window(1)).mul_add(taps[1], first_sum);
    let second_sum = f32x16::from_slice(simd, get_window(3)).mul_add(taps[3], second_sum);
    f32x16::from_slice(simd, get_window(4)).mul_add(taps[4], first_sum) + second_sum - ANTI_DENORMAL_OFFSET
}

/// Renders one span of one string. `read_index` is the ring index of the oldest tap of the first frame.
#[inline(always)]
fn render_string<S: Simd>(
    simd: S,
    VoiceDelayLine { ring, samples, .. }: VoiceDelayLine<'_>,
    read_index: usize,
    write_index: usize,
    min_delay: usize,
    taps: [f32; TAP_COUNT],
) {
    if min_delay >= LANES && read_index.max(write_index) + BLOCK_FRAMES + TAP_COUNT <= ring.len() {
        for (offset, chunk) in (0..BLOCK_FRAMES).step_by(LANES).zip(samples.as_chunks_mut().0) {
            let history = &ring[read_index + offset..read_index + offset + LANES + TAP_COUNT - 1];
            let output = compute_frames(simd, chunk, history, &taps);
            output.store_slice(&mut ring[write_index + offset..write_index + offset + LANES]);
            output.store_array(chunk);
        }
        return;
    }
    // A chunk is no longer than the delay, so that none of its frames depends on another.
    let chunk_frames = min_delay.clamp(1, LANES);
    for (offset, chunk) in (0..).step_by(chunk_frames).zip(samples.chunks_mut(chunk_frames)) {
        let mut input = [0.0; LANES];
        input[..chunk.len()].copy_from_slice(chunk);
        let history = &ring[read_index + offset..][..LANES + TAP_COUNT - 1];
        let output = compute_frames(simd, &input, history, &taps).to_array();
        ring[write_index + offset..][..LANES].copy_from_slice(&output);
        chunk.copy_from_slice(&output[..chunk.len()]);
    }
}

impl LaneUnit for Waveguide {
    const STATE_COUNT: usize = STATE_TAPS + TAP_COUNT;

    #[inline(always)]
    fn run<S: Simd, V: Lanes<S>>(mut io: UnitIo<'_, S, V>) {
        update_loop_filter(&io);
        let simd = io.simd;
        let Some(state) = io.state_cells().first_chunk::<{ Self::STATE_COUNT }>() else { return };
        // Each store writes sixteen frames, even if fewer are valid.
        let usable_length = (io.ring_length() - LANES) as f32;
        let overlap = OVERLAP_FRAMES as f32;
        let min_delays = io.state(STATE_MIN_DELAY).clamped(1.0, (io.ring_length() - DELAY_MARGIN_FRAMES) as f32);
        let end_indices = io.state(STATE_POSITION) + overlap;
        let starts_pass = end_indices.simd_gt(usable_length - BLOCK_FRAMES as f32);
        let write_indices = starts_pass.select(io.splat(overlap), end_indices);
        let unused_tails = starts_pass.select(-end_indices + usable_length, io.state(STATE_UNUSED_TAIL));
        // A negative index refers to the previous pass.
        let read_indices = write_indices - min_delays - (TAP_COUNT - 1) as f32;
        let read_indices =
            read_indices.simd_lt(0.0).select(read_indices + (usable_length - overlap) - unused_tails, read_indices);
        io.set_state(STATE_POSITION, write_indices + (io.frame_count() as f32 - overlap));
        io.set_state(STATE_UNUSED_TAIL, unused_tails);
        let read_indices = read_indices.truncated();
        let write_indices = write_indices.truncated();
        let min_delays = min_delays.truncated();
        let end_indices = end_indices.truncated();
        io.for_each_padded_delay_line(
            LANES,
            #[inline(always)]
            |line| {
                let lane = line.lane;
                let read_index = read_indices[lane] as u32 as usize;
                let write_index = write_indices[lane] as u32 as usize;
                let min_delay = min_delays[lane] as u32 as usize;
                let end_index = end_indices[lane] as u32 as usize;
                if end_index != write_index {
                    let mut tail = [0.0; OVERLAP_FRAMES];
                    tail.copy_from_slice(&line.ring[end_index - OVERLAP_FRAMES..end_index]);
                    line.ring[..OVERLAP_FRAMES].copy_from_slice(&tail);
                }
                let taps = std::array::from_fn(|index| state[STATE_TAPS + index].lane(lane).get());
                render_string(simd, line, read_index, write_index, min_delay, taps);
            },
        );
    }
}
