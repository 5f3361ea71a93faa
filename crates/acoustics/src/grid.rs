//! The occupancy grid, with the runs and convex corners that path searches use. Coordinates are in cells.

use std::ops::Range;

use glam::{DVec2, IVec2, Vec2};

/// Minimum distance from a query point to the edges of its cell, so that no line of sight is tangent to a wall.
pub(crate) const CLEARANCE: f64 = 1.0 / 4096.0;
/// Offsets of the four edge-adjacent cells. Opposite offsets have indices that differ in the lowest bit.
pub(crate) const NEIGHBOUR_OFFSETS: [IVec2; 4] = [IVec2::X, IVec2::NEG_X, IVec2::Y, IVec2::NEG_Y];

/// Returns whether `point` is inside `cell` and at least [`CLEARANCE`] from its edges.
#[inline]
pub(crate) fn is_clear_of_edges(point: DVec2, cell: IVec2) -> bool {
    (point - cell.as_dvec2() - 0.5).abs().cmple(DVec2::splat(0.5 - CLEARANCE)).all()
}

/// Returns the point nearest to `point` that is inside `cell` and at least [`CLEARANCE`] from its edges.
#[inline]
pub(crate) fn clamp_into_cell(point: DVec2, cell: IVec2) -> DVec2 {
    point.clamp(cell.as_dvec2() + CLEARANCE, (cell + 1).as_dvec2() - CLEARANCE)
}

/// Yields the cells from `low` (inclusive) to `high` (exclusive) in row-major order.
pub(crate) fn cells_between(low: IVec2, high: IVec2) -> impl Iterator<Item = IVec2> + Clone {
    (low.y..high.y).flat_map(move |y| (low.x..high.x).map(move |x| IVec2::new(x, y)))
}

/// The content of a cell, in order of increasing solidity.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) enum CellKind {
    Open,
    /// A door that is not fully open. Path searches pass through the cell, but it cannot contain a source or receiver.
    Door,
    Wall,
}

/// A convex corner of a wall or door, around which sound can diffract.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Corner {
    point: Vec2,
    inward: [i8; 2],
    /// Whether the solid cell is a door, so that the corner exists only while the door is not fully open.
    pub is_door_corner: bool,
}

impl Corner {
    /// Returns the corner's position, offset by [`CLEARANCE`] into the open cell diagonally opposite the solid cell.
    /// The size limit of a level makes this exact in `f32`.
    #[inline(always)]
    pub fn point(self) -> DVec2 {
        self.point.as_dvec2()
    }

    /// Returns the direction to the solid cell: 1 or -1 on each axis.
    #[inline(always)]
    pub fn inward(self) -> DVec2 {
        self.inward.map(f64::from).into()
    }
}

/// Data derived from one row of cells. Each list is sorted by `x`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Row {
    /// The maximal runs of open and door cells.
    pub non_wall_runs: Vec<Range<i32>>,
    /// The maximal runs of open cells.
    pub open_runs: Vec<Range<i32>>,
    pub corners: Vec<Corner>,
}

#[derive(Clone, Debug)]
pub(crate) struct Grid {
    size: IVec2,
    cells: Vec<CellKind>,
    rows: Vec<Row>,
}

/// Returns the column ranges of the maximal runs of `cells` that are less solid than `threshold`.
fn find_runs(cells: &[CellKind], threshold: CellKind) -> Vec<Range<i32>> {
    let mut runs = Vec::new();
    let mut start = 0;
    for chunk in cells.chunk_by(|left, right| (*left < threshold) == (*right < threshold)) {
        let end = start + chunk.len() as i32;
        if chunk[0] < threshold {
            runs.push(start..end);
        }
        start = end;
    }
    runs
}

impl Grid {
    /// Creates a grid from `cells` in row-major order.
    pub fn new(size: IVec2, cells: Vec<CellKind>) -> Self {
        let mut grid = Self { size, cells, rows: vec![Row::default(); size.y as usize] };
        grid.update_rows(0..size.x, 0..size.y);
        grid
    }

    #[inline]
    pub fn size(&self) -> IVec2 {
        self.size
    }

    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    /// Returns all cells in row-major order.
    pub fn cells(&self) -> &[CellKind] {
        &self.cells
    }

    pub fn solid_count(&self) -> usize {
        self.cells.iter().filter(|kind| **kind != CellKind::Open).count()
    }

