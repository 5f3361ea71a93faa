//! The wait-free ring that carries commands to the audio thread. The game thread replaces it when it is too small.

use std::collections::BinaryHeap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use hearken_core::time::Frame;
use rtrb::{Consumer, Producer, RingBuffer};

use crate::command_queue::ScheduledCommand;

const INITIAL_CAPACITY: usize = 8192;
/// Each replacement at least doubles the capacity, so there cannot be more than this many.
const MAX_REPLACEMENT_COUNT: usize = usize::BITS as usize;

/// The renderer's memory for commands. The ring and the heap can each hold every command that is not retired.
pub struct CommandStorage {
    ring: Consumer<ScheduledCommand>,
    pending: BinaryHeap<ScheduledCommand>,
}

impl CommandStorage {
    fn new(capacity: usize) -> (Producer<ScheduledCommand>, Box<Self>) {
        let (producer, ring) = RingBuffer::new(capacity);
        (producer, Box::new(Self { ring, pending: BinaryHeap::with_capacity(capacity) }))
    }

    /// Moves the ring's commands to the heap, and returns their count.
    fn drain_ring(&mut self) -> u64 {
        // The count is read once, so that a batch that arrives during this loop is not received in part.
        let count = self.ring.slots();
        for _ in 0..count {
            self.pending.extend(self.ring.pop().ok());
        }
        count as u64
    }
}

/// The game thread's end.
pub struct CommandSender {
    ring: Producer<ScheduledCommand>,
    replacements: Producer<Box<CommandStorage>>,
    sent_count: u64,
    /// The number of commands that the renderer has applied or discarded.
    retired_count: Arc<AtomicU64>,
}

impl CommandSender {
    pub fn new() -> (Self, CommandReceiver) {
        let (ring, storage) = CommandStorage::new(INITIAL_CAPACITY);
        let (replacements, replacement_consumer) = RingBuffer::new(MAX_REPLACEMENT_COUNT);
        let retired_count = Arc::<AtomicU64>::default();
        let receiver = CommandReceiver {
            storage,
            replacements: replacement_consumer,
            received_count: 0,
            retired_count: retired_count.clone(),
        };
        (Self { ring, replacements, sent_count: 0, retired_count }, receiver)
    }

    /// Commits `batch` to the ring as one chunk.
    pub fn send_batch(&mut self, batch: impl ExactSizeIterator<Item = ScheduledCommand>) {
        self.sent_count += batch.len() as u64;
        let required_capacity = (self.sent_count - self.retired_count.load(Acquire)) as usize;
        if required_capacity > self.ring.buffer().capacity() {
            let (ring, storage) = CommandStorage::new(required_capacity.next_power_of_two());
            self.ring = ring;
            // This cannot fail: see `MAX_REPLACEMENT_COUNT`.
            let _ = self.replacements.push(storage);
        }
        if let Ok(chunk) = self.ring.write_chunk_uninit(batch.len()) {
            chunk.fill_from_iter(batch);
        }
    }
}

/// The audio thread's end, with the commands that are not due yet.
pub struct CommandReceiver {
    storage: Box<CommandStorage>,
    replacements: Consumer<Box<CommandStorage>>,
    received_count: u64,
    retired_count: Arc<AtomicU64>,
}

impl CommandReceiver {
    /// Receives all commands that have been sent. `dispose` takes each replaced storage, which must not be dropped on
    /// the audio thread.
    pub fn receive(&mut self, mut dispose: impl FnMut(Box<CommandStorage>)) {
        while let Ok(mut storage) = self.replacements.pop() {
            // Nothing is written to a ring after its replacement has been sent.
            self.received_count += self.storage.drain_ring();
            storage.pending.extend(self.storage.pending.drain());
            dispose(std::mem::replace(&mut self.storage, storage));
        }
        self.received_count += self.storage.drain_ring();
    }

    pub fn get_pending_mut(&mut self) -> &mut BinaryHeap<ScheduledCommand> {
        &mut self.storage.pending
    }

    /// Removes the earliest command, if its frame is before `end`.
    pub fn pop_before(&mut self, end: Frame) -> Option<ScheduledCommand> {
        let pending = &mut self.storage.pending;
        if pending.peek()?.frame < end { pending.pop() } else { None }
    }

    /// Lets the sender reuse the capacity of the commands that have been removed.
    pub fn publish_retired_count(&self) {
        self.retired_count.store(self.received_count - self.storage.pending.len() as u64, Release);
    }
}
