//! The wave model, checked against acoustic theory, and the images of `hearken map`.

use hearken::acoustics::{Material, Paths, Propagation, Wave};
use hearken::{Bands, Level, Position};

use crate::support::hearing_fixture::{compute_median, energy_to_decibels, trace_path};
use crate::support::measure::assert_near;
use crate::support::temp_dir::TempProject;

#[test]
fn free_field_level_delay_and_bearing_match_theory() {
    let level = Level::from_fn([120, 120], 0.5, |_, _| false).unwrap();
    let source = [10.1; 2];
    for receiver in [[20.1, 10.1], [50.1, 10.1], [38.1, 31.1]] {
        let result = trace_path(&mut Wave::default(), &level, source, receiver).unwrap();
        let to_source = Position::from(source) - Position::from(receiver);
        assert_near(energy_to_decibels(result.direct.0[0]), -20.0 * to_source.length().log10(), 0.5);
        assert_near(result.delay * 343.0 / to_source.length(), 1.0, 0.03);
        assert!(result.bearing.direction().dot(to_source.normalize()) > 2_f64.to_radians().cos());
        assert!(result.reverberation.0[0] < 0.02 * result.direct.0[0], "the absorbing boundary reflects");
    }
}

#[test]
fn barrier_loss_matches_maekawas_curve() {
    let level = Level::from_fn([240, 240], 0.25, |x, y| x == 120 && y < 140).unwrap();
    let result = trace_path(&mut Wave::default(), &level, [15.1, 28.1], [45.1, 28.1]).unwrap();
    let path_length = result.path.unwrap();
    for band in [0, 2, 6] {
        let fresnel_number = 2.0 * (path_length - 30.0) * f64::from(Bands::centres().0[band]) / 343.0;
        let barrier_loss = -energy_to_decibels(result.direct.0[band]) - 20.0 * path_length.log10();
        assert_near(barrier_loss, 10.0 * (3.0 + 20.0 * fresnel_number).log10(), 2.5);
    }
}

#[test]
fn wave_model_matches_paths_in_a_room_and_responds_to_doors() {
    let mut level = Level::from_fn([62, 42], 0.5, |x, y| x % 61 == 0 || y % 41 == 0 || x == 30 && y < 33).unwrap();
    let door = level.add_door(Position::new(15.2, 16.0), Position::new(15.2, 21.0), Material::WOOD).unwrap();
    let source = [8.1, 6.1];
    let receiver = [23.1, 9.1];
    let mut reused_model = Wave::default();
    let open = trace_path(&mut reused_model, &level, source, receiver).unwrap();

    let occluded_receivers: Vec<_> = (0..35)
        .map(|index| Position::new(17.1 + 2.0 * f64::from(index % 7), 2.1 + 3.0 * f64::from(index / 7)))
        .collect();
    let [wave_results, paths_results] = [&mut Wave::with_spacing(0.125) as &mut dyn Propagation, &mut Paths::default()]
        .map(|model| model.trace((&level).into(), source.into(), f64::INFINITY, &occluded_receivers));
    let level_errors = wave_results
        .iter()
        .zip(&paths_results)
        .map(|((_, wave), (_, paths))| energy_to_decibels(wave.total.0[0] / paths.total.0[0]).abs());
    assert_near(compute_median(level_errors.collect()), 0.0, 3.5);

    let leaf = level.add_door(Position::new(15.2, 16.0), Position::new(15.2, 19.0), Material::WOOD).unwrap();
    level.set_door(leaf, false);
    let narrowed = trace_path(&mut reused_model, &level, source, receiver).unwrap();
    assert!(narrowed.total.0[0] < 0.7 * open.total.0[0]);
    assert_eq!(narrowed, trace_path(&mut Wave::default(), &level, source, receiver).unwrap());

    level.set_door(door, false);
    assert_eq!(trace_path(&mut reused_model, &level, source, receiver).unwrap().path, None);
}

