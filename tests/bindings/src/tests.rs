use std::error::Error;

use hearken::{EmitterId, Hearken, Options, Output, Position};

use self::sounds::{MixBus, MixSnapshot, Type};

/// A private module, as in a game's binary, so that unused generated items would be reported as dead code.
mod sounds {
    include!(concat!(env!("OUT_DIR"), "/sounds.rs"));
}

fn create_game() -> std::io::Result<Hearken> {
    Hearken::new(Options { output: Output::Nowhere, ..Options::default() })
}

#[test]
fn bindings_control_an_object_from_any_thread_and_decode_its_events() -> Result<(), Box<dyn Error>> {
    let mut game = create_game()?;
    let compiled = game.load("door.gaf")?;
    game.engine().set_volume(&MixBus::Sfx, 0.5)?;
    game.engine().blend_snapshot(&MixSnapshot::Quiet, 1.0, 0.0)?;
    let door = sounds::Option::create(game.engine(), &compiled)?;
    let handle = door.clone();
    let thread = std::thread::spawn(move || {
        handle.set_distance(50.0);
        handle.set_type(Type::Match);
        handle.create_();
    });
    thread.join().unwrap();
    sounds::Option::play_at(&mut game, &compiled, [1.0, 2.0])?.loop_(1);

    let mut events = Vec::new();
    for _ in 0..3 {
        let update = game.update(0.1);
        assert!(update.troubles.is_empty(), "{:?}", update.troubles);
        events.extend(update.reports.iter().filter_map(|report| door.event_in(report)));
    }
    assert_eq!(format!("{events:?}"), "[Moved { self_: 10.0, ref_: Match }]");
    Ok(())
}

#[test]
fn binding_converts_to_its_emitter_id_and_can_be_placed() -> Result<(), Box<dyn Error>> {
    let mut game = create_game()?;
    let compiled = game.load("door.gaf")?;
    let other = sounds::Option::create(game.engine(), &compiled)?;
    let door = sounds::Option::create(game.engine(), &compiled)?;
    game.place(&door, [3.0, 4.0]);
    door.loop_(1);

    let reports = (0..3).flat_map(|_| game.update(0.1).reports);
    assert_eq!(reports.map(|report| report.object).collect::<Vec<_>>(), [EmitterId::from(&door)]);
    assert_eq!(game.hearing().emitter_position(EmitterId::from(&door)), Some(Position::new(3.0, 4.0)));
    assert_eq!(game.hearing().emitter_position(EmitterId::from(&other)), None);
    Ok(())
}

#[test]
fn script_error_fails_the_build_with_its_location_and_source_line() {
    let message = include_str!(concat!(env!("OUT_DIR"), "/typo_error.txt"));
    assert!(message.contains("door.gaf:10:"), "{message}");
    assert!(message.contains("event Loop(integer fn) { Prnit(fn); }"), "{message}");
}
