//! Instruction budgets: token buckets that refill with logical time, so that faults do not depend on CPU speed.

use hearken_core::dsp::prefetch;
use hearken_core::time::SampleRate;

use crate::Limits;
use crate::timeline::{Ticks, get_ticks_per_second};

/// The refill rate of a thread's bucket, in multiples of [`Limits::budget`].
const THREAD_BUDGETS_PER_SECOND: f64 = 10.0;
/// The capacity of an object's bucket, in multiples of [`Limits::budget`].
const OBJECT_BUDGETS: i64 = 16;
/// The refill rate of an object's bucket. It suffices for 10,000 threads that each wake 100 times a second.
const OBJECT_BUDGETS_PER_SECOND: f64 = 150.0;
/// The budget that stands for no limit. An object's bucket cannot overflow with it.
const UNLIMITED: i64 = i64::MAX / (2 * OBJECT_BUDGETS);
/// The fraction bits of a fixed-point refill rate.
const RATE_FRACTION_BITS: u32 = 48;

/// A token bucket of instructions.
#[derive(Clone, Copy, Default)]
pub struct FuelBucket {
    fuel: i64,
    last_refill: Ticks,
    /// The number of threads that consume from this bucket.
    reference_count: u32,
}

impl FuelBucket {
    /// Takes `amount` of fuel for work that no single thread has caused.
    pub fn consume(&mut self, amount: i64) {
        self.fuel -= amount;
    }

    /// Adds the fuel accrued up to `now`, and returns the new level. `rate` is fixed-point fuel per tick.
    #[inline(always)]
    fn refill(&mut self, now: Ticks, rate: u64, capacity: i64) -> i64 {
        if now > self.last_refill {
            let accrued = (u128::from((now - self.last_refill) as u64) * u128::from(rate)) >> RATE_FRACTION_BITS;
            // Until a whole instruction has accrued, `last_refill` stays, so that frequent calls still refill.
            if accrued > 0 {
                self.fuel += accrued.min((capacity - self.fuel) as u128) as i64;
                self.last_refill = now;
            }
        }
        self.fuel
    }
}

/// An index into [`FuelBuckets`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct FuelBucketId(u32);

/// The reference-counted buckets of all threads, with capacity for one bucket per thread.
pub struct FuelBuckets {
    buckets: Vec<FuelBucket>,
    free_ids: Vec<FuelBucketId>,
    /// The capacity of a thread's bucket.
    budget: i64,
    /// Fixed-point fuel per tick, for a thread's bucket.
    thread_rate: u64,
    /// Fixed-point fuel per tick, for an object's bucket.
    object_rate: u64,
}

impl FuelBuckets {
    pub fn new(limits: Limits, sample_rate: SampleRate) -> Self {
        let budget =
            i64::try_from(limits.budget).ok().filter(|budget| (1..UNLIMITED).contains(budget)).unwrap_or(UNLIMITED);
        let capacity = limits.threads as usize + 1;
        let compute_rate = |budgets_per_second: f64| {
            let fuel_per_tick = budgets_per_second * budget as f64 / get_ticks_per_second(sample_rate);
            (fuel_per_tick * (1_u64 << RATE_FRACTION_BITS) as f64).ceil() as u64
        };
        Self {
            buckets: Vec::with_capacity(capacity),
            free_ids: Vec::with_capacity(capacity),
            budget,
            thread_rate: compute_rate(THREAD_BUDGETS_PER_SECOND),
            object_rate: compute_rate(OBJECT_BUDGETS_PER_SECOND),
        }
    }

    /// Returns a full bucket for all the threads of one object.
    pub fn create_object_bucket(&self, now: Ticks) -> FuelBucket {
        FuelBucket { fuel: self.budget * OBJECT_BUDGETS, last_refill: now, reference_count: 0 }
    }

    /// Adds a full bucket with one reference.
    pub fn create_thread_bucket(&mut self, now: Ticks) -> FuelBucketId {
        self.insert(FuelBucket { fuel: self.budget, last_refill: now, reference_count: 1 })
    }

    fn insert(&mut self, bucket: FuelBucket) -> FuelBucketId {
        if let Some(id) = self.free_ids.pop() {
            self.buckets[id.0 as usize] = bucket;
            return id;
        }
        self.buckets.push(bucket);
        FuelBucketId(self.buckets.len() as u32 - 1)
    }

    /// Adds a reference to the bucket `id`, and returns `id`.
    pub fn retain(&mut self, id: FuelBucketId) -> FuelBucketId {
        self.buckets[id.0 as usize].reference_count += 1;
        id
    }

