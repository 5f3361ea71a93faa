//! The update stencil of the transmission-line matrix (TLM), in the form that stores two arrays of pressure.
//!
//! # Derivation
//!
//! A TLM node receives a pulse on each of four ports. Its pressure `p` is half their sum, and each port sends back `p`
//! minus the pulse that it received. Eliminating the pulses gives the leapfrog scheme for the 2D wave equation at the
//! Courant number `λ = 1/√2`, at which the node's own term vanishes. With `S` as the sum of the four neighbours'
//! pressures:
//!
//! ```text
//! next = S / 2 - previous
//! ```
//!
//! A wall node holds a pressure of 0. A rigid wall mirrors the adjacent air node, so `K` adjacent walls add `K * p` to
//! `S`. Each wall of admittance `β` adds `λ * β / 2` to the node's damping `d`, giving a loss `L` that multiplies the
//! central time difference:
//!
//! ```text
//! (1 + L) * next = (S + K * p) / 2 - (1 - L) * previous
//! next = previous + g * (S + K * p - 4 * previous),  where g = 1 / (2 * (1 + L))
//! ```
//!
//! The second form needs only the gain `g` and the wall count `K`, and `g = 0` keeps a wall node at 0. `next`
//! overwrites `previous`, so two arrays suffice.
//!
//! # Memory layout
//!
//! One pass down the rows runs several steps, each one row behind the step before (time skewing), so that they share
//! the cache.
//!
//! A row holds a chunk of zeros, its odd columns, its even columns, and another chunk of zeros. A tile therefore has
//! one SIMD chunk of each parity in a row, and one horizontal neighbour of each node is in the same lane of the other
//! chunk.

use std::cell::Cell;
use std::ops::{Neg, Range};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use fearless_simd::f32x16;
use fearless_simd::prelude::*;
use hearken_core::dispatch;
use hearken_core::dsp::simd::LANES;

use super::quadtree::{TILE_SIDE, TileKind};

/// Maximum number of steps in a pass. A wave moves at most one node per step, so it cannot cross a tile in one pass.
pub(super) const STEPS_PER_PASS: usize = TILE_SIDE / 2;

/// Number of rows that one step updates before the next step catches up.
const ROWS_PER_BATCH: isize = 16;

pub(super) type Chunk = [f32; LANES];

/// The pressure of one node or of a SIMD vector of nodes. The tests implement it in double precision.
pub(super) trait Pressure: Copy + Neg<Output = Self> {
    /// Returns `self * factor + term`.
    fn multiply_add(self, factor: Self, term: Self) -> Self;
    /// Returns `self * factor + term` for a scalar `factor`.
    fn scale_add(self, factor: f32, term: Self) -> Self;
}

impl<S: Simd> Pressure for f32x16<S> {
    #[inline(always)]
    fn multiply_add(self, factor: Self, term: Self) -> Self {
        self.mul_add(factor, term)
    }

    #[inline(always)]
    fn scale_add(self, factor: f32, term: Self) -> Self {
        self.mul_add(factor, term)
    }
}

/// Returns a node's next pressure. A `gain` of `None` means lossless air, and a `wall_count` of `None` means 0.
#[inline(always)]
pub(super) fn next_pressure<P: Pressure>(
    neighbour_sum: P,
    current: P,
    previous: P,
    gain: Option<P>,
    wall_count: Option<P>,
) -> P {
    let Some(gain) = gain else { return neighbour_sum.scale_add(0.5, -previous) };
    let mut difference = previous.scale_add(-4.0, neighbour_sum);
    if let Some(wall_count) = wall_count {
        difference = current.multiply_add(wall_count, difference);
    }
    difference.multiply_add(gain, previous)
}

/// Returns the offset of `column` within a buffer row that spans `tile_count` tiles.
#[inline]
pub(super) fn column_offset(column: usize, tile_count: usize) -> usize {
    LANES + column / 2 + if column.is_multiple_of(2) { tile_count * LANES } else { 0 }
}

