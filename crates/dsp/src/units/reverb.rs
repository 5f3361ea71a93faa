//! A feedback delay network (Jot and Chaigne 1991).
//!
//! The feedback matrix is a Hadamard matrix followed by slowly modulated rotations. It is always orthogonal, so only
//! the lines' filters set the decay, and the modulation keeps any single mode from standing out.

use std::f32::consts::TAU;

use fearless_simd::prelude::*;
use fearless_simd::{Level, f32x16};
use hearken_core::dispatch;
use hearken_core::dsp::signal::Block;
use hearken_core::dsp::simd::{LaneCell, Lanes};
use hearken_core::time::BLOCK_FRAMES;
use hearken_script::library::{Inputs, Outputs, Process, UnitSetup};

use super::delays::flush_denormal;
use super::{LOG2_60_DB, ring_buffer};
use crate::graph::LaneBlocks;

const LINE_COUNT: usize = 16;
/// The delay of each line at `size` 1. No two have a simple ratio.
const LINE_MILLISECONDS: [f32; LINE_COUNT] =
    [43.1, 101.3, 61.7, 139.9, 47.9, 113.3, 71.3, 149.3, 53.3, 127.1, 79.7, 163.1, 57.1, 131.9, 89.3, 173.3];
/// The delays of the all-pass filters that diffuse each input channel.
const DIFFUSER_MILLISECONDS: [[f32; 4]; 2] = [[1.9, 3.7, 6.1, 10.3], [2.3, 4.1, 6.7, 9.7]];
const DIFFUSER_FEEDBACK: f32 = 0.62;
/// The factor for all line delays at `size` 0.
const MIN_DELAY_SCALE: f32 = 0.16;
/// The frequency whose decay time `damping` sets.
const DAMPING_HERTZ: f32 = 5000.0;

/// A delay line, followed by the loss filter `y = gain * x + pole * y`.
#[derive(Clone, Default)]
struct FeedbackLine {
    ring: Vec<f32>,
    delay_frames: usize,
    gain: f32,
    pole: f32,
    filter_state: f32,
}

/// A Schroeder all-pass filter.
#[derive(Clone)]
struct Diffuser {
    ring: Vec<f32>,
    position: usize,
}

/// The modulated rotation that mixes one pair of lines.
#[derive(Clone, Copy, Default)]
struct Rotation {
    /// The phase of the modulation, in cycles.
    phase: f32,
    sine: f32,
    cosine: f32,
}

#[derive(Clone)]
pub struct Reverb {
    lines: [FeedbackLine; LINE_COUNT],
    /// The write index of all lines, whose ring buffers have equal lengths.
    position: usize,
    diffusers: [[Diffuser; 4]; 2],
    rotations: [Rotation; LINE_COUNT / 2],
    /// The `time`, `size` and `damping` that the lines are configured for.
    parameters: Option<[f32; 3]>,
    input_gain: f32,
    sample_rate: f32,
    simd_level: Level,
}

/// Replaces each pair of rows that are `stride` apart with `mix(pair_index, first, second)`, frame by frame.
#[inline(always)]
fn apply_butterflies(rows: &mut [Block; LINE_COUNT], stride: usize, mix: impl Fn(usize, f32, f32) -> (f32, f32)) {
    for group in rows.chunks_mut(2 * stride) {
        let (first_rows, second_rows) = group.split_at_mut(stride);
        for (pair_index, (first_row, second_row)) in first_rows.iter_mut().zip(second_rows).enumerate() {
            for (a, b) in first_row.iter_mut().zip(second_row) {
                (*a, *b) = mix(pair_index, *a, *b);
            }
        }
    }
}

impl FeedbackLine {
    /// Fades the first `frame_count` frames of `row` in from the line's output at `old_delay_frames`.
    #[cold]
    #[inline(never)]
    fn crossfade_from(&self, old_delay_frames: usize, position: usize, frame_count: usize, row: &mut Block) {
        let mut old_row = [0.0; BLOCK_FRAMES];
        ring_buffer::read_samples(&self.ring, position, old_delay_frames, &mut old_row[..frame_count]);
        for (frame, (sample, old_sample)) in row.iter_mut().zip(old_row).enumerate() {
            *sample = old_sample + (*sample - old_sample) * (frame as f32 / frame_count as f32);
        }
    }
}

