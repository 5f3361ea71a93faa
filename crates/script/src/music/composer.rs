//! The script type `Composer`: samples melodies from a Markov chain under constraints.
//!
//! Every constraint involves one note or two adjacent notes, so sampling is exact and needs no backtracking (Pachet,
//! Roy and Barbieri 2011). Let `T[p][q]` be the weight of a transition from pitch `p` to pitch `q`, and let `B[i][p]`
//! be the total weight of all valid continuations if note `i` has pitch `p`:
//!
//! - The backward pass computes `B[i][p] = Σ_q T[p][q] B[i + 1][q]`. `B` is 1 for the last note, and 0 wherever the
//!   constraints forbid a pitch. Each row is normalized to prevent underflow, which does not change any ratio.
//! - The forward pass draws note 0 with the weights `B[0]`, and note `i + 1` with the weights `T[p][q] B[i + 1][q]`.
//!
//! A row of `B` is all zero only if no melody satisfies the constraints.

use std::array;

use hearken_core::time::Duration;

use super::harmony::{Chord, Scale};
use super::markov::MarkovMatrix;
use super::phrase::{Phrase, duration_to_beats};
use super::rules::{MAX_PITCH_COUNT, Rules, are_parallel};
use crate::library::{Context, Handle, Methods, NativeResult, ScriptObject, Setup, SetupError};

const MAX_NOTE_COUNT: usize = 128;
/// The maximum number of chords. The same limit applies separately to fixed notes.
const MAX_CONSTRAINT_COUNT: usize = 64;
/// Times that differ by less than this many beats are treated as equal.
const TOLERANCE_BEATS: f64 = 1e-6;

/// One weight for each pitch, indexed by the pitch's offset from the bottom of the range.
type PitchWeights = [f64; MAX_PITCH_COUNT];

/// The context of one note of the phrase that is being composed.
#[derive(Clone, Copy)]
struct NoteContext {
    start_beats: f64,
    /// The pitch that the other voice plays when the note starts.
    other_voice_pitch: Option<i64>,
}

/// Every list is allocated at its maximum size, because the methods run on the audio thread.
pub struct Composer {
    rules: Rules,
    scale: Option<Scale>,
    /// The start of each chord in beats, and the chord.
    chords: Vec<(f64, Chord)>,
    /// The index and the pitch of each fixed note. A negative index counts from the end.
    fixed_notes: Vec<(i64, i64)>,
    /// The interval between strong beats, in beats.
    strong_beat_interval: f64,
    other_voice: Option<Handle<Phrase>>,
    style: Option<Handle<MarkovMatrix>>,
    /// `T` in the module documentation.
    transition_weights: Vec<PitchWeights>,
    /// `B` in the module documentation.
    backward_weights: Vec<PitchWeights>,
    notes: Vec<NoteContext>,
}

fn push_constraint<T>(constraints: &mut Vec<T>, constraint: T) -> NativeResult {
    if constraints.len() >= MAX_CONSTRAINT_COUNT {
        return Err("a `Composer` holds 64 chords and 64 fixed notes; `Clear` forgets them");
    }
    constraints.push(constraint);
    Ok(())
}

/// The weight of a melodic interval when no style is set. It favours stepwise motion, and makes repeated notes rare.
fn default_interval_weight(semitones: i64) -> f64 {
    match semitones.abs() {
        0 => 0.2,
        leap => 4.0 / (leap.max(2) as f64).powi(2),
    }
}

impl Composer {
    /// Whether the fixed notes, the scale and the chords allow note `index` to have `pitch`.
    fn is_pitch_allowed(&self, index: usize, pitch: i64) -> bool {
        let time = self.notes[index].start_beats + TOLERANCE_BEATS;
        let is_strong_beat = time % self.strong_beat_interval < 2.0 * TOLERANCE_BEATS;
        let current_chord = self.chords.iter().filter(|(start, _)| *start <= time).max_by(|a, b| a.0.total_cmp(&b.0));
        let equivalent_indices = [index as i64, index as i64 - self.notes.len() as i64];
        let mut fixed_notes =
            self.fixed_notes.iter().filter(|(fixed_index, _)| equivalent_indices.contains(fixed_index));
        fixed_notes.all(|(_, fixed_pitch)| *fixed_pitch == pitch)
            && self.scale.is_none_or(|scale| scale.contains(pitch))
            && (!is_strong_beat || current_chord.is_none_or(|(_, chord)| chord.contains(pitch)))
    }

