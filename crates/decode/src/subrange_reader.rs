//! Presents a byte range of a file as a separate file.

use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;

use symphonia::core::io::MediaSource;

/// Reads `header`, followed by the byte range `data` of `source`, and then `padding_bytes` zeros.
pub(crate) struct SubrangeReader {
    header: Vec<u8>,
    source: Box<dyn MediaSource>,
    data: Range<u64>,
    padding_bytes: u64,
    position: u64,
}

impl SubrangeReader {
    pub(crate) fn new(header: Vec<u8>, source: Box<dyn MediaSource>, data: Range<u64>) -> Self {
        Self { header, source, data, padding_bytes: 0, position: 0 }
    }

    pub(crate) fn pad_with_zeros(self, padding_bytes: u64) -> Self {
        Self { padding_bytes, ..self }
    }

    fn byte_count(&self) -> u64 {
        self.header.len() as u64 + self.data.end - self.data.start + self.padding_bytes
    }
}

impl Read for SubrangeReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let remaining = self.byte_count().saturating_sub(self.position);
        let count = match self.position.checked_sub(self.header.len() as u64) {
            None => (&self.header[self.position as usize..]).read(buffer)?,
            Some(_) if remaining <= self.padding_bytes => io::repeat(0).take(remaining).read(buffer)?,
            Some(offset) => {
                self.source.seek(SeekFrom::Start(self.data.start.saturating_add(offset)))?;
                self.source.by_ref().take(remaining - self.padding_bytes).read(buffer)?
            }
        };
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for SubrangeReader {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        self.position = match target {
            SeekFrom::Start(position) => position,
            SeekFrom::End(offset) => self.byte_count().saturating_add_signed(offset),
            SeekFrom::Current(offset) => self.position.saturating_add_signed(offset),
        };
        Ok(self.position)
    }
}

impl MediaSource for SubrangeReader {
    fn is_seekable(&self) -> bool {
        true
    }

    fn byte_len(&self) -> Option<u64> {
        Some(self.byte_count())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reader_yields_header_then_range_from_any_position() {
        let mut reader = SubrangeReader::new(b"ab".to_vec(), Box::new(io::Cursor::new(b"0123456789")), 3..7);
        assert_eq!(io::read_to_string(&mut reader).unwrap(), "ab3456");
        for (target, expected) in [(SeekFrom::Start(1), "b3456"), (SeekFrom::End(-2), "56"), (SeekFrom::End(5), "")] {
            reader.seek(target).unwrap();
            assert_eq!(io::read_to_string(&mut reader).unwrap(), expected);
        }
    }
}
