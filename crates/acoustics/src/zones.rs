//! The room-and-portal propagation model. Lengths are in metres.

use std::cmp::Reverse;
use std::collections::hash_map::Entry;
use std::collections::{BinaryHeap, HashMap};
use std::f64::consts::PI;

use hearken_core::bands::Bands;
use hearken_core::types::Position;

use crate::anchors::trace_with_anchors;
use crate::reverberation_tiers::ReverberationTiers;
use crate::rooms::ZoneId;
use crate::{Level, Propagation, Venue, Way, attenuation, targets_in_range};

/// Added to the search distance, because a zone's centre can be further from the source than a receiver in that zone.
const MARGIN_METRES: f64 = 20.0;

/// The room-and-portal propagation model: sound crosses each room in a straight line, and each opening re-radiates the
/// energy incident on it.
///
/// It has the same reverberation as [`Paths`](crate::Paths), but no corner diffraction, occluders or wall transmission.
#[doc(alias = "RoomsAndPortals")]
#[derive(Default)]
pub struct Zones {
    reverberation: ReverberationTiers,
    zone_sources: HashMap<ZoneId, SecondarySource>,
}

/// The point from which sound radiates into a zone: the source, or the last opening on the path.
#[derive(Clone, Copy)]
struct SecondarySource {
    position: Position,
    /// The length of the path from the source to `position`.
    path_length: f64,
    first_opening: Option<Position>,
    /// The width of the last opening, or infinity for the source.
    opening_width: f64,
    /// The gain of the earlier openings and of all doors so far, relative to a free field.
    transmission: Bands,
    /// Whether the path crosses no closed door.
    is_through_air: bool,
}

impl SecondarySource {
    /// Returns the path length from the source to `point`, and the path's gain relative to a free field.
    fn extend_to(&self, point: Position) -> (f64, Bands) {
        let distance = self.position.distance(point);
        // An opening radiates the incident power over a half circle, so the 2D intensity is proportional to
        // `opening_width / (path_length * π * distance)`. In a free field it is `1 / (path_length + distance)`.
        let opening_gain =
            (self.opening_width * (self.path_length + distance) / (PI * self.path_length * distance)).min(1.0);
        (self.path_length + distance, self.transmission * opening_gain as f32)
    }

    fn compute_result(&self, source: Position, target: Position) -> Way {
        let (metres, transmission) = self.extend_to(target);
        let total = attenuation::free_field_gain(metres) * transmission.at_least(1e-18);
        let departure = self.first_opening.unwrap_or(target) - source;
        let via = self.first_opening.map(|_| self.position);
        let way = Way::from_single_path(metres, departure, self.position - target, via);
        Way {
            path: way.path.filter(|_| self.is_through_air),
            direct: if self.is_through_air { total } else { Bands::ZERO },
            total,
            spread: attenuation::compute_fidelity(total, metres),
            ..way
        }
    }
}

impl Zones {
    /// Finds the strongest path to each zone by Dijkstra's algorithm, with attenuation as the cost.
    fn search_zones(&mut self, level: &Level, start_zone: ZoneId, source: SecondarySource, max_distance: f64) {
        let mut candidates = vec![(start_zone, source)];
        // Pairs of a cost, as bits that order like the non-negative float, and an index into `candidates`.
        let mut queue = BinaryHeap::from([Reverse((0, 0))]);
        self.zone_sources.clear();
        while let Some(Reverse((_, candidate_index))) = queue.pop() {
            let (zone, current) = candidates[candidate_index];
            let Entry::Vacant(entry) = self.zone_sources.entry(zone) else { continue };
            entry.insert(current);
            for link in level.zone_links(zone).iter().filter(|link| !self.zone_sources.contains_key(&link.neighbour)) {
                let mut next = current;
                // The far face of a doorway is the same opening as the near face.
                if link.is_aperture && level.zone(zone).doorway.is_none() {
                    let position = link.midpoint * level.cell();
                    let (path_length, transmission) = current.extend_to(position);
                    next = SecondarySource {
                        position,
                        path_length,
                        first_opening: current.first_opening.or(Some(position)),
                        opening_width: f64::from(link.width) * level.cell(),
                        transmission,
                        ..current
                    };
                    if let Some(cell) = link.neighbour_doorway {
                        for door in level.doors.obstructing_doors(cell) {
                            next.transmission = next.transmission * door.transmission();
                            next.is_through_air &= door.openness() > 0.0;
                        }
                    }
                }
                let (length, transmission) = next.extend_to(link.neighbour_centre * level.cell());
                if length <= max_distance + MARGIN_METRES {
                    let cost = length * length / f64::from(transmission.greatest());
                    queue.push(Reverse((cost.to_bits(), candidates.len())));
                    candidates.push((link.neighbour, next));
                }
            }
        }
    }

    /// Traces between positions inside the level, or in a free field.
    fn trace_interior(
        &mut self,
        venue: Venue<'_>,
        source: Position,
        max_distance: f64,
        targets: &[Position],
    ) -> Vec<(usize, Way)> {
        let locate_zone = |position| {
            let level = venue.level?;
            let location = level.locate_point(position)?;
            Some((level, location, level.zone_at(location.point.as_ivec2())?))
        };
        let primary_source = SecondarySource {
            position: source,
            path_length: 0.0,
            first_opening: None,
            opening_width: f64::INFINITY,
            transmission: Bands::even(1.0),
            is_through_air: true,
        };
        let start = locate_zone(source).filter(|_| targets_in_range(source, max_distance, targets).next().is_some());
        if let Some((level, location, zone)) = start {
            self.search_zones(level, zone, primary_source, max_distance);
            self.reverberation.set_source(location, max_distance);
        }
        let trace_target = |(index, target)| {
            let Some((level, location, zone)) = start.and_then(|_| locate_zone(target)) else {
                // There is no level, or it has no open cell.
                return Some((index, primary_source.compute_result(source, target)));
            };
            let mut way = self.zone_sources.get(&zone)?.compute_result(source, target);
            let is_in_range = way.metres() <= max_distance;
            if is_in_range
                && let Some(reflections) =
                    self.reverberation.reflections_at(level, location.point, zone, level.decay_metres(zone))
            {
                way.add_reverberation(reflections.gain(way.metres()), reflections.decay_seconds());
            }
            is_in_range.then_some((index, way))
        };
        targets_in_range(source, max_distance, targets).filter_map(trace_target).collect()
    }
}

impl Propagation for Zones {
    fn trace(
        &mut self,
        venue: Venue<'_>,
        source: Position,
        max_distance: f64,
        targets: &[Position],
    ) -> Vec<(usize, Way)> {
        // This model ignores occluders.
        trace_with_anchors(venue.level.into(), source, max_distance, targets, |source, targets| {
            self.trace_interior(venue, source, max_distance, targets)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_support::{assert_near, trace_one};

    #[test]
    fn path_between_rooms_passes_through_opening() {
        let level = Level::from_fn([21, 11], 1.0, |x, y| x == 10 && y != 1).unwrap();
        let way = trace_one(Zones::default(), &level, [4.5, 9.5], [16.5, 9.5]).unwrap();
        assert!(way.branches[0].via.unwrap().distance(Position::new(10.5, 1.5)) < 1.0);
        // Each half of the path is the hypotenuse of a 6 m by 8 m triangle.
        assert_near(way.metres(), 20.0, 0.1);
    }

    #[test]
    fn sealed_room_receives_nothing() {
        let level = Level::from_fn([21, 11], 1.0, |x, _| x == 10).unwrap();
        assert_eq!(trace_one(Zones::default(), &level, [4.5, 9.5], [16.5, 9.5]), None);
    }
}
