//! Imports LDtk projects.

mod materials;
mod schema;
#[cfg(test)]
mod tests;
mod value_names;

use std::io;
use std::path::Path;

use glam::DVec2;
use serde::de::DeserializeOwned;

use self::materials::{Entry, LayerMaterials};
use self::schema::{Layer, LdtkLevel, World};
use super::layers::has_default_wall_name;
use super::referenced_files::resolve_reference;
use super::subdivision::{choose_subdivision, round_up_size};
use super::{ReferencedFiles, Walls};
use crate::{ImportError, Level, Material, Shape};

/// Imports the project's only level, or the level that the first `LEVEL/LAYER` entry of `walls` names. The project
/// `text` was read from `path`.
pub(super) fn import_level(
    path: &Path,
    text: &str,
    tile_metres: f64,
    walls: &Walls,
    files: &mut ReferencedFiles<'_>,
) -> Result<Level, ImportError> {
    let project: World = parse_json(text)?;
    let mut levels: Vec<_> = project.levels.into_iter().map(|level| (String::new(), level)).collect();
    for world in project.worlds {
        levels.extend(world.levels.into_iter().map(|level| (world.identifier.clone(), level)));
    }
    let find_named_level = |name: &str| {
        levels.iter().position(|(world_name, level)| strip_level_prefix(name, world_name, level).is_some())
    };
    let only_index = (levels.len() == 1).then_some(0);
    let Some(index) = only_index.or_else(|| walls.layers.iter().find_map(|(name, _)| find_named_level(name))) else {
        let level_count = levels.len();
        let mut available = Vec::new();
        for (_, level) in levels {
            available.extend(load_external_level(level, path, files)?.list_layer_paths());
        }
        return Err(ImportError::NoLevelSelected { level_count, available });
    };
    let (world_name, level) = levels.swap_remove(index);
    let level = load_external_level(level, path, files)?;

    let entries = parse_entries(walls, &world_name, &level)?;
    let mut wall_layers = Vec::new();
    for layer in level.layers() {
        let definition = project.defs.layers.iter().find(|definition| definition.identifier == layer.name);
        let materials = LayerMaterials::resolve(layer, definition, &entries, walls)?;
        // A default wall layer that `walls` marks as open still determines the scale.
        let materials = materials.filter(|materials| materials.has_walls() || has_default_wall_name(&layer.name));
        wall_layers.extend(materials.map(|materials| (layer, materials)));
    }
    // `tile_metres` measures the grid of the main wall layer, so that additional wall layers do not rescale the level.
    let main_layer = wall_layers.iter().map(|(layer, _)| layer).max_by_key(|layer| {
        (has_default_wall_name(&layer.name), Some(layer.cell_pixels) == project.default_grid_size, layer.cell_pixels)
    });
    let Some(main_layer) = main_layer else {
        return Err(ImportError::NoWallLayer { available: level.list_layer_paths() });
    };
    let tile_pixels = f64::from(main_layer.cell_pixels.max(1));
    rasterize_layers(&wall_layers, DVec2::new(level.px_wid.into(), level.px_hei.into()), tile_pixels, tile_metres)
}

fn parse_json<T: DeserializeOwned>(text: &str) -> Result<T, ImportError> {
    serde_json::from_str(text).map_err(|error| ImportError::InvalidLdtkFile(error.into()))
}

/// Loads the content of `level` from its external file, if the project stores levels separately.
fn load_external_level(
    level: LdtkLevel,
    project_path: &Path,
    files: &mut ReferencedFiles<'_>,
) -> Result<LdtkLevel, ImportError> {
    let (Some(reference), None) = (&level.external_rel_path, &level.layer_instances) else { return Ok(level) };
    let path = resolve_reference(project_path, reference);
    let level = files.load(&path, parse_json)?;
    level.ok_or_else(|| ImportError::ReadReferencedFile { path, source: io::ErrorKind::NotFound.into() })
}

/// Returns the rest of `name` if it starts with `LEVEL/` or `WORLD/LEVEL/`.
fn strip_level_prefix<'a>(name: &'a str, world_name: &str, level: &LdtkLevel) -> Option<&'a str> {
    let strip_component = |name: &'a str, component: &str| name.strip_prefix(component)?.strip_prefix('/');
    (strip_component(name, world_name).and_then(|rest| strip_component(rest, &level.identifier)))
        .or_else(|| strip_component(name, &level.identifier))
}

/// Parses each name in `walls` as `[[WORLD/]LEVEL/]LAYER[/VALUE]`.
fn parse_entries<'a>(walls: &'a Walls, world_name: &str, level: &LdtkLevel) -> Result<Vec<Entry<'a>>, ImportError> {
    let mut entries = Vec::new();
    for (name, material) in &walls.layers {
        let parse_entry = |name: &'a str| {
            let (layer_name, value_name) =
                name.split_once('/').map_or((name, None), |(layer, value)| (layer, Some(value)));
            let is_known = level.layers().iter().any(|layer| layer.name == layer_name);
            is_known.then_some(Entry { layer_name, value_name, material: *material })
        };
        let entry = strip_level_prefix(name, world_name, level).and_then(parse_entry).or_else(|| parse_entry(name));
        let create_error = || ImportError::UnknownLayer { name: name.clone(), available: level.list_layer_paths() };
        entries.push(entry.ok_or_else(create_error)?);
    }
    Ok(entries)
}

/// Creates a level of `size_pixels`, in which `tile_pixels` correspond to `tile_metres`.
fn rasterize_layers(
    wall_layers: &[(&Layer, LayerMaterials)],
    size_pixels: DVec2,
    tile_pixels: f64,
    tile_metres: f64,
) -> Result<Level, ImportError> {
    let grid_sizes: Vec<_> = wall_layers.iter().map(|(layer, _)| f64::from(layer.cell_pixels) / tile_pixels).collect();
    let subdivision = choose_subdivision(1, &grid_sizes, size_pixels / tile_pixels, tile_metres);
    let convert_to_cells = |pixels: DVec2| pixels * subdivision / tile_pixels;
    let size = round_up_size(convert_to_cells(size_pixels));
    let mut level = Level::from_fn(size, tile_metres / subdivision, |_, _| false)?;
    // LDtk lists the top layer first. Applying it last lets it overwrite the others.
    for (layer, materials) in wall_layers.iter().rev() {
        let mut rectangles_by_material: Vec<(Material, Vec<[DVec2; 2]>)> = Vec::new();
        for (value, corners) in layer.iter_rectangles() {
            let Some(material) = materials.get_material(value) else { continue };
            match rectangles_by_material.iter_mut().find(|(other, _)| *other == material) {
                None => rectangles_by_material.push((material, vec![corners])),
                Some((_, rectangles)) => rectangles.push(corners),
            }
        }
        for (material, rectangles) in rectangles_by_material {
            let shapes =
                rectangles.into_iter().map(|[from, to]| Shape::rectangle(from, to).map_points(convert_to_cells));
            level.set_walls(level.rasterize(shapes), Some(material))?;
        }
    }
    Ok(level)
}
