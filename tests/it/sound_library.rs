//! Sound libraries, and `hearken sounds build`.

use std::collections::BTreeSet;

use hearken::{Decibels, SoundLibrary};

use crate::support::get_repository_path;
use crate::support::hearing_fixture::synthesize_known_sounds;
use crate::support::measure::assert_near;
use crate::support::temp_dir::TempProject;

/// Creates a project whose directory `in` holds the known sounds, and two files that a library must skip. The
/// `separator` follows the category in each file's path: `/` gives subdirectories, and `-` a flat directory.
fn create_sounds_project(separator: &str) -> TempProject {
    let project = TempProject::new();
    for (path, samples) in synthesize_known_sounds() {
        project.write_wav(&format!("in/{}.wav", path.replace('/', separator)), 24_000, &samples);
    }
    project.write_file("in/notes.txt", "not audio").write_file("in/.hidden.wav", "not audio");
    project
}

fn build_library(project: &TempProject, options: &str) -> SoundLibrary {
    project.run_hearken(format!("sounds build in -o a.sounds {options}").trim_end()).assert_success();
    SoundLibrary::load(project.get_path("a.sounds")).unwrap()
}

/// Returns the parent category of the sound called `name`.
fn find_category<'a>(library: &'a SoundLibrary, name: &str) -> &'a str {
    let path = library.paths().find(|path| path.ends_with(&format!("/{name}"))).unwrap();
    path.rsplit_once('/').unwrap().0
}

#[test]
fn subdirectories_become_categories_and_the_built_file_matches_its_directory() {
    let project = create_sounds_project("/");
    let arguments = "sounds build in -o a.sounds --level alarm/slow=95 --level alarm=90 --picture a.png";
    let tree = project.run_hearken(arguments).assert_success().stdout;
    let lines: Vec<_> = tree.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    assert_eq!(lines[..6], ["alarm", "quick 90 dB", "slow 95 dB", "steady 90 dB", "call", "falling 70 dB"]);
    assert_eq!(project.run_hearken("inspect a.sounds").assert_success().stdout, tree);

    // The green component in row 6 of the similarity matrix, whose cells are 13 pixels wide.
    let (pixels, row_stride) = project.read_png("a.png");
    let [identical, sibling, unrelated] =
        [6, 8, 2].map(|column| pixels[(46 + 6 * 13) * row_stride + 3 * (290 + 13 * column) + 1]);
    assert!(identical > sibling && sibling > unrelated, "{identical} {sibling} {unrelated}");

    let [from_file, from_directory] = ["a.sounds", "in"].map(|library_path| {
        let scene = format!(
            "[hearing]
            sounds = '{library_path}'
            [[listener]]
            name = 'a'
            at = [9, 0]
            [[sound]]
            name = 'b'
            at = [0, 0]
            level = 80
            file = 'in/call/rising.wav'"
        );
        project.write_file("a.toml", scene);
        project.run_hearken("render a.toml --log -").assert_success().parse_records("percept")
    });
    assert_eq!(from_file, from_directory);
    assert_eq!(from_directory.last().unwrap()["category"], "call/rising");
}

#[test]
fn flat_directory_is_clustered_by_acoustic_similarity() {
    let project = create_sounds_project("-");
    let library = build_library(&project, "");
    let [low_knock, dull_knock, slow_alarm, quick_alarm, call] =
        ["knock-low", "knock-dull", "alarm-slow", "alarm-quick", "call-level"]
            .map(|name| find_category(&library, name));
    assert_eq!(low_knock, dull_knock);
    assert_eq!(slow_alarm, quick_alarm);
    assert_ne!(low_knock, slow_alarm);
    assert_ne!(call, low_knock);
    assert_ne!(call, slow_alarm);
    assert!(SoundLibrary::load(project.get_path("in")).unwrap().paths().eq(library.paths()));

    let reclustered = build_library(&create_sounds_project("/"), "--cluster");
    assert!(find_category(&reclustered, "low").contains("like-"));
}

/// Formats a CSV matrix that rates two known sounds as similar if they have the same index within their categories.
fn format_ratings(delimiter: &str, is_lower_triangle: bool) -> String {
    let names: Vec<_> =
        synthesize_known_sounds().into_iter().map(|(path, _)| path.split_once('/').unwrap().1).collect();
    let mut text = format!("{delimiter}{}\n", names.join(delimiter));
    for (row, name) in names.iter().enumerate() {
        text += name;
        for column in 0..names.len() {
            text += delimiter;
            if !is_lower_triangle || column < row {
                let integer_part = if row % 3 == column % 3 { 6 } else { 1 };
                text += &format!("{integer_part}.{}", row % 3 + column % 3);
            }
        }
        text += "\n";
    }
    text
}

