//! The script type `Voicing`: voice leading from one chord to the next, by branch-and-bound search.

use super::harmony::Chord;
use super::rules::{Rules, are_parallel};
use crate::library::{Context, Handle, Methods, NativeResult, ScriptObject, Setup, SetupError};

const MAX_VOICE_COUNT: usize = 5;
const MAX_CHORD_TONES: i64 = 7;
/// The maximum interval between the bass and the next voice, in semitones.
const MAX_BASS_SPACING: i64 = 19;
/// The maximum interval between adjacent upper voices, in semitones.
const MAX_UPPER_SPACING: i64 = 12;

/// The MIDI pitch of each voice, from the bass up.
type Pitches = [i64; MAX_VOICE_COUNT];

pub struct Voicing {
    rules: Rules,
    voice_count: usize,
    /// The voicing of the last chord.
    pitches: Option<Pitches>,
}

/// A depth-first search for the voicing of `chord` with the lowest cost, which is the total motion in semitones.
struct Search<'a> {
    voicing: &'a Voicing,
    chord: Chord,
    /// The cost and the pitches of the best complete voicing so far.
    best: Option<(i64, Pitches)>,
    /// The number of pitches tried, which is charged as fuel.
    candidate_count: usize,
}

impl Search<'_> {
    /// Tries each pitch for `voice`, and recurses into the voices above. `cost` is the motion of the voices below.
    fn assign_voice(&mut self, mut pitches: Pitches, voice: usize, cost: i64) {
        let Voicing { rules: Rules { range, max_leap }, voice_count, pitches: previous } = self.voicing;
        if voice == *voice_count {
            // A complete voicing has every chord tone, or no doubled tone if there are more tones than voices.
            let pitch_classes = pitches[..voice].iter().fold(0_u16, |mask, pitch| mask | 1 << (pitch % 12));
            if i64::from(pitch_classes.count_ones()) == self.chord.pitch_class_count().min(voice as i64) {
                self.best = Some((cost, pitches));
            }
            return;
        }
        let candidates = if voice == 0 {
            range.clone()
        } else {
            let max_spacing = if voice == 1 { MAX_BASS_SPACING } else { MAX_UPPER_SPACING };
            pitches[voice - 1] + 1..=(pitches[voice - 1] + max_spacing).min(*range.end())
        };
        let origin = match previous {
            Some(previous) => previous[voice],
            // For the first chord, motion is measured from the centres of equal divisions of the range.
            None => range.start() + (range.end() - range.start()) * (2 * voice as i64 + 1) / (2 * *voice_count as i64),
        };
        for pitch in candidates {
            pitches[voice] = pitch;
            self.candidate_count += 1;
            let motion = (pitch - origin).abs();
            let is_chord_tone =
                if voice == 0 { (pitch - self.chord.root) % 12 == 0 } else { self.chord.contains(pitch) };
            let can_improve = self.best.is_none_or(|(best_cost, _)| cost + motion < best_cost);
            let is_allowed_after = |previous: Pitches| {
                motion <= *max_leap
                    && !(0..voice)
                        .any(|lower| are_parallel([previous[lower], previous[voice]], [pitches[lower], pitch]))
            };
            if is_chord_tone && can_improve && previous.is_none_or(is_allowed_after) {
                self.assign_voice(pitches, voice + 1, cost + motion);
            }
        }
    }
}

impl Voicing {
    fn set_voice_count(&mut self, _: &mut Context<'_>, count: i64) -> NativeResult {
        if !(2..=MAX_VOICE_COUNT as i64).contains(&count) {
            return Err("a `Voicing` has from 2 to 5 voices");
        }
        self.voice_count = count as usize;
        self.pitches = None;
        Ok(())
    }

    fn lead_to_chord(&mut self, context: &mut Context<'_>, chord: Handle<Chord>) -> NativeResult<bool> {
        let chord = *context.get(&chord)?;
        if chord.pitch_class_count() > MAX_CHORD_TONES {
            return Err("a `Voicing` takes chords of up to 7 notes");
        }
        let mut search = Search { voicing: self, chord, best: None, candidate_count: 0 };
        search.assign_voice([0; _], 0, 0);
        context.spend(search.candidate_count);
        let Some((_, pitches)) = search.best else { return Ok(false) };
        self.pitches = Some(pitches);
        Ok(true)
    }

    fn get_pitch(&mut self, _: &mut Context<'_>, voice: i64) -> NativeResult<i64> {
        let pitches = self.pitches.ok_or("a `Voicing` has pitches only after `Lead` has given true")?;
        pitches[..self.voice_count].get(voice as usize).copied().ok_or("the `Voicing` has no voice with this index")
    }
}

impl ScriptObject for Voicing {
    const NAME: &'static str = "Voicing";
    const DOC: &'static str = "Computes voice leading between chords. The default is four voices from E2 to E5, with \
                               leaps of at most an octave.";

    fn create(_: &Setup<'_>) -> Result<Self, SetupError> {
        Ok(Self { rules: Rules { range: 40..=76, max_leap: 12 }, voice_count: 4, pitches: None })
    }

    fn declare(methods: &mut Methods<'_, Self>) {
        const SET_VOICES_DOC: &str = "Sets the number of voices, from 2 to 5, and clears the current voicing.";
        const LEAD_DOC: &str = "Moves the voices by the smallest total interval to a complete voicing of `chord`, with \
                                the root in the bass, no voice crossing, and no parallel fifths or octaves. If there \
                                is no such voicing, it changes nothing and returns false.";
        Rules::declare_methods(methods, |this| &mut this.rules);
        methods
            .add("SetVoices", ["count"], SET_VOICES_DOC, Self::set_voice_count)
            .add("Lead", ["chord"], LEAD_DOC, Self::lead_to_chord)
            .add("Pitch", ["voice"], "Returns the pitch of `voice`. Voice 0 is the bass.", Self::get_pitch);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_support::{TestCaller, create_default, create_from_text};

    /// Leads a C major chord in close position over C3 to `chord`, and returns the result and the new pitches.
    fn lead_from_c_major(chord: &str, max_leap: i64) -> (bool, Option<Pitches>) {
        let mut caller = TestCaller::new(0);
        let chord = caller.add_object(create_from_text::<Chord>(chord).unwrap());
        let mut voicing = Voicing { pitches: Some([48, 60, 64, 67, 0]), ..create_default() };
        voicing.rules.max_leap = max_leap;
        (voicing.lead_to_chord(&mut caller.context(), chord()).unwrap(), voicing.pitches)
    }

    #[test]
    fn tonic_to_subdominant_keeps_the_common_tone() {
        assert_eq!(lead_from_c_major("F", 12), (true, Some([53, 60, 65, 69, 0])));
    }

    #[test]
    fn failed_search_keeps_the_previous_voicing() {
        // Within a whole tone, the only voicings of D minor have parallel fifths or octaves.
        assert_eq!(lead_from_c_major("Dm", 2), (false, Some([48, 60, 64, 67, 0])));
    }
}
