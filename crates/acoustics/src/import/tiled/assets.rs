//! Loads the tilesets and templates of a Tiled map on first use.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde::de::DeserializeOwned;

use super::schema::{Object, TILE_ID_MASK, Template, Tileset, parse_file};
use super::tile_image::TileImage;
use super::tmx::RootElement;
use crate::ImportError;
use crate::import::referenced_files::{ReferencedFiles, resolve_reference};

/// Maximum sum of the vertices and the covered tiles of all instances of collision shapes and templates. Instancing
/// lets a small file describe an amount of geometry that is quadratic in its size.
const MAX_GEOMETRY_SIZE: u32 = 1 << 24;

/// A template and the path of its file.
type TemplateFile = (PathBuf, Rc<Template>);
/// The parsed files by path. A missing file is `None`.
type FileCache<T> = HashMap<PathBuf, Option<Rc<T>>>;

pub(super) struct Assets<'a, 'f> {
    map_path: &'a Path,
    /// The map's tilesets and tileset references, in ascending order of `firstgid`.
    map_tilesets: &'a [Tileset],
    files: &'a mut ReferencedFiles<'f>,
    tilesets: FileCache<Tileset>,
    templates: FileCache<Template>,
    geometry_size: f64,
    /// The first file that was needed and missing since this field was last reset.
    pub missing_path: Option<PathBuf>,
}

/// An object with its template applied.
pub(super) struct ResolvedObject {
    pub object: Object,
    /// The image of a tile object.
    pub image: Option<TileImage>,
}

fn load_cached<T: RootElement + DeserializeOwned>(
    cache: &mut FileCache<T>,
    files: &mut ReferencedFiles<'_>,
    path: &Path,
) -> Result<Option<Rc<T>>, ImportError> {
    if let Some(content) = cache.get(path) {
        return Ok(content.clone());
    }
    let content = files.load(path, |text| parse_file(path, text))?.map(Rc::new);
    cache.insert(path.to_owned(), content.clone());
    Ok(content)
}

impl<'a, 'f> Assets<'a, 'f> {
    pub fn new(map_path: &'a Path, map_tilesets: &'a [Tileset], files: &'a mut ReferencedFiles<'f>) -> Self {
        Self {
            map_path,
            map_tilesets,
            files,
            tilesets: HashMap::new(),
            templates: HashMap::new(),
            geometry_size: 0.0,
            missing_path: None,
        }
    }

    /// Adds `size` to the geometry that counts towards [`MAX_GEOMETRY_SIZE`].
    pub fn count_geometry(&mut self, size: f64) -> Result<(), ImportError> {
        self.geometry_size += size;
        (self.geometry_size <= MAX_GEOMETRY_SIZE.into())
            .ok_or(ImportError::TooMuchGeometry { limit: MAX_GEOMETRY_SIZE })
    }

    /// Returns the image of the map's tile `gid`.
    pub fn load_tile(&mut self, gid: u32) -> Result<TileImage, ImportError> {
        let tilesets = self.map_tilesets;
        let candidate_count = tilesets.partition_point(|tileset| tileset.firstgid <= gid & TILE_ID_MASK);
        self.load_tile_from(tilesets[..candidate_count].last(), self.map_path, gid)
    }

    /// Applies the template of `instance`, which is an object of the map, and loads its tile.
    pub fn resolve_object(&mut self, instance: &Object) -> Result<ResolvedObject, ImportError> {
        let (object, template) = self.apply_template(instance, self.map_path)?;
        let image = match template {
            _ if object.gid == 0 => None,
            Some((path, template)) if instance.gid == 0 => {
                Some(self.load_tile_from(template.tileset.as_ref(), &path, object.gid)?)
            }
            _ => Some(self.load_tile(object.gid)?),
        };
        Ok(ResolvedObject { object, image })
    }

    /// Returns the image of the tile `gid` in `tileset`, which is an element of the file at `referrer`.
    fn load_tile_from(
        &mut self,
        tileset: Option<&Tileset>,
        referrer: &Path,
        gid: u32,
    ) -> Result<TileImage, ImportError> {
        let Some(tileset) = tileset else { return Ok(TileImage::default()) };
        let tile_id = (gid & TILE_ID_MASK).wrapping_sub(tileset.firstgid);
        let Some(source) = &tileset.source else { return self.create_tile_image(tileset, referrer, tile_id) };
        let path = resolve_reference(referrer, source);
        let Some(tileset) = load_cached(&mut self.tilesets, self.files, &path)? else {
            self.missing_path.get_or_insert(path);
            return Ok(TileImage::default());
        };
        self.create_tile_image(&tileset, &path, tile_id)
            .map_err(|error| ImportError::InvalidReferencedFile { path, source: Box::new(error) })
    }

    fn create_tile_image(&mut self, tileset: &Tileset, path: &Path, tile_id: u32) -> Result<TileImage, ImportError> {
        let collision_layer = tileset.tiles.get(&tile_id).and_then(|tile| tile.objectgroup.as_ref());
        let mut objects = Vec::new();
        for instance in collision_layer.iter().flat_map(|layer| &layer.objects) {
            self.count_geometry(1.0)?;
            objects.push(self.apply_template(instance, path)?.0);
        }
        TileImage::new(tileset, tile_id, &objects)
    }

    /// Returns `instance`, which is in the file at `referrer`, with its template applied, and that template.
    fn apply_template(
        &mut self,
        instance: &Object,
        referrer: &Path,
    ) -> Result<(Object, Option<TemplateFile>), ImportError> {
        let Some(source) = &instance.template else { return Ok((instance.clone(), None)) };
        let path = resolve_reference(referrer, source);
        let Some(template) = load_cached(&mut self.templates, self.files, &path)? else {
            return Err(ImportError::MissingTemplate { id: instance.id, path });
        };
        self.count_geometry(template.object.points().len() as f64)?;
        Ok((instance.inherit_from(&template.object), Some((path, template))))
    }
}
