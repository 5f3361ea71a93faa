//! Tests of the solver against explicit TLM scattering and against closed-form acoustics.

use std::f64::consts::{PI, TAU};
use std::ops::{Add, Neg};

use glam::{DVec2, IVec2};

use super::domain::absorption_to_admittance;
use super::solver::{COURANT_NUMBER, Mesh, compute_coefficients};
use super::stencil::{Pressure, STEPS_PER_PASS, next_pressure};
use super::{Node, Plan, simulate_pulse};
use crate::grid::{NEIGHBOUR_OFFSETS, cells_between};

const AIR: Node = Node::Air { damping: 0.0 };
const RIGID: Node = Node::Wall { admittance: 0.0 };
const ROOM_SIZE: IVec2 = IVec2::new(100, 100);

/// Returns a single-threaded mesh whose border, and each node for which `is_obstacle` is true, is `wall`.
fn create_enclosed_mesh(size: IVec2, wall: Node, is_obstacle: impl Fn(IVec2) -> bool) -> Mesh<impl Plan> {
    let is_wall = move |node: IVec2| node.min_element() < 0 || node.cmpge(size).any() || is_obstacle(node);
    let plan = move |position: [i32; 2]| if is_wall(position.into()) { wall } else { AIR };
    Mesh::new(size.to_array().map(|side| side as u16), plan, 1)
}

/// Returns a rigid room with a partial partition.
fn create_room() -> Mesh<impl Plan> {
    create_enclosed_mesh(ROOM_SIZE, RIGID, |node| node.x == 80 && node.y < 50)
}

/// Returns the pressure at each of `receivers` after each step, for the model's pulse at `source`.
fn record_responses<const N: usize>(
    mut mesh: Mesh<impl Plan>,
    source: IVec2,
    receivers: [IVec2; N],
    min_step_count: usize,
) -> [Vec<f64>; N] {
    let taps = receivers.map(|node| mesh.add_tap(node));
    let mut responses = [const { Vec::new() }; N];
    simulate_pulse(&mut mesh, source, |mesh, step_count| {
        for (response, tap) in responses.iter_mut().zip(taps) {
            response.extend((0..STEPS_PER_PASS).map(|step| f64::from(mesh.read_tap(tap, step))));
        }
        step_count < min_step_count
    });
    responses
}

/// A scalar pressure in double precision.
#[derive(Clone, Copy)]
struct Double(f64);

impl Add for Double {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

impl Neg for Double {
    type Output = Self;

    fn neg(self) -> Self {
        Self(-self.0)
    }
}

impl Pressure for Double {
    fn multiply_add(self, factor: Self, term: Self) -> Self {
        Self(self.0.mul_add(factor.0, term.0))
    }