    /// Iterates over `T[from][to] B[index + 1][to]` for each `to`, with 0 for parallel fifths and octaves.
    fn iter_next_weights(&self, index: usize, from: usize) -> impl Iterator<Item = f64> {
        let lowest_pitch = *self.rules.range.start();
        let other_pitches = self.notes[index].other_voice_pitch.zip(self.notes[index + 1].other_voice_pitch);
        let is_parallel = move |to| {
            other_pitches.is_some_and(|(other, next_other)| {
                are_parallel([lowest_pitch + from as i64, other], [lowest_pitch + to, next_other])
            })
        };
        let factors = self.transition_weights[from].iter().zip(&self.backward_weights[index + 1]);
        (0..).zip(factors).map(move |(to, (transition, backward))| {
            let weight = transition * backward;
            if weight > 0.0 && !is_parallel(to) { weight } else { 0.0 }
        })
    }

    fn collect_note_contexts(&mut self, context: &Context<'_>, phrase: &Handle<Phrase>) -> NativeResult {
        let notes = &context.get(phrase)?.notes;
        let other_voice = self.other_voice.as_ref().map(|other_voice| context.get(other_voice)).transpose()?;
        if notes.len() > MAX_NOTE_COUNT {
            return Err("a `Composer` writes at most 128 notes at once");
        }
        let find_other_pitch = |time: f64| {
            let note =
                other_voice?.notes.iter().rfind(|note| (note.start..note.start + note.length).contains(&time))?;
            Some(note.pitch)
        };
        self.notes.clear();
        self.notes.extend(notes.iter().map(|note| NoteContext {
            start_beats: note.start,
            other_voice_pitch: find_other_pitch(note.start + TOLERANCE_BEATS),
        }));
        Ok(())
    }

    fn compute_transition_weights(&mut self, context: &mut Context<'_>) -> NativeResult {
        let style = self.style.as_ref().map(|style| context.get(style)).transpose()?;
        let lowest_pitch = *self.rules.range.start();
        let mut fuel_cost = MAX_PITCH_COUNT * MAX_PITCH_COUNT;
        for (from, weights) in (0_i64..).zip(&mut self.transition_weights) {
            if let Some(style) = style {
                weights.fill(0.0);
                fuel_cost += style.visit_transitions(lowest_pitch + from, |pitch, probability| {
                    if let Ok(to) = usize::try_from(pitch.saturating_sub(lowest_pitch))
                        && let Some(weight) = weights.get_mut(to)
                    {
                        *weight += probability;
                    }
                });
            } else {
                *weights = array::from_fn(|to| default_interval_weight(to as i64 - from));
            }
            for (to, weight) in (0_i64..).zip(weights) {
                if (to - from).abs() > self.rules.max_leap {
                    *weight = 0.0;
                }
            }
        }
        context.spend(fuel_cost);
        Ok(())
    }

    /// Runs the backward pass. Returns false if no melody satisfies the constraints.
    fn compute_backward_weights(&mut self) -> bool {
        let lowest_pitch = *self.rules.range.start();
        let note_count = self.notes.len();
        for index in (0..note_count).rev() {
            let weights: PitchWeights = array::from_fn(|offset| {
                let pitch = lowest_pitch + offset as i64;
                if !self.rules.range.contains(&pitch) || !self.is_pitch_allowed(index, pitch) {
                    0.0
                } else if index + 1 == note_count {
                    1.0
                } else {
                    self.iter_next_weights(index, offset).sum()
                }
            });
            let total: f64 = weights.iter().sum();
            if total == 0.0 {
                return false;
            }
            self.backward_weights[index] = weights.map(|weight| weight / total);
        }
        true
    }

