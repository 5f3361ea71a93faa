//! The table of all script threads, and each object's linked lists of its own threads.

use std::ops::{Index, IndexMut};

use hearken_core::dsp::prefetch;
use hearken_script::ir::types::Slot;

use crate::dependencies::Dependencies;
use crate::fuel::{FuelBucketId, FuelBuckets};
use crate::grid_wait::GridLine;
use crate::stack::Cursor;
use crate::stack_pool::{SavedStack, StackPool};
use crate::timeline::{Ticks, WakeTime};
use crate::{Fault, ObjectSlot};

/// The number of stack slots that are saved inside a [`Thread`]. Most stacks fit, and wake without the stack pool.
const INLINE_SLOTS: usize = 8;

/// An index into the [`ThreadTable`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ThreadId(u32);

/// How far `Init` runs again after a reload. A rerun neither restarts running threads nor writes shared variables.
#[derive(Clone, Copy, PartialEq)]
pub enum Rerun {
    /// The original `Init` thread is still running, so the rerun ends at its first wait.
    UntilFirstWait,
    /// The rerun continues as an ordinary thread after its first wait.
    Full,
}

/// The parameters of a new thread.
#[derive(Clone, Copy)]
pub struct SpawnParams {
    pub object: ObjectSlot,
    pub function: u16,
    pub cursor: Cursor,
    /// The bucket of the spawning thread, which the new thread shares at first. With `None` it gets a full bucket.
    pub parent_fuel_bucket: Option<FuelBucketId>,
    /// Whether the object ends when this thread ends.
    pub ends_object: bool,
}

impl SpawnParams {
    #[inline]
    pub fn new(object: ObjectSlot, function: u16, entry: u32) -> Self {
        Self { object, function, cursor: Cursor::new(entry), parent_fuel_bucket: None, ends_object: false }
    }
}

/// One script thread. All fields that waking and suspending access are in the first two cache lines.
#[repr(C, align(64))]
pub struct Thread {
    /// The first slots of the saved stack.
    inline_stack: [Slot; INLINE_SLOTS],
    /// The sequence number of the thread's valid timer entry, or 0 if the thread is not scheduled.
    sequence_number: u64,
    wake_time: WakeTime,
    pub cursor: Cursor,
    pub object: ObjectSlot,
    pub fuel_bucket: FuelBucketId,
    /// The saved slots after `inline_stack`.
    overflow_stack: SavedStack,
    /// Set up to its first wait in a thread that runs again after a reload.
    pub rerun: Option<Rerun>,
    /// Whether the thread is blocked on a `wait` condition.
    pub is_awaiting: bool,
    /// Whether the thread still consumes from the bucket of the thread that spawned it, as it does until time passes.
    pub shares_fuel: bool,
    /// The clock time of the spawn. `Ticks::MAX` instead requests a split of the bucket after the current activation.
    pub spawn_time: Ticks,
    pub function: u16,
    /// The original arguments, for a restart after a reload.
    arguments: SavedStack,
    ends_object: bool,
    older: Option<ThreadId>,
    newer: Option<ThreadId>,
    /// What the thread's `wait` condition reads. Valid if `is_awaiting`.
    pub dependencies: Dependencies,
}

const _: () = assert!(std::mem::offset_of!(Thread, shares_fuel) < 128);

/// The ends of a doubly linked list through [`Thread::older`] and [`Thread::newer`].
#[derive(Clone, Copy, Default)]
struct ThreadList {
    oldest: Option<ThreadId>,
    newest: Option<ThreadId>,
    length: u32,
}

/// The threads of one object. Awaiting threads have a separate list, so that waking them does not visit the others.
#[derive(Default)]
pub struct ThreadLists {
    /// Indexed by [`Thread::is_awaiting`].
    lists: [ThreadList; 2],
    /// Whether a thread with [`SpawnParams::ends_object`] has ended.
    pub has_object_ended: bool,
}

