//! Percepts of the audio that scripts render.

use std::assert_matches;

use hearken::{Engine, Hearing, Level, LibraryError, Listener, News, Packets, Percept, Position, SoundLibrary, World};

use crate::support::measure::{assert_near, generate_sine};
use crate::support::temp_dir::TempProject;
use crate::support::{assert_no_allocation, create_project};

/// Plays `patch` as the source `s` at (5, 5), with a level of 90 dB and then the script statements `init_body`. Returns
/// the final percepts of one listener who faces along +x.
fn collect_final_percepts(
    patch: &str,
    init_body: &str,
    level: Option<Level>,
    listener_position: Position,
) -> Vec<Percept> {
    let source = format!(
        "soundobject {{ source s = \"{patch}\" -> Master; event Init() {{ s.SetLevel(90::dB); {init_body} }} }}"
    );
    let compiled = create_project(&[]).embed("a.gaf", &source).compile("a.gaf").unwrap();
    let (engine, mut renderer) = Engine::new(Default::default());
    let mut world = World::new(engine, Hearing::new(Default::default(), SoundLibrary::built_in()));
    world.set_level(level);
    world.hearing().add_listener(Listener::at(listener_position));
    let object = world.engine().create(&compiled.scripts[0]).unwrap();
    world.place(&object, Position::splat(5.0)).unwrap();
    let mut events = Vec::new();
    for _ in 0..90 {
        events.extend(world.update().news);
        assert_no_allocation(|| renderer.render(&mut [[0.0; 2]; 800]));
    }
    events.extend(world.hearing().finish(1.5));
    let final_percepts = events.into_iter().filter_map(|event| match event {
        News::Percept(percept) if percept.is_final() => Some(percept),
        _ => None,
    });
    final_percepts.collect()
}

#[test]
fn recognition_uses_the_audio_and_ignores_the_tag() {
    for (patch, call, expected_category) in [
        ("Glass", "Trigger()", "impact/glass"),
        ("Footstep", "Trigger()", "footstep"),
        ("Takim", "NoteOn(38)", "music/drum"),
        ("StringSynth", "NoteOn(52)", "music/string"),
    ] {
        let init_body = format!("s.SetTag(\"decoy\"); s.{call};");
        let percept = &collect_final_percepts(patch, &init_body, None, Position::new(5.0, 15.0))[0];
        assert!(percept.category.starts_with(expected_category), "{patch} is recognized as {:?}", percept.category);
        assert_eq!(percept.tag.as_deref(), Some("decoy"));
        assert_near(percept.azimuth.0, -90.0, 10.0);
    }
}

#[test]
fn percept_level_depends_on_amplitude_and_distance_but_not_on_mix_gain() {
    let measure_level = |init_body| {
        let percepts = collect_final_percepts("sine", init_body, None, Position::new(15.0, 5.0));
        percepts.first().map(|percept| percept.level.0)
    };
    // An amplitude of 0.5 subtracts 6 dB, and a distance of 10 m subtracts 20 dB.
    assert_near(measure_level("s.SetHertz(500);").unwrap(), 64.0, 0.5);
    assert_near(measure_level("s.SetHertz(500); s.SetGain(-40::dB);").unwrap(), 64.0, 0.5);
    assert_near(measure_level("s.SetHertz(500); s.SetSize(0.05);").unwrap(), 44.0, 0.5);
    assert_eq!(measure_level("s.SetHeard(false);"), None);
}

#[test]
fn listener_localizes_the_opening_and_hears_nothing_through_a_thick_wall() {
    let collect_percepts = |has_opening: bool| {
        let level = Level::from_fn([30, 20], 1.0, |x, y| (10..14).contains(&x) && !(has_opening && y >= 9)).unwrap();
        let init_body = "s.SetLevel(100::dB); s.NoteOn(45, 127);";
        collect_final_percepts("Takim", init_body, Some(level), Position::new(16.0, 5.0))
    };
    assert_near(collect_percepts(true)[0].azimuth.0, 4_f64.atan2(-2.0).to_degrees(), 20.0);
    assert!(collect_percepts(false).is_empty());
}

#[test]
fn scene_recognizes_sounds_from_a_library_directory() {
    // The sine is gated off and on every 100 ms.
    let pulses: Vec<f32> = (0..)
        .zip(generate_sine(2000.0, 0.6, 44_100))
        .map(|(index, sample)| sample * (index / 4410 % 2) as f32)
        .collect();
    let project = TempProject::new();
    project.write_wav("known/hum/low.wav", 22_050, &generate_sine(200.0, 0.6, 22_050));
    project.write_wav("known/alarm/pips.wav", 44_100, &pulses);
    project.write_wav("known/alarm/steady.wav", 48_000, &generate_sine(2000.0, 0.6, 48_000));
    assert_eq!(SoundLibrary::from_folder(project.get_path("known")).unwrap().paths().len(), 3);
    assert_matches!(Packets::of_file(project.get_path("known")).err(), Some(LibraryError::Decode { .. }));

    project.write_file(
        "scene.toml",
        r#"[hearing]
        sounds = "known"
        [[listener]]
        name = "guard"
        at = [9, 0]
        [[sound]]
        name = "clock"
        at = [0, 0]
        level = 80
        file = "known/alarm/pips.wav""#,
    );
    let percepts = project.run_hearken("render scene.toml --log -").assert_success().parse_records("percept");
    assert_eq!(percepts.iter().filter(|percept| percept["final"] == true).count(), 1);
    assert_eq!(percepts.last().unwrap()["category"], "alarm/pips");
}
