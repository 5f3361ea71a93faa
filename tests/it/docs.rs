//! Checks the manual's generated reference and its listings.

use crate::support::measure::generate_sine;
use crate::support::temp_dir::TempProject;
use crate::support::{EngineFixture, get_repository_path, list_files};

#[test]
fn built_ins_reference_is_up_to_date() {
    let page = std::fs::read_to_string(get_repository_path("docs/built-ins.md")).unwrap();
    let output = TempProject::new().run_hearken("reference").assert_success();
    assert!(output.stdout == page, "run `hearken reference > docs/built-ins.md`");
}

/// Writes a file for each WAV path that `code` quotes. `{}` expands to each enum value or index that the manual uses.
fn write_referenced_audio(directory: &TempProject, code: &str) {
    for pattern in code.split('"').filter(|text| text.ends_with(".wav")) {
        for value in ["grass", "gravel", "stone", "wood", "0", "1", "2"] {
            let name = pattern.replace("{}", value).replace('*', "1");
            directory.write_wav(&name, 8000, &generate_sine(440.0, 0.5, 8000));
        }
    }
}

/// Each listing is a complete file. An info string such as `gaf walker.gaf` gives it a name, by which later listings of
/// the page can refer to it. A script that exists only to be imported has no sound object.
#[test]
fn listings_compile_without_warnings_and_run_without_faults() {
    let mut checked_count = 0;
    for page in list_files("docs", "md").into_iter().chain([get_repository_path("README.md")]) {
        let text = std::fs::read_to_string(&page).unwrap();
        let directory = TempProject::new();
        directory.write_file("castle.ldtk", include_str!("../fixtures/castle.ldtk"));
        for listing in text.split("```").skip(1).step_by(2) {
            let (info_string, code) = listing.split_once('\n').unwrap();
            let (language, name) = match info_string.split_once(' ') {
                Some((language, name)) => (language, name.to_owned()),
                None => (info_string, format!("listing.{info_string}")),
            };
            directory.write_file(&name, code);
            write_referenced_audio(&directory, code);
            // Every TOML listing other than a Cargo manifest is a scene.
            if !matches!(language, "gaf" | "gpo" | "toml") || name == "Cargo.toml" {
                continue;
            }
            let output = directory.run_hearken(&format!("check {name}"));
            assert_eq!((output.exit_code, &*output.stderr), (0, ""), "in {}:\n{code}", page.display());
            if language == "gaf" {
                let mut fixture = EngineFixture::from_path(directory.get_path(&name));
                fixture.render_left(1.0);
                assert_eq!(fixture.get_faults(), [], "in {}:\n{code}", page.display());
            }
            checked_count += 1;
        }
    }
    assert!(checked_count > 15);
}
