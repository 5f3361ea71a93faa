//! The script type `MarkovMatrix`: a Markov chain of any order.

use hearken_core::time::Duration;

use super::blend::{Blend, Mixture};
use crate::ir::object::{Table, TableFormat};
use crate::ir::transitions::{MAX_ORDER, find_rows};
use crate::library::{Context, InitializerError, Methods, NativeResult, ScriptObject, Setup, SetupError};

/// The resolution of a chain of durations. With 12 states per beat, both triplets and sixteenth notes are integers.
pub const STATES_PER_BEAT: f64 = 12.0;

pub struct MarkovMatrix {
    tables: Mixture,
    /// The most recent states, with the newest first.
    history: [i64; MAX_ORDER],
    /// The number of valid states in `history`, which is at least 1.
    history_length: usize,
}

/// Returns the order of a dense transition matrix, which has `columns` to the power of its order rows.
fn find_dense_order(table: &Table) -> Option<usize> {
    (1..=MAX_ORDER).find(|order| table.columns.checked_pow(*order as u32) == Some(table.rows().len()))
}

/// The weighted states that may follow one history.
struct Distribution<'a> {
    /// One row of a dense matrix, or consecutive rows of a sparse transition table.
    cells: &'a [f64],
    table: &'a Table,
}

impl<'a> Distribution<'a> {
    /// Returns the distribution after `history`, which has the newest state first, or `None` if `table` has no entry.
    fn find(table: &'a Table, history: &[i64]) -> Option<Self> {
        let cells = if table.format == TableFormat::Transitions {
            // Back off to the longest run of recent states that the table contains.
            let max_length = history.len().min(table.columns - 2);
            (1..=max_length).rev().map(|length| find_rows(table, &history[..length])).find(|rows| !rows.is_empty())?
        } else {
            // The row index is the history as a number in base `columns`, with the oldest state as the most
            // significant digit. A history that is shorter than the order is padded with its oldest state.
            let mut row_index = 0;
            for age in (0..find_dense_order(table)?).rev() {
                let state = usize::try_from(history[age.min(history.len() - 1)]).ok();
                row_index = row_index * table.columns + state.filter(|state| *state < table.columns)?;
            }
            table.rows().nth(row_index)?
        };
        Some(Self { cells, table })
    }

    /// Returns the fallback distribution: the order-0 weights of a sparse table, or uniform weights for a dense one.
    fn fallback(table: &'a Table) -> Self {
        Self { cells: if table.format == TableFormat::Transitions { find_rows(table, &[]) } else { &[] }, table }
    }

    /// Iterates over each next state with its weight. A dense row with no non-zero weight is uniform.
    fn iter(&self) -> impl Iterator<Item = (i64, f64)> + Clone {
        let cells = self.cells;
        let columns = self.table.columns;
        let is_sparse = self.table.format == TableFormat::Transitions;
        let is_uniform = !is_sparse && cells.iter().all(|weight| *weight == 0.0);
        let state_count = if is_sparse { cells.len() / columns } else { columns };
        (0..state_count).map(move |index| {
            if is_sparse {
                let row_end = (index + 1) * columns;
                (cells[row_end - 2] as i64, cells[row_end - 1])
            } else {
                (index as i64, if is_uniform { 1.0 } else { cells[index] })
            }
        })
    }
}

impl MarkovMatrix {
    fn draw_state(&mut self, context: &mut Context<'_>) -> NativeResult<i64> {
        let history = &self.history[..self.history_length];
        let distribution = match self.tables.draw_table(context, |table| Distribution::find(table, history).is_some()) {
            Some(table) => Distribution::find(table, history),
            None => self.tables.draw_table(context, |_| true).map(Distribution::fallback),
        };
        let distribution =
            distribution.ok_or("this `MarkovMatrix` is empty: give it rows, or interpolate into it first")?;
        let weights = distribution.iter().map(|(_, weight)| weight);
        context.spend(distribution.table.columns + distribution.cells.len());
        let index = context.chance().weighted(weights.clone(), weights.sum());
        let state = index.and_then(|index| distribution.iter().nth(index)).map_or(0, |(state, _)| state);
        self.push_state(context, state);
        Ok(state)
    }

    fn draw_duration(&mut self, context: &mut Context<'_>) -> NativeResult<Duration> {
        Ok(Duration::beats(self.draw_state(context)? as f64 / STATES_PER_BEAT))
    }

    fn push_state(&mut self, _: &mut Context<'_>, state: i64) {
        self.history.rotate_right(1);
        self.history[0] = state;
        self.history_length = MAX_ORDER.min(self.history_length + 1);
    }

    fn reset_history(&mut self, _: &mut Context<'_>, state: i64) {
        self.history[0] = state;
        self.history_length = 1;
    }

