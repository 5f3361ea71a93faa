//! The priority queue of wake-up times: a timing wheel with an overflow heap.
//!
//! An entry that is due within one revolution goes into the wheel's bucket for its time, in constant time and
//! unsorted. Only the earliest bucket is sorted, when it moves to the `ready` vector. Entries that are too late for the
//! wheel, or not later than the ready bucket, go into the heap. The first entry is thus the earlier of the last element
//! of `ready` and the top of the heap.

use std::cmp::Reverse;
use std::collections::binary_heap::{BinaryHeap, PeekMut};
use std::hint::select_unpredictable;

use crate::timeline::Ticks;

/// The base-2 logarithm of a bucket's width in ticks. A bucket is about one frame wide.
const BUCKET_WIDTH_BITS: u32 = 19;
/// One revolution of the wheel takes about a third of a second at 48 kHz.
const BUCKET_COUNT: usize = 1 << 14;
/// Most buckets are empty, so a bucket is a linked list. A node holds several entries, for fewer cache misses.
const ENTRIES_PER_NODE: usize = 4;
/// The node index that ends a list.
const NIL: u32 = u32::MAX;

/// A thread's wake-up. Entries are ordered by time, and then by sequence number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TimerEntry<T> {
    pub time: Ticks,
    /// The order of scheduling. The entry is stale unless its thread still has the same sequence number.
    pub sequence_number: u64,
    pub thread: T,
}

struct Node<T> {
    entries: [TimerEntry<T>; ENTRIES_PER_NODE],
    /// The next older node of the bucket, or the next node of the free list.
    next: u32,
}

#[derive(Clone, Copy)]
struct Bucket {
    /// The newest node. Only this node can be partly filled.
    head: u32,
    entry_count: u32,
}

const EMPTY_BUCKET: Bucket = Bucket { head: NIL, entry_count: 0 };

/// A fixed-capacity priority queue of [`TimerEntry`] values.
pub struct TimerWheel<T> {
    heap: BinaryHeap<Reverse<TimerEntry<T>>>,
    /// The bucket that was taken from the wheel last, sorted latest first. It is empty only if the wheel is.
    ready: Vec<TimerEntry<T>>,
    /// The time of the entries in `ready`, in bucket widths.
    ready_bucket: i64,
    buckets: Box<[Bucket; BUCKET_COUNT]>,
    /// One bit for each bucket, set if the bucket is not empty.
    occupied: [u64; BUCKET_COUNT / 64],
    nodes: Vec<Node<T>>,
    first_free_node: u32,
    /// The number of entries in `buckets`.
    wheel_entry_count: usize,
}

impl<T: Copy + Ord> TimerWheel<T> {
    pub fn with_capacity(capacity: usize) -> Self {
        Self {
            heap: BinaryHeap::with_capacity(capacity),
            ready: Vec::with_capacity(capacity),
            ready_bucket: 0,
            buckets: vec![EMPTY_BUCKET; BUCKET_COUNT]
                .try_into()
                .unwrap_or_else(|_| unreachable!("the vector has `BUCKET_COUNT` elements")),
            occupied: [0; _],
            // One partly filled node for each occupied bucket, the full nodes, and one spare node.
            nodes: Vec::with_capacity(capacity.min(BUCKET_COUNT) + capacity / ENTRIES_PER_NODE + 1),
            first_free_node: NIL,
            wheel_entry_count: 0,
        }
    }

    pub fn len(&self) -> usize {
        self.heap.len() + self.ready.len() + self.wheel_entry_count
    }

    pub fn is_full(&self) -> bool {
        self.len() >= self.ready.capacity()
    }

    /// Whether the first entry, if there is one, is in `ready` and not in the heap.
    #[inline]
    fn is_ready_first(&self) -> bool {
        let is_before = |a: &TimerEntry<T>, b: &TimerEntry<T>| {
            a.time < b.time || (a.time == b.time && a.sequence_number < b.sequence_number)
        };
        self.heap.peek().is_none_or(|Reverse(top)| self.ready.last().is_some_and(|ready| is_before(ready, top)))
    }

    /// Returns the first entry.
    #[inline]
    pub fn peek(&self) -> Option<&TimerEntry<T>> {
        if self.is_ready_first() { self.ready.last() } else { self.heap.peek().map(|Reverse(entry)| entry) }
    }

    /// Returns a thread that will soon be first, if one is known. [`Self::pop_if`] has already prefetched that thread.
    #[inline]
    pub fn peek_upcoming(&self) -> Option<T> {
        self.ready.iter().nth_back(1).map(|entry| entry.thread)
    }

    /// Adds `entry`, whose time must be at least `now`. The queue must not be full.
    #[inline(always)]
    pub fn push(&mut self, entry: TimerEntry<T>, now: Ticks) {
        let bucket_time = entry.time >> BUCKET_WIDTH_BITS;
        if self.ready.is_empty() && bucket_time - (now >> BUCKET_WIDTH_BITS) < BUCKET_COUNT as i64 {
            self.ready_bucket = bucket_time;
            return self.ready.push(entry);
        }
        if self.ready.is_empty() || !(1..BUCKET_COUNT as i64).contains(&(bucket_time - self.ready_bucket)) {
            return self.heap.push(Reverse(entry));
        }
        let bucket_index = bucket_time as usize % BUCKET_COUNT;
        let Bucket { head, entry_count } = self.buckets[bucket_index];
        if self.first_free_node == NIL {
            self.first_free_node = self.nodes.len() as u32;
            self.nodes.push(Node { entries: [entry; _], next: NIL });
        }
        // Whether the bucket needs another node is unpredictable, so the code selects and does not branch.
        let entry_index = entry_count as usize % ENTRIES_PER_NODE;
        let needs_node = entry_index == 0;
        let free_node = self.first_free_node;
        let node_index = select_unpredictable(needs_node, free_node, head);
        let node = &mut self.nodes[node_index as usize];
        node.entries[entry_index] = entry;
        self.first_free_node = select_unpredictable(needs_node, node.next, free_node);
        node.next = select_unpredictable(needs_node, head, node.next);
        self.buckets[bucket_index] = Bucket { head: node_index, entry_count: entry_count + 1 };
        self.occupied[bucket_index / 64] |= 1 << (bucket_index % 64);
        self.wheel_entry_count += 1;
    }

