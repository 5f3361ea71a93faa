//! Soak tests of a game that continually replaces objects and listeners, moves a door, and reloads a script.
//!
//! Run the long one with `cargo test --release --test it -- --ignored full_day_soak --nocapture`.

use std::collections::VecDeque;

use hearken::acoustics::Material;
use hearken::{Chance, Happening, Hearken, Level, Listener, Options, Output, Position, Project, Script};

use crate::support::{SAMPLE_RATE, assert_no_allocation, get_live_bytes};

const FRAMES_PER_UPDATE: usize = 2400;
/// The game repeats its actions with this period, which is 10 s.
const UPDATES_PER_CYCLE: u64 = 200;
const MAX_LISTENER_COUNT: usize = 3;

const STATIC_SCRIPTS: &str = r#"
    soundobject Clock { event Init() { SetTempo(133); while (true) { Print(0); next = 1::beat; } } }
    soundobject Knock { source impact = "Impact" -> Master; event Init() { impact.Trigger(); } }"#;

/// Compiles a script whose footstep interval depends on `version`.
fn compile_walker(version: u64) -> Script {
    let interval_ms = 900 + version % 7 * 50;
    let source = format!(
        r#"soundobject Walker {{
            source boots = "Footstep" -> Master;
            event Init() {{ while (true) {{ boots.Trigger(); next = {interval_ms}::ms; }} }}
        }}"#
    );
    Project::new().embed("walker.gaf", &source).compile("walker.gaf").unwrap().scripts.remove(0)
}

/// Simulates `seconds` of the game, and returns the peak heap usage in bytes for each tenth of the run.
fn run_soak(seconds: u64) -> [isize; 10] {
    let mut game = Hearken::new(Options { output: Output::Host, ..Options::default() }).unwrap();
    let mut renderer = game.take_renderer().unwrap();
    let compiled = game.load_with(|project| project.embed("others.gaf", STATIC_SCRIPTS).compile("others.gaf")).unwrap();
    let _clock = game.engine().create(&compiled.scripts[0]).unwrap();
    game.set_level(Some(Level::from_fn([40; 2], 0.5, |x, y| x == 20 && y / 4 != 5).unwrap()));
    game.set_player([3.0, 3.0], Default::default());
    let door = game.add_door([10.25, 10.0], [10.25, 12.0], Material::WOOD).unwrap();

    let mut rng = Chance::new(1);
    let mut draw_position = || Position::new(rng.fraction(), rng.fraction()) * 20.0;
    let mut walker_script = compile_walker(0);
    let mut walker = None;
    let mut listeners = VecDeque::new();
    let mut peak_bytes = [0; 10];
    let mut beat_count: u64 = 0;
    let mut percept_count = 0;
    let update_count = seconds * SAMPLE_RATE as u64 / FRAMES_PER_UPDATE as u64;
    for update_index in 0..update_count {
        match update_index % UPDATES_PER_CYCLE {
            0 => {
                let new_walker = game.engine().create(&walker_script).unwrap();
                game.place(&new_walker, draw_position());
                drop(walker.replace(new_walker));
            }
            30 => game.set_door(door, true),
            60 => {
                listeners.push_back(game.add_listener(Listener::at(draw_position()), None).unwrap());
                if listeners.len() > MAX_LISTENER_COUNT {
                    game.remove_listener(listeners.pop_front().unwrap());
                }
            }
            90 => _ = game.play_at(&compiled.scripts[1], draw_position()).unwrap(),
            130 => game.set_door(door, false),
            150 => {
                let new_script = compile_walker(update_index / UPDATES_PER_CYCLE + 1);
                game.engine().reload(&walker_script, &new_script).unwrap();
                walker_script = new_script;
            }
            _ => {}
        }
        let update = game.update(0.0);
        assert!(update.troubles.is_empty(), "{:?}", update.troubles);
        percept_count += update.percepts().count() as u64;
        for report in &update.reports {
            assert!(!matches!(report.what, Happening::Fault { .. }), "{report:?}");
            if let Happening::Print(_) = report.what {
                let expected_frame = beat_count as f64 * SAMPLE_RATE * 60.0 / 133.0;
                assert!((report.frame.0 as f64 - expected_frame).abs() <= 1.0, "beat {beat_count} drifted");
                beat_count += 1;
            }
        }
        assert_no_allocation(|| renderer.render(&mut [[0.0; 2]; FRAMES_PER_UPDATE]));
        let interval = (10 * update_index / update_count) as usize;
        peak_bytes[interval] = peak_bytes[interval].max(get_live_bytes());
    }
    println!("{beat_count} beats, {percept_count} percepts, peak bytes in each tenth of the run: {peak_bytes:?}");
    assert!(beat_count >= seconds * 133 / 60);
    assert!(percept_count > seconds);
    assert_eq!(game.engine().lost_count(), 0);
    peak_bytes
}

#[test]
fn ten_minute_soak_has_no_memory_growth_or_drift() {
    let peak_bytes = run_soak(600);
    assert!(peak_bytes[9] < peak_bytes[4] + 50_000, "{peak_bytes:?}");
}

#[test]
#[ignore = "simulates 24 hours, which takes many minutes"]
fn full_day_soak_has_no_memory_growth_or_drift() {
    let peak_bytes = run_soak(86_400);
    assert!(peak_bytes[9] < peak_bytes[0] + 50_000, "{peak_bytes:?}");
}
