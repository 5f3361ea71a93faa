//! One vector divided into contiguous segments, so that a global index finds an item with no indirection.

use std::ops::{Deref, DerefMut};

/// A segment is reused in place if its new content fits. Items of other segments never move.
#[derive(Clone, Debug)]
pub(crate) struct SegmentedVec<T> {
    items: Vec<T>,
    /// The start index and the capacity of each segment.
    segments: Vec<(u32, usize)>,
}

impl<T: Clone + Default> SegmentedVec<T> {
    /// Creates `segment_count` empty segments. Index 0 belongs to no segment, so it can serve as a null index.
    pub fn new(segment_count: usize) -> Self {
        Self { items: vec![T::default()], segments: vec![(0, 0); segment_count] }
    }

    /// Replaces the content of `segment` with `count` items for the caller to overwrite. Returns their start index and
    /// the items.
    pub fn reallocate(&mut self, segment: usize, count: usize) -> (u32, &mut [T]) {
        let (start, capacity) = &mut self.segments[segment];
        if count > *capacity {
            // Doubling keeps the total of a segment's abandoned allocations below its current capacity.
            *start = self.items.len() as u32;
            *capacity = count.max(2 * *capacity);
            self.items.resize(self.items.len() + *capacity, T::default());
        }
        (*start, &mut self.items[*start as usize..][..count])
    }
}

impl<T> Deref for SegmentedVec<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.items
    }
}

impl<T> DerefMut for SegmentedVec<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.items
    }
}
