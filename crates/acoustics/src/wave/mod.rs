//! The reference propagation model: simulates a pulse on a transmission-line matrix (TLM) of the level, and measures
//! its energy at each receiver.

mod animation;
mod domain;
mod probe;
mod quadtree;
mod solver;
mod stencil;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap};
use std::sync::Weak;

use glam::{DVec2, IVec2};
use hearken_core::bands::Bands;
use hearken_core::types::{Degrees, Position};

pub use self::animation::Film;
use self::domain::Domain;
use self::probe::{PEAK_WAVELENGTH, Probe, Response};
pub use self::quadtree::{Node, Plan};
pub use self::solver::Mesh;
use self::stencil::STEPS_PER_PASS;
use crate::anchors::trace_with_anchors;
use crate::path_state::OcclusionGain;
use crate::{Level, Paths, Propagation, SPEED_OF_SOUND, Venue, Way, attenuation};

/// Path length in metres for which reflections are measured after the first arrival.
const TAIL_METRES: f64 = 150.0;
/// Cells are not subdivided beyond this total node count. A node takes up to 16 bytes.
const MAX_NODE_COUNT: f64 = 16e6;
/// Cells are not subdivided beyond this node count along one axis.
const MAX_NODES_PER_AXIS: f64 = 60_000.0;
/// The response cache is cleared when it exceeds this many entries.
const MAX_CACHED_RESPONSE_COUNT: usize = 1 << 18;

/// The propagation model that solves the 2D wave equation. It is far slower than [`Paths`], from which it takes the
/// wall transmission, the occlusion by bodies and the expected time of the first arrival.
#[doc(alias = "TLM", alias = "FDTD")]
pub struct Wave {
    max_spacing_metres: f64,
    thread_count: usize,
    paths: Paths,
    /// Responses keyed by source node and receiver node, valid for `level_revision`.
    responses: HashMap<[IVec2; 2], Response>,
    level_revision: Weak<()>,
}

impl Default for Wave {
    fn default() -> Self {
        Self::with_spacing(0.25)
    }
}

/// Replaces the airborne part of `way`, a result of [`Paths`], with the simulated `response`. `spacing` is the distance
/// between nodes in metres.
fn apply_response(way: Way, occlusion: OcclusionGain, response: Response, spacing: f64) -> Way {
    let metres = response.direct_length * spacing;
    let late_metres = response.late_length * spacing;
    // The simulation includes the volume absorption of the lowest band, which is not part of the diffraction loss.
    let simulated_absorption = occlusion.volume_absorption.0[0];
    let diffraction_loss =
        simulated_absorption * (response.direct_energy * response.direct_length.powi(2)).max(1e-20).recip() as f32;
    // The simulation covers only low frequencies. Beyond the factor of 4 at the shadow boundary, the loss is
    // extrapolated in proportion to frequency, as in a barrier formula.
    let frequency_ratios = Bands::centres() * (PEAK_WAVELENGTH * spacing / SPEED_OF_SOUND) as f32;
    let diffraction_gain = frequency_ratios.map(|ratio| {
        let loss =
            if diffraction_loss > 4.0 { 4.0 + (diffraction_loss - 4.0) * ratio } else { diffraction_loss.max(0.25) };
        loss.recip()
    });
    let direct =
        attenuation::free_field_gain(metres) * diffraction_gain * occlusion.volume_absorption * occlusion.occluders;
    let late_gain = (response.late_energy * (late_metres.max(1.0) / spacing).powi(2)) as f32;
    let reverberation =
        attenuation::free_field_gain(late_metres) * occlusion.volume_absorption * (late_gain / simulated_absorption);
    let transmitted = way.total.above(way.direct + way.reverberation);
    let total = direct + transmitted;
    let mut result = Way { direct, total, spread: attenuation::compute_fidelity(total, metres), ..way };
    if transmitted.sum() <= direct.sum() && response.arrival_direction != DVec2::ZERO {
        result.delay = metres / SPEED_OF_SOUND;
        result.bearing = Degrees::of(response.arrival_direction);
    }
    result.add_reverberation(reverberation, way.decay);
    result
}

/// Injects the pulse at the node `source`. After each pass, calls `should_continue` with the mesh and the total step
/// count, and stops when that returns `false`.
fn simulate_pulse<P: Plan>(
    mesh: &mut Mesh<P>,
    source: IVec2,
    mut should_continue: impl FnMut(&Mesh<P>, usize) -> bool,
) {
    for first_step in (0..).step_by(STEPS_PER_PASS) {
        mesh.run_pass(source, &probe::pulse_samples(first_step));
        if !should_continue(mesh, first_step + STEPS_PER_PASS) {
            break;
        }
    }
}

