//! Control-flow analysis of the typed tree.

use hearken_script::ir::types::Type;

use crate::script::hir::TypedStatement;

/// Returns whether control can reach the end of `statements`.
pub fn can_reach_end(statements: &[TypedStatement]) -> bool {
    statements.iter().all(|statement| match statement {
        TypedStatement::Return(_) | TypedStatement::Break | TypedStatement::Continue => false,
        TypedStatement::If(_, then, else_branch) => can_reach_end(then) || can_reach_end(else_branch),
        TypedStatement::Loop(typed_loop) => !typed_loop.condition.is_constant_true() || has_break(&typed_loop.body),
        TypedStatement::Switch { subject, cases } => {
            let label_count: usize = cases.iter().map(|case| case.labels.len()).sum();
            let is_exhaustive = cases.iter().any(|case| case.is_default)
                || matches!(&subject.ty, Type::Enum(definition) if definition.variants.len() == label_count);
            !is_exhaustive || cases.iter().any(|case| can_reach_end(&case.body) || has_break(&case.body))
        }
        _ => true,
    })
}

/// Returns whether a statement in `body` can end the loop whose body it is.
pub fn can_exit_loop(body: &[TypedStatement]) -> bool {
    has_break(body) || has_return(body)
}

/// A `break` in a nested loop or switch does not count, since it ends only that construct.
fn has_break(statements: &[TypedStatement]) -> bool {
    statements.iter().any(|statement| match statement {
        TypedStatement::Break => true,
        TypedStatement::If(_, then, else_branch) => has_break(then) || has_break(else_branch),
        _ => false,
    })
}

/// A `stop` counts, since it may end the current thread.
fn has_return(statements: &[TypedStatement]) -> bool {
    statements.iter().any(|statement| match statement {
        TypedStatement::Return(_) | TypedStatement::Stop(..) => true,
        TypedStatement::If(_, then, else_branch) => has_return(then) || has_return(else_branch),
        TypedStatement::Loop(typed_loop) => has_return(&typed_loop.body),
        TypedStatement::Switch { cases, .. } => cases.iter().any(|case| has_return(&case.body)),
        _ => false,
    })
}
