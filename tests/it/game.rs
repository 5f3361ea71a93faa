//! The `Hearken` facade. Its recordings are tested in `recording`.

use hearken::acoustics::{Body, LevelError, Material, Shape};
use hearken::{
    CommandError, Compiled, Decibels, Degrees, Happening, Hearken, Level, Listener, LoadError, LookupError, Options,
    Output, Packets, Percept, Position, Sound, Space, Update, UpdateError,
};

use crate::support::measure::{assert_near, measure_max_step, measure_peak, measure_rms};
use crate::support::temp_dir::TempProject;

pub const SCRIPT: &str = r#"
soundobject Knock {
    source door = "Impact" -> Master;
    event Init() { door.SetLevel(100::dB); door.Trigger(); next = 600::ms; door.Trigger(); }
}
soundobject Car {
    shared float rpm = 900.0;
    source motor = "Engine" -> Master;
    event Init() { motor.SetLevel(90::dB); while (true) { motor.SetRpm(rpm + Random(0.0, 50.0)); next = 30::ms; } }
}"#;
/// Two rooms that a doorway joins.
const HOUSE: &str = "#########\n#...#...#\n#.......#\n#...#...#\n#########";

pub fn create_house() -> Level {
    Level::parse("house", HOUSE, 2.0).unwrap()
}

/// Creates a game, and loads [`SCRIPT`].
fn create_game(options: Options) -> (Hearken, Compiled) {
    let mut game = Hearken::new(options).unwrap();
    let compiled = game.load_with(|project| project.embed("a.gaf", SCRIPT).compile("a.gaf")).unwrap();
    (game, compiled)
}

fn create_stepped_options() -> Options {
    Options { output: Output::Stepped, ..Options::default() }
}

/// Advances `game` by `seconds` in updates of 20 ms that must have no errors. Returns the left channel and the updates.
fn advance_game(game: &mut Hearken, seconds: f64) -> (Vec<f32>, Vec<Update>) {
    let mut left = Vec::new();
    let mut updates = Vec::new();
    for _ in 0..(seconds * 50.0) as u32 {
        let update = game.update(0.02);
        assert!(update.troubles.is_empty(), "{:?}", update.troubles);
        left.extend(game.audio().iter().map(|frame| frame[0]));
        updates.push(update);
    }
    (left, updates)
}

fn get_final_percepts(updates: &[Update]) -> Vec<Percept> {
    updates.iter().flat_map(Update::percepts).filter(|percept| percept.is_final()).cloned().collect()
}

fn has_gone_report(updates: &[Update]) -> bool {
    updates.iter().flat_map(|update| &update.reports).any(|report| report.what == Happening::Gone)
}

/// Plays `Knock` in one room of the house, and returns the final percepts of a listener in the other.
fn collect_knock_percepts(options: Options) -> Vec<Percept> {
    let space = options.space;
    let (mut game, compiled) = create_game(options);
    game.set_level(Some(create_house()));
    let facing = Degrees(if space.is_y_up { -90.0 } else { 90.0 });
    game.add_listener(Listener { facing, ..Listener::at(space.to_game([3.0, 3.0].into())) }, None).unwrap();
    game.play_at(&compiled.scripts[0], space.to_game([15.0, 7.0].into())).unwrap();
    let (_, updates) = advance_game(&mut game, 5.0);
    assert!(has_gone_report(&updates) && !get_final_percepts(&updates).is_empty());
    get_final_percepts(&updates)
}

#[test]
fn server_and_worker_modes_give_the_same_percepts_as_stepped_mode() {
    let expected = format!("{:?}", collect_knock_percepts(create_stepped_options()));
    assert_eq!(
        format!("{:?}", collect_knock_percepts(Options { output: Output::Nowhere, ..create_stepped_options() })),
        expected
    );
    assert_eq!(
        format!("{:?}", collect_knock_percepts(Options { hears_on_worker: true, ..create_stepped_options() })),
        expected
    );
}

