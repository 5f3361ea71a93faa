//! Path branches, occluders, absorbing areas, height, motion, and the alternative propagation models.

use std::assert_matches;

use hearken::acoustics::{
    Bodies, Body, Insulation, LevelError, Material, Paths, Propagation, Radius, Shape, Venue, Wave, Way, Zones,
};
use hearken::{Bands, Chance, Decibels, EmitterId, Level, Listener, NotFinite, Phase, Position, Sound, steering};

use crate::support::hearing_fixture::{HearingFixture, compute_median, create_tone, energy_to_decibels, trace_path};
use crate::support::measure::assert_near;
use crate::support::temp_dir::TempProject;

fn create_rectangle(from: [f64; 2], to: [f64; 2]) -> Shape {
    Shape::rectangle(from.into(), to.into())
}

/// Creates a level of 60 by 40 m with no walls.
fn create_open_level() -> Level {
    Level::from_fn([120, 80], 0.5, |_, _| false).unwrap()
}

#[test]
fn sound_diffracts_around_both_sides_of_a_pillar() {
    let [pillar, wall] = [16.0, 0.0].map(|start_y| {
        let mut level = create_open_level();
        level.build(&[create_rectangle([29.0, start_y], [31.0, 24.0])], Material::STONE).unwrap();
        trace_path(&mut Paths::default(), &level, [22.0, 20.0], [38.0, 20.0]).unwrap()
    });
    assert_near(energy_to_decibels(pillar.direct.0[4] / wall.direct.0[4]), 3.01, 0.05);
    let get_shares_in_tenths = |result: Way| result.branches.map(|branch| (branch.share * 10.0).round());
    assert_eq!(get_shares_in_tenths(pillar), [5.0, 5.0, 0.0]);
    assert_eq!(get_shares_in_tenths(wall), [10.0, 0.0, 0.0]);
    assert_near(pillar.agreement(), 7.0 / 7_f64.hypot(4.0), 0.01);
    assert!(wall.branches[0].via.unwrap().distance(Position::new(31.0, 24.0)) < 0.01);
}

/// Returns the loss in dB that people at `body_positions` cause from (5, 5) to (25, 5), in a low and a high band.
fn measure_body_loss(model: &mut dyn Propagation, body_positions: &[[f64; 2]]) -> [f64; 2] {
    let level = create_open_level();
    let bodies = Bodies::new(body_positions.iter().map(|position| Body::person((*position).into())));
    let mut trace_direct =
        |venue| model.trace(venue, Position::new(5.0, 5.0), 99.0, &[Position::new(25.0, 5.0)])[0].1.direct;
    let occluded = trace_direct(Venue { level: Some(&level), bodies: &bodies });
    let clear = trace_direct((&level).into());
    [0, 12].map(|band| energy_to_decibels(clear.0[band] / occluded.0[band]))
}

#[test]
fn body_occlusion_is_strongest_in_high_bands_and_near_the_receiver() {
    let midway = measure_body_loss(&mut Paths::default(), &[[15.0, 5.0]]);
    let near = measure_body_loss(&mut Paths::default(), &[[24.5, 5.0]]);
    let both = measure_body_loss(&mut Paths::default(), &[[15.0, 5.0], [24.5, 5.0]]);
    assert!(midway[0] < 0.5 && midway[1] > 2.0, "{midway:?}");
    assert!(near[1] > midway[1] + 1.0 && near[1] < 6.03, "midway {midway:?}, near {near:?}");
    assert_near(both[1], midway[1] + near[1], 0.01);
    assert_near(measure_body_loss(&mut Wave::default(), &[[24.5, 5.0]])[1], near[1], 0.01);

    // Bodies have no effect beside the path, at its endpoints, or at a position that is not finite.
    let ineffective_positions = [[15.0, 5.3], [5.0, 5.0], [25.0, 5.0], [f64::NAN, 5.0]];
    assert_eq!(measure_body_loss(&mut Paths::default(), &ineffective_positions), [0.0; 2]);
    assert_eq!(measure_body_loss(&mut Radius, &[[15.0, 5.0]]), [0.0; 2]);
}

