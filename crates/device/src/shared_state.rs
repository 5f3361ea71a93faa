//! The state that the audio callback shares with the threads that monitor it.

use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Instant;

use hearken_core::time::SampleRate;
use hearken_engine::Renderer;

pub(crate) const NANOSECONDS_PER_SECOND: u64 = 1_000_000_000;

pub(crate) struct SharedState {
    /// The audio callback and the null output use only `try_lock`, so neither blocks.
    pub renderer: Mutex<Renderer>,
    /// The renderer's sample rate, which may differ from the device's.
    pub sample_rate: SampleRate,
    pub callback_count: AtomicU64,
    pub underrun_count: AtomicU64,
    /// The duration of the longest buffer that a callback has requested.
    pub max_buffer_nanoseconds: AtomicU64,
    pub load: LoadMeter,
    /// Whether the null output, not a device, drives the renderer.
    pub is_null_output_active: AtomicBool,
    pub is_stopping: AtomicBool,
}

impl SharedState {
    pub fn new(renderer: Renderer) -> Self {
        Self {
            sample_rate: renderer.rate(),
            renderer: Mutex::new(renderer),
            callback_count: AtomicU64::new(0),
            underrun_count: AtomicU64::new(0),
            max_buffer_nanoseconds: AtomicU64::new(0),
            load: LoadMeter::default(),
            is_null_output_active: AtomicBool::new(false),
            is_stopping: AtomicBool::new(false),
        }
    }

    /// Records that rendering `audio_nanoseconds` of audio took from `start` until now.
    pub fn record_render_time(&self, start: Instant, audio_nanoseconds: u64) {
        self.load.record(start.elapsed().as_nanos() as u64, audio_nanoseconds);
    }
}

/// The processing time per second of audio, in nanoseconds: a leaky integrator with a time constant of one second.
#[derive(Default)]
pub(crate) struct LoadMeter(AtomicU64);

impl LoadMeter {
    fn record(&self, processing_nanoseconds: u64, audio_nanoseconds: u64) {
        let total = self.0.load(Relaxed);
        let decay = u128::from(total) * u128::from(audio_nanoseconds) / u128::from(NANOSECONDS_PER_SECOND);
        self.0.store(total.saturating_sub(decay as u64) + processing_nanoseconds, Relaxed);
    }

    /// Returns the load as a fraction of one core.
    pub fn fraction(&self) -> f64 {
        self.0.load(Relaxed) as f64 / NANOSECONDS_PER_SECOND as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn load_converges_with_one_second_time_constant() {
        let meter = LoadMeter::default();
        for seconds in 1..=8 {
            for _ in 0..100 {
                meter.record(2_500_000, 10_000_000);
            }
            let expected = 0.25 * (1.0 - (-f64::from(seconds)).exp());
            assert!((meter.fraction() - expected).abs() < 1e-3, "{} after {seconds} s", meter.fraction());
        }
    }
}
