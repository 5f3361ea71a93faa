//! The targets for scripts, patches and the tables that scripts import.
//!
//! Each input is loaded as a mod in its own temporary directory, so it cannot read any other file.

use std::path::Path;

use crate::playback::{create_project, render_file};

/// Compiles and renders a script.
pub fn fuzz_script(text: &str) -> bool {
    render_mod(tempfile::tempdir().unwrap().path(), "input.gaf", text)
}

/// Compiles and renders a patch.
pub fn fuzz_patch(text: &str) -> bool {
    render_mod(tempfile::tempdir().unwrap().path(), "input.gpo", text)
}

/// Imports a `.markov` file, and samples from it.
pub fn fuzz_markov(bytes: &[u8]) -> bool {
    sample_table("input.markov", bytes)
}

/// Imports a CSV table, and samples from it.
pub fn fuzz_table(bytes: &[u8]) -> bool {
    sample_table("input.csv", bytes)
}

/// Loads `text` as the file `file_name` of a mod in `directory`, and renders it. Returns whether it loaded.
fn render_mod(directory: &Path, file_name: &str, text: &str) -> bool {
    render_file(create_project().embed(directory.join(file_name), text).open_mod(directory, file_name))
}

/// Samples from a file as each script type that can import one. Returns whether any type accepted it.
fn sample_table(file_name: &str, bytes: &[u8]) -> bool {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join(file_name), bytes).unwrap();
    let mut is_accepted = false;
    for (type_name, calls) in [
        ("MarkovMatrix<integer>", "weights.ChooseNext(); weights.ChooseDuration();"),
        ("ProbVector", "weights.Step(); weights.ChooseNext();"),
    ] {
        let script = format!(
            "soundobject {{
                {type_name} weights = \"{file_name}\";
                event Init() {{ for (integer i = 0; i < 20; i++) {{ {calls} }} }}
            }}"
        );
        is_accepted |= render_mod(directory.path(), "input.gaf", &script);
    }
    is_accepted
}
