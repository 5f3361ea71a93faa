//! One sound as one listener receives it: delayed, attenuated, Doppler-shifted and reverberated.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;
use hearken_acoustics::Way;
use hearken_core::bands::Bands;

use crate::attention::AttentionState;
use crate::dtw::ReverbTail;
use crate::source_signal::SourceSignal;
use crate::units::PACKET_RATE;

/// A frequency ratio within this distance of 1 moves a negligible energy between bands, and is not applied.
const MIN_DOPPLER_DEVIATION: f32 = 0.01;

/// How a listener processes a received sound.
pub enum Role {
    /// The sound only masks others: it is too quiet to be noticed, or its final percept has been reported.
    Masker,
    /// The sound can exceed the listener's threshold from `since_step` on. In a crowd most candidates never do, so a
    /// candidate has an attention state only if arrivals are reported.
    Candidate { since_step: u64, arrival_state: Option<Box<AttentionState>> },
    /// The sound has come near the listener's threshold, and its attention state is updated in every step.
    Monitored(Box<AttentionState>),
}

/// How much of a sound has reached the listener.
#[derive(Clone, Copy)]
pub enum Progress {
    /// More energy can arrive.
    Sounding,
    /// Only the silence that ends the sound remains.
    TrailingSilence,
    /// The delay is longer than the time for which a stream retains packets, so the remaining ones were dropped.
    Expired,
    /// All packets have arrived.
    Complete,
}

impl Progress {
    #[inline(always)]
    fn new(has_ended: bool, is_exhausted: bool) -> Self {
        match (has_ended, is_exhausted) {
            (false, false) => Self::Sounding,
            (false, true) => Self::TrailingSilence,
            (true, false) => Self::Expired,
            (true, true) => Self::Complete,
        }
    }

    /// Returns whether the time of the last packet with any energy has passed.
    #[inline(always)]
    pub fn is_exhausted(self) -> bool {
        matches!(self, Self::TrailingSilence | Self::Complete)
    }

    /// Returns whether no packet remains, not even a silent one.
    #[inline(always)]
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Expired | Self::Complete)
    }
}

/// The field order puts each of the three vectors in its own cache line.
#[repr(C, align(64))]
pub struct Reception {
    /// The fraction of each band's energy that arrives without reverberation.
    dry_gains: Bands,
    /// The fraction of each band's energy that arrives as reverberation in the same step.
    wet_gains: Bands,
    /// The reverberant energy of the most recent step.
    pub tail: Bands,
    /// The step in which the first packet arrives. Later paths do not change it, so no packet is repeated or skipped.
    pub arrival_step: u64,
    /// The ratio of the received frequency to the emitted frequency.
    pub doppler: f64,
    pub role: Role,
    /// The sound's slot in `ActiveSounds`.
    pub sound_slot: usize,
    /// The index among the sound's paths, or `None` if the sound no longer reaches the listener.
    pub path_index: Option<u32>,
    /// The fraction of `tail` that remains after one step.
    pub decay_coefficient: f32,
    pub progress: Progress,
}

impl Reception {
    /// Creates a reception with the delay of `path`. It is silent until [`Self::set_path`] is called.
    pub fn new(sound_slot: usize, signal: &SourceSignal, path: &Way) -> Self {
        let delay_steps = (path.delay * PACKET_RATE as f64 + 0.5).min(1e6) as u64;
        Self {
            dry_gains: Bands::ZERO,
            wet_gains: Bands::ZERO,
            tail: Bands::ZERO,
            arrival_step: signal.start_step + delay_steps,
            doppler: 1.0,
            role: Role::Masker,
            sound_slot,
            path_index: None,
            decay_coefficient: 0.0,
            progress: Progress::Sounding,
        }
    }

    /// Stops further packets. The existing tail continues to decay.
    pub fn clear_path(&mut self) {
        self.dry_gains = Bands::ZERO;
        self.wet_gains = Bands::ZERO;
        self.path_index = None;
    }

    pub fn set_path(&mut self, path_index: usize, path: &Way, doppler: f64) {
        self.decay_coefficient = ReverbTail::rt60_to_decay_coefficient(path.decay);
        self.doppler = doppler;
        self.path_index = Some(path_index as u32);
        self.dry_gains = path.total.above(path.reverberation);
        // The tail is a geometric series whose sum is `wet_gains / (1 - decay_coefficient)`.
        self.wet_gains = path.reverberation.at_least(0.0) * (1.0 - self.decay_coefficient);
    }

    /// Returns the energy received from `packet` and from the reverberation of earlier packets, and updates `tail`.
    #[inline(always)]
    pub fn apply_path<S: Simd>(&self, mut packet: f32x16<S>, tail: &mut Bands) -> f32x16<S> {
        let simd = packet.token();
        if (self.doppler as f32 - 1.0).abs() > MIN_DOPPLER_DEVIATION {
            packet = Bands(packet.to_array()).pitch_shifted(self.doppler as f32).to_simd(simd);
        }
        // The offset keeps the tail from decaying to denormal numbers, which are slow.
        let wet_input = packet.mul_add(self.wet_gains.to_simd(simd), 1e-20);
        let reverberation = tail.to_simd(simd).mul_add(self.decay_coefficient, wet_input);
        *tail = Bands(reverberation.to_array());
        packet.mul_add(self.dry_gains.to_simd(simd), reverberation)
    }

    /// Runs `step`, which must not precede `arrival_step`, and returns the received energy.
    #[inline(always)]
    pub fn run_step<S: Simd>(&mut self, simd: S, signal: &SourceSignal, step: u64) -> f32x16<S> {
        let packet_index = step - self.arrival_step;
        let packet = signal.packet(packet_index);
        let mut tail = self.tail;
        self.progress = Progress::new(packet.is_none(), signal.is_exhausted(packet_index));
        let energies = self.apply_path(packet.unwrap_or_default().to_simd(simd), &mut tail);
        self.tail = tail;
        energies
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::Level;
    use hearken_core::dispatch;
    use hearken_core::types::{EmissionId, Position};

    use super::*;
    use crate::test_support::tone_sound;
    use crate::{Packets, Sound};

    #[test]
    fn reverberation_conserves_energy_and_falls_60_db_in_its_decay_time() {
        let impulse = Sound { packets: Packets::of_tone(1000.0, 0.02), ..tone_sound(1, [0.0, 0.0], 60.0) };
        let signal = SourceSignal::from_sound(EmissionId(1), 0.0, impulse);
        let direct_path = Way::straight(Position::ZERO, Position::new(34.3, 0.0));
        let path = Way { total: Bands::even(0.5), reverberation: Bands::even(0.2), decay: 1.0, ..direct_path };
        let mut reception = Reception::new(0, &signal, &path);
        reception.set_path(0, &path, 1.0);
        assert_eq!(reception.arrival_step, 5);

        let energies: Vec<f32> = (5..105)
            .map(|step| dispatch!(Level::new(), simd => reception.run_step(simd, &signal, step).reduce_sum()))
            .collect();
        assert!((energies.iter().sum::<f32>() / 0.5e6 - 1.0).abs() < 1e-3);
        assert!((energies[51] / energies[1] / 1e-6 - 1.0).abs() < 1e-3);
    }
}
