//! Reads and validates a bank, which is untrusted input.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use flate2::CrcReader;
use flate2::read::DeflateDecoder;
use hearken_core::clip::{Clip, Origin, Store};
use hearken_core::version::UnsupportedVersion;
use hearken_script::ir::object::{Asset, ObjectProgram};
use hearken_script::library::Script;
use hearken_syntax::diagnostic::Diagnostics;

use super::manifest::{ClipEntry, Manifest, ScriptEntry};
use super::resolver::BankResolver;
use super::{BankError, HEADER_BYTES, MAGIC, MIN_VERSION, VERSION};
use crate::sandbox::Sandbox;
use crate::{Compiled, LoadError, Project};

/// The limit on the decompressed size of a manifest.
const MAX_MANIFEST_BYTES: u64 = 128 << 20;
const CHECKSUM_BYTES: i64 = 4;

impl Project {
    /// Loads a bank, which needs no other file. Long audio files are streamed from the bank, so the file must not be
    /// moved while it is loaded.
    pub fn load_bank(&mut self, path: impl AsRef<Path>) -> Result<Compiled, LoadError> {
        let path = path.as_ref();
        self.loader.file_stamps.record_file(path);
        // Streams reopen the file later, possibly with a different current directory.
        let absolute_path = std::path::absolute(path).map_err(|error| LoadError::from_read_error(path, error))?;
        let file = File::open(&absolute_path).map_err(|error| LoadError::from_read_error(path, error))?;
        self.read_bank(path, file, |range| Store::FileRange(absolute_path.clone(), range))
            .map_err(|source| LoadError::Bank { path: path.to_owned(), source })
    }

    /// Loads a bank from `bytes`, which are not needed afterwards. `name` identifies the bank in errors.
    pub fn load_bank_from_bytes(&self, name: impl AsRef<Path>, bytes: &[u8]) -> Result<Compiled, LoadError> {
        let name = name.as_ref();
        let copy_range = |range: Range<u64>| Store::Memory(bytes[range.start as usize..range.end as usize].into());
        self.read_bank(name, Cursor::new(bytes), copy_range)
            .map_err(|source| LoadError::Bank { path: name.to_owned(), source })
    }

    /// Loads the bank in `input`. `create_store` locates an audio file by its byte range within the bank.
    fn read_bank(
        &self,
        origin: &Path,
        input: impl Read + Seek,
        create_store: impl Fn(Range<u64>) -> Store,
    ) -> Result<Compiled, BankError> {
        let (manifest, audio_range) = read_manifest(input)?;
        let mut sandbox = self.loader.sandbox.clone();
        for patch in &manifest.patches {
            sandbox.consume_quota_for_source(&patch.text)?;
        }
        for script in &manifest.scripts {
            sandbox.consume_quota(script.program.estimate_size_bytes())?;
        }
        let clips = load_clips(&manifest.clips, audio_range, create_store, &mut sandbox)?;
        let mut resolver = BankResolver::new(&self.loader.units, &manifest.patches, clips)?;

        let mut compiled = Compiled { scripts: Vec::new(), warnings: Diagnostics::default(), mixes: Vec::new() };
        for entry in manifest.scripts {
            let scripts = if entry.is_object { &mut compiled.scripts } else { &mut compiled.mixes };
            let program = attach_assets(entry, &mut resolver)?;
            program.verify().map_err(|error| BankError::InvalidProgram(Arc::new(error)))?;
            if let Some(native_name) = self.library.find_missing_native(&program) {
                let object_name = program.name.clone();
                return Err(BankError::UnregisteredNative { object_name, native_name: native_name.to_string() });
            }
            scripts.push(Script::link(program, &self.library, origin, None));
        }
        Ok(compiled)
    }
}

fn read_array<const LENGTH: usize>(input: &mut impl Read) -> io::Result<[u8; LENGTH]> {
    let mut bytes = [0; LENGTH];
    input.read_exact(&mut bytes)?;
    Ok(bytes)
}

/// Validates the header and the checksum, and returns the manifest with the byte range of the audio files.
fn read_manifest(mut input: impl Read + Seek) -> Result<(Manifest, Range<u64>), BankError> {
    let magic = read_array(&mut input)?;
    let version = u32::from_le_bytes(read_array(&mut input)?);
    let manifest_bytes = u64::from_le_bytes(read_array(&mut input)?);
    if magic != *MAGIC {
        return Err(BankError::InvalidMagic);
    }

    // The checksum is verified before the version, so that a corrupt version field is reported as corruption.
    let checksum_offset = input.seek(SeekFrom::End(-CHECKSUM_BYTES))?;
    let expected_checksum = u32::from_le_bytes(read_array(&mut input)?);
    input.rewind()?;
    let mut checksum_reader = CrcReader::new(input.by_ref().take(checksum_offset));
    io::copy(&mut checksum_reader, &mut io::sink())?;
    if checksum_reader.crc().sum() != expected_checksum {
        return Err(BankError::Corrupt);
    }
    if !(MIN_VERSION..=VERSION).contains(&version) {
        return Err(UnsupportedVersion::new(version, format!("{MIN_VERSION} to {VERSION}")).into());
    }

    input.seek(SeekFrom::Start(HEADER_BYTES))?;
    let decoder = DeflateDecoder::new(input).take(MAX_MANIFEST_BYTES);
    let manifest = ciborium::from_reader(BufReader::new(decoder)).map_err(|_| BankError::InvalidManifest)?;
    Ok((manifest, manifest_bytes.saturating_add(HEADER_BYTES)..checksum_offset))
}

/// Loads the audio files of `entries`, which are stored consecutively in `audio_range`.
fn load_clips(
    entries: &[ClipEntry],
    audio_range: Range<u64>,
    create_store: impl Fn(Range<u64>) -> Store,
    sandbox: &mut Sandbox,
) -> Result<Vec<Arc<Clip>>, BankError> {
    let mut clips = Vec::new();
    let mut start = audio_range.start;
    for entry in entries {
        let end = start
            .checked_add(entry.byte_count)
            .filter(|end| *end <= audio_range.end)
            .ok_or_else(|| BankError::MissingAudio { clip_name: entry.name.clone() })?;
        let origin = Origin { path: entry.name.as_str().into(), store: create_store(start..end) };
        let clip = hearken_decode::load_for_bank(&origin, entry.may_stream)
            .map_err(|error| BankError::Audio(Arc::new(error)))?;
        sandbox.consume_quota(clip.byte_count())?;
        clips.push(Arc::new(clip));
        start = end;
    }
    Ok(clips)
}

/// Returns the program of `entry` with its plans and clips, which are not serialized.
fn attach_assets(
    entry: ScriptEntry<ObjectProgram>,
    resolver: &mut BankResolver<'_>,
) -> Result<ObjectProgram, BankError> {
    let mut program = entry.program;
    program.plans =
        entry.patch_indices.into_iter().map(|index| resolver.compile_patch(index)).collect::<Result<_, _>>()?;
    for (source, clip_indices) in program.sources.iter_mut().zip(entry.take_indices) {
        if let Asset::Audio(takes) = &mut source.asset {
            // An invalid index leaves the source with no takes, which the verifier rejects.
            let clips: Option<_> = clip_indices.into_iter().map(|index| resolver.get_clip(index)).collect();
            *takes = clips.unwrap_or_default();
        }
    }
    Ok(program)
}
