//! Compares each unit with its analytic response.

use std::f64::consts::{PI, SQRT_2};

use hearken::Chance;
use rustfft::num_complex::Complex64;

use crate::support::SAMPLE_RATE;
use crate::support::measure::*;
use crate::support::temp_dir::TempProject;

/// Renders a patch expression that may refer to the files of `directory`, and to `click`, a unit impulse on frame 0.
/// The patch adds noise at zero gain, which keeps the voice active.
fn render_with_files(directory: &TempProject, expression: &str, seconds: f64) -> Vec<f32> {
    let patch = format!(
        "patch P {{ input trigger go; output audio out;
        click = Decay(go, 1::samples) - Delay(Decay(go, 1::samples), 1::samples) * 0.001;
        out = ({expression}) * 0.125 + Noise() * 0.0; }}"
    );
    let mut fixture =
        directory.write_file("p.gpo", patch).create_engine("source s = \"p\" -> Master; event Init() { s.Go(); }");
    fixture.render_left(seconds).into_iter().map(|sample| sample * 8.0).collect()
}

fn render_expression(expression: &str, seconds: f64) -> Vec<f32> {
    render_with_files(&TempProject::new(), expression, seconds)
}

fn measure_gain(response: &[f32], frequency: f64) -> f64 {
    compute_dtft_magnitude(response.iter().map(|sample| f64::from(*sample)), frequency)
}

#[test]
fn filters_match_analogue_prototypes_within_a_tenth_of_a_decibel() {
    type Prototype = fn(Complex64) -> Complex64;
    const K: f64 = SQRT_2 / 2.0;
    // The peak and shelf prototypes are Bristow-Johnson's. The gain is 4, so their parameter A = sqrt(gain) is 2.
    let cases: [(&str, Prototype); 9] = [
        ("LowPass(click, F, 0.5)", |s| 1.0 / (s * s + K * s + 1.0)),
        ("HighPass(click, F, 0.5)", |s| s * s / (s * s + K * s + 1.0)),
        ("BandPass(click, F, 0.5)", |s| K * s / (s * s + K * s + 1.0)),
        ("Notch(click, F, 0.5)", |s| (s * s + 1.0) / (s * s + K * s + 1.0)),
        ("Peak(click, F, 4.0, 3.0)", |s| (s * s + s * 2.0 / 3.0 + 1.0) / (s * s + s / 6.0 + 1.0)),
        ("LowShelf(click, F, 4.0)", |s| 2.0 * (s * s + 2.0 * s + 2.0) / (2.0 * s * s + 2.0 * s + 1.0)),
        ("HighShelf(click, F, 4.0)", |s| 2.0 * (2.0 * s * s + 2.0 * s + 1.0) / (s * s + 2.0 * s + 2.0)),
        ("Ladder(click * 0.01, F, 0.5) * 100.0", |s| 1.0 / ((s + 1.0).powi(4) + 1.98)),
        ("OnePole(click, Latch(F))", |s| 1.0 / (s + 1.0)),
    ];
    for (filter, prototype) in cases {
        for (cutoff_expression, cutoff) in [("150.0", 150.0), ("Smooth(2000.0)", 2000.0), ("12000.0", 12_000.0)] {
            let response = render_expression(&filter.replace('F', cutoff_expression), 0.3);
            for frequency in [0.3, 0.7, 0.95, 1.2, 1.8].map(|ratio| ratio * cutoff) {
                // The bilinear transform, prewarped at the cutoff, maps this frequency to `s`.
                let s = Complex64::new(0.0, (PI * frequency / SAMPLE_RATE).tan() / (PI * cutoff / SAMPLE_RATE).tan());
                let error = gain_to_decibels(measure_gain(&response, frequency) / prototype(s).norm());
                assert!(error.abs() < 0.1, "{filter} at {cutoff} Hz is {error} dB off at {frequency} Hz");
            }
        }
    }
    let response = render_expression("AllPass(click, 3::ms, 0.7)", 0.3);
    for frequency in [50.0, 333.0, 500.0, 9000.0] {
        assert_near(gain_to_decibels(measure_gain(&response, frequency)), 0.0, 0.01);
    }
}

