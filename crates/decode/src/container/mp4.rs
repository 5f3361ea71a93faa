//! The encoder delay and the padding of an MP4 (M4A) file, which symphonia does not apply.

use std::io;
use std::ops::Range;

use super::{Container, to_frame_count};
use crate::byte_reader::ByteOrder::Big;
use crate::byte_reader::ByteReader;
use crate::error::DecodeError;

/// At most this many bytes of a box are read, which is enough for several edits.
const MAX_BOX_BYTES: u64 = 256;

/// The part of a track that is presented (ISO/IEC 14496-12, 8.6.6).
struct Edit {
    /// The start, in the track's timescale.
    media_time: u64,
    /// In the movie's timescale. It is 0 in a fragmented file.
    duration: u64,
}

/// Returns the body of each box of type `name` in `parent`.
fn find_boxes(reader: &mut ByteReader, parent: Range<u64>, name: &[u8; 4]) -> io::Result<Vec<Range<u64>>> {
    let mut bodies = Vec::new();
    let mut offset = parent.start;
    while parent.end - offset >= 8 {
        let header = reader.read_bytes(offset, 16)?;
        let (header_bytes, size) = match Big.read_u32(&header, 0) {
            0 => (8, parent.end - offset),
            1 => (16, Big.read_u64(&header, 8)),
            size => (8, u64::from(size)),
        };
        if !(header_bytes..=parent.end - offset).contains(&size) {
            break;
        }
        if header[4..8] == *name {
            bodies.push(offset + header_bytes..offset + size);
        }
        offset += size;
    }
    Ok(bodies)
}

/// Returns the start of the first box at `path` below `parent`, or no bytes if there is none.
fn read_box(reader: &mut ByteReader, mut parent: Range<u64>, path: &[&[u8; 4]]) -> io::Result<Vec<u8>> {
    for name in path {
        parent = find_boxes(reader, parent, name)?.into_iter().next().unwrap_or_default();
    }
    reader.read_bytes(parent.start, MAX_BOX_BYTES.min(parent.end - parent.start))
}

/// Returns the field that follows the two times in a `mvhd` or `tkhd` box: the timescale or the track ID.
fn read_field_after_times(body: &[u8]) -> u32 {
    Big.read_u32(body, if body.first() == Some(&1) { 20 } else { 12 })
}

/// Parses an `elst` box, and omits the empty edits, which only delay the track.
fn parse_edits(body: &[u8]) -> Vec<Edit> {
    let is_64_bit = body.first() == Some(&1);
    let records = body.get(8..).unwrap_or_default().chunks_exact(if is_64_bit { 20 } else { 12 });
    let parse_record = |record| {
        let (duration, media_time) = if is_64_bit {
            (Big.read_u64(record, 0), Big.read_u64(record, 8).cast_signed())
        } else {
            (u64::from(Big.read_u32(record, 0)), i64::from(Big.read_u32(record, 4).cast_signed()))
        };
        Some(Edit { media_time: media_time.try_into().ok()?, duration })
    };
    records.filter_map(parse_record).collect()
}

/// Parses an `iTunSMPB` tag, whose hexadecimal fields are 0, the delay, the padding and the length, in frames.
fn parse_gapless_tag(value: &str) -> Option<(u64, u64)> {
    let mut fields = value.split_whitespace().map(|field| u64::from_str_radix(field, 16).ok());
    let delay_frames = fields.nth(1)??;
    let frame_count = fields.nth(1)??;
    (frame_count > 0).then_some((delay_frames, frame_count))
}

pub(super) fn open_mp4(mut reader: ByteReader) -> Result<Container, DecodeError> {
    let file = 0..reader.byte_count;
    let movie = find_boxes(&mut reader, file, b"moov")?.into_iter().next().ok_or(DecodeError::Truncated)?;
    let movie_timescale = read_field_after_times(&read_box(&mut reader, movie.clone(), &[b"mvhd"])?);
    let mut edit_lists = Vec::new();
    for track in find_boxes(&mut reader, movie, b"trak")? {
        let track_id = read_field_after_times(&read_box(&mut reader, track.clone(), &[b"tkhd"])?);
        edit_lists.push((track_id, parse_edits(&read_box(&mut reader, track, &[b"edts", b"elst"])?)));
    }

    let mut container = Container::probe_source(reader.into_source()?)?;
    let edit = match edit_lists.iter().find(|(id, _)| *id == container.track_id).map_or(&[][..], |(_, edits)| edits) {
        [] => &Edit { media_time: 0, duration: 0 },
        [edit] => edit,
        _ => return Err(DecodeError::UnsupportedFormat { feature: "an MP4 edit list with several edits" }),
    };
    let track = container.get_track().ok_or(DecodeError::NoAudioTrack)?;
    let track_timescale = track.time_base.map_or(1, |time_base| time_base.denom.get());
    // The sample rate field of an MP4 file has 16 bits, so it can be 0.
    let sample_rate = container.parameters.sample_rate.filter(|rate| *rate > 0).unwrap_or(track_timescale);
    let to_frames = |ticks: u64, timescale: u32| ticks.saturating_mul(sample_rate.into()) / u64::from(timescale.max(1));

    let (delay_frames, frame_count) =
        container.tags.get_value("ITUNSMPB").and_then(parse_gapless_tag).unwrap_or_else(|| {
            let track_ticks = track.duration.map_or(0, |duration| duration.get()).saturating_sub(edit.media_time);
            let track_frames = if track_ticks == 0 { u64::MAX } else { to_frames(track_ticks, track_timescale) };
            // A movie's tick is often 1 ms, so the track's duration is preferred where the two agree to one tick.
            let is_cut =
                edit.duration > 0 && to_frames(edit.duration.saturating_add(1), movie_timescale) <= track_frames;
            let frame_count = if is_cut { to_frames(edit.duration, movie_timescale) } else { track_frames };
            (to_frames(edit.media_time, track_timescale), frame_count)
        });
    container.properties.delay_frames = to_frame_count(delay_frames);
    container.properties.frame_count = Some(to_frame_count(frame_count));
    Ok(container)
}
