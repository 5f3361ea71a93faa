//! Reverberation as a steady flow of diffuse energy between zones, until it is absorbed or leaves the level. Lengths
//! are in cells unless a name says metres.
//!
//! # Derivation
//!
//! The unknown for zone `i` is its irradiance `φ[i]`: the power incident on a unit length of its boundary, for a source
//! of unit power. In a 2D diffuse field, the fluence rate (energy density times the speed of sound) is `π * φ`.
//!
//! The zone receives the power `P[i]` from the rays of `early_reflections`, and `w[i][j] * φ[j]` from each neighbour
//! `j`, where `w` is the conductance of the link. It sends `w[i][j] * φ[i]` back. It loses `A[i] * φ[i]`, where the
//! loss length `A[i]` is the sum of:
//!
//! - the wall lengths times their absorption coefficients;
//! - `π` times the summed attenuation coefficients of its cells;
//! - the conductances of the links to zones outside the solved area.
//!
//! The steady-state balance for each band is
//!
//! ```text
//! φ[i] = (P[i] + Σ w[i][j] * φ[j]) / (A[i] + Σ w[i][j])
//! ```
//!
//! A doorway is a zone whose transmission `τ` multiplies the conductance of each of its links. Storing `τ * φ` for a
//! doorway keeps the edge weights scalar: its own equation gains a factor of `τ²`, and its loss length becomes `A / τ`.
//!
//! Gauss-Seidel iteration solves the system, with the nodes in breadth-first order from the source and the 16 bands in
//! one SIMD vector. Iteration alone would need hundreds of passes to fill a reflective room. After each of two rounds,
//! the solution is therefore scaled to conserve energy: `Σ A[i] * φ[i] = Σ P[i]`.
//!
//! The first specular reflections are not part of the diffuse field. Their fluence rate is estimated from the rays as
//! `Σ power * track length / area`. A unit source has a fluence rate of `1 / 2π` at 1 m, so the gain relative to 1 m is
//! `2π` times the total fluence rate in metres. That gain falls as `1 / r`. Dividing by the mean path length of the
//! reflections supplies the second `1 / r` of 3D spreading.

use std::f64::consts::{PI, TAU};

use fearless_simd::f32x16;
use fearless_simd::prelude::*;
use glam::DVec2;
use hearken_core::bands::Bands;
use hearken_core::dispatch;
use hearken_core::types::Position;

use crate::doors::DoorCoefficients;
use crate::early_reflections::{self, RayContribution};
use crate::level::LocatedPoint;
use crate::rooms::{ZONE_METRES, ZoneId};
use crate::{Level, SPEED_OF_SOUND, attenuation};

/// The band near 1 kHz, whose decay time is reported for all bands.
const REFERENCE_BAND: usize = 4;
/// Each round has one iteration for each zone width in the solved radius, within these bounds.
const MIN_ITERATION_COUNT: usize = 4;
const MAX_BASE_ITERATION_COUNT: usize = 8;
/// The base iterations do not carry energy beyond this radius. A larger radius adds iterations and over-relaxation.
const LONG_RANGE_METRES: f64 = 200.0;
/// Iterations added for each `LONG_RANGE_METRES` of radius beyond the first.
const LONG_RANGE_ITERATION_COUNT: f64 = 40.0;
/// Maximum of `ω - 1`, where `ω` is the factor of successive over-relaxation.
const MAX_OVER_RELAXATION: f64 = 0.7;
/// The iteration count stops growing at this radius, beyond which absorption limits how far energy diffuses.
const MAX_ITERATION_RADIUS_METRES: f64 = 620.0;
/// Added to the solved radius.
const MARGIN_METRES: f64 = 20.0;
/// The ratio of the path length of diffuse sound between typical walls to the net distance that it covers.
const TORTUOSITY: f64 = 1.3;
/// Maximum decay length: the path length over which reverberant energy falls by a factor of e.
const MAX_DECAY_METRES: f64 = 150.0;
/// Minimum area in m² over which ray tracks are averaged, which limits the estimate in a small zone.
const MIN_TRACK_AREA: f64 = ZONE_METRES * ZONE_METRES / 4.0;
const NO_INDEX: u32 = u32::MAX;

