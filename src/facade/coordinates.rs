//! Converts between a game's coordinates and the level's.

use hearken_acoustics::Shape;

use crate::{Degrees, Listener, News, Position, Track};

/// The coordinate system of a game, relative to its level. A level is in metres from its top left corner, with `y`
/// increasing down the rows.
///
/// A facing is in degrees from `x` towards `y`. An azimuth is always positive to the listener's right, and a body's
/// radius is always in metres.
#[derive(Clone, Copy, Debug, PartialEq)]
#[doc(alias = "CoordinateSystem")]
pub struct Space {
    /// The game's units in one metre, such as 32 for a game in pixels.
    pub units_per_metre: f64,
    /// Whether `y` increases towards the top of the map. A 3D game with Y up passes `(x, z)` and leaves this false.
    pub is_y_up: bool,
    /// The position of the level's top left corner, in the game's coordinates.
    pub corner: Position,
}

impl Default for Space {
    fn default() -> Self {
        Self { units_per_metre: 1.0, is_y_up: false, corner: Position::ZERO }
    }
}

impl Space {
    fn get_axis_signs(self) -> Position {
        Position::new(1.0, if self.is_y_up { -1.0 } else { 1.0 })
    }

    /// Converts a length from the game's units to metres.
    pub fn metres(self, length: f64) -> f64 {
        length / self.units_per_metre
    }

    /// Converts a position from the game's coordinates to the level's.
    pub fn to_level(self, position: Position) -> Position {
        (position - self.corner) * self.get_axis_signs() / self.units_per_metre
    }

    /// Converts a position from the level's coordinates to the game's.
    pub fn to_game(self, position: Position) -> Position {
        self.corner + self.vector_to_game(position)
    }

    pub(super) fn vector_to_game(self, vector: Position) -> Position {
        vector * self.get_axis_signs() * self.units_per_metre
    }

    pub(super) fn facing_to_level(self, facing: Degrees) -> Degrees {
        Degrees(facing.0 * self.get_axis_signs().y)
    }

    pub(super) fn shape_to_level(self, shape: Shape) -> Shape {
        shape.map_points(|point| self.to_level(point))
    }

    pub(super) fn listener_to_level(self, listener: Listener) -> Listener {
        Listener {
            position: self.to_level(listener.position),
            height: self.metres(listener.height),
            facing: self.facing_to_level(listener.facing),
            ..listener
        }
    }

    pub(super) fn track_to_game(self, track: Track) -> Track {
        Track {
            position: self.to_game(track.position),
            velocity: self.vector_to_game(track.velocity),
            uncertainty: track.uncertainty * self.units_per_metre,
        }
    }

    pub(super) fn convert_news_to_game(self, news: &mut [News]) {
        if self == Self::default() {
            return;
        }
        for item in news {
            match item {
                News::Emission(emission) => emission.position = self.to_game(emission.position),
                News::Percept(percept) => {
                    percept.position = self.to_game(percept.position);
                    percept.distance *= self.units_per_metre;
                    percept.via = percept.via.map(|via| self.to_game(via));
                    percept.track = percept.track.map(|track| self.track_to_game(track));
                }
                News::Arrival(_) => {}
            }
        }
    }
}