#[test]
fn pitched_units_are_within_two_cents_across_the_keyboard() {
    let directory = TempProject::new();
    directory.write_wav("cycle.wav", 44_100, &generate_sine(100.0, 0.01, 44_100));
    for unit in [
        "Sine(#)",
        "Saw(#)",
        "Pulse(#, 0.3)",
        "Triangle(#)",
        "Fm(#, 2.0, 0.5)",
        "Harmonics([[1, 0.5]], #)",
        "Wavetable(\"cycle.wav\", #)",
        "Resonator(click, #, 3.0)",
        "Modes(click, [[1], [2.7]], #, 3.0)",
        "String(click, #, 3.0)",
        "Pings(click * 1e7, #, #, 3.0)",
    ] {
        for pitch in [21, 45, 69, 93, 108] {
            let frequency = 440.0 * (f64::from(pitch - 69) / 12.0).exp2();
            let cents = measure_cents_error(
                &render_with_files(&directory, &unit.replace('#', &format!("{frequency:?}")), 0.6),
                frequency,
            );
            assert!(cents.abs() < 2.0, "{unit} is {cents} cents off at note {pitch}");
        }
    }
}

/// The limits are the figures in `docs/patches.md`.
#[test]
fn oscillator_aliasing_is_below_documented_limits() {
    let saw: Vec<String> = (1..=64).map(|harmonic| format!("{:.5}", 1.0 / f64::from(harmonic))).collect();
    let table = format!("Harmonics([[{}]], #)", saw.join(", "));
    for (unit, limits) in [
        ("Saw(#)", [-52.0, -39.0]),
        ("Pulse(#)", [-52.0, -39.0]),
        ("Triangle(#)", [-90.0, -60.0]),
        (&table, [-80.0, -90.0]),
    ] {
        for (frequency, limit) in [440.0, 1760.0].into_iter().zip(limits) {
            let audio = render_expression(&unit.replace('#', &format!("{frequency:?}")), 1.0);
            let is_alias = |bin_frequency: f64| {
                let harmonic = bin_frequency / frequency;
                bin_frequency < 16_000.0 && (harmonic - harmonic.round()).abs() * frequency > 10.0
            };
            let max_alias = compute_spectrum(&audio)
                .into_iter()
                .filter(|(bin_frequency, _)| is_alias(*bin_frequency))
                .fold(0.0, |max, (_, amplitude)| amplitude.max(max));
            let level = gain_to_decibels(max_alias / measure_amplitude(&audio, frequency));
            println!("{unit:.9} at {frequency} Hz: {level:.1} dB");
            assert!(level < limit, "{unit} at {frequency} Hz aliases at {level} dB");
        }
    }
}

#[test]
fn waveform_harmonics_match_fourier_series() {
    let measure_harmonics = |unit: &str| {
        let audio = render_expression(unit, 0.5);
        [1.0, 2.0, 3.0].map(|harmonic| measure_amplitude(&audio, 200.0 * harmonic))
    };
    // The Bessel functions at 1 are J0 = 0.7652, J1 = 0.4401 and J3 = 0.0196.
    for (unit, expected) in [
        ("Saw(200.0)", [2.0 / PI, 1.0 / PI, 2.0 / 3.0 / PI]),
        ("Pulse(200.0)", [4.0 / PI, 0.0, 4.0 / 3.0 / PI]),
        ("Triangle(200.0)", [8.0 / PI / PI, 0.0, 8.0 / 9.0 / PI / PI]),
        ("Harmonics([[1, 0, 0.5], [0, 1, 0.5]], 200.0, 0.25)", [0.75, 0.25, 0.5]),
        ("Fold(Sine(200.0))", [2.0 * 0.4401, 0.0, 2.0 * 0.0196]),
        ("Shape(Sine(200.0), [[-1, 0], [0, 0], [1, 1]])", [0.5, 2.0 / 3.0 / PI, 0.0]),
    ] {
        for (actual, expected) in measure_harmonics(unit).into_iter().zip(expected) {
            assert_near(actual, expected, 0.002);
        }
    }
    let fm = render_expression("Fm(4000.0, 0.05, 1.0)", 0.5);
    assert_near(measure_amplitude(&fm, 4000.0), 0.7652, 0.001);
    assert_near(measure_amplitude(&fm, 4200.0), 0.4401, 0.001);
}

