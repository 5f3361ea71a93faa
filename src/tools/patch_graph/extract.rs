//! Builds nodes and connections from the syntax tree of a patch. The patch need not compile.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::path::Path;

use hearken_syntax::ast::{Argument, Expression, ExpressionKind, PatchItem, Variable};
use hearken_syntax::lexer::tokenize;
use hearken_syntax::source::Sources;
use hearken_syntax::{Tree, parse};

use super::node_types::{find_patch_members, get_port_type};
use super::{Inlet, InletSource, Node, NodeKind, NodeType, Outlet, PatchGraphError, Socket};
use crate::Diagnostics;

/// Parses `text`, and returns the nodes of its ports followed by those of its assignments.
pub fn extract_nodes(
    path: &Path,
    text: &str,
    node_types: &BTreeMap<String, NodeType>,
) -> Result<Vec<Node>, PatchGraphError> {
    let mut sources = Sources::default();
    let mut errors = Vec::new();
    let tree = parse(sources.add(path, text), text, &mut errors);
    if !errors.is_empty() {
        return Err(PatchGraphError::Syntax(Diagnostics::render(errors, &sources)));
    }
    let members = find_patch_members(&tree).ok_or_else(|| PatchGraphError::MissingPatch { path: path.to_owned() })?;

    // A second assignment to a name is a compile error, and gets no node.
    let mut assignments = HashMap::new();
    for member in members {
        if let PatchItem::Assignment(name, value) = member {
            assignments.entry(&name.text).or_insert(value);
        }
    }

    let mut builder = GraphBuilder { text, node_types, nodes: Vec::new() };
    for member in members {
        match member {
            PatchItem::Input(port) => {
                assignments.remove(&port.name.text);
                builder.add_port(NodeKind::Input, port, port.value.as_ref(), &tree);
            }
            PatchItem::Output(port) => {
                builder.add_port(NodeKind::Output, port, assignments.remove(&port.name.text), &tree);
            }
            _ => {}
        }
    }
    for member in members {
        if let PatchItem::Assignment(name, _) = member
            && let Some(value) = assignments.remove(&name.text)
        {
            builder.add_expression(name.text.clone(), value);
        }
    }

    let mut nodes = builder.nodes;
    resolve_names(&mut nodes);
    infer_number_types(&mut nodes);
    Ok(nodes)
}

struct GraphBuilder<'a> {
    text: &'a str,
    node_types: &'a BTreeMap<String, NodeType>,
    nodes: Vec<Node>,
}

