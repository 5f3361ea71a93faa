//! Finds the apertures of a level: narrow gaps between large walls. Lengths are in cells unless a name says metres.
//!
//! Each aperture has a convex wall corner at one end or both, so the search scans from each corner along the two axes
//! and the diagonal. The results are computed lazily for square tiles, from only the cells near each tile.

use std::collections::HashSet;
use std::sync::OnceLock;

use glam::{DVec2, IVec2};

use crate::Level;
use crate::grid::{CellKind, cells_along, cells_between};

/// A wider gap is not an aperture. It exceeds the wavelength of the lowest band.
const MAX_WIDTH_METRES: f64 = 4.0;
/// The wall at each end must extend this far. Sound passes around a smaller obstacle, such as a tree.
const MIN_WALL_METRES: f64 = 4.0;
/// The interval at which the width of a passage is sampled along its depth.
const DEPTH_STEP_METRES: f64 = 0.25;
const TILE_METRES: f64 = 12.0;
/// A path that turns exactly on an aperture must cross it in at least one of its two segments.
const FRACTION_TOLERANCE: f64 = 1e-9;

/// A segment across a gap, from one wall to the other.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Aperture {
    start: DVec2,
    extent: DVec2,
    pub width_metres: f32,
    /// The length of the passage, if it widens at both ends, or else 0.
    pub depth_metres: f32,
}

#[derive(Clone, Debug)]
pub(crate) struct ApertureTiles {
    tile_side: i32,
    tile_counts: IVec2,
    /// [`MAX_WIDTH_METRES`] in cells.
    max_width: i32,
    /// The apertures whose bounding boxes overlap each tile, in row-major order.
    tiles: Vec<OnceLock<Box<[Aperture]>>>,
}

impl ApertureTiles {
    pub fn new(grid_size: IVec2, cell_metres: f64) -> Self {
        let tile_side = (TILE_METRES / cell_metres).clamp(16.0, 4096.0) as i32;
        let tile_counts = (grid_size - 1) / tile_side + 1;
        Self {
            tile_side,
            tile_counts,
            max_width: (MAX_WIDTH_METRES / cell_metres + 1e-9) as i32,
            tiles: vec![OnceLock::new(); tile_counts.element_product() as usize],
        }
    }

    /// Discards each tile whose apertures depend on one of `cells`.
    pub fn invalidate_around(&mut self, cells: &[IVec2]) {
        // An aperture extends one width from its tile, and the probes of its passage extend three more.
        let margin = 4 * (self.max_width + 2);
        let mut tile_ranges: Vec<_> =
            cells.iter().map(|cell| [cell - margin, cell + margin].map(|bound| bound / self.tile_side)).collect();
        tile_ranges.dedup();
        for [low, high] in tile_ranges {
            for tile in cells_between(low.max(IVec2::ZERO), (high + 1).min(self.tile_counts)) {
                self.tiles[(tile.y * self.tile_counts.x + tile.x) as usize].take();
            }
        }
    }
}

/// A straight run of cells that are not walls, between two wall cells.
#[derive(Clone, Copy)]
struct Gap {
    /// The wall cell before the run.
    first_wall: IVec2,
    /// The offset between consecutive cells, along an axis or a diagonal.
    step: IVec2,
    cell_count: i32,
}

impl Gap {
    fn last_wall(self) -> IVec2 {
        self.first_wall + self.step * (self.cell_count + 1)
    }
}

impl Level {
    /// Calls `visit` with each aperture that the segment from `from` to `to` crosses, and the fraction of the segment
    /// before the crossing. The calls are unsorted and may include duplicates.
    #[inline]
    pub(crate) fn visit_crossed_apertures(&self, from: DVec2, to: DVec2, mut visit: impl FnMut(&Aperture, f64)) {
        let tiles_per_cell = f64::from(self.apertures.tile_side).recip();
        let displacement = to - from;
        for (tile, _) in cells_along(self.apertures.tile_counts, from * tiles_per_cell, to * tiles_per_cell) {
            for aperture in self.apertures_in_tile(tile) {
                // The signed distances of the aperture's ends from the line, times the segment's length.
                let offset = aperture.start - from;
                let start_side = displacement.perp_dot(offset);
                let end_side = start_side + displacement.perp_dot(aperture.extent);
                if start_side * end_side < 0.0 {
                    let fraction = offset.perp_dot(aperture.extent) / (end_side - start_side);
                    if (-FRACTION_TOLERANCE..=1.0 + FRACTION_TOLERANCE).contains(&fraction) {
                        visit(aperture, fraction.clamp(0.0, 1.0));
                    }
                }
            }
        }
    }

    /// Finds the apertures of all tiles, which are otherwise found on first use.
    pub(crate) fn precompute_apertures(&self) {
        for tile in cells_between(IVec2::ZERO, self.apertures.tile_counts) {
            self.apertures_in_tile(tile);
        }
    }

    #[inline]
    fn apertures_in_tile(&self, tile: IVec2) -> &[Aperture] {
        let index = (tile.y * self.apertures.tile_counts.x + tile.x) as usize;
        self.apertures.tiles[index].get_or_init(|| self.find_apertures(tile))
    }

