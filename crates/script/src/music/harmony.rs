//! The script types `Scale` and `Chord`. Both are sets of pitch classes with a root.

use hearken_core::pitch::{self, CHORDS, MAJOR_TRIAD, MINOR_TRIAD, rotate_set};

use crate::library::{Context, Handle, InitializerError, Methods, NativeResult, ScriptObject, Setup, SetupError, Text};

/// The message for a string that is not a chord.
pub const CHORD_SYNTAX: &str = "a chord is written as `C`, `F#m`, `Bb7`, with \
                                `dim aug sus2 sus4 m7 maj7 m7b5 dim7 6 m6 add9 9 5`, or as notes: `C E G#`";
/// The message for a string that is not a scale.
pub const SCALE_SYNTAX: &str = "a scale is written as `D dorian` or `D3 minor`, with a mode, `harmonic minor`, \
                                `melodic minor`, `major pentatonic`, `minor pentatonic`, `blues`, `whole tone` or \
                                `chromatic`, or as notes: `C D F G`";

const MIDDLE_C: i64 = 60;

/// Clamps a pitch, an interval or a degree to ±2^20, so that arithmetic on it cannot overflow.
pub fn clamp_pitch(pitch: i64) -> i64 {
    pitch.clamp(-1 << 20, 1 << 20)
}

#[derive(Clone, Copy)]
pub struct PitchSet<const IS_CHORD: bool> {
    /// The MIDI pitch of degree 0.
    pub root: i64,
    /// Bit `n` is set if the set contains the pitch class `n` semitones above the root. Bit 0 is always set.
    intervals: u16,
}

pub type Scale = PitchSet<false>;
pub type Chord = PitchSet<true>;

impl<const IS_CHORD: bool> PitchSet<IS_CHORD> {
    /// A chord number is the pitch class of the root, plus 12 times the index of the chord type in `CHORDS`.
    fn from_chord_number(number: i64) -> Option<Self> {
        let (_, intervals) = *CHORDS.get(usize::try_from(number).ok()? / 12)?;
        Some(Self { root: MIDDLE_C + number % 12, intervals })
    }

    /// Parses a chord symbol or a scale name, or else a list of note names.
    fn parse(text: &str) -> Option<Self> {
        let named = if IS_CHORD {
            pitch::parse_chord(text.trim()).and_then(Self::from_chord_number)
        } else {
            pitch::parse_scale(text).map(|(root, intervals)| Self { root, intervals })
        };
        named.or_else(|| Self::parse_note_list(text))
    }

    /// Parses note names without octaves, such as `C E G#`. The first note is the root.
    fn parse_note_list(text: &str) -> Option<Self> {
        let parse_pitch_class = |word: &str| {
            let (pitch_class, suffix) = pitch::split_note_letter(word)?;
            suffix.is_empty().then_some(pitch_class)
        };
        let mut words = text.split_whitespace();
        let root = MIDDLE_C + parse_pitch_class(words.next()?)?;
        let mut intervals = 1;
        for word in words {
            intervals |= 1 << (parse_pitch_class(word)? - root).rem_euclid(12);
        }
        Some(Self { root, intervals })
    }

    /// Iterates over the intervals above the root, in semitones, in ascending order.
    fn iter_intervals(self) -> impl Iterator<Item = i64> {
        (0..12).filter(move |interval| self.intervals >> interval & 1 == 1)
    }

    pub fn pitch_class_count(self) -> i64 {
        self.intervals.count_ones().into()
    }

    /// Whether the set contains `pitch` in any octave.
    pub fn contains(self, pitch: i64) -> bool {
        self.intervals >> (clamp_pitch(pitch) - self.root).rem_euclid(12) & 1 == 1
    }

    pub fn degree_to_pitch(self, degree: i64) -> i64 {
        let octave = clamp_pitch(degree).div_euclid(self.pitch_class_count());
        let index = clamp_pitch(degree).rem_euclid(self.pitch_class_count());
        self.root + 12 * octave + self.iter_intervals().nth(index as usize).unwrap_or(0)
    }

    /// Returns the degree of the nearest member at or below `pitch`.
    pub fn pitch_to_degree(self, pitch: i64) -> i64 {
        let interval = clamp_pitch(pitch) - self.root;
        let members_at_or_below = self.intervals & ((2 << interval.rem_euclid(12)) - 1);
        interval.div_euclid(12) * self.pitch_class_count() + i64::from(members_at_or_below.count_ones()) - 1
    }

    /// Returns the member that is nearest to `pitch`. A tie resolves to the lower member.
    pub fn quantize(self, pitch: f64) -> i64 {
        let degree = self.pitch_to_degree(pitch.floor() as i64);
        let below = self.degree_to_pitch(degree);
        let above = self.degree_to_pitch(degree + 1);
        if pitch - below as f64 <= above as f64 - pitch { below } else { above }
    }

