//! The errors of decoding and loading.

use std::io;
use std::path::PathBuf;

use symphonia::core::errors::Error as SymphoniaError;

/// The reason why a [`Decoder`](crate::Decoder) failed. It does not name the file.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DecodeError {
    /// The file could not be opened or read.
    #[error(transparent)]
    Io(io::Error),
    /// The file has less audio than it declares.
    #[error("the file is truncated")]
    Truncated,
    /// The container or the codec is not supported.
    #[error("the audio format is not supported ({feature})")]
    UnsupportedFormat {
        /// A description of what is not supported.
        feature: &'static str,
    },
    /// The file is in a known container or codec that is not supported.
    #[error("{name} is not supported; convert the file to WAV, FLAC or Ogg Vorbis")]
    UnsupportedEncoding {
        /// The name of the container or the codec.
        name: &'static str,
    },
    /// The channels are ambisonic components, not speaker signals.
    #[error("ambisonic (B-format) audio is not supported; decode it to stereo or to a speaker layout")]
    Ambisonic,
    /// The speaker of each channel is not known, so the file cannot be downmixed.
    #[error("the file has {channel_count} channels with no known speaker layout, as in ambisonic or multitrack audio")]
    UnknownChannelLayout {
        /// The file's channel count.
        channel_count: usize,
    },
    /// A header violates its format.
    #[error("the header is invalid: {cause}")]
    InvalidHeader {
        /// The violation.
        cause: &'static str,
    },
    /// The codec library rejected the file's data.
    #[error(transparent)]
    InvalidData(Box<dyn std::error::Error + Send + Sync>),
    /// The container has no audio track.
    #[error("the file has no audio track")]
    NoAudioTrack,
    /// The audio track declares no sample rate, or a sample rate of 0.
    #[error("the file does not declare a sample rate")]
    MissingSampleRate,
    /// A later part of the file has a different sample rate from the first.
    #[error("the sample rate changes from {expected} Hz to {found} Hz within the file")]
    SampleRateChanged {
        /// The sample rate of the first part, in hertz.
        expected: u32,
        /// The sample rate of the later part, in hertz.
        found: u32,
    },
    /// A packet has a different channel count from the track, other than by a change between mono and stereo.
    #[error("the channel count changes from {expected} to {found} within the file")]
    ChannelCountChanged {
        /// The channel count that the track declares.
        expected: usize,
        /// The channel count of the packet.
        found: usize,
    },
}

impl From<io::Error> for DecodeError {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::UnexpectedEof { Self::Truncated } else { Self::Io(error) }
    }
}

impl DecodeError {
    /// This is not a `From` implementation, which would make symphonia a public dependency.
    pub(crate) fn from_symphonia(error: SymphoniaError) -> Self {
        match error {
            SymphoniaError::IoError(error) => error.into(),
            SymphoniaError::Unsupported(feature) => Self::UnsupportedFormat { feature },
            other => Self::InvalidData(Box::new(other)),
        }
    }
}

/// The reason why an audio file could not be loaded.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum AudioFileError {
    /// The file could not be read or decoded.
    #[error("cannot read {}: {source}", path.display())]
    Decode {
        /// The file's path.
        path: PathBuf,
        /// The cause.
        source: DecodeError,
    },
    /// The file's sample rate is outside the supported range.
    #[error("cannot read {}: the sample rate must be from 1 to 768 kHz, not {sample_rate} Hz", path.display())]
    UnsupportedSampleRate {
        /// The file's path.
        path: PathBuf,
        /// The file's sample rate, in hertz.
        sample_rate: u32,
    },
    /// The file exceeds the length limit.
    #[error("cannot read {}: the file is longer than the limit of {max_minutes} minutes", path.display())]
    TooLong {
        /// The file's path.
        path: PathBuf,
        /// The limit at the file's sample rate, rounded down.
        max_minutes: usize,
    },
}
