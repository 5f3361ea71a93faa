//! Reads Standard MIDI Files.

use std::io;
use std::path::{Path, PathBuf};

use hearken_core::text::text_file::{lowercase_extension, read_bytes};
use hearken_script::ir::midi::{DEFAULT_BEND_RANGE_SEMITONES, Message, MidiEvent};
use midly::num::u7;
use midly::{Format, MetaMessage, MidiMessage, Timing, TrackEventKind, TrackIter};

const MAX_FILE_BYTES: u64 = 8 << 20;
/// The tempo before the first tempo event, 120 beats per minute, as the specification requires.
const DEFAULT_SECONDS_PER_BEAT: f64 = 0.5;
const DEFAULT_BEATS_PER_BAR: f64 = 4.0;
const CHANNEL_COUNT: usize = 16;

/// The contents of a MIDI file. A beat is a quarter note.
#[derive(Debug)]
pub struct Song {
    /// The note, pitch bend and controller messages of all tracks, in chronological order.
    pub events: Vec<MidiEvent>,
    /// The time of the last event of any kind, including meta events.
    pub duration_seconds: f64,
    /// The bar length of the first time signature.
    pub beats_per_bar: f64,
}

/// Why a MIDI file could not be read.
#[derive(Debug, thiserror::Error)]
#[error("cannot read {}: {kind}", path.display())]
pub struct MidiFileError {
    /// The file.
    pub path: PathBuf,
    /// The cause.
    #[source]
    pub kind: MidiErrorKind,
}

/// The cause of a [`MidiFileError`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum MidiErrorKind {
    /// The file could not be read, or exceeds the size limit.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The header or the chunk structure is invalid.
    #[error("not a MIDI file ({0})")]
    InvalidFormat(#[from] midly::Error),
    /// The header's time division is zero.
    #[error("the header specifies 0 ticks per beat")]
    ZeroTicksPerBeat,
    /// A track contains an invalid or incomplete event.
    #[error("track {track_number} is corrupt or truncated")]
    CorruptTrack {
        /// The track, counted from 1.
        track_number: u32,
    },
    /// The file has fewer tracks than its header declares.
    #[error("the file is corrupt or truncated: its header declares {declared_count} tracks, but it has {actual_count}")]
    MissingTracks {
        /// The track count in the header.
        declared_count: u32,
        /// The number of track chunks.
        actual_count: u32,
    },
}

/// A track event at an absolute time.
struct TimedEvent<'a> {
    tick: u64,
    track_number: u32,
    kind: TrackEventKind<'a>,
}

/// Returns whether `path` has the extension of a MIDI file.
pub fn is_midi(path: &Path) -> bool {
    matches!(lowercase_extension(path).as_str(), "mid" | "midi" | "kar" | "rmi")
}

/// Reads the MIDI file at `path`.
pub fn read(path: &Path) -> Result<Song, MidiFileError> {
    read_bytes(path, MAX_FILE_BYTES)
        .map_err(MidiErrorKind::Io)
        .and_then(|bytes| parse_song(&bytes))
        .map_err(|kind| MidiFileError { path: path.to_owned(), kind })
}

fn parse_song(bytes: &[u8]) -> Result<Song, MidiErrorKind> {
    let (header, tracks) = midly::parse(bytes)?;
    let ticks_per_beat = match header.timing {
        Timing::Metrical(ticks_per_beat) => f64::from(ticks_per_beat.as_int()),
        // SMPTE ticks have a fixed duration. Beats are counted at the default tempo, and tempo events are ignored.
        Timing::Timecode(frames_per_second, ticks_per_frame) => {
            f64::from(frames_per_second.as_f32()) * f64::from(ticks_per_frame) * DEFAULT_SECONDS_PER_BEAT
        }
    };
    if ticks_per_beat <= 0.0 {
        return Err(MidiErrorKind::ZeroTicksPerBeat);
    }

    let mut events = Vec::new();
    let mut beats_per_bar = None;
    let mut programs = [0; CHANNEL_COUNT];
    let mut beats = 0.0;
    let mut seconds = 0.0;
    let mut seconds_per_beat = DEFAULT_SECONDS_PER_BEAT;
    for TimedEvent { tick, track_number, kind } in merge_tracks(bytes, header.format, tracks)? {
        // The tempo is constant between consecutive events.
        let event_beats = tick as f64 / ticks_per_beat;
        seconds += (event_beats - beats) * seconds_per_beat;
        beats = event_beats;
        match kind {
            TrackEventKind::Meta(MetaMessage::Tempo(microseconds)) if matches!(header.timing, Timing::Metrical(_)) => {
                seconds_per_beat = f64::from(microseconds.as_int()) / 1e6;
            }
            TrackEventKind::Meta(MetaMessage::TimeSignature(numerator @ 1.., denominator_log2 @ ..=4, ..)) => {
                // A bar lasts `numerator / denominator` whole notes, and a whole note is four beats.
                beats_per_bar.get_or_insert(4.0 * f64::from(numerator) / f64::from(1 << denominator_log2));
            }
            TrackEventKind::Midi { channel, message: MidiMessage::ProgramChange { program } } => {
                programs[usize::from(channel.as_int())] = program.as_int();
            }
            TrackEventKind::Midi { channel, message } if let Some(message) = convert_message(message) => {
                events.push(MidiEvent {
                    beats,
                    seconds,
                    track: track_number,
                    channel: channel.as_int() + 1,
                    program: programs[usize::from(channel.as_int())],
                    message,
                });
            }
            _ => {}
        }
    }
    Ok(Song { events, duration_seconds: seconds, beats_per_bar: beats_per_bar.unwrap_or(DEFAULT_BEATS_PER_BAR) })
}

