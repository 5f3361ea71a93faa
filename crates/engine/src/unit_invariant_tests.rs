//! Invariants of every built-in unit. The cases are generated from the declarations, so they cover each new unit.

use fearless_simd::{Level, Simd};
use hearken_core::time::SampleRate;
use hearken_project::Project;
use hearken_script::ir::built_in::units;
use hearken_script::ir::unit::{Lowering, OutputBounds, PortKind, UnitDeclaration, UnitPort};

use crate::{Engine, Settings};

/// A patch around one unit. The unit's signal inputs receive a noise burst, and its other inputs are ports.
struct UnitFixture {
    unit: &'static UnitDeclaration,
    project: Project,
    directory: tempfile::TempDir,
}

fn is_signal_input(port: &UnitPort) -> bool {
    matches!(port.name, "in" | "left" | "right" | "key" | "a") && port.kind != PortKind::Float
}

/// Iterates over the inputs that a script can change.
fn iter_control_inputs(unit: &UnitDeclaration) -> impl Iterator<Item = &UnitPort> {
    let is_constant = |index: usize| {
        matches!(unit.lowering, Lowering::MidiController)
            || matches!(unit.lowering, Lowering::FixedDelayMemory(port) if port == index)
    };
    let is_numeric = |port: &UnitPort| matches!(port.kind, PortKind::Audio | PortKind::Float | PortKind::Number);
    unit.inputs
        .iter()
        .enumerate()
        .filter(move |(index, port)| !is_constant(*index) && is_numeric(port) && !is_signal_input(port))
        .map(|(_, port)| port)
}

fn get_typical_value(unit: &UnitDeclaration, port: &UnitPort) -> f32 {
    match (unit.name, port.name) {
        ("Lfo" | "Drift" | "Metro" | "Phasor", "frequency") => 37.0,
        ("Freeze", "gate") => 0.0,
        ("Pings", "low") | (_, "cutoff" | "frequency") => 437.0,
        ("Pings", "high") | (_, "density") => 900.0,
        (_, "time" | "decay") => 0.0513,
        (_, "delay") => 0.004,
        (_, "to") => 0.9,
        (_, "resonance" | "feedback" | "variety" | "position" | "rise") => 0.4,
        _ => port.default.unwrap_or(0.7),
    }
}

/// Returns the statement that sets the patch's port for `port`.
fn format_setter(port: &UnitPort, value: f32) -> String {
    format!("subject.Set{}({value:?});", heck::AsUpperCamelCase(format!("p_{}", port.name)))
}

fn generate_patch(unit: &UnitDeclaration, output_expression: &str) -> String {
    let format_argument = |port: &UnitPort| match port.kind {
        _ if is_signal_input(port) && !matches!(port.kind, PortKind::Data(_)) => "burst".to_owned(),
        PortKind::Data(_) => "Fft(burst)".to_owned(),
        PortKind::Trigger => "note.trigger".to_owned(),
        PortKind::Midi => "keys".to_owned(),
        PortKind::Table | PortKind::Curve => "[[0.5, 0.1], [1, 0.6], [2.7, 0.3], [4, 0.2]]".to_owned(),
        PortKind::Clip => "\"file.wav\"".to_owned(),
        _ if matches!(unit.lowering, Lowering::VariableDelay) => "Min(p_time, 1::s)".to_owned(),
        _ if iter_control_inputs(unit).any(|control| control.name == port.name) => format!("p_{}", port.name),
        _ => format!("{:?}", get_typical_value(unit, port).max(0.001)),
    };
    let ports: String = iter_control_inputs(unit)
        .map(|port| format!("input float p_{} = {:?};", port.name, get_typical_value(unit, port)))
        .collect();
    let arguments: Vec<String> = unit.inputs.iter().map(format_argument).collect();
    let output = unit.outputs.get(2).unwrap_or(&unit.outputs[0]);
    let member = if unit.outputs.len() > 1 { format!(".{}", output.name) } else { String::new() };
    let audio = match output.kind {
        PortKind::Data(_) => "Ifft(raw_output)",
        PortKind::Trigger => "Decay(raw_output, 5::ms)",
        _ => "raw_output",
    };
    format!(
        "patch Fixture {{ voices 1; input midi keys; output audio out; {ports} note = Note(keys);
         burst = Noise() * Decay(note.trigger, 150::ms, 0.5); raw_output = {}({}){member};
         unit_output = {audio}; out = {output_expression}; }}",
        unit.name,
        arguments.join(", ")
    )
}

