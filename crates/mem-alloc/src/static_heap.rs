//! A global allocator over a static buffer.
//!
//! Invariants:
//! 1. `buffer` is borrowed for ever, and only the TLSF made from it uses its bytes.
//! 2. Every live block is that TLSF's.

use core::alloc::{GlobalAlloc, Layout};
use core::cell::UnsafeCell;
use core::fmt;
use core::mem::{ManuallyDrop, MaybeUninit};
use core::ptr::{self, NonNull};
use core::sync::atomic::{AtomicBool, Ordering};

use crate::backing::sealed::Sealed;
use crate::lock::Lock;
use crate::tlsf::RawTlsf;
use crate::{Buffer, Stats};

/// The bytes of a [`StaticHeap`]. As a `static` they cost nothing in the program's file.
///
/// They are apart from the heap so that moving a heap can never move its blocks.
pub struct StaticBuffer<const BYTES: usize> {
    bytes: UnsafeCell<[MaybeUninit<u8>; BYTES]>,
    taken: AtomicBool,
}

// SAFETY: only the first heap to set `taken` ever reaches the bytes.
unsafe impl<const BYTES: usize> Sync for StaticBuffer<BYTES> {}

impl<const BYTES: usize> StaticBuffer<BYTES> {
    /// A buffer that no heap has taken yet.
    #[must_use]
    pub const fn new() -> Self {
        Self {
            bytes: UnsafeCell::new([MaybeUninit::uninit(); BYTES]),
            taken: AtomicBool::new(false),
        }
    }
}

/// A global allocator with a fixed budget, for consoles, wasm and `no_std`. It is a
/// [`Tlsf`](crate::Tlsf) under a spin lock, so no call reaches the OS, and each is O(1) but for the
/// bytes that it zeroes or copies. When the budget is used up it returns null.
///
/// All threads share that one lock. Where there is an OS and no fixed budget, choose `GlobalHeap`,
/// which gives each thread a cache.
///
/// ```
/// use mem_alloc::{StaticBuffer, StaticHeap};
///
/// static BYTES: StaticBuffer<{ 8 << 20 }> = StaticBuffer::new();
/// #[global_allocator]
/// static HEAP: StaticHeap = StaticHeap::new(&BYTES);
///
/// assert!(Vec::<u8>::new().try_reserve(1 << 20).is_ok());
/// assert!(Vec::<u8>::new().try_reserve(8 << 20).is_err());
/// ```
///
/// An interrupt or signal handler must not allocate: it would wait for the lock for ever. Nor
/// may the child of a `fork`, if the parent had other threads. If two heaps are given one buffer,
/// the second to be used has no room.
pub struct StaticHeap {
    bytes: &'static UnsafeCell<[MaybeUninit<u8>]>,
    taken: &'static AtomicBool,
    tlsf: Lock<Option<RawTlsf>>,
}

// SAFETY: the bytes are reached only under the lock, by the one heap that took them (1).
unsafe impl Sync for StaticHeap {}
// SAFETY: as above.
unsafe impl Send for StaticHeap {}

impl StaticHeap {
    /// A heap over `buffer`, which it takes when it is first used.
    #[cfg(not(loom))]
    #[must_use]
    pub const fn new<const BYTES: usize>(buffer: &'static StaticBuffer<BYTES>) -> Self {
        Self { bytes: &buffer.bytes, taken: &buffer.taken, tlsf: Lock::new(None) }
    }

    /// The same without `const`, since loom's locks are made at run time.
    #[cfg(loom)]
    pub fn new<const BYTES: usize>(buffer: &'static StaticBuffer<BYTES>) -> Self {
        Self { bytes: &buffer.bytes, taken: &buffer.taken, tlsf: Lock::new(None) }
    }

    /// The heap's use of its buffer.
    #[must_use]
    pub fn stats(&self) -> Stats {
        self.with(|tlsf| Some(tlsf.stats())).unwrap_or_default()
    }

    #[inline]
    fn with<R>(&self, work: impl FnOnce(&mut RawTlsf) -> Option<R>) -> Option<R> {
        if self.tlsf.is_orphaned() {
            return None;
        }
        self.tlsf.with(|tlsf| {
            if tlsf.is_none() {
                self.take_buffer(tlsf);
            }
            work(tlsf.as_mut()?)
        })
    }

    #[cold]
    fn take_buffer(&self, tlsf: &mut Option<RawTlsf>) {
        if !self.taken.swap(true, Ordering::Relaxed) {
            // SAFETY: we are the first to take the bytes, which are static (1).
            *tlsf = Some(unsafe {
                RawTlsf::new(ManuallyDrop::new(Buffer::new(&mut *self.bytes.get())).span())
            });
        }
    }
}

// SAFETY: the blocks are a TLSF's (2), over bytes that never move (1).
unsafe impl GlobalAlloc for StaticHeap {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.with(|tlsf| tlsf.allocate(layout)).map_or(ptr::null_mut(), NonNull::as_ptr)
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller gives up a live block of this size (2).
        unsafe {
            self.with(|tlsf| NonNull::new(block).map(|block| tlsf.deallocate(block, layout.size())))
        };
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, old: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller promises a live block of the old layout (2), and a valid new one.
        unsafe {
            match self.with(|tlsf| tlsf.resize_in_place(NonNull::new(block)?, old.size(), size)) {
                Some(resized) => resized.as_ptr(),
                None => move_block(self, block, old, size),
            }
        }
    }
}

/// What `realloc` does with a block that cannot stay in place.
///
/// # Safety
///
/// As for `GlobalAlloc::realloc`.
#[inline(always)]
pub(crate) unsafe fn move_block(
    heap: &impl GlobalAlloc,
    block: *mut u8,
    old: Layout,
    size: usize,
) -> *mut u8 {
    // SAFETY: the caller's promise. Two live blocks never overlap.
    unsafe {
        let moved = heap.alloc(Layout::from_size_align_unchecked(size, old.align()));
        if !moved.is_null() {
            moved.copy_from_nonoverlapping(block, old.size().min(size));
            heap.dealloc(block, old);
        }
        moved
    }
}

impl<const BYTES: usize> Default for StaticBuffer<BYTES> {
    fn default() -> Self {
        Self::new()
    }
}

impl<const BYTES: usize> fmt::Debug for StaticBuffer<BYTES> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "StaticBuffer<{BYTES}>")
    }
}

impl fmt::Debug for StaticHeap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StaticHeap").field("stats", &self.stats()).finish()
    }
}
