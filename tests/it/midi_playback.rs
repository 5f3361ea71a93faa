//! MIDI controllers, from files and from scripts. The fixture also checks that the audio thread does not allocate.

use std::f64::consts::{SQRT_2, TAU};

use midly::live::LiveEvent;
use midly::{Format, Header, Smf, Timing, TrackEvent, TrackEventKind};

use crate::support::EngineFixture;
use crate::support::measure::{assert_near, measure_amplitude, measure_max_step, measure_peak, slice_seconds};
use crate::support::temp_dir::TempProject;

/// The amplitude of one note of [`ORGAN_PATCH`].
const NOTE_AMPLITUDE: f64 = 0.1;
const ORGAN_PATCH: &str = "patch Organ {
    voices 8; input midi keys; output audio out;
    note = Note(keys);
    out = Sine(note.frequency) * Adsr(note.gate, attack: 5::ms, release: 5::ms) * 0.1;
}";
/// Sends program 0 to one source, and all other programs to another.
const PLAYER_MEMBERS: &str = r#"
    source first = "Organ" -> Master;
    source second = "Organ" -> Master;
    MidiFile song = "a.mid";
    Midi message;
    event Init() {
        while (song.Next()) {
            if (song.Gap() > 0::s) { next = song.Gap(); }
            song.CopyTo(message);
            if (song.Program() == 0) { first.SetKeys(message); } else { second.SetKeys(message); }
        }
    }"#;
/// Note-ons for 440 Hz on channel 1, and for 880 Hz on channel 2.
const A4_ON: &[u8] = &[0x90, 69, 100];
const A5_ON: &[u8] = &[0x91, 81, 100];
const A4_OFF: &[u8] = &[0x80, 69, 0];

/// Renders 300 ms of a file whose `events` are times in milliseconds and channel messages.
fn render_events(events: &[(u32, &[u8])]) -> [Vec<f32>; 2] {
    let mut previous_milliseconds = 0;
    let track = events.iter().map(|&(milliseconds, bytes)| {
        let Ok(LiveEvent::Midi { channel, message }) = LiveEvent::parse(bytes) else { panic!("invalid {bytes:?}") };
        let delta = milliseconds - std::mem::replace(&mut previous_milliseconds, milliseconds);
        TrackEvent { delta: delta.into(), kind: TrackEventKind::Midi { channel, message } }
    });
    let song =
        Smf { header: Header::new(Format::SingleTrack, Timing::Metrical(500.into())), tracks: vec![track.collect()] };
    let mut bytes = Vec::new();
    song.write_std(&mut bytes).unwrap();
    let project = TempProject::new();
    project.write_file("a.mid", bytes).write_file("Organ.gpo", ORGAN_PATCH);
    project.create_engine(PLAYER_MEMBERS).render_stereo(0.3)
}

