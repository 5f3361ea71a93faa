//! Splits an emitter's dry audio into sounds at onsets and silences, and each sound into packets.

use std::sync::Arc;

use hearken_core::bands::Bands;
use hearken_core::decibels::Decibels;
use hearken_core::time::{BLOCK_FRAMES, Frame, SampleRate};
use hearken_core::types::DryBlock;

use crate::analyzer::{Analyzer, SILENCE_ENERGY};
use crate::packets::{Packets, TRAILING_SILENCE_PACKETS};

/// Onsets within this interval belong to one sound, as the layers of a gunshot or the notes of a chord do.
const ONSET_MERGE_SECONDS: f64 = 0.03;

/// The output of a [`Segmenter`]. Each sound is a `Start` at its first frame, one or more `Packet`s and an `End`.
pub enum SegmentEvent {
    Start { frame: Frame, tag: Option<Arc<str>> },
    Packet(Bands),
    End,
}

/// The audio since one onset.
#[derive(Default)]
struct Segment {
    onset: Frame,
    tag: Option<Arc<str>>,
    /// The samples that later packets need.
    samples: Vec<f32>,
    /// The number of samples that have been dropped from the front of `samples`.
    dropped_sample_count: usize,
    packet_count: usize,
    /// The number of consecutive silent packets at the end.
    silent_packet_count: usize,
    /// Whether `Start` has been emitted, which happens at the first packet that is not silent.
    has_started: bool,
}

impl Segment {
    /// Returns the number of samples since the onset.
    fn sample_count(&self) -> usize {
        self.dropped_sample_count + self.samples.len()
    }

    fn emit_packet(&mut self, analyzer: &mut Analyzer, emit: &mut impl FnMut(SegmentEvent)) {
        let start = analyzer.packet_start(self.packet_count);
        let end = analyzer.packet_start(self.packet_count + 1);
        let offset = self.dropped_sample_count;
        let packet = analyzer.analyze(&self.samples, start - offset..end - offset);
        if packet == Bands::ZERO {
            self.silent_packet_count += 1;
        } else {
            self.silent_packet_count = 0;
            if !self.has_started {
                self.has_started = true;
                emit(SegmentEvent::Start { frame: self.onset.plus(start as u64), tag: self.tag.take() });
            }
        }
        if self.has_started {
            emit(SegmentEvent::Packet(packet));
        }
        let consumed_count = (end.saturating_sub(analyzer.margin_samples()) - offset).min(self.samples.len());
        self.samples.drain(..consumed_count);
        self.dropped_sample_count += consumed_count;
        self.packet_count += 1;
    }
}

/// Segments the dry audio of one emitter.
#[derive(Default)]
pub struct Segmenter {
    segment: Option<Segment>,
}

impl Segmenter {
    pub fn is_idle(&self) -> bool {
        self.segment.is_none()
    }

    pub fn feed(
        &mut self,
        block: &DryBlock,
        rate: SampleRate,
        analyzer: &mut Analyzer,
        emit: &mut impl FnMut(SegmentEvent),
    ) {
        self.advance_to(block.frame, analyzer, emit);
        let onset_offset = self.find_onset(block, rate).unwrap_or(BLOCK_FRAMES);
        let (before_onset, after_onset) = block.pressure.split_at(onset_offset.min(BLOCK_FRAMES));
        if let Some(segment) = &mut self.segment {
            segment.samples.extend(before_onset);
        }
        if !after_onset.is_empty() {
            self.flush(analyzer, emit);
            self.segment = Some(Segment {
                onset: block.frame.plus(before_onset.len() as u64),
                tag: block.tag.clone(),
                samples: after_onset.to_vec(),
                ..Segment::default()
            });
        }
    }

    /// Returns the offset in `block` at which a new segment starts.
    fn find_onset(&self, block: &DryBlock, rate: SampleRate) -> Option<usize> {
        let trigger_offset = block.onset.map(usize::from);
        match &self.segment {
            Some(segment) => trigger_offset.filter(|offset| {
                let interval_frames = block.frame.plus(*offset as u64).0.saturating_sub(segment.onset.0);
                interval_frames > rate.frames(ONSET_MERGE_SECONDS)
            }),
            // With no note or trigger, a sound starts at the first sample that is 6 dB above the silence threshold.
            None => trigger_offset
                .or_else(|| block.pressure.iter().position(|sample| sample * sample >= 4.0 * SILENCE_ENERGY)),
        }
    }

