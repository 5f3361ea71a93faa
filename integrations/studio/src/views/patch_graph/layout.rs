//! The geometry of nodes, and their automatic layout. All values are in canvas coordinates.

use std::cmp::Ordering;
use std::collections::{BTreeMap, HashMap};

use eframe::egui::{Pos2, Rect, Vec2, pos2, vec2};
use hearken::tools::{Inlet, Node, NodeKind};

pub const HEADER_HEIGHT: f32 = 24.0;
pub const ROW_HEIGHT: f32 = 21.0;
const MIN_NODE_WIDTH: f32 = 70.0;
const MAX_TITLE_CHARACTERS: usize = 40;
const NODE_SPACING: Vec2 = vec2(40.0, 26.0);

/// The top-left corner of each node, by key.
pub type NodePositions = BTreeMap<String, Pos2>;

pub fn format_title(node: &Node) -> String {
    match node.kind {
        _ if !node.is_named() => node.title.clone(),
        NodeKind::Input | NodeKind::Output => format!("{} {}", node.title, node.key),
        NodeKind::Unit | NodeKind::Expression => format!("{} = {}", node.key, node.title),
    }
}

/// Returns the name of the node that `inlet` is connected to, which is empty if that node is nested.
pub fn get_connection_label(inlet: &Inlet) -> Option<&str> {
    let key = &inlet.connection()?.node_key;
    Some(if key.contains('/') { "" } else { key })
}

/// A single outlet is in the header. Several have a row each, above the inlets.
fn count_outlet_rows(node: &Node) -> usize {
    if node.outlets.len() == 1 { 0 } else { node.outlets.len() }
}

/// The width is estimated from average character widths, so that it does not depend on the zoom.
fn compute_node_size(node: &Node) -> Vec2 {
    let title_width = 6.8 * format_title(node).chars().count().min(MAX_TITLE_CHARACTERS) as f32 + 24.0;
    let mut width = title_width.max(MIN_NODE_WIDTH);
    for inlet in &node.inlets {
        let value_width = get_connection_label(inlet).map_or(96.0, |label| 30.0 + 5.8 * label.len() as f32);
        width = width.max(7.0 * inlet.name.len() as f32 + value_width);
    }
    let row_count = node.inlets.len() + count_outlet_rows(node);
    vec2(width, HEADER_HEIGHT + ROW_HEIGHT * row_count as f32 + 3.0)
}

pub fn get_node_rect(node: &Node, node_position: Pos2) -> Rect {
    Rect::from_min_size(node_position, compute_node_size(node))
}

fn get_row_center(row: usize) -> f32 {
    HEADER_HEIGHT + ROW_HEIGHT * (row as f32 + 0.5)
}

pub fn get_inlet_position(node: &Node, node_position: Pos2, index: usize) -> Pos2 {
    node_position + vec2(0.0, get_row_center(count_outlet_rows(node) + index))
}

pub fn get_outlet_position(node: &Node, node_position: Pos2, index: usize) -> Pos2 {
    let y = if count_outlet_rows(node) == 0 { HEADER_HEIGHT / 2.0 } else { get_row_center(index) };
    node_position + vec2(compute_node_size(node).x, y)
}

