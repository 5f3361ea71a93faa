//! Buses, snapshots, meters and clocks.

use hearken::{Clock, Decibels, EngineError, EngineSettings, Layout, LoadError, Perspective, Radiation, Steal};

use crate::support::measure::*;
use crate::support::temp_dir::{TempProject, read_left_channel};
use crate::support::{EngineFixture, create_project};

const SINE_SOURCE: &str = r#"source s = "sine" -> Sfx;"#;

/// Skips `seconds`, and returns the level of the 100 Hz sine over the next 0.1 s, in decibels relative to 0.5.
fn measure_level_after(fixture: &mut EngineFixture, seconds: f64) -> f64 {
    fixture.render_left(seconds);
    gain_to_decibels(measure_amplitude(&fixture.render_left(0.1), 100.0) / 0.5)
}

#[test]
fn gains_of_nested_buses_and_perspective_multiply() {
    let mut fixture = EngineFixture::with_declarations(
        "bus World { SetGain(-2::dB); } bus Sfx -> World { SetGain(-4::dB); }",
        SINE_SOURCE,
    );
    fixture
        .engine
        .set_perspective(fixture.objects[0].id(), Some(Perspective { gain: Decibels(-6.0), ..Default::default() }));
    assert_near(measure_level_after(&mut fixture, 0.0), -12.0, 0.01);
}