impl GraphBuilder<'_> {
    /// `value` is an input's default value, or the expression that is assigned to an output.
    fn add_port(&mut self, kind: NodeKind, port: &Variable, value: Option<&Expression>, tree: &Tree) {
        let key = port.name.text.clone();
        let type_name = get_port_type(port, tree);
        let mut inlet = Inlet::new(if kind == NodeKind::Input { "default" } else { "in" }, type_name, None);
        if let Some(value) = value {
            self.bind_inlet(&key, &mut inlet, value);
        }
        let has_inlet = kind == NodeKind::Output || value.is_some();
        self.nodes.push(Node {
            key,
            kind,
            title: port.ty.name.text.clone(),
            inlets: if has_inlet { vec![inlet] } else { Vec::new() },
            outlets: create_single_outlet(type_name),
            range: port.ty.name.span.to(port.name.span).range(),
        });
    }

    /// Adds the nodes that are nested in `expression`, and then its own node, which it returns.
    fn add_expression(&mut self, key: String, expression: &Expression) -> &Node {
        let node = match &expression.kind {
            ExpressionKind::Call(callee, arguments) => {
                self.build_unit_node(key, &self.text[callee.span.range()], arguments, expression.span.range())
            }
            _ => self.build_expression_node(key, expression),
        };
        self.nodes.push_mut(node)
    }

    fn build_unit_node(&mut self, key: String, name: &str, arguments: &[Argument], range: Range<usize>) -> Node {
        let (mut inlets, outlets) = match self.node_types.get(name) {
            Some(node_type) => (node_type.inlets.clone(), node_type.outlets.clone()),
            None => (Vec::new(), create_single_outlet("number")),
        };
        for (argument_index, argument) in arguments.iter().enumerate() {
            let inlet_index = match &argument.name {
                Some(name) => inlets.iter().position(|inlet| inlet.name == name.text),
                None => Some(argument_index),
            };
            let inlet = match inlet_index.and_then(|index| inlets.get_mut(index)) {
                Some(inlet) if inlet.range.is_none() => inlet,
                // An unknown, extra or repeated argument is a compile error. It gets an inlet so that it can be removed.
                _ => inlets.push_mut(Inlet::new(&format!("({})", argument_index + 1), "number", Some(String::new()))),
            };
            self.bind_inlet(&key, inlet, &argument.value);
        }
        Node { key, kind: NodeKind::Unit, title: name.to_owned(), inlets, outlets, range }
    }

    fn build_expression_node(&mut self, key: String, expression: &Expression) -> Node {
        let mut operands = Vec::new();
        collect_operands(expression, &mut operands);
        let mut inlets = Vec::new();
        for (index, operand) in operands.iter().enumerate() {
            self.bind_inlet(&key, inlets.push_mut(Inlet::new(&format_operand_name(index), "number", None)), operand);
        }
        let type_name = match expression.kind {
            ExpressionKind::List(_) => "table",
            ExpressionKind::Text(_) => "file",
            _ => "number",
        };
        let range = expression.span.range();
        let title = self.format_expression_title(range.clone(), &operands);
        Node { key, kind: NodeKind::Expression, title, inlets, outlets: create_single_outlet(type_name), range }
    }

    /// Sets the source of `inlet` to `value`, and adds a nested node if `value` is a call or an arithmetic expression.
    ///
    /// A name becomes an [`InletSource::Value`], which [`resolve_names`] replaces once all nodes exist.
    fn bind_inlet(&mut self, parent_key: &str, inlet: &mut Inlet, value: &Expression) {
        let (producer, outlet_name) = match &value.kind {
            ExpressionKind::Member(producer, member) => (&**producer, Some(&member.text)),
            _ => (value, None),
        };
        inlet.range = Some(value.span.range());
        inlet.source = if is_arithmetic(producer) || matches!(producer.kind, ExpressionKind::Call(..)) {
            let node = self.add_expression(format!("{parent_key}/{}", inlet.name), producer);
            let index = node.outlets.iter().position(|outlet| Some(&outlet.name) == outlet_name).unwrap_or(0);
            InletSource::Connection(Socket::new(&node.key, index))
        } else {
            InletSource::Value(self.text[value.span.range()].to_owned())
        };
    }

    /// Returns the text in `range` with a letter in place of each operand, without comments and with uniform spacing.
    fn format_expression_title(&self, range: Range<usize>, operands: &[&Expression]) -> String {
        let mut title = String::new();
        let mut offset = range.start;
        for (index, operand) in operands.iter().enumerate() {
            let operand_range = operand.span.range();
            title += &self.text[offset..operand_range.start];
            title += &format_operand_name(index);
            offset = operand_range.end;
        }
        title += &self.text[offset..range.end];
        let tokens: Vec<&str> = tokenize(&title).into_iter().map(|(start, _, end)| &title[start..end]).collect();
        tokens.join(" ").replace("( ", "(").replace(" )", ")")
    }
}

fn create_single_outlet(type_name: &str) -> Vec<Outlet> {
    vec![Outlet::new("out", type_name)]
}

/// Whether `expression` applies an operator. A negated literal is a constant, not an operation.
fn is_arithmetic(expression: &Expression) -> bool {
    use ExpressionKind::{Binary, Float, Integer, Unary, WithUnit};
    match &expression.kind {
        Unary(_, operand) => !matches!(operand.kind, Integer(_) | Float(_) | WithUnit(..)),
        kind => matches!(kind, Binary(..)),
    }
}

