//! Estimates the direction and the distance of a source.

use hearken_acoustics::{Level, Way};
use hearken_core::bands::Bands;
use hearken_core::decibels::Decibels;
use hearken_core::rng::Chance;
use hearken_core::types::{Degrees, Position};

use crate::binaural_cues::BinauralCues;
use crate::listener::Listener;
use crate::tracking::Fix;
use crate::units::MAX_DISTANCE_METRES;

/// The relative distance error if the listener is given the source's level at 1 m.
const EXACT_LEVEL_DISTANCE_ERROR: f64 = 0.05;
/// The relative distance error if the listener assumes the reference level of the recognized sound.
const ASSUMED_LEVEL_DISTANCE_ERROR: f64 = 0.3;
/// Both errors of an ideal listener, which are not 0 so that a tracker's covariance is invertible.
const IDEAL_ERROR: f64 = 1e-4;
/// At this signal-to-noise energy ratio, the variance of the cues is twice that of a clear sound.
const DOUBLE_VARIANCE_SNR: f64 = 30.0;

pub struct LocalizationInput<'a> {
    pub path: &'a Way,
    /// The received band energies.
    pub energies: Bands,
    /// The source's assumed level at 1 m, minus the received level.
    pub attenuation: Decibels,
    pub is_source_level_exact: bool,
    /// The signal-to-noise energy ratio.
    pub snr: f64,
    /// Determines the errors, so that the percepts of a sound agree until the listener takes a new fix.
    pub seed: u64,
    /// Used only by an ideal listener.
    pub true_position: Position,
}

pub struct Location {
    pub bearing: Degrees,
    /// The distance in metres.
    pub distance: f64,
    /// The estimated position, moved to an open point that the listener can reach.
    pub position: Position,
    /// The last corner or opening on the strongest branch of the path.
    pub via: Option<Position>,
    pub confidence: f64,
    pub cues: BinauralCues,
    bearing_error_radians: f64,
    relative_distance_error: f64,
}

impl Location {
    pub fn to_fix(&self, time: f64, listener_position: Position) -> Fix {
        Fix {
            time,
            from: listener_position,
            bearing: self.bearing,
            distance: self.distance,
            bearing_error: Degrees(self.bearing_error_radians.to_degrees()),
            distance_error: self.relative_distance_error,
        }
    }
}

pub fn localize_source(input: &LocalizationInput<'_>, listener: &Listener, level: Option<&Level>) -> Location {
    let &LocalizationInput { path, energies, snr, true_position, .. } = input;
    let arrival_azimuth = path.bearing.seen_facing(listener.facing).0.to_radians();
    let centroid_hz = f64::from((energies * Bands::centres()).sum() / energies.sum().max(f32::MIN_POSITIVE));
    let exact_cues = BinauralCues::from_azimuth(arrival_azimuth, centroid_hz);
    let via = path.branches[0].via;
    if listener.is_ideal {
        return Location {
            bearing: Degrees::of(true_position - listener.position),
            distance: true_position.distance(listener.position),
            position: true_position,
            via,
            confidence: 1.0,
            cues: exact_cues,
            bearing_error_radians: IDEAL_ERROR,
            relative_distance_error: IDEAL_ERROR,
        };
    }

    let error_scale = ((1.0 + DOUBLE_VARIANCE_SNR / snr.max(0.01)) / path.spread.max(0.05)).sqrt();
    let cues = exact_cues.with_errors(error_scale, &mut Chance::new(input.seed));
    let azimuth = cues.estimate_azimuth(centroid_hz);
    let bearing = Degrees(listener.facing.0 + azimuth.to_degrees());
    // In a free field, amplitude is inversely proportional to distance.
    let distance = input.attenuation.gain().clamp(1.0, MAX_DISTANCE_METRES);
    let free_field_position = listener.position + bearing.direction() * distance;
    let position = match level {
        Some(level) if level.covers(listener.position) => level.walk_towards(listener.position, free_field_position),
        _ => free_field_position,
    };
    Location {
        bearing,
        distance,
        position,
        via,
        confidence: path.agreement() * path.spread.sqrt() * snr / (1.0 + snr),
        cues,
        bearing_error_radians: BinauralCues::azimuth_error(azimuth, error_scale),
        relative_distance_error: if input.is_source_level_exact {
            EXACT_LEVEL_DISTANCE_ERROR
        } else {
            ASSUMED_LEVEL_DISTANCE_ERROR
        },
    }
}
