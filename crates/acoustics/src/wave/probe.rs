//! The excitation pulse, and its measurement at a receiver. Lengths are in nodes, and times are given as the distance
//! that sound travels.

use std::f64::consts::PI;

use glam::{DVec2, IVec2};

use super::quadtree::Plan;
use super::solver::{COURANT_NUMBER, Mesh, TapId};
use super::stencil::STEPS_PER_PASS;
use crate::grid::NEIGHBOUR_OFFSETS;

/// The wavelength at the peak of the pulse's spectrum. With fewer nodes, numerical dispersion would slow the pulse by
/// more than 2%.
pub(super) const PEAK_WAVELENGTH: f64 = 12.0;
/// The time from the start of the simulation to the peak of the pulse.
pub(super) const PULSE_DELAY: f64 = 1.25 * PEAK_WAVELENGTH;
/// Numerical dispersion widens the pulse by this fraction of the distance that it travels.
const DISPERSION: f64 = 0.04;

/// Returns the sample at `step` of a Ricker wavelet, which has zero mean, or `None` after its end.
fn ricker_sample(step: usize) -> Option<f64> {
    let phase_squared = (PI * (step as f64 * COURANT_NUMBER - PULSE_DELAY) / PEAK_WAVELENGTH).powi(2);
    (step as f64 * COURANT_NUMBER <= 2.0 * PULSE_DELAY).then(|| (1.0 - 2.0 * phase_squared) * (-phase_squared).exp())
}

/// Returns the samples of the pulse for one pass, starting at `first_step`.
pub(super) fn pulse_samples(first_step: usize) -> [f32; STEPS_PER_PASS] {
    std::array::from_fn(|step| ricker_sample(first_step + step).unwrap_or(0.0) as f32)
}

/// Returns the pulse's free-field energy multiplied by the distance, from the far-field asymptote of the Hankel
/// function.
fn reference_energy() -> f64 {
    let mean_wavelength = PEAK_WAVELENGTH * 4.0 / 3.0 * (2.0 / PI).sqrt();
    (0..).map_while(ricker_sample).map(|sample| sample * sample).sum::<f64>() * mean_wavelength / (4.0 * PI * PI)
}

/// The measured response. Energies are corrected to 3D spreading, and are relative to the energy at a distance of one
/// node.
#[derive(Clone, Copy, Default)]
pub(super) struct Response {
    /// The energy of the first arrival.
    pub direct_energy: f64,
    /// The path length of the first arrival, from its energy-weighted mean time.
    pub direct_length: f64,
    /// An unnormalized vector from the receiver towards the apparent source.
    pub arrival_direction: DVec2,
    /// The energy after the first arrival.
    pub late_energy: f64,
    /// The energy-weighted mean path length after the first arrival.
    pub late_length: f64,
}

/// Accumulates the response at one node.
pub(super) struct Probe {
    tap: TapId,
    /// The taps of the four neighbours. A neighbour that is a wall is replaced by `tap`.
    neighbour_taps: [TapId; 4],
    /// The length of the shortest path, which positions the window of the first arrival.
    shortest_length: f64,
    tail_length: f64,
    /// The time integral of the pressure gradient, which is proportional to the negated particle velocity.
    gradient_integral: DVec2,
    /// Unnormalized sums. Each length is weighted by energy.
    sums: Response,
}

impl Probe {
    pub fn new(mesh: &mut Mesh<impl Plan>, node: IVec2, shortest_length: f64, tail_length: f64) -> Self {
        let tap = mesh.add_tap(node);
        let neighbour_taps =
            NEIGHBOUR_OFFSETS.map(|offset| if mesh.is_air(node + offset) { mesh.add_tap(node + offset) } else { tap });
        Self {
            tap,
            neighbour_taps,
            shortest_length: shortest_length.max(1.0),
            tail_length,
            gradient_integral: DVec2::ZERO,
            sums: Response::default(),
        }
    }

    /// Accumulates the pass that ended after `step_count` steps in total. Returns whether the probe needs more passes.
    pub fn record_pass(&mut self, mesh: &Mesh<impl Plan>, step_count: usize) -> bool {
        let length_at = |step: usize| (step_count - STEPS_PER_PASS + step + 1) as f64 * COURANT_NUMBER - PULSE_DELAY;
        let window = self.shortest_length - PULSE_DELAY..=self.shortest_length + self.tail_length;
        for step in 0..STEPS_PER_PASS {
            if window.contains(&length_at(step)) {
                self.record_step(length_at(step), |tap| mesh.read_tap(tap, step).into());
            }
        }
        length_at(STEPS_PER_PASS) <= *window.end()
    }

    fn record_step(&mut self, length: f64, read_pressure: impl Fn(TapId) -> f64) {
        let pressure = read_pressure(self.tap);
        // In 2D, energy falls as 1/r. The division supplies the second 1/r of 3D spreading.
        let energy = pressure * pressure / length.max(self.shortest_length);
        if length <= self.shortest_length * (1.0 + DISPERSION) + 0.6 * PEAK_WAVELENGTH {
            // The direction is opposite to the acoustic intensity, pressure times velocity. As in the precedence
            // effect, only the onset counts, because reflections from nearby walls follow closely.
            if length <= self.shortest_length * (1.0 + DISPERSION / 4.0) - PEAK_WAVELENGTH / 4.0 {
                let [right, left, below, above] = self.neighbour_taps.map(read_pressure);
                let gradient = DVec2::new(right - left, below - above);
                self.sums.arrival_direction += (self.gradient_integral + gradient / 2.0) * pressure;
                self.gradient_integral += gradient;
            }
            self.sums.direct_energy += energy;
            self.sums.direct_length += energy * length;
        } else {
            self.sums.late_energy += energy;
            self.sums.late_length += energy * length;
        }
    }

    pub fn response(&self) -> Response {
        let sums = self.sums;
        let scale = reference_energy().recip();
        let mean_length = |weighted_sum: f64, energy: f64| {
            if energy > 0.0 { (weighted_sum / energy).max(1.0) } else { self.shortest_length }
        };
        Response {
            direct_energy: sums.direct_energy * scale,
            direct_length: mean_length(sums.direct_length, sums.direct_energy),
            arrival_direction: sums.arrival_direction,
            late_energy: sums.late_energy * scale,
            late_length: mean_length(sums.late_length, sums.late_energy),
        }
    }
}
