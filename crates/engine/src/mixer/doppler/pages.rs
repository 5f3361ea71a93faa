//! The memory of delay lines: queues of pages from one pool, so that a line uses only as much as its delay needs.

use hearken_core::dsp::signal::Block;
use hearken_core::time::BLOCK_FRAMES;

pub const PAGE_FRAMES: usize = 2048;
const BLOCKS_PER_PAGE: usize = PAGE_FRAMES / BLOCK_FRAMES;
/// A chunk has 4 MB of samples.
const PAGES_PER_CHUNK: usize = 512;
/// Enough for 2,048 channels to start in the same block.
const INITIAL_CHUNK_COUNT: usize = 4;
const MAX_CHUNK_COUNT: usize = 256;

/// The unit in which a [`PagePool`] grows.
pub struct DelayChunk {
    samples: Vec<f32>,
    /// For each block, the source's part of the path length at the block's start, in metres.
    source_lengths: Vec<f64>,
    /// For each page, the index of the next page in its queue or in the free list.
    next_pages: Vec<usize>,
}

impl DelayChunk {
    fn new() -> Self {
        Self {
            samples: vec![0.0; PAGES_PER_CHUNK * PAGE_FRAMES],
            source_lengths: vec![0.0; PAGES_PER_CHUNK * BLOCKS_PER_PAGE],
            next_pages: vec![0; PAGES_PER_CHUNK],
        }
    }
}

/// Allocates the chunks of a live renderer, on the game thread.
#[derive(Default)]
pub struct DelayChunkAllocator {
    added_count: usize,
}

impl DelayChunkAllocator {
    /// Returns a chunk, unless the pool already has 50% more than `demanded_page_count` pages or is at its limit.
    pub fn allocate_chunk(&mut self, demanded_page_count: usize) -> Option<DelayChunk> {
        let required_count = (demanded_page_count * 3 / 2).div_ceil(PAGES_PER_CHUNK).min(MAX_CHUNK_COUNT);
        (INITIAL_CHUNK_COUNT + self.added_count < required_count).then(|| {
            self.added_count += 1;
            DelayChunk::new()
        })
    }
}

pub struct PagePool {
    chunks: Vec<DelayChunk>,
    first_free_page: usize,
    free_page_count: usize,
    /// Whether the pool must not allocate chunks itself.
    is_live: bool,
}

impl PagePool {
    pub fn new(is_live: bool) -> Self {
        let mut pool =
            Self { chunks: Vec::with_capacity(MAX_CHUNK_COUNT), first_free_page: 0, free_page_count: 0, is_live };
        for _ in 0..INITIAL_CHUNK_COUNT {
            pool.add_chunk(DelayChunk::new());
        }
        pool
    }

    pub fn add_chunk(&mut self, chunk: DelayChunk) {
        let first_page = self.chunks.len() * PAGES_PER_CHUNK;
        self.chunks.push(chunk);
        for page in (first_page..first_page + PAGES_PER_CHUNK).rev() {
            self.free_page(page);
        }
    }

    #[inline(always)]
    fn get_next_page(&self, page: usize) -> usize {
        self.chunks[page / PAGES_PER_CHUNK].next_pages[page % PAGES_PER_CHUNK]
    }

    fn set_next_page(&mut self, page: usize, next_page: usize) {
        self.chunks[page / PAGES_PER_CHUNK].next_pages[page % PAGES_PER_CHUNK] = next_page;
    }

    fn free_page(&mut self, page: usize) {
        self.set_next_page(page, self.first_free_page);
        self.first_free_page = page;
        self.free_page_count += 1;
    }

    fn allocate_page(&mut self) -> Option<usize> {
        if self.free_page_count == 0 && !self.is_live && self.chunks.len() < MAX_CHUNK_COUNT {
            self.add_chunk(DelayChunk::new());
        }
        self.free_page_count = self.free_page_count.checked_sub(1)?;
        let page = self.first_free_page;
        self.first_free_page = self.get_next_page(page);
        Some(page)
    }
}

