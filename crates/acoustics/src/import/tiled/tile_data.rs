//! Decodes the tile data of a Tiled layer.

use std::error::Error;
use std::io::Read;

use base64::Engine;

use super::schema::{Chunk, Layer};
use crate::ImportError;
use crate::level::validate_size;

fn wrap_tile_data_error(error: impl Error + Send + Sync + 'static) -> ImportError {
    ImportError::InvalidTileData(error.into())
}

impl Layer {
    /// Returns the global tile IDs of `chunk` in row-major order.
    pub fn decode_tiles(&self, chunk: &Chunk) -> Result<Vec<u32>, ImportError> {
        validate_size(chunk.width as usize, chunk.height as usize)?;
        let expected_count = chunk.width as usize * chunk.height as usize;
        let text = chunk.data.as_deref().unwrap_or_default();
        let tiles = if self.encoding == "base64" {
            // One extra tile reveals oversized data without decompressing all of it.
            self.decode_base64_tiles(text, expected_count + 1)?
        } else {
            let parse_id = |word: &str| word.parse().map_err(|_| ImportError::InvalidTileId { text: word.to_owned() });
            text.trim_end().trim_end_matches(',').split(',').map(str::trim).map(parse_id).collect::<Result<_, _>>()?
        };
        if tiles.len() != expected_count {
            return Err(ImportError::TileCountMismatch { width: chunk.width, height: chunk.height });
        }
        Ok(tiles)
    }

    fn decode_base64_tiles(&self, text: &str, max_count: usize) -> Result<Vec<u32>, ImportError> {
        let encoded: String = text.split_whitespace().collect();
        let compressed = base64::prelude::BASE64_STANDARD.decode(encoded).map_err(wrap_tile_data_error)?;
        let reader: Box<dyn Read> = match self.compression.as_str() {
            "" => Box::new(&compressed[..]),
            "zlib" => Box::new(flate2::read::ZlibDecoder::new(&compressed[..])),
            "gzip" => Box::new(flate2::read::GzDecoder::new(&compressed[..])),
            "zstd" => Box::new(ruzstd::decoding::StreamingDecoder::new(&compressed[..]).map_err(wrap_tile_data_error)?),
            other => return Err(ImportError::UnsupportedCompression { compression: other.to_owned() }),
        };
        let mut bytes = Vec::new();
        reader.take(4 * max_count as u64).read_to_end(&mut bytes).map_err(wrap_tile_data_error)?;
        Ok(bytes.as_chunks().0.iter().map(|tile| u32::from_le_bytes(*tile)).collect())
    }
}
