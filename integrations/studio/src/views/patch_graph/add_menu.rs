//! The searchable menu of the units, operators and ports that can be added to a patch.

use std::collections::BTreeMap;

use eframe::egui::{Key, Popup, PopupCloseBehavior, Pos2, ScrollArea, TextEdit, Ui};
use hearken::tools::{PatchGraph, PortDirection};

use super::action::{Action, GraphEdit};

const LIST_HEIGHT: f32 = 380.0;
const OPERATORS: [&str; 4] = ["+", "-", "*", "/"];
const PORT_TYPES: [(PortDirection, &str); 6] = [
    (PortDirection::Input, "float"),
    (PortDirection::Input, "trigger"),
    (PortDirection::Input, "midi"),
    (PortDirection::Input, "audio"),
    (PortDirection::Output, "audio"),
    (PortDirection::Output, "float"),
];

struct MenuItem<'a> {
    type_name: &'a str,
    documentation: &'a str,
}

#[derive(Default)]
pub struct AddMenu {
    /// Filters the node types, and is the name of a new port.
    query: String,
}

impl AddMenu {
    /// Shows the menu in `popup` if that is open. Selecting an item appends an action that adds a node at `position`.
    pub fn show(&mut self, popup: Popup<'_>, graph: &PatchGraph, position: Pos2, actions: &mut Vec<Action>) {
        popup.close_behavior(PopupCloseBehavior::CloseOnClickOutside).show(|ui| {
            if let Some(edit) = self.show_contents(ui, graph, position) {
                actions.push(Action::Edit(edit));
                self.query.clear();
                ui.close();
            }
        });
    }

    fn show_contents(&mut self, ui: &mut Ui, graph: &PatchGraph, position: Pos2) -> Option<GraphEdit> {
        ui.set_width(230.0);
        let search_field = TextEdit::singleline(&mut self.query).hint_text("a unit, or a new port's name");
        ui.add(search_field).accessible_name("search").request_focus();
        let categories = find_matches(graph, &self.query);
        let add_node = |item: &MenuItem<'_>| GraphEdit::AddNode { type_name: item.type_name.to_owned(), position };

        let mut edit = None;
        if !self.query.is_empty() && ui.input(|input| input.key_pressed(Key::Enter)) {
            // The shortest name that contains the query is the closest match.
            edit = categories.values().flatten().min_by_key(|item| item.type_name.len()).map(add_node);
        }
        ScrollArea::vertical().min_scrolled_height(LIST_HEIGHT).max_height(LIST_HEIGHT).show(ui, |ui| {
            for (category, items) in &categories {
                ui.weak(*category);
                for item in items {
                    let response = ui.button(item.type_name);
                    if response.clicked() {
                        edit = Some(add_node(item));
                    } else if !item.documentation.is_empty() {
                        response.on_hover_text(item.documentation);
                    }
                }
            }
            ui.weak("Ports");
            let name = if self.query.is_empty() { "port" } else { &self.query };
            for (direction, type_name) in PORT_TYPES {
                if ui.button(format!("{} {type_name} {name}", direction.keyword())).clicked() {
                    edit = Some(GraphEdit::AddPort { direction, type_name, name: name.to_owned(), position });
                }
            }
        });
        edit
    }
}

/// Returns the operators and node types whose names contain `query`, ignoring case, by category.
fn find_matches<'a>(graph: &'a PatchGraph, query: &str) -> BTreeMap<&'static str, Vec<MenuItem<'a>>> {
    let operators = OPERATORS.map(|type_name| ("Arithmetic", MenuItem { type_name, documentation: "" }));
    let node_types = graph.node_types().iter().map(|(type_name, node_type)| {
        (node_type.category, MenuItem { type_name, documentation: &node_type.documentation })
    });
    let query = query.to_lowercase();
    let mut categories = BTreeMap::<_, Vec<_>>::new();
    for (category, item) in operators.into_iter().chain(node_types) {
        if item.type_name.to_lowercase().contains(&query) {
            categories.entry(category).or_default().push(item);
        }
    }
    categories
}