fn compute_norm(samples: impl Iterator<Item = f32>) -> f32 {
    samples.map(|sample| sample * sample).sum::<f32>().sqrt()
}

impl UnitFixture {
    /// Yields a fixture for each unit. `output_expression` is the patch's output, in terms of `unit_output`.
    fn iter_all(output_expression: &str) -> impl Iterator<Item = Self> {
        units::all().map(move |unit| {
            let directory = tempfile::tempdir().unwrap();
            let spec = hound::WavSpec {
                channels: 1,
                sample_rate: 44_100,
                bits_per_sample: 16,
                sample_format: hound::SampleFormat::Int,
            };
            let mut writer = hound::WavWriter::create(directory.path().join("file.wav"), spec).unwrap();
            for index in 0..5000_i32 {
                writer.write_sample(index * index * 37 % 1999 - 999).unwrap();
            }
            writer.finalize().unwrap();
            let mut project = Project::new();
            project.embed(directory.path().join("fixture.gpo"), &generate_patch(unit, output_expression));
            Self { unit, project, directory }
        })
    }

    /// Runs `init_body` in a script with the source `subject`, and with 63 `others` if it names them. Returns the left
    /// channel, and the number of voices at the end.
    fn render(&mut self, init_body: &str, sample_rate: u32, seconds: f64, simd_level: Level) -> (Vec<f32>, usize) {
        let others = if init_body.contains("others") { "source others[63] = \"fixture\" -> Master;" } else { "" };
        let script = format!(
            "soundobject {{ source subject = \"fixture\" -> Master; {others} event Init() {{ {init_body} }} }}"
        );
        let path = self.directory.path().join("a.gaf");
        let file = self.project.embed(&path, &script).compile(&path).unwrap();
        let rate = SampleRate::new(sample_rate).unwrap();
        let (mut engine, mut renderer) = Engine::new(Settings { rate, objects: 1, ..Settings::default() });
        let _object = engine.create(&file.scripts[0]).unwrap();
        let mut frames = vec![[0.0; 2]; rate.frames(seconds) as usize];
        renderer.set_simd_level(simd_level);
        engine.update();
        renderer.render(&mut frames);
        (frames.into_iter().map(|[left, _]| left).collect(), engine.voice_count())
    }

    fn render_default(&mut self, init_body: &str) -> Vec<f32> {
        self.render(init_body, 48_000, 0.15, Level::new()).0
    }

    /// Asserts that `expected` is not silent, and that the relative L2 error of `actual` is within `tolerance`.
    #[track_caller]
    fn assert_close(&self, expected: &[f32], actual: &[f32], tolerance: f32) {
        let norm = compute_norm(expected.iter().copied());
        let error = compute_norm(expected.iter().zip(actual).map(|(expected, actual)| expected - actual));
        assert!(norm > 0.0 && error <= tolerance * norm, "{} has error {error} for norm {norm}", self.unit.name);
    }
}

#[test]
fn output_matches_across_instruction_sets() {
    let mut simd_levels = vec![Level::baseline()];
    #[cfg(target_arch = "x86_64")]
    simd_levels.extend(Level::new().as_avx2().map(Simd::level));
    for mut fixture in UnitFixture::iter_all("unit_output * 0.2") {
        let expected = fixture.render_default("subject.NoteOn(60);");
        for simd_level in &simd_levels {
            let (actual, _) = fixture.render("subject.NoteOn(60);", 48_000, 0.15, *simd_level);
            fixture.assert_close(&expected, &actual, 1e-4);
        }
    }
}

