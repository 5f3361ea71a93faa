//! Physical constants that the mixer and the hearing model share.

/// The speed of sound in air at 20 °C, in metres per second.
pub const SPEED_OF_SOUND: f64 = 343.0;
/// The time that sound takes to travel the radius of an average head, 8.75 cm, in seconds.
pub const HEAD_RADIUS_SECONDS: f64 = 0.0875 / SPEED_OF_SOUND;
