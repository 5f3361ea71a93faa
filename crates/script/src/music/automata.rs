//! Cellular automata with wrap-around edges. Each row is a bit mask, so one step updates a whole row at once.

use crate::library::{Context, Methods, NativeResult, ScriptObject, Setup, SetupError};

const MAX_SIDE_LENGTH: i64 = 64;

/// A grid of cells that follows Conway's Game of Life, or a single row that follows an elementary (Wolfram) rule.
pub struct Automaton<const IS_LIFE: bool> {
    /// Cell (`x`, `y`) is bit `x` of row `y`.
    rows: [u64; MAX_SIDE_LENGTH as usize],
    width: u32,
    height: usize,
    /// The Wolfram code. Life does not use it.
    rule: u8,
}

pub type ElementaryAutomaton = Automaton<false>;
pub type Life = Automaton<true>;

/// Returns the next generation of a row of Life. Each argument is the `[left, centre, right]` neighbourhood of a row.
///
/// The four masks are a saturating unary counter for every cell: adding a neighbour sets "at least `n`" wherever
/// "at least `n - 1`" was set. A cell is alive next if it has exactly three neighbours, or is alive and has two.
fn apply_life_rule(above: [u64; 3], [left, centre, right]: [u64; 3], below: [u64; 3]) -> u64 {
    let mut at_least_one = 0;
    let mut at_least_two = 0;
    let mut at_least_three = 0;
    let mut at_least_four = 0;
    for neighbours in [above[0], above[1], above[2], left, right, below[0], below[1], below[2]] {
        at_least_four |= at_least_three & neighbours;
        at_least_three |= at_least_two & neighbours;
        at_least_two |= at_least_one & neighbours;
        at_least_one |= neighbours;
    }
    !at_least_four & (at_least_three | (at_least_two & centre))
}

/// Returns the next generation of a row. Bit `4 × left + 2 × centre + right` of `rule` is the next state of a cell.
fn apply_elementary_rule(rule: u8, [left, centre, right]: [u64; 3]) -> u64 {
    let mut alive = 0;
    for pattern in (0..8).filter(|pattern| rule >> pattern & 1 == 1) {
        let match_bit = |cells: u64, bit: u8| if pattern & bit == 0 { !cells } else { cells };
        alive |= match_bit(left, 4) & match_bit(centre, 2) & match_bit(right, 1);
    }
    alive
}

impl<const IS_LIFE: bool> Automaton<IS_LIFE> {
    fn resize(&mut self, width: i64, height: i64) -> NativeResult {
        if ![width, height].iter().all(|length| (1..=MAX_SIDE_LENGTH).contains(length)) {
            return Err("an automaton has from 1 to 64 cells a side");
        }
        self.rows = [0; _];
        self.width = width as u32;
        self.height = height as usize;
        Ok(())
    }

    fn set_rule(&mut self, _: &mut Context<'_>, rule: i64) -> NativeResult {
        self.rule = u8::try_from(rule).map_err(|_| "a rule is from 0 to 255")?;
        Ok(())
    }

    /// Returns the row index and the bit mask of a cell. Coordinates wrap around.
    fn locate_cell(&self, x: i64, y: i64) -> (usize, u64) {
        (y.rem_euclid(self.height as i64) as usize, 1 << x.rem_euclid(self.width.into()))
    }

    fn is_alive(&self, x: i64, y: i64) -> bool {
        let (row, mask) = self.locate_cell(x, y);
        self.rows[row] & mask != 0
    }

    fn set_cell(&mut self, x: i64, y: i64, is_alive: bool) {
        let (row, mask) = self.locate_cell(x, y);
        if is_alive {
            self.rows[row] |= mask;
        } else {
            self.rows[row] &= !mask;
        }
    }

    /// Returns three masks in which bit `x` is cell `x - 1`, cell `x` and cell `x + 1` of `row`. Bits at `width` and
    /// above are unspecified.
    fn get_neighbourhood(&self, row: u64) -> [u64; 3] {
        [row << 1 | row >> (self.width - 1), row, row >> 1 | row << (self.width - 1)]
    }

    fn step(&mut self, context: &mut Context<'_>) {
        let previous_rows = self.rows;
        let height = self.height;
        let width_mask = u64::MAX >> (64 - self.width);
        context.spend(30 * height);
        for y in 0..height {
            let neighbourhood = self.get_neighbourhood(previous_rows[y]);
            let alive = if IS_LIFE {
                let above = self.get_neighbourhood(previous_rows[(y + height - 1) % height]);
                let below = self.get_neighbourhood(previous_rows[(y + 1) % height]);
                apply_life_rule(above, neighbourhood, below)
            } else {
                apply_elementary_rule(self.rule, neighbourhood)
            };
            self.rows[y] = alive & width_mask;
        }
    }

    fn randomize(&mut self, context: &mut Context<'_>, density: f64) {
        context.spend(self.height * self.width as usize);
        for row in &mut self.rows[..self.height] {
            *row = 0;
            for x in 0..self.width {
                *row |= u64::from(context.chance().fraction() < density) << x;
            }
        }
    }

