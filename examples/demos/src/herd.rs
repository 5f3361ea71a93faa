//! Steering by the sound field: a crowd avoids noise, so a radio that moves down a lane drives it into a pen.

use hearken::{Decibels, Degrees, Level, Position, steering};

use crate::harness::{DemoResult, FRAME_SECONDS, FRAMES_PER_SECOND, Harness, get_frame_range};
use crate::sounds::Radio;

const MAP: &str = "\
################
##########.....#
##########.....#
#..............#
#..............#
##########.....#
##########.....#
################";
const PEN_MIN_X: f64 = 20.0;
const AGENT_COUNT: u32 = 60;
/// The level above which an agent moves down the gradient of the sound field.
const AVOIDANCE_THRESHOLD: Decibels = Decibels(50.0);
/// In metres per second.
const AGENT_SPEED: f64 = 1.4;
/// In metres per second.
const RADIO_SPEED: f64 = 0.8;

/// Returns an agent's position in a grid of 10 columns, with a spacing of 0.6 m.
fn get_start_position(index: u32) -> Position {
    Position::new(8.0 + f64::from(index % 10) * 0.6, 6.5 + f64::from(index / 10) * 0.6)
}

/// Runs the demo, and returns the number of agents that end up in the pen.
pub fn run_demo(mut harness: Harness, is_radio_on: bool) -> DemoResult<usize> {
    let level = Level::parse("lane", MAP, 2.0)?;
    let radio = Radio::create(harness.runtime.engine(), &harness.scripts)?;
    harness.runtime.set_level(Some(level.clone()));
    harness.runtime.set_player([12.0, 3.0], Degrees(90.0));
    radio.switch(is_radio_on);

    let mut positions: Vec<Position> = (0..AGENT_COUNT).map(get_start_position).collect();
    let mut count_in_pen = 0;
    for frame in get_frame_range(18) {
        harness.runtime.place(&radio, [3.0 + RADIO_SPEED * f64::from(frame) * FRAME_SECONDS, 8.0]);
        harness.advance_frame();
        let fields = harness.runtime.field(&positions);
        for (position, field) in positions.iter_mut().zip(&fields) {
            if field.level > AVOIDANCE_THRESHOLD {
                let step = steering::follow_gradient(field, -AGENT_SPEED) * FRAME_SECONDS;
                // Moving along one axis at a time makes the agent slide along walls.
                for axis in Position::AXES {
                    *position = level.walk_towards(*position, *position + step * axis);
                }
            }
        }
        count_in_pen = positions.iter().filter(|position| position.x > PEN_MIN_X).count();
        if frame.is_multiple_of(FRAMES_PER_SECOND) {
            println!("{count_in_pen} of {AGENT_COUNT} are in the pen");
        }
    }
    Ok(count_in_pen)
}

#[test]
fn crowd_stays_outside_pen_in_silence() {
    assert_eq!(run_demo(Harness::new_offline(), false).unwrap(), 0);
}

#[test]
fn radio_drives_crowd_into_pen() {
    let count_in_pen = run_demo(Harness::new_offline(), true).unwrap();
    assert!(count_in_pen >= 54, "{count_in_pen}");
}
