//! Recordings, their replay, and the serialization of events.

use std::path::Path;

use hearken::acoustics::{Body, Material, Shape};
use hearken::{
    Decibels, Degrees, EmitterId, Event, Happening, HearingSettings, Hearken, Listener, LoadError, News, Options,
    Output, Packets, Perspective, Position, Project, Replay, ReplayError, ReplayErrorKind, Sound, SoundLibrary, Update,
    UpdateError,
};

use crate::game::{SCRIPT, create_house};
use crate::support::measure::{assert_near, generate_sine, measure_amplitude, measure_peak, slice_seconds};
use crate::support::temp_dir::{CommandOutput, TempProject, read_left_channel};
use crate::support::{create_project, get_repository_path};

/// The script of [`run_session`]. The path is relative to the package root, which is the working directory of tests.
const SESSION_SCRIPT: &str = "tests/fixtures/version-2.gaf";
const VERSION_2_RECORDING: &str = "tests/fixtures/version-2.calls";

/// The output of a game or of its replay.
#[derive(Default)]
struct Capture {
    /// The interleaved stereo samples.
    samples: Vec<f32>,
    updates: Vec<Update>,
}

impl Capture {
    /// Advances `game` by `update_count` updates of 20 ms.
    fn advance_game(&mut self, game: &mut Hearken, update_count: usize) {
        for _ in 0..update_count {
            let update = game.update(0.02);
            assert!(update.troubles.is_empty(), "{:?}", update.troubles);
            self.samples.extend(game.audio().as_flattened());
            self.updates.push(update);
        }
    }

    /// Formats the updates for comparison. `Debug` prints floats without loss.
    fn format_updates(&self) -> String {
        format!("{:?}", self.updates)
    }
}

fn replay_recording(path: impl AsRef<Path>) -> Result<Capture, ReplayError> {
    let mut replay = Replay::open(path, &mut Project::new())?;
    let mut capture = Capture::default();
    while let Some(update) = replay.step()? {
        capture.samples.extend(replay.audio());
        capture.updates.push(update);
    }
    Ok(capture)
}

#[track_caller]
fn get_replay_error(path: impl AsRef<Path>) -> ReplayError {
    replay_recording(path).err().expect("the replay should fail")
}

/// A change that a game makes. It receives the id of the session's sound object.
type Change = fn(&mut Hearken, EmitterId);

/// The changes that version 1 of the format could not record.
const CHANGES: [(&str, Change); 7] = [
    ("start_event", |game, object| game.engine().start_event(object, "Knock", &[7.into()]).unwrap()),
    ("tune", |game, object| game.engine().tune(object, "hum.frequency", &660.0.into()).unwrap()),
    ("set_perspective", |game, object| {
        game.engine().set_perspective(object, Some(Perspective { gain: Decibels(-20.0), ..Perspective::default() }));
    }),
    ("emit", |game, _| {
        let emitter = game.engine().new_emitter();
        let sound = Sound::new(emitter, Position::new(15.0, 3.0), Packets::of_tone(2000.0, 0.1), Decibels(95.0));
        game.hearing().emit(0.3, sound).unwrap();
    }),
    ("listener", |game, _| {
        let listener = game.hearing().add_listener(Listener::at(Position::new(5.0, 7.0)));
        game.hearing().listener(listener).unwrap().position = Position::new(13.0, 7.0);
    }),
    ("bodies_mut", |game, _| game.hearing().bodies_mut().push(Body::person(Position::new(3.5, 5.0)))),
    ("level_mut", |game, _| {
        let doorway = Shape::rectangle(Position::new(8.0, 4.0), Position::new(10.0, 6.0));
        game.hearing().level_mut().as_mut().unwrap().build(&[doorway], Material::WOOD).unwrap();
    }),
];

