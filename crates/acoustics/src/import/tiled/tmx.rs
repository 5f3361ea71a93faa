//! Parses Tiled's XML formats (TMX, TSX and TX) into the types of its JSON formats.

use std::str::FromStr;

use roxmltree::{Document, Node, ParsingOptions};

use super::schema::{Chunk, Grid, Layer, Map, Object, Point, Template, Tile, Tileset};
use crate::ImportError;

/// A type that is the root element of an XML file.
pub(super) trait RootElement: Sized {
    const TAG: &'static str;

    fn parse_element(node: Node<'_, '_>) -> Result<Self, ImportError>;
}

pub(super) fn parse_document<T: RootElement>(text: &str) -> Result<T, ImportError> {
    let options = ParsingOptions { allow_dtd: true, ..ParsingOptions::default() };
    let document = Document::parse_with_options(text.trim_start(), options)
        .map_err(|error| ImportError::InvalidTiledFile(error.into()))?;
    let root = find_child(document.root(), T::TAG).ok_or(ImportError::MissingElement { kind: T::TAG, tag: T::TAG })?;
    T::parse_element(root)
}

impl RootElement for Map {
    const TAG: &'static str = "map";

    fn parse_element(node: Node<'_, '_>) -> Result<Self, ImportError> {
        Ok(Self {
            orientation: parse_attribute(node, "orientation")?,
            width: parse_attribute(node, "width")?,
            height: parse_attribute(node, "height")?,
            tilewidth: parse_number(node, "tilewidth")?,
            tileheight: parse_number(node, "tileheight")?,
            infinite: parse_attribute::<u8>(node, "infinite")? != 0,
            tilesets: find_children(node, "tileset").map(Tileset::parse_element).collect::<Result<_, _>>()?,
            layers: parse_layers(node)?,
        })
    }
}

impl RootElement for Tileset {
    const TAG: &'static str = "tileset";

    fn parse_element(node: Node<'_, '_>) -> Result<Self, ImportError> {
        Ok(Self {
            firstgid: parse_attribute(node, "firstgid")?,
            source: node.attribute("source").map(str::to_owned),
            tilewidth: parse_number(node, "tilewidth")?,
            tileheight: parse_number(node, "tileheight")?,
            objectalignment: parse_attribute(node, "objectalignment")?,
            tilerendersize: parse_attribute(node, "tilerendersize")?,
            fillmode: parse_attribute(node, "fillmode")?,
            tileoffset: find_child(node, "tileoffset").map(parse_position).transpose()?.unwrap_or_default(),
            grid: find_child(node, "grid").map(parse_grid).transpose()?.unwrap_or_default(),
            tiles: find_children(node, "tile").map(parse_tile).collect::<Result<_, _>>()?,
        })
    }
}

impl RootElement for Template {
    const TAG: &'static str = "template";

    fn parse_element(node: Node<'_, '_>) -> Result<Self, ImportError> {
        let object =
            find_child(node, "object").ok_or(ImportError::MissingElement { kind: Self::TAG, tag: "object" })?;
        let tileset = find_child(node, "tileset").map(Tileset::parse_element).transpose()?;
        Ok(Self { tileset, object: parse_object(object)? })
    }
}

fn create_attribute_error(node: Node<'_, '_>, name: &'static str) -> ImportError {
    let line = node.document().text_pos_at(node.range().start).row as usize;
    ImportError::InvalidAttribute { line, name, value: node.attribute(name).unwrap_or_default().to_owned() }
}

/// Parses the attribute `name`. A missing attribute has the default value, since Tiled omits zeros and empty strings.
fn parse_attribute<T: FromStr + Default>(node: Node<'_, '_>, name: &'static str) -> Result<T, ImportError> {
    node.attribute(name).map_or(Ok(T::default()), |text| text.parse().map_err(|_| create_attribute_error(node, name)))
}

/// Parses the attribute `name` as a finite number.
fn parse_number(node: Node<'_, '_>, name: &'static str) -> Result<f64, ImportError> {
    let value: f64 = parse_attribute(node, name)?;
    if value.is_finite() { Ok(value) } else { Err(create_attribute_error(node, name)) }
}

fn find_child<'a, 'i>(node: Node<'a, 'i>, tag: &'static str) -> Option<Node<'a, 'i>> {
    find_children(node, tag).next()
}

fn find_children<'a, 'i>(node: Node<'a, 'i>, tag: &'static str) -> impl Iterator<Item = Node<'a, 'i>> {
    node.children().filter(move |child| child.has_tag_name(tag))
}

