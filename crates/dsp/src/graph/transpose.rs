//! Converts audio between the frame-major layout of lanes and one contiguous row for each voice.

use fearless_simd::prelude::*;
use fearless_simd::{Level, f32x8, f32x16};
use hearken_core::dispatch;
use hearken_core::dsp::shuffle::transpose;
use hearken_core::dsp::signal::Block;
use hearken_core::dsp::simd::{HALF_LANES, LANES, LaneCell, Lanes, iter_lanes};
use hearken_core::time::BLOCK_FRAMES;

/// One contiguous block of audio for each lane.
#[repr(align(64))]
pub struct LaneBlocks(pub [Block; LANES]);

impl Default for LaneBlocks {
    #[inline]
    fn default() -> Self {
        Self([[0.0; BLOCK_FRAMES]; LANES])
    }
}

/// A vector of `N` elements, of which `N` form a square matrix.
trait TileRow<S: Simd, const N: usize>: Lanes<S> {
    fn transpose(tile: [Self; N]) -> [Self; N];
}

impl<S: Simd> TileRow<S, HALF_LANES> for f32x8<S> {
    /// Exchanges the two off-diagonal 4 × 4 blocks, and then transposes each block.
    #[inline(always)]
    fn transpose(tile: [Self; HALF_LANES]) -> [Self; HALF_LANES] {
        let mut left_blocks = [tile[0]; 4];
        let mut right_blocks = [tile[0]; 4];
        for row in 0..4 {
            let (top_left, top_right) = tile[row].split();
            let (bottom_left, bottom_right) = tile[row + 4].split();
            left_blocks[row] = top_left.combine(bottom_left);
            right_blocks[row] = top_right.combine(bottom_right);
        }
        let [a, b, c, d] = transpose(left_blocks);
        let [e, f, g, h] = transpose(right_blocks);
        [a, b, c, d, e, f, g, h]
    }
}

impl<S: Simd> TileRow<S, LANES> for f32x16<S> {
    /// A perfect shuffle rotates each element's 8-bit index left by one bit, so four shuffles swap row and column.
    #[inline(always)]
    fn transpose(tile: [Self; LANES]) -> [Self; LANES] {
        #[inline(always)]
        fn shuffle<S: Simd>(input: [f32x16<S>; LANES]) -> [f32x16<S>; LANES] {
            let mut output = input;
            for row in 0..HALF_LANES {
                (output[2 * row], output[2 * row + 1]) = input[row].interleave(input[row + HALF_LANES]);
            }
            output
        }
        shuffle(shuffle(shuffle(shuffle(tile))))
    }
}

/// Whether a 16 × 16 tile fits in the registers of `S`. Callers test this in a `const` block, so that rustc does not
/// instantiate wide tiles for narrower instruction sets.
const fn has_wide_tiles<S: Simd>() -> bool {
    S::f32s::LEN == LANES
}

/// Restricts `lanes` to the `N` lanes from `first_lane`.
#[inline(always)]
fn select_lane_range<const N: usize>(lanes: u16, first_lane: usize) -> u16 {
    lanes & (u16::MAX >> (LANES - N) << first_lane)
}

/// Whether all samples are zero, as the excitation of a string or the input of an echo usually is.
#[inline(always)]
fn is_silent<S: Simd>(simd: S, cells: &[LaneCell]) -> bool {
    let zero = f32x16::splat(simd, 0.0);
    if !cells.first().is_some_and(|first| f32x16::load(simd, first).simd_eq(zero).all_true()) {
        return false;
    }
    let mut combined_bits = zero.bits();
    for cell in cells {
        combined_bits |= f32x16::load(simd, cell).bits();
    }
    // The shift discards the sign of -0.
    (combined_bits << 1).simd_eq(0).all_true()
}

impl LaneBlocks {
    /// Calls [`Self::gather`] out of line, so that all kernels share one copy for each instruction set.
    #[inline(never)]
    pub(crate) fn dispatch_gather(&mut self, level: Level, cells: &[LaneCell], lanes: u16) {
        dispatch!(level, simd => self.gather(simd, cells, lanes));
    }

    /// Calls [`Self::scatter`] out of line, so that all kernels share one copy for each instruction set.
    #[inline(never)]
    pub(crate) fn dispatch_scatter(&self, level: Level, cells: &[LaneCell], lanes: u16) {
        dispatch!(level, simd => self.scatter(simd, cells, lanes));
    }

    /// Copies `cells`, one for each frame, into the rows of `lanes`. A single cell applies to all frames.
    ///
    /// The other rows receive unspecified values.
    #[inline(always)]
    pub fn gather<S: Simd>(&mut self, simd: S, cells: &[LaneCell], lanes: u16) {
        if let [cell] = cells {
            for lane in iter_lanes(lanes) {
                self.0[lane] = [cell.lane(lane).get(); BLOCK_FRAMES];
            }
        } else if lanes >> HALF_LANES != 0 && is_silent(simd, cells) {
            // Storing loaded zeros is faster than the `memset` call that a constant would become.
            let zeros = f32x16::load(simd, &cells[0]);
            for chunk in self.0.as_flattened_mut().as_chunks_mut::<LANES>().0 {
                zeros.store_array(chunk);
            }
        } else if const { has_wide_tiles::<S>() } && lanes >> HALF_LANES != 0 {
            self.gather_tiles::<S, f32x16<S>, LANES>(simd, cells, lanes, 0);
        } else {
            for half in 0..2 {
                self.gather_tiles::<S, f32x8<S>, HALF_LANES>(simd, cells, lanes, half);
            }
        }
    }

