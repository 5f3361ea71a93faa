//! Levels and gains on a logarithmic scale.

use std::fmt;

/// A gain or a sound pressure level, in decibels.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, serde::Serialize, serde::Deserialize)]
pub struct Decibels(pub f64);

impl Decibels {
    /// The floor of -200 dB, which represents an amplitude of zero.
    pub const SILENCE: Self = Self(-200.0);

    /// Converts an amplitude ratio to decibels.
    #[inline]
    pub fn from_gain(gain: f64) -> Self {
        Self::from_power(gain * gain)
    }

    /// Converts a power ratio to decibels. The result is at least [`Self::SILENCE`].
    #[inline]
    pub fn from_power(power: f64) -> Self {
        Self((10.0 * libm::log10(power)).max(Self::SILENCE.0))
    }

    /// Returns the amplitude ratio, which is 0 at or below [`Self::SILENCE`].
    #[inline]
    pub fn gain(self) -> f64 {
        if self <= Self::SILENCE { 0.0 } else { libm::exp10(self.0 / 20.0) }
    }

    /// Returns the power ratio, which is 0 at or below [`Self::SILENCE`].
    #[inline]
    pub fn power(self) -> f64 {
        let gain = self.gain();
        gain * gain
    }
}

impl fmt::Display for Decibels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}::dB", self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn conversions_match_definition() {
        assert!((Decibels::from_gain(2.0).0 - 6.0206).abs() < 1e-4);
        assert!((Decibels::from_power(2.0).0 - 3.0103).abs() < 1e-4);
        assert!((Decibels(-20.0).gain() - 0.1).abs() < 1e-15);
        assert!((Decibels(-20.0).power() - 0.01).abs() < 1e-15);
    }

    #[test]
    fn zero_gain_round_trips_through_silence() {
        assert_eq!(Decibels::from_gain(0.0), Decibels::SILENCE);
        assert_eq!(Decibels::SILENCE.gain(), 0.0);
    }
}
