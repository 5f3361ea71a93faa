//! Benchmarks the stencil of the `Wave` model, whole queries of the `Paths` model, and the loading of levels.
//!
//! Each line is `WORKLOAD hearken SECONDS`, the minimum of five runs. For a stencil, millions of nodes a second follow.
//! Each argument is `stencil`, `rooms`, `yard`, or the path of a level file to load and edit. An `-audible` query is
//! traced as a game's sounds are, and omits the listeners that could not hear the sound.

use std::hint::black_box;
use std::time::Instant;

use hearken::acoustics::wave::{Mesh, Node};
use hearken::acoustics::{Material, Paths, Propagation, Shape};
use hearken::{Bands, Chance, Level, Position};

const RUN_COUNT: usize = 5;
const CELL_METRES: f64 = 0.5;
const SOURCE_POSITION: Position = Position::splat(128.75);
/// A listener that is in range of every query.
const NEAR_LISTENER_POSITION: Position = Position::new(138.25, 133.25);

/// A procedural map: a repeating tile, which varies with its column and row, inside a solid border.
#[derive(Clone, Copy)]
enum Map {
    /// Rooms of 12 m, with a doorway of 1.5 m in each wall.
    Rooms,
    /// Open ground with a box every 16 m.
    Yard,
}

impl Map {
    fn get_name(self) -> &'static str {
        match self {
            Self::Rooms => "rooms",
            Self::Yard => "yard",
        }
    }

    /// Returns whether a cell is solid in a map of `side` by `side` cells.
    fn is_solid(self, side: i32, [x, y]: [i32; 2]) -> bool {
        let tile_size = match self {
            Self::Rooms => 24,
            Self::Yard => 32,
        };
        let column = x / tile_size;
        let row = y / tile_size;
        let local_x = x % tile_size;
        let local_y = y % tile_size;
        let is_obstacle = match self {
            Self::Rooms => {
                let doorway_y = 2 + (7 * column + 11 * row) % 18;
                let doorway_x = 2 + (5 * column + 13 * row) % 18;
                (local_x == 0 && !(doorway_y..doorway_y + 3).contains(&local_y))
                    || (local_y == 0 && !(doorway_x..doorway_x + 3).contains(&local_x))
            }
            Self::Yard => {
                let left = 4 + (7 * column + 11 * row) % 12;
                let top = 4 + (5 * column + 13 * row) % 12;
                let width = 4 + (3 * column + 5 * row) % 10;
                let height = 4 + (11 * column + 7 * row) % 10;
                (left..left + width).contains(&local_x) && (top..top + height).contains(&local_y)
            }
        };
        is_obstacle || x.min(y) <= 0 || x.max(y) >= side - 1
    }
}

/// Returns the seconds that one call of `operation` takes, in the fastest of several runs of `call_count` calls.
fn measure_seconds(call_count: u32, mut operation: impl FnMut()) -> f64 {
    let mut min_seconds = f64::INFINITY;
    for _ in 0..RUN_COUNT {
        let start_time = Instant::now();
        for _ in 0..call_count {
            operation();
        }
        min_seconds = min_seconds.min(start_time.elapsed().as_secs_f64() / f64::from(call_count));
    }
    min_seconds
}

/// Times `step_count` steps of a mesh of `side` by `side` nodes, with `solid_node` in the walls of [`Map::Rooms`].
fn benchmark_stencil(name: &str, side: i32, step_count: usize, solid_node: Node, thread_count: usize) {
    let get_node = |[x, y]: [i32; 2]| {
        if !(0..side).contains(&x) || !(0..side).contains(&y) {
            Node::Wall { admittance: 0.0 }
        } else if Map::Rooms.is_solid(side, [x, y]) {
            solid_node
        } else {
            // The stencil scales each update by 1 / (1 + damping), which here takes four values just below 1.
            let gain = 1.0 - (1 + (x + y) % 4) as f32 / 16384.0;
            Node::Air { damping: 1.0 / gain - 1.0 }
        }
    };
    let all_nodes = (0..side).flat_map(|y| (0..side).map(move |x| [x, y]));
    let air_nodes = all_nodes.filter(|node| !Map::Rooms.is_solid(side, *node));

    let mut mesh = Mesh::new([side as u16; 2], get_node, thread_count);
    for [x, y] in air_nodes.clone() {
        mesh.set_pressure([x, y], ((7 * x + 13 * y) % 17 - 8) as f32 / 8.0);
    }
    mesh.run(200);
    let checksum: f64 = air_nodes.map(|node| f64::from(mesh.pressure(node)).powi(2)).sum();

    let seconds = measure_seconds(1, || mesh.run(step_count));
    let million_nodes_per_second = f64::from(side * side) * step_count as f64 / seconds / 1e6;
    println!("{name}-{side} hearken {seconds:.6} {million_nodes_per_second:.0} # sum_p2={checksum:.1}");
}