impl ThreadLists {
    /// Whether any thread is blocked on a `wait` condition.
    #[inline]
    pub fn has_awaiting(&self) -> bool {
        self.lists[1].oldest.is_some()
    }

    #[inline]
    pub fn awaiting_count(&self) -> usize {
        self.lists[1].length as usize
    }

    #[inline]
    pub fn get_oldest_awaiting(&self) -> Option<ThreadId> {
        self.lists[1].oldest
    }
}

/// A fixed-capacity table of the threads of all objects.
pub struct ThreadTable {
    threads: Vec<Thread>,
    /// By thread id: the last grid line that the thread has waited for, and the sequence number of that wait.
    grid_waits: Vec<Option<(u64, GridLine)>>,
    free_ids: Vec<ThreadId>,
    max_count: usize,
    stack_pool: StackPool,
    last_sequence_number: u64,
    scheduled_count: usize,
}

impl Index<ThreadId> for ThreadTable {
    type Output = Thread;

    #[inline]
    fn index(&self, id: ThreadId) -> &Thread {
        &self.threads[id.0 as usize]
    }
}

impl IndexMut<ThreadId> for ThreadTable {
    #[inline]
    fn index_mut(&mut self, id: ThreadId) -> &mut Thread {
        &mut self.threads[id.0 as usize]
    }
}

impl ThreadTable {
    pub fn new(max_count: u32) -> Self {
        Self {
            threads: Vec::with_capacity(max_count as usize),
            grid_waits: Vec::with_capacity(max_count as usize),
            free_ids: Vec::with_capacity(max_count as usize),
            max_count: max_count as usize,
            stack_pool: StackPool::new(max_count),
            last_sequence_number: 0,
            scheduled_count: 0,
        }
    }

    #[inline]
    pub fn live_count(&self) -> usize {
        self.threads.len() - self.free_ids.len()
    }

    /// The number of threads that have a valid timer entry.
    #[inline]
    pub fn scheduled_count(&self) -> usize {
        self.scheduled_count
    }

    /// Adds an unscheduled thread to `lists`. Returns `None` if the table or the stack pool is full.
    pub fn create(
        &mut self,
        params: SpawnParams,
        arguments: &[Slot],
        lists: &mut ThreadLists,
        fuel_buckets: &mut FuelBuckets,
        now: Ticks,
    ) -> Option<ThreadId> {
        if self.live_count() == self.max_count {
            return None;
        }
        let overflow_stack = self.stack_pool.save(arguments.get(INLINE_SLOTS..).unwrap_or_default())?;
        let Some(saved_arguments) = self.stack_pool.save(arguments) else {
            self.stack_pool.free(overflow_stack);
            return None;
        };
        let thread = Thread {
            inline_stack: std::array::from_fn(|index| arguments.get(index).copied().unwrap_or(0)),
            overflow_stack,
            arguments: saved_arguments,
            rerun: None,
            object: params.object,
            function: params.function,
            cursor: params.cursor,
            fuel_bucket: match params.parent_fuel_bucket {
                Some(parent) => fuel_buckets.retain(parent),
                None => fuel_buckets.create_thread_bucket(now),
            },
            shares_fuel: params.parent_fuel_bucket.is_some(),
            spawn_time: now,
            ends_object: params.ends_object,
            is_awaiting: false,
            sequence_number: 0,
            wake_time: WakeTime::default(),
            older: None,
            newer: None,
            dependencies: Dependencies::default(),
        };
        let id = self.free_ids.pop().unwrap_or(ThreadId(self.threads.len() as u32));
        match self.threads.get_mut(id.0 as usize) {
            Some(vacant) => *vacant = thread,
            None => self.threads.push(thread),
        }
        self.link(id, lists);
        Some(id)
    }

    /// Returns the reason why [`Self::create`] has failed.
    pub fn get_creation_fault(&self) -> Fault {
        if self.live_count() == self.max_count {
            Fault::TooManyThreads(self.max_count as u32)
        } else {
            Fault::StackPoolExhausted
        }
    }

