//! Propagation paths, checked against geometry and room acoustics.

use std::f64::consts::PI;

use hearken::acoustics::{Material, Paths, Propagation, Way};
use hearken::{Level, Position};
use proptest::prelude::*;

use crate::support::create_seeded_config;
use crate::support::hearing_fixture::energy_to_decibels;
use crate::support::measure::assert_near;

fn trace_default_path(level: Option<&Level>, source: Position, receiver: Position) -> Option<Way> {
    Paths::default().trace(level.into(), source, f64::INFINITY, &[receiver]).pop().map(|(_, path)| path)
}

fn get_direct_loss(path: Way, band: usize) -> f64 {
    -energy_to_decibels(path.direct.0[band])
}

#[test]
fn free_field_loses_6_db_per_doubling_of_distance() {
    let trace_to = |distance| trace_default_path(None, Position::ZERO, Position::new(distance, 0.0)).unwrap();
    assert_near(get_direct_loss(trace_to(20.0), 0) - get_direct_loss(trace_to(10.0), 0), 6.02, 0.02);
    assert_near(trace_to(343.0).delay, 1.0, 1e-9);
}

#[test]
fn diffraction_around_a_wall_end_attenuates_high_bands_most() {
    let level = Level::from_fn([40, 40], 1.0, |x, y| x == 20 && y < 30).unwrap();
    let diffracted = trace_default_path(Some(&level), Position::new(10.0, 10.0), Position::new(31.0, 10.0)).unwrap();
    assert_near(diffracted.path.unwrap(), 2.0 * 10_f64.hypot(20.0) + 1.0, 0.2);
    assert_near(diffracted.bearing.0, 20_f64.atan2(-10.0).to_degrees(), 1.0);
    assert!(get_direct_loss(diffracted, 10) > get_direct_loss(diffracted, 0) + 10.0);
}

#[test]
fn reclosed_door_restores_the_original_result() {
    let mut level = Level::from_fn([20, 9], 1.0, |x, y| x == 10 && y != 4).unwrap();
    let door = level.add_door(Position::new(10.5, 4.0), Position::new(10.5, 5.0), Material::WOOD).unwrap();
    let [closed, open, reclosed] = [false, true, false].map(|is_open| {
        level.set_door(door, is_open);
        trace_default_path(Some(&level), Position::new(3.0, 4.5), Position::new(17.0, 4.5)).unwrap()
    });
    assert_eq!(closed, reclosed);
    assert_eq!(closed.path, None);
    assert_eq!(open.path, Some(14.0));
    assert!(closed.total.0[5] * 31.7 < open.total.0[5]);
}

#[test]
fn closed_room_reverberation_matches_its_absorption() {
    let level = Level::from_fn([62, 22], 0.5, |x, y| x % 61 == 0 || y % 21 == 0).unwrap();
    // The room has an area of 300 m², a perimeter L of 80 m and an absorption α of 0.25. By Eyring's formula, energy
    // falls by 1/e over the mean free path divided by -ln(1 - α).
    let decay_length = PI * 300.0 / 80.0 / -(0.75_f64.ln());
    assert_near(level.decay_at(Position::splat(3.0)).unwrap(), 13.8155 * decay_length / 343.0, 0.01);

    // The walls absorb all reflected energy eventually, so the diffuse flux is uniform: (1 - α) / αL.
    let path = trace_default_path(Some(&level), Position::new(15.0, 5.0), Position::new(20.0, 5.0)).unwrap();
    let expected = 2.0 * PI.powi(2) * 0.75 / (0.25 * 80.0) / (5.0 + decay_length);
    assert_near(10.0 * (f64::from(path.reverberation.0[0]) / expected).log10(), 0.0, 1.5);
}

/// Cells on each side of the property test's level.
const GRID_SIZE: usize = 16;

/// Returns the length of the shortest 8-connected path between two cells, by the Bellman-Ford algorithm. A diagonal
/// step must not cut the corner of a solid cell.
fn find_grid_distance(is_solid: &[bool], start_cell: usize, end_cell: usize) -> Option<f64> {
    let neighbourhood = |coordinate: usize| coordinate.saturating_sub(1)..(coordinate + 2).min(GRID_SIZE);
    let mut distances = vec![f64::INFINITY; is_solid.len()];
    distances[start_cell] = 0.0;
    loop {
        let previous_distances = distances.clone();
        for cell in 0..is_solid.len() {
            let x = cell % GRID_SIZE;
            let y = cell / GRID_SIZE;
            for next_y in neighbourhood(y) {
                for next_x in neighbourhood(x) {
                    let next_cell = next_y * GRID_SIZE + next_x;
                    if !is_solid[next_cell] && !is_solid[y * GRID_SIZE + next_x] && !is_solid[next_y * GRID_SIZE + x] {
                        let step_length = (x.abs_diff(next_x) as f64).hypot(y.abs_diff(next_y) as f64);
                        distances[next_cell] = distances[next_cell].min(distances[cell] + step_length);
                    }
                }
            }
        }
        if distances == previous_distances {
            return Some(distances[end_cell]).filter(|distance| distance.is_finite());
        }
    }
}

proptest! {
    #![proptest_config(create_seeded_config(100))]

    #[test]
    fn path_length_is_reciprocal_and_between_euclidean_and_grid_distance(
        mut is_solid in prop::collection::vec(prop::bool::weighted(0.3), GRID_SIZE * GRID_SIZE),
        endpoints in [0..GRID_SIZE * GRID_SIZE, 0..GRID_SIZE * GRID_SIZE],
    ) {
        for cell in endpoints {
            is_solid[cell] = false;
        }
        let level = Level::from_fn([GRID_SIZE; 2], 1.0, |x, y| is_solid[y * GRID_SIZE + x]).unwrap();
        let [start, end] =
            endpoints.map(|cell| Position::new((cell % GRID_SIZE) as f64 + 0.5, (cell / GRID_SIZE) as f64 + 0.5));
        let forward = trace_default_path(Some(&level), start, end).and_then(|result| result.path);
        let backward = trace_default_path(Some(&level), end, start).and_then(|result| result.path);
        let grid_distance = find_grid_distance(&is_solid, endpoints[0], endpoints[1]);
        prop_assert_eq!([forward.is_some(), backward.is_some()], [grid_distance.is_some(); 2]);
        if let (Some(forward), Some(backward), Some(grid_distance)) = (forward, backward, grid_distance) {
            prop_assert!(forward >= start.distance(end) - 1e-9, "{forward} m is shorter than the straight line");
            prop_assert!(forward <= grid_distance + 1e-6, "{forward} m exceeds the grid distance, {grid_distance} m");
            prop_assert!((forward - backward).abs() <= 0.1 * forward, "{forward} m forward, {backward} m backward");
        }
    }
}
