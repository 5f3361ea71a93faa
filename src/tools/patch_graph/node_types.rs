//! The port signatures of the units and patches that a patch can use.

use std::collections::BTreeMap;
use std::path::Path;

use hearken_script::ir::built_in::units;
use hearken_script::ir::unit::{PortKind, UnitDeclaration, UnitPort};
use hearken_syntax::Tree;
use hearken_syntax::ast::{Item, PatchItem, Variable};

use super::{Inlet, Outlet};
use crate::Project;

/// The signature of a unit or a patch.
#[derive(Clone, Debug)]
pub struct NodeType {
    /// The heading under which a menu lists the type.
    pub category: &'static str,
    /// The documentation of the unit, or the leading comment of the patch's file.
    pub documentation: String,
    /// The inputs, with their default values.
    pub inlets: Vec<Inlet>,
    /// The outputs.
    pub outlets: Vec<Outlet>,
}

impl NodeType {
    fn from_unit(category: &'static str, unit: &UnitDeclaration) -> Self {
        let format_default = |port: &UnitPort| match port.kind {
            PortKind::Data(_) => None,
            PortKind::Trigger => port.default.map(|_| "never".to_owned()),
            _ => port.default.map(|default| format!("{default:?}")),
        };
        let inlets = unit.inputs.iter().map(|port| Inlet::new(port.name, port.kind.name(), format_default(port)));
        let outlets = unit.outputs.iter().map(|port| Outlet::new(port.name, &port.kind.to_string()));
        Self { category, documentation: unit.doc.to_owned(), inlets: inlets.collect(), outlets: outlets.collect() }
    }

    /// Returns `None` if `tree` declares no patch.
    fn from_patch(tree: &Tree, text: &str) -> Option<Self> {
        let mut inlets = Vec::new();
        let mut outlets = Vec::new();
        for member in find_patch_members(tree)? {
            match member {
                PatchItem::Input(port) => {
                    let type_name = get_port_type(port, tree);
                    let default_value = port.value.as_ref().map_or("0.0", |value| &text[value.span.range()]);
                    let default_value = (type_name == "float").then(|| default_value.to_owned());
                    inlets.push(Inlet::new(&port.name.text, type_name, default_value));
                }
                PatchItem::Output(port) => outlets.push(Outlet::new(&port.name.text, get_port_type(port, tree))),
                _ => {}
            }
        }
        let comment_lines: Vec<&str> = text.lines().map_while(|line| line.strip_prefix("// ")).collect();
        Some(Self { category: "Patches", documentation: comment_lines.join(" "), inlets, outlets })
    }
}

/// Returns the signal type of a patch's port. Durations, decibels and enums are carried as `float`.
pub fn get_port_type<'a>(port: &'a Variable, tree: &Tree) -> &'a str {
    let declared_type = port.ty.name.text.as_str();
    let is_enum = tree.items.iter().any(|item| matches!(item, Item::Enum { name, .. } if name.text == declared_type));
    if is_enum || matches!(declared_type, "duration" | "decibels") { "float" } else { declared_type }
}

/// Returns the members of the first patch in `tree`.
pub fn find_patch_members(tree: &Tree) -> Option<&[PatchItem]> {
    tree.items.iter().find_map(|item| if let Item::Patch { members, .. } = item { Some(&members[..]) } else { None })
}

/// Returns the node types that the patch at `path` can use, by name.
///
/// As in the compiler, a built-in unit shadows a patch of the same name, and a registered unit shadows both.
pub fn collect_node_types(path: &Path, mut project: Project) -> BTreeMap<String, NodeType> {
    let mut node_types = BTreeMap::new();
    for (name, tree, text) in project.load_sibling_patches(path) {
        if let Some(node_type) = NodeType::from_patch(&tree, &text) {
            node_types.insert(name, node_type);
        }
    }
    for (category, units) in units::GROUPS.iter() {
        for unit in units.iter() {
            node_types.insert(unit.name.to_owned(), NodeType::from_unit(category, unit));
        }
    }
    for unit in project.units() {
        node_types.insert(unit.name.to_owned(), NodeType::from_unit("Custom units", unit));
    }
    node_types
}