    /// Calls `visit` with each state that may follow `state`, and its probability. A state is visited once for each
    /// blended table that contains it, and all probabilities sum to 1. Returns the fuel cost, in instructions.
    pub(super) fn visit_transitions(&self, state: i64, mut visit: impl FnMut(i64, f64)) -> usize {
        let find_distributions = || {
            self.tables.components().filter_map(|(table, weight)| Some((Distribution::find(table, &[state])?, weight)))
        };
        let total_table_weight: f64 = find_distributions().map(|(_, weight)| weight).sum();
        let mut fuel_cost = 0;
        for (distribution, table_weight) in find_distributions() {
            let total_weight: f64 = distribution.iter().map(|(_, weight)| weight).sum();
            for (next_state, weight) in distribution.iter() {
                visit(next_state, weight / total_weight * table_weight / total_table_weight);
            }
            fuel_cost += 20 + distribution.iter().count();
        }
        fuel_cost
    }
}

impl ScriptObject for MarkovMatrix {
    const NAME: &'static str = "MarkovMatrix";
    const DOC: &'static str = "A Markov chain, initialized from a table or from a `.markov` or `.csv` file. Row `i` \
                               holds the weights of the transitions from state `i` to each state. A table with `n` \
                               columns and `n * n` rows is a second-order chain, and so on. From a row of zeros, or \
                               from a state that has no row, the chain jumps to any state.";
    const TAKES_TABLE: bool = true;
    const TYPE_ARGUMENT: Option<&'static str> = Some("integer");

    fn create(setup: &Setup<'_>) -> Result<Self, SetupError> {
        match setup.table {
            Some(table) if table.format == TableFormat::Midi => Err(InitializerError::ExpectedTransitionTable.into()),
            Some(table) if table.format == TableFormat::Grid && find_dense_order(table).is_none() => {
                let row_count = table.rows().len();
                Err(InitializerError::InvalidMatrixShape { row_count, column_count: table.columns }.into())
            }
            _ => Ok(Self { tables: Mixture::new(setup)?, history: [0; _], history_length: 1 }),
        }
    }

    fn declare(methods: &mut Methods<'_, Self>) {
        const DURATION_DOC: &str =
            "Draws the next state like `ChooseNext`, and returns it as a duration in twelfths of a beat.";
        methods
            .add("SetInput", ["state"], "Sets the current state, and clears the earlier history.", Self::reset_history)
            .add("Follow", ["state"], "Moves to `state` as if it had been drawn.", Self::push_state)
            .add("ChooseNext", [], "Draws the next state, moves to it, and returns it.", Self::draw_state)
            .add("ChooseDuration", [], DURATION_DOC, Self::draw_duration);
        Self::declare_blend_methods(methods);
    }
}

impl Blend for MarkovMatrix {
    const INTERPOLATOR_NAME: &'static str = "MarkovInterpolator";
    const INTERPOLATOR_DOC: &'static str =
        "Blends two Markov chains. A state that only one chain has keeps that chain's row.";

    fn mixture(&self) -> &Mixture {
        &self.tables
    }

    fn mixture_mut(&mut self) -> &mut Mixture {
        &mut self.tables
    }
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use super::*;
    use crate::ir::transitions::build_table;
    use crate::test_support::{TestCaller, create_from_table, new_grid};

    #[test]
    fn long_run_matches_the_stationary_distribution() {
        // Balance of 0.1 p0 = 0.3 p1 gives p1 = 1/4.
        let mut chain: MarkovMatrix = create_from_table(new_grid(&[[9.0, 1.0], [3.0, 7.0]])).unwrap();
        let mut caller = TestCaller::new(1);
        let state_1_count: i64 = (0..8000).map(|_| chain.draw_state(&mut caller.context()).unwrap()).sum();
        assert!(state_1_count.abs_diff(2000) < 300, "{state_1_count}");
    }

    #[test]
    fn second_order_rows_are_indexed_by_the_older_state_first() {
        // The next state is the complement of the older state.
        let table = new_grid(&[[0.0, 1.0], [0.0, 1.0], [1.0, 0.0], [1.0, 0.0]]);
        let mut chain: MarkovMatrix = create_from_table(table).unwrap();
        let mut caller = TestCaller::new(1);
        assert_eq!([(); 6].map(|()| chain.draw_state(&mut caller.context()).unwrap()), [1, 1, 0, 0, 1, 1]);
    }

    #[test]
    fn unseen_history_backs_off_to_its_longest_suffix() {
        let table = build_table(&[(vec![1, 2, 3], 1.0), (vec![4, 2, 5], 2.0)].into());
        let find = |history: &[i64]| Distribution::find(&table, history).map(|found| found.iter().collect::<Vec<_>>());
        assert_eq!(find(&[2, 1]), Some(vec![(3, 1.0)]));
        assert_eq!(find(&[2, 9]), Some(vec![(3, 1.0), (5, 2.0)]));
        assert_eq!(find(&[9, 2]), None);
    }

    #[test]
    fn non_square_matrix_is_rejected() {
        assert_matches!(
            create_from_table::<MarkovMatrix>(new_grid(&[[1.0; 2]; 3])).err(),
            Some(SetupError::BuiltIn(InitializerError::InvalidMatrixShape { row_count: 3, column_count: 2 }))
        );
    }
}