    fn count_alive(&mut self, _: &mut Context<'_>) -> i64 {
        self.rows.iter().map(|row| i64::from(row.count_ones())).sum()
    }
}

impl<const IS_LIFE: bool> ScriptObject for Automaton<IS_LIFE> {
    const NAME: &'static str = if IS_LIFE { "Life" } else { "Automaton" };
    const DOC: &'static str = if IS_LIFE {
        "Conway's Game of Life, on a grid whose edges wrap around. The default grid is empty, and 16 by 16."
    } else {
        "An elementary cellular automaton: a ring of cells that follows one of Wolfram's 256 rules. The default is 16 \
         dead cells, with rule 30."
    };

    fn create(_: &Setup<'_>) -> Result<Self, SetupError> {
        Ok(Self { rows: [0; _], width: 16, height: if IS_LIFE { 16 } else { 1 }, rule: 30 })
    }

    fn declare(methods: &mut Methods<'_, Self>) {
        const SIZE_DOC: &str = "Clears all cells, and sets the size, up to 64 cells on each side.";
        const SET_DOC: &str = "Sets the state of a cell.";
        const IS_ALIVE_DOC: &str = "Returns the state of a cell.";
        if IS_LIFE {
            methods
                .add("SetSize", ["width", "height"], SIZE_DOC, |this: &mut Self, _: &mut Context<'_>, width, height| {
                    this.resize(width, height)
                })
                .add("Set", ["x", "y", "alive"], SET_DOC, |this: &mut Self, _: &mut Context<'_>, x, y, is_alive| {
                    this.set_cell(x, y, is_alive)
                })
                .add("IsAlive", ["x", "y"], IS_ALIVE_DOC, |this: &mut Self, _: &mut Context<'_>, x, y| {
                    this.is_alive(x, y)
                });
        } else {
            methods
                .add("SetRule", ["rule"], "Sets the rule number, from 0 to 255.", Self::set_rule)
                .add("SetSize", ["width"], SIZE_DOC, |this: &mut Self, _: &mut Context<'_>, width| {
                    this.resize(width, 1)
                })
                .add("Set", ["x", "alive"], SET_DOC, |this: &mut Self, _: &mut Context<'_>, x, is_alive| {
                    this.set_cell(x, 0, is_alive)
                })
                .add("IsAlive", ["x"], IS_ALIVE_DOC, |this: &mut Self, _: &mut Context<'_>, x| this.is_alive(x, 0));
        }
        methods
            .add("Scatter", ["density"], "Makes each cell alive with the probability `density`.", Self::randomize)
            .add("Step", [], "Advances by one generation.", Self::step)
            .add("Count", [], "Returns the number of live cells.", Self::count_alive);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::test_support::{TestCaller, create_default, proptest_config};

    /// Checks one step from a random state against `compute_cell`, a reference implementation for a single cell.
    fn check_step<const IS_LIFE: bool>(
        mut automaton: Automaton<IS_LIFE>,
        seed: u64,
        [width, height]: [i64; 2],
        compute_cell: impl Fn(&Automaton<IS_LIFE>, i64, i64) -> bool,
    ) {
        let mut caller = TestCaller::new(seed);
        automaton.resize(width, height).unwrap();
        automaton.randomize(&mut caller.context(), 0.4);
        let cells = || (0..height).flat_map(|y| (0..width).map(move |x| (x, y)));
        let expected: Vec<_> = cells().filter(|(x, y)| compute_cell(&automaton, *x, *y)).collect();
        automaton.step(&mut caller.context());
        assert_eq!(cells().filter(|(x, y)| automaton.is_alive(*x, *y)).collect::<Vec<_>>(), expected);
        assert_eq!(automaton.count_alive(&mut caller.context()), expected.len() as i64);
    }

    proptest! {
        #![proptest_config(proptest_config())]

        #[test]
        fn life_matches_counting_neighbours(seed: u64, width in prop_oneof![1_i64..=64, Just(64)], height in 1_i64..6) {
            check_step(create_default::<Life>(), seed, [width, height], |life, x, y| {
                let block_count = (0..9).filter(|index| life.is_alive(x + index % 3 - 1, y + index / 3 - 1)).count();
                let neighbour_count = block_count - usize::from(life.is_alive(x, y));
                neighbour_count == 3 || (neighbour_count == 2 && life.is_alive(x, y))
            });
        }

        #[test]
        fn elementary_rule_matches_its_truth_table(seed: u64, rule: u8, width in 1_i64..=64) {
            check_step(ElementaryAutomaton { rule, ..create_default() }, seed, [width, 1], |row, x, _| {
                let [left, centre, right] = [x - 1, x, x + 1].map(|x| u8::from(row.is_alive(x, 0)));
                rule >> (4 * left + 2 * centre + right) & 1 == 1
            });
        }
    }
}
