//! Constructs syntax tree nodes for the grammar's actions.

use crate::ast::{Expression, ExpressionKind, MAX_DEPTH, Name, Statement, StatementKind};
use crate::diagnostic::Diagnostic;
use crate::source::{FileId, Span};
use crate::syntax_error::SyntaxError;

/// Builds the nodes of one file, and enforces [`MAX_DEPTH`]. `start` and `end` are byte offsets in every method.
pub(crate) struct Builder {
    file: FileId,
    /// A copy of the source, so that the grammar needs no lifetime parameter.
    text: String,
    /// The errors from which the parser has recovered.
    pub syntax_errors: Vec<SyntaxError>,
    pub diagnostics: Vec<Diagnostic>,
    has_reported_depth: bool,
}

/// Replaces each escape sequence of `contents`. The error is the character after the first invalid backslash.
fn decode_escapes(contents: &str) -> Result<String, char> {
    let mut decoded = String::with_capacity(contents.len());
    let mut characters = contents.chars();
    while let Some(character) = characters.next() {
        decoded.push(match character {
            '\\' => match characters.next().unwrap_or(' ') {
                'n' => '\n',
                't' => '\t',
                literal @ ('"' | '\\') => literal,
                invalid => return Err(invalid),
            },
            _ => character,
        });
    }
    Ok(decoded)
}

impl Builder {
    pub fn new(file: FileId, text: &str) -> Self {
        Self {
            file,
            text: text.to_owned(),
            syntax_errors: Vec::new(),
            diagnostics: Vec::new(),
            has_reported_depth: false,
        }
    }

    pub fn span(&self, start: usize, end: usize) -> Span {
        Span::new(self.file, start, end)
    }

    pub fn name(&self, start: usize, end: usize) -> Name {
        Name { text: self.text[start..end].to_owned(), span: self.span(start, end) }
    }

    /// Returns the contents of a string literal, without its quotes. Escape sequences are decoded after the prefix `e`.
    pub fn text_literal(&mut self, start: usize, end: usize) -> String {
        let Some(contents) = self.text[start..end - 1].strip_prefix("e\"") else {
            return self.text[start + 1..end - 1].to_owned();
        };
        decode_escapes(contents).unwrap_or_else(|character| {
            let error = Diagnostic::error(self.span(start, end), format!("unknown escape sequence `\\{character}`"));
            self.diagnostics.push(error.help(r#"the escape sequences are `\"`, `\n`, `\t` and `\\`"#));
            String::new()
        })
    }

    pub fn integer(&mut self, start: usize, end: usize) -> ExpressionKind {
        let digits = self.text[start..end].replace('_', "").to_lowercase();
        let result = match digits.strip_prefix("0x") {
            Some(hex_digits) => i64::from_str_radix(hex_digits, 16),
            None => digits.parse(),
        };
        match result {
            Ok(value) => ExpressionKind::Integer(value),
            Err(_) => self.report_overflow(start, end),
        }
    }

    pub fn float(&mut self, start: usize, end: usize) -> ExpressionKind {
        match self.text[start..end].replace('_', "").parse::<f64>() {
            Ok(value) if value.is_finite() => ExpressionKind::Float(value),
            _ => self.report_overflow(start, end),
        }
    }

    fn report_overflow(&mut self, start: usize, end: usize) -> ExpressionKind {
        self.diagnostics.push(Diagnostic::error(self.span(start, end), "this number does not fit in 64 bits"));
        ExpressionKind::Error
    }

    pub fn expression(&mut self, start: usize, mut kind: ExpressionKind, end: usize) -> Expression {
        use ExpressionKind::{Binary, Call, Conditional, Index, List, Member, Unary, WithUnit};
        // Spare capacity in short lists would multiply the size of the tree.
        match &mut kind {
            List(elements) => elements.shrink_to_fit(),
            Call(_, arguments) => arguments.shrink_to_fit(),
            _ => {}
        }
        let max_depth = |children: &[Expression]| children.iter().map(|child| child.depth).max().unwrap_or(0);
        let child_depth = match &kind {
            List(elements) => max_depth(elements),
            Conditional(operands) => max_depth(&operands[..]),
            WithUnit(operand, _) | Unary(_, operand) | Member(operand, _) => operand.depth,
            Binary(_, left, right) | Index(left, right) => left.depth.max(right.depth),
            Call(callee, arguments) => {
                arguments.iter().map(|argument| argument.value.depth).fold(callee.depth, u16::max)
            }
            _ => 0,
        };
        let span = self.span(start, end);
        let kind = if self.check_depth(child_depth, span) { kind } else { ExpressionKind::Error };
        Expression { kind, span, depth: child_depth.saturating_add(1) }
    }

    pub fn statement(&mut self, start: usize, mut kind: StatementKind, end: usize) -> Statement {
        match &mut kind {
            StatementKind::Block(statements) => statements.shrink_to_fit(),
            StatementKind::Spawn(_, arguments) | StatementKind::Send(_, arguments) => arguments.shrink_to_fit(),
            _ => {}
        }
        let max_depth = |children: &[Statement]| children.iter().map(|child| child.depth).max().unwrap_or(0);
        let child_depth = match &kind {
            StatementKind::Block(statements) => max_depth(statements),
            StatementKind::If { then, else_branch, .. } => {
                then.depth.max(else_branch.as_ref().map_or(0, |branch| branch.depth))
            }
            StatementKind::Loop(loop_statement) => loop_statement.body.depth,
            StatementKind::Switch { cases, .. } => cases.iter().map(|case| max_depth(&case.body)).max().unwrap_or(0),
            _ => 0,
        };
        let span = self.span(start, end);
        let kind = if self.check_depth(child_depth, span) { kind } else { StatementKind::Error };
        Statement { kind, span, depth: child_depth.saturating_add(1) }
    }

    /// Returns whether a node may have a child of `child_depth`. Only the first violation in a file is reported.
    fn check_depth(&mut self, child_depth: u16, span: Span) -> bool {
        let is_allowed = child_depth < MAX_DEPTH;
        if !is_allowed && !self.has_reported_depth {
            self.has_reported_depth = true;
            let error = Diagnostic::error(span, format!("this nests more than {MAX_DEPTH} deep"));
            self.diagnostics.push(error.help(
                "each operator of a chain and each `else if` is a level; move a part into a variable or a function",
            ));
        }
        is_allowed
    }
}
