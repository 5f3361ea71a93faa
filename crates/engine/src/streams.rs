//! Streams long audio files through a page cache that all voices share, and that holds as many pages as they need.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use hearken_core::clip::Clip;
use hearken_decode::Decoder;
use rtrb::{Consumer, Producer, RingBuffer};

pub const PAGE_FRAMES: usize = 1 << 14;
/// At most 1 GB of stereo audio, which is enough for 2,048 streams. Only the slots that are in use have samples.
const SLOT_COUNT: usize = 8192;
/// Up to this many pages, which is 32 MB of stereo audio, stay cached for reuse after their voices have moved on.
const RETAINED_PAGE_COUNT: usize = 256;
/// A page that was requested fewer than this many blocks ago is in use.
const IN_USE_TIMEOUT_BLOCKS: u64 = 40;
/// A page or a decoder that is unused for this many blocks, about 11 s, is freed.
const RETENTION_TIMEOUT_BLOCKS: u64 = 8192;
/// The number of slots that each block checks for expiry.
const SWEEP_SLOTS_PER_BLOCK: usize = 32;
/// Half of the default limit on open files in macOS. Further streams open their file again for each page.
const MAX_OPEN_FILE_COUNT: usize = 128;
/// A stream at its original pitch reads a page at least once in this many blocks, even from a file of 8 kHz.
const ACTIVE_FILE_TIMEOUT_BLOCKS: u64 = 1600;
/// The reader thread polls for requests, since the audio thread must not make the system call that would wake it.
const POLL_INTERVAL: Duration = Duration::from_millis(4);

/// Identifies the contents of a page. The page references its clip, so the clip's address cannot be reused meanwhile.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct PageKey {
    clip_address: usize,
    page_number: usize,
}

impl PageKey {
    fn new(clip: &Arc<Clip>, frame: usize) -> Self {
        Self { clip_address: Arc::as_ptr(clip).addr(), page_number: frame / PAGE_FRAMES }
    }
}

#[derive(Default)]
struct Page {
    /// The page's index in the cache.
    slot: usize,
    /// The page's index in its clip.
    page_number: usize,
    /// The block in which the page was sent to the reader.
    request_block: u64,
    /// The block in which a voice will first read the page.
    deadline_block: u64,
    /// `None` makes the reader free the page's samples.
    clip: Option<Arc<Clip>>,
    /// The previous value of `clip`, which the reader drops so that the audio thread does not.
    evicted_clip: Option<Arc<Clip>>,
    /// Empty if the page is free, or the file could not be read.
    channels: Vec<Vec<f32>>,
}

struct OpenFile {
    clip: Arc<Clip>,
    decoder: Decoder,
    last_read_block: u64,
}

#[derive(Default)]
struct PageReader {
    /// Least recently used first.
    open_files: Vec<OpenFile>,
    #[cfg(test)]
    read_count: usize,
}

impl PageReader {
    fn fill_page(&mut self, page: &mut Page) {
        page.evicted_clip = None;
        let start_frame = page.page_number * PAGE_FRAMES;
        let block = page.request_block;
        page.channels =
            page.clip.as_ref().and_then(|clip| self.read_frames(clip, start_frame, block)).unwrap_or_default();
        if page.channels.is_empty() {
            page.clip = None;
        }
        self.open_files.retain(|file| file.last_read_block + RETENTION_TIMEOUT_BLOCKS > block);
    }

    fn read_frames(&mut self, clip: &Arc<Clip>, start_frame: usize, block: u64) -> Option<Vec<Vec<f32>>> {
        #[cfg(test)]
        {
            self.read_count += 1;
        }
        let is_positioned = |file: &OpenFile| Arc::ptr_eq(&file.clip, clip) && file.decoder.position == start_frame;
        let mut decoder = match self.open_files.iter().position(is_positioned) {
            Some(index) => self.open_files.remove(index).decoder,
            None => Decoder::open_stream(clip.stream.as_ref()?).ok()?,
        };
        decoder.skip_to(start_frame).ok()?;
        let channels = decoder.read_planar(PAGE_FRAMES).ok()?;
        self.open_files.push(OpenFile { clip: clip.clone(), decoder, last_read_block: block });
        if self.open_files.len() > MAX_OPEN_FILE_COUNT {
            // Streams read in rotation, so closing the oldest active file would close each one just before its turn.
            let is_oldest_active = self.open_files[0].last_read_block + ACTIVE_FILE_TIMEOUT_BLOCKS > block;
            self.open_files.remove(if is_oldest_active { MAX_OPEN_FILE_COUNT } else { 0 });
        }
        // The file may have been replaced since the clip was loaded.
        (channels.len() == clip.channels().len()).then_some(channels)
    }
}

enum PageSource {
    /// An offline renderer reads pages itself, so it never misses one.
    Inline(PageReader),
    /// The audio thread owns these ends, so they are wait-free rings and not channels.
    Thread { requests: Producer<Page>, responses: Consumer<Page> },
}

