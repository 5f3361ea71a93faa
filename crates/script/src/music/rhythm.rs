//! Rhythm generators: Euclidean rhythms, and `ProbVector`, which has onset probabilities for each sixteenth note.

use std::mem;

use hearken_core::time::Duration;

use super::blend::{Blend, Mixture};
use crate::ir::object::TableFormat;
use crate::library::{Context, InitializerError, Methods, NativeResult, ScriptObject, Setup, SetupError};

const BEATS_PER_ROW: f64 = 0.25;
const EMPTY_FAULT: &str = "this `ProbVector` is empty: give it rows, or interpolate into it first";

/// Whether `step` is an onset when `hits` onsets are spread as evenly as possible over `steps` steps.
///
/// As in Bresenham's line algorithm, an onset is where `floor(step × hits / steps)` increases. That is where the
/// remainder of the division is less than `hits`.
pub fn is_euclidean_onset(step: i64, hits: i64, steps: i64) -> NativeResult<bool> {
    if !(1..=1 << 20).contains(&steps) {
        return Err("`Euclid` needs from 1 to a million steps");
    }
    let hits = hits.clamp(0, steps);
    Ok(step.rem_euclid(steps) * hits % steps < hits)
}

pub struct ProbVector {
    tables: Mixture,
    /// The number of rows drawn so far. It does not wrap, so the position in the bar survives a change of table length.
    rows_drawn: usize,
    rows_since_onset: usize,
}

impl ProbVector {
    /// Draws a column of the current row, or `None` for silence, and advances to the next row.
    fn draw_row(&mut self, context: &mut Context<'_>) -> NativeResult<Option<usize>> {
        let table = self.tables.draw_table(context, |_| true).ok_or(EMPTY_FAULT)?;
        let row = table.rows().nth(self.rows_drawn % table.rows().len()).ok_or(EMPTY_FAULT)?;
        context.spend(row.len());
        let onset_weights = row[..row.len() - 1].iter().copied();
        let column = context.chance().weighted(onset_weights, row.iter().sum::<f64>().max(1.0));
        self.rows_drawn += 1;
        self.rows_since_onset += 1;
        Ok(column)
    }

    fn step(&mut self, context: &mut Context<'_>) -> NativeResult<i64> {
        let column = self.draw_row(context)?;
        if column.is_some() || self.rows_drawn == 1 {
            self.rows_since_onset = 0;
        }
        Ok(column.map_or(-1, |column| column as i64))
    }

    fn draw_onset_interval(&mut self, context: &mut Context<'_>) -> NativeResult<Duration> {
        let max_row_count = self.tables.components().map(|(table, _)| table.rows().len()).max().ok_or(EMPTY_FAULT)?;
        // The caller's first note occupies row 0. Drawing that row too would shift the rhythm by a sixteenth note.
        self.rows_drawn = self.rows_drawn.max(1);
        for _ in 0..max_row_count {
            if self.draw_row(context)?.is_some() {
                break;
            }
        }
        Ok(Duration::beats(mem::take(&mut self.rows_since_onset) as f64 * BEATS_PER_ROW))
    }

    fn restart(&mut self, _: &mut Context<'_>) {
        self.rows_drawn = 0;
        self.rows_since_onset = 0;
    }
}

impl ScriptObject for ProbVector {
    const NAME: &'static str = "ProbVector";
    const DOC: &'static str = "A probabilistic rhythm, with one row per sixteenth note and one column per choice. The \
                               last column is the probability of silence. If a row sums to less than 1, the remainder \
                               is silence too; if it sums to more, it is normalized.";
    const TAKES_TABLE: bool = true;

    fn create(setup: &Setup<'_>) -> Result<Self, SetupError> {
        if setup.table.is_some_and(|table| table.columns < 2) {
            return Err(InitializerError::TooFewColumns.into());
        }
        if setup.table.is_some_and(|table| table.format != TableFormat::Grid) {
            return Err(InitializerError::ExpectedProbabilityTable.into());
        }
        Ok(Self { tables: Mixture::new(setup)?, rows_drawn: 0, rows_since_onset: 0 })
    }

    fn declare(methods: &mut Methods<'_, Self>) {
        const STEP_DOC: &str = "Draws from the current row and advances. Returns the column, or -1 for silence.";
        const CHOOSE_NEXT_DOC: &str = "Draws rows until one has an onset, for at most one cycle, and returns the time \
                                       since the previous onset. The first row counts as the first onset.";
        methods
            .add("Step", [], STEP_DOC, Self::step)
            .add("ChooseNext", [], CHOOSE_NEXT_DOC, Self::draw_onset_interval)
            .add("Restart", [], "Rewinds to the first row.", Self::restart);
        Self::declare_blend_methods(methods);
    }
}

impl Blend for ProbVector {
    const INTERPOLATOR_NAME: &'static str = "ProbVecInterpolator";
    const INTERPOLATOR_DOC: &'static str = "Blends two rhythms. The shorter one repeats.";

    fn mixture(&self) -> &Mixture {
        &self.tables
    }

    fn mixture_mut(&mut self) -> &mut Mixture {
        &mut self.tables
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::test_support::{TestCaller, create_from_table, new_grid, proptest_config};

    fn find_onsets(hits: i64, steps: i64, cycle_count: i64) -> Vec<i64> {
        (0..steps * cycle_count).filter(|step| is_euclidean_onset(*step, hits, steps).unwrap()).collect()
    }

    #[test]
    fn three_onsets_in_eight_steps_are_the_tresillo() {
        assert_eq!(find_onsets(3, 8, 1), [0, 3, 6]);
    }

    #[test]
    fn certain_onsets_give_their_exact_intervals() {
        let table = new_grid(&[[1.0, 0.0], [0.0, 1.0], [0.0, 0.0], [1.0, 0.0]]);
        let mut rhythm: ProbVector = create_from_table(table).unwrap();
        let mut caller = TestCaller::new(0);
        let intervals = [(); 4].map(|()| rhythm.draw_onset_interval(&mut caller.context()).unwrap().beats);
        assert_eq!(intervals, [0.75, 0.25, 0.75, 0.25]);
    }

    proptest! {
        #![proptest_config(proptest_config())]

        #[test]
        fn euclidean_onsets_are_maximally_even(hits in 1_i64..20, rests in 0_i64..20) {
            let steps = hits + rests;
            let onsets = find_onsets(hits, steps, 2);
            prop_assert_eq!(onsets.len() as i64, 2 * hits);
            for [a, b] in onsets.array_windows() {
                prop_assert!((0..=1).contains(&(b - a - steps / hits)));
            }
        }
    }
}
