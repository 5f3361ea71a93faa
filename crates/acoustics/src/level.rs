//! A level's walls, doors and absorbing areas. The public interface uses metres.

use std::ops::RangeInclusive;
use std::sync::{Arc, Weak};

use glam::{DVec2, IVec2};
use hearken_core::bands::Bands;
use hearken_core::types::Position;

use crate::apertures::ApertureTiles;
use crate::doors::Doors;
use crate::grid::{CellKind, Grid};
use crate::palette_grid::PaletteGrid;
use crate::portals::RectId;
use crate::rect_decomposition::FreeRects;
use crate::rooms::Rooms;
use crate::serialization::SerializedLevel;
use crate::{DoorId, LevelError, Material, Shape};

/// Maximum number of columns, and of rows, in a level.
pub(crate) const MAX_SIDE_CELLS: usize = 4096;
/// Distance in cells at which [`Level::walk_towards`] stops before an obstacle.
const STOP_DISTANCE_CELLS: f64 = 0.5;

/// A point in an open cell, in cell units, and the free rectangle that contains it.
#[derive(Clone, Copy, Default)]
pub(crate) struct LocatedPoint {
    pub point: DVec2,
    pub rect: RectId,
}

/// A grid of open and solid cells, with doors.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
#[serde(into = "SerializedLevel", try_from = "SerializedLevel")]
pub struct Level {
    pub(crate) grid: Grid,
    /// Side length of a cell, in metres.
    cell_size: f64,
    pub(crate) doors: Doors,
    pub(crate) rects: FreeRects,
    pub(crate) origin: Position,
    pub(crate) walls: PaletteGrid<Material>,
    /// The attenuation coefficient `m` of each cell: energy falls by `exp(-m)` per cell length.
    pub(crate) volume_absorption: PaletteGrid<Bands>,
    pub(crate) rooms: Rooms,
    pub(crate) apertures: ApertureTiles,
    revision: Arc<()>,
}

impl Level {
    /// Creates a level of `columns` by `rows` cells with a side length of `cell` metres. `is_solid` receives a column
    /// and a row, and returns whether that cell is a stone wall.
    pub fn from_fn(
        [columns, rows]: [usize; 2],
        cell: f64,
        mut is_solid: impl FnMut(usize, usize) -> bool,
    ) -> Result<Self, LevelError> {
        validate_cell_size(cell)?;
        validate_size(columns, rows)?;
        let coordinates = (0..rows).flat_map(|y| (0..columns).map(move |x| (x, y)));
        let cells: Vec<CellKind> =
            coordinates.map(|(x, y)| if is_solid(x, y) { CellKind::Wall } else { CellKind::Open }).collect();
        let mut walls = PaletteGrid::new(cells.len());
        walls.set((0..cells.len()).filter(|index| cells[*index] == CellKind::Wall), Some(Material::STONE));
        let volume_absorption = PaletteGrid::new(cells.len());
        let size = IVec2::new(columns as i32, rows as i32);
        let grid = Grid::new(size, cells);
        let doors = Doors::new(rows);
        Ok(Self {
            origin: Position::ZERO,
            walls,
            volume_absorption,
            rects: FreeRects::new(&grid, &doors),
            grid,
            cell_size: cell,
            doors,
            rooms: Rooms::new(size, cell),
            apertures: ApertureTiles::new(size, cell),
            revision: Arc::new(()),
        })
    }

    /// Returns the column count and the row count.
    #[inline]
    pub fn size(&self) -> [usize; 2] {
        self.grid.size().to_array().map(|side| side as usize)
    }

    /// Returns the cell size: the side length of a cell, in metres.
    #[doc(alias = "cell_size")]
    #[inline]
    pub fn cell(&self) -> f64 {
        self.cell_size
    }

    /// Returns the position of the map editor's origin. That is the top left corner, unless an infinite Tiled map
    /// extends to negative coordinates.
    #[inline]
    pub fn origin(&self) -> Position {
        self.origin
    }

    /// Returns the number of cells that are not open.
    pub fn solid_cells(&self) -> usize {
        self.grid.solid_count()
    }

    /// Bounds test: returns whether `position` is inside the level.
    #[doc(alias = "contains", alias = "in_bounds")]
    #[inline]
    pub fn covers(&self, position: Position) -> bool {
        position.cmpge(Position::ZERO).all() && (position / self.cell_size).cmplt(self.grid.size().as_dvec2()).all()
    }

    /// Returns whether `position` is inside the level, and in neither a wall nor a door that is not fully open.
    #[inline]
    pub fn is_open(&self, position: Position) -> bool {
        self.covers(position) && !self.grid.is_solid((position / self.cell_size).as_ivec2())
    }

