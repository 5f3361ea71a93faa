//! The patch language, and the control of patches from scripts.

use hearken::library::{Inputs, Outputs, PortType, Process, Unit, UnitPort, UnitSetup};
use hearken::{Library, LoadError, Project, Value};

use crate::support::measure::*;
use crate::support::temp_dir::TempProject;
use crate::support::{EngineFixture, create_project};

/// Creates an object with `members`. `patch` is its filter `f` if the patch has an audio input, or else its source `s`.
fn create_fixture(patch: &str, members: &str) -> EngineFixture {
    let declaration = if patch.contains("input audio") { "filter f = \"p\";" } else { "source s = \"p\" -> Master;" };
    EngineFixture::from_source(&format!("soundobject {{ {declaration} {members} }}"), &[("p.gpo", patch)])
}

const KEYBOARD_PATCH: &str = "patch P { voices 3; input midi keys; output audio out; n = Note(keys);
    out = Sine(n.frequency) * Adsr(n.gate, release: 10::ms) * 0.2 * Controller(keys, 7, start: 1.0); }";

/// Returns whether each of `frequencies` is present in `audio`.
fn detect_frequencies(audio: &[f32], frequencies: &[f64]) -> Vec<bool> {
    frequencies.iter().map(|frequency| measure_amplitude(audio, *frequency) > 0.05).collect()
}

#[test]
fn feedback_delay_is_exact_at_any_length() {
    for frames in [1, 7, 64, 1000] {
        let patch = format!(
            "patch P {{ input trigger go; output audio out;
            out = Gate(go, 1::s) * 0.25 + Delay(out * 0.5, {frames}::samples); }}"
        );
        let audio = create_fixture(&patch, "event Init() { s.Go(); }").render_left(0.1);
        let expected: Vec<f32> = (0..4800).map(|frame| 0.5 - 0.25 * 0.5_f32.powi(frame / frames)).collect();
        assert_near(measure_max_difference(&audio, &expected), 0.0, 1e-6);
    }
}

#[test]
fn nested_patch_applies_defaults_and_ranges() {
    let inner = "patch Half { input audio in; input float by = 0.5 in [0.0, 0.75]; output audio out; out = in * by; }";
    let outer =
        "patch P { output audio left; output audio right; left = Half(Sine()); right = Half(Sine(), by: 9.0); }";
    let mut fixture = EngineFixture::from_source(
        "soundobject { source s = \"p\" -> Master; }",
        &[("p.gpo", outer), ("Half.gpo", inner)],
    );
    let [left, right] = fixture.render_stereo(0.1);
    assert_near(measure_peak(&left), 0.5, 1e-3);
    assert_near(measure_peak(&right), 0.75, 1e-3);
}

#[test]
fn patch_errors_give_line_and_cause() {
    for (line, expected) in [
        ("out = Sine(frequency: keys);", "`keys` is `midi`, but the port `frequency` of `Sine` takes `audio`"),
        ("out = Fft(Noise());", "`Ifft`"),
        ("out = Lowpass(Noise(), 1.0);", "did you mean `LowPass`?"),
        ("out = LowPass(out + Noise(), 100.0);", "loop with no delay"),
        ("out = P(keys);", "includes itself"),
        ("out = Delay(Noise(), Note(keys).pitch);", "at most 10 s"),
        ("out = Convolve(Noise(), \"gone.wav\");", "gone.wav"),
    ] {
        let patch = format!("patch P {{ input midi keys; output audio out;\n{line}\n}}");
        let error = create_project(&[("P.gpo", &patch)]).audition("P.gpo").unwrap_err();
        let message = error.to_string();
        assert!(matches!(error, LoadError::Source(_)), "{message}");
        assert!(message.contains("P.gpo:2:") && message.contains(expected), "{message}");
    }
}

#[test]
fn voice_overflow_steals_oldest_without_click() {
    let audio = create_fixture(
        KEYBOARD_PATCH,
        "event Init() { for (integer i = 0; i < 4; i++) { s.NoteOn(33 + 12 * i); next = 53::ms; } }",
    )
    .render_left(0.6);
    assert_eq!(
        detect_frequencies(slice_seconds(&audio, 0.3, 0.6), &[55.0, 110.0, 220.0, 440.0]),
        [false, true, true, true]
    );
    assert!(measure_max_step(&audio) < 0.025);
}

