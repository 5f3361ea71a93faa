//! Regions: rooms that the game defines explicitly.

use glam::DVec2;

use crate::level::validate_cell_size;
use crate::{Level, LevelError, Material, Shape};

impl Level {
    /// Makes the open cells of `shape` one room, separate from its surroundings. This overrides automatic room
    /// segmentation, which would split the room at each aperture.
    pub fn add_region(&mut self, shape: &Shape) -> Result<(), LevelError> {
        let cells = self.rasterize_metres(std::slice::from_ref(shape))?;
        self.rooms.add_region(&cells)?;
        self.invalidate_around(&cells);
        Ok(())
    }

    /// Creates a level for a game that has rooms and portals instead of a grid. Each of `regions` is enclosed by a wall
    /// of `material`, and each of `openings` removes the walls that it covers. The level extends from the origin to 1 m
    /// beyond the largest coordinates, in cells of `cell` metres.
    pub fn from_regions(
        regions: &[Shape],
        openings: &[Shape],
        material: Material,
        cell: f64,
    ) -> Result<Self, LevelError> {
        validate_cell_size(cell)?;
        regions.iter().try_for_each(Shape::validate)?;
        let points = regions.iter().flat_map(Shape::points).copied();
        if let Some(point) = points.clone().find(|point| point.min_element() < 0.0) {
            return Err(LevelError::NegativeRegionPoint { point });
        }
        let size = (points.fold(DVec2::ZERO, DVec2::max) + 1.0) / cell;
        let mut level = Self::from_fn(size.ceil().to_array().map(|side| side as usize), cell, |_, _| false)?;
        let outlines: Vec<Shape> = regions
            .iter()
            .map(|region| Shape::Line(region.points().iter().chain(region.points().first()).copied().collect()))
            .collect();
        level.build(&outlines, material)?;
        level.demolish(openings)?;
        for region in regions {
            level.add_region(region)?;
        }
        Ok(level)
    }
}
