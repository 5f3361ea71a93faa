//! CPU-time counters that the audio thread increments and the game thread reads.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Instant;

use hearken_core::profile::{Part, Profile};
use hearken_core::time::BLOCK_FRAMES;

use crate::Engine;
use crate::messages::MAX_POOL_COUNT;

/// A duration in nanoseconds.
#[derive(Default)]
pub struct TimeCounter(AtomicU64);

impl TimeCounter {
    /// Adds the time since `start`, which is `None` while profiling is disabled.
    #[inline]
    pub fn add_elapsed(&self, start: Option<Instant>) {
        if let Some(start) = start {
            self.0.fetch_add(start.elapsed().as_nanos() as u64, Relaxed);
        }
    }

    fn take_seconds(&self) -> f64 {
        self.0.swap(0, Relaxed) as f64 / 1e9
    }
}

pub struct ProfileCounters {
    is_enabled: AtomicBool,
    /// Indexed by object slot.
    pub objects: Box<[TimeCounter]>,
    /// Indexed by pool.
    pub pools: Box<[TimeCounter]>,
    total: TimeCounter,
    slowest_block: TimeCounter,
    block_count: AtomicU64,
}

impl ProfileCounters {
    /// Returns the current time if profiling is enabled.
    #[inline]
    pub fn start_timer(&self) -> Option<Instant> {
        self.is_enabled.load(Relaxed).then(Instant::now)
    }

    /// Counts a block whose rendering began at `start`.
    pub fn finish_block(&self, start: Option<Instant>) {
        if let Some(start) = start {
            let nanoseconds = start.elapsed().as_nanos() as u64;
            self.total.0.fetch_add(nanoseconds, Relaxed);
            self.slowest_block.0.fetch_max(nanoseconds, Relaxed);
            self.block_count.fetch_add(1, Relaxed);
        }
    }
}

/// The shared counters, and the costs that the game thread has collected from them by name.
pub struct Profiler {
    counters: Arc<ProfileCounters>,
    collected: Profile,
}

impl Profiler {
    pub fn new(object_capacity: usize) -> Self {
        let create_counters = |count| (0..count).map(|_| TimeCounter::default()).collect();
        let counters = ProfileCounters {
            is_enabled: AtomicBool::new(false),
            objects: create_counters(object_capacity),
            pools: create_counters(MAX_POOL_COUNT),
            total: TimeCounter::default(),
            slowest_block: TimeCounter::default(),
            block_count: AtomicU64::new(0),
        };
        Self { counters: Arc::new(counters), collected: Profile::default() }
    }

    pub fn share_counters(&self) -> Arc<ProfileCounters> {
        self.counters.clone()
    }
}

impl Engine {
    /// Enables or disables the timing of each object and patch. Timing costs about 50 ns whenever a thread resumes.
    pub fn set_profiling(&mut self, is_enabled: bool) {
        self.collect_profile();
        self.profiler.counters.is_enabled.store(is_enabled, Relaxed);
    }

    /// Returns the CPU time since profiling was enabled, or since the previous call.
    pub fn take_profile(&mut self) -> Profile {
        self.collect_profile();
        let mut profile = std::mem::take(&mut self.profiler.collected);
        let counters = &self.profiler.counters;
        let block_count = counters.block_count.swap(0, Relaxed);
        let attributed_seconds: f64 = profile.costs.iter().map(|cost| cost.seconds).sum();
        profile.add(Part::Mixer, "channels and buses", counters.total.take_seconds() - attributed_seconds);
        profile.with(Profile {
            audio_seconds: (block_count * BLOCK_FRAMES as u64) as f64 / f64::from(self.rate().hertz()),
            slowest_block: counters.slowest_block.take_seconds(),
            ..Profile::default()
        })
    }

    /// Attributes the counters to script and patch names. This must happen before a slot or a pool is reused.
    pub(crate) fn collect_profile(&mut self) {
        let Profiler { counters, collected } = &mut self.profiler;
        if !counters.is_enabled.load(Relaxed) {
            return;
        }
        for (slot, entry) in self.objects.iter() {
            collected.add(Part::Object, entry.script.name(), counters.objects[slot.index()].take_seconds());
        }
        for (name, counter) in self.resources.pools.patch_names().zip(&counters.pools) {
            collected.add(Part::Patch, name, counter.take_seconds());
        }
    }
}
