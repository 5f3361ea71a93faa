//! Labels and measures the rooms in one rectangle of a level. Lengths are in cells.

use std::collections::BTreeMap;

use glam::IVec2;
use hearken_core::bands::Bands;

use crate::grid::{CellKind, NEIGHBOUR_OFFSETS, cells_between};
use crate::watershed::{NO_LABEL, label_basins};
use crate::{DoorId, Level};

/// The area, perimeter and absorption of a room or a zone.
#[derive(Clone, Debug, Default)]
pub(crate) struct RoomMetrics {
    pub area: f64,
    /// The length of the perimeter that runs along walls or the level's boundary.
    pub wall_length: f64,
    /// The equivalent absorption length: the sum of the absorption coefficients along `wall_length`.
    pub wall_absorption: Bands,
    /// The sum over all cells of the attenuation coefficient per cell length.
    pub volume_absorption: Bands,
}

/// The part of a room that lies within the segmented rectangle.
#[derive(Clone, Debug, Default)]
pub(crate) struct Room {
    pub metrics: RoomMetrics,
    /// The total width of the openings to other rooms that have no door.
    pub opening_width: f64,
    /// One cell of each adjacent doorway, and the doorway's width.
    pub doorways: Vec<(IVec2, f64)>,
}

/// The room index of each cell in a rectangle, padded with a one-cell border of [`NO_LABEL`].
pub(crate) struct RoomLabels {
    /// The first cell of the padded rectangle.
    origin: IVec2,
    /// The column count of the padded rectangle.
    width: i32,
    labels: Vec<u32>,
    /// For each room that is a doorway, one of its cells.
    pub doorway_cells: Vec<Option<IVec2>>,
}

impl RoomLabels {
    /// Segments the cells from `low` (inclusive) to `high` (exclusive). The watershed transform gives the initial
    /// labels. Each explicit region and each doorway then becomes a room of its own.
    pub fn new(level: &Level, [low, high]: [IVec2; 2]) -> Self {
        let origin = low - 1;
        let width = high.x - low.x + 2;
        let local_index = |cell: IVec2| ((cell.y - origin.y) * width + cell.x - origin.x) as usize;
        let door_cells: Vec<IVec2> = (low.y..high.y)
            .flat_map(|row| level.doors.spans_in_row(row as usize))
            .flat_map(|span| {
                cells_between(
                    IVec2::new(span.columns.start.max(low.x), span.row),
                    IVec2::new(span.columns.end.min(high.x), span.row + 1),
                )
            })
            .filter(|cell| level.wall_at(*cell).is_none())
            .collect();
        let mut is_wall: Vec<bool> =
            cells_between(origin, high + 1).map(|cell| level.grid.kind_at(cell) == CellKind::Wall).collect();
        for cell in &door_cells {
            is_wall[local_index(*cell)] = true;
        }
        let mut is_open = vec![false; is_wall.len()];
        for y in low.y..high.y {
            for index in local_index(low.with_y(y))..local_index(high.with_y(y)) {
                is_open[index] = !is_wall[index];
            }
        }

        let mut labels = label_basins(width as usize, &is_open, &is_wall);
        let basin_count = labels.iter().filter(|label| **label != NO_LABEL).max().map_or(0, |label| label + 1);
        let mut doorway_cells = vec![None; basin_count as usize];
        let mut explicit_labels = BTreeMap::new();
        let mut intern_label = |region: u16, doors: Vec<DoorId>, doorway_cell: Option<IVec2>| {
            *explicit_labels.entry((region, doors)).or_insert_with(|| {
                doorway_cells.push(doorway_cell);
                doorway_cells.len() as u32 - 1
            })
        };
        if !level.rooms.regions.is_empty() {
            for cell in cells_between(low, high) {
                let region = level.rooms.regions[level.grid.cell_index(cell)];
                if region != 0 && is_open[local_index(cell)] {
                    labels[local_index(cell)] = intern_label(region, Vec::new(), None);
                }
            }
        }
        for cell in door_cells {
            labels[local_index(cell)] = intern_label(0, level.doors.ids_at(cell).collect(), Some(cell));
        }
        Self { origin, width, labels, doorway_cells }
    }

    /// Returns the room index of `cell`, or [`NO_LABEL`] for a wall or a cell of the border.
    pub fn room_at(&self, cell: IVec2) -> u32 {
        self.labels[((cell.y - self.origin.y) * self.width + cell.x - self.origin.x) as usize]
    }

    /// Returns the rooms, indexed by label. The bounds must be those that were passed to [`Self::new`].
    pub fn measure_rooms(&self, level: &Level, [low, high]: [IVec2; 2]) -> Vec<Room> {
        let mut rooms = vec![Room::default(); self.doorway_cells.len()];
        for cell in cells_between(low, high) {
            let label = self.room_at(cell);
            let Some(room) = rooms.get_mut(label as usize) else { continue };
            room.metrics.add_cell(self, level, cell);
            for offset in NEIGHBOUR_OFFSETS {
                let neighbour_label = self.room_at(cell + offset);
                if neighbour_label == label || neighbour_label == NO_LABEL {
                    continue;
                }
                match self.doorway_cells[neighbour_label as usize] {
                    None => room.opening_width += 1.0,
                    Some(doorway) => match room.doorways.iter_mut().find(|(cell, _)| *cell == doorway) {
                        Some((_, width)) => *width += 1.0,
                        None => room.doorways.push((doorway, 1.0)),
                    },
                }
            }
        }
        rooms
    }
}

impl RoomMetrics {
    /// Adds the area and the wall faces of `cell`. The level's boundary counts as a fully absorbing wall.
    pub fn add_cell(&mut self, labels: &RoomLabels, level: &Level, cell: IVec2) {
        self.area += 1.0;
        if let Some(coefficient) = level.volume_absorption_at(cell) {
            self.volume_absorption += *coefficient;
        }
        for neighbour in NEIGHBOUR_OFFSETS.map(|offset| cell + offset) {
            if labels.room_at(neighbour) != NO_LABEL {
                continue;
            }
            let absorption = match level.wall_at(neighbour) {
                Some(material) => material.absorption,
                None if !level.grid.contains(neighbour) => Bands::even(1.0),
                None => continue,
            };
            self.wall_length += 1.0;
            self.wall_absorption += absorption;
        }
    }
}
