//! The error type of every operation that loads files.

use std::fmt;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hearken_core::clip::AUDIO_EXTENSIONS;
#[cfg(feature = "runtime")]
use hearken_decode::AudioFileError;
use hearken_syntax::diagnostic::Diagnostics;

#[cfg(feature = "runtime")]
use crate::bank::BankError;
use crate::compiled::LookupError;
use crate::sandbox::SandboxError;

/// Why a script, patch, audio file or bank could not be loaded, or a bank could not be written.
///
/// If a script references a file that cannot be loaded, the error is a [`Source`](Self::Source) error that marks the
/// reference. The other variants describe the file that was passed to the failed call.
///
/// `Debug` prints the message or the marked source, so `?` in `main` gives readable output.
#[derive(Clone, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    /// The source text of a script or patch has errors.
    #[error(transparent)]
    Source(#[from] Diagnostics),

    /// A file or directory could not be read.
    #[error("cannot read {}: {source}", sanitize(path.display()))]
    Read {
        /// The file or directory.
        path: PathBuf,
        /// The I/O error.
        source: Arc<io::Error>,
    },

    /// A name matches no registered unit, patch file or built-in patch.
    #[error("there is no patch {}", sanitize(path.display()))]
    PatchNotFound {
        /// The path at which the patch file was expected.
        path: PathBuf,
    },

    /// A file's extension is not that of a patch or an audio file.
    #[error(
        "{} is neither a patch (.gpo) nor an audio file (.{})",
        sanitize(path.display()),
        AUDIO_EXTENSIONS.join(", .")
    )]
    UnsupportedFileType {
        /// The file.
        path: PathBuf,
    },

    /// A patch cannot be auditioned, because it is valid only as a unit inside another patch.
    #[error("{} can only be a unit inside another patch: {reason}", sanitize(path.display()))]
    UnplayablePatch {
        /// The patch file.
        path: PathBuf,
        /// The rule for sources and filters that the patch's ports break.
        reason: &'static str,
    },

    /// A mod exceeded the limits of its sandbox.
    #[error(transparent)]
    Sandbox(#[from] SandboxError),

    /// A compiled file does not contain the requested sound object or member.
    #[error(transparent)]
    Lookup(#[from] LookupError),

    /// The engine rejected the buses or snapshots of a file. The source is an `EngineError`.
    #[cfg(feature = "runtime")]
    #[error("{}", sanitize(.0))]
    Mix(#[source] Arc<dyn std::error::Error + Send + Sync>),

    /// An audio file could not be decoded.
    #[cfg(feature = "runtime")]
    #[error("{}", sanitize(.0))]
    Audio(#[source] Arc<AudioFileError>),

    /// A bank is invalid, or is incompatible with this game.
    #[cfg(feature = "runtime")]
    #[error("cannot load {}: {}", sanitize(path.display()), sanitize(source))]
    Bank {
        /// The bank's path, or its name if it was loaded from memory.
        path: PathBuf,
        /// The cause.
        source: BankError,
    },

    /// Two files that were to be packed into one bank declare sound objects with the same name.
    #[cfg(feature = "runtime")]
    #[error(
        "{} and {} both have a sound object `{}`",
        sanitize(first_path.display()),
        sanitize(second_path.display()),
        sanitize(object_name)
    )]
    DuplicateObject {
        /// The name of both sound objects.
        object_name: String,
        /// The file with the first declaration.
        first_path: PathBuf,
        /// The file with the second declaration.
        second_path: PathBuf,
    },

    /// A bank could not be written.
    #[cfg(feature = "runtime")]
    #[error("cannot write the bank: {}", sanitize(.0))]
    BankWrite(#[source] Arc<io::Error>),

    /// The thread for a background load could not be started.
    #[cfg(feature = "runtime")]
    #[error("cannot spawn the thread that loads the bank: {0}")]
    ThreadSpawn(#[source] Arc<io::Error>),

    /// The operating system cannot report changes in a directory, so saving a file there triggers no hot reload.
    #[cfg(feature = "runtime")]
    #[error("cannot watch {} for changes: {}", sanitize(path.display()), sanitize(source))]
    Watch {
        /// The directory.
        path: PathBuf,
        /// The operating system's error.
        source: Arc<io::Error>,
    },
}

impl LoadError {
    /// Returns the compiler's diagnostics if this is a [`Source`](Self::Source) error.
    pub fn diagnostics(&self) -> Option<&Diagnostics> {
        match self {
            Self::Source(diagnostics) => Some(diagnostics),
            _ => None,
        }
    }

    pub(crate) fn from_read_error(path: &Path, source: io::Error) -> Self {
        Self::Read { path: path.to_owned(), source: Arc::new(source) }
    }
}

impl fmt::Debug for LoadError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Source(diagnostics) => fmt::Debug::fmt(diagnostics, formatter),
            other => fmt::Display::fmt(other, formatter),
        }
    }
}

/// For compiler drivers, which report every failure in the format of a diagnostic.
impl From<LoadError> for Diagnostics {
    fn from(error: LoadError) -> Self {
        match error {
            LoadError::Source(diagnostics) => diagnostics,
            other => Self::plain(other),
        }
    }
}

/// Replaces control characters other than line feeds with U+FFFD. Messages quote names from untrusted files, and an
/// escape sequence in such a name must not reach a terminal.
pub(crate) fn sanitize(text: impl fmt::Display) -> String {
    text.to_string().replace(|character: char| character.is_control() && character != '\n', "\u{fffd}")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Project;

    #[test]
    fn load_error_is_cloneable_and_thread_safe() {
        fn box_error(error: impl std::error::Error + Clone + Send + Sync + 'static) -> Box<dyn std::error::Error> {
            Box::new(error)
        }
        let error = LoadError::PatchNotFound { path: "Hum.gpo".into() };
        assert_eq!(box_error(error).to_string(), "there is no patch Hum.gpo");
    }

    #[test]
    fn missing_file_is_read_error_without_diagnostics() {
        let error = Project::new().compile("missing/a.gaf").unwrap_err();
        assert!(matches!(&error, LoadError::Read { source, .. } if source.kind() == io::ErrorKind::NotFound));
        assert!(error.diagnostics().is_none());
        assert!(error.to_string().starts_with("cannot read missing/a.gaf: "));
        assert_eq!(format!("{error:?}"), error.to_string());
        assert_eq!(Diagnostics::from(error.clone()).to_string(), format!("error: {error}"));
    }

    #[test]
    fn source_error_formats_as_its_diagnostics() {
        let text = "soundobject { event Init() { Prnit(1); } }";
        let error = Project::new().embed("a.gaf", text).compile("a.gaf").unwrap_err();
        let diagnostics = error.diagnostics().unwrap();
        assert_eq!(error.to_string(), diagnostics.to_string());
        assert_eq!(format!("{error:?}"), format!("{diagnostics:?}"));
        assert!(format!("{error:?}").contains(text));
        assert_eq!(Diagnostics::from(error.clone()).problems(), diagnostics.problems());
    }

    #[test]
    fn message_replaces_control_characters_in_paths() {
        let error = LoadError::PatchNotFound { path: "\u{1b}[2J.gpo".into() };
        assert_eq!(error.to_string(), "there is no patch \u{fffd}[2J.gpo");
    }
}
