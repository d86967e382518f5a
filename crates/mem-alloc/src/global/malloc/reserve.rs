//! Blocks for a `malloc` that is called from inside the heap, which may hold its locks.
//!
//! glibc does that in `pthread_atfork`, and so may any library that replaces `mmap` or `clock_gettime`,
//! as it sets itself up. Such blocks are few, so their bytes are never used again.
//!
//! Invariant:
//! 1. The bytes below `USED` are blocks, each with its size in the word before it. The rest are zero.

use core::alloc::Layout;
use core::cell::UnsafeCell;
use core::ptr::NonNull;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::ALIGN;

/// Only the pages that are used cost memory.
const LEN: usize = 1 << 20;

struct Bytes(UnsafeCell<[u8; LEN]>);

// SAFETY: each byte is handed out once (1).
unsafe impl Sync for Bytes {}

static BYTES: Bytes = Bytes(UnsafeCell::new([0; LEN]));
static USED: AtomicUsize = AtomicUsize::new(0);

/// A block of zeroes.
#[cold]
pub(super) fn allocate(layout: Layout) -> Option<NonNull<u8>> {
    let (base, align) = (NonNull::new(BYTES.0.get())?.cast::<u8>(), layout.align().max(ALIGN));
    let len = layout.size().checked_add(align + ALIGN)?;
    let grow = |used: usize| used.checked_add(len).filter(|&end| end <= LEN);
    let used = USED.try_update(Relaxed, Relaxed, grow).ok()?;
    // SAFETY: these `len` bytes are ours (1), and have room for the word, the padding and the block.
    unsafe {
        let least = base.add(used + ALIGN);
        let block = least.add(least.addr().get().wrapping_neg() % align);
        block.cast().sub(1).write(layout.size());
        Some(block)
    }
}

/// `None` if the block is not from here.
pub(super) fn size_of(block: NonNull<u8>) -> Option<usize> {
    let offset = block.addr().get().wrapping_sub(BYTES.0.get().addr());
    // SAFETY: the word lies in the bytes (1).
    (ALIGN..USED.load(Relaxed)).contains(&offset).then(|| unsafe { block.cast().sub(1).read() })
}
