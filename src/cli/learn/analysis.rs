//! Extracts the notes, the melody, the chords and the key of a MIDI file.

use std::collections::{HashMap, VecDeque};

use hearken_core::pitch::{CHORDS, rotate_set};
use hearken_script::ir::midi::{Message, MidiEvent};

/// Notes that start within this interval are simultaneous.
const ONSET_TOLERANCE_BEATS: f64 = 1.0 / 16.0;
/// A note that overlaps the next one by at most this interval is legato, and does not hide that note from the melody.
const MAX_LEGATO_OVERLAP_BEATS: f64 = 0.2;
/// The ratings of each pitch class above the tonic, in a major key and in a minor key (Krumhansl and Kessler 1982).
const KEY_PROFILES: [[f64; 12]; 2] = [
    [6.35, 2.23, 3.48, 2.33, 4.38, 4.09, 2.52, 5.19, 2.39, 3.66, 2.29, 2.88],
    [6.33, 2.68, 3.52, 5.38, 2.60, 3.53, 2.54, 4.75, 3.98, 2.69, 3.34, 3.17],
];
/// The number of leading entries of `CHORDS` that are detected: the triads and the dominant seventh.
const DETECTED_CHORD_TYPE_COUNT: i64 = 4;
/// The factor on the score of a chord whose root is the bass note.
const ROOT_POSITION_WEIGHT: f64 = 1.1;

/// Times are in beats.
#[derive(Clone, Copy)]
pub struct Note {
    pub start: f64,
    pub end: f64,
    pub pitch: i64,
}

/// Pairs each note-off with the earliest held note of its channel and pitch.
pub fn extract_notes(events: impl Iterator<Item = MidiEvent>) -> Vec<Note> {
    let mut notes = Vec::new();
    let mut held_indices = HashMap::<_, VecDeque<usize>>::new();
    for MidiEvent { beats, channel, message, .. } in events {
        match message {
            Message::NoteOn { pitch, .. } => {
                held_indices.entry((channel, pitch as i64)).or_default().push_back(notes.len());
                notes.push(Note { start: beats, end: beats + ONSET_TOLERANCE_BEATS, pitch: pitch as i64 });
            }
            Message::NoteOff { pitch } => {
                if let Some(index) = held_indices.get_mut(&(channel, pitch as i64)).and_then(VecDeque::pop_front) {
                    notes[index].end = beats;
                }
            }
            _ => {}
        }
    }
    notes
}

/// The skyline algorithm: keeps the highest note of each onset, unless a note that is at least as high is still held.
pub fn extract_melody(notes: &[Note]) -> Vec<Note> {
    let mut melody: Vec<Note> = Vec::new();
    for note in notes {
        let max_overlap = MAX_LEGATO_OVERLAP_BEATS.min((note.end - note.start) / 2.0);
        match melody.last_mut() {
            Some(previous) if note.start - previous.start < ONSET_TOLERANCE_BEATS => {
                if note.pitch > previous.pitch {
                    *previous = Note { start: previous.start, ..*note };
                }
            }
            Some(previous) if note.pitch <= previous.pitch && previous.end > note.start + max_overlap => {}
            _ => melody.push(*note),
        }
    }
    melody
}

/// Returns the pitch class of the major key that fits best, or of the relative major if a minor key fits best.
///
/// This is the Krumhansl-Schmuckler algorithm, which correlates each key's profile with the total duration of each
/// pitch class. The mean and the norm of the durations are equal for all keys, so only the profile is normalized.
pub fn estimate_major_tonic(notes: &[Note]) -> i64 {
    let mut durations = [0.0; 12];
    for note in notes {
        durations[note.pitch.rem_euclid(12) as usize] += note.end - note.start;
    }
    let score_key = |(mode, tonic): (usize, usize)| {
        let mean = KEY_PROFILES[mode].iter().sum::<f64>() / 12.0;
        let profile = KEY_PROFILES[mode].map(|rating| rating - mean);
        let norm = profile.iter().map(|rating| rating * rating).sum::<f64>().sqrt();
        (0..12).map(|interval| profile[interval] * durations[(tonic + interval) % 12]).sum::<f64>() / norm
    };
    let keys = (0..24).map(|index| (index / 12, index % 12));
    let best_key = keys.max_by(|first, second| score_key(*first).total_cmp(&score_key(*second)));
    // Minor is mode 1, and its relative major is 3 semitones higher.
    best_key.map_or(0, |(mode, tonic)| (tonic + 3 * mode) as i64 % 12)
}

/// Returns the chord of each bar in which a note starts, as 12 times its index in `CHORDS` plus its root's pitch class.
pub fn estimate_chords(notes: &[Note], beats_per_bar: f64) -> Vec<i64> {
    let get_bar_index = |note: &Note| ((note.start + ONSET_TOLERANCE_BEATS) / beats_per_bar).floor();
    notes
        .chunk_by(|first, second| get_bar_index(first) == get_bar_index(second))
        .filter_map(|bar_notes| estimate_chord(bar_notes, (get_bar_index(&bar_notes[0]) + 1.0) * beats_per_bar))
        .collect()
}

/// Scores each chord by the duration of its tones before `bar_end`, divided by the square root of its tone count. That
/// is proportional to the cosine similarity with the chord's template. A tie goes to the lowest chord number.
fn estimate_chord(notes: &[Note], bar_end: f64) -> Option<i64> {
    let bass_pitch = notes.iter().map(|note| note.pitch).min()?;
    let score_chord = |chord: i64| {
        let pitch_classes = rotate_set(CHORDS[chord as usize / 12].1, -chord);
        let chord_tones = notes.iter().filter(|note| pitch_classes >> note.pitch.rem_euclid(12) & 1 == 1);
        let duration: f64 = chord_tones.map(|note| note.end.min(bar_end) - note.start).sum();
        let weight = if (bass_pitch - chord) % 12 == 0 { ROOT_POSITION_WEIGHT } else { 1.0 };
        duration / f64::from(pitch_classes.count_ones()).sqrt() * weight
    };
    (0..12 * DETECTED_CHORD_TYPE_COUNT)
        .rev()
        .max_by(|first, second| score_chord(*first).total_cmp(&score_chord(*second)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn melody_omits_notes_below_held_note() {
        let notes = [(0.0, 1.0, 60), (0.0, 2.0, 72), (1.0, 2.0, 64), (1.9, 3.0, 71)];
        let melody = extract_melody(&notes.map(|(start, end, pitch)| Note { start, end, pitch }));
        assert_eq!(melody.iter().map(|note| note.pitch).collect::<Vec<_>>(), [72, 71]);
    }

    #[test]
    fn triad_gives_its_major_tonic_in_every_key() {
        for tonic in 0..12 {
            let major_triad = [60, 64, 67].map(|pitch| Note { start: 0.0, end: 1.0, pitch: pitch + tonic });
            let relative_minor_triad = [57, 60, 64].map(|pitch| Note { start: 0.0, end: 1.0, pitch: pitch + tonic });
            assert_eq!(estimate_major_tonic(&major_triad), tonic);
            assert_eq!(estimate_major_tonic(&relative_minor_triad), tonic);
        }
    }
}
