//! The editing operations of a patch graph.
//!
//! An operation is a sequence of text edits, and the graph is rebuilt after each. Node keys and byte ranges change
//! between the steps, so each step looks its node up again by the key that it had before the operation.

use hearken_syntax::ast::ExpressionKind;
use hearken_syntax::lexer::{Token, tokenize};
use hearken_syntax::parse_expression;
use heck::ToSnakeCase;

use super::text_edits::{PatchText, TextEdit, apply_edits};
use super::{Inlet, InletSource, Node, NodeKind, NodeType, PatchGraph, PatchGraphError, Socket};

/// Each operator that can be added as a node, and the base name of its result.
const OPERATORS: [(&str, &str); 4] = [("+", "sum"), ("-", "difference"), ("*", "product"), ("/", "quotient")];

/// Whether a port of a patch is an input or an output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PortDirection {
    /// An `input` port.
    Input,
    /// An `output` port.
    Output,
}

impl PortDirection {
    /// Returns the keyword that declares a port of this direction.
    pub fn keyword(self) -> &'static str {
        match self {
            Self::Input => "input",
            Self::Output => "output",
        }
    }
}

impl PatchGraph {
    /// Connects `outlet` to `inlet`. The node that was connected to `inlet` stays in the patch.
    ///
    /// A connection that introduces a compile error is rejected with the compiler's message.
    pub fn connect(&mut self, outlet: &Socket, inlet: &Socket) -> Result<(), PatchGraphError> {
        let current_inlet = self.find_node(&inlet.node_key).and_then(|node| node.inlets.get(inlet.index));
        if current_inlet.and_then(Inlet::connection) == Some(outlet) {
            self.renamed_keys.clear();
            return Ok(());
        }
        self.run_validated_transaction(inlet, |graph| {
            graph.hoist_producer(inlet)?;
            let producer = graph.hoist_node(&outlet.node_key)?;
            let Some(producer_outlet) = producer.outlets.get(outlet.index) else {
                return Err(PatchGraphError::OutletNotFound(outlet.clone()));
            };
            graph.write_argument(inlet, &producer.format_reference(producer_outlet))
        })
    }

    /// Sets `inlet` to a constant such as `250::ms`, or to any other expression.
    ///
    /// A value that introduces a compile error is rejected with the compiler's message.
    pub fn set_value(&mut self, inlet: &Socket, value: &str) -> Result<(), PatchGraphError> {
        let expression =
            parse_expression(value).ok_or_else(|| PatchGraphError::InvalidExpression { text: value.to_owned() })?;
        // The span excludes any surrounding comments.
        let mut value = value[expression.span.range()].to_owned();
        let is_operand = self.find_node(&inlet.node_key).is_some_and(|node| node.kind == NodeKind::Expression);
        if is_operand && matches!(expression.kind, ExpressionKind::Binary(..)) {
            value = format!("({value})");
        }
        self.run_validated_transaction(inlet, |graph| {
            graph.hoist_producer(inlet)?;
            graph.write_argument(inlet, &value)
        })
    }

    /// Removes the connection or the value of `inlet`. The node that was connected stays in the patch.
    pub fn disconnect(&mut self, inlet: &Socket) -> Result<(), PatchGraphError> {
        self.run_transaction(|graph| {
            graph.hoist_producer(inlet)?;
            graph.clear_argument(inlet)
        })
    }

    /// Removes a node and its connections. The nodes that were connected to it stay in the patch.
    pub fn remove_node(&mut self, key: &str) -> Result<(), PatchGraphError> {
        self.run_transaction(|graph| {
            let hoisted = graph.hoist_node(key)?;
            for index in 0..hoisted.inlets.len() {
                graph.hoist_producer(&Socket::new(key, index))?;
            }
            while let Some(consumer) = graph.find_consumer(&hoisted.key) {
                graph.clear_argument(&consumer)?;
            }

            let node = graph.resolve_node(key)?;
            let mut statement_offsets = vec![node.range.start];
            if node.kind == NodeKind::Output {
                // An output has both a declaration and an assignment.
                statement_offsets.extend(node.inlets.iter().filter_map(|inlet| Some(inlet.range.as_ref()?.start)));
            }
            graph.edit_text(|text| statement_offsets.into_iter().map(|offset| text.remove_statement(offset)).collect())
        })
    }

