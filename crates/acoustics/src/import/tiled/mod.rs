//! Imports Tiled maps, with their tilesets and templates. Images are not read.

mod assets;
mod layer_geometry;
mod projection;
mod schema;
mod selection;
#[cfg(test)]
mod tests;
mod tile_data;
mod tile_image;
mod tmx;

use std::path::Path;

use glam::{DVec2, IVec2};

use self::assets::Assets;
use self::layer_geometry::{LayerGeometry, compute_shape_bounds, compute_tile_offset, convert_to_tiles};
use self::projection::Projection;
use self::schema::{Chunk, Layer, Map};
use self::selection::{Selection, select_layers};
use self::tile_image::TileImage;
use super::subdivision::{choose_subdivision, round_up_size};
use super::{ReferencedFiles, Walls};
use crate::level::validate_size;
use crate::{ImportError, Level, Shape};

/// Minimum number of cells per tile width if a collision shape covers only a part of a tile. With one cell per tile, a
/// doorway between two such tiles would be closed.
const COLLISION_SHAPE_SUBDIVISION: u32 = 4;

/// Imports the map `text`, which was read from `path`. A tile is `tile_metres` wide.
pub(super) fn import_level(
    path: &Path,
    text: &str,
    tile_metres: f64,
    walls: &Walls,
    files: &mut ReferencedFiles<'_>,
) -> Result<Level, ImportError> {
    let mut map: Map = schema::parse_file(path, text)?;
    let projection = Projection::new(&map.orientation, map.tilewidth, map.tileheight)?;
    if !map.infinite {
        validate_size(map.width as usize, map.height as usize)?;
    }
    map.tilesets.sort_by_key(|tileset| tileset.firstgid);
    let mut layers = Vec::new();
    for layer in map.layers {
        layer.flatten_into(&mut layers);
    }
    for layer in layers.iter_mut().filter(|layer| layer.data.is_some()) {
        layer.chunks.push(Chunk { x: 0, y: 0, width: map.width, height: map.height, data: layer.data.take() });
    }
    let wall_layers = collect_wall_layers(&layers, walls, projection, Assets::new(path, &map.tilesets, files))?;
    let bounds = if map.infinite {
        compute_map_bounds(&layers, &wall_layers, projection)
    } else {
        [DVec2::ZERO, DVec2::new(map.width.into(), map.height.into())]
    };
    rasterize_layers(&wall_layers, bounds, projection, tile_metres)
}

/// Returns the geometry of each layer that `walls` selects, from the bottom layer to the top one.
fn collect_wall_layers(
    layers: &[Layer],
    walls: &Walls,
    projection: Projection,
    mut assets: Assets<'_, '_>,
) -> Result<Vec<(Selection, LayerGeometry)>, ImportError> {
    let paths: Vec<_> = layers.iter().map(|layer| layer.name.clone()).collect();
    let selections = select_layers(walls, &paths)?;
    let has_wall_layer = selections.iter().any(|selection| selection.content.is_some());
    let mut wall_layers = Vec::new();
    for (layer, selection) in layers.iter().zip(selections) {
        if selection.content.is_none() && selection.shapes.is_none() {
            continue;
        }
        let geometry = LayerGeometry::collect(layer, selection, projection, &mut assets)
            .map_err(|error| ImportError::Layer { name: layer.name.clone(), source: Box::new(error) })?;
        // A map with a wall layer does not need its tilesets, so that a game can ship without them.
        if let Some(path) = assets.missing_path.take()
            && (!has_wall_layer || selection.has_shapes_entry && selection.shapes.is_some())
        {
            return Err(ImportError::MissingCollisionShapes { path, available: paths });
        }
        if selection.content.is_some() || !geometry.collision_shapes.is_empty() {
            wall_layers.push((selection, geometry));
        }
    }
    // The result is intentionally empty if `walls` marks the default wall layers as open.
    if wall_layers.is_empty() && paths.iter().all(|path| walls.find_default_material(path).is_none()) {
        return Err(ImportError::NoWallLayer { available: paths });
    }
    Ok(wall_layers)
}

