//! Draws a patch as a layered graph, with its inputs on the left and its outputs on the right.

use std::collections::HashMap;

use embedded_graphics::prelude::Point;
use hearken_script::ir::plan::{NoteRegister, Operand, Plan};
use hearken_script::ir::unit::PortKind;

use super::canvas::{AMBER, BLUE, Canvas, Colour, FOREGROUND, GLYPH_SIZE, GREEN, GREY};
use super::spectrogram;

const MAX_LABEL_CHARACTERS: usize = 20;
const NODE_WIDTH: i32 = (MAX_LABEL_CHARACTERS as i32 + 1) * GLYPH_SIZE.x;
const NODE_GAP: Point = Point::new(44, 10);
const COLUMN_PITCH: i32 = NODE_WIDTH + NODE_GAP.x;
const MARGIN: i32 = 34;
const MAX_PIXEL_COUNT: i64 = 100_000_000;
/// The number of line segments in an edge.
const EDGE_SEGMENTS: i32 = 16;

#[derive(Clone, Copy)]
struct Edge {
    /// The index of the node that produces the value.
    producer: usize,
    colour: Colour,
}

struct Input {
    label: String,
    /// `None` for a constant.
    edge: Option<Edge>,
}

struct Node {
    title: String,
    inputs: Vec<Input>,
    top_left: Point,
}

impl Node {
    fn iter_producers(&self) -> impl Iterator<Item = usize> {
        self.inputs.iter().filter_map(|input| Some(input.edge?.producer))
    }

    fn get_height(&self) -> i32 {
        (self.inputs.len() as i32 + 1) * GLYPH_SIZE.y + 4
    }

    /// Returns the top left corner of a line of text. Row 0 is the title, and the inputs follow it.
    fn locate_row(&self, row: i32) -> Point {
        self.top_left + Point::new(0, 2 + row * GLYPH_SIZE.y)
    }
}

/// Recovers the edges of a graph from operands, while its nodes are added in execution order.
#[derive(Default)]
struct GraphBuilder {
    nodes: Vec<Node>,
    /// The index of the latest node that wrote each buffer or register, since plans reuse them.
    latest_writers: HashMap<(u8, u16), usize>,
}

impl GraphBuilder {
    fn create_input(&self, name: &str, operand: Operand) -> Input {
        let (label, colour) = match operand {
            Operand::Constant(value) => (format!("{name} {}", (f64::from(value) * 1e4).round() / 1e4), GREY),
            Operand::Frames(frames) => (format!("{name} {frames} fr"), GREY),
            Operand::Buffer(_) => (name.to_owned(), BLUE),
            Operand::Register(_) => (name.to_owned(), AMBER),
            Operand::Data(_) => (name.to_owned(), GREEN),
        };
        let producer = operand.storage_key().and_then(|key| self.latest_writers.get(&key).copied());
        Input { label, edge: producer.map(|producer| Edge { producer, colour }) }
    }

    fn add_node<'a>(&mut self, title: &str, inputs: impl IntoIterator<Item = (&'a str, Operand)>, outputs: &[Operand]) {
        let inputs = inputs.into_iter().map(|(name, operand)| self.create_input(name, operand)).collect();
        for key in outputs.iter().filter_map(|output| output.storage_key()) {
            self.latest_writers.insert(key, self.nodes.len());
        }
        self.nodes.push(Node { title: title.to_owned(), inputs, top_left: Point::zero() });
    }
}

fn get_channel_names(channel_count: usize) -> &'static [&'static str] {
    if channel_count == 1 { &["audio"] } else { &["left", "right"] }
}

/// Returns the nodes in topological order. The last one stands for the patch's outputs.
fn build_nodes(plan: &Plan) -> Vec<Node> {
    let mut builder = GraphBuilder::default();
    for port in &plan.ports {
        let note_registers = (0..NoteRegister::COUNT).filter(|_| port.kind == PortKind::Midi);
        let outputs: Vec<_> = note_registers.chain([port.register]).map(Operand::Register).collect();
        builder.add_node(&format!("> {}", port.name), [], &outputs);
    }
    let audio_inputs = get_channel_names(plan.inputs.len()).iter().copied().zip(&plan.inputs);
    for (name, buffer) in audio_inputs.chain(plan.side_chain.iter().map(|buffer| ("side_chain", buffer))) {
        builder.add_node(&format!("> {name}"), [], &[Operand::Buffer(*buffer)]);
    }
    for step in &plan.steps {
        let inputs = step.unit.inputs.iter().zip(&step.inputs);
        let signals =
            inputs.filter(|(port, _)| !matches!(port.kind, PortKind::Table | PortKind::Curve | PortKind::Clip));
        builder.add_node(step.unit.name, signals.map(|(port, operand)| (port.name, *operand)), &step.outputs);
    }
    let audio_outputs = get_channel_names(plan.outputs.len()).iter().copied().zip(plan.outputs.iter().copied());
    let control_outputs = plan.control_outputs.iter().map(|(name, operand)| (name.as_str(), *operand));
    builder.add_node("outputs >", audio_outputs.chain(control_outputs), &[]);
    builder.nodes
}

