//! Positions a tile's image and collision shapes as Tiled draws them, in a tile layer or as a tile object.

use glam::DVec2;

use super::projection::Projection;
use super::schema::{Object, Tileset};
use crate::{ImportError, Shape};

const HORIZONTAL_FLIP_FLAG: u32 = 1 << 31;
const VERTICAL_FLIP_FLAG: u32 = 1 << 30;
const DIAGONAL_FLIP_FLAG: u32 = 1 << 29;

/// The geometry of a tile. The default value stands for a tile whose tileset is missing.
#[derive(Default)]
pub(super) struct TileImage {
    /// The size in image pixels, or zero if it is unknown.
    pub size: DVec2,
    /// The collision shapes, in image pixels from the top left corner.
    pub shapes: Vec<Shape>,
    /// The drawing offset, in image pixels.
    offset: DVec2,
    /// The anchor of a tile object as a fraction of its size, or `None` for the default of the map's orientation.
    anchor: Option<DVec2>,
    /// Whether a tile layer scales the image to the map's tile size.
    is_scaled_to_grid: bool,
    preserves_aspect_ratio: bool,
}

fn parse_alignment(alignment: &str) -> Result<Option<DVec2>, ImportError> {
    let anchor = match alignment {
        "" | "unspecified" => return Ok(None),
        "topleft" => [0.0, 0.0],
        "top" => [0.5, 0.0],
        "topright" => [1.0, 0.0],
        "left" => [0.0, 0.5],
        "center" => [0.5, 0.5],
        "right" => [1.0, 0.5],
        "bottomleft" => [0.0, 1.0],
        "bottom" => [0.5, 1.0],
        "bottomright" => [1.0, 1.0],
        _ => return Err(ImportError::UnknownAlignment { alignment: alignment.to_owned() }),
    };
    Ok(Some(anchor.into()))
}

impl TileImage {
    /// Creates the image of the tile `tile_id`, whose collision shapes are `objects`.
    pub fn new(tileset: &Tileset, tile_id: u32, objects: &[Object]) -> Result<Self, ImportError> {
        let tile = tileset.tiles.get(&tile_id);
        let size = (tile.into_iter())
            .flat_map(|tile| [DVec2::new(tile.width, tile.height), DVec2::new(tile.imagewidth, tile.imageheight)])
            .chain([DVec2::new(tileset.tilewidth, tileset.tileheight)])
            .find(|size| size.min_element() > 0.0)
            .unwrap_or_default();
        let grid = &tileset.grid;
        let (projection, origin) = if grid.orientation == "isometric" && !objects.is_empty() {
            // The shapes are relative to the top corner of one isometric tile at the bottom left of the image.
            let top_corner = DVec2::new(grid.width / 2.0, size.y - grid.height);
            (Projection::new(&grid.orientation, grid.width, grid.height)?, top_corner)
        } else {
            (Projection::IDENTITY, DVec2::ZERO)
        };
        let shapes: Vec<_> = (objects.iter())
            .filter_map(|object| projection.create_object_shape(object))
            .map(|shape| shape.map_points(|point| projection.to_screen(point) + origin))
            .collect();
        if size == DVec2::ZERO && !shapes.is_empty() {
            return Err(ImportError::InvalidTileSize { width: tileset.tilewidth, height: tileset.tileheight });
        }
        Ok(Self {
            size,
            shapes,
            offset: tileset.tileoffset.into(),
            anchor: parse_alignment(&tileset.objectalignment)?,
            is_scaled_to_grid: tileset.tilerendersize == "grid",
            preserves_aspect_ratio: tileset.fillmode == "preserve-aspect-fit",
        })
    }

    /// Returns the collision shapes of the tile `gid` in a tile layer, in ground pixels from the corner of its cell.
    pub fn create_cell_shapes(&self, gid: u32, projection: Projection) -> Vec<Shape> {
        let cell_size = projection.screen_tile_size;
        let target_size = if self.is_scaled_to_grid { cell_size } else { self.size };
        // The bottom left corner of the image is that of the cell's bounding box on the screen.
        let left = if projection.is_isometric { -cell_size.x / 2.0 } else { 0.0 };
        let top_left = DVec2::new(left, cell_size.y - target_size.y);
        let convert_point = |point| projection.to_ground(top_left + self.fit_point(point, gid, target_size));
        self.shapes.iter().map(|shape| shape.clone().map_points(convert_point)).collect()
    }

