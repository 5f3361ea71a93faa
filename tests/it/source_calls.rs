//! Calls on sources: triggers after `Stop`, arrays of sources, and the patterns that name their files.

use hearken::{EngineSettings, Perspective, Project};

use crate::support::measure::{
    assert_near, gain_to_decibels, generate_sine, measure_amplitude, measure_max_step, measure_peak, slice_seconds,
};
use crate::support::temp_dir::TempProject;
use crate::support::{EngineFixture, get_repository_path};

const LAYER_FREQUENCIES: [f64; 2] = [500.0, 2000.0];
const LAYERS: &str = r#"source layers[2] = "layer_{}.wav" -> Master;"#;

/// Writes one second of each layer, with the amplitudes 0.4 and 0.1.
fn create_layer_directory() -> TempProject {
    let directory = TempProject::new();
    for (index, amplitude) in [0.4, 0.1].into_iter().enumerate() {
        let sine = generate_sine(LAYER_FREQUENCIES[index], 1.0, 48_000);
        let scale = (amplitude / measure_peak(&sine)) as f32;
        let samples: Vec<f32> = sine.iter().map(|sample| sample * scale).collect();
        directory.write_wav(&format!("layer_{index}.wav"), 48_000, &samples);
    }
    directory
}

fn assert_layer_amplitudes(fixture: &mut EngineFixture, expected: [f64; 2]) {
    let audio = fixture.render_left(0.2);
    for (frequency, expected) in LAYER_FREQUENCIES.into_iter().zip(expected) {
        assert_near(measure_amplitude(slice_seconds(&audio, 0.1, 0.2), frequency), expected, 0.002);
    }
    assert_eq!(fixture.get_faults(), []);
}

