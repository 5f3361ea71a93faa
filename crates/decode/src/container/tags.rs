//! The values of a file's tags, and the extent of the tags that surround its audio.

use std::io;

use symphonia::core::meta::{Metadata, RawTag, RawValue};

use crate::byte_reader::{ByteOrder, ByteReader};

const ID3V1_BYTES: u64 = 128;
/// The size of the enhanced ID3v1 tag, which precedes an ID3v1 tag.
const ENHANCED_ID3V1_BYTES: u64 = 227;
/// The size of an ID3v2 header, and of its optional footer.
const ID3V2_HEADER_BYTES: u64 = 10;
/// An appended ID3v2 tag with no footer is found only if it is at most this large.
const MAX_UNTERMINATED_ID3V2_BYTES: u64 = 1 << 20;
/// The size of an APE footer, and of its optional header.
const APE_FOOTER_BYTES: u64 = 32;
/// A Lyrics3 v2 tag ends with its size in six digits, and `LYRICS200`.
const LYRICS3_FOOTER_BYTES: u64 = 15;
const MAX_TRAILING_TAG_COUNT: usize = 8;

/// The text tags of a file. Names are in upper case, with no separators, so that `Loop_Start` is `LOOPSTART`.
pub(crate) struct Tags(Vec<(String, String)>);

impl Tags {
    pub(super) fn collect(mut metadata: Metadata<'_>) -> Self {
        let mut entries = Vec::new();
        loop {
            if let Some(revision) = metadata.current() {
                let containers = revision.per_track.iter().map(|track| &track.metadata).chain([&revision.media]);
                entries.extend(containers.flat_map(|container| &container.tags).filter_map(|tag| parse_tag(&tag.raw)));
            }
            if metadata.pop().is_none() {
                return Self(entries);
            }
        }
    }

    pub fn get_value(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(key, _)| key == name).map(|(_, value)| value.trim())
    }

    /// Returns the mask with which a FLAC file overrides its default layout (RFC 9639, section 8.6.2).
    pub fn get_channel_mask(&self) -> Option<u32> {
        let value = self.get_value("WAVEFORMATEXTENSIBLECHANNELMASK")?.to_ascii_lowercase();
        u32::from_str_radix(value.strip_prefix("0x")?, 16).ok()
    }
}

fn parse_tag(tag: &RawTag) -> Option<(String, String)> {
    // A user-defined ID3v2 frame has its name in a subfield, and a free-form MP4 tag has a namespace before a colon.
    let name = match tag.sub_fields.as_deref() {
        Some([description, ..]) if tag.key.starts_with("TXX") => get_text(&description.value)?,
        _ => tag.key.rsplit(':').next()?,
    };
    Some((name.replace(['_', '-', ' '], "").to_ascii_uppercase(), get_text(&tag.value)?.to_owned()))
}

fn get_text(value: &RawValue) -> Option<&str> {
    match value {
        RawValue::String(text) => Some(text),
        RawValue::StringList(texts) => texts.first().map(String::as_str),
        _ => None,
    }
}

/// Returns the total size of an ID3v2 tag, given its header or its footer.
fn parse_id3v2_size(bytes: &[u8], signature: &[u8; 3]) -> Option<u64> {
    let &[2..=4, _, flags, ref size @ ..] = bytes.strip_prefix(signature)?.get(..7)? else { return None };
    // The size has seven bits to a byte.
    let body_bytes = size.iter().try_fold(0, |total, &byte| (byte < 0x80).then_some(total << 7 | u64::from(byte)))?;
    let footer_count = u64::from(flags >> 4 & 1);
    Some(body_bytes + (1 + footer_count) * ID3V2_HEADER_BYTES)
}

/// Returns the offset after the ID3v2 tags that start at `offset`.
pub(super) fn skip_id3v2_tags(reader: &mut ByteReader, mut offset: u64) -> io::Result<u64> {
    while let Some(size) = parse_id3v2_size(&reader.read_bytes(offset, ID3V2_HEADER_BYTES)?, b"ID3") {
        offset += size;
    }
    Ok(offset)
}

/// Returns the offset of the ID3, APE and Lyrics3 tags at the end of the file, if it has any.
pub(super) fn find_trailing_tags(reader: &mut ByteReader) -> io::Result<Option<u64>> {
    let mut end = reader.byte_count;
    for _ in 0..MAX_TRAILING_TAG_COUNT {
        let Some(start) = measure_trailing_tag(reader, end)?.and_then(|size| end.checked_sub(size)) else { break };
        end = start;
    }
    Ok((end < reader.byte_count).then_some(end))
}

/// Returns the size of the tag that ends at `end`.
fn measure_trailing_tag(reader: &mut ByteReader, end: u64) -> io::Result<Option<u64>> {
    let tail_start = end.saturating_sub(MAX_UNTERMINATED_ID3V2_BYTES);
    let tail = reader.read_bytes(tail_start, end - tail_start)?;
    let get_suffix = |size: u64| tail.len().checked_sub(size as usize).map_or(&[][..], |start| &tail[start..]);

    if let footer = get_suffix(APE_FOOTER_BYTES)
        && footer.starts_with(b"APETAGEX")
    {
        let header_count = u64::from(ByteOrder::Little.read_u32(footer, 20) >> 31);
        return Ok(Some(u64::from(ByteOrder::Little.read_u32(footer, 12)) + header_count * APE_FOOTER_BYTES));
    }
    if let Some(digits) = get_suffix(LYRICS3_FOOTER_BYTES).strip_suffix(b"LYRICS200") {
        return Ok(String::from_utf8_lossy(digits).parse().ok().map(|size: u64| size + LYRICS3_FOOTER_BYTES));
    }
    for (size, signature) in [(ID3V1_BYTES, &b"TAG"[..]), (ENHANCED_ID3V1_BYTES, b"TAG+")] {
        if get_suffix(size).starts_with(signature) {
            return Ok(Some(size));
        }
    }
    let is_id3v2_start = |index: &usize| {
        tail[*index] == b'I' && parse_id3v2_size(&tail[*index..], b"ID3") == Some((tail.len() - index) as u64)
    };
    let find_header = || (0..tail.len()).find(is_id3v2_start).map(|index| (tail.len() - index) as u64);
    Ok(parse_id3v2_size(get_suffix(ID3V2_HEADER_BYTES), b"3DI").or_else(find_header))
}