    fn set_from_text(&mut self, context: &mut Context<'_>, name: Text) -> NativeResult {
        context.spend(100 + context.text(name).len());
        *self = Self::parse(context.text(name)).ok_or(if IS_CHORD { CHORD_SYNTAX } else { SCALE_SYNTAX })?;
        Ok(())
    }

    fn copy_from(&mut self, context: &mut Context<'_>, other: Handle<Self>) -> NativeResult {
        *self = *context.get(&other)?;
        Ok(())
    }

    fn has_equal_pitch_classes(&mut self, context: &mut Context<'_>, other: Handle<Self>) -> NativeResult<bool> {
        let other = context.get(&other)?;
        Ok(rotate_set(self.intervals, other.root - self.root) == other.intervals)
    }

    /// Returns the pitch of `degree`, with the root transposed by octaves to `lowest..lowest + 12`.
    fn degree_to_pitch_above(&mut self, _: &mut Context<'_>, degree: i64, lowest: i64) -> i64 {
        let lowest = clamp_pitch(lowest);
        let transposed_root = lowest + (self.root - lowest).rem_euclid(12);
        self.degree_to_pitch(degree) - self.root + transposed_root
    }

    fn transpose(&mut self, _: &mut Context<'_>, semitones: i64) {
        self.root = clamp_pitch(self.root + clamp_pitch(semitones));
    }

    fn invert(&mut self, _: &mut Context<'_>, axis: i64) {
        self.intervals = self.iter_intervals().fold(0, |intervals, interval| intervals | 1 << ((12 - interval) % 12));
        self.root = clamp_pitch(2 * clamp_pitch(axis) - self.root);
    }

    fn rotate(&mut self, _: &mut Context<'_>, degrees: i64) {
        let root = clamp_pitch(self.degree_to_pitch(degrees));
        // If `root` was clamped it may not be a member, so bit 0 is set explicitly.
        *self = Self { root, intervals: rotate_set(self.intervals, root - self.root) | 1 };
    }

    /// Applies a neo-Riemannian transformation to a triad in any inversion. A major triad becomes the minor triad
    /// `semitones` higher, and a minor triad becomes the major triad `semitones` lower.
    fn transform_triad(&mut self, semitones: i64) -> NativeResult {
        let is_triad_root = |offset: &i64| [MAJOR_TRIAD, MINOR_TRIAD].contains(&rotate_set(self.intervals, *offset));
        let root_offset = (0..12).find(is_triad_root).ok_or("P, L and R work on major and minor triads only")?;
        let is_major = rotate_set(self.intervals, root_offset) == MAJOR_TRIAD;
        let transposition = if is_major { semitones } else { -semitones };
        self.root = MIDDLE_C + (self.root + root_offset + transposition).rem_euclid(12);
        self.intervals = if is_major { MINOR_TRIAD } else { MAJOR_TRIAD };
        Ok(())
    }

    fn stack_thirds(
        &mut self,
        context: &mut Context<'_>,
        scale: Handle<Scale>,
        degree: i64,
        note_count: i64,
    ) -> NativeResult {
        let scale = *context.get(&scale)?;
        let degree = clamp_pitch(degree);
        self.root = scale.degree_to_pitch(degree);
        self.intervals = 1;
        for index in 0..note_count.clamp(1, 7) {
            self.intervals |= 1 << (scale.degree_to_pitch(degree + 2 * index) - self.root).rem_euclid(12);
        }
        Ok(())
    }

    fn set_chord_number(&mut self, _: &mut Context<'_>, number: i64) -> NativeResult {
        *self = Self::from_chord_number(number).ok_or("this is not the state of a chord")?;
        Ok(())
    }

    fn declare_chord_methods(methods: &mut Methods<'_, Self>) {
        const BUILD_DOC: &str =
            "Builds a chord of `notes` notes by stacking thirds on `degree` of `scale`. Degrees count from 0.";
        const SET_STATE_DOC: &str = "Sets the chord from `state`, as drawn from a Markov chain of chords.";
        let transform = |semitones| move |this: &mut Self, _: &mut Context<'_>| this.transform_triad(semitones);
        methods
            .add("Build", ["scale", "degree", "notes"], BUILD_DOC, Self::stack_thirds)
            .add("SetState", ["state"], SET_STATE_DOC, Self::set_chord_number)
            .add("Parallel", [], "Applies the neo-Riemannian P transformation, which exchanges C and Cm.", transform(0))
            .add(
                "LeadingTone",
                [],
                "Applies the neo-Riemannian L transformation, which exchanges C and Em.",
                transform(4),
            )
            .add(
                "Relative",
                [],
                "Applies the neo-Riemannian R transformation, which exchanges C and Am.",
                transform(9),
            );
    }
}

