//! Creates projects, and renders the files that they accept.

use hearken::{Compiled, Engine, EngineSettings, Library, Limits, LoadError, Project};

/// Returns an empty project. The standard library is built only once.
pub fn create_project() -> Project {
    thread_local!(static LIBRARY: Library = Library::standard());
    Project::with_library(LIBRARY.with(Library::clone))
}

/// Renders a few blocks of the objects in a file, and asserts that every sample is in -1..=1. Returns false if the file
/// did not load.
pub fn render_file(load_result: Result<Compiled, LoadError>) -> bool {
    let Ok(file) = load_result else { return false };
    let limits = Limits { budget: 5000, threads: 64, depth: 32 };
    let (mut engine, mut renderer) = Engine::new(EngineSettings { limits, objects: 4, ..Default::default() });
    let _objects: Vec<_> = file.scripts.iter().map(|script| engine.create(script)).collect();
    for _ in 0..3 {
        let mut frames = [[0.0_f32; 2]; 128];
        engine.update();
        renderer.render(&mut frames);
        assert!(frames.as_flattened().iter().all(|sample| sample.abs() <= 1.0), "{frames:?}");
    }
    true
}