/// Converts a decay length to an RT60 in seconds.
fn decay_metres_to_seconds(decay_metres: f64) -> f64 {
    1e6_f64.ln() * decay_metres / SPEED_OF_SOUND
}

impl Level {
    /// Returns the decay length of the room that contains `zone`, by Eyring's formula in 2D: energy falls by a factor
    /// of `1 - absorption` in each mean free path of `π * area / perimeter`.
    pub(crate) fn decay_metres(&self, zone: ZoneId) -> f64 {
        let room = &self.block(zone.block).rooms[self.zone(zone).room_index as usize];
        // About half of the energy that leaves through an opening returns.
        let mut loss_length = f64::from(room.metrics.wall_absorption.0[REFERENCE_BAND]) + 0.5 * room.opening_width;
        let mut perimeter = room.metrics.wall_length + room.opening_width;
        for (doorway, width) in &room.doorways {
            let coefficients = self.doors.coefficients_at(*doorway);
            let transmission = f64::from(coefficients.transmission.0[REFERENCE_BAND]);
            let absorption = f64::from(coefficients.absorption.0[REFERENCE_BAND]);
            perimeter += width;
            loss_length += width * (0.5 * transmission + absorption);
        }
        let boundary_loss =
            if perimeter > 0.0 { -(1.0 - (loss_length / perimeter).min(0.9)).ln() * perimeter / PI } else { 0.0 };
        let volume_loss = f64::from(room.metrics.volume_absorption.0[REFERENCE_BAND]);
        (room.metrics.area * self.cell() / (boundary_loss + volume_loss)).min(MAX_DECAY_METRES)
    }

    /// Returns the reverberation time (RT60) at `position` in seconds, or `None` outside the level.
    #[doc(alias = "rt60", alias = "reverberation_time")]
    pub fn decay_at(&self, position: Position) -> Option<f64> {
        let zone = self.zone_at(self.nearest_open_point(position)?.as_ivec2())?;
        Some(decay_metres_to_seconds(self.decay_metres(zone)))
    }
}

/// The coefficients of one zone's balance equation.
#[derive(Clone)]
#[repr(C, align(64))]
struct Node {
    /// `P`: the fraction of the source's power that enters the diffuse field in this zone.
    input_power: Bands,
    /// `1 / (A + Σ w)`.
    inverse_diagonal: Bands,
    /// `A`: the boundary length through which energy leaves the system.
    loss_length: Bands,
}

/// `φ` for one node, aligned to a cache line.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Irradiance(Bands);

/// The diffuse field of one source. The buffers are reused for the next source.
#[derive(Default)]
pub(crate) struct Reverberation {
    /// For each block, the offset of its zones in `zone_nodes`, or [`NO_INDEX`].
    block_offsets: Vec<u32>,
    /// For each zone of a visited block, its node index, or [`NO_INDEX`].
    zone_nodes: Vec<u32>,
    nodes: Vec<Node>,
    node_zones: Vec<ZoneId>,
    node_degrees: Vec<u32>,
    /// The neighbour's node index and the conductance of each edge, grouped by node in node order.
    edges: Vec<(u32, f32)>,
    irradiances: Vec<Irradiance>,
    /// For each node, the sum of power times track length over the first reflections that cross it.
    track_sums: Vec<Bands>,
    /// For each node, its index in `cached_gains`, or [`NO_INDEX`] if it has not been queried.
    cache_indices: Vec<u32>,
    cached_gains: Vec<Option<Bands>>,
}