/// Returns whether `file` has as many bytes as the header of a chunk declares. `chunk_data` is a subslice of `file`.
fn is_chunk_complete(file: &[u8], chunk_data: &[u8]) -> bool {
    let data_offset = chunk_data.as_ptr().addr().wrapping_sub(file.as_ptr().addr());
    // A chunk's header ends with its length.
    let length_bytes = file.get(..data_offset).and_then(<[u8]>::last_chunk);
    length_bytes.is_some_and(|bytes| u32::from_be_bytes(*bytes) as usize == chunk_data.len())
}

/// Returns the events of all tracks, sorted by tick. Simultaneous events keep their order in the file.
fn merge_tracks<'a>(
    file: &[u8],
    format: Format,
    mut tracks: TrackIter<'a>,
) -> Result<Vec<TimedEvent<'a>>, MidiErrorKind> {
    // `midly` exposes the header's track count only as this hint.
    let declared_count = tracks.size_hint().0 as u32;
    let mut track_number = 0;
    let mut merged_events = Vec::new();
    let mut tick = 0;
    while let Some(events) = tracks.next() {
        track_number += 1;
        let mut events = events?;
        // Real files omit the end-of-track event or overstate the last length, but a track with both faults is cut off.
        let has_valid_length = is_chunk_complete(file, events.unread())
            && (tracks.unread().is_empty() || tracks.unread().starts_with(b"MTrk"));
        let mut has_end_event = false;
        // The tracks of a format 2 file play one after another.
        if format != Format::Sequential {
            tick = 0;
        }
        let mut running_status = None;
        while !has_end_event && !events.unread().is_empty() {
            // The specification cancels running status at a meta event, but real files rely on it afterwards.
            running_status = events.running_status().or(running_status);
            *events.running_status_mut() = running_status;
            let event = events.next().and_then(Result::ok).ok_or(MidiErrorKind::CorruptTrack { track_number })?;
            tick += u64::from(event.delta.as_int());
            merged_events.push(TimedEvent { tick, track_number, kind: event.kind });
            has_end_event = event.kind == TrackEventKind::Meta(MetaMessage::EndOfTrack);
        }
        if !has_end_event && !has_valid_length {
            return Err(MidiErrorKind::CorruptTrack { track_number });
        }
    }
    if track_number < declared_count {
        return Err(MidiErrorKind::MissingTracks { declared_count, actual_count: track_number });
    }
    merged_events.sort_by_key(|event| event.tick);
    Ok(merged_events)
}