/// Runs a game for 1.2 s, and applies `changes` at 0.2 s. A hum plays for the player, and at 0.4 s a listener hears a
/// tone from the adjacent room. An empty sound library keeps the recording small.
fn run_session(recording_path: Option<&Path>, changes: &[(&str, Change)]) -> Capture {
    let mut game = Hearken::new(Options {
        output: Output::Stepped,
        known: Some(SoundLibrary::new().into()),
        recording: recording_path.map(Path::to_owned),
        ..Options::default()
    })
    .unwrap();
    let compiled = game.load(SESSION_SCRIPT).unwrap();
    let object = game.engine().create(&compiled.scripts[0]).unwrap();
    game.set_level(Some(create_house()));
    game.add_listener(Listener::at(Position::new(3.0, 5.0)), None).unwrap();

    let mut capture = Capture::default();
    capture.advance_game(&mut game, 10);
    for (_, change) in changes {
        change(&mut game, object.id());
    }
    capture.advance_game(&mut game, 10);
    let emitter = game.engine().new_emitter();
    game.emit(Sound::new(emitter, Position::new(15.0, 5.0), Packets::of_tone(900.0, 0.2), Decibels(95.0)));
    capture.advance_game(&mut game, 40);
    capture
}

#[test]
fn replay_reproduces_each_direct_change_to_engine_and_hearing() {
    let directory = TempProject::new();
    let path = directory.get_path("a.calls");
    let baseline = run_session(None, &[]);
    for (name, change) in CHANGES {
        let recorded = run_session(Some(&path), &[(name, change)]);
        let has_effect = recorded.samples != baseline.samples || recorded.format_updates() != baseline.format_updates();
        assert!(has_effect, "`{name}` changed nothing, so its replay would prove nothing");

        let replayed = replay_recording(&path).unwrap();
        assert_eq!(replayed.format_updates(), recorded.format_updates(), "{name}");
        // A replay ends at the last update, so it lacks the 20 ms that the game rendered after that.
        assert!(replayed.samples == recorded.samples[..recorded.samples.len() - 2 * 960], "{name}");
    }
}

#[test]
fn replay_reproduces_audio_and_percepts_of_stepped_and_host_output() {
    for output in [Output::Stepped, Output::Host] {
        let directory = TempProject::new();
        let path = directory.get_path("bug.calls");
        let mut game = Hearken::new(Options { output, recording: Some(path.clone()), ..Options::default() }).unwrap();
        let compiled = game.load(directory.write_file("a.gaf", SCRIPT).get_path("a.gaf")).unwrap();
        let mut renderer = game.take_renderer();
        let car = game.engine().create(&compiled.scripts[1]).unwrap();
        game.set_level(Some(create_house()));
        game.add_listener(Listener::at(Position::new(3.0, 3.0)), None).unwrap();
        game.set_player([5.0, 5.0], Degrees(0.0));

        let mut left = Vec::new();
        let mut news = String::new();
        for index in 0..120 {
            game.place(&car, [16.0 - 0.1 * f64::from(index), 5.0]);
            car.set(car.script().variable("rpm").unwrap(), 900.0 + 20.0 * f64::from(index));
            if index == 30 {
                game.play_at(&compiled.scripts[0], [3.0, 7.0]).unwrap();
                game.engine().set_volume("Master", 0.7).unwrap();
            }
            news += &format!("{:?}", game.update(0.01 + 0.003 * f64::from(index % 5)).news);
            left.extend(game.audio().iter().map(|frame| frame[0]));
            if let Some(renderer) = &mut renderer {
                let mut frames = vec![[0.0; 2]; 441 * (index as usize % 4)];
                renderer.render(&mut frames);
                left.extend(frames.iter().map(|frame| frame[0]));
            }
        }
        drop(game);
        assert!(news.contains("impact") && measure_peak(&left) > 0.01);

        let updates = replay_recording(&path).unwrap().updates;
        assert!(updates.iter().map(|update| format!("{:?}", update.news)).collect::<String>() == news);
        let output = directory.run_hearken("replay bug.calls -o out.wav --log -").assert_success();
        assert!(!output.parse_records("percept").is_empty());
        let replayed = read_left_channel(&directory.get_path("out.wav"));
        assert!(replayed.len() > left.len() - 2000);
        assert_eq!(replayed.iter().zip(&left).position(|(actual, expected)| actual != expected), None);

        directory.write_file("a.gaf", SCRIPT.replace("30::ms", "40::ms"));
        directory.run_hearken("replay bug.calls").assert_failure("a.gaf, or a file that it imports, has changed");
        let error = get_replay_error(&path);
        assert!(
            matches!(&error.kind, ReplayErrorKind::ScriptChanged { origin } if origin.ends_with("a.gaf")),
            "{error}"
        );

        std::fs::remove_file(directory.get_path("a.gaf")).unwrap();
        let error = get_replay_error(&path);
        assert!(
            matches!(&error.kind, ReplayErrorKind::Load(cause) if matches!(**cause, LoadError::Read { .. })),
            "{error}"
        );
    }
}

