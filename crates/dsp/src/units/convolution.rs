//! Zero-latency convolution with non-uniform partitions (Gardner 1995).
//!
//! The first taps are a direct-form FIR filter. The rest are split among overlap-save stages. A stage with partitions
//! of `N` frames has a latency of `N` frames, so it takes the taps from index `N` on, and the latency is their delay.

use std::sync::Arc;

use fearless_simd::Level;
use hearken_core::clip::Clip;
use hearken_core::dispatch;
use hearken_core::dsp::fft::{Complex32, FftPlanner, ForwardFft, InverseFft};
use hearken_core::dsp::resampler::Resampler;
use hearken_script::library::{Inputs, Outputs, Process, UnitSetup};

/// The partition size of each stage. A stage takes the taps from its size to the next size.
const PARTITION_SIZES: [usize; 3] = [64, 512, 4096];
const DIRECT_TAP_COUNT: usize = PARTITION_SIZES[0];

/// The part of a stage that all voices share.
struct Partitions {
    forward: ForwardFft,
    inverse: InverseFft,
    /// The spectrum of each partition of each channel, indexed by channel first.
    spectra: Vec<Vec<Vec<Complex32>>>,
}

/// A uniformly partitioned overlap-save convolver.
#[derive(Clone)]
struct Stage {
    partitions: Arc<Partitions>,
    /// The last complete partition of input, followed by the partition that is being filled.
    input: Vec<f32>,
    /// The number of frames in the partition that is being filled.
    filled_count: usize,
    /// The last inverse transform. Its second half is being played.
    output: Vec<f32>,
    /// The frequency-domain delay line: the spectra of past input, newest first.
    input_spectra: Vec<Vec<Complex32>>,
    /// The spectrum of the next output. Its terms are added as input arrives, which spreads the CPU load.
    accumulator: Vec<Complex32>,
    /// The number of terms in `accumulator`.
    accumulated_count: usize,
    fft_scratch: Vec<Complex32>,
}

#[inline(always)]
fn multiply_accumulate(accumulator: &mut [Complex32], first: &[Complex32], second: &[Complex32]) {
    for (sum, (a, b)) in accumulator.iter_mut().zip(first.iter().zip(second)) {
        *sum += a * b;
    }
}

impl Stage {
    /// Creates a stage with partitions of `size` frames. `channels` holds the stage's taps for each channel.
    fn new(size: usize, channels: &[&[f32]], planner: &mut FftPlanner) -> Self {
        let forward = planner.plan_forward(2 * size);
        let inverse = planner.plan_inverse(2 * size);
        let compute_spectrum = |taps: &[f32]| {
            let mut padded_taps = forward.make_input_vec();
            // The transforms are not normalized, so the taps include the factor.
            for (padded_tap, tap) in padded_taps.iter_mut().zip(taps) {
                *padded_tap = tap / (2 * size) as f32;
            }
            let mut bins = forward.make_output_vec();
            let _ = forward.process(&mut padded_taps, &mut bins);
            bins
        };
        let spectra: Vec<Vec<_>> =
            channels.iter().map(|taps| taps.chunks(size).map(compute_spectrum).collect()).collect();
        Self {
            input: forward.make_input_vec(),
            filled_count: 0,
            output: forward.make_input_vec(),
            input_spectra: vec![forward.make_output_vec(); spectra[0].len()],
            accumulator: forward.make_output_vec(),
            accumulated_count: 0,
            fft_scratch: vec![Complex32::ZERO; forward.get_scratch_len().max(inverse.get_scratch_len())],
            partitions: Arc::new(Partitions { forward, inverse, spectra }),
        }
    }

    fn reset(&mut self) {
        for spectrum in &mut self.input_spectra {
            spectrum.fill(Complex32::ZERO);
        }
        self.input.fill(0.0);
        self.output.fill(0.0);
        self.start_partition();
    }

    fn start_partition(&mut self) {
        self.accumulator.fill(Complex32::ZERO);
        self.accumulated_count = 0;
        self.filled_count = 0;
    }

    /// Adds the stage's response to `output`. `input` must not extend past the end of a partition.
    #[inline(always)]
    fn process(&mut self, channel: usize, input: &[f32], output: &mut [f32]) {
        let size = self.input.len() / 2;
        let start = size + self.filled_count;
        self.input[start..start + input.len()].copy_from_slice(input);
        for (output, sample) in output.iter_mut().zip(&self.output[start..]) {
            *output += sample;
        }
        self.filled_count += input.len();
        let spectra = &self.partitions.spectra[channel];
        while self.accumulated_count < (spectra.len() - 1) * self.filled_count / size {
            let index = self.accumulated_count;
            multiply_accumulate(&mut self.accumulator, &self.input_spectra[index], &spectra[index + 1]);
            self.accumulated_count += 1;
        }
        if self.filled_count == size {
            self.transform_input();
            multiply_accumulate(&mut self.accumulator, &self.input_spectra[0], &self.partitions.spectra[channel][0]);
            self.transform_output();
        }
    }

