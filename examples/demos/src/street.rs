//! Localization around corners: a pedestrian finds a caller in a side street by hearing alone.

use hearken::steering::{self, Gaze};
use hearken::{Degrees, Level, Listener, Percept, Position};

use crate::harness::{DemoResult, FRAME_SECONDS, FRAMES_PER_SECOND, Harness, get_frame_range};
use crate::sounds::{Caller, Gait, Walker};

const MAP: &str = "\
############
.......#...#
.......#...#
####...#...#
####.......#
####.......#
############";
const CALLER_POSITION: Position = Position::new(19.0, 4.0);
const START_POSITION: Position = Position::new(3.0, 4.0);
const SHOUT_INTERVAL_FRAMES: u32 = 2 * FRAMES_PER_SECOND;
/// The distance in metres at which the pedestrian has reached the caller.
const ARRIVAL_DISTANCE: f64 = 1.5;
/// In metres per second.
const WALKING_SPEED: f64 = 1.4;

/// Returns the velocity with which a pedestrian at `position` follows `percept`.
fn compute_velocity(position: Position, percept: &Percept) -> Position {
    if percept.via.is_some() {
        // A diffracted sound arrives from the corner, so its direction of arrival leads along the path to its source.
        (percept.position - position).normalize_or_zero() * WALKING_SPEED
    } else {
        steering::approach(position, percept, WALKING_SPEED)
    }
}

/// Runs the demo, and returns the final distance between the pedestrian and the caller, in metres.
pub fn run_demo(mut harness: Harness) -> DemoResult<f64> {
    let level = Level::parse("streets", MAP, 2.0)?;
    let caller = Caller::create(harness.runtime.engine(), &harness.scripts)?;
    let footsteps = Walker::create(harness.runtime.engine(), &harness.scripts)?;
    harness.runtime.set_level(Some(level.clone()));
    harness.runtime.place(&caller, CALLER_POSITION);
    harness.runtime.add_listener(Listener::at(START_POSITION), Some((&footsteps).into()))?;

    let mut position = START_POSITION;
    let mut gaze = Gaze::along(Degrees(180.0));
    let mut latest_shout: Option<Percept> = None;
    for frame in get_frame_range(30) {
        let is_searching = position.distance(CALLER_POSITION) > ARRIVAL_DISTANCE;
        if is_searching && frame.is_multiple_of(SHOUT_INTERVAL_FRAMES) {
            caller.shout();
        }

        let velocity = latest_shout.as_ref().map_or(Position::ZERO, |percept| compute_velocity(position, percept));
        let is_walking = is_searching && velocity.length() > 0.1;
        footsteps.set_gait(if is_walking { Gait::Walking } else { Gait::Still });
        if is_walking {
            gaze.turn_towards(Degrees::of(velocity), FRAME_SECONDS);
            position = level.walk_towards(position, position + velocity * FRAME_SECONDS);
        }
        harness.runtime.place(&footsteps, position);
        harness.runtime.turn(&footsteps, gaze.head);
        harness.runtime.set_player(position, gaze.head);

        for percept in harness.advance_frame().percepts().filter(|percept| percept.is_final() && percept.is("voice")) {
            let Percept { category, azimuth, .. } = percept;
            println!("at {position:.0}, he hears a {category} from {:.0} degrees to his right", azimuth.0);
            latest_shout = Some(percept.clone());
        }
    }
    Ok(position.distance(CALLER_POSITION))
}

#[test]
fn pedestrian_finds_caller_around_two_corners() {
    let final_distance = run_demo(Harness::new_offline()).unwrap();
    assert!(final_distance < 2.0, "{final_distance}");
}
