//! Recognizes a file's container, divides it into segments, and opens a segment with symphonia.

mod aiff;
mod chunks;
mod mp3;
mod mp4;
mod ogg;
mod tags;
mod wav;

use std::ops::Range;

use hearken_core::clip::{Origin, SeekMethod, Segment};
pub(crate) use mp3::Mp3FrameHeader;
use symphonia::core::codecs::audio::AudioCodecParameters;
use symphonia::core::formats::probe::Hint;
use symphonia::core::formats::well_known::FORMAT_ID_FLAC;
use symphonia::core::formats::{FormatReader, Track, TrackType};
use symphonia::core::io::{MediaSource, MediaSourceStream};
pub(crate) use tags::Tags;

use crate::byte_reader::ByteReader;
use crate::channel_layout::ChannelLayout;
use crate::error::DecodeError;
use crate::loops::Loop;

/// The byte range that covers a file of any size.
const WHOLE_FILE: Range<u64> = 0..u64::MAX;

enum ContainerKind {
    Wav,
    Aiff,
    Flac,
    Ogg,
    Mp4,
    /// There is no signature, as in an MP3 file.
    Other,
}

/// Identifies the container that starts at `offset`.
fn identify_container(reader: &mut ByteReader, offset: u64) -> Result<ContainerKind, DecodeError> {
    let header = reader.read_bytes(offset, 12)?;
    let Some(([signature, size, form], _)) = header.as_chunks::<4>().0.split_first_chunk() else {
        return Ok(ContainerKind::Other);
    };
    let name = match (signature, size, form) {
        (b"RIFF" | b"RIFX" | b"RF64" | b"BW64", _, b"WAVE") => return Ok(ContainerKind::Wav),
        (b"FORM", _, b"AIFF" | b"AIFC") => return Ok(ContainerKind::Aiff),
        (b"fLaC", ..) => return Ok(ContainerKind::Flac),
        (b"OggS", ..) => return Ok(ContainerKind::Ogg),
        (_, b"ftyp", _) => return Ok(ContainerKind::Mp4),
        ([0xff, 0xf0 | 0xf1 | 0xf8 | 0xf9, ..], ..) => "raw AAC (ADTS)",
        (b"caff", ..) => "CAF",
        (b"riff", ..) => "Wave64",
        (b".snd", ..) => "Sun AU",
        (b"wvpk", ..) => "WavPack",
        (b"\x1a\x45\xdf\xa3", ..) => "Matroska or WebM",
        (b"\x30\x26\xb2\x75", ..) => "WMA",
        _ => return Ok(ContainerKind::Other),
    };
    Err(DecodeError::UnsupportedEncoding { name })
}

/// The segments of a file, in order.
pub(crate) struct SegmentList {
    /// There is at least one. Each `frame_count` is an upper bound.
    pub segments: Vec<Segment>,
    /// Whether a stereo part was found. The first segment may still be mono.
    pub has_stereo: bool,
}

impl SegmentList {
    fn new(byte_ranges: Vec<Range<u64>>, has_stereo: bool) -> Self {
        let create_segment = |bytes| Segment { bytes, frame_count: usize::MAX, seek_method: SeekMethod::Decode };
        Self { segments: byte_ranges.into_iter().map(create_segment).collect(), has_stereo }
    }
}

/// Divides the file at `origin` into segments, and excludes the tags that symphonia would read as audio.
pub(crate) fn find_segments(origin: &Origin) -> Result<SegmentList, DecodeError> {
    let mut reader = ByteReader::open(origin, WHOLE_FILE)?;
    let start = tags::skip_id3v2_tags(&mut reader, 0)?;
    let bytes = match identify_container(&mut reader, start)? {
        ContainerKind::Ogg => return ogg::find_links(&mut reader, start),
        ContainerKind::Other => return mp3::find_frame_runs(reader, start),
        ContainerKind::Flac => 0..tags::find_trailing_tags(&mut reader)?.unwrap_or(WHOLE_FILE.end),
        ContainerKind::Wav | ContainerKind::Aiff | ContainerKind::Mp4 => start..WHOLE_FILE.end,
    };
    Ok(SegmentList::new(vec![bytes], false))
}

/// What a container's headers state about its audio.
#[derive(Default)]
pub(crate) struct Properties {
    pub layout: ChannelLayout,
    pub loops: Vec<Loop>,
    /// The number of decoded frames that precede the first playable one.
    pub delay_frames: usize,
    /// The number of playable frames.
    pub frame_count: Option<usize>,
    /// The file is damaged if it has fewer frames than this.
    pub min_frame_count: usize,
}

/// An open segment.
pub(crate) struct Container {
    pub format: Box<dyn FormatReader>,
    /// The ID of the default audio track.
    pub track_id: u32,
    pub parameters: AudioCodecParameters,
    pub tags: Tags,
    pub properties: Properties,
}

impl Container {
    pub fn open(mut reader: ByteReader) -> Result<Self, DecodeError> {
        match identify_container(&mut reader, 0)? {
            ContainerKind::Wav => wav::open_wav(reader),
            ContainerKind::Aiff => {
                let properties = aiff::read_properties(&mut reader)?;
                Ok(Self { properties, ..Self::probe_source(reader.into_source()?)? })
            }
            ContainerKind::Mp4 => mp4::open_mp4(reader),
            ContainerKind::Flac | ContainerKind::Ogg | ContainerKind::Other => {
                Self::probe_source(reader.into_source()?)
            }
        }
    }

    /// Opens `source` with the reader that symphonia selects for its contents.
    fn probe_source(source: Box<dyn MediaSource>) -> Result<Self, DecodeError> {
        let stream = MediaSourceStream::new(source, Default::default());
        let mut format = symphonia::default::get_probe()
            .probe(&Hint::new(), stream, Default::default(), Default::default())
            .map_err(DecodeError::from_symphonia)?;
        let tags = Tags::collect(format.metadata());
        let track = format.default_track(TrackType::Audio).ok_or(DecodeError::NoAudioTrack)?;
        let parameters =
            track.codec_params.as_ref().and_then(|parameters| parameters.audio()).ok_or(DecodeError::NoAudioTrack)?;
        let is_flac = format.format_info().format == FORMAT_ID_FLAC;
        let min_frame_count = track.num_frames.filter(|_| is_flac).map_or(0, to_frame_count);
        let properties =
            Properties { delay_frames: track.delay.unwrap_or(0) as usize, min_frame_count, ..Properties::default() };
        Ok(Self { track_id: track.id, parameters: parameters.clone(), tags, properties, format })
    }

    fn get_track(&self) -> Option<&Track> {
        self.format.default_track(TrackType::Audio)
    }
}

/// Converts a frame count from a header, saturating on a 32-bit target.
fn to_frame_count(count: u64) -> usize {
    usize::try_from(count).unwrap_or(usize::MAX)
}
