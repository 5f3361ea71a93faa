//! The script type `Phrase`: a sequence of timed notes, and transformations of such sequences.

use hearken_core::pitch::parse_note;
use hearken_core::time::Duration;

use super::harmony::{Scale, clamp_pitch};
use crate::library::{Context, Handle, InitializerError, Methods, NativeResult, ScriptObject, Setup, SetupError};

const MAX_NOTE_COUNT: usize = 512;
const CAPACITY_FAULT: &str = "a `Phrase` holds at most 512 notes";
const MAX_BEATS: f64 = 1e9;
const DEFAULT_VELOCITY: f64 = 90.0;

#[derive(Clone, Copy)]
pub struct Note {
    /// The time since the start of the phrase, in beats.
    pub start: f64,
    /// The duration, in beats.
    pub length: f64,
    pub pitch: i64,
    pub velocity: f64,
}

pub struct Phrase {
    /// The notes, sorted by start time. The capacity is `MAX_NOTE_COUNT`, so the list never reallocates.
    pub notes: Vec<Note>,
    /// The total duration including any final rest, in beats.
    length: f64,
}

/// Converts `time` to beats at the current tempo. Faults unless the result is in `0..=MAX_BEATS`.
pub fn duration_to_beats(context: &Context<'_>, time: Duration) -> NativeResult<f64> {
    let beats = time.beats + time.seconds / context.seconds(Duration::beats(1.0));
    if (0.0..=MAX_BEATS).contains(&beats) { Ok(beats) } else { Err("a musical time must be finite, and not negative") }
}

/// Parses a number such as `2`, `0.5` or `1/2`, which must be positive and at most one million.
fn parse_fraction(text: &str) -> Option<f64> {
    let (numerator, denominator) = text.split_once('/').unwrap_or((text, "1"));
    let value = numerator.parse::<f64>().ok()? / denominator.parse::<f64>().ok()?;
    (value > 0.0 && value <= 1e6).then_some(value)
}

/// Splits `text` into the part before `separator` and the number after it, which is `default` if there is no separator.
fn split_number_suffix(text: &str, separator: char, default: f64) -> Option<(&str, f64)> {
    match text.split_once(separator) {
        Some((prefix, suffix)) => Some((prefix, parse_fraction(suffix)?)),
        None => Some((text, default)),
    }
}

impl Phrase {
    /// Parses words of the form `names[:length][@velocity]`.
    fn parse(text: &str) -> Result<Self, InitializerError> {
        let mut phrase = Self { notes: Vec::with_capacity(MAX_NOTE_COUNT), length: 0.0 };
        let mut previous_length = 1.0;
        let mut previous_velocity = DEFAULT_VELOCITY;
        for word in text.split_whitespace().filter(|word| *word != "|") {
            let invalid_note = || InitializerError::InvalidNote { word: word.to_owned() };
            let (prefix, velocity) = split_number_suffix(word, '@', previous_velocity).ok_or_else(invalid_note)?;
            let (names, length) = split_number_suffix(prefix, ':', previous_length).ok_or_else(invalid_note)?;
            for name in names.split('+').filter(|name| *name != "r") {
                let pitch = parse_note(name).ok_or_else(invalid_note)?;
                if !phrase.has_capacity_for(1) {
                    return Err(InitializerError::TooManyNotes { limit: MAX_NOTE_COUNT });
                }
                phrase.notes.push(Note { start: phrase.length, length, pitch, velocity });
            }
            phrase.length += length;
            previous_length = length;
            previous_velocity = velocity;
        }
        Ok(phrase)
    }

    fn has_capacity_for(&self, additional_count: usize) -> bool {
        self.notes.len() + additional_count <= MAX_NOTE_COUNT
    }

    fn append_note(&mut self, context: &mut Context<'_>, pitch: i64, length: Duration, velocity: f64) -> NativeResult {
        let length = duration_to_beats(context, length)?;
        self.has_capacity_for(1).ok_or(CAPACITY_FAULT)?;
        self.notes.push(Note { start: self.length, length, pitch: clamp_pitch(pitch), velocity });
        self.length += length;
        Ok(())
    }

