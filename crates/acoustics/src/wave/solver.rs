//! The pressure field of a mesh. Only active tiles, which contain sound or are adjacent to a tile that does, are
//! updated.

use std::sync::atomic::Ordering::Relaxed;

use glam::IVec2;
use hearken_core::dsp::simd::LANES;

use super::quadtree::{Node, Plan, TILE_SIDE, TileKind, classify_tiles};
use super::stencil::{Pass, STEPS_PER_PASS, Tap, TileRun, Trapezoid, column_offset};
use crate::grid::{NEIGHBOUR_OFFSETS, cells_between};

/// Pressures up to this magnitude, for a pulse with a peak of 1, count as silence.
const SILENCE_THRESHOLD: f32 = 1e-7;
/// Minimum number of active tiles for each thread, below which spawning the thread costs more than it saves.
const MIN_TILES_PER_THREAD: usize = 256;
/// The distance in nodes that sound travels in one step.
pub(super) const COURANT_NUMBER: f64 = std::f64::consts::FRAC_1_SQRT_2;

/// A zeroed array that is aligned to a cache line. Its pages take no physical memory until they are written.
struct AlignedBuffer {
    storage: Vec<f32>,
    start: usize,
}

impl AlignedBuffer {
    /// Creates a buffer of `chunk_count` SIMD chunks that starts `page_quarter` quarters into a 4 KiB page.
    ///
    /// The buffers of a mesh are read and written at equal indices. Different page offsets avoid 4K aliasing, in which
    /// a load waits for an earlier store to the same offset in another page.
    fn new(chunk_count: usize, page_quarter: usize) -> Self {
        const PAGE_LENGTH: usize = 4096 / size_of::<f32>();
        let storage = vec![0.0; chunk_count * LANES + 2 * PAGE_LENGTH];
        let page_start = storage.as_ptr().align_offset(PAGE_LENGTH * size_of::<f32>()) % PAGE_LENGTH;
        Self { storage, start: page_start + page_quarter * PAGE_LENGTH / 4 }
    }

    #[inline]
    fn as_slice(&self) -> &[f32] {
        &self.storage[self.start..]
    }

    #[inline]
    fn as_mut_slice(&mut self) -> &mut [f32] {
        &mut self.storage[self.start..]
    }
}

/// Identifies a node whose pressure is recorded in every step.
#[derive(Clone, Copy)]
pub(super) struct TapId {
    row: usize,
    index: usize,
}

/// A transmission-line matrix (TLM) solver: a grid of pressures in which sound travels 1/√2 of a node in each step.
#[doc(alias = "Solver", alias = "TLM")]
pub struct Mesh<P> {
    plan: P,
    size: IVec2,
    tile_counts: IVec2,
    tile_kinds: Vec<TileKind>,
    active_tiles: Vec<IVec2>,
    /// The length of a buffer row, including a chunk of zero padding at each end. A buffer also has a row of zeros
    /// above and below the mesh.
    stride: usize,
    /// The pressures of the current step and of the previous step.
    pressures: [AlignedBuffer; 2],
    gains: AlignedBuffer,
    wall_counts: AlignedBuffer,
    /// The taps in each buffer row.
    taps: Vec<Vec<Tap>>,
    thread_count: usize,
}

impl<P: Plan> Mesh<P> {
    /// Creates a silent mesh of `[columns, rows]` nodes. It uses up to `thread_count` threads while many tiles are
    /// active.
    pub fn new(size: [u16; 2], plan: P, thread_count: usize) -> Self {
        let size = IVec2::from(size.map(i32::from)).max(IVec2::ONE);
        let tile_counts = (size - 1) / TILE_SIDE as i32 + 1;
        let stride = tile_counts.x as usize * TILE_SIDE + 2 * LANES;
        let row_count = tile_counts.y as usize * TILE_SIDE + 2;
        let create_buffer = |page_quarter| AlignedBuffer::new(stride / LANES * row_count, page_quarter);
        Self {
            pressures: [create_buffer(0), create_buffer(2)],
            gains: create_buffer(1),
            wall_counts: create_buffer(3),
            tile_kinds: classify_tiles(tile_counts, &plan),
            taps: (0..row_count).map(|_| Vec::new()).collect(),
            plan,
            size,
            tile_counts,
            active_tiles: Vec::new(),
            stride,
            thread_count,
        }
    }

