//! Name resolution in one patch. Assignments may be in any order, so each is lowered at its first use.

use std::collections::HashMap;

use hearken_core::text::suggestions::format_suggestion;
use hearken_script::ir::plan::Operand;
use hearken_script::ir::unit::PortKind;
use hearken_syntax::Tree;
use hearken_syntax::ast::{Expression, Item, Name, PatchItem};
use hearken_syntax::diagnostic::Diagnostic;
use hearken_syntax::source::Span;

use super::PlanBuilder;
use super::schedule::create_delay_free_loop_error;
use super::signal::{Signal, Wire};
use crate::completion::{SymbolInfo, SymbolKind};

/// A suggestion costs a pass over all names, so none is computed once there are this many diagnostics.
const MAX_SUGGESTION_COUNT: usize = 100;

/// A reference to a wire from within that wire's own definition.
struct FeedbackReference<'tree> {
    /// The output that the reference selects, as in `wire.member`.
    member: Option<&'tree Name>,
    placeholder: Operand,
    span: Span,
}

enum BindingState<'tree> {
    Pending(&'tree Expression),
    /// The expression is being lowered, and these references to it have been found.
    InProgress(Vec<FeedbackReference<'tree>>),
    /// `None` if the expression has an error, which has been reported.
    Lowered(Option<Wire>),
}

struct Binding<'tree> {
    state: BindingState<'tree>,
    span: Span,
    is_used: bool,
}

/// One instance of a patch: the top-level patch, or one call of a nested patch.
pub struct Scope<'tree, 'builder, 'resolver> {
    pub builder: &'builder mut PlanBuilder<'resolver>,
    pub tree: &'tree Tree,
    pub members: &'tree [PatchItem],
    bindings: HashMap<&'tree str, Binding<'tree>>,
}

impl<'tree, 'builder, 'resolver> Scope<'tree, 'builder, 'resolver> {
    /// Creates a scope in which each enum variant of `tree` is bound to its index.
    pub fn new(builder: &'builder mut PlanBuilder<'resolver>, tree: &'tree Tree, members: &'tree [PatchItem]) -> Self {
        let mut scope = Self { builder, tree, members, bindings: HashMap::new() };
        for (_, variants) in iter_enums(tree) {
            for (index, variant) in variants.iter().enumerate() {
                scope.bind_signal(variant, Some(Signal::constant(index as f32)));
            }
        }
        // An unused variant gets no warning.
        for binding in scope.bindings.values_mut() {
            binding.is_used = true;
        }
        scope
    }

    /// Binds `name` to `signal`, which is `None` after a reported error.
    pub fn bind_signal(&mut self, name: &'tree Name, signal: Option<Signal>) {
        self.insert_binding(name, BindingState::Lowered(signal.map(Wire::Signal)));
    }

    fn insert_binding(&mut self, name: &'tree Name, state: BindingState<'tree>) {
        if let Some(first) = self.bindings.get(name.text.as_str()) {
            let error = Diagnostic::error(name.span, format!("`{}` is defined twice", name.text))
                .related(first.span, "first defined here")
                .help("each name in a patch refers to one wire");
            self.builder.diagnostics.push(error);
        } else {
            self.bindings.insert(&name.text, Binding { state, span: name.span, is_used: false });
        }
    }

    /// Lowers every assignment. The input ports must already be bound.
    pub fn lower_assignments(&mut self) {
        for member in self.members {
            if let PatchItem::Assignment(name, value) = member {
                self.insert_binding(name, BindingState::Pending(value));
            }
        }
        for member in self.members {
            if let PatchItem::Assignment(name, _) = member {
                self.lower_binding(&name.text);
            }
        }
    }

    /// Lowers the expression of `name` if it is pending, and then resolves the placeholders that refer to it.
    fn lower_binding(&mut self, name: &str) {
        let Some(Binding { state, .. }) = self.bindings.get_mut(name) else { return };
        let BindingState::Pending(expression) = *state else { return };
        *state = BindingState::InProgress(Vec::new());
        let wire = self.lower_expression(expression);

        let Some(Binding { state, .. }) = self.bindings.get_mut(name) else { return };
        let previous_state = std::mem::replace(state, BindingState::Lowered(wire.clone()));
        if let BindingState::InProgress(references) = previous_state
            && let Some(wire) = wire
        {
            for reference in references {
                self.resolve_feedback(name, wire.clone(), reference);
            }
        }
    }

