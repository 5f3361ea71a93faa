//! Collects the wall geometry of one Tiled layer. All coordinates are in tiles.

use std::collections::BTreeMap;

use glam::{DVec2, IVec2};

use super::assets::{Assets, ResolvedObject};
use super::projection::Projection;
use super::schema::{Layer, Object, TILE_ID_MASK};
use super::selection::Selection;
use crate::{ImportError, Shape};

/// Distance in tiles by which a vertex may miss a tile corner and still count as aligned with it. Shapes that are drawn
/// without snapping miss by a pixel or two.
const ALIGNMENT_TOLERANCE: f64 = 0.125;

/// The collision shapes of one tile, and the positions at which they occur.
pub(super) struct ShapeInstances {
    shapes: Vec<Shape>,
    positions: Vec<IVec2>,
}

#[derive(Default)]
pub(super) struct LayerGeometry {
    /// The layer's offset. It is already applied to the shapes, but not to `filled_tiles`.
    pub offset: DVec2,
    /// The column and row of each wall tile that has no collision shapes.
    pub filled_tiles: Vec<IVec2>,
    /// The shapes of the objects that have no collision shapes.
    pub object_shapes: Vec<Shape>,
    pub collision_shapes: Vec<ShapeInstances>,
}

/// Returns the corners of the bounding box of `shape`.
pub(super) fn compute_shape_bounds(shape: &Shape) -> [DVec2; 2] {
    let empty_box = [DVec2::INFINITY, DVec2::NEG_INFINITY];
    shape.points().iter().fold(empty_box, |[low, high], point| [low.min(*point), high.max(*point)])
}

/// Converts `shape` from ground pixels in `layer` to tiles in the map.
pub(super) fn convert_to_tiles(shape: Shape, layer: &Layer, projection: Projection) -> Shape {
    let offset = projection.to_ground(layer.offset());
    shape.map_points(|point| (point + offset) / projection.ground_tile_size)
}

/// Returns the offset of `layer` in tiles.
pub(super) fn compute_tile_offset(layer: &Layer, projection: Projection) -> DVec2 {
    projection.to_ground(layer.offset()) / projection.ground_tile_size
}

/// Returns whether `shape` is a rectangle of whole tiles, within [`ALIGNMENT_TOLERANCE`].
fn is_tile_aligned(shape: &Shape) -> bool {
    let Shape::Polygon(points) = shape else { return false };
    let [low, high] = compute_shape_bounds(shape).map(DVec2::round);
    let has_vertex_at = |corner: &DVec2| points.iter().any(|point| point.abs_diff_eq(*corner, ALIGNMENT_TOLERANCE));
    points.len() == 4 && low.cmplt(high).all() && Shape::rectangle(low, high).points().iter().all(has_vertex_at)
}

impl LayerGeometry {
    pub fn collect(
        layer: &Layer,
        selection: Selection,
        projection: Projection,
        assets: &mut Assets<'_, '_>,
    ) -> Result<Self, ImportError> {
        let mut geometry = Self { offset: compute_tile_offset(layer, projection), ..Self::default() };
        let mut collector = Collector { layer, selection, projection, assets, geometry: &mut geometry };
        collector.add_tiles()?;
        for object in &layer.objects {
            collector.add_object(object)?;
        }
        Ok(geometry)
    }

    /// Yields each instance of each collision shape.
    pub fn iter_collision_shapes(&self) -> impl Iterator<Item = Shape> {
        self.collision_shapes.iter().flat_map(|instances| {
            instances.positions.iter().flat_map(|position| {
                instances.shapes.iter().map(|shape| shape.clone().map_points(|point| point + position.as_dvec2()))
            })
        })
    }

    /// Returns whether a collision shape covers only a part of a tile.
    pub fn has_partial_tiles(&self) -> bool {
        !self.collision_shapes.iter().flat_map(|instances| &instances.shapes).all(is_tile_aligned)
    }
}

struct Collector<'c, 'a, 'f> {
    layer: &'c Layer,
    selection: Selection,
    projection: Projection,
    assets: &'c mut Assets<'a, 'f>,
    geometry: &'c mut LayerGeometry,
}

impl Collector<'_, '_, '_> {
    fn add_tiles(&mut self) -> Result<(), ImportError> {
        let mut positions_by_gid: BTreeMap<u32, Vec<IVec2>> = BTreeMap::new();
        for chunk in &self.layer.chunks {
            for (index, gid) in (0_u32..).zip(self.layer.decode_tiles(chunk)?) {
                if gid & TILE_ID_MASK != 0 {
                    let offset = IVec2::new((index % chunk.width) as i32, (index / chunk.width) as i32);
                    positions_by_gid.entry(gid).or_default().push(offset.saturating_add([chunk.x, chunk.y].into()));
                }
            }
        }
        for (gid, positions) in positions_by_gid {
            let image = self.assets.load_tile(gid)?;
            if !image.shapes.is_empty() {
                self.add_collision_shapes(image.create_cell_shapes(gid, self.projection), positions)?;
            } else if self.selection.content.is_some() {
                self.geometry.filled_tiles.extend(positions);
            }
        }
        Ok(())
    }

    fn add_object(&mut self, instance: &Object) -> Result<(), ImportError> {
        let is_wall_layer = self.selection.content.is_some();
        let ResolvedObject { object, image } = match self.assets.resolve_object(instance) {
            // In any other layer, a template matters only if it refers to a tile with collision shapes.
            Err(ImportError::MissingTemplate { path, .. }) if !is_wall_layer => {
                self.assets.missing_path.get_or_insert(path);
                return Ok(());
            }
            result => result?,
        };
        let shape = match image {
            Some(image) if !image.shapes.is_empty() => {
                let shapes = image.create_object_shapes(&object, self.projection);
                return self.add_collision_shapes(shapes, vec![IVec2::ZERO]);
            }
            _ if !is_wall_layer => None,
            Some(image) => {
                let footprint = image.create_object_footprint(&object, self.projection);
                Some(footprint.ok_or(ImportError::UnknownObjectSize { id: object.id })?)
            }
            None => self.projection.create_object_shape(&object),
        };
        if let Some(shape) = shape {
            self.geometry.object_shapes.push(self.convert_shape(shape)?);
        }
        Ok(())
    }

    fn add_collision_shapes(&mut self, shapes: Vec<Shape>, positions: Vec<IVec2>) -> Result<(), ImportError> {
        let shapes = shapes.into_iter().map(|shape| self.convert_shape(shape)).collect::<Result<Vec<_>, _>>()?;
        for shape in &shapes {
            let [low, high] = compute_shape_bounds(shape);
            let tile_count = (high - low).max(DVec2::ONE).element_product();
            self.assets.count_geometry((shape.points().len() as f64 + tile_count) * positions.len() as f64)?;
        }
        if self.selection.shapes.is_some() {
            self.geometry.collision_shapes.push(ShapeInstances { shapes, positions });
        }
        Ok(())
    }

    fn convert_shape(&self, shape: Shape) -> Result<Shape, ImportError> {
        let shape = convert_to_tiles(shape, self.layer, self.projection);
        shape.validate()?;
        Ok(shape)
    }
}
