//! Classifies the rows and columns of CSV text as titles, headers, labels and weights.

use std::ops::Range;

use hearken_core::text::csv::{CellLocation, MAX_COLUMN_COUNT, Row, parse_number};

use super::CsvError;
use super::empty_rows::select_steps;
use super::numeric_header::starts_with_drum_header;
use super::states::{MatrixStates, match_states, parse_state};
use crate::table_text::{MAX_CELL_COUNT, ParseError};

/// A row whose sum is below this value holds probabilities. The margin over 1 allows for rounded cells.
const MAX_PROBABILITY_SUM: f64 = 1.02;
/// A text-only row whose first cell is longer than this is a comment, and not a label with empty weights.
const MAX_BARE_LABEL_BYTES: usize = 8;
const MAX_HEADER_ROW_COUNT: usize = 3;

/// The data rows of a table, with its header row.
pub(super) struct Sheet<'a> {
    /// The titles and the header rows.
    leading_rows: Vec<&'a Row>,
    pub header: Option<&'a Row>,
    /// Never empty.
    pub data_rows: Vec<&'a Row>,
    /// The columns that the table occupies, including any column of labels.
    pub columns: Range<usize>,
    pub weight_columns: Range<usize>,
}

impl<'a> Sheet<'a> {
    /// Locates the table in `rows`.
    pub fn new(rows: &'a [Row]) -> Result<Self, ParseError> {
        let mut sheet = Self::from_filled_rows(&Vec::from_iter(rows.iter().filter(|row| !row.is_empty())))?;
        let has_label_column = sheet.has_label_column()?;
        sheet.weight_columns.start += usize::from(has_label_column);
        // If every step has a label, an empty row is not a step.
        if !has_label_column || sheet.iter_first_cells().any(str::is_empty) {
            let first_data_index = rows.partition_point(|row| row.start < sheet.data_rows[0].start);
            let body_start =
                rows[..first_data_index].iter().rposition(|row| !row.is_empty()).map_or(0, |index| index + 1);
            sheet.data_rows = select_steps(&rows[body_start..], &sheet.weight_columns)?.iter().collect();
            sheet.check_size()?;
        }
        Ok(sheet)
    }