/// Asserts that the recording at `path` replays as `recorded`, apart from the audio after the last update.
#[track_caller]
fn assert_replay_matches(path: &Path, recorded: &Capture) {
    let replayed = replay_recording(path).unwrap();
    assert_eq!(replayed.format_updates(), recorded.format_updates());
    assert!(measure_peak(&replayed.samples) > 0.01);
    assert!(replayed.samples == recorded.samples[..recorded.samples.len() - 2 * 960]);
}

fn create_recording_game(path: &Path) -> Hearken {
    Hearken::new(Options { output: Output::Stepped, recording: Some(path.to_owned()), ..Options::default() }).unwrap()
}

#[test]
fn recording_of_script_or_bank_survives_edited_comment() {
    let directory = TempProject::new();
    let path = directory.get_path("a.calls");
    let save_script = |comment: &str, pitch: u32| {
        let members = format!(r#"source bell = "Bell" -> Master; {comment} event Init() {{ bell.NoteOn({pitch}); }}"#);
        directory.write_file("a.gaf", format!("soundobject {{ {members} }}"));
        directory.run_hearken("pack a.gaf -o a.bank").assert_success();
    };
    for name in ["a.gaf", "a.bank"] {
        save_script("", 60);
        let mut game = create_recording_game(&path);
        let file = game.load(directory.get_path(name)).unwrap();
        let _object = game.engine().create(&file.scripts[0]).unwrap();
        let mut recorded = Capture::default();
        recorded.advance_game(&mut game, 5);

        save_script("\n// A comment on a line of its own.\n", 60);
        assert_replay_matches(&path, &recorded);
        save_script("", 61);
        assert!(matches!(get_replay_error(&path).kind, ReplayErrorKind::ScriptChanged { .. }), "{name}");
    }
}

#[test]
fn recording_replays_across_reloads_of_script_patch_and_audio() {
    let directory = TempProject::new();
    let path = directory.get_path("a.calls");
    let save_version = |version: u32| {
        let hertz = 200.0 * f64::from(version + 1);
        let added_members = ["", "event Added() {}", "event Added() {} shared float extra = 0.0;"][version as usize];
        directory.write_wav("loop.wav", 8000, &generate_sine(hertz, 0.2 / f64::from(version + 1), 8000));
        directory
            .write_file("hum.gpo", format!("patch Hum {{ output audio out; out = Sine({hertz:?} * 1.5) * 0.1; }}"));
        let script = format!(
            r#"soundobject Edited {{
                source tape = "loop.wav" -> Master; source hum = "hum" -> Master; source bell = "Bell" -> Master;
                {added_members} shared float level = 0.0;
                event Init() {{ tape.SetLoop(true); tape.Trigger(gain: -2{version}::dB); }}
                event Show() {{ Print({version}, level); bell.NoteOn(72, 40); }}
            }}
            soundobject Unchanged {{ source bell = "Bell" -> Master; event Init() {{ bell.NoteOn(60, 40); }} }}"#
        );
        directory.write_file("a.gaf", script).get_path("a.gaf")
    };
    let mut game = create_recording_game(&path);
    let file = game.load(save_version(0)).unwrap();
    let script = &file.scripts[0];
    let mut objects = vec![game.engine().create(script).unwrap()];
    let _unchanged = game.engine().create(&file.scripts[1]).unwrap();
    let mut recorded = Capture::default();
    for version in 1..=2 {
        recorded.advance_game(&mut game, 6);
        let new = Project::new().compile(save_version(version)).unwrap();
        game.engine().reload(script, &new.scripts[0]).unwrap();
        // The handles have the indices of the first version, even for an object that is created after the reload.
        objects.push(game.engine().create(script).unwrap());
        for object in &objects {
            object.set(script.variable("level").unwrap(), 0.5);
            object.start(script.event("Show").unwrap(), &[]);
        }
    }
    recorded.advance_game(&mut game, 6);
    assert_eq!(recorded.format_updates().matches("2 0.5").count(), 3);
    assert_replay_matches(&path, &recorded);
}

