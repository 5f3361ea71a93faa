//! Stealing, virtual voices, and the work that a block does for them.

use hearken_core::decibels::Decibels;

use super::super::activity::iter_active;
use super::{MixFixture, measure_max_step, measure_peak};
use crate::test_support::EngineFixture;
use crate::{Perspective, Settings};

/// Each note is a constant of 0.01, after an attack of 10 ms.
fn format_keys_patch(polyphony: u32) -> String {
    format!("voices {polyphony}; input midi keys; out = Adsr(Note(keys).gate, 10::ms) * 0.01;")
}

fn format_script(source: &str, init_body: &str) -> String {
    format!(
        "soundobject {{ source s = \"{source}\" -> Master; event Init() {{ {init_body} }}
        function Play(integer count) {{ for (integer i = 0; i < count; i++) {{ s.NoteOn(60); }} }} }}"
    )
}

#[test]
fn stolen_voices_fade_out() {
    for (source, init_body) in [
        ("p", "Play(4); next = 60::ms; Play(4);"),
        ("p", "Play(4); next = 60::ms; Play(40);"),
        ("p", "for (integer i = 0; i < 9; i++) { Play(4); next = 11::ms; }"),
        ("p", "for (integer i = 0; i < 14; i++) { s.StopVoices(9::s); Play(1); next = 8::ms; }"),
        ("level.wav", "Play(32); next = 60::ms; Play(32);"),
    ] {
        let audio = MixFixture::new(&format_keys_patch(4), &format_script(source, init_body)).render_left(0.12);
        assert!(measure_max_step(&audio) < 0.002 && measure_peak(&audio) > 0.03, "{init_body}");
    }
}

#[test]
fn lowered_source_limit_applies_at_once() {
    for source in ["p", "level.wav"] {
        for steal in ["Oldest", "Quietest", "Newest"] {
            let script = format_script(source, &format!("Play(100); next = 60::ms; s.SetVoiceLimit(2, {steal});"));
            let mut mix = MixFixture::new(&format_keys_patch(100), &script);
            let audio = mix.render_left(0.08);
            assert!(
                (audio[audio.len() - 1] / audio[2800] * if source == "p" { 100.0 } else { 32.0 } - 2.0).abs() < 0.01
            );
            assert_eq!(mix.count_voices(), 2, "{source} with {steal}");
        }
    }
}

#[test]
fn inaudible_voices_do_not_take_lane_of_audible_note() {
    // The delay makes a lane so large that the pool has its minimum size.
    let patch = "voices 64; input midi keys; out = Delay(Adsr(Note(keys).gate, 1::ms), 60::ms) * 0.001;";
    let script = r#"soundobject Near { source s = "p" -> Master; event Init() { s.NoteOn(60); } }
        soundobject Far { source s = "p" -> Master; event Init() {
            s.SetGain(-100::dB); s.SetPriority(1); for (integer i = 0; i < 64; i++) { s.NoteOn(i); } } }"#;
    let mut mix =
        MixFixture::with_settings(patch, script, Settings { objects: 40, voices: 8, ..EngineFixture::settings() });
    mix.render_left(0.07);
    mix.add_objects(1, 33);
    assert_eq!(mix.render_left(0.004), [0.001; 192]);
    assert_eq!(mix.count_voices(), 2048);
}

#[test]
fn pool_grows_with_engine_voice_limit() {
    let patch = "voices 1100; input midi keys; out = Delay(Adsr(Note(keys).gate), 60::ms);";
    let settings = Settings { voices: 4000, ..EngineFixture::settings() };
    let mut mix = MixFixture::with_settings(patch, &format_script("p", "Play(1100);"), settings);
    mix.add_objects(0, 1);
    mix.render_left(0.001);
    assert_eq!(mix.count_voices(), 2200);
}

#[test]
fn resumed_voice_fades_in_and_new_voice_keeps_attack() {
    let script = r#"soundobject { channel c -> Master; source old = "level.wav"; source s = "p"; event Init() {
        c.AddSource(old); c.AddSource(s); c.Play(); old.Trigger(); c.SetGain(-100::dB);
        next = 4800::samples; c.SetGain(0::dB); s.Go(); } }"#;
    let patch = "voices 1; input trigger go; out = Gate(go, 1::s) * 0.5;";
    let audio = MixFixture::new(patch, script).render_left(0.12);
    assert!((audio[4800] - 0.5).abs() < 1e-3 && (audio[5700] - 0.51).abs() < 1e-6);
    assert!(measure_max_step(&audio[4800..]) < 1e-4);
}

#[test]
fn virtual_objects_are_skipped_and_resume_in_sync() {
    let script = |query: &str| {
        format!(
            "bus Sfx; soundobject {{ source s = \"ramp.wav\" -> Sfx; Voice voice;
            event Init() {{ s.SetLoop(true); voice = s.Trigger(); next = 90::ms; voice.SetPitch(1.3); {query} }} }}"
        )
    };
    let render = |script: &str| {
        let settings = Settings { voices: 2, ..EngineFixture::settings() };
        let mut mix = MixFixture::with_settings(&format_keys_patch(1), script, settings);
        mix.add_objects(0, 7);
        let mut audio = mix.render_left(0.45);
        let running_count = mix.fixture.renderer.mixer().running_objects.len();
        assert_eq!((mix.count_voices(), mix.fixture.engine.virtual_voice_count()), (8, 6));
        let far = Perspective { gain: Decibels(-100.0), ..Perspective::default() };
        mix.fixture.engine.set_perspective(mix.objects[0].id(), Some(far));
        audio.extend(mix.render_left(0.05));
        for volume in [0.0, 1.0] {
            mix.fixture.engine.set_volume("Sfx", volume).unwrap();
            audio.extend(mix.render_left(0.05));
        }
        (running_count, audio)
    };
    // An object whose script queries its audio is never parked.
    let (observed_count, expected) = render(&script("Print(s.IsPlaying());"));
    let (running_count, actual) = render(&script(""));
    assert_eq!((observed_count, running_count), (8, 2));
    assert!(measure_peak(&expected[27_000..]) > 0.1 && actual == expected);
}

#[test]
fn virtual_one_shot_ends_on_time() {
    let script = format_script("ramp.wav", "s.SetGain(-100::dB); s.Trigger(pitch: 0.25);");
    let mut mix = MixFixture::new(&format_keys_patch(1), &script);
    // The clip lasts for 90.7 ms.
    mix.render_left(0.087);
    assert_eq!(mix.count_voices(), 1);
    mix.render_left(0.007);
    assert_eq!(mix.count_voices(), 0);
}

#[test]
fn idle_channels_and_sources_are_skipped() {
    let sources: String = (0..50).map(|index| format!("source s{index} = \"ramp.wav\" -> Master;")).collect();
    let script = format!(
        "soundobject {{ {sources} event Init() {{
        s7.SetLoop(true); s7.Trigger(); s20.Trigger(); s30.SetGain(-6::dB, 10::ms); next = 50::ms; s30.Trigger(); }} }}"
    );
    let mut mix = MixFixture::new(&format_keys_patch(1), &script);
    for (seconds, expected) in [(0.005, &[7, 20, 30][..]), (0.04, &[7]), (0.01, &[7, 30]), (0.04, &[7])] {
        mix.render_left(seconds);
        let state = mix.fixture.renderer.mixer().objects.states.iter().flatten().next().unwrap();
        let channels = iter_active(&state.channels, state.first_active_channel);
        assert_eq!(Vec::from_iter(channels.map(|(index, _)| index)), expected);
        assert_eq!(iter_active(&state.sources, state.first_active_source).count(), mix.count_voices());
    }
}
