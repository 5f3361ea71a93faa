//! The error type of all subcommands.

use std::io;
use std::path::PathBuf;

use hearken_acoustics::LevelError;
use hearken_bindings::BindingsError;
use hearken_decode::AudioFileError;
use hearken_project::midi_file::MidiFileError;
use hearken_script::library::PluginError;

use super::lsp::LspError;
use crate::atomic_file::WriteError;
use crate::scene::{CueError, RunError, SceneError};
use crate::{DeviceError, EngineError, LibraryError, LoadError, ReplayError, UpdateError};

/// Why a subcommand failed.
#[derive(Debug, thiserror::Error)]
pub enum CliError {
    #[error(transparent)]
    Audio(#[from] AudioFileError),
    #[error(transparent)]
    Bindings(#[from] BindingsError),
    #[error(transparent)]
    Engine(#[from] EngineError),
    #[error(transparent)]
    Level(#[from] LevelError),
    #[error(transparent)]
    Library(#[from] LibraryError),
    #[error(transparent)]
    Load(#[from] LoadError),
    #[error(transparent)]
    Lsp(#[from] LspError),
    #[error(transparent)]
    Midi(#[from] MidiFileError),
    #[error(transparent)]
    Plugin(#[from] PluginError),
    #[error(transparent)]
    Reload(#[from] UpdateError),
    #[error(transparent)]
    Replay(#[from] Box<ReplayError>),
    #[error(transparent)]
    Run(#[from] RunError),
    #[error(transparent)]
    Scene(#[from] SceneError),
    #[error(transparent)]
    Write(#[from] WriteError),

    #[error("{option} {text}: {source}")]
    Cue { option: &'static str, text: String, source: Box<CueError> },
    #[error("cannot play on that audio device: {reason}; `hearken devices` lists them")]
    DeviceUnavailable { reason: DeviceError },
    #[error("cannot start playback: {0}")]
    Playback(io::Error),
    #[error("cannot watch files for changes: {0}")]
    Watch(io::Error),
    #[error("interrupted; no file was changed")]
    Interrupted,
    #[error("a streamed audio file can no longer be read; no file was changed")]
    StreamStarved,

    #[error("cannot write to stdout: {0}")]
    Stdout(io::Error),
    #[error("cannot write the log to stdout: {0}")]
    LogToStdout(io::Error),
    #[error("cannot create {}: {source}", path.display())]
    CreateDirectory { path: PathBuf, source: io::Error },
    #[error("cannot write {}: the name of {file_type} must end in .{extension}", path.display())]
    WrongExtension { path: PathBuf, file_type: &'static str, extension: &'static str },
    #[error("cannot write {}: the files have too few notes", path.display())]
    TooFewNotes { path: PathBuf },
    #[error("cannot create a project in {}: {file_name} already exists", directory.display())]
    ProjectFileExists { directory: PathBuf, file_name: &'static str },

    #[error("{} is a scene; `hearken check` validates one", path.display())]
    InspectScene { path: PathBuf },
    #[error("{} has too many units to draw", path.display())]
    PatchTooLarge { path: PathBuf },
    #[error("at most {max_seconds} s can be rendered for a plot")]
    PlotTooLong { max_seconds: f64 },
    /// `suggestion` is empty, or a did-you-mean suffix.
    #[error("there is no listener `{name}`{suggestion}")]
    UnknownListener { name: String, suggestion: String },
    #[error("nothing with a position makes a sound in {}", scene_path.display())]
    NoEmission { scene_path: PathBuf },
    #[error("nothing named `{name}` makes a sound in {}", scene_path.display())]
    NoEmissionFrom { name: String, scene_path: PathBuf },
}

impl CliError {
    /// Returns the text for stderr. Rendered diagnostics have their own `error: ` prefixes.
    pub fn format_report(&self) -> String {
        match self {
            Self::Scene(SceneError::Source(diagnostics))
            | Self::Load(LoadError::Source(diagnostics))
            | Self::Bindings(BindingsError::Load(LoadError::Source(diagnostics)))
            | Self::Reload(UpdateError::Load(LoadError::Source(diagnostics)))
            | Self::Run(RunError::Load(LoadError::Source(diagnostics))) => diagnostics.to_string(),
            other => format!("error: {other}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Project;

    #[test]
    fn report_has_one_error_prefix() {
        let source_error = Project::new().embed("a.gaf", "soundobject {").compile("a.gaf").unwrap_err();
        let read_error = Project::new().compile("missing/a.gaf").unwrap_err();
        for error in [source_error, read_error] {
            for error in [CliError::Scene(error.clone().into()), CliError::Reload(error.clone().into()), error.into()] {
                let report = error.format_report();
                assert!(report.starts_with("error: ") && !report.starts_with("error: error"), "{report}");
            }
        }
    }
}
