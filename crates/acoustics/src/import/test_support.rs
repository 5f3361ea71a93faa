//! Fixtures for the importers' tests.

use std::path::{Path, PathBuf};

use glam::IVec2;

use super::{ReferencedFiles, ldtk, tiled};
use crate::{ImportError, Level, Material, Walls};

/// Returns the built-in material `name`, or [`Walls::OPEN`] for `open`.
pub(super) fn get_material(name: &str) -> Material {
    Material::NAMED.into_iter().chain([("open", Walls::OPEN)]).find(|(other, _)| *other == name).unwrap().1
}

/// Creates a selection from layer names and material names, in addition to the default wall layers.
pub(super) fn create_walls(entries: &[(&str, &str)]) -> Walls {
    let layers = entries.iter().map(|(layer, material)| ((*layer).to_owned(), get_material(material))).collect();
    Walls { layers, is_exact: false }
}

/// Imports the first of `files`, which are paths and texts, with 1 m tiles. Also returns its dependencies.
pub(super) fn import_files(files: &[(&str, &str)], walls: &Walls) -> Result<(Level, Vec<PathBuf>), ImportError> {
    let read_file = |path: &Path| files.iter().find(|file| Path::new(file.0) == path).map(|file| Ok(file.1.to_owned()));
    let mut referenced_files = ReferencedFiles::new(&read_file);
    let (path, text) = files[0];
    let import_level = if path.ends_with(".ldtk") { ldtk::import_level } else { tiled::import_level };
    let level = import_level(Path::new(path), text, 1.0, walls, &mut referenced_files)?;
    Ok((level, referenced_files.into_paths()))
}

/// Formats a level with `.` for an open cell, `#` for stone, the initial of any other material, and `/` between rows.
pub(super) fn format_walls(level: &Level) -> String {
    let format_cell = |x, y| match level.wall_at(IVec2::new(x, y)) {
        None => ".",
        Some(material) if *material == Material::STONE => "#",
        Some(material) => &Material::NAMED.iter().find(|(_, other)| other == material).unwrap().0[..1],
    };
    let size = level.grid.size();
    let format_row = |y| (0..size.x).map(|x| format_cell(x, y)).collect::<String>();
    (0..size.y).map(format_row).collect::<Vec<_>>().join("/")
}