    /// Gathers the `N` lanes from `half * N`, in tiles of `N` frames.
    #[inline(always)]
    fn gather_tiles<S: Simd, V: TileRow<S, N>, const N: usize>(
        &mut self,
        simd: S,
        cells: &[LaneCell],
        lanes: u16,
        half: usize,
    ) {
        let lanes = select_lane_range::<N>(lanes, half * N);
        let max_tile_count = if lanes == 0 { 0 } else { BLOCK_FRAMES / N };
        for (tile, cells) in cells.as_chunks::<N>().0.iter().enumerate().take(max_tile_count) {
            if lanes.is_power_of_two() {
                let lane = lanes.trailing_zeros() as usize % LANES;
                V::from_fn(simd, |frame| cells[frame % N].lane(lane).get())
                    .store_slice(&mut self.0[lane][tile * N..][..N]);
                continue;
            }
            let mut vectors = [V::splat(simd, 0.0); N];
            for (vector, cell) in vectors.iter_mut().zip(cells) {
                *vector = V::load_from(simd, cell, half);
            }
            let vectors = V::transpose(vectors);
            for (lane, vector) in vectors.iter().enumerate() {
                vector.store_slice(&mut self.0[(half * N + lane) % LANES][tile * N..][..N]);
            }
        }
        let tiled_frame_count = cells.len() / N * N;
        for lane in iter_lanes(if tiled_frame_count < cells.len() { lanes } else { 0 }) {
            for (sample, cell) in self.0[lane][tiled_frame_count..].iter_mut().zip(&cells[tiled_frame_count..]) {
                *sample = cell.lane(lane).get();
            }
        }
    }

    /// Copies the rows of `lanes` into `cells`, one for each frame. The other lanes receive unspecified values.
    #[inline(always)]
    pub fn scatter<S: Simd>(&self, simd: S, cells: &[LaneCell], lanes: u16) {
        if const { has_wide_tiles::<S>() } && lanes >> HALF_LANES != 0 {
            return self.scatter_tiles::<S, f32x16<S>, LANES>(simd, cells, lanes, 0);
        }
        for half in 0..2 {
            self.scatter_tiles::<S, f32x8<S>, HALF_LANES>(simd, cells, lanes, half);
        }
    }

    /// Scatters the `N` lanes from `half * N`, in tiles of `N` frames.
    #[inline(always)]
    fn scatter_tiles<S: Simd, V: TileRow<S, N>, const N: usize>(
        &self,
        simd: S,
        cells: &[LaneCell],
        lanes: u16,
        half: usize,
    ) {
        let lanes = select_lane_range::<N>(lanes, half * N);
        if lanes.count_ones() < 2 {
            for lane in iter_lanes(lanes) {
                for (sample, cell) in self.0[lane].iter().zip(cells) {
                    V::splat(simd, *sample).store_to(cell, half);
                }
            }
            return;
        }
        for (tile, cells) in cells.as_chunks::<N>().0.iter().enumerate().take(BLOCK_FRAMES / N) {
            let mut vectors = [V::splat(simd, 0.0); N];
            for (lane, vector) in vectors.iter_mut().enumerate() {
                *vector = V::from_slice(simd, &self.0[(half * N + lane) % LANES][tile * N..][..N]);
            }
            let vectors = V::transpose(vectors);
            for frame in 0..N {
                vectors[frame].store_to(&cells[frame], half);
            }
        }
        let tiled_frame_count = cells.len() / N * N;
        for lane in iter_lanes(if tiled_frame_count < cells.len() { lanes } else { 0 }) {
            for (sample, cell) in self.0[lane][tiled_frame_count..].iter().zip(&cells[tiled_frame_count..]) {
                cell.lane(lane).set(*sample);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::test_support::seeded_config(200))]

        #[test]
        fn scatter_and_gather_transpose_selected_lanes(bits: u16, sparse_bits: u16, frame_count in 1..=BLOCK_FRAMES) {
            let source = LaneBlocks(std::array::from_fn(|lane| std::array::from_fn(|frame| (lane * 100 + frame) as f32)));
            for lanes in [bits, bits & sparse_bits & 0x1111] {
                for level in [Level::baseline(), Level::new()] {
                    let cells = vec![LaneCell::default(); frame_count];
                    let mut gathered = LaneBlocks::default();
                    source.dispatch_scatter(level, &cells, lanes);
                    gathered.dispatch_gather(level, &cells, lanes);
                    for lane in iter_lanes(lanes) {
                        let expected = &source.0[lane][..frame_count];
                        prop_assert_eq!(Vec::from_iter(cells.iter().map(|cell| cell.lane(lane).get())), expected);
                        prop_assert_eq!(&gathered.0[lane][..frame_count], expected);
                    }
                }
            }
        }
    }
}
