//! Decoded audio, and the location of its encoded data.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::text::text_file::lowercase_extension;

/// The file extensions of the supported audio formats.
pub const AUDIO_EXTENSIONS: [&str; 8] = ["wav", "flac", "ogg", "oga", "mp3", "m4a", "aif", "aiff"];
/// The extensions of other audio files. Wildcards and directory scans skip them. A file that is named explicitly goes
/// to the decoder, which reads it or names its format in the error.
const OTHER_AUDIO_EXTENSIONS: [&str; 18] = [
    "aac", "aifc", "amb", "ambix", "au", "bwf", "caf", "mka", "mp2", "mp4", "opus", "rf64", "spx", "w64", "wave",
    "webm", "wma", "wv",
];
/// A clip's level is measured in windows of 20 ms.
pub const LEVEL_WINDOWS_PER_SECOND: usize = 50;

/// Returns whether `path` has the extension of an audio format, which need not be a supported one.
pub fn has_audio_extension(path: &Path) -> bool {
    let extension = lowercase_extension(path);
    AUDIO_EXTENSIONS.iter().chain(&OTHER_AUDIO_EXTENSIONS).any(|known| *known == extension)
}

/// The location of an encoded audio file.
#[derive(Clone, Debug)]
pub struct Origin {
    /// The file's path.
    pub path: PathBuf,
    /// The storage that holds the file's bytes.
    pub store: Store,
}

/// The storage that holds an encoded audio file.
#[derive(Clone, Debug)]
pub enum Store {
    /// The file at [`Origin::path`].
    File,
    /// A byte range of another file, such as a bank.
    FileRange(PathBuf, Range<u64>),
    /// A buffer in memory.
    Memory(Arc<[u8]>),
}

impl From<&Path> for Origin {
    fn from(path: &Path) -> Self {
        Self { path: path.to_owned(), store: Store::File }
    }
}

/// A file to stream from, with the measurements that make seeking in it exact.
#[derive(Clone, Debug)]
pub struct Stream {
    /// The file's location.
    pub origin: Origin,
    /// The file's channel count, before any downmix.
    pub channel_count: usize,
    /// The file's segments, in order. Most files have one.
    pub segments: Vec<Segment>,
}

/// A part of a file that decodes independently, such as one link of a chained Ogg file.
#[derive(Clone, Debug)]
pub struct Segment {
    /// The segment's bytes. The range may extend past the end of the file.
    pub bytes: Range<u64>,
    /// The segment's length in frames.
    pub frame_count: usize,
    /// The fastest method of seeking that is exact in this segment.
    pub seek_method: SeekMethod,
}

/// How a decoder reaches a frame. The variants are ordered from slowest to fastest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SeekMethod {
    /// It decodes every earlier packet.
    Decode,
    /// It reads every earlier packet, and adds up their declared durations.
    PacketDuration,
    /// It seeks by the container's timestamps.
    Timestamp,
}

/// The direction in which a loop repeats, after its frames have played forward once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LoopDirection {
    /// From the first frame to the last.
    #[default]
    Forward,
    /// Backward and forward in alternation.
    PingPong,
    /// From the last frame to the first.
    Reverse,
}

/// A mono or stereo recording at its original sample rate.
#[derive(Debug)]
pub struct Clip {
    sample_rate: u32,
    channels: Vec<Vec<f32>>,
    frame_count: usize,
    peak_rms: f32,
    /// The frames that loop, if the file declares a loop.
    pub loop_range: Option<Range<usize>>,
    /// The direction of `loop_range`.
    pub loop_direction: LoopDirection,
    /// The file to stream from, if only the first frames are in memory.
    pub stream: Option<Box<Stream>>,
}

impl Clip {
    /// Creates a clip from one or two `channels` of equal length, and measures its level.
    pub fn new(sample_rate: u32, channels: Vec<Vec<f32>>) -> Self {
        let sample_rate = sample_rate.max(1);
        let frame_count = channels[0].len();
        let mut clip = Self {
            sample_rate,
            channels,
            frame_count,
            peak_rms: 0.0,
            loop_range: None,
            loop_direction: LoopDirection::Forward,
            stream: None,
        };
        let window_frames = (sample_rate as usize / LEVEL_WINDOWS_PER_SECOND).max(1);
        let window_energy = |start: usize| {
            clip.mono(start..frame_count.min(start + window_frames)).map(|sample| sample * sample).sum::<f32>()
        };
        let max_energy = (0..frame_count).step_by(window_frames).map(window_energy).fold(0.0, f32::max);
        clip.peak_rms = (max_energy / window_frames as f32).sqrt();
        clip
    }

    /// Adds the length and the level of `next`, the following part of a streamed file, without storing its samples.
    pub fn extend_measurements(&mut self, next: &Self) {
        self.frame_count += next.frame_count;
        self.peak_rms = self.peak_rms.max(next.peak_rms);
    }

    /// Frees all but the first `frame_count` frames. The reported length and level do not change.
    pub fn truncate_samples(&mut self, frame_count: usize) {
        for channel in &mut self.channels {
            *channel = channel[..frame_count.min(channel.len())].to_vec();
        }
    }

    /// Returns the sample rate in hertz.
    #[inline]
    pub fn sample_rate(&self) -> u32 {
        self.sample_rate
    }

    /// Returns the size of the samples that are in memory, in bytes.
    pub fn byte_count(&self) -> usize {
        self.channels.iter().map(|channel| size_of_val(channel.as_slice())).sum()
    }

    /// Returns the total length in frames, including frames that are streamed.
    #[inline]
    pub fn frame_count(&self) -> usize {
        self.frame_count
    }

    /// Returns the samples that are in memory, for each of the one or two channels.
    #[inline]
    pub fn channels(&self) -> &[Vec<f32>] {
        &self.channels
    }

    /// Returns the mono downmix of `frames`, which must be in memory.
    #[inline]
    pub fn mono(&self, frames: Range<usize>) -> impl Iterator<Item = f32> {
        let left = &self.channels[0];
        let right = &self.channels[self.channels.len() - 1];
        left[frames.clone()].iter().zip(&right[frames]).map(|(left, right)| 0.5 * (left + right))
    }

    /// Returns the RMS of the loudest 20 ms of the mono downmix. A level in dB SPL refers to this value.
    #[inline]
    pub fn peak_rms(&self) -> f32 {
        self.peak_rms
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn peak_rms_measures_loudest_window_of_downmix() {
        let left = [[0.2; 20], [1.0; 20], [0.0; 20]].concat();
        assert_eq!(Clip::new(1000, vec![left, vec![0.0; 60]]).peak_rms(), 0.5);
    }

    #[test]
    fn streamed_clip_reports_total_length_and_level() {
        let mut clip = Clip::new(1000, vec![vec![0.25; 100]]);
        clip.truncate_samples(10);
        clip.extend_measurements(&Clip::new(1000, vec![vec![0.5; 40]]));
        assert_eq!((clip.frame_count(), clip.byte_count(), clip.peak_rms()), (140, 40, 0.5));
    }
}
