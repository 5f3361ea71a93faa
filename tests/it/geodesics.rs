//! Path lengths, checked against a brute-force search of the complete visibility graph.

use hearken::acoustics::{Material, Paths, Propagation, Shape};
use hearken::{Chance, Level, Position};

const COLUMN_COUNT: usize = 14;
/// Enough rows for several strips of the rectangle decomposition, so that an edit has both adjacent and distant strips.
const ROW_COUNT: usize = 270;
const LEVEL_SIZE: [usize; 2] = [COLUMN_COUNT, ROW_COUNT];
/// Distance in metres, on each axis, from a convex corner to its vertex in the visibility graph.
const CORNER_OFFSET: f64 = 1e-4;
/// Metres by which blocked cells are enlarged, so that no segment passes between two diagonal neighbours.
const CELL_MARGIN: f64 = CORNER_OFFSET / 100.0;

/// Returns one mask for each row, in which bit `x` is set if the cell in column `x` is not open.
fn find_blocked_cells(level: &Level) -> Vec<u32> {
    let is_blocked = |x, y| !level.is_open(Position::new(x as f64, y as f64) + 0.5);
    (0..ROW_COUNT).map(|y| (0..COLUMN_COUNT).map(|x| u32::from(is_blocked(x, y)) << x).sum()).collect()
}

/// Returns whether a segment avoids all blocked cells, by clipping it to each row that it crosses.
fn is_segment_clear(blocked_cells: &[u32], from: Position, to: Position) -> bool {
    let (top, bottom) = if from.y <= to.y { (from, to) } else { (to, from) };
    let slope = (bottom.x - top.x) / (bottom.y - top.y);
    (top.y as usize..=bottom.y as usize).all(|row| {
        let entry_y = row as f64 - CELL_MARGIN;
        let exit_y = row as f64 + 1.0 + CELL_MARGIN;
        let entry_x = if entry_y > top.y { top.x + slope * (entry_y - top.y) } else { top.x };
        let exit_x = if exit_y < bottom.y { top.x + slope * (exit_y - top.y) } else { bottom.x };
        let first_column = (entry_x.min(exit_x) - CELL_MARGIN) as u32;
        let last_column = (entry_x.max(exit_x) + CELL_MARGIN) as u32;
        let crossed_cells = (2 << last_column) - (1 << first_column);
        blocked_cells[row] & crossed_cells == 0
    })
}

/// Returns a point just outside each convex corner, which is a grid point with exactly one blocked neighbouring cell.
fn find_convex_corners(level: &Level) -> Vec<Position> {
    let offsets = [[-1.0, -1.0], [-1.0, 1.0], [1.0, -1.0], [1.0, 1.0]].map(|sign| Position::from(sign) * CORNER_OFFSET);
    let mut corners = Vec::new();
    for y in 1..ROW_COUNT {
        for x in 1..COLUMN_COUNT {
            let point = Position::new(x as f64, y as f64);
            let blocked_offsets: Vec<_> = offsets.into_iter().filter(|offset| !level.is_open(point + offset)).collect();
            if let [offset] = blocked_offsets[..] {
                corners.push(point - offset);
            }
        }
    }
    corners
}

/// Returns the shortest distance through open cells from `positions[0]` to each position, by Dijkstra's algorithm.
fn find_shortest_distances(level: &Level, positions: &[Position]) -> Vec<f64> {
    let blocked_cells = find_blocked_cells(level);
    let vertices = [positions, &find_convex_corners(level)].concat();
    let mut distances = vec![f64::INFINITY; vertices.len()];
    let mut unsettled = Vec::from_iter(0..vertices.len());
    distances[0] = 0.0;
    while let Some(nearest_index) =
        (0..unsettled.len()).min_by(|a, b| distances[unsettled[*a]].total_cmp(&distances[unsettled[*b]]))
    {
        let from = unsettled.swap_remove(nearest_index);
        for &to in &unsettled {
            let distance = distances[from] + vertices[from].distance(vertices[to]);
            if distance < distances[to] && is_segment_clear(&blocked_cells, vertices[from], vertices[to]) {
                distances[to] = distance;
            }
        }
    }
    distances.truncate(positions.len());
    distances
}

fn draw_position(rng: &mut Chance) -> Position {
    Position::new(rng.fraction(), rng.fraction()) * Position::new(COLUMN_COUNT as f64, ROW_COUNT as f64)
}

