//! Benchmarks typical game loads through the `Hearken` API.
//!
//! Each line gives, for the audio thread and for the game thread, the percentage of one core and the slowest call. A
//! block lasts 1.33 ms. The arguments are substrings that select cases by name.

use std::sync::Arc;
use std::time::{Duration, Instant};

use hearken::acoustics::Material;
use hearken::{Chance, Decibels, Degrees, Hearken, Level, Listener, Options, Output, Position, Project, Script};
use hearken::{SoundLibrary, SoundObject};

const FRAMES_PER_SECOND: usize = 60;
const WARM_UP_FRAME_COUNT: usize = 10;
const MEASURED_FRAME_COUNT: usize = 300;
const RUN_COUNT: usize = 3;

const TRIGGERED_PATCHES: [&str; 6] = ["Bird", "Footstep", "Glass", "Gunshot", "Impact", "Voice"];
const CONTINUOUS_PATCHES: [&str; 5] = ["Engine", "Fire", "Rain", "Water", "Wind"];
const INSTRUMENT_PATCHES: [&str; 6] = ["Bass", "Bell", "Lead", "Pad", "StringSynth", "Takim"];
const EFFECTS: [&str; 8] = ["Chorus", "Compressor", "Distortion", "Echo", "Equalizer", "Freezer", "Muffle", "Reverb"];
const AUDIO_FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/workloads/chord.wav");
const PLAYER_POSITION: Position = Position::splat(66.0);

/// The work that a case does before each update, given the frame's index.
type FrameCallback = Box<dyn FnMut(&mut Game, usize)>;

fn list_source_patches() -> Vec<&'static str> {
    [&TRIGGERED_PATCHES[..], &CONTINUOUS_PATCHES, &INSTRUMENT_PATCHES].concat()
}

/// Compiles a sound object whose body is `members`. It may use the sine patch `tone`.
fn compile_object(members: &str) -> Script {
    let mut project = Project::new();
    project.embed("tone.gpo", "patch Tone { output audio out; out = Sine(440.0) * 0.01; }");
    project.embed("case.gaf", &format!("soundobject {{ {members} }}"));
    project.compile("case.gaf").unwrap().scripts.remove(0)
}

/// Compiles a sound object that plays the patch or file `source` indefinitely, through `effect` if there is one.
fn compile_looping_object(source: &str, effect: Option<&str>) -> Script {
    let playback_code = if TRIGGERED_PATCHES.contains(&source) {
        "while (true) { sound.Trigger(); next = 500::ms; }"
    } else if INSTRUMENT_PATCHES.contains(&source) {
        "while (true) { sound.NoteOn(42); next = 300::ms; sound.NoteOff(42); next = 200::ms; }"
    } else if source == AUDIO_FILE {
        "sound.SetLoop(true); sound.Trigger(-30::dB, Random(0.5, 2.0));"
    } else {
        ""
    };
    let (filter_declaration, filter_code) = match effect {
        Some(effect) => (format!("filter fx = \"{effect}\";"), "sound.AddFilter(fx);"),
        None => Default::default(),
    };
    compile_object(&format!(
        "source sound = \"{source}\" -> Master; {filter_declaration} event Init() {{ {filter_code} {playback_code} }}"
    ))
}

struct Game {
    runtime: Hearken,
    objects: Vec<SoundObject>,
    rng: Chance,
}

impl Game {
    fn create_objects(&mut self, script: &Script, count: usize) {
        for _ in 0..count {
            self.objects.push(self.runtime.engine().create(script).unwrap());
        }
    }

    /// Sets a level 128 m square, of 12 m rooms with doorways, and puts the player in its centre.
    fn load_room_level(&mut self) {
        let is_wall =
            |x: usize, y: usize| (x.is_multiple_of(24) && y % 24 / 4 != 2) || (y.is_multiple_of(24) && x % 24 / 4 != 3);
        self.runtime.set_level(Some(Level::from_fn([256; 2], 0.5, is_wall).unwrap()));
        self.runtime.set_player(PLAYER_POSITION, Degrees(0.0));
    }

    fn draw_position(&mut self) -> Position {
        Position::new(self.rng.fraction(), self.rng.fraction()) * 120.0 + 2.0
    }
}

/// Sets up objects that have no position and need no calls.
fn set_up_static_objects(game: &mut Game, script: &Script, object_count: usize) -> FrameCallback {
    game.create_objects(script, object_count);
    Box::new(|_, _| {})
}

