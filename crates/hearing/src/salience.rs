//! Masking, and the salience of a sound to a listener (Calado 2017).

use std::sync::LazyLock;

use fearless_simd::f32x16;
use fearless_simd::prelude::*;
use hearken_acoustics::Way;
use hearken_core::bands::Bands;
use hearken_core::decibels::Decibels;
use hearken_core::dsp::simd::Lanes;
use hearken_core::percepts::Losses;
use hearken_core::types::{EmitterId, Identity, ListenerId};

use crate::listener::{Listener, Relation};

pub type SalienceFilter = Box<dyn Fn(&Stimulus<'_>, f64) -> f64 + Send>;

/// The input of a custom salience filter: one sound at one listener.
pub struct Stimulus<'a> {
    /// The id of the listener.
    pub id: ListenerId,
    /// The parameters of the listener.
    pub listener: &'a Listener,
    /// The emitter of the sound.
    pub emitter: EmitterId,
    /// The owner and the group of the sound.
    pub identity: &'a Identity,
    /// The label of the sound.
    pub tag: Option<&'a str>,
    /// The propagation path from the source to the listener.
    #[doc(alias = "path")]
    pub way: &'a Way,
    /// The received energy in each band, where 1 is 0 dB.
    pub energies: Bands,
}

/// Frequencies in kilohertz, each with the percentage of salience that is lost per squared year of age above 18
/// (Calado 2017, after Robinson and Sutton).
const AGE_LOSSES: [(f32, f32); 12] = [
    (0.125, 0.0012),
    (0.25, 0.0012),
    (0.5, 0.00124),
    (1.0, 0.00128),
    (1.5, 0.00132),
    (2.0, 0.00145),
    (3.0, 0.0016),
    (4.0, 0.0022),
    (6.0, 0.0024),
    (8.0, 0.003),
    (10.0, 0.0038),
    (12.0, 0.0049),
];

/// [`AGE_LOSSES`], interpolated linearly at the band centres.
static AGE_LOSS_BY_BAND: LazyLock<Bands> = LazyLock::new(|| {
    Bands::centres().map(|centre_hz| {
        let centre_khz = centre_hz / 1000.0;
        let index = AGE_LOSSES.partition_point(|(khz, _)| *khz < centre_khz).clamp(1, AGE_LOSSES.len() - 1);
        let (lower_khz, lower_loss) = AGE_LOSSES[index - 1];
        let (upper_khz, upper_loss) = AGE_LOSSES[index];
        lower_loss + (upper_loss - lower_loss) * (centre_khz - lower_khz) / (upper_khz - lower_khz)
    })
});

impl Stimulus<'_> {
    /// Returns the salience of the energies that remain after masking, and the loss from each filter.
    pub(crate) fn compute_salience(
        &self,
        unmasked: Bands,
        relation: Relation,
        filters: &[SalienceFilter],
    ) -> (f64, Losses) {
        let listener = self.listener;
        let energy = unmasked.sum().max(f32::MIN_POSITIVE);
        let age_coefficient = f64::from((unmasked * *AGE_LOSS_BY_BAND).sum() / energy);
        let age_fraction = age_coefficient * (listener.age - 18.0).max(0.0).powi(2) / 100.0;
        let relation_fraction = match relation {
            Relation::Important | Relation::Ignore => 0.0,
            Relation::Neutral => 0.1,
            Relation::Unimportant => 0.2,
        };

        let mut level = Decibels::from_power(energy.into()).0;
        let masking = Decibels::from_power(self.energies.sum().into()).0 - level;
        let mut subtract_fraction = |fraction: f64| {
            // Subtracting a fraction of a level below 0 dB would raise it.
            let loss = level.max(0.0) * fraction.clamp(0.0, 1.0);
            level -= loss;
            loss
        };
        let age = subtract_fraction(age_fraction * listener.age_weight);
        let focus = subtract_fraction((listener.focus - 1.0) / 4.0 * listener.focus_weight);
        let relation = subtract_fraction(relation_fraction * listener.relation_weight);

        let mut salience = level;
        for filter in filters {
            let filtered = filter(self, salience);
            if !filtered.is_nan() {
                salience = filtered;
            }
        }
        (salience, Losses { masking, age, focus, relation, filters: level - salience })
    }
}

/// Multiplies each band of `signal` by `(signal / (signal + noise))^weight`. Returns `None` if the signal is more than
/// 6 dB below the noise in every band. A `weight` of 0 disables masking.
#[inline(always)]
pub fn compute_unmasked_energies<S: Simd>(signal: f32x16<S>, noise: f32x16<S>, weight: f64) -> Option<f32x16<S>> {
    if weight <= 0.0 {
        return Some(signal);
    }
    if !(signal * 4.0).simd_gt(noise).any_true() {
        return None;
    }
    let gains = signal / (signal + noise + f32::MIN_POSITIVE);
    Some(signal * if weight == 1.0 { gains } else { (gains.log2() * weight as f32).exp2() })
}

#[cfg(test)]
mod tests {
    use fearless_simd::Level;
    use hearken_core::dispatch;

    use super::*;

    fn unmasked_energy(noise: f32, weight: f64) -> Option<f32> {
        dispatch!(Level::new(), simd => {
            compute_unmasked_energies(f32x16::splat(simd, 1.0), f32x16::splat(simd, noise), weight)
                .map(|energies| energies[0])
        })
    }

    #[test]
    fn equal_noise_removes_3_db_per_unit_of_weight() {
        for (weight, expected) in [(0.0, 1.0), (1.0, 0.5), (2.0, 0.25)] {
            assert!((unmasked_energy(1.0, weight).unwrap() - expected).abs() < 1e-4);
        }
    }

    #[test]
    fn signal_6_db_below_noise_is_inaudible() {
        assert!(unmasked_energy(3.9, 1.0).is_some());
        assert!(unmasked_energy(4.1, 1.0).is_none());
    }
}