impl Diffuser {
    #[inline(always)]
    fn process(&mut self, mut samples: &mut [f32]) {
        while !samples.is_empty() {
            let (chunk, rest) = samples.split_at_mut(samples.len().min(self.ring.len() - self.position));
            for (sample, delayed) in chunk.iter_mut().zip(&mut self.ring[self.position..]) {
                let loop_input = flush_denormal(*sample + *delayed * DIFFUSER_FEEDBACK);
                *sample = std::mem::replace(delayed, loop_input) - loop_input * DIFFUSER_FEEDBACK;
            }
            let end = self.position + chunk.len();
            self.position = if end == self.ring.len() { 0 } else { end };
            samples = rest;
        }
    }
}

impl Reverb {
    /// Sets the delays and the loss filters.
    ///
    /// A low-pass with the pole `p` and unity gain at 0 Hz has the power gain `r = (1 - p)^2 / (1 - 2p cos ω + p^2)`.
    /// For a given `r`, this is `p^2 - 2bp + 1 = 0` with `b = (1 - r cos ω) / (1 - r)`, whose stable root is
    /// `1 / (b + sqrt(b^2 - 1))`.
    fn configure(&mut self, [decay_seconds, size, damping]: [f32; 3]) {
        let frames_per_millisecond = MIN_DELAY_SCALE.powf(1.0 - size) * self.sample_rate / 1000.0;
        let cosine = (TAU * (DAMPING_HERTZ / self.sample_rate).min(0.45)).cos();
        let mut mean_energy_loss = 0.0;
        for (line, milliseconds) in self.lines.iter_mut().zip(LINE_MILLISECONDS) {
            // A delay of at least one block lets a whole block be read before it is written.
            line.delay_frames = ((milliseconds * frames_per_millisecond) as usize).max(BLOCK_FRAMES) | 1;
            let compute_loop_gain = |seconds: f32| {
                (-LOG2_60_DB * line.delay_frames as f32 / (seconds * self.sample_rate)).max(-40.0).exp2()
            };
            let loop_gain = compute_loop_gain(decay_seconds);
            let damped_loop_gain = compute_loop_gain(decay_seconds * (1.0 - 0.9 * damping));
            let power_ratio = (damped_loop_gain / loop_gain).powi(2).min(0.999_999);
            let b = (1.0 - power_ratio * cosine) / (1.0 - power_ratio);
            line.pole = (b + (b * b - 1.0).max(0.0).sqrt()).recip().min(0.98);
            line.gain = loop_gain * (1.0 - line.pole);
            mean_energy_loss += (1.0 - loop_gain.powi(2)) / LINE_COUNT as f32;
        }
        // A longer tail gets a lower input gain, so that its total energy stays the same.
        self.input_gain = mean_energy_loss.sqrt();
    }

    /// Advances each rotation by one block. Its angle swings by ±0.5 radians, at 0.21 to 0.54 Hz.
    fn advance_rotations(&mut self) {
        for (index, rotation) in self.rotations.iter_mut().enumerate() {
            let hertz = 0.21 + 0.047 * index as f32;
            rotation.phase = (rotation.phase + hertz * BLOCK_FRAMES as f32 / self.sample_rate).fract();
            (rotation.sine, rotation.cosine) = (0.5 * (TAU * rotation.phase).sin()).sin_cos();
        }
    }

    /// Returns `input`, scaled and passed through the diffusers of `channel`.
    #[inline(always)]
    fn diffuse_input(&mut self, channel: usize, input: &[f32]) -> Block {
        let mut block = [0.0; BLOCK_FRAMES];
        for (scaled, sample) in block.iter_mut().zip(input) {
            *scaled = sample * self.input_gain;
        }
        for diffuser in &mut self.diffusers[channel] {
            diffuser.process(&mut block[..input.len()]);
        }
        block
    }

    /// Runs the loss filters over the first `frame_count` frames of `rows`, with one line in each SIMD lane.
    #[inline(always)]
    fn apply_loss_filters<S: Simd>(&mut self, simd: S, rows: &mut LaneBlocks, frame_count: usize) {
        let cells = [const { LaneCell::filled(0.0) }; BLOCK_FRAMES];
        let cells = &cells[..frame_count];
        rows.dispatch_scatter(self.simd_level, cells, u16::MAX);
        let gains = f32x16::from_fn(simd, |index| self.lines[index].gain);
        let poles = f32x16::from_fn(simd, |index| self.lines[index].pole);
        let mut states = f32x16::from_fn(simd, |index| self.lines[index].filter_state);
        for cell in cells {
            states = states.mul_add(poles, f32x16::load(simd, cell) * gains);
            states.store(cell);
        }
        for (line, state) in self.lines.iter_mut().zip(states.to_array()) {
            line.filter_state = flush_denormal(state);
        }
        rows.dispatch_gather(self.simd_level, cells, u16::MAX);
    }