    fn append_rest(&mut self, context: &mut Context<'_>, length: Duration) -> NativeResult {
        self.length += duration_to_beats(context, length)?;
        Ok(())
    }

    fn get_note(&self, index: i64) -> NativeResult<Note> {
        let note = usize::try_from(index).ok().and_then(|index| self.notes.get(index));
        note.copied().ok_or("the `Phrase` has no note with this index")
    }

    /// Returns the time from the previous onset to that of note `index`, or to the end if `index` is the note count.
    fn get_onset_interval(&mut self, _: &mut Context<'_>, index: i64) -> NativeResult<Duration> {
        let end = if index == self.notes.len() as i64 { self.length } else { self.get_note(index)?.start };
        let start = self.get_note(index - 1).map_or(0.0, |note| note.start);
        Ok(Duration::beats(end - start))
    }

    /// Applies `transform` to every note, clamps the pitches, and sorts the notes by start time and pitch.
    fn transform_notes(&mut self, context: &mut Context<'_>, transform: impl Fn(&mut Note)) {
        context.spend(10 * self.notes.len());
        for note in &mut self.notes {
            transform(note);
            note.pitch = clamp_pitch(note.pitch);
        }
        // A stable sort would allocate.
        self.notes.sort_unstable_by(|a, b| a.start.total_cmp(&b.start).then(a.pitch.cmp(&b.pitch)));
    }

    fn sort_notes(&mut self, context: &mut Context<'_>) {
        self.transform_notes(context, |_| ());
    }

    /// Adds the notes of `other`, delayed by `offset` beats.
    fn merge(&mut self, context: &mut Context<'_>, other: &Handle<Self>, offset: f64) -> NativeResult {
        let other = context.get(other)?;
        self.has_capacity_for(other.notes.len()).ok_or(CAPACITY_FAULT)?;
        self.notes.extend(other.notes.iter().map(|note| Note { start: note.start + offset, ..*note }));
        self.length = self.length.max(offset + other.length);
        self.sort_notes(context);
        Ok(())
    }

    fn clear(&mut self, _: &mut Context<'_>) {
        self.notes.clear();
        self.length = 0.0;
    }

    fn copy_from(&mut self, context: &mut Context<'_>, other: Handle<Self>) -> NativeResult {
        // A handle fails to resolve only if it refers to the receiver, which is then its own copy.
        if context.get(&other).is_err() {
            return Ok(());
        }
        self.clear(context);
        self.merge(context, &other, 0.0)
    }

    fn append(&mut self, context: &mut Context<'_>, other: Handle<Self>) -> NativeResult {
        self.merge(context, &other, self.length)
    }

    fn overlay(&mut self, context: &mut Context<'_>, other: Handle<Self>, offset: Duration) -> NativeResult {
        let offset = duration_to_beats(context, offset)?;
        self.merge(context, &other, offset)
    }

    fn transpose(&mut self, context: &mut Context<'_>, semitones: i64) {
        self.transform_notes(context, |note| note.pitch += clamp_pitch(semitones));
    }

    fn transpose_in_scale(&mut self, context: &mut Context<'_>, scale: Handle<Scale>, degrees: i64) -> NativeResult {
        let scale = *context.get(&scale)?;
        self.transform_notes(context, |note| {
            let degree = scale.pitch_to_degree(scale.quantize(note.pitch as f64));
            note.pitch = scale.degree_to_pitch(degree + clamp_pitch(degrees));
        });
        Ok(())
    }

    fn invert(&mut self, context: &mut Context<'_>, axis: i64) {
        self.transform_notes(context, |note| note.pitch = 2 * clamp_pitch(axis) - note.pitch);
    }

    fn reverse(&mut self, context: &mut Context<'_>) {
        let length = self.length;
        self.transform_notes(context, |note| note.start = (length - note.start - note.length).max(0.0));
    }

