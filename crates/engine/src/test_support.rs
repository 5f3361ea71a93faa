//! Fixtures that the unit tests share.

use hearken_core::time::BLOCK_FRAMES;
use hearken_project::{Compiled, Project};
use proptest::test_runner::{Config, RngSeed};

use crate::{Engine, Renderer, Report, Settings};

/// An object that plays a continuous sine on the master bus.
pub const TONE_SCRIPT: &str = r#"soundobject Beeper { source tone = "tone" -> Master; event Init() {} }"#;
const TONE_PATCH: &str =
    "patch Tone { input float frequency = 500.0; output audio out; out = Sine(frequency) * 0.25; }";
const BLOCKS_PER_UPDATE: usize = 8;

/// Compiles a script that may use the patch `"tone"`.
pub fn compile_script(source: &str) -> Compiled {
    Project::new().embed("tone.gpo", TONE_PATCH).embed("test.gaf", source).compile("test.gaf").unwrap()
}

pub fn create_proptest_config() -> Config {
    Config { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// An offline engine and its renderer, with everything that they have output.
pub struct EngineFixture {
    pub engine: Engine,
    pub renderer: Renderer,
    /// Interleaved stereo.
    pub samples: Vec<f32>,
    pub reports: Vec<Report>,
}

impl EngineFixture {
    pub fn settings() -> Settings {
        Settings { objects: 8, is_live: false, ..Settings::default() }
    }

    pub fn new() -> Self {
        Self::with_settings(Self::settings())
    }

    pub fn with_settings(settings: Settings) -> Self {
        let (engine, renderer) = Engine::new(settings);
        Self { engine, renderer, samples: Vec::new(), reports: Vec::new() }
    }

    pub fn update(&mut self) {
        self.reports.extend(self.engine.update());
    }

    pub fn render_block(&mut self) {
        let mut block = [0.0; 2 * BLOCK_FRAMES];
        self.renderer.render_interleaved(&mut block, 2);
        self.samples.extend(block);
    }

    /// Alternates `count` updates with rendering.
    pub fn run_updates(&mut self, count: usize) {
        for _ in 0..count {
            self.update();
            for _ in 0..BLOCKS_PER_UPDATE {
                self.render_block();
            }
        }
    }
}
