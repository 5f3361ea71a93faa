//! Plays a renderer on an audio device, or drives it from the wall clock while there is no device.
//!
//! This is the only crate that depends on cpal.

mod converter;
mod error;
mod null_output;
mod output_device;
mod reconnect;
mod shared_state;
mod underrun_detector;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crossbeam::channel::{self, Receiver};
use hearken_core::time::SampleRate;
use hearken_engine::{Layout, Renderer};

pub use crate::error::{BackendError, DeviceError};
use crate::output_device::CpalDevice;
use crate::shared_state::SharedState;

/// Selects and configures an output device.
#[derive(Clone, Debug, Default)]
pub struct SpeakerSettings {
    /// An id from [`Speaker::list`], or part of a description. With `None`, playback follows the system's default.
    pub device: Option<String>,
    /// The requested buffer size, in frames.
    pub buffer_frames: Option<u32>,
    /// The requested channel layout.
    pub layout: Layout,
}

/// An audio output device, or the reason why none was found.
#[doc(alias("OutputDevice", "AudioDevice"))]
pub struct Speaker {
    settings: SpeakerSettings,
    device: Result<CpalDevice, DeviceError>,
}

/// A running output stream. Dropping it stops playback.
#[doc(alias = "Stream")]
pub struct Playback {
    state: Arc<SharedState>,
    errors: Receiver<DeviceError>,
    threads: Vec<JoinHandle<()>>,
}

impl Speaker {
    /// Returns the id and the description of each output device.
    pub fn list() -> Vec<(String, String)> {
        output_device::list_devices()
    }

    /// Finds the output device that `settings` selects. [`Self::absence`] reports a failure.
    pub fn find(settings: SpeakerSettings) -> Self {
        Self { device: CpalDevice::find(&settings, SampleRate::STANDARD), settings }
    }

    /// Returns the error that occurred if no device was found.
    #[doc(alias = "error")]
    pub fn absence(&self) -> Option<&DeviceError> {
        self.device.as_ref().err()
    }

    /// Returns the sample rate for the engine: 48 kHz, unless the device does not support that.
    ///
    /// A renderer at a different sample rate from the device is resampled.
    #[doc(alias = "sample_rate")]
    pub fn rate(&self) -> SampleRate {
        match &self.device {
            Ok(device) => SampleRate::new(device.sample_rate()).unwrap_or(SampleRate::STANDARD),
            Err(_) => SampleRate::STANDARD,
        }
    }

    /// Starts playback, and fails only if a thread cannot be spawned.
    ///
    /// While there is no device, scripts and hearing continue without output, and the device is polled for.
    pub fn play(self, renderer: Renderer) -> std::io::Result<Playback> {
        let (error_sender, errors) = channel::unbounded();
        // If spawning the second thread fails, dropping `playback` stops the first.
        let mut playback = Playback { state: Arc::new(SharedState::new(renderer)), errors, threads: Vec::new() };
        playback.spawn_thread("hearken clock", |state| null_output::run_watchdog(state))?;
        playback.spawn_thread("hearken device", move |state| {
            reconnect::maintain_stream(state, &self.settings, self.device, &error_sender);
        })?;
        Ok(playback)
    }
}

impl Playback {
    fn spawn_thread(
        &mut self,
        name: &str,
        run: impl FnOnce(&Arc<SharedState>) + Send + 'static,
    ) -> std::io::Result<()> {
        let state = Arc::clone(&self.state);
        self.threads.push(thread::Builder::new().name(name.to_owned()).spawn(move || run(&state))?);
        Ok(())
    }

    /// Polls for a device error or recovery. Each is returned once.
    ///
    /// The result is [`DeviceError::Unavailable`], [`DeviceError::Disconnected`] or [`DeviceError::Reconnected`].
    #[doc(alias("poll_error", "error"))]
    pub fn trouble(&self) -> Option<DeviceError> {
        self.errors.try_recv().ok()
    }

    /// Returns an estimate of the output latency: three times the longest buffer that the device has requested.
    pub fn latency(&self) -> Duration {
        Duration::from_nanos(3 * self.state.max_buffer_nanoseconds.load(Relaxed))
    }

    /// Returns the number of buffer underruns so far.
    #[doc(alias = "xruns")]
    pub fn underruns(&self) -> u64 {
        self.state.underrun_count.load(Relaxed)
    }

    /// Returns the CPU load of rendering over about the last second, as a fraction of one core.
    pub fn load(&self) -> f64 {
        self.state.load.fraction()
    }
}

impl Drop for Playback {
    fn drop(&mut self) {
        self.state.is_stopping.store(true, Relaxed);
        for thread in self.threads.drain(..) {
            // A thread's panic has already been reported, and must not propagate from a destructor.
            let _ = thread.join();
        }
    }
}
