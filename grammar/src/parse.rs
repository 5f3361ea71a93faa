//! Runs the generated parser, with error recovery and token repair.

use std::collections::HashSet;

use crate::ast::{Expression, Item, Root};
use crate::builder::Builder;
use crate::diagnostic::Diagnostic;
use crate::grammar::RootParser;
use crate::lexer::{SpannedToken, Token, iter_tokens, tokenize};
use crate::repair::repair_tokens;
use crate::source::{FileId, Span};
use crate::syntax_error::{SyntaxError, build_diagnostic};

/// Each repair parses the file again. This bounds the total number of tokens that are parsed for repairs.
const MAX_REPARSED_TOKEN_COUNT: usize = 2_000_000;
const MAX_REPAIR_COUNT: usize = 40;
/// The number of errors whose lines are scanned for [`Tree::skipped_names`].
const MAX_SCANNED_ERROR_COUNT: usize = 40;

/// The syntax tree of one file.
#[derive(Debug, Default)]
pub struct Tree {
    /// The file that was parsed.
    pub file: FileId,
    /// The top-level items that could be parsed.
    pub items: Vec<Item>,
    /// The identifiers on lines that error recovery skipped. Any of them may have been declared on such a line.
    pub skipped_names: HashSet<String>,
    /// Whether part of the file is missing from the tree because of an error.
    pub is_partial: bool,
}

/// Parses a script or a patch, and appends its syntax errors to `diagnostics`.
///
/// An error with an unambiguous fix is reported and then repaired in the token stream. The type checker therefore sees
/// the complete file, and one compilation can report every error.
pub fn parse(file: FileId, text: &str, diagnostics: &mut Vec<Diagnostic>) -> Tree {
    // A file with more tokens than are buffered gets no repair, so it is parsed only once.
    let mut unbuffered_tokens = iter_tokens(text);
    let mut tokens: Vec<_> = unbuffered_tokens.by_ref().take(MAX_REPARSED_TOKEN_COUNT).collect();
    let mut remaining_repairs = MAX_REPAIR_COUNT.min(MAX_REPARSED_TOKEN_COUNT / (tokens.len() + 1));
    loop {
        let mut builder = Builder::new(file, text);
        let (root, errors) =
            run_parser(&mut builder, Token::FileMarker, &mut tokens.iter().copied().chain(&mut unbuffered_tokens));
        if remaining_repairs > 0
            && let Some(diagnostic) = errors.iter().find_map(|error| repair_tokens(file, text, error, &mut tokens))
        {
            diagnostics.push(diagnostic);
            remaining_repairs -= 1;
            continue;
        }
        let items = if let Some(Root::File(items)) = root { items } else { Vec::new() };
        let is_partial = !errors.is_empty() || !builder.diagnostics.is_empty();
        let errors: Vec<_> = errors.iter().map(|error| build_diagnostic(file, text, error)).collect();
        let skipped_names = errors
            .iter()
            .take(MAX_SCANNED_ERROR_COUNT)
            .flat_map(|error| find_names_on_line(text, error.span))
            .collect();
        diagnostics.extend(errors);
        diagnostics.extend(builder.diagnostics);
        return Tree { file, items, skipped_names, is_partial };
    }
}

/// Parses one expression, such as the `Walk(8)` of a cue. Returns `None` if `text` has a syntax error.
pub fn parse_expression(text: &str) -> Option<Expression> {
    let mut tokens = tokenize(text);
    tokens.push((text.len(), Token::Semicolon, text.len()));
    let mut builder = Builder::new(FileId::default(), text);
    match run_parser(&mut builder, Token::ExpressionMarker, &mut tokens.into_iter()) {
        (Some(Root::Expression(expression)), _) if builder.diagnostics.is_empty() => Some(expression),
        _ => None,
    }
}

/// Parses `marker` followed by `tokens`. Returns all syntax errors, and the tree unless error recovery failed.
fn run_parser(
    builder: &mut Builder,
    marker: Token,
    tokens: &mut dyn Iterator<Item = SpannedToken>,
) -> (Option<Root>, Vec<SyntaxError>) {
    let result = RootParser::new().parse(builder, std::iter::once((0, marker, 0)).chain(tokens));
    let mut errors = std::mem::take(&mut builder.syntax_errors);
    match result {
        Ok(root) => (Some(root), errors),
        Err(error) => {
            errors.push(error);
            (None, errors)
        }
    }
}