#[test]
fn listeners_and_bodies_occlude_a_listener_behind_them() {
    let measure_level = |other_listener: Option<Listener>, body: Option<Body>| {
        let mut fixture = HearingFixture::new();
        if let Some(listener) = other_listener {
            fixture.hearing.add_listener(listener);
        }
        if let Some(body) = body {
            fixture.hearing.bodies_mut().push(body);
        }
        fixture.hear_sound(create_tone(1, [10.0, 0.0], 80.0, 4000.0, 0.1)).unwrap().level.0
    };
    let clear = measure_level(None, None);
    let behind_listener = measure_level(Some(Listener::at(Position::X)), None);
    assert!(behind_listener < clear - 3.0);
    assert_eq!(measure_level(None, Some(Body::person(Position::X))), behind_listener);
    assert_eq!(measure_level(Some(Listener { body_radius: 0.0, ..Listener::at(Position::X) }), None), clear);
}

#[test]
fn absorbing_area_attenuates_per_metre_and_shortens_reverberation() {
    let open_level = create_open_level();
    let mut forest = create_open_level();
    let decibels_per_metre = Bands::from_table(&[0.2, 0.8]).unwrap();
    forest.set_absorption(&[create_rectangle([20.0, 0.0], [40.0, 40.0])], decibels_per_metre).unwrap();
    for model in [&mut Paths::default() as &mut dyn Propagation, &mut Wave::default()] {
        let [clear, attenuated] =
            [&open_level, &forest].map(|level| trace_path(model, level, [10.1, 20.1], [50.1, 20.1]).unwrap().direct);
        for (band, expected_loss) in [(0, 4.0), (15, 16.0)] {
            assert_near(energy_to_decibels(clear.0[band] / attenuated.0[band]), expected_loss, 0.3);
        }
    }
    assert_matches!(forest.set_absorption(&[], Bands::even(f32::NAN)), Err(LevelError::InvalidVolumeAbsorption { .. }));

    let mut room = Level::from_fn([42, 42], 0.5, |x, y| x % 41 == 0 || y % 41 == 0).unwrap();
    let empty = trace_path(&mut Paths::default(), &room, [5.0, 5.0], [15.0, 5.0]).unwrap();
    room.set_absorption(&[create_rectangle([0.0, 8.0], [21.0, 21.0])], Bands::even(0.3)).unwrap();
    let crowded = trace_path(&mut Paths::default(), &room, [5.0, 5.0], [15.0, 5.0]).unwrap();
    assert_eq!(crowded.direct, empty.direct);
    assert!(crowded.decay < 0.5 * empty.decay);
    assert!(crowded.reverberation.0[4] < empty.reverberation.0[4]);
}

#[test]
fn measured_insulation_attenuates_each_band_by_its_table() {
    let losses = Bands::from_table(&[15.0, 20.0, 28.0, 35.0, 30.0, 40.0]).unwrap();
    let material = Material { insulation: Insulation::Measured(losses), ..Material::WOOD };
    let mut walled_level = create_open_level();
    walled_level.build(&[create_rectangle([29.0, 0.0], [31.0, 40.0])], material).unwrap();
    let [transmitted, clear] = [walled_level, create_open_level()]
        .map(|level| trace_path(&mut Paths::default(), &level, [20.0, 20.0], [40.0, 20.0]).unwrap().total);
    for band in 0..16 {
        assert_near(energy_to_decibels(clear.0[band] / transmitted.0[band]), losses.0[band].into(), 0.01);
    }
    assert_eq!([losses.0[0], losses.0[15]], [15.0, 40.0]);
}

#[test]
fn height_difference_adds_to_distance() {
    let hear_at_height = |sound, height| {
        let listener = Listener { height, ..Listener::at(Position::ZERO) };
        HearingFixture::with_listener(listener, 1).hear_sound(sound).unwrap()
    };
    // A height difference of 40 m at a horizontal distance of 30 m gives 50 m.
    let raised = hear_at_height(Sound { height: 42.0, ..create_tone(1, [30.0, 0.0], 90.0, 4000.0, 0.1) }, 2.0);
    let flat = hear_at_height(create_tone(1, [50.0, 0.0], 90.0, 4000.0, 0.1), 0.0);
    assert_near(raised.level.0, flat.level.0, 0.01);
    assert_eq!(raised.time, flat.time);
}

