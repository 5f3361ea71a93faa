//! WAV support that symphonia lacks: RF64, RIFX, loop points, the `fact` chunk, and tolerance of the nonconforming
//! headers that audio editors write. symphonia receives a canonical header in place of the file's.

use std::ops::Range;

use hearken_core::clip::LoopDirection;
use symphonia::core::codecs::audio::well_known as codecs;

use super::chunks::{Chunk, FIRST_CHUNK_OFFSET, MAX_CHANNEL_COUNT, MAX_CHUNK_COUNT};
use super::{Container, Properties, to_frame_count};
use crate::byte_reader::{ByteOrder, ByteReader};
use crate::channel_layout::ChannelLayout;
use crate::error::DecodeError;
use crate::loops::Loop;
use crate::subrange_reader::SubrangeReader;

/// A program that writes to a pipe cannot know the size of the `data` chunk, and declares at least this size.
const MIN_PLACEHOLDER_SIZE: u64 = 0x7fff_0000;
/// symphonia reads at most this many blocks for one packet.
const MAX_PACKET_BLOCKS: u64 = 1152;

const FORMAT_PCM: u16 = 1;
const FORMAT_MS_ADPCM: u16 = 2;
const FORMAT_FLOAT: u16 = 3;
const FORMAT_A_LAW: u16 = 6;
const FORMAT_MU_LAW: u16 = 7;
const FORMAT_IMA_ADPCM: u16 = 0x11;
const FORMAT_EXTENSIBLE: u16 = 0xfffe;
/// The last eight bytes of a subformat GUID whose first field is a format tag.
const STANDARD_GUID_SUFFIX: [u8; 8] = [0x80, 0x00, 0x00, 0xaa, 0x00, 0x38, 0x9b, 0x71];
/// The same for ambisonic B-format.
const AMBISONIC_GUID_SUFFIX: [u8; 8] = [0x86, 0x44, 0xc8, 0xc1, 0xca, 0x00, 0x00, 0x00];

/// The contents of a `fmt ` chunk.
struct Format {
    /// Never [`FORMAT_EXTENSIBLE`], which is replaced by its subformat.
    tag: u16,
    channel_count: u16,
    sample_rate: u32,
    /// The size of a frame, or of an ADPCM block.
    block_bytes: u16,
    bit_depth: u16,
    layout: ChannelLayout,
}

impl Format {
    fn parse(body: &[u8], order: ByteOrder) -> Result<Self, DecodeError> {
        let mut tag = order.read_u16(body, 0);
        if body.len() < if tag == FORMAT_EXTENSIBLE { 40 } else { 16 } {
            return Err(DecodeError::InvalidHeader { cause: "the `fmt ` chunk is too short" });
        }
        let channel_count = order.read_u16(body, 2);
        let mut layout = ChannelLayout::Unspecified;
        if tag == FORMAT_EXTENSIBLE {
            layout = ChannelLayout::from_mask(order.read_u32(body, 20), usize::from(channel_count));
            if body[32..40] == AMBISONIC_GUID_SUFFIX {
                layout = ChannelLayout::Ambisonic;
            } else if body[32..40] != STANDARD_GUID_SUFFIX {
                return Err(DecodeError::UnsupportedFormat { feature: "unknown WAV subformat" });
            }
            // In RIFX files, programs disagree on whether the GUID's first field is swapped as 16 or as 32 bits.
            tag = order.read_u16(body, 24) | order.read_u16(body, 26);
        }
        match channel_count {
            0 => return Err(DecodeError::InvalidHeader { cause: "the channel count is 0" }),
            1..=MAX_CHANNEL_COUNT => {}
            _ => return Err(DecodeError::UnknownChannelLayout { channel_count: usize::from(channel_count) }),
        }

        let declared_depth = order.read_u16(body, 14);
        let (bit_depth, block_bytes) = match tag {
            FORMAT_PCM | FORMAT_FLOAT => {
                // Samples of 12 or 20 bits are left-justified, so they decode as 16 or 24 bits.
                let sample_bytes = declared_depth.min(248).div_ceil(8);
                (8 * sample_bytes, channel_count * sample_bytes)
            }
            FORMAT_A_LAW | FORMAT_MU_LAW => (8, channel_count),
            FORMAT_MS_ADPCM | FORMAT_IMA_ADPCM => (declared_depth, order.read_u16(body, 12)),
            0x31 => return Err(DecodeError::UnsupportedEncoding { name: "GSM 6.10" }),
            0x50 | 0x55 => return Err(DecodeError::UnsupportedEncoding { name: "MPEG audio in a WAV file" }),
            _ => return Err(DecodeError::UnsupportedFormat { feature: "unknown WAV format tag" }),
        };
        if block_bytes == 0 {
            return Err(DecodeError::InvalidHeader { cause: "the bit depth or the block size is 0" });
        }
        Ok(Self { tag, channel_count, sample_rate: order.read_u32(body, 4), block_bytes, bit_depth, layout })
    }