/// Returns the identifiers on the line on which `span` starts.
fn find_names_on_line(text: &str, span: Span) -> Vec<String> {
    let line_start = text[..span.start as usize].rfind('\n').map_or(0, |offset| offset + 1);
    let line = text[line_start..].lines().next().unwrap_or("");
    let extract_name = |(start, token, end): SpannedToken| (token == Token::Name).then(|| line[start..end].to_owned());
    tokenize(line).into_iter().filter_map(extract_name).collect()
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::ast::{ExpressionKind, MAX_DEPTH, StatementKind};

    fn parse_file(text: &str) -> (Tree, Vec<String>) {
        let mut diagnostics = Vec::new();
        let tree = parse(FileId::default(), text, &mut diagnostics);
        (tree, diagnostics.into_iter().map(|diagnostic| diagnostic.message).collect())
    }

    /// Returns the source text of `expression`, with each binary operation reduced to `(left right)`.
    fn format_grouping(text: &str, expression: &Expression) -> String {
        match &expression.kind {
            ExpressionKind::Binary(_, left, right) => {
                format!("({} {})", format_grouping(text, left), format_grouping(text, right))
            }
            _ => text[expression.span.range()].to_owned(),
        }
    }

    #[test]
    fn operators_have_c_precedence_and_associativity() {
        for (text, expected) in [
            ("a || b && c | d ^ e & f == g < h << i + j * k", "(a (b (c (d (e (f (g (h (i (j k))))))))))"),
            ("a - b - c", "((a b) c)"),
            ("-a.b(1) * (c + 2::ms)", "(-a.b(1) (c 2::ms))"),
        ] {
            assert_eq!(format_grouping(text, &parse_expression(text).unwrap()), expected);
        }
    }

    #[test]
    fn parse_expression_rejects_anything_but_one_expression() {
        for text in ["", "a;", "a; b", "a b", "a +", "integer x = 1", "expression marker a", "a /* b"] {
            assert_matches!(parse_expression(text), None, "{text}");
        }
    }

    #[test]
    fn number_literals_must_fit_in_64_bits() {
        assert_matches!(parse_expression("0x7FFF_ffff_ffff_ffff").unwrap().kind, ExpressionKind::Integer(i64::MAX));
        for text in ["integer x = 9223372036854775808;", "float x = 1e309;"] {
            assert_eq!(parse_file(text).1, ["this number does not fit in 64 bits"]);
        }
    }

    #[test]
    fn only_prefixed_strings_have_escape_sequences() {
        for (text, expected) in [(r#"e"a\"b\"\n\t\\n""#, "a\"b\"\n\t\\n"), (r#""sfx\new\take\""#, r"sfx\new\take\")] {
            assert_matches!(parse_expression(text).unwrap().kind, ExpressionKind::Text(actual) if actual == expected);
        }
        assert_eq!(parse_file(r#"string x = e"a\qb";"#).1, [r"unknown escape sequence `\q`"]);
    }

    #[test]
    fn else_binds_to_nearest_if() {
        let (tree, _) = parse_file("event E() { if (a) if (b) x(); else y(); }");
        let [Item::Function(function)] = &tree.items[..] else { panic!("{tree:?}") };
        let StatementKind::Block(statements) = &function.body.kind else { panic!("{tree:?}") };
        let StatementKind::If { then, else_branch: None, .. } = &statements[0].kind else { panic!("{tree:?}") };
        assert_matches!(then.kind, StatementKind::If { else_branch: Some(_), .. });
    }

    #[test]
    fn repaired_errors_leave_tree_complete() {
        for (text, expected) in [
            ("integer x = 1", "a `;` is missing"),
            ("duration x = 250 ms;", "a unit is joined to its number by `::`"),
            ("event E() { if (x = 1) {} }", "`=` assigns, and is not allowed in an expression"),
            ("event E() { x();", "the file ends before a `{` is closed"),
        ] {
            let (tree, messages) = parse_file(text);
            assert_eq!(messages, [expected]);
            assert!(!tree.is_partial && tree.items.len() == 1, "{text}");
        }
    }

    #[test]
    fn recovery_skips_invalid_item_and_records_its_names() {
        let (tree, messages) = parse_file("integer lost = * 2;\ninteger kept = 1;");
        assert_eq!(messages, ["expected a value, but found `*`"]);
        assert!(tree.is_partial && tree.skipped_names.contains("lost"));
        assert_matches!(&tree.items[..], [Item::Variable(variable)] if variable.name.text == "kept");
    }

    #[test]
    fn nesting_beyond_max_depth_is_reported_once() {
        let parse_negations = |count: usize| parse_file(&format!("bool x = {}true;", "!".repeat(count))).1;
        assert!(parse_negations(usize::from(MAX_DEPTH) - 1).is_empty());
        assert_eq!(parse_negations(MAX_DEPTH.into()), ["this nests more than 200 deep"]);
        assert_eq!(parse_negations(20_000), ["this nests more than 200 deep"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(128) })]

        #[test]
        fn diagnostics_of_arbitrary_input_have_valid_spans(text in "(event |if |é|1|ms|[{}();=\"#\n ]|/\\*){0,30}") {
            let mut diagnostics = Vec::new();
            let tree = parse(FileId::default(), &text, &mut diagnostics);
            prop_assert!(!tree.is_partial || !diagnostics.is_empty());
            for diagnostic in diagnostics {
                prop_assert!(text.get(diagnostic.span.range()).is_some());
            }
        }
    }
}
