//! Assigns materials to the layers and IntGrid values of an LDtk level.

use std::collections::BTreeMap;

use super::schema::{Layer, LayerDefinition};
use super::value_names::infer_material;
use crate::import::layers::has_default_wall_name;
use crate::{ImportError, Material, Walls};

/// An entry of [`Walls::layers`], without its world and level.
pub(super) struct Entry<'a> {
    pub layer_name: &'a str,
    /// The name, number or group of an IntGrid value, or `None` for the whole layer.
    pub value_name: Option<&'a str>,
    pub material: Material,
}

/// The materials of one layer. Any of them may be [`Walls::OPEN`].
pub(super) struct LayerMaterials {
    /// The material of tiles, entities and the values that are not in `by_value`.
    fallback: Material,
    by_value: BTreeMap<u32, Material>,
}

#[derive(Default)]
struct ValueNames<'a> {
    name: Option<&'a str>,
    group: Option<&'a str>,
}

/// Returns the names of each value that `definition` declares or `layer` contains.
fn collect_values<'a>(layer: &Layer, definition: Option<&'a LayerDefinition>) -> BTreeMap<u32, ValueNames<'a>> {
    let mut values = BTreeMap::new();
    if let Some(definition) = definition {
        for (ordinal, value) in (1..).zip(&definition.int_grid_values) {
            let group = definition.int_grid_values_groups.iter().find(|group| Some(group.uid) == value.group_uid);
            let group = group.and_then(|group| group.identifier.as_deref());
            values.insert(value.value.unwrap_or(ordinal), ValueNames { name: value.identifier.as_deref(), group });
        }
    }
    for value in layer.int_grid_csv.iter().filter(|value| **value != 0) {
        values.entry(*value).or_default();
    }
    values
}

impl LayerMaterials {
    /// Resolves the materials of `layer`, or returns `None` if it is not a wall layer.
    pub fn resolve(
        layer: &Layer,
        definition: Option<&LayerDefinition>,
        entries: &[Entry<'_>],
        walls: &Walls,
    ) -> Result<Option<Self>, ImportError> {
        let entries: Vec<_> = entries.iter().filter(|entry| entry.layer_name == layer.name).collect();
        let layer_entry = entries.iter().rfind(|entry| entry.value_name.is_none());
        let layer_material = layer_entry.map(|entry| entry.material).or(walls.find_default_material(&layer.name));
        if layer_material.is_none() && entries.is_empty() {
            return Ok(None);
        }
        let values = collect_values(layer, definition);
        let mut materials = Self { fallback: layer_material.unwrap_or(Walls::OPEN), by_value: BTreeMap::new() };
        if materials.fallback != Walls::OPEN && !walls.is_exact {
            materials.apply_value_names(&layer.name, &values);
        }
        materials.apply_value_entries(&layer.name, &values, &entries)?;
        Ok(Some(materials))
    }

    /// Returns the material of an IntGrid value, or of the tiles and entities for 0. Open space is `None`.
    pub fn get_material(&self, value: u32) -> Option<Material> {
        Some(*self.by_value.get(&value).unwrap_or(&self.fallback)).filter(|material| *material != Walls::OPEN)
    }

    /// Returns whether any value or other content of the layer is a wall.
    pub fn has_walls(&self) -> bool {
        self.by_value.values().chain([&self.fallback]).any(|material| *material != Walls::OPEN)
    }

    fn apply_value_names(&mut self, layer_name: &str, values: &BTreeMap<u32, ValueNames<'_>>) {
        for (value, names) in values {
            let material = names.name.and_then(infer_material).or_else(|| names.group.and_then(infer_material));
            // A layer material other than stone was chosen by the user, so it overrides an inferred wall material.
            if let Some(material) =
                material.filter(|material| *material == Walls::OPEN || self.fallback == Material::STONE)
            {
                self.by_value.insert(*value, material);
            }
        }
        // Selecting a layer such as `Water` as a wall layer must have an effect.
        if !has_default_wall_name(layer_name) && values.keys().all(|value| self.get_material(*value).is_none()) {
            self.by_value.clear();
        }
    }

    fn apply_value_entries(
        &mut self,
        layer_name: &str,
        values: &BTreeMap<u32, ValueNames<'_>>,
        entries: &[&Entry<'_>],
    ) -> Result<(), ImportError> {
        let mut group_materials = BTreeMap::new();
        let mut value_materials = BTreeMap::new();
        for entry in entries {
            let Some(name) = entry.value_name else { continue };
            let mut is_known = false;
            for (value, names) in values {
                if names.name == Some(name) || name.parse() == Ok(*value) {
                    value_materials.insert(*value, entry.material);
                } else if names.group == Some(name) {
                    group_materials.insert(*value, entry.material);
                } else {
                    continue;
                }
                is_known = true;
            }
            if !is_known {
                let available = values.iter().map(|(value, names)| names.name.map_or(value.to_string(), String::from));
                return Err(ImportError::UnknownValue {
                    layer: layer_name.to_owned(),
                    name: name.to_owned(),
                    available: available.collect(),
                });
            }
        }
        self.by_value.extend(group_materials.into_iter().chain(value_materials));
        Ok(())
    }
}