    /// Returns the bytes of a little-endian WAV file up to its first sample.
    fn build_header(&self, data_size: u64) -> Vec<u8> {
        // symphonia requires these extension sizes, and ignores the contents.
        let extension_size: u16 = match self.tag {
            FORMAT_MS_ADPCM => 32,
            FORMAT_IMA_ADPCM => 2,
            _ => 0,
        };
        let unused_byte_rate = [0; 4];
        let format = [
            &self.tag.to_le_bytes()[..],
            &self.channel_count.to_le_bytes(),
            &self.sample_rate.to_le_bytes(),
            &unused_byte_rate,
            &self.block_bytes.to_le_bytes(),
            &self.bit_depth.to_le_bytes(),
            &extension_size.to_le_bytes(),
            &vec![0; usize::from(extension_size)],
        ]
        .concat();
        // To symphonia, `u32::MAX` means that the size is unknown.
        let encode_size = |size: u64| u32::try_from(size).unwrap_or(u32::MAX).to_le_bytes();
        let format_size = format.len() as u64;
        // The RIFF size includes the `WAVE` tag and two chunk headers.
        let riff_size = encode_size(20 + format_size + data_size);
        [&b"RIFF"[..], &riff_size, b"WAVEfmt ", &encode_size(format_size), &format, b"data", &encode_size(data_size)]
            .concat()
    }

    /// Returns the number of frames in the first `byte_count` bytes of a block.
    fn count_block_frames(&self, byte_count: u64) -> u64 {
        let channel_count = u64::from(self.channel_count);
        // An ADPCM block has a header for each channel, followed by two samples to a byte. IMA interleaves channels in
        // groups of four bytes.
        let (header_bytes, header_frames, group_bytes) = match self.tag {
            FORMAT_MS_ADPCM => (7, 2, 1),
            FORMAT_IMA_ADPCM => (4, 1, if channel_count == 1 { 1 } else { 4 }),
            _ => return byte_count / u64::from(self.block_bytes),
        };
        let Some(sample_bytes) = byte_count.checked_sub(header_bytes * channel_count) else { return 0 };
        match group_bytes {
            1 => header_frames + 2 * sample_bytes / channel_count,
            _ => header_frames + 2 * group_bytes * (sample_bytes / (group_bytes * channel_count)),
        }
    }

    /// Returns the number of frames in `data_size` bytes, without the padding of the last ADPCM block.
    ///
    /// `fact_frames` is used only if it ends in the last block, since many programs write a wrong value. One of them is
    /// the stored count divided by the channel count.
    fn count_frames(&self, data_size: u64, fact_frames: u64) -> u64 {
        let block_bytes = u64::from(self.block_bytes);
        let block_frames = self.count_block_frames(block_bytes);
        let stored_frames = data_size / block_bytes * block_frames + self.count_block_frames(data_size % block_bytes);
        let is_in_last_block = (stored_frames.saturating_sub(block_frames) + 1..stored_frames).contains(&fact_frames);
        let is_valid = is_in_last_block && fact_frames != stored_frames / u64::from(self.channel_count);
        if is_valid { fact_frames } else { stored_frames }
    }
}

/// The chunks of a WAV file that affect playback.
#[derive(Default)]
struct WavChunks {
    format: Option<Format>,
    data: Option<Range<u64>>,
    /// 0 if there is no `fact` chunk.
    fact_frames: u64,
    loops: Vec<Loop>,
    has_ambisonic_tracks: bool,
}

impl WavChunks {
    fn read(reader: &mut ByteReader, order: ByteOrder) -> Result<Self, DecodeError> {
        let mut chunks = Self::default();
        let mut rf64_data_size = None;
        let mut offset = FIRST_CHUNK_OFFSET;
        for _ in 0..MAX_CHUNK_COUNT {
            let Some(mut chunk) = Chunk::read_header(reader, offset, order)? else { break };
            match &chunk.id {
                b"ds64" => rf64_data_size = Some(order.read_u64(&chunk.read_body(reader)?, 8)),
                b"fmt " => chunks.format = Some(Format::parse(&chunk.read_body(reader)?, order)?),
                b"fact" => chunks.fact_frames = u64::from(order.read_u32(&chunk.read_body(reader)?, 0)),
                b"smpl" => chunks.loops = parse_loops(&chunk.read_body(reader)?, order),
                b"iXML" => chunks.has_ambisonic_tracks = has_ambisonic_tracks(&chunk.read_body(reader)?),
                b"data" if chunks.data.is_none() => {
                    chunk.size = resolve_data_size(reader, &chunk, rf64_data_size, order)?;
                    chunks.data = Some(chunk.body_offset..chunk.body_offset + chunk.size);
                }
                _ => {}
            }
            offset = chunk.get_next_offset();
        }
        Ok(chunks)
    }
}

