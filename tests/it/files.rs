//! Audio files: formats, loops, queues, streaming and resampling.

use std::time::Duration;

use hearken::{Chance, EngineSettings, Project};

use crate::support::measure::*;
use crate::support::temp_dir::{TempProject, read_left_channel};
use crate::support::{EngineFixture, get_live_bytes, get_repository_path};

const WAVE_FORMAT_PCM: u16 = 1;
const WAVE_FORMAT_ALAW: u16 = 6;
const WAVE_FORMAT_MULAW: u16 = 7;
const LOOP_PING_PONG: u32 = 1;
const LOOP_REVERSE: u32 = 2;

fn generate_noise(frame_count: usize) -> Vec<f32> {
    let mut rng = Chance::new(frame_count as u64);
    (0..frame_count).map(|_| (rng.fraction() as f32 - 0.5) * 0.5).collect()
}

/// Encodes a RIFF chunk, with a padding byte after a payload of odd length.
fn encode_chunk(id: &[u8; 4], payload: &[u8]) -> Vec<u8> {
    [&id[..], &(payload.len() as u32).to_le_bytes(), payload, &vec![0; payload.len() % 2]].concat()
}

/// Encodes a mono 8 kHz WAV file with two quirks of real files: a wrong RIFF size, and an unknown chunk of odd length.
fn encode_wav(format_tag: u16, bits_per_sample: u16, data: &[u8], trailing_chunks: &[u8]) -> Vec<u8> {
    let channel_count: u16 = 1;
    let sample_rate: u32 = 8000;
    let block_align = bits_per_sample.div_ceil(8);
    let byte_rate = sample_rate * u32::from(block_align);
    let format = [
        &format_tag.to_le_bytes()[..],
        &channel_count.to_le_bytes(),
        &sample_rate.to_le_bytes(),
        &byte_rate.to_le_bytes(),
        &block_align.to_le_bytes(),
        &bits_per_sample.to_le_bytes(),
    ];
    let wrong_riff_size: u32 = 20;
    [
        &b"RIFF"[..],
        &wrong_riff_size.to_le_bytes(),
        b"WAVE",
        &encode_chunk(b"fmt ", &format.concat()),
        &encode_chunk(b"note", b"odd"),
        &encode_chunk(b"data", data),
        trailing_chunks,
    ]
    .concat()
}

/// Renders an object with `hearken render`, which reads streams synchronously and so can run faster than real time.
fn render_offline(project: &TempProject, members: &str, seconds: f64) -> Vec<f32> {
    project.write_file("a.gaf", format!("soundobject {{ {members} }}"));
    project.run_hearken(&format!("render a.gaf --duration {seconds}s -o out.wav")).assert_success();
    read_left_channel(&project.get_path("out.wav"))
}

#[test]
fn irregular_wav_headers_are_read_and_corrupt_files_are_reported() {
    let project = TempProject::new();
    // In G.711, these A-law and μ-law codes decode to 32,256 and 32,124, where full scale is 32,768.
    for (format_tag, bits_per_sample, data, expected_rms) in [
        (WAVE_FORMAT_PCM, 12, [0, 0x40], 0.5),
        (WAVE_FORMAT_ALAW, 8, [0xaa; 2], 0.984_375),
        (WAVE_FORMAT_MULAW, 8, [0x80; 2], 0.980_347),
    ] {
        project.write_file("a.wav", encode_wav(format_tag, bits_per_sample, &data, b""));
        let output = project.run_hearken("inspect a.wav --json").assert_success();
        let properties: serde_json::Value = serde_json::from_str(&output.stdout).unwrap();
        assert_near(properties["rms"].as_f64().unwrap(), expected_rms, 1e-6);
    }
    project.write_file("cut.wav", &encode_wav(WAVE_FORMAT_PCM, 16, &[0; 2000], b"")[..900]);
    project.run_hearken("check cut.wav").assert_failure("cut.wav: the file is truncated");
    project.write_file("text.ogg", "not audio").run_hearken("check text.ogg").assert_failure("text.ogg");
}

