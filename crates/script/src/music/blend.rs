//! Weighted blends of tables.
//!
//! A blend is a mixture distribution: it stores references to its tables, and each draw first selects one table. The
//! cost of blending is therefore independent of the sizes and the states of the tables.

use std::marker::PhantomData;
use std::mem;
use std::sync::Arc;

use crate::ir::object::{Table, TableFormat};
use crate::library::{Context, Handle, InitializerError, Methods, NativeResult, ScriptObject, Setup, SetupError};

/// Tables with their weights. The program also references every table, so dropping an `Arc` here never frees memory.
type Components = Vec<(Arc<Table>, f64)>;

/// A weighted set of tables. Both lists have capacity for every table of the owner's type, so they never reallocate.
pub struct Mixture {
    components: Components,
    /// An interpolation is built here and then swapped in, because its output may also be one of its inputs.
    scratch: Components,
}

/// Adds the tables of `source` to `components`, scaled so that their weights sum to `weight`.
fn add_components(components: &mut Components, source: &Mixture, weight: f64) {
    let source_total: f64 = source.components.iter().map(|(_, weight)| weight).sum();
    if weight > 0.0 {
        for (table, source_weight) in &source.components {
            let scaled_weight = weight * source_weight / source_total;
            match components.iter_mut().find(|(existing, _)| Arc::ptr_eq(existing, table)) {
                Some((_, existing_weight)) => *existing_weight += scaled_weight,
                None if scaled_weight > 0.0 => components.push((table.clone(), scaled_weight)),
                None => {}
            }
        }
    }
}

impl Mixture {
    /// Creates a mixture that contains the declaration's table, or is empty if there is none.
    pub fn new(setup: &Setup<'_>) -> Result<Self, InitializerError> {
        let is_invalid = |row: &[f64]| row.iter().any(|weight| *weight < 0.0) || !row.iter().sum::<f64>().is_finite();
        let mut components = Vec::with_capacity(setup.tables);
        if let Some(table) = setup.table {
            if table.format == TableFormat::Grid
                && let Some(row_index) = table.rows().position(is_invalid)
            {
                return Err(InitializerError::InvalidWeight { row_number: row_index + 1 });
            }
            components.push((table.clone(), 1.0));
        }
        Ok(Self { components, scratch: Vec::with_capacity(setup.tables) })
    }

    pub fn components(&self) -> impl Iterator<Item = (&Table, f64)> + Clone {
        self.components.iter().map(|(table, weight)| (&**table, *weight))
    }

    /// Draws one of the tables that satisfy `is_eligible`, with a probability proportional to its weight.
    pub fn draw_table(&self, context: &mut Context<'_>, is_eligible: impl Fn(&Table) -> bool) -> Option<&Table> {
        let mut candidates = self.components().filter(|(table, _)| is_eligible(table));
        let weights = candidates.clone().map(|(_, weight)| weight);
        context.spend(20 * self.components.len());
        let index = context.chance().weighted(weights.clone(), weights.sum()).unwrap_or(0);
        candidates.nth(index).map(|(table, _)| table)
    }
}

/// A script type whose instances can be blended.
pub trait Blend: ScriptObject {
    /// The script name of `Interpolator<Self>`.
    const INTERPOLATOR_NAME: &'static str;
    const INTERPOLATOR_DOC: &'static str;

    fn mixture(&self) -> &Mixture;
    fn mixture_mut(&mut self) -> &mut Mixture;

    fn clear_blend(&mut self, _: &mut Context<'_>) {
        self.mixture_mut().components.clear();
    }

    fn add_to_blend(&mut self, context: &mut Context<'_>, other: Handle<Self>, weight: f64) -> NativeResult {
        if !(0.0..1e18).contains(&weight) {
            return Err("a weight must be finite, and not negative");
        }
        add_components(&mut self.mixture_mut().components, context.get(&other)?.mixture(), weight);
        Ok(())
    }

    fn declare_blend_methods(methods: &mut Methods<'_, Self>) {
        const CLEAR_DOC: &str =
            "Removes all tables, to start a new blend with `Add`. The current state or position is kept.";
        const ADD_DOC: &str = "Adds `other` to the blend. `weight` is relative to the sum of all added weights.";
        methods.add("Clear", [], CLEAR_DOC, Self::clear_blend);
        methods.add("Add", ["other", "weight"], ADD_DOC, Self::add_to_blend);
    }
}

/// Blends two instances of `T` into a third.
pub struct Interpolator<T>(PhantomData<T>);

impl<T: Blend> Interpolator<T> {
    fn interpolate(
        &mut self,
        context: &mut Context<'_>,
        a: Handle<T>,
        b: Handle<T>,
        t: f64,
        output: Handle<T>,
    ) -> NativeResult {
        if t.is_nan() {
            return Err("`Interpolate` was given a `t` that is not a number");
        }
        let mut components = mem::take(&mut context.get_mut(&output)?.mixture_mut().scratch);
        components.clear();
        for (input, weight) in [(a, 1.0 - t), (b, t)] {
            add_components(&mut components, context.get(&input)?.mixture(), weight.clamp(0.0, 1.0));
        }
        let output = context.get_mut(&output)?.mixture_mut();
        output.scratch = mem::replace(&mut output.components, components);
        Ok(())
    }
}

impl<T: Blend> ScriptObject for Interpolator<T> {
    const NAME: &'static str = T::INTERPOLATOR_NAME;
    const DOC: &'static str = T::INTERPOLATOR_DOC;

    fn create(_: &Setup<'_>) -> Result<Self, SetupError> {
        Ok(Self(PhantomData))
    }

    fn declare(methods: &mut Methods<'_, Self>) {
        const INTERPOLATE_DOC: &str = "Sets `out` to a blend that equals `a` when `t` is 0 or less, and `b` when `t` \
                                       is 1 or more. `out` keeps its current state or position.";
        methods.add("Interpolate", ["a", "b", "t", "out"], INTERPOLATE_DOC, Self::interpolate);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::music::rhythm::ProbVector;
    use crate::test_support::{TestCaller, create_from_table, new_grid};

    #[test]
    fn interpolation_may_write_to_one_of_its_inputs() {
        let mut caller = TestCaller::new(0);
        let [a, b] = [[1.0, 0.0], [0.0, 1.0]]
            .map(|row| caller.add_object(create_from_table::<ProbVector>(new_grid(&[row])).unwrap()));
        let context = &mut caller.context();
        for expected in [[0.5, 0.5], [0.25, 0.75]] {
            Interpolator(PhantomData).interpolate(context, a(), b(), 0.5, a()).unwrap();
            let weights: Vec<_> = context.get(&a()).unwrap().mixture().components().map(|(_, weight)| weight).collect();
            assert_eq!(weights, expected);
        }
    }

    #[test]
    fn negative_weight_is_rejected_with_its_row() {
        let table = Arc::new(new_grid(&[[1.0, 0.0], [-1.0, 2.0]]));
        let error = Mixture::new(&Setup { table: Some(&table), text: None, tables: 1 }).err();
        assert_eq!(error, Some(InitializerError::InvalidWeight { row_number: 2 }));
    }
}
