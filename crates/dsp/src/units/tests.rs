//! Checks units against their transfer functions and closed-form responses, at 48 kHz.

use std::f64::consts::{PI, SQRT_2, TAU};
use std::sync::Arc;

use hearken_core::clip::Clip;
use hearken_core::rng::Chance;
use hearken_core::time::BLOCK_FRAMES;
use hearken_script::ir::object::Table;
use hearken_script::ir::plan::Operand::{self, Buffer, Constant, Data, Frames};
use hearken_script::ir::plan::{DelayLine, Plan, Step};
use hearken_script::ir::unit::PortKind;
use rustfft::num_complex::Complex64;

use crate::graph::{Voice, VoiceRoute};
use crate::test_support::{TestHost, assert_samples, create_plan, create_step};

const SAMPLE_RATE: f64 = 48_000.0;
const INPUT: Operand = Buffer(0);
const OUTPUT: Operand = Buffer(1);

/// Runs `plan` as an effect from [`INPUT`] to [`OUTPUT`]. `input` is padded with zeros to `frame_count`, which is
/// rounded up to whole blocks.
fn run_plan(plan: Plan, input: &[f32], frame_count: usize) -> Vec<f32> {
    let mut host = TestHost::new(Plan { inputs: vec![0], ..plan }, 1);
    let route = VoiceRoute { insert_position: 1, ..VoiceRoute::default() };
    host.start_voice(Voice { is_held: true, ..Voice::new(1, route, 1.0) }, 0);
    let mut output = Vec::new();
    for start in (0..frame_count).step_by(BLOCK_FRAMES) {
        host.render_block(Some(&std::array::from_fn(|frame| input.get(start + frame).copied().unwrap_or(0.0))));
        output.extend(host.signals[0].channels()[0]);
    }
    output
}

fn run_unit(unit_name: &str, inputs: &[Operand], input: &[f32], frame_count: usize) -> Vec<f32> {
    run_plan(create_plan(vec![create_step(unit_name, inputs, &[OUTPUT])], &[OUTPUT]), input, frame_count)
}

/// Works as [`run_unit`], for a unit with a delay line of `max_length`.
fn run_delay_unit(name: &str, inputs: &[Operand], max_length: Operand, input: &[f32], frame_count: usize) -> Vec<f32> {
    let step = Step { delay_line: Some(0), ..create_step(name, inputs, &[OUTPUT]) };
    let line = DelayLine { max_length, min_length: max_length, is_in_loop: false };
    run_plan(Plan { delay_lines: vec![line], ..create_plan(vec![step], &[OUTPUT]) }, input, frame_count)
}

fn create_table(columns: usize, cells: &[f64]) -> Option<Arc<Table>> {
    Some(Arc::new(Table { columns, cells: cells.to_vec(), ..Table::default() }))
}

fn generate_noise(seed: u64, frame_count: usize) -> Vec<f32> {
    let mut rng = Chance::new(seed);
    (0..frame_count).map(|_| rng.fraction() as f32 - 0.5).collect()
}

/// The discrete-time Fourier transform of `samples` at `hertz`.
fn compute_dtft(samples: &[f32], hertz: f64) -> Complex64 {
    let terms = samples.iter().enumerate();
    terms
        .map(|(frame, sample)| Complex64::from_polar((*sample).into(), -TAU * hertz * frame as f64 / SAMPLE_RATE))
        .sum()
}

fn compute_mean_square(samples: &[f32]) -> f64 {
    samples.iter().map(|sample| f64::from(*sample).powi(2)).sum::<f64>() / samples.len() as f64
}

fn evaluate_sine(hertz: f64, frame: usize) -> f64 {
    (TAU * hertz * frame as f64 / SAMPLE_RATE).sin()
}

/// Asserts that a filter with a cutoff of 3 kHz is the bilinear transform of `prototype`, whose cutoff is 1 rad/s.
#[track_caller]
fn assert_filter_response(unit_name: &str, parameters: &[f32], prototype: impl Fn(Complex64) -> Complex64) {
    let mut inputs = vec![INPUT, Constant(3000.0)];
    inputs.extend(parameters.iter().copied().map(Constant));
    // A small impulse keeps the ladder filter linear.
    let response = run_unit(unit_name, &inputs, &[1e-3], 512);
    for hertz in [0.0, 500.0, 3000.0, 7000.0, 20_000.0] {
        let s = Complex64::new(0.0, (PI * hertz / SAMPLE_RATE).tan() / (PI * 3000.0 / SAMPLE_RATE).tan());
        let actual = compute_dtft(&response, hertz) * 1e3;
        let expected = prototype(s);
        assert!((actual - expected).norm() < 1e-3, "{unit_name} at {hertz} Hz is {actual}, expected {expected}");
    }
}

