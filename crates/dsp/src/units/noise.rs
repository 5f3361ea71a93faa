//! Noise generators. Each voice has its own seed, so its output does not depend on its lane.

use std::f32::consts::TAU;

use fearless_simd::prelude::*;
use hearken_core::dsp::simd::Lanes;

use super::REFERENCE_SAMPLE_RATE;
use crate::graph::{LaneUnit, UnitIo};

/// The multiplier and the increment of the linear congruential generator (LCG).
const LCG_STEP: [i32; 2] = [1_664_525, 1_013_904_223];
/// The multiplier and the increment that equal four steps.
const LCG_FOUR_STEPS: [i32; 2] = compose_with_itself(compose_with_itself(LCG_STEP));
/// Scales an `i32` to the range from -1 to 1.
const LCG_TO_BIPOLAR: f32 = 1.0 / 2_147_483_648.0;

/// `m * (m * x + c) + c = m^2 * x + (m * c + c)`.
const fn compose_with_itself([multiplier, increment]: [i32; 2]) -> [i32; 2] {
    [multiplier.wrapping_mul(multiplier), increment.wrapping_mul(multiplier).wrapping_add(increment)]
}

/// Returns the next state of the LCG. Its high bits, which are all that a float keeps, are white enough for audio.
#[inline(always)]
pub fn advance_lcg<S: Simd, V: Lanes<S>>(state: V::Integers) -> V::Integers {
    state * LCG_STEP[0] + LCG_STEP[1]
}

/// Converts a state of the LCG to a uniform value from -1 to 1.
#[inline(always)]
pub fn lcg_to_bipolar<S: Simd, V: Lanes<S>>(state: V::Integers) -> V {
    V::from_integers(state) * LCG_TO_BIPOLAR
}

/// Uniform white noise, whose power per hertz does not depend on the sample rate.
///
/// Below the reference rate, the amplitude is scaled down. Above it, values are drawn at the reference rate and held,
/// since scaling up would exceed the range from -1 to 1.
pub struct Noise;

impl LaneUnit for Noise {
    /// The generator state, and the fraction of a hold period that remains.
    const STATE_COUNT: usize = 2;
    const IS_SEEDED: bool = true;

    #[inline(always)]
    fn run<S: Simd, V: Lanes<S>>(io: UnitIo<'_, S, V>) {
        let mut state = io.state(0).bits();
        let periods_per_frame = REFERENCE_SAMPLE_RATE / io.sample_rate;
        if periods_per_frame < 1.0 {
            let mut remaining = io.state(1);
            io.fill(
                #[inline(always)]
                |_| {
                    remaining -= periods_per_frame;
                    let is_due = remaining.simd_lt(0.0);
                    remaining = is_due.select(remaining + 1.0, remaining);
                    let next = V::from_bit_patterns(advance_lcg::<S, V>(state));
                    state = is_due.select(next, V::from_bit_patterns(state)).bits();
                    lcg_to_bipolar(state)
                },
            );
            io.set_state(1, remaining);
            return io.set_state(0, V::from_bit_patterns(state));
        }
        let scale = LCG_TO_BIPOLAR / periods_per_frame.sqrt();
        // The next four states each advance by four steps, which hides the latency of the multiplication.
        let mut upcoming = [advance_lcg::<S, V>(state); 4];
        for index in 1..4 {
            upcoming[index] = advance_lcg::<S, V>(upcoming[index - 1]);
        }
        io.generate(
            #[inline(always)]
            || {
                state = upcoming[0];
                upcoming = [upcoming[1], upcoming[2], upcoming[3], state * LCG_FOUR_STEPS[0] + LCG_FOUR_STEPS[1]];
                V::from_integers(state) * scale
            },
        );
        io.set_state(0, V::from_bit_patterns(state));
    }
}

/// White noise through parallel one-pole low-passes, which are two octaves apart and halve in gain.
///
/// The sum falls by 3 dB an octave, which is pink noise. A single pole gives brown noise.
pub struct ColouredNoise<const POLE_COUNT: usize>;