/// Returns the bounding box, in tiles, of the content of an infinite map.
///
/// It includes every layer as far as the map's own file describes it, so that the selection of wall layers does not
/// move the origin. It grows beyond that only for walls whose extent comes from a tileset or a template.
fn compute_map_bounds(
    layers: &[Layer],
    wall_layers: &[(Selection, LayerGeometry)],
    projection: Projection,
) -> [DVec2; 2] {
    let mut bounds = [DVec2::ZERO, DVec2::ONE];
    // The margin keeps a rounding error from adding a row or a column.
    let mut include_box = |[low, high]: [DVec2; 2]| {
        bounds = [bounds[0].min((low + 1e-9).floor()), bounds[1].max((high - 1e-9).ceil())];
    };
    for layer in layers {
        for chunk in &layer.chunks {
            let corner = IVec2::new(chunk.x, chunk.y).as_dvec2() + compute_tile_offset(layer, projection).round();
            include_box([corner, corner + DVec2::new(chunk.width.into(), chunk.height.into())]);
        }
        let shapes = layer.objects.iter().filter_map(|object| match object.gid {
            0 => projection.create_object_shape(object),
            _ => TileImage::default().create_object_footprint(object, projection),
        });
        for shape in shapes {
            include_box(compute_shape_bounds(&convert_to_tiles(shape, layer, projection)));
        }
    }
    for (_, geometry) in wall_layers {
        for shape in geometry.object_shapes.iter().cloned().chain(geometry.iter_collision_shapes()) {
            include_box(compute_shape_bounds(&shape));
        }
    }
    bounds
}

/// Creates the level that covers the tiles from `low` to `high`.
fn rasterize_layers(
    wall_layers: &[(Selection, LayerGeometry)],
    [low, high]: [DVec2; 2],
    projection: Projection,
    tile_metres: f64,
) -> Result<Level, ImportError> {
    // Cells are square, so the size of a tile is measured in tile widths on both axes.
    let tile_size = projection.ground_tile_size / projection.ground_tile_size.x;
    let has_partial_tiles = wall_layers.iter().any(|(_, geometry)| geometry.has_partial_tiles());
    let minimum = if has_partial_tiles { COLLISION_SHAPE_SUBDIVISION } else { 1 };
    let subdivision = choose_subdivision(minimum, &[tile_size.y], (high - low) * tile_size, tile_metres);
    let cells_per_tile = tile_size * subdivision;
    let size = round_up_size((high - low) * cells_per_tile);
    let mut level = Level::from_fn(size, tile_metres / subdivision, |_, _| false)?;
    level.origin = (DVec2::ZERO - low) * tile_size * tile_metres;

    let convert_to_cells = |shape: Shape| shape.map_points(|point| (point - low) * cells_per_tile);
    for (selection, geometry) in wall_layers {
        if selection.content.is_some() {
            let mut cells = level.rasterize(geometry.object_shapes.iter().cloned().map(convert_to_cells));
            let offset = (geometry.offset * cells_per_tile).round();
            for tile in &geometry.filled_tiles {
                let corner = tile.as_dvec2() - low;
                let [start, end] = [corner, corner + 1.0].map(|point| (point * cells_per_tile).round() + offset);
                let end = end.max(start + 1.0).as_ivec2().min(level.grid.size());
                let start = start.as_ivec2().max(IVec2::ZERO);
                cells.extend((start.y..end.y).flat_map(|y| (start.x..end.x).map(move |x| IVec2::new(x, y))));
            }
            level.set_walls(cells, selection.content)?;
        }
        if !geometry.collision_shapes.is_empty() {
            let cells = level.rasterize(geometry.iter_collision_shapes().map(convert_to_cells));
            level.set_walls(cells, selection.shapes)?;
        }
    }
    Ok(level)
}
