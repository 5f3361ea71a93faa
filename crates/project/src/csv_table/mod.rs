//! Imports tables of weights from the CSV that spreadsheets export in any locale, with optional titles, column headers
//! and row labels.

mod empty_rows;
mod layout;
mod numeric_header;
mod sheet;
mod states;
#[cfg(test)]
mod tests;

use hearken_core::text::csv::{CellLocation, MAX_COLUMN_COUNT, split_rows};
use hearken_script::ir::object::Table;
use hearken_script::ir::transitions;

pub use self::layout::{Layout, parse_with_layout};
use self::sheet::Sheet;
use crate::table_text::MAX_CELL_COUNT;
pub use crate::table_text::ParseError;

/// Why CSV text is not a table of weights. Ambiguous input is rejected, because a wrong guess would be silent.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CsvError {
    /// The text is empty, or has only titles, headers and labels.
    #[error("there are no rows of numbers")]
    NoDataRows,
    /// The table exceeds the size limits.
    #[error("a table has at most {MAX_COLUMN_COUNT} columns and {MAX_CELL_COUNT} cells")]
    TooLarge,
    /// A table without headers has an empty first or last column, which could be padding or weights of zero.
    #[error(
        "{0}, is in an empty column that may or may not belong to the table; fill it with 0, delete it, or add headers"
    )]
    AmbiguousEmptyColumn(CellLocation),
    /// The first column holds consecutive integers, which could be row numbers or weights.
    #[error("{0}, may be a weight or the row's number; write labels such as `2/16`, or weights such as `2.0`")]
    AmbiguousFirstColumn(CellLocation),
    /// The first row holds integers that could be drum numbers, column numbers or weights.
    #[error("{0}, may be a header or a weight; write headers such as `drum 36`, or weights such as `36.0`")]
    AmbiguousFirstRow(CellLocation),
    /// A row of empty cells could be a rest or spacing.
    #[error("{0}, starts an empty row that may be a rest or spacing; write 0 in it for a rest, or delete the row")]
    AmbiguousEmptyRow(CellLocation),
    /// The comma in a number such as `1,250` could be a decimal separator or a thousands separator.
    #[error("{0}, may have a decimal comma or a thousands separator; write the number without a comma")]
    AmbiguousComma(CellLocation),
    /// A weight is negative.
    #[error("{0}, is negative")]
    NegativeWeight(CellLocation),
    /// A weight is neither empty nor a finite number.
    #[error("{0}, is not a number")]
    InvalidNumber(CellLocation),
    /// A row among the data holds a comment or a total.
    #[error("{0}, starts a comment or a total instead of a data row; delete the row")]
    NonDataRow(CellLocation),
}

/// Parses CSV text. If its headers and row labels list the same states, the result is a first-order transition table.
/// Otherwise the result is a grid of weights.
pub(crate) fn parse(text: &str) -> Result<Table, ParseError> {
    let rows = split_rows(text);
    let sheet = Sheet::new(&rows)?;
    let weights = sheet.parse_weights()?;
    if weights.is_empty() {
        return Err(ParseError::new(1, CsvError::NoDataRows));
    }
    if let Some(states) = sheet.find_states()
        && weights.iter().any(|weight| *weight > 0.0)
    {
        let state_pairs =
            states.rows.iter().flat_map(|current| states.columns.iter().map(move |next| vec![*current, *next]));
        return Ok(transitions::build_table(&state_pairs.zip(weights).collect()));
    }
    Ok(Table { columns: sheet.weight_columns.len(), cells: weights, ..Table::default() })
}
