//! Generates the typed API of the scripts.

fn main() -> Result<(), hearken::Diagnostics> {
    hearken::bindings::build(hearken::Project::new(), ["walker.gaf"])
}
