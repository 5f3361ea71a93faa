//! Banks: round trips, validation and the stored format.

use std::io::Read;
use std::path::Path;

use ciborium::Value as Cbor;
use flate2::read::{DeflateDecoder, DeflateEncoder};
use hearken::{BankError, Chance, Compiled, Engine, EngineSettings, Limits, LoadError, LookupError, Project};

use crate::support::measure::{generate_sine, measure_cents_error, measure_peak};
use crate::support::temp_dir::TempProject;
use crate::support::{EngineFixture, create_project, get_live_bytes, get_repository_path, list_files};

const SCRIPT: &str = r#"bus Sfx { filter room = "Reverb"; }
soundobject Band {
    source short = "take_*.wav" -> Sfx;
    source long = "long.wav" -> Master;
    source drone = "drone.gpo" -> Sfx;
    event Init() { long.Trigger(); while (true) { short.Trigger(); next = 100::ms; } }
}"#;

/// A bank starts with an 8-byte magic number and a 32-bit version, which the manifest's 64-bit length follows.
const MANIFEST_LENGTH_OFFSET: usize = 12;
const MANIFEST_OFFSET: usize = 20;
/// A bank ends with the CRC-32 of all preceding bytes.
const CHECKSUM_LENGTH: usize = 4;

/// Writes [`SCRIPT`] and its assets to `src/`.
fn create_source_directory() -> TempProject {
    let directory = TempProject::new();
    directory.write_file("src/band.gaf", SCRIPT);
    directory.write_file("src/drone.gpo", "patch Drone { output audio out; out = Sine(70.0) * 0.1; }");
    directory.write_wav("src/take_1.wav", 8000, &generate_sine(300.0, 0.1, 8000));
    directory.write_wav("src/take_2.wav", 44_100, &generate_sine(500.0, 0.1, 44_100));
    directory.write_wav("src/long.wav", 48_000, &generate_sine(900.0, 40.0, 48_000));
    directory
}

fn pack_bank(project: &mut Project, path: impl AsRef<Path>) -> Vec<u8> {
    let mut bytes = Vec::new();
    project.pack([path], &mut bytes).unwrap();
    bytes
}

/// Returns the first second of audio, and the reports as text. The directory is removed from the paths in faults,
/// since a bank stores only file names.
fn render_output(compiled: &Compiled) -> (Vec<f32>, String) {
    let mut fixture = EngineFixture::from_compiled(compiled, EngineSettings::default());
    let audio = fixture.render_left(1.0);
    let script_directory = get_repository_path("tests/scripts/");
    (audio, format!("{:?}", fixture.reports).replace(script_directory.to_str().unwrap(), ""))
}

#[test]
fn bank_matches_its_sources_with_every_load_method() {
    let directory = create_source_directory();
    let expected = render_output(&Project::new().compile(directory.get_path("src/band.gaf")).unwrap());
    directory.run_hearken("render src/band.gaf --duration 1s -o a.wav").assert_success();
    directory.run_hearken("pack src/band.gaf -o src/long.wav").assert_failure("must end in .bank");
    directory.run_hearken("pack src/band.gaf -o band.bank").assert_success();
    std::fs::remove_dir_all(directory.get_path("src")).unwrap();
    directory.run_hearken("render band.bank --duration 1s -o b.wav").assert_success();
    assert!(measure_peak(&expected.0) > 0.1);
    assert!(directory.read_file("a.wav") == directory.read_file("b.wav"));
    assert!(directory.run_hearken("inspect band.bank").assert_success().stdout.contains("Band"));

    let mut project = Project::new();
    let from_file = project.load_bank(directory.get_path("band.bank"));
    let from_bytes = project.load_bank_from_bytes("band", &directory.read_file("band.bank"));
    let in_background = project.load_bank_in_background(directory.get_path("band.bank")).unwrap().finish();
    for bank in [from_file, from_bytes, in_background] {
        assert!(render_output(&bank.unwrap()) == expected);
    }
}

#[test]
fn every_script_gives_the_same_output_from_a_bank() {
    for path in list_files("tests/scripts", "gaf").into_iter().chain(list_files("scripts", "gaf")) {
        let mut project = Project::new();
        let bytes = pack_bank(&mut project, &path);
        let bank = project.load_bank_from_bytes("a.bank", &bytes).unwrap_or_else(|error| panic!("{path:?}: {error}"));
        assert!(render_output(&bank) == render_output(&project.compile(&path).unwrap()), "{path:?}");
    }
}

#[test]
fn dropping_a_bank_frees_its_memory() {
    let directory = create_source_directory();
    let project = Project::new();
    let bytes = pack_bank(&mut Project::new(), directory.get_path("src/band.gaf"));
    // The first load excludes one-time allocations from the measurement.
    drop(project.load_bank_from_bytes("a.bank", &bytes).unwrap());
    let initial_bytes = get_live_bytes();
    let bank = project.load_bank_from_bytes("a.bank", &bytes).unwrap();
    assert!(get_live_bytes() - initial_bytes > 1 << 20);
    drop(bank);
    assert!(get_live_bytes() - initial_bytes < 4096);
}