    /// Appends the thread `id` to the list that its `is_awaiting` selects.
    fn link(&mut self, id: ThreadId, lists: &mut ThreadLists) {
        let list = &mut lists.lists[usize::from(self[id].is_awaiting)];
        list.length += 1;
        let older = list.newest.replace(id);
        self[id].older = older;
        self[id].newer = None;
        match older {
            Some(older) => self[older].newer = Some(id),
            None => list.oldest = Some(id),
        }
    }

    fn unlink(&mut self, id: ThreadId, lists: &mut ThreadLists) {
        let Thread { older, newer, is_awaiting, .. } = self[id];
        let list = &mut lists.lists[usize::from(is_awaiting)];
        list.length -= 1;
        match older {
            Some(older) => self[older].newer = newer,
            None => list.oldest = newer,
        }
        match newer {
            Some(newer) => self[newer].older = older,
            None => list.newest = older,
        }
    }

    #[inline]
    pub fn set_awaiting(&mut self, id: ThreadId, lists: &mut ThreadLists, is_awaiting: bool) {
        if self[id].is_awaiting != is_awaiting {
            self.toggle_awaiting(id, lists);
        }
    }

    fn toggle_awaiting(&mut self, id: ThreadId, lists: &mut ThreadLists) {
        self.unlink(id, lists);
        self[id].is_awaiting ^= true;
        self.link(id, lists);
    }

    /// Returns the thread that follows `id` in its list.
    #[inline]
    pub fn get_newer(&self, id: ThreadId) -> Option<ThreadId> {
        self[id].newer
    }

    /// Makes the current timer of the thread `id` relative to `line`.
    pub fn set_grid_line(&mut self, id: ThreadId, line: GridLine) {
        self.grid_waits.resize(self.threads.len(), None);
        self.grid_waits[id.0 as usize] = Some((self[id].sequence_number, line));
    }

    /// Returns the wake time and the grid line of a timer entry, unless the entry is stale or has no grid line.
    pub fn get_grid_wait_mut(&mut self, id: ThreadId, sequence_number: u64) -> Option<(&mut WakeTime, &mut GridLine)> {
        let (line_sequence_number, line) = self.grid_waits.get_mut(id.0 as usize)?.as_mut()?;
        let thread = &mut self.threads[id.0 as usize];
        (*line_sequence_number == sequence_number && thread.sequence_number == sequence_number)
            .then_some((&mut thread.wake_time, line))
    }

    /// Records `wake_time`, and returns the sequence number for the thread's new timer entry. Older entries go stale.
    #[inline]
    pub fn set_timer(&mut self, id: ThreadId, wake_time: WakeTime) -> u64 {
        let thread = &mut self.threads[id.0 as usize];
        self.scheduled_count += usize::from(thread.sequence_number == 0);
        self.last_sequence_number += 1;
        thread.sequence_number = self.last_sequence_number;
        thread.wake_time = wake_time;
        self.last_sequence_number
    }

    /// Prefetches the hot fields of the thread `id` into the cache.
    #[inline]
    pub fn prefetch(&self, id: ThreadId) {
        prefetch::prefetch_lines(&self[id], 2);
    }

    /// Returns the thread's wake time, unless the timer entry with `sequence_number` is stale.
    #[inline]
    pub fn get_wake_time(&self, id: ThreadId, sequence_number: u64) -> Option<WakeTime> {
        (self[id].sequence_number == sequence_number).then_some(self[id].wake_time)
    }

    /// Unschedules the thread and returns its wake time, unless the timer entry with `sequence_number` is stale.
    #[inline]
    pub fn take_wake_time(&mut self, id: ThreadId, sequence_number: u64) -> Option<WakeTime> {
        let wake_time = self.get_wake_time(id, sequence_number)?;
        self.cancel_timer(id);
        Some(wake_time)
    }

