//! The state that the controllers of one MIDI channel set, as General MIDI defines it.

use crate::ir::midi::{DEFAULT_BEND_RANGE_SEMITONES, Message, controller};

const MAX_VALUE: f32 = 127.0;
const CENTRE_VALUE: f32 = 64.0;
/// The parameter number that selects no parameter.
const NULL_PARAMETER: [u8; 2] = [127; 2];
const CENTS_PER_SEMITONE: i32 = 100;
/// The number of LSB steps in one MSB step of a 14-bit value.
const LSB_STEP_COUNT: i32 = 128;
const MAX_14_BIT_VALUE: i32 = 0x3fff;
const CENTRE_14_BIT_VALUE: i32 = 0x2000;

/// The values of the controllers that mix a channel, each from 0 to 127.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MidiMix {
    volume: f32,
    expression: f32,
    pan: f32,
}

impl MidiMix {
    /// Unity gain, at the centre.
    pub const DEFAULT: Self = Self { volume: MAX_VALUE, expression: MAX_VALUE, pan: CENTRE_VALUE };

    /// Applies a control change. Controllers that do not affect the mix are ignored.
    pub fn set_controller(&mut self, number: i64, value: f64) {
        let value = (value as f32).clamp(0.0, MAX_VALUE);
        match number {
            controller::VOLUME => self.volume = value,
            controller::EXPRESSION => self.expression = value,
            controller::PAN => self.pan = value,
            controller::RESET_ALL_CONTROLLERS => self.expression = MAX_VALUE,
            _ => {}
        }
    }

    /// Restores the default of controller `number`.
    pub fn clear_controller(&mut self, number: i64) {
        self.set_controller(number, f64::from(if number == controller::PAN { CENTRE_VALUE } else { MAX_VALUE }));
    }

    /// Returns the linear gain. Volume and expression each contribute `40 log10(value / 127)` dB.
    pub fn get_gain(&self) -> f32 {
        (self.volume * self.expression / (MAX_VALUE * MAX_VALUE)).powi(2)
    }

    /// Returns the pan in -1..=1. The values 0 and 1 are both hard left, so that 64 is the exact centre.
    pub fn get_pan(&self) -> f32 {
        ((self.pan - CENTRE_VALUE) / (MAX_VALUE - CENTRE_VALUE)).max(-1.0)
    }
}

/// A snapshot of the controllers that apply to every note of one channel of a MIDI file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MidiChannelState {
    /// Distinguishes the channel from the other channels of its file, and from those of other files.
    pub id: u32,
    /// The volume, expression and pan.
    pub mix: MidiMix,
    /// The sum of the pitch bend and the channel's tuning.
    pub pitch_offset_semitones: f32,
    /// Whether the sustain pedal is down.
    pub is_pedal_down: bool,
}

/// A registered parameter (RPN) that affects playback.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RegisteredParameter {
    /// RPN 0.
    BendRange,
    /// RPN 1.
    FineTuning,
    /// RPN 2.
    CoarseTuning,
}

/// Tracks the registered parameter that data entry controllers apply to.
#[derive(Clone, Copy)]
pub struct ParameterSelection {
    /// The MSB and the LSB.
    number: [u8; 2],
    /// Whether a non-registered parameter was selected more recently than `number`.
    is_overridden: bool,
}

impl Default for ParameterSelection {
    fn default() -> Self {
        Self { number: NULL_PARAMETER, is_overridden: false }
    }
}

