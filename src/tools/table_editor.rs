//! Edits the weights of a table in its text.

use std::path::Path;

use hearken_core::text::text_file::lowercase_extension;
use hearken_project::table_text::{Cells, ParseError};
use hearken_project::{csv_table, markov_file};

use crate::Problem;

/// Why a weight could not be set. The table is unchanged.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TableEditError {
    /// The row or the column is out of range.
    #[error("cell ({row}, {column}) is outside the table, which has {row_count} rows and {column_count} columns")]
    OutOfRange {
        /// The requested row, counted from 0.
        row: usize,
        /// The requested column, counted from 0.
        column: usize,
        /// The number of rows.
        row_count: usize,
        /// The number of columns.
        column_count: usize,
    },
    /// The edited text is invalid, for example because the weight is negative.
    #[error(transparent)]
    Parse(#[from] ParseError),
    /// The edited text would be parsed with different labels or weights.
    #[error("a weight of {weight} would change how the table's other cells are parsed")]
    Ambiguous {
        /// The rejected weight.
        weight: f64,
    },
}

/// A CSV table, or a Markov chain with a row for each history and a column for each state.
#[derive(Clone, Debug)]
pub struct TableEditor {
    row_labels: Vec<String>,
    column_labels: Vec<String>,
    weights: Vec<f64>,
    text: String,
    layout: Layout,
}

/// The positions of the weights in the text.
#[derive(Clone, Debug)]
enum Layout {
    Csv(csv_table::Layout),
    Markov(markov_file::Layout),
}

impl TableEditor {
    /// Parses `text` as a Markov chain if `path` has the extension `.markov`, and otherwise as CSV.
    pub fn new(path: &Path, text: &str) -> Result<Self, Problem> {
        let result =
            if lowercase_extension(path) == "markov" { Self::parse_markov(text) } else { Self::parse_csv(text) };
        result.map_err(|ParseError { line, kind }| {
            let start = text.split_inclusive('\n').take(line - 1).map(str::len).sum();
            let range = start..start + text[start..].lines().next().map_or(0, str::len);
            Problem { path: path.to_owned(), range, line: line as u32, is_error: true, message: kind.to_string() }
        })
    }

    fn parse_csv(text: &str) -> Result<Self, ParseError> {
        let (cells, layout) = csv_table::parse_with_layout(text)?;
        Ok(Self::from_cells(cells, text, Layout::Csv(layout)))
    }

    fn parse_markov(text: &str) -> Result<Self, ParseError> {
        let (cells, layout) = markov_file::parse_with_layout(text)?;
        Ok(Self::from_cells(cells, text, Layout::Markov(layout)))
    }

    fn from_cells((row_labels, column_labels, weights): Cells, text: &str, layout: Layout) -> Self {
        Self { row_labels, column_labels, weights, text: text.to_owned(), layout }
    }

    /// Returns the current text.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Returns the label of each row.
    pub fn row_labels(&self) -> &[String] {
        &self.row_labels
    }

    /// Returns the label of each column.
    pub fn column_labels(&self) -> &[String] {
        &self.column_labels
    }

    /// Returns all weights, in row-major order.
    pub fn weights(&self) -> &[f64] {
        &self.weights
    }

    /// Returns the weights of one row.
    ///
    /// # Panics
    ///
    /// Panics if `row` is out of range.
    pub fn get_row(&self, row: usize) -> &[f64] {
        let column_count = self.column_labels.len();
        &self.weights[row * column_count..][..column_count]
    }

    /// Sets one weight, rounded to two decimal places, and preserves the rest of the text.
    pub fn set_weight(&mut self, row: usize, column: usize, weight: f64) -> Result<(), TableEditError> {
        let row_count = self.row_labels.len();
        let column_count = self.column_labels.len();
        if row >= row_count || column >= column_count {
            return Err(TableEditError::OutOfRange { row, column, row_count, column_count });
        }
        let weight = (weight * 100.0).round() / 100.0;
        let mut expected_weights = self.weights.clone();
        expected_weights[row * column_count + column] = weight;
        let is_expected = |table: &Self| table.row_labels == self.row_labels && table.weights == expected_weights;

        let edited = match self.replace_number(row, column, &weight.to_string()) {
            Ok(table) if is_expected(&table) => table,
            // A first column of integers can be parsed as row labels. `{:?}` adds a decimal point, which prevents that.
            _ => self.replace_number(row, column, &format!("{weight:?}"))?,
        };
        if !is_expected(&edited) {
            return Err(TableEditError::Ambiguous { weight });
        }
        *self = edited;
        Ok(())
    }

    /// Parses a copy of the text in which one cell is `number`.
    fn replace_number(&self, row: usize, column: usize, number: &str) -> Result<Self, ParseError> {
        match &self.layout {
            Layout::Csv(layout) => Self::parse_csv(&layout.replace_cell(&self.text, row, column, number)),
            Layout::Markov(layout) => Self::parse_markov(&layout.replace_weight(&self.text, row, column, number)),
        }
    }
}
