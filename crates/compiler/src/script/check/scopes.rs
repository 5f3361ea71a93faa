//! Lexical scopes and name resolution.

use std::collections::HashMap;
use std::sync::Arc;

use hearken_core::text::suggestions::find_closest;
use hearken_script::ir::object::Field;
use hearken_script::ir::types::{EnumType, Slots, Type};
use hearken_syntax::ast::Name;
use hearken_syntax::diagnostic::Diagnostic;
use hearken_syntax::source::Span;

use super::Checker;
use crate::script::hir::Root;

/// A suggestion costs a pass over all names, so none is computed once there are this many diagnostics.
const MAX_SUGGESTION_COUNT: usize = 100;

/// What a name resolves to. Each `u16` is an index into the corresponding table of the program.
#[derive(Clone)]
pub enum Resolution {
    Variable {
        root: Root,
        ty: Type,
        is_writable: bool,
    },
    /// A compile-time value, which includes the handle of a source, a filter, a channel or a native object.
    Constant(Slots, Type),
    /// A function or an event.
    Function(u16),
    OutputEvent(u16),
    Enum(Arc<EnumType>),
    Bus(u16),
    Snapshot(u16),
}

impl Resolution {
    /// The resolution of a name whose declaration has a reported error. Uses of the name cause no further errors.
    pub const ERROR: Self = Self::Constant([0; 2], Type::Error);
}

pub struct Symbol {
    pub resolution: Resolution,
    pub span: Span,
    pub use_count: u32,
    /// The uses that cannot make a channel or a source audible: calls of its methods other than `Play`.
    pub silent_use_count: u32,
}

pub type Scope = HashMap<String, Symbol>;

#[derive(Default)]
pub struct SymbolTable {
    /// The file's scope, the object's scope, and then the open blocks of the current function.
    pub scopes: Vec<Scope>,
}

impl SymbolTable {
    /// Finds the innermost symbol called `name`, without counting a use.
    pub fn find_symbol(&mut self, name: &str) -> Option<&mut Symbol> {
        self.scopes.iter_mut().rev().find_map(|scope| scope.get_mut(name))
    }

    /// Resolves `name`, and counts a use.
    pub fn resolve_name(&mut self, name: &str) -> Option<Resolution> {
        let symbol = self.find_symbol(name)?;
        symbol.use_count += 1;
        Some(symbol.resolution.clone())
    }

    /// Resolves `name`, and counts a use, only if `name` is that of an enum.
    pub fn resolve_enum(&mut self, name: &str) -> Option<Arc<EnumType>> {
        let symbol = self.find_symbol(name)?;
        let Resolution::Enum(definition) = &symbol.resolution else { return None };
        symbol.use_count += 1;
        Some(definition.clone())
    }
}

impl Checker<'_> {
    /// Adds `name` to the innermost scope.
    pub fn define_symbol(&mut self, name: &Name, resolution: Resolution) {
        if let Resolution::Variable { root: Root::Local { register, .. }, ty, is_writable } = &resolution {
            self.function.locals.push(Field {
                name: name.text.clone(),
                ty: ty.clone(),
                address: (*register).into(),
                is_writable: *is_writable,
            });
        }
        let Some(scope) = self.symbols.scopes.last_mut() else { return };
        if let Some(first) = scope.get(&name.text) {
            let error = Diagnostic::error(name.span, format!("`{}` is declared twice", name.text));
            self.diagnostics.push(error.related(first.span, "first declared here"));
        } else {
            scope.insert(name.text.clone(), Symbol { resolution, span: name.span, use_count: 0, silent_use_count: 0 });
        }
        self.record_symbols(name.span, |checker| {
            let symbol = checker.symbols.scopes.last().and_then(|scope| scope.get(&name.text));
            symbol.map_or_default(|symbol| vec![checker.describe_symbol(&name.text, symbol)])
        });
    }

    /// Reports that no `category` is called `name`.
    ///
    /// The help suggests the closest of `extra_candidates` and of the symbols that satisfy `is_candidate`. If none is
    /// close, the help is `fallback_help`.
    pub fn report_unknown_name(
        &mut self,
        name: &Name,
        category: &str,
        is_candidate: fn(&Resolution) -> bool,
        extra_candidates: &[&str],
        fallback_help: Option<&str>,
    ) {
        // The declaration may be in text that the parser skipped.
        if self.input.trees.iter().any(|tree| tree.skipped_names.contains(&name.text)) {
            return;
        }
        let mut help = fallback_help.map(str::to_owned);
        if self.diagnostics.len() < MAX_SUGGESTION_COUNT {
            let symbols = self.symbols.scopes.iter().flatten().filter(|(_, symbol)| is_candidate(&symbol.resolution));
            let candidates = symbols.map(|(name, _)| name.as_str()).chain(extra_candidates.iter().copied());
            if let Some(closest) = find_closest(&name.text, candidates) {
                help = Some(format!("did you mean `{closest}`?"));
            }
        }
        self.report(Diagnostic::error(name.span, format!("unknown {category} `{}`", name.text)).maybe_help(help));
    }
}
