//! Device errors and status changes.

/// An error of the audio output, or the notification that the output has recovered from one.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DeviceError {
    /// The system has no default output device.
    #[error("the system has no default output device")]
    NoDefaultDevice,
    /// No output device matches [`SpeakerSettings::device`](crate::SpeakerSettings::device).
    #[error("no output device matches `{name}`")]
    NotFound {
        /// The requested id, or part of a description.
        name: String,
    },
    /// The device accepts no PCM sample format.
    #[error("the device's sample format, {format}, is not supported")]
    UnsupportedSampleFormat {
        /// The name of the device's sample format.
        format: String,
    },
    /// The operating system's audio API reported an error.
    #[error(transparent)]
    Backend(BackendError),
    /// No device could be opened when playback started. Rendering continues without output.
    #[error("no audio device is available ({cause}), so rendering continues on a silent clock")]
    Unavailable {
        /// The reason why the device could not be opened.
        #[source]
        cause: Box<DeviceError>,
    },
    /// The device has stopped requesting audio. Rendering continues without output.
    #[error("the audio device has stopped, so rendering continues on a silent clock")]
    Disconnected,
    /// A device is playing after [`Self::Unavailable`] or [`Self::Disconnected`].
    #[error("an audio device is playing again")]
    Reconnected,
}

/// An error from the operating system's audio API. It is opaque, so that cpal is not a public dependency.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(transparent)]
pub struct BackendError(cpal::Error);

impl DeviceError {
    pub(crate) fn from_backend(error: cpal::Error) -> Self {
        Self::Backend(BackendError(error))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unavailable_message_includes_cause() {
        let backend_error = cpal::Error::new(cpal::ErrorKind::DeviceBusy);
        let error = DeviceError::Unavailable { cause: Box::new(DeviceError::from_backend(backend_error.clone())) };
        assert!(error.to_string().contains(&format!("({backend_error})")), "{error}");
    }
}
