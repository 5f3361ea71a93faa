//! Builds a scene's level, with its materials, doors, areas and bodies.

use hearken_acoustics::{Body, Insulation, LevelError, Material, Shape, Walls};
use toml::Spanned;

use super::{BuildResult, LEVEL_RANGE_DB, SceneBuilder, to_position};
use crate::scene::Door;
use crate::scene::schema::{self, Name, SceneFile};
use crate::{Decibels, Level};

const DEFAULT_CELL_METRES: f64 = 0.5;

impl SceneBuilder<'_> {
    pub fn add_level_tables(&mut self, file: &SceneFile) -> BuildResult {
        for material in &file.material {
            self.add_material(material)?;
        }
        if let Some(level) = &file.level {
            self.load_level(level)?;
        }
        for door in &file.door {
            self.add_door(door)?;
        }
        for area in &file.area {
            self.add_area(area)?;
        }
        for body in &file.body {
            self.add_body(body)?;
        }
        Ok(())
    }

    fn add_material(&mut self, table: &schema::Material) -> BuildResult {
        let insulation = match (table.mass, table.loss) {
            (Some(mass), None) => Insulation::Sheet(mass.0),
            (None, Some(loss)) => Insulation::Measured(loss.0),
            _ => return Err(self.create_error(table.name.span(), "a material has either a `mass` or a `loss`")),
        };
        let material = Material { insulation, absorption: table.absorption.0 };
        material.validate().map_err(|error| self.create_error(table.name.span(), error))?;
        self.materials.insert(0, (table.name.get_ref().clone(), material));
        Ok(())
    }

    fn find_material(&self, name: &Name) -> BuildResult<Material> {
        self.find_by_name("material", name, self.materials.iter().map(|(name, material)| (name.as_str(), *material)))
    }

    /// Finds the material of an entry of `walls`, which may also be `open`.
    fn find_layer_material(&self, name: &Name) -> BuildResult<Material> {
        let materials = self.materials.iter().map(|(name, material)| (name.as_str(), *material));
        self.find_by_name("material", name, materials.chain([("open", Walls::OPEN)]))
    }

    fn load_level(&mut self, table: &schema::Level) -> BuildResult {
        let layers = (table.walls.iter())
            .map(|(layer, material)| Ok((layer.get_ref().clone(), self.find_layer_material(material)?)));
        let walls = Walls { layers: layers.collect::<BuildResult<_>>()?, is_exact: false };
        let path = self.resolve_path(table.file.get_ref());
        let cell_metres = table.cell.unwrap_or(DEFAULT_CELL_METRES);
        let result = match self.embedded_files.iter().find(|(name, _)| name == table.file.get_ref()) {
            Some((_, text)) => Level::parse(&path, text, cell_metres).map(|level| (level, Vec::new())),
            None => Level::load_with_dependencies(&path, cell_metres, &walls),
        };
        let (level, dependencies) = result.map_err(|error| self.create_error(table.file.span(), error))?;
        self.scene.level = Some(level);
        self.scene.direct_inputs.push(path);
        self.scene.direct_inputs.extend(dependencies);
        Ok(())
    }

    fn add_door(&mut self, table: &schema::Door) -> BuildResult {
        let material = table.material.as_ref().map_or(Ok(Material::WOOD), |name| self.find_material(name))?;
        let ends @ [from, to] = [table.from, table.to].map(to_position);
        let Some(level) = &mut self.scene.level else {
            return Err(self.create_error(table.name.span(), "a door needs a `[level]`"));
        };
        let id = match level.add_door(from, to, material) {
            Ok(id) => id,
            Err(error) => return Err(self.create_error(table.name.span(), error)),
        };
        level.set_door(id, table.open.0);
        self.scene.doors.push(Door { name: table.name.get_ref().clone(), id, ends });
        Ok(())
    }

    fn add_area(&mut self, table: &Spanned<schema::Area>) -> BuildResult {
        let area = table.get_ref();
        let shape = match area.corners[..] {
            [] | [_] => {
                let message =
                    "an area's `corners` are two opposite corners of a rectangle, or the vertices of a polygon";
                return Err(self.create_error(table.span(), message));
            }
            [from, to] => Shape::rectangle(to_position(from), to_position(to)),
            _ => Shape::Polygon(area.corners.iter().copied().map(to_position).collect()),
        };
        if area.absorption.is_some() || area.room {
            let Some(level) = &mut self.scene.level else {
                return Err(self.create_error(table.span(), "an area needs a `[level]` for `absorption` or `room`"));
            };
            apply_area(level, &shape, area).map_err(|error| self.create_error(table.span(), error))?;
        } else if area.ambient.is_none() {
            return Err(self.create_error(table.span(), "an area has an `absorption`, an `ambient`, or `room = true`"));
        }
        if let Some(ambient) = &area.ambient {
            let ambient = Decibels(self.check_range(ambient, LEVEL_RANGE_DB)?);
            self.scene.ambient_areas.push((shape, ambient));
        }
        Ok(())
    }

    fn add_body(&mut self, table: &schema::Body) -> BuildResult {
        let defaults = Body::person(to_position(table.at));
        let absorption = self.check_optional(&table.absorption, 0.0..=1.0, defaults.absorption.into())? as f32;
        let radius = self.check_optional(&table.radius, 0.0..=100.0, defaults.radius)?;
        self.scene.bodies.push(Body { radius, absorption, ..defaults });
        Ok(())
    }
}

fn apply_area(level: &mut Level, shape: &Shape, area: &schema::Area) -> Result<(), LevelError> {
    if let Some(absorption) = area.absorption {
        level.set_absorption(std::slice::from_ref(shape), absorption.0)?;
    }
    if area.room {
        level.add_region(shape)?;
    }
    Ok(())
}
