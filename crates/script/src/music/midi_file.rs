//! The script type `MidiFile`: a cursor over the events of a MIDI file.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use hearken_core::time::Duration;

use super::Midi;
use super::midi_channel::MidiChannel;
use crate::ir::midi::{Message, MidiEvent, PERCUSSION_CHANNEL};
use crate::ir::object::{Table, TableFormat};
use crate::library::{Context, Handle, InitializerError, Methods, NativeResult, ScriptObject, Setup, SetupError};

const CHANNEL_COUNT: usize = 16;

/// The source of channel ids, which are only compared for equality.
static NEXT_CHANNEL_ID: AtomicU32 = AtomicU32::new(0);

pub struct MidiFile {
    table: Arc<Table>,
    /// The number of calls of `Next`, which is the 1-based index of the current event.
    position: usize,
    /// The state of each channel after the current event.
    channels: [MidiChannel; CHANNEL_COUNT],
    /// The id of `channels[0]`. The others follow consecutively.
    first_channel_id: u32,
}

/// Maps a channel number to an index into `channels`. Valid numbers are 1 to 16, but a corrupt bank may contain any.
fn channel_to_index(channel: u8) -> usize {
    usize::from(channel) % CHANNEL_COUNT
}

impl MidiFile {
    fn new(table: Arc<Table>) -> Self {
        let first_channel_id = NEXT_CHANNEL_ID.fetch_add(CHANNEL_COUNT as u32, Ordering::Relaxed);
        Self { table, position: 0, channels: Default::default(), first_channel_id }
    }

    /// Returns the event that is `offset` events before the current one.
    fn get_event(&self, offset: usize) -> Option<MidiEvent> {
        let (rows, _) = self.table.cells.as_chunks();
        rows.get(self.position.checked_sub(1 + offset)?).map(MidiEvent::from_row)
    }

    fn get_current_event(&self) -> NativeResult<MidiEvent> {
        self.get_event(0).ok_or("a `MidiFile` has an event only after `Next` gives true")
    }

    /// Returns the time from the previous event, or from the start of the file, to the current event.
    fn get_delta_time(&self, get_time: fn(MidiEvent) -> f64) -> NativeResult<f64> {
        Ok(get_time(self.get_current_event()?) - self.get_event(1).map_or(0.0, get_time))
    }

    fn advance(&mut self, _: &mut Context<'_>) -> bool {
        self.position += 1;
        let Some(event) = self.get_event(0) else { return false };
        self.channels[channel_to_index(event.channel)].apply_message(event.message);
        true
    }

    fn copy_to(&mut self, context: &mut Context<'_>, destination: Handle<Midi>) -> NativeResult {
        let MidiEvent { channel: channel_number, mut message, .. } = self.get_current_event()?;
        let index = channel_to_index(channel_number);
        let channel = &self.channels[index];
        if let Message::Bend { semitones } = &mut message {
            *semitones = channel.get_bend_semitones();
        }
        let state = channel.get_state(self.first_channel_id + index as u32, channel_number == PERCUSSION_CHANNEL);
        *context.get_mut(&destination)? = Midi { message: Some(message), channel: Some(state) };
        Ok(())
    }

    fn restart(&mut self, _: &mut Context<'_>) {
        self.position = 0;
        self.channels = Default::default();
    }
}

impl ScriptObject for MidiFile {
    const NAME: &'static str = "MidiFile";
    const DOC: &'static str = "Reads the notes, pitch bends and control changes of a `.mid` file, one event at a time.";
    const TAKES_TABLE: bool = true;

    fn create(setup: &Setup<'_>) -> Result<Self, SetupError> {
        let table = setup.table.filter(|table| table.format == TableFormat::Midi);
        Ok(Self::new(table.ok_or(InitializerError::ExpectedMidiFile)?.clone()))
    }

    fn declare(methods: &mut Methods<'_, Self>) {
        let make_getter = |get_field: fn(MidiEvent) -> i64| {
            move |this: &mut Self, _: &mut Context<'_>| this.get_current_event().map(get_field)
        };
        methods
            .add("Next", [], "Advances to the next event, and returns whether there is one.", Self::advance)
            .add(
                "Gap",
                [],
                "Returns the time since the previous event in seconds, at the file's own tempo.",
                |this: &mut Self, _: &mut Context<'_>| {
                    this.get_delta_time(|event| event.seconds).map(Duration::seconds)
                },
            )
            .add(
                "GapInBeats",
                [],
                "Returns the time since the previous event in beats, so that playback follows the clock's tempo.",
                |this: &mut Self, _: &mut Context<'_>| this.get_delta_time(|event| event.beats).map(Duration::beats),
            )
            .add(
                "CopyTo",
                ["message"],
                "Copies the current event to `message`, with the volume, pan, pitch bend and pedal of its MIDI channel.",
                Self::copy_to,
            )
            .add("Track", [], "Returns the event's track number, from 1.", make_getter(|event| event.track.into()))
            .add(
                "Channel",
                [],
                "Returns the event's MIDI channel, from 1. Drums are on channel 10.",
                make_getter(|event| event.channel.into()),
            )
            .add(
                "Program",
                [],
                "Returns the General MIDI program number of the event's channel, from 0.",
                make_getter(|event| event.program.into()),
            )
            .add("Restart", [], "Rewinds to before the first event, and resets the MIDI channels.", Self::restart);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_support::{TestCaller, create_from_table};

    #[test]
    fn bend_range_applies_to_its_own_channel_until_restart() {
        let events = [
            (1.0, 1, Message::Bend { semitones: -1.0 }),
            (1.0, 1, Message::Control { number: 101, value: 0.0 }),
            (1.0, 1, Message::Control { number: 100, value: 0.0 }),
            (1.0, 1, Message::Control { number: 6, value: 12.0 }),
            (1.5, 1, Message::Bend { semitones: -1.0 }),
            (3.5, 2, Message::Bend { semitones: -1.0 }),
        ];
        let rows = events.map(|(beats, channel, message)| {
            MidiEvent { beats, seconds: 0.0, track: 1, channel, program: 0, message }.to_row()
        });
        let table = Table { columns: MidiEvent::COLUMN_COUNT, cells: rows.concat(), format: TableFormat::Midi };
        let mut file: MidiFile = create_from_table(table).unwrap();
        let mut caller = TestCaller::new(0);
        let message = caller.add_object(Midi::default());
        let context = &mut caller.context();
        for _ in 0..2 {
            assert!(file.get_current_event().is_err());
            let mut bends = Vec::new();
            while file.advance(context) {
                file.copy_to(context, message()).unwrap();
                if let Some(Message::Bend { semitones }) = context.get(&message()).unwrap().message {
                    bends.push((file.get_delta_time(|event| event.beats).unwrap(), semitones));
                }
            }
            assert_eq!(bends, [(1.0, -1.0), (0.5, -6.0), (2.0, -1.0)]);
            file.restart(context);
        }
    }
}
