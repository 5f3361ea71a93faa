//! Parses a CSV table of human similarity ratings for pairs of sounds.

use hearken_core::clip::AUDIO_EXTENSIONS;
use hearken_core::text::csv::{Row, parse_number, split_rows};

use super::{RatingsError, Similarities};

pub const MAX_RATED_SOUND_COUNT: usize = 4000;

fn strip_audio_extension(name: &str) -> &str {
    match name.rsplit_once('.') {
        Some((stem, extension)) if AUDIO_EXTENSIONS.contains(&extension.to_lowercase().as_str()) => stem,
        _ => name,
    }
}

/// Parses a header row of names and one labelled row for each name. The diagonal is ignored, and an empty cell gets
/// the value of the transposed cell.
pub fn parse_ratings(text: &str) -> Result<Similarities, RatingsError> {
    let mut rows = split_rows(text);
    rows.retain(|row| !row.is_empty());
    let title_row_count = rows.iter().take_while(|row| row.filled_columns().len() < 2).count();
    let [header, body @ ..] = &rows[title_row_count..] else { return Err(RatingsError::MissingHeader) };
    let label_column = body.first().map_or(0, |row| row.filled_columns().start);
    let first_column = label_column + 1;
    let names: Vec<String> = (first_column..header.filled_columns().end)
        .map(|column| strip_audio_extension(header.cell(column)).to_owned())
        .collect();
    if names.len() > MAX_RATED_SOUND_COUNT {
        return Err(RatingsError::TooManySounds { line: header.line, sound_count: names.len() });
    }

    let mut rows_by_name: Vec<Option<&Row>> = vec![None; names.len()];
    for row in body {
        let label = strip_audio_extension(row.cell(label_column));
        let Some(index) = names.iter().position(|name| name.eq_ignore_ascii_case(label)) else {
            return Err(RatingsError::UnknownName(row.locate_cell(label_column)));
        };
        if rows_by_name[index].replace(row).is_some() {
            return Err(RatingsError::DuplicateRow(row.locate_cell(label_column)));
        }
    }
    let rows_by_name = (first_column..)
        .zip(rows_by_name)
        .map(|(column, row)| row.ok_or_else(|| RatingsError::MissingRow(header.locate_cell(column))))
        .collect::<Result<Vec<_>, _>>()?;

    let locate_cell = |row: usize, column: usize| rows_by_name[row].locate_cell(first_column + column);
    let parse_cell = |row: usize, column: usize| match rows_by_name[row].cell(first_column + column) {
        "" => Ok(None),
        text => parse_number(text).map(Some).ok_or_else(|| RatingsError::InvalidNumber(locate_cell(row, column))),
    };
    let mut values = Vec::new();
    for row in 0..names.len() {
        for column in 0..names.len() {
            let rating = if row == column { Some(0.0) } else { parse_cell(row, column)?.or(parse_cell(column, row)?) };
            values.push(rating.ok_or_else(|| RatingsError::MissingRating(locate_cell(row, column)))? as f32);
        }
    }
    Ok(Similarities { names, values })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn triangular_table_with_title_and_shuffled_rows_is_completed() {
        let ratings = parse_ratings("Title\n,a.wav,b,c\nC,2,3,\na,,,\nb,1,,\n").unwrap();
        assert_eq!(ratings.names, ["a", "b", "c"]);
        assert_eq!(ratings.values, [0.0, 1.0, 2.0, 1.0, 0.0, 3.0, 2.0, 3.0, 0.0]);
    }

    #[test]
    fn errors_identify_the_cell() {
        for (rows, expected) in [
            ("a,0,1\nx,1,0", "cell A3, \"x\", is not one of the names"),
            ("a,0,1\na,1,0", "cell A3, \"a\", has a row already"),
            ("a,0,1", "cell C1, \"b\", has no row"),
            ("a,0,1\nb,one,0", "cell B3, \"one\", is not a number"),
            ("a,0,\nb,,0", "cell C2, \"\", is empty"),
        ] {
            let message = parse_ratings(&format!(",a,b\n{rows}")).unwrap_err().to_string();
            assert!(message.starts_with(expected), "{message}");
        }
    }
}
