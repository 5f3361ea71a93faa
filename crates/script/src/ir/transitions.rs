//! The sparse transition table of a Markov chain of any order.
//!
//! Each row is `[history..., next_state, weight]`, with the newest state of the history first. Rows are sorted.
//! Every suffix of a history has rows too, so that a chain can back off to a lower order.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::iter::repeat;

use super::object::{Table, TableFormat};

/// The maximum number of states in a history.
pub const MAX_ORDER: usize = 8;
/// Pads a history that is shorter than the order of the chain.
const PADDING: i64 = i64::MAX;

/// The weight of each state sequence. A sequence is a history, oldest state first, followed by the next state.
pub type SequenceWeights = BTreeMap<Vec<i64>, f64>;

/// Builds the transition table for the sequences in `weights` that have a positive weight.
pub fn build_table(weights: &SequenceWeights) -> Table {
    let order = weights.keys().map(|states| states.len() - 1).max().unwrap_or(0);
    let mut rows = BTreeMap::<Vec<i64>, f64>::new();
    for (states, weight) in weights.iter().filter(|(_, weight)| **weight > 0.0) {
        let Some((next_state, history)) = states.split_last() else { continue };
        for length in 0..=history.len() {
            let suffix = history.iter().rev().take(length).copied().chain(repeat(PADDING)).take(order);
            *rows.entry(suffix.chain([*next_state]).collect()).or_default() += weight;
        }
    }
    let cells =
        rows.into_iter().flat_map(|(states, weight)| states.into_iter().map(|state| state as f64).chain([weight]));
    Table { columns: order + 2, cells: cells.collect(), format: TableFormat::Transitions }
}

/// Returns the cells of the rows whose history is exactly `history`, which has the newest state first.
pub(crate) fn find_rows<'a>(table: &'a Table, history: &[i64]) -> &'a [f64] {
    let columns = table.columns;
    let order = columns - 2;
    let compare_row = |row: usize| {
        let key = history.iter().chain(repeat(&PADDING)).map(|state| *state as f64).take(order);
        table.cells[row * columns..][..order].iter().copied().partial_cmp(key)
    };
    // A binary search for the first row whose ordering against `history` satisfies `predicate`.
    let find_first_row = |predicate: fn(Ordering) -> bool| {
        let mut low = 0;
        let mut high = table.rows().len();
        while low < high {
            let middle = low.midpoint(high);
            if compare_row(middle).is_some_and(predicate) {
                high = middle;
            } else {
                low = middle + 1;
            }
        }
        low
    };
    &table.cells[find_first_row(Ordering::is_ge) * columns..find_first_row(Ordering::is_gt) * columns]
}

#[cfg(test)]
mod tests {
    use proptest::collection::{btree_map, vec};
    use proptest::prelude::*;

    use super::*;
    use crate::test_support::proptest_config;

    proptest! {
        #![proptest_config(proptest_config())]

        #[test]
        fn rows_sum_the_sequences_that_end_with_the_history(
            weights in btree_map(vec(0_i64..3, 3), (1_u8..9).prop_map(f64::from), 1..20),
            history in vec(0_i64..3, 0..=2),
        ) {
            let mut expected = BTreeMap::<i64, f64>::new();
            for (states, weight) in &weights {
                if states[..2].ends_with(&history) {
                    *expected.entry(states[2]).or_default() += weight;
                }
            }
            let table = build_table(&weights);
            let newest_first: Vec<_> = history.into_iter().rev().collect();
            let rows = find_rows(&table, &newest_first).chunks(4);
            let actual: Vec<_> = rows.map(|row| (row[2] as i64, row[3])).collect();
            prop_assert_eq!(actual, Vec::from_iter(expected));
        }
    }
}
