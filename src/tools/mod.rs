//! What an editor is built from. Text is the only source of truth: every edit here gives a file a new text.
//!
//! A [`Document`] holds a file's text, and a [`Network`] or a [`Grid`] shows that as a patch or a table. A [`LiveSession`]
//! plays it, saved or not. [`Engine::inspect`](crate::Engine::inspect) looks into the objects that are playing.

mod document;
mod grid;
mod highlights;
mod live_session;
mod network;

pub use document::Document;
pub use grid::Grid;
pub use highlights::{Highlight, highlights};
pub use live_session::{Door, LiveSession, SessionError};
pub use network::{Blueprint, Feed, Inlet, Network, Node, NodeKind, Outlet, Socket};

pub use crate::scene::{Entity, EntityId, Grade, RunError, SceneError};
pub use hearken_project::Drafts;
pub use hearken_project::loader::identity;