    fn resolve_feedback(&mut self, name: &str, wire: Wire, reference: FeedbackReference<'_>) {
        let FeedbackReference { member, placeholder, span } = reference;
        let Some(wire) = self.select_output(wire, member) else { return };
        let source_label = format!("`{name}`");
        let signal = self.builder.check_connection(&wire, &source_label, span, PortKind::Audio, "a feedback loop");
        let Some(signal) = signal else { return };
        let operand = self.builder.resolve_alias(signal.operand);
        if operand == placeholder {
            self.builder.diagnostics.push(create_delay_free_loop_error(span));
        } else if let Operand::Buffer(buffer) = placeholder {
            self.builder.aliases.insert(buffer, operand);
        }
    }

    /// Returns the value of `name`, or of `name.member`.
    pub fn resolve_name(&mut self, name: &str, member: Option<&'tree Name>, span: Span) -> Option<Wire> {
        self.lower_binding(name);
        self.record_symbols(span, Self::list_symbols);
        let Some(binding) = self.bindings.get_mut(name) else {
            // The definition may be in text that the parser skipped.
            if self.tree.is_partial {
                return None;
            }
            let mut error = Diagnostic::error(span, format!("unknown port or wire `{name}`"));
            if self.builder.diagnostics.len() < MAX_SUGGESTION_COUNT {
                error = error.maybe_help(format_suggestion(name, self.bindings.keys().copied()));
            }
            return self.builder.report(error);
        };
        binding.is_used = true;
        match &mut binding.state {
            BindingState::InProgress(references) => {
                let placeholder = self.builder.allocate_operand(PortKind::Audio);
                references.push(FeedbackReference { member, placeholder, span });
                self.builder.placeholders.push((placeholder, span));
                Some(Wire::Signal(Signal::unbounded(PortKind::Audio, placeholder)))
            }
            BindingState::Lowered(Some(wire)) => {
                let wire = wire.clone();
                self.select_output(wire, member)
            }
            _ => None,
        }
    }

    /// Returns the output `member` of a bundle, or `wire` itself if there is no `member`.
    pub fn select_output(&mut self, wire: Wire, member: Option<&Name>) -> Option<Wire> {
        let Some(member) = member else { return Some(wire) };
        let Wire::Bundle(outputs) = wire else {
            let message = format!("`.{}` requires a unit with several outputs", member.text);
            return self.builder.report_error(member.span, message);
        };
        self.record_symbols(member.span, |_| {
            outputs
                .iter()
                .map(|(name, signal)| SymbolInfo::new(name, SymbolKind::Variable, format!("{} {name}", signal.kind)))
                .collect()
        });
        if let Some((_, signal)) = outputs.iter().find(|(name, _)| *name == member.text) {
            return Some(Wire::Signal(*signal));
        }
        let help = format_suggestion(&member.text, outputs.iter().map(|(name, _)| name.as_str()));
        self.builder
            .report(Diagnostic::error(member.span, format!("unknown output `{}`", member.text)).maybe_help(help))
    }

    /// Adds the result of `list_symbols` to the completion query, if `span` contains the queried word.
    pub fn record_symbols(&mut self, span: Span, list_symbols: impl FnOnce(&Self) -> Vec<SymbolInfo>) {
        if self.builder.resolver.get_completion_symbols(span).is_none() {
            return;
        }
        let symbols = list_symbols(self);
        if let Some(results) = self.builder.resolver.get_completion_symbols(span) {
            results.extend(symbols);
        }
    }

    /// Returns the wires of this scope, and then all units.
    pub fn list_symbols(&self) -> Vec<SymbolInfo> {
        let wires = self.bindings.iter().map(|(&name, binding)| {
            let signature = match &binding.state {
                BindingState::Lowered(Some(Wire::Signal(signal))) => format!("{} {name}", signal.kind),
                BindingState::Lowered(Some(Wire::Bundle(outputs))) => {
                    let lines = outputs.iter().map(|(output, signal)| format!("{} {name}.{output}", signal.kind));
                    lines.collect::<Vec<_>>().join("\n")
                }
                _ => name.to_owned(),
            };
            SymbolInfo::new(name, SymbolKind::Variable, signature).with_declaration_span(binding.span)
        });
        wires.chain(self.iter_units().map(SymbolInfo::from)).collect()
    }

    pub fn find_definition_span(&self, name: &str) -> Option<Span> {
        self.bindings.get(name).map(|binding| binding.span)
    }

    pub fn report_unused_wires(&mut self) {
        for (name, binding) in &self.bindings {
            if !binding.is_used && !name.starts_with('_') {
                self.builder.diagnostics.push(Diagnostic::warning(binding.span, format!("`{name}` is never used")));
            }
        }
    }
}

/// Iterates over the name and the variants of each enum in `tree`.
pub fn iter_enums(tree: &Tree) -> impl Iterator<Item = (&Name, &[Name])> {
    tree.items.iter().filter_map(|item| match item {
        Item::Enum { name, variants } => Some((name, &variants[..])),
        _ => None,
    })
}
