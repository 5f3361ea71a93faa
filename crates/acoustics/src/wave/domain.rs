//! Maps a level to the nodes of the solver.

use glam::{DVec2, IVec2};

use super::quadtree::{Node, Plan};
use super::solver::{COURANT_NUMBER, Mesh};
use crate::grid::CellKind;
use crate::{Level, Material};

/// Thickness in nodes of the sponge layer that absorbs outgoing waves around the domain.
const SPONGE_THICKNESS: i32 = 36;
/// Damping per step in the outermost nodes of the sponge layer.
const MAX_SPONGE_DAMPING: f32 = 0.15;

/// Returns the normalized admittance of a wall whose 2D random-incidence absorption coefficient is `absorption`.
///
/// A locally reacting wall of admittance `β` absorbs `4β cos θ / (cos θ + β)²`. The average over uniformly distributed
/// `sin θ` is inverted by bisection, on the interval in which it increases.
pub(super) fn absorption_to_admittance(absorption: f32) -> f32 {
    let mean_absorption = |admittance: f32| {
        let cosines = (0..32).map(|sample| (1.0 - ((sample as f32 + 0.5) / 32.0).powi(2)).sqrt());
        cosines.map(|cosine| 4.0 * admittance * cosine / (cosine + admittance).powi(2)).sum::<f32>() / 32.0
    };
    let mut low = 0.0_f32;
    let mut high = 0.8;
    for _ in 0..16 {
        let middle = low.midpoint(high);
        if mean_absorption(middle) < absorption {
            low = middle;
        } else {
            high = middle;
        }
    }
    low
}

/// The level's nodes from `low` (inclusive) to `high` (exclusive), surrounded by a sponge layer into which walls
/// extend.
pub(super) struct Domain<'a> {
    level: &'a Level,
    nodes_per_cell: i32,
    low: IVec2,
    high: IVec2,
    /// Each distinct absorption coefficient of the lowest band, with its admittance.
    admittances: Vec<(f32, f32)>,
}

impl<'a> Domain<'a> {
    /// Creates a mesh of the nodes within `radius` nodes of `centre` on each axis. Also returns the level node that
    /// corresponds to the mesh's node (0, 0).
    pub fn create_mesh(
        level: &'a Level,
        nodes_per_cell: i32,
        centre: IVec2,
        radius: f64,
        thread_count: usize,
    ) -> (Mesh<Self>, IVec2) {
        let radius = radius.min(1e8) as i32 + 1;
        let low = (centre - radius).max(IVec2::ZERO);
        let high = (centre + radius).min(level.grid.size() * nodes_per_cell);
        let mut absorptions: Vec<f32> = level.materials().map(|material| material.absorption.0[0]).collect();
        absorptions.sort_by(f32::total_cmp);
        absorptions.dedup();
        let admittances =
            absorptions.into_iter().map(|absorption| (absorption, absorption_to_admittance(absorption))).collect();
        let size = (high - low + 2 * SPONGE_THICKNESS).to_array().map(|side| side as u16);
        let domain = Self { level, nodes_per_cell, low, high, admittances };
        (Mesh::new(size, domain, thread_count), low - SPONGE_THICKNESS)
    }

    /// Returns the level node nearest to `mesh_node`, and the depth of `mesh_node` in the sponge layer.
    fn to_level_node(&self, mesh_node: IVec2) -> (IVec2, i32) {
        let node = mesh_node + self.low - SPONGE_THICKNESS;
        let clamped = node.clamp(self.low, self.high - 1);
        (clamped, (node - clamped).abs().max_element())
    }

    /// Returns the material of the wall or door panel at `level_node`.
    fn material_at(&self, level_node: IVec2) -> Option<&Material> {
        let cell = level_node / self.nodes_per_cell;
        match self.level.grid.kind_at(cell) {
            CellKind::Open => None,
            CellKind::Door => {
                let point = (level_node.as_dvec2() + DVec2::splat(0.5)) / f64::from(self.nodes_per_cell);
                self.level
                    .doors
                    .obstructing_doors(cell)
                    .find(|door| door.panel_covers(point))
                    .map(|door| &door.material)
            }
            CellKind::Wall => self.level.wall_at(cell),
        }
    }
}

impl Plan for Domain<'_> {
    fn node(&self, position: [i32; 2]) -> Node {
        let (level_node, sponge_depth) = self.to_level_node(position.into());
        if sponge_depth > SPONGE_THICKNESS {
            Node::Wall { admittance: 1.0 }
        } else if let Some(material) = self.material_at(level_node) {
            let entry = self.admittances.iter().find(|(absorption, _)| *absorption == material.absorption.0[0]);
            Node::Wall { admittance: entry.map_or(0.0, |(_, admittance)| *admittance) }
        } else {
            let volume_absorption =
                self.level.volume_absorption_at(level_node / self.nodes_per_cell).map_or(0.0, |bands| bands.0[0]);
            let sponge_damping = MAX_SPONGE_DAMPING * (sponge_depth as f32 / SPONGE_THICKNESS as f32).powi(2);
            // Converts an energy coefficient per cell to a pressure coefficient per step.
            let volume_damping = volume_absorption * COURANT_NUMBER as f32 / (2 * self.nodes_per_cell) as f32;
            Node::Air { damping: sponge_damping + volume_damping }
        }
    }

    fn is_all_air(&self, low: [i32; 2], high: [i32; 2]) -> Option<bool> {
        let (first_node, first_depth) = self.to_level_node(low.into());
        let (last_node, last_depth) = self.to_level_node(IVec2::from(high) - 1);
        match self.level.grid.uniform_kind(first_node / self.nodes_per_cell, last_node / self.nodes_per_cell + 1)? {
            CellKind::Wall => Some(false),
            _ => (first_depth.max(last_depth) == 0 && !self.level.has_volume_absorption()).then_some(true),
        }
    }
}
