//! Waveshapers, the bit crusher and the compressor.

use std::f32::consts::TAU;

use fearless_simd::prelude::*;
use hearken_core::dsp::simd::Lanes;

use super::modulators::read_smoothing_coefficient;
use super::oscillators::{compute_sine, cycles_to_phase};
use crate::graph::{LaneUnit, UnitIo};

/// `x - 4x^3 / 27`: the cubic that has the slope 1 at 0, and reaches ±1 with the slope 0 at ±1.5.
#[inline(always)]
pub fn soft_clip<S: Simd, V: Lanes<S>>(sample: V) -> V {
    let x = sample.clamped(-1.5, 1.5);
    (x * x).mul_add(-4.0 / 27.0, 1.0) * x
}

/// A cubic soft clipper.
pub struct Saturate;

impl LaneUnit for Saturate {
    #[inline(always)]
    fn run<S: Simd, V: Lanes<S>>(io: UnitIo<'_, S, V>) {
        io.map(
            0,
            #[inline(always)]
            |sample| soft_clip(sample),
        );
    }
}

/// A sine wavefolder.
pub struct Fold;

impl LaneUnit for Fold {
    #[inline(always)]
    fn run<S: Simd, V: Lanes<S>>(io: UnitIo<'_, S, V>) {
        io.map(
            0,
            #[inline(always)]
            |sample| compute_sine::<S, V>(cycles_to_phase(sample.abs() * TAU.recip())) * io.splat(1.0).copysign(sample),
        );
    }
}

/// A piecewise linear transfer curve, evaluated without branches as a sum of clamped ramps.
pub struct Shape;

impl LaneUnit for Shape {
    /// The slope of the segment that starts at each row.
    const STATE_COUNT_PER_ROW: usize = 1;

    #[inline(always)]
    fn run<S: Simd, V: Lanes<S>>(io: UnitIo<'_, S, V>) {
        let Some(table) = io.table else { return };
        let iter_segments = || table.rows().zip(table.rows().skip(1)).enumerate();
        for (index, (start, end)) in iter_segments() {
            io.set_state(index, io.splat(((end[1] - start[1]) / (end[0] - start[0])) as f32));
        }
        io.map(
            0,
            #[inline(always)]
            |sample| {
                let mut output = io.splat(table.cells[1] as f32);
                for (index, (start, end)) in iter_segments() {
                    let offset = sample.clamped(start[0] as f32, end[0] as f32) - start[0] as f32;
                    output = offset.mul_add(io.state(index), output);
                }
                output
            },
        );
    }
}

/// Reduces the bit depth and the sample rate.
pub struct Crush;

impl LaneUnit for Crush {
    /// The held sample, and the fraction of its hold time that remains.
    const STATE_COUNT: usize = 2;

    #[inline(always)]
    fn run<S: Simd, V: Lanes<S>>(io: UnitIo<'_, S, V>) {
        let levels_per_unit = (io.float(1).clamped(1.0, 24.0) - 1.0).exp2();
        let rate_ratio = (io.float(2) / io.sample_rate).clamped(1e-3, 1.0);
        let mut held = io.state(0);
        let mut remaining = io.state(1);
        io.map(
            0,
            #[inline(always)]
            |sample| {
                let is_due = remaining.simd_le(0.0);
                held = is_due.select(sample.mul_add(levels_per_unit, 0.5).floor() / levels_per_unit, held);
                remaining = is_due.select(remaining + 1.0, remaining) - rate_ratio;
                held
            },
        );
        io.set_state(0, held);
        io.set_state(1, remaining);
    }
}

/// A feed-forward compressor with a quadratic knee that is 6 dB wide.
///
/// It smooths the base-2 logarithm of the gain, so that attack and release times do not depend on the depth.
pub struct Compress;

impl LaneUnit for Compress {
    /// The logarithmic gain reduction after the release stage, and after the attack stage.
    const STATE_COUNT: usize = 2;

    #[inline(always)]
    fn run<S: Simd, V: Lanes<S>>(io: UnitIo<'_, S, V>) {
        let input = io.audio(0);
        let key = io.audio(1);
        let log_threshold = io.float(2).clamped(1e-6, 1e6).log2();
        let slope = -io.float(3).clamped(1.0, 1e3).recip() + 1.0;
        let attack = read_smoothing_coefficient(&io, 4);
        let release = read_smoothing_coefficient(&io, 5);
        let mut peak_reduction = io.state(0);
        let mut reduction = io.state(1);
        io.fill(
            #[inline(always)]
            |frame| {
                let overshoot = key.get(frame).abs().log2() - log_threshold;
                let knee = (overshoot + 0.5).clamped(0.0, 1.0);
                let target_reduction = (knee * knee * 0.5).max(overshoot) * slope;
                peak_reduction =
                    (target_reduction - peak_reduction).mul_add(release, peak_reduction).max(target_reduction);
                reduction = (peak_reduction - reduction).mul_add(attack, reduction);
                input.get(frame) * (-reduction).exp2()
            },
        );
        io.set_state(0, peak_reduction.flushed());
        io.set_state(1, reduction.flushed());
    }
}
