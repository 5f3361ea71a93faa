//! The audio thread's end of the ring buffers to the game thread.

use std::collections::VecDeque;

use hearken_core::time::Frame;
use hearken_script::ir::types::Slot;
use hearken_vm::ObjectSlot;
use rtrb::{Consumer, Producer, RingBuffer};

use crate::messages::{Garbage, RawDryBlock, RendererEvent, ReportKind};

/// An SPSC producer that drops messages when its ring is full, or queues them if the renderer is offline.
pub struct EventProducer<T> {
    ring: Producer<T>,
    /// Items that did not fit in the ring. Only an offline renderer has a backlog, since a backlog allocates.
    backlog: Option<VecDeque<T>>,
    dropped_count: u64,
}

impl<T> EventProducer<T> {
    pub fn new(capacity: usize, is_live: bool) -> (Self, Consumer<T>) {
        let (ring, consumer) = RingBuffer::new(capacity);
        let backlog = (!is_live).then(VecDeque::new);
        (Self { ring, backlog, dropped_count: 0 }, consumer)
    }

    pub fn send(&mut self, item: T) {
        self.send_all(1, [item]);
    }

    /// Sends a message of `count` items atomically: a live renderer drops all of them if any does not fit.
    pub fn send_all(&mut self, count: usize, items: impl IntoIterator<Item = T>) {
        if !self.has_backlog()
            && let Ok(chunk) = self.ring.write_chunk_uninit(count)
        {
            chunk.fill_from_iter(items);
        } else if let Some(backlog) = &mut self.backlog {
            backlog.extend(items);
        } else {
            self.dropped_count += 1;
        }
    }

    /// Moves as much of the backlog as fits into the ring, and returns whether there was a backlog.
    pub fn flush(&mut self) -> bool {
        let Some(backlog) = self.backlog.as_mut().filter(|backlog| !backlog.is_empty()) else { return false };
        let count = backlog.len().min(self.ring.slots());
        let Ok(chunk) = self.ring.write_chunk_uninit(count) else { return false };
        chunk.fill_from_iter(backlog.drain(..count));
        true
    }

    pub fn has_backlog(&self) -> bool {
        self.backlog.as_ref().is_some_and(|backlog| !backlog.is_empty())
    }
}

/// All rings from the renderer to the game thread.
pub struct RendererOutputs {
    pub events: EventProducer<RendererEvent>,
    pub dry_audio: EventProducer<RawDryBlock>,
    pub garbage: EventProducer<Garbage>,
}

impl RendererOutputs {
    /// Sends `payload`, followed by the event that describes it.
    pub fn send_event(&mut self, payload: impl ExactSizeIterator<Item = Slot>, event: RendererEvent) {
        self.events.send_all(payload.len() + 1, payload.map(RendererEvent::Payload).chain([event]));
    }

    pub fn send_report(
        &mut self,
        object: ObjectSlot,
        frame: Frame,
        kind: ReportKind,
        payload: impl ExactSizeIterator<Item = Slot>,
    ) {
        self.send_event(payload, RendererEvent::Report(object, frame, kind));
    }

    /// Whether any event or dry block is waiting for space in its ring.
    pub fn has_backlog(&self) -> bool {
        self.events.has_backlog() || self.dry_audio.has_backlog()
    }

    /// The number of events and dry blocks that did not fit.
    pub fn dropped_count(&self) -> u64 {
        self.events.dropped_count + self.dry_audio.dropped_count
    }

    /// Flushes the event and dry audio backlogs, and returns whether either had items.
    pub fn flush(&mut self) -> bool {
        self.events.flush() | self.dry_audio.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drain(consumer: &mut Consumer<u8>) -> Vec<u8> {
        std::iter::from_fn(|| consumer.pop().ok()).collect()
    }

    #[test]
    fn live_producer_drops_whole_message_that_does_not_fit() {
        let (mut producer, mut consumer) = EventProducer::new(3, true);
        producer.send_all(2, [1, 2]);
        producer.send_all(2, [3, 4]);
        producer.send(5);
        assert_eq!(drain(&mut consumer), [1, 2, 5]);
        assert_eq!(producer.dropped_count, 1);
    }

    #[test]
    fn offline_producer_keeps_order_through_backlog() {
        let (mut producer, mut consumer) = EventProducer::new(3, false);
        producer.send_all(2, [1, 2]);
        producer.send_all(2, [3, 4]);
        producer.send(5);
        let mut received = drain(&mut consumer);
        while producer.flush() {
            received.extend(drain(&mut consumer));
        }
        assert_eq!(received, [1, 2, 3, 4, 5]);
        assert_eq!(producer.dropped_count, 0);
    }
}
