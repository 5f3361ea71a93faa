//! Steering behaviours that react to percepts. Velocities are in metres per second, and the game applies them.

use hearken_core::percepts::{Percept, Track};
use hearken_core::types::{Degrees, Position};

use crate::field::Field;

/// The comfortable rotation of the eyes relative to the head.
const EYE_RANGE_DEGREES: f64 = 30.0;
/// The comfortable rotation of the head relative to the torso.
const HEAD_RANGE_DEGREES: f64 = 60.0;
/// The angular speeds of the eyes, the head and the torso, in degrees per second.
const TURNING_SPEEDS: [f64; 3] = [500.0, 240.0, 120.0];
/// A character decelerates within this distance of its target.
const ARRIVAL_RADIUS_METRES: f64 = 1.0;
/// A character avoids a walker that is predicted to pass within this distance.
const CLEARANCE_METRES: f64 = 1.0;
/// Collisions are predicted this far ahead.
const HORIZON_SECONDS: f64 = 3.0;

/// The bearings of a character's eyes, head and torso.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Gaze {
    /// The bearing of the eyes, which turn fastest.
    pub eyes: Degrees,
    /// The bearing of the head, which is the listener's `facing`.
    pub head: Degrees,
    /// The bearing of the torso, which turns only if the target is outside the head's range.
    pub torso: Degrees,
}

impl Gaze {
    /// Creates a gaze with the eyes, head and torso aligned to `bearing`.
    pub fn along(bearing: Degrees) -> Self {
        Self { eyes: bearing, head: bearing, torso: bearing }
    }

    /// Turns for `seconds` towards `bearing`, such as `Degrees::of(percept.position - position)`.
    pub fn turn_towards(&mut self, bearing: Degrees, seconds: f64) {
        let [max_eye_turn, max_head_turn, max_torso_turn] = TURNING_SPEEDS.map(|speed| speed * seconds.max(0.0));
        // Angles are relative to the torso, so all three parts turn in the direction that the neck allows.
        let relative_angle = |bearing: Degrees| bearing.seen_facing(self.torso).0;
        let move_towards = |from: f64, to: f64, max_change: f64| from + (to - from).clamp(-max_change, max_change);
        let target = relative_angle(bearing);
        let torso = move_towards(0.0, target - target.clamp(-HEAD_RANGE_DEGREES, HEAD_RANGE_DEGREES), max_torso_turn);
        let head =
            move_towards(torso, move_towards(relative_angle(self.head), target, max_head_turn), HEAD_RANGE_DEGREES);
        let eyes = move_towards(head, move_towards(relative_angle(self.eyes), target, max_eye_turn), EYE_RANGE_DEGREES);
        let [eyes, head, torso] =
            [eyes, head, torso].map(|angle| Degrees(self.torso.0 + angle).seen_facing(Degrees(0.0)));
        *self = Self { eyes, head, torso };
    }
}

/// Returns a velocity towards the percept's position, which decreases to zero on arrival.
#[doc(alias = "arrive", alias = "seek")]
pub fn approach(position: Position, percept: &Percept, speed: f64) -> Position {
    ((percept.position - position) / ARRIVAL_RADIUS_METRES).clamp_length_max(1.0) * speed
}

/// Returns a velocity directly away from the percept's position.
pub fn flee(position: Position, percept: &Percept, speed: f64) -> Position {
    (position - percept.position).normalize_or_zero() * speed
}

/// Returns a velocity up the level's gradient, or down it if `speed` is negative. In silence the velocity is zero.
pub fn follow_gradient(field: &Field, speed: f64) -> Position {
    field.gradient.normalize_or_zero() * speed
}

/// Collision avoidance: returns `desired_velocity`, slowed and deflected if it would collide with the walker `other`.
///
/// The clearance grows with the uncertainty of the track.
#[doc(alias = "avoid_collision")]
pub fn give_way(position: Position, desired_velocity: Position, other: &Track) -> Position {
    let offset = other.position - position;
    let closing_velocity = desired_velocity - other.velocity;
    // The closest approach is at the time that minimizes |offset - closing_velocity * t|.
    let seconds = offset.dot(closing_velocity) / closing_velocity.length_squared();
    let closest_offset = offset - closing_velocity * seconds;
    let clearance = CLEARANCE_METRES + other.uncertainty.min(2.0 * CLEARANCE_METRES);
    if !(0.0..HORIZON_SECONDS).contains(&seconds) || closest_offset.length() >= clearance {
        return desired_velocity;
    }
    let urgency = (2.0 * (1.0 - closest_offset.length() / clearance) * (1.0 - seconds / HORIZON_SECONDS)).min(1.0);
    // Two characters that meet head on both keep right.
    let direction = (-closest_offset).try_normalize().unwrap_or(closing_velocity.perp().normalize_or_zero());
    desired_velocity.lerp(direction * desired_velocity.length() / 2.0, urgency)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn torso_turns_only_beyond_the_range_of_the_head() {
        for (bearing, expected_torso) in [(45.0, 0.0), (150.0, 90.0)] {
            let mut gaze = Gaze::default();
            gaze.turn_towards(Degrees(bearing), 1.0);
            assert_eq!(gaze, Gaze { torso: Degrees(expected_torso), ..Gaze::along(Degrees(bearing)) });
        }
    }

    #[test]
    fn only_a_collision_course_deflects_the_velocity() {
        let walker = |y| Track { position: Position::new(3.0, y), velocity: -Position::X, uncertainty: 0.0 };
        assert_eq!(give_way(Position::ZERO, Position::X, &walker(2.0)), Position::X);
        assert!(give_way(Position::ZERO, Position::X, &walker(0.0)).y > 0.0);
    }
}
