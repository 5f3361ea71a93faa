//! Splits CSV text into rows, for any delimiter and decimal separator that spreadsheets export.

use std::fmt;
use std::ops::Range;

/// The maximum number of columns in a table. A longer row is truncated to one more cell, so that callers can detect it.
pub const MAX_COLUMN_COUNT: usize = 4096;

/// One CSV record.
pub struct Row {
    /// The line on which the row starts, counted from 1.
    pub line: usize,
    /// The byte offset at which the row starts.
    pub start: usize,
    /// The delimiter between cells.
    pub delimiter: char,
    /// The text of each cell, without surrounding whitespace.
    pub cells: Vec<String>,
}

/// Parses a finite number with a decimal point or a decimal comma. A trailing `%` divides the value by 100.
pub fn parse_number(text: &str) -> Option<f64> {
    let (digits, divisor) = text.strip_suffix('%').map_or((text, 1.0), |digits| (digits.trim_end(), 100.0));
    let number: f64 = digits.replace(',', ".").parse().ok()?;
    number.is_finite().then_some(number / divisor)
}

impl Row {
    /// Returns the text in `column`, or an empty string if the row is shorter.
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }

    /// Returns whether every cell is empty.
    pub fn is_empty(&self) -> bool {
        self.cells.iter().all(String::is_empty)
    }

    /// Returns the range of columns from the first non-empty cell to the last.
    pub fn filled_columns(&self) -> Range<usize> {
        let is_filled = |cell: &String| !cell.is_empty();
        let start = self.cells.iter().position(is_filled).unwrap_or(0);
        let end = self.cells.iter().rposition(is_filled).map_or(0, |last| last + 1);
        start..end
    }

    /// Identifies the cell in `column` for an error message.
    pub fn locate_cell(&self, column: usize) -> CellLocation {
        CellLocation { line: self.line, column, text: self.cell(column).chars().take(40).collect() }
    }
}

/// The position and the text of one cell. It displays as `cell B3, "text"`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CellLocation {
    /// The line number, counted from 1.
    pub line: usize,
    /// The column index, counted from 0.
    pub column: usize,
    /// The first 40 characters of the cell.
    pub text: String,
}

impl fmt::Display for CellLocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Column names are bijective base 26: A to Z, then AA.
        let digits = std::iter::successors(Some(self.column), |rest| (rest / 26).checked_sub(1));
        let letters: Vec<char> = digits.map(|rest| char::from(b'A' + (rest % 26) as u8)).collect();
        write!(f, "cell {}{}, {:?}", letters.iter().rev().collect::<String>(), self.line, self.text)
    }
}

/// Returns the rows of `text`. The delimiter is the comma, semicolon or tab that yields the most numbers.
///
/// Blank lines are omitted, but a row of delimiters with only empty cells is not.
pub fn split_rows(text: &str) -> Vec<Row> {
    let candidates = b",;\t".iter().map(|delimiter| split_with_delimiter(text, *delimiter));
    candidates.max_by_key(|rows| score_rows(rows)).unwrap_or_default()
}

/// Scores one point for each numeric cell, and subtracts two for each semicolon or tab that remains inside a cell.
fn score_rows(rows: &[Row]) -> i64 {
    let score_cell = |cell: &String| match parse_number(cell) {
        // `1,` and `,1` are more likely to be two cells, one of them empty.
        Some(_) => i64::from(cell.trim_matches(',') == cell),
        None => -2 * cell.matches([';', '\t']).count() as i64,
    };
    rows.iter().flat_map(|row| &row.cells).map(score_cell).sum()
}

fn split_with_delimiter(text: &str, delimiter: u8) -> Vec<Row> {
    let mut reader =
        csv::ReaderBuilder::new().has_headers(false).flexible(true).delimiter(delimiter).from_reader(text.as_bytes());
    let build_row = |record: csv::StringRecord| {
        // The reported position is that of any empty lines before the record, so those lines are skipped here.
        let (line, offset) =
            record.position().map_or((1, 0), |position| (position.line() as usize, position.byte() as usize));
        let start = text.len() - text[offset..].trim_start_matches(['\r', '\n']).len();
        Row {
            line: line + text[offset..start].matches('\n').count(),
            start,
            delimiter: delimiter.into(),
            cells: record.iter().take(MAX_COLUMN_COUNT + 1).map(|cell| cell.trim().to_owned()).collect(),
        }
    };
    reader.records().flatten().map(build_row).filter(|row| row.cells.len() > 1 || !row.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parse_number_accepts_decimal_comma_and_percent() {
        let numbers = ["0.5", "0,5", "50 %", "inf", "", "a"].map(parse_number);
        assert_eq!(numbers, [Some(0.5), Some(0.5), Some(0.5), None, None, None]);
    }

    #[test]
    fn split_rows_detects_delimiter() {
        for (text, delimiter) in [("a,b\n0.5,1.5", ','), ("a;b\n0,5;1,5", ';'), ("a\tb\n0,5\t1,5", '\t')] {
            let rows = split_rows(text);
            assert_eq!((rows[1].delimiter, parse_number(rows[1].cell(1))), (delimiter, Some(1.5)), "{text}");
        }
    }

    #[test]
    fn comma_beside_empty_cell_is_delimiter() {
        assert_eq!(split_rows("1,\n,1\n")[1].cells, ["", "1"]);
    }

    #[test]
    fn row_position_accounts_for_empty_lines() {
        let rows = split_rows("1,2\n\n\n,3,\n");
        assert_eq!((rows[1].line, rows[1].start, rows[1].filled_columns()), (4, 6, 1..2));
    }

    #[test]
    fn row_of_empty_cells_is_kept_and_blank_line_is_not() {
        let rows = split_rows("1,2\n \n,\n\n3,4\n");
        assert_eq!(
            rows.iter().map(|row| (row.line, row.is_empty())).collect::<Vec<_>>(),
            [(1, false), (3, true), (5, false)]
        );
    }

    #[test]
    fn cell_location_uses_spreadsheet_column_names() {
        for (column, name) in [(0, "A"), (25, "Z"), (26, "AA"), (701, "ZZ"), (702, "AAA")] {
            let location = CellLocation { line: 3, column, text: "x".to_owned() };
            assert_eq!(location.to_string(), format!("cell {name}3, \"x\""));
        }
    }
}
