//! Converts the compiler's diagnostics and symbols to the protocol's types.

use std::path::Path;

use hearken_compiler::completion::{SymbolInfo, SymbolKind};
use hearken_syntax::diagnostic::Diagnostic;
use hearken_syntax::source::Sources;
use lsp_types::{
    CompletionItem, CompletionItemKind, DiagnosticRelatedInformation, DiagnosticSeverity, Documentation, Hover,
    HoverContents, MarkupContent, MarkupKind, Range,
};

use super::positions::{span_to_location, span_to_range};

/// Converts a diagnostic for display in the document at `path`.
///
/// An error in another file is shown at the start of the document, with a link to its location. A warning in another
/// file gives `None`.
pub fn convert_diagnostic(diagnostic: &Diagnostic, sources: &Sources, path: &Path) -> Option<lsp_types::Diagnostic> {
    let span = diagnostic.span;
    let mut message = diagnostic.message.clone();
    if let Some(help) = &diagnostic.help {
        message += &format!("\nhelp: {help}");
    }
    let source_path = sources.path(span.file);
    let (range, related) = if source_path == path {
        (span_to_range(sources, span), diagnostic.related)
    } else if diagnostic.is_error {
        message = format!("{}:{}: {message}", source_path.display(), sources.line(span));
        (Range::default(), Some((span, "here")))
    } else {
        return None;
    };
    let related_information = related.and_then(|(span, label)| {
        Some(DiagnosticRelatedInformation { location: span_to_location(sources, span)?, message: label.to_owned() })
    });
    Some(lsp_types::Diagnostic {
        range,
        severity: Some(if diagnostic.is_error { DiagnosticSeverity::ERROR } else { DiagnosticSeverity::WARNING }),
        source: Some("hearken".to_owned()),
        message,
        related_information: Some(Vec::from_iter(related_information)),
        ..lsp_types::Diagnostic::default()
    })
}

pub fn create_completion_item(symbol: SymbolInfo) -> CompletionItem {
    let kind = match symbol.kind {
        SymbolKind::Function => CompletionItemKind::FUNCTION,
        SymbolKind::Variable => CompletionItemKind::VARIABLE,
        SymbolKind::Type => CompletionItemKind::CLASS,
        SymbolKind::Port => CompletionItemKind::PROPERTY,
        SymbolKind::Sound => CompletionItemKind::FILE,
        SymbolKind::Constant => CompletionItemKind::CONSTANT,
        SymbolKind::Event => CompletionItemKind::EVENT,
    };
    CompletionItem {
        // A port is completed as a named argument.
        label: if symbol.kind == SymbolKind::Port { format!("{}: ", symbol.name) } else { symbol.name },
        kind: Some(kind),
        detail: Some(symbol.signature),
        documentation: Some(Documentation::String(symbol.doc)),
        ..CompletionItem::default()
    }
}

/// Shows the signatures of all `overloads`, and the documentation of the first.
///
/// The content is plain text, so that a user's comments are never interpreted as Markdown.
pub fn create_hover(overloads: &[SymbolInfo]) -> Option<Hover> {
    let signatures: Vec<&str> = overloads.iter().map(|symbol| symbol.signature.as_str()).collect();
    let value = format!("{}\n\n{}", signatures.join("\n"), overloads.first()?.doc).trim().to_owned();
    Some(Hover { contents: HoverContents::Markup(MarkupContent { kind: MarkupKind::PlainText, value }), range: None })
}
