//! Detects that a point is shut in a small room, which bounds a search that would otherwise cover the whole level.
//! Coordinates are in cells.

use std::collections::HashSet;

use glam::{DVec2, IVec2};

use crate::Level;
use crate::row_merge::find_overlapping_runs;

/// The flood fill stops when its bounding box has a longer side than this.
const MAX_SIDE_METRES: f64 = 64.0;

/// A connected set of open cells that only walls and doors surround.
pub(crate) enum Enclosure {
    /// No door is adjacent, so no path enters.
    Sealed,
    /// A path around the enclosure to any of its doors adds about `perimeter` at most.
    WithDoors { perimeter: f64 },
}

impl Level {
    /// Returns the enclosure of `point`, unless it is large or also contains `other`. Both must be in open cells.
    pub(crate) fn find_enclosure(&self, point: DVec2, other: DVec2) -> Option<Enclosure> {
        let rows = self.grid.rows();
        let find_run = |cell: IVec2| (cell.y, rows[cell.y as usize].open_runs.partition_point(|run| run.end <= cell.x));
        let mut low = point.as_ivec2();
        let mut high = low;
        let mut stack = vec![find_run(low)];
        let mut visited = HashSet::from([stack[0]]);
        while let Some((y, run_index)) = stack.pop() {
            let run = &rows[y as usize].open_runs[run_index];
            low = low.min(IVec2::new(run.start, y));
            high = high.max(IVec2::new(run.end, y + 1));
            if f64::from((high - low).max_element()) * self.cell() > MAX_SIDE_METRES {
                return None;
            }
            for y in [y - 1, y + 1] {
                let Some(row) = rows.get(y as usize) else { continue };
                let neighbours = find_overlapping_runs(&row.open_runs, run.clone()).map(|run_index| (y, run_index));
                stack.extend(neighbours.filter(|neighbour| visited.insert(*neighbour)));
            }
        }
        if visited.contains(&find_run(other.as_ivec2())) {
            return None;
        }
        let has_doors = ((low.y - 1).max(0)..(high.y + 1).min(self.grid.size().y))
            .flat_map(|y| self.doors.spans_in_row(y as usize))
            .any(|span| span.columns.start <= high.x && span.columns.end >= low.x);
        let perimeter = 2.0 * f64::from((high - low).element_sum());
        Some(if has_doors { Enclosure::WithDoors { perimeter } } else { Enclosure::Sealed })
    }
}
