//! Repairs common syntax errors by inserting or replacing one token.

use lalrpop_util::ParseError;

use crate::diagnostic::Diagnostic;
use crate::lexer::{SpannedToken, Token};
use crate::source::{FileId, Span};
use crate::syntax_error::{SyntaxError, is_expected};

/// If `error` has an unambiguous fix, applies that fix to `tokens` and returns the diagnostic that describes it.
pub(crate) fn repair_tokens(
    file: FileId,
    text: &str,
    error: &SyntaxError,
    tokens: &mut Vec<SpannedToken>,
) -> Option<Diagnostic> {
    let (found, expected) = match error {
        ParseError::UnrecognizedToken { token, expected } => (Some(*token), expected),
        ParseError::UnrecognizedEof { expected, .. } => (None, expected),
        _ => return None,
    };
    let found_index = match found {
        Some((start, _, end)) => tokens.partition_point(|token| (token.0, token.2) < (start, end)),
        None => tokens.len(),
    };
    let (previous_start, previous, previous_end) = *tokens.get(found_index.checked_sub(1)?)?;
    let mut insert_token = |token| tokens.insert(found_index, (previous_end, token, previous_end));
    let insertion_span = Span::new(file, previous_end, previous_end);
    let is_on_new_line = |start| text[previous_end..start].contains('\n');
    let is_at_statement_end = found.is_none_or(|(start, token, _)| token == Token::RightBrace || is_on_new_line(start));
    match found {
        Some((start, Token::Equal, end)) if is_expected(expected, "==") => {
            tokens[found_index].1 = Token::DoubleEqual;
            let message = "`=` assigns, and is not allowed in an expression";
            Some(Diagnostic::error(Span::new(file, start, end), message).help("to compare, write `==`"))
        }
        Some((start, Token::Name, end))
            if let unit @ ("ms" | "s" | "samples" | "beat" | "bar" | "dB") = &text[start..end]
                && matches!(previous, Token::Integer | Token::Float)
                && is_expected(expected, "::")
                && !is_on_new_line(start) =>
        {
            insert_token(Token::DoubleColon);
            let help = format!("write `{}::{unit}`", &text[previous_start..previous_end]);
            let span = Span::new(file, previous_start, end);
            Some(Diagnostic::error(span, "a unit is joined to its number by `::`").help(help))
        }
        Some((_, Token::Invalid, _)) => None,
        _ if is_expected(expected, ";") && is_at_statement_end => {
            insert_token(Token::Semicolon);
            Some(Diagnostic::error(insertion_span, "a `;` is missing").help("end the statement with `;`"))
        }
        None if is_expected(expected, "}") => {
            insert_token(Token::RightBrace);
            Some(Diagnostic::error(insertion_span, "the file ends before a `{` is closed").help("add the missing `}`"))
        }
        _ => None,
    }
}
