//! The game's calls that stop every sound of a bus, a clock or an object.

use hearken_core::time::{Clock, Frame};

use crate::error::check_finite;
use crate::journal::{EngineCommand, StopTarget};
use crate::messages::Command;
use crate::{Engine, EngineError, IntoEmitterId};

impl Engine {
    /// Fades out every sound of an object over `seconds`, and ends its running events. Paused sounds end at once.
    ///
    /// The object keeps its variables, and later events play. An object that has been released is destroyed without
    /// finishing its `Release` event. The call does nothing if the object is gone.
    pub fn stop_all_on_object(&mut self, object: impl IntoEmitterId, seconds: f64) -> Result<(), EngineError> {
        self.request_stop(StopTarget::Object(object.into_emitter_id()), seconds)
    }

    /// Does what [`Self::stop_all_on_object`] does, for every object on `clock`. Call it when a level is unloaded while
    /// its clock is paused, after dropping the level's handles.
    pub fn stop_all_on_clock(&mut self, clock: Clock, seconds: f64) -> Result<(), EngineError> {
        self.request_stop(StopTarget::Clock(clock), seconds)
    }

    /// Fades out every sound that plays on a bus or on its descendants, over `seconds`. An object whose channels are
    /// all on those buses is stopped as by [`Self::stop_all_on_object`].
    pub fn stop_all_on_bus(&mut self, bus: &str, seconds: f64) -> Result<(), EngineError> {
        self.request_stop(StopTarget::Bus(self.resources.mix.find_bus(bus)?), seconds)
    }

    fn request_stop(&mut self, target: StopTarget, seconds: f64) -> Result<(), EngineError> {
        let seconds = check_finite("seconds", seconds)?.max(0.0);
        self.execute_infallible(EngineCommand::StopAll(target, seconds, self.now()));
        Ok(())
    }

    /// Applies [`EngineCommand::StopAll`].
    pub(crate) fn schedule_stop(&mut self, target: StopTarget, seconds: f64, frame: Frame) {
        let target = match target {
            StopTarget::Bus(bus) => StopTarget::Bus(bus),
            StopTarget::Clock(clock) => StopTarget::Clock(clock),
            StopTarget::Object(id) if let Some(slot) = self.objects.find_slot(id) => StopTarget::Object(slot),
            StopTarget::Object(_) => return,
        };
        self.commands.push(frame, Command::StopAll(target, seconds));
    }
}
