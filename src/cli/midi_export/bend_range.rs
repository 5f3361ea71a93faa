//! The pitch bend range of an exported channel.

use hearken_script::ir::midi::{DEFAULT_BEND_RANGE_SEMITONES, MAX_BEND_SEMITONES, controller};
use midly::{MidiMessage as ChannelMessage, PitchBend};

use super::{TimedMessage, create_control_message};
use crate::MidiMessage;

/// The whole number of semitones of a full deflection of the pitch wheel.
#[derive(Clone, Copy, PartialEq)]
pub struct BendRange(f64);

impl BendRange {
    pub const DEFAULT: Self = Self(DEFAULT_BEND_RANGE_SEMITONES);

    /// Extends the range to include every bend in `messages`, up to the largest that the engine plays.
    pub fn extend_to_fit(&mut self, messages: &[TimedMessage]) {
        for timed_message in messages {
            if let MidiMessage::Bend { semitones } = timed_message.message {
                self.0 = self.0.max(semitones.abs().ceil()).min(MAX_BEND_SEMITONES);
            }
        }
    }

    /// Returns the control changes that set RPN 0 and then deselect it. The default range needs none.
    pub fn create_setup_messages(self) -> Vec<ChannelMessage> {
        if self == Self::DEFAULT {
            return Vec::new();
        }
        let controllers = [
            (controller::RPN_MSB, 0.0),
            (controller::RPN_LSB, 0.0),
            (controller::DATA_ENTRY_MSB, self.0),
            (controller::DATA_ENTRY_LSB, 0.0),
            (controller::RPN_MSB, 127.0),
            (controller::RPN_LSB, 127.0),
        ];
        controllers.map(|(number, value)| create_control_message(number, value)).into()
    }

    pub fn create_bend_message(self, semitones: f64) -> ChannelMessage {
        ChannelMessage::PitchBend { bend: PitchBend::from_f64(semitones / self.0) }
    }
}
