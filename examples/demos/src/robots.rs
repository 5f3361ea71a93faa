//! Reactions to recognized sounds. At a gunshot, a timid robot flees and screams, a bold one attacks, and a medic
//! approaches the scream. A mimic of the scream then lures the medic away.

use hearken::{Degrees, Listener, ListenerId, Percept, Position, steering};

use crate::harness::{DemoResult, FRAME_SECONDS, FRAMES_PER_SECOND, Harness, get_frame_range};
use crate::sounds::{Caller, Shot};

const GUN_POSITION: Position = Position::ZERO;
const MIMIC_POSITION: Position = Position::new(-10.0, 25.0);
const MIMIC_FRAME: u32 = 12 * FRAMES_PER_SECOND;
/// The distance from the gun, in metres, at which the timid robot stops fleeing.
const SAFE_DISTANCE: f64 = 20.0;
const ROBOTS: [(Role, Position); 3] = [
    (Role::Timid, Position::new(10.0, 0.0)),
    (Role::Bold, Position::new(0.0, -15.0)),
    (Role::Medic, Position::new(20.0, 18.0)),
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Role {
    Timid,
    Bold,
    Medic,
}

struct Robot {
    role: Role,
    position: Position,
    voice: Caller,
    listener: ListenerId,
    /// The latest percept that the robot reacts to.
    stimulus: Option<Percept>,
}

impl Robot {
    fn handle_percept(&mut self, percept: &Percept) {
        let relevant_category = if self.role == Role::Medic { "voice/scream" } else { "gunshot" };
        if percept.is(relevant_category) {
            println!("{:?} hears a {} near {:.0}", self.role, percept.category, percept.position);
            self.stimulus = Some(percept.clone());
            if self.role == Role::Timid {
                self.voice.cry_for_help();
            }
        }
    }

    fn compute_velocity(&self) -> Position {
        let Some(stimulus) = &self.stimulus else { return Position::ZERO };
        match self.role {
            Role::Bold | Role::Medic => steering::approach(self.position, stimulus, 4.0),
            Role::Timid if self.position.distance(GUN_POSITION) < SAFE_DISTANCE => {
                steering::flee(self.position, stimulus, 2.0)
            }
            Role::Timid => Position::ZERO,
        }
    }
}

/// Runs the demo. Returns the positions of [`ROBOTS`] just before the mimic screams, and at the end.
pub fn run_demo(mut harness: Harness) -> DemoResult<(Vec<Position>, Vec<Position>)> {
    let mut robots = Vec::new();
    for (role, position) in ROBOTS {
        let voice = Caller::create(harness.runtime.engine(), &harness.scripts)?;
        // An ideal listener localizes a sound exactly, but must still recognize it.
        let listener_settings = Listener { is_ideal: true, ..Listener::at(position) };
        let listener = harness.runtime.add_listener(listener_settings, Some((&voice).into()))?;
        robots.push(Robot { role, position, voice, listener, stimulus: None });
    }
    harness.runtime.set_player(GUN_POSITION, Degrees(0.0));
    Shot::play_at(&mut harness.runtime, &harness.scripts, GUN_POSITION)?;

    let mut positions_before_mimic = Vec::new();
    for frame in get_frame_range(24) {
        if frame == MIMIC_FRAME {
            positions_before_mimic = robots.iter().map(|robot| robot.position).collect();
            Caller::play_at(&mut harness.runtime, &harness.scripts, MIMIC_POSITION)?.cry_for_help();
        }
        for robot in &mut robots {
            robot.position += robot.compute_velocity() * FRAME_SECONDS;
            harness.runtime.place(&robot.voice, robot.position);
        }
        for percept in harness.advance_frame().percepts().filter(|percept| percept.is_final()) {
            if let Some(robot) = robots.iter_mut().find(|robot| robot.listener == percept.listener) {
                robot.handle_percept(percept);
            }
        }
    }
    Ok((positions_before_mimic, robots.iter().map(|robot| robot.position).collect()))
}

#[test]
fn robots_react_by_role_and_medic_follows_mimic() {
    let (positions_before_mimic, final_positions) = run_demo(Harness::new_offline()).unwrap();

    let [timid, bold, medic] = positions_before_mimic.try_into().unwrap();
    assert!(timid.x > 19.0, "{timid}");
    assert!(bold.distance(GUN_POSITION) < 1.0, "{bold}");
    assert!(medic.distance(Position::new(11.0, 0.0)) < 2.0, "{medic}");

    let [_, bold, medic] = final_positions.try_into().unwrap();
    assert!(bold.distance(GUN_POSITION) < 1.0, "{bold}");
    assert!(medic.distance(MIMIC_POSITION) < 1.0, "{medic}");
}