    /// Drops a reference to the bucket `id`, and frees the bucket if that was the last.
    pub fn release(&mut self, id: FuelBucketId) {
        let bucket = &mut self.buckets[id.0 as usize];
        bucket.reference_count -= 1;
        if bucket.reference_count == 0 {
            self.free_ids.push(id);
        }
    }

    /// Exchanges a reference to the bucket `id` for a private copy. The copy is not refilled, or `spawn` would be a way
    /// to evade the budget.
    pub fn split(&mut self, id: FuelBucketId) -> FuelBucketId {
        self.release(id);
        self.insert(FuelBucket { reference_count: 1, ..self.buckets[id.0 as usize] })
    }

    /// Prefetches the bucket `id` into the cache.
    #[inline]
    pub fn prefetch(&self, id: FuelBucketId) {
        prefetch::prefetch_lines(&self.buckets[id.0 as usize], 1);
    }

    /// Refills the thread's bucket `id` and `object_bucket`, and returns the lower of their levels.
    #[inline]
    pub fn refill(&mut self, id: FuelBucketId, object_bucket: &mut FuelBucket, now: Ticks) -> i64 {
        let thread_fuel = self.buckets[id.0 as usize].refill(now, self.thread_rate, self.budget);
        thread_fuel.min(object_bucket.refill(now, self.object_rate, self.budget * OBJECT_BUDGETS))
    }

    /// Takes `amount` from the thread's bucket `id` and from `object_bucket`. Returns the level of the thread's bucket.
    #[inline]
    pub fn consume(&mut self, id: FuelBucketId, object_bucket: &mut FuelBucket, amount: i64) -> i64 {
        object_bucket.fuel -= amount;
        let bucket = &mut self.buckets[id.0 as usize];
        bucket.fuel -= amount;
        bucket.fuel
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::timeline::TICKS_PER_FRAME;

    const TICKS_PER_MILLISECOND: Ticks = 48 * TICKS_PER_FRAME;

    /// Returns the table, one thread's bucket and one object's bucket, all created at time 0.
    fn create_buckets(budget: u64) -> (FuelBuckets, FuelBucketId, FuelBucket) {
        let mut buckets = FuelBuckets::new(Limits { budget, threads: 32, ..Limits::default() }, SampleRate::STANDARD);
        let id = buckets.create_thread_bucket(0);
        let object_bucket = buckets.create_object_bucket(0);
        (buckets, id, object_bucket)
    }

    #[test]
    fn thread_bucket_refills_in_100_ms_up_to_budget() {
        let (mut buckets, id, mut object_bucket) = create_buckets(1000);
        assert_eq!(buckets.consume(id, &mut object_bucket, 1000), 0);
        for (milliseconds, expected) in [(0, 0), (25, 250), (100, 1000), (5000, 1000)] {
            assert_eq!(buckets.refill(id, &mut object_bucket, milliseconds * TICKS_PER_MILLISECOND), expected);
        }
    }

    #[test]
    fn refill_accumulates_intervals_shorter_than_one_instruction() {
        let (mut buckets, id, mut object_bucket) = create_buckets(10);
        buckets.consume(id, &mut object_bucket, 10);
        let levels = (1..=50).map(|step| buckets.refill(id, &mut object_bucket, step * TICKS_PER_MILLISECOND));
        assert_eq!(levels.max(), Some(5));
    }

    #[test]
    fn object_bucket_limits_all_threads_to_16_budgets() {
        let (mut buckets, id, mut object_bucket) = create_buckets(1000);
        for _ in 0..16 {
            let other = buckets.create_thread_bucket(0);
            assert_eq!(buckets.refill(other, &mut object_bucket, 0), 1000);
            buckets.consume(other, &mut object_bucket, 1000);
        }
        assert_eq!(buckets.refill(id, &mut object_bucket, 0), 0);
    }

    #[test]
    fn split_bucket_keeps_level_and_is_independent() {
        let (mut buckets, parent, mut object_bucket) = create_buckets(1000);
        buckets.retain(parent);
        buckets.consume(parent, &mut object_bucket, 700);
        let child = buckets.split(parent);
        assert_eq!(buckets.consume(child, &mut object_bucket, 100), 200);
        assert_eq!(buckets.refill(parent, &mut object_bucket, 0), 300);
    }

    #[test]
    fn bucket_id_is_reused_only_after_last_release() {
        let (mut buckets, id, _) = create_buckets(1000);
        buckets.retain(id);
        buckets.release(id);
        assert_ne!(buckets.create_thread_bucket(0), id);
        buckets.release(id);
        assert_eq!(buckets.create_thread_bucket(0), id);
    }

    #[test]
    fn zero_budget_disables_limit() {
        let (mut buckets, id, mut object_bucket) = create_buckets(0);
        assert!(buckets.refill(id, &mut object_bucket, TICKS_PER_MILLISECOND) > 1 << 57);
    }
}
