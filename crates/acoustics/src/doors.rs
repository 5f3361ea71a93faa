//! Doors, whose transmission rises with their openness. Coordinates are in cells.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering};

use glam::{DVec2, IVec2};
use hearken_core::bands::Bands;

use crate::Material;
use crate::grid::CLEARANCE;

/// Thickness in metres of a door whose material specifies only a density.
const DOOR_THICKNESS_METRES: f64 = 0.1;
/// Intersection tolerance in cells: far above rounding error, and far below the clearance of paths from corners.
const CONTACT_TOLERANCE: f64 = CLEARANCE / 64.0;

/// The serial number of a deserialized door or id, which matches every other serial number.
const UNKNOWN_SERIAL_NUMBER: u32 = 0;

/// Identifies a door of a level and of that level's clones. It matches no door of any other level.
///
/// Only the door's index is serialized, so a deserialized id or level is matched by index alone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
#[serde(transparent)]
pub struct DoorId {
    index: u32,
    #[serde(skip)]
    serial_number: u32,
}

#[derive(Clone, Debug)]
pub(crate) struct Door {
    serial_number: u32,
    pub cells: Vec<IVec2>,
    pub material: Material,
    pub ends: [DVec2; 2],
    openness: f32,
    /// The energy fraction that passes through the gap and the panel together.
    transmission: Bands,
    /// The maximum of `transmission` over all bands.
    max_transmission: f32,
}

impl Door {
    pub fn openness(&self) -> f32 {
        self.openness
    }

    pub fn transmission(&self) -> Bands {
        self.transmission
    }

    pub fn max_transmission(&self) -> f32 {
        self.max_transmission
    }

    pub fn set_openness(&mut self, openness: f32) {
        let panel_transmission = self.material.insulation.transmission(DOOR_THICKNESS_METRES);
        self.openness = openness;
        self.transmission = panel_transmission.map(|panel| openness + (1.0 - openness) * panel);
        self.max_transmission = self.transmission.greatest();
    }

    /// Returns whether the panel covers `point`, which must be in one of the door's cells. The gap opens from
    /// `ends[1]`.
    pub fn panel_covers(&self, point: DVec2) -> bool {
        let axis = self.ends[1] - self.ends[0];
        let fraction = ((point - self.ends[0]).dot(axis) / axis.length_squared().max(1e-12)).clamp(0.0, 1.0 - 1e-9);
        fraction < f64::from(1.0 - self.openness)
    }
}

/// The cells of one door in one row.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct DoorSpan {
    pub columns: Range<i32>,
    pub row: i32,
    pub door: DoorId,
}

impl DoorSpan {
    pub fn contains(&self, point: DVec2) -> bool {
        point.y as i32 == self.row && self.columns.contains(&(point.x as i32))
    }

    /// Returns whether the segment from `from` to `to` intersects the span. Touching counts, or sound would leak where
    /// the door meets a wall at a corner.
    pub fn intersects_segment(&self, from: DVec2, to: DVec2) -> bool {
        let low = IVec2::new(self.columns.start, self.row).as_dvec2() - CONTACT_TOLERANCE;
        let high = IVec2::new(self.columns.end, self.row + 1).as_dvec2() + CONTACT_TOLERANCE;
        let [low, high] = [low, high].map(|corner| (corner - from) / (to - from));
        low.min(high).max_element().max(0.0) < low.max(high).min_element().min(1.0)
    }
}

/// The fractions of the energy incident on a cell that its doors transmit and absorb. The remainder is reflected.
#[derive(Clone, Copy)]
pub(crate) struct DoorCoefficients {
    pub transmission: Bands,
    pub absorption: Bands,
}

impl DoorCoefficients {
    /// The coefficients of a cell with no obstruction.
    pub const OPEN: Self = Self { transmission: Bands::even(1.0), absorption: Bands::ZERO };
}

/// The doors of a level, indexed by [`DoorId`] and by row.
#[derive(Clone, Debug)]
pub(crate) struct Doors {
    pub all: Vec<Door>,
    row_spans: Vec<Vec<DoorSpan>>,
}

impl Doors {
    pub fn new(row_count: usize) -> Self {
        Self { all: Vec::new(), row_spans: vec![Vec::new(); row_count] }
    }

    /// Adds a fully open door. `cells` must be in traversal order.
    pub fn add(&mut self, ends: [DVec2; 2], cells: Vec<IVec2>, material: Material) -> DoorId {
        static NEXT_SERIAL_NUMBER: AtomicU32 = AtomicU32::new(UNKNOWN_SERIAL_NUMBER + 1);
        let serial_number = NEXT_SERIAL_NUMBER.fetch_add(1, Ordering::Relaxed);
        let door = DoorId { index: self.all.len() as u32, serial_number };
        for run in cells.chunk_by(|previous, next| previous.y == next.y) {
            let first = run[0];
            let last = run[run.len() - 1];
            let columns = first.x.min(last.x)..first.x.max(last.x) + 1;
            self.row_spans[first.y as usize].push(DoorSpan { columns, row: first.y, door });
        }
        self.all.push(Door {
            serial_number,
            cells,
            material,
            ends,
            openness: 1.0,
            transmission: Bands::even(1.0),
            max_transmission: 1.0,
        });
        door
    }

    /// Returns the index in `all` of `door`, or `None` if the id is from another level.
    pub fn find_index(&self, door: DoorId) -> Option<usize> {
        let serial_numbers = [self.all.get(door.index as usize)?.serial_number, door.serial_number];
        let is_match = serial_numbers[0] == serial_numbers[1] || serial_numbers.contains(&UNKNOWN_SERIAL_NUMBER);
        is_match.then_some(door.index as usize)
    }

    /// Makes ids match these doors by index alone.
    pub fn clear_serial_numbers(&mut self) {
        for door in &mut self.all {
            door.serial_number = UNKNOWN_SERIAL_NUMBER;
        }
    }

    pub fn spans_in_row(&self, row: usize) -> &[DoorSpan] {
        &self.row_spans[row]
    }

    /// Yields the doors that include `cell`, which must be in bounds.
    pub fn ids_at(&self, cell: IVec2) -> impl Iterator<Item = DoorId> {
        self.row_spans[cell.y as usize].iter().filter(move |span| span.columns.contains(&cell.x)).map(|span| span.door)
    }

    /// Yields the doors that include `cell` and are not fully open.
    pub fn obstructing_doors(&self, cell: IVec2) -> impl Iterator<Item = &Door> {
        self.ids_at(cell).map(|door| &self[door]).filter(|door| door.openness < 1.0)
    }

    /// Returns the combined coefficients of the doors in `cell`, which act in series.
    pub fn coefficients_at(&self, cell: IVec2) -> DoorCoefficients {
        self.obstructing_doors(cell).fold(DoorCoefficients::OPEN, |combined, door| {
            let blocked = door.transmission.map(|fraction| 1.0 - fraction);
            DoorCoefficients {
                transmission: combined.transmission * door.transmission,
                absorption: combined.absorption + combined.transmission * blocked * door.material.absorption,
            }
        })
    }
}

impl std::ops::Index<DoorId> for Doors {
    type Output = Door;

    fn index(&self, door: DoorId) -> &Door {
        &self.all[door.index as usize]
    }
}
