//! Stopping every sound of an object, a clock or a bus, and freeing unloaded audio.

use hearken::{Clock, EngineError, Happening, Hearken, Options, Output};

use crate::support::measure::{generate_sine, measure_amplitude, measure_peak};
use crate::support::temp_dir::TempProject;
use crate::support::{EngineFixture, get_live_bytes};

const SCRIPT: &str = r#"
    bus Sfx; bus Steps -> Sfx; bus Score;
    soundobject Walker {
        source step = "step.wav" -> Steps;
        source hum = "Pad" -> Steps;
        filter room = "Reverb";
        event Init() { step.AddFilter(room); hum.NoteOn(60); while (true) { step.Trigger(); next = 100::ms; } }
        on ended(step) { Print("ended"); }
        event Stamp() { step.Trigger(); }
        event Release() { step.Trigger(); next = 1::s; }
    }
    soundobject Theme {
        clock Music;
        source tone = "tone.gpo" -> Score;
        event Resume() { tone.Play(); }
    }"#;

fn create_playing_fixture() -> EngineFixture {
    let directory = TempProject::new();
    directory.write_wav("step.wav", 8000, &generate_sine(300.0, 0.5, 8000)).write_file("a.gaf", SCRIPT);
    directory.write_file("tone.gpo", "patch Tone { output audio out; out = Sine(1000.0) * 0.1; }");
    let mut fixture = EngineFixture::from_path(directory.get_path("a.gaf"));
    fixture.render_left(0.15);
    fixture
}

/// Asserts that the next 100 ms have the theme's tone and nothing else.
#[track_caller]
fn assert_only_theme_plays(fixture: &mut EngineFixture) {
    let samples = fixture.render_left(0.1);
    let amplitude = measure_amplitude(&samples, 1000.0);
    assert!(amplitude > 0.05 && measure_peak(&samples) < 1.001 * amplitude, "{}", measure_peak(&samples));
    assert_eq!(fixture.engine.voice_count(), 1);
}

#[test]
fn stopped_sounds_of_paused_world_do_not_resume() {
    let mut fixture = create_playing_fixture();
    fixture.engine.set_clock_speed(Clock::World, 0.0).unwrap();
    fixture.render_left(0.05);
    let walker = fixture.objects.remove(0).id();
    fixture.engine.stop_all_on_clock(Clock::World, 1.0).unwrap();
    fixture.engine.set_clock_speed(Clock::World, 1.0).unwrap();
    assert_only_theme_plays(&mut fixture);
    assert!(fixture.reports.iter().any(|report| report.object == walker && report.what == Happening::Gone));
}

#[test]
fn stop_all_on_bus_includes_descendants_and_later_events_play() {
    let mut fixture = create_playing_fixture();
    fixture.engine.stop_all_on_bus("Sfx", 0.1).unwrap();
    assert!(measure_amplitude(&fixture.render_left(0.02), 300.0) > 0.02, "the fade must not be instant");
    fixture.render_left(0.15);
    assert_only_theme_plays(&mut fixture);
    assert_eq!(fixture.get_prints(), [""; 0]);

    fixture.start_event("Stamp", &[]);
    assert!(measure_amplitude(&fixture.render_left(0.1), 300.0) > 0.02);
}

#[test]
fn stop_all_on_object_stops_continuous_patch_until_play() {
    let mut fixture = create_playing_fixture();
    for object in &fixture.objects {
        fixture.engine.stop_all_on_object(object, 0.0).unwrap();
    }
    fixture.render_left(0.05);
    assert_eq!(measure_peak(&fixture.render_left(0.1)), 0.0);
    fixture.engine.start_event(fixture.objects[1].id(), "Resume", &[]).unwrap();
    fixture.render_left(0.05);
    assert_only_theme_plays(&mut fixture);
}

#[test]
fn stop_all_rejects_invalid_arguments() {
    let mut engine = EngineFixture::new("").engine;
    assert!(matches!(engine.stop_all_on_bus("Sfx", 0.0), Err(EngineError::UnknownBus { .. })));
    assert!(matches!(engine.stop_all_on_clock(Clock::World, f64::NAN), Err(EngineError::NonFiniteArgument { .. })));
}

#[test]
fn dropped_script_and_bank_free_their_audio() {
    const AUDIO_BYTES: isize = 4 * 192_000;
    let directory = TempProject::new();
    directory.write_wav("a.wav", 48_000, &generate_sine(300.0, 4.0, 48_000));
    directory.write_file(
        "a.gaf",
        r#"soundobject { source a = "a.wav" -> Master; event Init() { a.SetLoop(true); a.Trigger(); } }"#,
    );
    directory.run_hearken("pack a.gaf -o a.bank").assert_success();
    for (name, watches) in [("a.gaf", false), ("a.gaf", true), ("a.bank", true)] {
        let recording = Some(directory.get_path("a.calls"));
        let mut game =
            Hearken::new(Options { output: Output::Stepped, watches, recording, ..Options::default() }).unwrap();
        let file = game.load(directory.get_path(name)).unwrap();
        let object = game.engine().create(&file.scripts[0]).unwrap();
        game.update(0.1);
        let loaded_bytes = get_live_bytes();
        drop((file, object));
        for _ in 0..3 {
            game.update(0.1);
        }
        let freed_bytes = loaded_bytes - get_live_bytes();
        assert!(freed_bytes > AUDIO_BYTES * 9 / 10, "{name}, watches: {watches}, freed {freed_bytes} bytes");
    }
}