    fn buffer_index(&self, node: IVec2) -> usize {
        (node.y as usize + 1) * self.stride + self.offset_in_row(node)
    }

    fn offset_in_row(&self, node: IVec2) -> usize {
        column_offset(node.x as usize, self.tile_counts.x as usize)
    }

    fn tile_index(&self, tile: IVec2) -> usize {
        (tile.y * self.tile_counts.x + tile.x) as usize
    }

    /// Yields the buffer index of each SIMD chunk of `tile`.
    fn chunk_starts(&self, tile: IVec2) -> impl Iterator<Item = usize> + use<P> {
        let first_row_starts =
            [IVec2::ZERO, IVec2::X].map(|offset| self.buffer_index(tile * TILE_SIDE as i32 + offset));
        let stride = self.stride;
        (0..2 * TILE_SIDE).map(move |chunk| first_row_starts[chunk % 2] + chunk / 2 * stride)
    }

    fn contains(&self, node: IVec2) -> bool {
        node.min_element() >= 0 && node.cmplt(self.size).all()
    }

    pub(super) fn is_air(&self, node: IVec2) -> bool {
        self.contains(node) && matches!(self.plan.node(node.into()), Node::Air { .. })
    }

    /// Returns the pressure at `[column, row]`, or 0 outside the mesh.
    pub fn pressure(&self, position: [i32; 2]) -> f32 {
        let node = IVec2::from(position);
        if self.contains(node) { self.pressures[0].as_slice()[self.buffer_index(node)] } else { 0.0 }
    }

    /// Sets the pressure at `[column, row]`, with a time derivative of zero. Does nothing unless that node is air.
    pub fn set_pressure(&mut self, position: [i32; 2], pressure: f32) {
        let node = IVec2::from(position);
        if !self.is_air(node) {
            return;
        }
        let index = self.buffer_index(node);
        for buffer in &mut self.pressures {
            buffer.as_mut_slice()[index] = pressure;
        }
        let tile = node / TILE_SIDE as i32;
        // The most recently activated tile is the most likely match.
        if !self.active_tiles.iter().rev().any(|active| *active == tile) {
            self.active_tiles.push(tile);
        }
    }

    pub(super) fn add_tap(&mut self, node: IVec2) -> TapId {
        let row = node.y as usize + 1;
        let offset = self.offset_in_row(node);
        self.taps[row].push(Tap { offset, pressure_bits: Default::default() });
        TapId { row, index: self.taps[row].len() - 1 }
    }

    /// Returns the pressure at `tap` after `step` of the last pass.
    pub(super) fn read_tap(&self, tap: TapId, step: usize) -> f32 {
        f32::from_bits(self.taps[tap.row][tap.index].pressure_bits[step].load(Relaxed))
    }

    /// Advances the simulation by `step_count` steps.
    pub fn run(&mut self, step_count: usize) {
        for first_step in (0..step_count).step_by(STEPS_PER_PASS) {
            self.run_pass(IVec2::ZERO, &[0.0; STEPS_PER_PASS][..STEPS_PER_PASS.min(step_count - first_step)]);
        }
    }