#[test]
fn position_outside_the_level_is_occluded_by_its_walls_and_nan_is_rejected() {
    let open_level = Level::from_fn([20, 20], 1.0, |_, _| false).unwrap();
    let solid_level = Level::from_fn([20, 20], 1.0, |x, y| (x, y) != (10, 10)).unwrap();
    for model in [&mut Paths::default() as &mut dyn Propagation, &mut Wave::default(), &mut Zones::default()] {
        for [source, receiver] in [[[-9.5, 10.5], [10.5, 10.5]], [[10.5, 10.5], [30.5, 10.5]]] {
            assert_eq!(trace_path(model, &solid_level, source, receiver), None);
            let result = trace_path(model, &open_level, source, receiver).unwrap();
            assert_near(energy_to_decibels(result.direct.0[0]), -26.03, 0.02);
        }
        assert_eq!(trace_path(model, &solid_level, [f64::NAN, 1.0], [1.0, 1.0]), None);
    }
    let mut hearing = HearingFixture::new().hearing;
    assert_matches!(hearing.emit(0.0, create_tone(1, [f64::NAN, 0.0], 80.0, 500.0, 0.1)), Err(NotFinite));
    assert_matches!(hearing.place(EmitterId(1), Position::NAN), Err(NotFinite));
    assert_matches!(hearing.set_height(EmitterId(1), f64::NAN), Err(NotFinite));
}

#[test]
fn passing_source_updates_its_azimuth_and_doppler_ratio() {
    let mut fixture = HearingFixture::new();
    fixture.emit_sound(0.3, create_tone(1, [-94.0, 10.0], 100.0, 1000.0, 9.0));
    fixture.advance_time_with(11.0, |hearing, time| {
        hearing.place(EmitterId(1), Position::new(20.0 * time - 100.0, 10.0)).unwrap();
    });
    let approaching = &fixture.percepts[0];
    let receding = fixture.percepts.last().unwrap();
    assert_near(approaching.doppler, 343.0 / 323.0, 0.002);
    assert_near(receding.doppler, 343.0 / 363.0, 0.002);
    assert!(approaching.azimuth.0 > 165.0);
    assert!(receding.azimuth.0 < 15.0);
    assert!(fixture.percepts.iter().any(|percept| (percept.azimuth.0 - 90.0).abs() < 15.0));
    assert_near(receding.level.0, 80.0, 0.5);

    let receiver_velocity = Position::new(-34.3, 5.0);
    assert_near(Way::straight(Position::ZERO, Position::X).doppler(Position::ZERO, receiver_velocity), 1.1, 1e-9);
}

#[test]
fn zones_model_couples_regions_through_their_openings() {
    let rooms = [2.0, 12.0, 22.0].map(|x| create_rectangle([x, 1.0], [x + 10.0, 11.0]));
    let trace_zones = |opening_width: f64, receiver| {
        let opening = create_rectangle([11.0, 9.0 - opening_width / 2.0], [13.0, 9.0 + opening_width / 2.0]);
        let level = Level::from_regions(&rooms, &[opening], Material::STONE, 0.25).unwrap();
        trace_path(&mut Zones::default(), &level, [6.0, 1.5], receiver)
    };
    let narrow = trace_zones(1.0, [18.0, 1.5]).unwrap();
    let wide = trace_zones(2.0, [18.0, 1.5]).unwrap();
    assert_near(narrow.path.unwrap(), 2.0 * 6_f64.hypot(7.5), 0.1);
    assert_near(narrow.bearing.0, 7.5_f64.atan2(-6.0).to_degrees(), 2.0);
    assert_near(energy_to_decibels(wide.direct.0[0] / narrow.direct.0[0]), 3.0, 0.1);

    // Two identical rooms with wall length L and absorption α, coupled by an opening of width w, have diffuse energies
    // in the ratio w / (w + αL).
    let same_room = trace_zones(1.0, [9.0, 1.5]).unwrap();
    let get_planar_energy =
        |result: Way| f64::from(result.reverberation.0[0]) * (1.3 * result.metres() + result.decay * 343.0 / 13.8);
    let expected_ratio: f64 = 1.0 / (1.0 + 0.25 * 38.0);
    let actual_ratio = get_planar_energy(narrow) / get_planar_energy(same_room);
    assert_near(10.0 * actual_ratio.log10(), 10.0 * expected_ratio.log10(), 1.0);

    // The third room has no opening.
    assert_eq!(trace_zones(1.0, [25.0, 5.0]), None);
    let error = Level::from_regions(&[create_rectangle([-1.0, 0.0], [1.0, 1.0])], &[], Material::STONE, 0.5).err();
    assert_matches!(error, Some(LevelError::NegativeRegionPoint { .. }));
}