    /// Runs the forward pass, and writes the pitches to `phrase`.
    fn draw_pitches(&self, context: &mut Context<'_>, phrase: &Handle<Phrase>) -> NativeResult {
        let mut pitch_offset = 0;
        let mut weights = self.backward_weights[0];
        for index in 0..self.notes.len() {
            if index > 0 {
                for (weight, next_weight) in weights.iter_mut().zip(self.iter_next_weights(index - 1, pitch_offset)) {
                    *weight = next_weight;
                }
            }
            // Rounding can put the draw past the last weight. The highest allowed pitch is used then.
            let drawn = context.chance().weighted(weights, weights.iter().sum());
            pitch_offset = drawn.or_else(|| weights.iter().rposition(|weight| *weight > 0.0)).unwrap_or(0);
            context.get_mut(phrase)?.notes[index].pitch = self.rules.range.start() + pitch_offset as i64;
        }
        Ok(())
    }

    fn compose(&mut self, context: &mut Context<'_>, phrase: Handle<Phrase>) -> NativeResult<bool> {
        self.collect_note_contexts(context, &phrase)?;
        self.compute_transition_weights(context)?;
        let cost_per_pitch = MAX_PITCH_COUNT + self.chords.len() + self.fixed_notes.len();
        context.spend(self.notes.len() * MAX_PITCH_COUNT * cost_per_pitch / 2);
        if !self.compute_backward_weights() {
            return Ok(false);
        }
        self.draw_pitches(context, &phrase)?;
        Ok(true)
    }

    fn set_scale(&mut self, context: &mut Context<'_>, scale: Handle<Scale>) -> NativeResult {
        self.scale = Some(*context.get(&scale)?);
        Ok(())
    }

    fn add_chord(&mut self, context: &mut Context<'_>, chord: Handle<Chord>, start: Duration) -> NativeResult {
        push_constraint(&mut self.chords, (duration_to_beats(context, start)?, *context.get(&chord)?))
    }

    fn set_strong_beat_interval(&mut self, context: &mut Context<'_>, interval: Duration) -> NativeResult {
        self.strong_beat_interval = duration_to_beats(context, interval)?.max(TOLERANCE_BEATS);
        Ok(())
    }

    fn fix_note(&mut self, _: &mut Context<'_>, index: i64, pitch: i64) -> NativeResult {
        push_constraint(&mut self.fixed_notes, (index, pitch))
    }

    fn set_other_voice(&mut self, _: &mut Context<'_>, other_voice: Handle<Phrase>) {
        self.other_voice = Some(other_voice);
    }

    fn set_style(&mut self, _: &mut Context<'_>, style: Handle<MarkovMatrix>) {
        self.style = Some(style);
    }

    fn clear(&mut self, _: &mut Context<'_>) {
        self.chords.clear();
        self.fixed_notes.clear();
        self.other_voice = None;
        self.style = None;
    }
}

impl ScriptObject for Composer {
    const NAME: &'static str = "Composer";
    const DOC: &'static str = "Generates melodies that satisfy constraints. The default range is C4 to C6, with leaps \
                               of at most a fifth.";

    fn create(_: &Setup<'_>) -> Result<Self, SetupError> {
        Ok(Self {
            rules: Rules { range: 60..=84, max_leap: 7 },
            scale: None,
            chords: Vec::with_capacity(MAX_CONSTRAINT_COUNT),
            fixed_notes: Vec::with_capacity(MAX_CONSTRAINT_COUNT),
            strong_beat_interval: 2.0,
            other_voice: None,
            style: None,
            transition_weights: vec![[0.0; MAX_PITCH_COUNT]; MAX_PITCH_COUNT],
            backward_weights: vec![[0.0; MAX_PITCH_COUNT]; MAX_NOTE_COUNT],
            notes: Vec::with_capacity(MAX_NOTE_COUNT),
        })
    }

