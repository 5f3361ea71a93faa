//! Gathers the interpolation taps of 16 read positions.
//!
//! Each function produces one vector per tap, in which lane `i` belongs to read position `i`.

use fearless_simd::prelude::*;
use fearless_simd::{f32x4, f32x8, f32x16, i32x16, u8x64};

use crate::dsp::shuffle::transpose;

/// The number of frames in one vector.
pub const VECTOR_FRAMES: usize = 16;
/// The number of frames that a window must contain from the last read position onwards.
pub const MARGIN_FRAMES: usize = 2 * VECTOR_FRAMES + 5;
/// The largest offset that [`gather_by_shuffle`] accepts.
pub(crate) const MAX_SHUFFLE_OFFSET: i32 = 30;
/// The fractional bits of a read position within one vector. The remaining bits of an `i32` allow steps up to 256.
const FRACTION_BITS: u32 = 18;

/// Gathers `TAPS` consecutive frames at each of `offsets`, with one two-vector byte shuffle per tap.
///
/// No offset may exceed [`MAX_SHUFFLE_OFFSET`]. This is fast only where 16 lanes fit in one register.
#[inline(always)]
pub(crate) fn gather_by_shuffle<S: Simd, const TAPS: usize>(
    simd: S,
    window: &[f32; MARGIN_FRAMES],
    offsets: i32x16<S>,
) -> [f32x16<S>; TAPS] {
    // Frame `n` consists of bytes `4n` to `4n + 3`.
    let byte_indices = offsets * 0x0404_0404 + 0x0302_0100;
    let mut taps = [f32x16::splat(simd, 0.0); TAPS];
    for (tap_index, tap) in taps.iter_mut().enumerate() {
        // Each pair of taps shares two loads. The odd tap advances its indices by one frame instead.
        let start = tap_index & !1;
        let low: u8x64<S> = f32x16::from_slice(simd, &window[start..][..VECTOR_FRAMES]).bitcast();
        let high: u8x64<S> = f32x16::from_slice(simd, &window[start + VECTOR_FRAMES..][..VECTOR_FRAMES]).bitcast();
        let indices: u8x64<S> = (byte_indices + (tap_index as i32 & 1) * 0x0404_0404).bitcast();
        *tap = low.concat_swizzle_dyn(high, indices).bitcast();
    }
    taps
}

/// Gathers `TAPS` consecutive frames at `lane_offset(lane)` for each lane, with four-frame loads and 4×4 transposes.
///
/// `TAPS` must be at least 4. A lane whose taps do not all lie in `window` reads zeros.
#[inline(always)]
pub(crate) fn gather_by_load<S: Simd, const TAPS: usize>(
    simd: S,
    window: &[f32],
    lane_offset: impl Fn(usize) -> usize,
) -> [f32x16<S>; TAPS] {
    let zero = f32x8::splat(simd, 0.0);
    let silence = [0.0; TAPS];
    let mut halves = [[zero; TAPS]; 2];
    let mut taps = [zero.combine(zero); TAPS];
    for (half, half_taps) in halves.iter_mut().enumerate() {
        // If `TAPS` is not a multiple of 4, the last group of taps overlaps the previous group.
        for first_tap in (0..TAPS).step_by(4).map(|first_tap| first_tap.min(TAPS - 4)) {
            let mut rows = [zero; 4];
            for (row_index, row) in rows.iter_mut().enumerate() {
                let four_taps = |lane: usize| {
                    let offset = lane_offset(8 * half + lane);
                    &window.get(offset..offset + TAPS).unwrap_or(&silence)[first_tap..first_tap + 4]
                };
                let low = f32x4::from_slice(simd, four_taps(row_index));
                let high = f32x4::from_slice(simd, four_taps(row_index + 4));
                *row = low.combine(high);
            }
            half_taps[first_tap..first_tap + 4].copy_from_slice(&transpose(rows));
        }
    }
    for (tap_index, tap) in taps.iter_mut().enumerate() {
        *tap = halves[0][tap_index].combine(halves[1][tap_index]);
    }
    taps
}

