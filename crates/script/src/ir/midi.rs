//! MIDI messages, and their encoding as table rows.

/// General MIDI's pitch bend range, which applies until RPN 0 sets another.
pub const DEFAULT_BEND_RANGE_SEMITONES: f64 = 2.0;
/// The largest pitch bend that a source plays, in either direction.
pub const MAX_BEND_SEMITONES: f64 = 48.0;
/// General MIDI's percussion channel, counted from 1.
pub const PERCUSSION_CHANNEL: u8 = 10;

/// The numbers of the standard controllers.
#[expect(missing_docs, reason = "the names are those of the MIDI specification")]
pub mod controller {
    /// A switch controller is on from this value up.
    pub const SWITCH_THRESHOLD: f64 = 64.0;

    pub const MODULATION: i64 = 1;
    pub const DATA_ENTRY_MSB: i64 = 6;
    pub const VOLUME: i64 = 7;
    pub const PAN: i64 = 10;
    pub const EXPRESSION: i64 = 11;
    pub const DATA_ENTRY_LSB: i64 = 38;
    pub const SUSTAIN: i64 = 64;
    pub const SOFT_PEDAL: i64 = 67;
    pub const DATA_INCREMENT: i64 = 96;
    pub const DATA_DECREMENT: i64 = 97;
    pub const NRPN_LSB: i64 = 98;
    pub const NRPN_MSB: i64 = 99;
    pub const RPN_LSB: i64 = 100;
    pub const RPN_MSB: i64 = 101;
    pub const ALL_SOUND_OFF: i64 = 120;
    pub const RESET_ALL_CONTROLLERS: i64 = 121;
    pub const ALL_NOTES_OFF: i64 = 123;
    pub const POLY_MODE_ON: i64 = 127;
}

/// A MIDI channel message. Pitches are MIDI note numbers, and may be fractional.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Message {
    /// Starts a note.
    NoteOn {
        /// The note number; 60 is middle C.
        pitch: f64,
        /// The velocity, from 1 to 127.
        velocity: f64,
    },
    /// Releases a note.
    NoteOff {
        /// The note number.
        pitch: f64,
    },
    /// Sets the pitch bend.
    Bend {
        /// The pitch offset, in semitones.
        semitones: f64,
    },
    /// A control change.
    Control {
        /// The controller number.
        number: i64,
        /// The controller value, from 0 to 127.
        value: f64,
    },
}

impl Message {
    /// Encodes the message as its kind and two data values.
    #[doc(hidden)]
    #[inline]
    pub fn to_cells(self) -> [f64; 3] {
        match self {
            Self::NoteOn { pitch, velocity } => [0.0, pitch, velocity],
            Self::NoteOff { pitch } => [1.0, pitch, 0.0],
            Self::Bend { semitones } => [2.0, 0.0, semitones],
            Self::Control { number, value } => [3.0, number as f64, value],
        }
    }

    /// Decodes the result of `to_cells`.
    #[doc(hidden)]
    #[inline]
    pub fn from_cells([kind, first, second]: [f64; 3]) -> Self {
        match kind as u8 {
            0 => Self::NoteOn { pitch: first, velocity: second },
            1 => Self::NoteOff { pitch: first },
            2 => Self::Bend { semitones: second },
            _ => Self::Control { number: first as i64, value: second },
        }
    }
}

/// A timestamped message from a MIDI file.
#[derive(Clone, Copy, Debug)]
pub struct MidiEvent {
    /// The time since the start of the file, in beats.
    pub beats: f64,
    /// The time since the start of the file, in seconds at the file's tempo.
    pub seconds: f64,
    /// The track number, from 1.
    pub track: u32,
    /// The channel number, from 1.
    pub channel: u8,
    /// The channel's General MIDI program number, from 0.
    pub program: u8,
    /// The message. A pitch bend is at the default range, since `MidiFile` applies RPN 0 during playback.
    pub message: Message,
}

impl MidiEvent {
    /// The number of table columns that an event occupies.
    pub const COLUMN_COUNT: usize = 8;

    /// Encodes the event as a table row.
    pub fn to_row(self) -> [f64; Self::COLUMN_COUNT] {
        let [kind, first, second] = self.message.to_cells();
        [self.beats, self.seconds, self.track.into(), self.channel.into(), self.program.into(), kind, first, second]
    }

    /// Decodes the result of [`to_row`](Self::to_row).
    pub fn from_row(row: &[f64; Self::COLUMN_COUNT]) -> Self {
        let [beats, seconds, track, channel, program, kind, first, second] = *row;
        let message = Message::from_cells([kind, first, second]);
        Self { beats, seconds, track: track as u32, channel: channel as u8, program: program as u8, message }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_have_their_version_1_encoding() {
        for (message, cells) in [
            (Message::NoteOn { pitch: 60.0, velocity: 100.0 }, [0.0, 60.0, 100.0]),
            (Message::NoteOff { pitch: 61.0 }, [1.0, 61.0, 0.0]),
            (Message::Bend { semitones: -2.0 }, [2.0, 0.0, -2.0]),
            (Message::Control { number: 64, value: 127.0 }, [3.0, 64.0, 127.0]),
        ] {
            assert_eq!(message.to_cells(), cells);
            assert_eq!(Message::from_cells(cells), message);
        }
    }
}
