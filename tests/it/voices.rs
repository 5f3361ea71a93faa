//! Voice limits, priorities and virtual voices.

use hearken::{Decibels, EngineSettings, Perspective};

use crate::support::measure::*;
use crate::support::temp_dir::TempProject;
use crate::support::{EngineFixture, create_project};

const SINE_KEYS_PATCH: &str = "patch Pip { voices 8; input midi keys; output audio out; n = Note(keys);
    out = Sine(n.pitch * 100.0) * n.velocity * n.gate * 0.2; }";

/// Plays the notes 1 to 3 in order on `source_indices`, after the statements in `settings`, and returns those that
/// remain audible. Note 2 is the quietest. The gain is set on the note for source 0, and on the source for any other.
fn find_audible_notes(source_indices: [usize; 3], settings: &str, voices: u32) -> Vec<i32> {
    let format_note = |(note, source): (i32, usize)| {
        let gain = if note == 2 { -9 } else { 0 };
        if source == 0 {
            format!("s0.NoteOn({note}, 127).SetGain({gain}::dB); next = 20::ms;")
        } else {
            format!("s{source}.NoteOn({note}, 127).SetGain(0::dB); s{source}.SetGain({gain}::dB); next = 20::ms;")
        }
    };
    let notes: String = (1..).zip(source_indices).map(format_note).collect();
    let sources: String = (0..4).map(|source| format!("source s{source} = \"Pip\" -> Inner;")).collect();
    let text =
        format!("bus Outer; bus Inner -> Outer; soundobject {{ {sources} event Init() {{ {settings} {notes} }} }}");
    let compiled = create_project(&[("Pip.gpo", SINE_KEYS_PATCH)]).embed("a.gaf", &text).compile("a.gaf").unwrap();
    let audio =
        EngineFixture::from_compiled(&compiled, EngineSettings { voices, ..Default::default() }).render_left(0.3);
    (1..4).filter(|note| measure_amplitude(slice_seconds(&audio, 0.1, 0.3), f64::from(100 * note)) > 0.01).collect()
}

#[test]
fn voice_limits_steal_by_policy_and_priority() {
    for (policy, expected) in [("Oldest", [2, 3]), ("Quietest", [1, 3]), ("Newest", [1, 2])] {
        assert_eq!(
            find_audible_notes([0; 3], &format!("s0.SetVoiceLimit(2, {policy});"), 99),
            expected,
            "{policy} on one source"
        );
        for sources in [[0; 3], [1, 2, 3]] {
            assert_eq!(
                find_audible_notes(sources, &format!("Outer.SetVoiceLimit(2, {policy});"), 99),
                expected,
                "{policy} of {sources:?}"
            );
        }
    }
    assert_eq!(find_audible_notes([1, 2, 3], "", 2), [1, 3]);
    assert_eq!(find_audible_notes([1, 2, 3], "s2.SetPriority(1); s3.SetPriority(-1);", 2), [1, 2]);
}

#[test]
fn virtualized_loop_resumes_at_the_correct_position() {
    let directory = TempProject::new();
    directory.write_wav("a.wav", 44_100, &generate_sine(137.0, 0.37, 44_100));
    let create_loop = |middle_gain| {
        directory.create_engine(&format!(
            "source s = \"a.wav\" -> Master; event Init() {{ s.SetLoop(true); s.Trigger();
        next = 100::ms; s.SetGain({middle_gain}::dB); next = 2::s; s.SetGain(0::dB); }}"
        ))
    };
    let mut reference = create_loop(0);
    let mut virtualized = create_loop(-120);
    assert!(
        measure_peak(&reference.render_left(2.0)) > 0.4
            && measure_peak(slice_seconds(&virtualized.render_left(2.0), 0.2, 2.0)) == 0.0
    );
    assert_eq!((reference.engine.virtual_voice_count(), virtualized.engine.virtual_voice_count()), (0, 1));
    assert!(
        slice_seconds(&reference.render_left(0.5), 0.2, 0.5) == slice_seconds(&virtualized.render_left(0.5), 0.2, 0.5)
    );
}

#[test]
fn inaudible_one_shot_ends_unless_overheard_and_loop_resumes() {
    for (is_overheard, voice_count) in [(false, 1), (true, 2)] {
        let mut fixture = EngineFixture::new(
            r#"source hum = "sine" -> Master; source bell = "Bell" -> Master; event Init() { bell.NoteOn(80); }"#,
        );
        let id = fixture.objects[0].id();
        fixture
            .engine
            .set_perspective(id, Some(Perspective { gain: Decibels(-100.0), is_overheard, ..Default::default() }));
        assert_eq!((measure_peak(&fixture.render_left(0.5)), fixture.engine.voice_count()), (0.0, voice_count));
        assert_eq!(
            fixture.engine.dry_sound().0.iter().any(|block| measure_peak(&block.pressure) > 100.0),
            is_overheard
        );
        fixture.engine.set_perspective(id, Some(Perspective::default()));
        assert_near(measure_amplitude(slice_seconds(&fixture.render_left(0.3), 0.1, 0.3), 100.0), 0.5, 0.01);
    }
}
