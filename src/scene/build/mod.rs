//! Validates a scene file, and loads the files that it references.

mod hearing;
mod level;
mod objects;
mod validation;

use std::collections::HashMap;
use std::ops::{Range, RangeInclusive};
use std::path::{Path, PathBuf};

use hearken_acoustics::{DoorId, Material};
use hearken_core::text::text_file::lowercase_extension;
use toml::Spanned;

use super::schema::{self, Finite, Point, SceneFile};
use super::{Scene, SceneError, Trajectory};
use crate::{Compiled, Decibels, Degrees, Packets, Position, SoundLibrary};

/// The default speed along a route, in metres per second.
const WALKING_SPEED: f64 = 1.4;
/// The valid sound pressure levels, in dB.
const LEVEL_RANGE_DB: RangeInclusive<f64> = -100.0..=200.0;

/// The name, relative to the scene file, and the text of a file that is embedded in the executable.
pub type EmbeddedFile = (&'static str, &'static str);

type BuildResult<T = ()> = Result<T, SceneError>;

struct SceneBuilder<'a> {
    scene: Scene,
    path: &'a Path,
    text: &'a str,
    embedded_files: &'a [EmbeddedFile],
    script_cache: HashMap<PathBuf, Compiled>,
    packet_cache: HashMap<PathBuf, Packets>,
    /// The index of each entry of `scene.objects`, by name.
    object_indices: HashMap<String, usize>,
    /// The id of each entry of `scene.doors`, by name.
    door_ids: HashMap<String, DoorId>,
    /// The scene's materials precede the built-in ones, which they may shadow.
    materials: Vec<(String, Material)>,
}

/// The keys with which a table gives a position or a route.
struct RouteKeys<'a> {
    position: Option<Point>,
    route: Option<&'a [Point]>,
    speed: Option<Finite>,
    height: Option<Finite>,
    facing: Option<Finite>,
}

/// Adds to `scene` the contents of the scene file at `path`, whose text is `text`.
pub fn build_scene(scene: Scene, path: &Path, text: &str, embedded_files: &[EmbeddedFile]) -> BuildResult<Scene> {
    if text.lines().map(str::trim).all(|line| line.is_empty() || line.starts_with('#')) {
        return Err(SceneError::Empty { path: path.to_owned() });
    }
    let mut builder = SceneBuilder {
        scene,
        path,
        text,
        embedded_files,
        script_cache: HashMap::new(),
        packet_cache: HashMap::new(),
        object_indices: HashMap::new(),
        door_ids: HashMap::new(),
        materials: Material::NAMED.map(|(name, material)| (name.to_owned(), material)).into(),
    };
    let file: SceneFile = toml::from_str(text).map_err(|error| builder.convert_toml_error(&error))?;
    builder.add_tables(&file)?;
    Ok(builder.scene)
}

fn to_position([Finite(x), Finite(y)]: Point) -> Position {
    Position::new(x, y)
}

impl SceneBuilder<'_> {
    /// Resolves a path that is relative to the scene file, and may have Windows separators.
    fn resolve_path(&self, relative_path: &str) -> PathBuf {
        self.path.parent().unwrap_or(Path::new("")).join(relative_path.replace('\\', "/"))
    }

    /// Returns `None` if the table has neither `at` nor `route`. Errors mark `span`.
    fn build_trajectory(&self, span: Range<usize>, keys: RouteKeys<'_>) -> BuildResult<Option<Trajectory>> {
        let points = match (keys.position, keys.route) {
            (None, None) => return Ok(None),
            (Some(point), None) => vec![to_position(point)],
            (None, Some(points @ [_, ..])) => points.iter().copied().map(to_position).collect(),
            _ => return Err(self.create_error(span, "this table needs either `at`, or a `route` of one point or more")),
        };
        let speed = keys.speed.map_or(WALKING_SPEED, |speed| speed.0);
        if speed < 0.0 {
            return Err(self.create_error(span, format!("`speed` cannot be negative, got {speed}")));
        }
        let facing = keys.facing.map(|facing| Degrees(facing.0));
        Ok(Some(Trajectory { points, speed, facing, height: keys.height.map_or(0.0, |height| height.0) }))
    }

    fn build_viewpoint(&self, table: &Spanned<schema::Viewpoint>) -> BuildResult<Trajectory> {
        let schema::Viewpoint { at: position, ref route, speed, facing, height } = *table.get_ref();
        let keys = RouteKeys { position, route: route.as_deref(), speed, height, facing };
        self.build_trajectory(table.span(), keys)?
            .ok_or_else(|| self.create_error(table.span(), "this table needs `at` or `route`"))
    }

    /// Adds each kind of table after the kinds that it can refer to.
    fn add_tables(&mut self, file: &SceneFile) -> BuildResult {
        self.scene.duration = file.duration;
        self.scene.seed = file.seed;
        if let Some(ceiling) = &file.ceiling {
            self.scene.ceiling = Some(Decibels(self.check_range(ceiling, hearken_engine::CEILING_RANGE_DECIBELS)?));
        }
        self.scene.propagation = file.hearing.propagation;
        if let Some(ambient) = &file.hearing.ambient {
            self.scene.ambient = Some(Decibels(self.check_range(ambient, LEVEL_RANGE_DB)?));
        }
        self.check_unique("object", file.object.iter().map(|object| &object.name))?;
        self.check_unique("listener", file.listener.iter().map(|listener| &listener.name))?;
        self.check_unique("door", file.door.iter().map(|door| &door.name))?;
        self.check_unique("material", file.material.iter().map(|material| &material.name))?;
        self.embed_source_files();
        self.add_level_tables(file)?;
        self.scene.player = file.player.as_ref().map(|player| self.build_viewpoint(player)).transpose()?;
        self.scene.camera = file.camera.as_ref().map(|camera| self.build_viewpoint(camera)).transpose()?;
        for object in &file.object {
            self.add_object(object)?;
        }
        for sound in &file.sound {
            self.add_sound(sound)?;
        }
        for listener in &file.listener {
            self.add_listener(listener)?;
        }
        self.add_cues(&file.cue)?;
        if let Some(name) = &file.hearing.sounds {
            let path = self.resolve_path(name.get_ref());
            let library = SoundLibrary::load(&path).map_err(|error| self.create_error(name.span(), error))?;
            self.scene.library = Some(library);
            self.scene.direct_inputs.push(path);
        }
        Ok(())
    }

    fn embed_source_files(&mut self) {
        for (name, text) in self.embedded_files {
            let path = self.resolve_path(name);
            if matches!(&*lowercase_extension(&path), "gaf" | "gpo") {
                self.scene.project.embed(path, text);
            }
        }
    }
}