#[test]
fn embedded_wav_loop_repeats_after_the_intro_until_leave_loop() {
    // Frame `n`, counted from 0, has the value `(n + 1) / 8`.
    let data: Vec<u8> = (1..=6_i16).flat_map(|eighths| (eighths << 12).to_le_bytes()).collect();
    // Root note 60, and one forward loop over frames 2 to 4.
    let sampler_fields: [u32; 15] = [0, 0, 0, 60, 0, 0, 0, 1, 0, 0, 0, 2, 4, 0, 0];
    let sampler_chunk = encode_chunk(b"smpl", &sampler_fields.map(u32::to_le_bytes).concat());
    let project = TempProject::new();
    project.write_file("a.wav", encode_wav(WAVE_FORMAT_PCM, 16, &data, &sampler_chunk));
    project.write_file(
        "a.gaf",
        r#"soundobject {
            source s = "a.wav" -> Master;
            event Init() { s.SetLoop(true); Voice v = s.Trigger(); next = 64::samples; v.LeaveLoop(); }
        }"#,
    );
    project.run_hearken("render a.gaf --rate 8000 --duration 68samples -o out.wav").assert_success();
    let samples = read_left_channel(&project.get_path("out.wav"));
    let eighths: Vec<i32> = samples.iter().map(|sample| (sample * 8.0) as i32).collect();
    assert_eq!(eighths, [&[1, 2][..], &[3, 4, 5].repeat(21), &[6, 0, 0]].concat());
}

/// Encodes a 16-bit file with one `smpl` loop over `first_frame..=last_frame`.
fn encode_looping_wav(samples: &[i16], loop_type: u32, first_frame: u32, last_frame: u32) -> Vec<u8> {
    let data: Vec<u8> = samples.iter().flat_map(|sample| sample.to_le_bytes()).collect();
    let sampler_fields = [0, 0, 0, 60, 0, 0, 0, 1, 0, 0, loop_type, first_frame, last_frame, 0, 0];
    encode_wav(WAVE_FORMAT_PCM, 16, &data, &encode_chunk(b"smpl", &sampler_fields.map(u32::to_le_bytes).concat()))
}

#[test]
fn ping_pong_and_reverse_loops_complete_their_pass_after_leave_loop() {
    let project = TempProject::new();
    project.write_file(
        "a.gaf",
        r#"soundobject {
            source s = "a.wav" -> Master;
            event Init() { s.SetLoop(true); Voice v = s.Trigger(); next = 192::samples; v.LeaveLoop(); }
        }"#,
    );
    // Frame `n` has the value `(n + 1) / 8`, and the loop has the values 2 to 5.
    let samples = [1, 2, 3, 4, 5, 6].map(|eighths| eighths << 12);
    for (loop_type, expected) in [
        (LOOP_PING_PONG, [&[1, 2, 3, 4, 5][..], &[4, 3, 2, 3, 4, 5].repeat(32), &[6, 0]].concat()),
        (LOOP_REVERSE, [&[1, 2, 3, 4, 5][..], &[5, 4, 3, 2].repeat(47), &[2, 3, 4, 5, 6, 0]].concat()),
    ] {
        project.write_file("a.wav", encode_looping_wav(&samples, loop_type, 1, 4));
        project.run_hearken("render a.gaf --rate 8000 --duration 199samples -o out.wav").assert_success();
        let output = read_left_channel(&project.get_path("out.wav"));
        assert_eq!(output.iter().map(|sample| (sample * 8.0) as i32).collect::<Vec<_>>(), expected);
    }
}

#[test]
fn backward_passes_of_a_stream_match_the_unrolled_file_also_from_a_bank() {
    // The file is streamed, and its loop covers the end of the preloaded frames and several pages.
    let samples: Vec<i16> = generate_noise(1_050_000).iter().map(|sample| (sample * 32_768.0) as i16).collect();
    let forward = &samples[60_000..100_000];
    let backward: Vec<i16> = forward.iter().rev().copied().collect();
    let project = TempProject::new();
    let members = r#"source s = "a.wav" -> Master; event Init() { s.SetLoop(true); s.SetStart(12::s); s.Trigger(); }"#;
    project.write_file("a.gaf", format!("soundobject {{ {members} }}"));
    for (loop_type, iteration) in
        [(LOOP_PING_PONG, [&backward[1..], &forward[1..]].concat()), (LOOP_REVERSE, backward.clone())]
    {
        project.write_file("a.wav", encode_looping_wav(&samples, loop_type, 60_000, 99_999));
        project.run_hearken("pack a.gaf -o a.bank").assert_success();
        project.run_hearken("render a.bank --rate 8000 --duration 11s -o out.wav").assert_success();
        let unrolled = samples[96_000..100_000].iter().chain(iteration.iter().cycle());
        let expected: Vec<f32> = unrolled.take(88_000).map(|sample| f32::from(*sample) / 32_768.0).collect();
        // A start in the middle of a file fades in.
        assert!(
            measure_max_difference(&read_left_channel(&project.get_path("out.wav"))[1000..], &expected[1000..]) < 1e-6
        );
    }
}

