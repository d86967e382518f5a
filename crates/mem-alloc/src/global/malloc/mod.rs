//! The heap as C's `malloc` needs it: a block is freed and resized by its address alone.
//!
//! ```text
//! address --> its unit's label --> a class        a small block, as Rust's are
//!                              --> a length       a run of units
//!         --> outside the heap --> `mapped`       a mapping of its own
//!                              --> `reserve`      a block for a call that came from inside this code
//! ```
//!
//! A free small block has a *mark* in its first word, by which a second free is known. No call here
//! changes `errno`.
//!
//! Invariants:
//! 1. A [`Thread`] is used by one thread, and lasts until that thread's keys have been destroyed.
//! 2. `quick_sizes` and `quick_bytes` are 0 unless the thread has a cache and is not busy. `quick_bytes`
//!    is at most what the thread's `View` covers.
//! 3. The heap's locks are taken only while the thread is *busy*. A call that comes meanwhile, from a
//!    function of the C library's or from one that replaces it, touches neither them nor the cache.
//! 4. A small block is handed out without its mark.

mod large;
mod mark;
mod reserve;
mod slow;
mod view;

use core::alloc::Layout;
use core::cell::Cell;
use core::ptr::NonNull;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use core::time::Duration;
use core::{fmt, mem};

use super::cache::Cache;
use super::caches::Local;
use super::class::Class;
use super::clear::clear_small;
use super::upkeep;
pub use crate::os::within_malloc::{EINVAL, ENOMEM, keeping_errno, set_errno};
use crate::pages::step::Occasion;
use view::View;

/// The alignment of every block, which is that of C's `max_align_t`.
pub const ALIGN: usize = 16;
/// The largest request whose class takes only a shift to find.
const QUICK_SIZES: usize = 1 << 10;

/// 0 while quick calls are not allowed. Otherwise one more than the threads that have been let make them.
static QUICK_THREADS: AtomicUsize = AtomicUsize::new(0);

/// Lets the `try_` calls of [`Thread`] succeed from now on. Until then their caller sees every block.
pub fn allow_quick_calls() {
    QUICK_THREADS.fetch_max(1, Relaxed);
}

/// The size of a page, to which `valloc` aligns.
#[must_use]
pub fn page_size() -> usize {
    crate::os::page_size()
}

/// One thread's way to the heap. All zeroes are a new one.
pub struct Thread {
    /// Each is the bound of a test that a quick call makes anyway, so 0 turns that call off for free.
    quick_sizes: Cell<usize>,
    quick_bytes: Cell<usize>,
    view: Cell<View>,
    local: Local,
    is_busy: Cell<bool>,
    /// Whether it counts among `QUICK_THREADS`.
    is_quick: Cell<bool>,
    /// How many calls have gone without a cache rather than open one.
    reluctant_calls: Cell<u8>,
    /// Whether the thread's keys have been through one round of destructors.
    is_ending: Cell<bool>,
    /// A word for the caller's own state, so that all of it is in one thread local.
    pub callers_word: Cell<usize>,
}

impl Thread {
    /// # Safety
    ///
    /// The value goes into a thread local that has no destructor (1).
    #[must_use]
    pub const unsafe fn new() -> Self {
        // SAFETY: each field is a number, a flag or an optional pointer.
        unsafe { mem::zeroed() }
    }

    /// Undoes [`allow_quick_calls`], so that the caller sees every block again. False, and nothing
    /// changes, if another thread has been let make them, since only a thread itself can stop that.
    #[must_use]
    pub fn forbid_quick_calls(&self) -> bool {
        let alone = 1 + usize::from(self.is_quick.get());
        let forbid = |threads| (threads <= alone).then_some(0);
        let is_forbidden = QUICK_THREADS.try_update(Relaxed, Relaxed, forbid).is_ok();
        if is_forbidden {
            self.is_quick.set(false);
            self.quick_sizes.set(0);
            self.quick_bytes.set(0);
        }
        is_forbidden
    }

    #[inline]
    fn may_be_quick(&self) -> bool {
        if !self.is_quick.get() {
            let join = |threads: usize| (threads != 0).then(|| threads.saturating_add(1));
            self.is_quick.set(QUICK_THREADS.try_update(Relaxed, Relaxed, join).is_ok());
        }
        self.is_quick.get()
    }

    /// A block from the cache, if the size is from 1 byte to 1 KiB and there is one.
    #[inline(always)]
    pub fn try_allocate(&self, size: usize) -> Option<NonNull<u8>> {
        if size.wrapping_sub(1) >= self.quick_sizes.get() {
            return None;
        }
        // SAFETY: invariant 2.
        unsafe {
            core::hint::assert_unchecked(size.wrapping_sub(1) < QUICK_SIZES);
            pop(self.local.cache().unwrap_unchecked(), Class::of(size, 1)?)
        }
    }

