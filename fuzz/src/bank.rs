//! The target for banks.
//!
//! The input is an uncompressed manifest. It replaces the manifest of a real bank, with a valid length and checksum, so
//! that mutations reach the verifier instead of failing the CRC.

use std::io::Read;
use std::sync::LazyLock;

use flate2::read::{DeflateDecoder, DeflateEncoder};
use flate2::{Compression, Crc};

use crate::playback::{create_project, render_file};

const FIXTURE_PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures/version-1.bank");

/// The sections of a bank, without the manifest's length and the final CRC-32.
struct BankSections {
    magic_and_version: [u8; 12],
    compressed_manifest: Vec<u8>,
    audio: Vec<u8>,
}

static FIXTURE: LazyLock<BankSections> = LazyLock::new(|| {
    let bytes = std::fs::read(FIXTURE_PATH).unwrap();
    let (magic_and_version, remainder) = bytes.split_first_chunk().unwrap();
    let (manifest_length, remainder) = remainder.split_first_chunk().unwrap();
    let (body, _checksum) = remainder.split_last_chunk::<4>().unwrap();
    let (manifest, audio) = body.split_at(u64::from_le_bytes(*manifest_length) as usize);
    BankSections { magic_and_version: *magic_and_version, compressed_manifest: manifest.into(), audio: audio.into() }
});

/// Returns the manifest of the fixture, which is a valid input of [`fuzz_bank`].
pub fn read_fixture_manifest() -> Vec<u8> {
    let mut manifest = Vec::new();
    DeflateDecoder::new(&FIXTURE.compressed_manifest[..]).read_to_end(&mut manifest).unwrap();
    manifest
}

/// Loads and renders a bank that has `manifest` and the fixture's audio.
pub fn fuzz_bank(manifest: &[u8]) -> bool {
    let mut compressed_manifest = Vec::new();
    DeflateEncoder::new(manifest, Compression::none()).read_to_end(&mut compressed_manifest).unwrap();
    let manifest_length = (compressed_manifest.len() as u64).to_le_bytes();
    let mut bank = [&FIXTURE.magic_and_version[..], &manifest_length, &compressed_manifest, &FIXTURE.audio].concat();
    let mut checksum = Crc::new();
    checksum.update(&bank);
    bank.extend(checksum.sum().to_le_bytes());
    render_file(create_project().load_bank_from_bytes("input.bank", &bank))
}