impl PageSource {
    /// Spawns a reader thread, which exits when the returned value is dropped.
    fn spawn_thread() -> std::io::Result<Self> {
        let (requests, mut request_consumer) = RingBuffer::<Page>::new(SLOT_COUNT);
        let (mut response_producer, responses) = RingBuffer::new(SLOT_COUNT);
        let mut reader = PageReader::default();
        std::thread::Builder::new().name("hearken streams".to_owned()).spawn(move || {
            // The earliest deadline is last, so that no stream waits for the distant pages of another.
            let mut queue = Vec::new();
            while !request_consumer.is_abandoned() {
                if !request_consumer.is_empty() {
                    queue.extend(std::iter::from_fn(|| request_consumer.pop().ok()));
                    queue.sort_by_key(|page| Reverse((page.deadline_block, page.page_number)));
                }
                let Some(mut page) = queue.pop() else {
                    std::thread::sleep(POLL_INTERVAL);
                    continue;
                };
                reader.fill_page(&mut page);
                // The ring has capacity for every page.
                let _ = response_producer.push(page);
            }
        })?;
        Ok(Self::Thread { requests, responses })
    }
}

struct CacheSlot {
    /// `None` if the slot is free, or is being freed.
    key: Option<PageKey>,
    /// `None` while the reader thread has the page.
    page: Option<Page>,
    last_request_block: u64,
}

/// A cache of pages, which frees those that have expired.
pub struct StreamCache {
    slots: Vec<CacheSlot>,
    slot_indices: HashMap<PageKey, usize>,
    free_slots: Vec<usize>,
    /// One more than the highest index of a slot that has ever been used.
    used_slot_count: usize,
    /// The slot that was last checked for expiry.
    sweep_slot: usize,
    current_block: u64,
    source: PageSource,
}

impl StreamCache {
    pub fn new(is_live: bool) -> std::io::Result<Self> {
        let create_slot =
            |slot| CacheSlot { key: None, page: Some(Page { slot, ..Page::default() }), last_request_block: 0 };
        Ok(Self {
            source: if is_live { PageSource::spawn_thread()? } else { PageSource::Inline(PageReader::default()) },
            slots: (0..SLOT_COUNT).map(create_slot).collect(),
            // A table that is at most half full reclaims removed entries in place, so it never allocates.
            slot_indices: HashMap::with_capacity(2 * SLOT_COUNT),
            free_slots: (0..SLOT_COUNT).rev().collect(),
            used_slot_count: 0,
            sweep_slot: 0,
            current_block: 0,
        })
    }

    pub fn get_current_block(&self) -> u64 {
        self.current_block
    }

    pub fn begin_block(&mut self) {
        self.current_block += 1;
        while let PageSource::Thread { responses, .. } = &mut self.source
            && let Ok(page) = responses.pop()
        {
            self.store_page(page);
        }
        for _ in 0..SWEEP_SLOTS_PER_BLOCK.min(self.slot_indices.len()) {
            self.sweep_slot = if self.sweep_slot + 1 < self.used_slot_count { self.sweep_slot + 1 } else { 0 };
            let has_surplus = self.slot_indices.len() > RETAINED_PAGE_COUNT;
            let timeout_blocks = if has_surplus { IN_USE_TIMEOUT_BLOCKS } else { RETENTION_TIMEOUT_BLOCKS };
            if self.slots[self.sweep_slot].last_request_block + timeout_blocks <= self.current_block {
                self.evict_page(self.sweep_slot);
            }
        }
    }

    /// Passes `page` to the reader, which fills or frees it.
    fn submit_page(&mut self, mut page: Page) {
        page.request_block = self.current_block;
        match &mut self.source {
            // The ring has capacity for every page.
            PageSource::Thread { requests, .. } => _ = requests.push(page),
            PageSource::Inline(reader) => {
                reader.fill_page(&mut page);
                self.store_page(page);
            }
        }
    }

    fn store_page(&mut self, page: Page) {
        let slot = &mut self.slots[page.slot];
        if page.channels.is_empty() {
            if let Some(key) = slot.key.take() {
                self.slot_indices.remove(&key);
            }
            self.free_slots.push(page.slot);
        }
        slot.page = Some(page);
    }

    /// Starts freeing the page in a slot, if the slot has a loaded one.
    fn evict_page(&mut self, slot_index: usize) {
        let slot = &mut self.slots[slot_index];
        if let Some(key) = slot.key
            && let Some(mut page) = slot.page.take()
        {
            slot.key = None;
            self.slot_indices.remove(&key);
            page.evicted_clip = page.clip.take();
            self.submit_page(page);
        }
    }

