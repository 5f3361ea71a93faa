//! Partially open doors, and edits to a level's walls.

use hearken::acoustics::{DoorId, Material, Paths, Propagation, Shape, Wave, Way, Zones};
use hearken::{Bands, Level, Position};
use proptest::prelude::*;

use crate::support::create_seeded_config;
use crate::support::hearing_fixture::{energy_to_decibels, trace_path};
use crate::support::measure::assert_near;
use crate::support::temp_dir::TempProject;

/// Creates two rooms of 10 m, with a door of 2 m in the middle of the dividing wall. With `has_gap`, that wall also has
/// a permanent opening at one end.
fn create_two_rooms(has_gap: bool) -> (Level, DoorId) {
    let is_opening = |y| (10..14).contains(&y) || has_gap && y < 3;
    let is_wall = |x, y| x % 42 == 0 || y % 23 == 0 || x == 21 && !is_opening(y);
    let mut level = Level::from_fn([43, 24], 0.5, is_wall).unwrap();
    let door = level.add_door(Position::new(10.75, 5.0), Position::new(10.75, 7.0), Material::WOOD).unwrap();
    (level, door)
}

/// Traces between the centres of the two rooms, which are in line with the door.
fn trace_between_rooms(level: &Level) -> Way {
    trace_path(&mut Paths::default(), level, [5.0, 6.1], [16.0, 6.1]).unwrap()
}

#[test]
fn partially_open_door_transmits_the_area_weighted_sum_of_gap_and_leaf() {
    let (mut level, door) = create_two_rooms(false);
    let open = trace_between_rooms(&level);
    // The mass law for a leaf of 25 kg/m².
    let leaf_loss = 20.0 * (25.0 * f64::from(Bands::centres().0[4])).log10() - 47.0;
    let leaf_transmission = 10_f64.powf(-leaf_loss / 10.0);
    for openness in [0.0, 0.01, 0.25, 0.8] {
        level.set_door(door, openness);
        let result = trace_between_rooms(&level);
        let dry_level = energy_to_decibels((result.total.0[4] - result.reverberation.0[4]) / open.direct.0[4]);
        assert_near(dry_level, 10.0 * (openness + (1.0 - openness) * leaf_transmission).log10(), 0.2);
        assert_eq!(result.path.is_some(), openness > 0.0);
    }
    level.set_door(door, f64::NAN);
    assert_near(level.door(door).unwrap(), 0.8, 1e-6);
}

#[test]
fn door_changes_the_level_smoothly_and_without_hysteresis() {
    // Energy is nearly proportional to openness, so a geometric series gives equal steps in decibels.
    let openness_series: Vec<f64> = [0.0].into_iter().chain((-200..=0).map(|step| 1.07_f64.powi(step))).collect();
    let cases = [(false, [16.0, 6.1]), (false, [12.0, 11.0]), (true, [16.0, 6.1]), (true, [19.0, 10.0])];
    for (has_gap, receiver) in cases {
        for model in [&mut Paths::default() as &mut dyn Propagation, &mut Zones::default()] {
            let (mut level, door) = create_two_rooms(has_gap);
            let mut trace_with_openness = |openness: &f64| {
                level.set_door(door, *openness);
                trace_path(model, &level, [5.0, 6.1], receiver).unwrap()
            };
            let opening: Vec<_> = openness_series.iter().map(&mut trace_with_openness).collect();
            let closing = openness_series.iter().rev().map(&mut trace_with_openness);
            assert!(closing.eq(opening.iter().rev().copied()));

            let levels: Vec<f64> = opening.iter().map(|result| energy_to_decibels(result.total.0[4])).collect();
            let max_step = levels.array_windows().map(|[a, b]| (b - a).abs()).fold(0.0, f64::max);
            let min_rise = if has_gap { 2.0 } else { 30.0 };
            assert!(
                max_step < 1.0 && levels[201] > levels[0] + min_rise,
                "has_gap {has_gap}, receiver {receiver:?}: max_step is {max_step} dB in {levels:.1?}"
            );
        }
    }
}

