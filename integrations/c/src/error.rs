//! The errors that `hearken_error` reports.

use std::str::Utf8Error;

use hearken::acoustics::LevelError;
use hearken::library::PluginError;
use hearken::{EngineError, LibraryError, LoadError, LookupError, ScriptError, UnsupportedRate};

/// Why a function of the C API failed.
#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    #[error("`{parameter}` is NULL")]
    NullPointer { parameter: &'static str },
    #[error("`{parameter}` is not valid UTF-8: {source}")]
    InvalidUtf8 { parameter: &'static str, source: Utf8Error },
    #[error("there is no {kind} with the id {id}")]
    UnknownId { kind: &'static str, id: u64 },
    #[error("`clock` must be \"World\", \"Music\" or \"Menu\", got {name:?}")]
    UnknownClock { name: String },
    #[error("`output` must be a `HearkenOutput` constant, got {output}")]
    InvalidOutput { output: u32 },
    #[error("the `kind` of a value must be a `HearkenValueKind` constant, got {kind}")]
    InvalidValueKind { kind: u32 },
    #[error("the `seconds` of a hearing budget must be finite and 0 or more, got {seconds}")]
    InvalidBudget { seconds: f64 },
    #[error("the variable `{variable}` has no value")]
    NoValue { variable: String },
    #[error(
        "there is no renderer to take: the output must be HEARKEN_TO_HOST, and its renderer can be taken only once"
    )]
    NoRenderer,
    #[error("internal error: hearken panicked")]
    Panic,
    #[error(transparent)]
    Engine(#[from] EngineError),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Level(#[from] LevelError),
    #[error(transparent)]
    Load(#[from] LoadError),
    #[error(transparent)]
    Lookup(#[from] LookupError),
    #[error(transparent)]
    Plugin(#[from] PluginError),
    #[error(transparent)]
    SampleRate(#[from] UnsupportedRate),
    #[error(transparent)]
    Script(#[from] ScriptError),
    #[error(transparent)]
    SoundLibrary(#[from] LibraryError),
}
