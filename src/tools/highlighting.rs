//! Syntax highlighting for scripts and patches.

use std::ops::Range;

use hearken_syntax::lexer::{Token, tokenize};

/// The syntactic class of a range of text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Highlight {
    /// Comments and white space.
    Comment,
    /// A reserved word.
    Keyword,
    /// A number or a string.
    Literal,
    /// An identifier that starts with an upper-case letter, as the names of units, events and types do.
    CapitalizedName,
    /// Any other token.
    Plain,
}

/// Splits `text` into consecutive byte ranges that cover all of it, and classifies each. A range may be empty.
pub fn highlight_syntax(text: &str) -> Vec<(Range<usize>, Highlight)> {
    let mut ranges = Vec::new();
    let mut previous_end = 0;
    for (start, token, end) in tokenize(text) {
        let highlight = match token {
            _ if token.is_keyword(&text[start..end]) => Highlight::Keyword,
            Token::Name if text[start..end].starts_with(char::is_uppercase) => Highlight::CapitalizedName,
            Token::Integer | Token::Float | Token::Text => Highlight::Literal,
            _ => Highlight::Plain,
        };
        // The lexer skips only comments and white space.
        ranges.push((previous_end..start, Highlight::Comment));
        ranges.push((start..end, highlight));
        previous_end = end;
    }
    ranges.push((previous_end..text.len(), Highlight::Comment));
    ranges
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn tokens_are_classified() {
        let text = "patch Hum { 0.5 // soft";
        let classified: Vec<_> = highlight_syntax(text)
            .into_iter()
            .map(|(range, highlight)| (text[range].trim(), highlight))
            .filter(|(fragment, _)| !fragment.is_empty())
            .collect();
        let expected = [
            ("patch", Highlight::Keyword),
            ("Hum", Highlight::CapitalizedName),
            ("{", Highlight::Plain),
            ("0.5", Highlight::Literal),
            ("// soft", Highlight::Comment),
        ];
        assert_eq!(classified, expected);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn ranges_cover_text_in_order(text in prop::collection::vec(
            prop::sample::select(vec!["if", "Saw", "1.", "5", "\"", "/*", "*/", "//", "\n", " ", "é", "::", "{"]),
            0..12,
        )) {
            let text = text.concat();
            let joined: String = highlight_syntax(&text).into_iter().map(|(range, _)| &text[range]).collect();
            prop_assert_eq!(joined, text);
        }
    }
}
