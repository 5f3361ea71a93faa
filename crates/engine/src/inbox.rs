//! The game thread's end of the ring buffers from the renderer.

use hearken_core::time::Frame;
use hearken_core::types::DryBlock;
use hearken_script::ir::types::Slot;
use hearken_vm::Beat;
use rtrb::Consumer;

use crate::event_queue::{EventProducer, RendererOutputs};
use crate::journal::{EngineCommand, Journal};
use crate::messages::{Garbage, MAX_POOL_COUNT, RawDryBlock, RendererEvent};
use crate::object_table::ObjectTable;
use crate::reports::decode_report;
use crate::{Report, Settings};

const EVENT_CAPACITY: usize = 1 << 16;
/// Holds 0.2 s of audio from 400 objects at 48 kHz.
const DRY_BLOCK_CAPACITY: usize = 1 << 16;
/// A pool grows by at least 50%, so this many extensions exceed any memory limit.
const MAX_EXTENSIONS_PER_POOL: usize = 48;
/// An object returns its VM instance, its mix state and possibly a reload payload.
const GARBAGE_ITEMS_PER_OBJECT: usize = 3;

/// Receives and decodes the renderer's events, dry audio and garbage.
pub struct RendererInbox {
    event_consumer: Consumer<RendererEvent>,
    dry_consumer: Consumer<RawDryBlock>,
    garbage_consumer: Consumer<Garbage>,
    /// The payload of the event that is being received.
    payload: Vec<Slot>,
    beats: Vec<Beat>,
    dry_blocks: Vec<DryBlock>,
    dry_end_frame: Frame,
}

impl RendererInbox {
    pub fn new(settings: &Settings) -> (Self, RendererOutputs) {
        let garbage_capacity =
            GARBAGE_ITEMS_PER_OBJECT * settings.objects as usize + MAX_POOL_COUNT * MAX_EXTENSIONS_PER_POOL;
        let (events, event_consumer) = EventProducer::new(EVENT_CAPACITY, settings.is_live);
        let (dry_audio, dry_consumer) = EventProducer::new(DRY_BLOCK_CAPACITY, settings.is_live);
        let (garbage, garbage_consumer) = EventProducer::new(garbage_capacity, settings.is_live);
        let inbox = Self {
            event_consumer,
            dry_consumer,
            garbage_consumer,
            payload: Vec::new(),
            beats: Vec::new(),
            dry_blocks: Vec::new(),
            dry_end_frame: Frame(0),
        };
        (inbox, RendererOutputs { events, dry_audio, garbage })
    }

    #[inline]
    pub fn beats(&self) -> &[Beat] {
        &self.beats
    }

    #[inline]
    pub fn dry_blocks(&self) -> &[DryBlock] {
        &self.dry_blocks
    }

    #[inline]
    pub fn dry_end_frame(&self) -> Frame {
        self.dry_end_frame
    }

    pub fn garbage_count(&self) -> usize {
        self.garbage_consumer.slots()
    }

    pub fn pop_garbage(&mut self) -> Option<Garbage> {
        self.garbage_consumer.pop().ok()
    }

    /// Reads the pending events. Returns the reports among them, and replaces the stored beats.
    pub fn receive_events(&mut self, objects: &ObjectTable, journal: &mut Journal) -> Vec<Report> {
        let mut reports = Vec::new();
        self.beats.clear();
        for _ in 0..self.event_consumer.slots() {
            let Ok(event) = self.event_consumer.pop() else { break };
            match event {
                RendererEvent::Payload(slot) => self.payload.push(slot),
                RendererEvent::Report(slot, frame, kind) => {
                    if let Some(entry) = objects.get_by_slot(slot)
                        && let Some(what) = decode_report(kind, &self.payload, entry.script.program())
                    {
                        reports.push(Report { object: entry.id, frame, what });
                    }
                    self.payload.clear();
                }
                RendererEvent::Beat(clock, frame) => {
                    if let [bar, beat, bar_length, count] = self.payload[..] {
                        self.beats.push(Beat {
                            clock,
                            frame,
                            bar: bar as i64,
                            beat: beat as u32,
                            bar_length: f64::from_bits(bar_length),
                            count: f64::from_bits(count),
                        });
                    }
                    self.payload.clear();
                }
                RendererEvent::UpdateApplied(index, frame) => {
                    journal.append(|| EngineCommand::UpdateApplied(index, frame));
                }
            }
        }
        reports
    }

    /// Replaces the stored dry audio with the pending blocks.
    ///
    /// With `is_deterministic`, blocks from `end_frame` on are left for the next update, so that the input to hearing
    /// does not depend on the renderer's progress through its current block.
    pub fn receive_dry_audio(&mut self, objects: &ObjectTable, end_frame: Frame, is_deterministic: bool) {
        self.dry_end_frame = end_frame;
        self.dry_blocks.clear();
        for _ in 0..self.dry_consumer.slots() {
            if is_deterministic && self.dry_consumer.peek().is_ok_and(|block| block.frame >= end_frame) {
                break;
            }
            let Ok(RawDryBlock { object, frame, onset, tag, pressure }) = self.dry_consumer.pop() else { break };
            let Some(entry) = objects.get_by_slot(object) else { continue };
            let strings = &entry.script.program().strings;
            let tag = tag.and_then(|index| strings.get(index as usize)).map(|tag| tag.as_str().into());
            self.dry_blocks.push(DryBlock { emitter: entry.id, frame, onset, tag, pressure });
        }
    }
}
