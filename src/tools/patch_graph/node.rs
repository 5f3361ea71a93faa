//! The nodes of a patch graph, and their inlets and outlets.

use std::ops::Range;

/// The construct that a [`Node`] represents.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeKind {
    /// An input port of the patch.
    Input,
    /// An output port of the patch.
    Output,
    /// A call of a unit or of another patch.
    Unit,
    /// An arithmetic expression, or a named constant.
    Expression,
}

/// A port, a unit or an expression.
#[derive(Clone, Debug)]
pub struct Node {
    /// The name that the node's result is assigned to. A nested node has the key `<parent's key>/<inlet's name>`.
    pub key: String,
    /// The construct that the node represents.
    pub kind: NodeKind,
    /// A unit's name, a port's type, or an expression with a letter for each operand, such as `a * (b + c)`.
    pub title: String,
    /// The node's inputs.
    pub inlets: Vec<Inlet>,
    /// The node's outputs.
    pub outlets: Vec<Outlet>,
    /// The node's byte range in the text.
    pub range: Range<usize>,
}

/// An input of a node.
#[derive(Clone, Debug)]
pub struct Inlet {
    /// The parameter's name, or the operand's letter.
    pub name: String,
    /// The accepted type, such as `audio` or `float`. `number` accepts both of those.
    pub type_name: String,
    /// The source of the inlet's value.
    pub source: InletSource,
    /// The byte range of the argument, or `None` if the text omits it.
    pub range: Option<Range<usize>>,
    pub(super) is_optional: bool,
}

/// An output of a node.
#[derive(Clone, Debug)]
pub struct Outlet {
    /// The output's name.
    pub name: String,
    /// The output's type, such as `audio` or `float`.
    pub type_name: String,
}

/// The source of an [`Inlet`]'s value.
#[derive(Clone, Debug, PartialEq)]
pub enum InletSource {
    /// An outlet.
    Connection(Socket),
    /// A constant, as source text.
    Value(String),
    /// The default value, as source text. The argument is omitted.
    Default(String),
    /// The argument is required, but is omitted.
    Missing,
}

/// The address of an inlet or an outlet.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Socket {
    /// The key of the node.
    pub node_key: String,
    /// The index in the node's inlets or outlets.
    pub index: usize,
}

impl Socket {
    /// Creates the address of the inlet or outlet at `index` of the node `node_key`.
    pub fn new(node_key: impl Into<String>, index: usize) -> Self {
        Self { node_key: node_key.into(), index }
    }
}

impl Node {
    /// Whether the node has its own statement, as opposed to being nested in another node.
    pub fn is_named(&self) -> bool {
        !self.key.contains('/')
    }

    /// Returns the expression that refers to `outlet` of this node, which must be named.
    pub(super) fn format_reference(&self, outlet: &Outlet) -> String {
        if self.outlets.len() == 1 { self.key.clone() } else { format!("{}.{}", self.key, outlet.name) }
    }
}

impl Inlet {
    /// Creates an inlet whose argument is omitted. The inlet is optional if it has a `default_value`.
    pub(super) fn new(name: &str, type_name: &str, default_value: Option<String>) -> Self {
        Self {
            name: name.to_owned(),
            type_name: type_name.to_owned(),
            is_optional: default_value.is_some(),
            source: default_value.map_or(InletSource::Missing, InletSource::Default),
            range: None,
        }
    }

    /// Returns the outlet that this inlet is connected to.
    pub fn connection(&self) -> Option<&Socket> {
        if let InletSource::Connection(outlet) = &self.source { Some(outlet) } else { None }
    }
}

impl Outlet {
    pub(super) fn new(name: &str, type_name: &str) -> Self {
        Self { name: name.to_owned(), type_name: type_name.to_owned() }
    }
}
