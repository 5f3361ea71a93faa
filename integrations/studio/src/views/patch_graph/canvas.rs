//! The state of one patch in the node editor, and the drawing and dragging of its wires.

use std::path::{Path, PathBuf};

use eframe::egui::emath::TSTransform;
use eframe::egui::epaint::CubicBezierShape;
use eframe::egui::{Color32, Pos2, Rect, Response, Stroke, Ui, vec2};
use hearken::Problem;
use hearken::tools::{Node, PatchGraph, PatchGraphError, Socket};

use super::action::{Action, Endpoint, GraphEdit};
use super::camera::Camera;
use super::layout::{self, NodePositions};
use super::node::NodeWidget;
use crate::theme;

/// The maximum distance, in canvas units, at which a dragged wire snaps to a socket.
const SNAP_DISTANCE: f32 = 16.0;
const EMPTY_GRAPH_BOUNDS: Rect = Rect::from_min_max(Pos2::ZERO, Pos2::new(400.0, 300.0));

pub struct Canvas {
    path: PathBuf,
    pub graph: PatchGraph,
    /// The errors and warnings in the patch's own file.
    problems: Vec<Problem>,
    /// Has an entry for every node of `graph`, and keeps those of former nodes so that undo restores their positions.
    pub positions: NodePositions,
    pub camera: Camera,
    /// The transform from the canvas to the screen in the latest frame.
    pub to_screen: TSTransform,
    pub selected_key: Option<String>,
    /// The fixed end of the wire that is being dragged.
    pub dragged_wire_start: Option<Endpoint>,
    /// Why the latest edit was rejected.
    pub edit_error: Option<PatchGraphError>,
}

impl Canvas {
    pub fn new(path: &Path, graph: PatchGraph, positions: NodePositions, camera: Camera) -> Self {
        let mut canvas = Self {
            path: path.to_owned(),
            graph,
            problems: Vec::new(),
            positions,
            camera,
            to_screen: TSTransform::IDENTITY,
            selected_key: None,
            dragged_wire_start: None,
            edit_error: None,
        };
        canvas.update_derived_state();
        canvas
    }

    /// Compiles the patch, and positions any new nodes.
    fn update_derived_state(&mut self) {
        self.problems = self.graph.find_problems();
        self.problems.retain(|problem| problem.path == self.path);
        layout::add_missing_positions(&mut self.positions, self.graph.nodes());
    }

    /// Applies `edit` to the graph. A new node becomes the selection.
    pub fn apply_edit(&mut self, edit: GraphEdit) -> Result<(), PatchGraphError> {
        let mut new_node = None;
        match edit {
            GraphEdit::SetValue { inlet, text, .. } => self.graph.set_value(&inlet, &text)?,
            GraphEdit::Connect { outlet, inlet } => self.graph.connect(&outlet, &inlet)?,
            GraphEdit::Disconnect { inlet } => self.graph.disconnect(&inlet)?,
            GraphEdit::RemoveNode { key } => self.graph.remove_node(&key)?,
            GraphEdit::AddNode { type_name, position } => new_node = Some((self.graph.add_node(&type_name)?, position)),
            GraphEdit::AddPort { direction, type_name, name, position } => {
                new_node = Some((self.graph.add_port(direction, type_name, &name)?, position));
            }
        }

        // A node whose key has changed keeps its position.
        for (old_key, position) in self.positions.clone() {
            let new_key = self.graph.remap_key(&old_key);
            if new_key != old_key {
                self.positions.insert(new_key, position);
            }
        }
        self.selected_key = None;
        if let Some((key, position)) = new_node {
            self.positions.insert(key.clone(), position);
            self.selected_key = Some(key);
        }
        self.update_derived_state();
        Ok(())
    }

    pub fn update_camera(&mut self, ui: &Ui, background: &Response) {
        let compute_bounds = || {
            let node_rects =
                self.graph.nodes().iter().map(|node| layout::get_node_rect(node, self.positions[&node.key]));
            node_rects.reduce(Rect::union).unwrap_or(EMPTY_GRAPH_BOUNDS)
        };
        self.to_screen = self.camera.update(ui, background, compute_bounds);
    }

    /// Draws the wires and the nodes, and appends the user's actions to `actions`.
    pub fn show(&mut self, ui: &mut Ui, actions: &mut Vec<Action>) {
        self.paint_connections(ui);
        let problem_nodes: Vec<_> = self.problems.iter().map(|problem| self.find_problem_node(problem)).collect();
        for node in self.graph.nodes() {
            let problem_index = problem_nodes.iter().position(|owner| owner.is_some_and(|owner| owner.key == node.key));
            let widget = NodeWidget {
                node,
                position: self.positions[&node.key],
                to_screen: self.to_screen,
                documentation: self
                    .graph
                    .node_types()
                    .get(&node.title)
                    .map_or("", |node_type| &node_type.documentation),
                is_selected: self.selected_key.as_ref() == Some(&node.key),
                problem: problem_index.map(|index| &self.problems[index]),
            };
            widget.show(ui, actions);
        }
        if let Some(edit) = self.update_dragged_wire(ui) {
            actions.push(Action::Edit(edit));
        }
    }

