//! The six-point interpolator that is the resampler's second stage.
//!
//! The kernel is the quintic B-spline plus a multiple of its second derivative, after the MOMS kernels of Blu, Thévenaz
//! and Unser. The derivative term puts a zero among the first spectral images. All images of a signal that occupies
//! only the lower half of the band are then attenuated by 80 dB.

use std::f64::consts::{PI, TAU};

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

/// The second derivative is divided by this value.
const DERIVATIVE_DIVISOR: f64 = 24.0;

/// `COEFFICIENTS[tap][power]` is the coefficient of `u^power` in the weight of a tap, where `u = fraction - 0.5`.
///
/// The three taps are those before the read position, nearest first. The other three use these polynomials in `-u`.
const COEFFICIENTS: [[f32; 6]; 3] = {
    // The quintic B-spline is a sum of truncated powers that start at its knots:
    //     Σ (-1)^k · C(6, k) · max(3 - k - |x|, 0)^5 / 5!
    // Its second derivative is that sum with degree 3. A tap is at `|x| = tap + 0.5 + u`.
    const SIGNED_BINOMIALS: [f64; 3] = [1.0, -6.0, 15.0];
    let mut coefficients = [[0.0; 6]; 3];
    let mut index = 0;
    while index < 3 * 6 * 3 {
        let tap = index / 18;
        let power = index / 3 % 6;
        let knot = index % 3;
        let distance = 2.5 - (tap + knot) as f64;
        if distance > 0.0 {
            let sum = expand_power(distance, 5, power) + expand_power(distance, 3, power) / DERIVATIVE_DIVISOR;
            coefficients[tap][power] += (SIGNED_BINOMIALS[knot] * sum) as f32;
        }
        index += 1;
    }
    coefficients
};

/// Returns the coefficient of `u^power` in `(distance - u)^degree / degree!`.
const fn expand_power(distance: f64, degree: usize, power: usize) -> f64 {
    match (degree, power) {
        (0, 0) => 1.0,
        (0, _) => 0.0,
        (_, 0) => expand_power(distance, degree - 1, 0) * distance / degree as f64,
        _ => -expand_power(distance, degree - 1, power - 1) / power as f64,
    }
}

/// Returns the kernel's gain at `frequency`, in cycles per frame.
pub(super) fn frequency_response(frequency: f64) -> f64 {
    ((PI * frequency).sin() / (PI * frequency)).powi(6) * (1.0 - (TAU * frequency).powi(2) / DERIVATIVE_DIVISOR)
}

/// Evaluates the spline at `fraction` between the third and the fourth of `taps`.
#[inline(always)]
pub(super) fn interpolate<S: Simd>(taps: [f32x16<S>; 6], fraction: f32x16<S>) -> f32x16<S> {
    let offset = fraction - 0.5;
    let [a, b, c, d, e, f] = taps;
    // By symmetry, even powers multiply the sums of mirrored taps, and odd powers multiply their differences.
    let tap_pairs = [[c + d, b + e, a + f], [c - d, b - e, a - f]];
    // Horner's method. The first coefficient initializes the sum, which saves one multiplication.
    let mut sum = combine_taps(tap_pairs[1], 5);
    for power in (0..5).rev() {
        sum = sum.mul_add(offset, combine_taps(tap_pairs[power % 2], power));
    }
    sum
}

/// Returns the coefficient of `u^power` in the interpolating polynomial.
#[inline(always)]
fn combine_taps<S: Simd>([near, middle, far]: [f32x16<S>; 3], power: usize) -> f32x16<S> {
    near.mul_add(COEFFICIENTS[0][power], middle.mul_add(COEFFICIENTS[1][power], far * COEFFICIENTS[2][power]))
}

#[cfg(test)]
mod tests {
    use fearless_simd::Level;

    use super::*;
    use crate::dispatch;

    #[test]
    fn interpolated_sine_has_predicted_gain() {
        let frequency = 0.2;
        let sine = |x: f64| (TAU * frequency * x).sin();
        let output = dispatch!(Level::new(), simd => {
            let taps = [-2.0, -1.0, 0.0, 1.0, 2.0, 3.0].map(|x| f32x16::splat(simd, sine(x) as f32));
            interpolate(taps, f32x16::from_fn(simd, |lane| lane as f32 / 16.0)).to_array()
        });
        for (lane, sample) in output.into_iter().enumerate() {
            let expected = frequency_response(frequency) * sine(lane as f64 / 16.0);
            assert!((f64::from(sample) - expected).abs() < 1e-4, "{sample} in lane {lane}, expected {expected}");
        }
    }
}