#[test]
fn mono_render_has_front_centre_channel_mask() {
    let project = TempProject::new();
    for bit_depth in [24, 32] {
        let arguments = format!("render Bell --speakers mono --bits {bit_depth} --duration 10ms -o out.wav");
        project.run_hearken(&arguments).assert_success();
        assert_eq!(project.read_file("out.wav")[40..44], [4, 0, 0, 0]);
    }
}

#[test]
fn unsupported_audio_format_is_named_by_each_command() {
    let project = TempProject::new();
    project.write_file("a.opus", std::fs::read(get_repository_path("crates/decode/fixtures/stereo.opus")).unwrap());
    for arguments in ["inspect a.opus", "check a.opus", "inspect a.opus -o out.png", "render a.opus -o out.wav"] {
        project.run_hearken(arguments).assert_failure("a.opus: Opus is not supported");
    }
}

#[test]
fn pitched_looping_stream_matches_the_unrolled_file() {
    let noise = generate_noise(30 * 44_100);
    let intro = &noise[22 * 44_100..27 * 44_100];
    let loop_region = &noise[24 * 44_100..27 * 44_100];
    let project = TempProject::new();
    project.write_wav("long.wav", 44_100, &noise);
    project.write_wav("unrolled.wav", 44_100, &[intro, &loop_region.repeat(3)].concat());
    let streamed_members = r#"source s = "long.wav" -> Master;
        event Init() { s.SetLoop(true); s.SetLoopPoints(24::s, 27::s); s.SetStart(22::s); s.Trigger(pitch: 1.37); }"#;
    let unrolled_members = r#"source s = "unrolled.wav" -> Master; event Init() { s.Trigger(pitch: 1.37); }"#;
    let streamed = render_offline(&project, streamed_members, 10.0);
    let unrolled = render_offline(&project, unrolled_members, 10.0);
    assert!(measure_rms(&unrolled) > 0.1);
    // For the first frames, the resampling kernel covers earlier input frames, which only the long file has.
    assert!(streamed[15..] == unrolled[15..]);
}

