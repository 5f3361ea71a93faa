//! Position and direction over time.

use crate::{Degrees, Position};

/// Motion along a polyline at a constant speed, which stops at the last point.
#[derive(Clone, Debug)]
pub struct Trajectory {
    /// There is at least one point.
    pub points: Vec<Position>,
    /// In metres per second.
    pub speed: f64,
    /// `None` faces the direction of travel.
    pub facing: Option<Degrees>,
    /// In metres above the ground.
    pub height: f64,
}

impl Trajectory {
    pub fn is_moving(&self) -> bool {
        self.points.len() > 1
    }

    /// Returns the position and the facing at `seconds` after the start.
    pub fn get_pose(&self, seconds: f64) -> (Position, Degrees) {
        let mut remaining_metres = seconds * self.speed;
        let mut position = self.points[0];
        let mut heading = Position::X;
        for [from, to] in self.points.array_windows().filter(|[from, to]| from != to) {
            position = from.move_towards(*to, remaining_metres);
            heading = to - from;
            remaining_metres -= heading.length();
            if remaining_metres <= 0.0 {
                break;
            }
        }
        (position, self.facing.unwrap_or_else(|| Degrees::of(heading)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pose_follows_segments_and_stops_at_last_point() {
        let points = [[0.0, 0.0], [4.0, 0.0], [4.0, 0.0], [4.0, 2.0]].map(Position::from).into();
        let trajectory = Trajectory { points, speed: 2.0, facing: None, height: 0.0 };
        assert_eq!(trajectory.get_pose(1.0), (Position::new(2.0, 0.0), Degrees::of(Position::X)));
        assert_eq!(trajectory.get_pose(2.5), (Position::new(4.0, 1.0), Degrees::of(Position::Y)));
        assert_eq!(trajectory.get_pose(60.0), (Position::new(4.0, 2.0), Degrees::of(Position::Y)));
    }
}
