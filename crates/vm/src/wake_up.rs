//! Decides when the threads that are blocked in a `wait` evaluate their conditions again.
//!
//! An object with few awaiting threads wakes them all whenever it has run, which is the cheapest method. For an object
//! with many, that would be quadratic. Such an object instead compares the variables that its conditions read with a
//! snapshot, and wakes only the threads that depend on a change. Stores need no write barrier in either case.
//!
//! A global variable or a tempo is a signal, which wakes only the objects that have subscribed to it.

use hearken_core::time::Duration;
use hearken_script::ir::types::Slot;

use crate::dependencies::{Dependencies, Location, get_tempo_signal};
use crate::threads::ThreadId;
use crate::{Instance, Machine, ObjectSlot};

/// An object starts to track changes once it has had more awaiting threads than this.
const MAX_UNTRACKED_THREAD_COUNT: usize = 32;
/// Testing the dependencies of this many threads costs the object one instruction of fuel.
const THREADS_PER_FUEL_UNIT: usize = 4;
const SIGNAL_COUNT: usize = u64::BITS as usize;
const OBJECTS_PER_WORD: usize = u64::BITS as usize;

/// Detects changes to the variables that the conditions of one object read.
pub struct ChangeDetector {
    pub is_enabled: bool,
    /// The last seen values of the watched locations, concatenated.
    snapshot: Box<[Slot]>,
    /// A superset of the dependencies of the awaiting threads.
    awaited: Dependencies,
}

impl ChangeDetector {
    pub fn new(watched_slot_count: usize) -> Self {
        Self { is_enabled: false, snapshot: vec![0; watched_slot_count].into(), awaited: Dependencies::default() }
    }
}

impl Instance {
    /// Updates the snapshot, and returns the bits of the locations that have changed.
    fn update_snapshot(&mut self) -> u64 {
        let mut changed_bits = 0;
        let mut offset = 0;
        for (location, bit) in &self.prepared.conditions.watched {
            let values: &[Slot] = match location {
                Location::Memory(range) => &self.memory[range.clone()],
                Location::Shared(index) => &[self.shared[*index].load()],
            };
            let previous_values = &mut self.change_detector.snapshot[offset..][..values.len()];
            if previous_values != values {
                previous_values.copy_from_slice(values);
                changed_bits |= bit;
            }
            offset += values.len();
        }
        changed_bits
    }
}

/// For each signal, the set of objects that may have a thread waiting for it.
pub struct Subscriptions {
    /// One bit set of object slots for each signal, concatenated.
    words: Box<[u64]>,
    words_per_signal: usize,
    /// The signals whose sets are not empty.
    subscribed_signals: u64,
    /// The subscribed signals that have changed since their subscribers were last woken.
    raised_signals: u64,
}

/// Iterates over the indices of the set bits of `bits`, in ascending order.
fn iter_set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let index = (bits != 0).then_some(bits.trailing_zeros() as usize)?;
        bits &= bits - 1;
        Some(index)
    })
}

impl Subscriptions {
    pub fn new(max_object_count: usize) -> Self {
        let words_per_signal = max_object_count / OBJECTS_PER_WORD + 1;
        let words = vec![0; SIGNAL_COUNT * words_per_signal].into();
        Self { words, words_per_signal, subscribed_signals: 0, raised_signals: 0 }
    }

    #[inline]
    pub fn raise_signals(&mut self, signals: u64) {
        self.raised_signals |= signals & self.subscribed_signals;
    }

    #[inline]
    pub fn has_raised_signal(&self) -> bool {
        self.raised_signals != 0
    }

    fn subscribe(&mut self, object: ObjectSlot, signals: u64) {
        self.subscribed_signals |= signals;
        for signal in iter_set_bits(signals) {
            if let Some(word) = self.words.get_mut(signal * self.words_per_signal + object.index() / OBJECTS_PER_WORD) {
                *word |= 1 << (object.index() % OBJECTS_PER_WORD);
            }
        }
    }

    /// Removes and returns the word `word_index` of the union of the sets of `signals`.
    fn take_subscribers(&mut self, signals: u64, word_index: usize) -> u64 {
        iter_set_bits(signals).fold(0, |union, signal| {
            union | std::mem::take(&mut self.words[signal * self.words_per_signal + word_index])
        })
    }
}

impl Machine {
    /// Blocks the thread `id`, which is suspended at an `Await`, until something that its condition reads changes.
    ///
    /// Returns whether the condition reads a tempo that is gliding, in which case the caller must poll.
    pub(crate) fn block_thread(&mut self, id: ThreadId, instance: &mut Instance) -> bool {
        let thread = &mut self.threads[id];
        let dependencies = instance.prepared.conditions.get_dependencies(thread.cursor.get_previous_instruction());
        thread.dependencies = dependencies;
        instance.change_detector.awaited |= dependencies;
        self.subscriptions.subscribe(thread.object, dependencies.signals);
        self.threads.set_awaiting(id, &mut instance.threads, true);
        dependencies.signals & get_tempo_signal(instance.clock_index) != 0
            && self.timelines[instance.clock_index].is_tempo_gliding()
    }

    /// Schedules the awaiting threads of `object`, after a change to its variables or its audio from outside the script.
    #[inline]
    pub fn wake_awaiting_threads(&mut self, object: ObjectSlot) {
        self.wake_dependent_threads(object, Dependencies::HOST);
    }

    /// Schedules at least those awaiting threads of `object` that depend on `changes` or on a changed variable.
    pub(crate) fn wake_dependent_threads(&mut self, object: ObjectSlot, mut changes: Dependencies) {
        let Some(instance) = self.instances[object.index()].as_deref_mut() else { return };
        let awaiting_count = instance.threads.awaiting_count();
        let is_filtered = instance.change_detector.is_enabled;
        instance.change_detector.is_enabled |= awaiting_count > MAX_UNTRACKED_THREAD_COUNT;
        if instance.change_detector.is_enabled {
            changes.state |= instance.update_snapshot() | Dependencies::UNTRACKED.state;
        }
        if is_filtered {
            if !changes.intersects(instance.change_detector.awaited) {
                return;
            }
            instance.fuel_bucket.consume((awaiting_count / THREADS_PER_FUEL_UNIT) as i64);
        }
        let timeline = &mut self.timelines[instance.clock_index];
        instance.change_detector.awaited = Dependencies::default();
        let mut next = instance.threads.get_oldest_awaiting();
        while let Some(id) = next {
            next = self.threads.get_newer(id);
            let dependencies = self.threads[id].dependencies;
            if is_filtered && !changes.intersects(dependencies) {
                instance.change_detector.awaited |= dependencies;
                continue;
            }
            self.threads.set_awaiting(id, &mut instance.threads, false);
            timeline.advance_to(self.now);
            timeline.schedule(id, Duration::default(), &mut self.threads);
        }
    }

    /// Wakes the subscribers of the raised signals, in slot order. A thread that blocks again subscribes again.
    pub(crate) fn wake_subscribers(&mut self) {
        let signals = std::mem::take(&mut self.subscriptions.raised_signals);
        self.subscriptions.subscribed_signals &= !signals;
        for word_index in 0..self.instances.len().div_ceil(OBJECTS_PER_WORD).min(self.subscriptions.words_per_signal) {
            for bit in iter_set_bits(self.subscriptions.take_subscribers(signals, word_index)) {
                let object = ObjectSlot((word_index * OBJECTS_PER_WORD + bit) as u32);
                self.wake_dependent_threads(object, Dependencies { state: 0, signals });
            }
        }
    }
}
