//! The loss of salience of a sound that is repeated or stays constant (Huang and others 2013).

use hearken_core::bands::Bands;
use hearken_core::types::EmitterId;

/// A sound is novel if its band amplitudes differ from the reference by more than this fraction.
const NOVELTY_THRESHOLD: f32 = 0.3;
/// The number of repetitions, or of constant seconds, that cause no loss.
const LOSSLESS_REPEAT_COUNT: u32 = 2;
/// An emitter's habituation expires after this many steps (ten seconds) without a new sound.
const EXPIRY_STEPS: u64 = 500;

#[derive(Clone, Copy, Default)]
pub struct Habituation {
    /// The band amplitudes of the most recent novel sound.
    reference_amplitudes: Bands,
    repeat_count: u32,
}

impl Habituation {
    /// Returns whether a sound with these band energies differs from the reference.
    pub fn is_novel(&self, energies: Bands) -> bool {
        let amplitudes = energies.map(f32::sqrt);
        let differences =
            amplitudes.with(self.reference_amplitudes, |amplitude, reference| (amplitude - reference).abs());
        differences.sum() > NOVELTY_THRESHOLD * self.reference_amplitudes.sum()
    }

    /// Counts one more sound or second, and returns whether it was novel. A novel sound becomes the reference.
    pub fn observe(&mut self, energies: Bands) -> bool {
        let is_novel = self.is_novel(energies);
        if is_novel {
            *self = Self { reference_amplitudes: energies.map(f32::sqrt), repeat_count: 0 };
        } else {
            self.repeat_count = self.repeat_count.saturating_add(1);
        }
        is_novel
    }

    pub fn salience_loss(self, loss_per_repeat: f64) -> f64 {
        f64::from(self.repeat_count.saturating_sub(LOSSLESS_REPEAT_COUNT)) * loss_per_repeat
    }

    /// Returns 1 for a novel sound, falling towards 0 with each repetition.
    pub fn novelty(self) -> f64 {
        (1.0 + f64::from(self.repeat_count)).recip()
    }
}

struct Entry {
    emitter: EmitterId,
    last_step: u64,
    habituation: Habituation,
}

/// One listener's habituation to each emitter.
#[derive(Default)]
pub struct HabituationTable(Vec<Entry>);

impl HabituationTable {
    /// Counts the start of a sound, and returns the resulting habituation to its emitter.
    pub fn observe(&mut self, emitter: EmitterId, step: u64, energies: Bands) -> Habituation {
        self.0.retain(|entry| entry.last_step + EXPIRY_STEPS > step);
        let index = self.0.iter().position(|entry| entry.emitter == emitter);
        let mut habituation = index.map_or_default(|index| self.0.swap_remove(index).habituation);
        habituation.observe(energies);
        self.0.push(Entry { emitter, last_step: step, habituation });
        habituation
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loss_starts_at_fourth_occurrence_and_resets_on_change_or_after_ten_seconds() {
        let mut table = HabituationTable::default();
        let mut observe = |step, amplitude: f32| {
            table.observe(EmitterId(1), step, Bands::even(amplitude * amplitude)).salience_loss(2.0)
        };
        assert_eq!([0, 1, 2, 3, 4].map(|step| observe(step, 1.0)), [0.0, 0.0, 0.0, 2.0, 4.0]);
        assert_eq!(observe(5, 1.29), 6.0);
        assert_eq!([6, 7, 8, 9].map(|step| observe(step, 1.31)), [0.0, 0.0, 0.0, 2.0]);
        assert_eq!(observe(508, 1.31), 4.0);
        assert_eq!(observe(1008, 1.31), 0.0);
    }
}