#[test]
fn explicit_region_is_one_room_despite_an_aperture() {
    let mut level = Level::from_fn([43, 22], 0.5, |x, y| x % 42 == 0 || y % 21 == 0 || x == 21 && y != 10).unwrap();
    let trace_length =
        |level: &Level| trace_path(&mut Zones::default(), level, [5.0, 1.0], [16.0, 1.0]).unwrap().path.unwrap();
    assert!(trace_length(&level) > 13.0);
    level.add_region(&create_rectangle([0.0, 0.0], [22.0, 11.0])).unwrap();
    assert_eq!(trace_length(&level), 11.0);
}

#[test]
fn hearing_uses_a_custom_propagation_model() {
    /// Attenuates by 10 dB at any distance.
    struct ConstantLoss;
    impl Propagation for ConstantLoss {
        fn trace(&mut self, _: Venue<'_>, source: Position, _: f64, receivers: &[Position]) -> Vec<(usize, Way)> {
            let trace_to = |receiver: &Position| Way { total: Bands::even(0.1), ..Way::straight(source, *receiver) };
            receivers.iter().map(trace_to).enumerate().collect()
        }
    }
    let mut fixture = HearingFixture::new();
    fixture.hearing.set_propagation(Box::new(ConstantLoss));
    assert_near(fixture.hear_sound(create_tone(1, [200.0, 0.0], 60.0, 500.0, 0.1)).unwrap().level.0, 50.0, 0.01);
}

/// Returns, for each receiver, the results of the wave model with a mesh of `spacing` metres and of the paths model.
fn trace_wave_and_paths(level: &Level, spacing: f64, source: Position, receivers: &[Position]) -> Vec<(Way, Way)> {
    let wave_results = Wave::with_spacing(spacing).trace(level.into(), source, 500.0, receivers);
    let paths_results = Paths::default().trace(level.into(), source, 500.0, receivers);
    wave_results.into_iter().zip(paths_results).map(|((_, wave), (_, paths))| (wave, paths)).collect()
}

/// Returns the median absolute difference in dB between the two results of each pair, in the lowest band.
fn compute_median_level_error(results: &[(Way, Way)]) -> f64 {
    let errors = results.iter().map(|(wave, paths)| energy_to_decibels(paths.total.0[0] / wave.total.0[0]).abs());
    compute_median(errors.collect())
}

#[test]
fn paths_model_matches_the_wave_model_for_occluded_receivers() {
    let is_wall = |x: usize, y: usize| {
        [0, 63, 64].contains(&x)
            || [0, 44].contains(&y)
            || [21, 42].contains(&x) && !(6..10).contains(&((y + x) % 22))
            || y == 22 && !(8..12).contains(&(x % 21))
    };
    let level = Level::from_fn([65, 45], 0.5, is_wall).unwrap();
    let receivers: Vec<_> = (0..60)
        .map(|index| Position::new(f64::from(index % 10) * 3.1 + 2.05, f64::from(index / 10) * 3.7 + 1.85))
        .collect();
    let mut results = trace_wave_and_paths(&level, 0.042, Position::new(15.1, 5.1), &receivers);
    results.retain(|(_, paths)| paths.branches[0].via.is_some());
    assert!(results.len() > 30, "only {} receivers are occluded", results.len());
    let bearing_errors = results.iter().map(|(wave, paths)| paths.bearing.seen_facing(wave.bearing).0.abs());
    assert_near(compute_median(bearing_errors.collect()), 0.0, 3.0);
    assert_near(compute_median_level_error(&results), 0.0, 3.5);
}

