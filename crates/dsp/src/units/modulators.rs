//! Control signals. A `float` output advances only at the start of a block, so splitting a block does not change it.

use std::f32::consts::LOG2_E;

use fearless_simd::prelude::*;
use hearken_core::dsp::simd::Lanes;

use super::envelopes::read_time_in_frames;
use super::noise::{advance_lcg, lcg_to_bipolar};
use super::oscillators::{compute_sine, cycles_to_phase};
use crate::graph::{LaneUnit, UnitIo};

/// Returns the per-frame coefficient of a one-pole smoother whose time constant is the input `port`.
///
/// For `n` frames, `1 / (n + 1/2)` is the first-order Padé approximant of `1 - e^(-1/n)`.
#[inline(always)]
pub fn read_smoothing_coefficient<S: Simd, V: Lanes<S>>(io: &UnitIo<'_, S, V>, port: usize) -> V {
    (read_time_in_frames(io, port) + 0.5).recip()
}

/// Returns the number of cycles, at most 1, by which the frequency in the first input advances in this span.
#[inline(always)]
fn compute_elapsed_cycles<S: Simd, V: Lanes<S>>(io: &UnitIo<'_, S, V>) -> V {
    (io.float(0) * (io.control_step_frames() / io.sample_rate)).clamped(0.0, 1.0)
}

/// Returns the state `index`, or `initial` in a voice's first call. The state `index + 1` is the initialization flag.
#[inline(always)]
fn load_state_or<S: Simd, V: Lanes<S>>(io: &UnitIo<'_, S, V>, index: usize, initial: V) -> V {
    let is_initialized = io.state(index + 1).simd_gt(0.0);
    io.set_state(index + 1, io.splat(1.0));
    is_initialized.select(io.state(index), initial)
}

/// A block-rate sine.
pub struct Lfo;

impl LaneUnit for Lfo {
    /// The phase.
    const STATE_COUNT: usize = 1;

    #[inline(always)]
    fn run<S: Simd, V: Lanes<S>>(io: UnitIo<'_, S, V>) {
        let phase = io.state(0).bits() + cycles_to_phase(compute_elapsed_cycles(&io));
        io.set_output(compute_sine(phase + cycles_to_phase(io.float(1))));
        io.set_state(0, V::from_bit_patterns(phase));
    }
}

/// Value noise: smoothstep interpolation between random targets.
pub struct Drift;

impl LaneUnit for Drift {
    /// The generator state, which gives the segment's start value, and the fraction of the segment that has elapsed.
    const STATE_COUNT: usize = 2;
    const IS_SEEDED: bool = true;

    #[inline(always)]
    fn run<S: Simd, V: Lanes<S>>(io: UnitIo<'_, S, V>) {
        let progress = io.state(1) + compute_elapsed_cycles(&io);
        let rng_state =
            progress.simd_ge(1.0).select(V::from_bit_patterns(advance_lcg::<S, V>(io.state(0).bits())), io.state(0));
        let start = lcg_to_bipolar::<S, V>(rng_state.bits());
        let end = lcg_to_bipolar::<S, V>(advance_lcg::<S, V>(rng_state.bits()));
        let progress = progress - progress.floor();
        io.set_output((end - start).mul_add(progress * progress * progress.mul_add(-2.0, 3.0), start));
        io.set_state(0, rng_state);
        io.set_state(1, progress);
    }
}

/// A periodic trigger with optional jitter.
pub struct Metro;

impl LaneUnit for Metro {
    /// The generator state, the cycles until the next trigger, and the initialization flag.
    const STATE_COUNT: usize = 3;
    const IS_SEEDED: bool = true;

