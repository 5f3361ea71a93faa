//! A Poisson process of damped sinusoids. One voice has many sinusoids, so they occupy the SIMD lanes.

use std::f32::consts::PI;

use fearless_simd::prelude::*;
use fearless_simd::{Level, f32x16};
use hearken_core::dispatch;
use hearken_core::dsp::simd::{LANES, Lanes};
use hearken_core::rng::Chance;
use hearken_script::library::{Inputs, Outputs, Process, UnitSetup};

use super::LOG2_60_DB;

/// The recurrence is unstable from a coefficient of 2.
const MAX_COEFFICIENT: f32 = 1.9;
/// The frequency at which a new sinusoid's coefficient approaches [`MAX_COEFFICIENT`].
const MAX_CYCLES_PER_FRAME: f32 = 0.39;
const BANK_COUNT: usize = 2;

/// Sixteen "magic circle" oscillators: `y += k * x`, and then `x -= k * y`, with `k = 2 * sin(ω / 2)`.
///
/// The update has the determinant 1 for every `k`, so it stays stable while the frequency changes.
#[derive(Clone, Copy, Default)]
struct OscillatorBank {
    x: [f32; LANES],
    y: [f32; LANES],
    /// `k`.
    coefficient: [f32; LANES],
    /// The factor for `coefficient` per frame.
    chirp_factor: [f32; LANES],
    amplitude: [f32; LANES],
    /// The factor for `amplitude` per frame.
    decay_factor: [f32; LANES],
}

impl OscillatorBank {
    /// Adds the sum of the oscillators to `output`.
    #[inline(always)]
    fn render<S: Simd>(&mut self, simd: S, output: &mut [f32]) {
        let mut x = f32x16::load_array(simd, self.x);
        let mut y = f32x16::load_array(simd, self.y);
        let mut coefficient = f32x16::load_array(simd, self.coefficient);
        let mut amplitude = f32x16::load_array(simd, self.amplitude);
        let chirp_factor = f32x16::load_array(simd, self.chirp_factor);
        let decay_factor = f32x16::load_array(simd, self.decay_factor);
        for sample in output {
            *sample += (y * amplitude).reduce_sum();
            y = x.mul_add(coefficient, y);
            x = y.mul_add(-coefficient, x);
            coefficient = (coefficient * chirp_factor).min(MAX_COEFFICIENT);
            amplitude = (amplitude * decay_factor).flushed();
        }
        self.x = x.to_array();
        self.y = y.to_array();
        self.coefficient = coefficient.to_array();
        self.amplitude = amplitude.to_array();
    }
}

#[derive(Clone)]
pub struct Pings {
    banks: [OscillatorBank; BANK_COUNT],
    rng: Chance,
    /// The sum of `density` samples that remains until the next sinusoid starts.
    countdown: f32,
    sample_rate: f32,
    simd_level: Level,
}

impl Pings {
    /// Draws an exponentially distributed interval.
    fn restart_countdown(&mut self) {
        self.countdown = -(1.0 - self.rng.fraction()).ln() as f32 * self.sample_rate;
    }

    /// Replaces the quietest oscillator with a new sinusoid, whose frequency is log-uniform.
    fn start_sinusoid(&mut self, inputs: &Inputs<'_>) {
        let low_hertz = inputs.float(1).clamp(10.0, 40_000.0);
        let high_hertz = inputs.float(2).clamp(10.0, 40_000.0);
        let ratio = (high_hertz / low_hertz).powf(self.rng.fraction() as f32);
        let cycles_per_frame = low_hertz * ratio / self.sample_rate;
        let decay_frames = (inputs.float(3).min(60.0) / ratio * self.sample_rate).max(4.0);
        let amplitude = self.rng.fraction().powi(2) as f32 * ratio.max(1.0).powf(-inputs.float(5).clamp(-1.0, 4.0));
        let quietest =
            (0..BANK_COUNT * LANES).min_by_key(|index| self.banks[index / LANES].amplitude[index % LANES].to_bits());
        let Some(index) = quietest.filter(|_| cycles_per_frame < MAX_CYCLES_PER_FRAME) else { return };
        let bank = &mut self.banks[index / LANES];
        let lane = index % LANES;
        // Starting from `x = ±cos(ω / 2)` and `y = 0` makes `y` a sine of amplitude 1.
        let (half_sine, half_cosine) = (PI * cycles_per_frame).sin_cos();
        bank.x[lane] = if self.rng.fraction() < 0.5 { half_cosine } else { -half_cosine };
        bank.y[lane] = 0.0;
        bank.coefficient[lane] = 2.0 * half_sine;
        bank.amplitude[lane] = amplitude;
        bank.chirp_factor[lane] = (inputs.float(4).clamp(-4.0, 4.0) / decay_frames).exp2();
        bank.decay_factor[lane] = (-LOG2_60_DB / decay_frames).exp2().min(1.0 - f32::EPSILON);
    }

    fn render_banks(&mut self, output: &mut [f32]) {
        for bank in self.banks.iter_mut().filter(|bank| bank.amplitude != [0.0; LANES]) {
            dispatch!(self.simd_level, simd => bank.render(simd, output));
        }
    }
}

impl Process for Pings {
    fn create(setup: &UnitSetup<'_>) -> Self {
        Self {
            banks: Default::default(),
            rng: Chance::new(0),
            countdown: 0.0,
            sample_rate: setup.rate,
            simd_level: Level::new(),
        }
    }

    fn reset(&mut self, seed: u64) {
        self.banks = Default::default();
        self.rng = Chance::new(seed);
        self.restart_countdown();
    }

    fn process(&mut self, inputs: &Inputs<'_>, outputs: &mut Outputs<'_>) {
        let output = outputs.audio(0);
        let mut rendered_count = 0;
        for (frame, density) in inputs.audio(0).iter().enumerate() {
            self.countdown -= density.max(0.0);
            if self.countdown < 0.0 {
                self.render_banks(&mut output[rendered_count..frame]);
                rendered_count = frame;
                self.start_sinusoid(inputs);
                self.restart_countdown();
            }
        }
        self.render_banks(&mut output[rendered_count..]);
    }
}
