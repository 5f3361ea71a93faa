//! Resamples one block of a clip, and sums the clip voices that feed one channel.

use arrayvec::ArrayVec;
use fearless_simd::f32x16;
use fearless_simd::prelude::*;
use hearken_core::dsp::resampler::{Filter, FilterScratch, Resampler};
use hearken_core::dsp::signal::{Block, Gain, Signal};
use hearken_core::dsp::simd::LANES;
use hearken_core::dsp::{cubic, gather};
use hearken_core::time::BLOCK_FRAMES;

/// Positions and steps are fixed-point frame counts with this many fraction bits, so they do not drift.
pub const FRACTION_BITS: u32 = 32;
/// One frame in fixed point.
pub const FIXED_ONE: i64 = 1 << FRACTION_BITS;
const VECTORS_PER_BLOCK: usize = BLOCK_FRAMES / LANES;
const BATCH_CAPACITY: usize = 32;

/// The resampling quality that a source has selected.
#[derive(Clone, Copy, PartialEq)]
pub enum Interpolation {
    Sinc,
    Cubic,
}

#[derive(Clone, Copy)]
enum Method {
    /// The output frames coincide with clip frames.
    Copy,
    Cubic,
    Sinc,
}

/// How to compute one output block from a window of a clip.
#[derive(Clone, Copy)]
pub struct ResampleParams {
    method: Method,
    /// The fraction bits of the first output frame's position.
    phase: u32,
    step: u64,
}

impl ResampleParams {
    /// Returns the parameters, the first clip frame of the window, and the window's length in frames.
    #[inline(always)]
    pub fn new(position: i64, step: i64, interpolation: Interpolation, resampler: &Resampler) -> (Self, i64, usize) {
        let frame = position >> FRACTION_BITS;
        let phase = position as u32;
        let advance_frames = ((i64::from(phase) + step * BLOCK_FRAMES as i64) >> FRACTION_BITS) as usize;
        let (method, history_frames, window_frames) = if step == FIXED_ONE && phase == 0 {
            (Method::Copy, 0, BLOCK_FRAMES)
        } else if interpolation == Interpolation::Cubic {
            (Method::Cubic, 1, advance_frames + gather::MARGIN_FRAMES)
        } else {
            let Filter { history_frames, span, .. } = resampler.select_filter(step as f64 / FIXED_ONE as f64);
            (Method::Sinc, *history_frames, advance_frames + span)
        };
        (Self { method, phase, step: step as u64 }, frame - history_frames as i64, window_frames)
    }

    /// Passes each vector of the output block to `consume`, with its index.
    #[inline(always)]
    fn resample_vectors<S: Simd>(
        self,
        simd: S,
        window: &[f32],
        resampler: &Resampler,
        scratch: &mut FilterScratch,
        mut consume: impl FnMut(usize, f32x16<S>),
    ) {
        let mut block = [[0.0; LANES]; VECTORS_PER_BLOCK];
        let vectors = match self.method {
            Method::Cubic => {
                return cubic::resample::<S, VECTORS_PER_BLOCK>(simd, window, self.phase, self.step, consume);
            }
            Method::Copy => window.as_chunks().0.first_chunk().unwrap_or(&[[0.0; LANES]; VECTORS_PER_BLOCK]),
            Method::Sinc => {
                let filter = resampler.select_filter(self.step as f64 / FIXED_ONE as f64);
                filter.resample(simd, window, self.phase.into(), self.step, scratch, &mut block);
                &block
            }
        };
        for (index, vector) in vectors.iter().enumerate() {
            consume(index, f32x16::load_array(simd, *vector));
        }
    }

    #[inline(always)]
    pub fn resample_block<S: Simd>(
        self,
        simd: S,
        window: &[f32],
        resampler: &Resampler,
        scratch: &mut FilterScratch,
    ) -> Block {
        let mut block = [0.0; BLOCK_FRAMES];
        self.resample_vectors(
            simd,
            window,
            resampler,
            scratch,
            #[inline(always)]
            |index, vector| vector.store_array(&mut block.as_chunks_mut().0[index]),
        );
        block
    }
}

/// Windows with constant gains that are to be added to one channel. Summing them together keeps the sums in registers.
#[derive(Default)]
pub struct ResampleBatch<'a> {
    /// The index of the destination channel.
    pub channel: usize,
    /// Each window with its left and right gains.
    entries: ArrayVec<(ResampleParams, &'a [f32], [f32; 2]), BATCH_CAPACITY>,
    /// Whether any entry has different left and right gains.
    is_stereo: bool,
}

impl<'a> ResampleBatch<'a> {
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Whether the batch lacks the capacity for both channels of a stereo clip.
    pub fn is_full(&self) -> bool {
        self.entries.remaining_capacity() < 2
    }

    #[inline(always)]
    pub fn push(&mut self, params: ResampleParams, window: &'a [f32], gains: [f32; 2]) {
        let is_pushed = self.entries.try_push((params, window, gains)).is_ok();
        self.is_stereo |= is_pushed & (gains[0].to_bits() != gains[1].to_bits());
    }

    /// Adds all entries to `signal`, and empties the batch.
    #[inline(always)]
    pub fn flush<S: Simd>(&mut self, simd: S, resampler: &Resampler, scratch: &mut FilterScratch, signal: &mut Signal) {
        let mut sums = [[f32x16::splat(simd, 0.0); VECTORS_PER_BLOCK]; 2];
        for (params, window, [left_gain, right_gain]) in &self.entries {
            params.resample_vectors(
                simd,
                window,
                resampler,
                scratch,
                #[inline(always)]
                |index, vector| {
                    sums[0][index] = vector.mul_add(*left_gain, sums[0][index]);
                    sums[1][index] = vector.mul_add(*right_gain, sums[1][index]);
                },
            );
        }
        self.entries.clear();
        let channel_count = 1 + usize::from(std::mem::take(&mut self.is_stereo));
        let mut blocks = [[0.0; BLOCK_FRAMES]; 2];
        for (block, vectors) in blocks.iter_mut().zip(sums) {
            for (chunk, vector) in block.as_chunks_mut().0.iter_mut().zip(vectors) {
                vector.store_array(chunk);
            }
        }
        for (channel, block) in blocks.iter().enumerate().take(channel_count) {
            signal.add(channel, channel_count, 0, block, &Gain::Constant(1.0));
        }
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::Level;
    use hearken_core::dispatch;

    use super::*;

    #[test]
    fn resampled_sine_matches_analytic_values() {
        let sample_sine = |frame: f64| (frame * 0.1).sin() as f32;
        let clip: Vec<f32> = (0..2048).map(|frame| sample_sine(frame.into())).collect();
        let resampler = Resampler::default();
        let mut scratch = Box::<FilterScratch>::default();
        let to_fixed = |frames: f64| (frames * FIXED_ONE as f64) as i64;
        for interpolation in [Interpolation::Sinc, Interpolation::Cubic] {
            for (start, step) in [(500.0, 1.0), (500.25, 0.75), (500.5, 1.5)] {
                let (params, first_frame, frame_count) =
                    ResampleParams::new(to_fixed(start), to_fixed(step), interpolation, &resampler);
                let window = &clip[first_frame as usize..][..frame_count];
                let block =
                    dispatch!(Level::new(), simd => params.resample_block(simd, window, &resampler, &mut scratch));
                for (offset, actual) in block.into_iter().enumerate() {
                    let expected = sample_sine(start + step * offset as f64);
                    assert!((actual - expected).abs() < 2e-3, "step {step}: expected {expected}, got {actual}");
                }
            }
        }
    }
}