    /// Adds a node in a new statement, and returns its key.
    ///
    /// `type_name` is the name of a unit or a patch, or one of the operators `+`, `-`, `*` and `/`.
    pub fn add_node(&mut self, type_name: &str) -> Result<String, PatchGraphError> {
        let (base_name, value) = if let Some((_, name)) = OPERATORS.iter().find(|(symbol, _)| *symbol == type_name) {
            (*name, format!("1.0 {type_name} 1.0"))
        } else if let Some(node_type) = self.node_types.get(type_name) {
            (type_name, format!("{type_name}({})", self.format_initial_arguments(node_type)))
        } else {
            return Err(PatchGraphError::NodeTypeNotFound { name: type_name.to_owned() });
        };
        let name = self.generate_unique_name(base_name);
        let statement = format!("{name} = {value};");
        self.run_transaction(|graph| graph.edit_text(|text| vec![text.append_statement(&statement)]))?;
        Ok(name)
    }

    /// Adds a port of a type such as `float`, and returns its key, which is `name` if that is an unused identifier.
    pub fn add_port(
        &mut self,
        direction: PortDirection,
        type_name: &str,
        name: &str,
    ) -> Result<String, PatchGraphError> {
        let name = self.generate_unique_name(name);
        let declaration = match (direction, type_name) {
            (PortDirection::Input, "float") => format!("input float {name} = 0.5 in [0.0, 1.0];"),
            _ => format!("{} {type_name} {name};", direction.keyword()),
        };
        // A new input follows the last input, and a new output follows the last port.
        let is_output = direction == PortDirection::Output;
        let is_predecessor =
            |node: &&Node| node.kind == NodeKind::Input || (is_output && node.kind == NodeKind::Output);
        let predecessor_offset = self.nodes.iter().filter(is_predecessor).map(|node| node.range.start).max();
        self.run_transaction(|graph| {
            graph.edit_text(|text| match predecessor_offset {
                Some(offset) => vec![text.insert_statement_after(offset, &declaration)],
                None => vec![text.append_statement(&declaration)],
            })?;
            if is_output && let Some(placeholder) = get_placeholder(type_name) {
                graph.write_argument(&Socket::new(&name, 0), placeholder)?;
            }
            Ok(())
        })?;
        Ok(name)
    }

    /// Applies `edit` to a copy of the graph, which replaces the graph if the edit succeeds.
    fn run_transaction(
        &mut self,
        edit: impl FnOnce(&mut Self) -> Result<(), PatchGraphError>,
    ) -> Result<(), PatchGraphError> {
        let mut copy = self.clone();
        copy.renamed_keys.clear();
        edit(&mut copy)?;
        *self = copy;
        Ok(())
    }

    /// Runs a transaction that fails if `edit` introduces a compile error.
    ///
    /// Errors are accepted while the node of `inlet` lacks a required argument, since such a node cannot compile yet.
    fn run_validated_transaction(
        &mut self,
        inlet: &Socket,
        edit: impl FnOnce(&mut Self) -> Result<(), PatchGraphError>,
    ) -> Result<(), PatchGraphError> {
        let old_problems = self.find_problems();
        self.run_transaction(|graph| {
            edit(graph)?;
            let node = graph.resolve_node(&inlet.node_key)?;
            if node.inlets.iter().any(|inlet| inlet.source == InletSource::Missing) {
                return Ok(());
            }
            for problem in graph.find_problems() {
                if problem.is_error && old_problems.iter().all(|old_problem| old_problem.message != problem.message) {
                    return Err(PatchGraphError::Compile { message: problem.message });
                }
            }
            Ok(())
        })
    }

