//! The units of measurement that follow `::`, as in `250::ms`.

use hearken_core::text::suggestions::format_suggestion;
use hearken_syntax::ast::Name;
use hearken_syntax::diagnostic::Diagnostic;

#[derive(Clone, Copy, PartialEq)]
pub enum UnitSuffix {
    /// A unit of time, of which one second has `per_second`.
    Time {
        per_second: f64,
    },
    Samples,
    Beats,
    Bars,
    Decibels,
}

const SUFFIXES: [(&str, UnitSuffix); 6] = [
    ("samples", UnitSuffix::Samples),
    ("ms", UnitSuffix::Time { per_second: 1000.0 }),
    ("s", UnitSuffix::Time { per_second: 1.0 }),
    ("beat", UnitSuffix::Beats),
    ("bar", UnitSuffix::Bars),
    ("dB", UnitSuffix::Decibels),
];

impl UnitSuffix {
    pub fn from_name(name: &Name) -> Result<Self, Diagnostic> {
        SUFFIXES.iter().find(|(text, _)| *text == name.text).map(|(_, suffix)| *suffix).ok_or_else(|| {
            Diagnostic::error(name.span, format!("unknown unit suffix `{}`", name.text))
                .maybe_help(format_suggestion(&name.text, SUFFIXES.map(|(text, _)| text)))
        })
    }
}