#[test]
fn pitch_bend_sustain_and_controllers_reach_voices() {
    let mut fixture = create_fixture(
        KEYBOARD_PATCH,
        "Midi m; event Init() {
        s.NoteOn(57); s.Sustain(true); s.NoteOff(57); s.NoteOn(69); s.Bend(12); next = 200::ms;
        m.Control(64, 0); s.SetKeys(m); next = 200::ms; s.Control(7, 31.75); }",
    );
    assert_eq!(detect_frequencies(&fixture.render_left(0.2), &[220.0, 440.0, 880.0]), [false, true, true]);
    assert_eq!(detect_frequencies(&fixture.render_left(0.2), &[220.0, 440.0, 880.0]), [false, false, true]);
    assert_near(measure_amplitude(&fixture.render_left(0.2), 880.0), 0.05, 0.001);
}

#[test]
fn typed_ports_convert_values_and_outputs_are_readable() {
    let patch = "enum Kind { A, B, C } patch P { input Kind kind; input duration time; input decibels gain;
        output audio out; output float sum; output float level;
        out = Sine() * gain; sum = kind + time; level = Follower(out, 0.0); }";
    let mut fixture = create_fixture(
        patch,
        "event Init() { s.SetKind(C); s.SetTime(1::beat); s.SetGain(-40::dB); next = 100::ms;
        Print(s.GetSum()); s.SetGain(-6::dB); wait (s.GetLevel() > 0.4); Print(now < 110::ms); }",
    );
    fixture.render_left(0.2);
    assert_eq!(fixture.get_prints(), ["2.5", "true"]);
}

#[test]
fn side_chain_compresses_main_input() {
    let audio = EngineFixture::new(
        r#"source music = "sine" -> Master; source line = "sine"; channel speech; filter duck = "Compressor";
        event Init() { music.AddFilter(duck); duck.SetSideChain(speech); duck.SetThreshold(-26::dB); duck.SetRatio(2);
        line.SetHertz(3000); speech.SetSource(line); next = 300::ms; speech.Play(); }"#,
    )
    .render_left(0.8);
    assert_near(measure_amplitude(slice_seconds(&audio, 0.0, 0.3), 100.0), 0.5, 0.001);
    assert_near(gain_to_decibels(measure_amplitude(slice_seconds(&audio, 0.5, 0.8), 100.0) / 0.5), -10.0, 0.2);
}

#[test]
fn impulse_on_frame_0_is_unchanged() {
    let mut fixture = TempProject::new()
        .write_wav("click.wav", 48_000, &[0.9])
        .create_engine("source s = \"click.wav\" -> Master; event Init() { s.Trigger(); }");
    let audio = fixture.render_left(0.01);
    assert_eq!((audio[0], measure_peak(&audio[1..])), (0.9, 0.0));
    let patch = "patch P { voices 2; input trigger go; output audio out; out = Decay(go, 1::ms, 0.9); }";
    assert_eq!(create_fixture(patch, "event Init() { s.Go(); }").render_left(0.01)[0], 0.9);
}

#[test]
fn non_finite_parameters_fault_and_leave_audio_unchanged() {
    let render_statements = |statements: &str| {
        let mut fixture = EngineFixture::new(&format!(
            r#"shared float x = 1; float zero; source s = "sine" -> Master; filter room = "Reverb";
            on changed(x) {{ s.SetSize(x); }} event Init() {{ s.AddFilter(room); next = 50::ms; {statements} }}"#
        ));
        if !statements.is_empty() {
            fixture.set_variable("x", Value::Float(f64::NAN));
        }
        (fixture.render_left(0.3), fixture.get_faults().len())
    };
    let (expected, _) = render_statements("");
    let (audio, fault_count) =
        render_statements("s.SetHertz(zero / zero); room.SetTime(1.0 / zero); s.SetPan(zero / zero);");
    assert!(audio == expected);
    assert_eq!(fault_count, 4);
}

#[test]
fn effect_tails_end_within_two_minutes_of_an_impulse() {
    let mut fixture = EngineFixture::new(
        r#"source s = "Impact" -> Master; filter room = "Reverb"; filter echo = "Echo";
        event Init() { s.AddFilter(echo); s.AddFilter(room); room.SetTime(20); s.Trigger(); }"#,
    );
    assert!(measure_peak(slice_seconds(&fixture.render_left(5.0), 4.0, 5.0)) > 1e-4);
    assert_eq!(
        (measure_peak(slice_seconds(&fixture.render_left(115.0), 60.0, 115.0)), fixture.engine.voice_count()),
        (0.0, 0)
    );
}

#[test]
fn endless_tail_stops_a_minute_after_its_object_is_dropped() {
    let patch = "patch P { input audio in; output audio out; out = Saturate(in + Delay(out * 1.5, 10::ms)) * 0.8; }";
    let mut fixture = create_fixture(patch, "source s = \"sine\" -> Master; event Init() { s.AddFilter(f); }");
    fixture.render_left(0.1);
    fixture.objects.clear();
    assert!(measure_peak(slice_seconds(&fixture.render_left(62.0), 58.0, 59.0)) > 0.1);
    assert_eq!(fixture.engine.voice_count(), 0);
}

