//! The script type `Midi`: a message that a script fills in and sends to a patch.

use super::MidiChannelState;
use crate::ir::midi::Message;
use crate::library::{Context, Methods, ScriptObject, Setup, SetupError};

/// Holds one MIDI message.
#[derive(Clone, Copy, Default)]
pub struct Midi {
    /// `None` until the script sets a message.
    pub message: Option<Message>,
    /// For a message from a MIDI file, the state of its channel after the message.
    pub channel: Option<MidiChannelState>,
}

impl Midi {
    fn set_message(&mut self, message: Message) {
        *self = Self { message: Some(message), channel: None };
    }

    fn set_note_on(&mut self, _: &mut Context<'_>, pitch: f64, velocity: f64) {
        self.set_message(Message::NoteOn { pitch, velocity });
    }

    fn set_note_off(&mut self, _: &mut Context<'_>, pitch: f64, _velocity: f64) {
        self.set_message(Message::NoteOff { pitch });
    }

    fn set_bend(&mut self, _: &mut Context<'_>, semitones: f64) {
        self.set_message(Message::Bend { semitones });
    }

    fn set_control(&mut self, _: &mut Context<'_>, number: i64, value: f64) {
        self.set_message(Message::Control { number, value });
    }
}

impl ScriptObject for Midi {
    const NAME: &'static str = "Midi";
    const DOC: &'static str = "Holds one MIDI message, to pass to a patch's `SetMidiIn`.";

    fn create(_: &Setup<'_>) -> Result<Self, SetupError> {
        Ok(Self::default())
    }

    fn declare(methods: &mut Methods<'_, Self>) {
        const CONTROL_DOC: &str = "Sets the message to a control change. `value` is from 0 to 127.";
        methods
            .add("NoteOn", ["pitch", "velocity"], "Sets the message to a note-on.", Self::set_note_on)
            .add("NoteOff", ["pitch", "velocity"], "Sets the message to a note-off.", Self::set_note_off)
            .add("Bend", ["semitones"], "Sets the message to a pitch bend.", Self::set_bend)
            .add("Control", ["number", "value"], CONTROL_DOC, Self::set_control);
    }
}