#[test]
fn walls_and_bodies_use_game_units() {
    fn create_screen() -> Shape {
        Shape::rectangle(Position::new(100.0, 70.0), Position::new(110.0, 130.0))
    }
    let measure_level = |edit: fn(&mut Hearken)| {
        let space = Space { units_per_metre: 10.0, ..Space::default() };
        let (mut game, compiled) = create_game(Options { space, ..create_stepped_options() });
        game.set_level(Some(Level::from_fn([40; 2], 0.5, |_, _| false).unwrap()));
        game.add_listener(Listener::at(Position::new(150.0, 100.0)), None).unwrap();
        edit(&mut game);
        game.play_at(&compiled.scripts[0], [50.0, 100.0]).unwrap();
        let (_, updates) = advance_game(&mut game, 3.0);
        get_final_percepts(&updates)[0].level.0
    };
    let unobstructed = measure_level(|_| {});
    assert!(measure_level(|game| game.set_wall(create_screen(), Some(Material::STONE))) < unobstructed - 8.0);
    assert!(measure_level(|game| game.set_bodies([Body::person(Position::new(145.0, 100.0))])) < unobstructed - 0.5);
    let after_removal = measure_level(|game| {
        game.set_wall(create_screen(), Some(Material::STONE));
        game.set_wall(create_screen(), None);
    });
    assert_eq!(after_removal, unobstructed);
}

#[test]
fn percepts_use_game_units_and_axes() {
    let space = Space { units_per_metre: 32.0, is_y_up: true, corner: Position::new(-64.0, 320.0) };
    let metres = collect_knock_percepts(create_stepped_options()).remove(0);
    let pixels = collect_knock_percepts(Options { space, ..create_stepped_options() }).remove(0);
    assert_near(pixels.azimuth.0, metres.azimuth.0, 1e-6);
    assert_near(pixels.distance, metres.distance * 32.0, 1e-6);
    let expected = Position::new(32.0 * metres.position.x - 64.0, 320.0 - 32.0 * metres.position.y);
    assert!(pixels.position.distance(expected) < 1e-6);
}

#[test]
fn dropped_object_fades_out_and_is_released() {
    let (mut game, compiled) = create_game(create_stepped_options());
    let car = game.engine().create(&compiled.scripts[1]).unwrap();
    game.place(&car, [2.0, 0.0]);
    game.add_listener(Listener::at(Position::new(8.0, 0.0)), None).unwrap();
    let (running, _) = advance_game(&mut game, 1.0);
    std::thread::spawn(move || drop(car)).join().unwrap();
    let (ending, updates) = advance_game(&mut game, 2.0);
    assert!(measure_peak(&ending[..480]) > 0.0);
    assert!(measure_max_step(&ending) <= 1.2 * measure_max_step(&running));
    assert_eq!(measure_peak(&ending[48_000..]), 0.0);
    assert!(has_gone_report(&updates) && !get_final_percepts(&updates).is_empty());
    assert_eq!((game.engine().voice_count(), game.engine().thread_count()), (0, 0));
}

#[test]
fn set_level_clears_doors_sounds_and_tracks_but_keeps_objects_playing() {
    let (mut game, compiled) = create_game(create_stepped_options());
    let _music = game.engine().create(&compiled.scripts[1]).unwrap();
    game.set_level(Some(create_house()));
    let door = game.add_door([9.0, 4.0], [9.0, 6.0], Material::WOOD).unwrap();
    let guard = game.add_listener(Listener::at(Position::new(3.0, 5.0)), None).unwrap();
    game.play_at(&compiled.scripts[0], [7.0, 5.0]).unwrap();
    let (before, _) = advance_game(&mut game, 3.0);
    let emitter = game.engine().new_emitter();
    game.emit(Sound::new(emitter, [5.0, 5.0].into(), Packets::of_tone(900.0, 3.0), Decibels(90.0)));
    assert_eq!(game.tracks(guard).len(), 1);
    game.set_level(Some(create_house()));
    let (after, updates) = advance_game(&mut game, 1.0);
    assert!(game.tracks(guard).is_empty() && updates.iter().flat_map(Update::percepts).count() == 0);
    assert!(game.hearing().level().unwrap().door(door).is_none());
    assert!(after.chunks(4800).all(|chunk| measure_rms(chunk) > 0.5 * measure_rms(&before[120_000..])));
}

