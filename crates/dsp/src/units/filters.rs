//! Filters with trapezoidal integrators, which stay stable under any modulation of the cutoff.
//!
//! Each filter is the bilinear transform of an analogue prototype. An integrator with the input `x`, the state `s` and
//! the prewarped gain `g = tan(π * cutoff / sample_rate)` outputs `y = g * x + s`, and its next state is `2 * y - s`.

use std::f32::consts::SQRT_2;

use fearless_simd::prelude::*;
use hearken_core::dsp::simd::Lanes;

use super::waveshapers::soft_clip;
use crate::graph::{LaneUnit, UnitIo};

// The responses of `StateVariable`.
pub const LOW_PASS: u8 = 0;
pub const BAND_PASS: u8 = 1;
pub const HIGH_PASS: u8 = 2;
pub const NOTCH: u8 = 3;
pub const PEAK: u8 = 4;
pub const LOW_SHELF: u8 = 5;
pub const HIGH_SHELF: u8 = 6;

/// Returns the integrator gain `g` for `cutoff_hertz`.
#[inline(always)]
fn prewarp<S: Simd, V: Lanes<S>>(cutoff_hertz: V, sample_rate: f32) -> V {
    let cycles_per_frame = (cutoff_hertz / sample_rate).clamped(1e-5, 0.49);
    cycles_per_frame.sin_pi() / cycles_per_frame.cos_pi()
}

/// Filters the first input with `process_frame`. The second input is the cutoff.
///
/// `compute_coefficients` receives `g`. It runs once if the cutoff is a `float`, and otherwise for each frame.
#[inline(always)]
fn run_filter<S: Simd, V: Lanes<S>, C: Copy>(
    io: &UnitIo<'_, S, V>,
    compute_coefficients: impl Fn(V) -> C,
    mut process_frame: impl FnMut(V, C) -> V,
) {
    if let Some(cutoff) = io.constant_input(1) {
        let coefficients = compute_coefficients(prewarp(cutoff, io.sample_rate));
        io.map(
            0,
            #[inline(always)]
            |sample| process_frame(sample, coefficients),
        );
    } else {
        let input = io.audio(0);
        let cutoff = io.audio(1);
        io.fill(
            #[inline(always)]
            |frame| process_frame(input.get(frame), compute_coefficients(prewarp(cutoff.get(frame), io.sample_rate))),
        );
    }
}

/// A two-pole state-variable filter. `RESPONSE` is one of this module's constants.
///
/// With the damping `k = 1 / Q` and `a = 2 / (1 + g * (g + k))`, solving the zero-delay loop gives the state update
///
/// ```text
/// band' = (a - 1) * band + a * g * (x - low)
/// low'  = low + a * g * band + a * g^2 * (x - low)
/// ```
///
/// The band-pass and low-pass outputs are the means of the old and new states. Each response is a weighted sum of
/// those outputs and the input `x`.
pub struct StateVariable<const RESPONSE: u8>;

impl<const RESPONSE: u8> StateVariable<RESPONSE> {
    /// Returns the factor for `g`, the damping `k`, and the output weights of the input, band-pass and low-pass.
    #[inline(always)]
    fn design<S: Simd, V: Lanes<S>>(io: &UnitIo<'_, S, V>) -> (V, V, [V; 3]) {
        let zero = io.splat(0.0);
        let one = io.splat(1.0);
        if const { RESPONSE <= NOTCH } {
            let damping = ((-io.float(2) + 1.0) * SQRT_2).clamped(0.02, SQRT_2);
            let weights = match RESPONSE {
                LOW_PASS => [zero, zero, one],
                BAND_PASS => [zero, damping, zero],
                HIGH_PASS => [one, -damping, -one],
                _ => [one, -damping, zero],
            };
            return (one, damping, weights);
        }
        let gain = io.float(2).clamped(0.01, 100.0);
        let gain_root = gain.sqrt();
        match RESPONSE {
            PEAK => {
                let damping = (io.float(3).clamped(0.1, 50.0) * gain_root).recip();
                (one, damping, [one, damping * (gain - 1.0), zero])
            }
            LOW_SHELF => (gain_root.sqrt().recip(), one * SQRT_2, [one, (gain_root - 1.0) * SQRT_2, gain - 1.0]),
            _ => (gain_root.sqrt(), one * SQRT_2, [gain, (gain_root - gain) * SQRT_2, one - gain]),
        }
    }
}