fn parse_position(node: Node<'_, '_>) -> Result<Point, ImportError> {
    Ok(Point { x: parse_number(node, "x")?, y: parse_number(node, "y")? })
}

fn parse_grid(node: Node<'_, '_>) -> Result<Grid, ImportError> {
    Ok(Grid {
        orientation: parse_attribute(node, "orientation")?,
        width: parse_number(node, "width")?,
        height: parse_number(node, "height")?,
    })
}

fn parse_tile(node: Node<'_, '_>) -> Result<(u32, Tile), ImportError> {
    let id = parse_attribute(node, "id")?;
    let image = find_child(node, "image").unwrap_or(node);
    let tile = Tile {
        id,
        width: parse_number(node, "width")?,
        height: parse_number(node, "height")?,
        imagewidth: parse_number(image, "width")?,
        imageheight: parse_number(image, "height")?,
        objectgroup: find_child(node, "objectgroup").map(parse_layer).transpose()?,
    };
    Ok((id, tile))
}

fn parse_layers(parent: Node<'_, '_>) -> Result<Vec<Layer>, ImportError> {
    parent
        .children()
        .filter(|node| ["layer", "objectgroup", "group"].contains(&node.tag_name().name()))
        .map(parse_layer)
        .collect()
}

fn parse_layer(node: Node<'_, '_>) -> Result<Layer, ImportError> {
    let data = find_child(node, "data").unwrap_or(node);
    Ok(Layer {
        name: parse_attribute(node, "name")?,
        offsetx: parse_number(node, "offsetx")?,
        offsety: parse_number(node, "offsety")?,
        encoding: parse_attribute(data, "encoding")?,
        compression: parse_attribute(data, "compression")?,
        data: extract_tile_text(data).filter(|_| node.has_tag_name("layer")),
        chunks: find_children(data, "chunk").map(parse_chunk).collect::<Result<_, _>>()?,
        objects: find_children(node, "object").map(parse_object).collect::<Result<_, _>>()?,
        layers: node.has_tag_name("group").then(|| parse_layers(node)).transpose()?,
    })
}

/// Returns the tile data of `node`. The legacy encoding, with one `<tile>` element for each tile, is converted to CSV.
fn extract_tile_text(node: Node<'_, '_>) -> Option<String> {
    let ids: Vec<_> = find_children(node, "tile").map(|tile| tile.attribute("gid").unwrap_or("0")).collect();
    let text = if ids.is_empty() { node.text().unwrap_or_default().trim().to_owned() } else { ids.join(",") };
    (!text.is_empty()).then_some(text)
}

fn parse_chunk(node: Node<'_, '_>) -> Result<Chunk, ImportError> {
    Ok(Chunk {
        x: parse_attribute(node, "x")?,
        y: parse_attribute(node, "y")?,
        width: parse_attribute(node, "width")?,
        height: parse_attribute(node, "height")?,
        data: extract_tile_text(node),
    })
}

/// Parses the `points` attribute of a `<polygon>` or `<polyline>`: `x,y` pairs separated by whitespace.
fn parse_points(node: Node<'_, '_>) -> Result<Vec<Point>, ImportError> {
    let parse_point = |pair: &str| {
        let (x, y) = pair.split_once(',')?;
        Some(Point { x: x.parse().ok()?, y: y.parse().ok()? })
    };
    let pairs = node.attribute("points").unwrap_or_default().split_whitespace();
    pairs.map(parse_point).collect::<Option<_>>().ok_or_else(|| create_attribute_error(node, "points"))
}

fn parse_object(node: Node<'_, '_>) -> Result<Object, ImportError> {
    Ok(Object {
        id: parse_attribute(node, "id")?,
        x: parse_number(node, "x")?,
        y: parse_number(node, "y")?,
        width: parse_number(node, "width")?,
        height: parse_number(node, "height")?,
        rotation: node.has_attribute("rotation").then(|| parse_number(node, "rotation")).transpose()?,
        gid: parse_attribute(node, "gid")?,
        ellipse: find_child(node, "ellipse").is_some(),
        capsule: find_child(node, "capsule").is_some(),
        point: find_child(node, "point").is_some(),
        polygon: find_child(node, "polygon").map(parse_points).transpose()?,
        polyline: find_child(node, "polyline").map(parse_points).transpose()?,
        template: node.attribute("template").map(str::to_owned),
        text: find_child(node, "text").map(|_| serde::de::IgnoredAny),
    })
}
