//! Exports the notes of a run as a Standard MIDI File, whose beats and bars are those of the scripts' clock.

mod bend_range;
mod notes;

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};
use std::sync::Arc;

use hearken_script::ir::midi::PERCUSSION_CHANNEL;
use hearken_script::ir::object::Asset;
use hearken_script::ir::plan::{Lifetime, Plan};
use hearken_script::music::{ParameterSelection, RegisteredParameter};
use midly::num::u7;
use midly::{Format, Header, MetaMessage, MidiMessage as ChannelMessage, Smf, Timing, TrackEvent, TrackEventKind};

use self::bend_range::BendRange;
use self::notes::{UnreleasedEnd, collect_notes};
use crate::scene::{Record, RecordKind, Run};
use crate::{Beat, Clock, Frame, MidiMessage, SampleRate};

const TICKS_PER_BEAT: u16 = 960;
/// MIDI's default tempo, 120 beats per minute, which applies if fewer than two beats have passed.
const DEFAULT_BEAT_SECONDS: f64 = 0.5;
/// A tempo event has 24 bits.
const MAX_BEAT_MICROSECONDS: u32 = 0xff_ffff;
/// A tempo event is written when the accumulated timing error would exceed this.
const MAX_DRIFT_SECONDS: f64 = 1e-4;
const CHANNEL_COUNT: u8 = 16;
/// General MIDI's percussion channel, counted from 0.
const DRUM_CHANNEL: u8 = PERCUSSION_CHANNEL - 1;
/// The built-in drum kit, whose pitches are those of General MIDI.
const DRUM_PATCH: &str = "Takim";
/// The closest General MIDI program to each built-in instrument.
const PROGRAMS: [(&str, u8); 5] = [("StringSynth", 24), ("Bell", 14), ("Bass", 38), ("Lead", 80), ("Pad", 89)];

#[derive(Clone, Copy)]
struct TimedMessage {
    seconds: f64,
    message: MidiMessage,
    /// The length of a note that releases itself.
    length_seconds: Option<f64>,
}

/// The track of one source.
struct SourceTrack<'a> {
    name: String,
    plan: Option<&'a Plan>,
    /// Counted from 0.
    channel: u8,
    messages: &'a [TimedMessage],
}

pub struct MidiExporter {
    clock: Clock,
    rate: SampleRate,
    beats: Vec<Beat>,
    /// The messages of each track, by the names of its object and its source.
    tracks: BTreeMap<(Arc<str>, String), Vec<TimedMessage>>,
}

fn to_data_byte(value: f64) -> u7 {
    u7::new(value.round().clamp(0.0, 127.0) as u8)
}

fn create_control_message(number: i64, value: f64) -> ChannelMessage {
    ChannelMessage::Controller { controller: to_data_byte(number as f64), value: to_data_byte(value) }
}

/// Sorts events that have absolute ticks, converts those to deltas, and terminates the track.
fn encode_track(mut events: Vec<(u64, TrackEventKind<'_>)>) -> Vec<TrackEvent<'_>> {
    // Within one tick, note-ons are last, so that a note-off cannot end the next note of its pitch.
    events.sort_by_key(|(tick, kind)| {
        (*tick, matches!(kind, TrackEventKind::Midi { message: ChannelMessage::NoteOn { .. }, .. }))
    });
    let end_tick = events.last().map_or(0, |(tick, _)| *tick);
    events.push((end_tick, TrackEventKind::Meta(MetaMessage::EndOfTrack)));
    let mut track = Vec::new();
    let mut previous_tick = 0;
    for (tick, kind) in events {
        track.push(TrackEvent { delta: ((tick - previous_tick) as u32).into(), kind });
        previous_tick = tick;
    }
    track
}

/// Uses the smallest denominator, from 2² to 2⁵, that gives a whole numerator. A beat is a quarter note.
fn create_time_signature(beats_per_bar: f64) -> MetaMessage<'static> {
    let get_numerator = |exponent: u8| beats_per_bar * f64::from(1 << exponent) / 4.0;
    let exponent = (2..=5).find(|exponent| get_numerator(*exponent).fract() == 0.0).unwrap_or(5);
    // The last two fields are the defaults: 24 MIDI clocks per click, and 8 thirty-second notes per quarter note.
    MetaMessage::TimeSignature(get_numerator(exponent) as u8, exponent, 24, 8)
}

/// Returns `None` if the source plays audio files.
fn find_plan<'a>(run: &'a Run, object_name: &str, source_name: &str) -> Option<&'a Plan> {
    let (_, object) = run.objects().find(|(name, _)| *name == object_name)?;
    let program = object.script().program();
    let source = program.sources.iter().find(|source| source.name == source_name)?;
    let Asset::Patch(plan_index) = source.asset else { return None };
    Some(&program.plans[usize::from(plan_index)])
}

