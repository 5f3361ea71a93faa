//! Parses and formats the names of notes, chords and scales.
//!
//! A pitch-class set is a 12-bit mask in which bit `n` is the pitch class `n` semitones above the root.

const PITCH_CLASS_NAMES: [&str; 12] = ["C", "C#", "D", "Eb", "E", "F", "F#", "G", "Ab", "A", "Bb", "B"];

const fn build_set(semitones: &[u8]) -> u16 {
    match semitones {
        [] => 0,
        [first, rest @ ..] => 1 << (*first % 12) | build_set(rest),
    }
}

/// The pitch-class set of a major triad.
pub const MAJOR_TRIAD: u16 = build_set(&[0, 4, 7]);
/// The pitch-class set of a minor triad.
pub const MINOR_TRIAD: u16 = build_set(&[0, 3, 7]);

/// The suffix and the pitch-class set of each chord quality.
///
/// A chord's number is the pitch class of its root, plus 12 times the index of its quality in this table.
pub const CHORDS: [(&str, u16); 16] = [
    ("", MAJOR_TRIAD),
    ("m", MINOR_TRIAD),
    ("dim", build_set(&[0, 3, 6])),
    ("7", build_set(&[0, 4, 7, 10])),
    ("m7", build_set(&[0, 3, 7, 10])),
    ("maj7", build_set(&[0, 4, 7, 11])),
    ("aug", build_set(&[0, 4, 8])),
    ("sus2", build_set(&[0, 2, 7])),
    ("sus4", build_set(&[0, 5, 7])),
    ("m7b5", build_set(&[0, 3, 6, 10])),
    ("dim7", build_set(&[0, 3, 6, 9])),
    ("6", build_set(&[0, 4, 7, 9])),
    ("m6", build_set(&[0, 3, 7, 9])),
    ("add9", build_set(&[0, 2, 4, 7])),
    ("9", build_set(&[0, 2, 4, 7, 10])),
    ("5", build_set(&[0, 7])),
];

const MAJOR_SCALE: u16 = build_set(&[0, 2, 4, 5, 7, 9, 11]);

const SCALES: [(&str, u16); 16] = [
    ("major", MAJOR_SCALE),
    ("ionian", MAJOR_SCALE),
    ("dorian", rotate_set(MAJOR_SCALE, 2)),
    ("phrygian", rotate_set(MAJOR_SCALE, 4)),
    ("lydian", rotate_set(MAJOR_SCALE, 5)),
    ("mixolydian", rotate_set(MAJOR_SCALE, 7)),
    ("minor", rotate_set(MAJOR_SCALE, 9)),
    ("aeolian", rotate_set(MAJOR_SCALE, 9)),
    ("locrian", rotate_set(MAJOR_SCALE, 11)),
    ("harmonic minor", build_set(&[0, 2, 3, 5, 7, 8, 11])),
    ("melodic minor", build_set(&[0, 2, 3, 5, 7, 9, 11])),
    ("major pentatonic", build_set(&[0, 2, 4, 7, 9])),
    ("minor pentatonic", build_set(&[0, 3, 5, 7, 10])),
    ("blues", build_set(&[0, 3, 5, 6, 7, 10])),
    ("whole tone", build_set(&[0, 2, 4, 6, 8, 10])),
    ("chromatic", 0xfff),
];

/// Returns the pitch classes of `set` relative to a root that is `semitones` higher.
#[inline]
pub const fn rotate_set(set: u16, semitones: i64) -> u16 {
    let bits = set as u32;
    let shift = semitones.rem_euclid(12);
    ((bits >> shift | bits << (12 - shift)) & 0xfff) as u16
}

/// Parses a note letter with an optional accidental. Returns its semitones above C, and the remaining text.
pub fn split_note_letter(text: &str) -> Option<(i64, &str)> {
    let (letter, suffix) = text.split_at_checked(1)?;
    let natural = PITCH_CLASS_NAMES.iter().position(|name| *name == letter)? as i64;
    if let Some(rest) = suffix.strip_prefix(['#', '♯', 's'])
        && !suffix.starts_with("sus")
    {
        Some((natural + 1, rest))
    } else if let Some(rest) = suffix.strip_prefix(['b', '♭']) {
        Some((natural - 1, rest))
    } else {
        Some((natural, suffix))
    }
}

/// Parses a note name such as `C4`, `F#3`, `Fs3` or `Bb2`, and returns its MIDI pitch.
pub fn parse_note(text: &str) -> Option<i64> {
    const OCTAVE_NAMES: [&str; 11] = ["-1", "0", "1", "2", "3", "4", "5", "6", "7", "8", "9"];
    let (semitones, octave_name) = split_note_letter(text)?;
    let octave_index = OCTAVE_NAMES.iter().position(|name| *name == octave_name)? as i64;
    let pitch = 12 * octave_index + semitones;
    (0..128).contains(&pitch).then_some(pitch)
}

/// Formats a MIDI pitch as a note name. Pitch 60 is `C4`.
pub fn format_note(pitch: i64) -> String {
    format!("{}{}", PITCH_CLASS_NAMES[pitch.rem_euclid(12) as usize], pitch.div_euclid(12) - 1)
}

/// Parses a chord name such as `F#m7`, and returns its number as [`CHORDS`] defines it.
pub fn parse_chord(text: &str) -> Option<i64> {
    let (root, quality) = split_note_letter(text)?;
    let quality_index = CHORDS.iter().position(|(suffix, _)| *suffix == quality)? as i64;
    Some(root.rem_euclid(12) + 12 * quality_index)
}

/// Formats a chord number that [`parse_chord`] returned.
pub fn format_chord(number: i64) -> String {
    format!("{}{}", PITCH_CLASS_NAMES[number as usize % 12], CHORDS[number as usize / 12].0)
}

/// Parses a scale name such as `D dorian` or `D3 dorian`. Returns the root's MIDI pitch and the pitch-class set.
///
/// A root without an octave is in octave 4.
pub fn parse_scale(text: &str) -> Option<(i64, u16)> {
    let (root_name, scale_name) = text.trim().split_once(' ')?;
    let root = match split_note_letter(root_name)? {
        (semitones, "") => 60 + semitones,
        _ => parse_note(root_name)?,
    };
    let (_, set) = SCALES.iter().find(|(name, _)| name.eq_ignore_ascii_case(scale_name.trim()))?;
    Some((root, *set))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn note_names_parse_to_midi_pitches() {
        for (name, pitch) in [("C-1", 0), ("A4", 69), ("F#3", 54), ("Fs3", 54), ("B♭2", 46), ("Cb4", 59), ("G9", 127)]
        {
            assert_eq!(parse_note(name), Some(pitch), "{name}");
        }
        for name in ["", "H4", "C", "G#9", "Cb-1", "C04", "é4"] {
            assert_eq!(parse_note(name), None, "{name}");
        }
    }

    #[test]
    fn every_note_and_chord_round_trips() {
        for pitch in 0..128 {
            assert_eq!(parse_note(&format_note(pitch)), Some(pitch));
        }
        for number in 0..12 * CHORDS.len() as i64 {
            assert_eq!(parse_chord(&format_chord(number)), Some(number));
        }
    }

    #[test]
    fn scale_names_parse_to_root_and_set() {
        assert_eq!(parse_scale("D dorian"), Some((62, build_set(&[0, 2, 3, 5, 7, 9, 10]))));
        assert_eq!(parse_scale("A3 Minor"), Some((57, build_set(&[0, 2, 3, 5, 7, 8, 10]))));
        assert_eq!(parse_scale("D unknown"), None);
    }
}
