//! The voice-leading rules that `Composer` and `Voicing` share.

use std::ops::RangeInclusive;

use crate::library::{Context, Methods, NativeResult, ScriptObject};

/// The maximum number of pitches in a range, which is four octaves. It bounds the cost of a search.
pub const MAX_PITCH_COUNT: usize = 49;

pub struct Rules {
    /// The allowed MIDI pitches.
    pub range: RangeInclusive<i64>,
    /// The maximum interval between consecutive pitches of one voice, in semitones.
    pub max_leap: i64,
}

/// Whether two voices move in parallel fifths or octaves: both change pitch, and their interval stays a fifth or
/// stays an octave.
pub fn are_parallel([a, b]: [i64; 2], [next_a, next_b]: [i64; 2]) -> bool {
    let interval = (a - b).abs() % 12;
    a != next_a && b != next_b && matches!(interval, 0 | 7) && (next_a - next_b).abs() % 12 == interval
}

impl Rules {
    fn set_range(&mut self, low: i64, high: i64) -> NativeResult {
        let is_valid = (0..=127).contains(&low) && (low..(low + MAX_PITCH_COUNT as i64).min(128)).contains(&high);
        if !is_valid {
            return Err("a range runs up from one MIDI pitch to another, four octaves at most");
        }
        self.range = low..=high;
        Ok(())
    }

    /// Declares the methods that set the rules of a `T`.
    pub fn declare_methods<T: ScriptObject>(methods: &mut Methods<'_, T>, get_rules: fn(&mut T) -> &mut Self) {
        methods.add(
            "SetRange",
            ["low", "high"],
            "Sets the lowest and the highest pitch, which may be at most four octaves apart.",
            move |this: &mut T, _: &mut Context<'_>, low: i64, high: i64| get_rules(this).set_range(low, high),
        );
        methods.add(
            "SetLargestLeap",
            ["semitones"],
            "Sets the maximum interval between consecutive pitches of a voice.",
            move |this: &mut T, _: &mut Context<'_>, semitones: i64| get_rules(this).max_leap = semitones.clamp(0, 127),
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_moving_fifths_and_octaves_are_parallel() {
        assert!(are_parallel([60, 67], [62, 69]));
        assert!(are_parallel([48, 72], [50, 62]));
        assert!(!are_parallel([60, 64], [62, 66]));
        assert!(!are_parallel([60, 67], [60, 67]));
        assert!(!are_parallel([60, 67], [57, 69]));
    }

    #[test]
    fn range_is_limited_to_four_octaves_of_midi_pitches() {
        let mut rules = Rules { range: 0..=0, max_leap: 0 };
        let ranges = [(36, 84), (36, 85), (61, 60), (-1, 10), (100, 128), (i64::MAX, 0)];
        assert_eq!(
            ranges.map(|(low, high)| rules.set_range(low, high).is_ok()),
            [true, false, false, false, false, false]
        );
    }
}