impl Reverberation {
    /// Computes the field of `source` within `radius_metres`.
    pub fn compute_field(&mut self, level: &Level, source: LocatedPoint, radius_metres: f64) {
        let radius = (radius_metres + MARGIN_METRES) / level.cell();
        for zone in self.node_zones.drain(..) {
            self.block_offsets[zone.block as usize] = NO_INDEX;
        }
        self.nodes.clear();
        self.node_degrees.clear();
        self.block_offsets.resize(level.rooms.block_count(), NO_INDEX);
        self.zone_nodes.clear();
        self.edges.clear();
        if let Some(zone) = level.zone_at(source.point.as_ivec2()) {
            self.insert_zone(level, zone);
        }
        dispatch!(fearless_simd::Level::new(), simd => self.build_and_solve(simd, level, source, radius));
    }

    #[inline(always)]
    fn build_and_solve<S: Simd>(&mut self, simd: S, level: &Level, source: LocatedPoint, radius: f64) {
        // Breadth-first search, with `node_zones` as the queue.
        let mut node = 0;
        while node < self.node_zones.len() {
            self.build_node(level, node, |centre| centre.distance_squared(source.point) < radius * radius);
            node += 1;
        }
        self.irradiances.clear();
        self.irradiances.resize(self.nodes.len(), Irradiance(Bands::ZERO));
        self.track_sums.clear();
        self.track_sums.resize(self.nodes.len(), Bands::ZERO);
        self.cache_indices.clear();
        self.cache_indices.resize(self.nodes.len(), NO_INDEX);
        self.cached_gains.clear();
        early_reflections::trace_rays(
            level,
            source,
            radius,
            #[inline(always)]
            |zone, contribution| match (self.find_node(zone), contribution) {
                (Some(node), RayContribution::Diffuse(power)) => self.nodes[node].input_power += power,
                (Some(node), RayContribution::Track(track)) => self.track_sums[node] += track,
                (None, _) => {}
            },
        );
        let radius_metres = (radius * level.cell()).min(MAX_ITERATION_RADIUS_METRES);
        let excess_range = ((radius_metres - LONG_RANGE_METRES) / LONG_RANGE_METRES).max(0.0);
        let iteration_count = ((radius_metres / ZONE_METRES) as usize)
            .clamp(MIN_ITERATION_COUNT, MAX_BASE_ITERATION_COUNT)
            + (excess_range * LONG_RANGE_ITERATION_COUNT) as usize;
        self.solve_balance(simd, iteration_count, (3.0 * excess_range).min(MAX_OVER_RELAXATION) as f32);
    }

    #[inline(always)]
    fn find_node(&self, zone: ZoneId) -> Option<usize> {
        let offset = self.block_offsets[zone.block as usize];
        if offset == NO_INDEX {
            return None;
        }
        let node = self.zone_nodes[(offset + zone.index) as usize];
        (node != NO_INDEX).then_some(node as usize)
    }

    /// Assigns the next node index to `zone`, and returns that index.
    fn insert_zone(&mut self, level: &Level, zone: ZoneId) -> usize {
        let offset = &mut self.block_offsets[zone.block as usize];
        if *offset == NO_INDEX {
            *offset = self.zone_nodes.len() as u32;
            self.zone_nodes.resize(self.zone_nodes.len() + level.block(zone.block).zones.len(), NO_INDEX);
        }
        self.zone_nodes[(*offset + zone.index) as usize] = self.node_zones.len() as u32;
        self.node_zones.push(zone);
        self.node_zones.len() - 1
    }

