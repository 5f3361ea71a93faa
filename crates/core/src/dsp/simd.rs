//! SIMD vectors with one lane per voice, and the math functions that kernels apply to them.

use std::cell::Cell;

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, f32x16, i32x8, i32x16};

/// The number of voices in a batch: one AVX-512 vector, two AVX2 vectors, or four SSE or NEON vectors.
pub const LANES: usize = 16;
/// The number of lanes in half a batch. Only one half is processed if the other has no voices.
pub const HALF_LANES: usize = LANES / 2;

/// One value for each lane of a batch. It is a cell so that a step's output can alias its input.
#[derive(Clone, Default)]
#[repr(align(64))]
pub struct LaneCell(Cell<[[f32; HALF_LANES]; 2]>);

impl LaneCell {
    /// Creates a cell with `value` in every lane.
    #[inline]
    pub const fn filled(value: f32) -> Self {
        Self(Cell::new([[value; HALF_LANES]; 2]))
    }

    /// Returns the lower 8 lanes if `half` is 0, and the upper 8 if it is 1.
    #[inline(always)]
    pub fn half(&self, half: usize) -> &Cell<[f32; HALF_LANES]> {
        &self.0.as_array_of_cells()[half & 1]
    }

    /// Returns the value of one lane.
    #[inline(always)]
    pub fn lane(&self, lane: usize) -> &Cell<f32> {
        &self.half(lane / HALF_LANES).as_array_of_cells()[lane % HALF_LANES]
    }

    /// Returns all lanes, and resets them to zero.
    #[inline(always)]
    pub fn take(&self) -> [f32; LANES] {
        bytemuck::cast(self.0.take())
    }

    /// Copies all lanes from `other`.
    #[inline(always)]
    pub fn copy_from(&self, other: &Self) {
        self.0.set(other.0.get());
    }
}

/// A vector of 8 or 16 lanes. A lane's result does not depend on the vector's width.
pub trait Lanes<S: Simd>: SimdFloat<S, Element = f32> {
    /// The `i32` vector of equal width.
    type Integers: SimdInt<S, Element = i32>;

    /// Loads from `cell`. A vector of 8 lanes loads the half that `half` selects, and one of 16 ignores `half`.
    fn load_from(simd: S, cell: &LaneCell, half: usize) -> Self;
    /// Stores to `cell`. A vector of 8 lanes stores to the half that `half` selects, and one of 16 ignores `half`.
    fn store_to(self, cell: &LaneCell, half: usize);
    /// Converts to integers, rounding towards zero.
    fn truncated(self) -> Self::Integers;
    /// Converts integers to floats.
    fn from_integers(integers: Self::Integers) -> Self;
    /// Reinterprets the floats as their IEEE 754 bit patterns.
    fn bits(self) -> Self::Integers;
    /// Reinterprets IEEE 754 bit patterns as floats.
    fn from_bit_patterns(bits: Self::Integers) -> Self;

    /// Loads the first lanes of `cell`.
    #[inline(always)]
    fn load(simd: S, cell: &LaneCell) -> Self {
        Self::load_from(simd, cell, 0)
    }

    /// Stores to the first lanes of `cell`.
    #[inline(always)]
    fn store(self, cell: &LaneCell) {
        self.store_to(cell, 0);
    }

    /// Clamps each lane to `low..=high`. NaN becomes `low`.
    #[inline(always)]
    fn clamped(self, low: f32, high: f32) -> Self {
        self.simd_gt(low).select(self, Self::splat(self.token(), low)).min(high)
    }

    /// Flushes magnitudes below 1e-15 to zero, before they can decay to denormal numbers, which are slow.
    #[inline(always)]
    fn flushed(self) -> Self {
        self.abs().simd_lt(1e-15).select(Self::splat(self.token(), 0.0), self)
    }

    /// Evaluates a polynomial by Horner's method. `coefficients` starts with the highest power.
    #[inline(always)]
    fn polynomial<const N: usize>(self, coefficients: [f32; N]) -> Self {
        let mut sum = Self::splat(self.token(), coefficients[0]);
        for coefficient in &coefficients[1..] {
            sum = sum.mul_add(self, *coefficient);
        }
        sum
    }

    /// Returns `2^self`, with a relative error below 3e-7. The exponent is clamped to ±126.
    #[inline(always)]
    fn exp2(self) -> Self {
        let power = self.clamped(-126.0, 126.0);
        let integer_part = (power + 0.5).floor();
        // The Taylor series of e^x for |x| <= ln(2) / 2, multiplied by a float whose exponent field is `integer_part`.
        let x = (power - integer_part) * std::f32::consts::LN_2;
        x.polynomial([1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0])
            * Self::from_bit_patterns((integer_part.truncated() + 127) << 23)
    }

    /// Returns the base-2 logarithm. The argument is clamped to at least 1e-30.
    #[inline(always)]
    fn log2(self) -> Self {
        let bits = self.clamped(1e-30, f32::MAX).bits();
        // Split the argument into a power of 2 and a mantissa between sqrt(1/2) and sqrt(2).
        let exponent = (bits - std::f32::consts::FRAC_1_SQRT_2.to_bits() as i32) >> 23;
        let mantissa = Self::from_bit_patterns(bits - (exponent << 23));
        // ln(mantissa) = 2 artanh(x), whose Taylor series converges quickly because |x| < 0.18.
        let x = (mantissa - 1.0) / (mantissa + 1.0);
        let natural_log = (x * x).polynomial([2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0, 2.0]) * x;
        natural_log.mul_add(std::f32::consts::LOG2_E, Self::from_integers(exponent))
    }

