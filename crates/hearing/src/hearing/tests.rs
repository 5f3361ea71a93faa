use hearken_acoustics::Radius;
use hearken_core::percepts::{Phase, Verdict};

use super::*;
use crate::Packets;
use crate::test_support::{random_library, tone_sound};

/// Returns a free field with only spherical spreading, and one listener at the origin.
fn create_free_field(library: TemplateLibrary) -> Hearing {
    let mut hearing = Hearing::new(Settings { ambient: Decibels(0.0), explains: true, ..Settings::default() }, library);
    hearing.set_propagation(Box::new(Radius));
    hearing.add_listener(Listener::at(Position::ZERO));
    hearing
}

fn collect_percepts(events: Vec<News>) -> Vec<Percept> {
    events
        .into_iter()
        .filter_map(|event| if let News::Percept(percept) = event { Some(percept) } else { None })
        .collect()
}

#[test]
fn percept_has_the_delay_level_and_location_of_a_free_field() {
    let mut hearing = create_free_field(TemplateLibrary::new());
    hearing.emit(0.0, tone_sound(1, [34.3, 0.0], 90.0)).unwrap();
    let percepts = collect_percepts(hearing.finish(2.0));
    assert_eq!(percepts.iter().map(|percept| percept.phase).collect::<Vec<_>>(), [Phase::Noticed, Phase::Ended]);
    let percept = &percepts[0];
    // 100 ms of propagation and 160 ms of reaction time.
    assert!((percept.time - 0.26).abs() < 1e-9, "{percept:?}");
    assert!((percept.level.0 - (90.0 - 20.0 * 34.3_f64.log10())).abs() < 0.01, "{percept:?}");
    assert!((percept.distance - 34.3).abs() < 0.05 && percept.azimuth.0.abs() < 4.0, "{percept:?}");
}

#[test]
fn arrival_names_the_masker() {
    let mut hearing = create_free_field(TemplateLibrary::new());
    hearing.emit(0.0, Sound { is_noise: true, ..tone_sound(1, [2.0, 0.0], 80.0) }).unwrap();
    hearing.emit(0.1, tone_sound(2, [0.0, 2.0], 60.0)).unwrap();
    let verdicts: Vec<_> = hearing
        .finish(1.0)
        .into_iter()
        .filter_map(|event| if let News::Arrival(arrival) = event { Some(arrival.verdict) } else { None })
        .collect();
    assert_eq!(verdicts, [Verdict::Masked(Some(EmitterId(1)))]);
}

#[test]
fn template_is_recognized_and_another_sound_is_unfamiliar() {
    let library = random_library(1, &["a/x", "a/y", "b/z"]);
    for (source_library, expected) in [(library.clone(), ("a/y", false)), (random_library(2, &["c", "d"]), ("", true))]
    {
        let mut hearing = create_free_field(library.clone());
        let (packets, _) = Packets::of_energies(&source_library.template(1).packets);
        hearing.emit(0.0, Sound { packets, ..tone_sound(1, [5.0, 0.0], 80.0) }).unwrap();
        let percept = collect_percepts(hearing.finish(1.0)).pop().unwrap();
        assert_eq!((&*percept.category, percept.is_unfamiliar), expected);
    }
}

#[test]
fn field_follows_the_inverse_square_law() {
    let mut hearing = create_free_field(TemplateLibrary::new());
    hearing.emit(0.0, Sound { is_noise: true, ..tone_sound(1, [0.0, 0.0], 80.0) }).unwrap();
    hearing.advance(0.5);
    let field = hearing.field(&[Position::new(10.0, 0.0)])[0];
    assert!((field.level.0 - 60.0).abs() < 0.01, "{field:?}");
    assert!(field.gradient.abs_diff_eq(Position::new(-2.0 / std::f64::consts::LN_10, 0.0), 1e-3), "{field:?}");
}

