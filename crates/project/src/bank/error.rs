//! The reasons for rejecting a bank.

use std::io;
use std::sync::Arc;

use hearken_core::version::UnsupportedVersion;
use hearken_decode::AudioFileError;
use hearken_script::ir::verifier::VerifyError;
use hearken_syntax::diagnostic::Diagnostics;

use crate::SandboxError;

/// Why a bank could not be loaded.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BankError {
    /// The file was opened, but reading it failed.
    #[error(transparent)]
    Io(Arc<io::Error>),

    /// The file does not start with the magic number of a bank.
    #[error("the file is not a bank")]
    InvalidMagic,

    /// The file is truncated, or its checksum does not match its contents.
    #[error("the bank is corrupt or truncated")]
    Corrupt,

    /// The bank has a format version that this release cannot read.
    #[error(transparent)]
    UnsupportedVersion(#[from] UnsupportedVersion),

    /// The manifest cannot be deserialized, or exceeds the size limit.
    #[error("the bank's manifest is invalid or too large")]
    InvalidManifest,

    /// An audio file extends past the end of the bank.
    #[error("the bank lacks the data of audio file `{clip_name}`")]
    MissingAudio {
        /// The name of the audio file.
        clip_name: String,
    },

    /// An audio file in the bank could not be decoded.
    #[error(transparent)]
    Audio(Arc<AudioFileError>),

    /// A script refers to a patch that the bank does not contain.
    #[error("a script refers to patch index {patch_index}, but the bank has {patch_count} patches")]
    MissingPatch {
        /// The index that the script refers to.
        patch_index: usize,
        /// The number of patches in the bank.
        patch_count: usize,
    },

    /// The text of a patch has a syntax error.
    #[error("patch `{patch_name}` has a syntax error")]
    PatchSyntax {
        /// The file name of the patch.
        patch_name: String,
    },

    /// A patch does not compile, typically because it uses a unit that the game has not registered.
    #[error("a patch does not compile; does it need one of the game's units?\n{0}")]
    PatchCompilation(Box<Diagnostics>),

    /// A compiled script failed verification.
    #[error(transparent)]
    InvalidProgram(Arc<VerifyError>),

    /// A script uses a native function or type that is not in the project's library.
    #[error("`{object_name}` uses `{native_name}`, which this game has not registered")]
    UnregisteredNative {
        /// The name of the sound object.
        object_name: String,
        /// The name of the function or type.
        native_name: String,
    },

    /// The bank belongs to a mod, and exceeds the memory quota.
    #[error(transparent)]
    Sandbox(#[from] SandboxError),
}

impl From<io::Error> for BankError {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::UnexpectedEof { Self::Corrupt } else { Self::Io(Arc::new(error)) }
    }
}