#[test]
fn open_door_is_transparent_and_closed_door_hides_no_open_path() {
    let (mut level, door) = create_two_rooms(true);
    let without_door =
        Level::from_fn(level.size(), 0.5, |x, y| !level.is_open(Position::new(x as f64, y as f64) / 2.0)).unwrap();
    let energy_ratio = trace_between_rooms(&level).total.0[4] / trace_between_rooms(&without_door).total.0[4];
    assert_near(energy_to_decibels(energy_ratio), 0.0, 0.5);
    level.set_door(door, false);
    assert_near(trace_between_rooms(&level).path.unwrap(), 5.5_f64.hypot(4.6) + 0.5 + 5_f64.hypot(4.6), 0.01);

    // A double door with one leaf closed.
    let (mut level, _) = create_two_rooms(false);
    let leaf = level.add_door(Position::new(10.75, 6.0), Position::new(10.75, 6.99), Material::WOOD).unwrap();
    level.set_door(leaf, false);
    let result = trace_path(&mut Paths::default(), &level, [5.0, 6.5], [16.0, 6.5]).unwrap();
    assert_near(result.path.unwrap(), 11.05, 0.01);
}

#[test]
fn wave_model_level_rises_with_door_openness() {
    let (mut level, door) = create_two_rooms(false);
    let levels = [0.125, 0.5, 1.0].map(|openness| {
        level.set_door(door, openness);
        let result = trace_path(&mut Wave::with_spacing(0.125), &level, [5.0, 6.1], [16.0, 9.1]).unwrap();
        energy_to_decibels(result.total.0[0])
    });
    assert!(levels[0] + 2.0 < levels[1] && levels[1] + 1.0 < levels[2], "{levels:?}");
}

#[test]
fn scene_cue_opens_a_door_gradually() {
    let scene = "[level]
        file = 'a.txt'
        cell = 1
        [[door]]
        name = 'gate'
        from = [4.5, 1]
        to = [4.5, 1.9]
        open = 0.1
        [[cue]]
        time = '1s'
        door = 'gate'
        open = true
        over = '9s'
        [[listener]]
        name = 'guard'
        at = [8, 1.5]\n";
    let format_sound = |time| {
        format!(
            "[[sound]]
            name = 's{time}'
            time = '{time}s'
            at = [1, 1.5]
            level = 90
            frequency = 2000
            length = '20ms'\n"
        )
    };
    let project = TempProject::new();
    project.write_file("a.txt", "....#....\n.........\n....#....\n");
    project.write_file("a.toml", format!("{scene}{}", [0, 5, 11].map(format_sound).concat()));
    let percepts = project.run_hearken("render a.toml --log -").assert_success().parse_records("percept");
    let final_percepts = percepts.iter().filter(|percept| percept["final"] == true);
    let levels: Vec<f64> = final_percepts.map(|percept| percept["level_db"].as_f64().unwrap()).collect();
    assert_near(levels[0] - levels[2], -10.0, 0.5);
    assert_near(levels[1] - levels[2], -3.0, 0.5);

    project.write_file("a.toml", scene.replace("0.1", "1.5"));
    project.run_hearken("check a.toml").assert_failure("from 0 to 1");
}

proptest! {
    #![proptest_config(create_seeded_config(20))]

    #[test]
    fn queries_between_edits_do_not_change_a_large_levels_results(
        edits in prop::collection::vec((0..4_u8, [20..110_u8, 20..110, 1..20, 1..20]), 1..8),
    ) {
        let is_wall = |x: usize, y: usize| x.is_multiple_of(13) && y % 13 > 2 || y.is_multiple_of(17) && x % 11 > 1;
        let receivers: Vec<_> =
            (0..25).map(|index| Position::new(f64::from(index % 5), f64::from(index / 5)) * 24.0 + 14.3).collect();
        let source = Position::new(60.4, 62.7);
        let trace_all = |level: &Level| Paths::default().trace(level.into(), source, 200.0, &receivers);
        let mut queried = Level::from_fn([130, 130], 1.0, is_wall).unwrap();
        let mut unqueried = Level::from_fn([130, 130], 1.0, is_wall).unwrap();
        for (edit_kind, [x, y, width, height]) in edits {
            let [from, to] = [[x, y], [x + width, y + height]].map(|point| Position::from(point.map(f64::from)));
            let shapes = [Shape::rectangle(from, to)];
            trace_all(&queried);
            for level in [&mut queried, &mut unqueried] {
                match edit_kind {
                    0 => level.build(&shapes, Material::WOOD).unwrap(),
                    1 => level.demolish(&shapes).unwrap(),
                    2 => level.set_absorption(&shapes, Bands::even(0.5)).unwrap(),
                    _ => {
                        if let Ok(door) = level.add_door(from, to, Material::WOOD) {
                            level.set_door(door, 0.3);
                        }
                    }
                }
            }
        }
        prop_assert_eq!(trace_all(&queried), trace_all(&unqueried));
    }
}