/// Mutes `others`, starts a note on each, and stops some of those notes. The caller closes the loop body.
const START_OTHER_VOICES: &str = "others.SetGain(-2000::dB); Print(others[0].IsPlaying());
    for (integer i = 0; i < 63; i++) {
        others[i].NoteOn(30 + i); next = 29::samples; if (i % 7 == 6) others[i - 5].StopVoices();";

#[test]
fn voice_output_is_independent_of_other_lanes() {
    for mut fixture in UnitFixture::iter_all("unit_output * 0.2") {
        let expected = fixture.render_default("next = 870::samples; subject.NoteOn(60);");
        let actual = fixture.render_default(&format!("{START_OTHER_VOICES} if (i == 29) subject.NoteOn(60); }}"));
        fixture.assert_close(&expected, &actual, 1e-6);
    }
}

#[test]
fn reused_lane_resets_state() {
    for mut fixture in UnitFixture::iter_all("unit_output * 0.2") {
        let expected = fixture.render_default("next = 4000::samples; subject.NoteOn(60);");
        let actual = fixture.render_default(&format!(
            "{START_OTHER_VOICES} }} next = 1000::samples; others.Stop(); next = 1173::samples; subject.NoteOn(60);"
        ));
        fixture.assert_close(&expected, &actual, 1e-6);
    }
}

#[test]
fn output_is_bounded_for_extreme_port_values() {
    // The engine silences a voice whose output diverges, which removes the offset of 0.5 too.
    for mut fixture in UnitFixture::iter_all("0.5 + unit_output * 0.00001") {
        let unit = fixture.unit;
        let scales_output = |port: &UnitPort| match unit.bounds {
            _ if port.name == "level" => true,
            OutputBounds::Corners(_) => true,
            OutputBounds::WithinInputs(inputs) => inputs.iter().any(|index| unit.inputs[*index].name == port.name),
            _ => false,
        };
        let mut init_body = "subject.NoteOn(60);".to_owned();
        for port in iter_control_inputs(unit) {
            let values: &[f32] =
                if scales_output(port) { &[100.0, 0.0, 1.0] } else { &[1e18, -1e18, 0.0, 1e-20, 1.0, 9e4, -1.0] };
            for &value in values.iter().chain([&get_typical_value(unit, port)]) {
                init_body += &format_setter(port, value);
                init_body += "next = 2::ms;";
            }
        }
        for value in [1e18, -1e18, 0.0] {
            for port in iter_control_inputs(unit).filter(|port| !scales_output(port)) {
                init_body += &format_setter(port, value);
            }
            init_body += "next = 50::ms;";
        }
        for sample_rate in [8000, 44_100, 192_000] {
            let (samples, _) = fixture.render(&init_body, sample_rate, 0.3, Level::new());
            let first_outlier = samples.iter().position(|sample| !(0.49..0.51).contains(sample));
            assert_eq!(first_outlier, None, "{} at {sample_rate} Hz", unit.name);
        }
    }
}

#[test]
fn silent_input_decays_to_exact_zero_and_frees_voice() {
    let is_processor = |fixture: &UnitFixture| {
        fixture.unit.inputs.first().is_some_and(is_signal_input)
            && !matches!(fixture.unit.name, "Add" | "Subtract" | "Max" | "Shape")
    };
    // A held note keeps the voice running, and the gain would expose any remaining denormal number.
    for mut fixture in UnitFixture::iter_all("unit_output * 1e30 * 0.000001 + note.gate * 1e-20").filter(is_processor) {
        let (samples, voice_count) = fixture.render("subject.NoteOn(60);", 8000, 8.0, Level::new());
        assert_eq!((samples.last(), voice_count), (Some(&1e-20), 1), "{}", fixture.unit.name);
    }
    for mut fixture in UnitFixture::iter_all("unit_output").filter(is_processor) {
        let (_, voice_count) = fixture.render("subject.NoteOn(60); subject.NoteOff(60);", 8000, 2.0, Level::new());
        assert_eq!(voice_count, 0, "{}", fixture.unit.name);
    }
}