/// Appends the leaves of the operator tree of `expression`, from left to right.
fn collect_operands<'a>(expression: &'a Expression, operands: &mut Vec<&'a Expression>) {
    match &expression.kind {
        ExpressionKind::Binary(_, left, right) => {
            collect_operands(left, operands);
            collect_operands(right, operands);
        }
        ExpressionKind::Unary(_, operand) if is_arithmetic(expression) => collect_operands(operand, operands),
        _ => operands.push(expression),
    }
}

/// Returns `a` to `z`, then `a1` to `z1`, and so on.
fn format_operand_name(index: usize) -> String {
    let letter = char::from(b'a' + (index % 26) as u8);
    if index < 26 { letter.into() } else { format!("{letter}{}", index / 26) }
}

/// Replaces each value of the form `name` or `name.outlet` with a connection, if a node has that name.
fn resolve_names(nodes: &mut [Node]) {
    let outlets_by_key: HashMap<_, _> = nodes.iter().map(|node| (node.key.clone(), node.outlets.clone())).collect();
    for inlet in nodes.iter_mut().flat_map(|node| &mut node.inlets) {
        let InletSource::Value(text) = &inlet.source else { continue };
        let (name, outlet_name) = text.split_once('.').unwrap_or((text, ""));
        if let Some(outlets) = outlets_by_key.get(name.trim()) {
            let index = outlets.iter().position(|outlet| outlet.name == outlet_name.trim()).unwrap_or(0);
            inlet.source = InletSource::Connection(Socket::new(name.trim(), index));
        }
    }
}

/// Changes the type of each `number` outlet to `audio` if its node has an audio input, and otherwise to `float`.
///
/// A worklist propagates `audio` downstream from the outlets that are declared with it. An outlet enters the list at
/// most once, so feedback loops terminate.
fn infer_number_types(nodes: &mut [Node]) {
    let mut consumers: HashMap<Socket, Vec<usize>> = HashMap::new();
    let mut audio_outlets = Vec::new();
    for (node_index, node) in nodes.iter().enumerate() {
        for outlet in node.inlets.iter().filter_map(Inlet::connection) {
            consumers.entry(outlet.clone()).or_default().push(node_index);
        }
        for (index, outlet) in node.outlets.iter().enumerate() {
            if outlet.type_name == "audio" {
                audio_outlets.push(Socket::new(&node.key, index));
            }
        }
    }
    while let Some(audio_outlet) = audio_outlets.pop() {
        for node_index in consumers.remove(&audio_outlet).unwrap_or_default() {
            let node = &mut nodes[node_index];
            for (index, outlet) in node.outlets.iter_mut().enumerate() {
                if outlet.type_name == "number" {
                    outlet.type_name = "audio".to_owned();
                    audio_outlets.push(Socket::new(&node.key, index));
                }
            }
        }
    }
    for outlet in nodes.iter_mut().flat_map(|node| &mut node.outlets) {
        if outlet.type_name == "number" {
            outlet.type_name = "float".to_owned();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn extract(members: &str) -> Vec<Node> {
        extract_nodes(Path::new("P.gpo"), &format!("patch P {{ {members} }}"), &BTreeMap::new()).unwrap()
    }

    #[test]
    fn expression_has_one_inlet_for_each_operand() {
        let nodes = extract("input float x; y = -x*( 2.0 /* two */ + -3.0 );");
        assert_eq!(nodes[1].title, "- a * (b + c)");
        let sources: Vec<_> = nodes[1].inlets.iter().map(|inlet| inlet.source.clone()).collect();
        let constant = |text: &str| InletSource::Value(text.to_owned());
        assert_eq!(sources, [InletSource::Connection(Socket::new("x", 0)), constant("2.0"), constant("-3.0")]);
    }

    #[test]
    fn audio_type_propagates_through_feedback_loop() {
        let nodes = extract("input audio x; input float y; b = a * y; a = x + b; c = y * 2.0;");
        let types: Vec<_> = nodes[2..].iter().map(|node| (&*node.key, &*node.outlets[0].type_name)).collect();
        assert_eq!(types, [("b", "audio"), ("a", "audio"), ("c", "float")]);
    }
}
