//! Converts rendered audio to a device's sample format, sample rate and channel order.

use dasp::frame::Stereo;
use dasp::sample::FromSample;
use dasp::{Frame, Sample};
use fearless_simd::Level;
use hearken_core::dispatch;
use hearken_core::dsp::gather::VECTOR_FRAMES;
use hearken_core::dsp::resampler::{FIXED_POINT_ONE, FilterScratch, MAX_FILTER_SPAN, Resampler};

/// The number of output frames that are converted at a time.
const CHUNK_FRAMES: usize = 128;
/// The upper clipping level. It is just below 1, which would overflow a 24-bit sample.
const MAX_AMPLITUDE: f32 = 1.0 - f32::EPSILON;
/// The renderer's channel for each of ALSA's 5.1 channels.
const ALSA_SURROUND_CHANNELS: [usize; 6] = [0, 1, 4, 5, 2, 3];

/// The order of a device's 5.1 channels.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ChannelOrder {
    /// Front pair, centre, LFE, rear pair. This is the renderer's order.
    Wav,
    /// Front pair, rear pair, centre, LFE.
    Alsa,
}

pub(crate) struct OutputConverter {
    /// The renderer's channel for each of the device's channels.
    channel_map: Vec<usize>,
    /// Interleaved frames in the renderer's channel order: first as rendered, and then as resampled.
    interleaved: Vec<f32>,
    /// Renderer frames per device frame, with 32 fractional bits.
    step: u64,
    /// The read position in `history`, with 32 fractional bits.
    position: u64,
    /// For each channel, the rendered samples that the resampler still needs.
    history: Vec<Vec<f32>>,
    resampler: Resampler,
    simd_level: Level,
}

fn convert_sample<T: Sample + FromSample<f32>>(sample: f32) -> T {
    sample.clamp(-1.0, MAX_AMPLITUDE).to_sample()
}

impl OutputConverter {
    /// Allocates all buffers. `rate_ratio` is the renderer's sample rate divided by the device's.
    pub fn new(rate_ratio: f64, channel_count: usize, channel_order: ChannelOrder) -> Self {
        let mut channel_map: Vec<usize> = (0..channel_count).collect();
        if channel_order == ChannelOrder::Alsa
            && let Some(surround_channels) = channel_map.first_chunk_mut()
        {
            *surround_channels = ALSA_SURROUND_CHANNELS;
        }
        let capacity = (rate_ratio * (CHUNK_FRAMES + 1) as f64) as usize + 2 * MAX_FILTER_SPAN;
        Self {
            channel_map,
            interleaved: vec![0.0; capacity.max(CHUNK_FRAMES) * channel_count],
            step: (rate_ratio * FIXED_POINT_ONE).round() as u64,
            position: 0,
            history: (0..channel_count).map(|_| Vec::with_capacity(capacity)).collect(),
            resampler: Resampler::default(),
            simd_level: Level::new(),
        }
    }

    /// Writes every sample of `output`. `render` fills a slice of interleaved frames at the renderer's sample rate.
    pub fn fill<T: Sample + FromSample<f32>>(&mut self, output: &mut [T], mut render: impl FnMut(&mut [f32])) {
        let channel_count = self.channel_map.len();
        for chunk in output.chunks_mut(CHUNK_FRAMES * channel_count) {
            let frame_count = chunk.len().div_ceil(channel_count);
            if self.step == 1 << 32 {
                render(&mut self.interleaved[..frame_count * channel_count]);
            } else {
                self.render_resampled(frame_count, &mut render);
            }
            self.convert_frames(chunk);
        }
    }

    /// Converts the first frames of `interleaved` to the device's sample format and channel order.
    fn convert_frames<T: Sample + FromSample<f32>>(&self, output: &mut [T]) {
        let channel_count = self.channel_map.len();
        if channel_count == 2
            && let (frames, []) = output.as_chunks_mut()
        {
            // Stereo, the usual case, needs no channel map.
            let source_frames: &[Stereo<f32>] = self.interleaved.as_chunks().0;
            for (frame, source_frame) in frames.iter_mut().zip(source_frames) {
                *frame = Frame::map::<Stereo<T>, _>(*source_frame, convert_sample);
            }
            return;
        }
        for (frame, source_frame) in output.chunks_mut(channel_count).zip(self.interleaved.chunks(channel_count)) {
            for (sample, source_channel) in frame.iter_mut().zip(&self.channel_map) {
                *sample = convert_sample(source_frame[*source_channel]);
            }
        }
    }

