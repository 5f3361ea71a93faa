//! The game's control of the mix: buses, snapshots, voice limits and meters. The mix does not affect listeners.

use hearken_core::decibels::Decibels;
use hearken_core::time::Frame;
use hearken_project::Compiled;
use hearken_script::ir::mix::{Steal, encode_parameter_value};
use hearken_script::ir::types::Value;
use hearken_script::library::Script;

use crate::bus_resources::{ConflictPolicy, MixIndices};
use crate::error::check_finite;
use crate::journal::{BusCommand, CommandOutput, EngineCommand, Setting};
use crate::{CEILING_RANGE_DECIBELS, Engine, EngineError, Meter};

/// A value from the game has no clock, so a duration in beats uses the initial tempo of 120 BPM.
pub(crate) const DEFAULT_SECONDS_PER_BEAT: f64 = 0.5;

pub(crate) fn check_ceiling(ceiling: f64) -> Result<(), EngineError> {
    CEILING_RANGE_DECIBELS.contains(&ceiling).ok_or(EngineError::InvalidLimiterCeiling { ceiling })
}

impl Engine {
    /// Adds the buses and snapshots of a file. Creating an object also adds those that its script imports.
    pub fn load_mix(&mut self, file: &Compiled) -> Result<(), EngineError> {
        for script in file.iter_all_scripts() {
            let script = self.revisions.get_latest(script).clone();
            self.ensure_mix(&script)?;
        }
        Ok(())
    }

    /// Applies [`EngineCommand::Script`], and records it on the first use of `script`.
    pub(crate) fn ensure_mix(&mut self, script: &Script) -> Result<MixIndices, EngineError> {
        let indices = self.resources.register_mix(script, ConflictPolicy::Reject, &mut self.commands)?;
        self.journal.record_script(script);
        Ok(indices)
    }

    /// The names of the buses in stem order, starting with `Master`.
    pub fn buses(&self) -> impl Iterator<Item = &str> {
        self.resources.mix.bus_names()
    }

    fn send_bus_command(&mut self, bus: &str, command: BusCommand) -> Result<(), EngineError> {
        let bus = self.resources.mix.find_bus(bus)?;
        self.change_setting(Setting::Bus(bus, command));
        Ok(())
    }

    /// Sets the base gain of a bus, which snapshots blend from.
    pub fn set_bus_gain(&mut self, bus: &str, gain: Decibels) -> Result<(), EngineError> {
        self.set_bus_gain_at(bus, gain, self.now())
    }

    /// Sets the base gain of a bus exactly on `frame`, or as soon as possible if `frame` has passed. The gain ramps
    /// over 5 ms.
    pub fn set_bus_gain_at(&mut self, bus: &str, gain: Decibels, frame: Frame) -> Result<(), EngineError> {
        let gain = if gain < Decibels::SILENCE { Decibels::SILENCE } else { gain };
        self.set_bus_parameter(bus, "gain", &gain.into(), 0.0, frame.max(self.now()))
    }

    /// Ramps a parameter of a bus to `value` over `seconds`. `knob` is `gain`, a send such as `send.Hall`, a ducking
    /// depth such as `duck.Speech`, or a port of an effect such as `water.amount`.
    #[doc(alias = "set_bus_parameter")]
    pub fn set_bus_knob(
        &mut self,
        bus: &str,
        knob: &str,
        value: impl Into<Value>,
        seconds: f64,
    ) -> Result<(), EngineError> {
        self.set_bus_parameter(bus, knob, &value.into(), check_finite("seconds", seconds)?, self.now())
    }

    pub(crate) fn set_bus_parameter(
        &mut self,
        bus_name: &str,
        parameter_name: &str,
        value: &Value,
        ramp_seconds: f64,
        frame: Frame,
    ) -> Result<(), EngineError> {
        let bus = self.resources.mix.find_bus(bus_name)?;
        let (index, parameter) = self.resources.mix.find_parameter(bus, parameter_name)?;
        let slots = parameter
            .ty
            .encode(value)
            .map_err(|cause| EngineError::InvalidValue { name: parameter_name.to_owned(), cause })?;
        let value = encode_parameter_value(&parameter.ty, parameter.range, &slots, DEFAULT_SECONDS_PER_BEAT)
            .unwrap_or(parameter.value);
        let setting = Setting::Bus(bus, BusCommand::SetParameter(index, value, ramp_seconds));
        self.execute_infallible(EngineCommand::Setting(setting, frame));
        Ok(())
    }

    /// Sets the player's volume slider for a bus, from 0 to 1. The gain is `volume` squared, and snapshots do not
    /// change it.
    pub fn set_volume(&mut self, bus: &str, volume: f64) -> Result<(), EngineError> {
        self.send_bus_command(bus, BusCommand::SetVolume(check_finite("volume", volume)? as f32))
    }

    /// Sets the maximum number of audible voices on a bus. The limit of `Master` is the limit of the engine.
    pub fn set_voice_limit(&mut self, bus: &str, voices: u32, steal: Steal) -> Result<(), EngineError> {
        self.send_bus_command(bus, BusCommand::SetLimit(voices, steal))
    }

    /// Ramps the weight of a snapshot to `amount`, from 0 to 1, over `seconds`.
    pub fn blend_snapshot(&mut self, snapshot: &str, amount: f64, seconds: f64) -> Result<(), EngineError> {
        let index = self.resources.mix.find_snapshot(snapshot)?;
        let weight = check_finite("amount", amount)?.clamp(0.0, 1.0) as f32;
        self.change_setting(Setting::Blend(index, weight, check_finite("seconds", seconds)?));
        Ok(())
    }

    /// Returns the meter of a bus, which runs from the next update on. The meter of `Master` precedes the limiter.
    pub fn meter(&mut self, bus: &str) -> Result<Meter, EngineError> {
        let bus = self.resources.mix.find_bus(bus)?;
        // A game may call this on every frame, and only the first call changes the engine.
        if let Some(meter) = self.resources.mix.get_meter(bus) {
            return Ok(meter.clone());
        }
        let CommandOutput::Meter(meter) = self.execute(EngineCommand::Meter(bus))? else {
            unreachable!("`EngineCommand::Meter` outputs a meter")
        };
        Ok(meter)
    }

    /// Whether any bus has a meter, for the game or for a script. The mix is then rendered even if it is not audible.
    #[doc(hidden)]
    pub fn has_meter(&self) -> bool {
        (0..self.resources.mix.bus_count()).any(|bus| self.resources.mix.get_meter(bus).is_some())
    }

    /// Sets the highest true peak of the output, from -60 to 0 dBTP. The default is 0.
    pub fn set_limiter_ceiling(&mut self, Decibels(ceiling): Decibels) -> Result<(), EngineError> {
        check_ceiling(ceiling)?;
        self.change_setting(Setting::LimiterCeiling(ceiling));
        Ok(())
    }

    /// Enables binaural rendering, which uses a head model instead of panning. It applies only to the stereo layout.
    #[doc(alias = "set_binaural")]
    pub fn set_headphones(&mut self, has_headphones: bool) {
        self.change_setting(Setting::Headphones(has_headphones));
    }
}
