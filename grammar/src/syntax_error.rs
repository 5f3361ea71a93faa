//! Converts the parser's errors to diagnostics.

use lalrpop_util::ParseError;

use crate::diagnostic::Diagnostic;
use crate::lexer::Token;
use crate::source::{FileId, Span};

pub(crate) type SyntaxError = ParseError<usize, Token, ()>;

/// Pairs of a terminal, and the construct that an error expects if that terminal is among its expected tokens.
const CONSTRUCT_BY_TERMINAL: [(&str, &str); 4] = [
    ("break", "a statement"),
    ("function", "a declaration"),
    ("input", "a port or an assignment"),
    ("true", "a value"),
];

/// Returns whether `expected`, the parser's list of quoted terminal names, contains `terminal`.
pub(crate) fn is_expected(expected: &[String], terminal: &str) -> bool {
    expected.iter().any(|quoted| quoted.trim_matches('"') == terminal)
}

pub(crate) fn build_diagnostic(file: FileId, text: &str, error: &SyntaxError) -> Diagnostic {
    match error {
        ParseError::UnrecognizedToken { token: (start, _, _), .. }
            if text.get(..*start).is_some_and(|before| before.ends_with("\\\"")) =>
        {
            Diagnostic::error(Span::new(file, start - 2, *start), "this quote ends the text, in spite of the backslash")
                .help(r#"escape sequences require the prefix `e`, as in `e"a \"quote\""`"#)
        }
        ParseError::UnrecognizedToken { token: (start, Token::Invalid, end), .. } => {
            describe_invalid_token(Span::new(file, *start, *end), &text[*start..*end])
        }
        ParseError::UnrecognizedToken { token: (start, token, end), expected } => {
            let found = &text[*start..*end];
            let message = format!("expected {}, but found `{found}`", summarize_expected(expected));
            let help = (token.is_keyword(found) && is_expected(expected, "name"))
                .then(|| format!("`{found}` is a keyword, and cannot be a name"));
            Diagnostic::error(Span::new(file, *start, *end), message).maybe_help(help)
        }
        ParseError::UnrecognizedEof { location, expected } => {
            let span = Span::new(file, *location, *location);
            Diagnostic::error(span, format!("expected {}, but the file ends", summarize_expected(expected)))
        }
        ParseError::ExtraToken { token: (start, _, end) } => {
            Diagnostic::error(Span::new(file, *start, *end), "expected the end of the file")
        }
        ParseError::InvalidToken { .. } | ParseError::User { .. } => {
            Diagnostic::error(Span::new(file, 0, 0), "this file cannot be parsed")
        }
    }
}

fn describe_invalid_token(span: Span, found: &str) -> Diagnostic {
    match found.chars().next() {
        Some('"') => Diagnostic::error(span, "this text has no closing `\"` on its line"),
        Some('/') => Diagnostic::error(span, "this comment has no closing `*/`"),
        Some('“' | '”' | '„' | '‘' | '’' | '\'') => {
            Diagnostic::error(span, "text goes between straight double quotes").help("write `\"`")
        }
        Some('−' | '–' | '—') => Diagnostic::error(span, "this is a dash, not a minus sign").help("write `-`"),
        Some('#') => Diagnostic::error(span, "`#` has no meaning here").help("a comment starts with `//`"),
        other => Diagnostic::error(span, format!("{:?} has no meaning here", other.unwrap_or(' '))),
    }
}

/// Describes the expected tokens as a construct where possible, not as every token that can start that construct.
fn summarize_expected(expected: &[String]) -> String {
    if let Some((_, construct)) = CONSTRUCT_BY_TERMINAL.iter().find(|(terminal, _)| is_expected(expected, terminal)) {
        return (*construct).to_owned();
    }
    let describe_terminal = |quoted: &String| match quoted.trim_matches('"') {
        "name" => Some("a name".to_owned()),
        "text" => Some("text in quotes".to_owned()),
        "in" => None,
        delimiter @ (")" | "]" | "}" | "{" | "," | ";" | ":" | "=") => Some(format!("`{delimiter}`")),
        terminal => (expected.len() <= 4).then(|| format!("`{terminal}`")),
    };
    let descriptions: Vec<String> = expected.iter().filter_map(describe_terminal).collect();
    if descriptions.is_empty() { "an operator".to_owned() } else { descriptions.join(" or ") }
}
