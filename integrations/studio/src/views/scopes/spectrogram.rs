//! A scrolling spectrogram with a logarithmic frequency axis.

use eframe::egui::{Align2, Color32, ColorImage, Painter, Rect, TextureHandle, TextureOptions, TextureWrapMode, pos2};
use hearken::SampleRate;
use hearken::tools::Spectrogram;

use super::paint_axis_label;
use crate::theme::get_heat_color;

const WINDOW_FRAMES: usize = 2048;
const HOP_FRAMES: usize = 512;
const COLUMN_COUNT: usize = 480;
const ROW_COUNT: usize = 160;
const MIN_FREQUENCY_HZ: f32 = 40.0;
const MAX_FREQUENCY_HZ: f32 = 20_000.0;
const DYNAMIC_RANGE_DB: f32 = 96.0;
/// The floor of a row's power, which is -120 dB.
const MIN_POWER: f32 = 1e-12;
const TEXTURE_OPTIONS: TextureOptions = TextureOptions { wrap_mode: TextureWrapMode::Repeat, ..TextureOptions::LINEAR };

pub struct SpectrogramView {
    analyzer: Spectrogram,
    /// The samples from the start of the next window.
    pending_samples: Vec<f32>,
    /// A ring buffer of columns.
    texture: Option<TextureHandle>,
    /// The oldest column, which is overwritten next.
    next_column: usize,
}

impl Default for SpectrogramView {
    fn default() -> Self {
        let analyzer = Spectrogram::new(WINDOW_FRAMES, (0..=ROW_COUNT).map(get_row_frequency));
        Self { analyzer, pending_samples: Vec::new(), texture: None, next_column: 0 }
    }
}

impl SpectrogramView {
    pub fn push_sample(&mut self, sample: f32) {
        self.pending_samples.push(sample);
    }

    pub fn paint(&mut self, painter: &Painter, sample_rate: SampleRate) {
        let texture = self.texture.get_or_insert_with(|| {
            let image = ColorImage::filled([COLUMN_COUNT, ROW_COUNT], get_heat_color(0.0));
            painter.ctx().load_texture("spectrogram", image, TEXTURE_OPTIONS)
        });
        let mut consumed_count = 0;
        for samples in self.pending_samples.windows(WINDOW_FRAMES).step_by(HOP_FRAMES) {
            let levels_db = compute_row_levels(&mut self.analyzer, samples, sample_rate);
            let colors = levels_db.map(|level_db| get_heat_color((1.0 + level_db / DYNAMIC_RANGE_DB).into()));
            texture.set_partial([self.next_column, 0], ColorImage::new([1, ROW_COUNT], colors.into()), TEXTURE_OPTIONS);
            self.next_column = (self.next_column + 1) % COLUMN_COUNT;
            consumed_count += HOP_FRAMES;
        }
        self.pending_samples.drain(..consumed_count);

        // The texture repeats, so this range starts at the oldest column. The inset keeps opposite edges from blending.
        let start_u = self.next_column as f32 / COLUMN_COUNT as f32;
        let uv_rect = Rect::from_min_max(pos2(start_u, 0.0), pos2(start_u + 1.0, 1.0)).shrink(0.5 / ROW_COUNT as f32);
        let rect = painter.clip_rect();
        painter.image(texture.id(), rect, uv_rect, Color32::WHITE);
        for (frequency_hz, label) in [(100.0, "100"), (1000.0, "1k"), (10_000.0, "10k")] {
            let y_fraction = (frequency_hz / MAX_FREQUENCY_HZ).log(MIN_FREQUENCY_HZ / MAX_FREQUENCY_HZ);
            let position = pos2(rect.left() + 3.0, rect.top() + y_fraction * rect.height());
            paint_axis_label(painter, position, Align2::LEFT_CENTER, label);
        }
    }
}

/// Returns the frequency in Hz at the top edge of `row`. Row 0 is the highest.
fn get_row_frequency(row: usize) -> f32 {
    MAX_FREQUENCY_HZ * (MIN_FREQUENCY_HZ / MAX_FREQUENCY_HZ).powf(row as f32 / ROW_COUNT as f32)
}

/// Returns the level of each row, in dB relative to a full-scale sine.
fn compute_row_levels(analyzer: &mut Spectrogram, samples: &[f32], sample_rate: SampleRate) -> [f32; ROW_COUNT] {
    let mut powers = [MIN_POWER; ROW_COUNT];
    analyzer.accumulate_peaks(samples.iter().copied(), sample_rate.hertz(), &mut powers);
    powers.map(|power| 10.0 * power.log10())
}

#[cfg(test)]
mod tests {
    use std::f32::consts::TAU;

    use super::*;

    #[test]
    fn sine_appears_at_its_frequency_and_level() {
        let samples: Vec<f32> =
            (0..WINDOW_FRAMES).map(|index| 0.1 * (TAU * 3000.0 * index as f32 / 48_000.0).sin()).collect();
        let levels_db = compute_row_levels(&mut SpectrogramView::default().analyzer, &samples, SampleRate::STANDARD);
        let (row, level_db) = levels_db.into_iter().enumerate().max_by(|(_, a), (_, b)| a.total_cmp(b)).unwrap();
        assert!((get_row_frequency(row) / 3000.0 - 1.0).abs() < 0.05, "{row}");
        assert!((level_db + 20.0).abs() < 0.1, "{level_db}");
    }
}
