use std::io::{Read, Write};

use ciborium::Value;
use flate2::read::DeflateDecoder;
use flate2::write::DeflateEncoder;
use flate2::{Compression, Crc};
use hearken_script::ir::object::Asset;

use super::manifest::Manifest;
use super::*;
use crate::test_support::{TempDirectory, encode_wav_file};
use crate::{LoadError, Project};

const HEADER_LENGTH: usize = HEADER_BYTES as usize;

/// Packs a script that uses an audio file and a patch, which uses a second patch and a second audio file.
fn pack_example() -> Vec<u8> {
    let directory = TempDirectory::new();
    directory.write("private/knock.wav", encode_wav_file(&[16_384, -16_384, 8_192]));
    directory.write("private/impulse.wav", encode_wav_file(&[16_384, 0]));
    directory.write("private/Tone.gpo", "patch Tone { output audio out; out = Sine(100.0); }");
    directory.write("private/Hum.gpo", r#"patch Hum { output audio out; out = Convolve(Tone(), "impulse.wav"); }"#);
    let text = r#"soundobject Door { source knock = "knock.wav" -> Master; source hum = "Hum" -> Master; }"#;
    let mut bank = Vec::new();
    Project::new().pack([directory.write("private/door.gaf", text)], &mut bank).unwrap();
    bank
}

/// Splits a bank into its decompressed manifest and its audio data.
fn split_bank(bank: &[u8]) -> (Vec<u8>, &[u8]) {
    let compressed_length = u64::from_le_bytes(bank[12..HEADER_LENGTH].try_into().unwrap()) as usize;
    let (compressed_manifest, audio) = bank[HEADER_LENGTH..bank.len() - 4].split_at(compressed_length);
    let mut manifest = Vec::new();
    DeflateDecoder::new(compressed_manifest).read_to_end(&mut manifest).unwrap();
    (manifest, audio)
}

/// Assembles a bank with a valid checksum.
fn assemble_bank(version: u32, manifest: &[u8], audio: &[u8]) -> Vec<u8> {
    let mut encoder = DeflateEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(manifest).unwrap();
    let compressed = encoder.finish().unwrap();
    let length = compressed.len() as u64;
    let contents = [&b"HEARKENB"[..], &version.to_le_bytes(), &length.to_le_bytes(), &compressed, audio].concat();
    let mut checksum = Crc::new();
    checksum.update(&contents);
    [&contents[..], &checksum.sum().to_le_bytes()].concat()
}

fn load_invalid_bank(project: &Project, bank: &[u8]) -> BankError {
    match project.load_bank_from_bytes("a.bank", bank) {
        Err(LoadError::Bank { source, .. }) => source,
        other => panic!("expected a bank error, got {other:?}"),
    }
}

#[test]
fn bank_loads_without_its_source_files() {
    let directory = TempDirectory::new();
    let path = directory.write("a.bank", pack_example());
    let file = Project::new().load_bank_in_background(&path).unwrap().finish().unwrap();
    let script = file.script("Door").unwrap();
    assert_eq!(script.origin(), path);
    assert_eq!(script.program().plans[0].name, "Hum");
    let Asset::Audio(takes) = &script.program().sources[0].asset else { panic!("expected an audio source") };
    assert_eq!(takes[0].channels(), [vec![0.5, -0.5, 0.25]]);
}

#[test]
fn manifest_has_version_1_field_names_and_no_directories() {
    fn get_fields(value: &Value) -> (Vec<&str>, Vec<&Value>) {
        value.as_map().unwrap().iter().map(|(key, value)| (key.as_text().unwrap(), value)).unzip()
    }
    let (bytes, _) = split_bank(&pack_example());
    assert!(!String::from_utf8_lossy(&bytes).contains("private"));
    let manifest: Value = ciborium::from_reader(&bytes[..]).unwrap();
    let (names, lists) = get_fields(&manifest);
    assert_eq!(names, ["scripts", "patches", "clips"]);
    let get_entry_field_names = |index: usize| get_fields(&lists[index].as_array().unwrap()[0]).0;
    assert_eq!(get_entry_field_names(0), ["program", "is_object", "patches", "takes"]);
    assert_eq!(get_entry_field_names(1), ["name", "text", "patches", "recordings"]);
    assert_eq!(get_entry_field_names(2), ["name", "bytes", "may_stream"]);
}

#[test]
fn every_bit_flip_and_truncation_is_detected() {
    let bank = pack_example();
    let project = Project::new();
    for offset in 0..bank.len() {
        assert!(matches!(load_invalid_bank(&project, &bank[..offset]), BankError::Corrupt));
        let mut modified_bank = bank.clone();
        modified_bank[offset] ^= 1 << (offset % 8);
        let error = load_invalid_bank(&project, &modified_bank);
        if offset < MAGIC.len() {
            assert!(matches!(error, BankError::InvalidMagic));
        } else {
            assert!(matches!(error, BankError::Corrupt));
        }
    }
}

#[test]
fn invalid_contents_with_valid_checksum_give_specific_errors() {
    let bank = pack_example();
    let (manifest_bytes, audio) = split_bank(&bank);
    let project = Project::new();
    let load_parts =
        |version, manifest: &[u8], audio: &[u8]| load_invalid_bank(&project, &assemble_bank(version, manifest, audio));
    assert!(matches!(load_parts(3, &manifest_bytes, audio), BankError::UnsupportedVersion(_)));
    assert!(matches!(load_parts(1, b"not CBOR", audio), BankError::InvalidManifest));
    assert!(matches!(load_parts(1, &manifest_bytes, &audio[..audio.len() - 1]), BankError::MissingAudio { .. }));
    assert!(matches!(load_parts(1, &manifest_bytes, &vec![0; audio.len()]), BankError::Audio(_)));

    let load_modified = |modify: fn(&mut Manifest)| {
        let mut manifest = ciborium::from_reader(&manifest_bytes[..]).unwrap();
        modify(&mut manifest);
        let mut bytes = Vec::new();
        ciborium::into_writer(&manifest, &mut bytes).unwrap();
        load_parts(1, &bytes, audio)
    };
    let error = load_modified(|manifest| manifest.scripts[0].patch_indices[0] = 7);
    assert!(matches!(error, BankError::MissingPatch { patch_index: 7, patch_count: 2 }));
    let error = load_modified(|manifest| manifest.scripts[0].take_indices[0][0] = 7);
    assert!(matches!(error, BankError::InvalidProgram(_)));
    let error = load_modified(|manifest| manifest.patches[1].text.push('('));
    assert!(matches!(error, BankError::PatchSyntax { patch_name } if patch_name == "Tone.gpo"));
    let error = load_modified(|manifest| manifest.patches[0].clip_references.clear());
    assert!(matches!(error, BankError::PatchCompilation(_)));
}

#[test]
fn pack_rejects_duplicate_object_names_before_writing() {
    let mut project = Project::new();
    project.embed("a.gaf", "soundobject Door {}").embed("b.gaf", "soundobject Door {}");
    let mut bank = Vec::new();
    let error = project.pack(["a.gaf", "b.gaf"], &mut bank).unwrap_err();
    assert!(matches!(error, LoadError::DuplicateObject { .. }));
    assert_eq!(error.to_string(), "a.gaf and b.gaf both have a sound object `Door`");
    assert!(bank.is_empty());
}
