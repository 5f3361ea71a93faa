//! The state that all listeners read.

use std::sync::Arc;

use hearken_acoustics::Level;

use crate::ambience::Ambience;
use crate::profiler::StageProfiler;
use crate::salience::SalienceFilter;
use crate::sound_library::TemplateLibrary;
use crate::units::steps_to_seconds;

pub struct HearingContext {
    /// The index of the current step or, between steps, of the next one.
    pub step: u64,
    pub seed: u64,
    /// Whether to report an `Arrival` for each sound at each listener.
    pub reports_arrivals: bool,
    pub ambience: Ambience,
    pub library: Arc<TemplateLibrary>,
    pub level: Option<Level>,
    pub filters: Vec<SalienceFilter>,
    pub profiler: StageProfiler,
}

impl HearingContext {
    /// Returns the time at the end of the current step.
    pub fn step_end_seconds(&self) -> f64 {
        steps_to_seconds(self.step + 1)
    }
}