    /// Appends the coefficients and edges of `node`, and inserts each neighbour whose centre satisfies `is_in_range`.
    #[inline(always)]
    fn build_node(&mut self, level: &Level, node: usize, is_in_range: impl Fn(DVec2) -> bool) {
        const EXCHANGED: usize = 0;
        const LOST: usize = 1;
        let zone_id = self.node_zones[node];
        let zone = level.zone(zone_id);
        let first_edge = self.edges.len();
        // The summed conductances to other nodes and out of the system, for links without and with doorways.
        let mut open_conductances = [0.0; 2];
        let mut door_conductances = None;
        for link in level.zone_links(zone_id) {
            let neighbour = self
                .find_node(link.neighbour)
                .or_else(|| is_in_range(link.neighbour_centre).then(|| self.insert_zone(level, link.neighbour)));
            let category = if neighbour.is_some() { EXCHANGED } else { LOST };
            let mut conductance = link.conductance;
            if zone.doorway.or(link.neighbour_doorway).is_some() {
                let get_coefficients = |doorway: Option<_>| {
                    doorway.map_or(DoorCoefficients::OPEN, |cell| level.doors.coefficients_at(cell))
                };
                let near = get_coefficients(zone.doorway);
                let far = get_coefficients(link.neighbour_doorway);
                let door_conductances = door_conductances.get_or_insert([Bands::ZERO; 2]);
                door_conductances[LOST] += far.absorption * conductance;
                // The two faces of a doorway are in series, so each has twice the conductance of the opening.
                conductance *= 2.0;
                door_conductances[category] += near.transmission * far.transmission * conductance;
            } else {
                open_conductances[category] += conductance;
            }
            if let Some(neighbour) = neighbour {
                self.edges.push((neighbour as u32, conductance));
            }
        }
        let door_conductances = door_conductances.unwrap_or_default();
        let mut loss_length = zone.metrics.wall_absorption
            + zone.metrics.volume_absorption * PI as f32
            + door_conductances[LOST]
            + Bands::even(open_conductances[LOST]);
        let mut inverse_diagonal =
            (loss_length + door_conductances[EXCHANGED] + Bands::even(open_conductances[EXCHANGED] + 1e-12))
                .map(f32::recip);
        if let Some(cell) = zone.doorway {
            let transmission = level.doors.coefficients_at(cell).transmission;
            inverse_diagonal = inverse_diagonal * transmission * transmission;
            loss_length = loss_length.with(transmission.at_least(1e-12), |length, transmission| length / transmission);
        }
        self.nodes.push(Node { input_power: Bands::ZERO, inverse_diagonal, loss_length });
        self.node_degrees.push((self.edges.len() - first_edge) as u32);
    }

    /// Runs two rounds of `iteration_count` Gauss-Seidel iterations with a relaxation factor of `1 + over_relaxation`.
    #[inline(always)]
    fn solve_balance<S: Simd>(&mut self, simd: S, iteration_count: usize, over_relaxation: f32) {
        let zero = f32x16::splat(simd, 0.0);
        let load = |bands: Bands| f32x16::load_array(simd, bands.0);
        for _ in 0..2 {
            for _ in 0..iteration_count {
                let mut edges = &self.edges[..];
                let irradiances = &mut self.irradiances[..];
                for (index, (node, degree)) in self.nodes.iter().zip(&self.node_degrees).enumerate() {
                    let mut inflow = load(node.input_power);
                    for (neighbour, conductance) in edges.split_off(..*degree as usize).unwrap_or_default() {
                        inflow = load(irradiances[*neighbour as usize].0).mul_add(*conductance, inflow);
                    }
                    let mut irradiance = inflow * load(node.inverse_diagonal);
                    if over_relaxation > 0.0 {
                        // The lower bound keeps the extrapolated value positive.
                        let change = irradiance - load(irradiances[index].0);
                        irradiance = change.mul_add(over_relaxation, irradiance).max(irradiance * 0.5);
                    }
                    // Flushing tiny values to zero avoids denormals.
                    irradiances[index].0 = Bands(irradiance.simd_gt(1e-18).select(irradiance, zero).to_array());
                }
            }
            // Scale the solution so that the lost power equals the input power.
            let mut input_power = zero;
            let mut lost_power = zero;
            for (node, Irradiance(irradiance)) in self.nodes.iter().zip(&self.irradiances) {
                input_power += load(node.input_power);
                lost_power = load(*irradiance).mul_add(load(node.loss_length), lost_power);
            }
            let scale = lost_power.simd_gt(0.0).select(input_power / lost_power, zero);
            for Irradiance(irradiance) in &mut self.irradiances {
                *irradiance = Bands((load(*irradiance) * scale).to_array());
            }
        }
    }

