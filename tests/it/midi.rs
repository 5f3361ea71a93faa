//! MIDI file export, playback, and `hearken learn`.

use midly::{MetaMessage, MidiMessage, Smf, TrackEventKind};

use crate::support::get_repository_path;
use crate::support::measure::assert_near;
use crate::support::temp_dir::TempProject;

/// Creates a project whose script `a.gaf` has the sources `lute`, `bass` and `kit`, the extra `members`, and an `Init`
/// event that runs `init_body`. Exports the script's notes to `a.mid`.
fn export_midi(members: &str, init_body: &str) -> TempProject {
    let source = format!(
        r#"import "playing.gaf";
        soundobject {{
            source lute = "StringSynth" -> Master;
            source bass = "Bass" -> Master;
            source kit = "Takim" -> Master;
            {members}
            event Init() {{ {init_body} }}
        }}"#
    );
    let project = TempProject::new();
    project.write_file("playing.gaf", std::fs::read(get_repository_path("scripts/music/playing.gaf")).unwrap());
    project.write_file("a.gaf", source).run_hearken("render a.gaf --midi a.mid").assert_success();
    project
}

/// Formats the kinds of event that the export test checks. A time signature becomes a bar length in quarter notes.
fn format_event(kind: TrackEventKind<'_>) -> Option<String> {
    match kind {
        TrackEventKind::Meta(MetaMessage::Tempo(microseconds)) => Some(format!("tempo {microseconds}")),
        TrackEventKind::Meta(MetaMessage::TimeSignature(numerator, denominator_log2, ..)) => {
            Some(format!("bar {}", f32::from(numerator) * 4.0 / f32::from(1_u8 << denominator_log2)))
        }
        TrackEventKind::Midi { channel, message } => match message {
            MidiMessage::NoteOn { key, vel } => Some(format!("on {channel} {key} {vel}")),
            MidiMessage::NoteOff { key, .. } => Some(format!("off {key}")),
            MidiMessage::PitchBend { bend } => Some(format!("bend {}", bend.as_int())),
            MidiMessage::Controller { controller, value } => Some(format!("control {controller} {value}")),
            _ => None,
        },
        _ => None,
    }
}

/// Formats the events of `a.mid` with their ticks, track by track.
fn format_exported_events(project: &TempProject) -> String {
    let bytes = project.read_file("a.mid");
    let mut events = Vec::new();
    for track in Smf::parse(&bytes).unwrap().tracks {
        let mut tick = 0;
        for event in track {
            tick += event.delta.as_int();
            if let Some(text) = format_event(event.kind) {
                events.push(format!("{tick} {text}"));
            }
        }
    }
    events.join(", ")
}