    /// Adds walls: fills `shapes` with `material`, replacing any existing wall.
    #[doc(alias = "add_walls")]
    pub fn build(&mut self, shapes: &[Shape], material: Material) -> Result<(), LevelError> {
        self.set_walls(self.rasterize_metres(shapes)?, Some(material))
    }

    /// Removes the walls within `shapes`. Doors are unaffected.
    #[doc(alias = "remove_walls")]
    pub fn demolish(&mut self, shapes: &[Shape]) -> Result<(), LevelError> {
        self.set_walls(self.rasterize_metres(shapes)?, None)
    }

    /// Sets the volume absorption within `shapes`, for foliage or a crowd. Each band of `decibels_per_metre` must be in
    /// `0..=100`. All zeros restore plain air.
    pub fn set_absorption(&mut self, shapes: &[Shape], decibels_per_metre: Bands) -> Result<(), LevelError> {
        if let Some((band, value)) = find_out_of_range(decibels_per_metre, 0.0..=100.0) {
            return Err(LevelError::InvalidVolumeAbsorption { band, value });
        }
        let coefficient = decibels_per_metre * (self.cell_size / 10.0 * std::f64::consts::LN_10) as f32;
        let cells = self.rasterize_metres(shapes)?;
        let indices = cells.iter().map(|cell| self.grid.cell_index(*cell));
        self.volume_absorption
            .set(indices, (coefficient != Bands::ZERO).then_some(coefficient))
            .ok_or(LevelError::TooManyVolumeAbsorptions)?;
        self.invalidate_around(&cells);
        Ok(())
    }

    /// Validates `shapes`, which are in metres, and returns the distinct cells that they cover.
    pub(crate) fn rasterize_metres(&self, shapes: &[Shape]) -> Result<Vec<IVec2>, LevelError> {
        shapes.iter().try_for_each(Shape::validate)?;
        Ok(self.rasterize(shapes.iter().map(|shape| shape.clone().map_points(|point| point / self.cell_size))))
    }

    /// Returns the distinct cells that `shapes`, which are in cell units, cover.
    pub(crate) fn rasterize(&self, shapes: impl Iterator<Item = Shape>) -> Vec<IVec2> {
        let [column_count, row_count] = self.size();
        let mut cells = Vec::new();
        let mut is_visited = vec![Vec::new(); row_count];
        for shape in shapes {
            shape.rasterize(self.grid.size(), |cell| {
                let row = &mut is_visited[cell.y as usize];
                row.resize(column_count, false);
                if !std::mem::replace(&mut row[cell.x as usize], true) {
                    cells.push(cell);
                }
            });
        }
        cells
    }

    /// Sets the wall material of `cells`, or removes their walls if `material` is `None`. Ignores out-of-bounds cells.
    pub(crate) fn set_walls(&mut self, mut cells: Vec<IVec2>, material: Option<Material>) -> Result<(), LevelError> {
        if let Some(material) = &material {
            material.validate()?;
        }
        cells.retain(|cell| self.grid.contains(*cell));
        let indices = cells.iter().map(|cell| self.grid.cell_index(*cell));
        self.walls.set(indices, material).ok_or(LevelError::TooManyMaterials)?;
        self.update_geometry(&cells);
        self.invalidate_around(&cells);
        Ok(())
    }

    /// Updates the grid and the free rectangles from the walls and doors of `cells`.
    fn update_geometry(&mut self, cells: &[IVec2]) {
        let classify_cell = |cell| match self.wall_at(cell) {
            Some(_) => CellKind::Wall,
            None if self.doors.obstructing_doors(cell).next().is_some() => CellKind::Door,
            None => CellKind::Open,
        };
        let changes: Vec<_> = cells.iter().map(|cell| (*cell, classify_cell(*cell))).collect();
        if let Some(rows) = self.grid.set_cells(&changes) {
            self.rects.update_rows(&self.grid, &self.doors, rows);
        }
    }

    /// Invalidates the rooms and the apertures near `cells` and starts a new revision.
    pub(crate) fn invalidate_around(&mut self, cells: &[IVec2]) {
        self.rooms.invalidate_around(cells);
        self.apertures.invalidate_around(cells);
        self.revision = Arc::new(());
    }

    /// Returns a cache key, compared by address, that changes with each edit and differs between unrelated levels.
    pub(crate) fn revision(&self) -> Weak<()> {
        Arc::downgrade(&self.revision)
    }

