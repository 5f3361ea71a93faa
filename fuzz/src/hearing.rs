//! The targets for levels and sound libraries.

use hearken::acoustics::{Paths, Propagation, Zones};
use hearken::{Bands, Decibels, EmitterId, Hearing, Level, Listener, News, Packets, Position, Sound, SoundLibrary};

const CELL_METRES: f64 = 0.5;

/// Parses a level, traces a sound through it, and asserts that the results are finite.
pub fn fuzz_level(text: &str) -> bool {
    let Ok(level) = Level::parse("input.txt", text, CELL_METRES) else { return false };
    let size = Position::from(level.size().map(|cell_count| cell_count as f64)) * CELL_METRES;
    // A grid of 6 by 5 receivers. Its first row and its outer columns lie on the level's boundary.
    let get_receiver = |index: u32| size * Position::new(f64::from(index % 6) / 5.0, f64::from(index / 6) / 4.3);
    let receivers: Vec<Position> = (0..30).map(get_receiver).collect();
    let models: [&mut dyn Propagation; 2] = [&mut Paths::default(), &mut Zones::default()];
    for model in models {
        for (_, result) in model.trace((&level).into(), size * 0.4, 100.0, &receivers) {
            assert!(result.total.0.iter().all(|gain| gain.is_finite() && *gain >= 0.0), "{result:?}");
            assert!(result.delay.is_finite(), "{result:?}");
        }
    }
    true
}

/// Parses a sound library, and asserts that it survives a round trip and that recognition gives finite results.
pub fn fuzz_sounds(text: &str) -> bool {
    let Ok(library) = SoundLibrary::from_text(text) else { return false };
    let reparsed_library = SoundLibrary::from_text(&library.to_text()).unwrap();
    assert!(reparsed_library.paths().eq(library.paths()));

    let mut hearing = Hearing::new(Default::default(), library);
    hearing.add_listener(Listener::at(Position::X));
    let (packets, _) = Packets::of_energies(&[1.0, 0.5, 0.1].map(Bands::even));
    hearing.emit(0.0, Sound::new(EmitterId(1), Position::ZERO, packets, Decibels(80.0))).unwrap();
    for news in hearing.finish(0.5) {
        if let News::Percept(percept) = news {
            assert!(percept.likeness.is_finite() && percept.distance.is_finite(), "{percept:?}");
        }
    }
    true
}