    /// Returns the reflected sound in `zone`, whose room has a decay length of `decay_metres`, or `None` if there is
    /// none.
    #[inline(always)]
    pub fn reflections_in(&mut self, level: &Level, zone: ZoneId, decay_metres: f64) -> Option<Reflections> {
        let node = self.find_node(zone)?;
        if self.cache_indices[node] == NO_INDEX {
            self.cache_indices[node] = self.cached_gains.len() as u32;
            self.cached_gains.push(self.compute_planar_gain(level, zone, node));
        }
        self.cached_gains[self.cache_indices[node] as usize]
            .map(|planar_gain| Reflections { planar_gain, decay_metres })
    }

    /// Returns the 2D gain, relative to 1 m, of the diffuse field and the first reflections in `zone`.
    #[inline(always)]
    fn compute_planar_gain(&self, level: &Level, zone: ZoneId, node: usize) -> Option<Bands> {
        // Few rays cross a distant zone, so the estimate includes the adjacent zones of the same room.
        let mut track_sum = self.track_sums[node];
        let mut area = level.zone(zone).metrics.area;
        for link in level.zone_links(zone).iter().filter(|link| !link.is_aperture) {
            if let Some(neighbour) = self.find_node(link.neighbour) {
                track_sum += self.track_sums[neighbour];
                area += f64::from(link.neighbour_area);
            }
        }
        let specular_irradiance = track_sum * (PI * area.max(MIN_TRACK_AREA / level.cell().powi(2))).recip() as f32;
        let irradiance = self.irradiances[node].0 + specular_irradiance;
        (irradiance.sum() > 0.0).then(|| irradiance * (TAU * PI / level.cell()) as f32)
    }
}

/// The reflected sound in one zone.
#[derive(Clone, Copy)]
pub(crate) struct Reflections {
    /// The gain in 2D, before air absorption and the correction to 3D spreading.
    planar_gain: Bands,
    decay_metres: f64,
}

impl Reflections {
    /// Returns the gain relative to 1 m at a receiver whose first arrival has a path length of `metres`.
    #[inline(always)]
    pub fn gain(&self, metres: f64) -> Bands {
        self.planar_gain * attenuation::reverberant_path_gain(metres * TORTUOSITY, self.decay_metres)
    }

    /// Returns the path length of the first arrival, in metres, above which these reflections are inaudible. `strength`
    /// is the energy at 1 m relative to the audibility threshold.
    pub fn max_audible_metres(&self, strength: Bands) -> f64 {
        (f64::from((self.planar_gain * strength).sum()) - self.decay_metres) / TORTUOSITY
    }

    /// Returns the RT60.
    pub fn decay_seconds(&self) -> f64 {
        decay_metres_to_seconds(self.decay_metres)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_support::assert_near;

    /// Returns a closed stone room, with an absorption coefficient of 0.25, of `width` by `height` metres.
    fn create_room(width: usize, height: usize) -> Level {
        Level::from_fn([width + 2, height + 2], 1.0, |x, y| x == 0 || y == 0 || x > width || y > height).unwrap()
    }

    #[test]
    fn decay_time_matches_eyring_formula() {
        let mean_free_path = PI * (20.0 * 10.0) / 60.0;
        let decibels_per_reflection = -10.0 * 0.75_f64.log10();
        let expected = 60.0 / decibels_per_reflection * mean_free_path / SPEED_OF_SOUND;
        assert_near(create_room(20, 10).decay_at(Position::new(5.0, 5.0)).unwrap(), expected, 1e-6);
    }

    #[test]
    fn walls_absorb_the_power_left_after_two_reflections() {
        let level = create_room(30, 20);
        let mut field = Reverberation::default();
        field.compute_field(&level, level.locate_point(Position::new(7.3, 5.6)).unwrap(), 100.0);
        let absorbed_power: f64 = (field.node_zones.iter().zip(&field.irradiances))
            .map(|(zone, irradiance)| 0.25 * level.zone(*zone).metrics.wall_length * f64::from(irradiance.0.0[0]))
            .sum();
        assert!(field.nodes.len() > 1);
        assert_near(absorbed_power, 0.75 * 0.75, 1e-4);
    }
}
