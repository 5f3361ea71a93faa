//! Transmission along a straight segment through walls, doors and absorbing areas. Coordinates are in cells.

use glam::DVec2;
use hearken_core::bands::Bands;

use crate::grid::CellKind;
use crate::level::LocatedPoint;
use crate::line_traversal::SolidCell;
use crate::{Insulation, Level, attenuation};

/// Paths through walls or doors with a lower transmission than this are dropped.
pub(crate) const MIN_TRANSMISSION: f64 = 1e-7;

/// What obstructs the straight segment from a source to a receiver.
#[derive(Clone, Copy)]
pub(crate) enum LineOfSight {
    Clear,
    /// The segment crosses doors, but no wall.
    ThroughDoors,
    /// The segment crosses walls. The value is the combined transmission of those walls and any doors.
    ThroughWalls(Bands),
    /// The transmission is negligible.
    Opaque,
}

impl LineOfSight {
    pub fn has_walls(self) -> bool {
        matches!(self, Self::ThroughWalls(_) | Self::Opaque)
    }
}

impl Level {
    /// Returns an upper bound on the transmission of any wall in any band.
    pub(crate) fn max_wall_transmission(&self) -> f64 {
        let transmissions =
            self.walls.palette().iter().map(|wall| wall.insulation.transmission(0.5 * self.cell()).greatest());
        transmissions.fold(0.0, f32::max).into()
    }

    /// Classifies the segment from `from` to `to`. It is opaque if the mass of its walls reduces every band below
    /// `min_transmission`.
    pub(crate) fn test_line_of_sight(&self, from: LocatedPoint, to: DVec2, min_transmission: f64) -> LineOfSight {
        // Stepping through rectangles is faster in open space, but slower than stepping through cells if they are thin.
        if self.rects.get(from.rect).is_tall()
            && self.rects.trace_segment(from.rect, from.point, to - from.point).fraction >= 1.0
        {
            return LineOfSight::Clear;
        }
        self.classify_solid_cells(self.grid.solid_cells_along(from.point, to), min_transmission)
    }

    /// Classifies the segment between two positions in metres, either of which may be outside the level.
    pub(crate) fn test_exterior_line(&self, source: DVec2, target: DVec2) -> LineOfSight {
        let [from, to] =
            [source, target].map(|position| self.nearest_open_point(position).unwrap_or(position / self.cell()));
        let mut was_solid = false;
        let solid_cells = self.grid.cells_along(from, to).filter_map(|(cell, span)| {
            let kind = self.grid.kind_at(cell);
            let is_contiguous = std::mem::replace(&mut was_solid, kind != CellKind::Open);
            let chord = (span.end - span.start) * from.distance(to);
            was_solid.then(|| SolidCell { kind, index: self.grid.cell_index(cell), chord, is_contiguous })
        });
        self.classify_solid_cells(solid_cells, MIN_TRANSMISSION)
    }

    /// Classifies a segment by the walls and doors that it crosses.
    #[inline(always)]
    fn classify_solid_cells(&self, solid_cells: impl Iterator<Item = SolidCell>, min_transmission: f64) -> LineOfSight {
        let opaque_density = attenuation::surface_density_for_transmission(min_transmission.max(MIN_TRANSMISSION));
        // In kg/m², and `None` until the segment crosses a wall.
        let mut surface_density = None;
        let mut measured_transmission = Bands::even(1.0);
        let mut doors = Vec::new();
        let mut current_wall = None;
        for SolidCell { kind, index, chord, is_contiguous } in solid_cells {
            if kind == CellKind::Door {
                doors.extend(self.doors.ids_at(self.grid.cell_from_index(index)));
            }
            let previous_wall = std::mem::replace(&mut current_wall, self.walls.get(index));
            let Some(wall) = current_wall else { continue };
            let surface_density = surface_density.get_or_insert(0.0);
            match wall.insulation {
                // The minimum chord keeps a clipped corner from acting as a thin wall. Diffraction covers that sound.
                Insulation::Solid(density) => *surface_density += density * self.cell() * chord.max(0.5),
                // The other models count once for each contiguous run of one material.
                _ if is_contiguous && previous_wall.is_some_and(|previous| std::ptr::eq(previous, wall)) => {}
                Insulation::Sheet(sheet_density) => *surface_density += sheet_density,
                measured @ Insulation::Measured(_) => {
                    measured_transmission = measured_transmission * measured.transmission(0.0);
                }
            }
            if *surface_density >= opaque_density {
                return LineOfSight::Opaque;
            }
        }
        let Some(surface_density) = surface_density else {
            return if doors.is_empty() { LineOfSight::Clear } else { LineOfSight::ThroughDoors };
        };
        doors.sort_unstable();
        doors.dedup();
        let mut transmission = measured_transmission * attenuation::mass_law_transmission(surface_density);
        for door in doors {
            transmission = transmission * self.doors[door].transmission();
        }
        LineOfSight::ThroughWalls(transmission)
    }

    /// Returns the gain of the absorbing areas on the segment from `from` to `to`, by the Beer-Lambert law.
    pub(crate) fn volume_absorption_gain(&self, from: DVec2, to: DVec2) -> Bands {
        if !self.has_volume_absorption() {
            return Bands::even(1.0);
        }
        let mut mean_coefficient = Bands::ZERO;
        for (cell, span) in self.grid.cells_along(from, to) {
            if let Some(coefficient) = self.volume_absorption_at(cell) {
                mean_coefficient += *coefficient * (span.end - span.start) as f32;
            }
        }
        attenuation::negative_exp2(mean_coefficient * (from.distance(to) * std::f64::consts::LOG2_E) as f32)
    }
}
