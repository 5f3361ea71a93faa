//! Reads libraries, ratings and packets from files.

use std::path::Path;

use hearken_core::text::text_file;

use super::ratings::parse_ratings;
use super::{LibraryError, Similarities, TemplateLibrary};
use crate::packets::Packets;

const MAX_FILE_BYTES: u64 = 64 << 20;

fn read_text(path: &Path) -> Result<String, LibraryError> {
    text_file::read(path, MAX_FILE_BYTES).map_err(|source| LibraryError::ReadFile { path: path.to_owned(), source })
}

impl Similarities {
    /// Reads a CSV table of ratings, with the names of the sounds in its header row and in its first column.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, LibraryError> {
        let path = path.as_ref();
        parse_ratings(&read_text(path)?)
            .map_err(|source| LibraryError::InvalidRatings { path: path.to_owned(), source })
    }
}

impl Packets {
    /// Decodes an audio file and analyses its mono mix.
    #[doc(alias = "from_file")]
    pub fn of_file(path: impl AsRef<Path>) -> Result<Self, LibraryError> {
        let path = path.as_ref();
        let clip = hearken_decode::read_clip(path)
            .map_err(|error| LibraryError::Decode { path: path.to_owned(), source: error.into() })?;
        let samples: Vec<f32> = clip.mono(0..clip.frame_count()).collect();
        Ok(Self::of_samples(&samples, clip.sample_rate()))
    }
}

impl TemplateLibrary {
    /// Reads a `.sounds` file.
    pub fn read_file(path: &Path) -> Result<Self, LibraryError> {
        Self::from_text(&read_text(path)?)
            .map_err(|error| LibraryError::InvalidFile { path: path.to_owned(), source: Box::new(error) })
    }
}
