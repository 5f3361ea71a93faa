//! Collects the symbols that a name in a script could refer to, for an editor's query.

use hearken_script::ir::built_in::sound;
use hearken_script::ir::declarations::{Signature, format_parameters};
use hearken_script::ir::mix::MASTER;
use hearken_script::ir::types::{EnumType, Type};
use hearken_syntax::ast::Argument;
use hearken_syntax::source::Span;

use super::Checker;
use super::scopes::{Resolution, Symbol};
use super::types::list_built_in_types;
use crate::completion::{SymbolInfo, SymbolKind};

pub fn describe_variants(definition: &EnumType) -> Vec<SymbolInfo> {
    definition
        .variants
        .iter()
        .map(|variant| SymbolInfo::new(variant, SymbolKind::Constant, format!("{}.{variant}", definition.name)))
        .collect()
}

pub fn describe_signatures(signatures: &[Signature]) -> Vec<SymbolInfo> {
    signatures.iter().map(SymbolInfo::from).collect()
}

impl Checker<'_> {
    /// Adds the result of `list_symbols` to the completion query, if `span` contains the queried word.
    pub fn record_symbols(&mut self, span: Span, list_symbols: impl FnOnce(&Self) -> Vec<SymbolInfo>) {
        if self.resolver.get_completion_symbols(span).is_none() {
            return;
        }
        let symbols = list_symbols(self);
        if let Some(results) = self.resolver.get_completion_symbols(span) {
            results.extend(symbols);
        }
    }

    /// Offers parameter names for each argument that has a name, or that is a bare name and so may become one.
    pub fn record_parameter_symbols(&mut self, overloads: &[Signature], arguments: &[Argument]) {
        for span in arguments.iter().filter_map(Argument::possible_name) {
            self.record_symbols(span, |_| {
                overloads
                    .iter()
                    .flat_map(|signature| &signature.parameters)
                    .map(|parameter| SymbolInfo::new(&parameter.name, SymbolKind::Port, parameter.to_string()))
                    .collect()
            });
        }
    }

    pub fn describe_symbol(&self, name: &str, symbol: &Symbol) -> SymbolInfo {
        let (kind, signature) = match &symbol.resolution {
            Resolution::Constant(slots, ty) if ty.is_plain() => {
                (SymbolKind::Constant, format!("const {ty} {name} = {}", ty.decode(slots, &[])))
            }
            Resolution::Variable { ty, .. } | Resolution::Constant(_, ty) => {
                (SymbolKind::Variable, format!("{ty} {name}"))
            }
            Resolution::Function(index) if self.is_event(*index) => {
                (SymbolKind::Event, format!("event {}", self.get_signature(*index)))
            }
            Resolution::Function(index) => (SymbolKind::Function, format!("function {}", self.get_signature(*index))),
            Resolution::OutputEvent(index) => {
                let parameters = format_parameters(&self.program.outputs[usize::from(*index)].parameters);
                (SymbolKind::Event, format!("output event {name}({parameters})"))
            }
            Resolution::Enum(definition) => {
                (SymbolKind::Type, format!("enum {name} {{ {} }}", definition.variants.join(", ")))
            }
            Resolution::Bus(_) => (SymbolKind::Variable, format!("bus {name}")),
            Resolution::Snapshot(_) => (SymbolKind::Variable, format!("snapshot {name}")),
        };
        SymbolInfo::new(name, kind, signature).with_declaration_span(symbol.span)
    }

    /// Returns every symbol that an unqualified name can refer to in the current scope, innermost first.
    pub fn list_symbols(&self) -> Vec<SymbolInfo> {
        let declared = self.symbols.scopes.iter().rev().flatten();
        let mut symbols: Vec<_> = declared.map(|(name, symbol)| self.describe_symbol(name, symbol)).collect();
        symbols.extend(describe_signatures(&self.library.functions));
        symbols.extend(describe_signatures(&sound::clock_functions()));
        symbols.extend(list_built_in_types().map(|(name, _)| SymbolInfo::new(name, SymbolKind::Type, name)));
        for object_type in &self.library.types {
            let symbol = SymbolInfo::new(object_type.name, SymbolKind::Type, object_type.name);
            symbols.push(SymbolInfo { doc: object_type.doc.to_owned(), ..symbol });
        }
        symbols.push(SymbolInfo::new("Print", SymbolKind::Function, "Print(…)"));
        symbols.push(SymbolInfo::new(MASTER, SymbolKind::Variable, "bus Master"));
        symbols
    }

    pub fn list_symbols_of_kind(&self, kind: SymbolKind) -> Vec<SymbolInfo> {
        self.list_symbols().into_iter().filter(|symbol| symbol.kind == kind).collect()
    }

    pub fn list_member_symbols(&self, ty: &Type) -> Vec<SymbolInfo> {
        match ty {
            Type::Array(..) | Type::Slice(_) => {
                let length = SymbolInfo::new("Length", SymbolKind::Function, "integer Length()");
                [vec![length], describe_signatures(&self.list_methods(ty))].concat()
            }
            Type::Enum(_) => vec![SymbolInfo::new("Index", SymbolKind::Function, "integer Index()")],
            _ => describe_signatures(&self.list_methods(ty)),
        }
    }
}
