//! Reopens the output stream after the device is lost or the system's default device changes.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crossbeam::channel::Sender;

use crate::SpeakerSettings;
use crate::error::DeviceError;
use crate::null_output::TICK;
use crate::output_device::{CpalDevice, get_default_device_id};
use crate::shared_state::SharedState;

/// The number of ticks between polls of the device.
const POLL_INTERVAL_TICKS: u32 = 100;
/// The number of polls within which a reopened stream must start.
const STARTUP_TIMEOUT_POLLS: u32 = 5;
/// The number of polls between attempts to open a missing device.
const RETRY_INTERVAL_POLLS: u32 = 2;

struct Connection {
    /// Dropping the stream stops it.
    _stream: cpal::Stream,
    device_id: String,
}

impl Connection {
    fn open(device: CpalDevice, state: &Arc<SharedState>) -> Result<Self, DeviceError> {
        Ok(Self { _stream: device.start_stream(Arc::clone(state))?, device_id: device.id() })
    }

    /// Returns whether playback follows the system's default device, and another device has become the default.
    fn is_superseded(&self, settings: &SpeakerSettings) -> bool {
        settings.device.is_none() && get_default_device_id().is_some_and(|default_id| default_id != self.device_id)
    }
}

/// Keeps a stream open until playback stops, and sends each loss and recovery of the device to `errors`.
pub(crate) fn maintain_stream(
    state: &Arc<SharedState>,
    settings: &SpeakerSettings,
    initial_device: Result<CpalDevice, DeviceError>,
    errors: &Sender<DeviceError>,
) {
    let connect = |device: Result<CpalDevice, DeviceError>| Connection::open(device?, state);
    // Sending cannot fail, because `Playback` joins this thread before it drops the receiver.
    let report = |error: DeviceError| _ = errors.send(error);

    let mut connection = match connect(initial_device) {
        Ok(connection) => Some(connection),
        Err(cause) => {
            report(DeviceError::Unavailable { cause: Box::new(cause) });
            state.is_null_output_active.store(true, Relaxed);
            None
        }
    };
    let mut was_disconnected = connection.is_none();
    let mut polls_until_retry = 0_u32;
    while wait_for_next_poll(state) {
        let is_disconnected = state.is_null_output_active.load(Relaxed);
        if is_disconnected != was_disconnected {
            report(if is_disconnected { DeviceError::Disconnected } else { DeviceError::Reconnected });
            was_disconnected = is_disconnected;
        }
        polls_until_retry = polls_until_retry.saturating_sub(1);
        let is_retry_due = is_disconnected && polls_until_retry == 0;
        if is_retry_due || connection.as_ref().is_some_and(|connection| connection.is_superseded(settings)) {
            // The old stream is closed first, because a device may allow only one stream.
            drop(connection.take());
            connection = connect(CpalDevice::find(settings, state.sample_rate)).ok();
            polls_until_retry = if connection.is_some() { STARTUP_TIMEOUT_POLLS } else { RETRY_INTERVAL_POLLS };
        }
    }
}

/// Sleeps for one poll interval and returns true, or returns false within one tick after playback stops.
fn wait_for_next_poll(state: &SharedState) -> bool {
    for _ in 0..POLL_INTERVAL_TICKS {
        std::thread::sleep(TICK);
        if state.is_stopping.load(Relaxed) {
            return false;
        }
    }
    true
}
