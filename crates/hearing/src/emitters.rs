//! The table of emitters, which turns their dry audio into propagating sounds.

use std::collections::BTreeMap;

use hearken_core::time::{Frame, SampleRate};
use hearken_core::types::{DryBlock, EmitterId, Identity, Position};

use crate::active_sounds::ActiveSounds;
use crate::analyzer::AnalyzerCache;
use crate::segmenter::{SegmentEvent, Segmenter};
use crate::source_signal::SourceSignal;
use crate::velocity_estimator::VelocityEstimator;

#[derive(Default)]
pub struct Emitter {
    /// `None` until the emitter is placed. The dry audio of an emitter with no position is ignored.
    position: Option<Position>,
    /// The height above the ground, in metres.
    pub height: f64,
    pub identity: Identity,
    motion: VelocityEstimator,
    /// The slot of the active sound that receives this emitter's packets.
    sound_slot: Option<usize>,
    /// A removed emitter stays in the table until its current sound ends.
    is_removed: bool,
}

impl Emitter {
    /// Returns a function that applies the events of this emitter's segmenter to `sounds`.
    fn event_handler(
        &mut self,
        id: EmitterId,
        rate: SampleRate,
        sounds: &mut ActiveSounds,
    ) -> impl FnMut(SegmentEvent) {
        move |event| match event {
            SegmentEvent::Start { frame, tag } => {
                let position = self.position.unwrap_or_default();
                let identity = self.identity.clone();
                let (_, slot) = sounds.insert(|emission| {
                    SourceSignal::new_stream(emission, rate.seconds(frame), id, position, identity, tag)
                });
                self.sound_slot = Some(slot);
            }
            SegmentEvent::Packet(packet) => {
                if let Some(sound) = self.sound_slot.and_then(|slot| sounds.get_mut(slot)) {
                    sound.signal.push_packet(packet);
                }
            }
            SegmentEvent::End => {
                if let Some(sound) = self.sound_slot.take().and_then(|slot| sounds.get_mut(slot)) {
                    sound.signal.stop();
                }
            }
        }
    }
}

pub struct Emitters {
    /// Ordered by id, because the order of iteration determines emission ids.
    entries: BTreeMap<EmitterId, (Emitter, Segmenter)>,
    /// The positions of emitters that only the player hears. They are stored apart, so that they affect neither the
    /// percepts nor the cost of an update.
    player_only_positions: BTreeMap<EmitterId, Position>,
    analyzers: AnalyzerCache,
    /// The sample rate of the most recent dry audio.
    sample_rate: SampleRate,
}

impl Default for Emitters {
    fn default() -> Self {
        Self {
            entries: BTreeMap::new(),
            player_only_positions: BTreeMap::new(),
            analyzers: AnalyzerCache::default(),
            sample_rate: SampleRate::STANDARD,
        }
    }
}

impl Emitters {
    /// Returns an emitter, and cancels its removal if that is pending.
    pub fn get_or_insert(&mut self, id: EmitterId) -> &mut Emitter {
        let (emitter, _) = self.entries.entry(id).or_default();
        emitter.is_removed = false;
        emitter
    }

    fn get(&self, id: EmitterId) -> Option<&Emitter> {
        self.entries.get(&id).map(|(emitter, _)| emitter).filter(|emitter| !emitter.is_removed)
    }

    pub fn set_position(&mut self, id: EmitterId, position: Position) {
        self.player_only_positions.remove(&id);
        self.get_or_insert(id).position = Some(position);
    }

    pub fn set_player_only_position(&mut self, id: EmitterId, position: Position) {
        self.player_only_positions.insert(id, position);
    }

    /// Returns the most recently set position of either kind.
    pub fn position(&self, id: EmitterId) -> Option<Position> {
        self.player_only_positions.get(&id).copied().or_else(|| self.get(id)?.position)
    }

    pub fn height(&self, id: EmitterId) -> f64 {
        self.get(id).map_or(0.0, |emitter| emitter.height)
    }

    pub fn remove(&mut self, id: EmitterId) {
        self.player_only_positions.remove(&id);
        if let Some((emitter, _)) = self.entries.get_mut(&id) {
            emitter.is_removed = true;
        }
    }

    /// Discards all partial sounds and velocities, so that audio that continues starts a new sound.
    pub fn reset_segmentation(&mut self) {
        for (emitter, segmenter) in self.entries.values_mut() {
            emitter.sound_slot = None;
            emitter.motion = VelocityEstimator::default();
            *segmenter = Segmenter::default();
        }
    }

    /// Samples each position at `time` seconds for the velocity estimate, and drops removed emitters that are silent.
    pub fn update(&mut self, time: f64) {
        self.entries.retain(|_, (emitter, segmenter)| {
            if let Some(position) = emitter.position {
                emitter.motion.observe(position, time);
            }
            !emitter.is_removed || !segmenter.is_idle()
        });
    }

    /// Copies the position, height and velocity of the signal's emitter to `signal`, if that emitter is placed.
    pub fn update_source_position(&self, signal: &mut SourceSignal) {
        if let Some((emitter, _)) = self.entries.get(&signal.emission.emitter)
            && let Some(position) = emitter.position
        {
            signal.position = position;
            signal.height = emitter.height;
            signal.velocity = emitter.motion.velocity;
        }
    }

    /// Segments `blocks`, and treats all other audio before the frame `until` as silence.
    pub fn feed(&mut self, blocks: &[DryBlock], until: Frame, rate: SampleRate, sounds: &mut ActiveSounds) {
        self.sample_rate = rate;
        let analyzer = self.analyzers.get_or_create(rate.hertz());
        for block in blocks {
            if let Some((emitter, segmenter)) = self.entries.get_mut(&block.emitter)
                && emitter.position.is_some()
            {
                segmenter.feed(block, rate, analyzer, &mut emitter.event_handler(block.emitter, rate, sounds));
            }
        }
        for (id, (emitter, segmenter)) in &mut self.entries {
            segmenter.advance_to(until, analyzer, &mut emitter.event_handler(*id, rate, sounds));
        }
    }

    /// Ends the current sound of every emitter.
    pub fn flush(&mut self, sounds: &mut ActiveSounds) {
        for (id, (emitter, segmenter)) in &mut self.entries {
            let analyzer = self.analyzers.get_or_create(self.sample_rate.hertz());
            segmenter.flush(analyzer, &mut emitter.event_handler(*id, self.sample_rate, sounds));
        }
    }
}
