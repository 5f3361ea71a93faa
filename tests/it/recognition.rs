//! Recognition of sounds against a sound library.

use hearken::acoustics::{Insulation, Material, Shape};
use hearken::{Decibels, EmitterId, Hearing, Level, Listener, Packets, Phase, Position, Sound, SoundLibrary};

use crate::support::hearing_fixture::{
    HearingFixture, analyze_known_sound, create_known_sound, synthesize_known_sounds, synthesize_samples,
};

/// Describes 24 kHz `samples` at 80 dB, 1 m in front of the listener.
fn create_nearby_sound(samples: &[f32]) -> Sound {
    Sound::new(EmitterId(1), Position::X, Packets::of_samples(samples, 24_000), Decibels(80.0))
}

/// Plays each of the nine known sounds, asserts that no recognized category is wrong, and returns the sum of the
/// categories' depths. The sum is 18 if each sound is recognized exactly.
fn sum_category_depths(configure: impl Fn(&mut Hearing)) -> usize {
    let mut depth_sum = 0;
    for (path, _) in synthesize_known_sounds() {
        let listener = Listener { threshold: 20.0, ..Listener::at(Position::new(28.0, 3.0)) };
        let mut fixture = HearingFixture::with_listener(listener, 1);
        configure(&mut fixture.hearing);
        let percept = fixture.hear_sound(create_known_sound(1, [3.0, 3.0], 85.0, path)).unwrap();
        assert!(path.starts_with(&*percept.category), "{path} is recognized as {}", percept.category);
        depth_sum += percept.category.split_terminator('/').count();
    }
    depth_sum
}

/// Creates a room with hard walls, and a partition that blocks the line of sight.
fn create_reverberant_room() -> Level {
    let corners = [[15.5, 15.0], [15.5, 0.5], [0.5, 0.5], [0.5, 21.5], [31.5, 21.5], [31.5, 0.5], [15.5, 0.5]];
    let material = Material::new(Insulation::Solid(2300.0), [0.08; 2]);
    let mut level = Level::from_fn([32, 22], 1.0, |_, _| false).unwrap();
    level.build(&[Shape::Line(corners.map(Position::from).into())], material).unwrap();
    level
}

#[test]
fn noise_and_reverberation_make_categories_broader_but_not_wrong() {
    assert_eq!(sum_category_depths(|_| {}), 18);
    let noisy = sum_category_depths(|hearing| hearing.set_ambient(Decibels(68.0)));
    assert!((6..18).contains(&noisy), "{noisy}");
    let reverberant = sum_category_depths(|hearing| *hearing.level_mut() = Some(create_reverberant_room()));
    assert!((9..18).contains(&reverberant), "{reverberant}");
}

#[test]
fn later_percepts_refine_the_first_category() {
    // All calls are identical for their first 240 ms.
    let synthesize_call = |end_frequency: f64| {
        synthesize_samples(0.9, 0.05, |time| [if time < 0.24 { 700.0 } else { end_frequency }, 1.0])
    };
    let mut library = SoundLibrary::new();
    library.add("call/up", &Packets::of_samples(&synthesize_call(1400.0), 24_000), None);
    library.add("call/down", &Packets::of_samples(&synthesize_call(350.0), 24_000), None);
    library.add("knock", &analyze_known_sound("knock/low"), None);
    let mut fixture = HearingFixture::new();
    fixture.hearing = Hearing::new(Default::default(), library);
    fixture.listener_id = fixture.hearing.add_listener(Listener::at(Position::ZERO));

    let final_percept = fixture.hear_sound(create_nearby_sound(&synthesize_call(350.0))).unwrap();
    let sequence: Vec<_> = fixture.percepts.iter().map(|percept| (percept.phase, &*percept.category)).collect();
    assert_eq!(sequence, [(Phase::Noticed, "call"), (Phase::Revised, "call/down"), (Phase::Ended, "call/down")]);
    assert!(fixture.percepts[1].time < 0.6);
    assert!(final_percept.is("call"));
    assert!(!final_percept.is("cal"));
    assert!(final_percept.likeness > 0.9);
    assert_eq!(&*final_percept.candidates[0], "call/down");
    assert_eq!(final_percept.candidates.len(), 3);
}

#[test]
fn simultaneous_sounds_are_both_recognized_by_subtracting_the_louder() {
    for (loud_path, quiet_path) in
        [("call/rising", "alarm/slow"), ("alarm/quick", "knock/long"), ("alarm/steady", "call/falling")]
    {
        let create_loud_sound = || create_known_sound(1, [3.0, 0.0], 80.0, loud_path);
        let mut fixture = HearingFixture::new();
        fixture.emit_sound(0.0, create_loud_sound());
        fixture.emit_sound(0.0, create_known_sound(2, [0.0, 3.0], 72.0, quiet_path));
        let mut percepts = fixture.advance_time(2.0).get_percepts(Phase::Ended);
        percepts.sort_by_key(|percept| percept.emitter);
        let loud = percepts[0];
        let quiet = percepts[1];
        assert_eq!([&*loud.candidates[0], &*quiet.candidates[0]], [loud_path, quiet_path]);
        let (quiet_category, _) = quiet_path.split_once('/').unwrap();
        assert!(quiet.is(quiet_category), "{quiet_path} masked by {loud_path} is recognized as {:?}", quiet.category);
        assert!(loud.likeness < HearingFixture::new().hear_sound(create_loud_sound()).unwrap().likeness);
    }
}

#[test]
fn unknown_sound_is_unfamiliar_and_faint_known_sound_is_not() {
    let warble = synthesize_samples(0.9, 0.0, |time| [if (time * 5.0).fract() < 0.5 { 400.0 } else { 5000.0 }, time]);
    let percept = HearingFixture::new().hear_sound(create_nearby_sound(&warble)).unwrap();
    assert!(percept.is_unfamiliar && percept.category.is_empty() && percept.likeness < 0.5, "{percept:?}");

    let mut fixture = HearingFixture::new();
    fixture.hearing.set_ambient(Decibels(50.0));
    assert!(!fixture.hear_sound(create_known_sound(1, [1.0, 0.0], 48.0, "call/level")).unwrap().is_unfamiliar);
}

#[test]
fn long_sound_is_recognized_again_as_it_changes() {
    let call_then_alarm = synthesize_samples(4.0, 0.05, |time| {
        if time < 2.0 { [1050.0, 1.0] } else { [3000.0, f64::from((time * 4.0).fract() < 0.5)] }
    });
    let mut fixture = HearingFixture::new();
    let percepts = &fixture.emit_sound(0.0, create_nearby_sound(&call_then_alarm)).advance_time(5.0).percepts;
    let summary: Vec<_> = percepts.iter().map(|percept| (percept.time, &percept.category, percept.likeness)).collect();
    assert!(percepts[0].is("call") && percepts.last().unwrap().is("alarm"), "{summary:?}");
}
