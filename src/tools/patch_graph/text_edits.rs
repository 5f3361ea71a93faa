//! Computes minimal edits of a patch's text, which preserve its comments and formatting.

use std::ops::Range;

use hearken_syntax::lexer::{SpannedToken, Token, tokenize};

const DEFAULT_INDENT: &str = "    ";

/// The replacement of a byte range.
pub struct TextEdit {
    range: Range<usize>,
    new_text: String,
}

impl TextEdit {
    pub fn replace(range: Range<usize>, new_text: impl Into<String>) -> Self {
        Self { range, new_text: new_text.into() }
    }

    fn insert(offset: usize, new_text: String) -> Self {
        Self::replace(offset..offset, new_text)
    }

    fn delete(range: Range<usize>) -> Self {
        Self::replace(range, "")
    }
}

/// Returns `text` with `edits` applied. Their ranges refer to the original text, and must not overlap.
pub fn apply_edits(text: &str, mut edits: Vec<TextEdit>) -> String {
    edits.sort_by_key(|edit| (edit.range.start, edit.range.end));
    let mut text = text.to_owned();
    for edit in edits.into_iter().rev() {
        text.replace_range(edit.range, &edit.new_text);
    }
    text
}

/// The text and the tokens of a patch that has no syntax errors. Each `offset` is a byte offset in the text.
pub struct PatchText<'a> {
    text: &'a str,
    tokens: Vec<SpannedToken>,
}

/// The argument list of a call, as token indices.
struct ArgumentList {
    /// The tokens of each argument, without the commas.
    arguments: Vec<Range<usize>>,
    closing_parenthesis: usize,
}