impl<const RESPONSE: u8> LaneUnit for StateVariable<RESPONSE> {
    /// The states of the band-pass and the low-pass integrators.
    const STATE_COUNT: usize = 2;

    #[inline(always)]
    fn run<S: Simd, V: Lanes<S>>(io: UnitIo<'_, S, V>) {
        let (cutoff_scale, damping, [input_weight, band_weight, low_weight]) = Self::design(&io);
        // These weights apply to the sum of the old and new states.
        let band_weight = band_weight * 0.5;
        let low_weight = low_weight * 0.5;
        let mut band = io.state(0);
        let mut low = io.state(1);
        run_filter(
            &io,
            #[inline(always)]
            |g| {
                let g = g * cutoff_scale;
                let a = g.mul_add(g + damping, 1.0).recip() * 2.0;
                (a - 1.0, a * g, a * g * g)
            },
            #[inline(always)]
            |sample, (band_feedback, cross_gain, low_gain)| {
                // Both new states depend only on the old states, which keeps the dependency chain per frame short.
                let error = sample - low;
                let old_band = band;
                let old_low = low;
                band = error.mul_add(cross_gain, old_band * band_feedback);
                low = error.mul_add(low_gain, old_band.mul_add(cross_gain, old_low));
                match RESPONSE {
                    LOW_PASS => (low + old_low) * low_weight,
                    BAND_PASS => (band + old_band) * band_weight,
                    _ => (band + old_band)
                        .mul_add(band_weight, (low + old_low).mul_add(low_weight, sample * input_weight)),
                }
            },
        );
        io.set_state(0, band.flushed());
        io.set_state(1, low.flushed());
    }
}

/// Runs one frame of a one-pole low-pass. `coefficient` is `g / (1 + g)`.
#[inline(always)]
fn process_one_pole<S: Simd, V: Lanes<S>>(state: &mut V, sample: V, coefficient: V) -> V {
    let increment = (sample - *state) * coefficient;
    let output = increment + *state;
    *state = output + increment;
    output
}

/// A one-pole low-pass.
pub struct OnePole;

impl LaneUnit for OnePole {
    /// The state of the integrator.
    const STATE_COUNT: usize = 1;

    #[inline(always)]
    fn run<S: Simd, V: Lanes<S>>(io: UnitIo<'_, S, V>) {
        let g = prewarp(io.float(1), io.sample_rate);
        let coefficient = g / (g + 1.0);
        let mut state = io.state(0);
        io.map(
            0,
            #[inline(always)]
            |sample| process_one_pole(&mut state, sample, coefficient),
        );
        io.set_state(0, state.flushed());
    }
}

/// Four one-pole low-passes in a saturating feedback loop.
///
/// With `c = g / (1 + g)`, the cascade maps its input `u` to `c^4 * u + (1 - c) * s`, where
/// `s = c^3 * s0 + c^2 * s1 + c * s2 + s3`. With the feedback `k`, the linear loop has the solution
/// `u = (x - k * (1 - c) * s) / (1 + k * c^4)`, which is then soft-clipped to ±2.
pub struct Ladder;

impl LaneUnit for Ladder {
    /// The states of the four integrators.
    const STATE_COUNT: usize = 4;

    #[inline(always)]
    fn run<S: Simd, V: Lanes<S>>(io: UnitIo<'_, S, V>) {
        // A feedback of 4 would self-oscillate.
        let feedback = io.float(2).clamped(0.0, 1.0) * 3.96;
        let mut states = [io.state(0), io.state(1), io.state(2), io.state(3)];
        run_filter(
            &io,
            #[inline(always)]
            |g| {
                let c = g / (g + 1.0);
                (c, feedback * (-c + 1.0), (c * c * c * c).mul_add(feedback, 1.0).recip() * 0.5)
            },
            #[inline(always)]
            |sample, (c, state_feedback, half_input_gain)| {
                let state_sum = states[0].mul_add(c, states[1]).mul_add(c, states[2]).mul_add(c, states[3]);
                let mut signal = soft_clip((sample - state_sum * state_feedback) * half_input_gain) * 2.0;
                for state in &mut states {
                    signal = process_one_pole(state, signal, c);
                }
                signal
            },
        );
        for (index, state) in states.into_iter().enumerate() {
            io.set_state(index, state.flushed());
        }
    }
}
