//! The parts of LDtk's JSON format that determine walls.

use glam::DVec2;
use serde::Deserialize;

/// A project, or one world of a multi-world project.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct World {
    #[serde(default)]
    pub identifier: String,
    pub levels: Vec<LdtkLevel>,
    #[serde(default)]
    pub worlds: Vec<World>,
    #[serde(default)]
    pub defs: Definitions,
    pub default_grid_size: Option<u16>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Definitions {
    pub layers: Vec<LayerDefinition>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct LayerDefinition {
    pub identifier: String,
    pub int_grid_values: Vec<ValueDefinition>,
    pub int_grid_values_groups: Vec<ValueGroup>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ValueDefinition {
    /// The number in the layer's cells. Before LDtk 0.9, it is absent, and equals the definition's index plus one.
    pub value: Option<u32>,
    pub identifier: Option<String>,
    pub group_uid: Option<i64>,
}

#[derive(Deserialize)]
pub(super) struct ValueGroup {
    pub uid: i64,
    pub identifier: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct LdtkLevel {
    pub identifier: String,
    pub px_wid: u32,
    pub px_hei: u32,
    pub layer_instances: Option<Vec<Layer>>,
    pub external_rel_path: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Layer {
    #[serde(rename = "__identifier")]
    pub name: String,
    #[serde(rename = "__cWid")]
    column_count: usize,
    #[serde(rename = "__gridSize")]
    pub cell_pixels: u16,
    #[serde(rename = "__pxTotalOffsetX")]
    offset_x: f64,
    #[serde(rename = "__pxTotalOffsetY")]
    offset_y: f64,
    pub int_grid_csv: Vec<u32>,
    grid_tiles: Vec<Tile>,
    auto_layer_tiles: Vec<Tile>,
    entity_instances: Vec<Entity>,
}

#[derive(Deserialize)]
struct Tile {
    px: [f64; 2],
}

#[derive(Deserialize)]
struct Entity {
    px: [f64; 2],
    #[serde(rename = "__pivot")]
    pivot: [f64; 2],
    width: f64,
    height: f64,
}

impl LdtkLevel {
    pub fn layers(&self) -> &[Layer] {
        self.layer_instances.as_deref().unwrap_or_default()
    }

    /// Returns `LEVEL/LAYER` for each layer.
    pub fn list_layer_paths(&self) -> Vec<String> {
        self.layers().iter().map(|layer| format!("{}/{}", self.identifier, layer.name)).collect()
    }
}

impl Layer {
    /// Yields the IntGrid value and two opposite corners, in pixels, of each non-empty cell, tile and entity. Tiles and
    /// entities have the value 0.
    pub fn iter_rectangles(&self) -> impl Iterator<Item = (u32, [DVec2; 2])> {
        let cell_size = DVec2::splat(self.cell_pixels.into());
        let column_count = self.column_count.max(1);
        let cells =
            self.int_grid_csv.iter().enumerate().filter(|(_, value)| **value != 0).map(move |(index, value)| {
                let corner = DVec2::new((index % column_count) as f64, (index / column_count) as f64) * cell_size;
                (*value, corner, cell_size)
            });
        // The tiles of an IntGrid layer are only decoration.
        let tiles = self.grid_tiles.iter().chain(&self.auto_layer_tiles).filter(|_| self.int_grid_csv.is_empty());
        let entities = self.entity_instances.iter().map(|entity| {
            let size = DVec2::new(entity.width, entity.height);
            (0, DVec2::from(entity.px) - size * DVec2::from(entity.pivot), size)
        });
        let offset = DVec2::new(self.offset_x, self.offset_y);
        cells
            .chain(tiles.map(move |tile| (0, tile.px.into(), cell_size)))
            .chain(entities)
            .map(move |(value, corner, size)| (value, [corner + offset, corner + offset + size]))
    }
}
