//! Diagnostics, hover and completion for files that are open in an editor and may be incomplete.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use hearken_compiler::completion::{SymbolInfo, SymbolKind};
use hearken_core::text::text_file::lowercase_extension;
use hearken_syntax::diagnostic::{Diagnostic, Diagnostics};
use hearken_syntax::parse;
use hearken_syntax::source::{FileId, Sources, Span};

use crate::Project;
use crate::doc_comments::{extract_comment, find_trailing_comment};

/// The identifier that replaces the word at the cursor during completion.
const PLACEHOLDER: &str = "_untyped";
/// Text that an incomplete line may need after the placeholder in order to parse.
const REPAIR_SUFFIXES: [&str; 8] = ["", ";", "();", ")", ");", "));", ") {}", " _name;"];

/// Answers an editor's queries. Each query compiles the file in a new project.
pub struct Analysis {
    /// Creates an empty project with the game's library.
    pub create_project: fn() -> Project,
    /// The text of each open file, with `\n` line endings.
    pub open_files: BTreeMap<PathBuf, String>,
}

/// The results of a query, with the files that their spans refer to.
pub struct QueryResult<T> {
    /// The diagnostics or symbols.
    pub items: Vec<T>,
    /// The files that were read for the query.
    pub sources: Sources,
}

impl Analysis {
    /// Returns the errors and warnings of the open file at `path` and of the files that it references, or `None` if
    /// the file is not open.
    pub fn find_diagnostics(&self, path: &Path) -> Option<QueryResult<Diagnostic>> {
        let (project, mut diagnostics) = self.compile_text(path, self.open_files.get(path)?, None);
        diagnostics.sort();
        diagnostics.dedup();
        Some(QueryResult { items: diagnostics, sources: project.loader.source_cache.into_sources() })
    }

    /// Resolves the word at byte `offset` of an open file. The result has one symbol, or one for each overload of a
    /// function, and is never empty.
    pub fn resolve_symbol(&self, path: &Path, offset: usize) -> Option<QueryResult<SymbolInfo>> {
        let text = self.open_files.get(path)?;
        let word_range = find_word(text, offset);
        if word_range.is_empty() || is_in_comment(text, offset) {
            return None;
        }
        let word = &text[word_range.clone()];
        // A port is in scope only as the label of an argument, as in `gain: 0.5`.
        let is_argument_label = text[word_range.end..].trim_start().starts_with(':');
        let mut result = self.find_symbols_in_scope(path, text, word_range)?;
        result.items.retain(|symbol| symbol.name == word && (symbol.kind != SymbolKind::Port || is_argument_label));

        // The first symbol shadows the others, except for its own overloads.
        let first = result.items.first()?.clone();
        result.items.retain(|symbol| symbol.kind == first.kind && symbol.declaration_span == first.declaration_span);
        result.items.dedup_by(|left, right| left.signature == right.signature);
        Some(result)
    }

    /// Returns the symbols that are valid at byte `offset` of an open file, sorted by name.
    pub fn find_completions(&self, path: &Path, offset: usize) -> Option<Vec<SymbolInfo>> {
        let text = self.open_files.get(path)?;
        if is_in_comment(text, offset) {
            return None;
        }
        let word_range = find_word(text, offset);
        let placeholder_range = word_range.start..word_range.start + PLACEHOLDER.len();
        let repaired_text = insert_placeholder(text, word_range)?;
        let mut symbols = self.find_symbols_in_scope(path, &repaired_text, placeholder_range)?.items;
        symbols.retain(|symbol| symbol.name != PLACEHOLDER);
        symbols.sort_by(|left, right| left.name.cmp(&right.name));
        symbols.dedup_by(|left, right| left.name == right.name && left.kind == right.kind);
        Some(symbols)
    }

    /// Compiles `text` as the file at `path`, and collects the symbols that are in scope at `word_range`, if given.
    fn compile_text(&self, path: &Path, text: &str, word_range: Option<Range<usize>>) -> (Project, Vec<Diagnostic>) {
        let mut project = (self.create_project)().without_audio();
        for (other_path, other_text) in &self.open_files {
            if other_path != path {
                project.embed(other_path, other_text);
            }
        }
        let parsed = project.loader.source_cache.insert(path, text);
        project.loader.completion_query.word_span =
            word_range.map(|range| Span::new(parsed.file, range.start, range.end));

        let mut diagnostics = Vec::new();
        if lowercase_extension(path) == "gpo" {
            project.loader.compile_patch(parsed, &mut diagnostics);
        } else {
            diagnostics = project.compile(path).map_or_else(Diagnostics::from, |compiled| compiled.warnings).located;
        }
        (project, diagnostics)
    }