    /// Removes the first entry if `is_due` accepts its time.
    ///
    /// Calls `prefetch` for each thread that becomes ready, so that its data loads while earlier threads run.
    #[inline(always)]
    pub fn pop_if(&mut self, is_due: impl FnOnce(Ticks) -> bool, prefetch: impl Fn(T)) -> Option<TimerEntry<T>> {
        if !self.is_ready_first() {
            return self.heap.peek_mut().filter(|top| is_due(top.0.time)).map(|top| PeekMut::pop(top).0);
        }
        let first = self.ready.pop_if(|first| is_due(first.time));
        if self.ready.is_empty() && self.wheel_entry_count > 0 {
            self.drain_next_bucket(prefetch);
            self.ready.sort_unstable_by_key(|entry| Reverse((entry.time, entry.sequence_number)));
        }
        first
    }

    /// Appends the wheel's earliest bucket to `ready`. The wheel must not be empty.
    #[inline(never)]
    fn drain_next_bucket(&mut self, prefetch: impl Fn(T)) {
        let bucket_index = loop {
            let index = self.ready_bucket as usize % BUCKET_COUNT;
            let bits_from_index = self.occupied[index / 64] >> (index % 64);
            if bits_from_index & 1 == 1 {
                break index;
            }
            // Skip to the next set bit of this word, or to the next word.
            self.ready_bucket += i64::from(bits_from_index.trailing_zeros().min(64 - index as u32 % 64));
        };
        self.occupied[bucket_index / 64] ^= 1 << (bucket_index % 64);
        let Bucket { head, entry_count } = std::mem::replace(&mut self.buckets[bucket_index], EMPTY_BUCKET);
        let mut node_index = head;
        let mut filled_count = (entry_count as usize).wrapping_sub(1) % ENTRIES_PER_NODE + 1;
        while let Some(Node { entries, next }) = self.nodes.get_mut(node_index as usize) {
            // Newest first, which is already the sorted order if the times are equal.
            self.ready.extend(entries[..filled_count].iter().rev().inspect(|entry| prefetch(entry.thread)));
            let older_node = std::mem::replace(next, self.first_free_node);
            self.first_free_node = node_index;
            node_index = older_node;
            filled_count = ENTRIES_PER_NODE;
        }
        self.wheel_entry_count -= entry_count as usize;
    }

    /// Lets `keep` modify each entry, and drops the entries for which it returns false. The rest move to the heap.
    pub fn retain_mut(&mut self, mut keep: impl FnMut(&mut TimerEntry<T>) -> bool) {
        while self.wheel_entry_count > 0 {
            self.drain_next_bucket(drop);
        }
        let mut entries = std::mem::take(&mut self.heap).into_vec();
        entries.extend(self.ready.drain(..).map(Reverse));
        entries.retain_mut(|Reverse(entry)| keep(entry));
        self.heap = entries.into();
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use hearken_core::rng::Chance;

    use super::*;

    #[test]
    fn entries_pop_in_sorted_set_order_without_reallocation() {
        let mut rng = Chance::new(1);
        let mut wheel = TimerWheel::with_capacity(500);
        let get_capacities =
            |wheel: &TimerWheel<()>| [wheel.heap.capacity(), wheel.ready.capacity(), wheel.nodes.capacity()];
        let initial_capacities = get_capacities(&wheel);
        let mut expected = BTreeSet::new();
        let mut now = 0;
        for sequence_number in 0..200_000 {
            // The queue alternately fills and drains.
            let push_probability = if sequence_number / 5000 % 2 == 0 { 0.6 } else { 0.4 };
            if !wheel.is_full() && rng.fraction() < push_probability {
                let time = now + (rng.fraction() * 36.0).exp2() as i64 - 1;
                let entry = TimerEntry { time, sequence_number, thread: () };
                wheel.push(entry, now);
                expected.insert(entry);
            } else if sequence_number % 997 == 0 {
                wheel.retain_mut(|entry| entry.sequence_number % 3 != 0);
                expected.retain(|entry| entry.sequence_number % 3 != 0);
            } else {
                assert_eq!(wheel.peek(), expected.first());
                assert_eq!(wheel.pop_if(|time| time < now, drop), None);
                let first = wheel.pop_if(|_| true, drop);
                assert_eq!(first, expected.pop_first());
                now = first.map_or(now, |entry| entry.time);
            }
        }
        assert_eq!(get_capacities(&wheel), initial_capacities);
    }

    #[test]
    fn equal_times_pop_in_scheduling_order() {
        // These times reach the ready vector and the heap, a bucket of the wheel, and the heap alone.
        let times = [0, 5 << BUCKET_WIDTH_BITS, 1 << 40];
        let mut wheel = TimerWheel::with_capacity(30);
        for sequence_number in 0..30 {
            wheel.push(TimerEntry { time: times[sequence_number as usize % 3], sequence_number, thread: () }, 0);
        }
        let popped = std::iter::from_fn(|| wheel.pop_if(|_| true, drop)).map(|entry| entry.sequence_number);
        assert_eq!(Vec::from_iter(popped), Vec::from_iter((0..3).flat_map(|first| (first..30).step_by(3))));
    }
}
