//! Supplies file names and patch documentation to an editor's completion and hover queries.

use std::path::Path;

use hearken_compiler::completion::{SymbolInfo, SymbolKind};
use hearken_syntax::ast::Item;
use hearken_syntax::source::Span;

use super::Loader;
use super::audio::list_audio_names;
use super::patches::list_patch_names;
use super::source_cache::ParsedFile;

impl Loader {
    /// If the editor's query is within `span`, adds a symbol for the file that `name` refers to, and one for every
    /// patch and audio file that could replace it. `path` is `name` resolved as a file path.
    pub(super) fn collect_file_symbols(&mut self, name: &str, span: Span, path: &Path) {
        if !self.completion_query.is_within(span) {
            return;
        }
        if let Some(parsed) = self.find_patch_or_script(name, path)
            && let Some(word_span) = self.completion_query.word_span
        {
            let symbol = self.describe_file(&parsed, word_span);
            self.completion_query.symbols.push(symbol);
        }
        for candidate in list_patch_names(path).into_iter().chain(list_audio_names(path)) {
            self.completion_query.symbols.push(SymbolInfo::new(&candidate, SymbolKind::Sound, &candidate));
        }
    }

    fn find_patch_or_script(&mut self, name: &str, path: &Path) -> Option<ParsedFile> {
        if let Some(patch) = self.find_patch(name, path) {
            return patch.ok();
        }
        let script_path = path.with_extension("gaf");
        if self.source_cache.file_exists(&script_path) { self.load_source(&script_path).ok() } else { None }
    }

    /// Creates the symbol that the word at `word_span` resolves to. Its documentation is the leading comment of
    /// `parsed`, and for a patch its signature is the port declarations.
    fn describe_file(&self, parsed: &ParsedFile, word_span: Span) -> SymbolInfo {
        let sources = self.source_cache.sources();
        let text = sources.text(parsed.file);
        let patch_name_span = parsed.tree.items.iter().find_map(|item| match item {
            Item::Patch { name, .. } => Some(name.span),
            _ => None,
        });
        let mut port_lines = Vec::new();
        if patch_name_span.is_some() {
            let is_port = |line: &&str| line.starts_with("input ") || line.starts_with("output ");
            port_lines.extend(text.lines().map(str::trim).filter(is_port));
        }
        let comment_lines: Vec<_> = text.lines().map_while(|line| line.strip_prefix("//")).map(str::trim).collect();

        let word = &sources.text(word_span.file)[word_span.range()];
        let mut symbol = SymbolInfo::new(word, SymbolKind::Sound, port_lines.join("\n"));
        symbol.doc = comment_lines.join(" ");
        symbol.with_declaration_span(patch_name_span.unwrap_or(Span::new(parsed.file, 0, 0)))
    }
}
