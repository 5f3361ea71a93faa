//! Finds the solid cells on a segment. Coordinates are in cells.
//!
//! Most cells on a segment are open, so the traversal is Bresenham's: fixed-point, with no branch except the loop
//! exits.

use std::hint::select_unpredictable;

use glam::DVec2;

use crate::grid::{CellKind, Grid};

/// Fixed-point units per cell. A larger scale would overflow on the longest segment.
const FIXED_POINT_SCALE: i64 = 1 << 24;

/// A wall or door cell on a segment.
pub(crate) struct SolidCell {
    pub kind: CellKind,
    /// The row-major index of the cell.
    pub index: usize,
    /// The length of the segment inside the cell.
    pub chord: f64,
    /// Whether this cell directly follows the previous solid cell, with no open cell between them.
    pub is_contiguous: bool,
}

impl Grid {
    /// Yields the solid cells on the segment from `from` to `to`, both of which must be in open cells.
    ///
    /// The traversal never steps diagonally, so it cannot pass between two cells that touch at a corner.
    #[inline(always)]
    pub fn solid_cells_along(&self, from: DVec2, to: DVec2) -> impl Iterator<Item = SolidCell> {
        // The endpoints are 1 and 2 modulo 4. Neither is then on a cell edge and the segment is parallel to neither
        // axis, so the traversal is certain to reach the last cell.
        let to_fixed_point =
            |point: DVec2, residue: i64| (point * (FIXED_POINT_SCALE / 4) as f64).as_i64vec2() * 4 + residue;
        let start = to_fixed_point(from, 1);
        let displacement = to_fixed_point(to, 2) - start;
        let signs = displacement.signum();
        let extent = displacement.abs();
        let corner_offset = ((start / FIXED_POINT_SCALE + (signs + 1) / 2) * FIXED_POINT_SCALE - start).abs();
        // The cross product that tells on which side of the segment the next cell corner lies. A step in `x` increases
        // it, and a step in `y` decreases it.
        let mut error = corner_offset.perp_dot(extent);
        let error_steps = extent * FIXED_POINT_SCALE;
        let index_steps = [signs.x, signs.y * i64::from(self.size().x)].map(|step| step as isize);
        let chord_scale = extent.as_dvec2().length() / (extent.as_dvec2().element_product() * FIXED_POINT_SCALE as f64);
        let cells = self.cells();
        let mut next_index = self.cell_index(from.as_ivec2());
        let last_index = self.cell_index(to.as_ivec2());
        std::iter::from_fn(move || {
            let first_index = next_index;
            while next_index != last_index {
                let index = next_index;
                let kind = *cells.get(index)?;
                let cell_error = error;
                next_index = index.wrapping_add_signed(select_unpredictable(error > 0, index_steps[1], index_steps[0]));
                error = select_unpredictable(error > 0, error - error_steps.x, error + error_steps.y);
                if kind != CellKind::Open {
                    // The chord of a square is a trapezoidal function of the line's offset from a corner.
                    let scaled_chord =
                        (error_steps.y - cell_error).min(error_steps.x + cell_error).min(error_steps.min_element());
                    let chord = scaled_chord as f64 * chord_scale;
                    return Some(SolidCell { kind, index, chord, is_contiguous: index == first_index });
                }
            }
            None
        })
    }
}

#[cfg(test)]
mod tests {
    use glam::IVec2;
    use hearken_core::rng::Chance;

    use super::*;
    use crate::grid::{cells_between, clamp_into_cell};

    /// Returns the length of a segment inside `cell` by Liang-Barsky clipping, or a negative value if it misses.
    fn clipped_length(cell: IVec2, from: DVec2, to: DVec2) -> f64 {
        let [low, high] = [cell, cell + 1].map(|corner| (corner.as_dvec2() - from) / (to - from));
        (low.max(high).min_element().min(1.0) - low.min(high).max_element().max(0.0)) * from.distance(to)
    }

    #[test]
    fn traversal_between_cell_edges_stops_at_endpoint() {
        let size = IVec2::new(6, 4096);
        let classify_cell = |cell: IVec2| {
            if cell.min_element() == 0 || cell.cmpeq(size - 1).any() { CellKind::Wall } else { CellKind::Open }
        };
        let grid = Grid::new(size, cells_between(IVec2::ZERO, size).map(classify_cell).collect());
        let perturb =
            |edges: [f64; 2]| edges.into_iter().flat_map(|edge| [edge.next_down(), edge, edge.next_up(), edge + 1e-7]);
        let points: Vec<_> =
            perturb([2.0, 4.0]).flat_map(|x| perturb([2.0, 4090.0]).map(move |y| DVec2::new(x, y))).collect();
        for &from in &points {
            for &to in &points {
                assert_eq!(grid.solid_cells_along(from, to).count(), 0, "from {from} to {to}");
            }
        }
    }

    #[test]
    fn chords_match_liang_barsky_clipping() {
        let mut rng = Chance::new(1);
        for size in [IVec2::new(30, 20), IVec2::new(4096, 3), IVec2::new(2, 4096)] {
            let random_kind = |_| if rng.fraction() < 0.3 { CellKind::Wall } else { CellKind::Open };
            let grid = Grid::new(size, cells_between(IVec2::ZERO, size).map(random_kind).collect());
            for case in 0..120 {
                let [from, to] = [(); 2].map(|()| DVec2::new(rng.fraction(), rng.fraction()) * size.as_dvec2());
                // Two thirds of the segments are parallel to an axis.
                let to = [to, to.with_x(from.x), to.with_y(from.y)][case % 3];
                let [from, to] = [from, to].map(|end| clamp_into_cell(end, end.as_ivec2()));
                if grid.is_solid(from.as_ivec2()) || grid.is_solid(to.as_ivec2()) {
                    continue;
                }
                let mut chords = vec![0.0; grid.cells().len()];
                for solid in grid.solid_cells_along(from, to) {
                    chords[solid.index] += solid.chord;
                }
                // At a grazing angle, a small lateral rounding error causes a large error along the segment.
                let minor_extent = (to - from).abs().min_element();
                let amplification = if minor_extent > 0.0 { from.distance(to) / minor_extent } else { 0.0 };
                let tolerance = 16.0 / FIXED_POINT_SCALE as f64 * (1.0 + amplification);
                for (cell, chord) in cells_between(IVec2::ZERO, size).zip(chords) {
                    let expected = if grid.is_solid(cell) { clipped_length(cell, from, to).max(0.0) } else { 0.0 };
                    assert!(
                        (chord - expected).abs() < tolerance,
                        "expected {expected}, got {chord} in {cell}, from {from} to {to}"
                    );
                }
            }
        }
    }
}