    #[inline(always)]
    fn run<S: Simd, V: Lanes<S>>(io: UnitIo<'_, S, V>) {
        let elapsed_cycles = compute_elapsed_cycles(&io);
        let remaining_cycles = load_state_or(&io, 1, elapsed_cycles) - elapsed_cycles;
        let fires = remaining_cycles.simd_le(0.0);
        let next_rng_state = advance_lcg::<S, V>(io.state(0).bits());
        let interval = lcg_to_bipolar::<S, V>(next_rng_state).mul_add(io.float(1).clamped(0.0, 1.0), 1.0);
        io.set_output(fires.select(io.splat(1.0), io.splat(0.0)));
        io.set_state(0, fires.select(V::from_bit_patterns(next_rng_state), io.state(0)));
        io.set_state(1, fires.select((remaining_cycles + interval).max(1e-6), remaining_cycles));
    }
}

/// Sample and hold.
pub struct Hold;

impl LaneUnit for Hold {
    /// The held value, and the initialization flag.
    const STATE_COUNT: usize = 2;

    #[inline(always)]
    fn run<S: Simd, V: Lanes<S>>(io: UnitIo<'_, S, V>) {
        let held = io.trigger(1).select(io.float(0), load_state_or(&io, 0, io.float(0)));
        io.set_output(held);
        io.set_state(0, held);
    }
}

/// An audio-rate one-pole smoother that starts at its first input value.
pub struct Smooth;

impl LaneUnit for Smooth {
    /// The output, and the initialization flag.
    const STATE_COUNT: usize = 2;

    #[inline(always)]
    fn run<S: Simd, V: Lanes<S>>(io: UnitIo<'_, S, V>) {
        let coefficient = read_smoothing_coefficient(&io, 1);
        let mut value = load_state_or(&io, 0, io.audio(0).get(0));
        io.map(
            0,
            #[inline(always)]
            |target| {
                value = (target - value).mul_add(coefficient, value);
                value
            },
        );
        io.set_state(0, value.flushed());
    }
}

/// A block-rate one-pole smoother that starts at its first input value.
pub struct Glide;

impl LaneUnit for Glide {
    /// The output, and the initialization flag.
    const STATE_COUNT: usize = 2;

    #[inline(always)]
    fn run<S: Simd, V: Lanes<S>>(io: UnitIo<'_, S, V>) {
        let target = io.float(0);
        let previous = load_state_or(&io, 0, target);
        let coefficient = -(io.splat(-LOG2_E * io.control_step_frames()) / read_time_in_frames(&io, 1)).exp2() + 1.0;
        let value = (target - previous).mul_add(coefficient, previous).flushed();
        io.set_output(value);
        io.set_state(0, value);
    }
}

/// A peak envelope follower. Its output is the envelope at the start of the block.
pub struct Follower;

impl LaneUnit for Follower {
    /// The current envelope, and the envelope at the start of the block.
    const STATE_COUNT: usize = 2;

    #[inline(always)]
    fn run<S: Simd, V: Lanes<S>>(io: UnitIo<'_, S, V>) {
        let input = io.audio(0);
        let attack = read_smoothing_coefficient(&io, 1);
        let release = read_smoothing_coefficient(&io, 2);
        let mut envelope = io.state(0);
        io.set_state(1, if io.starts_block { envelope } else { io.state(1) });
        for frame in 0..io.frame_count() {
            let difference = input.get(frame).abs() - envelope;
            envelope = difference.mul_add(difference.simd_gt(0.0).select(attack, release), envelope);
        }
        io.set_output(io.state(1));
        io.set_state(0, envelope.flushed());
    }
}

/// Converts audio to a `float`: the last sample before the block.
pub struct Latch;

impl LaneUnit for Latch {
    /// The last sample, the initialization flag, and the output of this block.
    const STATE_COUNT: usize = 3;

    #[inline(always)]
    fn run<S: Simd, V: Lanes<S>>(io: UnitIo<'_, S, V>) {
        let input = io.audio(0);
        let is_first_call = io.state(1).simd_eq(0.0);
        let last_sample = load_state_or(&io, 0, input.get(0));
        io.set_state(2, if io.starts_block { last_sample } else { is_first_call.select(last_sample, io.state(2)) });
        io.set_output(io.state(2));
        io.set_state(0, input.get(io.frame_count()));
    }
}
