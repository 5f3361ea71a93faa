//! Errors from loading and editing levels.

use std::error::Error;
use std::io;
use std::path::PathBuf;

use hearken_core::types::Position;

use crate::level::MAX_SIDE_CELLS;

/// Maximum number of layer names that one message lists.
const MAX_LISTED_LAYER_COUNT: usize = 30;

/// An error from creating, loading or editing a [`Level`](crate::Level).
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LevelError {
    /// An edit was requested while no level is set.
    #[error("there is no level to change")]
    NoLevel,
    /// A door was addressed by an id that is not from the current level.
    #[error("the current level has no door with this id; replacing a level invalidates the ids of its doors")]
    UnknownDoor,
    /// The cell size is out of range.
    #[error("the cell size must be in 0.001..=1000 m, got {cell}")]
    InvalidCellSize {
        /// The rejected cell size, in metres.
        cell: f64,
    },
    /// The column count or the row count is out of range.
    #[error("a level must have from 1 to {MAX_SIDE_CELLS} cells a side, got {columns} by {rows}")]
    InvalidSize {
        /// The requested column count.
        columns: usize,
        /// The requested row count.
        rows: usize,
    },
    /// The surface density or density of a material is out of range.
    #[error("a material's mass must be in 0..=1e9, got {mass}")]
    InvalidMass {
        /// The rejected value, in kg/m² or kg/m³.
        mass: f64,
    },
    /// The measured transmission loss of a material is out of range.
    #[error("a material's loss[{band}] must be in 0..=200 dB, got {value}")]
    InvalidTransmissionLoss {
        /// The index of the first invalid band.
        band: usize,
        /// The rejected loss, in dB.
        value: f32,
    },
    /// The absorption coefficient of a material is out of range.
    #[error("a material's absorption[{band}] must be in 0.01..=1, got {value}")]
    InvalidAbsorption {
        /// The index of the first invalid band.
        band: usize,
        /// The rejected coefficient.
        value: f32,
    },
    /// The attenuation of an absorbing area is out of range.
    #[error("decibels_per_metre[{band}] must be in 0..=100 dB/m, got {value}")]
    InvalidVolumeAbsorption {
        /// The index of the first invalid band.
        band: usize,
        /// The rejected attenuation, in dB/m.
        value: f32,
    },
    /// A shape has an infinite or NaN coordinate.
    #[error("the points of a shape must be finite, got {point}")]
    NonFinitePoint {
        /// The first invalid point.
        point: Position,
    },
    /// A region has a negative coordinate.
    #[error("the points of a region must not have negative coordinates, got {point}")]
    NegativeRegionPoint {
        /// The first invalid point.
        point: Position,
    },
    /// A door lies entirely in walls or outside the level, or an endpoint is not finite.
    #[error("a door from {from} to {to} crosses no open cell of the level")]
    InvalidDoor {
        /// The first endpoint, in level coordinates.
        from: Position,
        /// The second endpoint, in level coordinates.
        to: Position,
    },
    /// The edit would add a 256th wall material.
    #[error("a level has at most 255 materials")]
    TooManyMaterials,
    /// The edit would add a 256th distinct attenuation for absorbing areas.
    #[error("a level has at most 255 distinct values of decibels_per_metre")]
    TooManyVolumeAbsorptions,
    /// The edit would add a 65,536th region.
    #[error("a level has at most 65,535 regions")]
    TooManyRegions,
    /// A per-cell array of a serialized level has the wrong length.
    #[error("the per-cell arrays of the serialized level do not match its size of {columns} by {rows}")]
    SerializedSizeMismatch {
        /// The stored column count.
        columns: usize,
        /// The stored row count.
        rows: usize,
    },
    /// A level file could not be read.
    #[error("cannot read {}: {source}", path.display())]
    Read {
        /// The path of the file.
        path: PathBuf,
        /// The I/O error.
        source: io::Error,
    },
    /// A line of a text grid or a Moving AI map is invalid.
    #[error("{}:{line}: {source}", path.display())]
    Syntax {
        /// The path of the file.
        path: PathBuf,
        /// The line number, from 1.
        line: usize,
        /// The cause.
        source: ImportError,
    },
    /// The content of a level file is invalid or unsupported.
    #[error("{}: {source}", path.display())]
    Import {
        /// The path of the file.
        path: PathBuf,
        /// The cause.
        source: ImportError,
    },
}