    /// Returns the innermost node that contains the span of `problem`, or else the node whose name the span marks.
    fn find_problem_node(&self, problem: &Problem) -> Option<&Node> {
        let span = &problem.range;
        let nodes = self.graph.nodes().iter();
        let enclosing_nodes = nodes.filter(|node| node.range.start <= span.start && span.end <= node.range.end);
        let innermost_node = enclosing_nodes.min_by_key(|node| node.range.len());
        innermost_node.or_else(|| self.graph.find_node(self.graph.text().get(span.clone())?))
    }

    /// Paints a wire for each connection, and highlights those of the selected node.
    fn paint_connections(&self, ui: &Ui) {
        for node in self.graph.nodes() {
            for (index, inlet) in node.inlets.iter().enumerate() {
                let Some(outlet) = inlet.connection() else { continue };
                let Some((start, type_name)) = self.locate_endpoint(&Endpoint::Outlet(outlet.clone())) else {
                    continue;
                };
                let end = layout::get_inlet_position(node, self.positions[&node.key], index);
                let opacity = match &self.selected_key {
                    None => 0.75,
                    Some(key) if *key == node.key || *key == outlet.node_key => 1.0,
                    Some(_) => 0.35,
                };
                self.paint_wire(ui, start, end, type_name, opacity);
            }
        }
    }

    /// Paints a curve that leaves the outlet at `start` and enters the inlet at `end` horizontally.
    fn paint_wire(&self, ui: &Ui, start: Pos2, end: Pos2, type_name: &str, opacity: f32) {
        let tangent = vec2(((end.x - start.x).abs() / 2.0).clamp(24.0, 140.0), 0.0);
        let control_points = [start, start + tangent, end - tangent, end].map(|point| self.to_screen * point);
        let width = if type_name == "audio" { 2.6 } else { 1.6 };
        let stroke =
            Stroke::new(self.to_screen.scaling * width, theme::get_port_color(type_name).gamma_multiply(opacity));
        ui.painter().add(CubicBezierShape::from_points_stroke(control_points, false, Color32::TRANSPARENT, stroke));
    }

    /// Returns the canvas position and the type of a socket.
    fn locate_endpoint(&self, endpoint: &Endpoint) -> Option<(Pos2, &str)> {
        let (Endpoint::Inlet(Socket { node_key, index }) | Endpoint::Outlet(Socket { node_key, index })) = endpoint;
        let node = self.graph.find_node(node_key)?;
        let position = *self.positions.get(node_key)?;
        Some(match endpoint {
            Endpoint::Inlet(_) => {
                (layout::get_inlet_position(node, position, *index), &node.inlets.get(*index)?.type_name)
            }
            Endpoint::Outlet(_) => {
                (layout::get_outlet_position(node, position, *index), &node.outlets.get(*index)?.type_name)
            }
        })
    }

    /// Returns the socket nearest to `pointer` that a wire from `start` can snap to, and its position.
    fn find_snap_target(&self, start: &Endpoint, pointer: Pos2) -> Option<(Socket, Pos2)> {
        let is_from_outlet = matches!(start, Endpoint::Outlet(_));
        let mut target = None;
        let mut min_distance = SNAP_DISTANCE;
        for node in self.graph.nodes() {
            let node_position = self.positions[&node.key];
            let socket_count = if is_from_outlet { node.inlets.len() } else { node.outlets.len() };
            for index in 0..socket_count {
                let position = if is_from_outlet {
                    layout::get_inlet_position(node, node_position, index)
                } else {
                    layout::get_outlet_position(node, node_position, index)
                };
                if position.distance(pointer) < min_distance {
                    min_distance = position.distance(pointer);
                    target = Some((Socket::new(&node.key, index), position));
                }
            }
        }
        target
    }

    /// Paints the wire that is being dragged. When it is dropped, returns the resulting edit.
    fn update_dragged_wire(&mut self, ui: &Ui) -> Option<GraphEdit> {
        let start = self.dragged_wire_start.clone()?;
        let is_dropped = !ui.input(|input| input.pointer.any_down());
        if is_dropped {
            self.dragged_wire_start = None;
        }
        let pointer = self.to_screen.inverse() * ui.input(|input| input.pointer.interact_pos())?;
        let (start_position, type_name) = self.locate_endpoint(&start)?;
        let target = self.find_snap_target(&start, pointer);
        let end_position = target.as_ref().map_or(pointer, |(_, position)| *position);
        match start {
            Endpoint::Outlet(_) => self.paint_wire(ui, start_position, end_position, type_name, 1.0),
            Endpoint::Inlet(_) => self.paint_wire(ui, end_position, start_position, type_name, 1.0),
        }
        if !is_dropped {
            return None;
        }
        match (start, target) {
            (Endpoint::Outlet(outlet), Some((inlet, _))) | (Endpoint::Inlet(inlet), Some((outlet, _))) => {
                Some(GraphEdit::Connect { outlet, inlet })
            }
            // Dragging from an inlet to the background removes its connection.
            (Endpoint::Inlet(inlet), None) if pointer.distance(start_position) > SNAP_DISTANCE => {
                let is_connected = self.graph.find_node(&inlet.node_key)?.inlets[inlet.index].connection().is_some();
                is_connected.then_some(GraphEdit::Disconnect { inlet })
            }
            _ => None,
        }
    }
}
