//! Selects a cpal output device, and runs its audio callback.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use cpal::traits::{DeviceTrait, HostTrait, StreamTrait};
use cpal::{
    BufferSize, ErrorKind, SampleFormat, SizedSample, StreamConfig, SupportedBufferSize, SupportedStreamConfig,
    SupportedStreamConfigRange,
};
use dasp::sample::FromSample;
use hearken_core::time::SampleRate;

use crate::SpeakerSettings;
use crate::converter::{ChannelOrder, OutputConverter};
use crate::error::DeviceError;
use crate::shared_state::{NANOSECONDS_PER_SECOND, SharedState};
use crate::underrun_detector::UnderrunDetector;

/// An output device and its stream configuration.
pub(crate) struct CpalDevice {
    device: cpal::Device,
    config: StreamConfig,
    sample_format: SampleFormat,
}

/// Stops libasound from printing errors to stderr on the current thread.
fn suppress_alsa_output() {
    #[cfg(target_os = "linux")]
    let _ = alsa::Output::local_error_handler();
}

fn get_device_id(device: &cpal::Device) -> String {
    device.id().map_or_default(|id| id.to_string())
}

/// Returns the id and the description of each output device.
pub(crate) fn list_devices() -> Vec<(String, String)> {
    suppress_alsa_output();
    let Ok(devices) = cpal::default_host().output_devices() else { return Vec::new() };
    devices.map(|device| (get_device_id(&device), device.to_string())).collect()
}

pub(crate) fn get_default_device_id() -> Option<String> {
    cpal::default_host().default_output_device().as_ref().map(get_device_id)
}

/// Returns the device whose id is `name`, or else the first whose description contains `name` in any case.
fn select_device(name: Option<&str>) -> Result<cpal::Device, DeviceError> {
    let host = cpal::default_host();
    let Some(name) = name else {
        return host.default_output_device().ok_or(DeviceError::NoDefaultDevice);
    };
    let devices: Vec<_> = host.output_devices().map_err(DeviceError::from_backend)?.collect();
    let lowercase_name = name.to_lowercase();
    devices
        .iter()
        .find(|device| get_device_id(device) == name)
        .or_else(|| devices.iter().find(|device| device.to_string().to_lowercase().contains(&lowercase_name)))
        .cloned()
        .ok_or_else(|| DeviceError::NotFound { name: name.to_owned() })
}

/// Returns a supported configuration that has `channel_count` channels and `sample_rate` or the default sample rate.
///
/// The preferred sample format is `f32`, then the default format, then `i16`. The fallback is `default`.
fn select_config(
    supported: impl IntoIterator<Item = SupportedStreamConfigRange>,
    default: SupportedStreamConfig,
    channel_count: usize,
    sample_rate: SampleRate,
) -> SupportedStreamConfig {
    let formats = [SampleFormat::I16, default.sample_format(), SampleFormat::F32];
    let rank_range = |range: SupportedStreamConfigRange| {
        let config =
            range.try_with_sample_rate(sample_rate.hertz()).or(range.try_with_sample_rate(default.sample_rate()))?;
        let preference = formats.iter().rposition(|format| *format == config.sample_format())?;
        Some((preference, config))
    };
    supported
        .into_iter()
        .filter(|range| usize::from(range.channels()) == channel_count)
        .filter_map(rank_range)
        .max_by_key(|(preference, _)| *preference)
        .map_or(default, |(_, config)| config)
}

impl CpalDevice {
    /// Finds the device that `settings` selects, with `sample_rate` and the requested layout if it supports them.
    pub fn find(settings: &SpeakerSettings, sample_rate: SampleRate) -> Result<Self, DeviceError> {
        suppress_alsa_output();
        let device = select_device(settings.device.as_deref())?;
        let default = device.default_output_config().map_err(DeviceError::from_backend)?;
        let supported = device.supported_output_configs().map_or_default(Vec::from_iter);
        let selected = select_config(supported, default, settings.layout.channels().max(2), sample_rate);
        let buffer_size = match (settings.buffer_frames, selected.buffer_size()) {
            (Some(frames), SupportedBufferSize::Range { min, max }) => BufferSize::Fixed(frames.max(*min).min(*max)),
            (Some(frames), SupportedBufferSize::Unknown) => BufferSize::Fixed(frames),
            (None, _) => BufferSize::Default,
        };
        let config = StreamConfig { buffer_size, ..selected.config() };
        Ok(Self { device, config, sample_format: selected.sample_format() })
    }

    pub fn sample_rate(&self) -> u32 {
        self.config.sample_rate
    }

    pub fn id(&self) -> String {
        get_device_id(&self.device)
    }

