//! The reverberation of one source, solved at several radii. A receiver uses the smallest radius that contains it, so
//! its result does not depend on the other receivers.

use glam::DVec2;

use crate::Level;
use crate::level::LocatedPoint;
use crate::reverberation::{Reflections, Reverberation};
use crate::rooms::ZoneId;

/// The radius of the first tier. Each further tier doubles it.
const BASE_RADIUS_METRES: f64 = 150.0;

#[derive(Default)]
struct Tier {
    field: Reverberation,
    /// Whether `field` belongs to the current source.
    is_solved: bool,
}

/// Each tier is solved on first use. The buffers are reused for the next source.
#[derive(Default)]
pub(crate) struct ReverberationTiers {
    tiers: Vec<Tier>,
    source: LocatedPoint,
    /// The sound's maximum distance in metres, which limits the radius of each tier.
    max_distance: f64,
}

impl ReverberationTiers {
    pub fn set_source(&mut self, source: LocatedPoint, max_distance: f64) {
        self.source = source;
        self.max_distance = max_distance;
        for tier in &mut self.tiers {
            tier.is_solved = false;
        }
    }

    /// Returns the reflected sound at `point`, in cell units, or `None` if there is none. The point is in `zone`, whose
    /// room has a decay length of `decay_metres`.
    #[inline(always)]
    pub fn reflections_at(
        &mut self,
        level: &Level,
        point: DVec2,
        zone: ZoneId,
        decay_metres: f64,
    ) -> Option<Reflections> {
        let distance_squared = point.distance_squared(self.source.point) * level.cell().powi(2);
        let mut index = 0;
        let mut radius_metres = BASE_RADIUS_METRES;
        while radius_metres * radius_metres < distance_squared {
            index += 1;
            radius_metres *= 2.0;
        }
        if self.tiers.get(index).is_none_or(|tier| !tier.is_solved) {
            self.solve_tier(level, index, radius_metres);
        }
        self.tiers[index].field.reflections_in(level, zone, decay_metres)
    }

    #[inline(never)]
    fn solve_tier(&mut self, level: &Level, index: usize, radius_metres: f64) {
        self.tiers.resize_with(self.tiers.len().max(index + 1), Tier::default);
        let tier = &mut self.tiers[index];
        tier.field.compute_field(level, self.source, radius_metres.min(self.max_distance));
        tier.is_solved = true;
    }
}

#[cfg(test)]
mod tests {
    use hearken_core::types::Position;

    use crate::test_support::{assert_near, to_decibels};
    use crate::{Insulation, Level, Material, Paths, Propagation};

    /// Returns a reflective hall of 1,200 by 24 m, with a partition that hides most of it from the position (6, 6).
    fn create_hall() -> Level {
        let mut level = Level::from_fn([300, 8], 4.0, |_, _| false).unwrap();
        let cells = crate::grid::cells_between(glam::IVec2::ZERO, level.grid.size());
        let walls = cells.filter(|cell| cell.y % 7 == 0 || cell.x == 0 || cell.x == 4 && cell.y < 5).collect();
        level.set_walls(walls, Some(Material::new(Insulation::Solid(2300.0), [0.05; 2]))).unwrap();
        level
    }

    #[test]
    fn reverberation_of_a_hidden_sound_falls_smoothly_beyond_500_metres() {
        let targets: Vec<_> = (7..=20).map(|index| Position::new(f64::from(index) * 48.0 + 6.0, 6.0)).collect();
        let results = Paths::default().trace((&create_hall()).into(), Position::splat(6.0), 2000.0, &targets);
        let levels: Vec<f64> = results.iter().map(|(_, way)| to_decibels(way.reverberation.0[0])).collect();
        assert_eq!(levels.len(), targets.len());
        for [near, far] in levels.array_windows() {
            assert_near(*far, near - 3.0, 4.0);
        }
    }

    #[test]
    fn distant_receiver_does_not_change_the_result_of_a_near_one() {
        let level = create_hall();
        let targets = [Position::new(100.0, 6.0), Position::new(450.0, 6.0)];
        let trace_first = |targets| Paths::default().trace((&level).into(), Position::splat(6.0), 2000.0, targets)[0];
        assert_eq!(trace_first(&targets), trace_first(&targets[..1]));
    }
}
