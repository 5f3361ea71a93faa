//! A ring buffer of the total energy that reached one listener in recent steps. It is the input of recognition.

use std::borrow::Cow;

use hearken_core::bands::Bands;
use hearken_core::dsp::prefetch::prefetch;

/// The capacity, which covers one second of a sound and the time that the sound can wait for attention.
pub const HISTORY_STEPS: usize = 96;

/// The buffer is allocated when the first step is recorded.
#[derive(Default)]
pub struct History(Vec<Bands>);

#[inline(always)]
fn step_to_index(step: u64) -> usize {
    (step % HISTORY_STEPS as u64) as usize
}

impl History {
    #[inline(always)]
    pub fn record(&mut self, step: u64, energies: Bands) {
        if self.0.is_empty() {
            self.0 = vec![Bands::ZERO; HISTORY_STEPS];
        }
        self.0[step_to_index(step)] = energies;
    }

    #[inline(always)]
    pub fn prefetch(&self, step: u64) {
        if let Some(energies) = self.0.get(step_to_index(step)) {
            prefetch(energies);
        }
    }

    /// Returns the energies of `step`, which must have been recorded.
    pub fn get(&self, step: u64) -> Bands {
        self.0[step_to_index(step)]
    }

    /// Returns `step_count` steps from `start_step` on. They are copied only if they wrap around the buffer's end.
    pub fn get_range(&self, start_step: u64, step_count: usize) -> Cow<'_, [Bands]> {
        let (wrapped, leading) = self.0.split_at(step_to_index(start_step));
        match leading.get(..step_count) {
            Some(range) => Cow::Borrowed(range),
            None => Cow::Owned([leading, &wrapped[..step_count - leading.len()]].concat()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn range_is_in_step_order_across_the_wrap() {
        let mut history = History::default();
        for step in 0..200 {
            history.record(step, Bands::even(step as f32));
        }
        for start_step in [110, 142, 150] {
            let expected: Vec<_> = (start_step..start_step + 50).map(|step| Bands::even(step as f32)).collect();
            assert_eq!(*history.get_range(start_step, 50), expected);
        }
    }
}