/// Consecutive active tiles of one kind in a tile row.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct TileRun {
    /// The range of tile columns.
    pub columns: Range<usize>,
    pub kind: TileKind,
}

/// A node whose pressure is recorded in each step of a pass.
pub(super) struct Tap {
    /// The node's offset within its buffer row.
    pub offset: usize,
    pub pressure_bits: [AtomicU32; STEPS_PER_PASS],
}

/// The rows that each step of a pass updates.
#[derive(Clone)]
pub(super) struct Trapezoid {
    /// The rows of the first step.
    pub rows: Range<isize>,
    /// The change per step of the start and of the end of `rows`.
    pub slopes: [isize; 2],
}

/// The data that all threads share during a pass. Rows are buffer rows, in which row 0 is padding.
pub(super) struct Pass<'a> {
    /// The number of chunks in a row.
    pub stride: usize,
    /// `g` for each node.
    pub gains: &'a [Chunk],
    /// `K` for each node.
    pub wall_counts: &'a [Chunk],
    /// The runs of each tile row.
    pub tile_runs: &'a [Vec<TileRun>],
    /// The taps of each row.
    pub taps: &'a [Vec<Tap>],
    pub source_row: usize,
    /// The source's offset within its row.
    pub source_offset: usize,
    /// The sample to add at the source in each step. Its length is the step count of the pass.
    pub excitation: &'a [f32],
}

