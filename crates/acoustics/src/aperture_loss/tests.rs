use std::f64::consts::PI;

use super::*;
use crate::test_support::{assert_near, create_rectangle, to_decibels, trace_one};
use crate::{Level, Material, Paths};

/// Returns a level of 60 by 20 m with a doorway of 0.5 m at `y = 10.25` in each of `wall_columns`.
fn create_partitions(wall_columns: &[usize]) -> Level {
    Level::from_fn([120, 40], 0.5, |x, y| wall_columns.contains(&x) && y != 20).unwrap()
}

/// Returns the direct gain in dB of `band`, relative to a free field of the same path length.
fn measure_gain(level: &Level, source: [f64; 2], target: [f64; 2], band: usize) -> f64 {
    let way = trace_one(Paths::default(), level, source, target).unwrap();
    to_decibels(way.direct.0[band] / crate::attenuation::free_field_gain(way.path.unwrap()).0[band])
}

#[test]
fn narrow_doorways_radiate_their_incident_bass_over_a_half_circle() {
    for wall_columns in [&[20][..], &[20, 40], &[20, 40, 60, 80]] {
        let length = 10.0 * (wall_columns.len() + 1) as f64;
        let expected = 10.0 * (length / 10.0 * (0.5 / (PI * 10.0)).powi(wall_columns.len() as i32)).log10();
        let actual = measure_gain(&create_partitions(wall_columns), [0.25, 10.25], [0.25 + length, 10.25], 0);
        assert_near(actual, expected, 0.5 * wall_columns.len() as f64);
    }
}

#[test]
fn doorway_follows_fraunhofer_diffraction_in_middle_bands_and_passes_treble() {
    let level = create_partitions(&[60]);
    let wavelength = SPEED_OF_SOUND / f64::from(Bands::centres().0[4]);
    let expected = 10.0 * (0.25 / wavelength * 50.0 / (25.0 * 25.0)).log10();
    assert_near(measure_gain(&level, [5.25, 10.25], [55.25, 10.25], 4), expected, 0.3);
    assert_near(measure_gain(&level, [26.25, 10.25], [34.25, 10.25], 15), 0.0, 0.3);
}

#[test]
fn thick_wall_counts_as_one_aperture() {
    let [thin, thick] = [&[40][..], &[38, 39, 40, 41, 42]]
        .map(|columns| measure_gain(&create_partitions(columns), [10.25, 10.25], [30.25, 10.25], 0));
    assert_near(thick, thin, 0.1);
}

#[test]
fn gap_in_a_diagonal_wall_is_an_aperture() {
    let level = Level::from_fn([61, 61], 0.5, |x, y| x == y && x != 30).unwrap();
    let offset = 10.0 / 2_f64.sqrt();
    let actual = measure_gain(&level, [15.25 - offset, 15.25 + offset], [15.25 + offset, 15.25 - offset], 0);
    assert_near(actual, 10.0 * (0.5 * 2_f64.sqrt() / (PI * 5.0)).log10(), 1.0);
}

#[test]
fn gap_between_trees_and_interior_of_a_corridor_add_no_loss() {
    let trees = Level::from_fn([120, 40], 0.5, |x, y| x == 40 && [19, 21].contains(&y)).unwrap();
    assert_near(measure_gain(&trees, [10.25, 10.25], [30.25, 10.25], 0), 0.0, 1e-4);
    let corridor = Level::from_fn([80, 80], 0.5, |x, y| x.abs_diff(y) > 2).unwrap();
    assert_near(measure_gain(&corridor, [5.2, 5.2], [35.2, 35.2], 0), 0.0, 1e-4);
}

#[test]
fn bass_is_reciprocal_and_continuous_across_the_shadow_boundary() {
    let level = create_partitions(&[20, 30]);
    let gains: Vec<f64> = (0..20)
        .map(|index| {
            let target = [25.0, 10.25 + 0.1 * f64::from(index)];
            let gain = measure_gain(&level, [7.0, 10.25], target, 0);
            assert_near(measure_gain(&level, target, [7.0, 10.25], 0), gain, 0.05);
            gain
        })
        .collect();
    assert!(gains.array_windows().all(|[left, right]| (left - right).abs() < 0.5), "{gains:?}");
}

#[test]
fn edit_updates_the_apertures_near_it() {
    let mut level = create_partitions(&[47]);
    let measure_bass = |level: &Level| measure_gain(level, [13.75, 10.25], [33.75, 10.25], 0);
    let original = measure_bass(&level);
    let wall = [create_rectangle([23.5, 10.5], [24.0, 20.0])];
    level.demolish(&wall).unwrap();
    assert_near(measure_bass(&level), 0.0, 1e-4);
    level.build(&wall, Material::STONE).unwrap();
    assert!(original < -10.0 && measure_bass(&level) == original);
}
