//! The user's actions in the node editor, which are collected during a frame and applied after it has been drawn.

use eframe::egui::{Id, Pos2, Vec2};
use hearken::tools::{PortDirection, Socket};

/// One end of a wire.
#[derive(Clone, PartialEq)]
pub enum Endpoint {
    Inlet(Socket),
    Outlet(Socket),
}

/// Positions and offsets are in canvas coordinates.
pub enum Action {
    SelectNode {
        key: String,
    },
    MoveNode {
        key: String,
        offset: Vec2,
    },
    /// Starts to drag a new wire.
    StartWire(Endpoint),
    Edit(GraphEdit),
}

/// An action that changes the patch's text.
pub enum GraphEdit {
    /// Consecutive edits with the same `widget_id` form one undo step.
    SetValue {
        inlet: Socket,
        text: String,
        widget_id: Id,
    },
    Connect {
        outlet: Socket,
        inlet: Socket,
    },
    Disconnect {
        inlet: Socket,
    },
    RemoveNode {
        key: String,
    },
    AddNode {
        type_name: String,
        position: Pos2,
    },
    AddPort {
        direction: PortDirection,
        type_name: &'static str,
        name: String,
        position: Pos2,
    },
}
