use hearken_script::ir::object::TableFormat;
use proptest::prelude::*;

use super::*;
use crate::markov_file;
use crate::table_text::ParseErrorKind;
use crate::test_support::create_proptest_config;

#[test]
fn spreadsheet_dialects_give_same_table() {
    let expected = Table { columns: 2, cells: vec![0.25, 0.75, 1.0, 0.0], ..Table::default() };
    for text in [
        "0.25,0.75\n1,0\n",
        "0,25;0,75\r\n1;0\r\n",
        "0.25\t0.75\n1\t\n",
        "25%,75%\n100%,0%",
        "\"0,25\",\"0,75\"\n1,0",
        "Drum pattern\n,kick,snare\nverse,0.25,0.75\nchorus,1,0",
        "1,0.25,0.75\n2,1,0",
        "1/16,0.25,0.75\n2/16,1,0",
    ] {
        assert_eq!(parse(text).as_ref(), Ok(&expected), "{text}");
    }
}

#[test]
fn matrix_with_state_headers_equals_markov_chain() {
    let expected = markov_file::parse("markov 1 pitches\n60 -> 60:1 62:3\n62 -> 60:2").unwrap();
    assert_eq!(expected.format, TableFormat::Transitions);
    for text in [
        ",C4,D4\nC4,1,3\nD4,2,0",
        ",60,62\n60,1,3\n62,2,0",
        ",62,60\n60,3,1\n62,0,2",
        ",C4,D4\nD4,2,0\nC4,1,3",
        ",c4,d4\nC4,1,3\nD4,2,0",
        ",C4,D4\n,tonic,second\nC4,1,3\nD4,2,0",
    ] {
        assert_eq!(parse(text).as_ref(), Ok(&expected), "{text}");
    }
}

#[test]
fn invalid_cell_is_reported_with_its_location() {
    type Variant = fn(CellLocation) -> CsvError;
    let cases: [(&str, Variant, usize, usize, &str); 12] = [
        ("0.5,o.25\n0,1", CsvError::InvalidNumber, 1, 1, "o.25"),
        ("1,0\n\n1,-1", CsvError::NegativeWeight, 3, 1, "-1"),
        ("a;b\n1,250;3", CsvError::AmbiguousComma, 2, 0, "1,250"),
        ("1,4,4\n2,3,5", CsvError::AmbiguousFirstColumn, 2, 0, "2"),
        ("0.5,0.5,\n1,0,", CsvError::AmbiguousEmptyColumn, 1, 2, ""),
        (",0.5,0.5\n,1,0", CsvError::AmbiguousEmptyColumn, 1, 0, ""),
        ("1,0\n,\n0,1", CsvError::AmbiguousEmptyRow, 2, 0, ""),
        ("1,\n,1\n,\n", CsvError::AmbiguousEmptyRow, 3, 0, ""),
        ("45,47,50\n4,1,3", CsvError::AmbiguousFirstRow, 1, 0, "45"),
        ("step,36,38,0\n1/16,50,0,50", CsvError::AmbiguousFirstRow, 1, 1, "36"),
        ("1,2,3\n0.5,0.5,0", CsvError::AmbiguousFirstRow, 1, 0, "1"),
        ("one,1,0\nTotal,1,0", CsvError::NonDataRow, 2, 0, "Total"),
    ];
    for (text, variant, line, column, cell) in cases {
        let kind = ParseErrorKind::Csv(variant(CellLocation { line, column, text: cell.to_owned() }));
        assert_eq!(parse(text), Err(ParseError { line, kind }), "{text}");
    }
}

#[test]
fn empty_row_of_sparse_table_is_rest() {
    for (text, expected) in [
        ("kick,rest\n1,\n,\n,1", "1,0\n0,0\n0,1"),
        ("kick,rest\n1,\n,\n,1\n,\n", "1,0\n0,0\n0,1\n0,0"),
        ("Title;\n;\nkick;rest\n;\n1;\n;\n0,5;", "0,0\n1,0\n0,0\n0.5,0"),
        ("\tkick\trest\nA\t1\t\n\t\t\n\t\t1", "1,0\n0,0\n0,1"),
    ] {
        assert_eq!(parse(text), Ok(parse(expected).unwrap()), "{text}");
    }
}

