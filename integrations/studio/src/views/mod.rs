//! The views that the window shows.

mod object;
mod patch_graph;
mod scene;
mod scopes;
mod table;
mod text;

use std::path::PathBuf;

pub use object::ObjectView;
pub use patch_graph::PatchGraphView;
pub use scene::SceneView;
pub use scopes::Scopes;
pub use table::TableView;
pub use text::TextView;

/// The target of a link to a line of a file.
pub struct SourceLocation {
    pub path: PathBuf,
    /// The line number, counted from 1.
    pub line: u32,
}