#[test]
fn two_pole_filters_match_analogue_prototypes() {
    for resonance in [0.0, 0.6] {
        let k = SQRT_2 * (1.0 - f64::from(resonance));
        let denominator = |s: Complex64| s * s + k * s + 1.0;
        assert_filter_response("LowPass", &[resonance], |s| 1.0 / denominator(s));
        assert_filter_response("BandPass", &[resonance], |s| k * s / denominator(s));
        assert_filter_response("HighPass", &[resonance], |s| s * s / denominator(s));
        assert_filter_response("Notch", &[resonance], |s| (s * s + 1.0) / denominator(s));
    }
}

/// The prototypes are those of the Audio EQ Cookbook, in which `a` is the square root of the gain.
#[test]
fn equalizer_filters_match_analogue_prototypes() {
    for gain in [0.25_f32, 3.0] {
        let a = f64::from(gain).sqrt();
        let k = SQRT_2 * a.sqrt();
        assert_filter_response("Peak", &[gain, 2.0], |s| (s * s + s * a / 2.0 + 1.0) / (s * s + s / (2.0 * a) + 1.0));
        assert_filter_response("LowShelf", &[gain], |s| a * (s * s + k * s + a) / (a * s * s + k * s + 1.0));
        assert_filter_response("HighShelf", &[gain], |s| a * (a * s * s + k * s + 1.0) / (s * s + k * s + a));
    }
}

#[test]
fn one_pole_and_ladder_match_analogue_prototypes() {
    assert_filter_response("OnePole", &[], |s| 1.0 / (s + 1.0));
    assert_filter_response("Ladder", &[0.5], |s| 1.0 / ((s + 1.0).powi(4) + 0.5 * 3.96));
}

#[test]
fn sine_and_fm_match_closed_forms() {
    assert_samples(&run_unit("Sine", &[Constant(997.0)], &[], 256), 1e-5, |frame| evaluate_sine(997.0, frame));
    let output = run_unit("Fm", &[Constant(500.0), Constant(1.5), Constant(2.0)], &[], 256);
    assert_samples(&output, 1e-4, |frame| {
        (TAU * 500.0 * frame as f64 / SAMPLE_RATE + 2.0 * evaluate_sine(750.0, frame)).sin()
    });
}

#[test]
fn oscillator_harmonics_match_fourier_series() {
    // One period at 93.75 Hz is 512 frames.
    let [saw, pulse, triangle] = [("Saw", 1), ("Pulse", 2), ("Triangle", 1)]
        .map(|(name, input_count)| run_unit(name, &[Constant(93.75), Constant(0.25)][..input_count], &[], 512));
    for harmonic in (1..=6).map(f64::from) {
        let expected_amplitudes = [
            (&saw, 2.0 / (PI * harmonic)),
            (&pulse, 4.0 / (PI * harmonic) * (PI * harmonic * 0.25).sin().abs()),
            (&triangle, 8.0 / (PI * harmonic).powi(2) * (harmonic % 2.0)),
        ];
        for (period, expected) in expected_amplitudes {
            let actual = compute_dtft(period, 93.75 * harmonic).norm() / 256.0;
            assert!((actual - expected).abs() < 1e-3, "harmonic {harmonic} is {actual}, expected {expected}");
        }
    }
}

#[test]
fn wavetable_omits_harmonics_above_nyquist() {
    let inputs = [Constant(0.0), Constant(9000.0), Constant(0.0)];
    let step = Step { table: create_table(3, &[1.0, 0.5, 0.25]), ..create_step("Harmonics", &inputs, &[OUTPUT]) };
    let output = run_plan(create_plan(vec![step], &[OUTPUT]), &[], 128);
    assert_samples(&output, 1e-4, |frame| evaluate_sine(9000.0, frame) + 0.5 * evaluate_sine(18_000.0, frame));
}

