//! Generates the bindings of `door.gaf` and of a variant with a renamed variable, and saves the error of a variant
//! with a typo. `bindings::build` needs the environment of a build script, so the tests cannot call it themselves.

use std::error::Error;
use std::fs;
use std::path::PathBuf;

use hearken::{Project, bindings};

/// Creates a project in which `door.gaf` has the text `script`.
fn create_project(script: &str) -> Project {
    let mut project = Project::new();
    project.embed("door.gaf", script);
    project
}

fn main() -> Result<(), Box<dyn Error>> {
    let output_directory = PathBuf::from(std::env::var("OUT_DIR")?);
    let script = fs::read_to_string("door.gaf")?;

    let result = bindings::build(create_project(&script.replace("Print", "Prnit")), ["door.gaf"]);
    let message = result.err().map(|diagnostics| diagnostics.to_string()).unwrap_or_default();
    fs::write(output_directory.join("typo_error.txt"), message)?;

    let code = bindings::rust(create_project(&script.replace("m_fDistance", "m_fRange")), ["door.gaf"])?;
    fs::write(output_directory.join("renamed.rs"), code)?;

    Ok(bindings::build(Project::new(), ["door.gaf"])?)
}
