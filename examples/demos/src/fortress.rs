//! A stealth game: reach the treasure without being caught. The guards cannot see, but investigate any footsteps.

use hearken::{Degrees, Identity, Level, Listener, ListenerId, Position, Relation};

use crate::harness::{DemoResult, FRAME_SECONDS, Harness};
use crate::sounds::{Gait, Radio, Walker};

pub const MAP: &str = "\
##############################
#......#.....................#
#......#.....................#
#......#.....................#
#............................#
#............................#
#......#.....................#
#......#.....................#
#......#.....................#
#......#.....................#
##############################";
pub const RADIO_POSITION: Position = Position::new(17.5, 2.5);
pub const TREASURE_POSITION: Position = Position::new(27.5, 5.5);
const START_POSITION: Position = Position::new(2.5, 5.5);
/// The two waypoints of each guard.
const PATROL_ROUTES: [[Position; 2]; 2] =
    [[Position::new(13.5, 1.5), Position::new(21.5, 1.5)], [Position::new(25.5, 1.5), Position::new(15.5, 1.5)]];
/// The distance in metres at which the thief touches a guard or the treasure.
const CONTACT_DISTANCE: f64 = 0.8;
/// In metres per second.
const PATROL_SPEED: f64 = 1.0;
/// In metres per second.
const INVESTIGATION_SPEED: f64 = 4.5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum GameResult {
    Won,
    Caught,
}

pub struct Guard {
    pub position: Position,
    /// The estimated position of the latest footstep, until the guard arrives there or is blocked by a wall.
    pub investigation_target: Option<Position>,
    /// The previous waypoint and the next one.
    patrol_route: [Position; 2],
    footsteps: Walker,
    listener: ListenerId,
}

impl Guard {
    fn new(harness: &mut Harness, patrol_route: [Position; 2]) -> DemoResult<Self> {
        let position = patrol_route[0];
        let footsteps = Walker::create(harness.runtime.engine(), &harness.scripts)?;
        footsteps.set_gait(Gait::Sneaking);
        harness.runtime.identify(&footsteps, Identity { owner: None, group: Some("guards".into()) });

        let mut listener_settings = Listener::at(position);
        listener_settings.group_relations.insert("guards".into(), Relation::Ignore);
        let listener = harness.runtime.add_listener(listener_settings, Some((&footsteps).into()))?;
        Ok(Self { position, investigation_target: None, patrol_route, footsteps, listener })
    }

    fn advance_frame(&mut self, level: &Level) {
        let (target, speed) = match self.investigation_target {
            Some(target) => (target, INVESTIGATION_SPEED),
            None => (self.patrol_route[1], PATROL_SPEED),
        };
        let step_length = speed * FRAME_SECONDS;
        let next_position = level.walk_towards(self.position, self.position.move_towards(target, step_length));
        let has_stopped = next_position.distance(self.position) < 0.1 * step_length;
        if has_stopped {
            if self.investigation_target.is_none() {
                self.patrol_route.reverse();
            }
            self.investigation_target = None;
        }
        self.position = next_position;
    }
}

pub struct Fortress {
    pub thief_position: Position,
    pub guards: Vec<Guard>,
    pub is_radio_on: bool,
    harness: Harness,
    level: Level,
    thief_footsteps: Walker,
    radio: Radio,
}

impl Fortress {
    pub fn new(mut harness: Harness) -> DemoResult<Self> {
        let level = Level::parse("fortress", MAP, 1.0)?;
        harness.runtime.set_level(Some(level.clone()));
        let mut guards = Vec::new();
        for patrol_route in PATROL_ROUTES {
            guards.push(Guard::new(&mut harness, patrol_route)?);
        }
        let thief_footsteps = Walker::create(harness.runtime.engine(), &harness.scripts)?;
        let radio = Radio::create(harness.runtime.engine(), &harness.scripts)?;
        harness.runtime.place(&radio, RADIO_POSITION);
        Ok(Self { thief_position: START_POSITION, guards, is_radio_on: false, harness, level, thief_footsteps, radio })
    }

    pub fn toggle_radio(&mut self) {
        self.is_radio_on = !self.is_radio_on;
        self.radio.switch(self.is_radio_on);
    }

    /// Runs one frame in which the thief moves along the unit vector `direction`. Returns the result if the game ends.
    pub fn advance_frame(&mut self, direction: Position, gait: Gait) -> Option<GameResult> {
        let speed = match gait {
            Gait::Still => 0.0,
            Gait::Sneaking => 0.9,
            Gait::Walking => 1.6,
            Gait::Running => 3.0,
        };
        self.thief_footsteps.set_gait(gait);
        let target = self.thief_position + direction * speed * FRAME_SECONDS;
        self.thief_position = self.level.walk_towards(self.thief_position, target);
        self.harness.runtime.place(&self.thief_footsteps, self.thief_position);
        self.harness.runtime.set_player(self.thief_position, Degrees(-90.0));
        for guard in &mut self.guards {
            guard.advance_frame(&self.level);
            self.harness.runtime.place(&guard.footsteps, guard.position);
        }

        for percept in self.harness.advance_frame().percepts().filter(|percept| percept.is("footstep")) {
            if let Some(guard) = self.guards.iter_mut().find(|guard| guard.listener == percept.listener) {
                guard.investigation_target = Some(percept.position);
            }
        }

        let touches_thief = |position: Position| position.distance(self.thief_position) < CONTACT_DISTANCE;
        if self.guards.iter().any(|guard| touches_thief(guard.position)) {
            Some(GameResult::Caught)
        } else if touches_thief(TREASURE_POSITION) {
            Some(GameResult::Won)
        } else {
            None
        }
    }
}

#[test]
fn thief_must_sneak_unless_radio_masks_footsteps() {
    let run_game = |gait, is_radio_on| {
        let mut game = Fortress::new(Harness::new_offline()).unwrap();
        if is_radio_on {
            game.toggle_radio();
        }
        crate::harness::get_frame_range(40).find_map(|_| game.advance_frame(Position::X, gait))
    };
    assert_eq!(run_game(Gait::Sneaking, false), Some(GameResult::Won));
    assert_eq!(run_game(Gait::Running, false), Some(GameResult::Caught));
    assert_eq!(run_game(Gait::Walking, false), Some(GameResult::Caught));
    assert_eq!(run_game(Gait::Walking, true), Some(GameResult::Won));
}
