//! Pairs the note-ons of a source with their ends.

use midly::num::u7;

use super::{TimedMessage, to_data_byte};
use crate::MidiMessage;

const KEY_COUNT: usize = 128;
/// The length of a one-shot that is never released.
const ONE_SHOT_SECONDS: f64 = 0.25;

/// Where a note ends if it is never released, unless the next such note of its key starts earlier.
#[derive(Clone, Copy)]
pub enum UnreleasedEnd {
    /// After [`ONE_SHOT_SECONDS`], for a source whose voices end by themselves.
    OneShot,
    /// At the end of the run, for a source that sustains its notes.
    EndOfRun { seconds: f64 },
}

pub struct Note {
    pub key: u7,
    pub velocity: f64,
    pub start_seconds: f64,
    pub end_seconds: f64,
    /// The index of the note-on message.
    pub start_index: usize,
    /// The index of the note-off message, or `start_index` if there is none.
    pub end_index: usize,
}

/// The indices of the notes of one key that have had no note-off, the earliest first.
#[derive(Clone, Default)]
struct OpenNotes {
    without_length: Vec<usize>,
    with_length: Vec<usize>,
}

impl OpenNotes {
    /// Removes the note that a note-off at `seconds` ends.
    ///
    /// Every pairing of overlapping notes gives the same MIDI events. The latest note is selected, because an earlier
    /// one may be a one-shot that has decayed without a note-off.
    fn take_held_note(&mut self, notes: &[Note], seconds: f64) -> Option<usize> {
        self.without_length
            .pop()
            .or_else(|| std::iter::from_fn(|| self.with_length.pop()).find(|index| notes[*index].end_seconds > seconds))
    }
}

/// Returns the notes in `messages`, in order of their starts.
pub fn collect_notes(messages: &[TimedMessage], unreleased_end: UnreleasedEnd) -> Vec<Note> {
    let mut notes = Vec::new();
    let mut open_notes_by_key = vec![OpenNotes::default(); KEY_COUNT];
    for (message_index, &TimedMessage { seconds, message, length_seconds }) in messages.iter().enumerate() {
        let (MidiMessage::NoteOn { pitch, .. } | MidiMessage::NoteOff { pitch }) = message else { continue };
        let key = to_data_byte(pitch);
        let open_notes = &mut open_notes_by_key[usize::from(key.as_int())];
        if let MidiMessage::NoteOn { velocity, .. } = message {
            let (indices, end_seconds) = match (length_seconds, unreleased_end) {
                (Some(length), _) => (&mut open_notes.with_length, seconds + length),
                (None, UnreleasedEnd::OneShot) => (&mut open_notes.without_length, seconds + ONE_SHOT_SECONDS),
                (None, UnreleasedEnd::EndOfRun { seconds }) => (&mut open_notes.without_length, seconds),
            };
            indices.push(notes.len());
            notes.push(Note {
                key,
                velocity,
                start_seconds: seconds,
                end_seconds,
                start_index: message_index,
                end_index: message_index,
            });
        } else if let Some(index) = open_notes.take_held_note(&notes, seconds) {
            notes[index].end_seconds = seconds;
            notes[index].end_index = message_index;
        }
    }
    for &[index, next_index] in open_notes_by_key.iter().flat_map(|open| open.without_length.array_windows()) {
        notes[index].end_seconds = notes[index].end_seconds.min(notes[next_index].start_seconds);
    }
    notes
}