    /// Runs one step for each of the at most [`STEPS_PER_PASS`] samples of `excitation`, and adds the sample to the air
    /// node `source` after that step.
    pub(super) fn run_pass(&mut self, source: IVec2, excitation: &[f32]) {
        let is_excited = excitation.iter().any(|sample| *sample != 0.0);
        self.update_active_tiles(is_excited.then_some(source / TILE_SIDE as i32));
        let tile_runs = self.collect_tile_runs();
        let boundaries = self.find_band_boundaries();
        let pass = Pass {
            stride: self.stride / LANES,
            gains: self.gains.as_slice().as_chunks().0,
            wall_counts: self.wall_counts.as_slice().as_chunks().0,
            tile_runs: &tile_runs,
            taps: &self.taps,
            source_row: source.y as usize + 1,
            source_offset: self.offset_in_row(source),
            excitation,
        };
        let end_row = self.size.y as isize + 1;
        // Trapezoidal tiling. Each band of rows advances independently, and shrinks by one row per step at each
        // boundary with another band. The wedges that this leaves around the boundaries are filled in afterwards.
        let create_band = |index: usize| {
            let top = index.checked_sub(1).map(|previous| boundaries[previous]);
            let bottom = boundaries.get(index).copied();
            let rows = top.map_or(1, |row| row + 1)..bottom.map_or(end_row, |row| row - 1);
            let slopes = [isize::from(top.is_some()), -isize::from(bottom.is_some())];
            (top.unwrap_or(0), Trapezoid { rows, slopes })
        };
        let create_wedge =
            |row: &isize| (row - TILE_SIDE as isize, Trapezoid { rows: row - 1..row + 1, slopes: [-1, 1] });
        run_in_parallel(&pass, &mut self.pressures, (0..=boundaries.len()).map(create_band));
        run_in_parallel(&pass, &mut self.pressures, boundaries.iter().map(create_wedge));
        if excitation.len() % 2 == 1 {
            self.pressures.swap(0, 1);
        }
    }

    /// Returns the runs of active tiles of equal kind in each tile row.
    fn collect_tile_runs(&self) -> Vec<Vec<TileRun>> {
        let mut runs = vec![Vec::<TileRun>::new(); self.tile_counts.y as usize];
        for tile in &self.active_tiles {
            let column = tile.x as usize;
            let kind = self.tile_kinds[self.tile_index(*tile)];
            match runs[tile.y as usize].last_mut() {
                Some(run) if run.columns.end == column && run.kind == kind => run.columns.end += 1,
                _ => runs[tile.y as usize].push(TileRun { columns: column..column + 1, kind }),
            }
        }
        runs
    }

    /// Returns the buffer rows that divide the mesh into one band for each thread. The bands have about equally many
    /// active tiles, and each is at least two tiles high.
    fn find_band_boundaries(&self) -> Vec<isize> {
        let band_count = self.thread_count.min(self.active_tiles.len() / MIN_TILES_PER_THREAD);
        let mut boundaries = Vec::new();
        let mut previous_tile_row = 0;
        for band in 1..band_count {
            let tile_row = self.active_tiles[band * self.active_tiles.len() / band_count].y;
            if tile_row >= previous_tile_row + 2 && tile_row + 2 <= self.tile_counts.y {
                boundaries.push(tile_row as isize * TILE_SIDE as isize + 1);
                previous_tile_row = tile_row;
            }
        }
        boundaries
    }

    /// Rebuilds `active_tiles` in row-major order, from the tiles that contain sound, `source_tile`, and their
    /// neighbours. Zeroes the tiles that become inactive.
    fn update_active_tiles(&mut self, source_tile: Option<IVec2>) {
        let mut is_active = vec![false; self.tile_kinds.len()];
        let has_sound = |chunk_start: usize| {
            let chunk = &self.pressures[0].as_slice()[chunk_start..][..LANES];
            // Unlike `any`, this fold vectorizes.
            chunk.iter().fold(false, |has_sound, pressure| has_sound | (pressure.abs() > SILENCE_THRESHOLD))
        };
        for tile in self.active_tiles.iter().filter(|tile| self.chunk_starts(**tile).any(has_sound)).chain(&source_tile)
        {
            for neighbour in cells_between((tile - 1).max(IVec2::ZERO), (tile + 2).min(self.tile_counts)) {
                is_active[self.tile_index(neighbour)] = true;
            }
        }
        for tile in std::mem::take(&mut self.active_tiles) {
            if is_active[self.tile_index(tile)] {
                continue;
            }
            for chunk_start in self.chunk_starts(tile) {
                for buffer in &mut self.pressures {
                    buffer.as_mut_slice()[chunk_start..][..LANES].fill(0.0);
                }
            }
        }
        for (index, tile) in
            cells_between(IVec2::ZERO, self.tile_counts).enumerate().filter(|(index, _)| is_active[*index])
        {
            if self.tile_kinds[index] == TileKind::Unknown {
                self.tile_kinds[index] = self.initialize_tile(tile);
            }
            if self.tile_kinds[index] != TileKind::Solid {
                self.active_tiles.push(tile);
            }
        }
    }