impl Pass<'_> {
    /// Runs all steps within `trapezoid`. `pressures` holds the current and the previous pressures, starting at
    /// `first_row`. The two arrays exchange roles in each step.
    pub fn run(&self, pressures: [&mut [Chunk]; 2], first_row: usize, trapezoid: &Trapezoid) {
        dispatch!(fearless_simd::Level::new(), simd => self.run_skewed_steps(simd, pressures, first_row, trapezoid));
    }

    #[inline(always)]
    fn run_skewed_steps<S: Simd>(
        &self,
        simd: S,
        [even_pressures, odd_pressures]: [&mut [Chunk]; 2],
        first_row: usize,
        Trapezoid { rows, slopes }: &Trapezoid,
    ) {
        let stride = self.stride;
        for batch_start in (rows.start..rows.end + 2 * self.excitation.len() as isize).step_by(ROWS_PER_BATCH as usize)
        {
            for (step, sample) in (0..).zip(self.excitation) {
                let start = (batch_start - step).max(rows.start + slopes[0] * step);
                let end = (batch_start - step + ROWS_PER_BATCH).min(rows.end + slopes[1] * step).max(start) as usize;
                let start = start as usize;
                let (current, next) = if step % 2 == 0 {
                    (&*even_pressures, &mut *odd_pressures)
                } else {
                    (&*odd_pressures, &mut *even_pressures)
                };
                let mut row = start;
                while row < end {
                    // Two tile rows with equal runs are updated in one call.
                    let tile_row = (row - 1) / TILE_SIDE;
                    let tile_row_count =
                        if self.tile_runs.get(tile_row + 1) == Some(&self.tile_runs[tile_row]) { 2 } else { 1 };
                    let rows = row..end.min((tile_row + tile_row_count) * TILE_SIDE + 1);
                    let input = &current[(row - first_row - 1) * stride..];
                    let output = &mut next[(row - first_row) * stride..];
                    self.update_rows(simd, input, output, &rows);
                    row = rows.end;
                }
                if (start..end).contains(&self.source_row) {
                    next[(self.source_row - first_row) * stride..].as_flattened_mut()[self.source_offset] += sample;
                }
                for (row, taps) in (start..end).zip(self.taps.get(start..end).unwrap_or_default()) {
                    for tap in taps {
                        let pressure = next[(row - first_row) * stride..].as_flattened()[tap.offset];
                        tap.pressure_bits[step as usize].store(pressure.to_bits(), Relaxed);
                    }
                }
            }
        }
    }

    /// Updates `rows`, which must all have the same tile runs. `input` starts one row above them, and `output` at the
    /// first.
    #[inline(always)]
    fn update_rows<S: Simd>(&self, simd: S, input: &[Chunk], output: &mut [Chunk], rows: &Range<usize>) {
        for TileRun { columns, kind } in &self.tile_runs[(rows.start - 1) / TILE_SIDE] {
            match kind {
                TileKind::Air => self.update_run::<S, false, false>(simd, input, output, rows, columns),
                TileKind::Damped => self.update_run::<S, true, false>(simd, input, output, rows, columns),
                _ => self.update_run::<S, true, true>(simd, input, output, rows, columns),
            }
        }
    }

    /// Updates each tile column from top to bottom, so that each loaded row stays in registers for three output rows.
    #[inline(always)]
    fn update_run<S: Simd, const HAS_GAIN: bool, const HAS_WALLS: bool>(
        &self,
        simd: S,
        input: &[Chunk],
        output: &mut [Chunk],
        rows: &Range<usize>,
        tile_columns: &Range<usize>,
    ) {
        let stride = self.stride;
        let chunk_count = rows.len() * stride;
        let row_above = &input[..stride];
        let first_row = &input[stride..][..stride];
        let rows_below = &input[2 * stride..][..chunk_count];
        let gains = &self.gains[rows.start * stride..][..chunk_count];
        let wall_counts = &self.wall_counts[rows.start * stride..][..chunk_count];
        let output = Cell::from_mut(&mut output[..chunk_count]).as_slice_of_cells();
        let row_slices = (rows_below.chunks_exact(stride).zip(output.chunks_exact(stride)))
            .zip(gains.chunks_exact(stride).zip(wall_counts.chunks_exact(stride)));
        let load = |chunk: Chunk| f32x16::load_array(simd, chunk);
        for tile_column in tile_columns.clone() {
            let odd = 1 + tile_column;
            let even = stride / 2 + tile_column;
            let indices = [odd, even];
            // This lets the compiler remove the bounds checks from the loop over rows.
            assert!(odd > 0 && odd < stride && even < stride && even + 1 < stride);
            let mut current = [load(first_row[odd]), load(first_row[even])];
            let mut partial_sums =
                sum_three_neighbours(first_row, indices, [load(row_above[odd]), load(row_above[even])], current);
            for ((row_below, output_row), (gain_row, wall_count_row)) in row_slices.clone() {
                let below = [load(row_below[odd]), load(row_below[even])];
                for half in 0..2 {
                    let gain = HAS_GAIN.then_some(load(gain_row[indices[half]]));
                    let wall_count = HAS_WALLS.then_some(load(wall_count_row[indices[half]]));
                    let chunk = &output_row[indices[half]];
                    let neighbour_sum = partial_sums[half] + below[half];
                    chunk.set(
                        next_pressure(neighbour_sum, current[half], load(chunk.get()), gain, wall_count).to_array(),
                    );
                }
                partial_sums = sum_three_neighbours(row_below, indices, current, below);
                current = below;
            }
        }
    }
}

/// The odd columns and the even columns of one row of a tile.
type TileRow<S> = [f32x16<S>; 2];

/// Returns the sums of the upper, left and right neighbours of the nodes in `current`, which are the chunks at `odd`
/// and `even` in `row`. Carrying only these sums to the next row keeps register pressure low.
#[inline(always)]
fn sum_three_neighbours<S: Simd>(
    row: &[Chunk],
    [odd, even]: [usize; 2],
    above: TileRow<S>,
    current: TileRow<S>,
) -> TileRow<S> {
    let load_unaligned =
        |chunks: &[Chunk], lane| f32x16::from_slice(current[0].token(), &chunks.as_flattened()[lane..][..LANES]);
    // The right neighbour of an odd column is in the next lane, and the left neighbour of an even column in the
    // previous.
    [
        above[0] + current[1] + load_unaligned(&row[even..even + 2], 1),
        above[1] + current[0] + load_unaligned(&row[odd - 1..odd + 1], LANES - 1),
    ]
}