impl<'a> PatchText<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, tokens: tokenize(text) }
    }

    pub fn contains_identifier(&self, name: &str) -> bool {
        self.tokens.iter().any(|&(start, token, end)| token == Token::Name && self.text[start..end] == *name)
    }

    /// Returns the index of the first token that starts at or after `offset`.
    fn find_token(&self, offset: usize) -> usize {
        self.tokens.partition_point(|(start, ..)| *start < offset)
    }

    fn get_token_range(&self, index: usize) -> Range<usize> {
        let (start, _, end) = &self.tokens[index];
        *start..*end
    }

    /// Whether the token at `index` is one of `symbols`.
    fn is_symbol(&self, index: usize, symbols: &[&str]) -> bool {
        self.tokens.get(index).is_some_and(|&(start, _, end)| symbols.contains(&&self.text[start..end]))
    }

    /// Returns the byte range of the statement at `offset`, including its semicolon.
    fn find_statement(&self, offset: usize) -> Range<usize> {
        let token_index = self.find_token(offset);
        let is_delimiter = |index: &usize| self.is_symbol(*index, &[";", "{"]);
        let first_index = (0..token_index).rev().find(is_delimiter).map_or(0, |index| index + 1);
        let last_index = (token_index..self.tokens.len()).find(is_delimiter).unwrap_or(token_index);
        self.get_token_range(first_index).start..self.get_token_range(last_index).end
    }

    /// Returns the white space before `offset` on its line, or `None` if other text precedes `offset` there.
    fn get_indent(&self, offset: usize) -> Option<&str> {
        let line_start = self.text[..offset].rfind('\n').map_or(0, |newline| newline + 1);
        Some(&self.text[line_start..offset]).filter(|prefix| prefix.trim().is_empty())
    }

    /// Inserts `statement` before the statement at `offset`, and before the comment lines directly above that.
    pub fn insert_statement_before(&self, offset: usize, statement: &str) -> TextEdit {
        let start = self.find_statement(offset).start;
        let Some(indent) = self.get_indent(start) else { return TextEdit::insert(start, format!("{statement} ")) };
        let line_start = start - indent.len();
        let previous_lines = self.text[..line_start].split_inclusive('\n').rev();
        let comment_length: usize = previous_lines.take_while(|line| line.trim().starts_with("//")).map(str::len).sum();
        TextEdit::insert(line_start - comment_length, format!("{indent}{statement}\n"))
    }

    /// Inserts `statement` after the statement at `offset`, and after any comment on the same line.
    pub fn insert_statement_after(&self, offset: usize, statement: &str) -> TextEdit {
        let Range { start, end } = self.find_statement(offset);
        let rest_of_line = self.text[end..].lines().next().unwrap_or_default();
        if rest_of_line.trim().is_empty() || rest_of_line.trim().starts_with("//") {
            let indent = self.get_indent(start).filter(|indent| !indent.is_empty()).unwrap_or(DEFAULT_INDENT);
            TextEdit::insert(end + rest_of_line.len(), format!("\n{indent}{statement}"))
        } else {
            TextEdit::insert(end, format!(" {statement}"))
        }
    }

    /// Inserts `statement` at the end of the patch's body.
    pub fn append_statement(&self, statement: &str) -> TextEdit {
        let token_count = self.tokens.len();
        let patch_keyword = (0..token_count).find(|index| self.is_symbol(*index, &["patch"])).unwrap_or(0);
        let closing_brace = (patch_keyword..token_count).find(|index| self.is_symbol(*index, &["}"])).unwrap_or(1);
        // The preceding token is the last statement's semicolon, or the opening brace of an empty body.
        self.insert_statement_after(self.get_token_range(closing_brace - 1).start, statement)
    }

    /// Removes the statement at `offset`, and its line if that has no other text.
    pub fn remove_statement(&self, offset: usize) -> TextEdit {
        let Range { start, end } = self.find_statement(offset);
        let following_text = self.text[end..].trim_start_matches([' ', '\t']);
        let following_offset = self.text.len() - following_text.len();
        match self.get_indent(start) {
            Some(indent) if following_text.starts_with('\n') => {
                TextEdit::delete(start - indent.len()..following_offset + 1)
            }
            _ => TextEdit::delete(start..following_offset),
        }
    }

    /// Scans backwards from the closing parenthesis of the call to the matching opening one, and splits the tokens
    /// between them at the commas that are not inside nested brackets.
    fn parse_arguments(&self, call_range: &Range<usize>) -> ArgumentList {
        let closing_parenthesis = self.find_token(call_range.end) - 1;
        let mut delimiters = Vec::new();
        let mut depth = 0;
        for index in (self.find_token(call_range.start)..=closing_parenthesis).rev() {
            if self.is_symbol(index, &[")", "]"]) {
                depth += 1;
            } else if self.is_symbol(index, &["(", "["]) {
                depth -= 1;
            }
            if index == closing_parenthesis || depth == 0 || (depth == 1 && self.is_symbol(index, &[","])) {
                delimiters.push(index);
            }
            if depth == 0 {
                break;
            }
        }
        delimiters.reverse();
        let ranges = delimiters.array_windows().map(|[left, right]| left + 1..*right);
        // An empty argument list and a trailing comma each give an empty range.
        ArgumentList { arguments: ranges.filter(|range| !range.is_empty()).collect(), closing_parenthesis }
    }

    /// Appends an argument to a call. It is positional only if it is both the first parameter and the only argument.
    pub fn append_argument(
        &self,
        call_range: &Range<usize>,
        parameter_index: usize,
        parameter_name: &str,
        value: &str,
    ) -> TextEdit {
        let ArgumentList { arguments, closing_parenthesis } = self.parse_arguments(call_range);
        let previous_token = arguments.last().map_or(closing_parenthesis, |argument| argument.end) - 1;
        let new_text = if !arguments.is_empty() {
            format!(", {parameter_name}: {value}")
        } else if parameter_index > 0 {
            format!("{parameter_name}: {value}")
        } else {
            value.to_owned()
        };
        TextEdit::insert(self.get_token_range(previous_token).end, new_text)
    }

    /// Removes the argument at `offset` from a call. Later positional arguments become named, since their indices change.
    pub fn remove_argument(&self, call_range: &Range<usize>, offset: usize, parameter_names: &[&str]) -> Vec<TextEdit> {
        let ArgumentList { arguments, closing_parenthesis } = self.parse_arguments(call_range);
        let token_index = self.find_token(offset);
        let Some(index) = arguments.iter().position(|argument| argument.contains(&token_index)) else {
            return Vec::new();
        };

        let removed = &arguments[index];
        let removed_range = if index == 0 {
            // The range includes the following comma.
            let next_token = arguments.get(1).map_or(closing_parenthesis, |argument| argument.start);
            self.get_token_range(removed.start).start..self.get_token_range(next_token).start
        } else {
            // The range includes the preceding comma.
            self.get_token_range(removed.start - 1).start..self.get_token_range(removed.end - 1).end
        };

        let mut edits = vec![TextEdit::delete(removed_range)];
        for (argument, name) in arguments.iter().zip(parameter_names).skip(index + 1) {
            let is_named = self.is_symbol(argument.start + 1, &[":"]);
            if !is_named {
                edits.push(TextEdit::insert(self.get_token_range(argument.start).start, format!("{name}: ")));
            }
        }
        edits
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edit(text: &str, create_edit: impl FnOnce(&PatchText<'_>) -> TextEdit) -> String {
        apply_edits(text, vec![create_edit(&PatchText::new(text))])
    }

    #[test]
    fn appended_statement_matches_surrounding_layout() {
        for (text, expected) in [
            ("patch P {}", "patch P { b = 2;}"),
            ("patch P {\n}", "patch P {\n    b = 2;\n}"),
            ("patch P {\n\ta = 1; // one\n}", "patch P {\n\ta = 1; // one\n\tb = 2;\n}"),
        ] {
            assert_eq!(edit(text, |text| text.append_statement("b = 2;")), expected);
        }
    }

    #[test]
    fn removed_statement_keeps_line_with_comment() {
        for (text, expected) in
            [("patch P {\n  a = 1;\n}", "patch P {\n}"), ("patch P {\n  a = 1; // one\n}", "patch P {\n  // one\n}")]
        {
            let offset = text.find('1').unwrap();
            assert_eq!(edit(text, |text| text.remove_statement(offset)), expected);
        }
    }

    #[test]
    fn removing_first_argument_names_positional_arguments() {
        let text = "F(1, [2, 3], c: 4)";
        let edits = PatchText::new(text).remove_argument(&(0..text.len()), 2, &["a", "b", "c"]);
        assert_eq!(apply_edits(text, edits), "F(b: [2, 3], c: 4)");
    }
}
