//! C's calls through [`Tracked`], which needs each block's size when it is freed.
//!
//! ```text
//! | the bytes that were asked for |   unused   | trailer |      the room that the heap gave
//! ```
//!
//! Blocks from before counting began, and those that the tracker itself asks C's library for, have no
//! trailer and go past `Tracked`.
//!
//! Invariants:
//! 1. The last word of a counted block's room is its size, mixed with its address. That of any other
//!    block is no such value, but by a chance of its room in 2^64: a trailer is erased with its block.
//! 2. `Tracked` is never entered from inside itself by way of `malloc`, nor by a thread that is busy
//!    in the heap or has run its last destructor.
//! 3. `PUT_OFF` is null or a counted block that C has freed, whose first word is the same again.

use std::alloc::{GlobalAlloc, Layout};
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use mem_alloc::internal::malloc::{ALIGN, Thread, keeping_errno};

use crate::tracked::Tracked;

const WORD: usize = std::mem::size_of::<usize>();
/// Arbitrary bits, for invariant 1.
const SALT: usize = 0x9FB2_1C65_1E98_DF25_u64 as usize;

/// The tracker sets a thread key at a thread's first call. That would be lost inside the `calloc` with
/// which `pthread_setspecific` makes a table of this size.
const KEYS_TABLE: usize = 32 * 2 * WORD;
/// And it would never be destroyed after the `free` that a detached thread may make as its last act, of
/// another thread's table of thread locals.
const LEAST_LOCALS_TABLE: usize = 16 * 2 * WORD;

/// The frees that invariant 2 has kept from `Tracked`. The next call that may enter it makes them.
static PUT_OFF: AtomicPtr<u8> = AtomicPtr::new(ptr::null_mut());

/// # Safety
///
/// `block` is live, and has `room` bytes.
unsafe fn trailer(block: NonNull<u8>, room: usize) -> Option<NonNull<usize>> {
    // SAFETY: the caller's promise. The room of a block that can be counted is whole words.
    (room != 0 && room.is_multiple_of(ALIGN)).then(|| unsafe { block.add(room - WORD).cast() })
}

/// The size that a counted block was asked for with. `None` for any other block.
///
/// # Safety
///
/// `block` is live, and has `room` bytes.
pub(super) unsafe fn size_of(block: NonNull<u8>, room: usize) -> Option<usize> {
    // SAFETY: the caller's promise.
    let word = unsafe { trailer(block, room)?.read_volatile() };
    Some(word ^ block.addr().get() ^ SALT).filter(|size| (1..=room - WORD).contains(size))
}

/// The heap, with a trailer on each block.
struct WithTrailers<'t>(&'t Thread);

impl WithTrailers<'_> {
    /// Gives a block a trailer, or with `None` erases that.
    ///
    /// # Safety
    ///
    /// `block` is live, and has room for `size` and a word.
    unsafe fn set(&self, block: NonNull<u8>, size: Option<usize>) -> *mut u8 {
        let word = size.map_or(0, |size| size ^ block.addr().get() ^ SALT);
        // SAFETY: the caller's promise.
        unsafe { trailer(block, self.0.room(block, "free")).inspect(|place| place.write(word)) };
        block.as_ptr()
    }

    fn allocate(&self, layout: Layout, is_zeroed: bool) -> *mut u8 {
        let longer = Layout::from_size_align(layout.size() + WORD, layout.align()).ok();
        let block = longer.and_then(|longer| self.0.allocate(longer, is_zeroed));
        // SAFETY: the block is new, and has that room.
        block.map_or(ptr::null_mut(), |block| unsafe { self.set(block, Some(layout.size())) })
    }
}

// SAFETY: the heap does the work, with a word more than is asked for. Only `resize` below calls
// `realloc`, with the alignment that the heap keeps.
unsafe impl GlobalAlloc for WithTrailers<'_> {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.allocate(layout, false)
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        self.allocate(layout, true)
    }

    unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
        // SAFETY: the caller gives up a live block.
        unsafe {
            let block = NonNull::new_unchecked(block);
            self.set(block, None);
            self.0.free(block);
        }
    }

    unsafe fn realloc(&self, block: *mut u8, old: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's block is live, and afterwards either it or the result is.
        unsafe {
            let block = NonNull::new_unchecked(block);
            self.set(block, None);
            let Some(resized) = self.0.resize(block, size + WORD) else {
                self.set(block, Some(old.size()));
                return ptr::null_mut();
            };
            self.set(resized, Some(size))
        }
    }
}

