//! A watchdog that detects the loss of the device, and then drives the renderer from the wall clock.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use dasp::Frame;
use dasp::frame::Stereo;

use crate::shared_state::{NANOSECONDS_PER_SECOND, SharedState};

/// The polling interval of the monitoring threads.
pub(crate) const TICK: Duration = Duration::from_millis(5);
/// A device is lost when it makes no callback for this many ticks plus the duration of two buffers.
///
/// The timeout counts ticks, not elapsed time, so that a system suspend is not mistaken for a lost device.
const CALLBACK_TIMEOUT_TICKS: u64 = 100;
/// The timeout for the first callback. A sound server may need this long to resume a suspended device.
const FIRST_CALLBACK_TIMEOUT_TICKS: u64 = 1000;
/// The maximum duration of the audio that the null output renders in one tick.
const MAX_RENDER_SECONDS: f64 = 0.1;

/// Monitors the device's callbacks until playback stops.
///
/// Stream errors do not indicate a lost device: some backends report errors while they work correctly, and others
/// report thousands per second after a failure.
pub(crate) fn run_watchdog(state: &SharedState) {
    let mut previous_callback_count = 0;
    let mut idle_ticks = 0;
    while !state.is_stopping.load(Relaxed) {
        std::thread::sleep(TICK);
        let callback_count = state.callback_count.load(Relaxed);
        idle_ticks = if callback_count == previous_callback_count { idle_ticks + 1 } else { 0 };
        previous_callback_count = callback_count;
        let buffer_ticks = state.max_buffer_nanoseconds.load(Relaxed) / TICK.as_nanos() as u64;
        let timeout_ticks =
            if callback_count == 0 { FIRST_CALLBACK_TIMEOUT_TICKS } else { CALLBACK_TIMEOUT_TICKS + 2 * buffer_ticks };
        if idle_ticks > timeout_ticks || state.is_null_output_active.load(Relaxed) {
            state.is_null_output_active.store(true, Relaxed);
            render_until_next_callback(state, callback_count);
            state.is_null_output_active.store(false, Relaxed);
        }
    }
}

/// Renders in real time and discards the audio, until the callback count changes or playback stops.
fn render_until_next_callback(state: &SharedState, callback_count: u64) {
    let mut buffer = vec![Stereo::<f32>::EQUILIBRIUM; state.sample_rate.frames(MAX_RENDER_SECONDS) as usize];
    let start = Instant::now();
    let mut previous_elapsed_frames = 0;
    while !state.is_stopping.load(Relaxed) && state.callback_count.load(Relaxed) == callback_count {
        let tick_start = Instant::now();
        let elapsed_frames = state.sample_rate.frames(start.elapsed().as_secs_f64());
        // Like a device, the null output does not catch up on the time that a stall has lost.
        let frame_count = buffer.len().min((elapsed_frames - previous_elapsed_frames) as usize);
        if let Ok(mut renderer) = state.renderer.try_lock() {
            renderer.render(&mut buffer[..frame_count]);
        }
        let audio_nanoseconds = frame_count as u64 * NANOSECONDS_PER_SECOND / u64::from(state.sample_rate.hertz());
        state.record_render_time(tick_start, audio_nanoseconds);
        previous_elapsed_frames = elapsed_frames;
        std::thread::sleep(TICK);
    }
}
