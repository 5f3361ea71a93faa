//! The errors of the bindings generator.

use std::fmt;
use std::path::PathBuf;

use hearken_project::LoadError;
use hearken_syntax::diagnostic::Diagnostics;

/// Why bindings could not be generated.
///
/// `Debug` prints the message or the marked source, so `?` in `main` gives readable output.
#[derive(Clone, thiserror::Error)]
#[non_exhaustive]
pub enum BindingsError {
    /// A script could not be read or compiled.
    #[error(transparent)]
    Load(#[from] LoadError),

    /// Two declarations map to one identifier.
    #[error("{}{collision}", path.as_ref().map_or_default(|path| format!("{}: ", path.display())))]
    NameCollision {
        /// The script with the second declaration. It is `None` for buses and snapshots, which all scripts share.
        path: Option<PathBuf>,
        /// The declarations and the identifier.
        collision: NameCollision,
    },
}

/// Two declarations whose names map to one identifier in the generated code.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "{first_declaration} and {second_declaration} would both be `{identifier}` in the bindings; rename one of them"
)]
#[non_exhaustive]
pub struct NameCollision {
    /// The identifier in the generated code.
    pub identifier: String,
    /// A description of the first declaration, such as ``the event `SetSize` ``.
    pub first_declaration: String,
    /// A description of the second declaration.
    pub second_declaration: String,
}

impl fmt::Debug for BindingsError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Load(error) => fmt::Debug::fmt(error, formatter),
            other => fmt::Display::fmt(other, formatter),
        }
    }
}

/// For build scripts and compiler drivers, which report every failure in the format of a diagnostic.
impl From<BindingsError> for Diagnostics {
    fn from(error: BindingsError) -> Self {
        match error {
            BindingsError::Load(error) => error.into(),
            other => Self::plain(other),
        }
    }
}
