//! Plans FFTs of real signals.
//!
//! `rustfft`'s planner is generic, so every crate that called it would compile all of its algorithms again, which is
//! about 700 KB of machine code. The functions here are not generic, so that happens once.

use std::sync::Arc;

use realfft::{ComplexToReal, ComplexToRealEven, ComplexToRealOdd, RealToComplex, RealToComplexEven, RealToComplexOdd};
pub use rustfft::num_complex::Complex32;

/// A transform from `n` samples to `n / 2 + 1` bins.
pub type ForwardFft = Arc<dyn RealToComplex<f32>>;
/// A transform from `n / 2 + 1` bins to `n` samples, which it scales by `n`.
pub type InverseFft = Arc<dyn ComplexToReal<f32>>;

/// Creates transforms, which share their twiddle factors where they can.
pub struct FftPlanner(rustfft::FftPlanner<f32>);

impl Default for FftPlanner {
    #[inline(never)]
    fn default() -> Self {
        Self(rustfft::FftPlanner::new())
    }
}

impl FftPlanner {
    /// Plans a forward transform of `sample_count` samples.
    #[inline(never)]
    pub fn plan_forward(&mut self, sample_count: usize) -> ForwardFft {
        if sample_count.is_multiple_of(2) {
            Arc::new(RealToComplexEven::new(sample_count, &mut self.0))
        } else {
            Arc::new(RealToComplexOdd::new(sample_count, &mut self.0))
        }
    }

    /// Plans an inverse transform to `sample_count` samples.
    #[inline(never)]
    pub fn plan_inverse(&mut self, sample_count: usize) -> InverseFft {
        if sample_count.is_multiple_of(2) {
            Arc::new(ComplexToRealEven::new(sample_count, &mut self.0))
        } else {
            Arc::new(ComplexToRealOdd::new(sample_count, &mut self.0))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cosine_has_one_bin_and_inverse_restores_it_for_even_and_odd_lengths() {
        for length in [16, 15] {
            let phase_step = 3.0 * std::f32::consts::TAU / length as f32;
            let signal: Vec<f32> = (0..length).map(|index| (phase_step * index as f32).cos()).collect();
            let mut planner = FftPlanner::default();
            let mut bins = vec![Complex32::default(); length / 2 + 1];
            planner.plan_forward(length).process(&mut signal.clone(), &mut bins).unwrap();
            for (index, bin) in bins.iter().enumerate() {
                let expected = if index == 3 { length as f32 / 2.0 } else { 0.0 };
                assert!((bin - expected).norm() < 1e-4, "bin {index} of {length} is {bin}");
            }
            let mut restored = vec![0.0; length];
            planner.plan_inverse(length).process(&mut bins, &mut restored).unwrap();
            for (actual, expected) in restored.iter().zip(&signal) {
                assert!((actual / length as f32 - expected).abs() < 1e-5);
            }
        }
    }
}