#[test]
fn ratings_determine_the_categories_in_any_csv_dialect() {
    let project = create_sounds_project("/");
    let build_with_ratings = |text: &str| build_library(project.write_file("r.csv", text), "--ratings r.csv");
    let plain_csv = format_ratings(",", false);
    let library = build_with_ratings(&plain_csv);
    assert_eq!(find_category(&library, "long"), find_category(&library, "steady"));
    assert_ne!(find_category(&library, "long"), find_category(&library, "dull"));

    let european_csv = format_ratings(";", true).replace('.', ",").replace('\n', "\r\n").replace("low", "LOW.wav");
    let european_library = build_with_ratings(&format!("\u{feff}Our ratings;;\r\n\r\n{european_csv}"));
    assert_eq!(european_library.paths().collect::<Vec<_>>(), library.paths().collect::<Vec<_>>());

    for (original, replacement, expected) in [
        ("6.0", "six", "r.csv:2: cell E2"),
        ("\ndull", "\ndul", "not one of the names in the header row"),
        ("quick", "fast", "`alarm/quick` has no ratings"),
    ] {
        project.write_file("r.csv", plain_csv.replace(original, replacement));
        project.run_hearken("sounds build in -o a.sounds --ratings r.csv").assert_failure(expected);
    }
}

#[test]
fn build_renders_patches_and_script_events() {
    let project = TempProject::new();
    project.write_file("in/tick.gpo", "patch Tick { input trigger go; output audio out; out = Sine(900.0) * 0.5; }");
    project.write_file("in/effect.gpo", "patch Effect { input audio x; output audio out; out = x * 0.5; }");
    project.write_file(
        "in/people/guard.gaf",
        r#"soundobject {
            source mouth = "Voice" -> Master;
            source hum = "../tick.gpo" -> Master;
            event Shout() { next = 1::s; mouth.Trigger(); }
            event Whistle(float gain = 0) { hum.SetLevel(96::dB); hum.Go(); }
            event Count(integer to) { mouth.Trigger(); }
            event Think() { Print("hm"); }
        }"#,
    );
    let library = build_library(&project, "");
    assert_eq!(
        library.paths().collect::<BTreeSet<_>>(),
        ["people/guard/Init", "people/guard/Shout", "people/guard/Whistle", "tick"].into()
    );
    assert_near(library.usual_level("people/guard/Whistle").unwrap().0, 90.0, 0.2);

    // A failed build leaves the previous output intact.
    project.write_file("in/bad.gaf", "soundobject {");
    project.run_hearken("sounds build in -o a.sounds").assert_failure("bad.gaf:1");
    assert!(SoundLibrary::load(project.get_path("a.sounds")).unwrap().paths().eq(library.paths()));
}

#[test]
fn feature_selection_reduces_disagreement_with_the_categories() {
    let project = create_sounds_project("/");
    let full = build_library(&project, "");
    let reduced = build_library(&project, "--bands 4 --frames 20");
    assert_eq!(full.selected().map(|indices| indices.len()), [16, 50]);
    assert_eq!(reduced.selected().map(|indices| indices.len()), [4, 20]);
    assert!(reduced.disagreement() < full.disagreement(), "{} {}", reduced.disagreement(), full.disagreement());
    project.run_hearken("sounds build in -o a.sounds --bands 17").assert_failure("from 1 to 16 bands");
}

#[test]
fn invalid_arguments_and_corrupt_libraries_are_reported() {
    let project = create_sounds_project("/");
    project.run_hearken("sounds build in -o a.sounds --level knokc=80").assert_failure("`knock`");
    project.run_hearken("sounds build in -o in/knock/low.wav").assert_failure("also uses that file");
    project.run_hearken("sounds build nowhere -o a.sounds").assert_failure("nowhere");
    let text = build_library(&project, "").to_text();
    for (corrupt_text, expected) in [
        (text[..text.len() / 2].to_owned(), "not a valid sound library"),
        (text.replace("\"version\": 1", "\"version\": 2"), "version 2"),
        (text.replace("\"packets\": \"", "\"packets\": \"AAAA"), "take 1"),
    ] {
        project.write_file("b.sounds", corrupt_text).run_hearken("inspect b.sounds").assert_failure(expected);
    }
}

#[test]
fn version_1_library_loads_without_loss() {
    let path = get_repository_path("tests/fixtures/version-1.sounds");
    let library = SoundLibrary::load(&path).unwrap();
    assert_eq!(library.to_text(), std::fs::read_to_string(path).unwrap().replace("\r\n", "\n"));
    assert_eq!(library.paths().collect::<Vec<_>>(), ["pip/high", "pip/low"]);
    assert_eq!(library.usual_level("pip/low"), Some(Decibels(55.0)));
}