impl ParameterSelection {
    /// Applies a control change. If it is a data entry, increment or decrement, returns the parameter that it changes.
    pub fn apply_controller(&mut self, number: i64, value: f64) -> Option<RegisteredParameter> {
        match number {
            controller::RPN_MSB | controller::RPN_LSB => {
                self.number[usize::from(number == controller::RPN_LSB)] = value as u8;
                self.is_overridden = false;
            }
            controller::NRPN_MSB | controller::NRPN_LSB => self.is_overridden = true,
            controller::RESET_ALL_CONTROLLERS => *self = Self::default(),
            controller::DATA_ENTRY_MSB
            | controller::DATA_ENTRY_LSB
            | controller::DATA_INCREMENT
            | controller::DATA_DECREMENT
                if !self.is_overridden =>
            {
                return match self.number {
                    [0, 0] => Some(RegisteredParameter::BendRange),
                    [0, 1] => Some(RegisteredParameter::FineTuning),
                    [0, 2] => Some(RegisteredParameter::CoarseTuning),
                    _ => None,
                };
            }
            _ => {}
        }
        None
    }
}

/// Interprets the messages of one channel of a MIDI file.
#[derive(Clone, Copy)]
pub(super) struct MidiChannel {
    mix: MidiMix,
    is_pedal_down: bool,
    /// The position of the pitch wheel, in -1..1.
    wheel_position: f64,
    selection: ParameterSelection,
    bend_range_cents: i32,
    /// 14 bits, which span -100 to 100 cents.
    fine_tuning: i32,
    /// 14 bits, whose MSB is semitones plus 64.
    coarse_tuning: i32,
}

impl Default for MidiChannel {
    fn default() -> Self {
        Self {
            mix: MidiMix::DEFAULT,
            is_pedal_down: false,
            wheel_position: 0.0,
            selection: ParameterSelection::default(),
            bend_range_cents: DEFAULT_BEND_RANGE_SEMITONES as i32 * CENTS_PER_SEMITONE,
            fine_tuning: CENTRE_14_BIT_VALUE,
            coarse_tuning: CENTRE_14_BIT_VALUE,
        }
    }
}

impl MidiChannel {
    /// Applies a message of a [`MidiEvent`](crate::ir::midi::MidiEvent).
    pub fn apply_message(&mut self, message: Message) {
        match message {
            Message::Bend { semitones } => self.wheel_position = semitones / DEFAULT_BEND_RANGE_SEMITONES,
            Message::Control { number, value } => self.set_controller(number, value),
            Message::NoteOn { .. } | Message::NoteOff { .. } => {}
        }
    }

    fn set_controller(&mut self, number: i64, value: f64) {
        self.mix.set_controller(number, value);
        if let Some(parameter) = self.selection.apply_controller(number, value) {
            self.enter_data(parameter, number, (value as u8).into());
        }
        match number {
            controller::SUSTAIN => self.is_pedal_down = value >= controller::SWITCH_THRESHOLD,
            // RP-015 exempts the volume, the pan and the values of registered parameters from this reset.
            controller::RESET_ALL_CONTROLLERS => {
                self.is_pedal_down = false;
                self.wheel_position = 0.0;
            }
            _ => {}
        }
    }

    /// Applies the data entry controller `number` to `parameter`.
    fn enter_data(&mut self, parameter: RegisteredParameter, number: i64, value: i32) {
        let (data, msb_step, increment) = match parameter {
            RegisteredParameter::BendRange => (&mut self.bend_range_cents, CENTS_PER_SEMITONE, 1),
            RegisteredParameter::FineTuning => (&mut self.fine_tuning, LSB_STEP_COUNT, 1),
            RegisteredParameter::CoarseTuning => (&mut self.coarse_tuning, LSB_STEP_COUNT, LSB_STEP_COUNT),
        };
        let new_data = match number {
            // An MSB clears the LSB.
            controller::DATA_ENTRY_MSB => value * msb_step,
            controller::DATA_ENTRY_LSB => *data / msb_step * msb_step + value.min(msb_step - 1),
            controller::DATA_INCREMENT => *data + increment,
            _ => *data - increment,
        };
        *data = new_data.clamp(0, MAX_14_BIT_VALUE);
    }

    /// Returns the pitch bend at the channel's bend range.
    pub fn get_bend_semitones(&self) -> f64 {
        self.wheel_position * f64::from(self.bend_range_cents) / f64::from(CENTS_PER_SEMITONE)
    }