/// Runs `work`, whose calls of `malloc` on this thread are not counted.
pub fn uncounted<R>(thread: &Thread, work: impl FnOnce() -> R) -> R {
    let (before, result) = (thread.callers_word.replace(1), work());
    thread.callers_word.set(before);
    result
}

/// Whether the thread is inside the heap or the tracker by way of `malloc`, and so may hold their locks.
#[inline(always)]
pub fn is_within_malloc(thread: &Thread) -> bool {
    thread.callers_word.get() != 0 || thread.is_busy()
}

/// `None` if invariant 2 forbids it.
#[inline(always)]
fn enter<R>(thread: &Thread, work: impl FnOnce(&Tracked<WithTrailers<'_>>) -> R) -> Option<R> {
    let tracked = Tracked::new(WithTrailers(thread));
    let work = || {
        if !PUT_OFF.load(Relaxed).is_null() {
            catch_up(&tracked);
        }
        work(&tracked)
    };
    let may_enter = !is_within_malloc(thread) && !thread.has_ended();
    may_enter.then(|| uncounted(thread, || keeping_errno(work)))
}

#[cold]
fn catch_up(tracked: &Tracked<WithTrailers<'_>>) {
    let mut next = PUT_OFF.swap(ptr::null_mut(), Acquire);
    while let Some(block) = NonNull::new(next) {
        // SAFETY: invariant 3, and the list is ours alone now.
        unsafe {
            next = block.cast().read();
            if let Some(layout) = layout_of(tracked.inner().0, block, "free") {
                tracked.dealloc(block.as_ptr(), layout);
            }
        }
    }
}

/// The layout that `Tracked` knows a counted block by.
///
/// # Safety
///
/// `block` is live.
unsafe fn layout_of(thread: &Thread, block: NonNull<u8>, call: &str) -> Option<Layout> {
    // SAFETY: the caller's promise.
    Layout::from_size_align(unsafe { size_of(block, thread.room(block, call)) }?, ALIGN).ok()
}

#[inline(never)]
pub(super) fn allocate(thread: &Thread, layout: Layout, is_zeroed: bool) -> Option<NonNull<u8>> {
    let filled = Layout::from_size_align(layout.size().max(1), layout.align()).ok()?;
    if is_zeroed && layout.size() == KEYS_TABLE && thread.is_reluctant() {
        return thread.allocate(layout, true);
    }
    // SAFETY: the size is not 0.
    let counted = enter(thread, |tracked| unsafe {
        if is_zeroed { tracked.alloc_zeroed(filled) } else { tracked.alloc(filled) }
    });
    counted.map_or_else(|| thread.allocate(layout, is_zeroed), NonNull::new)
}

/// # Safety
///
/// `block` is live, and is not used again.
#[inline(never)]
pub(super) unsafe fn free(thread: &Thread, block: NonNull<u8>) {
    // SAFETY: the caller's promise. A counted block has room for a word before its trailer (3).
    unsafe {
        let Some(layout) = layout_of(thread, block, "free") else { return thread.free(block) };
        let may_be_late = layout.size() >= LEAST_LOCALS_TABLE && thread.is_reluctant();
        if may_be_late || enter(thread, |tracked| tracked.dealloc(block.as_ptr(), layout)).is_none()
        {
            PUT_OFF.update(Release, Relaxed, |next| (block.cast().write(next), block.as_ptr()).1);
        }
    }
}

/// # Safety
///
/// `block` is live, and `size` is not 0. On success the result replaces the block.
#[inline(never)]
pub(super) unsafe fn resize(
    thread: &Thread,
    block: NonNull<u8>,
    size: usize,
) -> Option<NonNull<u8>> {
    let new = Layout::from_size_align(size, ALIGN).ok()?;
    // SAFETY: the caller's promise. Both blocks have the bytes that are copied.
    unsafe {
        let Some(old) = layout_of(thread, block, "realloc") else {
            return thread.resize(block, size);
        };
        if let Some(resized) = enter(thread, |tracked| tracked.realloc(block.as_ptr(), old, size)) {
            return NonNull::new(resized);
        }
        let moved = thread.allocate(new, false)?;
        moved.copy_from_nonoverlapping(block, old.size().min(size));
        free(thread, block);
        Some(moved)
    }
}
