//! The `hearken` command-line tool.

use std::process::Command;

use crate::support::measure::measure_peak;
use crate::support::temp_dir::{TempProject, read_left_channel};

const TUNE: &str = r#"soundobject Tune {
    shared integer root = 60 in [0, 100];
    source lute = "StringSynth" -> Master;
    event Play(integer step) { lute.NoteOn(root + step); }
}"#;

#[test]
fn cues_apply_on_their_frame_with_sets_before_events() {
    let directory = TempProject::new();
    directory.write_file("tune.gaf", TUNE);
    let arguments =
        "render tune.gaf --duration 1s --event Play(2)@1001samples --set root=50@1001samples --log - -o a.wav";
    let note = &directory.run_hearken(arguments).assert_success().parse_records("note")[0];
    assert_eq!((note["frame"].as_u64(), note["pitch"].as_f64()), (Some(1001), Some(52.0)));
    let audio = read_left_channel(&directory.get_path("a.wav"));
    assert_eq!((audio.len(), audio.iter().position(|sample| *sample != 0.0)), (48_000, Some(1001)));
}

#[test]
fn failed_render_preserves_existing_output() {
    let directory = TempProject::new();
    directory
        .write_file("bad.gaf", "soundobject {\n  source s = \"missing.wav\" -> Master;\n}")
        .write_file("a.wav", "original");
    let output = directory.run_hearken("render bad.gaf -o a.wav");
    output.assert_failure("bad.gaf:2:14");
    output.assert_failure("missing.wav");
    directory.run_hearken("render missing.gaf -o a.wav").assert_failure("missing.gaf");
    assert_eq!(directory.read_file("a.wav"), b"original");
    assert_eq!(std::fs::read_dir(directory.get_path("")).unwrap().count(), 2);
}

#[test]
fn render_never_overwrites_its_input() {
    let directory = TempProject::new();
    let original = directory.write_wav("a.wav", 48_000, &[0.5; 100]).read_file("a.wav");
    directory.run_hearken("render a.wav -o a.wav").assert_failure("also uses that file");
    assert_eq!(directory.read_file("a.wav"), original);
}

#[test]
fn script_fault_exits_with_1_after_writing_output() {
    let directory = TempProject::new();
    directory.write_file(
        "a.gaf",
        "soundobject {\nfunction integer Invert(integer n) { return 1 / n; }\nevent Init() { Print(Invert(0)); }\n}",
    );
    let output = directory.run_hearken("render a.gaf --duration 10ms -o a.wav");
    output.assert_failure("at a.gaf:2, in Invert\n  called from a.gaf:3, in Init");
    assert_eq!(read_left_channel(&directory.get_path("a.wav")).len(), 480);
}

#[test]
fn scene_and_level_accept_any_line_ending() {
    let logs = ["\n", "\r\n", "\r"].map(|line_ending| {
        let directory = TempProject::new();
        directory.run_hearken("new .").assert_success();
        for name in ["scene.toml", "yard.txt"] {
            directory
                .write_file(name, String::from_utf8(directory.read_file(name)).unwrap().replace('\n', line_ending));
        }
        directory.run_hearken("render scene.toml --duration 4s --log -").assert_success().parse_records("percept")
    });
    assert!(!logs[0].is_empty() && logs.iter().all(|log| *log == logs[0]));
}