    /// Approximates the base-2 logarithm of a positive number, with an absolute error below 0.05.
    ///
    /// A float's bit pattern, read as an integer, is a scaled and offset piecewise-linear approximation of its
    /// logarithm.
    #[inline(always)]
    fn approximate_log2(self) -> Self {
        Self::from_integers(self.bits()).mul_add(1.0 / (1 << 23) as f32, -126.957)
    }

    /// Returns the inverse of [`Self::approximate_log2`]. The exponent is clamped to ±100.
    #[inline(always)]
    fn approximate_exp2(self) -> Self {
        Self::from_bit_patterns(
            self.max(-100.0).min(100.0).mul_add((1 << 23) as f32, 126.957 * (1 << 23) as f32).truncated(),
        )
    }

    /// Returns `sin(π·self)` for arguments in `-0.5..=0.5`, with an absolute error below 1e-6.
    #[inline(always)]
    fn sin_pi(self) -> Self {
        (self * self).polynomial([0.077_218_39, -0.598_044_2, 2.550_031_2, -5.167_707, std::f32::consts::PI]) * self
    }

    /// Returns `cos(π·self)` for arguments in `0.0..=1.0`.
    #[inline(always)]
    fn cos_pi(self) -> Self {
        (-self + 0.5).sin_pi()
    }
}

macro_rules! impl_lanes {
    ($floats:ident, $integers:ident, |$cell:ident, $half:ident| $storage:expr) => {
        impl<S: Simd> Lanes<S> for $floats<S> {
            type Integers = $integers<S>;

            #[inline(always)]
            fn load_from(simd: S, $cell: &LaneCell, $half: usize) -> Self {
                Self::load_array(simd, bytemuck::cast($storage.get()))
            }

            #[inline(always)]
            fn store_to(self, $cell: &LaneCell, $half: usize) {
                $storage.set(bytemuck::cast(self.to_array()));
            }

            #[inline(always)]
            fn truncated(self) -> Self::Integers {
                self.to_int()
            }

            #[inline(always)]
            fn from_integers(integers: Self::Integers) -> Self {
                integers.to_float()
            }

            #[inline(always)]
            fn bits(self) -> Self::Integers {
                self.bitcast()
            }

            #[inline(always)]
            fn from_bit_patterns(bits: Self::Integers) -> Self {
                bits.bitcast()
            }
        }
    };
}

impl_lanes!(f32x8, i32x8, |cell, half| cell.half(half));
impl_lanes!(f32x16, i32x16, |cell, _half| cell.0);

/// Iterates over the indices of the set bits of `mask`, in ascending order.
#[inline]
pub fn iter_lanes(mut mask: u16) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = mask.lowest_one().map(|lane| lane as usize % LANES);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

#[cfg(test)]
mod tests {
    use fearless_simd::Level;

    use super::*;
    use crate::dispatch;

    /// Returns the maximum error from `low` to `high`. The error is relative where the expected magnitude exceeds 1.
    fn measure_max_error<S: Simd>(
        simd: S,
        [low, high]: [f32; 2],
        approximation: fn(f32x8<S>) -> f32x8<S>,
        reference: fn(f64) -> f64,
    ) -> f64 {
        let error = |step: i32| {
            let x = low + (high - low) * step as f32 / 10_000.0;
            let expected = reference(f64::from(x));
            (f64::from(approximation(f32x8::splat(simd, x))[0]) - expected).abs() / expected.abs().max(1.0)
        };
        (0..=10_000).map(error).fold(0.0, f64::max)
    }

    #[test]
    fn approximations_match_standard_library() {
        dispatch!(Level::new(), simd => {
            assert!(measure_max_error(simd, [0.0, 40.0], Lanes::exp2, f64::exp2) < 3e-7);
            assert!(measure_max_error(simd, [0.001, 50.0], Lanes::log2, f64::log2) < 3e-7);
            assert!(measure_max_error(simd, [0.5, 2.0], Lanes::approximate_log2, f64::log2) < 0.05);
            assert!(measure_max_error(simd, [-0.5, 0.5], Lanes::sin_pi, |x| (x * std::f64::consts::PI).sin()) < 1e-6);
        });
    }

    #[test]
    fn clamp_replaces_nan_and_flush_removes_tiny_values() {
        dispatch!(Level::new(), simd => {
            assert_eq!(f32x8::splat(simd, f32::NAN).clamped(-1.0, 1.0)[0], -1.0);
            assert_eq!(f32x8::splat(simd, -1e-20).flushed()[0], 0.0);
            assert_eq!(f32x8::splat(simd, -1e-10).flushed()[0], -1e-10);
        });
    }

    #[test]
    fn iter_lanes_yields_set_bits_in_ascending_order() {
        assert_eq!(iter_lanes(0b1000_0000_0010_0001).collect::<Vec<_>>(), [0, 5, 15]);
        assert_eq!(iter_lanes(0).next(), None);
    }
}
