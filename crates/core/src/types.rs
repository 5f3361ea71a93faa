//! Ids, positions, angles and emissions, which the engine, hearing and the game exchange.

use std::sync::Arc;

use crate::bands::Bands;
use crate::decibels::Decibels;
use crate::dsp::signal::Block;
use crate::time::Frame;

/// A position in metres from the map's top left corner. `x` increases to the right and `y` downwards.
pub type Position = glam::DVec2;

/// An angle in degrees. As a bearing, 0 is along `x` and 90 along `y`. As an azimuth, 0 is ahead and 90 to the right.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Degrees(pub f64);

impl Degrees {
    /// Returns the bearing of the vector `direction`.
    #[doc(alias = "from_direction")]
    #[inline]
    pub fn of(direction: Position) -> Self {
        Self(direction.to_angle().to_degrees())
    }

    /// Returns the unit vector that has this bearing.
    #[inline]
    pub fn direction(self) -> Position {
        Position::from_angle(self.0.to_radians())
    }

    /// Converts this bearing to an azimuth from -180 to 180, relative to the bearing `facing`.
    #[doc(alias = "relative_to")]
    #[inline]
    pub fn seen_facing(self, facing: Self) -> Self {
        Self((self.0 - facing.0 + 180.0).rem_euclid(360.0) - 180.0)
    }
}

/// The error for a position, a height or a bearing that is infinite or NaN.
#[derive(Debug, thiserror::Error)]
#[error("a position, a height or a bearing must be made of finite numbers")]
pub struct NotFinite;

impl NotFinite {
    /// Returns an error if any of `numbers` is infinite or NaN.
    #[doc(hidden)]
    pub fn check(numbers: impl IntoIterator<Item = f64>) -> Result<(), Self> {
        numbers.into_iter().all(f64::is_finite).ok_or(Self)
    }
}

/// Game-defined ownership of a sound. Percepts include it, even after the emitter is removed.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Identity {
    /// The owner's id, such as an entity id. A listener with the same owner does not notice the sound.
    pub owner: Option<u64>,
    /// The group's name, such as a faction. A listener can have a relation to a group.
    pub group: Option<Arc<str>>,
}

/// Identifies an emitter. An engine assigns one id to each object, and never reuses it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub struct EmitterId(pub u64);

/// Identifies a listener.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub struct ListenerId(pub u64);

/// Identifies one sound, from its onset to its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub struct EmissionId(pub u64);

/// One block of an object's dry audio, before gains, panning and buses.
#[derive(Clone, Debug)]
pub struct DryBlock {
    /// The object that produced the block.
    pub emitter: EmitterId,
    /// The block's first frame. Omitted blocks are silent.
    pub frame: Frame,
    /// The offset in the block at which a note or a trigger started, in frames.
    pub onset: Option<u8>,
    /// The script's label for the sound.
    pub tag: Option<Arc<str>>,
    /// The sound pressure at 1 m. A mean square of 1 is 0 dB SPL.
    pub pressure: Block,
}

/// A sound that was emitted in the level.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Emission {
    /// The id that the sound's percepts refer to.
    pub id: EmissionId,
    /// The emitter that made the sound.
    pub emitter: EmitterId,
    /// The onset time, in seconds.
    pub time: f64,
    /// The emitter's position at the onset.
    pub position: Position,
    /// The level at 1 m of the loudest 20 ms in the first second.
    pub level: Decibels,
    /// The band energies at 1 m of each 20 ms in the first second. An energy of 1 is 0 dB.
    pub first_second: Arc<[Bands]>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bearing_90_points_along_y() {
        assert_eq!(Degrees::of(Position::new(0.0, 3.0)), Degrees(90.0));
        assert!(Degrees(90.0).direction().distance(Position::Y) < 1e-15);
    }

    #[test]
    fn azimuth_wraps_to_half_turn() {
        assert_eq!(Degrees(10.0).seen_facing(Degrees(350.0)), Degrees(20.0));
        assert_eq!(Degrees(350.0).seen_facing(Degrees(730.0)), Degrees(-20.0));
    }

    #[test]
    fn check_rejects_nan_and_infinity() {
        assert!(NotFinite::check([0.0, f64::MAX]).is_ok());
        assert!(NotFinite::check([0.0, f64::NAN]).is_err());
        assert!(NotFinite::check([f64::NEG_INFINITY]).is_err());
    }
}
