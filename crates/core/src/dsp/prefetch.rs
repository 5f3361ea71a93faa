//! Software prefetch. Unlike a load, a prefetch does not stall the pipeline while the cache line is in transit.

use prefetch_index::prefetch_index;

const CACHE_LINE_BYTES: usize = 64;

/// Prefetches every cache line that `value` occupies.
#[inline(always)]
pub fn prefetch<T>(value: &T) {
    // A value that is not aligned to a cache line may extend into one more line.
    let max_offset = CACHE_LINE_BYTES.saturating_sub(align_of::<T>());
    prefetch_lines(value, (size_of::<T>() + max_offset).div_ceil(CACHE_LINE_BYTES));
}

/// Prefetches the first `line_count` cache lines of `value`.
#[inline(always)]
pub fn prefetch_lines<T>(value: &T, line_count: usize) {
    // A prefetch never dereferences its address. Any address can therefore be passed as an index into an empty slice.
    let empty: &[u8] = &[];
    let address = std::ptr::from_ref(value).addr();
    for line in 0..line_count {
        prefetch_index(empty, (address + line * CACHE_LINE_BYTES).wrapping_sub(empty.as_ptr().addr()));
    }
}