/// Returns the actual size of the `data` chunk.
fn resolve_data_size(
    reader: &mut ByteReader,
    data: &Chunk,
    rf64_size: Option<u64>,
    order: ByteOrder,
) -> Result<u64, DecodeError> {
    let remaining_bytes = reader.byte_count - data.body_offset;
    let size = match rf64_size {
        Some(size) if data.size == u64::from(u32::MAX) => size,
        _ if data.size >= MIN_PLACEHOLDER_SIZE => data.size.min(remaining_bytes),
        _ => data.size,
    };
    if size == 0 {
        // Unless a valid chunk follows, the recorder was interrupted before it wrote the size.
        let is_followed_by_chunk = Chunk::read_header(reader, data.body_offset, order)?.is_some_and(|next| {
            next.id.iter().all(|byte| (b' '..=b'~').contains(byte)) && next.size <= remaining_bytes - 8
        });
        return Ok(if is_followed_by_chunk { 0 } else { remaining_bytes });
    }
    if size > remaining_bytes { Err(DecodeError::Truncated) } else { Ok(size) }
}

/// Parses the body of a `smpl` chunk.
fn parse_loops(body: &[u8], order: ByteOrder) -> Vec<Loop> {
    // The loop count is at byte 28, and 24-byte loop records start at byte 36. A record's end frame is inclusive.
    let loop_count = order.read_u32(body, 28) as usize;
    let (records, _) = body.get(36..).unwrap_or_default().as_chunks::<24>();
    let parse_record = |record: &[u8; 24]| Loop {
        frames: order.read_u32(record, 8) as usize..(order.read_u32(record, 12) as usize).saturating_add(1),
        direction: match order.read_u32(record, 4) {
            1 => LoopDirection::PingPong,
            2 => LoopDirection::Reverse,
            _ => LoopDirection::Forward,
        },
    };
    records.iter().take(loop_count).map(parse_record).collect()
}

/// Returns whether an `iXML` chunk names the tracks of B-format. An AmbiX WAV file has no other marker.
fn has_ambisonic_tracks(body: &[u8]) -> bool {
    let text = String::from_utf8_lossy(body);
    ["<NAME>W</NAME>", "<NAME>X</NAME>", "<NAME>Y</NAME>"].iter().all(|element| text.contains(element))
}

pub(super) fn open_wav(mut reader: ByteReader) -> Result<Container, DecodeError> {
    let order = if reader.read_bytes(0, 4)? == b"RIFX" { ByteOrder::Big } else { ByteOrder::Little };
    let chunks = WavChunks::read(&mut reader, order)?;
    let (format, data) = chunks.format.zip(chunks.data).ok_or(DecodeError::Truncated)?;

    // symphonia drops an incomplete last block, and reads a complete last packet if the size is unknown.
    let data_size = data.end - data.start;
    let block_bytes = u64::from(format.block_bytes);
    let header = format.build_header(data_size.next_multiple_of(block_bytes));
    let source =
        SubrangeReader::new(header, reader.into_source()?, data).pad_with_zeros(MAX_PACKET_BLOCKS * block_bytes);
    let mut container = Container::probe_source(Box::new(source))?;

    if order == ByteOrder::Big {
        container.parameters.codec = match container.parameters.codec {
            codecs::CODEC_ID_PCM_S16LE => codecs::CODEC_ID_PCM_S16BE,
            codecs::CODEC_ID_PCM_S24LE => codecs::CODEC_ID_PCM_S24BE,
            codecs::CODEC_ID_PCM_S32LE => codecs::CODEC_ID_PCM_S32BE,
            codecs::CODEC_ID_PCM_F32LE => codecs::CODEC_ID_PCM_F32BE,
            codecs::CODEC_ID_PCM_F64LE => codecs::CODEC_ID_PCM_F64BE,
            codec if format.bit_depth == 8 => codec,
            _ => return Err(DecodeError::UnsupportedEncoding { name: "ADPCM in a RIFX file" }),
        };
    }
    let is_ambisonic = chunks.has_ambisonic_tracks && format.channel_count > 2;
    container.properties = Properties {
        frame_count: Some(to_frame_count(format.count_frames(data_size, chunks.fact_frames))),
        layout: if is_ambisonic { ChannelLayout::Ambisonic } else { format.layout },
        loops: chunks.loops,
        ..Properties::default()
    };
    Ok(container)
}