#[test]
fn budget_delays_events_without_changing_them() {
    let [(no_delay, expected), (delay, actual)] = [None, Some(Duration::ZERO)].map(|budget| {
        let mut hearing = create_free_field(TemplateLibrary::new());
        hearing.set_budget(budget);
        for emitter in 1..=3 {
            hearing.emit(0.0, tone_sound(emitter, [emitter as f64, 1.0], 70.0)).unwrap();
        }
        let mut events: Vec<_> = (1..=6).flat_map(|update| hearing.advance(f64::from(update) / 10.0)).collect();
        let delay = hearing.lateness();
        events.extend(hearing.finish(2.0));
        (delay, format!("{events:?}"))
    });
    assert!(no_delay == 0.0 && delay > 0.0 && delay <= 0.5, "{delay}");
    assert_eq!(actual, expected);
}

#[test]
fn player_only_position_is_stored_and_does_not_move_sounds() {
    let emitter = EmitterId(1);
    let mut hearing = create_free_field(TemplateLibrary::new());
    assert_eq!(hearing.emitter_position(emitter), None);
    hearing.place_for_player(emitter, Position::splat(50.0)).unwrap();
    assert_eq!(hearing.emitter_position(emitter), Some(Position::splat(50.0)));
    hearing.emit(0.0, tone_sound(1, [4.0, 0.0], 80.0)).unwrap();
    assert!((collect_percepts(hearing.finish(1.0))[0].distance - 4.0).abs() < 0.01);

    hearing.place(emitter, Position::ONE).unwrap();
    hearing.set_height(emitter, 2.0).unwrap();
    assert_eq!((hearing.emitter_position(emitter), hearing.emitter_height(emitter)), (Some(Position::ONE), 2.0));
    hearing.remove_emitter(emitter);
    assert_eq!((hearing.emitter_position(emitter), hearing.emitter_height(emitter)), (None, 0.0));
}

#[test]
fn level_change_ends_each_noticed_sound_once() {
    let mut hearing = create_free_field(TemplateLibrary::new());
    hearing.emit(0.0, Sound { packets: Packets::of_tone(1000.0, 5.0), ..tone_sound(1, [5.0, 0.0], 70.0) }).unwrap();
    // This sound has arrived at the change, but its reaction time has not passed.
    hearing.emit(0.4, Sound { packets: Packets::of_tone(4000.0, 5.0), ..tone_sound(2, [0.0, 5.0], 70.0) }).unwrap();
    let to_phases = |events| -> Vec<_> {
        collect_percepts(events).iter().map(|percept| (percept.emitter.0, percept.phase)).collect()
    };
    assert_eq!(to_phases(hearing.advance(0.5)), [(1, Phase::Noticed)]);
    hearing.change_level(None);
    assert_eq!(to_phases(hearing.advance(0.52)), [(1, Phase::Ended)]);
    assert_eq!(to_phases(hearing.finish(6.0)), []);
}

#[test]
fn percepts_do_not_depend_on_the_threshold_of_another_listener() {
    let measure_saliences = |other_position: Option<Position>| -> Vec<f64> {
        let mut hearing = create_free_field(TemplateLibrary::new());
        if let Some(position) = other_position {
            hearing.add_listener(Listener { threshold: 0.0, ..Listener::at(position) });
        }
        for emitter in 1..=20 {
            hearing.emit(0.0, Sound { is_noise: true, ..tone_sound(emitter, [10.0, 0.0], 43.0) }).unwrap();
        }
        hearing.emit(0.2, tone_sound(21, [2.0, 0.0], 46.0)).unwrap();
        let percepts = collect_percepts(hearing.finish(1.0));
        percepts.iter().filter(|percept| percept.listener == ListenerId(0)).map(|percept| percept.salience).collect()
    };
    let expected = measure_saliences(None);
    assert!(!expected.is_empty());
    for position in [Position::splat(5000.0), Position::new(0.0, 3.0)] {
        assert_eq!(measure_saliences(Some(position)), expected);
    }
}
