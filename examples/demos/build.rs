//! Generates the typed API of the demos' scripts.

fn main() -> Result<(), hearken::Diagnostics> {
    hearken::bindings::build(hearken::Project::new(), ["sounds/cast.gaf"])
}
