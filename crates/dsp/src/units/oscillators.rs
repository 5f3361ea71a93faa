//! Oscillators. A phase is a 32-bit integer that wraps once per cycle, so it accumulates no rounding error.

use std::f32::consts::TAU;

use fearless_simd::prelude::*;
use hearken_core::dsp::simd::Lanes;

use crate::graph::{LaneUnit, UnitIo};

const PHASE_UNITS_PER_CYCLE: f32 = 4_294_967_296.0;
const QUARTER_CYCLE: i32 = 1 << 30;
/// The highest frequency, just below the Nyquist frequency.
const MAX_CYCLES_PER_FRAME: f32 = 0.499;

#[inline(always)]
fn compute_phase_increment<S: Simd, V: Lanes<S>>(cycles_per_frame: V) -> V::Integers {
    (cycles_per_frame.clamped(-MAX_CYCLES_PER_FRAME, MAX_CYCLES_PER_FRAME) * PHASE_UNITS_PER_CYCLE).truncated()
}

/// Converts any number of `cycles` to a phase. The conversion goes through 31 bits, which fit in a signed integer.
#[inline(always)]
pub fn cycles_to_phase<S: Simd, V: Lanes<S>>(cycles: V) -> V::Integers {
    ((cycles - cycles.floor()).clamped(0.0, 0.999_999_9) * (PHASE_UNITS_PER_CYCLE / 2.0)).truncated() << 1
}

/// Converts a signed `phase` to a value from -1 to 1.
#[inline(always)]
fn phase_to_bipolar<S: Simd, V: Lanes<S>>(phase: V::Integers) -> V {
    V::from_integers(phase) * (2.0 / PHASE_UNITS_PER_CYCLE)
}

/// Returns the sine of `phase`.
#[inline(always)]
pub fn compute_sine<S: Simd, V: Lanes<S>>(phase: V::Integers) -> V {
    // `|phase + π/2| - π/2` has the same sine as `phase`, and lies in the polynomial's range of ±π/2.
    V::from_integers(phase + QUARTER_CYCLE).abs().mul_add(2.0 / PHASE_UNITS_PER_CYCLE, -0.5).sin_pi()
}

/// Returns a rising sawtooth with PolyBLEP correction: `(1 - d)^2` towards 0, within `d < 1` frames of the step.
#[inline(always)]
fn compute_saw<S: Simd, V: Lanes<S>>(phase: V::Integers, half_period_frames: V) -> V {
    let ramp = phase_to_bipolar::<S, V>(phase ^ i32::MIN);
    // `1 - d`: 1 at the step, and 0 from one frame before and after the step.
    let proximity = (ramp.abs() - 1.0).mul_add(half_period_frames, 1.0).max(0.0);
    proximity.mul_add(proximity.copysign(-ramp), ramp)
}

#[inline(always)]
fn compute_half_period_frames<S: Simd, V: Lanes<S>>(cycles_per_frame: V) -> V {
    V::splat(cycles_per_frame.token(), 0.5) / cycles_per_frame.abs().clamped(1e-7, MAX_CYCLES_PER_FRAME)
}

/// Fills the output at the frequency of the first input. The phase is state 0.
///
/// `waveform` receives the frame index, the phase, and the frequency in cycles per frame.
#[inline(always)]
fn run_oscillator<S: Simd, V: Lanes<S>>(io: &UnitIo<'_, S, V>, mut waveform: impl FnMut(usize, V::Integers, V) -> V) {
    let seconds_per_frame = 1.0 / io.sample_rate;
    let mut phase = io.state(0).bits();
    if let Some(frequency) = io.constant_input(0) {
        let cycles_per_frame = frequency * seconds_per_frame;
        let increment = compute_phase_increment(cycles_per_frame);
        io.fill(
            #[inline(always)]
            |frame| {
                let sample = waveform(frame, phase, cycles_per_frame);
                phase += increment;
                sample
            },
        );
    } else {
        let frequency = io.audio(0);
        io.fill(
            #[inline(always)]
            |frame| {
                let cycles_per_frame = frequency.get(frame) * seconds_per_frame;
                let sample = waveform(frame, phase, cycles_per_frame);
                phase += compute_phase_increment(cycles_per_frame);
                sample
            },
        );
    }
    io.set_state(0, V::from_bit_patterns(phase));
}