    fn get_tuning_semitones(&self) -> f64 {
        let coarse_semitones = self.coarse_tuning / LSB_STEP_COUNT - CENTRE_14_BIT_VALUE / LSB_STEP_COUNT;
        f64::from(coarse_semitones) + f64::from(self.fine_tuning) / f64::from(CENTRE_14_BIT_VALUE) - 1.0
    }

    /// Tuning does not apply if `is_percussion`, since a drum's note number is not a pitch.
    pub fn get_state(&self, id: u32, is_percussion: bool) -> MidiChannelState {
        let tuning_semitones = if is_percussion { 0.0 } else { self.get_tuning_semitones() };
        let pitch_offset_semitones = (self.get_bend_semitones() + tuning_semitones) as f32;
        MidiChannelState { id, mix: self.mix, pitch_offset_semitones, is_pedal_down: self.is_pedal_down }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the state after the pitch wheel is moved halfway up and `controllers` are applied.
    fn apply_controllers(controllers: &[(i64, u8)]) -> MidiChannelState {
        let mut channel = MidiChannel::default();
        channel.apply_message(Message::Bend { semitones: 1.0 });
        for &(number, value) in controllers {
            channel.apply_message(Message::Control { number, value: value.into() });
        }
        channel.get_state(0, false)
    }

    #[test]
    fn registered_parameters_set_bend_range_and_tuning() {
        let cases: [(&[(i64, u8)], f32); 11] = [
            (&[], 1.0),
            (&[(101, 0), (100, 0), (6, 12)], 6.0),
            (&[(100, 0), (101, 0), (6, 3), (38, 50)], 1.75),
            (&[(101, 0), (100, 0), (38, 50), (6, 3)], 1.5),
            (&[(101, 0), (100, 0), (6, 3), (38, 49), (96, 0), (96, 0), (97, 0)], 1.75),
            (&[(101, 0), (100, 1), (6, 96)], 1.5),
            (&[(101, 0), (100, 2), (6, 52), (96, 0)], -10.0),
            // Data entry has no effect with no selection, after the null parameter, or for another parameter.
            (&[(6, 12)], 1.0),
            (&[(101, 0), (100, 0), (101, 127), (100, 127), (6, 12)], 1.0),
            (&[(101, 0), (100, 0), (99, 1), (98, 8), (6, 12)], 1.0),
            (&[(101, 0), (100, 5), (6, 12)], 1.0),
        ];
        for (controllers, expected) in cases {
            assert_eq!(apply_controllers(controllers).pitch_offset_semitones, expected, "{controllers:?}");
        }
    }

    #[test]
    fn volume_and_expression_follow_general_midi_curve() {
        for (volume, expression, expected_decibels) in
            [(127, 127, 0.0), (96, 127, -4.9), (127, 64, -11.9), (32, 96, -28.8)]
        {
            let decibels = 20.0 * apply_controllers(&[(7, volume), (11, expression)]).mix.get_gain().log10();
            assert!((decibels - expected_decibels).abs() < 0.05, "{volume} {expression}: {decibels}");
        }
    }

    #[test]
    fn pan_is_centred_at_64() {
        assert_eq!(
            [0, 1, 64, 127].map(|value| apply_controllers(&[(10, value)]).mix.get_pan()),
            [-1.0, -1.0, 0.0, 1.0]
        );
    }

    #[test]
    fn controller_reset_keeps_volume_pan_and_tuning() {
        let retained = [(7, 50), (10, 20), (101, 0), (100, 2), (6, 67)];
        let state = apply_controllers(&[&retained[..], &[(11, 30), (64, 127), (121, 0), (6, 0)]].concat());
        assert_eq!(state, MidiChannelState { pitch_offset_semitones: 3.0, ..apply_controllers(&retained) });
    }
}