impl<const IS_CHORD: bool> ScriptObject for PitchSet<IS_CHORD> {
    const NAME: &'static str = if IS_CHORD { "Chord" } else { "Scale" };
    const DOC: &'static str = if IS_CHORD {
        "A chord such as `\"F#m7\"`, or any set of pitch classes such as `\"C E G#\"`. The default is C major."
    } else {
        "A scale such as `\"D dorian\"`, `\"A2 minor pentatonic\"` or `\"C D F G\"`. The default is C major."
    };
    const TAKES_TEXT: bool = true;

    fn create(setup: &Setup<'_>) -> Result<Self, SetupError> {
        let text = setup.text.unwrap_or(if IS_CHORD { "C" } else { "C major" });
        let error = if IS_CHORD { InitializerError::InvalidChord } else { InitializerError::InvalidScale };
        Ok(Self::parse(text).ok_or(error)?)
    }

    fn declare(methods: &mut Methods<'_, Self>) {
        methods
            .add("Set", ["name"], "Sets the root and the pitch classes by parsing `name`.", Self::set_from_text)
            .add("Copy", ["other"], "Copies the root and the pitch classes of `other`.", Self::copy_from)
            .add("Is", ["other"], "Returns whether `other` has the same pitch classes.", Self::has_equal_pitch_classes)
            .add("Count", [], "Returns the number of pitch classes.", |this: &mut Self, _: &mut Context<'_>| {
                this.pitch_class_count()
            })
            .add(
                "Pitch",
                ["degree"],
                "Returns the pitch of `degree`. Degree 0 is the root, which is in octave 4 unless the name gives an \
                 octave. Degrees continue into higher and lower octaves.",
                |this: &mut Self, _: &mut Context<'_>, degree| this.degree_to_pitch(degree),
            )
            .add(
                "PitchFrom",
                ["degree", "lowest"],
                "Returns the pitch of `degree`, with the root in the octave that starts at the pitch `lowest`.",
                Self::degree_to_pitch_above,
            )
            .add(
                "Degree",
                ["pitch"],
                "Returns the degree at or below `pitch`.",
                |this: &mut Self, _: &mut Context<'_>, pitch| this.pitch_to_degree(pitch),
            )
            .add(
                "Contains",
                ["pitch"],
                "Returns whether `pitch` is a member, in any octave.",
                |this: &mut Self, _: &mut Context<'_>, pitch| this.contains(pitch),
            )
            .add(
                "Quantize",
                ["pitch"],
                "Returns the member that is nearest to `pitch`.",
                |this: &mut Self, _: &mut Context<'_>, pitch| this.quantize(pitch),
            )
            .add("Transpose", ["semitones"], "Transposes all pitches by `semitones`.", Self::transpose)
            .add("Invert", ["axis"], "Mirrors all pitches about the pitch `axis`.", Self::invert)
            .add(
                "Rotate",
                ["degrees"],
                "Moves the root by `degrees`, which gives a mode or an inversion.",
                Self::rotate,
            );
        if IS_CHORD {
            Self::declare_chord_methods(methods);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::test_support::{TestCaller, proptest_config};

    fn list_pitches<const IS_CHORD: bool>(set: PitchSet<IS_CHORD>) -> Vec<i64> {
        (0..set.pitch_class_count()).map(|degree| set.degree_to_pitch(degree)).collect()
    }

    #[test]
    fn names_and_note_lists_parse_to_their_pitches() {
        assert_eq!(list_pitches(Scale::parse("D dorian").unwrap()), [62, 64, 65, 67, 69, 71, 72]);
        assert_eq!(list_pitches(Chord::parse("F#m7").unwrap()), [66, 69, 73, 76]);
        assert_eq!(list_pitches(Chord::parse("E G# C").unwrap()), [64, 68, 72]);
        assert!(["", "H", "C E4"].iter().all(|text| Chord::parse(text).is_none()));
    }

    #[test]
    fn neo_riemannian_transformations_are_involutions() {
        for (semitones, expected) in [(0, [60, 63, 67]), (4, [64, 67, 71]), (9, [69, 72, 76])] {
            let mut chord = Chord::parse("E G C").unwrap();
            chord.transform_triad(semitones).unwrap();
            assert_eq!(list_pitches(chord), expected);
            chord.transform_triad(semitones).unwrap();
            assert_eq!(list_pitches(chord), [60, 64, 67]);
        }
    }

    #[test]
    fn thirds_on_the_fifth_degree_are_the_dominant_seventh() {
        let mut caller = TestCaller::new(0);
        let scale = caller.add_object(Scale::parse("C major").unwrap());
        let mut chord = Chord::parse("C").unwrap();
        chord.stack_thirds(&mut caller.context(), scale(), 4, 4).unwrap();
        assert_eq!(list_pitches(chord), [67, 71, 74, 77]);
    }

    proptest! {
        #![proptest_config(proptest_config())]

        #[test]
        fn quantize_matches_a_linear_search(root in 0_i64..128, intervals in 0_u16..4096, half_steps in 0_u8..=255) {
            let scale = Scale { root, intervals: intervals | 1 };
            let pitch = f64::from(half_steps) / 2.0;
            let distance = |member: &i64| (2 * member - i64::from(half_steps)).abs();
            let expected = (-12..150).filter(|member| scale.contains(*member)).min_by_key(distance);
            prop_assert_eq!(Some(scale.quantize(pitch)), expected);
        }
    }
}
