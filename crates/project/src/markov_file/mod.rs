//! The `.markov` text format for Markov chains.
//!
//! The header line is `markov 1` and the kind of state. Each other line holds a history of states, `->`, and the
//! possible next states with their weights. A weight defaults to 1, and `//` starts a comment.
//!
//! ```text
//! markov 1 pitches
//! C4 D4 -> E4:3 C4:1
//! ```

mod layout;
mod parser;
#[cfg(test)]
mod tests;

use hearken_core::pitch;
use hearken_core::version::UnsupportedVersion;
use hearken_script::ir::object::Table;
use hearken_script::ir::transitions::{self, MAX_ORDER, SequenceWeights};

pub use self::layout::{Layout, parse_with_layout};
use crate::table_text::{MAX_CELL_COUNT, ParseError};

const FORMAT_NAME: &str = "markov";
const VERSION: &str = "1";

/// Why text is not a valid Markov chain.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum MarkovError {
    /// The first line is not a header.
    #[error("a chain starts with `{FORMAT_NAME} {VERSION}` and `pitches`, `intervals`, `durations` or `chords`")]
    InvalidHeader,
    /// The header has a format version that this release cannot read.
    #[error(transparent)]
    UnsupportedVersion(#[from] UnsupportedVersion),
    /// A line has no `->`.
    #[error("expected `->`, as in `C4 D4 -> E4:3 C4:1`")]
    MissingArrow,
    /// A token is not a state of the kind that the header declares.
    #[error("`{token}` is not a state of this chain")]
    InvalidState {
        /// The token as written.
        token: String,
    },
    /// A history is empty or longer than the maximum order.
    #[error("expected 1 to {MAX_ORDER} states before `->`, got {state_count}")]
    InvalidHistoryLength {
        /// The length of the history.
        state_count: usize,
    },
    /// A weight is not a number in `0.0..1e15`.
    #[error("`{token}` needs a weight such as 3 or 0.5")]
    InvalidWeight {
        /// The state and the weight as written.
        token: String,
    },
    /// No transition has a positive weight.
    #[error("the chain has no transitions")]
    NoTransitions,
    /// The chain's dense matrix is too large for an editor.
    #[error("a chain of more than {MAX_CELL_COUNT} cells cannot be shown as a table")]
    TooLarge,
}

/// What the states of a chain represent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StateKind {
    /// MIDI pitches, written as integers or note names.
    Pitches,
    /// Intervals in semitones.
    Intervals,
    /// Durations in twelfths of a beat.
    Durations,
    /// Chords, written as names such as `F#m7`.
    Chords,
}

impl StateKind {
    /// Every kind, with its name in files and on the command line.
    pub const NAMED: [(&str, Self); 4] = [
        ("pitches", Self::Pitches),
        ("intervals", Self::Intervals),
        ("durations", Self::Durations),
        ("chords", Self::Chords),
    ];

    fn from_name(name: &str) -> Option<Self> {
        Self::NAMED.into_iter().find(|(candidate, _)| *candidate == name).map(|(_, kind)| kind)
    }

    fn get_name(self) -> &'static str {
        Self::NAMED.into_iter().find(|(_, kind)| *kind == self).map_or("", |(name, _)| name)
    }

    fn parse_state(self, token: &str) -> Option<i64> {
        let integer = token.parse::<i32>().ok().map(i64::from);
        match self {
            Self::Pitches => integer.or_else(|| pitch::parse_note(token)),
            Self::Intervals | Self::Durations => integer,
            Self::Chords => pitch::parse_chord(token),
        }
    }

    fn format_state(self, state: i64) -> String {
        match self {
            Self::Pitches => pitch::format_note(state),
            Self::Intervals | Self::Durations => state.to_string(),
            Self::Chords => pitch::format_chord(state),
        }
    }
}

/// Parses a chain into a transition table. The weights of a repeated transition are summed.
pub(crate) fn parse(text: &str) -> Result<Table, ParseError> {
    let mut weights = SequenceWeights::new();
    for rule in parser::parse_rules(text)? {
        for transition in &rule.transitions {
            let sequence = rule.history.iter().chain([&transition.next]).map(|state| state.value).collect();
            *weights.entry(sequence).or_default() += transition.weight;
        }
    }
    Ok(transitions::build_table(&weights))
}

/// Formats a chain as `.markov` text, with one line for each history.
pub fn write(kind: StateKind, weights: &SequenceWeights) -> String {
    let mut text = format!("{FORMAT_NAME} {VERSION} {}\n", kind.get_name());
    text += "// After the states on the left comes one of those on the right, by its weight.";
    if kind == StateKind::Durations {
        text += " States are twelfths of a beat.";
    }
    let mut previous_history = None;
    for (sequence, weight) in weights {
        let Some((next, history)) = sequence.split_last() else { continue };
        if previous_history != Some(history) {
            let names: Vec<_> = history.iter().map(|state| kind.format_state(*state)).collect();
            text += &format!("\n{} ->", names.join(" "));
            previous_history = Some(history);
        }
        text += &format!(" {}:{weight}", kind.format_state(*next));
    }
    text + "\n"
}
