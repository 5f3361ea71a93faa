//! The packets and the position of one sound at its source.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::Arc;

use hearken_acoustics::SPEED_OF_SOUND;
use hearken_core::bands::Bands;
use hearken_core::decibels::Decibels;
use hearken_core::types::{Emission, EmissionId, EmitterId, Identity, Position};

use crate::packets::{Packets, TRAILING_SILENCE_PACKETS};
use crate::sound::Sound;
use crate::sound_library::SearchCache;
use crate::units::{MAX_DISTANCE_METRES, PACKET_RATE, WINDOW_PACKETS, level_to_energy, seconds_to_step};

/// The number of past packets that a stream keeps, which covers the longest propagation delay with a margin.
const RETAINED_PACKETS: u64 = (MAX_DISTANCE_METRES / SPEED_OF_SOUND) as u64 * PACKET_RATE + 2 * PACKET_RATE;

enum Content {
    /// Normalized packets that play once. `peak_energy` scales them to absolute energies.
    OneShot { packets: Packets, peak_energy: f32 },
    /// Normalized packets that loop. They are empty after the noise is stopped.
    Noise { packets: Packets, peak_energy: f32 },
    /// Absolute energies that a segmenter appends. `dropped_count` packets have been dropped from the front.
    Stream { packets: VecDeque<Bands>, dropped_count: u64, has_ended: bool },
}

pub struct SourceSignal {
    /// `emission.level` is the peak of the packets so far, within the first second.
    pub emission: Emission,
    pub identity: Identity,
    pub tag: Option<Arc<str>>,
    /// The step of the first packet.
    pub start_step: u64,
    /// The current position.
    pub position: Position,
    /// The current height, in metres.
    pub height: f64,
    /// The current velocity, in metres per second.
    pub velocity: Position,
    /// The loudest packet so far.
    pub peak: Bands,
    /// Library searches that the listeners of this sound share.
    pub search_cache: RefCell<SearchCache>,
    content: Content,
}

impl SourceSignal {
    /// Creates the signal of a complete sound that starts at `time` seconds.
    pub fn from_sound(id: EmissionId, time: f64, sound: Sound) -> Self {
        let Sound { emitter, position, height, packets, level, identity, tag, is_noise } = sound;
        let peak_energy = level_to_energy(level);
        let first_second_peak =
            packets.bands().iter().take(WINDOW_PACKETS).map(|packet| packet.sum()).fold(0.0, f32::max);
        let level = Decibels::from_power(f64::from(peak_energy * first_second_peak));
        let loudest_packet = packets.bands().iter().max_by(|left, right| left.sum().total_cmp(&right.sum()));
        Self {
            emission: Emission { id, emitter, time, position, level, first_second: Arc::default() },
            identity,
            tag,
            start_step: seconds_to_step(time),
            position,
            height,
            velocity: Position::ZERO,
            peak: loudest_packet.map_or(Bands::ZERO, |packet| *packet * peak_energy),
            search_cache: RefCell::default(),
            content: if is_noise {
                Content::Noise { packets, peak_energy }
            } else {
                Content::OneShot { packets, peak_energy }
            },
        }
    }

    /// Creates an empty signal that starts at `time` seconds and grows through [`Self::push_packet`].
    pub fn new_stream(
        id: EmissionId,
        time: f64,
        emitter: EmitterId,
        position: Position,
        identity: Identity,
        tag: Option<Arc<str>>,
    ) -> Self {
        Self {
            emission: Emission { id, emitter, time, position, level: Decibels::SILENCE, first_second: Arc::default() },
            identity,
            tag,
            start_step: seconds_to_step(time),
            position,
            height: 0.0,
            velocity: Position::ZERO,
            peak: Bands::ZERO,
            search_cache: RefCell::default(),
            content: Content::Stream { packets: VecDeque::new(), dropped_count: 0, has_ended: false },
        }
    }

    /// Appends a packet to a stream.
    pub fn push_packet(&mut self, packet: Bands) {
        let Content::Stream { packets, dropped_count, .. } = &mut self.content else { return };
        packets.push_back(packet);
        if packet.sum() > self.peak.sum() {
            self.peak = packet;
        }
        if *dropped_count == 0 && packets.len() <= WINDOW_PACKETS {
            self.emission.level = Decibels::from_power(self.peak.sum().into());
        }
    }

    /// Ends a stream or stops a noise. A one-shot sound is not affected.
    pub fn stop(&mut self) {
        match &mut self.content {
            Content::Stream { has_ended, .. } => *has_ended = true,
            Content::Noise { packets, .. } => *packets = Packets::empty(),
            Content::OneShot { .. } => {}
        }
    }

    /// Drops the packets of a stream that have passed every listener by `step`.
    pub fn drop_expired_packets(&mut self, step: u64) {
        if let Content::Stream { packets, dropped_count, .. } = &mut self.content {
            while self.start_step + *dropped_count + RETAINED_PACKETS < step && packets.pop_front().is_some() {
                *dropped_count += 1;
            }
        }
    }

    /// Returns the energies at 1 m of the packet with this index, or `None` if the sound ends before it.
    #[inline(always)]
    pub fn packet(&self, index: u64) -> Option<Bands> {
        match &self.content {
            Content::OneShot { packets, peak_energy } => {
                let packets = packets.bands();
                // A one-shot sound ends after the same trailing silence as a stream.
                if (index as usize) < packets.len() + TRAILING_SILENCE_PACKETS {
                    Some(*packets.get(index as usize).unwrap_or(&Bands::ZERO) * *peak_energy)
                } else {
                    None
                }
            }
            Content::Noise { packets, peak_energy } => {
                let packets = packets.bands();
                Some(packets[index.checked_rem(packets.len() as u64)? as usize] * *peak_energy)
            }
            Content::Stream { packets, dropped_count, has_ended } => {
                let packet = packets.get(index.saturating_sub(*dropped_count) as usize).copied();
                packet.or((!has_ended).then_some(Bands::ZERO))
            }
        }
    }

    /// Returns whether no packet from `index` on has any energy.
    #[inline(always)]
    pub fn is_exhausted(&self, index: u64) -> bool {
        match &self.content {
            Content::OneShot { packets, .. } => index >= packets.bands().len() as u64,
            Content::Noise { packets, .. } => packets.bands().is_empty(),
            Content::Stream { packets, dropped_count, has_ended } => {
                *has_ended && index >= dropped_count + packets.len() as u64
            }
        }
    }

    /// Returns whether the source emits in `step`, or is known to emit later.
    pub fn is_emitting(&self, step: u64) -> bool {
        let index = step.saturating_sub(self.start_step);
        match &self.content {
            Content::OneShot { packets, .. } => index < packets.bands().len() as u64,
            Content::Noise { .. } => true,
            Content::Stream { .. } => self.packet(index).is_some_and(|packet| packet != Bands::ZERO),
        }
    }

    pub fn is_stream(&self) -> bool {
        matches!(self.content, Content::Stream { .. })
    }

    pub fn is_noise(&self) -> bool {
        matches!(self.content, Content::Noise { .. })
    }

    /// Returns the level at 1 m of a sound that is only a description. Listeners are given this level.
    pub fn described_level(&self) -> Option<Decibels> {
        match &self.content {
            Content::OneShot { packets, .. } | Content::Noise { packets, .. } => {
                packets.is_description().then_some(self.emission.level)
            }
            Content::Stream { .. } => None,
        }
    }
}
