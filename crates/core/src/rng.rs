//! Seeded random numbers that are identical on every platform.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, RngExt, SeedableRng};

/// A seeded random number generator (xoshiro256++).
#[doc(alias = "Rng")]
#[doc(alias = "random")]
#[derive(Clone, Debug)]
pub struct Chance(Xoshiro256PlusPlus);

impl Chance {
    /// Creates the generator for `seed`.
    #[inline]
    pub fn new(seed: u64) -> Self {
        Self(Xoshiro256PlusPlus::seed_from_u64(seed))
    }

    /// Returns a uniformly distributed number in `0.0..1.0`.
    #[doc(alias = "uniform")]
    #[inline]
    pub fn fraction(&mut self) -> f64 {
        self.0.random()
    }

    /// Returns a normally distributed number with mean 0 and standard deviation 1.
    #[doc(alias = "gaussian")]
    #[inline]
    pub fn normal(&mut self) -> f64 {
        // The Box-Muller transform.
        let radius = (-2.0 * libm::log(1.0 - self.fraction())).sqrt();
        radius * libm::cos(std::f64::consts::TAU * self.fraction())
    }

    /// Returns a uniformly distributed integer in the inclusive range from `low` to `high`, given in either order.
    #[doc(alias = "random_range")]
    #[inline]
    pub fn between(&mut self, low: i64, high: i64) -> i64 {
        self.0.random_range(low.min(high)..=low.max(high))
    }

    /// Returns a random index below `count` that differs from `last`, unless no other index exists.
    #[inline]
    pub fn other_than(&mut self, count: usize, last: Option<usize>) -> usize {
        let max_index = count.saturating_sub(1) as i64;
        match last {
            Some(last) if count > 1 && last < count => (last + self.between(1, max_index) as usize) % count,
            _ => self.between(0, max_index) as usize,
        }
    }

    /// Returns index `i` with probability `weights[i] / total`, and `None` with the remaining probability.
    pub fn weighted(&mut self, weights: impl IntoIterator<Item = f64>, total: f64) -> Option<usize> {
        let target = self.fraction() * total;
        let mut sum = 0.0;
        weights.into_iter().position(|weight| {
            sum += weight;
            target < sum
        })
    }
}

/// Derives the seed of substream `stream_index` from `seed`. Different indices give uncorrelated streams.
pub fn derive_seed(seed: u64, stream_index: u64) -> u64 {
    let mixed = Xoshiro256PlusPlus::seed_from_u64(seed).next_u64();
    Xoshiro256PlusPlus::seed_from_u64(mixed ^ stream_index).next_u64()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// SplitMix64 seeding and the first output of xoshiro256++, from their definitions.
    fn compute_first_output(seed: u64) -> u64 {
        let state: [u64; 4] = std::array::from_fn(|index| {
            let mut word = seed.wrapping_add(0x9e37_79b9_7f4a_7c15_u64.wrapping_mul(index as u64 + 1));
            word = (word ^ word >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
            word = (word ^ word >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
            word ^ word >> 31
        });
        state[0].wrapping_add(state[3]).rotate_left(23).wrapping_add(state[0])
    }

    #[test]
    fn generator_matches_xoshiro_definition() {
        for seed in [0, 1, u64::MAX] {
            assert_eq!(Chance::new(seed).fraction(), (compute_first_output(seed) >> 11) as f64 / (1_u64 << 53) as f64);
            assert_eq!(derive_seed(seed, 7), compute_first_output(compute_first_output(seed) ^ 7));
        }
    }

    #[test]
    fn normal_has_zero_mean_and_unit_variance() {
        let mut rng = Chance::new(1);
        let samples: Vec<f64> = (0..20_000).map(|_| rng.normal()).collect();
        let mean = samples.iter().sum::<f64>() / 20_000.0;
        let variance = samples.iter().map(|sample| sample * sample).sum::<f64>() / 20_000.0;
        assert!(mean.abs() < 0.03 && (variance - 1.0).abs() < 0.04, "mean {mean}, variance {variance}");
    }

    #[test]
    fn other_than_returns_every_index_except_last() {
        let mut rng = Chance::new(2);
        let indices: std::collections::BTreeSet<_> = (0..200).map(|_| rng.other_than(4, Some(2))).collect();
        assert_eq!(Vec::from_iter(indices), [0, 1, 3]);
        assert_eq!(rng.other_than(1, Some(0)), 0);
    }

    #[test]
    fn weighted_follows_weights_and_remainder() {
        let mut rng = Chance::new(3);
        let mut counts = [0_u32; 4];
        for _ in 0..10_000 {
            counts[rng.weighted([1.0, 0.0, 6.0], 10.0).unwrap_or(3)] += 1;
        }
        for (count, expected) in counts.into_iter().zip([1000, 0, 6000, 3000]) {
            assert!(count.abs_diff(expected) <= expected / 10, "{counts:?}");
        }
    }
}