    /// Treats all frames before `frame` that were not fed as silence, and emits the packets that are then complete.
    pub fn advance_to(&mut self, frame: Frame, analyzer: &mut Analyzer, emit: &mut impl FnMut(SegmentEvent)) {
        while let Some(segment) = &mut self.segment {
            let elapsed_count = frame.0.saturating_sub(segment.onset.0) as usize;
            let required_count = analyzer.packet_start(segment.packet_count + 1) + analyzer.margin_samples();
            let available_count = segment.sample_count().max(elapsed_count.min(required_count));
            segment.samples.resize(available_count - segment.dropped_sample_count, 0.0);
            if available_count < required_count {
                break;
            }
            segment.emit_packet(analyzer, emit);
            if segment.silent_packet_count >= TRAILING_SILENCE_PACKETS {
                if segment.has_started {
                    emit(SegmentEvent::End);
                }
                self.segment = None;
            }
        }
    }

    /// Ends the current sound at its last sample.
    pub fn flush(&mut self, analyzer: &mut Analyzer, emit: &mut impl FnMut(SegmentEvent)) {
        let Some(mut segment) = self.segment.take() else { return };
        while analyzer.packet_start(segment.packet_count) < segment.sample_count() {
            segment.emit_packet(analyzer, emit);
        }
        if segment.has_started {
            emit(SegmentEvent::End);
        }
    }
}

impl Packets {
    /// Analyses the first sound in the dry audio of one object, as listeners would receive it, and also returns its
    /// level at 1 m. Returns `None` if the audio is silent.
    #[doc(alias = "from_first_sound")]
    pub fn of_first_sound(blocks: &[DryBlock], rate: SampleRate) -> Option<(Self, Decibels)> {
        let mut segmenter = Segmenter::default();
        let mut analyzer = Analyzer::new(rate.hertz());
        let mut packets = Vec::new();
        let mut has_ended = false;
        let mut collect_packet = |event| match event {
            SegmentEvent::Packet(packet) if !has_ended => packets.push(packet),
            SegmentEvent::End => has_ended = true,
            SegmentEvent::Start { .. } | SegmentEvent::Packet(_) => {}
        };
        for block in blocks {
            segmenter.feed(block, rate, &mut analyzer, &mut collect_packet);
        }
        segmenter.flush(&mut analyzer, &mut collect_packet);
        (!packets.is_empty()).then(|| Self::of_energies(&packets))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_support::{dry_blocks, sine};

    /// Returns the start frame and the packet count of each sound that ends within one second.
    fn segment_blocks(blocks: &[DryBlock]) -> Vec<(u64, usize)> {
        let mut segmenter = Segmenter::default();
        let mut analyzer = Analyzer::new(48_000);
        let mut current_sound = (0, 0);
        let mut sounds = Vec::new();
        let mut emit = |event| match event {
            SegmentEvent::Start { frame, .. } => current_sound = (frame.0, 0),
            SegmentEvent::Packet(_) => current_sound.1 += 1,
            SegmentEvent::End => sounds.push(current_sound),
        };
        for block in blocks {
            segmenter.feed(block, SampleRate::STANDARD, &mut analyzer, &mut emit);
        }
        segmenter.advance_to(Frame(48_000), &mut analyzer, &mut emit);
        sounds
    }

    #[test]
    fn sound_ends_after_300_ms_of_silence() {
        assert_eq!(segment_blocks(&dry_blocks(1, &sine(1000.0, 100.0, 4800))), [(0, 5 + 15)]);
    }

    #[test]
    fn onset_starts_a_new_sound_only_after_30_ms() {
        let mut blocks = dry_blocks(1, &sine(1000.0, 100.0, 4800));
        blocks[15].onset = Some(0);
        blocks[30].onset = Some(0);
        assert_eq!(segment_blocks(&blocks), [(0, 2), (1920, 3 + 15)]);
    }

    #[test]
    fn first_sound_has_the_level_of_its_rms_pressure() {
        let blocks = dry_blocks(1, &sine(1000.0, 1000.0 * std::f64::consts::SQRT_2, 4800));
        let (_, level) = Packets::of_first_sound(&blocks, SampleRate::STANDARD).unwrap();
        assert!((level.0 - 60.0).abs() < 0.01, "{level:?}");
    }
}
