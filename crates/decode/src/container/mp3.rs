//! Finds the frames of an MP3 file, since no header reliably states its length or its channel count.

use std::io;

use super::tags::skip_id3v2_tags;
use super::{Container, SegmentList, WHOLE_FILE, to_frame_count};
use crate::byte_reader::ByteOrder::Big;
use crate::byte_reader::ByteReader;
use crate::error::DecodeError;

/// The Layer III bitrate of each index, in kbit/s.
const MPEG1_BITRATES: [u32; 15] = [0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320];
const MPEG2_BITRATES: [u32; 15] = [0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160];
/// MPEG-2 halves these, and MPEG-2.5 quarters them.
const MPEG1_SAMPLE_RATES: [u32; 3] = [44_100, 48_000, 32_000];
/// After data that is not audio, this many consecutive headers confirm that the audio has resumed.
const RESYNC_FRAME_COUNT: usize = 3;
/// A gap of this size, which is that of an ID3v1 tag, starts a new segment. symphonia skips a shorter one itself.
const MIN_SEGMENT_GAP_BYTES: u64 = 128;
/// A file with no frame in this many bytes is not an MP3 file.
const MAX_LEADING_BYTES: u64 = 1 << 20;
/// The offset of a VBRI header in its frame.
const VBRI_OFFSET: usize = 36;

/// The header of a Layer III frame (ISO/IEC 11172-3, 2.4.1.3).
pub(crate) struct Mp3FrameHeader {
    pub sample_rate: u32,
    pub channel_count: usize,
    /// The number of audio frames that the frame decodes to.
    pub frame_count: u32,
    /// The size of the frame, including this header.
    frame_bytes: u64,
    /// The offset in the frame of a Xing header, which follows the side information.
    xing_offset: usize,
}

impl Mp3FrameHeader {
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let &[0xff, format, rates, mode, ..] = bytes else { return None };
        // The last three sync bits, the version and the layer.
        let rate_divisor = match format >> 1 {
            0b111_1101 => 1,
            0b111_1001 => 2,
            0b111_0001 => 4,
            _ => return None,
        };
        let is_mpeg1 = rate_divisor == 1;
        let (bitrates, frame_count) = if is_mpeg1 { (MPEG1_BITRATES, 1152) } else { (MPEG2_BITRATES, 576) };
        let bitrate = 1000 * bitrates.get(usize::from(rates >> 4)).filter(|bitrate| **bitrate > 0)?;
        let sample_rate = MPEG1_SAMPLE_RATES.get(usize::from(rates >> 2 & 3))? / rate_divisor;
        let padding_bytes = u32::from(rates >> 1 & 1);
        let channel_count = if mode >> 6 == 3 { 1 } else { 2 };
        let side_information_bytes = if is_mpeg1 { [17, 32] } else { [9, 17] }[channel_count - 1];
        Some(Self {
            sample_rate,
            channel_count,
            frame_count,
            frame_bytes: u64::from(frame_count / 8 * bitrate / sample_rate + padding_bytes),
            xing_offset: 4 + side_information_bytes,
        })
    }

    /// Returns the number of frames that the Xing or VBRI header in the frame at `offset` declares, if it has one.
    fn read_declared_count(&self, reader: &mut ByteReader, offset: u64) -> io::Result<Option<u64>> {
        let frame = reader.read_bytes(offset, self.frame_bytes)?;
        let count_offset = match (frame.get(self.xing_offset..), frame.get(VBRI_OFFSET..)) {
            (Some([b'X', b'i', b'n', b'g', _, _, _, flags, ..] | [b'I', b'n', b'f', b'o', _, _, _, flags, ..]), _)
                if flags & 1 == 1 =>
            {
                self.xing_offset + 8
            }
            (_, Some([b'V', b'B', b'R', b'I', ..])) => VBRI_OFFSET + 14,
            _ => return Ok(None),
        };
        Ok(Some(u64::from(Big.read_u32(&frame, count_offset))))
    }
}