fn set_up_mixed_patches(game: &mut Game) -> FrameCallback {
    for (index, patch) in list_source_patches().into_iter().enumerate() {
        let effect = ["Echo", "Reverb", "Compressor"].get(index).copied();
        game.create_objects(&compile_looping_object(patch, effect), 1 + index % 4);
    }
    Box::new(|_, _| {})
}

/// Sets up objects that each move on a circle of radius 1 m around a random position.
fn set_up_moving_objects(game: &mut Game, source: &str, object_count: usize) -> FrameCallback {
    game.load_room_level();
    game.create_objects(&compile_looping_object(source, None), object_count);
    let centres: Vec<Position> = (0..object_count).map(|_| game.draw_position()).collect();
    Box::new(move |game, frame| {
        for (object, centre) in game.objects.iter().zip(&centres) {
            game.runtime.place(object, *centre + Position::from_angle(frame as f64 / 40.0));
        }
    })
}

/// Sets up a burst of 200 impacts every two seconds.
fn set_up_bursts(game: &mut Game) -> FrameCallback {
    let impact = compile_object("source sound = \"Impact\" -> Master; event Init() { sound.Trigger(); }");
    game.load_room_level();
    Box::new(move |game, frame| {
        if frame % 120 == 60 {
            for _ in 0..200 {
                let position = game.draw_position();
                game.runtime.play_at(&impact, position).unwrap();
            }
        }
    })
}

/// Sets up one reload a second. The new versions are compiled in advance, so compilation is not timed.
fn set_up_reloads(game: &mut Game) -> FrameCallback {
    let mut current_script = compile_looping_object("Lead", None);
    let reload_count = MEASURED_FRAME_COUNT / FRAMES_PER_SECOND;
    let mut new_scripts: Vec<Script> = (0..reload_count).map(|_| compile_looping_object("Lead", None)).collect();
    game.create_objects(&current_script, 100);
    Box::new(move |game, frame| {
        if let Some(new_script) = new_scripts.pop_if(|_| frame % FRAMES_PER_SECOND == 30) {
            game.runtime.engine().reload(&current_script, &new_script).unwrap();
            current_script = new_script;
        }
    })
}

/// Sets up a door that opens and closes once a second, among stationary sounds.
fn set_up_door(game: &mut Game) -> FrameCallback {
    let mut move_objects = set_up_moving_objects(game, "tone", 256);
    move_objects(game, 0);
    let door = game.runtime.add_door([72.2, 64.0], [72.2, 66.0], Material::WOOD).unwrap();
    Box::new(move |game, frame| game.runtime.set_door(door, frame % FRAMES_PER_SECOND < 30))
}

/// Sets up a gunshot every two seconds.
fn set_up_gunshots(game: &mut Game, listener_count: usize, hearing_budget: Option<Duration>) -> FrameCallback {
    game.load_room_level();
    game.runtime.hearing().set_library(Arc::new(SoundLibrary::built_in()));
    game.runtime.set_hearing_budget(hearing_budget);
    for _ in 0..listener_count {
        let listener = Listener::at(game.draw_position());
        game.runtime.hearing().add_listener(listener);
    }
    let gunshot = compile_object(
        "source sound = \"Gunshot\" -> Master; event Init() { sound.SetLevel(140::dB); sound.Trigger(); }",
    );
    Box::new(move |game, frame| {
        if frame % 120 == 60 {
            game.runtime.play_at(&gunshot, PLAYER_POSITION).unwrap();
        }
    })
}

struct Case {
    name: String,
    set_up: Box<dyn Fn(&mut Game) -> FrameCallback>,
}

impl Case {
    fn new(name: impl Into<String>, set_up: impl Fn(&mut Game) -> FrameCallback + 'static) -> Self {
        Self { name: name.into(), set_up: Box::new(set_up) }
    }

    /// Returns a case of `object_count` objects from [`compile_looping_object`].
    fn new_looping(
        name: impl Into<String>,
        source: &'static str,
        effect: Option<&'static str>,
        object_count: usize,
    ) -> Self {
        Self::new(name, move |game| set_up_static_objects(game, &compile_looping_object(source, effect), object_count))
    }
}

