//! Selects the wall layers of a Tiled or LDtk file.

use crate::{Insulation, Material};

/// Layers with these names, in any letter case, are walls by default.
const DEFAULT_WALL_NAMES: [&str; 4] = ["collision", "collisions", "wall", "walls"];

/// The wall layers of a Tiled or LDtk file.
#[doc(alias = "WallLayers")]
#[derive(Clone, Debug, Default)]
pub struct Walls {
    /// The name and material of each wall layer, or of a part of a layer. The most specific name takes precedence.
    ///
    /// - Tiled: `LAYER`, `GROUP` or `GROUP/LAYER`. `LAYER/shapes` selects only the collision shapes of a layer's tiles.
    /// - LDtk: `LAYER`, or `LAYER/VALUE` for the name, number or group of an IntGrid value. In a project with several
    ///   levels, prefix a name with `LEVEL/` or `WORLD/LEVEL/`.
    pub layers: Vec<(String, Material)>,
    /// Whether only `layers` are walls. Otherwise layers named `Collision` or `Wall`, or their plurals, are also walls.
    /// In a Tiled map with no such layer, the collision shapes of all tiles are. If this is set, the names of LDtk
    /// values select no materials.
    pub is_exact: bool,
}

/// Returns whether a component of `path` is the name of a default wall layer.
pub(super) fn has_default_wall_name(path: &str) -> bool {
    path.split('/').any(|component| DEFAULT_WALL_NAMES.iter().any(|name| component.eq_ignore_ascii_case(name)))
}

impl Walls {
    /// As a material in [`Self::layers`], marks a layer or an IntGrid value as open space. It is not a valid material
    /// for a wall or a door.
    #[doc(alias = "air")]
    pub const OPEN: Material = Material::new(Insulation::Sheet(0.0), [0.0, 0.0]);

    /// Returns the material that the layer at `path` has if no entry names it.
    pub(super) fn find_default_material(&self, path: &str) -> Option<Material> {
        (!self.is_exact && has_default_wall_name(path)).then_some(Material::STONE)
    }
}