    /// Writes `frame_count` frames at the device's sample rate to `interleaved`.
    ///
    /// It is not generic, so that the resampler is compiled once and not for each sample format.
    #[inline(never)]
    fn render_resampled(&mut self, frame_count: usize, render: &mut dyn FnMut(&mut [f32])) {
        let filter = self.resampler.select_filter(self.step as f64 / FIXED_POINT_ONE);
        let channel_count = self.channel_map.len();
        let end_position = self.position + self.step * frame_count as u64;
        let consumed_frames = (end_position >> 32) as usize;

        let missing_frames = (consumed_frames + filter.span).saturating_sub(self.history[0].len());
        let rendered = &mut self.interleaved[..missing_frames * channel_count];
        render(rendered);
        for (channel, history) in self.history.iter_mut().enumerate() {
            history.extend(rendered.iter().skip(channel).step_by(channel_count));
        }

        for (channel, history) in self.history.iter_mut().enumerate() {
            let mut samples = [0.0; CHUNK_FRAMES];
            let vectors = &mut samples.as_chunks_mut().0[..frame_count.div_ceil(VECTOR_FRAMES)];
            let scratch = &mut FilterScratch::default();
            dispatch!(self.simd_level, simd => {
                filter.resample(simd, history, self.position, self.step, scratch, vectors);
            });
            for (target, sample) in self.interleaved[channel..].iter_mut().step_by(channel_count).zip(samples) {
                *target = sample;
            }
            history.drain(..consumed_frames);
        }
        self.position = end_position & u64::from(u32::MAX);
    }
}

#[cfg(test)]
mod tests {
    use dasp::sample::I24;

    use super::*;

    fn convert_frame<T: Sample + FromSample<f32>, const N: usize>(frame: [f32; N], order: ChannelOrder) -> [T; N] {
        let mut output = [T::EQUILIBRIUM; N];
        OutputConverter::new(1.0, N, order).fill(&mut output, |samples| samples.copy_from_slice(&frame));
        output
    }

    #[test]
    fn resampling_preserves_frequency_and_level() {
        let sine = |frame: u32| 0.5 * (std::f64::consts::TAU * f64::from(frame) / 48.0).sin() as f32;
        for sample_rate in [8000.0, 44_100.0, 192_000.0] {
            let mut converter = OutputConverter::new(48_000.0 / sample_rate, 2, ChannelOrder::Wav);
            let mut output = vec![f32::NAN; 2 * sample_rate as usize];
            let mut frame_indices = 0..;
            for buffer in output.chunks_mut(2 * 279) {
                converter.fill(buffer, |samples| {
                    for (frame, index) in samples.chunks_mut(2).zip(&mut frame_indices) {
                        frame.fill(sine(index));
                    }
                });
            }
            let left: Vec<f32> = output.into_iter().step_by(2).collect();
            let cycle_count = left.windows(2).filter(|pair| pair[0] < 0.0 && pair[1] >= 0.0).count();
            let power = left.iter().map(|sample| f64::from(*sample).powi(2)).sum::<f64>() / sample_rate;
            assert!((999..=1000).contains(&cycle_count), "{cycle_count} cycles at {sample_rate} Hz");
            assert!((power - 0.125).abs() < 1e-3, "power {power} at {sample_rate} Hz");
        }
    }

    #[test]
    fn full_scale_does_not_overflow_integer_formats() {
        assert_eq!(convert_frame([1.0, -1.0], ChannelOrder::Wav).map(I24::inner), [8_388_607, -8_388_608]);
        assert_eq!(convert_frame::<i16, _>([2.0, -2.0], ChannelOrder::Wav), [i16::MAX, i16::MIN]);
        assert_eq!(convert_frame::<u8, _>([2.0, 0.0, -2.0], ChannelOrder::Wav), [255, 128, 0]);
    }

    #[test]
    fn alsa_order_puts_rear_channels_before_centre() {
        let frame = [0.0, 0.1, 0.2, 0.3, 0.4, 0.5];
        assert_eq!(convert_frame::<f32, _>(frame, ChannelOrder::Wav), frame);
        assert_eq!(convert_frame::<f32, _>(frame, ChannelOrder::Alsa), [0.0, 0.1, 0.4, 0.5, 0.2, 0.3]);
    }
}