    /// Multiplies `rows` by the feedback matrix.
    #[inline(always)]
    fn apply_feedback_matrix(&self, rows: &mut [Block; LINE_COUNT]) {
        for stride in [1, 2, 4, 8] {
            apply_butterflies(
                rows,
                stride,
                #[inline(always)]
                |_, a, b| (a + b, a - b),
            );
        }
        apply_butterflies(
            rows,
            LINE_COUNT / 2,
            #[inline(always)]
            |pair_index, a, b| {
                // The factor 1/4 normalizes the Hadamard transform.
                let Rotation { sine, cosine, .. } = self.rotations[pair_index];
                (0.25 * (a * cosine - b * sine), 0.25 * (a * sine + b * cosine))
            },
        );
    }

    /// Renders one span. A line whose delay differs from `old_delays` is crossfaded over the span.
    #[inline(always)]
    fn render<S: Simd>(
        &mut self,
        simd: S,
        inputs: &Inputs<'_>,
        outputs: &mut Outputs<'_>,
        old_delays: [usize; LINE_COUNT],
    ) {
        let frame_count = inputs.audio(0).len();
        let position = self.position;
        let mut rows = LaneBlocks::default();
        for (index, (line, row)) in self.lines.iter().zip(&mut rows.0).enumerate() {
            ring_buffer::read_samples(&line.ring, position, line.delay_frames, &mut row[..frame_count]);
            if old_delays[index] != line.delay_frames {
                line.crossfade_from(old_delays[index], position, frame_count, row);
            }
            let output_gain = if index % 3 == 0 { -0.35 } else { 0.35 };
            for (output, sample) in outputs.audio(index / 2 % 2).iter_mut().zip(&*row) {
                *output += sample * output_gain;
            }
        }
        self.apply_loss_filters(simd, &mut rows, frame_count);
        self.apply_feedback_matrix(&mut rows.0);
        let diffused = [self.diffuse_input(0, inputs.audio(0)), self.diffuse_input(1, inputs.audio(1))];
        for (index, (line, row)) in self.lines.iter_mut().zip(&mut rows.0).enumerate() {
            let sign = if index % 5 < 2 { -1.0 } else { 1.0 };
            for (sample, input) in row.iter_mut().zip(&diffused[index / 2 % 2]) {
                *sample = flush_denormal(*sample + input * sign);
            }
            self.position = ring_buffer::write_samples(&mut line.ring, position, &row[..frame_count]);
        }
    }
}

impl Process for Reverb {
    fn create(setup: &UnitSetup<'_>) -> Self {
        let to_frames = |milliseconds: f32| (milliseconds * setup.rate / 1000.0) as usize;
        let ring_length = to_frames(LINE_MILLISECONDS[LINE_COUNT - 1]) + 2;
        let create_diffuser = |milliseconds| Diffuser { ring: vec![0.0; to_frames(milliseconds)], position: 0 };
        Self {
            lines: std::array::from_fn(|_| FeedbackLine { ring: vec![0.0; ring_length], ..FeedbackLine::default() }),
            position: 0,
            diffusers: DIFFUSER_MILLISECONDS.map(|channel| channel.map(create_diffuser)),
            rotations: Default::default(),
            parameters: None,
            input_gain: 0.0,
            sample_rate: setup.rate,
            simd_level: Level::new(),
        }
    }

    fn reset(&mut self, _: u64) {
        for line in &mut self.lines {
            line.ring.fill(0.0);
            line.filter_state = 0.0;
        }
        for diffuser in self.diffusers.as_flattened_mut() {
            diffuser.ring.fill(0.0);
        }
        self.rotations = [Rotation { phase: 0.0, sine: 0.0, cosine: 1.0 }; _];
        self.parameters = None;
    }

    fn process(&mut self, inputs: &Inputs<'_>, outputs: &mut Outputs<'_>) {
        let parameters =
            [inputs.float(2).clamp(0.05, 60.0), inputs.float(3).clamp(0.0, 1.0), inputs.float(4).clamp(0.0, 1.0)];
        let old_delays = self.lines.each_ref().map(|line| line.delay_frames);
        if self.parameters.replace(parameters) != Some(parameters) {
            self.configure(parameters);
        }
        if inputs.starts_block {
            self.advance_rotations();
        }
        dispatch!(self.simd_level, simd => self.render(simd, inputs, outputs, old_delays));
    }

    fn longest_gap(&self) -> usize {
        self.lines[0].ring.len()
    }
}
