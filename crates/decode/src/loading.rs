//! Loads an audio file into a clip.

use std::path::Path;

use hearken_core::clip::{Clip, LEVEL_WINDOWS_PER_SECOND, Origin};

use crate::decoder::Decoder;
use crate::error::{AudioFileError, DecodeError};
use crate::loops::Loop;

/// The maximum length of a clip in memory: 1 GB of decoded stereo, or 46 minutes at 48 kHz.
const MAX_RESIDENT_FRAMES: usize = 1 << 27;
/// The maximum length in memory for a script's or a patch's clip. Only the input of a unit cannot be streamed, and such
/// clips are short.
const MAX_SCRIPT_RESIDENT_FRAMES: usize = MAX_RESIDENT_FRAMES / 8;
/// The maximum length of a streamed clip: six hours at 48 kHz.
const MAX_STREAMED_FRAMES: usize = 1 << 30;
/// The length above which a file is streamed, where streaming is allowed: about 22 s at 48 kHz.
pub(crate) const STREAMING_THRESHOLD_FRAMES: usize = 1 << 20;
/// The number of frames of a streamed clip that stay in memory, so that playback can start immediately.
pub(crate) const PRELOADED_FRAMES: usize = 1 << 16;

/// Decodes the complete file at `path` into memory.
pub fn read_clip(path: &Path) -> Result<Clip, AudioFileError> {
    load_file(&path.into(), false, MAX_RESIDENT_FRAMES)
}

/// Loads a file that a script or a patch refers to.
///
/// If `may_stream` is true and the file is long, only its first frames stay in memory. The complete file is still
/// decoded once, to validate it and to measure its length and level.
pub fn load_for_script(origin: &Origin, may_stream: bool) -> Result<Clip, AudioFileError> {
    load_file(origin, may_stream, MAX_SCRIPT_RESIDENT_FRAMES)
}

/// Loads a file that is stored in a bank, as [`load_for_script`] does, but with fewer checks.
///
/// A version 1 bank can hold a FLAC file with a damaged block, or an ambisonic or multitrack file, and must open. The
/// latter are downmixed with the default layout for their channel count.
pub fn load_for_bank(origin: &Origin, may_stream: bool) -> Result<Clip, AudioFileError> {
    let decoder = Decoder::open_unchecked(origin).map_err(|error| attach_path(origin, error))?;
    decode_clip(decoder, origin, may_stream, MAX_SCRIPT_RESIDENT_FRAMES)
}

fn attach_path(origin: &Origin, source: DecodeError) -> AudioFileError {
    AudioFileError::Decode { path: origin.path.clone(), source }
}

pub(crate) fn load_file(origin: &Origin, may_stream: bool, max_resident_frames: usize) -> Result<Clip, AudioFileError> {
    let decoder = Decoder::open(origin).map_err(|error| attach_path(origin, error))?;
    decode_clip(decoder, origin, may_stream, max_resident_frames)
}

fn decode_clip(
    mut decoder: Decoder,
    origin: &Origin,
    may_stream: bool,
    max_resident_frames: usize,
) -> Result<Clip, AudioFileError> {
    let path = &origin.path;
    let with_path = |source| attach_path(origin, source);
    let sample_rate = decoder.sample_rate;
    if !(1_000..=768_000).contains(&sample_rate) {
        return Err(AudioFileError::UnsupportedSampleRate { path: path.clone(), sample_rate });
    }
    let mut read_chunk = |frame_count: usize| -> Result<Clip, AudioFileError> {
        Ok(Clip::new(sample_rate, decoder.read_planar(frame_count).map_err(with_path)?))
    };

    // A chunk is a multiple of the level window, so that streaming does not change a clip's measured level.
    let chunk_frames = STREAMING_THRESHOLD_FRAMES.next_multiple_of(sample_rate as usize / LEVEL_WINDOWS_PER_SECOND);
    let mut clip = read_chunk(if may_stream { chunk_frames } else { max_resident_frames })?;
    let mut is_streamed = false;
    while let chunk = read_chunk(chunk_frames)?
        && chunk.frame_count() > 0
    {
        if !may_stream || clip.frame_count() > MAX_STREAMED_FRAMES {
            let max_minutes = clip.frame_count() / sample_rate as usize / 60;
            return Err(AudioFileError::TooLong { path: path.clone(), max_minutes });
        }
        if !is_streamed {
            is_streamed = true;
            clip.truncate_samples(PRELOADED_FRAMES);
        }
        clip.extend_measurements(&chunk);
    }

    if let Some(Loop { frames, direction }) = decoder.list_loops().into_iter().next() {
        clip.loop_range = Some(frames);
        clip.loop_direction = direction;
    }
    if is_streamed {
        let mut stream = decoder.into_stream();
        stream.origin.path = std::path::absolute(path).map_err(|error| with_path(error.into()))?;
        clip.stream = Some(Box::new(stream));
    }
    Ok(clip)
}