    /// As [`try_allocate`](Self::try_allocate), for any small layout.
    #[inline(always)]
    pub fn try_allocate_as(&self, layout: Layout, is_zeroed: bool) -> Option<NonNull<u8>> {
        let cache = self.local.cache().filter(|_| self.quick_sizes.get() != 0)?;
        let block = pop(cache, Class::of(layout.size().max(1), layout.align())?)?;
        if is_zeroed {
            // SAFETY: the block is new, and has this size.
            unsafe { clear_small(block, layout.size().max(1)) };
        }
        Some(block)
    }

    /// Puts a small block into the cache. False, and nothing changes, if there is no room or if this is
    /// anything else: null, a large block, or one that is free.
    ///
    /// # Safety
    ///
    /// As for [`free`](Self::free).
    #[inline(always)]
    pub unsafe fn try_free(&self, block: *mut u8) -> bool {
        // SAFETY: the caller's promise and invariant 2.
        unsafe {
            let Some((block, class)) = self.find_quickly(block) else { return false };
            push(self.local.cache().unwrap_unchecked(), class, block)
        }
    }

    /// Resizes a small block to a small size. `None`, and nothing changes, if that takes more than the
    /// cache.
    ///
    /// # Safety
    ///
    /// As for [`resize`](Self::resize).
    #[inline(always)]
    pub unsafe fn try_resize(&self, block: *mut u8, size: usize) -> Option<NonNull<u8>> {
        // SAFETY: the caller's promise. Both blocks have the bytes that are copied.
        unsafe {
            let (block, class) = self.find_quickly(block).filter(|_| size != 0)?;
            let room = class.shape().size();
            if stays_small(room, size) {
                return Some(block);
            }
            let (cache, new) = (self.local.cache()?, Class::of(size, 1)?);
            let moved = pop(cache, new)?;
            moved.copy_from_nonoverlapping(block, room.min(size));
            if !push(cache, class, block) {
                self.free(block);
            }
            Some(moved)
        }
    }

    /// # Safety
    ///
    /// As for [`free`](Self::free).
    #[inline(always)]
    unsafe fn find_quickly(&self, block: *mut u8) -> Option<(NonNull<u8>, Class)> {
        let view = self.view.get();
        let offset = view.offset_of(block);
        if offset < self.quick_bytes.get() {
            // SAFETY: the view covers the offset (2), and a block that has a class is at least a word.
            unsafe {
                let block = NonNull::new_unchecked(block);
                if let Some(class) = view.class_at(offset)
                    && !mark::is_on(block)
                {
                    return Some((block, class));
                }
            }
        }
        core::hint::cold_path();
        None
    }

    /// Whether the thread is so near its end that no destructor may run any more.
    #[must_use]
    pub fn has_ended(&self) -> bool {
        self.is_ending.get() && self.local.is_closed()
    }

    /// Whether a call now comes from inside another (3).
    #[must_use]
    pub fn is_busy(&self) -> bool {
        self.is_busy.get()
    }

    /// Does the upkeep of one frame, in `spare` time if the frame has any.
    pub fn end_frame(&self, spare: Option<Duration>) {
        self.slowly(|heap| {
            let occasion = spare.map_or(Occasion::Frame, Occasion::Spare);
            upkeep::step_of_loop(occasion, |step| upkeep::tend(heap, self.local.cache(), step));
        });
    }

    /// As [`GlobalHeap::trim`](crate::GlobalHeap::trim), with no limit.
    pub fn trim(&self) -> usize {
        let trim = |_| {
            self.local.cache().map(Cache::flush);
            upkeep::trim(usize::MAX)
        };
        self.slowly(trim).unwrap_or(0)
    }
}

impl fmt::Debug for Thread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Thread").finish_non_exhaustive()
    }
}

/// Whether a small block of `room` bytes is kept when it is resized. It may be up to half empty.
#[inline(always)]
fn stays_small(room: usize, size: usize) -> bool {
    size <= room && room / 2 < size.max(ALIGN)
}

#[inline(always)]
fn pop(cache: &Cache, class: Class) -> Option<NonNull<u8>> {
    // SAFETY: the block is ours now (4).
    cache.pop(class).map(|block| unsafe { mark::hand_out(block, class) })
}

/// # Safety
///
/// `block` is a live block of `class`. It is not used again if this is true.
#[inline(always)]
unsafe fn push(cache: &Cache, class: Class, block: NonNull<u8>) -> bool {
    // SAFETY: the caller's promise. The mark comes first, since a thief may take the block at once.
    unsafe {
        mark::set(block);
        cache.push(class, block) || {
            core::hint::cold_path();
            mark::hand_out(block, class);
            false
        }
    }
}
