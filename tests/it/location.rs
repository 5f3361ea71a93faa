//! Localization, tracking and steering.

use hearken::steering::{self, Gaze};
use hearken::{
    Chance, Decibels, Degrees, EmitterId, Fix, Level, Listener, Percept, Phase, Position, Tracker, Tracking,
};

use crate::support::hearing_fixture::{HearingFixture, compute_median, create_known_sound, create_tone};
use crate::support::measure::assert_near;

/// Returns the percepts of 40 tones at `azimuth` degrees and 5 m. Each has its own emitter, to avoid habituation.
fn collect_tone_percepts(azimuth: f64, ambient_level: f64) -> Vec<Percept> {
    let mut fixture = HearingFixture::new();
    fixture.hearing.set_ambient(Decibels(ambient_level));
    let position = (Degrees(azimuth).direction() * 5.0).into();
    (0..40)
        .map(|emitter_id| fixture.hear_sound(create_tone(emitter_id, position, 85.0, 2000.0, 0.1)).unwrap())
        .collect()
}

/// Returns the absolute difference in degrees between each percept's azimuth and `true_azimuth`.
fn compute_azimuth_errors(percepts: &[Percept], true_azimuth: f64) -> Vec<f64> {
    percepts.iter().map(|percept| percept.azimuth.seen_facing(Degrees(true_azimuth)).0.abs()).collect()
}

#[test]
fn binaural_cues_give_the_azimuth_and_degrade_in_noise() {
    for azimuth in [0.0, 30.0, -60.0, 135.0, -160.0, 180.0_f64] {
        let percepts = collect_tone_percepts(azimuth, 10.0);
        let lateral_angle = azimuth.to_radians().sin().asin();
        // Woodworth's formula, for a head radius of 8.75 cm.
        let expected_itd = 0.0875 * (lateral_angle + lateral_angle.sin()) / 343.0;
        let median_itd = compute_median(percepts.iter().map(|percept| percept.interaural_time).collect());
        assert_near(median_itd, expected_itd, 5e-6);
        if lateral_angle.abs() >= 0.1 {
            assert!(percepts.iter().all(|percept| percept.interaural_level.0 * lateral_angle.signum() > 1.0));
        }
        assert!(compute_azimuth_errors(&percepts, azimuth).iter().all(|error| *error < 5.0), "azimuth {azimuth}");
        assert!(percepts.iter().all(|percept| (percept.distance - 5.0).abs() < 0.05 && percept.confidence > 0.9));
    }

    // The median absolute error of a normal distribution is 0.67σ, and Mills measured 1° straight ahead.
    assert_near(compute_median(compute_azimuth_errors(&collect_tone_percepts(0.0, 10.0), 0.0)), 0.67, 0.25);

    let noisy_percepts = collect_tone_percepts(0.0, 80.0);
    let noisy_errors = compute_azimuth_errors(&noisy_percepts, 0.0);
    assert!(noisy_errors.iter().any(|error| *error > 90.0), "expected a front-back confusion in {noisy_errors:?}");
    assert!(compute_median(noisy_errors) > 5.0);
    assert!(noisy_percepts[0].confidence < 0.3);
}

#[test]
fn distance_is_estimated_from_the_usual_level_unless_the_listener_is_ideal() {
    // The reference level of a knock is 70 dB, so a knock of 76 dB appears to be at half its distance.
    let loud_knock = create_known_sound(1, [10.0, 0.0], 76.0, "knock/low");
    assert_near(HearingFixture::new().hear_sound(loud_knock).unwrap().distance, 5.0, 0.1);

    let [ideal, realistic] = [true, false].map(|is_ideal| {
        let listener = Listener { is_ideal, ..Listener::at(Position::new(25.0, 10.0)) };
        let mut fixture = HearingFixture::with_listener(listener, 1);
        *fixture.hearing.level_mut() = Some(Level::from_fn([40, 40], 1.0, |x, y| x == 20 && y < 15).unwrap());
        fixture.hear_sound(create_known_sound(1, [15.0, 10.0], 90.0, "knock/low")).unwrap()
    });
    assert_eq!(ideal.position, Position::new(15.0, 10.0));
    assert_eq!(ideal.distance, 10.0);
    assert_eq!(ideal.azimuth.0.abs(), 180.0);
    assert_eq!(ideal.confidence, 1.0);
    assert_near(realistic.azimuth.0, 5_f64.atan2(-4.0).to_degrees(), 8.0);
    assert!(realistic.via.unwrap().distance(Position::new(21.0, 15.0)) < 0.01);
    assert!(realistic.confidence < 0.9);
}

