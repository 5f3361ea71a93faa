//! Passes checked statements to the code generator in batches, since the typed tree of a large script would take far more
//! memory than its bytecode.

use hearken_script::ir::object::FunctionKind;
use hearken_syntax::ast::{Statement, StatementKind};

use super::Checker;
use super::flow::can_reach_end;
use crate::script::emit::SETUP_INDEX;
use crate::script::hir::{Body, TypedStatement};

/// The amount of source text after which the pending statements of a function are emitted.
const MAX_PENDING_SOURCE_BYTES: usize = 64 << 10;
/// The number of field initializers after which the pending ones are emitted.
const MAX_PENDING_INITIALIZER_COUNT: usize = 16_384;

impl Checker<'_> {
    /// Checks `statement`, which is in no loop or branch, and appends it to the current function.
    pub fn append_statement(&mut self, statement: &Statement) {
        if let StatementKind::Block(statements) = &statement.kind {
            return self.with_scope(|checker| {
                for statement in statements {
                    checker.append_statement(statement);
                }
            });
        }
        let checked = self.check_statement(statement);
        self.function.pending_statements.extend(checked);
        self.function.pending_source_bytes += statement.span.range().len();
        if self.function.pending_source_bytes > MAX_PENDING_SOURCE_BYTES {
            self.emit_pending_statements(false);
        }
    }

    /// Emits the pending statements of the current function, and its final `Return` if `is_last`.
    pub fn emit_pending_statements(&mut self, is_last: bool) {
        let function = &mut self.function;
        let statements = std::mem::take(&mut function.pending_statements);
        function.pending_source_bytes = 0;
        function.is_end_unreachable |= !can_reach_end(&statements);
        let body = Body { statements, local_register_count: function.max_register_count, span: function.span };
        self.emit_body(self.function.index.into(), &body, is_last);
    }

    /// Appends the initializer of a field to the setup function.
    pub fn append_setup_statement(&mut self, statement: TypedStatement) {
        self.program.functions[SETUP_INDEX].kind = FunctionKind::Automatic;
        self.setup.statements.push(statement);
        self.setup.local_register_count = self.setup.local_register_count.max(self.function.max_register_count);
        if self.setup.statements.len() == MAX_PENDING_INITIALIZER_COUNT {
            self.emit_setup_statements(false);
        }
    }

    /// Emits the pending statements of the setup function, and its final `Return` if `is_last`.
    pub fn emit_setup_statements(&mut self, is_last: bool) {
        let body = Body { statements: std::mem::take(&mut self.setup.statements), ..self.setup };
        self.emit_body(SETUP_INDEX, &body, is_last);
    }

    /// Does nothing after an error, which may have left the typed tree invalid.
    fn emit_body(&mut self, function_index: usize, body: &Body, is_last: bool) {
        let new_diagnostics = &self.diagnostics[self.leading_warning_count..];
        self.leading_warning_count += new_diagnostics.iter().take_while(|diagnostic| !diagnostic.is_error).count();
        if self.leading_warning_count == self.diagnostics.len() {
            self.generator.emit_body(&mut self.program, self.resolver.sources(), function_index, body, is_last);
        }
    }
}
