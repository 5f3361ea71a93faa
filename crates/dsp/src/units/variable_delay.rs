//! A delay line whose length can be fractional and modulated.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;
use hearken_core::dsp::cubic::read_delayed;
use hearken_core::dsp::gather::VECTOR_FRAMES;
use hearken_core::dsp::simd::Lanes;

use super::delays::flush_denormal;
use super::ring_buffer;
use crate::graph::{LaneUnit, UnitIo, VoiceDelayLine, seconds_to_frames};

/// Replaces the samples of `line` with the delayed signal. `position` is the ring index of the span's first frame.
///
/// `delay_seconds` applies if the line has no `delay_times`. `min_delay_frames` is the shortest integer delay whose
/// samples have already been written.
#[inline(always)]
fn read_line<S: Simd>(
    simd: S,
    line: VoiceDelayLine<'_>,
    position: usize,
    delay_seconds: f32,
    sample_rate: f32,
    min_delay_frames: f32,
) {
    let max_delay_frames = line.delay_frames() as f32 + 1.0;
    let constant_delay = seconds_to_frames(delay_seconds, sample_rate);
    if line.delay_times.is_none() && constant_delay.fract() == 0.0 {
        let delay_frames = constant_delay.max(min_delay_frames).min(max_delay_frames) as usize;
        return ring_buffer::read_samples(line.ring, position, delay_frames, line.samples);
    }
    for (offset, samples) in (0..).step_by(VECTOR_FRAMES).zip(line.samples.chunks_mut(VECTOR_FRAMES)) {
        let delays = match line.delay_times.map(|times| &times[offset..]) {
            Some(times) if let Some(chunk) = times.first_chunk() => f32x16::load_array(simd, *chunk) * sample_rate,
            Some(times) => f32x16::from_fn(simd, |index| times[index.min(times.len() - 1)]) * sample_rate,
            None => f32x16::splat(simd, constant_delay),
        };
        // Cubic interpolation between two frames also reads the frame after them.
        let delays = delays.clamped(min_delay_frames + 1.0, max_delay_frames);
        let delayed = read_delayed(simd, line.ring, position + offset, delays);
        match samples.first_chunk_mut() {
            Some(chunk) => delayed.store_array(chunk),
            None => samples.copy_from_slice(&delayed.to_array()[..samples.len()]),
        }
    }
}

/// A delay that closes a feedback loop runs as two stages with one ring buffer: one only reads and one only writes.
pub struct Delay<const WRITES: bool, const READS: bool>;

impl<const WRITES: bool, const READS: bool> LaneUnit for Delay<WRITES, READS> {
    /// The ring index.
    const STATE_COUNT: usize = 1;

    #[inline(always)]
    fn run<S: Simd, V: Lanes<S>>(mut io: UnitIo<'_, S, V>) {
        let UnitIo { simd, sample_rate, .. } = io;
        let delay_seconds = io.float(1);
        let mut positions = io.state(0);
        io.for_each_delay_line(
            #[inline(always)]
            |line| {
                let lane = line.lane;
                let position = positions[lane] as usize % line.ring.len();
                positions[lane] = ((position + line.samples.len()) % line.ring.len()) as f32;
                if WRITES {
                    // An unstable loop stays finite, and a decaying loop reaches exactly 0.
                    for sample in &mut *line.samples {
                        *sample = flush_denormal(sample.clamp(-1e4, 1e4));
                    }
                    ring_buffer::write_samples(line.ring, position, line.samples);
                }
                if READS {
                    read_line(simd, line, position, delay_seconds[lane], sample_rate, if WRITES { 0.0 } else { 1.0 });
                }
            },
        );
        io.set_state(0, positions);
    }
}