    /// Starts loading the page that contains `frame`, which a voice will read in `lead_blocks`, or marks that page as in
    /// use if it is cached. Returns the page's slot, unless all slots are in use.
    pub fn request_page(&mut self, clip: &Arc<Clip>, frame: usize, lead_blocks: u32) -> Option<usize> {
        let key = PageKey::new(clip, frame);
        if let Some(&slot_index) = self.slot_indices.get(&key) {
            self.slots[slot_index].last_request_block = self.current_block;
            return Some(slot_index);
        }
        // An offline renderer must not miss a page that it needs now.
        if self.free_slots.is_empty() && lead_blocks == 0 && matches!(self.source, PageSource::Inline(_)) {
            self.evict_page((0..SLOT_COUNT).min_by_key(|&index| self.slots[index].last_request_block)?);
        }
        let slot_index = self.free_slots.pop()?;
        let slot = &mut self.slots[slot_index];
        let mut page = slot.page.take()?;
        slot.key = Some(key);
        slot.last_request_block = self.current_block;
        self.slot_indices.insert(key, slot_index);
        self.used_slot_count = self.used_slot_count.max(slot_index + 1);
        page.page_number = key.page_number;
        page.deadline_block = self.current_block + u64::from(lead_blocks);
        page.clip = Some(clip.clone());
        self.submit_page(page);
        Some(slot_index)
    }

    /// Returns the samples of `channel` from `frame` to the end of its page, if that page has been loaded.
    pub fn get_samples(&mut self, clip: &Arc<Clip>, channel: usize, frame: usize) -> Option<&[f32]> {
        let slot_index = self.request_page(clip, frame, 0)?;
        let page = self.slots[slot_index].page.as_ref()?;
        page.channels.get(channel)?.get(frame % PAGE_FRAMES..).filter(|samples| !samples.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use super::*;

    const STREAM_COUNT: usize = 45;
    const PAGES_PER_STREAM: usize = 12;

    /// Returns distinct clips that stream one file, in which each sample is its page number divided by 256.
    fn create_clips(directory: &tempfile::TempDir) -> Vec<Arc<Clip>> {
        let path = directory.path().join("long.wav");
        let spec = hound::WavSpec {
            channels: 1,
            sample_rate: 96_000,
            bits_per_sample: 16,
            sample_format: hound::SampleFormat::Int,
        };
        let mut writer = hound::WavWriter::create(&path, spec).unwrap();
        for frame in 0..65 * PAGE_FRAMES {
            writer.write_sample((frame / PAGE_FRAMES * 128) as i16).unwrap();
        }
        writer.finalize().unwrap();
        let stream = hearken_decode::load_for_script(&path.as_path().into(), true).unwrap().stream.clone();
        let create_clip = |_| {
            let mut clip = Clip::new(96_000, vec![vec![0.0]]);
            clip.stream = stream.clone();
            Arc::new(clip)
        };
        (0..STREAM_COUNT).map(create_clip).collect()
    }

    /// Reads more pages than the cache retains, in one block. Returns whether all of them were loaded.
    fn read_all_pages(cache: &mut StreamCache, clips: &[Arc<Clip>]) -> bool {
        cache.begin_block();
        let mut is_loaded = true;
        for clip in clips {
            for page_number in 0..PAGES_PER_STREAM {
                match cache.get_samples(clip, 0, page_number * PAGE_FRAMES) {
                    Some(samples) => assert_eq!(samples[0], page_number as f32 / 256.0),
                    None => is_loaded = false,
                }
            }
        }
        is_loaded
    }

    #[test]
    fn pages_in_use_are_read_once_and_freed_afterwards() {
        let directory = tempfile::tempdir().unwrap();
        let clips = create_clips(&directory);
        let mut cache = StreamCache::new(false).unwrap();
        for _ in 0..100 {
            assert!(read_all_pages(&mut cache, &clips));
        }
        let PageSource::Inline(reader) = &cache.source else { panic!("expected an inline reader") };
        assert_eq!(reader.read_count, STREAM_COUNT * PAGES_PER_STREAM);

        for (block_count, expected_page_count) in [(100, RETAINED_PAGE_COUNT), (2 * RETENTION_TIMEOUT_BLOCKS, 0)] {
            for _ in 0..block_count {
                cache.begin_block();
            }
            let pages = cache.slots.iter().filter_map(|slot| slot.page.as_ref());
            assert_eq!(pages.filter(|page| !page.channels.is_empty()).count(), expected_page_count);
        }
        assert!(clips.iter().all(|clip| Arc::strong_count(clip) == 1));
    }

    #[test]
    fn live_cache_holds_all_pages_in_use() {
        let directory = tempfile::tempdir().unwrap();
        let clips = create_clips(&directory);
        let mut cache = StreamCache::new(true).unwrap();
        let start_time = Instant::now();
        while !read_all_pages(&mut cache, &clips) {
            assert!(start_time.elapsed() < Duration::from_secs(60), "the pages were not loaded");
            std::thread::sleep(POLL_INTERVAL);
        }
    }
}