#[test]
fn mix_changes_at_a_waveform_peak_cause_no_discontinuity() {
    // The action replaces `#`, and runs at 102.5 ms, which is a peak of the 100 Hz sine.
    let template = r#"soundobject { source s = "sine" -> Sfx; source other = "sine"; channel c -> Sfx;
        event Init() { next = 102500::ms / 1000; # } }"#;
    for action in [
        "s.Stop();",
        "s.Pause(); next = 40::ms; s.Play();",
        "s.SetBus(Quiet);",
        "s.SendTo(Quiet, 0::dB);",
        "Mute.Start();",
        "Sfx.SetVolume(0);",
        "Sfx.SetVoiceLimit(0); next = 503::ms; Sfx.SetVoiceLimit(1);",
        "SetClockSpeed(World, 0);",
        "other.SetSize(0); c.SetSource(other); c.Play(); Sfx.SetVoiceLimit(1, Oldest); c.SetPriority(1);",
        "for (integer i = 0; i < 40; i++) { Sfx.SetGain(i % 2 == 0 ? -60::dB : 0::dB); next = 1::s / 60; }",
    ] {
        let declarations = "bus Sfx; bus Quiet { SetGain(-20::dB); } snapshot Mute { Sfx.SetGain(-90::dB); }";
        let audio = EngineFixture::from_source(&format!("{declarations} {}", template.replace('#', action)), &[])
            .render_left(0.8);
        let unchanged = EngineFixture::with_declarations("bus Sfx;", SINE_SOURCE).render_left(0.8);
        assert!(
            measure_max_step(&audio) < 0.011 && measure_max_difference(&audio, &unchanged) > 0.04,
            "{action}: {}",
            measure_max_step(&audio)
        );
    }
}

#[test]
fn snapshots_blend_in_decibels_independently_of_volume() {
    let mut fixture = EngineFixture::with_declarations(
        "bus Sfx; snapshot Soft { Sfx.SetGain(-20::dB); } snapshot Loud { Sfx.SetGain(4::dB); }",
        SINE_SOURCE,
    );
    fixture.engine.set_volume("Sfx", 0.5).unwrap();
    for (snapshot, amount, expected) in
        [("Soft", 0.5, -10.0), ("Soft", 1.0, -20.0), ("Loud", 0.5, -8.0), ("Soft", 0.0, 2.0), ("Loud", 0.0, 0.0)]
    {
        fixture.engine.blend_snapshot(snapshot, amount, 0.05).unwrap();
        assert_near(measure_level_after(&mut fixture, 0.1), expected - 12.04, 0.01);
    }
    let error = fixture.engine.blend_snapshot("Sfot", 1.0, 0.0).unwrap_err();
    assert!(matches!(&error, EngineError::UnknownSnapshot { name, .. } if name == "Sfot"), "{error}");
    assert!(error.to_string().contains("did you mean `Soft`?"), "{error}");
}

#[test]
fn script_blends_snapshot_and_reads_meter() {
    let members = format!(
        "{SINE_SOURCE} event Go() {{ Soft.Blend(0.5); next = 3::s; Print(Sfx.Rms() > -20::dB, Sfx.Rms() > -18::dB); }}"
    );
    let mut fixture = EngineFixture::with_declarations("bus Sfx; snapshot Soft { Sfx.SetGain(-20::dB); }", &members);
    fixture.start_event("Go", &[]);
    assert_near(measure_level_after(&mut fixture, 3.1), -10.0, 0.01);
    // A sine at half of full scale has an RMS of -9 dB, and the snapshot subtracts 10 dB.
    assert_eq!(fixture.get_prints(), ["true false"]);
}

#[test]
fn bus_effects_follow_scripts_snapshots_and_game() {
    let declarations = r#"bus Master { filter tone = "Equalizer"; tone.SetFrequency(100); tone.SetMiddle(-3::dB); }
        bus Sfx { filter tone = "Equalizer"; tone.SetFrequency(100); } snapshot Thin { Sfx.tone.SetMiddle(-12::dB); }"#;
    let mut fixture = EngineFixture::with_declarations(
        declarations,
        &format!("{SINE_SOURCE} event Go() {{ Master.tone.SetMiddle(0::dB); Thin.Start(50::ms); }}"),
    );
    assert_near(measure_level_after(&mut fixture, 0.1), -3.0, 0.05);
    fixture.start_event("Go", &[]);
    assert_near(measure_level_after(&mut fixture, 0.2), -12.0, 0.05);
    fixture.engine.set_bus_knob("Master", "tone.middle", Decibels(5.0), 0.0).unwrap();
    assert_near(measure_level_after(&mut fixture, 0.2), -7.0, 0.05);
}

#[test]
fn send_tail_outlasts_its_source_and_then_frees_its_voice() {
    let declarations = r#"bus Hall { filter echo = "Echo"; echo.SetTime(200::ms); echo.SetFeedback(0); echo.SetMix(1); }
        bus Sfx { SendTo(Hall, -20::dB); }"#;
    let mut fixture = EngineFixture::with_declarations(
        declarations,
        &format!("{SINE_SOURCE} event Init() {{ next = 100::ms; s.Stop(); }}"),
    );
    let audio = fixture.render_left(3.0);
    assert_near(measure_amplitude(slice_seconds(&audio, 0.0, 0.1), 100.0), 0.55, 0.001);
    assert_near(measure_amplitude(slice_seconds(&audio, 0.2, 0.3), 100.0), 0.05, 0.001);
    assert_eq!(fixture.engine.voice_count(), 0);
}

#[test]
fn ducking_attenuates_bus_and_releases() {
    let mut fixture = EngineFixture::with_declarations(
        "bus Sfx { DuckUnder(Speech, -9::dB, release: 200::ms); } bus Speech;",
        &format!(
            r#"{SINE_SOURCE} source line = "sine"; channel c -> Speech;
        event Say() {{ line.SetHertz(2000); line.SetSize(0.1); c.SetSource(line); c.Play();
            next = 300::ms; c.Stop(); }}"#
        ),
    );
    assert_near(measure_level_after(&mut fixture, 0.1), 0.0, 0.01);
    fixture.start_event("Say", &[]);
    assert_near(measure_level_after(&mut fixture, 0.1), -9.0, 0.01);
    assert_near(measure_level_after(&mut fixture, 0.5), 0.0, 0.01);
}

#[test]
fn meters_match_ebu_reference_levels() {
    // EBU Tech 3341: a stereo sine of 1 kHz at -23 dBFS is -23 LUFS.
    let mut fixture = EngineFixture::with_declarations(
        "bus Sfx;",
        &format!(
            "{SINE_SOURCE} event Init() {{ s.SetHertz(1000); s.SetSize(ToGain(-23::dB));
        wait (Sfx.Loudness() > -23.1::dB); Print(Round(Sfx.Peak() / 1::dB), now < 600::ms); }}"
        ),
    );
    let meter = fixture.engine.meter("Master").unwrap();
    fixture.render_left(3.0);
    for (level, expected) in
        [(meter.peak(), -23.0), (meter.rms(), -26.01), (meter.loudness(), -23.0), (meter.integrated_loudness(), -23.0)]
    {
        assert_near(level.0, expected, 0.1);
    }
    assert_eq!(fixture.get_prints(), ["-23 true"]);
}