#[test]
fn noise_spectra_have_expected_slopes() {
    for (unit, slope) in [("Noise()", 0.0), ("PinkNoise()", -3.0), ("BrownNoise()", -6.0)] {
        let bins = compute_spectrum(&render_expression(unit, 4.0));
        let measure_density = |low: f64| {
            let octave: Vec<f32> = bins
                .iter()
                .filter(|(frequency, _)| (low..2.0 * low).contains(frequency))
                .map(|(_, amplitude)| *amplitude as f32)
                .collect();
            gain_to_decibels(measure_rms(&octave))
        };
        assert_near((measure_density(3200.0) - measure_density(100.0)) / 5.0, slope, 0.3);
    }
    for unit in ["PinkNoise()", "BrownNoise()"] {
        assert_near(measure_rms(&render_expression(unit, 4.0)), 0.2, 0.03);
    }
    let impulse_count = render_expression("Impulses(500.0)", 4.0).iter().filter(|sample| **sample != 0.0).count();
    assert_near(impulse_count as f64, 2000.0, 150.0);
}

#[test]
fn convolution_equals_direct_sum() {
    let directory = TempProject::new();
    let mut rng = Chance::new(1);
    let input = render_expression("Noise()", 0.3);
    for length in [1, 64, 65, 700, 9001] {
        let taps: Vec<f32> = (0..length).map(|_| (rng.fraction() as f32 - 0.5) * 0.02).collect();
        let actual =
            render_with_files(directory.write_wav("room.wav", 48_000, &taps), "Convolve(Noise(), \"room.wav\")", 0.3);
        let convolve =
            |frame: usize| taps.iter().zip(input[..=frame].iter().rev()).map(|(tap, sample)| tap * sample).sum();
        let expected: Vec<f32> = (0..input.len()).map(convolve).collect();
        assert_near(measure_max_difference(&actual, &expected), 0.0, 1e-5);
    }
    let mut delayed_impulse = vec![0.0; 2000];
    delayed_impulse[441] = 0.5;
    let response = render_with_files(
        directory.write_wav("room.wav", 44_100, &delayed_impulse),
        "Convolve(click, \"room.wav\")",
        0.1,
    );
    assert_near(measure_gain(&response, 1000.0), 0.5, 0.002);
    assert_eq!(f64::from(response[480]), measure_peak(&response));
}

#[test]
fn reverb_has_requested_decay_time_and_gaussian_echo_density() {
    for (time, size) in [(0.6, 0.1), (2.0, 0.5), (4.0, 1.0)] {
        let tail = render_expression(&format!("Reverberate(click, click, {time:?}, {size:?}, 0.0).left"), time);
        let measure_level = |fraction: f64| {
            gain_to_decibels(measure_rms(slice_seconds(&tail, fraction * time, (fraction + 0.1) * time)))
        };
        // The decay time is that of 60 dB, so half of it gives 30 dB.
        assert_near(measure_level(0.2) - measure_level(0.7), 30.0, 1.5);
        // In Gaussian noise, 31.7% of samples exceed one standard deviation (Abel and Huang's echo density).
        let late_tail = slice_seconds(&tail, 0.25 * time, 0.25 * time + 0.03);
        let outlier_count = late_tail.iter().filter(|sample| f64::from(sample.abs()) > measure_rms(late_tail)).count();
        assert_near(outlier_count as f64 / late_tail.len() as f64, 0.317, 0.04);
    }
    let damped = render_expression("Reverberate(click, click, 2.0, 0.5, 0.8).left", 1.0);
    assert!(
        measure_centroid(slice_seconds(&damped, 0.7, 1.0)) < 0.5 * measure_centroid(slice_seconds(&damped, 0.0, 0.1))
    );
}

#[test]
fn delay_interpolates_fractional_frames_and_shifts_pitch_when_modulated() {
    let delayed = render_expression("Delay(Sine(500.0), 100.25::samples)", 0.05);
    let expected: Vec<f32> =
        (0..2400).map(|frame| (2.0 * PI * 500.0 * (f64::from(frame) - 100.25) / SAMPLE_RATE).sin() as f32).collect();
    assert_near(measure_max_difference(&delayed[200..], &expected[200..]), 0.0, 1e-4);
    // A delay that increases by 0.1 s per second lowers the frequency by 10%.
    let shifted = render_expression("Delay(Sine(1000.0), Phasor(1.0) * 0.1)", 0.8);
    assert_near(measure_cents_error(slice_seconds(&shifted, 0.2, 0.8), 900.0), 0.0, 0.5);
}

