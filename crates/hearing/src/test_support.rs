//! Signals and fixtures for the unit tests.

use hearken_core::bands::Bands;
use hearken_core::decibels::Decibels;
use hearken_core::rng::Chance;
use hearken_core::time::{BLOCK_FRAMES, Frame};
use hearken_core::types::{DryBlock, EmitterId};
use proptest::test_runner::{Config, RngSeed};

use crate::{Packets, Sound, TemplateLibrary};

pub fn property_config() -> Config {
    Config { cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Returns a sine at a sample rate of 48 kHz.
pub fn sine(frequency_hz: f64, amplitude: f64, sample_count: usize) -> Vec<f32> {
    let radians_per_sample = std::f64::consts::TAU * frequency_hz / 48_000.0;
    (0..sample_count).map(|index| (amplitude * (radians_per_sample * index as f64).sin()) as f32).collect()
}

/// Splits `samples` into consecutive blocks, with an onset at frame 0.
pub fn dry_blocks(emitter: u64, samples: &[f32]) -> Vec<DryBlock> {
    let build_block = |(index, pressure): (usize, &[f32; BLOCK_FRAMES])| DryBlock {
        emitter: EmitterId(emitter),
        frame: Frame((index * BLOCK_FRAMES) as u64),
        onset: (index == 0).then_some(0),
        tag: None,
        pressure: *pressure,
    };
    samples.as_chunks().0.iter().enumerate().map(build_block).collect()
}

/// Returns the description of a 1 kHz tone of 200 ms.
pub fn tone_sound(emitter: u64, position: [f64; 2], level_db: f64) -> Sound {
    Sound::new(EmitterId(emitter), position.into(), Packets::of_tone(1000.0, 0.2), Decibels(level_db))
}

/// Returns packets whose band energies are independent and uniform over 48 dB.
pub fn random_packets(rng: &mut Chance, packet_count: usize) -> Vec<Bands> {
    (0..packet_count).map(|_| Bands(std::array::from_fn(|_| (rng.fraction() as f32 * -16.0).exp2()))).collect()
}

pub fn random_sound(rng: &mut Chance, packet_count: usize) -> Packets {
    Packets::of_energies(&random_packets(rng, packet_count)).0
}

/// Returns a library with one random take of 200 ms for each element of `paths`.
pub fn random_library(seed: u64, paths: &[&str]) -> TemplateLibrary {
    let mut rng = Chance::new(seed);
    let mut library = TemplateLibrary::new();
    for path in paths {
        library.add(path, &random_sound(&mut rng, 10), None);
    }
    library
}