    fn rotate(&mut self, context: &mut Context<'_>, note_count: i64) {
        let first_index = note_count.checked_rem_euclid(self.notes.len() as i64);
        let pivot = first_index.map_or(0.0, |index| self.notes[index as usize].start);
        let length = self.length;
        self.transform_notes(context, |note| note.start += if note.start < pivot { length - pivot } else { -pivot });
    }

    fn augment(&mut self, context: &mut Context<'_>, factor: f64) -> NativeResult {
        let length = self.length * factor;
        let is_valid = factor > 0.0 && length <= MAX_BEATS;
        is_valid.ok_or("`Augment` needs a finite factor above 0")?;
        self.length = length;
        self.transform_notes(context, |note| {
            note.start *= factor;
            note.length *= factor;
        });
        Ok(())
    }

    fn add_canon(&mut self, context: &mut Context<'_>, delay: Duration, semitones: i64) -> NativeResult {
        let delay = duration_to_beats(context, delay)?;
        let note_count = self.notes.len();
        self.has_capacity_for(note_count).ok_or(CAPACITY_FAULT)?;
        self.notes.extend_from_within(..);
        for note in &mut self.notes[note_count..] {
            note.start += delay;
            note.pitch += clamp_pitch(semitones);
        }
        self.length += delay;
        self.sort_notes(context);
        Ok(())
    }

    fn declare_transformations(methods: &mut Methods<'_, Self>) {
        const SHIFT_DOC: &str = "Quantizes all notes to `scale`, and transposes them by `degrees` in that scale. With \
                                 0 degrees, it only quantizes.";
        const CANON_DOC: &str = "Adds a copy of the phrase, delayed by `delay` and transposed by `semitones`.";
        methods
            .add("Transpose", ["semitones"], "Transposes all notes by `semitones`.", Self::transpose)
            .add("Shift", ["scale", "degrees"], SHIFT_DOC, Self::transpose_in_scale)
            .add("Invert", ["axis"], "Mirrors all pitches about the pitch `axis`.", Self::invert)
            .add("Reverse", [], "Reverses the phrase in time.", Self::reverse)
            .add("Rotate", ["notes"], "Moves the first `notes` notes to the end.", Self::rotate)
            .add("Augment", ["factor"], "Multiplies all start times and lengths by `factor`.", Self::augment)
            .add("Canon", ["delay", "semitones"], CANON_DOC, Self::add_canon)
            .add("Append", ["other"], "Adds the notes of `other` after the end.", Self::append)
            .add("Overlay", ["other", "at"], "Adds the notes of `other`, starting at the time `at`.", Self::overlay);
    }
}

impl ScriptObject for Phrase {
    const NAME: &'static str = "Phrase";
    const DOC: &'static str = "A sequence of up to 512 notes, written as `\"C4:1 E4:1/2 G4 r:1 | C4+E4:2@110\"`. A \
                               length in beats follows `:` and a velocity follows `@`; each also applies to later \
                               notes until it is changed. `r` is a rest, `+` joins the notes of a chord, and `|` is \
                               ignored.";
    const TAKES_TEXT: bool = true;

    fn create(setup: &Setup<'_>) -> Result<Self, SetupError> {
        Ok(Self::parse(setup.text.unwrap_or_default())?)
    }