#[test]
fn stop_all_replays() {
    let directory = TempProject::new();
    let path = directory.get_path("a.calls");
    let changes: [(&str, Change); 3] = [
        ("object", |game, object| game.engine().stop_all_on_object(object, 0.05).unwrap()),
        ("clock", |game, _| game.engine().stop_all_on_clock(hearken::Clock::World, 0.05).unwrap()),
        ("bus", |game, _| game.engine().stop_all_on_bus("Master", 0.05).unwrap()),
    ];
    for change in changes {
        let recorded = run_session(Some(&path), &[change]);
        assert_eq!(measure_peak(&recorded.samples[48_000..]), 0.0, "{}", change.0);
        assert_replay_matches(&path, &recorded);
    }
}

#[test]
fn replay_stops_with_error_at_add_filter() {
    let directory = TempProject::new();
    let path = directory.get_path("a.calls");
    run_session(Some(&path), &[("add_filter", |game, _| game.hearing().add_filter(|_, salience| salience / 2.0))]);
    let error = get_replay_error(&path);
    assert!(matches!(error.kind, ReplayErrorKind::Rejected(_)), "{error}");
    assert_eq!(error.update_count, Some(10));
    assert!(error.to_string().contains("`Hearing::add_filter`"), "{error}");
}

#[test]
fn invalid_recordings_are_rejected_with_typed_errors() {
    let directory = TempProject::new();
    let error = get_replay_error(directory.get_path("missing.calls"));
    assert!(
        matches!(&error.kind, ReplayErrorKind::Io(cause) if cause.kind() == std::io::ErrorKind::NotFound),
        "{error}"
    );

    directory.write_file("a.gaf", SCRIPT).run_hearken("replay a.gaf").assert_failure("not a recording");
    let error = get_replay_error(directory.get_path("a.gaf"));
    assert!(matches!(error.kind, ReplayErrorKind::NotARecording), "{error}");
    assert_eq!((error.path, error.update_count), (directory.get_path("a.gaf"), None));

    let error = get_replay_error(directory.write_file("a.calls", b"HEARKENR\x02\0\0\0text").get_path("a.calls"));
    assert!(matches!(error.kind, ReplayErrorKind::InvalidHeader), "{error}");
}

#[test]
fn later_version_is_rejected_by_name() {
    let directory = TempProject::new();
    directory.write_file("future.calls", b"HEARKENR\x03\0\0\0");
    let error = get_replay_error(directory.get_path("future.calls"));
    assert!(matches!(&error.kind, ReplayErrorKind::Version(version) if version.found == "3"), "{error}");
    directory.run_hearken("replay future.calls").assert_failure("future.calls: this is version 3");
}

/// The fixture was recorded with `version-1.bank`, whose object played at 3 m from a listener.
#[test]
fn version_1_recording_replays() {
    let directory = TempProject::new();
    for name in ["version-1.bank", "version-1.calls"] {
        directory.write_file(name, std::fs::read(get_repository_path("tests/fixtures").join(name)).unwrap());
    }
    let output = directory.run_hearken("replay version-1.calls --log -").assert_success();
    assert_eq!(output.parse_records("print")[0]["text"], "42");
    assert!(!output.parse_records("percept").is_empty());
}

/// The fixture is a session with all of [`CHANGES`]. Setting `HEARKEN_UPDATE_FIXTURES` records it again, which must not
/// be done once version 2 is released.
#[test]
fn version_2_recording_replays() {
    if std::env::var_os("HEARKEN_UPDATE_FIXTURES").is_some() {
        run_session(Some(Path::new(VERSION_2_RECORDING)), &CHANGES);
    }
    assert!(std::fs::read(VERSION_2_RECORDING).unwrap().starts_with(b"HEARKENR\x02\0\0\0"));
    let Capture { samples, updates } = replay_recording(VERSION_2_RECORDING).unwrap();
    assert_eq!(updates.len(), 60);
    assert!(updates.iter().all(|update| update.troubles.is_empty()));

    let mut reports = updates.iter().flat_map(|update| &update.reports);
    assert!(reports.any(|report| report.what == Happening::Print("42".to_owned())));

    // `tune` moves the hum from 440 to 660 Hz, and `set_perspective` lowers it by 20 dB.
    let left: Vec<f32> = samples.into_iter().step_by(2).collect();
    let initial_amplitude = measure_amplitude(slice_seconds(&left, 0.05, 0.15), 440.0);
    let final_amplitude = measure_amplitude(slice_seconds(&left, 0.8, 1.1), 660.0);
    assert_near(final_amplitude / initial_amplitude, 0.1, 0.001);

    // One of the two tones is emitted through `Hearken::hearing`.
    let news = updates.iter().flat_map(|update| &update.news);
    assert_eq!(news.filter(|news| matches!(news, News::Emission(_))).count(), 2);

    // Only the listener that is added and moved through `Hearken::hearing` is in the tones' room. It is less than 5 m
    // from them, so the direct sound is at least 95 - 20 log10(5) = 81 dB.
    assert!(updates.iter().flat_map(Update::percepts).any(|percept| percept.level.0 > 75.0));
}