#[test]
fn white_noise_is_uniform_and_uncorrelated() {
    let noise = run_unit("Noise", &[], &[], 8192);
    assert!((compute_mean_square(&noise) - 1.0 / 3.0).abs() < 0.015);
    for lag in 1..=8 {
        let correlation: f32 = noise.iter().zip(&noise[lag..]).map(|(a, b)| a * b).sum();
        assert!((correlation / 8192.0).abs() < 0.015, "the correlation at lag {lag} is {correlation}");
    }
}

#[test]
fn adsr_follows_linear_attack_decay_and_sustain() {
    let inputs = [Constant(1.0), Frames(100.0), Frames(200.0), Constant(0.5), Frames(50.0), Constant(0.0)];
    assert_samples(&run_unit("Adsr", &inputs, &[], 512), 1e-5, |frame| match frame {
        0..100 => frame as f64 / 100.0,
        100..300 => 1.0 - 0.5 * (frame as f64 - 100.0) / 200.0,
        _ => 0.5,
    });
}

#[test]
fn smoother_step_response_is_exponential() {
    let mut step = [1.0; 512];
    step[0] = 0.0;
    let output = run_unit("Smooth", &[INPUT, Frames(100.0)], &step, 512);
    assert_samples(&output, 1e-4, |frame| 1.0 - (-(frame as f64) / 100.0).exp());
}

#[test]
fn resonator_and_modes_ring_as_damped_sines() {
    let evaluate_mode =
        |hertz, decay_frames: f64, frame| evaluate_sine(hertz, frame) * 1e-3_f64.powf(frame as f64 / decay_frames);
    let output = run_unit("Resonator", &[INPUT, Constant(1000.0), Frames(480.0)], &[1.0], 512);
    assert_samples(&output, 1e-3, |frame| evaluate_mode(1000.0, 480.0, frame));

    // The last mode is above the Nyquist frequency. With a damping of 1, the decay time is inverse to the ratio.
    let table = create_table(2, &[1.0, 1.0, 2.0, 0.5, 3.0, 0.0, 4.0, 0.25, 30.0, 1.0]);
    let inputs = [INPUT, Constant(0.0), Constant(1000.0), Frames(480.0), Constant(1.0), Constant(0.0)];
    let plan = create_plan(vec![Step { table, ..create_step("Modes", &inputs, &[OUTPUT]) }], &[OUTPUT]);
    assert_samples(&run_plan(plan, &[1.0], 256), 1e-3, |frame| {
        let modes = [(1.0, 1.0), (2.0, 0.5), (4.0, 0.25)];
        modes.iter().map(|(ratio, level)| level * evaluate_mode(1000.0 * ratio, 480.0 / ratio, frame)).sum()
    });
}

#[test]
fn comb_and_all_pass_match_transfer_functions() {
    let delay = Frames(23.0);
    let comb = run_delay_unit("Comb", &[INPUT, delay, Constant(0.5), Constant(0.25)], delay, &[1.0], 512);
    let all_pass = run_delay_unit("AllPass", &[INPUT, delay, Constant(0.5)], delay, &[1.0], 512);
    for hertz in [0.0, 700.0, 5000.0, 19_000.0] {
        let unit_delay = Complex64::from_polar(1.0, -TAU * hertz / SAMPLE_RATE);
        let line = unit_delay.powi(23);
        let low_pass = 0.75 / (1.0 - 0.25 * unit_delay);
        assert!((compute_dtft(&comb, hertz) - line / (1.0 - 0.5 * low_pass * line)).norm() < 1e-4);
        assert!((compute_dtft(&all_pass, hertz) - (line - 0.5) / (1.0 - 0.5 * line)).norm() < 1e-4);
    }
}

#[test]
fn delay_shifts_sine_by_integer_and_fractional_frames() {
    let input = Vec::from_iter((0..1024).map(|frame| evaluate_sine(500.0, frame) as f32));
    for delay_frames in [7.0, 70.25] {
        let output = run_delay_unit("Delay", &[INPUT, Frames(delay_frames)], Frames(100.0), &input, 1024);
        assert_samples(&output[128..], 1e-4, |frame| {
            (TAU * 500.0 * (frame as f64 + 128.0 - f64::from(delay_frames)) / SAMPLE_RATE).sin()
        });
    }
}

