//! Optional wall-clock timing of the processing stages.

use std::cell::Cell;
use std::time::{Duration, Instant};

use hearken_core::profile::{Part, Profile};

#[derive(Clone, Copy)]
pub enum Stage {
    Analysis,
    Propagation,
    Attention,
    Recognition,
    Localization,
}

/// The name of each [`Stage`] in a profile.
const STAGE_NAMES: [&str; 5] = ["packets", "propagation", "masking and attention", "recognition", "location"];

#[derive(Default)]
pub struct StageProfiler {
    pub is_enabled: bool,
    /// The stage that is being timed, and the instant at which it started.
    current_stage: Cell<Option<(Stage, Instant)>>,
    stage_durations: [Cell<Duration>; STAGE_NAMES.len()],
    update_duration: Cell<Duration>,
    max_update_duration: Cell<Duration>,
}

impl StageProfiler {
    /// Attributes the time from now on to `stage`, or to no stage, and returns the previous stage.
    pub fn switch_stage(&self, stage: Option<Stage>) -> Option<Stage> {
        let now = self.is_enabled.then(Instant::now)?;
        let (previous_stage, start) = self.current_stage.replace(stage.map(|stage| (stage, now)))?;
        let elapsed = now - start;
        self.stage_durations[previous_stage as usize].update(|total| total + elapsed);
        self.update_duration.update(|total| total + elapsed);
        Some(previous_stage)
    }

    /// Runs `work` and attributes its duration to `stage`, not to the enclosing stage.
    pub fn measure<T>(&self, stage: Stage, work: impl FnOnce() -> T) -> T {
        let enclosing_stage = self.switch_stage(Some(stage));
        let result = work();
        self.switch_stage(enclosing_stage);
        result
    }

    pub fn end_update(&self) {
        self.switch_stage(None);
        self.max_update_duration.update(|duration| duration.max(self.update_duration.take()));
    }

    /// Returns the accumulated durations and resets them.
    pub fn take_profile(&self) -> Profile {
        let mut profile = Profile::default();
        for (name, duration) in STAGE_NAMES.iter().zip(&self.stage_durations) {
            profile.add(Part::Hearing, name, duration.take().as_secs_f64());
        }
        profile.with(Profile { slowest_hearing: self.max_update_duration.take().as_secs_f64(), ..Profile::default() })
    }
}