fn benchmark_stencils() {
    // The peers fix the pressure in solids at zero, whereas levels have wall nodes.
    let zero_pressure_node = Node::Air { damping: f32::INFINITY };
    let wall_node = Node::Wall { admittance: 0.0 };
    for (side, step_count) in [(150, 20_000), (512, 2000), (1024, 500)] {
        benchmark_stencil("stencil", side, step_count, zero_pressure_node, 1);
        benchmark_stencil("stencil-walled", side, step_count, wall_node, 1);
    }
    for thread_count in [1, 2] {
        benchmark_stencil(&format!("threads-{thread_count}"), 2048, 160, wall_node, thread_count);
    }
}

/// Times queries of several ranges from one source to `listener_count` listeners, in a map 256 m square.
fn benchmark_queries(map: Map, listener_count: usize) {
    let level = Level::from_fn([512; 2], CELL_METRES, |x, y| map.is_solid(512, [x as i32, y as i32])).unwrap();
    let mut rng = Chance::new(1);
    let mut listeners = vec![NEAR_LISTENER_POSITION];
    while listeners.len() < listener_count {
        let position = Position::new(rng.fraction(), rng.fraction()) * 256.0;
        if level.is_open(position) {
            listeners.push(position);
        }
    }

    let mut model = Paths::default();
    let ranges = [("15m", 15.0, 2000), ("50m", 50.0, 300), ("150m", 150.0, 30), ("full", f64::INFINITY, 20)];
    for (range_name, range, call_count) in ranges {
        // `run_query` returns the number of listeners that have a result.
        let benchmark_query = |suffix: &str, run_query: &mut dyn FnMut() -> usize| {
            let result_count = run_query();
            let seconds = measure_seconds(call_count, || {
                black_box(run_query());
            });
            let name = format!("wavefront-{}-{range_name}{suffix}", map.get_name());
            println!("{name} hearken {seconds:.6} # {result_count} of {listener_count} listeners");
        };
        benchmark_query("", &mut || model.trace((&level).into(), SOURCE_POSITION, range, &listeners).len());
        if range.is_finite() {
            // Energy falls as 1/r² in free field, so this sound would be at the threshold of hearing at `range`.
            let energy = Bands::even((range * range) as f32 / Bands::even(1.0).sum());
            benchmark_query("-audible", &mut || {
                model.trace_sound((&level).into(), SOURCE_POSITION, range, &listeners, energy).len()
            });
        }
    }
}

/// Times loading the level at `path`, segmenting it into rooms, and segmenting it again after an edit.
fn benchmark_level_file(path: &str) {
    let load_level = || Level::load(path, CELL_METRES).unwrap();
    println!("load hearken {:.6}", measure_seconds(1, || drop(load_level())));
    println!("load-and-survey hearken {:.6}", measure_seconds(1, || load_level().survey()));

    let mut level = load_level();
    let centre = Position::from(level.size().map(|cell_count| cell_count as f64)) * CELL_METRES / 2.0;
    let edit_level = || {
        level.build(&[Shape::rectangle(centre, centre + 2.0)], Material::WOOD).unwrap();
        level.survey();
    };
    println!("edit-and-survey hearken {:.6}", measure_seconds(10, edit_level));
}

fn benchmark_map(map: Map) {
    for listener_count in [100, 1000] {
        benchmark_queries(map, listener_count);
    }
}

fn main() {
    let mut workloads: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    if workloads.is_empty() {
        workloads = ["stencil", "rooms", "yard"].map(String::from).into();
    }
    for workload in &workloads {
        match workload.as_str() {
            "stencil" => benchmark_stencils(),
            "rooms" => benchmark_map(Map::Rooms),
            "yard" => benchmark_map(Map::Yard),
            path => benchmark_level_file(path),
        }
    }
}