/// Exports one second of a script whose `Init` event runs `init_body` on `keys`, a source of the built-in `patch`.
/// Returns the events after the tempo track. A beat is 500 ms, or 960 ticks.
fn export_source_events(patch: &str, init_body: &str) -> String {
    let project = TempProject::new();
    let source = format!(r#"soundobject {{ source keys = "{patch}" -> Master; event Init() {{ {init_body} }} }}"#);
    project.write_file("a.gaf", source).run_hearken("render a.gaf --duration 1s --midi a.mid").assert_success();
    format_exported_events(&project).trim_start_matches("0 tempo 500000, 0 bar 4, ").to_owned()
}

#[test]
fn exported_note_ends_when_it_is_stopped() {
    for (patch, length, statement) in [
        ("Pad", "0::s", "held.Stop();"),
        ("Pad", "0::s", "held.Stop(100::ms); next = 50::ms; keys.NoteOff(60);"),
        ("Pad", "0::s", "keys.StopVoices();"),
        ("Pad", "0::s", "keys.Stop();"),
        ("Bell", "0::s", "held.Stop();"),
        ("Pad", "4::s", "held.Stop();"),
        ("Pad", "4::s", "keys.NoteOff(60);"),
    ] {
        let init_body = format!("Voice held = keys.NoteOn(60, 100, {length}); next = 1::beat; {statement}");
        assert_eq!(export_source_events(patch, &init_body), "0 on 0 60 100, 960 off 60", "{patch}: {init_body}");
    }
}

#[test]
fn exported_note_without_note_off_lasts_as_long_as_it_is_held() {
    for (patch, init_body, expected) in [
        ("Pad", "keys.NoteOn(60);", "0 on 0 60 100, 1920 off 60"),
        (
            "Pad",
            "keys.NoteOn(60); next = 1::beat; keys.Control(123, 0);",
            "0 on 0 60 100, 960 off 60, 960 control 123 0",
        ),
        (
            "Lead",
            "keys.NoteOn(60); next = 1::beat; keys.NoteOn(62);",
            "0 on 0 60 100, 960 off 60, 960 on 0 62 100, 1920 off 62",
        ),
        (
            "Pad",
            "keys.SetVoiceLimit(1); keys.NoteOn(60); next = 1::beat; keys.NoteOn(62);",
            "0 on 0 60 100, 960 off 60, 960 on 0 62 100, 1920 off 62",
        ),
        (
            "Takim",
            "keys.NoteOn(42); next = 1::beat; keys.NoteOn(42); next = 100::ms; keys.NoteOff(42);",
            "0 on 9 42 100, 480 off 42, 960 on 9 42 100, 1152 off 42",
        ),
    ] {
        assert_eq!(export_source_events(patch, init_body), expected, "{patch}: {init_body}");
    }
}

#[test]
fn export_keeps_the_order_of_simultaneous_note_off_and_pedal() {
    let actual = export_source_events("Pad", "keys.NoteOn(60); next = 1::beat; keys.NoteOff(60); keys.Sustain(true);");
    assert_eq!(actual, "0 on 0 60 100, 960 off 60, 960 control 64 127");
}

#[test]
fn export_sets_a_bend_range_that_fits_the_largest_bend() {
    let script_range = "keys.Control(101, 0); keys.Control(100, 0); keys.Control(6, 24);";
    assert_eq!(
        export_source_events("Lead", &format!("keys.Bend(3); next = 1::beat; {script_range} keys.Bend(-12);")),
        "0 control 101 0, 0 control 100 0, 0 control 6 12, 0 control 38 0, 0 control 101 127, 0 control 100 127, \
        0 bend 2048, 960 control 101 0, 960 control 100 0, 960 bend -8192"
    );
}

#[test]
fn export_contains_the_scripts_tempo_time_signature_and_messages() {
    let project = export_midi(
        "",
        "SetTempo(100); SetTimeSignature(6, 8); lute.NoteOn(C4, 80, 1::beat); kit.NoteOn(36); next = 1.5::beat;
        lute.NoteOn(E4, 70); lute.Bend(1); next = 1.5::beat;
        lute.NoteOff(E4); SetTempo(50); next = 2::beat;
        lute.Sustain(true); next = 1::beat;",
    );
    assert_eq!(
        format_exported_events(&project),
        "0 tempo 600000, 0 bar 3, 2880 tempo 1200000, 0 on 9 36 100, 400 off 36, \
        0 on 0 60 80, 960 off 60, 1440 bend 4096, 1440 on 0 64 70, 2880 off 64, 4800 control 64 127"
    );
}

#[test]
fn export_with_tempo_ramp_and_swing_plays_back_at_the_original_times() {
    let project = export_midi(
        "",
        "SetTempo(60); SetTempo(170, 9::beat); SetSwing(0.3);
        for (integer i = 0; i < 24; i++) { lute.NoteOn(50 + i); next = 0.5::beat; }",
    );
    let [script_notes, midi_notes] = ["a.gaf", "a.mid"]
        .map(|name| project.run_hearken(&format!("render {name} --log -")).assert_success().parse_records("note"));
    assert_eq!(script_notes.len(), 24);
    assert_eq!(midi_notes.len(), 24);
    for (actual, expected) in midi_notes.iter().zip(&script_notes) {
        assert_eq!(actual["pitch"], expected["pitch"]);
        assert_eq!(actual["velocity"], expected["velocity"]);
        assert_near(actual["t"].as_f64().unwrap(), expected["t"].as_f64().unwrap(), 0.001);
    }

    let bytes = project.read_file("a.mid");
    project.write_file("cut.mid", &bytes[..bytes.len() - 30]);
    project.run_hearken("inspect cut.mid").assert_failure("is corrupt or truncated");
}

#[test]
fn learn_extracts_the_melody_and_writes_tables_that_scripts_load() {
    let project = export_midi(
        r#"Phrase melody = "D5:1 F#5:1/2 A5 D5:2 | G5:1 B5:1/2 D5 G5:2 | A5:1 C#5 E5:2 | D5:4";
        Phrase accompaniment = "D3+A3:4 G2+D3 A2+E3 D3+F#3";
        event Accompany() { Perform(bass, accompaniment); }"#,
        "kit.NoteOn(36); spawn Accompany; Perform(lute, melody);",
    );
    project.write_file("b.gaf", r#"soundobject { MarkovMatrix<integer> _m = "a.markov"; ProbVector _v = "a.csv"; }"#);
    let learn_transitions = |options: &str| {
        project.run_hearken(format!("learn a.mid -o a.markov --rhythm a.csv {options}").trim_end()).assert_success();
        project.run_hearken("check b.gaf").assert_success();
        let text = String::from_utf8(project.read_file("a.markov")).unwrap();
        text.lines().skip(2).collect::<Vec<_>>().join("; ")
    };
    assert_eq!(
        learn_transitions(""),
        "C#5 -> E5:1; D5 -> F#5:1 G5:2; E5 -> D5:1; F#5 -> A5:1; G5 -> A5:1 B5:1; A5 -> C#5:1 D5:1; B5 -> D5:1"
    );
    assert!(String::from_utf8(project.read_file("a.csv")).unwrap().contains("\n5/16,0.7500,0.2500\n"));
    assert_eq!(learn_transitions("--of chords --key C"), "C -> F:1; F -> G:1; G -> C:1");
    assert_eq!(learn_transitions("--track 2 --of intervals --order 2"), "-7 2 -> 2:1");
    assert!(learn_transitions("--of durations").starts_with("6 -> 6:2 24:2"));
    project.run_hearken("learn a.mid -o a.markov --channel 7").assert_failure("channel 10 of track 3");
}
