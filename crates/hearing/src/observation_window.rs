//! Selects up to one second of a listener's history for the recognition of one sound, and keeps its statistics.

use hearken_core::bands::Bands;

use crate::units::WINDOW_PACKETS;

/// The number of packets after the last audible one that are matched, since the silence after a sound is evidence too.
const TRAILING_PACKETS: usize = 4;
/// A new masker with this multiple of the sound's energy truncates the window.
const TRUNCATION_ENERGY_RATIO: f32 = 4.0;
/// The signal-to-noise energy ratio (10 dB) from which a sound counts as clearly heard.
const HIGH_SNR: f32 = 10.0;

#[derive(Default)]
pub struct ObservationWindow {
    /// The step of the first packet.
    pub start_step: u64,
    /// The number of packets that recognition can use. It stops growing at one second or at truncation.
    packet_count: usize,
    /// The energy of the signal and the noise together in the first packet.
    first_packet_energy: f32,
    /// The number of packets up to and including the last one in which the sound was audible.
    audible_packet_count: usize,
    /// The number of steps since `start_step`.
    pub step_count: usize,
    /// Whether a much louder sound has started. Later packets would describe that sound, and are excluded.
    pub is_truncated: bool,
    /// The minimum energy of each band.
    pub noise_floor: Bands,
    signal_sum: Bands,
    /// The energy of the sound's loudest packet.
    pub peak_energy: f32,
    /// The total masker energy of the packets in which the sound was audible.
    noise_sum: f32,
}

impl ObservationWindow {
    /// Starts a new window in the middle of a detected sound, where the noise cannot be measured alone.
    pub fn restart_with_noise_floor(&mut self) {
        *self = Self { noise_floor: self.noise_floor, ..Self::default() };
    }

    /// Appends one step. `signal_energy` and `noise_energy` are the sums of `signal` and `noise`.
    #[inline(always)]
    pub fn push(
        &mut self,
        step: u64,
        signal: Bands,
        noise: Bands,
        signal_energy: f32,
        noise_energy: f32,
        is_audible: bool,
    ) {
        self.signal_sum += signal;
        self.peak_energy = if signal_energy > self.peak_energy { signal_energy } else { self.peak_energy };
        if self.step_count == 0 {
            self.start_step = step;
            self.first_packet_energy = signal_energy + noise_energy;
            // A listener knows the noise from just before the sound. After that it observes only their sum.
            if self.noise_floor == Bands::ZERO {
                self.noise_floor = noise;
            }
        } else if noise_energy > TRUNCATION_ENERGY_RATIO * self.peak_energy + self.first_packet_energy {
            // The condition above is a cheaper, necessary form of this one.
            self.is_truncated |= noise_energy
                > TRUNCATION_ENERGY_RATIO * (self.peak_energy + self.noise_floor.sum()) + self.first_packet_energy;
        }
        self.step_count += 1;
        self.noise_sum += if is_audible { noise_energy } else { 0.0 };
        if self.packet_count < WINDOW_PACKETS && !self.is_truncated {
            self.noise_floor = self.noise_floor.min(signal + noise);
            self.packet_count += 1;
            self.audible_packet_count = if is_audible { self.packet_count } else { self.audible_packet_count };
        }
    }

    /// Returns whether the window has one second of usable packets.
    pub fn is_complete(&self) -> bool {
        self.packet_count == WINDOW_PACKETS
    }

    pub fn has_high_snr(&self) -> bool {
        self.signal_sum.sum() >= HIGH_SNR * self.noise_sum
    }

    /// Returns the sound's band energies, averaged over one second.
    pub fn mean_energies(&self) -> Bands {
        self.signal_sum * (WINDOW_PACKETS as f32).recip()
    }

    /// Returns the number of packets that recognition should match.
    pub fn informative_packet_count(&self) -> usize {
        self.packet_count.min(self.audible_packet_count + TRAILING_PACKETS)
    }
}
