use proptest::prelude::*;

use super::*;
use crate::test_support::create_proptest_config;

#[test]
fn repeated_transitions_are_summed_across_spellings() {
    let table = parse("// Comment\nmarkov 1 pitches\nC4 -> D4 62:0.5 // Comment\n\n60 -> C4:2").unwrap();
    let expected = SequenceWeights::from([(vec![60, 60], 2.0), (vec![60, 62], 1.5)]);
    assert_eq!(table, transitions::build_table(&expected));
}

#[test]
fn invalid_chain_is_reported_with_its_line() {
    for (text, line, error) in [
        ("", 1, MarkovError::InvalidHeader),
        ("\nmarkov 1 colours", 2, MarkovError::InvalidHeader),
        ("markov 2 pitches", 1, UnsupportedVersion::new(2, 1).into()),
        ("markov 1 pitches\nC4 D4", 2, MarkovError::MissingArrow),
        ("markov 1 intervals\n//\n1 -> C4", 3, MarkovError::InvalidState { token: "C4".into() }),
        ("markov 1 pitches\n-> C4", 2, MarkovError::InvalidHistoryLength { state_count: 0 }),
        ("markov 1 pitches\n1 2 3 4 5 6 7 8 9 -> 1", 2, MarkovError::InvalidHistoryLength { state_count: 9 }),
        ("markov 1 chords\nAm -> F:-1", 2, MarkovError::InvalidWeight { token: "F:-1".into() }),
        ("markov 1 chords\nAm -> F:NaN", 2, MarkovError::InvalidWeight { token: "F:NaN".into() }),
        ("markov 1 chords\nAm -> F:0", 1, MarkovError::NoTransitions),
    ] {
        assert_eq!(parse(text), Err(ParseError::new(line, error)), "{text}");
    }
}

#[test]
fn replaced_weight_preserves_spacing_and_comments() {
    let text = "markov 1 pitches\nC4 ->  D4:1  62:2 // Comment\nD4 -> C4\n";
    let ((labels, headers, weights), layout) = parse_with_layout(text).unwrap();
    assert_eq!(labels, ["C4", "D4"]);
    assert_eq!(headers, ["C4", "D4"]);
    assert_eq!(weights, [0.0, 3.0, 1.0, 0.0]);
    assert_eq!(layout.replace_weight(text, 0, 1, "5"), text.replace("D4:1  62:2", "D4:5  62:0"));
    assert_eq!(layout.replace_weight(text, 0, 0, "5"), text.replace("62:2", "62:2 C4:5"));
}

proptest! {
    #![proptest_config(create_proptest_config())]

    #[test]
    fn written_chain_parses_to_same_table(
        weights in prop::collection::btree_map(prop::collection::vec(0i64..24, 2..5), 0.01f64..100.0, 1..12),
        (_, kind) in prop::sample::select(&StateKind::NAMED[..]),
    ) {
        prop_assert_eq!(parse(&write(kind, &weights)), Ok(transitions::build_table(&weights)));
    }
}
