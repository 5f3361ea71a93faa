//! The loops and the channel layout of an AIFF file, which symphonia does not read.

use hearken_core::clip::LoopDirection;

use super::Properties;
use super::chunks::{Chunk, FIRST_CHUNK_OFFSET, MAX_CHANNEL_COUNT, MAX_CHUNK_COUNT};
use crate::byte_reader::ByteOrder::Big;
use crate::byte_reader::ByteReader;
use crate::channel_layout::Speaker::{self, C, Cs, L, Lfe, Ls, R, Rs};
use crate::channel_layout::{ChannelLayout, MASK_SPEAKERS};
use crate::error::DecodeError;
use crate::loops::Loop;

/// The offsets of the sustain loop and the release loop in an `INST` chunk.
const LOOP_OFFSETS: [usize; 2] = [8, 14];

pub(super) fn read_properties(reader: &mut ByteReader) -> Result<Properties, DecodeError> {
    let mut channel_count = 0;
    let mut markers = Vec::new();
    let mut instrument = Vec::new();
    let mut channel_layout = Vec::new();
    let mut offset = FIRST_CHUNK_OFFSET;
    for _ in 0..MAX_CHUNK_COUNT {
        let Some(chunk) = Chunk::read_header(reader, offset, Big)? else { break };
        match &chunk.id {
            b"COMM" => channel_count = usize::from(Big.read_u16(&chunk.read_body(reader)?, 0)),
            b"MARK" => markers = chunk.read_body(reader)?,
            b"INST" => instrument = chunk.read_body(reader)?,
            b"CHAN" => channel_layout = chunk.read_body(reader)?,
            _ => {}
        }
        offset = chunk.get_next_offset();
    }
    if channel_count > usize::from(MAX_CHANNEL_COUNT) {
        return Err(DecodeError::UnknownChannelLayout { channel_count });
    }
    Ok(Properties {
        layout: parse_channel_layout(&channel_layout, channel_count),
        loops: LOOP_OFFSETS.into_iter().filter_map(|offset| parse_loop(instrument.get(offset..)?, &markers)).collect(),
        ..Properties::default()
    })
}

/// Parses a play mode and two marker IDs. A marker lies between two frames, so the end is exclusive.
fn parse_loop(record: &[u8], markers: &[u8]) -> Option<Loop> {
    let direction = match Big.read_u16(record, 0) {
        1 => LoopDirection::Forward,
        2 => LoopDirection::PingPong,
        _ => return None,
    };
    let [start, end] = [2, 4].map(|offset| find_marker(markers, Big.read_u16(record, offset)));
    Some(Loop { frames: start?..end?, direction })
}

/// Returns the position of the marker `id` in the body of a `MARK` chunk.
fn find_marker(body: &[u8], id: u16) -> Option<usize> {
    let mut offset = 2;
    for _ in 0..Big.read_u16(body, 0) {
        // A record has an ID, a position, and a Pascal string that is padded to an even size.
        let name_length = usize::from(*body.get(offset + 6)?);
        if Big.read_u16(body, offset) == id {
            return Some(Big.read_u32(body, offset + 2) as usize);
        }
        offset += 6 + (1 + name_length).next_multiple_of(2);
    }
    None
}

/// Parses a Core Audio `AudioChannelLayout`. The numbers are the high halves of the `kAudioChannelLayoutTag` constants.
fn parse_channel_layout(body: &[u8], channel_count: usize) -> ChannelLayout {
    let speakers: &[Speaker] = match Big.read_u16(body, 0) {
        0 => return parse_channel_descriptions(body.get(12..).unwrap_or_default()),
        1 => return ChannelLayout::from_mask(Big.read_u32(body, 4), channel_count),
        107 | 190 | 191 => return ChannelLayout::Ambisonic,
        147 | 0xffff => return ChannelLayout::Unspecified,
        108 | 132 => &[L, R, Ls, Rs],
        109 | 118 => &[L, R, Ls, Rs, C],
        110 | 139 => &[L, R, Ls, Rs, C, Cs],
        111 => &[L, R, Ls, Rs, C, Cs, L, R],
        113 => &[L, R, C],
        114 => &[C, L, R],
        115 => &[L, R, C, Cs],
        116 => &[C, L, R, Cs],
        117 => &[L, R, C, Ls, Rs],
        119 => &[L, C, R, Ls, Rs],
        120 => &[C, L, R, Ls, Rs],
        121 => &[L, R, C, Lfe, Ls, Rs],
        122 => &[L, R, Ls, Rs, C, Lfe],
        123 => &[L, C, R, Ls, Rs, Lfe],
        124 => &[C, L, R, Ls, Rs, Lfe],
        125 => &[L, R, C, Lfe, Ls, Rs, Cs],
        126 => &[L, R, C, Lfe, Ls, Rs, L, R],
        127 => &[C, L, R, L, R, Ls, Rs, Lfe],
        128 => &[L, R, C, Lfe, Ls, Rs, Ls, Rs],
        129 => &[L, R, Ls, Rs, C, Lfe, L, R],
        131 => &[L, R, Cs],
        133 => &[L, R, Lfe],
        134 => &[L, R, Lfe, Cs],
        135 => &[L, R, Lfe, Ls, Rs],
        136 => &[L, R, C, Lfe],
        137 => &[L, R, C, Lfe, Cs],
        138 => &[L, R, Ls, Rs, Lfe],
        140 => &[L, R, Ls, Rs, C, Ls, Rs],
        _ => return ChannelLayout::Unknown,
    };
    ChannelLayout::Speakers(speakers.to_vec())
}

/// Parses `AudioChannelDescription` records. The numbers are the `kAudioChannelLabel` constants.
fn parse_channel_descriptions(records: &[u8]) -> ChannelLayout {
    let mut speakers = Vec::new();
    for record in records.as_chunks::<20>().0 {
        speakers.push(match Big.read_u32(record, 0) {
            label @ 1..=18 => MASK_SPEAKERS[label as usize - 1],
            33 => Ls,
            34 => Rs,
            35 => L,
            36 => R,
            37 => Lfe,
            200..=203 | 500 | 0x2_0000..=0x3_ffff => return ChannelLayout::Ambisonic,
            0 | 400 | 0x1_0000..=0x1_ffff | u32::MAX => return ChannelLayout::Unspecified,
            _ => return ChannelLayout::Unknown,
        });
    }
    if speakers.is_empty() { ChannelLayout::Unspecified } else { ChannelLayout::Speakers(speakers) }
}
