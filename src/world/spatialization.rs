//! Converts a propagation result to the mixer parameters with which the player hears an object.

use hearken_acoustics::Way;
use hearken_core::bands::Bands;
use hearken_core::decibels::Decibels;
use hearken_core::types::{Degrees, NotFinite, Position};
use hearken_engine::Perspective;

/// The player hears nothing beyond this distance, at which spreading alone attenuates by 54 dB.
pub const MAX_DISTANCE_METRES: f64 = 500.0;
/// The fraction of an occluded sound's reverberation that arrives through the same opening as its direct path.
const DIRECTIONAL_REVERB_FRACTION: f32 = 0.4;
/// The bands near 250 Hz and 3 kHz, to which the low-pass filter is fitted.
const LOW_BAND: usize = 1;
const HIGH_BAND: usize = 9;
/// The band whose reverberant energy sets the level of the reverb send.
const REVERB_BAND: usize = 3;
const MIN_CUTOFF_HZ: f64 = 100.0;

#[derive(Clone, Copy, PartialEq)]
pub struct Pose {
    pub position: Position,
    pub facing: Degrees,
}

impl Pose {
    pub fn new(position: Position, facing: Degrees) -> Result<Self, NotFinite> {
        NotFinite::check([position.x, position.y, facing.0])?;
        Ok(Self { position, facing })
    }
}

/// `path` runs from the player to an object that faces along `facing`. By reciprocity, sound returns by the same path.
pub fn compute_perspective(path: &Way, facing: Degrees, player: Pose, camera: Pose) -> Perspective {
    let distance = path.metres();
    // The direct energy relative to free field, where it is 1 / distance².
    let occlusion = 1.0 - (path.direct.0[LOW_BAND] * distance.max(1.0).powi(2) as f32).min(1.0);
    let wet = path.reverberation * (1.0 - DIRECTIONAL_REVERB_FRACTION * occlusion);
    let dry = path.total.above(wet);

    // A one-pole low-pass passes the energy g / (1 + (f / cutoff)²). With r = high / low, equating the ratio at the two
    // frequencies gives cutoff² = (r * high_hz² - low_hz²) / (1 - r), and then g = low * (1 + (low_hz / cutoff)²).
    let select_bands = |bands: Bands| [bands.0[LOW_BAND], bands.0[HIGH_BAND]].map(f64::from);
    let [low, high] = select_bands(dry);
    let [low_hz, high_hz] = select_bands(Bands::centres());
    let ratio = high / low.max(f64::MIN_POSITIVE);
    let cutoff_squared = (ratio * high_hz.powi(2) - low_hz.powi(2)).max(0.0) / (1.0 - ratio).max(0.0);
    let cutoff = cutoff_squared.sqrt().max(MIN_CUTOFF_HZ);

    // The mixer has no high-pass filter for the loss of bass in an aperture, so the gain splits the difference.
    let flat_gain = if high > low { (low * high).sqrt() } else { low };

    let apparent_offset = player.position + path.departure.direction() * distance - camera.position;
    Perspective {
        gain: Decibels::from_power(flat_gain * (1.0 + (low_hz / cutoff).powi(2))),
        reverberation: Decibels::from_power(wet.0[REVERB_BAND].into()),
        azimuth: Degrees::of(apparent_offset).seen_facing(camera.facing),
        // Panning narrows to the centre within 1 m, so that walking through a source does not swap the channels.
        focus: apparent_offset.length().min(1.0),
        off_axis: path.bearing.seen_facing(facing),
        distance,
        cutoff,
        is_overheard: false,
    }
}