    #[inline]
    fn cancel_timer(&mut self, id: ThreadId) {
        self.scheduled_count -= usize::from(std::mem::take(&mut self[id].sequence_number) != 0);
    }

    /// Saves the first `live_slot_count` slots of `stack`. Returns `None` if the stack pool is exhausted.
    #[inline]
    pub fn save_stack(&mut self, id: ThreadId, stack: &[Slot], live_slot_count: usize) -> Option<()> {
        let thread = &mut self.threads[id.0 as usize];
        thread.inline_stack = *stack.first_chunk()?;
        if live_slot_count > INLINE_SLOTS {
            thread.overflow_stack = self.stack_pool.save(&stack[INLINE_SLOTS..live_slot_count])?;
        }
        Some(())
    }

    /// Copies the thread's saved slots into `stack`, as far as they fit, and frees their chunks.
    #[inline]
    pub fn restore_stack(&mut self, id: ThreadId, stack: &mut [Slot]) {
        let thread = &mut self.threads[id.0 as usize];
        if let Some(first_slots) = stack.first_chunk_mut() {
            *first_slots = thread.inline_stack;
        }
        if thread.overflow_stack != SavedStack::EMPTY {
            let saved = std::mem::replace(&mut thread.overflow_stack, SavedStack::EMPTY);
            self.stack_pool.restore(saved, stack.get_mut(INLINE_SLOTS..).unwrap_or_default());
        }
    }

    /// Removes the thread `id`, and frees its stack and its reference to a fuel bucket.
    pub fn end(&mut self, id: ThreadId, lists: &mut ThreadLists, fuel_buckets: &mut FuelBuckets) {
        self.unlink(id, lists);
        self.cancel_timer(id);
        self.stack_pool.free(self[id].arguments);
        self.restore_stack(id, &mut []);
        fuel_buckets.release(self[id].fuel_bucket);
        lists.has_object_ended |= self[id].ends_object;
        self.free_ids.push(id);
    }

    /// Saves the thread's original `slot_count` arguments as its stack. [`Self::restore_stack`] must have freed the
    /// previous stack. `stack` is scratch space. Returns `None` if the stack pool is exhausted.
    pub fn reset_stack_to_arguments(&mut self, id: ThreadId, stack: &mut [Slot], slot_count: usize) -> Option<()> {
        let arguments = std::mem::replace(&mut self[id].arguments, SavedStack::EMPTY);
        self.stack_pool.restore(arguments, stack);
        self[id].arguments = self.stack_pool.save(&stack[..slot_count])?;
        self.save_stack(id, stack, slot_count)
    }

    /// Returns the threads in `lists`, oldest first, with the awaiting threads after all others.
    pub fn iter_ids(&self, lists: &ThreadLists) -> impl Iterator<Item = ThreadId> {
        lists.lists.into_iter().flat_map(|list| std::iter::successors(list.oldest, |id| self[*id].newer))
    }

    /// Moves the first thread of `source` to `destination`, and returns its id.
    pub fn transfer_oldest(&mut self, source: &mut ThreadLists, destination: &mut ThreadLists) -> Option<ThreadId> {
        let id = self.iter_ids(source).next()?;
        self.unlink(id, source);
        self.link(id, destination);
        Some(id)
    }

    /// Ends the threads in `lists` that satisfy `predicate`. Returns the number of threads that were visited.
    pub fn end_matching(
        &mut self,
        lists: &mut ThreadLists,
        fuel_buckets: &mut FuelBuckets,
        predicate: impl Fn(&Thread) -> bool,
    ) -> usize {
        let mut visited_count = 0;
        for list in lists.lists {
            let mut next = list.oldest;
            while let Some(id) = next {
                next = self[id].newer;
                visited_count += 1;
                if predicate(&self[id]) {
                    self.end(id, lists, fuel_buckets);
                }
            }
        }
        visited_count
    }
}
