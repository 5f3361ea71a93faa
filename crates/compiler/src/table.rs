//! Table literals: lists of rows, each a list of numbers.

use hearken_script::ir::object::Table;
use hearken_syntax::ast::{Expression, ExpressionKind};
use hearken_syntax::diagnostic::Diagnostic;

/// Evaluates a table literal, whose rows must be of equal length.
///
/// Returns `Ok(None)` if `evaluate_cell`, which reports its own errors, fails for any cell.
pub fn evaluate_table<'tree>(
    literal: &'tree Expression,
    mut evaluate_cell: impl FnMut(&'tree Expression) -> Option<f64>,
) -> Result<Option<Table>, Diagnostic> {
    let rows = get_elements(literal)?;
    let column_count = get_elements(&rows[0])?.len();
    let mut cells = Vec::new();
    for row in rows {
        let row_cells = get_elements(row)?;
        if row_cells.len() != column_count {
            let message = format!("this row has {} columns, but the first row has {column_count}", row_cells.len());
            return Err(Diagnostic::error(row.span, message));
        }
        cells.extend(row_cells.iter().map(&mut evaluate_cell));
    }
    let cells: Option<Vec<f64>> = cells.into_iter().collect();
    Ok(cells.map(|cells| Table { columns: column_count, cells, ..Table::default() }))
}

fn get_elements(list: &Expression) -> Result<&[Expression], Diagnostic> {
    match &list.kind {
        ExpressionKind::List(elements) if !elements.is_empty() => Ok(elements),
        _ => Err(Diagnostic::error(list.span, "expected rows of numbers, such as `[[0.1, 0.9], [0.5, 0.5]]`")),
    }
}