#[test]
fn limiter_bounds_loud_mix_and_passes_quiet_mix_unchanged() {
    let directory = TempProject::new();
    let samples = generate_sine(100.0, 0.2, 48_000);
    directory.write_wav("a.wav", 48_000, &samples);
    let render_copies = |count| {
        let members = format!(
            r#"source s[{count}] = "a.wav" -> Master;
            event Init() {{ for (integer i = 0; i < {count}; i++) s[i].Trigger(); }}"#
        );
        directory.create_engine(&members).render_left(0.2)
    };
    assert!(render_copies(1) == samples);
    let loud = render_copies(100);
    assert!(
        measure_peak(&loud) <= 1.0 && measure_amplitude(&loud, 100.0) > 0.9 && measure_amplitude(&loud, 300.0) < 0.01
    );
}

#[test]
fn limiter_ceiling_is_set_by_scene_and_overridden_by_option() {
    let directory = TempProject::new();
    directory.write_wav("a.wav", 48_000, &generate_sine(100.0, 0.2, 48_000));
    directory.write_file("a.gaf", r#"soundobject { source s = "a.wav" -> Master; event Init() { s.Trigger(); } }"#);
    directory.write_file("a.toml", "ceiling = -12\n[[object]]\nname = \"a\"\nscript = \"a.gaf\"\n");
    for (option, expected) in [("", -12.5), (" --ceiling -20", -20.5)] {
        directory.run_hearken(&format!("render a.toml -o out.wav{option}")).assert_success();
        let samples = read_left_channel(&directory.get_path("out.wav"));
        assert_near(gain_to_decibels(measure_peak(slice_seconds(&samples, 0.02, 0.2))), expected, 0.05);
        assert!(gain_to_decibels(measure_peak(&samples)) <= expected + 0.501);
    }
    assert_eq!(directory.run_hearken("render a.toml --ceiling 1").exit_code, 2);
    directory.write_file("a.toml", "ceiling = 1").run_hearken("render a.toml").assert_failure("from -60 to 0");
}

#[test]
fn script_meter_includes_scene_sounds_with_no_output_file() {
    let directory = TempProject::new();
    directory.write_wav("a.wav", 48_000, &generate_sine(400.0, 0.2, 48_000));
    directory.write_file("a.gaf", "soundobject { event Init() { next = 100::ms; Print(Master.Peak() > -7::dB); } }");
    let scene = r#"duration = "0.2s"
        object = [{ name = "a", script = "a.gaf" }]
        sound = [{ name = "tone", time = "0s", at = [1, 0], level = 50, file = "a.wav" }]"#;
    let output = directory.write_file("a.toml", scene).run_hearken("render a.toml --log -").assert_success();
    assert_eq!(output.parse_records("print")[0]["text"], "true");
}

#[test]
fn world_clock_speed_does_not_affect_menu_or_music() {
    let text = r#"soundobject Car { source s = "StringSynth" -> Master; event Init() { s.NoteOn(45); } }
        soundobject Score { clock Music; source s = "StringSynth" -> Master; event Init() { s.NoteOn(88); } }
        soundobject Menu { clock Menu; source s = "StringSynth" -> Master;
            event Click() { s.NoteOn(100); next = 100::ms; s.NoteOn(100); } }"#;
    for (speed, car_frequency) in [(0.0, None), (0.75, Some(82.5))] {
        let mut fixture = EngineFixture::from_source(text, &[]);
        fixture.render_left(0.1);
        fixture.engine.set_clock_speed(Clock::World, speed).unwrap();
        // `start_event` addresses the first object, which must be `Menu`.
        fixture.objects.rotate_right(1);
        fixture.start_event("Click", &[]);
        let audio = fixture.render_left(0.6).split_off(4800);
        assert_eq!(fixture.get_notes()[2..], [(4864, 100.0), (9664, 100.0)]);
        assert!(measure_cents_error(&audio, 1318.51).abs() < 2.0 && measure_amplitude(&audio, 110.0) < 1e-3);
        assert!(car_frequency.is_none_or(|frequency| measure_amplitude(&audio, frequency) > 0.01));
    }
}

#[test]
fn interleaved_render_overwrites_every_channel() {
    let text = "soundobject { source s = \"sine\" -> Master; event Init() { s.SetPan(1); } }";
    let compiled = create_project(&[]).embed("a.gaf", text).compile("a.gaf").unwrap();
    for layout in [Layout::Stereo, Layout::Surround] {
        for channel_count in [1, 2, 6, 8] {
            let mut fixture = EngineFixture::from_compiled(&compiled, EngineSettings { layout, ..Default::default() });
            // `measure_peak` panics on any NaN that is left in the buffer.
            let mut buffer = vec![f32::NAN; 480 * channel_count];
            fixture.engine.update();
            fixture.renderer.render_interleaved(&mut buffer, channel_count);
            let is_audible = |channel: &usize| {
                let samples: Vec<f32> = buffer[*channel..].iter().step_by(channel_count).copied().collect();
                measure_peak(&samples) > 0.1
            };
            assert_eq!((0..channel_count).filter(is_audible).collect::<Vec<_>>(), [1.min(channel_count - 1)]);
        }
    }
}

#[test]
fn mix_errors_name_their_cause() {
    for (text, expected) in [
        ("bus A { SendTo(B, 0::dB); } bus B;", "declared above"),
        ("bus Hall; bus A { SendTo(Hal, 0::dB); }", "did you mean `Hall`?"),
        ("bus A { filter room = \"Reverb\"; room.SetTiem(1); }", "did you mean `SetTime`?"),
        ("bus A; snapshot S { A.room.SetTime(1); }", "no effect `room`"),
        ("bus A; snapshot S { A.SetVolume(1); }", "only gains"),
        ("bus A { SetGain(Random(0::dB, 1::dB)); }", "must be known"),
    ] {
        let error = create_project(&[]).embed("a.gaf", text).compile("a.gaf").unwrap_err();
        assert!(matches!(error, LoadError::Source(_)) && error.to_string().contains(expected), "{error}");
    }
    let other = create_project(&[]).embed("a.gaf", "bus Sfx { SetGain(1::dB); }").compile("a.gaf").unwrap();
    let error = EngineFixture::with_declarations("bus Sfx;", SINE_SOURCE).engine.load_mix(&other).unwrap_err();
    assert!(matches!(&error, EngineError::ConflictingBus { name } if name == "Sfx"), "{error}");
    assert!(error.to_string().contains("differently"), "{error}");
}

#[test]
fn stems_sum_to_mix_and_integer_formats_are_within_dither() {
    let directory = TempProject::new();
    directory.write_file(
        "a.gaf",
        r#"bus A; bus B { SetGain(-6::dB); } soundobject { source a = "Bell" -> A; source b = "Takim" -> B;
        event Init() { a.NoteOn(70); next = 77::ms; b.NoteOn(38); } }"#,
    );
    directory.run_hearken("render a.gaf --duration 300ms -o mix.wav --stems stems").assert_success();
    let [mix, stem_a, stem_b] =
        ["mix.wav", "stems/A.wav", "stems/B.wav"].map(|name| read_left_channel(&directory.get_path(name)));
    let sum: Vec<f32> = stem_a.iter().zip(&stem_b).map(|(a, b)| a + b).collect();
    assert!(measure_peak(&stem_b) > 0.05);
    assert!(measure_max_difference(&mix, &sum) < 1e-6);
    for bits in [16, 24] {
        directory.run_hearken(&format!("render a.gaf --duration 300ms -o integer.wav --bits {bits}")).assert_success();
        let reader = hound::WavReader::open(directory.get_path("integer.wav")).unwrap();
        let quantization_step = 0.5_f32.powi(bits - 1);
        let quantized: Vec<f32> =
            reader.into_samples::<i32>().step_by(2).map(|sample| sample.unwrap() as f32 * quantization_step).collect();
        assert!(measure_max_difference(&mix, &quantized) <= 1.5 * f64::from(quantization_step));
    }
}

#[test]
fn game_sets_radiation_and_voice_limit_like_a_script() {
    let render_rms = |call: &str, configure: &dyn Fn(&mut EngineFixture)| {
        let mut fixture =
            EngineFixture::with_declarations("bus Sfx;", &format!("{SINE_SOURCE} event Init() {{ {call} }}"));
        let perspective = Perspective { distance: 9.0, ..Perspective::default() };
        fixture.engine.set_perspective(fixture.objects[0].id(), Some(perspective));
        configure(&mut fixture);
        measure_rms(&fixture.render_left(0.3)[9600..])
    };
    let unattenuated = render_rms("", &|_| ());
    let radiation = Radiation { far: 10.0, ..Radiation::default() };
    // The gain fades to 0 over the last 20% of the range, so it is 0.5 at 90%.
    assert_near(render_rms("", &|fixture| fixture.objects[0].set_radiation(radiation)) / unattenuated, 0.5, 1e-3);
    assert_near(render_rms("s.SetRange(1, 10);", &|_| ()) / unattenuated, 0.5, 1e-3);
    assert_eq!(render_rms("", &|fixture| fixture.engine.set_voice_limit("Sfx", 0, Steal::Oldest).unwrap()), 0.0);
}