    fn declare(methods: &mut Methods<'_, Self>) {
        const GAP_DOC: &str = "Returns the time from the start of the previous note to the start of note `index`. If \
                               `index` is `Count()`, returns the time to the end of the phrase.";
        let make_time_getter = |get_beats: fn(Note) -> f64| {
            move |this: &mut Self, _: &mut Context<'_>, index| this.get_note(index).map(get_beats).map(Duration::beats)
        };
        methods
            .add("Count", [], "Returns the number of notes.", |this: &mut Self, _: &mut Context<'_>| {
                this.notes.len() as i64
            })
            .add("Duration", [], "Returns the total length of the phrase.", |this: &mut Self, _: &mut Context<'_>| {
                Duration::beats(this.length)
            })
            .add("Pitch", ["index"], "Returns a note's pitch.", |this: &mut Self, _: &mut Context<'_>, index| {
                this.get_note(index).map(|note| note.pitch)
            })
            .add("Velocity", ["index"], "Returns a note's velocity.", |this: &mut Self, _: &mut Context<'_>, index| {
                this.get_note(index).map(|note| note.velocity)
            })
            .add("Start", ["index"], "Returns a note's start time.", make_time_getter(|note| note.start))
            .add("Length", ["index"], "Returns a note's length.", make_time_getter(|note| note.length))
            .add("Gap", ["index"], GAP_DOC, Self::get_onset_interval)
            .add("Clear", [], "Removes all notes and rests.", Self::clear)
            .add("Copy", ["other"], "Replaces the phrase with a copy of `other`.", Self::copy_from)
            .add("Add", ["pitch", "length", "velocity"], "Appends a note.", Self::append_note)
            .add("Rest", ["length"], "Appends a rest.", Self::append_rest);
        Self::declare_transformations(methods);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_support::TestCaller;

    /// Returns the start, length, pitch and velocity of each note.
    fn list_notes(phrase: &Phrase) -> Vec<(f64, f64, i64, f64)> {
        phrase.notes.iter().map(|note| (note.start, note.length, note.pitch, note.velocity)).collect()
    }

    #[test]
    fn length_and_velocity_carry_over_to_later_notes() {
        let phrase = Phrase::parse("C4 E4:1/2@110 r | C4+G4").unwrap();
        let expected = [(0.0, 1.0, 60, 90.0), (1.0, 0.5, 64, 110.0), (2.0, 0.5, 60, 110.0), (2.0, 0.5, 67, 110.0)];
        assert_eq!(list_notes(&phrase), expected);
        assert_eq!(phrase.length, 2.5);
    }

    #[test]
    fn invalid_text_is_rejected_with_its_cause() {
        for word in ["H4", "C4:0", "C4:1/0", "C4@x", "C4+"] {
            assert_eq!(Phrase::parse(word).err(), Some(InitializerError::InvalidNote { word: word.to_owned() }));
        }
        assert!(Phrase::parse(&"C4 ".repeat(512)).is_ok());
        assert_eq!(Phrase::parse(&"C4 ".repeat(513)).err(), Some(InitializerError::TooManyNotes { limit: 512 }));
    }

    #[test]
    fn transformations_match_written_out_phrases() {
        type Transformation = fn(&mut Phrase, &mut Context<'_>);
        let cases: [(Transformation, &str); _] = [
            (|phrase, context| phrase.transpose(context, 2), "D4:1 F#4:2 r:1"),
            (|phrase, context| phrase.invert(context, 60), "C4:1 Ab3:2 r:1"),
            (Phrase::reverse, "r:1 E4:2 C4:1"),
            (|phrase, context| phrase.rotate(context, 1), "E4:2 r:1 C4:1"),
            (|phrase, context| phrase.augment(context, 2.0).unwrap(), "C4:2 E4:4 r:2"),
            (
                |phrase, context| phrase.add_canon(context, Duration::seconds(2.0), 7).unwrap(),
                "C4:1 E4:2 r:1 G4 B4:2 r:1",
            ),
        ];
        for (transform, expected_text) in cases {
            let mut phrase = Phrase::parse("C4:1 E4:2 r:1").unwrap();
            transform(&mut phrase, &mut TestCaller::new(0).context());
            let expected = Phrase::parse(expected_text).unwrap();
            assert_eq!((list_notes(&phrase), phrase.length), (list_notes(&expected), expected.length));
        }
    }

    #[test]
    fn copy_onto_itself_keeps_phrase() {
        let mut caller = TestCaller::new(0);
        let create_handle = caller.add_object(Phrase::parse("C4:1 E4:2").unwrap());
        let mut context = caller.context();
        context.with_object(0, |phrase: &mut Phrase, context| phrase.copy_from(context, create_handle())).unwrap();
        assert_eq!(list_notes(context.get(&create_handle()).unwrap()), [(0.0, 1.0, 60, 90.0), (1.0, 2.0, 64, 90.0)]);
    }
}
