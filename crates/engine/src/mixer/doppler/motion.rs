//! Separates the changes of a path's length into motion, which shifts pitch, and teleports, which do not.

use hearken_core::constants::SPEED_OF_SOUND;

/// The time constant of each smoothing stage, which hides that positions arrive only once per game frame.
const SMOOTHING_SECONDS: f64 = 0.05;
/// A shorter step is a rounding error.
const MIN_STEP_METRES: f64 = 1e-6;
/// A step up to this long is always motion. On its own it shifts the pitch by at most 9 cents.
const MIN_TELEPORT_METRES: f64 = 0.25;
/// A step is motion if it is within this multiple of the preceding steps.
const MAX_STEP_GROWTH: f64 = 3.0;
/// The weight of a step in `recent_step_metres` falls by this factor with each later step. The memory spans the closest
/// approach of a fly-by, where one step can be 0.
const STEP_DECAY: f64 = 0.5;
/// After this long with no step, the mover is at rest.
const REST_TIMEOUT_SECONDS: f64 = 0.25;
/// The lower bound on the interval between steps. Updates reach the renderer in bursts, so a measured one can be 0.
const MIN_INTERVAL_SECONDS: f64 = 1.0 / 30.0;

/// The part of a path's length that one of its two ends has caused.
#[derive(Clone, Copy, Default)]
pub struct MotionTracker {
    /// The latest input, which is `target_metres + teleport_metres`.
    input_metres: f64,
    /// The initial length plus all motion.
    target_metres: f64,
    first_stage_metres: f64,
    /// The output of the second smoothing stage.
    pub smoothed_metres: f64,
    /// The sum of all teleports.
    pub teleport_metres: f64,
    /// The last step that was motion.
    last_motion_metres: f64,
    /// The last step if it was a teleport, and otherwise 0.
    last_teleport_metres: f64,
    /// A decaying maximum of the lengths of the steps that were motion.
    recent_step_metres: f64,
    last_interval_seconds: f64,
    seconds_since_step: f64,
}

impl MotionTracker {
    pub fn new(metres: f64) -> Self {
        Self {
            input_metres: metres,
            target_metres: metres,
            first_stage_metres: metres,
            smoothed_metres: metres,
            ..Self::default()
        }
    }

    /// Advances both smoothing stages by `seconds`, in closed form. When the target steps, the first stage keeps the
    /// length continuous, and the second keeps its slope, and so the pitch, continuous too.
    pub fn advance_time(&mut self, seconds: f64) {
        self.seconds_since_step += seconds;
        let first_error = self.first_stage_metres - self.target_metres;
        let second_error = self.smoothed_metres - self.target_metres;
        // A settled tracker stops here, so that its errors never decay to denormal numbers.
        if first_error.abs() + second_error.abs() > MIN_STEP_METRES {
            let time_constants = seconds / SMOOTHING_SECONDS;
            let decay = (-time_constants).exp();
            self.first_stage_metres = self.target_metres + first_error * decay;
            self.smoothed_metres = self.target_metres + (second_error + first_error * time_constants) * decay;
        }
    }

    /// Steps to `metres`. A step is a teleport if it is supersonic, or much longer than the steps before it.
    pub fn set_length(&mut self, metres: f64) {
        let step = metres - self.input_metres;
        if step.abs() < MIN_STEP_METRES {
            return;
        }
        self.input_metres = metres;
        let interval = std::mem::take(&mut self.seconds_since_step).clamp(MIN_INTERVAL_SECONDS, REST_TIMEOUT_SECONDS);
        if interval == REST_TIMEOUT_SECONDS {
            self.last_motion_metres = 0.0;
            self.last_teleport_metres = 0.0;
            self.recent_step_metres = 0.0;
        }
        // A sudden start cannot be told from a teleport until a second step follows in the same direction.
        let previous_metres = self.recent_step_metres.max(self.last_teleport_metres * step.signum());
        // A long game frame makes a long step.
        let interval_growth = (interval / self.last_interval_seconds.max(MIN_INTERVAL_SECONDS)).max(1.0);
        let max_metres = MIN_TELEPORT_METRES + MAX_STEP_GROWTH * previous_metres * interval_growth;
        if step.abs() <= max_metres.min(SPEED_OF_SOUND * interval) {
            self.last_motion_metres = step;
            self.last_teleport_metres = 0.0;
            self.recent_step_metres = step.abs().max(self.recent_step_metres * STEP_DECAY);
        } else {
            // Motion continues through a teleport, so that the pitch does not dip.
            self.last_teleport_metres = step - self.last_motion_metres;
            self.teleport_metres += self.last_teleport_metres;
        }
        self.target_metres += self.last_motion_metres;
        self.last_interval_seconds = interval;
    }
}
