//! Generates a typed API for scripts, so that a renamed event is a compile error in the game and not a run-time error.
//!
//! Add `hearken` to the game's `[build-dependencies]` with `default-features = false`, and write this `build.rs`:
//!
//! ```no_run
//! # mod hearken {
//! #     pub mod bindings { pub use hearken_bindings::build; }
//! #     pub use {hearken_project::Project, hearken_syntax::diagnostic::Diagnostics};
//! # }
//! fn main() -> Result<(), hearken::Diagnostics> {
//!     hearken::bindings::build(hearken::Project::new(), ["sounds/walker.gaf"])
//! }
//! ```
//!
//! Then include the generated code with `include!(concat!(env!("OUT_DIR"), "/sounds.rs"));`.

mod c;
mod error;
mod generator;
mod names;
mod rust;
#[cfg(test)]
mod tests;

use std::path::Path;

use hearken_project::Project;
use hearken_syntax::diagnostic::Diagnostics;

pub use crate::error::{BindingsError, NameCollision};
use crate::generator::generate_bindings;

/// Writes the Rust bindings of `scripts` to `sounds.rs` in `OUT_DIR`, and tells Cargo to rerun the build script when a
/// script or a file that it references changes.
pub fn build(project: Project, scripts: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<(), Diagnostics> {
    let output_directory = std::env::var_os("OUT_DIR")
        .ok_or_else(|| Diagnostics::plain("`OUT_DIR` is not set; call this from a build script"))?;
    let mut project = project.without_audio();
    let code = generate_bindings::<rust::RustBackend>(&mut project, scripts)?;
    for path in project.files() {
        println!("cargo::rerun-if-changed={}", path.display());
    }
    let output_path = Path::new(&output_directory).join("sounds.rs");
    std::fs::write(&output_path, code)
        .map_err(|error| Diagnostics::plain(format!("cannot write {}: {error}", output_path.display())))
}

/// Returns the bindings of `scripts` as Rust source code.
pub fn rust(project: Project, scripts: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<String, BindingsError> {
    generate_bindings::<rust::RustBackend>(&mut project.without_audio(), scripts)
}

/// Returns the bindings of `scripts` as a C header, which includes `hearken.h`.
pub fn c(project: Project, scripts: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<String, BindingsError> {
    generate_bindings::<c::CBackend>(&mut project.without_audio(), scripts)
}
