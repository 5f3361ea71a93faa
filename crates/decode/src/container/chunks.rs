//! The chunks of RIFF and IFF files.

use std::io;

use crate::byte_reader::{ByteOrder, ByteReader};

/// The offset of the first chunk, after the signature, the size and the form type.
pub(super) const FIRST_CHUNK_OFFSET: u64 = 12;
/// Later chunks are ignored.
pub(super) const MAX_CHUNK_COUNT: usize = 10_000;
/// The limit of symphonia's WAV reader, which is applied to AIFF too.
pub(super) const MAX_CHANNEL_COUNT: u16 = 26;
/// At most this many bytes of a chunk other than the samples are read.
const MAX_METADATA_BYTES: u64 = 1 << 20;

pub(super) struct Chunk {
    pub id: [u8; 4],
    pub body_offset: u64,
    pub size: u64,
}

impl Chunk {
    /// Reads the chunk header at `offset`. Returns `None` at the end of the file.
    pub fn read_header(reader: &mut ByteReader, offset: u64, order: ByteOrder) -> io::Result<Option<Self>> {
        let header = reader.read_bytes(offset, 8)?;
        let ([id, size], _) = header.as_chunks::<4>() else { return Ok(None) };
        Ok(Some(Self { id: *id, body_offset: offset + 8, size: u64::from(order.read_u32(size, 0)) }))
    }

    pub fn read_body(&self, reader: &mut ByteReader) -> io::Result<Vec<u8>> {
        reader.read_bytes(self.body_offset, self.size.min(MAX_METADATA_BYTES))
    }

    /// Returns the offset of the next chunk, which is aligned to two bytes.
    pub fn get_next_offset(&self) -> u64 {
        self.body_offset.saturating_add(self.size).saturating_add(self.size % 2)
    }
}