#[test]
fn bass_through_several_narrow_doorways_matches_the_wave_model() {
    let level = Level::from_fn([70, 31], 0.5, |x, y| [14, 28, 42, 56].contains(&x) && y != 15).unwrap();
    let receivers = [11.0, 18.0, 25.0, 32.0].map(|x| Position::new(x, 7.75));
    for (wave, paths) in trace_wave_and_paths(&level, 0.25, Position::new(2.0, 7.75), &receivers) {
        assert_near(energy_to_decibels(paths.direct.0[0] / wave.direct.0[0]), 0.0, 4.0);
    }
}

#[test]
fn reverberant_bass_behind_several_narrow_doorways_matches_the_wave_model() {
    // From the first two sources, rays pass through two doorways.
    for (doorway_row, source_y, receiver_y) in [(15, 7.75, 7.75), (15, 7.75, 3.25), (15, 5.25, 7.75), (10, 9.25, 11.25)]
    {
        let level = Level::from_fn([70, 31], 0.5, |x, y| [14, 28, 42, 56].contains(&x) && y != doorway_row).unwrap();
        let receivers = [11.0, 18.0, 25.0, 32.0].map(|x| Position::new(x, receiver_y));
        for (wave, paths) in trace_wave_and_paths(&level, 0.25, Position::new(2.0, source_y), &receivers) {
            assert_near(energy_to_decibels(paths.total.0[0] / wave.total.0[0]), 0.0, 9.0);
        }
    }
}

#[test]
fn finished_moving_sound_no_longer_positions_its_emitter() {
    let project = TempProject::new();
    project.write_file(
        "a.toml",
        "[[listener]]
        name = 'guard'
        at = [0, 0]
        [[sound]]
        name = 'bird'
        route = [[40, 0], [400, 0]]
        level = 90
        frequency = 2000
        [[sound]]
        name = 'bird'
        time = '2s'
        at = [10, 0]
        level = 90
        frequency = 250",
    );
    let percepts = project.run_hearken("render a.toml --log -").assert_success().parse_records("percept");
    assert_near(percepts.last().unwrap()["level_db"].as_f64().unwrap(), 70.0, 0.1);
}

/// Creates an open level with one thick wall that starts at the top edge and has a semicircular end.
fn create_rounded_barrier() -> Level {
    let is_wall = |x: f64, y: f64| (x - 100.0).hypot((y - 90.0).max(0.0)) < 10.0;
    Level::from_fn([200; 2], 0.5, |x, y| is_wall(x as f64, y as f64)).unwrap()
}

#[test]
fn rasterized_curve_attenuates_at_least_as_much_as_a_maekawa_barrier() {
    for y in [44.0, 40.0, 34.0, 25.0] {
        let result = trace_path(&mut Paths::default(), &create_rounded_barrier(), [30.0, y], [70.0, y]).unwrap();
        let path_length = result.path.unwrap();
        let thin_barrier_loss = 10.0 * (3.0 + 40.0 * (path_length - 40.0) * 100.0 / 343.0).log10();
        let loss = -energy_to_decibels(result.direct.0[0]) - 20.0 * path_length.log10();
        assert!(loss > thin_barrier_loss - 1.0, "y = {y}: expected at least {thin_barrier_loss} dB, got {loss} dB");
    }
}

#[test]
fn outdoor_reflections_do_not_leak_into_a_shadow_zone() {
    let mut level = create_rounded_barrier();
    level.build(&[create_rectangle([0.0, 99.0], [100.0, 100.0])], Material::STONE).unwrap();
    let receivers: Vec<_> = (0..12)
        .map(|index| Position::new(58.0 + f64::from(index % 4) * 6.0, 26.0 + f64::from(index / 4) * 6.0))
        .collect();
    let results = trace_wave_and_paths(&level, 0.17, Position::new(40.0, 38.0), &receivers);
    assert_near(compute_median_level_error(&results), 0.0, 3.5);
}

