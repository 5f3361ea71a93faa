//! Decides whether a row of empty cells is a rest or spacing, in a table whose rows have no labels.

use std::ops::Range;

use hearken_core::text::csv::Row;

use super::CsvError;
use crate::table_text::ParseError;

/// A row of a rhythm is a sixteenth note.
const ROWS_PER_BEAT: usize = 4;

/// Returns the rows of `body` that are steps. `body` is everything below the titles and the header.
///
/// A table that leaves some of its `weight_columns` empty writes a rest as an empty row. A table that fills every cell
/// would have written zeros.
pub(super) fn select_steps<'a>(body: &'a [Row], weight_columns: &Range<usize>) -> Result<&'a [Row], ParseError> {
    let start = body.iter().position(|row| !row.is_empty()).unwrap_or(0);
    let end = body.iter().rposition(|row| !row.is_empty()).map_or(0, |index| index + 1);
    let inner_rows = &body[start..end];
    let has_empty_weight = |row: &Row| weight_columns.clone().any(|column| row.cell(column).is_empty());
    let is_sparse = inner_rows.iter().any(|row| !row.is_empty() && has_empty_weight(row));
    let create_error = |row: &Row| ParseError::new(row.line, CsvError::AmbiguousEmptyRow(row.locate_cell(0)));
    if !is_sparse {
        return inner_rows.iter().find(|row| row.is_empty()).map_or(Ok(inner_rows), |row| Err(create_error(row)));
    }

    // Spreadsheets also pad a table with empty rows, so the reading that gives whole beats is selected.
    let Some(outer_row) = body[..start].iter().chain(&body[end..]).next() else { return Ok(body) };
    match [inner_rows, body].map(|rows| rows.len().is_multiple_of(ROWS_PER_BEAT)) {
        [true, false] => Ok(inner_rows),
        [false, true] => Ok(body),
        _ => Err(create_error(outer_row)),
    }
}
