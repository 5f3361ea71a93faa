//! Level importers.

mod image;
mod layers;
mod ldtk;
mod referenced_files;
mod subdivision;
#[cfg(test)]
mod test_support;
mod text;
mod tiled;

use std::path::{Path, PathBuf};

use hearken_core::text::text_file::{self, lowercase_extension};

pub use self::layers::Walls;
use self::referenced_files::ReferencedFiles;
use crate::{ImportError, Level, LevelError};

/// Maximum file size. It allows for the largest text grid with two bytes per character and line ending.
const MAX_FILE_BYTES: u64 = 64 << 20;

impl Level {
    /// Loads a Tiled map, an LDtk project, a PNG image, a Moving AI `.map` or a text grid, whose cells, tiles or pixels
    /// are `cell` metres wide. Layers named `Collision` or `Wall`, or their plurals, become stone walls.
    ///
    /// If a map has detail that is finer than its tiles, [`Self::cell`] is an integer fraction of `cell`.
    pub fn load(path: impl AsRef<Path>, cell: f64) -> Result<Self, LevelError> {
        Self::load_with(path, cell, &Walls::default())
    }

    /// Loads a level like [`Self::load`], with the wall layers and materials that `walls` selects.
    pub fn load_with(path: impl AsRef<Path>, cell: f64, walls: &Walls) -> Result<Self, LevelError> {
        Self::load_with_dependencies(path, cell, walls).map(|(level, _)| level)
    }

    /// Loads a level like [`Self::load_with`], and also returns the other files that the result depends on: tilesets,
    /// templates and external levels. They include missing files, since creating one can change the result.
    pub fn load_with_dependencies(
        path: impl AsRef<Path>,
        cell: f64,
        walls: &Walls,
    ) -> Result<(Self, Vec<PathBuf>), LevelError> {
        let path = path.as_ref();
        let wrap_read_error = |source| LevelError::Read { path: path.to_owned(), source };
        let read_text = || text_file::read(path, MAX_FILE_BYTES).map_err(wrap_read_error);
        let mut files = ReferencedFiles::new(&referenced_files::read_from_disk);
        let result = match lowercase_extension(path).as_str() {
            "json" => {
                // Both editors can use this extension. Only LDtk writes the key `jsonVersion`.
                let text = read_text()?;
                let import_level =
                    if text.contains("\"jsonVersion\":") { ldtk::import_level } else { tiled::import_level };
                import_level(path, &text, cell, walls, &mut files)
            }
            "tmx" | "xml" | "tmj" => tiled::import_level(path, &read_text()?, cell, walls, &mut files),
            "ldtk" => ldtk::import_level(path, &read_text()?, cell, walls, &mut files),
            _ if let Some((name, _)) = walls.layers.first() => {
                Err(ImportError::LayersUnsupported { name: name.clone() })
            }
            "png" => image::import_level(&text_file::read_bytes(path, MAX_FILE_BYTES).map_err(wrap_read_error)?, cell),
            _ => Ok(Self::parse(path, &read_text()?, cell)?),
        };
        let level = result.map_err(|source| LevelError::Import { path: path.to_owned(), source })?;
        Ok((level, files.into_paths()))
    }
}