#[test]
fn door_id_of_an_earlier_level_is_rejected() {
    let (mut game, _) = create_game(create_stepped_options());
    let [stale_door, door] = [(); 2].map(|()| {
        game.set_level(Some(create_house()));
        game.add_door([9.0, 4.0], [9.0, 6.0], Material::WOOD).unwrap()
    });
    game.set_door(stale_door, false);
    let errors = game.update(0.02).troubles;
    assert!(matches!(errors[..], [UpdateError::Command(CommandError::Level(LevelError::UnknownDoor))]), "{errors:?}");
    assert_eq!(game.hearing().level().unwrap().door(door), Some(1.0));
}

#[test]
fn height_applies_whether_set_before_or_after_the_position() {
    let [before, after] = [true, false].map(|is_placed_last| {
        let (mut game, compiled) = create_game(create_stepped_options());
        game.set_player([0.0, 0.0], Degrees(0.0));
        let car = game.engine().create(&compiled.scripts[1]).unwrap();
        let listener = game.add_listener(Listener::at(Position::ZERO), None).unwrap();
        if !is_placed_last {
            game.place(&car, [3.0, 0.0]);
        }
        game.set_height(&car, 20.0);
        game.place(&car, [3.0, 0.0]);
        let (audio, updates) = advance_game(&mut game, 0.4);
        let percept = updates.iter().flat_map(Update::percepts).find(|percept| percept.listener == listener).unwrap();
        (audio, percept.level.0)
    });
    assert!(before == after && after.1 < 70.0, "levels of {} and {} dB", before.1, after.1);
}

#[test]
fn rejected_calls_are_reported_as_typed_errors() {
    let (mut game, _) = create_game(create_stepped_options());
    game.set_player([f64::NAN, 0.0], Degrees(0.0));
    let errors = game.update(0.02).troubles;
    assert!(matches!(errors[..], [UpdateError::Command(CommandError::NotFinite(_))]), "{errors:?}");

    let errors = game.update(-1.0).troubles;
    assert!(matches!(errors[..], [UpdateError::InvalidDuration { seconds: -1.0 }]), "{errors:?}");

    game.set_wall(Shape::rectangle(Position::new(0.0, 0.0), Position::new(1.0, 1.0)), Some(Material::STONE));
    let errors = game.update(0.02).troubles;
    assert!(matches!(errors[..], [UpdateError::Command(CommandError::Level(LevelError::NoLevel))]), "{errors:?}");
}

#[test]
fn failed_loads_return_typed_errors() {
    let directory = TempProject::new();
    directory.write_file("invalid.gaf", "soundobject { event Init() { Prnit(1); } }");
    directory
        .write_file("quiet.gaf", "bus Sfx { SetGain(-6::dB); }")
        .write_file("loud.gaf", "bus Sfx { SetGain(6::dB); }");
    let (mut game, compiled) = create_game(create_stepped_options());

    let error = game.load(directory.get_path("missing.gaf")).unwrap_err();
    let LoadError::Read { path, source } = error else { panic!("expected `Read`, got {error:?}") };
    assert_eq!((path, source.kind()), (directory.get_path("missing.gaf"), std::io::ErrorKind::NotFound));

    let error = game.load(directory.get_path("invalid.gaf")).unwrap_err();
    assert!(matches!(&error, LoadError::Source(diagnostics) if diagnostics.errors() == 1), "{error}");

    let _mix = game.load(directory.get_path("quiet.gaf")).unwrap();
    let error = game.load(directory.get_path("loud.gaf")).unwrap_err();
    assert!(matches!(error, LoadError::Mix(_)) && error.to_string().contains("`Sfx`"), "{error}");

    let error = compiled.script("Truck").unwrap_err();
    assert!(matches!(&error, LookupError::ObjectNotFound { object_name, .. } if object_name == "Truck"), "{error}");
}