impl MidiExporter {
    /// Follows the music clock if any object uses it, or else the clock of the first object.
    pub fn new(run: &mut Run) -> Self {
        let iter_clocks = || run.objects().map(|(_, object)| object.script().program().clock);
        let clock = iter_clocks().find(|clock| *clock == Clock::Music).or(iter_clocks().next()).unwrap_or_default();
        run.engine().follow_beats(clock);
        Self { clock, rate: run.rate(), beats: Vec::new(), tracks: BTreeMap::new() }
    }

    pub fn add_beats(&mut self, beats: &[Beat]) {
        for beat in beats.iter().filter(|beat| beat.clock == self.clock) {
            self.beats.pop_if(|previous| previous.frame == beat.frame);
            self.beats.push(*beat);
        }
    }

    pub fn add_records(&mut self, records: &[Record]) {
        for record in records {
            let (object, source, message, length_seconds) = match &record.kind {
                RecordKind::Note { object, source, pitch, velocity, length, .. } => {
                    (object, source, MidiMessage::NoteOn { pitch: *pitch, velocity: *velocity }, *length)
                }
                RecordKind::Keyboard { object, source, message } => (object, source, *message, None),
                _ => continue,
            };
            let track = self.tracks.entry((object.clone(), source.clone())).or_default();
            track.push(TimedMessage { seconds: record.seconds, message, length_seconds });
        }
    }

    /// Returns the duration of one beat, starting at the beat `index`. The last beat has that of its predecessor.
    fn get_beat_seconds(&self, index: usize) -> f64 {
        let index = index.min(self.beats.len().saturating_sub(2));
        self.beats[index..].first_chunk().map_or(DEFAULT_BEAT_SECONDS, |[beat, next]| {
            (self.rate.seconds(next.frame) - self.rate.seconds(beat.frame)) / (next.count - beat.count).max(1e-9)
        })
    }

    /// Interpolates linearly from the latest beat at or before `seconds`.
    fn to_tick(&self, seconds: f64) -> u64 {
        let index = self.beats.partition_point(|beat| self.rate.seconds(beat.frame) <= seconds).saturating_sub(1);
        let (start_seconds, start_beats) =
            self.beats.get(index).map_or((0.0, 0.0), |beat| (self.rate.seconds(beat.frame), beat.count));
        let beats = start_beats + (seconds - start_seconds) / self.get_beat_seconds(index);
        (beats * f64::from(TICKS_PER_BEAT)).round() as u64
    }