/// An inlet that reads from a node.
#[derive(Clone, Copy)]
struct Consumer {
    node_index: usize,
    inlet_index: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum VisitState {
    Unvisited,
    OnStack,
    Finished,
}

/// Returns the node indices in an order in which each node follows its consumers, and the consumers of each node.
///
/// This is the reverse postorder of a depth-first search that starts at the outputs and runs against the signal flow.
/// An edge to a node that is on the stack closes a feedback loop, and is omitted.
fn sort_consumers_first(nodes: &[Node]) -> (Vec<usize>, Vec<Vec<Consumer>>) {
    let indices_by_key: HashMap<_, _> = nodes.iter().enumerate().map(|(index, node)| (&node.key, index)).collect();
    let mut consumers = vec![Vec::new(); nodes.len()];
    let mut states = vec![VisitState::Unvisited; nodes.len()];
    let mut order = Vec::new();
    let output_indices = (0..nodes.len()).filter(|index| nodes[*index].kind == NodeKind::Output);
    for root_index in output_indices.chain((0..nodes.len()).rev()) {
        if states[root_index] != VisitState::Unvisited {
            continue;
        }
        let mut stack = vec![Consumer { node_index: root_index, inlet_index: 0 }];
        while let Some(consumer @ Consumer { node_index, inlet_index }) = stack.pop() {
            let Some(inlet) = nodes[node_index].inlets.get(inlet_index) else {
                states[node_index] = VisitState::Finished;
                order.push(node_index);
                continue;
            };
            states[node_index] = VisitState::OnStack;
            stack.push(Consumer { node_index, inlet_index: inlet_index + 1 });
            let Some(outlet) = inlet.connection() else { continue };
            let producer_index = indices_by_key[&outlet.node_key];
            if states[producer_index] != VisitState::OnStack {
                consumers[producer_index].push(consumer);
            }
            if states[producer_index] == VisitState::Unvisited {
                stack.push(Consumer { node_index: producer_index, inlet_index: 0 });
            }
        }
    }
    order.reverse();
    (order, consumers)
}

/// The sort key of a node in its column.
#[derive(PartialEq, PartialOrd)]
struct Placement {
    /// Unused nodes go below the others.
    is_unused: bool,
    /// The top edge that aligns the node's header with the mean height of its consumers.
    preferred_y: f32,
    node_index: usize,
}

/// Computes a layered layout in which signals flow from left to right.
///
/// Columns are counted from the outputs on the right, and each node is one column to the left of its leftmost consumer.
/// The columns are then positioned from right to left, each ordered by the barycentre of its nodes' consumers.
pub fn arrange_nodes(nodes: &[Node]) -> NodePositions {
    let (order, consumers) = sort_consumers_first(nodes);
    let mut depths = vec![0; nodes.len()];
    let mut columns = BTreeMap::<usize, Vec<usize>>::new();
    for index in order {
        let max_consumer_depth = consumers[index].iter().map(|consumer| depths[consumer.node_index]).max();
        depths[index] = match max_consumer_depth {
            Some(depth) => depth + 1,
            None if nodes[index].kind == NodeKind::Output => 0,
            None => 1,
        };
        columns.entry(depths[index]).or_default().push(index);
    }

    let mut positions = vec![Pos2::ZERO; nodes.len()];
    let mut right_x = 0.0;
    for column in columns.into_values() {
        let compute_placement = |node_index: usize| {
            let consumers = &consumers[node_index];
            let aligned_ys = consumers.iter().map(|&Consumer { node_index, inlet_index }| {
                get_inlet_position(&nodes[node_index], positions[node_index], inlet_index).y - HEADER_HEIGHT / 2.0
            });
            Placement {
                is_unused: consumers.is_empty() && nodes[node_index].kind != NodeKind::Output,
                preferred_y: aligned_ys.sum::<f32>() / consumers.len().max(1) as f32,
                node_index,
            }
        };
        let mut placements: Vec<Placement> = column.into_iter().map(compute_placement).collect();
        placements.sort_by(|a, b| a.partial_cmp(b).unwrap_or(Ordering::Equal));
        right_x -= stack_column(nodes, &placements, right_x, &mut positions) + NODE_SPACING.x;
    }
    nodes.iter().zip(positions).map(|(node, position)| (node.key.clone(), position.round())).collect()
}

/// Positions the nodes of one column from top to bottom, aligned at `right_x`, and returns the column's width.
///
/// A node that would overlap the previous one is moved down. The column is then moved up by the mean displacement.
fn stack_column(nodes: &[Node], placements: &[Placement], right_x: f32, positions: &mut [Pos2]) -> f32 {
    let mut min_y = f32::MIN;
    let mut total_displacement = 0.0;
    let mut width = 0.0_f32;
    for placement in placements {
        let size = compute_node_size(&nodes[placement.node_index]);
        let y = placement.preferred_y.max(min_y);
        positions[placement.node_index] = pos2(right_x - size.x, y);
        if !placement.is_unused {
            total_displacement += y - placement.preferred_y;
        }
        min_y = y + size.y + NODE_SPACING.y;
        width = width.max(size.x);
    }
    for placement in placements {
        positions[placement.node_index].y -= total_displacement / placements.len() as f32;
    }
    width
}

/// Gives each node that has no position its position in the automatic layout, moved down until it overlaps no other.
pub fn add_missing_positions(positions: &mut NodePositions, nodes: &[Node]) {
    if nodes.iter().all(|node| positions.contains_key(&node.key)) {
        return;
    }
    let arranged_positions = arrange_nodes(nodes);
    let mut occupied_rects: Vec<Rect> =
        nodes.iter().filter_map(|node| Some(get_node_rect(node, *positions.get(&node.key)?))).collect();
    if occupied_rects.is_empty() {
        positions.extend(arranged_positions);
        return;
    }
    for node in nodes {
        if positions.contains_key(&node.key) {
            continue;
        }
        let mut rect = get_node_rect(node, arranged_positions[&node.key]);
        while let Some(obstacle) = occupied_rects.iter().find(|occupied| occupied.intersects(rect)) {
            rect = rect.translate(vec2(0.0, obstacle.bottom() + NODE_SPACING.y - rect.top()));
        }
        occupied_rects.push(rect);
        positions.insert(node.key.clone(), rect.min);
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use hearken::Library;
    use hearken::tools::{Drafts, PatchGraph};

    use super::*;

    #[test]
    fn arranged_nodes_flow_left_to_right_without_overlap_despite_feedback() {
        let text = "patch Echo { input audio dry; output audio out;
            mix = dry + 0.5 * echo; echo = Delay(mix, 100::ms); _unused = Noise(); out = mix; }";
        let graph = PatchGraph::new(Path::new("missing/Echo.gpo"), text, &Library::standard(), &Drafts::new()).unwrap();
        let positions = arrange_nodes(graph.nodes());
        let get_rect = |key: &str| get_node_rect(graph.find_node(key).unwrap(), positions[key]);
        for (producer, consumer) in [("dry", "mix"), ("echo", "mix"), ("mix", "out")] {
            assert!(get_rect(producer).right() < get_rect(consumer).left(), "{producer} -> {consumer}");
        }
        for (index, key) in positions.keys().enumerate() {
            for other_key in positions.keys().take(index) {
                assert!(!get_rect(key).intersects(get_rect(other_key)), "{key} overlaps {other_key}");
            }
        }
    }
}