#[test]
fn blank_lines_padding_and_rows_between_labelled_rows_are_skipped() {
    let expected = parse("1,0\n0,1\n1,0\n1,0").unwrap();
    for text in [
        "1,\n\n,1\n1,\n1,\n\n",
        ",\n1,0\n0,1\n1,0\n1,0\n,\n,\n,\n",
        "kick,rest\n,\n1,\n,1\n1,\n1,\n,\n",
        "1/16,1,\n2/16,,1\n,,\n3/16,1,\n4/16,1,\n,,",
    ] {
        assert_eq!(parse(text).as_ref(), Ok(&expected), "{text}");
    }
}

#[test]
fn drum_numbers_above_probabilities_are_header() {
    let expected = Table { columns: 3, cells: vec![1.0, 0.0, 0.0, 0.0, 0.5, 0.5], ..Table::default() };
    for text in [
        "36,38,42\n1,0,0\n0,0.5,0.5",
        "Groove\n42;38;36\n100%;;\n;50%;50%",
        "36.00,38.00,42.00\n1.00,0.00,0.00\n0.00,0.50,0.50",
        "kick,snare,hat\n36,38,42\n1,0,0\n0,0.5,0.5",
        "step,36,38,42\n1/16,1,0,0\n2/16,0,0.5,0.5",
        ",36,38,42\n1,1,0,0\n2,0,0.5,0.5",
    ] {
        assert_eq!(parse(text).as_ref(), Ok(&expected), "{text}");
    }
}

#[test]
fn first_row_of_counts_or_percentages_is_weights() {
    for text in ["70,30\n1,0", "40,40\n1,0", "45,60\n50,31", "3,5\n1,0", "36.0,38\n4,0"] {
        assert_eq!(parse(text).unwrap().cells.len(), 4, "{text}");
    }
}

#[test]
fn text_without_numbers_has_no_data_rows() {
    for text in ["", "Title\nkick,snare"] {
        assert_eq!(parse(text), Err(ParseError::new(1, CsvError::NoDataRows)));
    }
}

#[test]
fn column_limit_is_inclusive() {
    let create_row = |column_count| vec!["0.5"; column_count].join(",");
    assert_eq!(parse(&create_row(4096)).unwrap().columns, 4096);
    assert_eq!(parse(&create_row(4097)), Err(ParseError::new(1, CsvError::TooLarge)));
}

#[test]
fn replaced_cell_keeps_its_format() {
    for (text, expected) in [
        ("0.1,0.2\n0.3, 0.4\n", "0.1,0.2\n0.3, 0.5\n"),
        ("0,1;0,2\n0,3;0,4", "0,1;0,2\n0,3;0,5"),
        ("10%,20%\n30%,40%", "10%,20%\n30%,50%"),
        ("a,0.1,0.2\n\"b,c\",0.3,\"0.4\"", "a,0.1,0.2\n\"b,c\",0.3,\"0.5\""),
        ("1,\n,\n,1\n", "1,\n,0.5\n,1\n"),
        ("0.1,0.2\n0.3\n", "0.1,0.2\n0.3,0.5\n"),
    ] {
        let (_, layout) = parse_with_layout(text).unwrap();
        assert_eq!(layout.replace_cell(text, 1, 1, "0.5"), expected);
    }
}

proptest! {
    #![proptest_config(create_proptest_config())]

    #[test]
    fn replacing_cell_changes_only_that_weight(
        percentages in prop::collection::vec(1u8..100, 12),
        delimiter in prop::sample::select(&[",", ";", "\t"][..]),
        index in 0usize..12,
    ) {
        let mut weights: Vec<f64> = percentages.iter().map(|percentage| f64::from(*percentage) / 100.0).collect();
        let format_row = |row: &[f64]| row.iter().map(f64::to_string).collect::<Vec<_>>().join(delimiter) + "\n";
        let text: String = weights.chunks(3).map(format_row).collect();
        let (_, layout) = parse_with_layout(&text).unwrap();
        let edited_text = layout.replace_cell(&text, index / 3, index % 3, "0.125");
        weights[index] = 0.125;
        prop_assert_eq!(parse(&edited_text).unwrap().cells, weights);
    }
}
