//! The monotone bucket priority queue of Dial's algorithm, keyed by path length in cells.

use crate::linked_list::{self, NIL};

/// The key range of one bucket. It is below the minimum distance between corners, so a path to a corner in a bucket
/// never passes through another corner in the same bucket.
const BUCKET_WIDTH: f64 = 0.99;

pub(crate) struct BucketQueue<T> {
    /// The linked-list nodes of all buckets.
    nodes: Vec<(T, u32)>,
    bucket_heads: Vec<u32>,
    /// The index of the first bucket that has not been popped.
    next_bucket: usize,
}

impl<T> Default for BucketQueue<T> {
    fn default() -> Self {
        Self { nodes: Vec::new(), bucket_heads: Vec::new(), next_bucket: 0 }
    }
}

impl<T: Copy> BucketQueue<T> {
    pub fn clear(&mut self) {
        self.nodes.clear();
        self.bucket_heads.clear();
        self.next_bucket = 0;
    }

    /// Inserts `item` with the key `length`, whose bucket must not have been popped.
    #[inline(always)]
    pub fn push(&mut self, length: f64, item: T) {
        let bucket = (length * BUCKET_WIDTH.recip()) as u32 as usize;
        #[cfg(test)]
        assert!(bucket >= self.next_bucket);
        if bucket >= self.bucket_heads.len() {
            self.bucket_heads.resize(bucket + 32, NIL);
        }
        linked_list::push_front(&mut self.nodes, &mut self.bucket_heads[bucket], item);
    }

    /// Removes the first non-empty bucket. Returns a lower bound on its keys, and its items, newest first.
    #[inline(always)]
    pub fn pop_bucket(&mut self) -> Option<(f64, impl Iterator<Item = T>)> {
        let bucket = self.next_bucket + self.bucket_heads[self.next_bucket..].iter().position(|head| *head != NIL)?;
        self.next_bucket = bucket + 1;
        Some((bucket as f64 * BUCKET_WIDTH, linked_list::iter_items(&self.nodes, self.bucket_heads[bucket])))
    }
}