    /// Applies text edits, and rebuilds the nodes.
    fn edit_text(&mut self, create_edits: impl FnOnce(&PatchText<'_>) -> Vec<TextEdit>) -> Result<(), PatchGraphError> {
        let edits = create_edits(&PatchText::new(self.text()));
        self.set_text(apply_edits(self.text(), edits))
    }

    /// Returns the node that had `key` at the start of the transaction.
    fn resolve_node(&self, key: &str) -> Result<Node, PatchGraphError> {
        let node = self.find_node(&self.remap_key(key));
        node.cloned().ok_or_else(|| PatchGraphError::NodeNotFound { key: key.to_owned() })
    }

    fn resolve_inlet(&self, socket: &Socket) -> Result<(Node, Inlet), PatchGraphError> {
        let node = self.resolve_node(&socket.node_key)?;
        let inlet =
            node.inlets.get(socket.index).ok_or_else(|| PatchGraphError::InletNotFound(socket.clone()))?.clone();
        Ok((node, inlet))
    }

    /// Returns the first inlet that is connected to the node `key`.
    fn find_consumer(&self, key: &str) -> Option<Socket> {
        let is_consumer = |inlet: &Inlet| inlet.connection().is_some_and(|outlet| outlet.node_key == key);
        self.nodes.iter().find_map(|node| Some(Socket::new(&node.key, node.inlets.iter().position(is_consumer)?)))
    }

    /// Returns a snake-case identifier that does not occur in the text: `base_name`, `base_name_2` and so on.
    fn generate_unique_name(&self, base_name: &str) -> String {
        let mut base_name = base_name.to_snake_case();
        // The underscore lets a keyword pass, since a numeric suffix makes it an identifier.
        if !is_identifier(&format!("{base_name}_")) {
            base_name = "wire".to_owned();
        }
        let text = PatchText::new(self.text());
        let mut name = base_name.clone();
        let mut suffix = 1;
        while !is_identifier(&name) || text.contains_identifier(&name) {
            suffix += 1;
            name = format!("{base_name}_{suffix}");
        }
        name
    }

    /// Moves a nested node to its own statement, and returns the node. A named node is left as it is.
    fn hoist_node(&mut self, key: &str) -> Result<Node, PatchGraphError> {
        let node = self.resolve_node(key)?;
        if node.is_named() {
            return Ok(node);
        }
        let name = self.generate_unique_name(if node.kind == NodeKind::Unit { &node.title } else { "formula" });
        let statement = format!("{name} = {};", &self.text()[node.range.clone()]);
        self.edit_text(|text| {
            vec![text.insert_statement_before(node.range.start, &statement), TextEdit::replace(node.range, &name)]
        })?;
        self.renamed_keys.push((node.key, name));
        self.resolve_node(key)
    }

    /// Hoists the node that is connected to an inlet, so that overwriting the argument does not delete that node.
    fn hoist_producer(&mut self, socket: &Socket) -> Result<(), PatchGraphError> {
        let (_, inlet) = self.resolve_inlet(socket)?;
        if let Some(outlet) = inlet.connection() {
            self.hoist_node(&outlet.node_key)?;
        }
        Ok(())
    }

    /// Replaces the argument of an inlet with `value`, or adds the argument if it is omitted.
    fn write_argument(&mut self, socket: &Socket, value: &str) -> Result<(), PatchGraphError> {
        let (node, inlet) = self.resolve_inlet(socket)?;
        self.edit_text(|text| match inlet.range {
            Some(range) => vec![TextEdit::replace(range, value)],
            None if node.kind == NodeKind::Output => vec![text.append_statement(&format!("{} = {value};", node.key))],
            None => vec![text.append_argument(&node.range, socket.index, &inlet.name, value)],
        })
    }

    /// Replaces a required argument with a placeholder if its type has one, and otherwise removes the argument.
    fn clear_argument(&mut self, socket: &Socket) -> Result<(), PatchGraphError> {
        let (node, inlet) = self.resolve_inlet(socket)?;
        let Some(range) = inlet.range else { return Ok(()) };
        if !inlet.is_optional
            && let Some(placeholder) = get_placeholder(&inlet.type_name)
        {
            self.write_argument(socket, placeholder)
        } else if node.kind == NodeKind::Unit {
            let parameter_names: Vec<&str> = node.inlets.iter().map(|inlet| inlet.name.as_str()).collect();
            self.edit_text(|text| text.remove_argument(&node.range, range.start, &parameter_names))
        } else {
            self.edit_text(|text| vec![text.remove_statement(range.start)])
        }
    }

    /// Formats an argument for each required inlet of `node_type` that has an initial value.
    fn format_initial_arguments(&self, node_type: &NodeType) -> String {
        let mut arguments = Vec::new();
        for (index, inlet) in node_type.inlets.iter().enumerate() {
            if !inlet.is_optional
                && let Some(value) = self.select_initial_value(inlet)
            {
                let is_positional = index == arguments.len();
                arguments.push(if is_positional { value } else { format!("{}: {value}", inlet.name) });
            }
        }
        arguments.join(", ")
    }

    /// Returns an audible constant for `inlet`, or a placeholder, or a reference to the first outlet of the same type.
    fn select_initial_value(&self, inlet: &Inlet) -> Option<String> {
        let constant = match inlet.name.as_str() {
            "frequency" => Some("440.0"),
            "cutoff" => Some("1000.0"),
            "time" => Some("100::ms"),
            _ => get_placeholder(&inlet.type_name),
        };
        if let Some(constant) = constant {
            return Some(constant.to_owned());
        }
        self.nodes.iter().filter(|node| node.is_named() && node.kind != NodeKind::Output).find_map(|node| {
            let outlet = node.outlets.iter().find(|outlet| outlet.type_name == inlet.type_name)?;
            Some(node.format_reference(outlet))
        })
    }
}

/// Returns the value of a required inlet that is not connected, if its type has literals.
fn get_placeholder(type_name: &str) -> Option<&'static str> {
    match type_name {
        "audio" | "float" | "number" => Some("0.0"),
        "table" | "curve" => Some("[[0, 0], [1, 1]]"),
        _ => None,
    }
}

fn is_identifier(text: &str) -> bool {
    tokenize(text) == [(0, Token::Name, text.len())]
}
