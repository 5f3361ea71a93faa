//! Writes a bank.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;
use std::sync::Arc;

use ciborium::Value;
use flate2::write::DeflateEncoder;
use flate2::{Compression, CrcWriter};
use hearken_core::clip::Clip;
use hearken_core::text::text_file::lowercase_extension;
use hearken_script::ir::object::{Asset, ObjectProgram};
use hearken_syntax::diagnostic::Diagnostics;
use hearken_syntax::source::{FileId, Sources};

use super::manifest::{ClipEntry, Manifest, PatchEntry, ScriptEntry};
use super::{MAGIC, VERSION};
use crate::directory::get_file_name;
use crate::loader::asset_cache::{AssetCache, ClipKey, Dependency};
use crate::{Compiled, LoadError, Project};

impl Project {
    /// Compiles `scripts`, and writes them to `output` as a bank with every patch, table and audio file that they use.
    ///
    /// A path that is not a `.gaf` file is packed as an audition. Returns the warnings of each file.
    pub fn pack(
        &mut self,
        scripts: impl IntoIterator<Item = impl AsRef<Path>>,
        output: impl Write,
    ) -> Result<Vec<Diagnostics>, LoadError> {
        let mut files = Vec::new();
        for path in scripts {
            let is_script = lowercase_extension(path.as_ref()) == "gaf";
            files.push(if is_script { self.compile(path)? } else { self.audition(path)? });
        }
        check_unique_object_names(&files)?;
        let writer = BankWriter {
            sources: self.loader.source_cache.sources(),
            asset_cache: &self.loader.asset_cache,
            patch_files: Vec::new(),
            clip_keys: Vec::new(),
            clip_indices: HashMap::new(),
            keys_by_clip: self.loader.asset_cache.index_clip_keys(),
        };
        writer.write_bank(&files, output).map_err(|error| LoadError::BankWrite(Arc::new(error)))?;
        Ok(files.into_iter().map(|file| file.warnings).collect())
    }
}

fn check_unique_object_names(files: &[Compiled]) -> Result<(), LoadError> {
    let mut origins = HashMap::new();
    for script in files.iter().flat_map(|file| &file.scripts) {
        if let Some(first_path) = origins.insert(script.name(), script.origin()) {
            return Err(LoadError::DuplicateObject {
                object_name: script.name().to_owned(),
                first_path: first_path.to_owned(),
                second_path: script.origin().to_owned(),
            });
        }
    }
    Ok(())
}

/// Collects the patches and clips that scripts use, and numbers them in order of first use.
struct BankWriter<'a> {
    sources: &'a Sources,
    asset_cache: &'a AssetCache,
    patch_files: Vec<FileId>,
    clip_keys: Vec<ClipKey>,
    /// The index of each entry of `clip_keys`.
    clip_indices: HashMap<ClipKey, usize>,
    keys_by_clip: HashMap<*const Clip, &'a ClipKey>,
}

