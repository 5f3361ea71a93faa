//! Divides a chained Ogg file into its links (RFC 3533, section 4).

use super::{SegmentList, WHOLE_FILE};
use crate::byte_reader::ByteReader;
use crate::error::DecodeError;
use crate::vorbis::CHANNEL_COUNT_OFFSET;

/// The capture pattern and the version.
const PAGE_SIGNATURE: &[u8] = b"OggS\0";
/// The size of a page header without its lacing values. The last byte is their count.
const PAGE_HEADER_BYTES: usize = 27;
const FLAGS_OFFSET: usize = 5;
const BEGINNING_OF_STREAM_FLAG: u8 = 2;

/// Returns a segment for each link of the file, whose first page is at `offset`.
pub(super) fn find_links(reader: &mut ByteReader, mut offset: u64) -> Result<SegmentList, DecodeError> {
    let mut links = Vec::new();
    let mut link_start = 0;
    let mut has_stereo = false;
    // A link starts with the first page of each of its streams. Serial numbers can repeat in concatenated files.
    let mut was_first_page = true;
    while let header = reader.read_bytes(offset, PAGE_HEADER_BYTES as u64)?
        && header.len() == PAGE_HEADER_BYTES
    {
        if !header.starts_with(PAGE_SIGNATURE) {
            offset += header[1..].iter().take_while(|byte| **byte != PAGE_SIGNATURE[0]).count() as u64 + 1;
            continue;
        }
        let lacing_offset = offset + PAGE_HEADER_BYTES as u64;
        let lacing_values = reader.read_bytes(lacing_offset, u64::from(header[PAGE_HEADER_BYTES - 1]))?;
        let body_offset = lacing_offset + lacing_values.len() as u64;

        let is_first_page = header[FLAGS_OFFSET] & BEGINNING_OF_STREAM_FLAG != 0;
        if is_first_page {
            if !was_first_page {
                links.push(link_start..offset);
                link_start = offset;
            }
            let packet = reader.read_bytes(body_offset, CHANNEL_COUNT_OFFSET as u64 + 1)?;
            if packet.starts_with(b"Speex") {
                return Err(DecodeError::UnsupportedEncoding { name: "Speex" });
            }
            has_stereo |= packet.starts_with(b"\x01vorbis") && packet.get(CHANNEL_COUNT_OFFSET) == Some(&2);
        }
        was_first_page = is_first_page;
        offset = body_offset + lacing_values.into_iter().map(u64::from).sum::<u64>();
    }
    // In a file with one link, a stereo stream is either the default track or unused.
    has_stereo &= !links.is_empty();
    links.push(link_start..WHOLE_FILE.end);
    Ok(SegmentList::new(links, has_stereo))
}
