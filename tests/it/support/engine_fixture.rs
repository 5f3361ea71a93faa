//! An engine and its renderer, driven from the test's thread.

use std::path::Path;

use hearken::{Compiled, Engine, EngineSettings, Happening, Project, Renderer, Report, SoundObject, Value};

use super::assert_no_allocation;

/// Audio frames between two calls of `Engine::update`: 60 updates a second at 48 kHz.
const FRAMES_PER_UPDATE: usize = 800;

const SINE_PATCH: &str = "patch Tone { input float hertz = 100.0; input float size = 0.5; output audio out; \
                          out = Sine(hertz) * size; }";

/// Creates a project that embeds `sine.gpo` and each `(path, text)` of `files`.
pub fn create_project(files: &[(&str, &str)]) -> Project {
    let mut project = Project::new();
    project.embed("sine.gpo", SINE_PATCH);
    for (path, text) in files {
        project.embed(path, text);
    }
    project
}

/// An engine with one object for each script of a file. Fails the test if the renderer allocates or frees.
pub struct EngineFixture {
    pub engine: Engine,
    pub renderer: Renderer,
    pub objects: Vec<SoundObject>,
    pub reports: Vec<Report>,
}

impl EngineFixture {
    /// Creates one object, named `Test`, whose body is `members`.
    pub fn new(members: &str) -> Self {
        Self::from_source(&format!("soundobject Test {{ {members} }}"), &[])
    }

    /// Creates one object whose body is `members`, after top-level `declarations` such as buses.
    pub fn with_declarations(declarations: &str, members: &str) -> Self {
        Self::from_source(&format!("{declarations} soundobject Test {{ {members} }}"), &[])
    }

    /// Compiles `source`, which may refer to the embedded `files`.
    pub fn from_source(source: &str, files: &[(&str, &str)]) -> Self {
        let compiled = create_project(files).embed("test.gaf", source).compile("test.gaf").unwrap();
        Self::from_compiled(&compiled, EngineSettings::default())
    }

    pub fn from_path(path: impl AsRef<Path>) -> Self {
        Self::from_compiled(&Project::new().compile(path).unwrap(), EngineSettings::default())
    }

    pub fn from_compiled(compiled: &Compiled, settings: EngineSettings) -> Self {
        let (mut engine, renderer) = Engine::new(settings);
        let objects = compiled.scripts.iter().map(|script| engine.create(script).unwrap()).collect();
        Self { engine, renderer, objects, reports: Vec::new() }
    }

    /// Starts an event of the first object.
    pub fn start_event(&self, name: &str, arguments: &[Value]) {
        let object = &self.objects[0];
        object.start(object.script().event(name).unwrap(), arguments);
    }

    /// Sets a variable of the first object.
    pub fn set_variable(&self, name: &str, value: impl Into<Value>) {
        let object = &self.objects[0];
        object.set(object.script().variable(name).unwrap(), value);
    }

    /// Renders the next `seconds`, collects the reports, and returns the left and right channels.
    pub fn render_stereo(&mut self, seconds: f64) -> [Vec<f32>; 2] {
        let mut frames = vec![[0.0; 2]; self.engine.rate().frames(seconds) as usize];
        for chunk in frames.chunks_mut(FRAMES_PER_UPDATE) {
            self.reports.extend(self.engine.update());
            assert_no_allocation(|| self.renderer.render(chunk));
        }
        self.reports.extend(self.engine.update());
        [0, 1].map(|channel| frames.iter().map(|frame| frame[channel]).collect())
    }

    /// Renders the next `seconds`, collects the reports, and returns the left channel.
    pub fn render_left(&mut self, seconds: f64) -> Vec<f32> {
        let [left, _] = self.render_stereo(seconds);
        left
    }

    /// Returns the text of each `print` so far.
    pub fn get_prints(&self) -> Vec<String> {
        let prints = self.reports.iter().filter_map(|report| match &report.what {
            Happening::Print(text) => Some(text.clone()),
            _ => None,
        });
        prints.collect()
    }

    /// Returns the frame and pitch of each note so far.
    pub fn get_notes(&self) -> Vec<(u64, f64)> {
        let notes = self.reports.iter().filter_map(|report| match report.what {
            Happening::Note { pitch, .. } => Some((report.frame.0, pitch)),
            _ => None,
        });
        notes.collect()
    }

    /// Returns the source line and message of each fault so far. The line is 0 if a call by the game caused the fault.
    pub fn get_faults(&self) -> Vec<(u32, String)> {
        let faults = self.reports.iter().filter_map(|report| match &report.what {
            Happening::Fault { message, chain } => Some((chain.first().map_or(0, |site| site.line), message.clone())),
            _ => None,
        });
        faults.collect()
    }
}
