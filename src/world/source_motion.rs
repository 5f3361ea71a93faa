//! Finds how much of a change of distance is due to an object's motion, and not the player's. The two have different
//! Doppler shifts.

use hearken_core::types::Position;

/// A position and its height above the ground.
pub type Point = (Position, f64);

/// The two ends of the path from an object to the player.
#[derive(Clone, Copy)]
pub struct PathEnds {
    pub source: Point,
    pub player: Point,
}

fn compute_distance((from, from_height): Point, (to, to_height): Point) -> f64 {
    (to - from).length().hypot(to_height - from_height)
}

impl PathEnds {
    /// Returns the part of `distance_change`, the change of the path's length since `previous`, that the source caused.
    pub fn compute_source_travel(self, previous: Self, distance_change: f64) -> f64 {
        if self.source == previous.source {
            return 0.0;
        }
        if self.player == previous.player {
            return distance_change;
        }
        // With both ends moving, the straight line stands in for the path. That changes the pitch only to second order.
        let get_change = |player| compute_distance(self.source, player) - compute_distance(previous.source, player);
        get_change(self.player).midpoint(get_change(previous.player))
    }
}
