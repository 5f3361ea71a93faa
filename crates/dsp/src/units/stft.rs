//! Short-time Fourier analysis and overlap-add synthesis.
//!
//! Both units count frames from the start of their voice, so their hops coincide.

use std::sync::Arc;

use hearken_core::dsp::fft::{Complex32, FftPlanner, ForwardFft, InverseFft};
use hearken_core::dsp::window::hann;
use hearken_script::library::{Inputs, Outputs, Process, Spectrum, UnitSetup};

const WINDOW_FRAMES: usize = Spectrum::WINDOW;
const HOP_FRAMES: usize = Spectrum::HOP;

/// One window of audio that advances by a hop at a time, with the buffers for the transform `T`.
pub struct Stft<T> {
    transform: Arc<T>,
    /// A Hann window, times the normalization factor.
    window: Arc<[f32]>,
    buffers: StftBuffers,
}

#[derive(Clone)]
struct StftBuffers {
    /// The input history in analysis, and the overlap-add accumulator in synthesis.
    audio: Vec<f32>,
    frame_in_hop: usize,
    /// The time-domain side of the transform.
    segment: Vec<f32>,
    bins: Vec<Complex32>,
    fft_scratch: Vec<Complex32>,
}

pub type ForwardStft = Stft<ForwardFft>;
pub type InverseStft = Stft<InverseFft>;

// A derived implementation would require `T: Clone`.
impl<T> Clone for Stft<T> {
    fn clone(&self) -> Self {
        Self { transform: self.transform.clone(), window: self.window.clone(), buffers: self.buffers.clone() }
    }
}

impl<T> Stft<T> {
    fn new(fft_scratch: Vec<Complex32>, transform: T, window_gain: f32) -> Self {
        let window = (0..WINDOW_FRAMES).map(|index| window_gain * hann(index as f32 / WINDOW_FRAMES as f32)).collect();
        let buffers = StftBuffers {
            audio: vec![0.0; WINDOW_FRAMES],
            frame_in_hop: 0,
            segment: vec![0.0; WINDOW_FRAMES],
            bins: vec![Complex32::ZERO; WINDOW_FRAMES / 2 + 1],
            fft_scratch,
        };
        Self { transform: Arc::new(transform), window, buffers }
    }
}

impl StftBuffers {
    fn clear(&mut self) {
        self.audio.fill(0.0);
        self.frame_in_hop = 0;
    }

    /// Counts one frame, and returns whether that frame completes a hop.
    fn advance_frame(&mut self) -> bool {
        self.frame_in_hop = (self.frame_in_hop + 1) % HOP_FRAMES;
        self.frame_in_hop == 0
    }
}

impl Process for ForwardStft {
    fn create(_: &UnitSetup<'_>) -> Self {
        let transform = FftPlanner::default().plan_forward(WINDOW_FRAMES);
        // A Hann window has the mean 1/2, and a sine splits into two bins, so a bin then holds the sine's amplitude.
        Self::new(transform.make_scratch_vec(), transform, 4.0 / WINDOW_FRAMES as f32)
    }

    fn reset(&mut self, _: u64) {
        self.buffers.clear();
    }

    fn process(&mut self, inputs: &Inputs<'_>, outputs: &mut Outputs<'_>) {
        let Some(spectrum) = outputs.value::<Spectrum>(0) else { return };
        spectrum.is_fresh = false;
        for sample in inputs.audio(0) {
            self.buffers.audio[WINDOW_FRAMES - HOP_FRAMES + self.buffers.frame_in_hop] = *sample;
            if self.buffers.advance_frame() {
                let StftBuffers { audio, segment, bins, fft_scratch, .. } = &mut self.buffers;
                for (windowed, (sample, weight)) in segment.iter_mut().zip(audio.iter().zip(&*self.window)) {
                    *windowed = sample * weight;
                }
                let _ = self.transform.process_with_scratch(segment, bins, fft_scratch);
                for (output, bin) in spectrum.bins.iter_mut().zip(&*bins) {
                    *output = [bin.re, bin.im];
                }
                spectrum.is_fresh = true;
                audio.copy_within(HOP_FRAMES.., 0);
            }
        }
    }
}

impl Process for InverseStft {
    fn create(_: &UnitSetup<'_>) -> Self {
        let transform = FftPlanner::default().plan_inverse(WINDOW_FRAMES);
        // The two transforms have the gain 4, and four overlapping squared Hann windows sum to 1.5.
        Self::new(transform.make_scratch_vec(), transform, 1.0 / 6.0)
    }

    fn reset(&mut self, _: u64) {
        self.buffers.clear();
    }

    fn process(&mut self, inputs: &Inputs<'_>, outputs: &mut Outputs<'_>) {
        let Some(spectrum) = inputs.value::<Spectrum>(0) else { return };
        for output in outputs.audio(0) {
            *output = self.buffers.audio[self.buffers.frame_in_hop];
            if self.buffers.advance_frame() {
                let StftBuffers { audio, segment, bins, fft_scratch, .. } = &mut self.buffers;
                for (bin, [re, im]) in bins.iter_mut().zip(&spectrum.bins) {
                    *bin = Complex32::new(*re, *im);
                }
                // An imaginary part at 0 Hz or at the Nyquist frequency gives an error, but the result is still valid.
                let _ = self.transform.process_with_scratch(bins, segment, fft_scratch);
                audio.copy_within(HOP_FRAMES.., 0);
                audio[WINDOW_FRAMES - HOP_FRAMES..].fill(0.0);
                for (sum, (sample, weight)) in audio.iter_mut().zip(segment.iter().zip(&*self.window)) {
                    *sum += sample * weight;
                }
            }
        }
    }
}
