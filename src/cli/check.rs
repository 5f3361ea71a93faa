//! `hearken check`: compiles files, and prints all errors and warnings.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use hearken_core::text::text_file::lowercase_extension;

use super::terminal::{print_stderr, print_warnings};
use super::{CliError, create_project, load_scene};
use crate::{Diagnostics, Project, SampleRate};

pub fn check_files(paths: &[PathBuf]) -> ExitCode {
    let mut project = create_project();
    let mut exit_code = ExitCode::SUCCESS;
    for path in paths {
        match check_file(&mut project, path) {
            Ok(warnings) => print_warnings(&warnings),
            Err(error) => {
                print_stderr(error.format_report());
                exit_code = ExitCode::FAILURE;
            }
        }
    }
    exit_code
}

/// Returns the file's warnings.
fn check_file(project: &mut Project, path: &Path) -> Result<Vec<Diagnostics>, CliError> {
    Ok(match lowercase_extension(path).as_str() {
        "toml" => load_scene(path, SampleRate::STANDARD)?.warnings,
        "mid" | "midi" => {
            project.audition(path)?;
            Vec::new()
        }
        "gaf" | "bank" => vec![project.open(path)?.warnings],
        _ => {
            let (_, warnings) = project.load_sound(path)?;
            vec![warnings]
        }
    })
}
