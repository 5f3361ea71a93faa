//! The declarations of a file and of its sound object, and the order in which they are checked.

use std::sync::Arc;

use hearken_core::text::text_file::lowercase_extension;
use hearken_script::ir::declarations::Parameter;
use hearken_script::ir::object::{FunctionKind, MAX_EVENT_SLOTS, OutputEvent};
use hearken_script::ir::packed_percept::HEARD_EVENT;
use hearken_script::ir::types::{EnumType, Type};
use hearken_syntax::ast::{self, Item, Name, Storage, Variable};

use super::Checker;
use super::functions::FunctionContext;
use super::scopes::{Resolution, Scope};

/// The name of the function that initializes fields, which is stored in banks and appears in fault messages.
const SETUP_NAME: &str = "(set-up)";

/// The scope that a declaration appears in.
#[derive(Clone, Copy, PartialEq)]
pub enum ItemScope {
    /// The top level of a file.
    File,
    /// The body of the `soundobject`.
    Object,
}

impl Checker<'_> {
    /// Checks all declarations, and emits the code of all functions.
    pub fn check_items(&mut self) {
        self.add_function(SETUP_NAME, FunctionKind::Function, Vec::new(), Type::Void, self.setup.span);

        // File-level items are checked before the object's names are defined, so they cannot refer to those names.
        let file_items: Vec<&Item> = self.input.trees.iter().flat_map(|tree| &tree.items).collect();
        self.check_scope_items(&file_items, ItemScope::File);
        let object_items: Vec<&Item> = self.input.members.iter().collect();
        self.check_scope_items(&object_items, ItemScope::Object);
        for item in object_items {
            if let Item::Reaction { trigger, subject, body } = item {
                self.check_reaction(trigger, subject, body);
            }
        }
        self.emit_setup_statements(true);
    }

    /// Opens a scope, declares `items` in it, and checks the bodies of their functions.
    ///
    /// Enums are declared first and function bodies are checked last, so both allow forward references.
    fn check_scope_items(&mut self, items: &[&Item], scope: ItemScope) {
        self.symbols.scopes.push(Scope::new());
        for item in items {
            self.check_item_placement(item, scope);
            if let Item::Enum { name, variants } = item {
                self.declare_enum(name, variants);
            }
        }

        // Field initializers run in the setup function, and may need registers for list arguments.
        self.function = FunctionContext::default();
        let mut functions = Vec::new();
        for item in items {
            match item {
                Item::Variable(variable) => self.declare_field(variable, scope),
                Item::Section { declaration, .. } => self.declare_section(declaration, scope),
                Item::Function(function) => {
                    if let Some(index) = self.declare_function(function) {
                        functions.push((index, function));
                    }
                }
                Item::OutputEvent { name, parameters } => self.declare_output_event(name, parameters),
                _ => {}
            }
        }
        self.check_section_bodies(items);

        for (index, function) in functions {
            self.check_function_body(index, function);
        }
    }

    fn check_item_placement(&mut self, item: &Item, scope: ItemScope) {
        let (span, message) = match (item, scope) {
            (Item::Import(path), ItemScope::Object) => (path.span, "`import` must be outside the `soundobject`"),
            (Item::Object { keyword, .. }, ItemScope::Object) => {
                (*keyword, "a `soundobject` cannot be nested in another; is a `}` missing?")
            }
            // A script may import a patch file for its enums.
            (Item::Patch { name, .. }, ItemScope::File)
                if lowercase_extension(self.resolver.sources().path(name.span.file)) == "gpo" =>
            {
                return;
            }
            (Item::Patch { name, .. }, _) => (name.span, "a `patch` must be in a separate .gpo file"),
            (
                Item::Function(ast::Function { is_event: true, name, .. }) | Item::OutputEvent { name, .. },
                ItemScope::File,
            ) => (name.span, "an event must be declared inside a `soundobject`"),
            (Item::Reaction { trigger, .. }, ItemScope::File) => {
                (trigger.span, "an `on` block must be inside a `soundobject`")
            }
            _ => return,
        };
        self.report_error(span, message);
    }

    fn declare_enum(&mut self, name: &Name, variants: &[Name]) {
        // Defining the variants in a temporary scope reports duplicates.
        self.symbols.scopes.push(Scope::new());
        for variant in variants {
            self.define_symbol(variant, Resolution::ERROR);
        }
        self.symbols.scopes.pop();
        if variants.is_empty() {
            self.report_error(name.span, format!("the enum `{}` requires at least one value", name.text));
        }
        let variants = variants.iter().map(|variant| variant.text.clone()).collect();
        let definition = Arc::new(EnumType { name: name.text.clone(), variants });
        self.program.enums.push(definition.clone());
        self.define_symbol(name, Resolution::Enum(definition));
    }

    fn check_parameters(&mut self, declarations: &[Variable]) -> Vec<Parameter> {
        let mut parameters = Vec::new();
        for declaration in declarations {
            if declaration.storage != Storage::Plain || declaration.range.is_some() || declaration.route.is_some() {
                self.report_error(declaration.name.span, "a parameter has only a type, a name and an optional default");
            }
            let ty = self.resolve_variable_type(declaration, true);
            let default = declaration.value.as_ref().and_then(|value| self.evaluate_constant(value, &ty));
            parameters.push(Parameter { name: declaration.name.text.clone(), ty, default });
        }
        parameters
    }

    /// Checks the signature of a function or an event, and returns its function index.
    fn declare_function(&mut self, function: &ast::Function) -> Option<u16> {
        let name = &function.name;
        let parameters = self.check_parameters(&function.parameters);
        let return_type = function.result.as_ref().map_or(Type::Void, |result| self.resolve_type_name(result));
        if function.is_event {
            self.check_event_parameters(name, &function.parameters, &parameters, |ty| !matches!(ty, Type::Slice(_)));
            self.check_reserved_event(name, &parameters);
        }
        let kind = if function.is_event { FunctionKind::Event } else { FunctionKind::Function };
        let index = self.add_function(&name.text, kind, parameters, return_type, name.span)?;
        self.define_symbol(name, Resolution::Function(index));
        Some(index)
    }

    /// Checks the fixed signatures of the events that the runtime starts.
    fn check_reserved_event(&mut self, name: &Name, parameters: &[Parameter]) {
        if matches!(name.text.as_str(), "Init" | "Release") && !parameters.is_empty() {
            self.report_error(name.span, format!("`{}` starts automatically, so it cannot have parameters", name.text));
        } else if name.text == HEARD_EVENT && !matches!(parameters, [Parameter { ty: Type::Percept | Type::Error, .. }])
        {
            let message = format!(
                "`{HEARD_EVENT}` receives the object's percepts, so its signature must be \
                 `event {HEARD_EVENT}(Percept sound)`"
            );
            self.report_error(name.span, message);
        }
    }

    fn declare_output_event(&mut self, name: &Name, declarations: &[Variable]) {
        let parameters = self.check_parameters(declarations);
        self.check_event_parameters(name, declarations, &parameters, |ty| ty.is_plain() || *ty == Type::String);
        if let Some(index) = self.check_next_index(self.program.outputs.len(), "output events", name.span) {
            self.program.outputs.push(OutputEvent { name: name.text.clone(), parameters });
            self.define_symbol(name, Resolution::OutputEvent(index));
        }
    }

    fn check_event_parameters(
        &mut self,
        name: &Name,
        declarations: &[Variable],
        parameters: &[Parameter],
        is_allowed: fn(&Type) -> bool,
    ) {
        for (declaration, Parameter { ty, .. }) in declarations.iter().zip(parameters) {
            if !is_allowed(ty) && *ty != Type::Error {
                let message = format!("the event `{}` cannot have a parameter of type `{ty}`", name.text);
                self.report_error(declaration.name.span, message);
            }
        }
        let slot_count: u64 = parameters.iter().map(|parameter| parameter.ty.slot_count()).sum();
        if slot_count > MAX_EVENT_SLOTS as u64 {
            let message = format!(
                "an event may take at most {MAX_EVENT_SLOTS} values, got {slot_count}; a duration counts as two"
            );
            self.report_error(name.span, message);
        }
    }
}