/// Gathers taps at `position`, `position + step` and so on, for `vector_count` vectors of read positions.
///
/// `position` and `step` are fixed-point numbers with 32 fractional bits. `emit` receives the index of each vector, its
/// taps and the fractional parts of its read positions. It is not called if `window` is shorter than [`MARGIN_FRAMES`].
#[inline(always)]
pub(crate) fn gather_strided<S: Simd, const TAPS: usize>(
    simd: S,
    window: &[f32],
    position: u64,
    step: u64,
    vector_count: usize,
    mut emit: impl FnMut(usize, [f32x16<S>; TAPS], f32x16<S>),
) {
    let Some(max_start) = window.len().checked_sub(MARGIN_FRAMES) else { return };
    let lane_step = step >> (32 - FRACTION_BITS);
    let strides = i32x16::from_fn(simd, |lane| lane as i32) * lane_step as i32;
    // Returns the frames from a vector's first read position onwards, and the fractional part of that position.
    let locate_vector = |index: usize| {
        let position = position + (index * VECTOR_FRAMES) as u64 * step;
        (&window[max_start.min((position >> 32) as usize)..], (position as u32 >> (32 - FRACTION_BITS)) as i32)
    };
    let lane_offset = |fraction: i32, lane: usize| (fraction as usize + lane * lane_step as usize) >> FRACTION_BITS;
    if step <= 2 << 32 {
        // With a step of at most 2, all 16 offsets are within the range of one shuffle.
        for index in 0..vector_count {
            let (frames, fraction) = locate_vector(index);
            let frames: &[f32; MARGIN_FRAMES] = &frames.as_chunks().0[0];
            let taps = if S::f32s::LEN == VECTOR_FRAMES {
                gather_by_shuffle(simd, frames, (strides + fraction) >> FRACTION_BITS)
            } else {
                // The modulo changes no offset. It lets the compiler remove the bounds checks.
                gather_by_load(simd, frames, |lane| lane_offset(fraction, lane) % (2 * VECTOR_FRAMES))
            };
            emit(index, taps, fractional_parts(strides + fraction));
        }
    } else if S::f32s::LEN == VECTOR_FRAMES && step <= 17 << 30 {
        // With a step of at most 4.25, each half of the offsets is within the range of one shuffle.
        let is_upper_half = i32x16::from_fn(simd, |lane| lane as i32).simd_ge(VECTOR_FRAMES as i32 / 2);
        for index in 0..vector_count {
            let (frames, fraction) = locate_vector(index);
            let offsets = (strides + fraction) >> FRACTION_BITS;
            let upper_start = (fraction + lane_step as i32 * VECTOR_FRAMES as i32 / 2) >> FRACTION_BITS;
            let upper_frames = &frames[(upper_start as usize).min(frames.len() - MARGIN_FRAMES)..];
            let mut taps: [_; TAPS] = gather_by_shuffle(simd, &frames.as_chunks().0[0], offsets);
            let upper_taps: [_; TAPS] = gather_by_shuffle(simd, &upper_frames.as_chunks().0[0], offsets - upper_start);
            for (tap, upper_tap) in taps.iter_mut().zip(upper_taps) {
                *tap = is_upper_half.select(upper_tap, *tap);
            }
            emit(index, taps, fractional_parts(strides + fraction));
        }
    } else {
        for index in 0..vector_count {
            let (frames, fraction) = locate_vector(index);
            let taps = gather_by_load(simd, frames, |lane| lane_offset(fraction, lane));
            emit(index, taps, fractional_parts(strides + fraction));
        }
    }
}

#[inline(always)]
fn fractional_parts<S: Simd>(positions: i32x16<S>) -> f32x16<S> {
    (positions & ((1 << FRACTION_BITS) - 1)).to_float::<f32x16<S>>() * (1.0 / (1 << FRACTION_BITS) as f32)
}

#[cfg(test)]
mod tests {
    use fearless_simd::Level;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::dispatch;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(32) })]

        #[test]
        fn both_gathers_match_scalar_indexing(offsets in prop::array::uniform16(0..=MAX_SHUFFLE_OFFSET)) {
            let window: [f32; MARGIN_FRAMES] = std::array::from_fn(|index| index as f32);
            let expected: [[f32; 16]; 6] =
                std::array::from_fn(|tap| offsets.map(|offset| window[offset as usize + tap]));
            let (shuffled, loaded) = dispatch!(Level::new(), simd => (
                gather_by_shuffle(simd, &window, i32x16::load_array(simd, offsets)).map(|tap| tap.to_array()),
                gather_by_load(simd, &window, |lane| offsets[lane] as usize).map(|tap| tap.to_array()),
            ));
            prop_assert_eq!(shuffled, expected);
            prop_assert_eq!(loaded, expected);
        }
    }
}