/// Builds a wall, demolishes an area, or adds a closed door.
fn apply_random_edit(level: &mut Level, rng: &mut Chance, has_doors: bool) {
    let corner = draw_position(rng).floor();
    let size = (Position::new(rng.fraction(), rng.fraction()) * 4.0).ceil();
    match rng.fraction() {
        ..0.5 => level.build(&[Shape::rectangle(corner, corner + size)], Material::STONE).unwrap(),
        ..0.75 if has_doors => {
            let leaf = if size.x > size.y { size.with_y(0.0) } else { size.with_x(0.0) };
            if let Ok(door) = level.add_door(corner + 0.5, corner + 0.5 + leaf, Material::WOOD) {
                level.set_door(door, false);
            }
        }
        _ => level.demolish(&[Shape::rectangle(corner, corner + size * 2.0)]).unwrap(),
    }
}

fn assert_paths_are_shortest(has_doors: bool) {
    let mut model = Paths::default();
    let mut diffracted_count = 0;
    let mut unreachable_count = 0;
    for seed in 0..12 {
        let mut rng = Chance::new(seed);
        let wall_density = 0.04 * (seed % 5) as f64;
        let mut level = Level::from_fn(LEVEL_SIZE, 1.0, |_, _| rng.fraction() < wall_density).unwrap();
        for round in 0..3 {
            for _ in 0..50 {
                apply_random_edit(&mut level, &mut rng, has_doors);
            }
            // Games often align objects with the grid, where lines of sight graze walls.
            let snap = |position: Position| if round == 1 { position.floor() + 3.0 * CORNER_OFFSET } else { position };
            let candidates = std::iter::repeat_with(|| snap(draw_position(&mut rng)));
            let positions: Vec<_> = candidates.filter(|position| level.is_open(*position)).take(60).collect();
            let mut actual_distances = vec![f64::INFINITY; positions.len()];
            for (index, result) in model.trace((&level).into(), positions[0], f64::INFINITY, &positions) {
                actual_distances[index] = result.path.unwrap_or(f64::INFINITY);
            }
            let expected_distances = find_shortest_distances(&level, &positions);
            for ((actual, expected), position) in actual_distances.into_iter().zip(expected_distances).zip(&positions) {
                assert!(
                    actual == expected || (actual - expected).abs() < 0.02,
                    "seed {seed}, receiver {position}: expected {expected} m, got {actual} m"
                );
                let is_diffracted = expected.is_finite() && expected > position.distance(positions[0]) + 0.1;
                diffracted_count += usize::from(is_diffracted);
                unreachable_count += usize::from(expected.is_infinite());
            }
        }
    }
    assert!(diffracted_count > 1000, "only {diffracted_count} paths were diffracted");
    assert!(unreachable_count > 0);
}

#[test]
fn paths_are_shortest_after_random_edits() {
    assert_paths_are_shortest(false);
}

#[test]
fn paths_are_shortest_around_closed_doors() {
    assert_paths_are_shortest(true);
}

#[test]
fn wall_added_in_any_row_gives_the_same_paths_as_a_rebuilt_level() {
    let mut rng = Chance::new(1);
    let level = Level::from_fn(LEVEL_SIZE, 1.0, |_, _| rng.fraction() < 0.05).unwrap();
    let receivers: Vec<_> = (0..20).map(|_| draw_position(&mut rng)).collect();
    let trace_lengths = |level: &Level, source: [f64; 2]| {
        let results = Paths::default().trace(level.into(), source.into(), f64::INFINITY, &receivers);
        results.into_iter().map(|(index, result)| (index, result.path)).collect::<Vec<_>>()
    };
    for row in 0..ROW_COUNT {
        let corner = Position::new(5.0, row as f64);
        let mut edited = level.clone();
        edited.build(&[Shape::rectangle(corner, corner + 1.0)], Material::STONE).unwrap();
        let rebuilt =
            Level::from_fn(LEVEL_SIZE, 1.0, |x, y| !edited.is_open(Position::new(x as f64, y as f64))).unwrap();
        for source in [[7.3, 0.6], [7.3, 269.4]] {
            assert_eq!(trace_lengths(&edited, source), trace_lengths(&rebuilt, source), "row {row}");
        }
    }
}
