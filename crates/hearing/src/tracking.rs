//! Constant-velocity Kalman filters that track a source across sounds.

use std::f64::consts::{PI, TAU};

use glam::{DMat2, DMat4, DVec2, DVec4, Vec4Swizzles};
use hearken_core::percepts::Track;
use hearken_core::types::{Degrees, EmitterId, NotFinite, Position};

/// The process noise: the standard deviation of a source's change of velocity in one second, in metres per second.
const VELOCITY_DRIFT: f64 = 0.2;
/// The standard deviation of a new source's velocity, in metres per second.
const INITIAL_VELOCITY_ERROR: f64 = 1.5;
/// A fix whose squared Mahalanobis distance exceeds this is an outlier: a localization error or a teleport.
const OUTLIER_GATE: f64 = 25.0;
/// A track expires after this time without a fix.
const TRACK_TIMEOUT_SECONDS: f64 = 10.0;
/// Distances are clamped to this minimum in conversions between bearings and metres, which are singular at 0.
const MIN_DISTANCE_METRES: f64 = 0.5;

/// A motion model: the coordinates that a tracker assumes to change at a constant rate.
#[doc(alias = "MotionModel")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Tracking {
    /// The source's `x` and `y`. This suits a source that moves in a straight line.
    Cartesian,
    /// The source's bearing and distance. This suits a source that circles or approaches the listener.
    Polar,
}

/// A measurement of a source's position.
#[doc(alias = "Measurement")]
#[derive(Clone, Copy, Debug)]
pub struct Fix {
    /// The time of the measurement, in seconds.
    pub time: f64,
    /// The position of the listener.
    pub from: Position,
    /// The bearing from the listener to the source.
    pub bearing: Degrees,
    /// The distance from the listener to the source, in metres.
    pub distance: f64,
    /// The standard deviation of `bearing`.
    pub bearing_error: Degrees,
    /// The standard deviation of `distance`, as a fraction of the distance.
    pub distance_error: f64,
}

/// A Kalman filter that tracks one source, and extrapolates while the source is silent.
#[derive(Clone, Debug)]
pub struct Tracker {
    model: Tracking,
    time: f64,
    /// The origin of a polar state.
    origin: Position,
    /// Two coordinates and their rates: `x` and `y`, or the bearing in radians and the distance.
    state: DVec4,
    covariance: DMat4,
    was_last_fix_outlier: bool,
}

/// Builds the matrix `[[upper_left, upper_right], [upper_rightᵀ, lower_right]]`.
fn build_symmetric_matrix([upper_left, upper_right, lower_right]: [DMat2; 3]) -> DMat4 {
    let stack = |upper: DVec2, lower: DVec2| DVec4::new(upper.x, upper.y, lower.x, lower.y);
    let lower_left = upper_right.transpose();
    DMat4::from_cols(
        stack(upper_left.x_axis, lower_left.x_axis),
        stack(upper_left.y_axis, lower_left.y_axis),
        stack(upper_right.x_axis, lower_right.x_axis),
        stack(upper_right.y_axis, lower_right.y_axis),
    )
}

/// Returns the Jacobian of the Cartesian position with respect to (bearing in radians, distance). Its `y_axis` is the
/// unit vector along the bearing.
fn polar_jacobian(polar: DVec2) -> DMat2 {
    let radial = DVec2::from_angle(polar.x);
    DMat2::from_cols(radial.perp() * polar.y.max(MIN_DISTANCE_METRES), radial)
}

impl Tracker {
    /// Creates a tracker at the position of `fix`, with a velocity of zero.
    pub fn new(model: Tracking, fix: &Fix) -> Self {
        let mut tracker = Self {
            model,
            time: fix.time,
            origin: fix.from,
            state: DVec4::ZERO,
            covariance: DMat4::ZERO,
            was_last_fix_outlier: false,
        };
        let (measurement, measurement_covariance) = tracker.convert_fix(fix, fix.distance);
        tracker.state = measurement.extend(0.0).extend(0.0);
        let velocity_covariance = tracker.isotropic_covariance(INITIAL_VELOCITY_ERROR);
        tracker.covariance = build_symmetric_matrix([measurement_covariance, DMat2::ZERO, velocity_covariance]);
        tracker
    }

