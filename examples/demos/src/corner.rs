//! Collision avoidance by hearing: two pedestrians reach a blind corner at the same time.

use hearken::{Degrees, EmitterId, Level, Listener, ListenerId, Position, Track, steering};

use crate::harness::{DemoResult, FRAME_SECONDS, Harness, get_frame_range};
use crate::sounds::{Gait, Walker};

const INTERSECTION: Position = Position::splat(20.0);
/// In metres per second.
const WALKING_SPEED: f64 = 1.4;
/// The distance in metres within which a pedestrian yields to another.
const YIELD_DISTANCE: f64 = 12.0;

struct Pedestrian {
    position: Position,
    /// A unit vector.
    direction: Position,
    footsteps: Walker,
    listener: ListenerId,
}

impl Pedestrian {
    /// Around a corner, hearing gives little more than a sound's side, so the pedestrian on the right has priority.
    fn must_yield_to(&self, track: &Track) -> bool {
        let offset = track.position - self.position;
        let azimuth = Degrees::of(offset).seen_facing(Degrees::of(self.direction));
        offset.length() < YIELD_DISTANCE && (15.0..90.0).contains(&azimuth.0)
    }

    fn advance_frame(&mut self, level: &Level, tracks: &[(EmitterId, Track)]) {
        let must_yield = tracks.iter().any(|(_, track)| self.must_yield_to(track));
        let speed = if must_yield { WALKING_SPEED / 3.0 } else { WALKING_SPEED };
        let mut velocity = self.direction * speed;
        for (_, track) in tracks {
            velocity = steering::give_way(self.position, velocity, track);
        }
        self.position = level.walk_towards(self.position, self.position + velocity * FRAME_SECONDS);
    }
}

/// Returns the map of two corridors, each 4 m wide, that cross at [`INTERSECTION`].
fn create_map() -> String {
    let is_corridor = |coordinate| (18..22).contains(&coordinate);
    let create_row = |y| (0..40).map(|x| if is_corridor(x) || is_corridor(y) { '.' } else { '#' }).collect();
    (0..40).map(create_row).collect::<Vec<String>>().join("\n")
}

/// Runs the demo. Returns the minimum distance between the pedestrians, and how far the slower one ends up past the
/// intersection, both in metres.
pub fn run_demo(mut harness: Harness, has_hearing: bool) -> DemoResult<(f64, f64)> {
    let level = Level::parse("intersection", &create_map(), 1.0)?;
    harness.runtime.set_level(Some(level.clone()));
    harness.runtime.set_player(INTERSECTION + 1.5, Degrees(225.0));

    let mut pedestrians = Vec::new();
    for direction in [Position::X, Position::Y] {
        let position = INTERSECTION - direction * 9.0;
        let footsteps = Walker::create(harness.runtime.engine(), &harness.scripts)?;
        footsteps.set_gait(Gait::Walking);
        let listener_settings = Listener { habituation: 0.0, ..Listener::at(position) };
        let listener = harness.runtime.add_listener(listener_settings, Some((&footsteps).into()))?;
        pedestrians.push(Pedestrian { position, direction, footsteps, listener });
    }

    let mut min_distance = f64::INFINITY;
    for _ in get_frame_range(14) {
        for pedestrian in &mut pedestrians {
            let tracks = if has_hearing { harness.runtime.tracks(pedestrian.listener) } else { Vec::new() };
            pedestrian.advance_frame(&level, &tracks);
            harness.runtime.place(&pedestrian.footsteps, pedestrian.position);
            harness.runtime.turn(&pedestrian.footsteps, Degrees::of(pedestrian.direction));
        }
        min_distance = min_distance.min(pedestrians[0].position.distance(pedestrians[1].position));
        harness.advance_frame();
    }
    println!("{} hearing, they pass {min_distance:.2} m apart", if has_hearing { "With" } else { "Without" });

    let get_progress = |pedestrian: &Pedestrian| (pedestrian.position - INTERSECTION).dot(pedestrian.direction);
    let min_progress = pedestrians.iter().map(get_progress).fold(f64::INFINITY, f64::min);
    Ok((min_distance, min_progress))
}

#[test]
fn pedestrians_collide_without_hearing() {
    let (min_distance, _) = run_demo(Harness::new_offline(), false).unwrap();
    assert!(min_distance < 0.1, "{min_distance}");
}

#[test]
fn pedestrians_yield_and_pass_with_hearing() {
    let (min_distance, min_progress) = run_demo(Harness::new_offline(), true).unwrap();
    assert!(min_distance > 0.6, "{min_distance}");
    assert!(min_progress > 1.0, "{min_progress}");
}