    /// Pushes the spectrum of the input window onto the delay line, and advances the window by one partition.
    #[inline(never)]
    fn transform_input(&mut self) {
        self.input_spectra.rotate_right(1);
        // The transform overwrites its input, so it works on a copy in `output`, which has been played.
        self.output.copy_from_slice(&self.input);
        let newest = &mut self.input_spectra[0];
        let _ = self.partitions.forward.process_with_scratch(&mut self.output, newest, &mut self.fft_scratch);
        let size = self.input.len() / 2;
        self.input.copy_within(size.., 0);
    }

    /// Converts the complete accumulator into the next output.
    #[inline(never)]
    fn transform_output(&mut self) {
        let inverse = &self.partitions.inverse;
        let _ = inverse.process_with_scratch(&mut self.accumulator, &mut self.output, &mut self.fft_scratch);
        self.start_partition();
    }
}

#[derive(Clone)]
pub struct Convolution {
    /// The first taps of each channel.
    direct_taps: Arc<[[f32; DIRECT_TAP_COUNT]]>,
    /// The last complete chunk of input, followed by the chunk that is being filled.
    recent_input: [f32; 2 * DIRECT_TAP_COUNT],
    /// The number of frames in the chunk that is being filled.
    filled_count: usize,
    stages: Vec<Stage>,
    tap_count: usize,
    simd_level: Level,
}

impl Convolution {
    /// Convolves `input`, which must not extend past the end of a chunk of [`DIRECT_TAP_COUNT`] frames.
    #[inline(always)]
    fn process_chunk(&mut self, channel: usize, input: &[f32], output: &mut [f32]) {
        let start = DIRECT_TAP_COUNT + self.filled_count;
        self.recent_input[start..start + input.len()].copy_from_slice(input);
        let mut direct_output = [0.0; DIRECT_TAP_COUNT];
        for (delay, tap) in self.direct_taps[channel].iter().enumerate() {
            let delayed_input = &self.recent_input[DIRECT_TAP_COUNT - delay..][..DIRECT_TAP_COUNT];
            for (sum, sample) in direct_output.iter_mut().zip(delayed_input) {
                *sum += sample * tap;
            }
        }
        output.copy_from_slice(&direct_output[self.filled_count..][..input.len()]);
        for stage in &mut self.stages {
            stage.process(channel, input, output);
        }
        self.filled_count = (self.filled_count + input.len()) % DIRECT_TAP_COUNT;
        if self.filled_count == 0 {
            self.recent_input.copy_within(DIRECT_TAP_COUNT.., 0);
        }
    }
}

/// Returns the channels of the impulse response `clip`, resampled to `sample_rate`.
fn resample_response(clip: &Clip, sample_rate: f32) -> Vec<Vec<f32>> {
    let step = f64::from(clip.sample_rate()) / f64::from(sample_rate);
    let resampler = Resampler::default();
    // A higher rate has more taps, so each tap is scaled by `step` to keep the gain.
    let resample = |taps: &Vec<f32>| resampler.resample_all(taps, step).iter().map(|tap| tap * step as f32).collect();
    clip.channels().iter().map(resample).collect()
}

impl Process for Convolution {
    fn create(setup: &UnitSetup<'_>) -> Self {
        let channels = setup.clip.map_or(vec![Vec::new()], |clip| resample_response(clip, setup.rate));
        let tap_count = channels[0].len();
        let mut planner = FftPlanner::default();
        let mut stages = Vec::new();
        for (index, size) in PARTITION_SIZES.into_iter().enumerate().filter(|(_, size)| *size < tap_count) {
            let end = PARTITION_SIZES.get(index + 1).map_or(tap_count, |next_size| tap_count.min(*next_size));
            let stage_taps: Vec<_> = channels.iter().map(|taps| &taps[size..end]).collect();
            stages.push(Stage::new(size, &stage_taps, &mut planner));
        }
        Self {
            direct_taps: channels
                .iter()
                .map(|taps| std::array::from_fn(|index| taps.get(index).copied().unwrap_or(0.0)))
                .collect(),
            recent_input: [0.0; _],
            filled_count: 0,
            stages,
            tap_count,
            simd_level: Level::new(),
        }
    }

    fn reset(&mut self, _: u64) {
        self.recent_input = [0.0; _];
        self.filled_count = 0;
        for stage in &mut self.stages {
            stage.reset();
        }
    }

    fn process(&mut self, inputs: &Inputs<'_>, outputs: &mut Outputs<'_>) {
        let input = inputs.audio(0);
        let channel = (inputs.float(2) as usize).min(self.direct_taps.len() - 1);
        let split = input.len().min(DIRECT_TAP_COUNT - self.filled_count);
        let (first_output, second_output) = outputs.audio(0).split_at_mut(split);
        for (input, output) in [(&input[..split], first_output), (&input[split..], second_output)] {
            if !input.is_empty() {
                dispatch!(self.simd_level, _ => self.process_chunk(channel, input, output));
            }
        }
    }

    fn longest_gap(&self) -> usize {
        self.tap_count
    }
}