    /// Returns the collision shapes of the tile object `object`, in ground pixels.
    pub fn create_object_shapes(&self, object: &Object, projection: Projection) -> Vec<Shape> {
        let (top_left, size) = self.find_object_box(object, projection);
        let convert_point = |point| projection.to_ground(top_left + self.fit_point(point, object.gid, size));
        let shapes = self.shapes.iter().map(|shape| shape.clone().map_points(convert_point));
        shapes.map(|shape| projection.transform_shape(shape, object)).collect()
    }

    /// Returns the ground that the image of the tile object `object` covers, in ground pixels, or `None` if neither the
    /// object nor the image has a size.
    pub fn create_object_footprint(&self, object: &Object, projection: Projection) -> Option<Shape> {
        let (top_left, size) = self.find_object_box(object, projection);
        if size == DVec2::ZERO {
            return None;
        }
        let shape = if projection.is_isometric {
            // An isometric image stands upright on a diamond at its base. The drawing offset only aligns that diamond
            // with the grid, so it does not move the footprint.
            let tile_size = projection.screen_tile_size;
            let radii = DVec2::new(size.x, size.y.min(size.x * tile_size.y / tile_size.x)) / 2.0;
            let centre = top_left + DVec2::new(radii.x, size.y - radii.y);
            let corners = [DVec2::X, DVec2::Y, DVec2::NEG_X, DVec2::NEG_Y];
            Shape::Polygon(corners.map(|corner| projection.to_ground(centre + corner * radii)).into())
        } else {
            let (corner, size) = if self.size == DVec2::ZERO { (DVec2::ZERO, size) } else { self.fit_image(size) };
            let bottom_left = top_left + corner + size.with_x(0.0);
            Shape::rectangle(bottom_left, bottom_left + DVec2::new(size.x, -size.y))
        };
        Some(projection.transform_shape(shape, object))
    }

    /// Returns the top left corner of a tile object, relative to its anchor, and its size. Both are in screen pixels.
    fn find_object_box(&self, object: &Object, projection: Projection) -> (DVec2, DVec2) {
        let size = DVec2::select(object.size().cmpeq(DVec2::ZERO), self.size, object.size());
        let default_anchor = DVec2::new(if projection.is_isometric { 0.5 } else { 0.0 }, 1.0);
        (-self.anchor.unwrap_or(default_anchor) * size, size)
    }

    /// Returns the top left corner and the size with which the image is drawn in a box of `target_size` at the origin.
    fn fit_image(&self, target_size: DVec2) -> (DVec2, DVec2) {
        let size =
            if self.preserves_aspect_ratio { self.size * (target_size / self.size).min_element() } else { target_size };
        ((target_size - size) / 2.0 + self.offset * size / self.size, size)
    }

    /// Converts `point` from image pixels to screen pixels from the top left corner of a box of `target_size`, in which
    /// the image is drawn with the flip flags of `gid`.
    fn fit_point(&self, point: DVec2, gid: u32, target_size: DVec2) -> DVec2 {
        let (corner, drawn_size) = self.fit_image(target_size);
        let mut centre = corner + drawn_size / 2.0;
        let mut from_centre = (point / self.size - 0.5) * drawn_size;
        if gid & DIAGONAL_FLIP_FLAG != 0 {
            from_centre = DVec2::new(from_centre.y, from_centre.x);
            // The transposed image keeps its bottom left corner.
            centre += (target_size.y - target_size.x) / 2.0;
        }
        let signs = [HORIZONTAL_FLIP_FLAG, VERTICAL_FLIP_FLAG].map(|flag| if gid & flag == 0 { 1.0 } else { -1.0 });
        centre + from_centre * DVec2::from(signs)
    }
}
