//! Real-time playback through an audio server.

use std::io::Write;
use std::process::Command;

use crate::support::get_repository_path;
use crate::support::measure::{measure_cents_error, measure_max_difference, measure_peak};
use crate::support::temp_dir::{CommandOutput, HEARKEN_BINARY, TempProject, read_left_channel};

/// The exit code of `with-virtual-speaker` when no audio server is available.
const NO_SERVER_EXIT_CODE: i32 = 125;

/// Runs a Bash `script` with a virtual output device that is recorded to `recorded.wav`. Returns `None` if no audio
/// server is available, unless `HEARKEN_REQUIRE_SPEAKER` is set.
fn run_with_virtual_speaker(project: &TempProject, script: &str) -> Option<CommandOutput> {
    let output = cfg!(target_os = "linux").then(|| {
        let mut command = Command::new(get_repository_path("tests/tools/with-virtual-speaker"));
        project.run_command(command.env("HEARKEN", HEARKEN_BINARY).args(["recorded.wav", "bash", "-c", script]))
    });
    match output {
        Some(output) if output.exit_code != NO_SERVER_EXIT_CODE => Some(output.assert_success()),
        unavailable => {
            assert!(std::env::var_os("HEARKEN_REQUIRE_SPEAKER").is_none(), "{unavailable:?}");
            // The test harness captures `eprintln!` and discards it when a test passes.
            let notice = b"skipped: playback needs Linux with pulseaudio, pulseaudio-utils and libasound2-plugins\n";
            std::io::stderr().write_all(notice).unwrap();
            None
        }
    }
}

/// Creates a project with the patch `hum.gpo`, a 440 Hz sine.
fn create_sine_project() -> TempProject {
    let project = TempProject::new();
    project.write_file("hum.gpo", "patch Hum { output audio out; out = Sine(440.0) * 0.5; }");
    project
}

fn read_text(project: &TempProject, name: &str) -> String {
    String::from_utf8(project.read_file(name)).unwrap()
}

fn read_raw_samples(project: &TempProject, name: &str) -> Vec<f32> {
    project.read_file(name).as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes)).collect()
}

/// Returns one second of `samples`, starting at the first sample above -60 dBFS.
fn slice_from_onset(samples: &[f32]) -> &[f32] {
    let onset = samples.iter().position(|sample| sample.abs() > 1e-3).unwrap();
    &samples[onset..onset + 48_000]
}