#[test]
fn stream_uses_little_memory_and_recovers_when_its_missing_file_returns() {
    let project = TempProject::new();
    project.write_wav("long.wav", 48_000, &generate_sine(100.0, 120.0, 48_000));
    project.write_file("a.gaf", r#"soundobject { source s = "long.wav" -> Master; event Init() { s.Trigger(); } }"#);
    let initial_bytes = get_live_bytes();
    let compiled = Project::new().compile(project.get_path("a.gaf")).unwrap();
    assert!(get_live_bytes() - initial_bytes < 2 << 20);

    std::fs::rename(project.get_path("long.wav"), project.get_path("moved.wav")).unwrap();
    let mut fixture = EngineFixture::from_compiled(&compiled, EngineSettings::default());
    let samples = fixture.render_left(2.0);
    assert!(measure_peak(slice_seconds(&samples, 1.0, 1.3)) > 0.49);
    assert_eq!(measure_peak(slice_seconds(&samples, 1.4, 2.0)), 0.0);
    assert_eq!(fixture.engine.starvation_count(), 1);

    std::fs::rename(project.get_path("moved.wav"), project.get_path("long.wav")).unwrap();
    let expected_period = generate_sine(100.0, 0.01, 48_000);
    let has_recovered = (0..3000).any(|_| {
        std::thread::sleep(Duration::from_millis(10));
        measure_max_difference(&fixture.render_left(0.01), &expected_period) < 1e-5
    });
    assert!(has_recovered);
}

#[test]
fn queued_files_match_their_concatenation() {
    let parts = [5003, 3001, 4000].map(generate_noise);
    let project = TempProject::new();
    for (index, part) in parts.iter().enumerate() {
        project.write_wav(&format!("part{index}.wav"), 44_100, part);
    }
    project.write_wav("whole.wav", 44_100, &parts.concat());
    let queued_members = r#"source s = "part*.wav" -> Master;
        event Init() { s.SetInOrder(true); next = 7::samples; s.TriggerAfter(s.TriggerAfter(s.Trigger())); }"#;
    let concatenated_members = r#"source s = "whole.wav" -> Master; event Init() { next = 7::samples; s.Trigger(); }"#;
    let queued = project.create_engine(queued_members).render_left(0.3);
    let concatenated = project.create_engine(concatenated_members).render_left(0.3);
    assert_near(measure_max_difference(&queued, &concatenated), 0.0, 1e-5);
}

#[test]
fn resampled_loop_does_not_drift_in_ten_minutes() {
    let mut click = vec![0.0; 44_100];
    click[22_050] = 0.5;
    let project = TempProject::new();
    project.write_wav("click.wav", 44_100, &click);
    let mut fixture =
        project.create_engine(r#"source s = "click.wav" -> Master; event Init() { s.SetLoop(true); s.Trigger(); }"#);
    for _ in 0..599 {
        fixture.render_left(1.0);
    }
    let last_second = fixture.render_left(1.0);
    assert_eq!(f64::from(last_second[24_000]), measure_peak(&last_second));
    assert_near(measure_peak(&last_second), 0.5, 0.01);
}

#[test]
fn set_pitch_changes_a_playing_file() {
    let project = TempProject::new();
    project.write_wav("a.wav", 44_100, &generate_sine(400.0, 2.0, 44_100));
    for call in ["s.SetPitch(1.5)", "v.SetPitch(1.5)"] {
        let members = format!(
            r#"source s = "a.wav" -> Master; Voice v; event Init() {{ v = s.Trigger(); next = 100::ms; {call}; }}"#
        );
        let samples = project.create_engine(&members).render_left(0.8);
        assert_near(measure_cents_error(slice_seconds(&samples, 0.3, 0.8), 600.0), 0.0, 1.0);
    }
}

#[test]
fn resampler_preserves_the_passband_and_rejects_aliasing() {
    let project = TempProject::new();
    let render_sine = |frequency, pitch| {
        project.write_wav("a.wav", 44_100, &generate_sine(frequency, 2.0, 44_100));
        let members = format!(r#"source s = "a.wav" -> Master; event Init() {{ s.Trigger(pitch: {pitch}); }}"#);
        project.create_engine(&members).render_left(0.5)
    };
    for frequency in [1000.0, 12_000.0] {
        let actual = render_sine(frequency, 1.0);
        let expected = generate_sine(frequency, 0.5, 48_000);
        assert!(measure_max_difference(&actual[20..], &expected[20..]) < 0.5e-3);
    }
    assert!(measure_peak(&render_sine(16_000.0, 2.0)[50..]) < 0.5e-3);
}

#[test]
fn layers_crossfade_at_equal_power() {
    let mut fixture = EngineFixture::new(
        "const float peaks[] = [10, 20, 40];
        function PrintGains(float x) {
            for (integer i = 0; i < 3; i++) Print(Round(100 * ToGain(Layer(x, peaks, i))));
        }
        event Init() { PrintGains(0); PrintGains(30); }",
    );
    fixture.render_left(0.01);
    assert_eq!(fixture.get_prints().join(" "), "100 0 0 0 71 71");
}

/// Evaluates the Catmull-Rom spline through looped `samples` at a fractional `position`.
fn interpolate_catmull_rom(samples: &[f32], position: f64) -> f32 {
    let t = position.fract() as f32;
    let [a, b, c, d] = [samples.len() - 1, 0, 1, 2].map(|offset| samples[(position as usize + offset) % samples.len()]);
    b + 0.5 * t * (c - a + t * (2.0 * a - 5.0 * b + 4.0 * c - d + t * (3.0 * (b - c) + d - a)))
}

#[test]
fn cubic_resampling_is_catmull_rom_and_a_voice_keeps_its_initial_pan() {
    let noise = generate_noise(3001);
    let project = TempProject::new();
    project.write_wav("a.wav", 48_000, &noise);
    for pitch in [0.37, 1.0, 1.93, 2.0, 5.5] {
        let members = format!(
            r#"source s = "a.wav" -> Master;
            event Init() {{
                s.SetResampling(Cubic); s.SetLoop(true); s.SetSoundPan(-0.5);
                s.Trigger(-6::dB, {pitch:?});
                s.SetSoundPan(1.0);
            }}"#
        );
        let [left, right] = project.create_engine(&members).render_stereo(0.2);
        for (channel, pan_angle) in [(left, 22.5_f32), (right, 67.5)] {
            // The gain of -6 dB, and an equal-power pan that has unity gain at the centre.
            let gain = 0.501_187 * 2_f32.sqrt() * pan_angle.to_radians().cos();
            let expected: Vec<f32> =
                (10..9600).map(|frame| gain * interpolate_catmull_rom(&noise, f64::from(frame) * pitch)).collect();
            assert!(measure_max_difference(&channel[10..], &expected) < 2e-4, "pitch {pitch}");
        }
    }
}
