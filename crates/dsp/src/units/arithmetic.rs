//! Stateless units: arithmetic, panning and table lookup.

use fearless_simd::prelude::*;
use hearken_core::dsp::simd::Lanes;

use crate::graph::{LaneUnit, UnitIo};

macro_rules! define_binary_units {
    ($($name:ident($a:ident, $b:ident) => $result:expr;)*) => {$(
        pub struct $name;

        impl LaneUnit for $name {
            #[inline(always)]
            fn run<S: Simd, V: Lanes<S>>(io: UnitIo<'_, S, V>) {
                io.combine(#[inline(always)] |$a, $b| $result);
            }
        }
    )*};
}

define_binary_units! {
    Add(a, b) => a + b;
    Subtract(a, b) => a - b;
    Multiply(a, b) => a * b;
    Divide(a, b) => b.simd_eq(0.0).select(b, a / b);
    Min(a, b) => a.min(b);
    Max(a, b) => a.max(b);
    Pow(a, b) => a.simd_gt(0.0).select((a.log2() * b).exp2(), V::splat(a.token(), 0.0));
}

/// An equal-power panner: the gains are the cosine and the sine of an angle from 0 to π/2.
pub struct Pan;

impl LaneUnit for Pan {
    #[inline(always)]
    fn run<S: Simd, V: Lanes<S>>(io: UnitIo<'_, S, V>) {
        if let Some(position) = io.constant_input(1) {
            let [left_gain, right_gain] = compute_pan_gains(position);
            return io.map_to_outputs(
                0,
                #[inline(always)]
                |sample| [sample * left_gain, sample * right_gain],
            );
        }
        // A gain ramp has replaced the position with a buffer.
        let positions = io.audio(1);
        let mut frame = 0;
        io.map_to_outputs(
            0,
            #[inline(always)]
            |sample| {
                let [left_gain, right_gain] = compute_pan_gains(positions.get(frame));
                frame += 1;
                [sample * left_gain, sample * right_gain]
            },
        );
    }
}

#[inline(always)]
fn compute_pan_gains<S: Simd, V: Lanes<S>>(position: V) -> [V; 2] {
    let angle_over_pi = (position.clamped(-1.0, 1.0) + 1.0) * 0.25;
    [angle_over_pi.cos_pi(), angle_over_pi.sin_pi()]
}

/// Linear interpolation in a table whose first column holds ascending keys.
pub struct Lookup;

impl LaneUnit for Lookup {
    #[inline(always)]
    fn run<S: Simd, V: Lanes<S>>(io: UnitIo<'_, S, V>) {
        let Some(table) = io.table else { return };
        let key = io.float(0);
        // Adding 0.5 makes the later truncation round to the nearest column.
        let columns = io.float(2).clamped(0.0, table.columns as f32 - 1.0) + 0.5;
        let mut result = io.splat(0.0);
        let mut previous_key = None;
        // Each row fades in over the earlier rows as `key` goes from the previous row's key to the row's own key.
        for row in table.rows() {
            let row_key = row[0] as f32;
            let weight = match previous_key.replace(row_key) {
                Some(previous_key) => ((key - previous_key) / (row_key - previous_key)).clamped(0.0, 1.0),
                None => io.splat(1.0),
            };
            if weight.simd_gt(0.0).any_true() {
                let value = V::from_fn(io.simd, |lane| row[columns[lane] as usize] as f32);
                result = result * (-weight + 1.0) + value * weight;
            }
        }
        io.generate(
            #[inline(always)]
            || result,
        );
    }
}
