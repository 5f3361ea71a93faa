//! Loads the plugins of `--plugin`, and creates projects that have their units.

use std::path::PathBuf;
use std::sync::OnceLock;

use super::CliError;
use crate::{Library, Project};

/// The standard library with the plugins' units. It is static because plugins are never unloaded.
static PLUGIN_LIBRARY: OnceLock<Library> = OnceLock::new();

#[expect(unsafe_code, reason = "a plugin is foreign code")]
pub fn load_plugins(paths: &[PathBuf]) -> Result<(), CliError> {
    if paths.is_empty() {
        return Ok(());
    }
    let mut library = Library::standard();
    for path in paths {
        // SAFETY: the user who passes `--plugin` is responsible for the library's conformance to the plugin ABI.
        unsafe { library.load_plugin(path) }?;
    }
    PLUGIN_LIBRARY.get_or_init(|| library);
    Ok(())
}

pub fn create_project() -> Project {
    PLUGIN_LIBRARY.get().cloned().map_or_else(Project::new, Project::with_library)
}