#[test]
fn trigger_after_stop_plays_with_full_attack() {
    let directory = create_layer_directory();
    let render = |calls: &str| {
        directory
            .create_engine(&format!(r#"source s = "layer_0.wav" -> Master; event Init() {{ {calls} }}"#))
            .render_left(0.2)
    };
    let expected = render("next = 100::ms; s.Trigger();");
    for calls in [
        "s.Stop(); next = 100::ms; s.Trigger();",
        "s.Trigger(); next = 20::ms; s.Stop(30::ms); next = 80::ms; s.Trigger();",
        "s.Trigger(); next = 20::ms; s.Pause(); s.Stop(); next = 80::ms; s.NoteOn(60, 127);",
    ] {
        assert!(slice_seconds(&render(calls), 0.1, 0.2) == slice_seconds(&expected, 0.1, 0.2), "{calls}");
    }
    let paused = render("s.Stop(); s.Pause(); next = 100::ms; s.Trigger();");
    assert_eq!(measure_peak(&paused), 0.0);
}

#[test]
fn trigger_during_stop_fade_lets_old_voice_finish_without_click() {
    let directory = TempProject::new();
    directory.write_wav("level.wav", 48_000, &[0.5; 24_000]);
    let mut fixture = directory.create_engine(
        r#"source s = "level.wav" -> Master;
        event Init() { s.Trigger(); next = 50::ms; s.Stop(100::ms); next = 50::ms; s.Trigger(-200::dB); }"#,
    );
    let audio = fixture.render_left(0.2);
    let fade = slice_seconds(&audio, 0.05, 0.2);
    assert!(measure_max_step(fade) < 0.001 && fade.is_sorted_by(|earlier, later| earlier + 1e-6 >= *later));
    assert!(measure_peak(slice_seconds(&audio, 0.12, 0.13)) > 0.01);
    assert!(measure_peak(slice_seconds(&audio, 0.16, 0.2)) < 1e-6);
}

#[test]
fn stopped_channel_ignores_triggers_unless_stopped_through_source() {
    let directory = create_layer_directory();
    for (receiver, expected) in [("band", [0.0, 0.0]), ("low", [0.4, 0.0])] {
        let mut fixture = directory.create_engine(&format!(
            r#"source low = "layer_0.wav"; channel band;
            event Init() {{ band.SetSource(low); band.Play(); {receiver}.Stop(); next = 20::ms; low.Trigger(); }}"#
        ));
        assert_layer_amplitudes(&mut fixture, expected);
    }
}

#[test]
fn call_applies_to_one_element_or_to_whole_array() {
    let directory = create_layer_directory();
    for (calls, expected) in [
        ("layers[0].SetGain(-20::dB);", [0.04, 0.1]),
        ("layers[0].Stop();", [0.0, 0.1]),
        ("Mute(layers[1]);", [0.4, 0.0]),
        ("layers.SetGain(-20::dB);", [0.04, 0.01]),
        ("layers.SetGain(-20::dB); layers[1].SetGain(0::dB);", [0.04, 0.1]),
        ("layers.Stop(); layers[1].Trigger();", [0.0, 0.1]),
        ("Attenuate(layers);", [0.04, 0.01]),
    ] {
        let mut fixture = directory.create_engine(&format!(
            "{LAYERS} function Mute(source layer) {{ layer.Pause(); }}
            function Attenuate(source all[]) {{ all.SetGain(-20::dB); }}
            event Init() {{ layers.Trigger(); next = 20::ms; {calls} }}"
        ));
        assert_layer_amplitudes(&mut fixture, expected);
    }
}

#[test]
fn array_call_evaluates_operands_once_and_combines_results() {
    let mut fixture = create_layer_directory().create_engine(
        r#"source grid[2][3] = "layer_{}.wav" -> Master;
        integer call_count;
        function integer Count() { call_count += 1; return call_count; }
        event Init() {
            grid[Count()].Trigger(pitch: Count());
            Print(call_count, grid[0].IsPlaying(), grid[1].IsPlaying(), grid.IsPlaying());
            grid.StopVoices();
            wait (!grid.IsPlaying());
            Print(grid.Endings());
        }"#,
    );
    fixture.render_left(0.05);
    assert_eq!(fixture.get_prints(), ["2 false true true", "3"]);
}

#[test]
fn listeners_hear_each_element_at_its_own_level() {
    let directory = create_layer_directory();
    // The second layer is 12 dB quieter than the first.
    for (calls, expected) in [
        ("layers.SetLevel(60::dB);", [60.0, 48.0]),
        ("layers.SetLevel(60::dB); layers[1].SetGain(-6::dB);", [60.0, 48.0]),
        ("layers[0].SetLevel(40::dB); layers[1].SetLevel(80::dB);", [40.0, 80.0]),
        ("layers[0].SetLevel(40::dB);", [40.0, 58.0]),
    ] {
        let mut fixture = directory.create_engine(&format!("{LAYERS} event Init() {{ {calls} layers.Trigger(); }}"));
        let perspective = Perspective { is_overheard: true, ..Perspective::default() };
        fixture.engine.set_perspective(fixture.objects[0].id(), Some(perspective));
        let mut pressure = Vec::new();
        for _ in 0..40 {
            fixture.render_left(0.002);
            pressure.extend(fixture.engine.dry_sound().0.iter().flat_map(|block| block.pressure));
        }
        for (frequency, expected) in LAYER_FREQUENCIES.into_iter().zip(expected) {
            assert_near(gain_to_decibels(measure_amplitude(&pressure, frequency) / 2_f64.sqrt()), expected, 0.3);
        }
    }
}

#[test]
fn array_has_one_channel_unless_script_addresses_an_element() {
    let compile = |calls: &str| {
        let text = format!(
            r#"soundobject {{ source s[3] = "Bell" -> Master; filter room = "Reverb"; event Init() {{ {calls} }} }}"#
        );
        Project::new()
            .embed("a.gaf", &text)
            .compile("a.gaf")
            .map(|compiled| compiled.scripts[0].program().channels.len())
    };
    assert_eq!(compile("s.AddFilter(room); s.SetGain(-3::dB); s[1].NoteOn(60);").unwrap(), 1);
    assert_eq!(compile("s[1].AddFilter(room);").unwrap(), 3);
    let error = compile("s.AddFilter(room); s[1].Stop();").unwrap_err();
    assert!(error.to_string().contains("each element of `s` has its own"), "{error}");
}

/// Both banks were packed from a script that triggers the two layers, and then calls `layers[0].SetGain(-20::dB)`.
#[test]
fn call_on_element_applies_to_whole_array_only_in_version_1_bank() {
    for (name, expected) in [("version-1-array.bank", [0.04, 0.01]), ("version-2.bank", [0.04, 0.1])] {
        let bank = Project::new().load_bank(get_repository_path("tests/fixtures").join(name)).unwrap();
        assert_layer_amplitudes(&mut EngineFixture::from_compiled(&bank, EngineSettings::default()), expected);
    }
}

#[test]
fn placeholders_take_successive_indices_in_any_case() {
    let directory = TempProject::new();
    for (index, name) in ["wood/wood_sneak", "wood/wood_RUN", "stone/stone_sneak", "stone/stone_run"].iter().enumerate()
    {
        directory.write_wav(&format!("steps/{name}.wav"), 48_000, &[0.1 * (index + 1) as f32; 480]);
    }
    for pattern in ["steps/{}/{}_{}.wav", r"Steps\{}\{}_{}*.wav"] {
        let mut fixture = directory.create_engine(&format!(
            r#"enum Floor {{ Wood, Stone }} enum Gait {{ Sneak, Run }} source s[Floor][Gait] = "{pattern}" -> Master;
            event Init() {{ for (integer i = 0; i < 4; i++) {{ s[i / 2][i % 2].Trigger(); next = 10::ms; }} }}"#
        ));
        let levels: Vec<f32> = fixture.render_left(0.04).chunks(480).map(|take| (10.0 * take[240]).round()).collect();
        assert_eq!(levels, [1.0, 2.0, 3.0, 4.0], "{pattern}");
    }
}

#[test]
fn takes_in_order_play_by_number() {
    let directory = TempProject::new();
    for take in 1..=12_u8 {
        directory.write_wav(&format!("take_{take}.wav"), 48_000, &[f32::from(take) / 20.0; 480]);
    }
    let mut fixture = directory.create_engine(
        r#"source s = "take_*.wav" -> Master;
        event Init() { s.SetInOrder(true); while (true) { s.Trigger(); next = 10::ms; } }"#,
    );
    let order: Vec<u8> = fixture.render_left(0.12).chunks(480).map(|take| (20.0 * take[240]).round() as u8).collect();
    assert_eq!(order, Vec::from_iter(1..=12));
}
