//! Compiles programs as C and as C++ against the library, and runs them.

#![cfg(unix)]

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;

use hearken::library::PluginError;
use hearken::{Library, Project};

const PACKAGE_DIRECTORY: &str = env!("CARGO_MANIFEST_DIR");
const LANGUAGES: [&str; 2] = ["c", "c++"];

/// Returns the directory of the latest build of the C library.
///
/// Cargo gives each build of each target of a package its own directory, so the library's is a sibling of this test's.
fn find_library_directory() -> Option<PathBuf> {
    let builds = std::env::current_exe().ok()?.ancestors().nth(3)?.read_dir().ok()?;
    let libraries = builds.flatten().filter_map(|build| {
        let directory = build.path().join("out");
        let modification_time = directory.join("libhearken_c.a").metadata().ok()?.modified().ok()?;
        Some((modification_time, directory))
    });
    libraries.max().map(|(_, directory)| directory)
}

/// Runs `command` in `directory`, asserts that it succeeds, and returns its standard output.
fn run_command(command: &mut Command, directory: &Path) -> String {
    let output = command.current_dir(directory).output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Returns a command that compiles the file `source_name` in `tests` as `language`.
fn create_compile_command(language: &str, source_name: &str) -> Command {
    let package_directory = Path::new(PACKAGE_DIRECTORY);
    let mut command = Command::new("cc");
    command.args(["-Wall", "-Wextra", "-Werror", "-I.", "-I"]).arg(package_directory.join("include"));
    command.args(["-x", language]).arg(package_directory.join("tests").join(source_name));
    command
}

/// Compiles, links and runs a program in `directory`, and returns its standard output.
fn run_program(language: &str, source_name: &str, directory: &Path) -> String {
    let library_directory = find_library_directory().expect("Cargo builds the C library before its tests");
    let mut command = create_compile_command(language, source_name);
    command.arg("-L").arg(&library_directory).arg(format!("-Wl,-rpath,{}", library_directory.display()));
    run_command(command.args(["-lhearken_c", "-lm", "-o", "program"]), directory);
    run_command(&mut Command::new(directory.join("program")), directory)
}

#[test]
#[expect(unsafe_code, reason = "the test loads its own plugin")]
fn game_plays_script_receives_percept_and_uses_plugin() -> Result<(), Box<dyn Error>> {
    let temp_directory = tempfile::tempdir()?;
    let directory = temp_directory.path();
    let script_path = directory.join("game.gaf");
    run_command(create_compile_command("c", "unit.c").args(["-shared", "-fPIC", "-o", "unit.so"]), directory);
    std::fs::copy(Path::new(PACKAGE_DIRECTORY).join("tests/game.gaf"), &script_path)?;
    let patch = "patch Halved { output audio out; out = Shrink(Sine(440.0) * 0.4); }";
    std::fs::write(directory.join("halved.gpo"), patch)?;
    assert!(hearken::bindings::c(Project::new(), [&script_path]).is_err(), "`Shrink` must require the plugin");

    let mut library = Library::standard();
    // SAFETY: the plugin was built above from unit.c, which conforms to hearken_unit.h.
    unsafe { library.load_plugin(directory.join("unit.so")) }?;
    let bindings = hearken::bindings::c(Project::with_library(library), [&script_path])?;
    std::fs::write(directory.join("sounds.h"), bindings)?;
    for language in LANGUAGES {
        // The last update is 0.1 s at 48 kHz, and the plugin's unit halves the sine's amplitude of 0.4.
        assert_eq!(run_program(language, "game.c", directory), "4800 frames, peak 0.20\n");
    }
    Ok(())
}

#[test]
#[expect(unsafe_code, reason = "the test loads its own plugin")]
fn plugin_with_more_than_1024_units_is_rejected() -> Result<(), Box<dyn Error>> {
    let directory = tempfile::tempdir()?;
    for (unit_count, is_rejected) in [(1024, false), (1025, true)] {
        let file_name = format!("{unit_count}.so");
        let arguments = [&format!("-DUNIT_COUNT={unit_count}"), "-shared", "-fPIC", "-o", &file_name];
        run_command(create_compile_command("c", "unit.c").args(arguments), directory.path());
        let mut library = Library::standard();
        // SAFETY: the plugin was built above from unit.c, which conforms to hearken_unit.h.
        let error = unsafe { library.load_plugin(directory.path().join(file_name)) }.err();
        assert_eq!(matches!(error, Some(PluginError::TooManyUnits { .. })), is_rejected, "{error:?}");
        assert_eq!(error.is_some(), is_rejected);
    }
    Ok(())
}

#[test]
fn invalid_arguments_fail_with_specific_messages() -> Result<(), Box<dyn Error>> {
    let temp_directory = tempfile::tempdir()?;
    std::fs::write(temp_directory.path().join("counter.gaf"), "soundobject Counter { shared integer count = 0; }")?;
    assert_eq!(run_program("c", "errors.c", temp_directory.path()), "");
    Ok(())
}

#[test]
fn header_keeps_released_abi() {
    for language in LANGUAGES {
        run_command(create_compile_command(language, "abi.c").arg("-fsyntax-only"), Path::new(PACKAGE_DIRECTORY));
    }
}
