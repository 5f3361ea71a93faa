//! Imports Moving AI `.map` files and text grids.

use std::path::Path;

use hearken_core::text::text_file::normalize_text;

use crate::level::validate_size;
use crate::{ImportError, Level, LevelError};

/// An error and its line number, from 1.
struct ParseError {
    line: usize,
    source: ImportError,
}

impl ParseError {
    fn new(line: usize, source: impl Into<ImportError>) -> Self {
        Self { line, source: source.into() }
    }
}

impl Level {
    /// Parses `text` as a Moving AI `.map` or a text grid, with cells of `cell` metres. `path` is used only in errors.
    ///
    /// In a text grid, `#` and `@` are walls, and `.` and a space are open. Short lines are padded with open cells.
    pub fn parse(path: impl AsRef<Path>, text: &str, cell: f64) -> Result<Self, LevelError> {
        let path = path.as_ref();
        let text = &normalize_text(text);
        let result = if text.trim_start().starts_with("type") { parse_moving_ai(text) } else { parse_text_grid(text) };
        let rows =
            result.map_err(|ParseError { line, source }| LevelError::Syntax { path: path.to_owned(), line, source })?;
        let column_count = rows.iter().map(Vec::len).max().unwrap_or(0);
        Self::from_fn([column_count, rows.len()], cell, |x, y| rows[y].get(x).is_some_and(|is_solid| *is_solid))
            .map_err(|error| LevelError::Import { path: path.to_owned(), source: error.into() })
    }
}

/// Returns whether each cell of the row `text` is a wall.
fn parse_row(
    line: usize,
    text: &str,
    open_symbols: &'static str,
    wall_symbols: &'static str,
) -> Result<Vec<bool>, ParseError> {
    let parse_symbol = |symbol: char| {
        if open_symbols.contains(symbol) {
            Ok(false)
        } else if wall_symbols.contains(symbol) {
            Ok(true)
        } else {
            Err(ParseError::new(line, ImportError::UnknownSymbol { symbol, open_symbols, wall_symbols }))
        }
    };
    text.trim_end().chars().map(parse_symbol).collect()
}

fn parse_text_grid(text: &str) -> Result<Vec<Vec<bool>>, ParseError> {
    if text.trim().is_empty() {
        return Err(ParseError::new(1, ImportError::EmptyGrid));
    }
    let lines = text.trim_end().lines();
    validate_size(1, lines.clone().count()).map_err(|error| ParseError::new(1, error))?;
    (1..).zip(lines).map(|(line, text)| parse_row(line, text, ". ", "#@")).collect()
}

fn parse_moving_ai(text: &str) -> Result<Vec<Vec<bool>>, ParseError> {
    let mut lines = (1..).zip(text.lines()).filter(|(_, text)| !text.trim().is_empty());
    let mut width = None;
    let mut height = None;
    let mut last_line = 1;
    for (line, text) in lines.by_ref() {
        let parse_dimension = |word: &str| {
            word.parse::<usize>()
                .map_err(|_| ParseError::new(line, ImportError::InvalidDimension { text: word.to_owned() }))
        };
        last_line = line;
        match text.split_whitespace().take(3).collect::<Vec<_>>()[..] {
            ["type", _] => {}
            ["width", word] => width = Some(parse_dimension(word)?),
            ["height", word] => height = Some(parse_dimension(word)?),
            ["map"] => break,
            _ => return Err(ParseError::new(line, ImportError::InvalidHeaderLine)),
        }
    }
    let (width, height) = width.zip(height).ok_or(ParseError::new(last_line, ImportError::MissingDimension))?;
    validate_size(width, height).map_err(|error| ParseError::new(last_line, error))?;
    let mut rows = Vec::new();
    for (line, text) in lines {
        let row = parse_row(line, text, ".GS", "@OTW")?;
        if row.len() != width {
            return Err(ParseError::new(line, ImportError::RowLengthMismatch { expected: width, actual: row.len() }));
        }
        if rows.len() == height {
            return Err(ParseError::new(line, ImportError::TooManyRows { expected: height }));
        }
        rows.push(row);
        last_line = line;
    }
    if rows.len() < height {
        return Err(ParseError::new(last_line, ImportError::TooFewRows { expected: height, actual: rows.len() }));
    }
    Ok(rows)
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use super::*;
    use crate::import::test_support::format_walls;

    const HEADER: &str = "type octile\nheight 2\nwidth 3\nmap\n";

    #[test]
    fn both_text_formats_give_the_same_cells() {
        let moving_ai = Level::parse("a.map", &format!("{HEADER}.TG\n@S.\n"), 1.0).unwrap();
        let text_grid = Level::parse("a.txt", " #.\n@\n", 1.0).unwrap();
        assert_eq!(moving_ai.size(), [3, 2]);
        assert_eq!(moving_ai.solid_cells(), 2);
        assert_eq!(moving_ai.grid.cells(), text_grid.grid.cells());
    }

    #[test]
    fn byte_order_mark_and_line_endings_do_not_change_the_cells() {
        for text in [format!("{HEADER}.TG\n@S.\n"), ".#.\n#..\n".to_owned()] {
            for variant in [format!("\u{feff}{text}"), text.replace('\n', "\r\n"), text.replace('\n', "\r")] {
                assert_eq!(format_walls(&Level::parse("a", &variant, 1.0).unwrap()), ".#./#..", "{variant:?}");
            }
        }
    }

    #[test]
    fn syntax_error_reports_path_line_and_cause() {
        let parse_rows = |rows: &str| Level::parse("a.map", &format!("{HEADER}{rows}"), 1.0).unwrap_err();
        assert_eq!(parse_rows("...\n..").to_string(), "a.map:6: this row has 2 cells, but the header's `width` is 3");
        assert_matches!(Level::parse("a", " \n", 1.0), Err(LevelError::Syntax { source: ImportError::EmptyGrid, .. }));
        assert_matches!(
            parse_rows(".?."),
            LevelError::Syntax { line: 5, source: ImportError::UnknownSymbol { symbol: '?', .. }, .. }
        );
        assert_matches!(
            parse_rows("..."),
            LevelError::Syntax { line: 5, source: ImportError::TooFewRows { expected: 2, actual: 1 }, .. }
        );
        assert_matches!(
            parse_rows("...\n...\n..."),
            LevelError::Syntax { line: 7, source: ImportError::TooManyRows { expected: 2 }, .. }
        );
    }
}