    #[inline]
    pub fn contains(&self, cell: IVec2) -> bool {
        cell.cmpge(IVec2::ZERO).all() && cell.cmplt(self.size).all()
    }

    /// Returns the kind of `cell`. An out-of-bounds cell is a wall, because sound that leaves the level does not
    /// return.
    #[inline]
    pub fn kind_at(&self, cell: IVec2) -> CellKind {
        if self.contains(cell) { self.cells[self.cell_index(cell)] } else { CellKind::Wall }
    }

    #[inline]
    pub fn is_solid(&self, cell: IVec2) -> bool {
        self.kind_at(cell) != CellKind::Open
    }

    /// Returns the kind of the cells from `low` (inclusive) to `high` (exclusive) if all are open or all are walls. The
    /// cells must be in bounds.
    pub fn uniform_kind(&self, low: IVec2, high: IVec2) -> Option<CellKind> {
        let kind = self.kind_at(low);
        let is_uniform = |row: &Row| {
            let runs = if kind == CellKind::Wall { &row.non_wall_runs } else { &row.open_runs };
            let run = runs.get(runs.partition_point(|run| run.end <= low.x));
            if kind == CellKind::Wall {
                run.is_none_or(|run| run.start >= high.x)
            } else {
                run.is_some_and(|run| run.start <= low.x && run.end >= high.x)
            }
        };
        self.rows[low.y as usize..high.y as usize].iter().all(is_uniform).then_some(kind)
    }

    /// Returns the row-major index of `cell`.
    #[inline]
    pub fn cell_index(&self, cell: IVec2) -> usize {
        (cell.y * self.size.x + cell.x) as usize
    }

    pub fn cell_from_index(&self, index: usize) -> IVec2 {
        IVec2::new(index as i32 % self.size.x, index as i32 / self.size.x)
    }

    /// Applies `changes` and updates the derived data within one cell of their bounding box. Returns the updated rows,
    /// or `None` if `changes` is empty.
    pub fn set_cells(&mut self, changes: &[(IVec2, CellKind)]) -> Option<Range<i32>> {
        for (cell, kind) in changes {
            let index = self.cell_index(*cell);
            self.cells[index] = *kind;
        }
        let changed_cells = changes.iter().map(|(cell, _)| *cell);
        let low = (changed_cells.clone().reduce(IVec2::min)? - 1).max(IVec2::ZERO);
        let high = (changed_cells.reduce(IVec2::max)? + 2).min(self.size);
        self.update_rows(low.x..high.x, low.y..high.y);
        Some(low.y..high.y)
    }

    /// Recomputes the runs of `rows`, and their corners within `columns`.
    fn update_rows(&mut self, columns: Range<i32>, rows: Range<i32>) {
        let diagonals = [IVec2::new(-1, -1), IVec2::new(-1, 1), IVec2::new(1, -1), IVec2::new(1, 1)];
        for y in rows {
            let cells = &self.cells[(y * self.size.x) as usize..][..self.size.x as usize];
            let mut corners = Vec::new();
            for x in columns.clone().filter(|x| cells[*x as usize] != CellKind::Wall) {
                corners.extend(diagonals.into_iter().filter_map(|inward| self.find_corner(IVec2::new(x, y), inward)));
            }
            let row = &mut self.rows[y as usize];
            let [start, end] =
                [columns.start, columns.end].map(|x| row.corners.partition_point(|corner| corner.point().x < x.into()));
            row.corners.splice(start..end, corners);
            row.non_wall_runs = find_runs(cells, CellKind::Wall);
            row.open_runs = find_runs(cells, CellKind::Door);
        }
    }

    /// Returns the corner of `cell + inward` if that cell is more solid than the other three cells of the 2x2 block.
    fn find_corner(&self, cell: IVec2, inward: IVec2) -> Option<Corner> {
        let solid_kind = self.kind_at(cell + inward);
        if solid_kind == CellKind::Open {
            return None;
        }
        let other_cells = [cell, cell + inward.with_y(0), cell + inward.with_x(0)];
        let point = cell.as_dvec2() + 0.5 + inward.as_dvec2() * (0.5 - CLEARANCE);
        other_cells.iter().all(|other| self.kind_at(*other) < solid_kind).then_some(Corner {
            point: point.as_vec2(),
            inward: [inward.x as i8, inward.y as i8],
            is_door_corner: solid_kind == CellKind::Door,
        })
    }