    /// Returns the covariance, in the model's coordinates, of an error of `metres` in every direction.
    fn isotropic_covariance(&self, metres: f64) -> DMat2 {
        let first_coordinate_error = match self.model {
            Tracking::Cartesian => metres,
            Tracking::Polar => metres / self.state.y.max(MIN_DISTANCE_METRES),
        };
        DMat2::from_diagonal(DVec2::new(first_coordinate_error * first_coordinate_error, metres * metres))
    }

    /// Converts a fix to the model's coordinates, with the covariance that it has at `expected_distance` metres.
    fn convert_fix(&self, fix: &Fix, expected_distance: f64) -> (DVec2, DMat2) {
        let polar = DVec2::new(fix.bearing.0.to_radians(), fix.distance);
        let errors = DVec2::new(
            fix.bearing_error.0.to_radians(),
            fix.distance_error * expected_distance.max(MIN_DISTANCE_METRES),
        );
        let covariance = DMat2::from_diagonal(errors * errors + 1e-9);
        match self.model {
            Tracking::Polar => (polar, covariance),
            Tracking::Cartesian => {
                let jacobian = polar_jacobian(polar.with_y(expected_distance));
                (fix.from + jacobian.y_axis * fix.distance, jacobian * covariance * jacobian.transpose())
            }
        }
    }

    /// The prediction step: x ← Fx and P ← FPFᵀ + Q. For white-noise acceleration over a time t, the blocks of Q are
    /// proportional to t³/3, t²/2 and t.
    fn predict(&mut self, time: f64) {
        let seconds = (time - self.time).max(0.0);
        let mut transition = DMat4::IDENTITY;
        transition.z_axis.x = seconds;
        transition.w_axis.y = seconds;
        let drift = self.isotropic_covariance(VELOCITY_DRIFT);
        let process_noise = build_symmetric_matrix(
            [seconds.powi(3) / 3.0, seconds.powi(2) / 2.0, seconds].map(|factor| drift * factor),
        );
        self.state = transition * self.state;
        self.covariance = transition * self.covariance * transition.transpose() + process_noise;
        self.time = self.time.max(time);
    }

    fn position_covariance(&self) -> DMat2 {
        DMat2::from_cols(self.covariance.x_axis.xy(), self.covariance.y_axis.xy())
    }

    /// Predicts the source's position and velocity at `time` seconds.
    #[doc(alias = "predict")]
    pub fn at(&self, time: f64) -> Track {
        let mut predicted = self.clone();
        predicted.predict(time);
        let coordinates = predicted.state.xy();
        let (position, jacobian) = match self.model {
            Tracking::Cartesian => (coordinates, DMat2::IDENTITY),
            Tracking::Polar => {
                let jacobian = polar_jacobian(coordinates);
                (self.origin + jacobian.y_axis * coordinates.y, jacobian)
            }
        };
        let covariance = jacobian * predicted.position_covariance() * jacobian.transpose();
        Track {
            position,
            velocity: jacobian * predicted.state.zw(),
            uncertainty: (covariance.x_axis.x + covariance.y_axis.y).sqrt(),
        }
    }

    /// Updates the estimate with a measurement. One outlier is ignored, and a second consecutive outlier restarts the
    /// track. A fix that is not finite is ignored.
    #[doc(alias = "update")]
    pub fn observe(&mut self, fix: &Fix) {
        let values =
            [fix.time, fix.from.x, fix.from.y, fix.bearing.0, fix.distance, fix.bearing_error.0, fix.distance_error];
        if NotFinite::check(values).is_err() {
            return;
        }
        self.predict(fix.time);
        let Track { position, velocity, .. } = self.at(fix.time);
        let offset = position - fix.from;
        if self.model == Tracking::Polar {
            // The listener can have moved, so the state is converted to its current position.
            let polar = DVec2::new(offset.to_angle(), offset.length());
            let rates = polar_jacobian(polar).inverse() * velocity;
            self.origin = fix.from;
            self.state = DVec4::new(polar.x, polar.y, rates.x, rates.y);
        }

        // The covariance uses the predicted distance. The measured distance would give short fixes too much weight.
        let (measurement, measurement_covariance) = self.convert_fix(fix, offset.length());
        let mut innovation = measurement - self.state.xy();
        if self.model == Tracking::Polar {
            innovation.x = (innovation.x + PI).rem_euclid(TAU) - PI;
        }
        let inverse_innovation_covariance = (self.position_covariance() + measurement_covariance).inverse();
        let is_outlier = innovation.dot(inverse_innovation_covariance * innovation) > OUTLIER_GATE;
        if is_outlier && self.was_last_fix_outlier {
            *self = Self::new(self.model, fix);
            return;
        }
        self.was_last_fix_outlier = is_outlier;
        if !is_outlier {
            self.correct(innovation, inverse_innovation_covariance);
        }
    }