#[derive(Clone, Copy, Default)]
struct Count(u32);

impl PortType for Count {
    const NAME: &'static str = "count";
}

/// Outputs the frame index as audio. With `HAS_INPUT`, the index comes from a `Count` port. Otherwise the unit counts
/// frames itself, and also outputs that `Count`.
#[derive(Clone)]
struct Counter<const HAS_INPUT: bool>(u32);

impl<const HAS_INPUT: bool> Process for Counter<HAS_INPUT> {
    fn create(_: &UnitSetup<'_>) -> Self {
        Self(0)
    }

    fn reset(&mut self, _: u64) {
        self.0 = 0;
    }

    fn process(&mut self, inputs: &Inputs<'_>, outputs: &mut Outputs<'_>) {
        let start_frame = inputs.value::<Count>(0).map_or(self.0, |count| count.0);
        if let Some(count) = outputs.value(1) {
            *count = Count(self.0);
        }
        for (frame, sample) in (start_frame..).zip(outputs.audio(0)) {
            *sample = frame as f32 / 1024.0;
        }
        self.0 += outputs.audio(0).len() as u32;
    }
}

impl<const HAS_INPUT: bool> Unit for Counter<HAS_INPUT> {
    const NAME: &'static str = if HAS_INPUT { "Consumer" } else { "Producer" };
    const DOC: &'static str = "";
    const INPUTS: &'static [UnitPort] = if HAS_INPUT { &[UnitPort::of::<Count>("from")] } else { &[] };
    const OUTPUTS: &'static [UnitPort] =
        if HAS_INPUT { &[UnitPort::audio("out")] } else { &[UnitPort::audio("out"), UnitPort::of::<Count>("count")] };
}

#[test]
fn custom_units_and_port_types_are_checked_and_rendered() {
    let compile_expression = |expression: &str| {
        let mut library = Library::standard();
        library.unit::<Counter<true>>().unit::<Counter<false>>();
        let patch = format!("patch P {{ output audio out; out = {expression}; }}");
        Project::with_library(library).embed("p.gpo", &patch).audition("p.gpo")
    };
    let audio =
        EngineFixture::from_compiled(&compile_expression("Consumer(Producer().count)").unwrap(), Default::default())
            .render_left(0.01);
    assert_eq!(audio, (0..480).map(|frame| frame as f32 / 1024.0).collect::<Vec<_>>());
    let error = compile_expression("Consumer(Noise())").unwrap_err();
    assert!(matches!(error, LoadError::Source(_)) && error.to_string().contains("takes `count`"), "{error}");
}

#[test]
fn inspect_lists_ports_and_plots_frequency_on_log_axis() {
    let directory = TempProject::new();
    assert!(directory.run_hearken("inspect Impact").assert_success().stdout.contains("Material material = Wood"));
    // Returns the brightness of each row of the plot at column 600.
    let plot_column = |arguments: &str| {
        directory.run_hearken(&format!("inspect {arguments} -o a.png")).assert_success();
        let (pixels, row_stride) = directory.read_png("a.png");
        pixels
            .chunks(row_stride)
            .map(|row| row[3 * 600..][..3].iter().map(|component| u32::from(*component)).sum())
            .collect::<Vec<u32>>()
    };
    let [low, middle, high] = [1000.0, 2000.0, 4000.0].map(|frequency| {
        directory.write_wav("a.wav", 48_000, &generate_sine(frequency, 1.0, 48_000));
        (0..).zip(plot_column("a.wav")).skip(30).max_by_key(|(_, brightness)| *brightness).unwrap().0
    });
    // An octave is 42 rows.
    assert_near(f64::from(low - middle), 42.0, 4.0);
    assert_near(f64::from(middle - high), 42.0, 4.0);
    assert!(plot_column("Wind --duration 1s --set speed=1").len() > plot_column("a.wav").len());
}

#[test]
fn self_triggered_patch_plays_without_script_calls() {
    let patch = "patch Tick { output audio out; out = Sine(1000.0) * Decay(Metro(4.0), 50::ms); }";
    let audio =
        EngineFixture::from_source("soundobject A { source tick = \"Tick\" -> Master; }", &[("Tick.gpo", patch)])
            .render_left(1.0);
    assert!(audio.chunks(12_000).all(|beat| beat.iter().any(|sample| *sample > 0.3)));
}
