//! Background noise: a default level, and areas that override it.

use hearken_acoustics::Shape;
use hearken_core::bands::BAND_COUNT;
use hearken_core::decibels::Decibels;
use hearken_core::types::Position;

use crate::units::level_to_energy;

/// Identifies an area that has its own background noise level.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct AreaId(u64);

struct Area {
    id: AreaId,
    shape: Shape,
    band_energy: f32,
}

/// The noise has the same energy in every band, so one number describes it.
pub struct Ambience {
    default_band_energy: f32,
    areas: Vec<Area>,
    /// The number of areas ever added, which is the most recent id.
    added_count: u64,
}

fn level_to_band_energy(level: Decibels) -> f32 {
    level_to_energy(level) / BAND_COUNT as f32
}

impl Ambience {
    pub fn new(level: Decibels) -> Self {
        Self { default_band_energy: level_to_band_energy(level), areas: Vec::new(), added_count: 0 }
    }

    pub fn set_default_level(&mut self, level: Decibels) {
        self.default_band_energy = level_to_band_energy(level);
    }

    pub fn add_area(&mut self, shape: Shape, level: Decibels) -> AreaId {
        self.added_count += 1;
        let id = AreaId(self.added_count);
        self.areas.push(Area { id, shape, band_energy: level_to_band_energy(level) });
        id
    }

    pub fn remove_area(&mut self, id: AreaId) {
        self.areas.retain(|area| area.id != id);
    }

    pub fn clear_areas(&mut self) {
        self.areas.clear();
    }

    /// Returns the energy in each band at `position`. The most recently added area that contains it applies.
    #[inline]
    pub fn band_energy_at(&self, position: Position) -> f32 {
        let area = self.areas.iter().rfind(|area| area.shape.contains(position));
        area.map_or(self.default_band_energy, |area| area.band_energy)
    }

    /// Returns the lowest band energy at any position.
    pub fn min_band_energy(&self) -> f32 {
        self.areas.iter().map(|area| area.band_energy).fold(self.default_band_energy, f32::min)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn most_recent_overlapping_area_applies() {
        let square = |size| Shape::rectangle(Position::ZERO, Position::splat(size));
        let energies = |ambience: &Ambience| {
            [1.0, 7.0, 20.0].map(|coordinate| ambience.band_energy_at(Position::splat(coordinate)) * 16.0)
        };
        let mut ambience = Ambience::new(Decibels(30.0));
        ambience.add_area(square(10.0), Decibels(50.0));
        let inner_area = ambience.add_area(square(5.0), Decibels(20.0));
        assert_eq!(energies(&ambience), [1e2, 1e5, 1e3]);
        assert_eq!(ambience.min_band_energy() * 16.0, 1e2);
        ambience.remove_area(inner_area);
        assert_eq!(energies(&ambience), [1e5, 1e5, 1e3]);
    }
}
