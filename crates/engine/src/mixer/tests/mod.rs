//! Renders small scripts, and measures the mix.

mod patches;
mod sends;
mod voices;

use std::f64::consts::TAU;

use hearken_core::time::SampleRate;
use hearken_project::{Compiled, Project};

use crate::test_support::EngineFixture;
use crate::{Settings, SoundObject};

/// An engine with objects of one file. `"p"` is a patch, `"level.wav"` is 2 s of the value 0.01 after a fade-in of
/// 50 ms, and `"ramp.wav"` rises from 0 for 1,000 frames at 44.1 kHz.
struct MixFixture {
    fixture: EngineFixture,
    file: Compiled,
    objects: Vec<SoundObject>,
}

impl MixFixture {
    /// Creates one object of the first script.
    fn new(patch_members: &str, script: &str) -> Self {
        Self::with_settings(patch_members, script, EngineFixture::settings())
    }

    fn with_rate(patch_members: &str, script: &str, hertz: u32) -> Self {
        let rate = SampleRate::new(hertz).unwrap();
        Self::with_settings(patch_members, script, Settings { rate, ..EngineFixture::settings() })
    }

    fn with_settings(patch_members: &str, script: &str, settings: Settings) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let write_clip = |name: &str, sample_rate, frame_count, get_sample: fn(f32) -> f32| {
            let sample_format = hound::SampleFormat::Float;
            let spec = hound::WavSpec { channels: 1, sample_rate, bits_per_sample: 32, sample_format };
            if script.contains(name) {
                let mut writer = hound::WavWriter::create(directory.path().join(name), spec).unwrap();
                for frame in 0..frame_count {
                    writer.write_sample(get_sample(frame as f32)).unwrap();
                }
                writer.finalize().unwrap();
            }
        };
        write_clip("level.wav", 48_000, 96_000, |frame| 0.01 * (frame / 2400.0).min(1.0));
        write_clip("ramp.wav", 44_100, 1000, |frame| frame * 1e-4);
        let path = directory.path().join("a.gaf");
        let patch = format!("patch P {{ output audio out; {patch_members} }}");
        let mut project = Project::new();
        let file = project.embed(directory.path().join("p.gpo"), &patch).embed(&path, script).compile(&path).unwrap();
        let mut mix = Self { fixture: EngineFixture::with_settings(settings), file, objects: Vec::new() };
        mix.add_objects(0, 1);
        mix
    }

    fn add_objects(&mut self, script_index: usize, count: usize) {
        for _ in 0..count {
            self.objects.push(self.fixture.engine.create(&self.file.scripts[script_index]).unwrap());
        }
    }

    /// Returns the left channel of the next `seconds`.
    fn render_left(&mut self, seconds: f64) -> Vec<f32> {
        self.fixture.update();
        let mut frames = vec![[0.0; 2]; self.fixture.renderer.rate().frames(seconds) as usize];
        self.fixture.renderer.render(&mut frames);
        frames.into_iter().map(|[left, _]| left).collect()
    }

    fn count_voices(&self) -> usize {
        self.fixture.engine.voice_count()
    }
}

fn measure_peak(samples: &[f32]) -> f32 {
    samples.iter().fold(0.0, |peak, sample| peak.max(sample.abs()))
}

fn measure_max_step(samples: &[f32]) -> f32 {
    samples.array_windows().fold(0.0, |step, [previous, next]| step.max((next - previous).abs()))
}

/// Returns the amplitude at `cycles_per_frame`, under a Hann window.
fn measure_amplitude(samples: &[f32], cycles_per_frame: f64) -> f64 {
    let length = samples.len() as f64;
    let (mut real, mut imaginary) = (0.0, 0.0);
    for (frame, sample) in samples.iter().enumerate() {
        let windowed = f64::from(*sample) * (1.0 - (TAU * frame as f64 / length).cos());
        let (sine, cosine) = (TAU * cycles_per_frame * frame as f64).sin_cos();
        real += windowed * cosine;
        imaginary += windowed * sine;
    }
    2.0 * f64::hypot(real, imaginary) / length
}

fn measure_rms_decibels(samples: &[f32]) -> f64 {
    10.0 * (samples.iter().map(|sample| f64::from(*sample).powi(2)).sum::<f64>() / samples.len() as f64).log10()
}
