//! Merges the non-wall runs of a strip into rectangles wherever consecutive rows have identical runs.

use std::ops::Range;

use glam::IVec2;

use crate::doors::{DoorSpan, Doors};
use crate::grid::{Corner, Grid};

/// Number of rows in a strip, the unit in which the decomposition is rebuilt.
pub(crate) const STRIP_ROW_COUNT: usize = 64;

/// A rectangle from `low` (inclusive) to `high` (exclusive), with its content.
pub(crate) struct MergedRect {
    pub low: IVec2,
    pub high: IVec2,
    /// Sorted by `x`, then by `y`.
    pub corners: Vec<Corner>,
    /// The spans of doors that are not fully open.
    pub door_spans: Vec<DoorSpan>,
}

/// Returns the index range of the `runs` that overlap `columns`.
pub(crate) fn find_overlapping_runs(runs: &[Range<i32>], columns: Range<i32>) -> Range<usize> {
    let start = runs.partition_point(|run| run.end <= columns.start);
    start..start + runs[start..].iter().take_while(|run| run.start < columns.end).count()
}

/// Returns the rectangles of `strip` and, for each of its rows, the index of the rectangle of each non-wall run.
pub(crate) fn merge_strip(grid: &Grid, doors: &Doors, strip: usize) -> (Vec<MergedRect>, Vec<Vec<usize>>) {
    let mut rects = Vec::<MergedRect>::new();
    let mut run_indices = Vec::<Vec<usize>>::new();
    for (y, row) in grid.rows().iter().enumerate().skip(strip * STRIP_ROW_COUNT).take(STRIP_ROW_COUNT) {
        let mut indices_above = run_indices.last().into_iter().flatten().copied().peekable();
        let mut row_indices = Vec::with_capacity(row.non_wall_runs.len());
        for run in &row.non_wall_runs {
            while indices_above.next_if(|index| rects[*index].low.x < run.start).is_some() {}
            let matching_index = indices_above.next_if(|index| (rects[*index].low.x..rects[*index].high.x) == *run);
            let index = matching_index.unwrap_or_else(|| {
                rects.push(MergedRect {
                    low: IVec2::new(run.start, y as i32),
                    high: IVec2::new(run.end, 0),
                    corners: Vec::new(),
                    door_spans: Vec::new(),
                });
                rects.len() - 1
            });
            rects[index].high.y = y as i32 + 1;
            row_indices.push(index);
        }
        for corner in &row.corners {
            let x = corner.point().x as i32;
            let run = find_overlapping_runs(&row.non_wall_runs, x..x + 1).start;
            rects[row_indices[run]].corners.push(*corner);
        }
        for span in doors.spans_in_row(y).iter().filter(|span| doors[span.door].openness() < 1.0) {
            for index in &row_indices[find_overlapping_runs(&row.non_wall_runs, span.columns.clone())] {
                rects[*index].door_spans.push(span.clone());
            }
        }
        run_indices.push(row_indices);
    }
    for rect in &mut rects {
        // The sort is stable, so corners with equal `x` stay in row order.
        rect.corners.sort_by(|left, right| left.point().x.total_cmp(&right.point().x));
    }
    (rects, run_indices)
}
