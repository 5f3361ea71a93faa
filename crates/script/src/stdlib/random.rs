//! Random numbers, drawn from the calling object's generator.

use hearken_core::decibels::Decibels;
use hearken_core::time::Duration;

use crate::library::{Context, Floats, Library, Methods, NativeResult, ScriptObject, Setup, SetupError};

pub fn register(library: &mut Library) {
    const INTEGER_DOC: &str = "Returns a uniformly random integer from `low` to `high`, inclusive.";
    const RANDOM_DOC: &str = "Returns a uniformly random value from `low` to `high`.";
    const CHANCE_DOC: &str = "Returns true with the given `probability`, from 0 to 1.";
    const CHOOSE_DOC: &str = "Returns a random index into `weights`, with a probability proportional to its weight.";
    const RANGE: [&str; 2] = ["low", "high"];
    library
        .function("Random", RANGE, INTEGER_DOC, |context: &mut Context<'_>, low, high| {
            context.chance().between(low, high)
        })
        .function("Random", RANGE, RANDOM_DOC, draw_float)
        .function("Random", RANGE, RANDOM_DOC, draw_duration)
        .function("Random", RANGE, RANDOM_DOC, |context: &mut Context<'_>, low: Decibels, high: Decibels| {
            Decibels(draw_float(context, low.0, high.0))
        })
        .function("Chance", ["probability"], CHANCE_DOC, |context: &mut Context<'_>, probability: f64| {
            context.chance().fraction() < probability
        })
        .function("Choose", ["weights"], CHOOSE_DOC, draw_weighted_index);
}

fn draw_float(context: &mut Context<'_>, low: f64, high: f64) -> f64 {
    low + (high - low) * context.chance().fraction()
}

fn draw_duration(context: &mut Context<'_>, low: Duration, high: Duration) -> Duration {
    let fraction = context.chance().fraction();
    Duration {
        seconds: low.seconds + (high.seconds - low.seconds) * fraction,
        beats: low.beats + (high.beats - low.beats) * fraction,
    }
}

fn draw_weighted_index(context: &mut Context<'_>, weights: Floats) -> NativeResult<i64> {
    let count = context.floats(weights).len();
    context.spend(count);
    let total: f64 = context.floats(weights).sum();
    if !(total > 0.0 && total.is_finite()) || context.floats(weights).any(|weight| weight < 0.0) {
        return Err("`Choose` needs weights that are finite, not negative and not all 0");
    }
    // The weights borrow `context`, so the draw uses a copy of the generator.
    let mut rng = context.chance().clone();
    let index = rng.weighted(context.floats(weights), total);
    *context.chance() = rng;
    Ok(index.unwrap_or(0) as i64)
}

/// A shuffle bag: an incremental Fisher-Yates shuffle that returns every number once before it repeats any.
pub struct Shuffle {
    /// A permutation of `0..count`. The first `remaining_count` numbers have not been drawn in this round.
    numbers: Vec<u16>,
    remaining_count: usize,
    last_drawn: Option<u16>,
}

impl Shuffle {
    const MAX_COUNT: usize = 1024;

    fn draw_next(&mut self, context: &mut Context<'_>, count: i64) -> NativeResult<i64> {
        if !(1..=Self::MAX_COUNT as i64).contains(&count) {
            return Err("a `Shuffle` holds from 1 to 1,024 numbers");
        }
        if self.numbers.len() != count as usize {
            context.spend(count as usize);
            self.numbers.clear();
            self.numbers.extend(0..count as u16);
            self.remaining_count = 0;
        }
        let mut excluded_index = None;
        if self.remaining_count == 0 {
            // A new round must not start with the number that ended the previous round.
            self.remaining_count = self.numbers.len();
            excluded_index = self.numbers.iter().position(|number| Some(*number) == self.last_drawn);
        }
        let index = context.chance().other_than(self.remaining_count, excluded_index);
        let number = self.numbers[index];
        self.remaining_count -= 1;
        self.numbers.swap(index, self.remaining_count);
        self.last_drawn = Some(number);
        Ok(number.into())
    }
}

impl ScriptObject for Shuffle {
    const NAME: &'static str = "Shuffle";
    const DOC: &'static str = "A shuffle bag. It returns each number once per round, in random order, and never the \
                               same number twice in a row.";

    fn create(_: &Setup<'_>) -> Result<Self, SetupError> {
        Ok(Self { numbers: Vec::with_capacity(Self::MAX_COUNT), remaining_count: 0, last_drawn: None })
    }

    fn declare(methods: &mut Methods<'_, Self>) {
        const NEXT_DOC: &str = "Returns the next number, from 0 to `count` - 1. `count` may be up to 1,024.";
        methods.add("Next", ["count"], NEXT_DOC, Self::draw_next);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::test_support::{TestCaller, create_default, proptest_config};

    #[test]
    fn weighted_index_follows_the_weights() {
        let mut caller = TestCaller::new(1);
        let weights = caller.add_floats(&[1.0, 0.0, 3.0]);
        let mut counts = [0_u32; 3];
        for _ in 0..4000 {
            counts[draw_weighted_index(&mut caller.context(), weights).unwrap() as usize] += 1;
        }
        assert_eq!(counts[1], 0);
        // The standard deviation is sqrt(4000 × 1/4 × 3/4) = 27.
        assert!(counts[0].abs_diff(1000) < 110, "{counts:?}");
    }

    #[test]
    fn invalid_weights_fault() {
        let mut caller = TestCaller::new(1);
        for weights in [[0.0, 0.0], [-1.0, 2.0], [f64::NAN, 1.0], [f64::INFINITY, 1.0]] {
            let argument = caller.add_floats(&weights);
            assert!(draw_weighted_index(&mut caller.context(), argument).is_err(), "{weights:?}");
        }
    }

    proptest! {
        #![proptest_config(proptest_config())]

        #[test]
        fn shuffle_returns_permutations_without_adjacent_repeats(seed: u64, count in 2_i64..12) {
            let mut caller = TestCaller::new(seed);
            let mut shuffle: Shuffle = create_default();
            let mut numbers: Vec<_> =
                (0..5 * count).map(|_| shuffle.draw_next(&mut caller.context(), count).unwrap()).collect();
            prop_assert!(numbers.array_windows().all(|[a, b]| a != b));
            for round in numbers.chunks_mut(count as usize) {
                round.sort_unstable();
                prop_assert_eq!(round.to_vec(), Vec::from_iter(0..count));
            }
        }
    }
}
