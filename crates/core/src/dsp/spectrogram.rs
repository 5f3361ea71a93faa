//! Computes spectrogram columns for display.

use super::fft::{Complex32, FftPlanner, ForwardFft};
use crate::dsp::window::hann;

/// A Hann-windowed FFT whose bins are grouped into the rows of an image.
pub struct Spectrogram {
    transform: ForwardFft,
    window: Vec<f32>,
    row_edges_hz: Vec<f32>,
    input: Vec<f32>,
    bins: Vec<Complex32>,
}

impl Spectrogram {
    /// Creates an analyzer for windows of `window_frames`.
    ///
    /// Row `i` covers the frequencies between edges `i` and `i + 1` of `row_edges_hz`, which may ascend or descend.
    pub fn new(window_frames: usize, row_edges_hz: impl IntoIterator<Item = f32>) -> Self {
        let transform = FftPlanner::default().plan_forward(window_frames);
        // The window's mean is 1/2, and a real sine puts half of its amplitude in the positive-frequency bin.
        let scale = 4.0 / window_frames as f32;
        Self {
            window: (0..window_frames).map(|index| hann(index as f32 / window_frames as f32) * scale).collect(),
            row_edges_hz: row_edges_hz.into_iter().collect(),
            input: transform.make_input_vec(),
            bins: transform.make_output_vec(),
            transform,
        }
    }

    /// Analyzes one window of `samples`, and raises each of `row_powers` to the highest bin power in its row.
    ///
    /// A full-scale sine has a power of 1. Missing samples are zero, and samples beyond one window are ignored. Rows
    /// above the Nyquist frequency are left unchanged.
    pub fn accumulate_peaks(
        &mut self,
        samples: impl IntoIterator<Item = f32>,
        sample_rate: u32,
        row_powers: &mut [f32],
    ) {
        self.input.fill(0.0);
        for ((input, weight), sample) in self.input.iter_mut().zip(&self.window).zip(samples) {
            *input = sample * weight;
        }
        self.transform.process(&mut self.input, &mut self.bins).expect("the transform allocated both buffers");

        let window_frames = self.window.len() as f32;
        let nearest_bin = |frequency_hz: f32| (frequency_hz / sample_rate as f32 * window_frames).round() as usize;
        for (power, [edge, next_edge]) in row_powers.iter_mut().zip(self.row_edges_hz.array_windows()) {
            let first_bin = nearest_bin(edge.min(*next_edge));
            let last_bin = nearest_bin(edge.max(*next_edge));
            let row_bins = self.bins.iter().take(last_bin.saturating_add(1)).skip(first_bin);
            *power = row_bins.map(Complex32::norm_sqr).fold(*power, f32::max);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn analyze_sine(row_edges_hz: [f32; 5]) -> [f32; 4] {
        let sine = (0..).map(|index| 0.1 * (std::f32::consts::TAU * (index % 16) as f32 / 16.0).sin());
        let mut powers = [0.0; 4];
        Spectrogram::new(1024, row_edges_hz).accumulate_peaks(sine, 48_000, &mut powers);
        powers
    }

    #[test]
    fn sine_appears_in_its_row_with_its_power() {
        let [below, matching, above, beyond_nyquist] = analyze_sine([100.0, 2000.0, 4000.0, 30_000.0, 40_000.0]);
        assert!((matching - 0.01).abs() < 1e-6, "{matching}");
        assert!(below < 1e-12 && above < 1e-12, "{below}, {above}");
        assert_eq!(beyond_nyquist, 0.0);
    }

    #[test]
    fn descending_edges_reverse_rows() {
        let mut powers = analyze_sine([8000.0, 6000.0, 4000.0, 2000.0, 100.0]);
        powers.reverse();
        assert_eq!(powers, analyze_sine([100.0, 2000.0, 4000.0, 6000.0, 8000.0]));
    }
}