#[test]
fn paths_from_conflicting_directions_lower_confidence() {
    let [two_path_confidence, one_path_confidence] = [16, 0].map(|wall_start| {
        let level = Level::from_fn([40, 40], 1.0, |x, y| x == 20 && (wall_start..24).contains(&y)).unwrap();
        let mut fixture = HearingFixture::with_listener(Listener::at(Position::new(22.0, 20.0)), 1);
        *fixture.hearing.level_mut() = Some(level);
        fixture.hear_sound(create_tone(1, [10.0, 20.0], 90.0, 250.0, 0.1)).unwrap().confidence
    });
    assert!(two_path_confidence < 0.5 * one_path_confidence);
}

/// Plays two footsteps a second for 25 s along `trajectory`, at random levels within 3 dB of 70 dB.
fn simulate_walker(tracking: Tracking, seed: u64, trajectory: impl Fn(f64) -> Position) -> HearingFixture {
    let listener = Listener { tracking: Some(tracking), habituation: 0.0, ..Listener::at(Position::ZERO) };
    let mut fixture = HearingFixture::with_listener(listener, seed);
    let mut rng = Chance::new(seed);
    for step in 0..50 {
        let time = f64::from(step) / 2.0;
        let level = 67.0 + 6.0 * rng.fraction();
        fixture.emit_sound(time, create_known_sound(1, trajectory(time).into(), level, "knock/dull"));
    }
    fixture.advance_time(25.0);
    fixture
}

#[test]
fn trackers_halve_the_position_error_and_extrapolate_in_silence() {
    // Each trajectory fits its tracker's motion model, and passes behind the listener, where the bearing wraps.
    let line: fn(f64) -> Position = |time| Position::new(-12.0, 1.4 * time - 17.0);
    let circle: fn(f64) -> Position = |time| Position::from_angle(2.0 + time * 1.4 / 12.0) * 12.0;
    for (tracking, trajectory) in [(Tracking::Cartesian, line), (Tracking::Polar, circle)] {
        let mut raw_error = 0.0;
        let mut tracked_error = 0.0;
        let mut velocity_errors = Vec::new();
        for seed in 1..=8 {
            let mut fixture = simulate_walker(tracking, seed, trajectory);
            // The velocity estimate converges during the first 10 steps.
            for percept in &fixture.get_percepts(Phase::Noticed)[10..] {
                raw_error += percept.position.distance(trajectory(percept.time));
                tracked_error += percept.track.unwrap().position.distance(trajectory(percept.time));
            }
            let [last_track, extrapolated] = [0.0, 2.0].map(|seconds| {
                fixture.advance_time(seconds);
                fixture.hearing.tracks(fixture.listener_id).next().unwrap().1
            });
            velocity_errors.push(last_track.velocity.distance(trajectory(25.5) - trajectory(24.5)));
            assert!(extrapolated.position.distance(last_track.position + 2.0 * last_track.velocity) < 0.6);
            assert!(extrapolated.uncertainty > last_track.uncertainty);
            fixture.advance_time(9.0);
            assert_eq!(fixture.hearing.tracks(fixture.listener_id).count(), 0);
        }
        assert!(tracked_error <= raw_error / 2.0, "{tracking:?}: {tracked_error} m tracked, {raw_error} m raw");
        assert!(compute_median(velocity_errors.clone()) < 0.5, "{tracking:?}: {velocity_errors:?}");
    }
}

