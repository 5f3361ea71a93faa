//! Window functions for spectral analysis.

/// Evaluates the Hann window at `phase`, which runs from 0 to 1 over the window's length.
///
/// This is `sin²(π·phase)` in single precision. Rendered audio, percepts and stored sound libraries depend on its exact
/// rounding, which the equivalent `(1 - cos(2π·phase)) / 2` does not reproduce.
#[inline]
pub fn hann(phase: f32) -> f32 {
    (std::f32::consts::PI * phase).sin().powi(2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hann_matches_raised_cosine() {
        for index in 0..=256 {
            let phase = f64::from(index) / 256.0;
            let expected = 0.5 * (1.0 - (std::f64::consts::TAU * phase).cos());
            assert!((f64::from(hann(phase as f32)) - expected).abs() < 3e-7, "phase {phase}");
        }
    }
}
