//! Runs each fuzz target on a few valid and invalid inputs, so that the targets keep working between fuzzing runs.

use std::path::Path;
use std::process::Command;

use hearken_fuzz::{fuzz_audio, fuzz_bank, fuzz_level, fuzz_markov, fuzz_patch, fuzz_script, fuzz_sounds, fuzz_table};

fn read_fixture(file_name: &str) -> Vec<u8> {
    std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/fixtures").join(file_name)).unwrap()
}

/// Adapts a target for text to bytes, as `fuzz_target!` does.
fn adapt_text_target(target: fn(&str) -> bool) -> impl Fn(&[u8]) -> bool {
    move |bytes| str::from_utf8(bytes).is_ok_and(target)
}

/// Asserts that `target` accepts `valid_input` and rejects `invalid_input`, and that its binary executes both, an empty
/// input, a truncated one and one that is not UTF-8.
fn check_target(binary_path: &str, target: impl Fn(&[u8]) -> bool, valid_input: &[u8], invalid_input: &[u8]) {
    assert!(target(valid_input), "the valid input was rejected");
    assert!(!target(invalid_input), "the invalid input was accepted");

    let directory = tempfile::tempdir().unwrap();
    let inputs = [valid_input, invalid_input, b"", &valid_input[..valid_input.len() / 2], b"\xff\x00\xfe"];
    // Given files instead of a corpus directory, a libFuzzer binary executes each once and exits.
    let mut command = Command::new(binary_path);
    for (index, input) in inputs.iter().enumerate() {
        let input_path = directory.path().join(format!("input-{index}"));
        std::fs::write(&input_path, input).unwrap();
        command.arg(input_path);
    }
    let output = command.current_dir(directory.path()).output().unwrap();
    let log = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{log}");
    assert_eq!(log.lines().filter(|line| line.starts_with("Executed ")).count(), inputs.len(), "{log}");
}

#[test]
fn audio_target_handles_valid_and_invalid_inputs() {
    // The data size of 0 must be repaired.
    let wav = b"RIFF\0\0\0\0WAVEfmt \x10\0\0\0\x01\0\x01\0\x40\x1f\0\0\x40\x1f\0\0\x01\0\x08\0data\0\0\0\0\x80\xc0";
    check_target(env!("CARGO_BIN_EXE_audio"), fuzz_audio, wav, b"RIFF\0\0\0\0WAVE");
    for name in ["surround.ogg", "stereo.mp3", "stereo.flac", "lossless.m4a"] {
        let file = read_fixture(&format!("../../crates/decode/fixtures/{name}"));
        check_target(env!("CARGO_BIN_EXE_audio"), fuzz_audio, &file, &file[..20]);
    }
}

#[test]
fn bank_target_handles_valid_and_invalid_inputs() {
    check_target(env!("CARGO_BIN_EXE_bank"), fuzz_bank, &hearken_fuzz::read_fixture_manifest(), b"not CBOR");
}

#[test]
fn level_target_handles_valid_and_invalid_inputs() {
    let map = b"######\n#..#.#\n#....#\n######\n";
    let map_with_unknown_symbol = b"###\n#?#\n###\n";
    check_target(env!("CARGO_BIN_EXE_level"), adapt_text_target(fuzz_level), map, map_with_unknown_symbol);
}

#[test]
fn markov_target_handles_valid_and_invalid_inputs() {
    check_target(env!("CARGO_BIN_EXE_markov"), fuzz_markov, &read_fixture("version-1.markov"), b"not a model");
}

#[test]
fn patch_target_handles_valid_and_invalid_inputs() {
    let valid_patch = b"patch Tone { output audio out; out = Sine(440.0) * 0.1; }";
    let invalid_patch = b"patch Tone { output audio out; out = Missing(); }";
    check_target(env!("CARGO_BIN_EXE_patch"), adapt_text_target(fuzz_patch), valid_patch, invalid_patch);
}

#[test]
fn script_target_handles_valid_and_invalid_inputs() {
    let valid_script = br#"soundobject { source glass = "Glass" -> Master; event Init() { glass.Trigger(); } }"#;
    let invalid_script = b"soundobject { event Init() { missing.Trigger(); } }";
    check_target(env!("CARGO_BIN_EXE_script"), adapt_text_target(fuzz_script), valid_script, invalid_script);
}

#[test]
fn sounds_target_handles_valid_and_invalid_inputs() {
    let library = read_fixture("version-1.sounds");
    check_target(env!("CARGO_BIN_EXE_sounds"), adapt_text_target(fuzz_sounds), &library, b"not a library");
}

#[test]
fn table_target_handles_valid_and_invalid_inputs() {
    check_target(env!("CARGO_BIN_EXE_table"), fuzz_table, b"0,1\n1,0\n", b"0,1\n-1,x\n");
}
