//! Another Rust static library, with an allocator and a panic hook of its own.

use std::alloc::{GlobalAlloc, Layout, System};
use std::panic;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);
static HOOKED_PANICS: AtomicUsize = AtomicUsize::new(0);

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(1, Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, data: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(data, layout) }
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn other_set_hook() {
    panic::set_hook(Box::new(|_| _ = HOOKED_PANICS.fetch_add(1, Relaxed)));
}

#[unsafe(no_mangle)]
pub extern "C" fn other_allocations() -> usize {
    ALLOCATIONS.load(Relaxed)
}

/// Panics, recovers, and says how many panics the hook has seen.
#[unsafe(no_mangle)]
pub extern "C" fn other_panic() -> usize {
    _ = panic::catch_unwind(|| panic!("on purpose"));
    HOOKED_PANICS.load(Relaxed)
}