#[test]
fn ambient_noise_masks_only_within_its_area() {
    // Each tone has its own emitter, to avoid habituation.
    let is_tone_heard = |fixture: &mut HearingFixture| {
        fixture.hear_sound(create_tone(fixture.time as u64, [5.0, 0.0], 55.0, 500.0, 0.1)).is_some()
    };
    let mut fixture = HearingFixture::new();
    let area_id = fixture.hearing.add_ambient(create_rectangle([-1.0, -1.0], [1.0, 1.0]), Decibels(70.0));
    assert!(!is_tone_heard(&mut fixture));
    fixture.listener_mut().position = Position::new(0.0, 1.5);
    assert!(is_tone_heard(&mut fixture));
    fixture.listener_mut().position = Position::ZERO;
    fixture.hearing.remove_ambient(area_id);
    assert!(is_tone_heard(&mut fixture));
    fixture.hearing.set_ambient(Decibels(70.0));
    assert!(!is_tone_heard(&mut fixture));
    assert_eq!(fixture.get_percepts(Phase::Noticed).len(), 2);
}

#[test]
fn field_gradient_matches_finite_differences_and_leads_around_a_wall() {
    let mut fixture = HearingFixture::with_listener(Listener::at(Position::splat(-50.0)), 1);
    for (emitter_id, position, level) in [(1, [10.0, 10.0], 80.0), (2, [30.0, 25.0], 74.0)] {
        fixture.emit_sound(0.0, Sound { is_noise: true, ..create_tone(emitter_id, position, level, 250.0, 1.0) });
    }
    let hearing = &mut fixture.advance_time(1.0).hearing;
    let start = Position::new(25.0, 15.0);
    let samples = hearing.field(&[start, start + 0.01 * Position::X, start + 0.01 * Position::Y]);
    let [centre, east, south] = samples[..] else { panic!("expected 3 samples, got {}", samples.len()) };
    assert_near(centre.level.0, 10.0 * (1e8 / 250.0 + 10_f64.powf(7.4) / 125.0).log10(), 0.05);
    let finite_difference = Position::new(east.level.0 - centre.level.0, south.level.0 - centre.level.0) / 0.01;
    assert!(centre.gradient.distance(finite_difference) < 0.005);

    hearing.remove_emitter(EmitterId(2));
    *hearing.level_mut() = Some(Level::from_fn([40, 40], 1.0, |x, y| x == 20 && y < 30).unwrap());
    let mut position = start;
    for _ in 0..120 {
        let step = steering::follow_gradient(&hearing.field(&[position])[0], 0.4);
        position += step;
        assert!(hearing.level().unwrap().is_open(position) || position.y > 29.5, "{position} is inside the wall");
    }
    assert!(position.distance(Position::splat(10.0)) < 1.0, "{position} is not at the source");
}

#[test]
fn scene_configures_models_heights_areas_and_bodies() {
    let scene = "[level]
        file = 'a.txt'
        cell = 1
        [[listener]]
        name = 'guard'
        at = [25.1, 4.1]
        [[sound]]
        name = 's'
        at = [5.1, 4.1]
        level = 80
        frequency = 2000\n";
    let project = TempProject::new();
    project.write_file("a.txt", format!("{}\n", ".".repeat(30)).repeat(9));
    let measure_level = |extra_toml: &str| {
        project.write_file("a.toml", format!("{scene}{extra_toml}"));
        let percepts = project.run_hearken("render a.toml --log -").assert_success().parse_records("percept");
        percepts.last().map(|percept| percept["level_db"].as_f64().unwrap())
    };
    let baseline = measure_level("").unwrap();
    for model in ["wave", "zones", "radius"] {
        assert_near(measure_level(&format!("[hearing]\npropagation = '{model}'")).unwrap(), baseline, 1.0);
    }
    assert_near(measure_level("height = 15").unwrap(), baseline - 2.0, 0.05);
    let absorbing_area = "[[area]]\ncorners = [[10, 0], [20, 9]]\nabsorption = 0.5";
    assert_near(measure_level(absorbing_area).unwrap(), baseline - 5.0, 0.01);
    assert!(measure_level("[[body]]\nat = [15, 4]\nradius = 2\nabsorption = 1").unwrap() < baseline - 10.0);
    assert_eq!(measure_level("[[area]]\ncorners = [[20, 0], [30, 0], [25, 9]]\nambient = 85"), None);

    let output = project.run_hearken("trace a.toml 1,1:4,1 --rise 4 --json").assert_success();
    let trace: serde_json::Value = serde_json::from_str(&output.stdout).unwrap();
    assert_eq!(trace["path_m"].as_f64(), Some(5.0));
    assert_eq!(trace["branches"].as_array().unwrap().len(), 1);

    for (invalid_scene, expected) in [
        ("[[area]]\ncorners = [[0, 0], [1, 1]]", "`room = true`"),
        ("[[material]]\nname = 'x'\nloss = [1, 2, 3]\nabsorption = 0.2", "octaves"),
    ] {
        project.write_file("b.toml", invalid_scene).run_hearken("check b.toml").assert_failure(expected);
    }
}