    #[cold]
    fn find_apertures(&self, tile: IVec2) -> Box<[Aperture]> {
        let low = tile * self.apertures.tile_side;
        let high = low + self.apertures.tile_side;
        let scan_low = (low - self.apertures.max_width - 1).max(IVec2::ZERO);
        let scan_high = (high + self.apertures.max_width + 1).min(self.grid.size());
        let mut apertures = Vec::new();
        for row in &self.grid.rows()[scan_low.y as usize..scan_high.y as usize] {
            let [start, end] =
                [scan_low.x, scan_high.x].map(|x| row.corners.partition_point(|corner| corner.point().x < x.into()));
            for corner in row.corners[start..end].iter().filter(|corner| !corner.is_door_corner) {
                let outward = -corner.inward().as_ivec2();
                let wall = corner.point().as_ivec2() - outward;
                for step in [outward.with_y(0), outward.with_x(0), outward] {
                    if let Some(gap) = self.scan_gap(wall, step)
                        && gap.first_wall.max(gap.last_wall()).cmpge(low).all()
                        && gap.first_wall.min(gap.last_wall()).cmplt(high).all()
                        && let Some(aperture) = self.create_aperture(gap)
                        && !apertures.contains(&aperture)
                    {
                        apertures.push(aperture);
                    }
                }
            }
        }
        apertures.into()
    }

    /// Unlike the grid, this treats cells outside the level as open.
    fn is_wall_cell(&self, cell: IVec2) -> bool {
        self.grid.contains(cell) && self.grid.kind_at(cell) == CellKind::Wall
    }

    /// Returns the number of consecutive cells after `cell` that are not walls, up to `max_count`.
    fn count_free_cells(&self, cell: IVec2, step: IVec2, max_count: i32) -> i32 {
        (0..max_count).find(|count| self.is_wall_cell(cell + step * (count + 1))).unwrap_or(max_count)
    }

    /// Returns the gap that starts at `wall`, if it is narrow enough. Both ends of a gap yield the same value.
    fn scan_gap(&self, wall: IVec2, step: IVec2) -> Option<Gap> {
        let max_count = (f64::from(self.apertures.max_width) / step.as_dvec2().length()) as i32;
        let cell_count = self.count_free_cells(wall, step, max_count + 1);
        let gap = Gap { first_wall: wall, step, cell_count };
        // A diagonal is the narrowest cross-section only if it ends at an opposite corner.
        let is_diagonal = step.x != 0 && step.y != 0;
        let ends_at_face = is_diagonal
            && [step.with_x(0), step.with_y(0)].iter().any(|offset| self.is_wall_cell(gap.last_wall() - offset));
        if cell_count > max_count || ends_at_face {
            return None;
        }
        Some(if step.to_array() > [0, 0] { gap } else { Gap { first_wall: gap.last_wall(), step: -step, cell_count } })
    }

    /// Returns the aperture of `gap`, unless it is in the middle of a corridor or beside a small obstacle.
    fn create_aperture(&self, gap: Gap) -> Option<Aperture> {
        let mouth_distances = [gap.step.perp(), -gap.step.perp()].map(|normal| self.find_mouth_distance(gap, normal));
        let is_near_mouth = mouth_distances.into_iter().flatten().any(|distance| distance <= gap.cell_count + 1);
        if !(is_near_mouth && self.is_large_wall(gap.first_wall) && self.is_large_wall(gap.last_wall())) {
            return None;
        }
        let step = gap.step.as_dvec2();
        let step_metres = step.length() * self.cell();
        let depth = mouth_distances.into_iter().sum::<Option<i32>>().map_or(0, |sum| sum - 1);
        Some(Aperture {
            start: gap.first_wall.as_dvec2() + 0.5 + step / 2.0,
            extent: step * f64::from(gap.cell_count),
            width_metres: (f64::from(gap.cell_count) * step_metres) as f32,
            depth_metres: (f64::from(depth) * step_metres) as f32,
        })
    }

    /// Returns the number of steps along `normal` after which the passage is more than twice as wide as `gap`.
    fn find_mouth_distance(&self, gap: Gap, normal: IVec2) -> Option<i32> {
        let middle = gap.first_wall + gap.step * ((gap.cell_count + 1) / 2);
        let min_count = 2 * gap.cell_count;
        let is_wide = |cell| {
            self.count_free_cells(cell, gap.step, min_count) + self.count_free_cells(cell, -gap.step, min_count)
                >= min_count
        };
        (1..=self.count_free_cells(middle, normal, self.apertures.max_width + 1))
            .step_by((DEPTH_STEP_METRES / self.cell()).ceil() as usize)
            .find(|distance| is_wide(middle + normal * distance))
    }

    /// Returns whether the wall at `start` extends for [`MIN_WALL_METRES`] or reaches the edge of the level.
    fn is_large_wall(&self, start: IVec2) -> bool {
        let min_extent = (MIN_WALL_METRES / self.cell()).ceil() as i32;
        let mut visited = HashSet::from([start]);
        let mut stack = vec![start];
        while let Some(cell) = stack.pop() {
            for neighbour in cells_between(cell - 1, cell + 2) {
                if !self.grid.contains(neighbour) {
                    return true;
                }
                if self.is_wall_cell(neighbour) && visited.insert(neighbour) {
                    if (neighbour - start).abs().max_element() >= min_extent {
                        return true;
                    }
                    stack.push(neighbour);
                }
            }
        }
        false
    }
}
