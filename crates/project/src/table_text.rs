//! The types that the two text formats for tables, CSV and `.markov`, have in common.

use crate::csv_table::CsvError;
use crate::markov_file::MarkovError;

/// The maximum number of cells in a table of weights.
pub(crate) const MAX_CELL_COUNT: usize = 1 << 22;

/// A table as an editor shows it: the row labels, the column headers, and the weights in row-major order.
pub type Cells = (Vec<String>, Vec<String>, Vec<f64>);

/// An error in the text of a table.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {kind}")]
pub struct ParseError {
    /// The line number, counted from 1.
    pub line: usize,
    /// The cause.
    pub kind: ParseErrorKind,
}

/// The cause of a [`ParseError`], by format.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ParseErrorKind {
    /// An error in CSV text.
    #[error(transparent)]
    Csv(#[from] CsvError),
    /// An error in `.markov` text.
    #[error(transparent)]
    Markov(#[from] MarkovError),
}

impl ParseError {
    pub(crate) fn new(line: usize, kind: impl Into<ParseErrorKind>) -> Self {
        Self { line, kind: kind.into() }
    }
}