    /// Locates the table in `rows`, none of which is empty. The result counts a label column among its weight columns.
    fn from_filled_rows(rows: &[&'a Row]) -> Result<Self, ParseError> {
        let first_data_index =
            rows.iter().position(|row| !is_title_or_header(row)).ok_or(ParseError::new(1, CsvError::NoDataRows))?;
        let (leading_rows, mut data_rows) = rows.split_at(first_data_index);
        // A leading row with one cell is a title.
        let mut header = leading_rows.last().copied().filter(|row| row.filled_columns().len() > 1);
        if starts_with_state_header(data_rows) {
            header = Some(data_rows[0]);
            data_rows = &data_rows[1..];
        } else if starts_with_drum_header(data_rows)? {
            header = header.or(Some(data_rows[0]));
            data_rows = &data_rows[1..];
        }

        let filled_ranges = data_rows.iter().copied().chain(header).map(Row::filled_columns);
        let start = filled_ranges.clone().map(|range| range.start).min().unwrap_or(0);
        let end = filled_ranges.map(|range| range.end).max().unwrap_or(0);
        let columns = start..end;

        let leading_rows = rows[..rows.len() - data_rows.len()].to_vec();
        let sheet = Self {
            leading_rows,
            header,
            data_rows: data_rows.to_vec(),
            columns: columns.clone(),
            weight_columns: columns.clone(),
        };
        sheet.check_size()?;
        let first_row = data_rows[0];
        if header.is_none() {
            if columns.start > 0 {
                return Err(create_cell_error(first_row, 0, CsvError::AmbiguousEmptyColumn));
            }
            if first_row.cells.len() > columns.end {
                return Err(create_cell_error(first_row, columns.end, CsvError::AmbiguousEmptyColumn));
            }
        }
        Ok(sheet)
    }

    fn check_size(&self) -> Result<(), ParseError> {
        if self.columns.end > MAX_COLUMN_COUNT || self.data_rows.len() * self.columns.len() > MAX_CELL_COUNT {
            return Err(ParseError::new(self.data_rows[0].line, CsvError::TooLarge));
        }
        Ok(())
    }

    /// Returns the states of a transition matrix, in which a header row and the row labels list the same states.
    pub fn find_states(&self) -> Option<MatrixStates> {
        let labels: Vec<&str> = self.iter_first_cells().collect();
        // The row of states may be above another header row, such as one of descriptions.
        self.leading_rows.iter().rev().take(MAX_HEADER_ROW_COUNT).find_map(|row| {
            match_states(&labels, &Vec::from_iter(self.columns.clone().skip(1).map(|column| row.cell(column))))
        })
    }

    /// Returns the weights in row-major order.
    pub fn parse_weights(&self) -> Result<Vec<f64>, ParseError> {
        if let Some(row) = self.data_rows.iter().find(|row| self.is_comment_or_total(row)) {
            return Err(create_cell_error(row, self.columns.start, CsvError::NonDataRow));
        }

        // One comma that cannot be a thousands separator shows that every comma is a decimal separator.
        let has_decimal_commas =
            self.iter_weight_cells().any(|text| text.contains(',') && !may_have_thousands_separator(text));
        let mut weights = Vec::with_capacity(self.data_rows.len() * self.weight_columns.len());
        for row in &self.data_rows {
            for column in self.weight_columns.clone() {
                weights.push(parse_weight(row, column, has_decimal_commas)?);
            }
        }
        Ok(weights)
    }

    /// Iterates over the text of the weights, in row-major order.
    pub fn iter_weight_cells(&self) -> impl Iterator<Item = &str> {
        self.data_rows.iter().flat_map(|row| self.weight_columns.clone().map(|column| row.cell(column)))
    }

    fn iter_first_cells(&self) -> impl Iterator<Item = &str> {
        self.data_rows.iter().map(|row| row.cell(self.columns.start))
    }

    /// Returns whether the first column holds row labels instead of weights.
    fn has_label_column(&self) -> Result<bool, ParseError> {
        if self.find_states().is_some() {
            return Ok(true);
        }
        let first_column = self.columns.start;
        if self.is_first_column_consecutive() {
            // The integers are row numbers if the rest of each row is a probability distribution.
            let holds_probabilities = |row: &&Row| {
                let weights = row.cells.iter().skip(first_column + 1).filter_map(|cell| parse_number(cell));
                weights.sum::<f64>() < MAX_PROBABILITY_SUM
            };
            if self.data_rows.iter().all(holds_probabilities) {
                return Ok(true);
            }
            return Err(create_cell_error(self.data_rows[1], first_column, CsvError::AmbiguousFirstColumn));
        }
        let has_empty_corner = self.header.is_some_and(|row| row.cell(first_column).is_empty());
        Ok(has_empty_corner || self.iter_first_cells().all(is_text))
    }

    /// Returns whether the first column starts with `1, 2` or `0, 1, 2`, and continues counting to the last row.
    /// Shorter sequences are common as weights.
    fn is_first_column_consecutive(&self) -> bool {
        let counts_from =
            |start: i64| (start..).zip(self.iter_first_cells()).all(|(count, cell)| parse_state(cell) == Some(count));
        let row_count = self.data_rows.len();
        (row_count > 1 && counts_from(1)) || (row_count > 2 && counts_from(0))
    }

    fn is_comment_or_total(&self, row: &Row) -> bool {
        let label = row.cell(self.columns.start).to_lowercase();
        let is_comment = is_title_or_header(row) && (label.len() > MAX_BARE_LABEL_BYTES || row.cells.len() == 1);
        is_comment || label.starts_with("total") || label.starts_with("sum")
    }
}

/// Returns whether `cell` is neither empty nor a number.
fn is_text(cell: &str) -> bool {
    !cell.is_empty() && parse_number(cell).is_none()
}

/// Returns whether `row` is a title or a header row. Those may contain note numbers, but no probabilities.
fn is_title_or_header(row: &Row) -> bool {
    let [first_cell, other_cells @ ..] = &row.cells[row.filled_columns()] else { return true };
    // A label such as `5/16` identifies a step of a rhythm.
    let has_step_label = first_cell
        .split_once('/')
        .is_some_and(|(step, step_count)| parse_state(step).is_some() && parse_state(step_count).is_some());
    let has_probability =
        row.cells.iter().filter_map(|cell| parse_number(cell)).any(|number| number <= 1.0 || number.fract() != 0.0);
    // Text in the first of several cells may be the label of a data row.
    let has_text =
        if other_cells.is_empty() { is_text(first_cell) } else { other_cells.iter().any(|cell| is_text(cell)) };
    has_text && !has_probability && !has_step_label
}

/// Returns whether `rows` is a square matrix whose first row and first column list the same states. Such a header
/// consists of numbers, so `is_title_or_header` does not detect it.
fn starts_with_state_header(rows: &[&Row]) -> bool {
    let first_row = rows[0];
    // With n states there are n + 1 rows, and the header's last n cells are states. The label column precedes them.
    let label_column = first_row.filled_columns().end.saturating_sub(rows.len());
    let labels: Vec<&str> = rows[1..].iter().map(|row| row.cell(label_column)).collect();
    let headers: Vec<&str> = (1..rows.len()).map(|index| first_row.cell(label_column + index)).collect();
    rows.len() > 2 && parse_number(first_row.cell(label_column)).is_none() && match_states(&labels, &headers).is_some()
}

/// Returns whether `text` has three characters after its comma and no leading zero, as `1,250` does.
fn may_have_thousands_separator(text: &str) -> bool {
    text.split_once(',').is_some_and(|(before, after)| after.len() == 3 && !before.starts_with('0'))
}

/// Parses the weight in `column` of `row`. An empty cell is a weight of zero.
fn parse_weight(row: &Row, column: usize, has_decimal_commas: bool) -> Result<f64, ParseError> {
    let text = row.cell(column);
    match parse_number(text) {
        Some(_) if may_have_thousands_separator(text) && !has_decimal_commas => {
            Err(create_cell_error(row, column, CsvError::AmbiguousComma))
        }
        Some(weight) if weight < 0.0 => Err(create_cell_error(row, column, CsvError::NegativeWeight)),
        Some(weight) => Ok(weight),
        None if text.is_empty() => Ok(0.0),
        None => Err(create_cell_error(row, column, CsvError::InvalidNumber)),
    }
}

fn create_cell_error(row: &Row, column: usize, variant: fn(CellLocation) -> CsvError) -> ParseError {
    ParseError::new(row.line, variant(row.locate_cell(column)))
}