    /// Returns the point nearest to `point` that is at least [`CLEARANCE`] inside a run of open cells, if any cell is
    /// open.
    pub fn nearest_open_point(&self, point: DVec2) -> Option<DVec2> {
        let cell = point.as_ivec2();
        if !self.is_solid(cell) && is_clear_of_edges(point, cell) {
            return Some(point);
        }
        let start_row = (point.y as i32).clamp(0, self.size.y - 1);
        let mut best: Option<DVec2> = None;
        for row_offset in 0..self.size.y {
            if best.is_some_and(|best| best.distance(point) < f64::from(row_offset - 1).max(2.0 * CLEARANCE)) {
                break;
            }
            for y in [start_row - row_offset, start_row + row_offset] {
                let Some(Row { open_runs: runs, .. }) = self.rows.get(y as usize) else { continue };
                let next_run = runs.partition_point(|run| f64::from(run.end) <= point.x);
                for run in &runs[next_run.saturating_sub(1)..runs.len().min(next_run + 1)] {
                    let low = IVec2::new(run.start, y).as_dvec2();
                    let high = IVec2::new(run.end, y + 1).as_dvec2();
                    let candidate = point.clamp(low + CLEARANCE, high - CLEARANCE);
                    best = best.filter(|best| best.distance(point) <= candidate.distance(point)).or(Some(candidate));
                }
            }
        }
        best
    }

    /// Calls the free function [`cells_along`] with this grid's size.
    pub fn cells_along(&self, from: DVec2, to: DVec2) -> impl Iterator<Item = (IVec2, Range<f64>)> + use<> {
        cells_along(self.size, from, to)
    }

    /// Yields the items of [`Self::cells_along`] from just before the segment parameter `min_fraction`.
    pub fn cells_after(
        &self,
        min_fraction: f64,
        from: DVec2,
        to: DVec2,
    ) -> impl Iterator<Item = (IVec2, Range<f64>)> + use<> {
        let start = (min_fraction - 1e-7).max(0.0);
        let rescale = move |fraction: f64| start + fraction * (1.0 - start);
        self.cells_along(from.lerp(to, start), to)
            .map(move |(cell, span)| (cell, rescale(span.start)..rescale(span.end)))
    }
}

/// Yields each cell of a grid of `size` that the segment from `from` to `to` crosses, with the range of the segment
/// parameter, within `0..1`, that lies in the cell.
///
/// This is the Amanatides-Woo traversal. It never steps diagonally, so it cannot pass between two cells that touch at a
/// corner.
pub(crate) fn cells_along(size: IVec2, from: DVec2, to: DVec2) -> impl Iterator<Item = (IVec2, Range<f64>)> {
    let displacement = to - from;
    let fraction_per_cell = displacement.abs().recip();
    let mut start = 0.0_f64;
    let mut end = 1.0_f64;
    let bounds = size.as_dvec2();
    // Clip the segment to the grid (Liang-Barsky).
    if from.min(to).min_element() < 0.0 || from.max(to).cmpge(bounds).any() {
        for axis in 0..2 {
            let edges = [-from[axis] / displacement[axis], (bounds[axis] - from[axis]) / displacement[axis]];
            if displacement[axis] != 0.0 {
                start = start.max(edges[0].min(edges[1]));
                end = end.min(edges[0].max(edges[1]));
            } else if !(0.0..bounds[axis]).contains(&from[axis]) {
                end = -1.0;
            }
        }
    }
    let mut next_cell = (from + displacement * start).as_ivec2().clamp(IVec2::ZERO, size - 1);
    let step = displacement.signum().as_ivec2();
    let next_edges = (next_cell + step.max(IVec2::ZERO)).as_dvec2();
    // The segment parameter at the next vertical and the next horizontal cell edge.
    let mut exits = DVec2::select(displacement.cmpeq(DVec2::ZERO), DVec2::INFINITY, (next_edges - from) / displacement);
    std::iter::from_fn(move || {
        let cell = next_cell;
        let entry = start;
        if exits.y < exits.x {
            start = exits.y;
            next_cell.y += step.y;
            exits.y += fraction_per_cell.y;
        } else {
            start = exits.x;
            next_cell.x += step.x;
            exits.x += fraction_per_cell.x;
        }
        (entry < end && cell.as_uvec2().cmplt(size.as_uvec2()).all()).then_some((cell, entry..start.min(end)))
    })
}