    /// Builds the track of tempo and time signature events.
    fn build_tempo_track(&self) -> Vec<TrackEvent<'static>> {
        let mut events = Vec::new();
        let mut written_beat_seconds = 0.0;
        let mut written_bar_length = 0.0;
        let mut drift_seconds: f64 = 0.0;
        for (index, beat) in self.beats.iter().enumerate() {
            let tick = self.to_tick(self.rate.seconds(beat.frame));
            let beat_seconds = self.get_beat_seconds(index);
            drift_seconds += written_beat_seconds - beat_seconds;
            if drift_seconds.abs() > MAX_DRIFT_SECONDS {
                written_beat_seconds = beat_seconds;
                drift_seconds = 0.0;
                let microseconds = ((beat_seconds * 1e6).round() as u32).min(MAX_BEAT_MICROSECONDS);
                events.push((tick, TrackEventKind::Meta(MetaMessage::Tempo(microseconds.into()))));
            }
            if beat.bar_length != written_bar_length {
                written_bar_length = beat.bar_length;
                events.push((tick, TrackEventKind::Meta(create_time_signature(beat.bar_length))));
            }
        }
        encode_track(events)
    }

    /// Converts one track's messages, and gives each note-on a note-off.
    fn convert_messages(
        &self,
        messages: &[TimedMessage],
        bend_range: BendRange,
        unreleased_end: UnreleasedEnd,
    ) -> Vec<(u64, ChannelMessage)> {
        let mut events = Vec::new();
        let mut selection = ParameterSelection::default();
        for (index, &TimedMessage { seconds, message, .. }) in messages.iter().enumerate() {
            let message = match message {
                MidiMessage::Bend { semitones } => bend_range.create_bend_message(semitones),
                MidiMessage::Control { number, value } => {
                    // A script's bends are in semitones, so a bend range that it sends must not rescale them.
                    if selection.apply_controller(number, value) == Some(RegisteredParameter::BendRange) {
                        continue;
                    }
                    create_control_message(number, value)
                }
                MidiMessage::NoteOn { .. } | MidiMessage::NoteOff { .. } => continue,
            };
            events.push((index, self.to_tick(seconds), message));
        }
        for note in collect_notes(messages, unreleased_end) {
            let start_tick = self.to_tick(note.start_seconds);
            let end_tick = self.to_tick(note.end_seconds).max(start_tick + 1);
            // A velocity of 0 would mean note-off.
            let velocity = to_data_byte(note.velocity.max(1.0));
            events.push((note.start_index, start_tick, ChannelMessage::NoteOn { key: note.key, vel: velocity }));
            events.push((note.end_index, end_tick, ChannelMessage::NoteOff { key: note.key, vel: 64.into() }));
        }
        // Within one tick, the order of a note-off and the pedal decides whether the note is sustained.
        events.sort_by_key(|(index, ..)| *index);
        let setup_events = bend_range.create_setup_messages().into_iter().map(|message| (0, message));
        setup_events.chain(events.into_iter().map(|(_, tick, message)| (tick, message))).collect()
    }

    /// Writes a file of format 1, with a tempo track and a track for each source. The run has ended on the frame `end`.
    pub fn write_file(&self, run: &Run, end: Frame, writer: impl Write) -> io::Result<()> {
        let mut melodic_channels = (0..CHANNEL_COUNT).filter(|channel| *channel != DRUM_CHANNEL).cycle();
        let mut bend_ranges = [BendRange::DEFAULT; CHANNEL_COUNT as usize];
        let mut tracks = Vec::new();
        for ((object_name, source_name), messages) in &self.tracks {
            let plan = find_plan(run, object_name, source_name);
            let is_drum_kit = plan.is_some_and(|plan| plan.name == DRUM_PATCH);
            let channel = if is_drum_kit { DRUM_CHANNEL } else { melodic_channels.next().unwrap_or(0) };
            // Tracks that share a channel share its bend range.
            bend_ranges[usize::from(channel)].extend_to_fit(messages);
            tracks.push(SourceTrack { name: format!("{object_name}.{source_name}"), plan, channel, messages });
        }

        let mut file = Smf::new(Header::new(Format::Parallel, Timing::Metrical(TICKS_PER_BEAT.into())));
        file.tracks.push(self.build_tempo_track());
        for &SourceTrack { ref name, plan, channel, messages } in &tracks {
            let create_event = |message| TrackEventKind::Midi { channel: channel.into(), message };
            let mut events = vec![(0, TrackEventKind::Meta(MetaMessage::TrackName(name.as_bytes())))];
            if let Some((_, program)) = PROGRAMS.iter().find(|(name, _)| plan.is_some_and(|plan| plan.name == *name)) {
                events.push((0, create_event(ChannelMessage::ProgramChange { program: u7::new(*program) })));
            }
            let unreleased_end = if plan.is_some_and(|plan| plan.lifetime != Lifetime::Finite) {
                UnreleasedEnd::EndOfRun { seconds: self.rate.seconds(end) }
            } else {
                UnreleasedEnd::OneShot
            };
            let messages = self.convert_messages(messages, bend_ranges[usize::from(channel)], unreleased_end);
            events.extend(messages.into_iter().map(|(tick, message)| (tick, create_event(message))));
            file.tracks.push(encode_track(events));
        }
        let mut writer = BufWriter::new(writer);
        file.write_std(&mut writer)?;
        writer.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_signature_uses_smallest_denominator() {
        assert_eq!(create_time_signature(3.0), MetaMessage::TimeSignature(3, 2, 24, 8));
        assert_eq!(create_time_signature(3.5), MetaMessage::TimeSignature(7, 3, 24, 8));
    }
}