fn read_header(reader: &mut ByteReader, offset: u64) -> io::Result<Option<Mp3FrameHeader>> {
    Ok(Mp3FrameHeader::parse(&reader.read_bytes(offset, 4)?))
}

/// Returns the size of the frame at `offset` if it has a Xing or VBRI header, and 0 otherwise.
fn measure_header_frame(reader: &mut ByteReader, offset: u64) -> io::Result<u64> {
    let Some(header) = read_header(reader, offset)? else { return Ok(0) };
    Ok(header.read_declared_count(reader, offset)?.map_or(0, |_| header.frame_bytes))
}

/// Returns whether [`RESYNC_FRAME_COUNT`] frames start at `offset`, or fewer that end with the file or its ID3v1 tag.
fn is_frame_sequence(reader: &mut ByteReader, mut offset: u64) -> io::Result<bool> {
    let mut sample_rate = None;
    for _ in 0..RESYNC_FRAME_COUNT {
        match read_header(reader, offset)? {
            Some(header) if *sample_rate.get_or_insert(header.sample_rate) == header.sample_rate => {
                offset += header.frame_bytes;
            }
            _ => return Ok(offset == reader.byte_count || reader.read_bytes(offset, 3)? == b"TAG"),
        }
    }
    Ok(true)
}

/// Returns the offset of the first frame from `offset` to `end`.
fn find_next_frame(reader: &mut ByteReader, mut offset: u64, end: u64) -> io::Result<Option<u64>> {
    while offset < end.min(reader.byte_count) {
        let window = reader.read_bytes(offset, 64)?;
        if window[0] == 0xff && is_frame_sequence(reader, offset)? {
            return Ok(Some(offset));
        }
        offset += window[1..].iter().take_while(|byte| **byte != 0xff).count() as u64 + 1;
    }
    Ok(None)
}

/// Returns a segment for each run of frames between tags, from `start` on. If there is no frame, one segment covers the
/// file, for symphonia to identify.
pub(super) fn find_frame_runs(mut reader: ByteReader, start: u64) -> Result<SegmentList, DecodeError> {
    let Some(mut offset) = find_next_frame(&mut reader, start, start + MAX_LEADING_BYTES)? else {
        return Ok(SegmentList::new(vec![WHOLE_FILE], false));
    };
    let mut runs = Vec::new();
    // The first segment includes the leading tags, which may declare a loop.
    let mut run_start = 0;
    let mut has_stereo = false;
    let mut declared_count = None;
    let mut actual_count = 0;
    loop {
        while let Some(header) = read_header(&mut reader, offset)? {
            if actual_count == 0 {
                declared_count = header.read_declared_count(&mut reader, offset)?;
            }
            // The frame with a Xing header has no audio.
            has_stereo |= header.channel_count == 2 && (actual_count > 0 || declared_count.is_none());
            actual_count += 1;
            offset += header.frame_bytes;
        }
        let tag_end = skip_id3v2_tags(&mut reader, offset)?;
        let Some(next_offset) = find_next_frame(&mut reader, tag_end, u64::MAX)? else { break };
        if tag_end > offset || next_offset - offset >= MIN_SEGMENT_GAP_BYTES {
            runs.push(run_start..offset);
            // Only the first part's encoder delay is removed, whether or not a tag precedes a later part.
            run_start = next_offset + measure_header_frame(&mut reader, next_offset)?;
        }
        offset = next_offset;
    }
    runs.push(run_start..offset);
    runs.retain(|bytes| !bytes.is_empty());

    let mut list = SegmentList::new(runs, has_stereo);
    // The declared length excludes the encoder's padding, but is too short if more audio was appended. The count should
    // exclude the header's own frame, and some encoders are off by one more.
    if declared_count.is_some_and(|count| actual_count <= count + 2) {
        let container = Container::probe_source(reader.into_source()?)?;
        let declared_frames = container.get_track().and_then(|track| track.num_frames);
        list.segments[0].frame_count = declared_frames.map_or(usize::MAX, to_frame_count);
    }
    Ok(list)
}
