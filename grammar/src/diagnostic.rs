//! Errors and warnings in source files, and their rendering as text.

use std::fmt;
use std::ops::Range;
use std::path::PathBuf;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use crate::source::{Sources, Span};

/// The maximum number of diagnostics that are rendered. More would scroll the first ones out of view.
const MAX_RENDERED_COUNT: usize = 40;
/// Messages are truncated to this length, because they quote identifiers, whose length is unbounded.
const MAX_MESSAGE_CHARACTERS: usize = 400;
const MAX_UNDERLINED_BYTES: usize = 100;

/// An error or a warning at a span of a source file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Diagnostic {
    /// The primary location.
    pub span: Span,
    /// True for an error, and false for a warning.
    pub is_error: bool,
    /// A one-line description of the problem.
    pub message: String,
    /// A one-line suggestion for fixing the problem.
    pub help: Option<String>,
    /// A secondary location, and its label.
    pub related: Option<(Span, &'static str)>,
}

impl Diagnostic {
    /// Creates an error at `span`.
    pub fn error(span: Span, message: impl Into<String>) -> Self {
        Self { span, is_error: true, message: sanitize_message(message.into()), help: None, related: None }
    }

    /// Creates a warning at `span`.
    pub fn warning(span: Span, message: impl Into<String>) -> Self {
        Self { is_error: false, ..Self::error(span, message) }
    }

    /// Sets the help text.
    pub fn help(self, help: impl Into<String>) -> Self {
        self.maybe_help(Some(help.into()))
    }

    /// Sets the help text if `help` is `Some`.
    pub fn maybe_help(self, help: Option<String>) -> Self {
        Self { help: help.map(sanitize_message).or(self.help), ..self }
    }

    /// Sets the help text unless the diagnostic already has one.
    pub fn or_help(self, help: impl Into<String>) -> Self {
        if self.help.is_some() { self } else { self.help(help) }
    }

    /// Sets a secondary location that explains the primary one.
    pub fn related(self, span: Span, label: &'static str) -> Self {
        Self { related: Some((span, label)), ..self }
    }

    fn render(&self, sources: &Sources) -> String {
        let snippet = |span: Span| {
            Snippet::source(sources.text(span.file)).path(sources.path(span.file).to_string_lossy().into_owned())
        };
        // Only the start of the first line of a long construct is underlined.
        let underlined_range = |span: Span| {
            let first_line = sources.text(span.file)[span.range()].lines().next().unwrap_or("");
            span.start as usize..span.start as usize + first_line.floor_char_boundary(MAX_UNDERLINED_BYTES)
        };
        let level = if self.is_error { Level::ERROR } else { Level::WARNING };
        let mut group = level
            .primary_title(&self.message)
            .element(snippet(self.span).annotation(AnnotationKind::Primary.span(underlined_range(self.span))));
        if let Some((span, label)) = self.related {
            group = group
                .element(snippet(span).annotation(AnnotationKind::Context.span(underlined_range(span)).label(label)));
        }
        if let Some(help) = &self.help {
            group = group.element(Level::HELP.message(help));
        }
        Renderer::plain().render(&[group])
    }

    fn to_problem(&self, sources: &Sources) -> Problem {
        Problem {
            path: sources.path(self.span.file).to_owned(),
            range: self.span.range(),
            line: sources.line(self.span),
            is_error: self.is_error,
            message: match &self.help {
                Some(help) => format!("{}\n{help}", self.message),
                None => self.message.clone(),
            },
        }
    }
}

/// Replaces all control characters except newlines, so that quoted source text cannot inject terminal escape sequences.
fn replace_control_characters(text: &str) -> String {
    text.replace(|character: char| character.is_control() && character != '\n', "\u{fffd}")
}

/// Converts `message` to one printable line, truncated to [`MAX_MESSAGE_CHARACTERS`].
fn sanitize_message(message: String) -> String {
    let prefix: String = message.chars().take(MAX_MESSAGE_CHARACTERS).collect();
    let mut sanitized = replace_control_characters(&prefix).replace('\n', " ");
    if prefix.len() < message.len() {
        sanitized.push('…');
    }
    sanitized
}

/// A diagnostic with its location, for an editor to display.
#[doc(alias = "Diagnostic")]
#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    /// The path of the source file.
    pub path: PathBuf,
    /// The byte range in the file's text, after removing any byte-order mark and converting line endings to `\n`.
    pub range: Range<usize>,
    /// The line on which `range` starts, counted from 1.
    pub line: u32,
    /// True for an error, and false for a warning.
    pub is_error: bool,
    /// The description of the problem. An optional second line suggests a fix.
    pub message: String,
}

