//! Granular playback of an audio clip.

use std::f32::consts::FRAC_PI_2;
use std::sync::Arc;

use fearless_simd::{Level, Simd};
use hearken_core::dispatch;
use hearken_core::dsp::gather::VECTOR_FRAMES;
use hearken_core::dsp::resampler::{FilterScratch, MAX_FILTER_SPAN, Resampler};
use hearken_core::rng::Chance;
use hearken_core::time::BLOCK_FRAMES;
use hearken_script::library::{Inputs, Outputs, Process, UnitSetup};

const MAX_GRAIN_COUNT: usize = 64;
/// 1.0 in fixed point with 32 fraction bits.
const FIXED_POINT_ONE: f64 = 4_294_967_296.0;

/// One grain. It is inactive when `elapsed_frames` equals `length_frames`.
#[derive(Clone, Copy, Default)]
struct Grain {
    /// The read position, in fixed-point frames of the clip.
    position: u64,
    /// The fixed-point increment of `position` per output frame.
    step: u64,
    elapsed_frames: u32,
    length_frames: u32,
    /// The left and right gains.
    gains: [f32; 2],
}

/// The audio that all voices share.
struct GrainSource {
    /// The clip in mono, with [`MAX_FILTER_SPAN`] zeros at each end.
    samples: Vec<f32>,
    frame_count: f64,
    /// The clip's sample rate divided by the engine's.
    rate_ratio: f64,
    resampler: Resampler,
}

#[derive(Clone)]
pub struct Grains {
    source: Arc<GrainSource>,
    grains: [Grain; MAX_GRAIN_COUNT],
    rng: Chance,
    /// The time until the next grain, as a multiple of the mean interval.
    countdown: f32,
    sample_rate: f32,
    simd_level: Level,
}

impl Grain {
    /// Adds the grain's next frames to `output`. The window is `(1 - u^2)^2`, with `u` going from -1 to 1.
    #[inline(always)]
    fn render<S: Simd>(&mut self, simd: S, source: &GrainSource, output: &mut [[f32; 2]]) {
        let filter = source.resampler.select_filter(self.step as f64 / FIXED_POINT_ONE);
        let window_step = 2.0 / self.length_frames as f32;
        let frame_count = output.len().min((self.length_frames - self.elapsed_frames) as usize);
        let input = source.samples.get(MAX_FILTER_SPAN - filter.history_frames..).unwrap_or_default();
        let mut resampled = [0.0; BLOCK_FRAMES];
        let vectors = &mut resampled.as_chunks_mut().0[..frame_count.div_ceil(VECTOR_FRAMES)];
        filter.resample(simd, input, self.position, self.step, &mut FilterScratch::default(), vectors);
        let frames = output.iter_mut().zip(&resampled[..frame_count]);
        for (elapsed, (frame, sample)) in (self.elapsed_frames as i32..).zip(frames) {
            let windowed = sample * (1.0 - (elapsed as f32 * window_step - 1.0).powi(2)).powi(2);
            *frame = [frame[0] + windowed * self.gains[0], frame[1] + windowed * self.gains[1]];
        }
        self.position += self.step * frame_count as u64;
        self.elapsed_frames += frame_count as u32;
    }
}

impl Grains {
    /// Starts a grain, unless all are active.
    fn start_grain(&mut self, inputs: &Inputs<'_>) {
        let Some(grain) = self.grains.iter_mut().find(|grain| grain.elapsed_frames == grain.length_frames) else {
            return;
        };
        let length_seconds = inputs.float(2).clamp(0.001, 2.0);
        let random_offset = self.rng.fraction() * 2.0 - 1.0;
        let relative_position = f64::from(inputs.float(1)) + random_offset * f64::from(inputs.float(5));
        // Uncorrelated grains add in power, so the gain falls with the square root of the mean overlap.
        let gain = (length_seconds * inputs.float(3)).clamp(2.0, MAX_GRAIN_COUNT as f32).sqrt().recip() * 2.0;
        let (right, left) = ((0.2 + 0.6 * self.rng.fraction() as f32) * FRAC_PI_2).sin_cos();
        let pitch_ratio = f64::from(inputs.float(4).clamp(1.0 / 64.0, 16.0));
        *grain = Grain {
            position: (relative_position.clamp(0.0, 1.0) * self.source.frame_count) as u64 * FIXED_POINT_ONE as u64,
            step: (pitch_ratio * self.source.rate_ratio * FIXED_POINT_ONE) as u64,
            elapsed_frames: 0,
            length_frames: (length_seconds * self.sample_rate) as u32,
            gains: [left * gain, right * gain],
        };
    }

    fn render_grains(&mut self, output: &mut [[f32; 2]]) {
        let source = &*self.source;
        dispatch!(self.simd_level, simd => {
            for grain in self.grains.iter_mut().filter(|grain| grain.elapsed_frames < grain.length_frames) {
                grain.render(simd, source, output);
            }
        });
    }
}

impl Process for Grains {
    fn create(setup: &UnitSetup<'_>) -> Self {
        let mut samples = vec![0.0; MAX_FILTER_SPAN];
        if let Some(clip) = setup.clip {
            samples.reserve_exact(clip.frame_count() + MAX_FILTER_SPAN);
            samples.extend(clip.mono(0..clip.frame_count()));
        }
        samples.extend([0.0; MAX_FILTER_SPAN]);
        let source = GrainSource {
            samples,
            frame_count: setup.clip.map_or(0.0, |clip| clip.frame_count() as f64),
            rate_ratio: setup.clip.map_or(1.0, |clip| f64::from(clip.sample_rate()) / f64::from(setup.rate)),
            resampler: Resampler::default(),
        };
        Self {
            source: Arc::new(source),
            grains: [Grain::default(); _],
            rng: Chance::new(0),
            countdown: 0.0,
            sample_rate: setup.rate,
            simd_level: Level::new(),
        }
    }

    fn reset(&mut self, seed: u64) {
        self.grains = [Grain::default(); _];
        self.rng = Chance::new(seed);
        self.countdown = 0.0;
    }

    fn process(&mut self, inputs: &Inputs<'_>, outputs: &mut Outputs<'_>) {
        let frame_count = outputs.audio(0).len();
        let grains_per_frame = (inputs.float(3) / self.sample_rate).clamp(0.0, 1.0);
        let mut mix = [[0.0; 2]; BLOCK_FRAMES];
        let mut rendered_count = 0;
        for frame in 0..frame_count {
            self.countdown -= grains_per_frame;
            if self.countdown < 0.0 {
                self.render_grains(&mut mix[rendered_count..frame]);
                rendered_count = frame;
                self.start_grain(inputs);
                // Equal intervals would produce a tone at the grain rate.
                self.countdown += 0.5 + self.rng.fraction() as f32;
            }
        }
        self.render_grains(&mut mix[rendered_count..frame_count]);
        for channel in 0..2 {
            for (sample, frame) in outputs.audio(channel).iter_mut().zip(&mix) {
                *sample = frame[channel];
            }
        }
    }
}