    fn declare(methods: &mut Methods<'_, Self>) {
        const ADD_CHORD_DOC: &str = "Restricts notes on strong beats to `chord`, starting at the time `from`.";
        const STRONG_BEATS_DOC: &str = "Sets the interval between strong beats. The default is two beats.";
        const FIX_DOC: &str = "Requires note `index` to have `pitch`. An `index` of -1 is the last note.";
        const AGAINST_DOC: &str = "Forbids parallel fifths and octaves with the phrase `voice`.";
        const STYLE_DOC: &str = "Allows only the pitch transitions of `chain`, weighted by its probabilities.";
        const COMPOSE_DOC: &str = "Assigns new pitches to `phrase`, which may have up to 128 notes. If no melody \
                                   satisfies the constraints, it changes nothing and returns false.";
        Rules::declare_methods(methods, |this| &mut this.rules);
        methods
            .add("SetScale", ["scale"], "Restricts every note to `scale`.", Self::set_scale)
            .add("AddChord", ["chord", "from"], ADD_CHORD_DOC, Self::add_chord)
            .add("SetStrongBeats", ["every"], STRONG_BEATS_DOC, Self::set_strong_beat_interval)
            .add("Fix", ["index", "pitch"], FIX_DOC, Self::fix_note)
            .add("SetAgainst", ["voice"], AGAINST_DOC, Self::set_other_voice)
            .add("SetStyle", ["chain"], STYLE_DOC, Self::set_style)
            .add("Clear", [], "Removes the chords, the fixed notes, the other voice and the style.", Self::clear)
            .add("Compose", ["phrase"], COMPOSE_DOC, Self::compose);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::test_support::{
        TestCaller, create_default, create_from_table, create_from_text, new_grid, proptest_config,
    };

    /// Returns the composed pitches for a phrase of quarter notes, or `None` if there is no solution.
    fn compose_pitches(composer: &mut Composer, caller: &mut TestCaller, note_count: usize) -> Option<Vec<i64>> {
        let phrase = caller.add_object(create_from_text::<Phrase>(&"C4 ".repeat(note_count)).unwrap());
        let context = &mut caller.context();
        let is_solved = composer.compose(context, phrase()).unwrap();
        is_solved.then(|| context.get(&phrase()).unwrap().notes.iter().map(|note| note.pitch).collect())
    }

    #[test]
    fn fixed_note_is_reached_only_if_the_leaps_allow_it() {
        let mut caller = TestCaller::new(1);
        let mut composer = Composer { fixed_notes: vec![(0, 60), (-1, 81)], ..create_default() };
        assert_eq!(compose_pitches(&mut composer, &mut caller, 3), None);
        assert_eq!(compose_pitches(&mut composer, &mut caller, 4), Some(vec![60, 67, 74, 81]));
    }

    #[test]
    fn middle_note_follows_the_conditional_distribution_of_the_style() {
        // The path 0, 0, 0 has probability 1/2 × 1/2, and 0, 1, 0 has 1/2 × 1/8. So the middle note is 1 in 1/5 of
        // cases.
        let mut caller = TestCaller::new(1);
        let style = caller.add_object(create_from_table(new_grid(&[[1.0, 1.0], [1.0, 7.0]])).unwrap());
        let mut composer = Composer { fixed_notes: vec![(0, 0), (-1, 0)], style: Some(style()), ..create_default() };
        composer.rules.range = 0..=1;
        let count: i64 = (0..600).map(|_| compose_pitches(&mut composer, &mut caller, 3).unwrap()[1]).sum();
        // The standard deviation is sqrt(600 × 1/5 × 4/5) = 10.
        assert!(count.abs_diff(120) < 40, "{count}");
    }

    proptest! {
        #![proptest_config(proptest_config())]

        #[test]
        fn melody_satisfies_every_constraint(seed: u64) {
            let mut caller = TestCaller::new(seed);
            let bass = [48, 50, 52, 53, 55, 57];
            let other_voice = caller.add_object(create_from_text("C3 D3 E3 F3 G3 A3").unwrap());
            let mut composer = Composer {
                scale: create_from_text("C major").ok(),
                chords: vec![(0.0, create_from_text("C").unwrap())],
                other_voice: Some(other_voice()),
                ..create_default()
            };
            let pitches = compose_pitches(&mut composer, &mut caller, bass.len()).unwrap();
            for (index, pitch) in pitches.iter().enumerate() {
                let pitch_classes: &[i64] = if index % 2 == 0 { &[0, 4, 7] } else { &[0, 2, 4, 5, 7, 9, 11] };
                prop_assert!((60..=84).contains(pitch) && pitch_classes.contains(&(pitch % 12)));
                if index > 0 {
                    prop_assert!((pitch - pitches[index - 1]).abs() <= 7);
                    prop_assert!(!are_parallel([pitches[index - 1], bass[index - 1]], [*pitch, bass[index]]));
                }
            }
        }
    }
}