/// Renders 300 ms of a script whose `Init` event runs `statements` on the source `organ`.
fn render_statements(patch: &str, statements: &str) -> [Vec<f32>; 2] {
    let source = format!(r#"soundobject Test {{ source organ = "Organ" -> Master; event Init() {{ {statements} }} }}"#);
    EngineFixture::from_source(&source, &[("Organ.gpo", patch)]).render_stereo(0.3)
}

/// Asserts the gain of the note at `frequency` in the last 100 ms.
#[track_caller]
fn assert_final_gain(samples: &[f32], frequency: f64, expected_gain: f64) {
    assert_near(measure_amplitude(slice_seconds(samples, 0.2, 0.3), frequency) / NOTE_AMPLITUDE, expected_gain, 0.01);
}

#[test]
fn volume_and_expression_scale_held_notes_of_their_channel_only() {
    for controller in [7, 11] {
        let [left, _] = render_events(&[(0, A4_ON), (0, A5_ON), (100, &[0xb0, controller, 64])]);
        assert_final_gain(&left, 440.0, (64.0_f64 / 127.0).powi(2));
        assert_final_gain(&left, 880.0, 1.0);
    }
}

#[test]
fn note_that_starts_at_volume_0_is_silent_until_volume_rises() {
    let [left, _] = render_events(&[(0, A4_ON), (0, &[0xb0, 7, 0]), (100, &[0xb0, 7, 127])]);
    assert_eq!(measure_peak(slice_seconds(&left, 0.0, 0.1)), 0.0);
    assert_final_gain(&left, 440.0, 1.0);
}

#[test]
fn pan_moves_held_notes_of_its_channel_at_equal_power() {
    let [left, right] = render_events(&[(0, &[0xb1, 10, 127]), (0, A4_ON), (0, A5_ON), (100, &[0xb0, 10, 0])]);
    for (samples, near_frequency, far_frequency) in [(left, 440.0, 880.0), (right, 880.0, 440.0)] {
        assert_final_gain(&samples, near_frequency, SQRT_2);
        assert_final_gain(&samples, far_frequency, 0.0);
    }
}

#[test]
fn controller_jumps_do_not_click() {
    // At 50 Hz the note's own slope is small, so that a discontinuity would exceed it many times.
    let max_sine_step = SQRT_2 * NOTE_AMPLITUDE * TAU * 50.0 / 48_000.0;
    for controller in [7, 10, 11, 120] {
        let [off, on] = [0, 127].map(|value| [0xb0, controller, value]);
        let events = [(0, &[0x90, 31, 100][..]), (46, &off), (87, &on), (128, &off), (129, &on)];
        for samples in render_events(&events) {
            assert!(measure_max_step(&samples) < 1.5 * max_sine_step, "controller {controller}");
        }
    }
}

#[test]
fn bend_range_scales_the_bend_of_its_channel_only() {
    let setup: [(u32, &[u8]); 3] = [(0, &[0xb0, 101, 0]), (0, &[0xb0, 100, 0]), (0, &[0xb0, 6, 12])];
    let [left, _] = render_events(&[&setup[..], &[(0, A4_ON), (0, A5_ON), (100, &[0xe0, 0, 0])]].concat());
    assert_final_gain(&left, 220.0, 1.0);
    assert_final_gain(&left, 880.0, 1.0);
}

#[test]
fn channel_mode_messages_end_notes_of_their_channel_only() {
    // The pedal holds a note through All Notes Off, and not through All Sound Off.
    for (controller, pedal, expected_gain) in
        [(120, 127, 0.0), (123, 0, 0.0), (123, 127, 1.0), (126, 0, 0.0), (122, 0, 1.0)]
    {
        let [left, _] =
            render_events(&[(0, &[0xb0, 64, pedal]), (0, A4_ON), (0, A5_ON), (100, &[0xb0, controller, 0])]);
        assert_final_gain(&left, 440.0, expected_gain);
        assert_final_gain(&left, 880.0, 1.0);
    }
}

#[test]
fn controller_reset_restores_bend_and_expression_and_lifts_the_pedal() {
    let reset: (u32, &[u8]) = (100, &[0xb0, 121, 0]);
    let [left, _] = render_events(&[(0, &[0xe0, 0, 0]), (0, &[0xb0, 11, 20]), (0, A4_ON), reset]);
    assert_final_gain(&left, 440.0, 1.0);
    let [left, _] = render_events(&[(0, &[0xb0, 64, 127]), (0, A4_ON), (50, A4_OFF), reset]);
    assert_final_gain(&left, 440.0, 0.0);
}

#[test]
fn messages_after_program_change_reach_earlier_notes() {
    let endings: [&[(u32, &[u8])]; 4] = [
        &[(100, A4_OFF)],
        &[(100, &[0xb0, 123, 0])],
        &[(100, &[0xb0, 7, 0])],
        &[(60, &[0xb0, 64, 127]), (70, A4_OFF), (100, &[0xb0, 64, 0])],
    ];
    for ending in endings {
        let [left, _] = render_events(&[&[(0, A4_ON), (50, &[0xc0, 19])], ending].concat());
        assert!(measure_peak(slice_seconds(&left, 0.09, 0.1)) > 0.09, "{ending:?}");
        assert_final_gain(&left, 440.0, 0.0);
    }
}

#[test]
fn controllers_before_program_change_apply_to_later_notes() {
    let [left, _] =
        render_events(&[(0, &[0xb0, 7, 64]), (0, &[0xb0, 64, 127]), (0, &[0xc0, 19]), (0, A4_ON), (50, A4_OFF)]);
    assert_final_gain(&left, 440.0, (64.0_f64 / 127.0).powi(2));
}

#[test]
fn script_controllers_apply_to_the_whole_source() {
    for (statements, expected_gain) in [
        ("organ.Control(7, 63.5);", 0.25),
        ("organ.Control(7, 63.5); voice.SetGain(-6.02::dB);", 0.125),
        ("voice.SetGain(-6.02::dB); organ.Control(11, 63.5);", 0.125),
        ("organ.Control(10, 0);", SQRT_2),
        ("organ.Control(11, 0); organ.Bend(3); organ.Control(121, 0);", 1.0),
        ("organ.Control(123, 0);", 0.0),
    ] {
        let statements = format!("Voice voice = organ.NoteOn(69); next = 100::ms; {statements}");
        let [left, _] = render_statements(ORGAN_PATCH, &statements);
        assert_final_gain(&left, 440.0, expected_gain);
    }
}

#[test]
fn controller_that_the_patch_reads_has_no_other_effect() {
    let patch = ORGAN_PATCH.replace("* 0.1", "* 0.1 * Controller(keys, 11, start: 1.0)");
    for (statements, expected_gain) in [("", 0.5), ("organ.Control(121, 0);", 1.0)] {
        let [left, _] = render_statements(&patch, &format!("organ.Control(11, 63.5); organ.NoteOn(69); {statements}"));
        assert_final_gain(&left, 440.0, expected_gain);
    }
}
