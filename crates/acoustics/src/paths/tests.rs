//! Tests of the geometric model against closed-form acoustics.

use hearken_core::rng::Chance;

use super::*;
use crate::test_support::{assert_near, create_open_level, create_rectangle, to_decibels, trace_one};
use crate::{Insulation, Material, SPEED_OF_SOUND};

#[test]
fn free_field_level_falls_6_db_per_doubling() {
    let level = create_open_level([30, 4]);
    let [near, far] = [11.5, 21.5].map(|x| trace_one(Paths::default(), &level, [1.5, 1.5], [x, 1.5]).unwrap());
    assert_near(to_decibels(near.total.0[0]), -20.0, 0.01);
    assert_near(to_decibels(far.total.0[0]), -26.02, 0.01);
    assert_near(far.delay, 20.0 / SPEED_OF_SOUND, 1e-12);
}

#[test]
fn single_corner_loss_matches_maekawa_formula() {
    let level = Level::from_fn([40, 40], 1.0, |x, y| x >= 20 && y >= 20).unwrap();
    let [source, corner, target] = [[14.0, 28.0], [20.0, 20.0], [32.0, 15.0]].map(Position::from);
    let way = trace_one(Paths::default(), &level, source.into(), target.into()).unwrap();
    let path_length = source.distance(corner) + corner.distance(target);
    assert_near(way.path.unwrap(), path_length, 0.01);
    let path_difference = path_length - source.distance(target);
    for band in [0, 2, 4] {
        let fresnel_number = 2.0 * path_difference * f64::from(Bands::centres().0[band]) / SPEED_OF_SOUND;
        let expected = -20.0 * path_length.log10() - 10.0 * (3.0 + 20.0 * fresnel_number).log10();
        assert_near(to_decibels(way.direct.0[band]), expected, 0.3);
    }
    let route = Paths::default().route(&level, source, target).unwrap();
    assert_eq!(route.len(), 3);
    assert!(route[1].distance(corner) < 0.01);
}

#[test]
fn measured_wall_loss_is_independent_of_thickness() {
    for thickness in [1.0, 3.0] {
        let mut level = create_open_level([20, 4]);
        let material = Material::new(Insulation::Measured(Bands::even(30.0)), [0.2; 2]);
        level.build(&[create_rectangle([8.0, 0.0], [8.0 + thickness, 4.0])], material).unwrap();
        let way = trace_one(Paths::default(), &level, [4.5, 1.5], [14.5, 1.5]).unwrap();
        assert_eq!(way.path, None);
        assert_near(to_decibels(way.total.0[0]), -20.0 - 30.0, 0.01);
    }
}

#[test]
fn absorbing_area_attenuates_in_proportion_to_crossed_length() {
    let mut level = create_open_level([20, 4]);
    level.set_absorption(&[create_rectangle([6.0, 0.0], [10.0, 4.0])], Bands::even(1.5)).unwrap();
    let way = trace_one(Paths::default(), &level, [4.5, 1.5], [14.5, 1.5]).unwrap();
    assert_near(to_decibels(way.direct.0[0]), -20.0 - 4.0 * 1.5, 0.01);
}

#[test]
fn half_open_door_transmits_half_the_energy() {
    let mut level = Level::from_fn([20, 9], 1.0, |x, y| x == 10 && y != 4).unwrap();
    let door = level.add_door(Position::new(10.5, 4.1), Position::new(10.5, 4.9), Material::WOOD).unwrap();
    let open = trace_one(Paths::default(), &level, [5.5, 4.5], [15.5, 4.5]).unwrap();
    level.set_door(door, 0.5);
    let way = trace_one(Paths::default(), &level, [5.5, 4.5], [15.5, 4.5]).unwrap();
    assert_near(to_decibels(way.direct.0[0] / open.direct.0[0]), -3.0, 0.1);
    level.set_door(door, false);
    assert_eq!(trace_one(Paths::default(), &level, [5.5, 4.5], [15.5, 4.5]).unwrap().path, None);
}

/// Returns a square level of `side` cells of 0.5 m, of which `density` are walls.
fn create_forest(side: usize, density: f64) -> Level {
    let mut rng = Chance::new(2);
    Level::from_fn([side; 2], 0.5, |_, _| rng.fraction() < density).unwrap()
}

/// Traces with one search that has no step budget and no detour limit. Also returns the number of beam steps.
fn trace_in_one_pass(level: &Level, source: Position, targets: &[Position]) -> (Vec<(usize, Way)>, usize) {
    let mut model = Paths::default();
    let start = level.locate_point(source).unwrap();
    model.receiver_cache.prepare(level, targets.len());
    for (index, target) in targets.iter().enumerate() {
        let (point, cell) = model.receiver_cache.locate_target(level, index, *target).unwrap();
        let line_of_sight = level.test_line_of_sight(start, point, 0.0);
        model.located_targets.push(LocatedTarget { index, point, cell, line_of_sight });
    }
    model.reverberation.set_source(start, f64::INFINITY);
    model.search_obstructed_targets(level, start, SearchLimits::UNLIMITED, None);
    let mut results = Vec::new();
    let mut emit = |index, way, _| results.push((index, way));
    model.emit_results(level, level.into(), source, SearchLimits::UNLIMITED, targets, &mut emit);
    (results, model.wavefront.step_count)
}

#[test]
fn search_among_scattered_obstacles_gives_the_unlimited_result_in_few_steps() {
    let mut level = create_forest(256, 0.01);
    // One sealed hut, and one with a closed door.
    for [x, y] in [[100.0, 60.0], [60.0, 40.0]] {
        level.build(&[create_rectangle([x, y], [x + 3.0, y + 3.0])], Material::WOOD).unwrap();
        level.demolish(&[create_rectangle([x + 0.5, y + 0.5], [x + 2.5, y + 2.5])]).unwrap();
    }
    level.demolish(&[create_rectangle([60.0, 41.0], [60.5, 42.0])]).unwrap();
    let door = level.add_door(Position::new(60.25, 41.0), Position::new(60.25, 41.9), Material::WOOD).unwrap();
    level.set_door(door, false);
    let source = Position::new(15.2, 15.3);
    let mut rng = Chance::new(3);
    let mut targets: Vec<_> = (0..8).map(|_| Position::new(rng.fraction(), rng.fraction()) * 64.0 + 64.0).collect();
    targets.extend([Position::new(101.3, 61.4), Position::new(61.3, 41.4)]);

    let (expected, _) = trace_in_one_pass(&level, source, &targets);
    assert_eq!(Paths::default().trace((&level).into(), source, f64::INFINITY, &targets), expected);

    let outdoor_targets = &targets[..8];
    let (_, unlimited_step_count) = trace_in_one_pass(&level, source, outdoor_targets);
    let mut model = Paths::default();
    model.trace((&level).into(), source, f64::INFINITY, outdoor_targets);
    let step_count = model.wavefront.step_count;
    assert!(step_count < unlimited_step_count / 3, "{step_count} of {unlimited_step_count} steps");
}

#[test]
fn search_towards_one_target_gives_the_unlimited_result() {
    let level = create_forest(256, 0.01);
    let mut rng = Chance::new(4);
    for _ in 0..12 {
        let [source, target] = [(); 2].map(|()| Position::new(rng.fraction(), rng.fraction()) * 128.0);
        let (expected, _) = trace_in_one_pass(&level, source, &[target]);
        let actual = Paths::default().trace((&level).into(), source, f64::INFINITY, &[target]);
        assert_eq!(actual, expected, "from {source} to {target}");
    }
}