#[test]
fn pruned_search_matches_the_full_search_for_audible_receivers() {
    let mut rng = Chance::new(7);
    let is_solid_block: Vec<bool> = (0..1600).map(|_| rng.fraction() < 0.25).collect();
    let level = Level::from_fn([240; 2], 0.5, |x, y| is_solid_block[y / 6 * 40 + x / 6]).unwrap();
    let mut open_positions = std::iter::repeat_with(|| Position::new(rng.fraction(), rng.fraction()) * 120.0)
        .filter(|position| level.is_open(*position));
    let receivers: Vec<_> = open_positions.by_ref().take(400).collect();
    let mut model = Paths::default();
    let mut audible_count = 0;
    let mut pruned_count = 0;
    for (source, table) in open_positions.take(12).zip([[50.0, 50.0], [400.0, 0.1], [1.0, 900.0]].iter().cycle()) {
        let strength = Bands::from_table(table).unwrap();
        let range = f64::from(strength.sum()).sqrt();
        let pruned_results = model.trace_sound((&level).into(), source, range, &receivers, strength);
        for (index, full_result) in model.trace((&level).into(), source, range, &receivers) {
            let expected_energy = (full_result.total * strength).sum();
            let pruned_result = pruned_results.iter().find(|(pruned_index, _)| *pruned_index == index);
            pruned_count += usize::from(pruned_result.is_none());
            // The threshold is 1, but several pruned paths that are each below it can sum to slightly more.
            if expected_energy > 3.0 {
                audible_count += 1;
                let actual_energy = (pruned_result.unwrap().1.total * strength).sum();
                assert_near(energy_to_decibels(actual_energy / expected_energy), 0.0, 1.0);
            }
        }
    }
    assert!(audible_count > 200 && pruned_count > 200, "{audible_count} audible, {pruned_count} pruned");
}

#[test]
fn result_is_independent_of_other_receivers_and_earlier_queries() {
    let mut level = Level::from_fn([80; 2], 0.5, |x, y| x % 16 == 0 && y % 16 > 3 || y % 20 == 9 && x % 7 < 2).unwrap();
    let source = Position::splat(21.3);
    let mut rng = Chance::new(3);
    let mut receivers: Vec<_> = (0..60).map(|_| Position::new(rng.fraction(), rng.fraction()) * 40.0).collect();
    let mut reused_model = Paths::default();
    for round in 0..4 {
        let batch_results = reused_model.trace((&level).into(), source, 60.0, &receivers);
        for (index, receiver) in receivers.iter().enumerate() {
            let (_, single) = Paths::default().trace((&level).into(), source, 60.0, &[*receiver]).pop().unwrap();
            let (_, batched) = batch_results.iter().find(|(batch_index, _)| *batch_index == index).unwrap();
            assert_near(energy_to_decibels(batched.total.sum() / single.total.sum()), 0.0, 0.01);
            assert_near(batched.metres(), single.metres(), 1e-3);
        }
        for receiver in &mut receivers {
            receiver.x = (receiver.x + 0.2) % 40.0;
        }
        let corner = Position::new(10.0, 5.0 + 8.0 * f64::from(round));
        level.build(&[Shape::rectangle(corner, corner + 3.0)], Material::STONE).unwrap();
    }
}
