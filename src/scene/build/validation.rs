//! Checks names and numbers, and renders errors that mark a span of the scene file.

use std::collections::HashSet;
use std::fmt::Display;
use std::ops::{Range, RangeInclusive};

use hearken_core::text::suggestions::format_suggestion;
use hearken_syntax::diagnostic::Diagnostic;
use hearken_syntax::source::{Sources, Span};
use toml::Spanned;

use super::{BuildResult, SceneBuilder};
use crate::Diagnostics;
use crate::scene::SceneError;
use crate::scene::schema::{Finite, Name};

impl SceneBuilder<'_> {
    fn create_error_with_help(&self, span: Range<usize>, message: impl Display, help: Option<String>) -> SceneError {
        let mut sources = Sources::default();
        let span = Span::new(sources.add(self.path, self.text), span.start, span.end);
        let diagnostic = Diagnostic::error(span, message.to_string()).maybe_help(help);
        SceneError::Source(Diagnostics::render(vec![diagnostic], &sources))
    }

    pub fn create_error(&self, span: Range<usize>, message: impl Display) -> SceneError {
        self.create_error_with_help(span, message, None)
    }

    /// Replaces serde's list of all valid names with a suggestion of the closest one.
    pub fn convert_toml_error(&self, error: &toml::de::Error) -> SceneError {
        let message = error.message();
        let span = error.span().unwrap_or(0..0);
        let kind = if message.starts_with("unknown field") {
            "key"
        } else if message.starts_with("unknown variant") {
            "choice"
        } else {
            return self.create_error(span, message);
        };
        // The message has the unknown name and then the valid names, each between backticks.
        let mut names = message.split('`').skip(1).step_by(2);
        match names.next() {
            Some(name) => {
                let help = format_suggestion(name, names);
                self.create_error_with_help(span, format!("there is no {kind} `{name}` here"), help)
            }
            None => self.create_error(span, message),
        }
    }

    /// Returns the value of the first of `candidates` that is named `name`. `kind` is the noun for the error message.
    pub fn find_by_name<'n, T>(
        &self,
        kind: &str,
        name: &Name,
        candidates: impl Iterator<Item = (&'n str, T)> + Clone,
    ) -> BuildResult<T> {
        if let Some((_, value)) = candidates.clone().find(|(candidate, _)| candidate == name.get_ref()) {
            return Ok(value);
        }
        let help = format_suggestion(name.get_ref(), candidates.map(|(candidate, _)| candidate));
        Err(self.create_error_with_help(name.span(), format!("there is no {kind} `{name}`"), help))
    }

    pub fn check_unique<'n>(&self, kind: &str, mut names: impl Iterator<Item = &'n Name>) -> BuildResult {
        let mut seen = HashSet::new();
        match names.find(|name| !seen.insert(name.get_ref())) {
            Some(name) => Err(self.create_error(name.span(), format!("another {kind} is named `{name}` already"))),
            None => Ok(()),
        }
    }

    /// Returns `value` if `range` contains it.
    pub fn check_range(&self, value: &Spanned<Finite>, range: RangeInclusive<f64>) -> BuildResult<f64> {
        let Finite(number) = *value.get_ref();
        if !range.contains(&number) {
            let message = format!("the value must be from {} to {}, got {number}", range.start(), range.end());
            return Err(self.create_error(value.span(), message));
        }
        Ok(number)
    }

    /// Returns `value` if `range` contains it, or `default` if the key is absent.
    pub fn check_optional(
        &self,
        value: &Option<Spanned<Finite>>,
        range: RangeInclusive<f64>,
        default: f64,
    ) -> BuildResult<f64> {
        value.as_ref().map_or(Ok(default), |value| self.check_range(value, range))
    }
}
