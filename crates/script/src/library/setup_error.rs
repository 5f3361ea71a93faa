//! Errors from creating a native object.

use std::error::Error;
use std::fmt;
use std::ops::Deref;

use crate::music::{CHORD_SYNTAX, SCALE_SYNTAX};

/// Why [`ScriptObject::create`](super::ScriptObject::create) rejected a declaration.
///
/// Any error or string converts to a `SetupError`, with `?` or `.into()`:
///
/// ```
/// # use hearken_script::library::{Setup, SetupError};
/// fn parse_capacity(setup: &Setup<'_>) -> Result<u32, SetupError> {
///     let text = setup.text.ok_or("expected a capacity, such as \"30\"")?;
///     Ok(text.parse()?)
/// }
/// ```
///
/// That blanket conversion rules out an implementation of [`Error`]. Instead, a `SetupError` dereferences to the
/// error that it contains, and converts to `Box<dyn Error>`.
#[derive(Debug)]
#[non_exhaustive]
pub enum SetupError {
    /// A built-in type rejected its initializer.
    BuiltIn(InitializerError),
    /// A type of the game returned this error or message.
    Custom(Box<dyn Error + Send + Sync>),
}

impl<E: Into<Box<dyn Error + Send + Sync>>> From<E> for SetupError {
    fn from(error: E) -> Self {
        match error.into().downcast() {
            Ok(error) => Self::BuiltIn(*error),
            Err(error) => Self::Custom(error),
        }
    }
}

impl From<SetupError> for Box<dyn Error> {
    fn from(error: SetupError) -> Self {
        match error {
            SetupError::BuiltIn(error) => Box::new(error),
            SetupError::Custom(error) => error,
        }
    }
}

impl Deref for SetupError {
    type Target = dyn Error + Send + Sync;

    fn deref(&self) -> &Self::Target {
        match self {
            Self::BuiltIn(error) => error,
            Self::Custom(error) => &**error,
        }
    }
}

impl fmt::Display for SetupError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&**self, f)
    }
}

/// Why a built-in type rejected the table or the string in a declaration.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum InitializerError {
    /// The string of a `Chord` is neither a chord symbol nor a list of notes.
    #[error("{CHORD_SYNTAX}")]
    InvalidChord,
    /// The string of a `Scale` is neither a scale name nor a list of notes.
    #[error("{SCALE_SYNTAX}")]
    InvalidScale,
    /// A word in the string of a `Phrase` is not a note, a chord or a rest.
    #[error("`{word}` is not a note such as `F#4`, `F#4:1/2` or `F#4:2@110`")]
    InvalidNote {
        /// The invalid word.
        word: String,
    },
    /// The string of a `Phrase` has too many notes.
    #[error("a `Phrase` holds at most {limit} notes")]
    TooManyNotes {
        /// The maximum number of notes.
        limit: usize,
    },
    /// A `MidiFile` has no initializer, or one that is not a MIDI file.
    #[error("expected the name of a `.mid` file")]
    ExpectedMidiFile,
    /// The initializer of a `MarkovMatrix` is a MIDI file.
    #[error("expected a transition table; `hearken learn` makes a chain from a MIDI file")]
    ExpectedTransitionTable,
    /// The row count of a `MarkovMatrix` is not a supported power of its column count.
    #[error("expected one row for each column, but the table has {row_count} rows of {column_count}")]
    InvalidMatrixShape {
        /// The number of rows.
        row_count: usize,
        /// The number of columns.
        column_count: usize,
    },
    /// A row of weights has a negative weight, or its sum is not finite.
    #[error("row {row_number} has a weight that is negative or not finite")]
    InvalidWeight {
        /// The number of the row, from 1.
        row_number: usize,
    },
    /// The table of a `ProbVector` has fewer than two columns.
    #[error("each row needs at least two columns, as the last one is silence")]
    TooFewColumns,
    /// The initializer of a `ProbVector` is a MIDI file or a sparse transition table.
    #[error("expected rows of probabilities, such as `hearken learn --rhythm` writes")]
    ExpectedProbabilityTable,
}

#[cfg(test)]
mod tests {
    use std::assert_matches;
    use std::num::ParseIntError;

    use super::*;

    #[test]
    fn strings_and_errors_convert_without_loss() {
        assert_eq!(SetupError::from("empty").to_string(), "empty");
        assert_eq!(SetupError::from(format!("{} rounds", 0)).to_string(), "0 rounds");
        let error = SetupError::from("x".parse::<u32>().unwrap_err());
        assert_matches!(error, SetupError::Custom(error) if error.is::<ParseIntError>());
        let error = SetupError::from(InitializerError::TooFewColumns);
        assert_matches!(error, SetupError::BuiltIn(InitializerError::TooFewColumns));
    }

    #[test]
    fn setup_error_can_be_the_source_of_another_error() {
        #[derive(Debug, thiserror::Error)]
        enum Wrapper {
            #[error("cannot create the object")]
            Source(#[from] SetupError),
            #[error(transparent)]
            Transparent(SetupError),
        }

        assert_eq!(Wrapper::Source("empty".into()).source().unwrap().to_string(), "empty");
        assert_eq!(Wrapper::Transparent("empty".into()).to_string(), "empty");
    }
}
