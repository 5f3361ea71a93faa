//! Warnings for code that is valid but probably unintended.

use std::collections::{HashMap, HashSet};

use hearken_script::ir::types::Type;
use hearken_syntax::diagnostic::Diagnostic;
use hearken_syntax::source::Span;

use super::Checker;
use super::scopes::{Resolution, Symbol};
use crate::script::hir::Root;

/// An infinite loop that contains no `next` or `wait`. It is a busy loop unless one of its callees suspends.
pub struct InfiniteLoop {
    pub span: Span,
    pub callees: Vec<u16>,
}

/// Facts that the checker collects, from which warnings are derived once the entire object has been checked.
#[derive(Default)]
pub struct LintState {
    pub infinite_loops: Vec<InfiniteLoop>,
    /// Whether `Play` is called on a source, which may start any channel that the source is assigned to.
    pub has_source_play_call: bool,
    /// The functions that contain a `next` or a `wait`.
    suspending_functions: Vec<u16>,
    /// The reverse call graph: the callers of each function.
    callers: HashMap<u16, Vec<u16>>,
    warnings: Vec<Diagnostic>,
}

impl LintState {
    /// Returns the functions that suspend, directly or through their callees.
    fn find_suspending_functions(&self) -> HashSet<u16> {
        let mut suspending = HashSet::new();
        let mut stack = self.suspending_functions.clone();
        while let Some(function) = stack.pop() {
            if suspending.insert(function)
                && let Some(callers) = self.callers.get(&function)
            {
                stack.extend(callers);
            }
        }
        suspending
    }
}

impl Checker<'_> {
    /// Adds the function that has just been checked to the call graph.
    pub fn record_call_graph(&mut self, function_index: u16) {
        if self.function.suspend_count > 0 {
            self.lints.suspending_functions.push(function_index);
        }
        for callee in &self.function.callees {
            self.lints.callers.entry(*callee).or_default().push(function_index);
        }
    }

    /// Removes the innermost scope, and lints its symbols. A name that starts with `_` is exempt.
    pub fn close_scope(&mut self) {
        let Some(scope) = self.symbols.scopes.pop() else { return };
        for (name, symbol) in scope {
            if !name.starts_with('_')
                && let Some(warning) = self.lint_symbol(&name, &symbol)
            {
                self.lints.warnings.push(warning);
            }
        }
    }

    fn lint_symbol(&self, name: &str, symbol: &Symbol) -> Option<Diagnostic> {
        let ty = match &symbol.resolution {
            Resolution::Function(index) if self.is_event(*index) => return None,
            Resolution::Variable { root: Root::Shared(_), .. } if symbol.use_count > 0 => return None,
            Resolution::Variable { ty, .. } | Resolution::Constant(_, ty) => ty.innermost(),
            _ => &Type::Void,
        };
        // A local channel or source is an alias of one that the object declares, which is linted instead.
        let is_local = matches!(symbol.resolution, Resolution::Variable { root: Root::Local { .. }, .. });
        let is_silent = !is_local && symbol.use_count == symbol.silent_use_count;
        let is_routed = || self.program.sources.iter().any(|source| source.name == name && source.channel.is_some());
        let (message, help) = match ty {
            Type::Source(_) if is_routed() => return None,
            _ if symbol.use_count == 0 => {
                (format!("`{name}` is never used"), format!("remove it, or name it `_{name}`"))
            }
            Type::Channel if is_silent && !self.lints.has_source_play_call => {
                (format!("the channel `{name}` never plays"), format!("call `{name}.Play();`"))
            }
            Type::Source(_) if is_silent => (
                format!("the source `{name}` is never assigned to a channel, so it is silent"),
                "end its declaration with `-> Master`, or pass it to a channel's `SetSource`".to_owned(),
            ),
            Type::Filter(_) if is_silent => (
                format!("the filter `{name}` is never added to a channel"),
                "pass it to a channel's `AddFilter`".to_owned(),
            ),
            _ => return None,
        };
        Some(Diagnostic::warning(symbol.span, message).help(help))
    }

    /// Closes the object's scope, and reports all warnings.
    pub fn report_warnings(&mut self) {
        // The file's scope is not linted, since other objects may use its symbols.
        self.close_scope();
        let suspending = self.lints.find_suspending_functions();
        for InfiniteLoop { span, callees } in &self.lints.infinite_loops {
            if !callees.iter().any(|callee| suspending.contains(callee)) {
                let message =
                    "this infinite loop has no `next` or `wait`, so it exhausts the thread's instruction budget";
                let help = "suspend the thread inside the loop, as in `next = 10::ms;`";
                self.lints.warnings.push(Diagnostic::warning(*span, message).help(help));
            }
        }
        // An error can hide the uses of a symbol, so warnings would be spurious.
        if !self.diagnostics.iter().any(|diagnostic| diagnostic.is_error) {
            self.diagnostics.append(&mut self.lints.warnings);
        }
    }
}