#[test]
fn tracker_compensates_for_listener_motion_and_rejects_one_outlier() {
    let create_fix = |time: f64, source: Position| {
        let listener_position = Position::new(time, 0.0);
        Fix {
            time,
            from: listener_position,
            bearing: Degrees::of(source - listener_position),
            distance: source.distance(listener_position),
            bearing_error: Degrees(1.0),
            distance_error: 0.05,
        }
    };
    let source = Position::new(3.0, 8.0);
    let outlier = Position::new(3.0, -8.0);
    for tracking in [Tracking::Cartesian, Tracking::Polar] {
        let mut tracker = Tracker::new(tracking, &create_fix(0.0, source));
        for time in 1..8 {
            tracker.observe(&create_fix(time.into(), source));
        }
        tracker.observe(&create_fix(8.0, outlier));
        tracker.observe(&create_fix(8.0, Position::NAN));
        assert!(tracker.at(8.0).position.distance(source) < 0.1);
        assert!(tracker.at(8.0).velocity.length() < 0.1);

        // A second outlier restarts the track.
        tracker.observe(&create_fix(8.5, outlier));
        assert!(tracker.at(8.5).position.distance(outlier) < 0.1);
    }
}

#[test]
fn gaze_turns_the_eyes_first_and_the_torso_only_as_needed() {
    let turn_gaze = |angle, step_count| {
        let mut gaze = Gaze::along(Degrees(170.0));
        for _ in 0..step_count {
            gaze.turn_towards(Degrees(170.0 + angle), 0.02);
        }
        [gaze.eyes, gaze.head, gaze.torso].map(|bearing| bearing.seen_facing(Degrees(170.0)).0.round())
    };
    assert_eq!(turn_gaze(90.0, 2), [20.0, 10.0, 5.0]);
    assert_eq!(turn_gaze(90.0, 100), [90.0, 90.0, 30.0]);
    assert_eq!(turn_gaze(-40.0, 100), [-40.0, -40.0, 0.0]);
}

#[test]
fn steering_approaches_or_flees_a_percept() {
    let source = Position::new(6.0, 8.0);
    let percept = HearingFixture::new().hear_sound(create_tone(1, source.into(), 85.0, 1000.0, 0.1)).unwrap();
    let simulate_steering = |steer: fn(Position, &Percept, f64) -> Position| {
        (0..200).fold(Position::ZERO, |position, _| position + steer(position, &percept, 1.4) * 0.1)
    };
    assert!(simulate_steering(steering::approach).distance(source) < 0.5);
    assert_near(simulate_steering(steering::flee).distance(source), 38.0, 0.1);
}

/// Moves a listener and a walker on a collision course, and returns their minimum distance.
fn simulate_crossing(avoids_collision: bool) -> f64 {
    let get_walker_position = |time: f64| Position::new(0.0, 1.4 * time - 14.0);
    let mut fixture = HearingFixture::with_listener(Listener::at(Position::new(-14.0, 0.0)), 1);
    for step in 0..40 {
        let time = f64::from(step) / 2.0;
        fixture.emit_sound(time, create_known_sound(1, get_walker_position(time).into(), 70.0, "knock/dull"));
    }
    let listener_id = fixture.listener_id;
    let preferred_velocity = Position::X * 1.4;
    let mut min_distance = f64::INFINITY;
    fixture.advance_time_with(20.0, |hearing, time| {
        let walker_track = hearing.tracks(listener_id).find(|(emitter, _)| *emitter == EmitterId(1));
        let position = &mut hearing.listener(listener_id).unwrap().position;
        let velocity = match walker_track {
            Some((_, track)) if avoids_collision => steering::give_way(*position, preferred_velocity, &track),
            _ => preferred_velocity,
        };
        *position += velocity * 0.02;
        min_distance = min_distance.min(position.distance(get_walker_position(time)));
    });
    assert!(fixture.listener_mut().position.x > 5.0);
    min_distance
}

#[test]
fn give_way_avoids_a_walker_that_is_tracked_by_sound() {
    assert!(simulate_crossing(false) < 0.1);
    let min_distance = simulate_crossing(true);
    assert!(min_distance > 0.8, "{min_distance} m");
}