impl BankWriter<'_> {
    fn write_bank(mut self, files: &[Compiled], output: impl Write) -> io::Result<()> {
        let manifest = self.build_manifest(files)?;
        let mut encoder = DeflateEncoder::new(Vec::new(), Compression::default());
        ciborium::into_writer(&manifest, BufWriter::new(&mut encoder)).map_err(io::Error::other)?;
        let compressed_manifest = encoder.finish()?;

        let mut output = CrcWriter::new(output);
        output.write_all(MAGIC)?;
        output.write_all(&VERSION.to_le_bytes())?;
        output.write_all(&(compressed_manifest.len() as u64).to_le_bytes())?;
        output.write_all(&compressed_manifest)?;
        for (key, entry) in self.clip_keys.iter().zip(&manifest.clips) {
            // Reading one extra byte detects a file that has grown.
            let mut audio_file = File::open(&key.path)?.take(entry.byte_count + 1);
            if io::copy(&mut audio_file, &mut output)? != entry.byte_count {
                return Err(io::Error::other(format!("{} changed while it was read", key.path.display())));
            }
        }
        let checksum = output.crc().sum();
        output.write_all(&checksum.to_le_bytes())?;
        output.flush()
    }

    fn build_manifest(&mut self, files: &[Compiled]) -> io::Result<Manifest<Value>> {
        let mut scripts = Vec::new();
        for mix in files.iter().flat_map(|file| &file.mixes) {
            scripts.push(self.build_script_entry(mix.program(), false)?);
        }
        for script in files.iter().flat_map(|file| &file.scripts) {
            scripts.push(self.build_script_entry(script.program(), true)?);
        }

        // `patch_files` is a work list: building an entry appends the patch's dependencies.
        let mut patches = Vec::new();
        while let Some(&file) = self.patch_files.get(patches.len()) {
            patches.push(self.build_patch_entry(file));
        }

        let mut clips = Vec::new();
        for ClipKey { path, may_stream } in &self.clip_keys {
            let byte_count = path.metadata()?.len();
            clips.push(ClipEntry { name: get_file_name(path), byte_count, may_stream: *may_stream });
        }
        Ok(Manifest { scripts, patches, clips })
    }

    fn build_script_entry(&mut self, program: &ObjectProgram, is_object: bool) -> io::Result<ScriptEntry<Value>> {
        let patch_indices = program
            .plans
            .iter()
            .filter_map(|plan| self.asset_cache.find_plan_file(plan))
            .map(|file| intern(&mut self.patch_files, file))
            .collect();
        let mut take_indices = Vec::new();
        for source in &program.sources {
            take_indices.push(match &source.asset {
                Asset::Audio(takes) => takes
                    .iter()
                    .filter_map(|clip| {
                        let key = ClipKey::clone(self.keys_by_clip.get(&Arc::as_ptr(clip))?);
                        Some(self.intern_clip(key))
                    })
                    .collect(),
                Asset::Patch(_) => Vec::new(),
            });
        }
        Ok(ScriptEntry { program: serialize_without_directories(program)?, is_object, patch_indices, take_indices })
    }

    /// Returns the index of `key` in `clip_keys`, and appends `key` if it is absent.
    fn intern_clip(&mut self, key: ClipKey) -> usize {
        *self.clip_indices.entry(key).or_insert_with_key(|key| {
            self.clip_keys.push(key.clone());
            self.clip_keys.len() - 1
        })
    }

    fn build_patch_entry(&mut self, file: FileId) -> PatchEntry {
        let mut entry = PatchEntry {
            name: get_file_name(self.sources.path(file)),
            text: self.sources.text(file).to_owned(),
            patch_references: Vec::new(),
            clip_references: Vec::new(),
        };
        for (name, dependency) in self.asset_cache.iter_dependencies(file) {
            match dependency {
                Dependency::Patch(patch_file) => {
                    entry.patch_references.push((name.to_owned(), intern(&mut self.patch_files, *patch_file)));
                }
                Dependency::Audio(path) => {
                    let key = ClipKey { path: path.clone(), may_stream: false };
                    entry.clip_references.push((name.to_owned(), self.intern_clip(key)));
                }
            }
        }
        entry
    }
}

/// Returns the index of `item` in `items`, and appends `item` if it is absent.
fn intern<T: PartialEq>(items: &mut Vec<T>, item: T) -> usize {
    items.iter().position(|existing| *existing == item).unwrap_or_else(|| {
        items.push(item);
        items.len() - 1
    })
}

/// Serializes `program` with each source path reduced to its file name.
fn serialize_without_directories(program: &ObjectProgram) -> io::Result<Value> {
    let mut serialized = Value::serialized(program).map_err(io::Error::other)?;
    if let Some(fields) = serialized.as_map_mut()
        && let Some((_, paths)) = fields.iter_mut().find(|(key, _)| key.as_text() == Some("files"))
    {
        *paths = Value::Array(program.files.iter().map(|path| get_file_name(path.as_ref()).into()).collect());
    }
    Ok(serialized)
}