#[test]
fn device_output_matches_an_offline_render() {
    let project = TempProject::new();
    project.write_file(
        "tune.gaf",
        r#"soundobject {
            source lute = "StringSynth" -> Master;
            event Init() { next = 1::s; for (integer i = 0; i < 5; i++) { lute.NoteOn(57 + 2 * i); next = 200::ms; } }
        }"#,
    );
    if run_with_virtual_speaker(&project, "$HEARKEN play tune.gaf --duration 2.5s --buffer 8192").is_some() {
        project.run_hearken("render tune.gaf --duration 2.5s -o rendered.wav").assert_success();
        let recorded = read_left_channel(&project.get_path("recorded.wav"));
        let rendered = read_left_channel(&project.get_path("rendered.wav"));
        assert!(measure_peak(&rendered) > 0.1);
        assert!(measure_max_difference(slice_from_onset(&recorded), slice_from_onset(&rendered)) < 1e-4);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn play_without_a_device_warns_once_and_runs_scripts() {
    let project = TempProject::new();
    project.write_file("a.gaf", r#"soundobject { event Init() { next = 100::ms; Print("late"); } }"#);
    let output = project.run_hearken("play a.gaf --duration 300ms --log -").assert_success();
    assert_eq!(output.stderr.lines().count(), 1, "{}", output.stderr);
    assert!(output.stderr.contains("silent clock"));
    assert_eq!(output.parse_records("print")[0]["t"], 0.1);
}

#[test]
fn play_keeps_its_pitch_after_reconnecting_at_another_sample_rate() {
    let project = create_sine_project();
    let script = r#"$HEARKEN play hum.gpo --duration 60s --buffer 4096 2>stderr.txt & player_pid=$!
        sleep 2; pactl unload-module "$VIRTUAL_SPEAKER_MODULE"
        for _ in $(seq 200); do grep -q stopped stderr.txt && break; sleep 0.1; done
        pactl load-module module-null-sink sink_name=second rate=44100; pactl set-default-sink second
        for _ in $(seq 200); do grep -q again stderr.txt && break; sleep 0.1; done
        parec -d second.monitor --rate=48000 --channels=1 --format=float32le --latency-msec=100 |
            head -c 768000 >reconnected.raw
        kill -INT $player_pid; wait $player_pid"#;
    if run_with_virtual_speaker(&project, script).is_some() {
        let recorded = read_raw_samples(&project, "reconnected.raw");
        let tail = &recorded[recorded.len() - 24_000..];
        let stderr = read_text(&project, "stderr.txt");
        assert!(measure_peak(tail) > 0.4, "{stderr}");
        assert!(measure_cents_error(tail, 440.0).abs() < 1.0, "{stderr}");
    }
}

#[test]
fn device_option_accepts_a_listed_device_and_rejects_an_unknown_one() {
    let project = create_sine_project();
    project.run_hearken("play hum.gpo --device nowhere").assert_failure("`hearken devices` lists them");
    let script = r#"device=$($HEARKEN devices | cut -f1 | grep -m1 pulse)
        $HEARKEN play hum.gpo --duration 1s --buffer 4096 --device "$device""#;
    if run_with_virtual_speaker(&project, script).is_some() {
        assert!(measure_peak(&read_left_channel(&project.get_path("recorded.wav"))) > 0.4);
    }
}

/// Plays `hum.gpo` while the Bash `commands` run, and returns the player's stderr. The commands may use `$player_pid`,
/// and `record_audio SINK FILE`, which blocks until it has recorded two seconds that are not silent.
fn run_during_playback(project: &TempProject, commands: &str) -> Option<String> {
    let script = format!(
        r#"record_audio() {{
            timeout 60 parec -d $1.monitor --rate=48000 --channels=1 --format=s16le --latency-msec=100 |
                tr -d '\0' | head -c 192000 >$2
        }}
        $HEARKEN play hum.gpo --duration 300s --buffer 4096 2>stderr.txt & player_pid=$!
        record_audio virtual_speaker before.raw
        {commands}
        kill -INT $player_pid; wait $player_pid"#
    );
    run_with_virtual_speaker(project, &script).map(|_| read_text(project, "stderr.txt"))
}

#[test]
fn play_follows_a_new_default_device() {
    let project = create_sine_project();
    let commands = "pactl load-module module-null-sink sink_name=second; pactl set-default-sink second
        record_audio second after.raw";
    if let Some(stderr) = run_during_playback(&project, commands) {
        assert_eq!(project.read_file("after.raw").len(), 192_000, "playback stayed on the old device: {stderr}");
    }
}

#[test]
fn stalled_process_reports_an_underrun() {
    let commands = "kill -STOP $player_pid; sleep 1; kill -CONT $player_pid; record_audio virtual_speaker after.raw";
    if let Some(stderr) = run_during_playback(&create_sine_project(), commands) {
        assert!(stderr.contains("ran out of audio"), "no underrun was reported: {stderr}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn terminal_keys_control_the_script_and_ctrl_c_flushes_the_log() {
    let project = TempProject::new();
    let source = r#"soundobject { shared float x = 1 in [0, 2]; event Say() { Print("x is", x); } }"#;
    project.write_file("a.gaf", source);
    // `script` provides a pseudo-terminal. The keys are Right, 1 and Ctrl-C, and each is sent after the screen shows
    // the effect of the previous one.
    let script = r"wait_for_text() { for _ in $(seq 300); do grep -qs -- $1 screen && break; sleep 0.05; done; }
        (
            wait_for_text quits; printf '\033[C'
            wait_for_text 1.100; printf 1
            wait_for_text 'x.is'; sleep 0.3; printf '\003'
        ) | script -qefc $0\ play\ a.gaf\ --log\ log screen";
    let mut command = Command::new("bash");
    command.env("ALSA_CONFIG_PATH", "/dev/null").args(["-c", script, HEARKEN_BINARY]);
    project.run_command(&mut command).assert_success();
    let screen = read_text(&project, "screen");
    for expected in ["[1] Say", "Master", "LUFS", "voices", "CPU"] {
        assert!(screen.contains(expected), "expected {expected:?} in {screen}");
    }
    let record: serde_json::Value = serde_json::from_str(&read_text(&project, "log")).unwrap();
    assert_eq!(record["text"], "x is 1.1");
}