#[test]
fn string_fundamental_has_requested_pitch_and_decay() {
    let inputs = [INPUT, Constant(440.0), Constant(0.5), Constant(0.5), Constant(0.01)];
    let output = run_delay_unit("String", &inputs, Constant(0.01), &[1.0], 6000);
    // Two Hann windows that are 4,800 frames, or 44 periods, apart. The decay over that time is 12 dB.
    let [early, late] = [0, 4800].map(|start| {
        let window = (0..1200).map(|frame| output[start + frame] * (PI * frame as f64 / 1200.0).sin().powi(2) as f32);
        compute_dtft(&Vec::from_iter(window), 440.0)
    });
    let ratio = late / early;
    assert!((20.0 * ratio.norm().log10() + 12.0).abs() < 0.2, "the gain is {}", ratio.norm());
    assert!(ratio.arg().abs() < 0.02, "the phase error is {} radians", ratio.arg());
}

#[test]
fn reverb_decays_by_60_db_in_requested_time() {
    let inputs = [INPUT, INPUT, Constant(0.5), Constant(0.0), Constant(0.0)];
    let plan = create_plan(vec![create_step("Reverberate", &inputs, &[OUTPUT, Buffer(2)])], &[OUTPUT]);
    let output = run_plan(plan, &[1.0], 21_600);
    let [early, late] = [4800, 16_800].map(|start| compute_mean_square(&output[start..start + 4800]));
    let decibels = 10.0 * (late / early).log10();
    assert!((decibels + 30.0).abs() < 2.0, "the level falls by {decibels} dB in 250 ms");
}

#[test]
fn partitioned_convolution_equals_direct_convolution() {
    // The taps reach into the last of the three stages.
    let taps = generate_noise(1, 4500);
    let input = generate_noise(2, 100);
    let clip = Some(Arc::new(Clip::new(48_000, vec![taps.clone()])));
    let step = Step { clip, ..create_step("Convolve", &[INPUT, Constant(0.0), Constant(0.0)], &[OUTPUT]) };
    assert_samples(&run_plan(create_plan(vec![step], &[OUTPUT]), &input, 4700), 1e-4, |frame| {
        let products = input
            .iter()
            .enumerate()
            .filter_map(|(index, sample)| Some(f64::from(*sample) * f64::from(*taps.get(frame.checked_sub(index)?)?)));
        products.sum()
    });
}

#[test]
fn stft_round_trip_is_pure_delay() {
    let steps = vec![create_step("Fft", &[INPUT], &[Data(0)]), create_step("Ifft", &[Data(0)], &[OUTPUT])];
    let PortKind::Data(spectrum_type) = steps[0].unit.outputs[0].kind else { panic!("`Fft` has no data output") };
    let input = generate_noise(1, 1000);
    let output = run_plan(Plan { data: vec![spectrum_type], ..create_plan(steps, &[OUTPUT]) }, &input, 3200);
    assert_samples(&output, 1e-5, |frame| input.get(frame.wrapping_sub(2048)).map_or(0.0, |sample| (*sample).into()));
}

#[test]
fn waveshapers_match_transfer_curves() {
    let get_input = |frame: usize| (frame as f64 - 64.0) / 16.0;
    let ramp = Vec::from_iter((0..128).map(|frame| get_input(frame) as f32));
    assert_samples(&run_unit("Fold", &[INPUT], &ramp, 128), 1e-5, |frame| get_input(frame).sin());
    assert_samples(&run_unit("Saturate", &[INPUT], &ramp, 128), 1e-6, |frame| {
        let x = get_input(frame).clamp(-1.5, 1.5);
        x - 4.0 * x.powi(3) / 27.0
    });
    let table = create_table(2, &[-1.0, 1.0, 0.0, 0.0, 2.0, 2.0]);
    let plan = create_plan(vec![Step { table, ..create_step("Shape", &[INPUT, Constant(0.0)], &[OUTPUT]) }], &[OUTPUT]);
    assert_samples(&run_plan(plan, &ramp, 128), 1e-6, |frame| get_input(frame).clamp(-1.0, 2.0).abs());
}

#[test]
fn compressor_divides_overshoot_by_ratio() {
    let inputs = [INPUT, INPUT, Constant(0.0625), Constant(4.0), Frames(5.0), Frames(50.0)];
    // An overshoot of 24 dB becomes 6 dB, and a level below the knee is unchanged.
    for (level, expected) in [(1.0, 0.125), (0.03, 0.03)] {
        assert_samples(&run_unit("Compress", &inputs, &[level; 256], 256)[128..], 1e-5, |_| expected);
    }
}
