//! The sandbox of mods, input that exceeds limits, and output that cannot be written.

use std::process::Command;

use hearken::{Engine, EngineError, EngineSettings, LoadError, Project, SandboxError};

use crate::support::measure::generate_sine;
use crate::support::temp_dir::{HEARKEN_BINARY, TempProject};

#[test]
fn mod_reads_only_its_own_directory_and_errors_reveal_no_other_files() {
    const ACCESS_DENIED: &str = "is not a file in the mod's directory";
    let directory = TempProject::new();
    let hum = "patch Hum { output audio out; out = Sine(); }";
    for subdirectory in ["game", "mod/own"] {
        directory.write_wav(&format!("{subdirectory}/secret.wav"), 8000, &generate_sine(440.0, 0.1, 8000));
        directory
            .write_file(&format!("{subdirectory}/secret.gpo"), hum)
            .write_file(&format!("{subdirectory}/secret.gaf"), "const integer X = 1;");
        directory.write_file(&format!("{subdirectory}/secret.csv"), "0.5,0.5\n");
    }
    directory.write_file(
        "mod/Inner.gpo",
        "patch Inner { input audio in; output audio out; out = Convolve(in, \"../game/secret.wav\"); }",
    );
    let open_mod = |text: &str| {
        directory.write_file("mod/a.gaf", text);
        Project::new().open_mod(directory.get_path("mod"), "a.gaf")
    };
    let get_error_message = |text: &str| {
        let error = open_mod(text).unwrap_err();
        assert!(matches!(error, LoadError::Source(_)), "{error}");
        error.to_string()
    };
    let mut outside_paths = vec![
        "../game".to_owned(),
        "own/../../game".to_owned(),
        "..\\game".to_owned(),
        "nowhere/../../game".to_owned(),
        directory.get_path("game").display().to_string(),
    ];
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(directory.get_path("game"), directory.get_path("mod/link")).unwrap();
        std::os::unix::fs::symlink(directory.get_path("game/secret.wav"), directory.get_path("mod/linked.wav"))
            .unwrap();
        outside_paths.push("link".to_owned());
        assert!(get_error_message("soundobject { source s = \"link*.wav\"; }").contains(ACCESS_DENIED));
    }
    for template in [
        "import \"@/secret\"; soundobject {}",
        "soundobject { source s = \"@/secret\"; }",
        "soundobject { source s = \"@/secret.wav\"; }",
        "soundobject { source s = \"@/s*.wav\"; }",
        "soundobject { ProbVector p = \"@/secret.csv\"; }",
    ] {
        open_mod(&template.replace('@', "own/../own")).unwrap();
        for path in &outside_paths {
            let [existing, missing] = ["secret", "secrex"]
                .map(|name| get_error_message(&template.replace('@', path).replace("secret", name)));
            assert!(existing.contains(ACCESS_DENIED), "{existing}");
            assert_eq!(existing, missing.replace("secrex", "secret"));
        }
    }
    assert!(get_error_message("soundobject { filter f = \"Inner\"; }").contains(ACCESS_DENIED));
    open_mod("soundobject { source s = \"Footstep\"; }").unwrap();
    let error = Project::new().open_mod(directory.get_path("mod"), "../game/secret.gaf").unwrap_err();
    assert!(matches!(error, LoadError::Sandbox(SandboxError::AccessDenied { .. })), "{error}");
    // The sandbox applies only to `open_mod`.
    directory.write_file("mod/b.gaf", "soundobject { source s = \"../game/secret.wav\"; }");
    Project::new().open(directory.get_path("mod/b.gaf")).unwrap();
}

#[test]
fn small_source_with_huge_output_is_rejected_with_short_error() {
    let format_objects = |count: usize, members: &str| {
        (0..count).map(|index| format!("soundobject A{index} {{ {members} }}\n")).collect::<String>()
    };
    let long_comment = format!("function F() {{ /* {} */ }}\n", "x".repeat(1 << 20));
    for (text, cause) in [
        (format_objects(5000, ""), "at most 4096 sound objects"),
        (format_objects(100, "float _x[4000000];"), "512 MB together"),
        (long_comment + &format_objects(100, ""), "counted for each"),
    ] {
        let error = Project::new().embed("a.gaf", &text).compile("a.gaf").unwrap_err();
        let message = error.to_string();
        assert!(matches!(error, LoadError::Source(_)), "{message}");
        assert!(message.contains(cause) && message.len() < 20_000, "{message}");
    }
}

#[test]
fn total_voice_memory_is_limited() {
    let mut project = Project::new();
    for index in 0..4 {
        project.embed(
            format!("P{index}.gpo"),
            "patch P { voices 160; input trigger go; output audio out; out = Delay(Decay(go, 1::s), 10::s); }",
        );
    }
    let sources: String = (0..4).map(|index| format!("source s{index} = \"P{index}\" -> Master;")).collect();
    let compiled = project.embed("a.gaf", &format!("soundobject {{ {sources} }}")).compile("a.gaf").unwrap();
    let error = Engine::new(EngineSettings::default()).0.create(&compiled.scripts[0]).err().unwrap();
    let EngineError::Create { cause, .. } = &error else { panic!("expected `Create`, got {error:?}") };
    assert!(matches!(**cause, EngineError::VoiceMemoryLimit { .. }), "{error}");
    assert!(error.to_string().contains("1024 MB"), "{error}");
}