/// The errors and warnings of a compilation. `Display` shows each with its path, its line and an annotated source
/// excerpt.
#[derive(Clone, Default)]
pub struct Diagnostics {
    text: String,
    /// All diagnostics that have a source location.
    #[doc(hidden)]
    pub located: Vec<Diagnostic>,
    problems: Vec<Problem>,
    error_count: usize,
    warning_count: usize,
}

impl Diagnostics {
    /// Sorts `diagnostics` with errors first, removes duplicates, and renders the result.
    #[doc(hidden)]
    pub fn render(mut diagnostics: Vec<Diagnostic>, sources: &Sources) -> Self {
        diagnostics.sort_by(|a, b| b.is_error.cmp(&a.is_error).then_with(|| a.cmp(b)));
        diagnostics.dedup();
        let (rendered, omitted) = diagnostics.split_at(diagnostics.len().min(MAX_RENDERED_COUNT));
        let mut paragraphs: Vec<String> = rendered.iter().map(|diagnostic| diagnostic.render(sources)).collect();
        if !omitted.is_empty() {
            paragraphs.push(format!("and {} more", omitted.len()));
        }
        let error_count = diagnostics.iter().filter(|diagnostic| diagnostic.is_error).count();
        Self {
            text: replace_control_characters(&paragraphs.join("\n\n")),
            problems: rendered.iter().map(|diagnostic| diagnostic.to_problem(sources)).collect(),
            error_count,
            warning_count: diagnostics.len() - error_count,
            located: diagnostics,
        }
    }

    /// Creates one error that has no source location.
    #[doc(hidden)]
    pub fn plain(message: impl fmt::Display) -> Self {
        Self { text: replace_control_characters(&format!("error: {message}")), error_count: 1, ..Self::default() }
    }

    /// Returns the first 40 diagnostics that have a source location.
    pub fn problems(&self) -> &[Problem] {
        &self.problems
    }

    /// Returns the number of errors.
    #[doc(alias = "error_count")]
    pub fn errors(&self) -> usize {
        self.error_count
    }

    /// Returns the number of warnings.
    #[doc(alias = "warning_count")]
    pub fn warnings(&self) -> usize {
        self.warning_count
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// Prints the text that `Display` prints, so that `?` in `main` or in a build script shows the annotated source.
impl fmt::Debug for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n{}", self.text)
    }
}

impl std::error::Error for Diagnostics {}

#[cfg(test)]
mod tests {
    use super::*;

    fn render_with_source(text: &str, build: impl Fn(Span) -> Vec<Diagnostic>) -> Diagnostics {
        let mut sources = Sources::default();
        let file = sources.add("a.gaf".as_ref(), text);
        Diagnostics::render(build(Span::new(file, text.len() - 1, text.len())), &sources)
    }

    #[test]
    fn errors_precede_warnings_and_duplicates_are_removed() {
        let diagnostics = render_with_source("a\nb", |span| {
            let error = Diagnostic::error(span, "second").help("help text");
            vec![Diagnostic::warning(span, "first"), error.clone(), error]
        });
        assert_eq!((diagnostics.errors(), diagnostics.warnings()), (1, 1));
        let message = "second\nhelp text".to_owned();
        assert_eq!(
            diagnostics.problems()[0],
            Problem { path: "a.gaf".into(), range: 2..3, line: 2, is_error: true, message }
        );
        assert!(diagnostics.to_string().starts_with("error: second\n --> a.gaf:2:1\n"), "{diagnostics}");
    }

    #[test]
    fn diagnostics_beyond_limit_are_counted_but_not_rendered() {
        let diagnostics =
            render_with_source("a", |span| (0..45).map(|index| Diagnostic::error(span, index.to_string())).collect());
        assert_eq!((diagnostics.errors(), diagnostics.problems().len()), (45, 40));
        assert!(diagnostics.to_string().ends_with("and 5 more"));
    }

    #[test]
    fn message_is_one_printable_line_of_bounded_length() {
        assert_eq!(Diagnostic::error(Span::default(), "a\x1b[2J\nb").message, "a\u{fffd}[2J b");
        assert_eq!(Diagnostic::error(Span::default(), "é".repeat(400)).message, "é".repeat(400));
        assert_eq!(Diagnostic::error(Span::default(), "é".repeat(401)).message, "é".repeat(400) + "…");
    }
}