pub struct Sine;

impl LaneUnit for Sine {
    const STATE_COUNT: usize = 1;

    #[inline(always)]
    fn run<S: Simd, V: Lanes<S>>(io: UnitIo<'_, S, V>) {
        run_oscillator(
            &io,
            #[inline(always)]
            |_, phase, _| compute_sine(phase),
        );
    }
}

pub struct Saw;

impl LaneUnit for Saw {
    const STATE_COUNT: usize = 1;

    #[inline(always)]
    fn run<S: Simd, V: Lanes<S>>(io: UnitIo<'_, S, V>) {
        run_oscillator(
            &io,
            #[inline(always)]
            |_, phase, cycles_per_frame| compute_saw(phase, compute_half_period_frames(cycles_per_frame)),
        );
    }
}

/// The difference of two sawtooths that are offset by the pulse width.
pub struct Pulse;

impl LaneUnit for Pulse {
    const STATE_COUNT: usize = 1;

    #[inline(always)]
    fn run<S: Simd, V: Lanes<S>>(io: UnitIo<'_, S, V>) {
        let width = io.audio(1);
        run_oscillator(
            &io,
            #[inline(always)]
            |frame, phase, cycles_per_frame| {
                let phase_offset = cycles_to_phase(width.get(frame).clamped(0.0, 1.0));
                let half_period_frames = compute_half_period_frames(cycles_per_frame);
                compute_saw(phase - phase_offset, half_period_frames) - compute_saw(phase, half_period_frames)
            },
        );
    }
}

/// A triangle with PolyBLAMP correction. A corner is a step in the slope, so its correction is the integral of the
/// PolyBLEP correction, which is cubic.
pub struct Triangle;

impl LaneUnit for Triangle {
    const STATE_COUNT: usize = 1;

    #[inline(always)]
    fn run<S: Simd, V: Lanes<S>>(io: UnitIo<'_, S, V>) {
        run_oscillator(
            &io,
            #[inline(always)]
            |_, phase, cycles_per_frame| {
                let naive = phase_to_bipolar::<S, V>(phase + QUARTER_CYCLE).abs().mul_add(2.0, -1.0);
                let half_period_frames = compute_half_period_frames(cycles_per_frame);
                let proximity = (naive.abs() - 1.0).mul_add(half_period_frames * 0.5, 1.0).max(0.0);
                let correction = (proximity * proximity * proximity).copysign(-naive);
                correction.mul_add(half_period_frames.recip() * (2.0 / 3.0), naive)
            },
        );
    }
}

/// A ramp from 0 to 1, with no anti-aliasing.
pub struct Phasor;

impl LaneUnit for Phasor {
    const STATE_COUNT: usize = 1;

    #[inline(always)]
    fn run<S: Simd, V: Lanes<S>>(io: UnitIo<'_, S, V>) {
        run_oscillator(
            &io,
            #[inline(always)]
            |_, phase, _| phase_to_bipolar::<S, V>(phase ^ i32::MIN).mul_add(0.5, 0.5),
        );
    }
}

/// Two-operator phase modulation.
pub struct Fm;

impl LaneUnit for Fm {
    /// The phases of the carrier and the modulator.
    const STATE_COUNT: usize = 2;

    #[inline(always)]
    fn run<S: Simd, V: Lanes<S>>(io: UnitIo<'_, S, V>) {
        let ratio = io.float(1);
        let modulation_index = io.audio(2);
        let mut modulator_phase = io.state(1).bits();
        run_oscillator(
            &io,
            #[inline(always)]
            |frame, phase, cycles_per_frame| {
                let offset_cycles = compute_sine::<S, V>(modulator_phase) * modulation_index.get(frame) * TAU.recip();
                modulator_phase += compute_phase_increment(cycles_per_frame * ratio);
                compute_sine(phase + cycles_to_phase(offset_cycles))
            },
        );
        io.set_state(1, V::from_bit_patterns(modulator_phase));
    }
}
