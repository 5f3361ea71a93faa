//! Decodes and validates the arguments of a host call.

use hearken_core::decibels::Decibels;
use hearken_core::time::Duration;
use hearken_script::ir::mix::{Steal, encode_parameter_value};
use hearken_script::ir::types::{Slot, Type};
use hearken_vm::{Call, Fault};

use super::source::VoiceLimit;
use super::voices::VoiceId;

/// A script's `Voice` value has the source index in this many low bits, and the serial number above them. Serial
/// numbers start at 1, so 0 is no voice.
const SOURCE_INDEX_BITS: u32 = 16;
const MAX_GAIN_DECIBELS: f64 = 60.0;
pub const MIN_PITCH_RATIO: f64 = 1.0 / 64.0;
pub const MAX_PITCH_RATIO: f64 = 16.0;

/// Typed access to the registers of a host call. `register` is the index of an argument's first slot.
pub trait CallArguments {
    /// Reads a finite number.
    fn read_number(&self, register: usize) -> Result<f64, Fault>;

    /// Reads a duration of two slots as non-negative seconds.
    fn read_seconds(&self, register: usize) -> Result<f64, Fault>;

    /// Reads decibels, up to [`MAX_GAIN_DECIBELS`], as a linear gain.
    fn read_gain(&self, register: usize) -> Result<f32, Fault>;

    /// Reads a pitch ratio, clamped to the supported range.
    fn read_pitch_ratio(&self, register: usize) -> Result<f64, Fault>;

    /// Reads the value for a port or a bus parameter, and the ramp duration in seconds that follows the value.
    fn read_parameter(&self, ty: &Type, range: [f32; 2], register: usize) -> Result<(f32, f64), Fault>;

    /// Reads a voice count and the stealing policy that follows the count.
    fn read_voice_limit(&self, register: usize) -> VoiceLimit;

    fn read_voice(&self, register: usize) -> VoiceId;

    /// Sets the call's result to a `Voice`, or to no voice if `serial` is `None`.
    fn return_voice(&mut self, source: usize, serial: Option<u64>);
}

impl CallArguments for Call<'_> {
    fn read_number(&self, register: usize) -> Result<f64, Fault> {
        let value = f64::from_bits(self.registers[register]);
        if value.is_finite() { Ok(value) } else { Err(Fault::NOT_FINITE) }
    }

    fn read_seconds(&self, register: usize) -> Result<f64, Fault> {
        let duration = Duration { seconds: self.read_number(register)?, beats: self.read_number(register + 1)? };
        Ok(duration.in_seconds(self.seconds_per_beat).max(0.0))
    }

    fn read_gain(&self, register: usize) -> Result<f32, Fault> {
        Ok(Decibels(self.read_number(register)?.min(MAX_GAIN_DECIBELS)).gain() as f32)
    }

    fn read_pitch_ratio(&self, register: usize) -> Result<f64, Fault> {
        Ok(self.read_number(register)?.clamp(MIN_PITCH_RATIO, MAX_PITCH_RATIO))
    }

    fn read_parameter(&self, ty: &Type, range: [f32; 2], register: usize) -> Result<(f32, f64), Fault> {
        let value = encode_parameter_value(ty, range, &self.registers[register..], self.seconds_per_beat)
            .ok_or(Fault::NOT_FINITE)?;
        // An enum cannot be interpolated, so its setter has no duration.
        let seconds =
            if matches!(ty, Type::Enum(_)) { 0.0 } else { self.read_seconds(register + ty.slot_count() as usize)? };
        Ok((value, seconds))
    }

    fn read_voice_limit(&self, register: usize) -> VoiceLimit {
        VoiceLimit {
            max_count: (self.registers[register] as i64).clamp(0, u32::MAX.into()) as u32,
            steal: Steal::from_slot(self.registers[register + 1]),
        }
    }

    fn read_voice(&self, register: usize) -> VoiceId {
        let slot = self.registers[register];
        VoiceId { source: usize::from(slot as u16), serial: slot >> SOURCE_INDEX_BITS }
    }

    fn return_voice(&mut self, source: usize, serial: Option<u64>) {
        self.registers[0] = serial.map_or(0, |serial| serial << SOURCE_INDEX_BITS | source as Slot);
    }
}