fn list_cases() -> Vec<Case> {
    let mut cases = vec![
        Case::new("nothing", |_| Box::new(|_, _| {})),
        Case::new_looping("one sine", "tone", None, 1),
        Case::new("20 patches of 1 to 4 voices", set_up_mixed_patches),
    ];
    for count in [1000, 10_000] {
        cases.push(Case::new(format!("{count} idle objects"), move |game| {
            let script = compile_object("source sound = \"Glass\" -> Master; event Go() { sound.Trigger(); }");
            set_up_static_objects(game, &script, count)
        }));
    }
    for count in [256, 2560] {
        let name = format!("{count} moving sines behind walls");
        cases.push(Case::new(name, move |game| set_up_moving_objects(game, "tone", count)));
    }
    cases.extend([
        Case::new("256 moving files behind walls", |game| set_up_moving_objects(game, AUDIO_FILE, 256)),
        Case::new("256 moving sines on headphones", |game| {
            game.runtime.engine().set_headphones(true);
            set_up_moving_objects(game, "tone", 256)
        }),
        Case::new_looping("512 pitched files", AUDIO_FILE, None, 512),
        Case::new("bursts of 200 sounds", set_up_bursts),
        Case::new("reloads of 100 objects", set_up_reloads),
        Case::new("a door among 256 sounds", set_up_door),
        Case::new("gunshots among 100 listeners", |game| set_up_gunshots(game, 100, None)),
        Case::new("gunshots among 1000 listeners", |game| set_up_gunshots(game, 1000, None)),
        Case::new("the same gunshots with a budget of 1 ms", |game| {
            set_up_gunshots(game, 1000, Some(Duration::from_millis(1)))
        }),
    ]);
    for count in [1, 64] {
        for patch in list_source_patches() {
            cases.push(Case::new_looping(format!("{count} of {patch}"), patch, None, count));
        }
        for effect in EFFECTS {
            cases.push(Case::new_looping(format!("{count} of {effect}"), "tone", Some(effect), count));
        }
    }
    cases
}

/// The duration of each call in one run, after the warm-up.
#[derive(Default)]
struct Timings {
    update_seconds: Vec<f64>,
    block_seconds: Vec<f64>,
}

fn measure_run(case: &Case) -> Timings {
    let runtime = Hearken::new(Options { output: Output::Host, ..Options::default() }).unwrap();
    let mut game = Game { runtime, objects: Vec::new(), rng: Chance::new(1) };
    game.runtime.set_ambient(Decibels(30.0));
    let mut renderer = game.runtime.take_renderer().unwrap();
    let mut frame_callback = (case.set_up)(&mut game);

    let mut timings = Timings::default();
    for frame in 0..WARM_UP_FRAME_COUNT + MEASURED_FRAME_COUNT {
        if frame == WARM_UP_FRAME_COUNT {
            timings = Timings::default();
        }
        let start_time = Instant::now();
        frame_callback(&mut game, frame);
        let errors = game.runtime.update(0.0).troubles;
        timings.update_seconds.push(start_time.elapsed().as_secs_f64());
        assert!(errors.is_empty(), "{errors:?}");

        // A game frame lasts 48,000 / 60 / 64 = 12.5 blocks.
        for _ in 0..12 + frame % 2 {
            let start_time = Instant::now();
            renderer.render(&mut [[0.0; 2]; 64]);
            timings.block_seconds.push(start_time.elapsed().as_secs_f64());
        }
    }
    timings
}

/// Returns the percentage of one core that the calls take, and the duration of the slowest call in milliseconds.
///
/// A call does the same work in every run, so its minimum over the runs excludes the time taken by other processes.
fn summarize_runs(runs: [&[f64]; RUN_COUNT]) -> (f64, f64) {
    let get_min_seconds = |index: usize| runs.iter().map(|run| run[index]).fold(f64::INFINITY, f64::min);
    let call_seconds: Vec<f64> = (0..runs[0].len()).map(get_min_seconds).collect();
    let simulated_seconds = MEASURED_FRAME_COUNT as f64 / FRAMES_PER_SECOND as f64;
    let core_percentage = 100.0 * call_seconds.iter().sum::<f64>() / simulated_seconds;
    (core_percentage, 1000.0 * call_seconds.into_iter().fold(0.0, f64::max))
}

fn main() {
    let filters: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let is_selected = |case: &Case| filters.is_empty() || filters.iter().any(|filter| case.name.contains(filter));
    println!("{:42} audio %  slowest block ms  game %  slowest update ms", "");
    for case in list_cases().into_iter().filter(is_selected) {
        let runs: [Timings; RUN_COUNT] = std::array::from_fn(|_| measure_run(&case));
        let (audio_percentage, max_block_ms) = summarize_runs(runs.each_ref().map(|run| &run.block_seconds[..]));
        let (game_percentage, max_update_ms) = summarize_runs(runs.each_ref().map(|run| &run.update_seconds[..]));
        let name = case.name;
        println!("{name:42} {audio_percentage:7.3} {max_block_ms:17.3} {game_percentage:7.3} {max_update_ms:18.3}");
    }
}
