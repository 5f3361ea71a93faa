//! What plays after a hot reload matches the new text.

use hearken::Project;

use crate::support::EngineFixture;
use crate::support::measure::{assert_near, generate_sine, measure_amplitude, measure_peak};
use crate::support::temp_dir::TempProject;

const SOURCES: &str = r#"source low = "low.wav" -> Master; source high = "high.wav" -> Master;
    source pad = "Pad" -> Master; filter room = "Reverb";"#;
const LOW_HERTZ: f64 = 200.0;
const HIGH_HERTZ: f64 = 700.0;

/// An object whose script is edited while it plays.
struct EditedObject {
    directory: TempProject,
    fixture: EngineFixture,
}

impl EditedObject {
    fn new(members: &str) -> Self {
        let directory = TempProject::new();
        directory.write_wav("low.wav", 8000, &generate_sine(LOW_HERTZ, 1.0, 8000));
        directory.write_wav("high.wav", 8000, &generate_sine(HIGH_HERTZ, 1.0, 8000));
        let fixture = directory.create_engine(&format!("{SOURCES} {members}"));
        Self { directory, fixture }
    }

    fn reload_members(&mut self, members: &str) {
        self.directory.write_file("test.gaf", format!("soundobject Test {{ {SOURCES} {members} }}"));
        let new = Project::new().compile(self.directory.get_path("test.gaf")).unwrap();
        self.fixture.engine.reload(self.fixture.objects[0].script(), &new.scripts[0]).unwrap();
    }

    /// Renders `settle_seconds`, and returns the amplitudes of the tones in the next 100 ms, and then the voice count.
    fn measure_after(&mut self, settle_seconds: f64) -> [f64; 4] {
        self.fixture.render_left(settle_seconds);
        let samples = self.fixture.render_left(0.1);
        assert_eq!(self.fixture.get_faults(), []);
        let [low, octave, high] =
            [LOW_HERTZ, 2.0 * LOW_HERTZ, HIGH_HERTZ].map(|hertz| measure_amplitude(&samples, hertz));
        [low, octave, high, self.fixture.engine.voice_count() as f64]
    }
}

/// Asserts that `old` edited to `new` sounds as `new` does from the start. `event` is started first, if it is given.
#[track_caller]
fn assert_reload_matches_fresh_start(old: &str, new: &str, event: Option<&str>) {
    let [mut edited, mut fresh] = [old, new].map(EditedObject::new);
    if let Some(event) = event {
        edited.fixture.start_event(event, &[]);
        fresh.fixture.start_event(event, &[]);
    }
    edited.fixture.render_left(0.25);
    edited.reload_members(new);
    let actual = edited.measure_after(0.35);
    let expected = fresh.measure_after(0.35);
    let is_near = actual.iter().zip(expected).all(|(actual, expected)| (actual - expected).abs() < 0.003);
    assert!(is_near, "{old}\nedited to\n{new}\ngives {actual:?}, expected {expected:?}");
}

#[test]
fn edited_setup_sounds_as_fresh_start() {
    let edits = [
        ("low.Trigger();", "low.Trigger(gain: -12::dB);"),
        ("low.Trigger();", "low.Trigger(pitch: 2.0);"),
        ("low.Trigger();", "high.Trigger();"),
        ("low.Trigger();", ""),
        ("low.Trigger(gain: -9::dB);", "low.Trigger(gain: -9::dB); low.Trigger(gain: -9::dB, pitch: 2.0);"),
        ("low.SetGain(-20::dB); low.SetPitch(2.0); low.Trigger();", "low.Trigger();"),
        ("low.AddFilter(room); low.Trigger();", "low.Trigger();"),
        ("low.Trigger(); low.Pause();", "low.Trigger();"),
        ("low.Trigger();", "low.SetLoopPoints(0::ms, 100::ms); low.Trigger();"),
        ("next = 50::ms; low.Trigger();", "next = 50::ms; low.Trigger(gain: -12::dB);"),
    ];
    for ending in ["", "while (true) { next = 100::ms; }"] {
        let format_init = |body| format!("event Init() {{ low.SetLoop(true); high.SetLoop(true); {body} {ending} }}");
        for (old, new) in edits {
            assert_reload_matches_fresh_start(&format_init(old), &format_init(new), None);
        }
    }
}

#[test]
fn edited_variable_and_spawned_event_of_setup_take_effect() {
    let format_script = |gain: &str, pitch: &str, extra: &str| {
        format!(
            "decibels level = {gain}; event Init() {{ low.SetLoop(true); high.SetLoop(true); {extra}
                low.Trigger(gain: level); spawn Layer(); }}
            event Layer() {{ high.Trigger(gain: -9::dB, pitch: {pitch}); }}"
        )
    };
    let old = format_script("-9::dB", "1.0", "");
    assert_reload_matches_fresh_start(&old, &format_script("-20::dB", "1.0", ""), None);
    assert_reload_matches_fresh_start(&old, &format_script("-9::dB", "2.0", ""), None);
    assert_reload_matches_fresh_start(&old, &format_script("-9::dB", "1.0", "Print(1);"), None);
}

