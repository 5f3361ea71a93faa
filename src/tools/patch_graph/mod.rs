//! Presents the text of a patch as a node graph, and applies edits of the graph to the text.

mod edits;
mod error;
mod extract;
mod node;
mod node_types;
mod text_edits;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hearken_project::Drafts;

use crate::{Diagnostics, Library, LoadError, Problem, Project};
pub use edits::PortDirection;
pub use error::PatchGraphError;
pub use node::{Inlet, InletSource, Node, NodeKind, Outlet, Socket};
pub use node_types::NodeType;

/// The text of a patch and its node graph. A rejected edit changes neither.
#[derive(Clone)]
pub struct PatchGraph {
    path: PathBuf,
    library: Library,
    /// The unsaved text of other files, and the text of this patch.
    unsaved_buffers: Drafts,
    node_types: Arc<BTreeMap<String, NodeType>>,
    nodes: Vec<Node>,
    /// The old and the new key of each node that the latest edit moved to its own statement, in order.
    renamed_keys: Vec<(String, String)>,
}

impl PatchGraph {
    /// Builds the graph of `text`, which must parse but need not compile.
    ///
    /// `unsaved_buffers` override the files of the patches that this patch uses.
    pub fn new(path: &Path, text: &str, library: &Library, unsaved_buffers: &Drafts) -> Result<Self, PatchGraphError> {
        let mut graph = Self {
            path: path.to_owned(),
            library: library.clone(),
            unsaved_buffers: unsaved_buffers.clone(),
            node_types: Arc::default(),
            nodes: Vec::new(),
            renamed_keys: Vec::new(),
        };
        graph.node_types = Arc::new(node_types::collect_node_types(path, graph.create_project()));
        graph.set_text(text.to_owned())?;
        Ok(graph)
    }

    fn create_project(&self) -> Project {
        let mut project = Project::with_library(self.library.clone()).without_audio();
        project.set_unsaved_buffers(&self.unsaved_buffers);
        project
    }

    fn set_text(&mut self, text: String) -> Result<(), PatchGraphError> {
        self.nodes = extract::extract_nodes(&self.path, &text, &self.node_types)?;
        self.unsaved_buffers.insert(self.path.clone(), text);
        Ok(())
    }

    /// Returns the current text.
    pub fn text(&self) -> &str {
        &self.unsaved_buffers[&self.path]
    }

    /// Returns all nodes.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// Returns the node whose [key](Node::key) is `key`.
    pub fn find_node(&self, key: &str) -> Option<&Node> {
        self.nodes.iter().find(|node| node.key == key)
    }

    /// Returns the units and patches that this patch can use, by name.
    pub fn node_types(&self) -> &BTreeMap<String, NodeType> {
        &self.node_types
    }

    /// Compiles the current text, and returns the warnings.
    pub fn compile(&self) -> Result<Diagnostics, LoadError> {
        self.create_project().load_sound(&self.path).map(|(_, warnings)| warnings)
    }

    /// Compiles the current text, and returns the errors and warnings that have a source location.
    pub fn find_problems(&self) -> Vec<Problem> {
        match self.compile() {
            Ok(diagnostics) | Err(LoadError::Source(diagnostics)) => diagnostics.problems().to_vec(),
            Err(_) => Vec::new(),
        }
    }

    /// Maps a node's key from before the latest edit to its current key.
    ///
    /// A nested node is moved to its own statement, which changes its key and those of the nodes inside it, when it
    /// gains a second consumer or loses its only one.
    pub fn remap_key(&self, key: &str) -> String {
        let mut key = key.to_owned();
        for (old_key, new_key) in &self.renamed_keys {
            if let Some(suffix) = key.strip_prefix(old_key)
                && (suffix.is_empty() || suffix.starts_with('/'))
            {
                key = format!("{new_key}{suffix}");
            }
        }
        key
    }
}