    /// Computes the coefficients of `tile`, and returns its kind.
    fn initialize_tile(&mut self, tile: IVec2) -> TileKind {
        let low = tile * TILE_SIDE as i32;
        let padded_side = TILE_SIDE as i32 + 2;
        let media: Vec<Node> = cells_between(low - 1, low - 1 + padded_side)
            .map(|node| self.plan.node(node.min(self.size).into()))
            .collect();
        let medium_at = |node: IVec2| media[((node.y - low.y + 1) * padded_side + node.x - low.x + 1) as usize];
        let mut air_count = 0;
        let mut lossless_count = 0;
        let mut has_boundary = false;
        for node in cells_between(low, low + TILE_SIDE as i32) {
            let Node::Air { damping } = medium_at(node) else { continue };
            let index = self.buffer_index(node);
            let (gain, wall_count) =
                compute_coefficients(damping, NEIGHBOUR_OFFSETS.map(|offset| medium_at(node + offset)));
            self.gains.as_mut_slice()[index] = gain;
            air_count += 1;
            lossless_count += usize::from(gain == 0.5);
            if wall_count > 0.0 && gain > 0.0 {
                self.wall_counts.as_mut_slice()[index] = wall_count;
                has_boundary = true;
            }
        }
        if has_boundary {
            TileKind::Boundary
        } else if air_count == 0 {
            TileKind::Solid
        } else if lossless_count == TILE_SIDE * TILE_SIDE {
            TileKind::Air
        } else {
            TileKind::Damped
        }
    }
}

/// Returns the gain and the wall count of an air node, which are `g` and `K` in the derivation in the `stencil` module.
#[inline]
pub(super) fn compute_coefficients(damping: f32, neighbours: [Node; 4]) -> (f32, f32) {
    let mut loss = damping;
    let mut wall_count = 0.0;
    for neighbour in neighbours {
        if let Node::Wall { admittance } = neighbour {
            loss += admittance * COURANT_NUMBER as f32 / 2.0;
            wall_count += 1.0;
        }
    }
    (0.5 / (1.0 + loss), wall_count)
}

/// Runs `pass` on each of `trapezoids` in parallel. Each is paired with the first row that it reads, and has exclusive
/// access to the rows from there to the first row of the next.
fn run_in_parallel(
    pass: &Pass<'_>,
    pressures: &mut [AlignedBuffer; 2],
    trapezoids: impl DoubleEndedIterator<Item = (isize, Trapezoid)>,
) {
    let mut unassigned = pressures.each_mut().map(|buffer| buffer.as_mut_slice().as_chunks_mut().0);
    let mut trapezoids = trapezoids.rev().peekable();
    std::thread::scope(|scope| {
        while let Some((first_row, trapezoid)) = trapezoids.next() {
            let assigned = unassigned.each_mut().map(|rows| {
                let (above, below) = std::mem::take(rows).split_at_mut(first_row as usize * pass.stride);
                *rows = above;
                below
            });
            let job = move || pass.run(assigned, first_row as usize, &trapezoid);
            // The calling thread runs the last job.
            if trapezoids.peek().is_some() {
                scope.spawn(job);
            } else {
                job();
            }
        }
    });
}