    /// The correction step. With H = [I 0], the gain K = PHᵀS⁻¹ combines the first two columns of P. Then x ← x + Ky,
    /// and P ← (I - KH)P, which is symmetrized to remove rounding errors.
    fn correct(&mut self, innovation: DVec2, inverse_innovation_covariance: DMat2) {
        let [gain_x, gain_y] = [inverse_innovation_covariance.x_axis, inverse_innovation_covariance.y_axis]
            .map(|column| self.covariance.x_axis * column.x + self.covariance.y_axis * column.y);
        self.state += gain_x * innovation.x + gain_y * innovation.y;
        let covariance =
            (DMat4::IDENTITY - DMat4::from_cols(gain_x, gain_y, DVec4::ZERO, DVec4::ZERO)) * self.covariance;
        self.covariance = (covariance + covariance.transpose()) * 0.5;
    }

    fn is_current(&self, time: f64) -> bool {
        time - self.time < TRACK_TIMEOUT_SECONDS
    }
}

/// One listener's tracker for each emitter.
#[derive(Default)]
pub struct TrackerTable(Vec<(EmitterId, Tracker)>);

impl TrackerTable {
    /// Applies `fix`, if there is one, and returns the emitter's track at `time` seconds.
    pub fn update(&mut self, emitter: EmitterId, model: Tracking, time: f64, fix: Option<Fix>) -> Option<Track> {
        if let Some(fix) = fix {
            self.0.retain(|(_, tracker)| tracker.model == model && tracker.is_current(time));
            match self.0.iter_mut().find(|(id, _)| *id == emitter) {
                Some((_, tracker)) => tracker.observe(&fix),
                None => self.0.push((emitter, Tracker::new(model, &fix))),
            }
        }
        self.0.iter().find(|(id, _)| *id == emitter).map(|(_, tracker)| tracker.at(time))
    }

    /// Returns each track that has not expired at `time` seconds.
    pub fn predict_all(&self, time: f64) -> impl Iterator<Item = (EmitterId, Track)> {
        let current = self.0.iter().filter(move |(_, tracker)| tracker.is_current(time));
        current.map(move |(emitter, tracker)| (*emitter, tracker.at(time)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn exact_fix(time: f64, position: Position) -> Fix {
        Fix {
            time,
            from: Position::ZERO,
            bearing: Degrees::of(position),
            distance: position.length(),
            bearing_error: Degrees(1.0),
            distance_error: 0.05,
        }
    }

    #[test]
    fn each_model_extrapolates_its_own_kind_of_motion() {
        let line: fn(f64) -> Position = |time| Position::new(10.0, -5.0 + time);
        let circle: fn(f64) -> Position = |time| Position::from_angle(0.4 * time) * 5.0;
        for (model, trajectory) in [(Tracking::Cartesian, line), (Tracking::Polar, circle)] {
            let mut tracker = Tracker::new(model, &exact_fix(0.0, trajectory(0.0)));
            for time in (1..=20).map(|index| f64::from(index) / 2.0) {
                tracker.observe(&exact_fix(time, trajectory(time)));
            }
            assert!(tracker.at(12.0).position.distance(trajectory(12.0)) < 0.05, "{model:?}");
        }
    }

    #[test]
    fn one_outlier_is_ignored_and_two_restart_the_track() {
        let start = Position::new(10.0, 0.0);
        let mut tracker = Tracker::new(Tracking::Cartesian, &exact_fix(0.0, start));
        tracker.observe(&exact_fix(0.1, -start));
        assert!(tracker.at(0.1).position.distance(start) < 1e-9);
        tracker.observe(&exact_fix(0.2, -start));
        assert!(tracker.at(0.2).position.distance(-start) < 1e-9);
    }
}
