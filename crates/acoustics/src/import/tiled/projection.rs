//! Converts Tiled objects to shapes, and converts between Tiled's coordinate systems.
//!
//! Object positions and vertices are in *ground pixels*, whose axes follow the columns and the rows. Layer offsets,
//! rotations and tile images are in *screen pixels*. The two are the same in an orthogonal map.

use std::f64::consts::FRAC_PI_2;

use glam::{DMat2, DVec2};

use super::schema::Object;
use crate::{ImportError, Shape};

/// Number of line segments that approximate a quarter circle.
const QUADRANT_SEGMENT_COUNT: u8 = 16;

#[derive(Clone, Copy)]
pub(super) struct Projection {
    pub is_isometric: bool,
    /// The size of a tile in screen pixels.
    pub screen_tile_size: DVec2,
    /// The size of a tile in ground pixels.
    pub ground_tile_size: DVec2,
    ground_to_screen: DMat2,
}

impl Projection {
    pub const IDENTITY: Self = Self::orthogonal(DVec2::ONE);

    const fn orthogonal(size: DVec2) -> Self {
        Self { is_isometric: false, screen_tile_size: size, ground_tile_size: size, ground_to_screen: DMat2::IDENTITY }
    }

    pub fn new(orientation: &str, width: f64, height: f64) -> Result<Self, ImportError> {
        if width.min(height) < 1.0 {
            return Err(ImportError::InvalidTileSize { width, height });
        }
        let screen_tile_size = DVec2::new(width, height);
        match orientation {
            "orthogonal" => Ok(Self::orthogonal(screen_tile_size)),
            // A tile measures `height` ground pixels on both axes. One column is (width, height) / 2 on the screen, and
            // one row is (-width, height) / 2.
            "isometric" => Ok(Self {
                is_isometric: true,
                screen_tile_size,
                ground_tile_size: DVec2::splat(height),
                ground_to_screen: DMat2::from_cols_array(&[width / height, 1.0, -width / height, 1.0]) * 0.5,
            }),
            _ => Err(ImportError::UnsupportedOrientation { orientation: orientation.to_owned() }),
        }
    }

    pub fn to_screen(self, ground_point: DVec2) -> DVec2 {
        self.ground_to_screen * ground_point
    }

    pub fn to_ground(self, screen_point: DVec2) -> DVec2 {
        self.ground_to_screen.inverse() * screen_point
    }

    /// Applies the rotation and the position of `object` to `shape`, which is in ground pixels from its anchor.
    pub fn transform_shape(self, shape: Shape, object: &Object) -> Shape {
        let degrees = object.rotation.unwrap_or(0.0);
        // A round trip through screen pixels could move an edge that lies exactly on cell centres.
        if degrees == 0.0 {
            return shape.map_points(|point| point + object.position());
        }
        let rotation = DVec2::from_angle(degrees.to_radians());
        shape.map_points(|point| self.to_ground(rotation.rotate(self.to_screen(point))) + object.position())
    }

    /// Returns the shape, in ground pixels, of an object that has no tile. A point and a text label have none.
    pub fn create_object_shape(self, object: &Object) -> Option<Shape> {
        let convert_points = || object.points().iter().copied().map(DVec2::from).collect();
        let shape = match (&object.polygon, &object.polyline) {
            (Some(_), _) => Shape::Polygon(convert_points()),
            (_, Some(_)) => Shape::Line(convert_points()),
            _ if object.size() == DVec2::ZERO || object.point || object.text.is_some() => return None,
            _ if object.ellipse => Shape::ellipse(DVec2::ZERO, object.size()),
            _ if object.capsule => create_capsule(object.size()),
            _ => Shape::rectangle(DVec2::ZERO, object.size()),
        };
        Some(self.transform_shape(shape, object))
    }
}

/// Creates the rectangle from the origin to `size`, with corners whose radius is half of its shorter side.
fn create_capsule(size: DVec2) -> Shape {
    let radius = size.abs().min_element() / 2.0;
    let centre_offset = size.abs() / 2.0 - radius;
    let mut points = Vec::new();
    for (quadrant, signs) in (0_u8..).zip([[1.0, 1.0], [-1.0, 1.0], [-1.0, -1.0], [1.0, -1.0]]) {
        let arc_centre = size / 2.0 + centre_offset * DVec2::from(signs);
        for step in 0..=QUADRANT_SEGMENT_COUNT {
            let angle = FRAC_PI_2 * (f64::from(quadrant) + f64::from(step) / f64::from(QUADRANT_SEGMENT_COUNT));
            points.push(arc_centre + radius * DVec2::from_angle(angle));
        }
    }
    Shape::Polygon(points)
}
