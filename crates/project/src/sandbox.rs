//! Confines a mod to its directory and to a memory quota.

use std::path::{Component, Path, PathBuf};

use hearken_syntax::lexer::iter_tokens;

use crate::error::sanitize;

/// The quota for the source text, tables, decoded audio and variables of one mod file and the files that it references.
const QUOTA_BYTES: usize = 512 << 20;
/// The memory that is charged for each token. The densest syntax tree, of `a+a+…`, takes 80 bytes for each,
/// and the bytecode is charged only after it has been generated.
const SYNTAX_TREE_BYTES_PER_TOKEN: usize = 100;
/// The number of copies of a file's text: as read, in the source map, in the parser, and as names in the tree.
const SOURCE_TEXT_COPY_COUNT: usize = 4;

/// The sandbox limit that a mod exceeded.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SandboxError {
    /// A path leads outside the mod's directory, or to a pipe or device.
    #[error("{} is not a file in the mod's directory", sanitize(path.display()))]
    AccessDenied {
        /// The rejected path, with symbolic links unresolved.
        path: PathBuf,
    },

    /// A mod file and the files that it references need too much memory.
    #[error("a mod's file and the files that it references may use at most {} MB of memory", quota_bytes >> 20)]
    QuotaExceeded {
        /// The memory quota.
        quota_bytes: usize,
    },
}

/// The restrictions on the file that is being loaded.
#[derive(Clone, Default)]
pub(crate) enum Sandbox {
    #[default]
    Unrestricted,
    #[cfg_attr(not(feature = "runtime"), expect(dead_code, reason = "only a running game loads mods"))]
    Confined {
        /// The canonical path of the mod's directory.
        root: PathBuf,
        used_bytes: usize,
    },
}

impl Sandbox {
    /// Creates a sandbox that is confined to `directory`, which must exist.
    #[cfg(feature = "runtime")]
    pub fn new(directory: &Path) -> std::io::Result<Self> {
        Ok(Self::Confined { root: directory.canonicalize()?, used_bytes: 0 })
    }

    /// Rejects a path outside the root. The error does not reveal whether a file exists at `path`.
    pub fn check_path(&self, path: &Path) -> Result<(), SandboxError> {
        match self {
            Self::Confined { root, .. } if !is_accessible(path, root) => {
                Err(SandboxError::AccessDenied { path: path.to_owned() })
            }
            _ => Ok(()),
        }
    }

    /// Fails if the quota has been exceeded.
    pub fn check_quota(&self) -> Result<(), SandboxError> {
        match self {
            Self::Confined { used_bytes, .. } if *used_bytes > QUOTA_BYTES => {
                Err(SandboxError::QuotaExceeded { quota_bytes: QUOTA_BYTES })
            }
            _ => Ok(()),
        }
    }

    /// Counts `byte_count` against the quota. After one failure, every later call fails.
    pub fn consume_quota(&mut self, byte_count: usize) -> Result<(), SandboxError> {
        if let Self::Confined { used_bytes, .. } = self {
            *used_bytes = used_bytes.saturating_add(byte_count);
        }
        self.check_quota()
    }

    /// Counts the estimated size of the syntax tree of `text` against the quota.
    pub fn consume_quota_for_source(&mut self, text: &str) -> Result<(), SandboxError> {
        if matches!(self, Self::Unrestricted) {
            return Ok(());
        }
        self.consume_quota(
            SOURCE_TEXT_COPY_COUNT * text.len() + SYNTAX_TREE_BYTES_PER_TOKEN * iter_tokens(text).count(),
        )
    }
}

/// Returns whether `path`, which need not exist, is under the canonical directory `root`.
///
/// Only an existing path can be canonicalized, so `path` is split into its longest existing prefix and a suffix. The
/// prefix must resolve to a location under `root`, and the suffix must not contain `..`.
fn is_accessible(path: &Path, root: &Path) -> bool {
    let Ok(absolute_path) = std::path::absolute(path) else { return false };
    for prefix in absolute_path.ancestors() {
        let Ok(canonical_prefix) = prefix.canonicalize() else { continue };
        let mut suffix = absolute_path.components().skip(prefix.components().count());
        // Reading a pipe or a device might never finish.
        let is_regular = canonical_prefix.is_file() || canonical_prefix.is_dir();
        return is_regular
            && canonical_prefix.starts_with(root)
            && suffix.all(|component| matches!(component, Component::Normal(_)));
    }
    false
}

#[cfg(all(test, feature = "runtime"))]
mod tests {
    use super::*;
    use crate::test_support::TempDirectory;
    use crate::{LoadError, Project};

    #[test]
    fn paths_outside_root_are_denied_whether_or_not_they_exist() {
        let directory = TempDirectory::new();
        for name in ["mod/sounds/a.gaf", "mod2/a.gaf", "a.gaf"] {
            directory.write(name, "");
        }
        let sandbox = Sandbox::new(&directory.join("mod")).unwrap();
        for name in ["mod/sounds/a.gaf", "mod/sounds/../sounds/a.gaf", "mod/missing/a.gaf"] {
            assert_eq!(sandbox.check_path(&directory.join(name)), Ok(()), "{name}");
        }
        for name in ["a.gaf", "mod2/a.gaf", "mod/../a.gaf", "mod/../missing.gaf", "mod/missing/../../a.gaf"] {
            let path = directory.join(name);
            assert_eq!(sandbox.check_path(&path), Err(SandboxError::AccessDenied { path }));
        }
    }

    #[test]
    #[cfg(unix)]
    fn symbolic_link_out_of_root_is_denied() {
        let directory = TempDirectory::new();
        directory.write("mod/b.gaf", "");
        std::os::unix::fs::symlink(directory.write("a.gaf", "soundobject {}"), directory.join("mod/a.gaf")).unwrap();
        let error = Project::new().open_mod(directory.join("mod"), "a.gaf").unwrap_err();
        assert!(matches!(error, LoadError::Sandbox(SandboxError::AccessDenied { .. })));
    }

    #[test]
    fn sandbox_applies_to_reloads_of_mod_and_not_to_other_files() {
        let directory = TempDirectory::new();
        directory.write("common.gaf", "const integer X = 1;");
        let text = r#"import "../common"; soundobject {}"#;
        let mod_path = directory.write("mod/a.gaf", text);
        let mut project = Project::new();
        project.open_mod(directory.join("mod"), "a.gaf").unwrap_err();
        project.open(directory.write("mod/trusted.gaf", text)).unwrap();
        assert!(project.open(mod_path).unwrap_err().to_string().contains("mod's directory"));
    }

    #[test]
    fn exceeded_quota_stays_exceeded() {
        let mut sandbox = Sandbox::Confined { root: PathBuf::new(), used_bytes: 0 };
        assert_eq!(sandbox.consume_quota(512 << 20), Ok(()));
        assert!(sandbox.consume_quota(1).is_err());
        assert!(sandbox.check_quota().is_err());
        assert_eq!(Sandbox::Unrestricted.consume_quota(usize::MAX), Ok(()));
    }
}