/// Returns each node's column, counted from the right. A node is directly left of its leftmost consumer, which keeps
/// edges short.
fn assign_depths(nodes: &[Node]) -> Vec<i32> {
    let mut depths = vec![1; nodes.len()];
    depths[nodes.len() - 1] = 0;
    for (index, node) in nodes.iter().enumerate().rev() {
        for producer in node.iter_producers() {
            depths[producer] = depths[producer].max(depths[index] + 1);
        }
    }
    depths
}

/// Positions the columns from right to left, with each node as close as possible to the height of its consumer. Returns
/// the size of the graph.
fn lay_out_nodes(nodes: &mut [Node]) -> Point {
    let depths = assign_depths(nodes);
    let max_depth = depths.iter().copied().max().unwrap_or(0);
    let mut size = Point::zero();
    let mut target_ys: Vec<Option<i32>> = vec![None; nodes.len()];
    for depth in 0..=max_depth {
        let x = MARGIN + (max_depth - depth) * COLUMN_PITCH;
        let mut column: Vec<usize> = (0..nodes.len()).filter(|index| depths[*index] == depth).collect();
        column.sort_by_key(|index| target_ys[*index].unwrap_or(i32::MAX));
        let mut free_y = MARGIN;
        for index in column {
            let y = target_ys[index].map_or(free_y, |target_y| free_y.max(target_y - 2 * GLYPH_SIZE.y));
            nodes[index].top_left = Point::new(x, y);
            for (row, producer) in (0..).zip(nodes[index].iter_producers()) {
                target_ys[producer] = Some(y + row * GLYPH_SIZE.y);
            }
            free_y = y + nodes[index].get_height() + NODE_GAP.y;
            size = size.component_max(Point::new(x + NODE_WIDTH + MARGIN, free_y));
        }
    }
    size
}

/// Draws an S-curve: with `t = step / EDGE_SEGMENTS`, x is linear in `t`, and y follows the smoothstep `t²(3 - 2t)`.
fn draw_edge(canvas: &mut Canvas, from: Point, to: Point, colour: Colour) {
    let delta = to - from;
    let get_point = |step: i32| {
        let x = delta.x * step / EDGE_SEGMENTS;
        let y = delta.y * step * step * (3 * EDGE_SEGMENTS - 2 * step) / EDGE_SEGMENTS.pow(3);
        from + Point::new(x, y)
    };
    for step in 0..EDGE_SEGMENTS {
        canvas.draw_line(get_point(step), get_point(step + 1), colour);
    }
}

pub struct PatchGraph {
    nodes: Vec<Node>,
    pub size: Point,
}

impl PatchGraph {
    /// Returns `None` if the image, with a spectrogram below the graph, would exceed [`MAX_PIXEL_COUNT`].
    pub fn new(plan: &Plan) -> Option<Self> {
        let mut nodes = build_nodes(plan);
        let size = lay_out_nodes(&mut nodes);
        let pixel_count = i64::from(size.x) * i64::from(size.y + spectrogram::SIZE.y);
        (pixel_count <= MAX_PIXEL_COUNT).then_some(Self { nodes, size })
    }

    pub fn draw(&self, canvas: &mut Canvas) {
        let legend = [("audio", BLUE), ("float or trigger", AMBER), ("spectrum or other", GREEN)];
        for (column, (label, colour)) in (0..).zip(legend) {
            canvas.draw_text(Point::new(MARGIN + column * COLUMN_PITCH, 8), label, colour);
        }
        let half_row = GLYPH_SIZE.y_axis() / 2;
        for node in &self.nodes {
            for (row, input) in (1..).zip(&node.inputs) {
                if let Some(Edge { producer, colour }) = input.edge {
                    let from = self.nodes[producer].locate_row(0) + Point::new(NODE_WIDTH, 0);
                    draw_edge(canvas, from + half_row, node.locate_row(row) + half_row, colour);
                }
            }
        }
        for node in &self.nodes {
            canvas.draw_panel(node.top_left, Point::new(NODE_WIDTH, node.get_height()));
            let input_labels =
                node.inputs.iter().map(|input| (&input.label, input.edge.map_or(GREY, |edge| edge.colour)));
            for (row, (label, colour)) in (0..).zip([(&node.title, FOREGROUND)].into_iter().chain(input_labels)) {
                let label: String = label.chars().take(MAX_LABEL_CHARACTERS).collect();
                canvas.draw_text(node.locate_row(row) + Point::new(3, 0), &label, colour);
            }
        }
    }
}