#[test]
fn corruption_later_version_and_missing_member_are_rejected_by_name() {
    let mut project = create_project(&[("a.gaf", "soundobject Car { shared float revs = 0.0; event Go() {} }")]);
    let bytes = pack_bank(&mut project, "a.gaf");
    let load_invalid_bank = |bytes: &[u8]| {
        let error = project.load_bank_from_bytes("cars.bank", bytes).unwrap_err();
        assert!(matches!(error, LoadError::Bank { .. }) && error.to_string().contains("cars.bank"), "{error}");
        error
    };
    for index in 0..bytes.len() {
        let mut flipped = bytes.clone();
        flipped[index] ^= 4;
        load_invalid_bank(&flipped);
        load_invalid_bank(&bytes[..index]);
    }

    let error =
        load_invalid_bank(&append_checksum([b"HEARKENB\x05", &bytes[9..bytes.len() - CHECKSUM_LENGTH]].concat()));
    assert!(matches!(error, LoadError::Bank { source: BankError::UnsupportedVersion(_), .. }), "{error}");
    assert!(error.to_string().contains("version 5"), "{error}");

    let bank = project.load_bank_from_bytes("cars.bank", &bytes).unwrap();
    assert!(bank.bound("Car", &["shared float revs"]).is_ok());
    let error = bank.bound("Car", &["shared float rpm"]).unwrap_err();
    assert!(matches!(error, LookupError::MemberNotFound { .. }), "{error}");
    assert!(error.to_string().contains("cars.bank lacks `shared float rpm`"), "{error}");
}

fn collect_integers<'a>(value: &'a mut Cbor, integers: &mut Vec<&'a mut Cbor>) {
    match value {
        Cbor::Integer(_) => integers.push(value),
        Cbor::Array(items) => {
            for item in items {
                collect_integers(item, integers);
            }
        }
        Cbor::Map(entries) => {
            for (_, item) in entries {
                collect_integers(item, integers);
            }
        }
        _ => {}
    }
}

/// Returns `bank` with one random integer of its manifest replaced, and with a valid checksum.
fn mutate_bank(bank: &[u8], rng: &mut Chance) -> Vec<u8> {
    let manifest_length = u64::from_le_bytes(bank[MANIFEST_LENGTH_OFFSET..MANIFEST_OFFSET].try_into().unwrap());
    let manifest_end = MANIFEST_OFFSET + manifest_length as usize;
    let mut manifest: Cbor = ciborium::from_reader(DeflateDecoder::new(&bank[MANIFEST_OFFSET..manifest_end])).unwrap();

    let mut integers = Vec::new();
    collect_integers(&mut manifest, &mut integers);
    let mut draw_index = |count: usize| (rng.fraction() * count as f64) as usize;
    let index = draw_index(integers.len());
    let replacements = [draw_index(4), draw_index(40), 255, 65_535, 1 << 31];
    *integers[index] = Cbor::from(replacements[draw_index(replacements.len())] as u64);

    let mut encoded = Vec::new();
    ciborium::into_writer(&manifest, &mut encoded).unwrap();
    let mut compressed = Vec::new();
    DeflateEncoder::new(&encoded[..], flate2::Compression::fast()).read_to_end(&mut compressed).unwrap();
    let header = &bank[..MANIFEST_LENGTH_OFFSET];
    let audio = &bank[manifest_end..bank.len() - CHECKSUM_LENGTH];
    append_checksum([header, &(compressed.len() as u64).to_le_bytes(), &compressed, audio].concat())
}

fn append_checksum(mut bytes: Vec<u8>) -> Vec<u8> {
    let mut crc = flate2::Crc::new();
    crc.update(&bytes);
    bytes.extend(crc.sum().to_le_bytes());
    bytes
}

#[test]
fn mutated_bytecode_is_rejected_or_runs_without_panic() {
    let mut rng = Chance::new(1);
    let mut rejected_count = 0;
    let mut accepted_count = 0;
    let settings = EngineSettings { limits: Limits { budget: 20_000, threads: 64, depth: 32 }, ..Default::default() };
    for path in list_files("tests/scripts", "gaf") {
        let mut project = Project::new();
        let bank = pack_bank(&mut project, &path);
        for _ in 0..40 {
            let Ok(compiled) = project.load_bank_from_bytes("a.bank", &mutate_bank(&bank, &mut rng)) else {
                rejected_count += 1;
                continue;
            };
            accepted_count += 1;
            let (mut engine, mut renderer) = Engine::new(settings);
            let _objects: Vec<_> = compiled.scripts.iter().map(|script| engine.create(script)).collect();
            for _ in 0..3 {
                engine.update();
                renderer.render(&mut [[0.0; 2]; 2400]);
            }
        }
    }
    assert!(rejected_count > 100 && accepted_count > 100, "{rejected_count} rejected, {accepted_count} accepted");
}

/// The fixture was packed from a script that prints 6 × 7 and plays a 440 Hz audio file through a patch.
#[test]
fn version_1_bank_plays() {
    let bank = Project::new().load_bank(get_repository_path("tests/fixtures/version-1.bank")).unwrap();
    let mut fixture = EngineFixture::from_compiled(&bank, EngineSettings::default());
    assert!(measure_cents_error(&fixture.render_left(0.25), 440.0).abs() < 5.0);
    assert_eq!(fixture.get_prints(), ["42"]);
}
