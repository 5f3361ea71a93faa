//! Detects a header row that consists of drum numbers.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use hearken_core::text::csv::{Row, parse_number};

use super::CsvError;
use crate::table_text::ParseError;

/// The notes of the General MIDI 2 drum kit.
const DRUM_NOTES: RangeInclusive<i64> = 27..=87;
const MAX_NOTE: f64 = 127.0;
const KICK_NOTES: [i64; 2] = [35, 36];
const SNARE_NOTES: [i64; 2] = [38, 40];

/// Returns whether the first of `rows` is a header of drum numbers, or an error if it could also be weights.
///
/// It is a header if its cells, after any label, are distinct drum numbers, and the cells below are probabilities.
pub(super) fn starts_with_drum_header(rows: &[&Row]) -> Result<bool, ParseError> {
    let [first_row, other_rows @ ..] = rows else { return Ok(false) };
    let mut columns = first_row.filled_columns();
    columns.start += usize::from(parse_number(first_row.cell(columns.start)).is_none());
    // A spreadsheet may format the header like the weights, as `36.00`.
    let parse_integer = |column| {
        parse_number(first_row.cell(column)).filter(|number| (0.0..=MAX_NOTE).contains(number) && number.fract() == 0.0)
    };
    let numbers: Option<Vec<i64>> =
        columns.clone().map(|column| parse_integer(column).map(|number| number as i64)).collect();
    let Some(numbers) = numbers.filter(|numbers| numbers.len() > 1 && !other_rows.is_empty()) else { return Ok(false) };
    if BTreeSet::from_iter(&numbers).len() < numbers.len() {
        return Ok(false);
    }

    let cells_below = other_rows.iter().flat_map(|row| columns.clone().map(|column| row.cell(column)));
    let max_weight = cells_below.filter_map(parse_number).fold(0.0, f64::max);
    let is_above_probabilities = max_weight <= 1.0;
    // Numbers that sum to 100 are percentages.
    let has_only_drums = numbers.iter().all(|number| DRUM_NOTES.contains(number)) && numbers.iter().sum::<i64>() != 100;
    if has_only_drums && is_above_probabilities {
        return Ok(true);
    }

    // A decimal separator is how an author marks an ambiguous row as weights.
    if columns.clone().any(|column| first_row.cell(column).contains(['.', ','])) {
        return Ok(false);
    }
    let has_outlying_drums = has_only_drums && max_weight < *DRUM_NOTES.start() as f64;
    let has_kick_and_snare =
        [KICK_NOTES, SNARE_NOTES].iter().all(|notes| notes.iter().any(|note| numbers.contains(note)));
    // A square table is a complete transition matrix as it is.
    let has_column_numbers = is_above_probabilities
        && numbers.len() > 2
        && numbers.len() != rows.len()
        && (0..=1).any(|start| numbers.iter().copied().eq((start..).take(numbers.len())));
    if has_outlying_drums || has_kick_and_snare || has_column_numbers {
        return Err(ParseError::new(first_row.line, CsvError::AmbiguousFirstRow(first_row.locate_cell(columns.start))));
    }
    Ok(false)
}