/// Converts a channel message, or returns `None` if scripts cannot receive its kind.
fn convert_message(message: MidiMessage) -> Option<Message> {
    let to_f64 = |value: u7| f64::from(value.as_int());
    Some(match message {
        MidiMessage::NoteOn { key, vel } if vel > 0 => Message::NoteOn { pitch: to_f64(key), velocity: to_f64(vel) },
        // A note-on with velocity 0 is a note-off.
        MidiMessage::NoteOn { key, .. } | MidiMessage::NoteOff { key, .. } => Message::NoteOff { pitch: to_f64(key) },
        MidiMessage::PitchBend { bend } => Message::Bend { semitones: DEFAULT_BEND_RANGE_SEMITONES * bend.as_f64() },
        MidiMessage::Controller { controller, value } => {
            Message::Control { number: controller.as_int().into(), value: to_f64(value) }
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_support::encode_midi_file;

    /// A tempo event of 250,000 microseconds per beat, without its delta time.
    const DOUBLE_TEMPO: [u8; 6] = [0xff, 0x51, 3, 0x03, 0xd0, 0x90];

    fn collect_seconds(song: &Song) -> Vec<f64> {
        song.events.iter().map(|event| event.seconds).collect()
    }

    #[test]
    fn tempo_change_applies_to_all_tracks() {
        let tempo_track = [&[96][..], &DOUBLE_TEMPO].concat();
        let note_track = [0, 0x90, 60, 100, 96, 0x90, 62, 100, 96, 0x90, 64, 100];
        let song = parse_song(&encode_midi_file(1, 96, &[&tempo_track, &note_track])).unwrap();
        assert_eq!(collect_seconds(&song), [0.0, 0.5, 0.75]);
        assert_eq!(song.events[2].beats, 2.0);
        assert_eq!(song.events[2].track, 2);
        assert_eq!(song.duration_seconds, 0.75);
    }

    #[test]
    fn smpte_timing_ignores_tempo() {
        // The division 0xe728 is 25 frames per second with 40 ticks per frame, so a tick is 1 ms.
        let track = [&[0][..], &DOUBLE_TEMPO, &[125, 0x90, 60, 100]].concat();
        let song = parse_song(&encode_midi_file(0, 0xe728, &[&track])).unwrap();
        assert_eq!(collect_seconds(&song), [0.125]);
    }

    #[test]
    fn format_2_tracks_play_in_sequence() {
        let track = [96, 0x90, 60, 100];
        let song = parse_song(&encode_midi_file(2, 96, &[&track, &track])).unwrap();
        assert_eq!(collect_seconds(&song), [0.5, 1.0]);
    }

    #[test]
    fn running_status_survives_meta_event() {
        let six_eight_time = [0, 0xff, 0x58, 4, 6, 3, 24, 8];
        let track = [&[0, 0xc2, 5, 0, 0x92, 60, 100][..], &six_eight_time, &[0, 60, 0, 0, 0xe2, 0, 0]].concat();
        let song = parse_song(&encode_midi_file(0, 96, &[&track])).unwrap();
        let messages: Vec<_> = song.events.iter().map(|event| event.message).collect();
        let expected = [
            Message::NoteOn { pitch: 60.0, velocity: 100.0 },
            Message::NoteOff { pitch: 60.0 },
            Message::Bend { semitones: -2.0 },
        ];
        assert_eq!(messages, expected);
        assert!(song.events.iter().all(|event| event.channel == 3 && event.program == 5));
        assert_eq!(song.beats_per_bar, 3.0);
    }

    /// A note, a text event and the end-of-track event.
    const COMPLETE_TRACK: [u8; 19] =
        [0, 0x90, 60, 100, 96, 0x80, 60, 0, 0, 0xff, 1, 3, b'e', b'n', b'd', 0, 0xff, 0x2f, 0];

    #[test]
    fn file_that_is_cut_at_any_byte_before_its_last_event_is_rejected() {
        let file = encode_midi_file(1, 96, &[&COMPLETE_TRACK, &COMPLETE_TRACK]);
        assert_eq!(parse_song(&file).unwrap().events.len(), 4);
        // The last byte is the length of the end-of-track event, without which no data is lost.
        for length in 0..file.len() - 1 {
            assert!(parse_song(&file[..length]).is_err(), "{length} bytes");
        }
        let result = parse_song(&file[..file.len() - COMPLETE_TRACK.len() - 3]);
        assert!(matches!(result, Err(MidiErrorKind::MissingTracks { declared_count: 2, actual_count: 1 })));
    }

    #[test]
    fn wrong_track_length_is_accepted_only_if_no_event_is_lost() {
        const LENGTH_LSB_OFFSET: usize = 21;
        let mut file = encode_midi_file(0, 96, &[&COMPLETE_TRACK]);
        assert_eq!(parse_song(&[&file[..], &[0x1a; 20]].concat()).unwrap().events.len(), 2);
        file[LENGTH_LSB_OFFSET] = 100;
        assert_eq!(parse_song(&file).unwrap().events.len(), 2);
        file[LENGTH_LSB_OFFSET] = 4;
        assert!(matches!(parse_song(&file), Err(MidiErrorKind::CorruptTrack { track_number: 1 })));
    }

    #[test]
    fn invalid_files_give_specific_errors() {
        assert!(matches!(parse_song(b"not MIDI"), Err(MidiErrorKind::InvalidFormat(_))));
        assert!(matches!(parse_song(&encode_midi_file(0, 0, &[])), Err(MidiErrorKind::ZeroTicksPerBeat)));
        let truncated_file = encode_midi_file(1, 96, &[&[0, 0x90, 60, 100], &[0, 0x90, 60]]);
        assert!(matches!(parse_song(&truncated_file), Err(MidiErrorKind::CorruptTrack { track_number: 2 })));
    }
}