#[test]
fn map_is_bright_near_the_source_and_dark_behind_a_wall() {
    let project = TempProject::new();
    project.write_file("a.txt", "..........##..........\n".repeat(11));
    project.write_file(
        "a.toml",
        "[level]
        file = 'a.txt'
        [[sound]]
        name = 'bang'
        at = [2, 2]
        level = 80
        frequency = 500
        [[listener]]
        name = 'guard'
        at = [9, 2]",
    );
    // Returns the red component of one pixel on the source's side of the wall and one on the listener's side.
    let sample_map = |arguments: &str| {
        project.run_hearken(arguments).assert_success();
        let (pixels, row_stride) = project.read_png("a.png");
        [200, 750].map(|x| pixels[400 * row_stride + 3 * x])
    };
    let source_map = sample_map("map a.toml -o a.png");
    assert!(source_map[0] > 200 && source_map[1] < 50, "{source_map:?}");
    let listener_map = sample_map("map a.toml -o a.png --listener guard");
    assert!(listener_map[0] < 50 && listener_map[1] > 200, "{listener_map:?}");
    // The listener would notice the sound only on its own side of the wall, which is drawn in green.
    assert_eq!(sample_map("map a.toml -o a.png --listener guard --sound bang"), [40, 120]);

    project.run_hearken("map a.toml -o a.png --listener gaurd").assert_failure("guard");
    project.run_hearken("map a.toml -o a.png --sound pop").assert_failure("nothing named `pop`");
}

#[test]
fn animated_wavefront_moves_at_the_speed_of_sound() {
    let project = TempProject::new();
    project.write_file("a.txt", format!("{}\n", ".".repeat(90)).repeat(4));
    project.write_file(
        "a.toml",
        "[level]
        file = 'a.txt'
        cell = 1
        [[sound]]
        name = 'bang'
        at = [5, 2]
        level = 80
        frequency = 500",
    );
    project.run_hearken("map a.toml -o a.png --animate").assert_success();
    let mut reader = png::Decoder::new(std::io::Cursor::new(project.read_file("a.png"))).read_info().unwrap();
    let frame_count = reader.info().animation_control.unwrap().num_frames;
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    for frame in 1..=60 {
        let row_stride = reader.next_frame(&mut pixels).unwrap().line_size;
        if frame % 20 == 0 {
            // The scale is 10 pixels per metre, and sound travels 94 m during the animation.
            let front_x = (0..900).rfind(|x| pixels[60 * row_stride + 3 * (20 + x)] > 100).unwrap_or(0);
            assert_near(front_x as f64 / 10.0, 5.0 + 94.0 * f64::from(frame) / f64::from(frame_count), 1.0);
        }
    }
}

#[test]
fn wave_result_is_independent_of_the_thread_count() {
    let level = Level::from_fn([400, 400], 0.5, |x, y| x == 210 && y % 40 > 5).unwrap();
    let [serial, parallel] = [1, 3].map(|thread_count| {
        let mut model = Wave::with_spacing(0.125).with_threads(thread_count);
        trace_path(&mut model, &level, [100.1; 2], [112.1, 95.1]).unwrap()
    });
    assert_eq!(serial, parallel);
    assert!(serial.total.sum() > 0.0);
}

#[test]
fn reflections_reach_an_occluded_receiver_230_metres_away() {
    // A corridor with a baffle every 40 m, on alternating sides.
    let is_wall = |x: usize, y: usize| [0, 79].contains(&y) || x % 80 == 40 && (y < 45) == (x % 160 == 40);
    let level = Level::from_fn([560, 80], 0.5, is_wall).unwrap();
    let [wave_level, paths_level] = [&mut Wave::default() as &mut dyn Propagation, &mut Paths::default()]
        .map(|model| energy_to_decibels(trace_path(model, &level, [5.1, 10.1], [235.1, 20.1]).unwrap().total.0[0]));
    assert_near(paths_level, wave_level, 8.0);
}