/// The reason that the content of a level file was rejected.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ImportError {
    /// The file describes an invalid level.
    #[error(transparent)]
    Level(Box<LevelError>),
    /// A text grid contains only whitespace.
    #[error("the file is empty, or contains only whitespace")]
    EmptyGrid,
    /// A cell of a text grid or a Moving AI map has an unknown symbol.
    #[error("{symbol:?} is neither open (one of {open_symbols:?}) nor a wall (one of {wall_symbols:?})")]
    UnknownSymbol {
        /// The rejected symbol.
        symbol: char,
        /// The format's symbols for open cells.
        open_symbols: &'static str,
        /// The format's symbols for walls.
        wall_symbols: &'static str,
    },
    /// A Moving AI header has an unknown line.
    #[error("expected `type`, `height`, `width` or `map` in the header")]
    InvalidHeaderLine,
    /// A dimension in a Moving AI header is not a non-negative integer.
    #[error("expected an integer cell count, got {text:.20?}")]
    InvalidDimension {
        /// The rejected text.
        text: String,
    },
    /// A Moving AI header lacks a dimension.
    #[error("the header lacks `height` or `width`")]
    MissingDimension,
    /// The length of a row of a Moving AI map differs from the header's `width`.
    #[error("this row has {actual} cells, but the header's `width` is {expected}")]
    RowLengthMismatch {
        /// The header's `width`.
        expected: usize,
        /// The cell count of the row.
        actual: usize,
    },
    /// A Moving AI map has more rows than the header's `height`.
    #[error("this row exceeds the header's `height` of {expected}")]
    TooManyRows {
        /// The header's `height`.
        expected: usize,
    },
    /// A Moving AI map has fewer rows than the header's `height`.
    #[error("the map ends after {actual} rows, but the header's `height` is {expected}")]
    TooFewRows {
        /// The header's `height`.
        expected: usize,
        /// The row count of the map.
        actual: usize,
    },
    /// The PNG decoder rejected the file.
    #[error(transparent)]
    InvalidPng(Box<dyn Error + Send + Sync>),
    /// A wall layer was requested from a format that has no layers.
    #[error("there is no layer {name:?}, since only Tiled and LDtk files have layers")]
    LayersUnsupported {
        /// The requested layer name.
        name: String,
    },
    /// A requested wall layer does not exist.
    #[error("there is no layer {name:?}; {}", format_layer_list(available))]
    UnknownLayer {
        /// The requested layer name.
        name: String,
        /// The paths of the file's layers.
        available: Vec<String>,
    },
    /// No layer was selected as a wall layer, explicitly or by a default name.
    #[error("no layer is named Collision or Walls, so specify the wall layers; {}", format_layer_list(available))]
    NoWallLayer {
        /// The paths of the file's layers.
        available: Vec<String>,
    },
    /// One layer of a Tiled map is invalid.
    #[error("in the layer {name:?}, {source}")]
    Layer {
        /// The path of the layer.
        name: String,
        /// The cause.
        source: Box<ImportError>,
    },
    /// The XML or JSON parser rejected a Tiled map, tileset or template.
    #[error("this is not a Tiled file: {0}")]
    InvalidTiledFile(#[source] Box<dyn Error + Send + Sync>),
    /// A Tiled XML file lacks a required element.
    #[error("this is not a Tiled {kind}: it has no <{tag}> element")]
    MissingElement {
        /// The expected kind of file: `map`, `tileset` or `template`.
        kind: &'static str,
        /// The name of the element.
        tag: &'static str,
    },
    /// An attribute in a TMX file cannot be parsed.
    #[error("on line {line}, `{name}` cannot be {value:.40?}")]
    InvalidAttribute {
        /// The line number of the element, from 1.
        line: usize,
        /// The attribute's name.
        name: &'static str,
        /// The rejected value.
        value: String,
    },
    /// The tiles of a Tiled map are smaller than one pixel.
    #[error("`tilewidth` and `tileheight` must be at least 1, got {width} and {height}")]
    InvalidTileSize {
        /// The map's `tilewidth`, in pixels.
        width: f64,
        /// The map's `tileheight`, in pixels.
        height: f64,
    },
    /// A Tiled map is neither orthogonal nor isometric.
    #[error("`orientation` must be orthogonal or isometric, got {orientation:.20?}")]
    UnsupportedOrientation {
        /// The map's `orientation`.
        orientation: String,
    },
    /// A Tiled layer has an unknown compression method.
    #[error("the compression {compression:?} is unknown")]
    UnsupportedCompression {
        /// The layer's `compression`.
        compression: String,
    },
    /// The Base64 decoder or the decompressor rejected the tile data of a Tiled layer.
    #[error(transparent)]
    InvalidTileData(Box<dyn Error + Send + Sync>),
    /// A tile ID in the CSV data of a Tiled layer is not an unsigned 32-bit integer.
    #[error("{text:.20?} is not a tile ID")]
    InvalidTileId {
        /// The rejected text.
        text: String,
    },
    /// The tile count of a Tiled layer or chunk differs from its declared size.
    #[error("the tile count is not the {width} by {height} that the map declares")]
    TileCountMismatch {
        /// The declared width, in tiles.
        width: u32,
        /// The declared height, in tiles.
        height: u32,
    },
    /// A Tiled tileset has an unknown `objectalignment`.
    #[error("the tileset's `objectalignment` {alignment:.20?} is unknown")]
    UnknownAlignment {
        /// The tileset's `objectalignment`.
        alignment: String,
    },
    /// The template of a wall object does not exist.
    #[error("object {id} comes from the template {path:?}, which is missing; restore it, or detach the object")]
    MissingTemplate {
        /// The object's ID.
        id: u32,
        /// The path of the template.
        path: PathBuf,
    },
    /// A tile object in a wall layer has no size, and its tileset is not available.
    #[error("object {id} takes its size from a tileset that is missing")]
    UnknownObjectSize {
        /// The object's ID.
        id: u32,
    },
    /// The walls of a Tiled map can only come from collision shapes, and a file that may define some does not exist.
    #[error(
        "{path:?} is missing, so the collision shapes of its tiles are unknown; restore it, or specify the wall \
         layers; {}",
        format_layer_list(available)
    )]
    MissingCollisionShapes {
        /// The path of the tileset or template.
        path: PathBuf,
        /// The paths of the map's layers.
        available: Vec<String>,
    },
    /// The instances of the collision shapes and templates of a Tiled map exceed the size limit.
    #[error("the collision shapes and templates expand to more than {limit} vertices and covered tiles")]
    TooMuchGeometry {
        /// The maximum sum of the vertex count and the covered tile count.
        limit: u32,
    },
    /// A tileset, a template or an external level could not be read.
    #[error("cannot read {path:?}: {source}")]
    ReadReferencedFile {
        /// The path of the file.
        path: PathBuf,
        /// The I/O error.
        source: io::Error,
    },
    /// The content of a tileset, a template or an external level is invalid.
    #[error("in {path:?}: {source}")]
    InvalidReferencedFile {
        /// The path of the file.
        path: PathBuf,
        /// The cause.
        source: Box<ImportError>,
    },
    /// The JSON parser rejected an LDtk project or level.
    #[error("this is not an LDtk file: {0}")]
    InvalidLdtkFile(#[source] Box<dyn Error + Send + Sync>),
    /// A requested value of an LDtk layer does not exist.
    #[error("the layer {layer:?} has no IntGrid value {name:?}; its values are {available:?}")]
    UnknownValue {
        /// The name of the layer.
        layer: String,
        /// The requested name, number or group.
        name: String,
        /// The name of each of the layer's values, or its number if it has no name.
        available: Vec<String>,
    },
    /// An LDtk project does not have exactly one level, and the wall layers select none of its levels.
    #[error(
        "specify the wall layers of one of the project's {level_count} levels, as LEVEL/LAYER; {}",
        format_layer_list(available)
    )]
    NoLevelSelected {
        /// The number of levels in the project.
        level_count: usize,
        /// The paths of the layers of all levels.
        available: Vec<String>,
    },
}

impl From<LevelError> for ImportError {
    fn from(error: LevelError) -> Self {
        Self::Level(Box::new(error))
    }
}

fn format_layer_list(paths: &[String]) -> String {
    if paths.is_empty() {
        return "the file has no layers".to_owned();
    }
    let names: Vec<_> = paths.iter().take(MAX_LISTED_LAYER_COUNT).map(|path| format!("{path:?}")).collect();
    let suffix = if paths.len() > MAX_LISTED_LAYER_COUNT { " and more" } else { "" };
    format!("the layers are {}{suffix}", names.join(", "))
}
