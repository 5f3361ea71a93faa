//! The serialized form of a level, as recordings store it: the input data, without any derived structure.

use glam::DVec2;
use hearken_core::bands::Bands;
use serde::{Deserialize, Serialize};

use crate::palette_grid::PaletteGrid;
use crate::{Level, LevelError, Material};

/// The serialized field names and their order are part of the recording format.
#[derive(Serialize, Deserialize)]
pub(crate) struct SerializedLevel {
    size: [usize; 2],
    #[serde(rename = "cell")]
    cell_size: f64,
    origin: DVec2,
    walls: PaletteGrid<Material>,
    #[serde(rename = "hazes")]
    volume_absorption: PaletteGrid<Bands>,
    regions: Vec<u16>,
    /// The endpoints in cell units, the material and the openness of each door.
    doors: Vec<([DVec2; 2], Material, f32)>,
}

impl From<Level> for SerializedLevel {
    fn from(level: Level) -> Self {
        Self {
            size: level.size(),
            cell_size: level.cell(),
            origin: level.origin,
            doors: level.doors.all.iter().map(|door| (door.ends, door.material, door.openness())).collect(),
            walls: level.walls,
            volume_absorption: level.volume_absorption,
            regions: level.rooms.regions,
        }
    }
}

impl TryFrom<SerializedLevel> for Level {
    type Error = LevelError;

    fn try_from(serialized: SerializedLevel) -> Result<Self, LevelError> {
        let SerializedLevel { size, cell_size, origin, walls, volume_absorption, regions, doors } = serialized;
        let [columns, rows] = size;
        let mut level = Self::from_fn(size, cell_size, |x, y| walls.get(y * columns + x).is_some())?;
        let cell_count = columns * rows;
        let is_consistent = walls.has_cell_count(cell_count)
            && volume_absorption.has_cell_count(cell_count)
            && [0, cell_count].contains(&regions.len());
        if !is_consistent {
            return Err(LevelError::SerializedSizeMismatch { columns, rows });
        }
        for material in walls.palette().iter().chain(doors.iter().map(|(_, material, _)| material)) {
            material.validate()?;
        }
        level.origin = origin;
        level.walls = walls;
        level.volume_absorption = volume_absorption;
        level.rooms.region_count = regions.iter().copied().max().unwrap_or(0);
        level.rooms.regions = regions;
        for (ends, material, openness) in doors {
            let door = level.insert_door(ends, material);
            level.set_door(door, openness);
        }
        level.doors.clear_serial_numbers();
        Ok(level)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Paths;
    use crate::test_support::{create_open_level, create_rectangle, trace_one};

    #[test]
    fn serialized_level_matches_version_1_schema() {
        let level = Level::from_fn([2, 1], 0.5, |x, _| x == 1).unwrap();
        let stone = json!({ "insulation": { "Solid": 2300.0 }, "absorption": vec![0.25; 16] });
        let expected = json!({
            "size": [2, 1],
            "cell": 0.5,
            "origin": [0.0, 0.0],
            "walls": { "cells": [0, 1], "count": 2, "values": [stone] },
            "hazes": { "cells": [], "count": 2, "values": [] },
            "regions": [],
            "doors": [],
        });
        assert_eq!(serde_json::to_string(&level).unwrap(), expected.to_string());
    }

    #[test]
    fn round_trip_preserves_propagation() {
        let mut level = Level::from_fn([20, 10], 1.0, |x, y| x == 10 && y != 4).unwrap();
        let door = level.add_door([10.5, 4.1].into(), [10.5, 4.9].into(), Material::WOOD).unwrap();
        level.set_door(door, 0.25);
        level.set_absorption(&[create_rectangle([12.0, 0.0], [15.0, 10.0])], Bands::even(1.0)).unwrap();
        level.add_region(&create_rectangle([0.0, 0.0], [5.0, 10.0])).unwrap();
        let restored: Level = serde_json::from_value(serde_json::to_value(&level).unwrap()).unwrap();
        let trace = |level| trace_one(Paths::default(), level, [2.5, 2.5], [17.5, 8.5]).unwrap();
        assert_eq!(trace(&restored), trace(&level));
    }

    #[test]
    fn inconsistent_size_is_rejected() {
        let mut value = serde_json::to_value(create_open_level([2, 2])).unwrap();
        value["size"] = json!([3, 2]);
        let error = serde_json::from_value::<Level>(value).unwrap_err();
        assert!(error.to_string().contains("size of 3 by 2"), "{error}");
    }
}
