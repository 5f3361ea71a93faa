//! A complete sound as a sequence of packets: the energy in each band, fifty times per second.

use std::sync::Arc;

use hearken_core::bands::Bands;
use hearken_core::decibels::Decibels;

use crate::analyzer::Analyzer;
use crate::units::PACKET_RATE;

/// A sound ends after this many consecutive silent packets (300 ms).
pub const TRAILING_SILENCE_PACKETS: usize = 15;
/// A recording has no absolute level, so its loudest packet is scaled to this level for analysis.
const ANALYSIS_LEVEL: Decibels = Decibels(80.0);
const MAX_TONE_SECONDS: f64 = 600.0;

/// A band spectrogram: the energies of a complete sound as listeners receive it, normalized so that it has no level.
/// Cloning is cheap.
#[doc(alias = "Spectrogram")]
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Packets {
    /// The loudest packet has a total energy of 1.
    #[serde(rename = "all")]
    energies: Arc<[Bands]>,
    /// Whether the packets come from a description, not from audio.
    #[serde(rename = "is_bare")]
    is_description: bool,
}

impl Packets {
    /// Analyses a mono recording with a sample rate of `rate` hertz. Leading silence is removed.
    #[doc(alias = "from_samples")]
    pub fn of_samples(samples: &[f32], rate: u32) -> Self {
        let mut analyzer = Analyzer::new(rate);
        let ranges: Vec<_> = (0..analyzer.packet_count(samples.len()))
            .map(|index| analyzer.packet_start(index)..analyzer.packet_start(index + 1))
            .collect();
        let finite_samples = || samples.iter().map(|sample| if sample.is_finite() { f64::from(*sample) } else { 0.0 });

        let mut remaining_samples = finite_samples();
        let mut peak_energy = f64::MIN_POSITIVE;
        for range in &ranges {
            let square_sum: f64 = remaining_samples.by_ref().take(range.len()).map(|sample| sample * sample).sum();
            peak_energy = peak_energy.max(square_sum / range.len() as f64);
        }

        let gain = ANALYSIS_LEVEL.gain() / peak_energy.sqrt();
        let normalization = ANALYSIS_LEVEL.power().recip() as f32;
        let scaled_samples: Vec<f32> = finite_samples().map(|sample| (sample * gain) as f32).collect();
        let packets = ranges.into_iter().map(|range| analyzer.analyze(&scaled_samples, range) * normalization);
        Self { energies: packets.skip_while(|packet| *packet == Bands::ZERO).collect(), is_description: false }
    }

    /// Describes a sound for a game that has no audio: a constant tone, from 20 ms to ten minutes long.
    ///
    /// Listeners are given the level of such a sound, so they estimate its distance accurately. They do not try to
    /// recognize it.
    #[doc(alias = "from_tone")]
    pub fn of_tone(hertz: f64, seconds: f64) -> Self {
        let mut packet = Bands::ZERO;
        packet.add_energy(Bands::locate_frequency(hertz.max(0.0)), 1.0);
        let packet_count = (seconds.min(MAX_TONE_SECONDS) * PACKET_RATE as f64).round() as usize;
        Self { energies: vec![packet; packet_count.max(1)].into(), is_description: true }
    }

    /// Normalizes absolute energies, such as those of an [`Emission`](hearken_core::types::Emission), and also
    /// returns the level of the loudest packet. Trailing silence is removed.
    #[doc(alias = "from_energies")]
    pub fn of_energies(packets: &[Bands]) -> (Self, Decibels) {
        let packets: Vec<_> = packets.iter().map(|packet| packet.at_least(0.0).at_most(1e20)).collect();
        let peak_energy = packets.iter().map(|packet| packet.sum()).fold(f32::MIN_POSITIVE, f32::max);
        let length = packets.iter().rposition(|packet| *packet != Bands::ZERO).map_or(0, |last| last + 1);
        let energies = packets[..length].iter().map(|packet| *packet * peak_energy.recip()).collect();
        (Self { energies, is_description: false }, Decibels::from_power(peak_energy.into()))
    }

    /// Returns the band energies of each 20 ms. The loudest packet has a total energy of 1.
    #[inline(always)]
    pub fn bands(&self) -> &[Bands] {
        &self.energies
    }

    pub(crate) fn empty() -> Self {
        Self { energies: Arc::default(), is_description: false }
    }

    pub(crate) fn is_description(&self) -> bool {
        self.is_description
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_support::sine;

    #[test]
    fn recording_is_trimmed_and_normalized_to_its_loudest_packet() {
        let samples = [vec![0.0; 1920], sine(1000.0, 0.2, 960), sine(1000.0, 0.1, 960), vec![f32::NAN; 960]].concat();
        let packets = Packets::of_samples(&samples, 48_000);
        assert_eq!(packets.bands().len(), 3);
        for (packet, expected) in packets.bands().iter().zip([1.0, 0.25, 0.0]) {
            assert!((packet.sum() - expected).abs() < 1e-4, "{packet:?}");
        }
    }

    #[test]
    fn serialized_field_names_match_version_1_recordings() {
        let value = serde_json::to_value(Packets::empty()).unwrap();
        assert_eq!(value, serde_json::json!({ "all": [], "is_bare": false }));
    }
}
