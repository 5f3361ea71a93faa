//! A global allocator that counts each thread's allocations and deallocations.

#![expect(unsafe_code, reason = "`GlobalAlloc` is an unsafe trait")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

thread_local! {
    static CALL_COUNT: Cell<u64> = const { Cell::new(0) };
    static LIVE_BYTES: Cell<isize> = const { Cell::new(0) };
}

struct CountingAllocator;

fn record_call(byte_delta: isize) {
    CALL_COUNT.set(CALL_COUNT.get() + 1);
    LIVE_BYTES.set(LIVE_BYTES.get() + byte_delta);
}

// SAFETY: each call is forwarded unchanged to the system allocator, and the counters never allocate.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        record_call(layout.size() as isize);
        // SAFETY: the caller upholds the contract of `GlobalAlloc::alloc`.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        record_call(layout.size() as isize);
        // SAFETY: the caller upholds the contract of `GlobalAlloc::alloc_zeroed`.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        record_call(-(layout.size() as isize));
        // SAFETY: `System` allocated `pointer`, and the caller passes the `layout` of that allocation.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

/// Runs `operation`, and panics if it allocates or frees on this thread.
pub fn assert_no_allocation(operation: impl FnOnce()) {
    let initial_count = CALL_COUNT.get();
    operation();
    assert_eq!(CALL_COUNT.get() - initial_count, 0, "the audio thread allocated or freed");
}

/// Returns the bytes that this thread has allocated, minus those that it has freed.
pub fn get_live_bytes() -> isize {
    LIVE_BYTES.get()
}

#[test]
#[should_panic(expected = "allocated or freed")]
fn allocation_check_detects_an_allocation() {
    assert_no_allocation(|| drop(std::hint::black_box(Box::new(1))));
}
