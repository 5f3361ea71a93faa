use super::*;
use crate::test_support::{assert_near, create_open_level, to_decibels, trace_one};
use crate::{Material, Paths, Wave, Zones};

/// Returns the total gain in dB of the band near 1.2 kHz, or -200 if no sound arrives.
fn to_level(way: Option<Way>) -> f64 {
    way.map_or(-200.0, |way| to_decibels(way.total.0[5]))
}

/// Returns the levels of the geometric and the zone model in both directions.
fn measure_levels(level: &Level, first: [f64; 2], second: [f64; 2]) -> [f64; 4] {
    [
        trace_one(Paths::default(), level, first, second),
        trace_one(Paths::default(), level, second, first),
        trace_one(Zones::default(), level, first, second),
        trace_one(Zones::default(), level, second, first),
    ]
    .map(to_level)
}

#[test]
fn walls_occlude_a_position_outside_the_level() {
    let hut: fn(usize, usize) -> bool = |x, y| x.abs_diff(4).max(y.abs_diff(4)) == 2;
    let border: fn(usize, usize) -> bool = |x, y| x % 9 == 0 || y % 9 == 0;
    let partition: fn(usize, usize) -> bool = |x, _| x == 7;
    for is_wall in [hut, border, partition] {
        let level = Level::from_fn([10, 10], 1.0, is_wall).unwrap();
        for outside in [[10.2, 4.5], [8.5, -0.2], [60.0, 40.0]] {
            let levels = measure_levels(&level, outside, [4.5, 4.5]);
            assert!(levels.iter().all(|level| *level < -80.0), "{outside:?}: {levels:?}");
            assert!(to_level(trace_one(Wave::default(), &level, outside, [4.5, 4.5])) < -80.0);
        }
    }
}

#[test]
fn level_is_continuous_across_the_edge() {
    let level = Level::from_fn([20, 20], 1.0, |x, y| x == 10 && y < 14).unwrap();
    for target in [[4.5, 4.5], [15.5, 8.5]] {
        let [inside, outside] = [19.95, 20.05].map(|x| measure_levels(&level, [x, 3.5], target));
        for (inside, outside) in inside.into_iter().zip(outside) {
            assert_near(outside, inside, 0.5);
        }
    }
}

#[test]
fn unobstructed_position_outside_the_level_is_in_a_free_field() {
    let level = create_open_level([10, 10]);
    for [source, target] in [[[-27.0, 45.0], [3.0, 5.0]], [[-20.0, 5.0], [30.0, 5.0]], [[-5.0, -5.0], [45.0, -5.0]]] {
        let way = trace_one(Paths::default(), &level, source, target).unwrap();
        assert_near(to_decibels(way.total.0[0]), -20.0 * 50_f64.log10(), 0.05);
        assert_near(way.bearing.0, Degrees::of(Position::from(source) - Position::from(target)).0, 1e-6);
    }
}

#[test]
fn sound_from_outside_enters_through_a_gate_unless_its_door_is_closed() {
    let mut level = Level::from_fn([20, 20], 1.0, |x, y| (x % 19 == 0 || y % 19 == 0) && (x, y) != (0, 10)).unwrap();
    let door = level.add_door([0.5, 10.0].into(), [0.5, 10.9].into(), Material::WOOD).unwrap();
    let trace_inward = |level: &Level| trace_one(Paths::default(), level, [-3.0, 6.0], [8.0, 10.5]).unwrap();
    let open = trace_inward(&level);
    assert_near(open.path.unwrap(), 13.0, 0.1);
    assert_near(open.bearing.0.abs(), 180.0, 5.0);
    level.set_door(door, false);
    let closed = trace_inward(&level);
    assert!(closed.path.is_none() && to_level(Some(closed)) < to_level(Some(open)) - 30.0);
}

#[test]
fn sound_of_a_door_is_heard_equally_on_both_sides() {
    for (door_y, openness) in [(4.5, 0.0), (4.5, 0.2), (4.0, 0.0), (4.9, 0.0)] {
        let mut level = Level::from_fn([11, 9], 1.0, |x, y| y == 4 && x != 5).unwrap();
        let door = level.add_door([5.0, door_y].into(), [6.0, door_y].into(), Material::WOOD).unwrap();
        level.set_door(door, openness);
        for offset in [-2.0, 2.0] {
            for actual in measure_levels(&level, [5.5, door_y], [5.5, door_y + offset]) {
                assert_near(actual, -6.0, 1.5);
            }
        }
    }
}

#[test]
fn closed_door_occludes_a_listener_who_stands_in_its_cell() {
    let mut level = Level::from_fn([11, 9], 1.0, |x, y| y == 4 && x != 5).unwrap();
    let door = level.add_door([5.0, 4.1].into(), [6.0, 4.1].into(), Material::WOOD).unwrap();
    level.set_door(door, false);
    let [behind_door, same_side] = [2.4, 6.4].map(|y| measure_levels(&level, [5.5, y], [5.5, 4.4]));
    assert!(behind_door.iter().all(|level| *level < -35.0), "{behind_door:?}");
    assert!(same_side.iter().all(|level| *level > -8.0), "{same_side:?}");
}
