//! Shuffles within 128-bit blocks of four lanes. On AVX2 these are much cheaper than shuffles across blocks.

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, mask32x8, u8x32};

/// Interleaves `a` and `b` within each block, and returns `[a0 b0 a1 b1]` and `[a2 b2 a3 b3]`.
///
/// Each result compiles to one unpack instruction.
#[inline(always)]
pub fn interleave<S: Simd>(a: f32x8<S>, b: f32x8<S>) -> (f32x8<S>, f32x8<S>) {
    // The byte indices of lanes `[0 0 1 1]`. Adding 8 selects lanes `[2 2 3 3]`.
    let indices = u8x32::from_fn(a.token(), |byte| (byte % 16 / 8 * 4 + byte % 4) as u8);
    let is_odd = mask32x8::from_bitmask(a.token(), 0b1010_1010);
    let low = is_odd.select(b.swizzle_dyn_within_blocks(indices), a.swizzle_dyn_within_blocks(indices));
    let high = is_odd.select(b.swizzle_dyn_within_blocks(indices + 8), a.swizzle_dyn_within_blocks(indices + 8));
    (low, high)
}

/// Transposes the two 4×4 matrices that the blocks of four vectors form.
#[inline(always)]
pub fn transpose<S: Simd>([a, b, c, d]: [f32x8<S>; 4]) -> [f32x8<S>; 4] {
    let (ac_low, ac_high) = interleave(a, c);
    let (bd_low, bd_high) = interleave(b, d);
    let (first, second) = interleave(ac_low, bd_low);
    let (third, fourth) = interleave(ac_high, bd_high);
    [first, second, third, fourth]
}

#[cfg(test)]
mod tests {
    use fearless_simd::Level;

    use super::*;
    use crate::dispatch;

    #[test]
    fn transpose_swaps_rows_and_columns_in_each_block() {
        dispatch!(Level::new(), simd => {
            let rows = [0, 1, 2, 3].map(|row| f32x8::from_fn(simd, |lane| (10 * row + lane) as f32));
            for (column, vector) in transpose(rows).into_iter().enumerate() {
                let expected: [f32; 8] = std::array::from_fn(|lane| (10 * (lane % 4) + lane / 4 * 4 + column) as f32);
                assert_eq!(vector.to_array(), expected);
            }
        });
    }
}