#[test]
fn script_encoding_and_line_endings_do_not_change_audio() {
    let utf16 = format!("\u{feff}{TUNE}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let encodings: [Vec<u8>; 3] = [TUNE.into(), format!("\u{feff}{}", TUNE.replace('\n', "\r\n")).into(), utf16];
    let renders = encodings.map(|bytes| {
        let directory = TempProject::new();
        directory
            .write_file("TUNE.GAF", bytes)
            .run_hearken("render TUNE.GAF --duration 100ms --event Play(0) -o a.wav")
            .assert_success();
        read_left_channel(&directory.get_path("a.wav"))
    });
    assert!(measure_peak(&renders[0]) > 0.01 && renders.iter().all(|render| *render == renders[0]));
}

#[test]
fn scene_errors_name_location_or_cause() {
    let directory = TempProject::new();
    directory.write_file("tune.gaf", TUNE);
    let object = "[[object]]\nname = \"a\"\nscript = \"tune.gaf\"\n";
    for (scene, expected) in [
        ("[[listener]]\nname = \"a\"\nat = [1, 1]\nfaceing = 3".to_owned(), "did you mean `facing`?"),
        ("[player]\nat = [nan, 1]".to_owned(), "scene.toml:2"),
        ("[level]\nfile = \"missing.map\"".to_owned(), "missing.map"),
        (format!("{object}[[cue]]\nobject = \"a\"\nevent = \"Plya(1)\""), "did you mean `Play`?"),
        (format!("{object}[[cue]]\nobject = \"a\"\nset = {{ root = true }}"), "not of type `integer`"),
    ] {
        directory.write_file("scene.toml", scene).run_hearken("check scene.toml").assert_failure(expected);
    }
}

#[test]
fn demo_runs_without_files_and_listeners_recognize_footsteps_and_glass() {
    let directory = TempProject::new();
    let output = directory.run_hearken("demo -o demo.wav --log -").assert_success();
    let percepts = output.parse_records("percept");
    for (emitter, category) in [("thief", "footstep"), ("vase", "impact/glass")] {
        let final_percepts: Vec<_> =
            percepts.iter().filter(|percept| percept["emitter"] == emitter && percept["final"] == true).collect();
        let correct_count =
            final_percepts.iter().filter(|percept| percept["category"].as_str().unwrap().starts_with(category)).count();
        assert!(
            2 * correct_count > final_percepts.len(),
            "{correct_count} of {} percepts are {category}",
            final_percepts.len()
        );
    }
    assert!(output.parse_records("note").len() > 50);
    assert!((0.1..=1.0).contains(&measure_peak(&read_left_channel(&directory.get_path("demo.wav")))));
}

#[test]
fn inspect_shows_events_variables_memory_and_bytecode() {
    let directory = TempProject::new();
    directory.write_file(
        "count.gaf",
        "soundobject {\nshared float rate = 2 in [1, 9];\ninteger seen[4];\n\
         event Tick(integer at) {\nseen[at] += 1;\nnext = 1::s / rate;\n}\n}",
    );
    insta::assert_snapshot!(directory.run_hearken("inspect count.gaf").assert_success().stdout);
}

#[test]
fn profile_lists_objects_patches_and_stages_without_changing_audio() {
    let directory = TempProject::new();
    directory.run_hearken("demo --duration 3s -o plain.wav").assert_success();
    let table = directory.run_hearken("demo --duration 3s -o profiled.wav --profile").assert_success().stderr;
    for row in [
        "over 3.0",
        "object   Thief",
        "patch    Footstep",
        "mixer ",
        "hearing  propagation",
        "hearing  recognition",
        "slowest block",
    ] {
        assert!(table.contains(row), "no row {row:?} in {table}");
    }
    assert!(directory.read_file("plain.wav") == directory.read_file("profiled.wav"));
}

#[test]
fn new_project_renders_and_never_overwrites_files() {
    let directory = TempProject::new();
    directory.run_hearken("new game").assert_success();
    assert_eq!(directory.run_hearken("check game/scene.toml").assert_success().stderr, "");
    assert!(
        directory
            .run_hearken("render game/scene.toml --duration 5s -o a.wav")
            .assert_success()
            .stdout
            .contains("guard      hears")
    );
    directory.write_file("game/walker.gaf", "edited").run_hearken("new game").assert_failure("already");
    assert_eq!(directory.read_file("game/walker.gaf"), b"edited");
    assert!(directory.run_hearken("completions zsh").assert_success().stdout.contains("--watch"));
}

/// The files that `hearken new --rust` writes in addition to those of `hearken new`.
const RUST_PROJECT_FILES: [&str; 4] = ["Cargo.toml", "build.rs", "src/main.rs", ".cargo/config.toml"];

fn read_manifest(directory: &TempProject, project_name: &str) -> toml::Table {
    let bytes = directory.read_file(&format!("{project_name}/Cargo.toml"));
    String::from_utf8(bytes).unwrap().parse().unwrap()
}

#[test]
fn new_rust_project_has_sources_and_manifest_with_optimized_dependencies() {
    let directory = TempProject::new();
    directory.run_hearken("new game --rust").assert_success();
    for name in RUST_PROJECT_FILES {
        assert!(!directory.read_file(&format!("game/{name}")).is_empty(), "{name} is empty");
    }
    assert_eq!(directory.run_hearken("check game/scene.toml").assert_success().stderr, "");

    let manifest = read_manifest(&directory, "game");
    assert_eq!(manifest["package"]["name"].as_str(), Some("game"));
    assert_eq!(manifest["profile"]["dev"]["package"]["*"]["opt-level"].as_integer(), Some(3));
    assert_eq!(manifest["dependencies"]["hearken"]["features"], toml::Value::from(vec!["device"]));
    for section in ["dependencies", "build-dependencies"] {
        assert_eq!(manifest[section]["hearken"]["default-features"].as_bool(), Some(false), "{section}");
    }
}

#[test]
fn new_rust_project_derives_valid_package_name_from_any_directory_name() {
    let directory = TempProject::new();
    for name in ["my.game", "3d", "a\"b", "\u{1f3b5}", "hearken", "fn", "build"] {
        directory.run_hearken(&format!("new {name} --rust")).assert_success();
        // Cargo validates the package and target names when it reads a manifest, and `--no-deps` resolves nothing.
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["metadata", "--offline", "--no-deps", "--format-version=1", "--manifest-path"]);
        directory.run_command(cargo.arg(format!("{name}/Cargo.toml"))).assert_success();
        assert_ne!(read_manifest(&directory, name)["package"]["name"].as_str(), Some("hearken"));
    }
}

#[test]
fn new_rust_project_writes_nothing_if_any_file_exists() {
    for name in RUST_PROJECT_FILES {
        let directory = TempProject::new();
        let path = format!("game/{name}");
        directory.write_file(&path, "original").run_hearken("new game --rust").assert_failure("already");
        assert_eq!(directory.read_file(&path), b"original");
        assert_eq!(std::fs::read_dir(directory.get_path("game")).unwrap().count(), 1, "{name}");
    }
}
