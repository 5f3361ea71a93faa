//! Random access to the bytes of a file, for parsing headers.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read, Seek, SeekFrom};
use std::ops::Range;

use hearken_core::clip::{Origin, Store};
use symphonia::core::io::MediaSource;

use crate::subrange_reader::SubrangeReader;

/// A buffered reader whose reads name their offset.
pub(crate) struct ByteReader {
    source: BufReader<SubrangeReader>,
    position: u64,
    pub byte_count: u64,
}

impl ByteReader {
    /// Opens the part of the file at `origin` that lies within `bytes`.
    pub fn open(origin: &Origin, bytes: Range<u64>) -> io::Result<Self> {
        let (mut source, stored_bytes): (Box<dyn MediaSource>, _) = match &origin.store {
            Store::File => (Box::new(File::open(&origin.path)?), 0..u64::MAX),
            Store::FileRange(path, range) => (Box::new(File::open(path)?), range.clone()),
            Store::Memory(bytes) => (Box::new(Cursor::new(bytes.clone())), 0..u64::MAX),
        };
        let stored_end = stored_bytes.end.min(source.seek(SeekFrom::End(0))?);
        let [start, end] =
            [bytes.start, bytes.end].map(|offset| stored_bytes.start.saturating_add(offset).min(stored_end));
        let source = SubrangeReader::new(Vec::new(), source, start..end);
        Ok(Self { source: BufReader::new(source), position: 0, byte_count: end - start })
    }

    /// Returns `max_count` bytes from `offset`, or fewer at the end of the file.
    pub fn read_bytes(&mut self, offset: u64, max_count: u64) -> io::Result<Vec<u8>> {
        let offset = offset.min(self.byte_count);
        let mut bytes = vec![0; max_count.min(self.byte_count - offset) as usize];
        self.source.seek_relative(offset as i64 - self.position as i64)?;
        self.source.read_exact(&mut bytes)?;
        self.position = offset + bytes.len() as u64;
        Ok(bytes)
    }

    /// Returns a source that is positioned at the first byte.
    pub fn into_source(self) -> io::Result<Box<dyn MediaSource>> {
        let mut source = self.source.into_inner();
        source.rewind()?;
        Ok(Box::new(source))
    }
}

/// The order of the bytes of an integer.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ByteOrder {
    Little,
    Big,
}

impl ByteOrder {
    /// Returns the unsigned integer of `size` bytes at `offset`, or 0 if `bytes` is too short.
    fn read_integer(self, bytes: &[u8], offset: usize, size: usize) -> u64 {
        let field = bytes.get(offset..offset + size).unwrap_or_default();
        let append_byte = |value: u64, byte: &u8| value << 8 | u64::from(*byte);
        match self {
            Self::Little => field.iter().rev().fold(0, append_byte),
            Self::Big => field.iter().fold(0, append_byte),
        }
    }

    pub fn read_u16(self, bytes: &[u8], offset: usize) -> u16 {
        self.read_integer(bytes, offset, 2) as u16
    }

    pub fn read_u32(self, bytes: &[u8], offset: usize) -> u32 {
        self.read_integer(bytes, offset, 4) as u32
    }

    pub fn read_u64(self, bytes: &[u8], offset: usize) -> u64 {
        self.read_integer(bytes, offset, 8)
    }
}
