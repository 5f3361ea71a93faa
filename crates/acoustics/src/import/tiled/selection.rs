//! Determines which layers of a Tiled map contribute walls, and their materials.

use crate::import::layers::has_default_wall_name;
use crate::{ImportError, Material, Walls};

/// The suffix of a name in [`Walls::layers`] that selects only the collision shapes of a layer's tiles.
const SHAPES_SUFFIX: &str = "/shapes";

/// The walls that one layer contributes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Selection {
    /// The material of objects, and of tiles that have no collision shapes.
    pub content: Option<Material>,
    /// The material of the tiles' collision shapes.
    pub shapes: Option<Material>,
    /// Whether a `LAYER/shapes` entry names the layer.
    pub has_shapes_entry: bool,
}

/// If `name` is a sequence of complete components of `path`, returns the end of its last occurrence.
fn find_components(path: &str, name: &str) -> Option<usize> {
    format!("/{path}/").rfind(&format!("/{name}/")).map(|start| start + name.len())
}

/// Returns the material of the entry for the layer at `path`, or else for its innermost group that has one.
fn find_entry(entries: &[(&str, Material)], path: &str) -> Option<Material> {
    let matches = entries.iter().filter_map(|(name, material)| Some((find_components(path, name)?, *material)));
    matches.max_by_key(|(end, _)| *end).map(|(_, material)| material)
}

/// Returns the selection of each layer. A layer's path is the names of its groups and its own name, separated by `/`.
pub(super) fn select_layers(walls: &Walls, paths: &[String]) -> Result<Vec<Selection>, ImportError> {
    let is_known = |name: &str| paths.iter().any(|path| find_components(path, name).is_some());
    let mut layer_entries = Vec::new();
    let mut shapes_entries = Vec::new();
    for (name, material) in &walls.layers {
        match name.strip_suffix(SHAPES_SUFFIX) {
            _ if is_known(name) => layer_entries.push((name.as_str(), *material)),
            Some(layer_name) if is_known(layer_name) => shapes_entries.push((layer_name, *material)),
            _ => return Err(ImportError::UnknownLayer { name: name.clone(), available: paths.to_vec() }),
        }
    }
    // A layer with a default wall name is taken as the complete set of walls. Other layers' shapes are then opt-in.
    let uses_all_shapes = !walls.is_exact && !paths.iter().any(|path| has_default_wall_name(path));
    let select_layer = |path: &String| {
        let content = find_entry(&layer_entries, path).or_else(|| walls.find_default_material(path));
        let shapes_entry = find_entry(&shapes_entries, path);
        let shapes = shapes_entry.or(content).or(uses_all_shapes.then_some(Material::STONE));
        let [content, shapes] = [content, shapes].map(|material| material.filter(|material| *material != Walls::OPEN));
        Selection { content, shapes, has_shapes_entry: shapes_entry.is_some() }
    };
    Ok(paths.iter().map(select_layer).collect())
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use super::*;
    use crate::import::test_support::{create_walls, get_material};

    #[test]
    fn layer_entry_overrides_group_entry_and_default_name() {
        let walls = create_walls(&[("Windows", "glass"), ("Shed", "metal"), ("House", "wood"), ("Pond", "open")]);
        let paths = ["House/Windows", "House/Walls", "House/Shed/Roof", "WALLS", "Wallpaper", "Walls/Pond"];
        let paths = paths.map(String::from);
        let actual: Vec<_> = select_layers(&walls, &paths).unwrap().iter().map(|layer| layer.content).collect();
        assert_eq!(actual[..4], ["glass", "wood", "metal", "stone"].map(|name| Some(get_material(name))));
        assert_eq!(actual[4..], [None, None]);
        let result = select_layers(&walls, &paths[1..]);
        assert_matches!(result, Err(ImportError::UnknownLayer { name, .. }) if name == "Windows");
    }
}
