use std::assert_matches;
use std::time::Duration;

use hearken_acoustics::{Material, Radius};

use super::*;
use crate::test_support::{dry_blocks, random_library, sine, tone_sound};
use crate::{Packets, Settings};

fn create_hearing() -> Hearing {
    Hearing::new(Settings { explains: true, ..Settings::default() }, TemplateLibrary::new())
}

/// Calls every recordable method, and leaves sounds propagating.
fn apply_all_mutations(hearing: &mut Hearing) {
    hearing.finish(0.1);
    hearing.change_level(Some(Level::from_fn([20, 20], 1.0, |x, y| x == 10 && y > 3).unwrap()));
    let library = random_library(1, &["a/x", "a/y", "b"]);
    let (packets, _) = Packets::of_energies(&library.template(0).packets);
    hearing.set_library(library);
    hearing.set_ambient(Decibels(20.0));
    let removed_area = hearing.add_ambient(Shape::rectangle(Position::ZERO, Position::splat(20.0)), Decibels(70.0));
    hearing.add_ambient(Shape::rectangle(Position::ZERO, Position::splat(9.0)), Decibels(25.0));
    hearing.remove_ambient(removed_area);

    let ids =
        [[3.0, 3.0], [5.0, 15.0], [15.0, 15.0]].map(|position| hearing.add_listener(Listener::at(position.into())));
    hearing.listener(ids[0]).unwrap().age = 70.0;
    hearing.listener(ids[1]).unwrap().focus = 5.0;
    hearing.remove_listener(ids[1]);
    hearing.bodies_mut().push(Body::person(Position::new(4.5, 4.5)));

    hearing.place(EmitterId(1), Position::splat(6.0)).unwrap();
    hearing.place_for_player(EmitterId(4), Position::ONE).unwrap();
    hearing.set_height(EmitterId(1), 1.5).unwrap();
    hearing.identify(EmitterId(1), Identity { owner: Some(7), group: None });
    hearing.feed(&dry_blocks(1, &sine(500.0, 1e4, 19_200)), Frame(48_000), SampleRate::STANDARD);
    hearing.emit(0.1, Sound { is_noise: true, ..tone_sound(2, [14.0, 14.0], 50.0) }).unwrap();
    hearing.emit(0.6, Sound { packets, ..tone_sound(3, [7.0, 2.0], 85.0) }).unwrap();
    hearing.advance(0.2);
    hearing.remove_emitter(EmitterId(2));

    let level = hearing.level_mut().as_mut().unwrap();
    let door = level.add_door(Position::new(10.5, 0.0), Position::new(10.5, 4.0), Material::WOOD).unwrap();
    level.set_door(door, 0.3);
    level.build(&[Shape::rectangle(Position::new(13.0, 7.0), Position::new(17.0, 8.0))], Material::STONE).unwrap();
}

#[test]
fn replayed_journal_gives_identical_percepts() {
    let mut original = create_hearing();
    original.start_journal();
    apply_all_mutations(&mut original);
    let mut bytes = Vec::new();
    ciborium::into_writer(&original.finish_journal(), &mut bytes).unwrap();

    let mut replayed = create_hearing();
    for command in ciborium::from_reader::<Vec<HearingCommand>, _>(&bytes[..]).unwrap() {
        replayed.apply_command(command).unwrap();
    }
    assert_eq!(replayed.emitter_position(EmitterId(4)), Some(Position::ONE));
    let expected = format!("{:?}", original.finish(2.0));
    assert!(expected.contains("category: \"a/x\"") && expected.contains("owner: Some(7)"), "{expected}");
    assert_eq!(format!("{:?}", replayed.finish(2.0)), expected);
}

#[test]
fn borrow_is_recorded_once_and_before_the_next_command() {
    let mut hearing = create_hearing();
    let id = hearing.add_listener(Listener::at(Position::ZERO));
    hearing.start_journal();
    hearing.listener(id).unwrap().age = 40.0;
    hearing.listener(id).unwrap().age = 50.0;
    hearing.place(EmitterId(1), Position::NAN).unwrap_err();
    hearing.remove_listener(id);
    assert!(hearing.listener(id).is_none());
    assert_matches!(
        &hearing.finish_journal()[..],
        [HearingCommand::SetListener(_, listener), HearingCommand::RemoveListener(_)] if listener.age == 50.0
    );
    hearing.set_ambient(Decibels(10.0));
    assert!(hearing.finish_journal().is_empty());
}

#[test]
fn unrecordable_call_fails_on_replay_with_its_method_name() {
    let mut hearing = create_hearing();
    hearing.start_journal();
    hearing.add_filter(|_, salience| salience);
    hearing.set_propagation(Box::new(Radius));
    let commands = hearing.finish_journal();
    assert_eq!(commands.len(), 2);
    for (command, expected) in commands.into_iter().zip(["add_filter", "set_propagation"]) {
        assert_matches!(hearing.apply_command(command), Err(CommandError::Unrecordable { method }) if method == expected);
    }
}

#[test]
fn budget_is_ignored_while_the_journal_is_active() {
    let mut hearing = create_hearing();
    hearing.emit(0.0, Sound { is_noise: true, ..tone_sound(1, [0.0, 0.0], 60.0) }).unwrap();
    hearing.start_journal();
    hearing.set_budget(Some(Duration::ZERO));
    hearing.finish_journal();
    hearing.advance(0.3);
    assert_eq!(hearing.lateness(), 0.0);

    hearing.set_budget(Some(Duration::ZERO));
    hearing.start_journal();
    hearing.advance(0.6);
    assert_eq!(hearing.lateness(), 0.0);
}