#[test]
fn edit_of_setup_keeps_position_and_handle_of_loop() {
    let format_script = |gain: i32| {
        format!(
            "Voice music; event Init() {{ low.SetLoop(true); music = low.Trigger(gain: {gain}::dB); }}
            on looped(low) {{ Print(1); }} event End() {{ music.Stop(); }}"
        )
    };
    let mut object = EditedObject::new(&format_script(0));
    object.fixture.render_left(0.5);
    object.reload_members(&format_script(-6));
    object.fixture.render_left(0.6);
    assert_eq!(object.fixture.get_prints(), ["1"]);
    assert_near(object.fixture.reports[0].frame.0 as f64, 48_000.0, 128.0);
    object.fixture.start_event("End", &[]);
    assert_eq!(object.measure_after(0.1)[3], 0.0);
}

#[test]
fn restarted_event_replaces_its_loops_and_its_threads() {
    let format_script = |waits: &str| {
        format!(
            "event Music() {{ low.SetLoop(true); low.Trigger(gain: -9::dB); spawn Layer(); while (true) {{ {waits} }} }}
            event Layer() {{ high.SetLoop(true); high.Trigger(gain: -9::dB); while (true) {{ next = 30::ms; }} }}
            on ended(low) {{ low.Trigger(); }}"
        )
    };
    let [old, new] = ["next = 100::ms;", "next = 50::ms; next = 50::ms;"].map(format_script);
    assert_reload_matches_fresh_start(&old, &new, Some("Music"));
}

#[test]
fn edited_note_and_removed_event_leave_no_held_voice() {
    let format_script = |pitch: u32| {
        format!("event Play() {{ pad.SetRelease(10::ms); pad.NoteOn({pitch}); next = 300::ms; pad.NoteOff({pitch}); }}")
    };
    for new in [&format_script(62), "event Other() {}"] {
        let mut object = EditedObject::new(&format_script(60));
        object.fixture.start_event("Play", &[]);
        assert_eq!(object.measure_after(0.05)[3], 1.0);
        object.reload_members(new);
        assert_eq!(object.measure_after(0.9)[3], 0.0, "{new}");
    }
}

#[test]
fn loop_continues_when_its_file_becomes_shorter_than_its_position() {
    let members = "event Init() { low.SetLoop(true); low.Trigger(); }";
    let mut object = EditedObject::new(members);
    let [expected, ..] = object.measure_after(0.4);
    object.directory.write_wav("low.wav", 8000, &generate_sine(HIGH_HERTZ, 0.1, 8000));
    object.reload_members(members);
    assert_near(object.measure_after(0.3)[2], expected, 0.003);
}

#[test]
fn queued_clip_still_waits_for_its_leader() {
    let format_script = |unused: u32| {
        format!("integer unused = {unused}; event Init() {{ high.SetLoop(true); high.TriggerAfter(low.Trigger()); }}")
    };
    let mut object = EditedObject::new(&format_script(1));
    object.fixture.render_left(0.2);
    object.reload_members(&format_script(2));
    let [low, _, high, _] = object.measure_after(0.2);
    assert!(low > 0.05 && high < 1e-3, "{low} {high}");
    let [low, _, high, _] = object.measure_after(0.6);
    assert!(low < 1e-3 && high > 0.05, "{low} {high}");
}

#[test]
fn edited_midi_file_leaves_no_held_note() {
    // One note of 48 ticks, which is 250 ms.
    let encode_song = |pitch: u8| {
        let track = [0, 0x90, pitch, 100, 48, 0x80, pitch, 0, 0, 0xff, 0x2f, 0];
        [&b"MThd\0\0\0\x06\0\0\0\x01\0\x60MTrk\0\0\0\x0c"[..], &track].concat()
    };
    let members = r#"MidiFile song = "song.mid"; Midi message; source pad = "Pad" -> Master;
        event Init() {
            pad.SetAttack(10::ms); pad.SetRelease(10::ms);
            while (song.Next()) { next = song.Gap(); song.CopyTo(message); pad.SetMidiIn(message); }
        }"#;
    let directory = TempProject::new();
    let mut fixture = directory.write_file("song.mid", encode_song(60)).create_engine(members);
    assert!(measure_peak(&fixture.render_left(0.1)) > 0.01);
    let new = Project::new().compile(directory.write_file("song.mid", encode_song(67)).get_path("test.gaf")).unwrap();
    fixture.engine.reload(fixture.objects[0].script(), &new.scripts[0]).unwrap();
    fixture.render_left(1.0);
    assert_eq!(fixture.get_faults(), []);
    assert_eq!(fixture.get_notes().last().map(|(_, pitch)| *pitch), Some(67.0));
    assert_eq!(fixture.engine.voice_count(), 0);
}