#[test]
fn maximum_source_count_loads_from_bank() {
    let directory = TempProject::new();
    directory
        .write_file("a.gaf", "soundobject { source s[16384] = \"Glass\" -> Master; }")
        .run_hearken("pack a.gaf -o a.bank")
        .assert_success();
    directory.run_hearken("check a.bank").assert_success();
}

/// The commands that write a file: the arguments that precede its path, and its extension.
const WRITING_COMMANDS: [(&str, &str); 5] = [
    ("render scene.toml --duration 2s -o", "wav"),
    ("render scene.toml --log", "jsonl"),
    ("pack walker.gaf -o", "bank"),
    ("map scene.toml -o", "png"),
    ("sounds build . -o", "sounds"),
];

#[cfg(unix)]
#[test]
fn full_disk_is_reported_and_preserves_existing_file() {
    let directory = TempProject::new();
    directory.run_hearken("new .").assert_success();
    for (arguments, extension) in WRITING_COMMANDS {
        let name = format!("out.{extension}");
        directory.write_file(&name, "original");
        // A file size limit makes writes fail, as a full disk does.
        let shell_script = format!("trap '' XFSZ; ulimit -f 1; exec \"$0\" {arguments} {name}");
        directory
            .run_command(Command::new("sh").args(["-c", &shell_script, HEARKEN_BINARY]))
            .assert_failure("too large");
        assert_eq!(directory.read_file(&name), b"original");
        std::fs::remove_file(directory.get_path(&name)).unwrap();
        assert_eq!(std::fs::read_dir(directory.get_path("")).unwrap().count(), 4, "{arguments} left a temporary file");
    }
}

#[test]
fn closed_pipe_is_reported_and_preserves_existing_file() {
    let directory = TempProject::new();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    directory.run_hearken("new .").assert_success();
    let arguments = "render scene.toml --duration 60s --log - -o out.wav".split(' ');
    let output = directory
        .write_file("out.wav", "original")
        .run_command(Command::new(HEARKEN_BINARY).args(arguments).stdout(writer));
    output.assert_failure("cannot write the log to stdout");
    assert_eq!(directory.read_file("out.wav"), b"original");
}

#[test]
fn commands_never_overwrite_their_inputs() {
    let directory = TempProject::new();
    directory.run_hearken("new .").assert_success();
    let original = directory.read_file("Chime.gpo");
    for (arguments, _) in WRITING_COMMANDS {
        assert_ne!(directory.run_hearken(&format!("{arguments} Chime.gpo")).exit_code, 0, "{arguments}");
        assert_eq!(directory.read_file("Chime.gpo"), original);
    }
}

#[cfg(unix)]
#[test]
fn interrupt_preserves_existing_file_and_removes_temporary_file() {
    let directory = TempProject::new();
    // The input is a FIFO, so the command blocks on reading it while its temporary file exists.
    let shell_script =
        "mkfifo a.gaf; echo original > a.bank; \"$0\" pack a.gaf -o a.bank & exec 3> a.gaf; kill -INT $!; wait $!";
    let output = directory.run_command(Command::new("sh").args(["-c", shell_script, HEARKEN_BINARY]));
    assert!(output.exit_code == 130 && output.stderr.contains("interrupted"), "{output:?}");
    assert_eq!(
        (directory.read_file("a.bank"), std::fs::read_dir(directory.get_path("")).unwrap().count()),
        (b"original\n".to_vec(), 2)
    );
}

#[cfg(unix)]
#[test]
fn termination_signal_removes_temporary_file_unless_it_is_ignored() {
    let cases = [
        ("", "kill -TERM $!", 143),
        ("", "kill -HUP $!", 129),
        ("trap '' HUP;", "kill -HUP $!; sleep 0.2; kill $!", 143),
    ];
    for (setup, send_signals, expected_exit_code) in cases {
        let directory = TempProject::new();
        let shell_script =
            format!("{setup} mkfifo a.gaf; \"$0\" pack a.gaf -o a.bank & exec 3> a.gaf; {send_signals}; wait $!");
        // A shell cannot restore a signal that its parent ignores, as under `nohup`.
        let inherits_ignored_hangup = Command::new("sh").args(["-c", "kill -HUP $$"]).status().unwrap().success();
        if expected_exit_code == 129 && inherits_ignored_hangup {
            continue;
        }
        let output = directory.run_command(Command::new("sh").args(["-c", &shell_script, HEARKEN_BINARY]));
        assert_eq!(output.exit_code, expected_exit_code, "{output:?}");
        assert_eq!(std::fs::read_dir(directory.get_path("")).unwrap().count(), 1);
    }
}

#[test]
fn control_characters_in_scripts_reach_the_log_but_not_the_terminal() {
    let directory = TempProject::new();
    let text = "a\u{1b}[2J\u{7}\u{9b}\\\tb";
    directory.write_file("a.gaf", format!("soundobject {{ event Init() {{ Print(\"{text}\"); }} }}"));
    directory.write_file("b.gaf", format!("soundobject {{ source s = \"{text}\"; }} // {text}"));
    assert_eq!(directory.run_hearken("render a.gaf --log -").parse_records("print")[0]["text"], text);
    for command in ["render a.gaf --profile", "inspect a.gaf", "check b.gaf"] {
        let output = directory.run_hearken(command);
        assert!(!(output.stdout + &output.stderr).contains(['\u{1b}', '\u{7}', '\u{9b}']), "{command}");
    }
}
