//! A studio in a temporary directory, whose audio is rendered in step with its frames.

use std::path::PathBuf;

use eframe::egui::{Event, Key, Modifiers, PointerButton, Pos2, Ui};
use egui_kittest::kittest::Queryable;
use hearken::{Library, Renderer};
use hearken_core::dsp::fft::FftPlanner;
use hearken_studio::Studio;
use tempfile::TempDir;

const SAMPLE_RATE: f64 = 48_000.0;
/// The audio frames of each UI frame, which gives 30 UI frames a second.
const FRAMES_PER_STEP: usize = 1600;

/// A measurement of the left channel.
pub struct AudioMeasurement {
    /// The frequency of the strongest FFT bin.
    pub frequency_hz: f64,
    /// The RMS level, relative to full scale.
    pub level_db: f64,
}

pub struct Harness {
    pub ui: egui_kittest::Harness<'static, Studio>,
    renderer: Option<Renderer>,
    directory: TempDir,
}

impl Harness {
    /// Writes `files`, which are pairs of a name and a text, and opens the first.
    pub fn new(files: &[(&str, &str)]) -> Self {
        let directory = tempfile::tempdir().unwrap();
        for (name, text) in files {
            std::fs::write(directory.path().join(name), text).unwrap();
        }
        Self::open(directory, files[0].0)
    }

    fn open(directory: TempDir, file_name: &str) -> Self {
        let studio = Studio::open(&directory.path().join(file_name), Library::standard(), None).unwrap();
        let run_frame = |ui: &mut Ui, studio: &mut Studio| {
            studio.advance(ui.ctx());
            studio.show(ui);
        };
        let ui = egui_kittest::Harness::builder()
            .with_size([1440.0, 900.0])
            .with_step_dt(FRAMES_PER_STEP as f32 / SAMPLE_RATE as f32)
            .build_ui_state(run_frame, studio);
        let mut harness = Self { ui, renderer: None, directory };
        harness.run_for(0.3);
        harness
    }

    /// Starts a new studio in the same directory.
    pub fn reopen(self, file_name: &str) -> Self {
        Self::open(self.directory, file_name)
    }

    pub fn get_path(&self, file_name: &str) -> PathBuf {
        self.directory.path().join(file_name)
    }

    pub fn read_file(&self, file_name: &str) -> String {
        std::fs::read_to_string(self.get_path(file_name)).unwrap()
    }

    /// Writes a file as another program would.
    pub fn write_file(&self, file_name: &str, text: &str) {
        std::fs::write(self.get_path(file_name), text).unwrap();
    }

    /// Runs the UI and the renderer for at least `seconds`, and returns the left channel.
    pub fn run_for(&mut self, seconds: f64) -> Vec<f32> {
        let mut samples = Vec::new();
        while samples.len() < (seconds * SAMPLE_RATE) as usize {
            self.ui.step();
            if let Some(renderer) = self.ui.state_mut().take_renderer() {
                self.renderer = Some(renderer);
            }
            let mut frames = [[0.0; 2]; FRAMES_PER_STEP];
            if let Some(renderer) = &mut self.renderer {
                renderer.render(&mut frames);
            }
            samples.extend(frames.map(|[left, _]| left));
        }
        samples
    }

    /// Waits 0.5 s for changes to take effect, and measures the next 0.5 s.
    pub fn measure_audio(&mut self) -> AudioMeasurement {
        self.run_for(0.5);
        let mut samples = self.run_for(0.5);
        let sample_count = samples.len() as f64;
        let mean_square = samples.iter().map(|sample| f64::from(sample * sample)).sum::<f64>() / sample_count;

        let transform = FftPlanner::default().plan_forward(samples.len());
        let mut bins = transform.make_output_vec();
        transform.process(&mut samples, &mut bins).unwrap();
        let peak_bin = (0..bins.len()).max_by(|a, b| bins[*a].norm().total_cmp(&bins[*b].norm())).unwrap();
        AudioMeasurement {
            frequency_hz: peak_bin as f64 * SAMPLE_RATE / sample_count,
            level_db: 10.0 * (mean_square + 1e-20).log10(),
        }
    }

    /// Whether the label of any widget contains `text`.
    pub fn shows_text(&self, text: &str) -> bool {
        self.ui.query_all_by_label_contains(text).next().is_some()
    }

    /// Returns a point in the last widget with `label`, at `fractions` of its width and its height.
    pub fn find_point(&self, label: &str, fractions: [f32; 2]) -> Pos2 {
        self.ui.get_all_by_label(label).last().unwrap().rect().lerp_inside(fractions)
    }

    pub fn find_center(&self, label: &str) -> Pos2 {
        self.find_point(label, [0.5; 2])
    }

    pub fn drag(&mut self, start: Pos2, end: Pos2) {
        let create_button_event = |pos, pressed| Event::PointerButton {
            pos,
            button: PointerButton::Primary,
            pressed,
            modifiers: Modifiers::NONE,
        };
        for event in [
            Event::PointerMoved(start),
            create_button_event(start, true),
            Event::PointerMoved(start.lerp(end, 0.5)),
            Event::PointerMoved(end),
            Event::PointerMoved(end),
            create_button_event(end, false),
        ] {
            self.ui.event(event);
            self.run_for(0.03);
        }
        self.run_for(0.1);
    }

    pub fn click_at(&mut self, point: Pos2) {
        self.drag(point, point);
    }

    pub fn click(&mut self, label: &str) {
        self.click_at(self.find_center(label));
    }

    /// Drags a wire between two sockets, which are named `<node's key>.<socket's name>`.
    pub fn connect_sockets(&mut self, outlet: &str, inlet: &str) {
        self.drag(self.find_center(&format!("outlet {outlet}")), self.find_center(&format!("inlet {inlet}")));
    }

    pub fn press_key(&mut self, modifiers: Modifiers, key: Key) {
        self.ui.key_press_modifiers(modifiers, key);
        self.run_for(0.1);
    }

    /// Selects all text in the field with `label`, and types `text` over it.
    pub fn replace_text(&mut self, label: &str, text: &str) {
        self.ui.get_all_by_label(label).last().unwrap().focus();
        self.run_for(0.1);
        self.press_key(Modifiers::COMMAND, Key::A);
        self.ui.event(Event::Text(text.to_owned()));
        self.run_for(0.1);
    }

    pub fn save_all(&mut self) {
        self.press_key(Modifiers::COMMAND, Key::S);
    }
}

#[track_caller]
pub fn assert_near(actual: f64, expected: f64, tolerance: f64) {
    assert!((actual - expected).abs() <= tolerance, "{actual} is not within {tolerance} of {expected}");
}
