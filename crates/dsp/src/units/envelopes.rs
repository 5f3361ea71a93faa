//! Envelope generators.

use fearless_simd::prelude::*;
use hearken_core::dsp::simd::Lanes;

use super::LOG2_60_DB;
use crate::graph::{LaneUnit, UnitIo};

/// An envelope below this level, -80 dB, no longer keeps its voice alive.
const MIN_ACTIVE_LEVEL: f32 = 1e-4;

/// Returns the time input `port` in frames, clamped to between one frame and about two days.
#[inline(always)]
pub fn read_time_in_frames<S: Simd, V: Lanes<S>>(io: &UnitIo<'_, S, V>, port: usize) -> V {
    (io.float(port) * io.sample_rate).clamped(1.0, 1e10)
}

/// A linear ADSR envelope, at audio rate or at block rate.
pub struct Adsr<const IS_AUDIO_RATE: bool>;

/// An envelope's level at `t` frames after its gate last changed, as `min(rise(t), max(fall(t), floor))`.
///
/// With the gate open, `rise` is the attack, `fall` is the decay extended backwards, and `floor` is the sustain level.
/// With the gate closed, `rise` is constant and `fall` is the release. The stages thus need no branches.
struct AdsrCurve<V> {
    rise_intercept: V,
    rise_slope: V,
    fall_intercept: V,
    fall_slope: V,
    floor: V,
}

impl<V> AdsrCurve<V> {
    #[inline(always)]
    fn new<S: Simd>(io: &UnitIo<'_, S, V>, is_open: V::Mask, start_level: V) -> Self
    where
        V: Lanes<S>,
    {
        let zero = io.splat(0.0);
        let attack_frames = read_time_in_frames(io, 1);
        let sustain = io.float(3).clamped(0.0, 1.0);
        let peak_time = (-start_level + 1.0) * attack_frames;
        let decay_slope = (sustain - 1.0) / read_time_in_frames(io, 2);
        Self {
            rise_intercept: start_level,
            rise_slope: is_open.select(attack_frames.recip(), zero),
            fall_intercept: is_open.select(-decay_slope * peak_time + 1.0, start_level),
            fall_slope: is_open.select(decay_slope, -start_level / read_time_in_frames(io, 4)),
            floor: is_open.select(sustain, zero),
        }
    }

    #[inline(always)]
    fn evaluate<S: Simd>(&self, time: V) -> V
    where
        V: Lanes<S>,
    {
        let fall = time.mul_add(self.fall_slope, self.fall_intercept);
        fall.max(self.floor).min(time.mul_add(self.rise_slope, self.rise_intercept))
    }
}

impl<const IS_AUDIO_RATE: bool> LaneUnit for Adsr<IS_AUDIO_RATE> {
    /// The gate, the level at its last change, and the frames since that change.
    const STATE_COUNT: usize = 3;

    #[inline(always)]
    fn run<S: Simd, V: Lanes<S>>(io: UnitIo<'_, S, V>) {
        let was_open = io.state(0).simd_gt(0.0);
        let is_open = io.float(0).simd_gt(0.0);
        let mut start_level = io.state(1);
        let mut time = io.state(2) + if IS_AUDIO_RATE { 0.0 } else { io.control_step_frames() };
        let restarts = (was_open ^ is_open) | (is_open & io.trigger(5));
        if restarts.any_true() {
            start_level = restarts.select(AdsrCurve::new(&io, was_open, start_level).evaluate(time), start_level);
            time = restarts.select(io.splat(0.0), time);
        }
        let curve = AdsrCurve::new(&io, is_open, start_level);
        io.generate(
            #[inline(always)]
            || {
                let level = curve.evaluate(time);
                time += if IS_AUDIO_RATE { 1.0 } else { 0.0 };
                level
            },
        );
        io.keep_alive(curve.evaluate(time + 1.0).simd_gt(0.0));
        io.set_state(0, io.float(0));
        io.set_state(1, start_level);
        io.set_state(2, time);
    }
}

/// A triggered exponential decay.
pub struct Decay;

impl LaneUnit for Decay {
    /// The level.
    const STATE_COUNT: usize = 1;

    #[inline(always)]
    fn run<S: Simd, V: Lanes<S>>(io: UnitIo<'_, S, V>) {
        let decay_factor = (io.splat(-LOG2_60_DB) / read_time_in_frames(&io, 1)).exp2().min(1.0 - f32::EPSILON);
        let mut level = io.trigger(0).select(io.float(2), io.state(0));
        io.generate(
            #[inline(always)]
            || {
                let output = level;
                level *= decay_factor;
                output
            },
        );
        io.keep_alive(level.abs().simd_gt(MIN_ACTIVE_LEVEL));
        io.set_state(0, level.flushed());
    }
}

/// A triggered block-rate ramp, which is linear or exponential.
pub struct Sweep<const IS_EXPONENTIAL: bool>;

impl<const IS_EXPONENTIAL: bool> LaneUnit for Sweep<IS_EXPONENTIAL> {
    /// The fraction of the ramp that remains.
    const STATE_COUNT: usize = 1;

    #[inline(always)]
    fn run<S: Simd, V: Lanes<S>>(io: UnitIo<'_, S, V>) {
        let step = io.splat(io.control_step_frames()) / read_time_in_frames(&io, 3);
        let remaining = io.trigger(0).select(io.splat(1.0), (io.state(0) - step).max(0.0));
        let start = if IS_EXPONENTIAL { io.float(1).log2() } else { io.float(1) };
        let end = if IS_EXPONENTIAL { io.float(2).log2() } else { io.float(2) };
        let value = (start - end).mul_add(remaining, end);
        io.set_output(if IS_EXPONENTIAL { value.exp2() } else { value });
        io.set_state(0, remaining);
    }
}

/// Converts a trigger to a gate of a given length.
pub struct Gate;

impl LaneUnit for Gate {
    /// The frames until the gate closes.
    const STATE_COUNT: usize = 1;

    #[inline(always)]
    fn run<S: Simd, V: Lanes<S>>(io: UnitIo<'_, S, V>) {
        let countdown = (io.state(0) - io.control_step_frames()).max(0.0);
        let remaining_frames = io.trigger(0).select(read_time_in_frames(&io, 1), countdown);
        let is_open = remaining_frames.simd_gt(0.0);
        io.set_output(is_open.select(io.splat(1.0), remaining_frames));
        io.keep_alive(is_open);
        io.set_state(0, remaining_frames);
    }
}