    /// Yields the materials of all walls and doors.
    pub(crate) fn materials(&self) -> impl Iterator<Item = &Material> {
        self.walls.palette().iter().chain(self.doors.all.iter().map(|door| &door.material))
    }

    pub(crate) fn wall_at(&self, cell: IVec2) -> Option<&Material> {
        if self.grid.contains(cell) { self.walls.get(self.grid.cell_index(cell)) } else { None }
    }

    pub(crate) fn has_volume_absorption(&self) -> bool {
        !self.volume_absorption.palette().is_empty()
    }

    /// Returns the attenuation coefficient per cell length of `cell`, which must be in bounds.
    pub(crate) fn volume_absorption_at(&self, cell: IVec2) -> Option<&Bands> {
        self.volume_absorption.get(self.grid.cell_index(cell))
    }

    /// Adds a fully open door across the cells of the segment from `from` to `to`.
    pub fn add_door(&mut self, from: Position, to: Position, material: Material) -> Result<DoorId, LevelError> {
        material.validate()?;
        let ends = [from, to].map(|end| end / self.cell_size);
        let is_inside_walls = self.grid.cells_along(ends[0], ends[1]).all(|(cell, _)| self.wall_at(cell).is_some());
        if is_inside_walls || !(from + to).is_finite() {
            return Err(LevelError::InvalidDoor { from, to });
        }
        Ok(self.insert_door(ends, material))
    }

    /// Adds a fully open door without validation. `ends` is in cell units.
    pub(crate) fn insert_door(&mut self, ends: [DVec2; 2], material: Material) -> DoorId {
        let cells: Vec<IVec2> = self.grid.cells_along(ends[0], ends[1]).map(|(cell, _)| cell).collect();
        let door = self.doors.add(ends, cells.clone(), material);
        self.update_geometry(&cells);
        self.invalidate_around(&cells);
        door
    }

    /// Sets the openness of one of this level's doors: `false` or 0 for closed, `true` or 1 for fully open, or else the
    /// unobstructed fraction of the doorway. NaN, or the id of another level's door, changes nothing.
    pub fn set_door(&mut self, door: DoorId, openness: impl Into<f64>) {
        let openness = openness.into().clamp(0.0, 1.0) as f32;
        if openness.is_nan() {
            return;
        }
        let Some(index) = self.doors.find_index(door) else { return };
        let door = &mut self.doors.all[index];
        let changes_cell_kind = (door.openness() < 1.0) != (openness < 1.0);
        let cells = if changes_cell_kind { door.cells.clone() } else { Vec::new() };
        door.set_openness(openness);
        self.update_geometry(&cells);
        self.revision = Arc::new(());
    }

    /// Returns the openness of one of this level's doors, from 0 (closed) to 1 (fully open), or `None` for the id of
    /// another level's door.
    #[doc(alias = "door_openness")]
    pub fn door(&self, door: DoorId) -> Option<f64> {
        self.doors.find_index(door).map(|index| self.doors.all[index].openness().into())
    }

    /// Converts `position` to cell units. A position inside a wall moves to the nearest open point, so that a
    /// wall-mounted emitter radiates into its room. Returns `None` if `position` is out of bounds or no cell is open.
    pub(crate) fn nearest_open_point(&self, position: Position) -> Option<DVec2> {
        if self.covers(position) { self.grid.nearest_open_point(position / self.cell_size) } else { None }
    }

    /// Returns [`Self::nearest_open_point`] with the free rectangle that contains it.
    pub(crate) fn locate_point(&self, position: Position) -> Option<LocatedPoint> {
        let point = self.nearest_open_point(position)?;
        Some(LocatedPoint { point, rect: self.rects.find_rect(&self.grid, point.as_ivec2()) })
    }

    /// Ray cast for movement: returns `to`, or the position half a cell before the first obstacle on the straight line
    /// from `from` to `to`.
    #[doc(alias = "raycast")]
    pub fn walk_towards(&self, from: Position, to: Position) -> Position {
        let Some(start) = self.nearest_open_point(from) else { return from };
        let displacement = to / self.cell_size - start;
        let clear_fraction = self
            .grid
            .cells_along(start, start + displacement)
            .take_while(|(cell, _)| !self.grid.is_solid(*cell))
            .last()
            .map_or(0.0, |(_, span)| span.end);
        let fraction = if clear_fraction < 1.0 {
            (clear_fraction - STOP_DISTANCE_CELLS / displacement.length()).max(0.0)
        } else {
            1.0
        };
        self.grid.nearest_open_point(start + displacement * fraction).map_or(from, |point| point * self.cell_size)
    }
}