    pub fn start_stream(&self, state: Arc<SharedState>) -> Result<cpal::Stream, DeviceError> {
        suppress_alsa_output();
        let result = match self.sample_format {
            SampleFormat::F32 => self.build_stream::<f32>(state),
            SampleFormat::F64 => self.build_stream::<f64>(state),
            SampleFormat::I8 => self.build_stream::<i8>(state),
            SampleFormat::I16 => self.build_stream::<i16>(state),
            SampleFormat::I24 => self.build_stream::<cpal::I24>(state),
            SampleFormat::I32 => self.build_stream::<i32>(state),
            SampleFormat::I64 => self.build_stream::<i64>(state),
            SampleFormat::U8 => self.build_stream::<u8>(state),
            SampleFormat::U16 => self.build_stream::<u16>(state),
            SampleFormat::U24 => self.build_stream::<cpal::U24>(state),
            SampleFormat::U32 => self.build_stream::<u32>(state),
            SampleFormat::U64 => self.build_stream::<u64>(state),
            other => return Err(DeviceError::UnsupportedSampleFormat { format: other.to_string() }),
        };
        let stream = result.map_err(DeviceError::from_backend)?;
        stream.play().map_err(DeviceError::from_backend)?;
        Ok(stream)
    }

    fn build_stream<T>(&self, state: Arc<SharedState>) -> Result<cpal::Stream, cpal::Error>
    where
        T: SizedSample + FromSample<f32>,
    {
        let channel_count = usize::from(self.config.channels).max(1);
        let sample_rate = u64::from(self.sample_rate().max(1));
        let channel_order = if cfg!(target_os = "linux") { ChannelOrder::Alsa } else { ChannelOrder::Wav };
        let rate_ratio = f64::from(state.sample_rate.hertz()) / sample_rate as f64;
        let mut converter = OutputConverter::new(rate_ratio, channel_count, channel_order);
        let mut underrun_detector = UnderrunDetector::default();

        let is_xrun_pending = Arc::new(AtomicBool::new(false));
        let error_callback = {
            let is_xrun_pending = Arc::clone(&is_xrun_pending);
            move |error: cpal::Error| {
                if error.kind() == ErrorKind::Xrun {
                    is_xrun_pending.store(true, Relaxed);
                }
            }
        };
        let data_callback = move |output: &mut [T], info: &cpal::OutputCallbackInfo| {
            let start = Instant::now();
            let buffer_nanoseconds = (output.len() / channel_count) as u64 * NANOSECONDS_PER_SECOND / sample_rate;
            let queued = info.timestamp().playback.duration_since(info.timestamp().callback);
            let is_late = underrun_detector.record_buffer(start, queued, Duration::from_nanos(buffer_nanoseconds));
            if is_xrun_pending.swap(false, Relaxed) || is_late {
                state.underrun_count.fetch_add(1, Relaxed);
            }
            state.callback_count.fetch_add(1, Relaxed);
            state.max_buffer_nanoseconds.fetch_max(buffer_nanoseconds, Relaxed);
            match state.renderer.try_lock() {
                Ok(mut renderer) => {
                    converter.fill(output, |samples| renderer.render_interleaved(samples, channel_count))
                }
                Err(_) => output.fill(T::EQUILIBRIUM),
            }
            state.record_render_time(start, buffer_nanoseconds);
        };
        self.device.build_output_stream(self.config, data_callback, error_callback, None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Selects a stereo configuration for 48 kHz, on a device whose default is 8 channels of `i32` at 44.1 kHz.
    fn select_stereo_config(supported: &[(u16, u32, SampleFormat)]) -> (u16, u32, SampleFormat) {
        let ranges = supported.iter().map(|&(channel_count, max_rate, format)| {
            SupportedStreamConfigRange::new(channel_count, 8000, max_rate, SupportedBufferSize::Unknown, format)
        });
        let default = SupportedStreamConfig::new(8, 44_100, SupportedBufferSize::Unknown, SampleFormat::I32);
        let config = select_config(ranges, default, 2, SampleRate::STANDARD);
        (config.channels(), config.sample_rate(), config.sample_format())
    }

    #[test]
    fn config_selection_prefers_float_then_default_format() {
        let supported = [SampleFormat::F32, SampleFormat::I32, SampleFormat::I16].map(|format| (2, 96_000, format));
        assert_eq!(select_stereo_config(&supported), (2, 48_000, SampleFormat::F32));
        assert_eq!(select_stereo_config(&supported[1..]), (2, 48_000, SampleFormat::I32));
    }

    #[test]
    fn config_selection_falls_back_to_default_rate_then_default_config() {
        assert_eq!(select_stereo_config(&[(2, 44_100, SampleFormat::I16)]), (2, 44_100, SampleFormat::I16));
        assert_eq!(select_stereo_config(&[(6, 96_000, SampleFormat::F32)]), (8, 44_100, SampleFormat::I32));
    }
}
