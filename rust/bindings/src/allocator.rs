//! Huge pages for large buffers, as NumPy asks for its own arrays.
//!
//! Faulting a fresh buffer in 4 kB at a time can cost as much as the computation that fills it.

use std::alloc::{GlobalAlloc, Layout, System};

const LARGE: usize = 4 << 20;
const PAGE: usize = 4096;

#[global_allocator]
static ALLOCATOR: HugePages = HugePages;

struct HugePages;

fn advise(block: *mut u8, size: usize) -> *mut u8 {
    if size >= LARGE && !block.is_null() {
        // Covering whole pages keeps the mapping in one piece, which `realloc` can then move.
        let lead = block as usize % PAGE;
        // SAFETY: the advice changes no contents, and the pages that the block touches are mapped.
        unsafe {
            libc::madvise(
                block.wrapping_sub(lead).cast(),
                size + lead,
                libc::MADV_HUGEPAGE,
            )
        };
    }
    block
}

// SAFETY: every call goes to the system allocator with its arguments unchanged.
unsafe impl GlobalAlloc for HugePages {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        advise(unsafe { System.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        advise(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        advise(unsafe { System.realloc(block, layout, size) }, size)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(block, layout) }
    }
}