    /// Returns the symbols that are in scope at `word_range` with their documentation, or `None` if there are none.
    fn find_symbols_in_scope(
        &self,
        path: &Path,
        text: &str,
        word_range: Range<usize>,
    ) -> Option<QueryResult<SymbolInfo>> {
        let (project, _) = self.compile_text(path, text, Some(word_range));
        let mut symbols = project.loader.completion_query.symbols;
        if symbols.is_empty() {
            return None;
        }
        let sources = project.loader.source_cache.into_sources();
        for symbol in &mut symbols {
            if symbol.doc.is_empty()
                && let Some(span) = symbol.declaration_span
            {
                symbol.doc = extract_comment(&sources, span);
            }
        }
        Some(QueryResult { items: symbols, sources })
    }
}

/// Returns the byte range of the identifier that contains or touches `offset`. The range is empty if there is none.
fn find_word(text: &str, offset: usize) -> Range<usize> {
    let is_word_character = |character: char| character.is_alphanumeric() || character == '_';
    let start = text[..offset].trim_end_matches(is_word_character).len();
    let end = text.len() - text[offset..].trim_start_matches(is_word_character).len();
    start..end
}

/// Returns whether byte `offset` of `text` is inside a `//` comment.
fn is_in_comment(text: &str, offset: usize) -> bool {
    let line_prefix = text[..offset].rsplit('\n').next().unwrap_or_default();
    find_trailing_comment(line_prefix).is_some()
}

/// Replaces `word_range` with the placeholder and the repair suffix that leaves the fewest syntax errors.
fn insert_placeholder(text: &str, word_range: Range<usize>) -> Option<String> {
    REPAIR_SUFFIXES
        .iter()
        .map(|suffix| [&text[..word_range.start], PLACEHOLDER, suffix, &text[word_range.end..]].concat())
        .min_by_key(|candidate| {
            let mut errors = Vec::new();
            let tree = parse(FileId::default(), candidate, &mut errors);
            // If error recovery skips the placeholder, the compiler never reports the symbols in scope there.
            let is_placeholder_skipped = tree.skipped_names.contains(PLACEHOLDER);
            (is_placeholder_skipped, errors.len())
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    const PATH: &str = "missing/a.gaf";

    /// Opens `text` without its `|`, and returns the analysis with the offset of that cursor mark.
    fn open_with_cursor(text: &str) -> (Analysis, usize) {
        let open_files = BTreeMap::from([(PathBuf::from(PATH), text.replace('|', ""))]);
        (Analysis { create_project: Project::new, open_files }, text.find('|').unwrap())
    }

    #[test]
    fn completion_in_unfinished_statement_lists_local_variable() {
        let (analysis, offset) = open_with_cursor("soundobject { event Init() { float speed = 1.0; Print(sp|\n} }");
        let symbols = analysis.find_completions(Path::new(PATH), offset).unwrap();
        assert!(symbols.iter().any(|symbol| symbol.name == "speed"));
        assert!(symbols.iter().all(|symbol| symbol.name != PLACEHOLDER));
        assert!(symbols.is_sorted_by_key(|symbol| &symbol.name));
    }

    #[test]
    fn completion_in_comment_returns_none() {
        let (analysis, offset) = open_with_cursor("soundobject { event Init() { // sp|\n} }");
        assert!(analysis.find_completions(Path::new(PATH), offset).is_none());
    }

    #[test]
    fn resolved_symbol_has_declaration_and_comment() {
        let text = "soundobject {\n// Metres per second.\nshared float speed = 1.0;\nevent Init() { Print(spe|ed); } }";
        let (analysis, offset) = open_with_cursor(text);
        let result = analysis.resolve_symbol(Path::new(PATH), offset).unwrap();
        assert_eq!(result.items.len(), 1);
        assert_eq!(result.items[0].doc, "Metres per second.");
        assert_eq!(result.sources.line(result.items[0].declaration_span.unwrap()), 3);
    }

    #[test]
    fn diagnostics_include_errors_in_other_open_files() {
        let (mut analysis, _) = open_with_cursor(r#"import "b"; soundobject {}|"#);
        analysis.open_files.insert("missing/b.gaf".into(), "const integer X = ;".to_owned());
        let result = analysis.find_diagnostics(Path::new(PATH)).unwrap();
        assert_eq!(result.sources.path(result.items[0].span.file), Path::new("missing/b.gaf"));
    }
}