pub(crate) fn validate_cell_size(cell: f64) -> Result<(), LevelError> {
    (0.001..=1000.0).contains(&cell).ok_or(LevelError::InvalidCellSize { cell })
}

pub(crate) fn validate_size(columns: usize, rows: usize) -> Result<(), LevelError> {
    let valid_range = 1..=MAX_SIDE_CELLS;
    (valid_range.contains(&columns) && valid_range.contains(&rows)).ok_or(LevelError::InvalidSize { columns, rows })
}

/// Returns the index and the value of the first band that is NaN or outside `range`.
pub(crate) fn find_out_of_range(bands: Bands, range: RangeInclusive<f32>) -> Option<(usize, f32)> {
    bands.0.into_iter().enumerate().find(|(_, value)| !range.contains(value))
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use super::*;
    use crate::Insulation;
    use crate::test_support::{create_open_level, create_rectangle};

    #[test]
    fn invalid_dimensions_report_rejected_values() {
        let create_level = |size, cell| Level::from_fn(size, cell, |_, _| false).map(|_| ());
        assert_matches!(create_level([4097, 1], 1.0), Err(LevelError::InvalidSize { columns: 4097, rows: 1 }));
        assert_matches!(create_level([1, 0], 1.0), Err(LevelError::InvalidSize { columns: 1, rows: 0 }));
        assert_matches!(create_level([1, 1], 0.0), Err(LevelError::InvalidCellSize { cell: 0.0 }));
    }

    #[test]
    fn rejected_edit_reports_cause_and_keeps_revision() {
        let mut level = create_open_level([4, 4]);
        let revision = level.revision();
        let shapes = [create_rectangle([0.0, 0.0], [2.0, 2.0])];
        let mut attenuation = Bands::ZERO;
        attenuation.0[3] = 101.0;
        let error = level.set_absorption(&shapes, attenuation).unwrap_err();
        assert_eq!(error.to_string(), "decibels_per_metre[3] must be in 0..=100 dB/m, got 101");
        let negative_mass = Material::new(Insulation::Sheet(-1.0), [0.2; 2]);
        assert_matches!(level.build(&shapes, negative_mass), Err(LevelError::InvalidMass { mass: -1.0 }));
        let non_finite = [create_rectangle([0.0, 0.0], [f64::NAN, 2.0])];
        assert_matches!(level.demolish(&non_finite), Err(LevelError::NonFinitePoint { .. }));
        let outside = level.add_door(Position::new(9.0, 0.0), Position::new(9.0, 2.0), Material::WOOD);
        assert_matches!(outside, Err(LevelError::InvalidDoor { .. }));
        assert!(level.revision().ptr_eq(&revision));
        assert_eq!(level.solid_cells(), 0);
    }

    #[test]
    fn palette_rejects_256th_material() {
        let mut level = create_open_level([2, 2]);
        let shapes = [create_rectangle([0.0, 0.0], [1.0, 1.0])];
        let create_material = |mass: u8| Material::new(Insulation::Sheet(mass.into()), [0.2; 2]);
        // Stone is the first of the 255 palette entries.
        for mass in 0..254 {
            level.build(&shapes, create_material(mass)).unwrap();
        }
        assert_matches!(level.build(&shapes, create_material(254)), Err(LevelError::TooManyMaterials));
    }

    #[test]
    fn door_id_matches_clones_of_its_level_but_no_other_level() {
        let [(level, door), (mut other_level, other_door)] = [(); 2].map(|()| {
            let mut level = create_open_level([4, 4]);
            let door = level.add_door(Position::new(1.5, 0.0), Position::new(1.5, 4.0), Material::WOOD).unwrap();
            (level, door)
        });
        other_level.set_door(door, false);
        assert_eq!([other_level.door(door), other_level.door(other_door)], [None, Some(1.0)]);
        let mut clone = level.clone();
        clone.set_door(door, false);
        assert_eq!([level.door(door), clone.door(door)], [Some(1.0), Some(0.0)]);
        // Recordings store an id as its index.
        assert_eq!(serde_json::to_string(&door).unwrap(), "0");
        assert_eq!(clone.door(serde_json::from_str("0").unwrap()), Some(0.0));
    }

    #[test]
    fn walk_stops_half_a_cell_before_wall() {
        let level = Level::from_fn([10, 3], 2.0, |x, _| x == 6).unwrap();
        let end = level.walk_towards(Position::new(1.0, 3.0), Position::new(19.0, 3.0));
        assert!(end.distance(Position::new(11.0, 3.0)) < 1e-3, "{end}");
    }
}
