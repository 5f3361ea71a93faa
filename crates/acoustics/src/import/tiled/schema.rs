//! The parts of Tiled's maps, tilesets and templates that determine walls. The types mirror Tiled's JSON format.

use std::collections::BTreeMap;
use std::path::Path;

use glam::DVec2;
use hearken_core::text::text_file::lowercase_extension;
use serde::de::{DeserializeOwned, Error, IgnoredAny};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::tmx::{self, RootElement};
use crate::ImportError;

/// Removes the flip flags from the upper bits of a global tile ID.
pub(super) const TILE_ID_MASK: u32 = 0x0fff_ffff;

#[derive(Deserialize)]
pub(super) struct Map {
    pub orientation: String,
    pub width: u32,
    pub height: u32,
    pub tilewidth: f64,
    pub tileheight: f64,
    #[serde(default)]
    pub infinite: bool,
    #[serde(default)]
    pub tilesets: Vec<Tileset>,
    pub layers: Vec<Layer>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Layer {
    pub name: String,
    pub offsetx: f64,
    pub offsety: f64,
    pub encoding: String,
    pub compression: String,
    #[serde(deserialize_with = "deserialize_tile_text")]
    pub data: Option<String>,
    pub chunks: Vec<Chunk>,
    pub objects: Vec<Object>,
    /// The children of a group layer, or `None` for any other layer.
    pub layers: Option<Vec<Layer>>,
}

#[derive(Deserialize)]
pub(super) struct Chunk {
    pub x: i32,
    pub y: i32,
    pub width: u32,
    pub height: u32,
    #[serde(deserialize_with = "deserialize_tile_text")]
    pub data: Option<String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct Object {
    pub id: u32,
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub height: f64,
    /// Clockwise degrees on the screen. `None` inherits the template's rotation.
    pub rotation: Option<f64>,
    pub gid: u32,
    pub ellipse: bool,
    pub capsule: bool,
    pub point: bool,
    pub polygon: Option<Vec<Point>>,
    pub polyline: Option<Vec<Point>>,
    pub template: Option<String>,
    pub text: Option<IgnoredAny>,
}

#[derive(Clone, Copy, Default, Deserialize)]
pub(super) struct Point {
    pub x: f64,
    pub y: f64,
}

/// A tileset, or a reference to the tileset in the file `source`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Tileset {
    pub firstgid: u32,
    pub source: Option<String>,
    pub tilewidth: f64,
    pub tileheight: f64,
    pub objectalignment: String,
    pub tilerendersize: String,
    pub fillmode: String,
    pub tileoffset: Point,
    pub grid: Grid,
    /// The tiles that have data of their own, by local ID.
    #[serde(deserialize_with = "deserialize_tiles")]
    pub tiles: BTreeMap<u32, Tile>,
}

/// The projection in which the collision shapes of a tileset are drawn.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Grid {
    pub orientation: String,
    pub width: f64,
    pub height: f64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Tile {
    pub id: u32,
    /// The size of the tile's sub-rectangle of its image, or 0 if it uses the whole image.
    pub width: f64,
    pub height: f64,
    /// The size of the tile's image in an image collection, or else 0.
    pub imagewidth: f64,
    pub imageheight: f64,
    /// The collision shapes.
    pub objectgroup: Option<Layer>,
}

#[derive(Deserialize)]
pub(super) struct Template {
    pub tileset: Option<Tileset>,
    pub object: Object,
}

/// Parses the map, tileset or template at `path`, whose extension selects JSON or XML.
pub(super) fn parse_file<T: RootElement + DeserializeOwned>(path: &Path, text: &str) -> Result<T, ImportError> {
    match lowercase_extension(path).as_str() {
        "json" | "tmj" | "tsj" | "tj" => {
            serde_json::from_str(text).map_err(|error| ImportError::InvalidTiledFile(error.into()))
        }
        _ => tmx::parse_document(text),
    }
}

/// Deserializes tile data as Base64 or comma-separated text. Only the layers that can contain walls are decoded later.
fn deserialize_tile_text<'a, D: Deserializer<'a>>(deserializer: D) -> Result<Option<String>, D::Error> {
    let text = <&RawValue>::deserialize(deserializer)?.get();
    Ok(Some(serde_json::from_str(text).unwrap_or_else(|_| text.trim_matches(['[', ']']).to_owned())))
}

/// Deserializes an array of tiles, or the object with tile IDs as keys that Tiled wrote before version 1.2.
fn deserialize_tiles<'a, D: Deserializer<'a>>(deserializer: D) -> Result<BTreeMap<u32, Tile>, D::Error> {
    let text = <&RawValue>::deserialize(deserializer)?.get();
    if text.starts_with('{') {
        return serde_json::from_str(text).map_err(D::Error::custom);
    }
    let tiles: Option<Vec<Tile>> = serde_json::from_str(text).map_err(D::Error::custom)?;
    Ok(tiles.into_iter().flatten().map(|tile| (tile.id, tile)).collect())
}

impl From<Point> for DVec2 {
    fn from(point: Point) -> Self {
        Self::new(point.x, point.y)
    }
}

impl Layer {
    /// Returns the layer's offset in screen pixels.
    pub fn offset(&self) -> DVec2 {
        DVec2::new(self.offsetx, self.offsety)
    }

    /// Appends this layer, or the leaf layers of this group, to `output`, with their groups' names and offsets applied.
    pub fn flatten_into(mut self, output: &mut Vec<Self>) {
        let Some(children) = self.layers.take() else {
            output.push(self);
            return;
        };
        for child in children {
            let child = Self {
                name: format!("{}/{}", self.name, child.name),
                offsetx: self.offsetx + child.offsetx,
                offsety: self.offsety + child.offsety,
                ..child
            };
            child.flatten_into(output);
        }
    }
}

impl Object {
    pub fn position(&self) -> DVec2 {
        DVec2::new(self.x, self.y)
    }

    pub fn size(&self) -> DVec2 {
        DVec2::new(self.width, self.height)
    }

    /// Returns the vertices of a polygon or a polyline, or an empty slice.
    pub fn points(&self) -> &[Point] {
        self.polygon.as_deref().or(self.polyline.as_deref()).unwrap_or_default()
    }

    /// Returns this instance with each property that it does not override taken from `template`.
    pub fn inherit_from(&self, template: &Self) -> Self {
        let overrides_shape =
            self.ellipse || self.capsule || self.point || self.text.is_some() || !self.points().is_empty();
        let size = if self.size().min_element() > 0.0 { self.size() } else { template.size() };
        Self {
            id: self.id,
            x: self.x,
            y: self.y,
            width: size.x,
            height: size.y,
            rotation: self.rotation.or(template.rotation),
            gid: if self.gid == 0 { template.gid } else { self.gid },
            template: None,
            ..if overrides_shape { self } else { template }.clone()
        }
    }
}
