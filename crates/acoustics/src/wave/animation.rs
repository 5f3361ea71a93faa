//! Steps one pulse through a level for display.

use glam::IVec2;
use hearken_core::types::Position;

use super::Wave;
use super::domain::Domain;
use super::probe::{self, PULSE_DELAY};
use super::solver::{COURANT_NUMBER, Mesh};
use super::stencil::STEPS_PER_PASS;
use crate::{Level, SPEED_OF_SOUND};

/// An animation of one pulse: a simulation of a whole level that can be advanced and sampled.
#[doc(alias = "Animation")]
pub struct Film<'a> {
    mesh: Mesh<Domain<'a>>,
    /// The level node that corresponds to the mesh's node (0, 0).
    origin: IVec2,
    /// The source, in mesh coordinates.
    source: IVec2,
    spacing_metres: f64,
    step_count: usize,
}

impl Wave {
    /// Creates an animation of a pulse from `source`. Returns `None` if `source` is outside the level.
    #[doc(alias = "animate")]
    pub fn film<'a>(&self, level: &'a Level, source: Position) -> Option<Film<'a>> {
        let nodes_per_cell = self.nodes_per_cell(level);
        let source_node = (level.nearest_open_point(source)? * nodes_per_cell).as_ivec2();
        let (mesh, origin) =
            Domain::create_mesh(level, nodes_per_cell as i32, source_node, f64::INFINITY, self.thread_count);
        let spacing_metres = level.cell() / nodes_per_cell;
        Some(Film { mesh, origin, source: source_node - origin, spacing_metres, step_count: 0 })
    }
}

impl Film<'_> {
    /// Returns the distance between nodes, in metres.
    pub fn spacing(&self) -> f64 {
        self.spacing_metres
    }

    /// Advances the simulation to `seconds` after the peak of the pulse.
    pub fn run_until(&mut self, seconds: f64) {
        let end_step = ((seconds * SPEED_OF_SOUND / self.spacing_metres + PULSE_DELAY) / COURANT_NUMBER) as usize;
        while self.step_count < end_step {
            let pass_step_count = STEPS_PER_PASS.min(end_step - self.step_count);
            self.mesh.run_pass(self.source, &probe::pulse_samples(self.step_count)[..pass_step_count]);
            self.step_count += pass_step_count;
        }
    }

    /// Returns the pressure at `position`, for a pulse with a peak of 1.
    #[inline]
    pub fn pressure(&self, position: Position) -> f32 {
        self.mesh.pressure((position / self.spacing_metres - self.origin.as_dvec2()).floor().as_ivec2().into())
    }
}
