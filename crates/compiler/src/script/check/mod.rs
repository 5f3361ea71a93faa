//! The type checker. It resolves names, fills the program's tables, and builds the typed tree of each function.

mod calls;
mod completion;
mod emission;
mod expressions;
mod fields;
mod flow;
mod functions;
mod items;
mod lints;
mod mix;
mod operators;
mod scopes;
mod sounds;
mod source_arrays;
mod statements;
mod types;

use std::collections::HashMap;

use hearken_script::ir::mix::{Bus, MASTER};
use hearken_script::ir::object::ObjectProgram;
use hearken_script::ir::types::{Slot, Type};
use hearken_script::library::Library;
use hearken_syntax::diagnostic::Diagnostic;
use hearken_syntax::source::Span;

use self::functions::FunctionContext;
use self::lints::LintState;
use self::scopes::SymbolTable;
use self::source_arrays::SourceArrayState;
use super::Input;
use super::emit::CodeGenerator;
use super::hir::{Body, TypedExpression};
use crate::AssetResolver;

struct Checker<'a> {
    input: &'a Input<'a>,
    library: &'a Library,
    resolver: &'a mut dyn AssetResolver,
    diagnostics: &'a mut Vec<Diagnostic>,
    program: ObjectProgram,
    symbols: SymbolTable,
    /// The return type of each entry of `program.functions`.
    return_types: Vec<Type>,
    /// The assignments of the field initializers that are not constant, and have not been emitted yet.
    setup: Body,
    generator: CodeGenerator,
    /// The length of a prefix of `diagnostics` that is known to have no error.
    leading_warning_count: usize,
    source_arrays: SourceArrayState,
    /// The index of each entry of `program.strings`.
    string_indices: HashMap<String, Slot>,
    /// The function that is being checked.
    function: FunctionContext,
    lints: LintState,
}

/// Checks a sound object, and generates the code of each function as soon as that function has been checked.
pub fn compile_object(
    input: &Input<'_>,
    library: &Library,
    resolver: &mut dyn AssetResolver,
    diagnostics: &mut Vec<Diagnostic>,
) -> ObjectProgram {
    let mut checker = Checker {
        input,
        library,
        resolver,
        diagnostics,
        program: ObjectProgram {
            name: input.name.clone(),
            buses: vec![Bus::new(MASTER, 0)],
            ..ObjectProgram::default()
        },
        symbols: SymbolTable::default(),
        return_types: Vec::new(),
        setup: Body { span: input.span.unwrap_or_default(), ..Body::default() },
        generator: CodeGenerator::default(),
        leading_warning_count: 0,
        source_arrays: SourceArrayState::default(),
        string_indices: HashMap::new(),
        function: FunctionContext::default(),
        lints: LintState::default(),
    };
    checker.check_items();
    checker.separate_element_channels();
    checker.report_warnings();
    // A completion query that no expression has answered gets the names that are still in scope, such as those of
    // buses and snapshots, which have one meaning throughout the object.
    if checker.resolver.get_completion_symbols(input.extent).is_some_and(|symbols| symbols.is_empty()) {
        checker.record_symbols(input.extent, Checker::list_symbols);
    }
    if let Err(error) = checker.generator.finish_program(&mut checker.program) {
        checker.diagnostics.push(error);
    }
    checker.program
}

impl Checker<'_> {
    /// Records `diagnostic`, and returns an expression of the error type, which causes no further errors.
    fn report(&mut self, diagnostic: Diagnostic) -> TypedExpression {
        let span = diagnostic.span;
        self.diagnostics.push(diagnostic);
        TypedExpression::error(span)
    }

    fn report_error(&mut self, span: Span, message: impl Into<String>) -> TypedExpression {
        self.report(Diagnostic::error(span, message))
    }

    fn report_with_help(&mut self, span: Span, message: impl Into<String>, help: impl Into<String>) -> TypedExpression {
        self.report(Diagnostic::error(span, message).help(help))
    }

    /// Returns the index of the next entry of a table, or reports that the index would not fit in an instruction.
    fn check_next_index(&mut self, table_length: usize, plural_noun: &str, span: Span) -> Option<u16> {
        let index = u16::try_from(table_length).ok().filter(|index| *index < u16::MAX);
        if index.is_none() {
            self.report_error(span, format!("an object may have at most 65,535 {plural_noun}"));
        }
        index
    }

    /// Returns whether the parser skipped any text, in which case a missing declaration or statement may be in it.
    fn has_partial_tree(&self) -> bool {
        self.input.trees.iter().any(|tree| tree.is_partial)
    }
}