/// The fixture has a hot reload of an embedded script, whose hum moves from 440 to 660 Hz at 0.2 s and stops at 0.4 s.
#[test]
fn version_2_recording_with_reload_replays() {
    let path = Path::new("tests/fixtures/version-2-reload.calls");
    if std::env::var_os("HEARKEN_UPDATE_FIXTURES").is_some() {
        let [old, new] = [440, 660].map(|hertz| {
            let members = format!(r#"source hum = "sine.gpo" -> Master; event Init() {{ hum.SetHertz({hertz}); }}"#);
            create_project(&[("a.gaf", &format!("soundobject {{ {members} }}"))]).compile("a.gaf").unwrap()
        });
        let mut game = create_recording_game(path);
        let object = game.engine().create(&old.scripts[0]).unwrap();
        Capture::default().advance_game(&mut game, 10);
        game.engine().reload(&old.scripts[0], &new.scripts[0]).unwrap();
        Capture::default().advance_game(&mut game, 10);
        game.engine().stop_all_on_object(&object, 0.0).unwrap();
        Capture::default().advance_game(&mut game, 10);
    }
    let left: Vec<f32> = replay_recording(path).unwrap().samples.into_iter().step_by(2).collect();
    let amplitude = measure_amplitude(slice_seconds(&left, 0.05, 0.15), 440.0);
    assert!(amplitude > 0.1);
    assert_near(measure_amplitude(slice_seconds(&left, 0.29, 0.39), 660.0), amplitude, 0.001);
    assert_eq!(measure_peak(slice_seconds(&left, 0.45, 0.55)), 0.0);
}

/// Returns the time and category of each percept in a log. Names are omitted, since a recording has only ids.
fn get_percept_categories(output: &CommandOutput) -> Vec<String> {
    output.parse_records("percept").iter().map(|percept| format!("{} {}", percept["t"], percept["category"])).collect()
}

/// Renders and records `scene` for `seconds`, and asserts that its replay matches. Returns the left channel.
fn assert_scene_replays(directory: &TempProject, scene: &str, seconds: usize) -> Vec<f32> {
    let arguments = format!("render {scene} --duration {seconds}s -o rendered.wav --log - --record scene.calls");
    let rendered = directory.run_hearken(&arguments).assert_success();
    let replayed = directory.run_hearken("replay scene.calls -o replayed.wav --log -").assert_success();
    let categories = get_percept_categories(&rendered);
    assert!(!categories.is_empty());
    assert_eq!(get_percept_categories(&replayed), categories);

    let [rendered_samples, replayed_samples] = ["rendered.wav", "replayed.wav"].map(|name| {
        let reader = hound::WavReader::open(directory.get_path(name)).unwrap();
        reader.into_samples().map(Result::unwrap).collect::<Vec<f32>>()
    });
    assert!(measure_peak(&rendered_samples) > 0.01);
    assert_eq!((rendered_samples.len(), replayed_samples.len()), (2 * 48_000 * seconds, 2 * 48_000 * seconds));
    assert_eq!(replayed_samples.iter().zip(&rendered_samples).position(|(actual, expected)| actual != expected), None);
    rendered_samples.into_iter().step_by(2).collect()
}

#[test]
fn recorded_scene_replays_with_same_samples_and_percepts() {
    let directory = TempProject::new();
    for entry in std::fs::read_dir(get_repository_path("scenes/keep")).unwrap() {
        let entry = entry.unwrap();
        std::fs::copy(entry.path(), directory.get_path("").join(entry.file_name())).unwrap();
    }
    assert_scene_replays(&directory, "scene.toml", 4);
}

/// One audio file plays once, and later as a looping noise.
const FILE_SCENE: &str = r#"
player = { at = [0, 1] }
listener = [{ name = "guard", at = [4, 0] }]
sound = [
    { name = "beep", time = "100ms", at = [1, 0], level = 85, file = "tone.wav" },
    { name = "fan", time = "1s", at = [0, 2], level = 70, file = "tone.wav", noise = true },
]"#;

fn create_file_scene() -> TempProject {
    let directory = TempProject::new();
    directory.write_file("scene.toml", FILE_SCENE).write_wav("tone.wav", 48_000, &generate_sine(1000.0, 0.2, 48_000));
    directory
}

#[test]
fn scene_with_one_shot_and_loop_of_the_same_file_replays() {
    let left = assert_scene_replays(&create_file_scene(), "scene.toml", 2);
    let measure_tone = |start_time: f64| measure_amplitude(slice_seconds(&left, start_time, start_time + 0.1), 1000.0);
    assert!(measure_tone(0.15) > 0.01, "the one-shot is missing");
    assert!(measure_tone(0.8) < 1e-4, "the one-shot loops");
    assert!(measure_tone(1.8) > 0.01, "the noise does not loop");
}

#[test]
fn record_option_never_overwrites_an_input() {
    let directory = create_file_scene();
    for command in ["render", "play"] {
        for name in ["scene.toml", "tone.wav"] {
            let original = directory.read_file(name);
            let output = directory.run_hearken(&format!("{command} scene.toml --duration 100ms --record {name}"));
            output.assert_failure("also uses that file");
            assert!(directory.read_file(name) == original, "{command} overwrote {name}");
        }
    }
}

#[test]
fn every_kind_of_event_survives_cbor_round_trip() {
    let script = r#"soundobject {
        source lute = "StringSynth" -> Master;
        output event Sent(integer count, float ratio, bool flag, duration time, decibels gain);
        function integer Invert(integer n) { return 1 / n; }
        event Init() {
            lute.SetLevel(95::dB); lute.NoteOn(60); lute.Bend(2);
            Print("text"); send Sent(1, 0.1, true, 2::s, -6::dB);
            next = 200::ms; lute.Stop(); Print(Invert(0));
        }
    }"#;
    let hearing = HearingSettings { explains: true, ..HearingSettings::default() };
    let mut game = Hearken::new(Options { output: Output::Stepped, hearing, ..Options::default() }).unwrap();
    let compiled = game.load_with(|project| project.embed("a.gaf", script).compile("a.gaf")).unwrap();
    game.add_listener(Listener::at(Position::new(4.0, 0.0)), None).unwrap();
    game.play_at(&compiled.scripts[0], [0.0, 0.0]).unwrap();
    game.set_player([f64::NAN, 0.0], Degrees(0.0));

    let mut kinds = std::collections::BTreeSet::new();
    for event in (0..30).flat_map(|_| game.update(0.1).into_events()) {
        let mut bytes = Vec::new();
        ciborium::into_writer(&event, &mut bytes).unwrap();
        let decoded: Event = ciborium::from_reader(&bytes[..]).unwrap();
        if let (Event::Error(error), Event::Error(UpdateError::Deserialized { message })) = (&event, &decoded) {
            assert_eq!(*message, error.to_string());
        } else {
            assert_eq!(format!("{decoded:?}"), format!("{event:?}"));
        }
        kinds.insert(get_event_kind(&event));
    }
    let expected = ["arrival", "emission", "error", "event", "fault", "gone", "keyboard", "note", "percept", "print"];
    assert_eq!(Vec::from_iter(kinds), expected);
}

fn get_event_kind(event: &Event) -> &'static str {
    match event {
        Event::Report(report) => match report.what {
            Happening::Print(_) => "print",
            Happening::Event { .. } => "event",
            Happening::Note { .. } => "note",
            Happening::Keyboard { .. } => "keyboard",
            Happening::Fault { .. } => "fault",
            Happening::Gone => "gone",
        },
        Event::News(News::Emission(_)) => "emission",
        Event::News(News::Percept(_)) => "percept",
        Event::News(News::Arrival(_)) => "arrival",
        Event::Error(_) => "error",
        _ => panic!("unknown kind of event: {event:?}"),
    }
}