impl<const POLE_COUNT: usize> ColouredNoise<POLE_COUNT> {
    /// Returns the feedback and the input gain of each pole, and the gain of the unfiltered noise.
    #[inline(never)]
    fn design_filter(sample_rate: f32) -> ([(f32, f32); POLE_COUNT], f32) {
        let (lowest_hertz, level) = if POLE_COUNT == 1 { (20.0, 9.5) } else { (10.0, 2.86) };
        // The power density of white noise is inversely proportional to the sample rate.
        let level = level * (sample_rate / REFERENCE_SAMPLE_RATE).sqrt();
        let poles = std::array::from_fn(|index| {
            let feedback = (-TAU * lowest_hertz * (1 << (2 * index)) as f32 / sample_rate).exp();
            (feedback, (1.0 - feedback) * level / (1 << index) as f32)
        });
        // The direct path replaces the poles that would lie above the audible range.
        let direct_gain = if POLE_COUNT == 1 { 0.0 } else { level / (1 << POLE_COUNT) as f32 };
        (poles, direct_gain)
    }
}

impl<const POLE_COUNT: usize> LaneUnit for ColouredNoise<POLE_COUNT> {
    /// The generator state, and the output of each pole.
    const STATE_COUNT: usize = 1 + POLE_COUNT;
    const IS_SEEDED: bool = true;

    #[inline(always)]
    fn run<S: Simd, V: Lanes<S>>(io: UnitIo<'_, S, V>) {
        let (poles, direct_gain) = Self::design_filter(io.sample_rate);
        let mut state = io.state(0).bits();
        let mut pole_outputs = [io.splat(0.0); POLE_COUNT];
        for (index, output) in pole_outputs.iter_mut().enumerate() {
            *output = io.state(1 + index);
        }
        io.generate(
            #[inline(always)]
            || {
                state = advance_lcg::<S, V>(state);
                let white = lcg_to_bipolar::<S, V>(state);
                let mut sum = white * direct_gain;
                for (output, (feedback, gain)) in pole_outputs.iter_mut().zip(&poles) {
                    *output = output.mul_add(*feedback, white * *gain);
                    sum += *output;
                }
                sum
            },
        );
        io.set_state(0, V::from_bit_patterns(state));
        for (index, output) in pole_outputs.into_iter().enumerate() {
            io.set_state(1 + index, output);
        }
    }
}

/// Impulses of random amplitude, at random times.
///
/// An impulse lasts for one frame of the reference rate, so its area does not depend on the sample rate. A frame that it
/// covers in part has that fraction of its amplitude.
pub struct Impulses;

impl LaneUnit for Impulses {
    /// The generator state, the amplitude of the last impulse, and the frames of it that remain.
    const STATE_COUNT: usize = 3;
    const IS_SEEDED: bool = true;

    #[inline(always)]
    fn run<S: Simd, V: Lanes<S>>(io: UnitIo<'_, S, V>) {
        let seconds_per_frame = 1.0 / io.sample_rate;
        let width_frames = io.splat(io.sample_rate / REFERENCE_SAMPLE_RATE);
        let mut state = io.state(0).bits();
        let mut amplitude = io.state(1);
        let mut remaining_frames = io.state(2);
        io.map(
            0,
            #[inline(always)]
            |density| {
                state = advance_lcg::<S, V>(state);
                let draw = lcg_to_bipolar::<S, V>(state);
                let probability = (density * seconds_per_frame).min(1.0);
                // A draw within ±`probability` is uniform in that range, so it also supplies the amplitude.
                let starts = draw.abs().simd_lt(probability);
                amplitude = starts.select(draw / probability, amplitude);
                remaining_frames = starts.select(width_frames, (remaining_frames - 1.0).max(0.0));
                amplitude * remaining_frames.min(1.0)
            },
        );
        io.set_state(1, amplitude);
        io.set_state(2, remaining_frames);
        io.set_state(0, V::from_bit_patterns(state));
    }
}

/// A uniform random value, drawn for each voice and at each trigger.
pub struct Random;

impl LaneUnit for Random {
    const STATE_COUNT: usize = 1;
    const IS_SEEDED: bool = true;

    #[inline(always)]
    fn run<S: Simd, V: Lanes<S>>(io: UnitIo<'_, S, V>) {
        let state = io.trigger(2).select(V::from_bit_patterns(advance_lcg::<S, V>(io.state(0).bits())), io.state(0));
        let low = io.float(0);
        let high = io.float(1);
        let fraction = lcg_to_bipolar::<S, V>(state.bits()).mul_add(0.5, 0.5);
        io.generate(
            #[inline(always)]
            || (high - low).mul_add(fraction, low),
        );
        io.set_state(0, state);
    }
}