    fn scale_add(self, factor: f32, term: Self) -> Self {
        self.multiply_add(Self(factor.into()), term)
    }
}

#[test]
fn stencil_matches_four_port_scattering() {
    let mut mesh = create_room();
    let source = IVec2::new(70, 40);
    let air_nodes: Vec<IVec2> = cells_between(IVec2::ZERO, ROOM_SIZE).filter(|node| mesh.is_air(*node)).collect();
    let index_of = |node: IVec2| ((node.y + 1) * (ROOM_SIZE.x + 2) + node.x + 1) as usize;
    let node_count = index_of(ROOM_SIZE) + 1;
    let mut incident_pulses = vec![[0.0_f64; 4]; node_count];
    let mut current = vec![Double(0.0); node_count];
    let mut previous = current.clone();
    for step in 0..200 {
        // In the stencil, a source current appears as its difference over two steps.
        let source_current = *[1.0, 0.0, -1.0].get(step).unwrap_or(&0.0);
        let excitation = *[1.0, 0.0, -2.0, 0.0, 1.0].get(step).unwrap_or(&0.0);
        mesh.run_pass(source, &[excitation as f32]);
        let mut next_pulses = incident_pulses.clone();
        for &node in &air_nodes {
            let index = index_of(node);
            let source_weight = f64::from(node == source);
            let neighbours = NEIGHBOUR_OFFSETS.map(|offset| if mesh.is_air(node + offset) { AIR } else { RIGID });
            let (gain, wall_count) = compute_coefficients(0.0, neighbours);
            let [gain, wall_count] = [gain, wall_count].map(|coefficient| Some(Double(coefficient.into())));
            let neighbour_sum =
                NEIGHBOUR_OFFSETS.into_iter().fold(Double(0.0), |sum, offset| sum + current[index_of(node + offset)]);
            previous[index] = next_pressure(neighbour_sum, current[index], previous[index], gain, wall_count)
                + Double(excitation * source_weight);
            let expected = incident_pulses[index].iter().sum::<f64>() / 2.0 + source_current * source_weight;
            assert!((expected - previous[index].0).abs() < 1e-10, "{node} in step {step}, in double precision");
            assert!((expected - f64::from(mesh.pressure(node.into()))).abs() < 1e-5, "{node} in step {step}");
            for (port, offset) in NEIGHBOUR_OFFSETS.into_iter().enumerate() {
                let (target_index, target_port) =
                    if mesh.is_air(node + offset) { (index_of(node + offset), port ^ 1) } else { (index, port) };
                next_pulses[target_index][target_port] = expected - incident_pulses[index][port];
            }
        }
        incident_pulses = next_pulses;
        std::mem::swap(&mut current, &mut previous);
    }
}

/// Runs one step and returns the discrete energy that the scheme conserves.
fn measure_energy(mesh: &mut Mesh<impl Plan>, size: IVec2) -> f64 {
    let nodes = cells_between(IVec2::ZERO, size);
    let previous: Vec<f64> = nodes.clone().map(|node| mesh.pressure(node.into()).into()).collect();
    mesh.run(1);
    let pressures_at = |node: IVec2| [previous[(node.y * size.x + node.x) as usize], mesh.pressure(node.into()).into()];
    let node_energy = |node: IVec2| {
        let [before, after] = pressures_at(node);
        let gradient_term: f64 = [node + IVec2::X, node + IVec2::Y]
            .into_iter()
            .filter(|neighbour| mesh.is_air(*neighbour))
            .map(pressures_at)
            .map(|neighbour| 0.5 * (neighbour[0] - before) * (neighbour[1] - after))
            .sum();
        (after - before).powi(2) + gradient_term
    };
    nodes.filter(|node| mesh.is_air(*node)).map(node_energy).sum()
}

#[test]
fn rigid_room_conserves_energy() {
    let mut mesh = create_room();
    simulate_pulse(&mut mesh, IVec2::new(70, 40), |_, step_count| step_count < 64);
    let initial_energy = measure_energy(&mut mesh, ROOM_SIZE);
    mesh.run(20_000);
    let drift = measure_energy(&mut mesh, ROOM_SIZE) / initial_energy - 1.0;
    assert!(initial_energy > 0.1 && drift.abs() < 1e-5, "{drift}");
}

#[test]
fn response_is_reciprocal() {
    let first = IVec2::new(10, 20);
    let second = IVec2::new(90, 5);
    let [forward] = record_responses(create_room(), first, [second], 600);
    let [reverse] = record_responses(create_room(), second, [first], 600);
    assert!(forward.iter().any(|pressure| pressure.abs() > 0.01));
    assert!(forward.iter().zip(reverse).all(|(forward, reverse)| (forward - reverse).abs() < 1e-4));
}

#[test]
fn rigid_wall_matches_image_source() {
    let size = IVec2::new(400, 400);
    let source = IVec2::new(180, 200);
    let receiver = IVec2::new(170, 230);
    let mirrored_receiver = receiver.with_x(399 - receiver.x);
    let [with_wall] =
        record_responses(create_enclosed_mesh(size, RIGID, |node| node.x >= 200), source, [receiver], 200);
    let [direct, image] =
        record_responses(create_enclosed_mesh(size, RIGID, |_| false), source, [receiver, mirrored_receiver], 200);
    assert!(image.iter().any(|pressure| pressure.abs() > 0.01));
    assert!((0..200).all(|step| (with_wall[step] - direct[step] - image[step]).abs() < 1e-4));
}

#[test]
fn half_plane_diffraction_matches_fresnel_integral() {
    let size = IVec2::new(900, 700);
    let source = IVec2::new(250, 350);
    let edge = DVec2::new(450.0, 349.5);
    let receivers = [-60, -25, 0, 25, 60].map(|offset| IVec2::new(650, 350 + offset));
    let wavelength = 16.0;
    let spectral_energy = |response: &[f64]| {
        let fourier_term = |(step, pressure): (usize, &f64)| {
            DVec2::from_angle(TAU * step as f64 * COURANT_NUMBER / wavelength) * pressure
        };
        response.iter().enumerate().map(fourier_term).sum::<DVec2>().length_squared()
    };
    // The responses end before any reflection from the outer walls arrives.
    let [free_field, diffracted] = [false, true].map(|has_barrier| {
        let mesh = create_enclosed_mesh(size, RIGID, |node| has_barrier && node.x == 450 && node.y >= 350);
        record_responses(mesh, source, receivers, 800)
    });
    for ((receiver, free_field), diffracted) in receivers.iter().zip(&free_field).zip(&diffracted) {
        let from = source.as_dvec2();
        let to = receiver.as_dvec2();
        let path_difference = from.distance(edge) + edge.distance(to) - from.distance(to);
        let fresnel_parameter = (4.0 * path_difference / wavelength).sqrt().copysign(from.midpoint(to).y - edge.y);
        let integral: DVec2 = (0..1000)
            .map(|sample| fresnel_parameter * (f64::from(sample) + 0.5) / 1000.0)
            .map(|argument| DVec2::from_angle(PI / 2.0 * argument.powi(2)) * fresnel_parameter / 1000.0)
            .sum();
        let expected_gain = (0.5 - integral).length_squared() / 2.0;
        let error_db = 10.0 * (spectral_energy(diffracted) / spectral_energy(free_field) / expected_gain).log10();
        assert!(error_db.abs() < 1.5, "{error_db} dB at {receiver}");
    }
}

#[test]
fn room_decay_matches_eyring_formula() {
    let size = IVec2::new(230, 170);
    // The pillars make the field diffuse, as the formula assumes.
    let pillars = [IVec2::new(50, 40), IVec2::new(120, 110), IVec2::new(175, 55)];
    let is_pillar = |node: IVec2| {
        pillars.iter().any(|corner| (node - corner).cmpge(IVec2::ZERO).all() && (node - corner).max_element() < 20)
    };
    let mean_free_path = PI * (230.0 * 170.0 - 3.0 * 400.0) / (800.0 + 3.0 * 80.0);
    for absorption in [0.1, 0.25] {
        let wall = Node::Wall { admittance: absorption_to_admittance(absorption) };
        let mut mesh = create_enclosed_mesh(size, wall, is_pillar);
        let time_constant_steps = mean_free_path / -(1.0 - f64::from(absorption)).ln() / COURANT_NUMBER;
        simulate_pulse(&mut mesh, IVec2::new(90, 70), |_, step_count| step_count < 320);
        let initial_energy = measure_energy(&mut mesh, size);
        mesh.run((4.0 * time_constant_steps) as usize);
        let rate_ratio = (initial_energy / measure_energy(&mut mesh, size)).ln() / 4.0;
        assert!(
            (rate_ratio - 1.0).abs() < 0.2,
            "{rate_ratio} times the expected decay rate at absorption {absorption}"
        );
    }
}

#[test]
fn result_is_independent_of_thread_count() {
    let size = IVec2::new(800, 1000);
    let plan = |[x, y]: [i32; 2]| {
        if (0..size.x).contains(&x) && (0..size.y).contains(&y) && (x + 2 * y) % 97 != 0 { AIR } else { RIGID }
    };
    let [serial, parallel] = [1, 3].map(|thread_count| {
        let mut mesh = Mesh::new([800, 1000], plan, thread_count);
        for position in cells_between(IVec2::ZERO, size / 20) {
            mesh.set_pressure((position * 20).into(), (position.x % 5 - 2) as f32 + 0.5);
        }
        mesh.run(41);
        cells_between(IVec2::ZERO, size).map(|node| mesh.pressure(node.into())).collect::<Vec<_>>()
    });
    assert!(serial == parallel);
    assert!(serial.iter().filter(|pressure| **pressure != 0.0).count() > 700_000);
}