/// The frames `start_frame..end_frame` of a signal, in a linked list of pages. Access is fastest near `start_frame`.
#[derive(Default)]
pub struct PageQueue {
    pub start_frame: usize,
    pub end_frame: usize,
    first_page: usize,
    last_page: usize,
}

impl PageQueue {
    /// Appends `block`. If the pool is exhausted, the queue discards all of its frames instead.
    pub fn push_block(&mut self, pool: &mut PagePool, block: &Block, source_metres: f64) {
        let is_empty = self.start_frame == self.end_frame;
        let offset = (self.end_frame - self.start_frame) % PAGE_FRAMES;
        if offset == 0 {
            let Some(page) = pool.allocate_page() else {
                self.clear(pool);
                self.end_frame += BLOCK_FRAMES;
                self.start_frame = self.end_frame;
                return;
            };
            if is_empty {
                self.first_page = page;
            } else {
                pool.set_next_page(self.last_page, page);
            }
            self.last_page = page;
        }
        let chunk = &mut pool.chunks[self.last_page / PAGES_PER_CHUNK];
        let index = self.last_page % PAGES_PER_CHUNK * PAGE_FRAMES + offset;
        chunk.samples[index..][..BLOCK_FRAMES].copy_from_slice(block);
        chunk.source_lengths[index / BLOCK_FRAMES] = source_metres;
        self.end_frame += BLOCK_FRAMES;
    }

    fn pop_page(&mut self, pool: &mut PagePool) {
        let next_page = pool.get_next_page(self.first_page);
        pool.free_page(std::mem::replace(&mut self.first_page, next_page));
        self.start_frame = (self.start_frame + PAGE_FRAMES).min(self.end_frame);
    }

    /// Frees the pages that end at or before `frame`.
    pub fn discard_before(&mut self, pool: &mut PagePool, frame: usize) {
        while self.start_frame + PAGE_FRAMES <= frame.min(self.end_frame) {
            self.pop_page(pool);
        }
    }

    pub fn clear(&mut self, pool: &mut PagePool) {
        while self.start_frame < self.end_frame {
            self.pop_page(pool);
        }
    }

    /// Returns the chunk that holds `frame`, which must be in the queue, and the frame's index in that chunk.
    #[inline(always)]
    fn locate_frame<'a>(&self, pool: &'a PagePool, frame: usize) -> (&'a DelayChunk, usize) {
        let offset = frame - self.start_frame;
        let page = (0..offset / PAGE_FRAMES).fold(self.first_page, |page, _| pool.get_next_page(page));
        (&pool.chunks[page / PAGES_PER_CHUNK], page % PAGES_PER_CHUNK * PAGE_FRAMES + offset % PAGE_FRAMES)
    }

    /// Returns the `source_metres` of the block that contains `frame`, if that block is in the queue.
    #[inline(always)]
    pub fn get_source_metres(&self, pool: &PagePool, frame: usize) -> Option<f64> {
        (self.start_frame..self.end_frame).contains(&frame).then(|| {
            let (chunk, index) = self.locate_frame(pool, frame);
            chunk.source_lengths[index / BLOCK_FRAMES]
        })
    }

    /// Fills `output` from `first_frame` on. Frames outside the queue are silent.
    pub fn copy_frames(&self, pool: &PagePool, first_frame: i64, output: &mut [f32]) {
        let silent_count = (self.start_frame as i64 - first_frame).clamp(0, output.len() as i64) as usize;
        let (silence, mut output) = output.split_at_mut(silent_count);
        silence.fill(0.0);
        let mut frame = first_frame.max(self.start_frame as i64) as usize;
        while !output.is_empty() && frame < self.end_frame {
            let (chunk, index) = self.locate_frame(pool, frame);
            let count = output.len().min(self.end_frame - frame).min(PAGE_FRAMES - index % PAGE_FRAMES);
            output[..count].copy_from_slice(&chunk.samples[index..][..count]);
            output = &mut output[count..];
            frame += count;
        }
        output.fill(0.0);
    }
}
