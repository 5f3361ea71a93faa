//! Planned silences, interpolated gains, and levels across sample rates.

use super::{MixFixture, measure_amplitude, measure_max_step, measure_peak, measure_rms_decibels};

const TRIGGER_SCRIPT: &str = r#"soundobject { source s = "p" -> Master; event Init() { s.Go(); } }"#;

fn trigger_voice(output: &str, hertz: u32) -> MixFixture {
    let members = format!(
        "voices 2; input trigger go; crack = Noise() * Decay(go, 20::ms);
        late = Lookup(Line(go, 0.0, 1.0, 1::s), [[0.0, 0.0], [0.5, 0.0], [0.6, 1.0], [0.7, 0.0]]); out = {output};"
    );
    MixFixture::with_rate(&members, TRIGGER_SCRIPT, hertz)
}

#[test]
fn voice_sounds_again_after_planned_silence() {
    for (output, ends) in [
        ("crack + LowPass(BrownNoise(), 200.0) * late", true),
        ("crack + Sine() * Smooth(late, 1::ms)", true),
        ("crack + Sine() * Adsr(late)", true),
        ("crack + Resonator(Decay(go, 1::samples), 100.0, 3::s) * late", true),
        ("crack + String(crack, 100.0, 3::s) * late", true),
        ("crack + Noise() * Min(Max(Sweep(go, 0.001, 1000.0, 1::s) - 1.0, 0.0), 0.5) * Gate(Metro(2.0), 9::s)", false),
        ("Noise() * Decay(Metro(1.8), 20::ms)", false),
        ("Noise() * Max(Lfo(2.0, 0.2) - 0.9, 0.0)", false),
        ("Noise() * Max(Pulse(2.0, 0.1), 0.0)", false),
        ("Delay(Noise() * Decay(Metro(1.8), 20::ms) + out * 0.1, 10::ms)", false),
    ] {
        let mut mix = trigger_voice(output, 8000);
        let audio = mix.render_left(1.2);
        assert!(measure_peak(&audio[2400..3600]) < 1e-5, "{output} has no silence");
        assert!(measure_peak(&audio[4000..5600]) > 0.01, "{output} ended early");
        assert_eq!(mix.count_voices(), usize::from(!ends), "{output}");
    }
}

#[test]
fn modulators_do_not_prolong_voice_that_cannot_sound() {
    for output in [
        "Saw(Sweep(go, 800.0, 20.0, 10::s)) * Decay(go, 20::ms)",
        "LowPass(crack, Sweep(go, 800.0, 50.0, 10::s)) * Lfo(3.0)",
        "Resonator(crack, 300.0, 20::ms) * Line(go, 1.0, 0.0, 10::s)",
        "Noise() * Line(go, 1.0, 0.0, 50::ms) * (1.0 + Drift(9.0))",
        "Noise() * Max(Line(go, 1.0, -1.0, 50::ms) + 0.1 * Lfo(5.0), 0.0)",
        "Noise() * Lookup(Line(go, 0.0, 1.0, 10::s), [[0.0, 1.0], [0.005, 0.0], [1.0, 0.0]])",
        "Impulses(Decay(go, 20::ms) * 900.0)",
    ] {
        let mut mix = trigger_voice(output, 8000);
        mix.render_left(0.25);
        assert_eq!(mix.count_voices(), 0, "{output}");
    }
}

#[test]
fn moving_gain_has_no_sidebands_at_block_rate() {
    let script = r#"soundobject { source s = "p" -> Master; event Init() { s.Go(); s.SetAmount(1, 100::ms); } }"#;
    for gain in ["amount", "Line(go, 0.1, 1.0, 100::ms)", "Envelope(1.0, 100::ms)", "Glide(amount)", "Lfo(3.0)"] {
        for output in ["tone * #", "(# * tone) * 0.5", "Saturate(tone * #)", "tone / (2.0 - #)", "Pan(tone, #).left"] {
            let output = output.replace('#', gain);
            let members =
                format!("input trigger go; input float amount = 0.1; tone = Sine(3000.0) * 0.1; out = {output};");
            let audio = MixFixture::new(&members, script).render_left(0.08);
            let [tone, sideband] = [3000.0, 3750.0].map(|hertz| measure_amplitude(&audio[640..], hertz / 48_000.0));
            assert!(sideband < 1e-4 * tone, "{output} has a sideband of {sideband} for a tone of {tone}");
        }
    }
}

#[test]
fn intended_steps_of_gain_stay_sample_accurate() {
    for (gain, action) in [
        ("amount", "s.SetAmount(0.5);"),
        ("amount * (1.0 + 0.001 * Lfo())", "s.SetAmount(0.5);"),
        ("Line(go, 0.5, 0.0, 10::s)", "s.Go();"),
        ("Gate(go, 1::s) * (0.5 + 0.001 * Lfo())", "s.Go();"),
    ] {
        for frame in [128, 150] {
            let members = format!("input trigger go; input float amount = 0; out = (Sine(0.0) + 1.0) * ({gain});");
            let script = format!(
                "soundobject {{ source s = \"p\" -> Master; event Init() {{ next = {frame}::samples; {action} }} }}"
            );
            let audio = MixFixture::new(&members, &script).render_left(0.01);
            assert_eq!(measure_peak(&audio[..frame]), 0.0, "{gain} at frame {frame}");
            assert!((audio[frame] - 0.5).abs() < 1e-3 && measure_max_step(&audio[frame..]) < 1e-5, "{gain} at {frame}");
        }
    }
}

#[test]
fn gain_ramp_does_not_depend_on_events_of_other_voices() {
    let render = |other_calls: &str| {
        let members = "input float amount = 0; input float unused = 0; out = Sine() * amount * Lfo(9.0);";
        let script = format!(
            "soundobject {{ source s = \"p\" -> Master; source other = \"p\" -> Master; event Init() {{
            s.SetAmount(0.5, 10::ms); for (integer i = 0; i < 40; i++) {{ next = 23::samples; {other_calls} }} }} }}"
        );
        MixFixture::new(members, &script).render_left(0.03)
    };
    let expected = render("");
    assert!(measure_peak(&expected) > 0.1);
    assert!(render("other.SetUnused(i); s.SetUnused(i);") == expected);
}

#[test]
fn noise_level_does_not_depend_on_sample_rate() {
    for (output, seconds) in [
        ("LowPass(Noise(), 2000.0)", 0.3),
        ("LowPass(Impulses(3000.0), 2000.0)", 0.5),
        ("Resonator(Noise(), 1000.0, 2::ms) * 0.01", 0.5),
        ("Modes(Impulses(3000.0), [[1.0]], 1000.0, 2::ms) * 0.1", 0.5),
        ("Resonator(Decay(go, 1::samples) + Noise() * 0.00001, 1000.0, 1::s) * 0.5", 0.05),
    ] {
        let measure_level = |hertz| measure_rms_decibels(&trigger_voice(output, hertz).render_left(seconds));
        let expected = measure_level(48_000);
        for hertz in [22_050, 88_200, 192_000] {
            let actual = measure_level(hertz);
            assert!((actual - expected).abs() < 1.0, "{output} is {actual} dB at {hertz} Hz, expected {expected} dB");
        }
    }
    assert!(measure_peak(&trigger_voice("Noise() * 0.5", 192_000).render_left(0.05)) <= 0.5);
}
