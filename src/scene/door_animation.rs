//! The openness of doors over time.

use std::collections::VecDeque;

use hearken_acoustics::DoorId;

/// A linear transition of one door to a target openness.
#[derive(Clone, Copy)]
pub struct DoorAnimation {
    pub door: DoorId,
    pub start_seconds: f64,
    pub duration_seconds: f64,
    pub target_openness: f64,
}

#[derive(Clone)]
struct ActiveAnimation {
    animation: DoorAnimation,
    initial_openness: f64,
}

impl ActiveAnimation {
    fn is_running(&self, seconds: f64) -> bool {
        seconds < self.animation.start_seconds + self.animation.duration_seconds
    }

    fn get_openness(&self, seconds: f64) -> f64 {
        let DoorAnimation { start_seconds, duration_seconds, target_openness, .. } = self.animation;
        let fraction = if self.is_running(seconds) { (seconds - start_seconds) / duration_seconds } else { 1.0 };
        self.initial_openness * (1.0 - fraction) + target_openness * fraction
    }
}

#[derive(Clone, Default)]
pub struct DoorAnimations {
    /// The animations that have not started, the earliest first if `is_sorted`.
    pending: VecDeque<DoorAnimation>,
    is_sorted: bool,
    /// At most one for each door.
    active: Vec<ActiveAnimation>,
}

impl DoorAnimations {
    pub fn add(&mut self, animation: DoorAnimation) {
        self.pending.push_back(animation);
        self.is_sorted = false;
    }

    /// Advances to `seconds`, and returns the openness of each door that has moved since the previous call.
    ///
    /// An animation starts from the openness of the animation that it interrupts, or else from `get_resting_openness`.
    pub fn advance(&mut self, seconds: f64, get_resting_openness: impl Fn(DoorId) -> f64) -> Vec<(DoorId, f64)> {
        if !std::mem::replace(&mut self.is_sorted, true) {
            self.pending
                .make_contiguous()
                .sort_by(|first, second| first.start_seconds.total_cmp(&second.start_seconds));
        }
        while let Some(animation) = self.pending.pop_front_if(|animation| animation.start_seconds <= seconds) {
            let interrupted = self.active.extract_if(.., |other| other.animation.door == animation.door).next();
            let initial_openness = match interrupted {
                Some(interrupted) => interrupted.get_openness(animation.start_seconds),
                None => get_resting_openness(animation.door),
            };
            self.active.push(ActiveAnimation { animation, initial_openness });
        }
        let changes = self.active.iter().map(|active| (active.animation.door, active.get_openness(seconds))).collect();
        self.active.retain(|active| active.is_running(seconds));
        changes
    }
}