impl Wave {
    /// Creates a model whose nodes are at most `metres` apart, unless the level is too large for that. Halving the
    /// spacing doubles the simulated frequency, which is 114 Hz at the default of 0.25 m, and takes eight times as
    /// long.
    pub fn with_spacing(metres: f64) -> Self {
        Self {
            max_spacing_metres: metres.max(0.01),
            thread_count: std::thread::available_parallelism().map_or(1, usize::from),
            paths: Paths::default(),
            responses: HashMap::new(),
            level_revision: Weak::new(),
        }
    }

    /// Limits a large simulation to `thread_count` threads. The default is one for each core. Results do not depend on
    /// it.
    pub fn with_threads(self, thread_count: usize) -> Self {
        Self { thread_count, ..self }
    }

    /// Returns the number of nodes along one side of a cell, which is an integer.
    fn nodes_per_cell(&self, level: &Level) -> f64 {
        let size = level.grid.size().as_dvec2();
        let limit =
            (MAX_NODE_COUNT / size.element_product()).sqrt().min(MAX_NODES_PER_AXIS / size.max_element()).floor();
        (level.cell() / self.max_spacing_metres - 1e-9).ceil().min(limit).max(1.0)
    }

    /// Simulates and caches the responses from the node `source`. `receivers` maps each receiver's node to the length
    /// of its shortest path, in nodes.
    fn compute_responses(
        &mut self,
        level: &Level,
        nodes_per_cell: i32,
        source: IVec2,
        receivers: &BTreeMap<[i32; 2], f64>,
    ) {
        let tail_length = TAIL_METRES / level.cell() * f64::from(nodes_per_cell);
        // No reflection from beyond this radius arrives before the end of the tail.
        let radius =
            receivers.values().map(|length| length + tail_length / 2.0 + 2.0 * PEAK_WAVELENGTH).fold(0.0, f64::max);
        let (mut mesh, origin) = Domain::create_mesh(level, nodes_per_cell, source, radius, self.thread_count);
        let mut probes: Vec<_> = receivers
            .iter()
            .map(|(node, length)| Probe::new(&mut mesh, IVec2::from(*node) - origin, *length, tail_length))
            .collect();
        simulate_pulse(&mut mesh, source - origin, |mesh, step_count| {
            let mut is_any_pending = false;
            for probe in &mut probes {
                is_any_pending |= probe.record_pass(mesh, step_count);
            }
            is_any_pending
        });
        for (node, probe) in receivers.keys().zip(probes) {
            self.responses.insert([source, (*node).into()], probe.response());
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
        let Some((level, start)) = venue.level.and_then(|level| Some((level, level.nearest_open_point(source)?)))
        else {
            return self.paths.trace(venue, source, max_distance, targets);
        };
        let nodes_per_cell = self.nodes_per_cell(level);
        let spacing = level.cell() / nodes_per_cell;
        let source_node = (start * nodes_per_cell).as_ivec2();
        if !self.level_revision.ptr_eq(&level.revision()) || self.responses.len() > MAX_CACHED_RESPONSE_COUNT {
            self.level_revision = level.revision();
            self.responses = HashMap::new();
        }
        let mut geometric_results = Vec::new();
        let mut uncached_receivers = BTreeMap::new();
        self.paths.trace_targets(venue, source, max_distance, None, targets, |index, way, occlusion| {
            let mut receiver_node = None;
            // Within one wavelength of the source, the pulse is in its near field and the geometric result is better.
            if let Some(metres) = way.path
                && metres > PEAK_WAVELENGTH * spacing
                && let Some(point) = level.nearest_open_point(targets[index])
            {
                let node = (point * nodes_per_cell).as_ivec2();
                if !self.responses.contains_key(&[source_node, node]) {
                    uncached_receivers.insert(node.into(), metres / spacing);
                }
                receiver_node = Some(node);
            }
            geometric_results.push((index, way, occlusion, receiver_node));
        });
        if !uncached_receivers.is_empty() {
            self.compute_responses(level, nodes_per_cell as i32, source_node, &uncached_receivers);
        }
        geometric_results
            .into_iter()
            .map(|(index, way, occlusion, receiver_node)| match receiver_node {
                Some(node) => (index, apply_response(way, occlusion, self.responses[&[source_node, node]], spacing)),
                None => (index, way),
            })
            .collect()
    }
}

impl Propagation for Wave {
    fn trace(
        &mut self,
        venue: Venue<'_>,
        source: Position,
        max_distance: f64,
        targets: &[Position],
    ) -> Vec<(usize, Way)> {
        trace_with_anchors(venue, source, max_distance, targets, |source, targets| {
            self.trace_interior(venue, source, max_distance, targets)
        })
    }
}
