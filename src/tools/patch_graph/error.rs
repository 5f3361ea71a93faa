//! The error type of building and editing a patch graph.

use std::path::PathBuf;

use super::Socket;
use crate::Diagnostics;

/// Why a [`PatchGraph`](super::PatchGraph) could not be built, or an edit was rejected.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PatchGraphError {
    /// The text has syntax errors.
    #[error(transparent)]
    Syntax(Diagnostics),
    /// The text declares no patch.
    #[error("{} has no `patch`", path.display())]
    MissingPatch {
        /// The file.
        path: PathBuf,
    },
    /// No node has the key.
    #[error("there is no node `{key}`")]
    NodeNotFound {
        /// The requested key.
        key: String,
    },
    /// The socket's index is not that of an inlet of its node.
    #[error("node `{}` has no inlet at index {}", .0.node_key, .0.index)]
    InletNotFound(Socket),
    /// The socket's index is not that of an outlet of its node.
    #[error("node `{}` has no outlet at index {}", .0.node_key, .0.index)]
    OutletNotFound(Socket),
    /// No unit, patch or operator has the name.
    #[error("unknown unit or patch `{name}`")]
    NodeTypeNotFound {
        /// The requested name.
        name: String,
    },
    /// The text of a value is not a single expression.
    #[error("`{text}` is not a valid expression")]
    InvalidExpression {
        /// The rejected text.
        text: String,
    },
    /// The edit would introduce a compile error.
    #[error("{message}")]
    Compile {
        /// The compiler's message. It has no span, since the edited text is discarded.
        message: String,
    },
}
