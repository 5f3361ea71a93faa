//! Storage for the stacks of suspended threads: linked lists of fixed-size chunks, which cannot fragment.

use hearken_script::ir::types::Slot;

/// With its link, a chunk takes 128 bytes.
const CHUNK_SLOTS: usize = 15;
/// The chunk index that ends a list.
const NIL: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Chunk {
    slots: [Slot; CHUNK_SLOTS],
    next: u32,
}

/// The head of one list of chunks.
#[derive(Clone, Copy, PartialEq)]
pub struct SavedStack(u32);

impl SavedStack {
    pub const EMPTY: Self = Self(NIL);
}

/// A fixed-capacity pool of chunks.
pub struct StackPool {
    chunks: Vec<Chunk>,
    first_free: u32,
}

impl StackPool {
    /// Reserves, for each thread, a chunk for its arguments and 60 more slots on average, plus one full stack.
    pub fn new(max_thread_count: u32) -> Self {
        Self { chunks: Vec::with_capacity(5 * max_thread_count as usize + 8192), first_free: NIL }
    }

    /// Copies `slots` into a new list. Returns `None` if the pool is exhausted.
    #[inline]
    pub fn save(&mut self, slots: &[Slot]) -> Option<SavedStack> {
        let mut saved = SavedStack::EMPTY;
        for part in slots.chunks(CHUNK_SLOTS).rev() {
            let index = match self.chunks.get(self.first_free as usize) {
                Some(free) => std::mem::replace(&mut self.first_free, free.next),
                None if self.chunks.len() < self.chunks.capacity() => {
                    self.chunks.push(Chunk { slots: [0; CHUNK_SLOTS], next: NIL });
                    self.chunks.len() as u32 - 1
                }
                None => {
                    self.free(saved);
                    return None;
                }
            };
            let chunk = &mut self.chunks[index as usize];
            chunk.slots[..part.len()].copy_from_slice(part);
            chunk.next = std::mem::replace(&mut saved.0, index);
        }
        Some(saved)
    }

    /// Copies as many whole chunks of a list as fit into `stack`, and frees the list.
    #[inline]
    pub fn restore(&mut self, SavedStack(mut index): SavedStack, stack: &mut [Slot]) {
        let mut parts = stack.as_chunks_mut::<CHUNK_SLOTS>().0.iter_mut();
        while let Some(chunk) = self.chunks.get_mut(index as usize) {
            if let Some(part) = parts.next() {
                *part = chunk.slots;
            }
            let next = std::mem::replace(&mut chunk.next, self.first_free);
            self.first_free = index;
            index = next;
        }
    }

    /// Frees a list without reading it.
    #[inline]
    pub fn free(&mut self, saved: SavedStack) {
        self.restore(saved, &mut []);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn interleaved_stacks_are_restored_intact() {
        let mut pool = StackPool::new(0);
        let create_slots = |length: u64| Vec::from_iter((0..length).map(|index| length * 1000 + index));
        let saved = [0, 1, 14, 15, 16, 100].map(|length| (length, pool.save(&create_slots(length)).unwrap()));
        for (length, saved) in saved {
            let mut stack = [0; 120];
            pool.restore(saved, &mut stack);
            assert_eq!(stack[..length as usize], create_slots(length));
            pool.save(&[7; 20]).unwrap();
        }
    }

    #[test]
    fn failed_save_frees_its_chunks_and_does_not_allocate() {
        let mut pool = StackPool::new(0);
        let capacity = pool.chunks.capacity();
        assert!(pool.save(&vec![1; capacity * CHUNK_SLOTS + 1]).is_none());
        assert!(pool.save(&vec![1; capacity * CHUNK_SLOTS]).is_some());
        assert_eq!(pool.chunks.capacity(), capacity);
    }
}
