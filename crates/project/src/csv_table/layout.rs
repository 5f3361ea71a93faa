//! Edits one weight in CSV text, and preserves the rest of the text.

use std::ops::Range;

use hearken_core::text::csv::{parse_number, split_rows};

use super::sheet::Sheet;
use crate::table_text::{Cells, ParseError};

/// The positions and the number format of the weights in CSV text.
#[derive(Clone, Debug)]
pub struct Layout {
    /// The byte offset of each data row.
    row_offsets: Vec<usize>,
    first_weight_column: usize,
    delimiter: char,
    has_decimal_commas: bool,
}

/// Parses CSV text for an editor. Rows without labels and columns without headers are numbered from 1.
pub fn parse_with_layout(text: &str) -> Result<(Cells, Layout), ParseError> {
    let rows = split_rows(text);
    let sheet = Sheet::new(&rows)?;
    let weights = sheet.parse_weights()?;
    let weight_columns = sheet.weight_columns.clone();

    let labels = if weight_columns == sheet.columns {
        number_from_one(sheet.data_rows.len())
    } else {
        sheet.data_rows.iter().map(|row| row.cell(sheet.columns.start).to_owned()).collect()
    };
    let headers = match sheet.header {
        Some(row) => weight_columns.clone().map(|column| row.cell(column).to_owned()).collect(),
        None => number_from_one(weight_columns.len()),
    };

    let delimiter = sheet.data_rows[0].delimiter;
    let any_weight_contains = |separator: char| sheet.iter_weight_cells().any(|cell| cell.contains(separator));
    let layout = Layout {
        row_offsets: sheet.data_rows.iter().map(|row| row.start).collect(),
        first_weight_column: weight_columns.start,
        delimiter,
        // Spreadsheets delimit cells with semicolons in the locales that use decimal commas.
        has_decimal_commas: any_weight_contains(',') || (delimiter == ';' && !any_weight_contains('.')),
    };
    Ok(((labels, headers, weights), layout))
}

fn number_from_one(count: usize) -> Vec<String> {
    (1..=count).map(|number| number.to_string()).collect()
}

impl Layout {
    /// Returns `text` with the weight at `row` and `column` replaced by `number`, which uses a decimal point.
    ///
    /// `text` must be the text that this layout was parsed from. The cell keeps its quotes, its percent sign and the
    /// table's decimal separator. A row with too few cells is extended.
    pub fn replace_cell(&self, text: &str, row: usize, column: usize, number: &str) -> String {
        let (cell_range, missing_cell_count) = self.find_cell(text, row, column);
        let old_value = if missing_cell_count == 0 { text[cell_range.clone()].trim_start() } else { "" };
        let new_value = match parse_number(number) {
            Some(fraction) if old_value.contains('%') => format!("{:.0}%", 100.0 * fraction),
            _ if self.has_decimal_commas => number.replace('.', ","),
            _ => number.to_owned(),
        };
        let delimiters = self.delimiter.to_string().repeat(missing_cell_count);
        let quote = if new_value.contains(self.delimiter) || old_value.starts_with('"') { "\"" } else { "" };
        let prefix = &text[..cell_range.end - old_value.len()];
        let suffix = &text[cell_range.end..];
        [prefix, &delimiters, quote, &new_value, quote, suffix].concat()
    }

    /// Returns the byte range of the weight at `row` and `column`, and 0. If the row ends before that column, returns
    /// the range of the row's last cell and the number of cells to append.
    fn find_cell(&self, text: &str, row: usize, column: usize) -> (Range<usize>, usize) {
        let row_offset = self.row_offsets[row];
        let mut cell_start = row_offset;
        let mut remaining_cell_count = self.first_weight_column + column;
        let mut is_in_quotes = false;
        for (offset, character) in text.char_indices().skip_while(|(offset, _)| *offset < row_offset) {
            // Quotes are literal characters unless the cell starts with one.
            if character == '"' && text[cell_start..].starts_with('"') {
                is_in_quotes = !is_in_quotes;
            }
            if is_in_quotes {
                continue;
            }
            if character == '\n' || (character == self.delimiter && remaining_cell_count == 0) {
                return (cell_start..offset, remaining_cell_count);
            }
            if character == self.delimiter {
                cell_start = offset + 1;
                remaining_cell_count -= 1;
            }
        }
        (cell_start..text.len(), remaining_cell_count)
    }
}