#[test]
fn compressor_follows_ratio_attack_and_release() {
    let render_gain =
        |key: &str| render_expression(&format!("Compress(1.0, {key}, -20::dB, 4.0, 10::ms, 100::ms)"), 0.5);
    let to_reduction = |gain: f32| -gain_to_decibels(gain.into());
    assert_near(to_reduction(render_gain("-30::dB")[20_000]), 0.0, 0.001);
    assert_near(to_reduction(render_gain("0::dB")[20_000]), 15.0, 0.01);
    assert_near(to_reduction(render_gain("0::dB")[480]), 15.0 * 0.632, 0.1);
    assert_near(to_reduction(render_gain("Gate(go, 200::ms)")[14_400]), 15.0 * 0.368 / 0.9, 0.15);
}

#[test]
fn fft_round_trip_reconstructs_input_with_latency_compensation() {
    let direct = render_expression("Noise()", 0.2);
    let delayed = render_expression("Ifft(Fft(Noise()))", 0.2);
    assert_near(measure_max_difference(&delayed[2048..], &direct[..9600 - 2048]), 0.0, 1e-5);
    assert_near(measure_peak(&render_expression("Ifft(Fft(Saw(300.0))) - Saw(300.0)", 0.2)), 0.0, 1e-5);
}

#[test]
fn spectral_units_filter_freeze_and_cross_synthesize() {
    let measure_amplitudes = |expression: &str| {
        let audio = render_expression(expression, 1.0);
        [500.0, 5000.0].map(|frequency| measure_amplitude(slice_seconds(&audio, 0.5, 1.0), frequency))
    };
    for (expression, expected) in [
        ("SpectralFilter(Fft(Sine(500.0) + Sine(5000.0)), [[1000, 1], [2000, 0.25]])", [1.0, 0.25]),
        (
            "Freeze(Fft(Sine(500.0) * Gate(go, 0.3) + Sine(5000.0) * (1.0 - Gate(go, 0.3))), 1.0 - Gate(go, 0.2))",
            [1.0, 0.0],
        ),
        ("CrossSynthesis(Fft(Sine(500.0) + Sine(5000.0)), Fft(Sine(500.0) * 0.1 + Sine(5000.0) * 0.6))", [0.1, 0.6]),
    ] {
        for (actual, expected) in measure_amplitudes(&format!("Ifft({expression})")).into_iter().zip(expected) {
            assert_near(actual, expected, 0.01);
        }
    }
}

#[test]
fn grains_follow_position_and_pitch() {
    let directory = TempProject::new();
    directory.write_wav(
        "two.wav",
        22_050,
        &[generate_sine(300.0, 1.0, 22_050), generate_sine(1000.0, 1.0, 22_050)].concat(),
    );
    for (position, pitch, frequency) in [(0.2, 1.0, 300.0), (0.7, 1.5, 1500.0)] {
        let audio =
            render_with_files(&directory, &format!("Grains(\"two.wav\", {position:?}, pitch: {pitch:?}).left"), 1.0);
        assert_near(measure_centroid(&audio), frequency, 15.0);
    }
}

#[test]
fn control_signals_reach_expected_values_on_time() {
    let render_last_sample =
        |expression: &str, seconds: f64| f64::from(*render_expression(expression, seconds).last().unwrap());
    for (expression, seconds, expected) in [
        ("Decay(go, 0.3) * 1000.0 * 0.005", 0.3, 0.005),
        ("Adsr(Gate(go, 0.5), 0.1, 0.2, 0.5, 0.4)", 0.2, 0.75),
        ("Envelope(Gate(go, 0.5), 0.1, 0.2, 0.5, 0.4)", 0.7, 0.25),
        ("Line(go, -1.0, 1.0, 1.0)", 0.75, 0.5),
        ("Sweep(go, 4.0, 1.0, 1.0)", 0.5, 2.0),
        ("Lfo(0.5, 0.25)", 1.0, -1.0),
        ("Smooth(Gate(go, 0.1), 0.2)", 0.3, 0.368),
        ("Glide(Gate(go, 0.1), 0.2)", 0.3, 0.368),
        ("Follower(Gate(go, 0.1) * -1.0, 0.001, 0.2)", 0.3, 0.368),
        ("Latch(Phasor(1.0))", 0.4, 0.4),
        ("Hold(Line(go, 0.0, 1.0, 1.0), Metro(4.0))", 0.7, 0.5),
        ("Crush(0.3, bits: 3.0)", 0.1, 0.25),
    ] {
        assert_near(render_last_sample(expression, seconds) / expected, 1.0, 0.015);
    }
}
