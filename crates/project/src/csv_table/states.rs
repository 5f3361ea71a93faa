//! Reads the row labels and the column headers of a transition matrix as states.

use hearken_core::pitch::parse_note;

/// The state of each row and of each column. One is a permutation of the other.
pub(super) struct MatrixStates {
    pub rows: Vec<i64>,
    pub columns: Vec<i64>,
}

/// Parses a state, which is an integer or a note name such as `C4`.
pub(super) fn parse_state(cell: &str) -> Option<i64> {
    cell.parse::<i32>().ok().map(i64::from).or(parse_note(cell))
}

/// Returns the states if `labels` and `headers` name the same ones, in any order.
pub(super) fn match_states(labels: &[&str], headers: &[&str]) -> Option<MatrixStates> {
    if labels.len() != headers.len() {
        return None;
    }
    let parse_states = |cells: &[&str]| cells.iter().map(|cell| parse_state(cell)).collect::<Option<Vec<_>>>();
    // A name such as `a1` is a note only if the other axis spells it as one.
    if labels.iter().zip(headers).all(|(label, header)| label.eq_ignore_ascii_case(header)) {
        let states = parse_states(labels).or_else(|| parse_states(headers))?;
        return Some(MatrixStates { rows: states.clone(), columns: states });
    }
    let states = MatrixStates { rows: parse_states(labels)?, columns: parse_states(headers)? };
    let [sorted_rows, sorted_columns] = [&states.rows, &states.columns].map(|states| {
        let mut sorted_states = states.clone();
        sorted_states.sort_unstable();
        sorted_states
    });
    (sorted_rows == sorted_columns).then_some(states)
}
