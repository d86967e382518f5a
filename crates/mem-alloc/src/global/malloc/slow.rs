//! The calls that can do anything, and that may take the heap's locks. The invariants are the parent
//! module's.

use core::alloc::Layout;
use core::ffi::c_void;
use core::ptr::NonNull;
use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::compiler_fence;

use super::view::View;
use super::{ALIGN, QUICK_SIZES, Thread, mark, pop, reserve, stays_small};
use crate::global::cache::Cache;
use crate::global::caches::Heap;
use crate::global::class::Class;
use crate::global::clear::clear;
use crate::global::shared::Shared;
use crate::global::{home, upkeep};
use crate::os::AtThreadExit;
use crate::os::within_malloc::{keeping_errno, stop};

/// glibc calls `calloc` from inside `pthread_setspecific`, and `free` after a thread's last destructor.
/// In neither place could we arrange for a cache to be closed. So this many calls of those two open
/// none. glibc makes one to three.
const RELUCTANT_CALLS: u8 = 16;
const CACHE_LINE: usize = 64;
/// A large block that is copied to grow gets one part in this many more than it had, so that growing
/// by small steps takes linear time.
const GROWTH_PARTS: usize = 8;

static CLOSER: AtThreadExit = AtThreadExit::new(close);

/// What an address is the start of.
#[derive(Clone, Copy)]
enum Block {
    Small(Class),
    Large(usize),
    Reserved(usize),
}

impl Block {
    fn room(self) -> usize {
        match self {
            Self::Small(class) => class.shape().size(),
            Self::Large(len) | Self::Reserved(len) => len,
        }
    }
}

/// It waits for a second round, so that the other keys' destructors still have the cache.
///
/// # Safety
///
/// `thread` is the calling thread's.
unsafe extern "C" fn close(thread: *mut c_void) {
    // SAFETY: the caller's promise and invariant 1. A key's destructor runs inside no other call.
    unsafe {
        let thread = &*thread.cast::<Thread>();
        match thread.is_ending.replace(true) {
            false => CLOSER.ask(NonNull::from(thread).cast()),
            true => _ = thread.slowly(|heap| thread.local.close(heap)),
        }
    }
}

impl Thread {
    /// Runs `work` as a busy thread. `None` if this one is busy already (3).
    #[inline(always)]
    pub(super) fn slowly<R>(&self, work: impl FnOnce(&'static Heap) -> R) -> Option<R> {
        if self.is_busy.replace(true) {
            return None;
        }
        self.quick_sizes.set(0);
        self.quick_bytes.set(0);
        compiler_fence(SeqCst);
        let result = keeping_errno(|| {
            home::join_for_malloc();
            home::with_heap(work)
        });
        compiler_fence(SeqCst);
        self.is_busy.set(false);
        if self.local.cache().is_some() && self.may_be_quick() {
            self.quick_sizes.set(QUICK_SIZES);
            self.quick_bytes.set(self.view.get().bytes());
        }
        Some(result)
    }

    /// Counts a slow call, and now and then does a step of upkeep, so that no program has to.
    #[inline(always)]
    fn burn(&self, heap: &Heap) {
        if self.local.cache().is_none_or(Cache::burn) {
            upkeep::within_call(heap, &self.local);
        }
    }

    /// The cache, which is opened if there has been none, unless that `is_risky`.
    #[inline(always)]
    fn cache(&self, heap: &'static Heap, is_risky: bool) -> Option<&Cache> {
        self.local.cache().or_else(|| self.open(heap, is_risky))
    }

    /// Whether a `calloc` or `free` may be one of glibc's own, in which no thread key may be set: the
    /// thread has no cache yet, and has seldom been asked this.
    #[must_use]
    pub fn is_reluctant(&self) -> bool {
        let is_early = self.local.cache().is_none() && self.reluctant_calls.get() < RELUCTANT_CALLS;
        self.reluctant_calls.set(self.reluctant_calls.get() + u8::from(is_early));
        is_early
    }

    #[cold]
    fn open(&self, heap: &'static Heap, is_risky: bool) -> Option<&Cache> {
        if is_risky && self.is_reluctant() {
            return None;
        }
        self.local.open(heap, || {
            // No lock is held, so the `calloc` that this may make can have a block of the heap's.
            self.is_busy.set(false);
            // SAFETY: invariant 1.
            unsafe { CLOSER.ask(NonNull::from(self).cast()) };
            self.is_busy.set(true);
            true
        })
    }

    /// A block for `layout`, aligned to [`ALIGN`] at least. A size of 0 gets a block too.
    #[inline(never)]
    pub fn allocate(&self, layout: Layout, is_zeroed: bool) -> Option<NonNull<u8>> {
        let allocate = |heap: &'static Heap| {
            let Some(class) = Class::of(layout.size().max(1), layout.align()) else {
                self.burn(heap);
                return self.allocate_large(&heap.shared, layout, is_zeroed);
            };
            let cached = self.local.cache().and_then(|cache| pop(cache, class));
            let block = cached.or_else(|| self.refill(heap, class, is_zeroed))?;
            if is_zeroed {
                // SAFETY: the block is new, and has this size.
                unsafe { clear(block, layout.size()) };
            }
            Some(block)
        };
        self.slowly(allocate).unwrap_or_else(|| reserve::allocate(layout))
    }

    fn refill(&self, heap: &'static Heap, class: Class, is_calloc: bool) -> Option<NonNull<u8>> {
        self.burn(heap);
        let block = match self.cache(heap, is_calloc) {
            Some(cache) => cache.refill(class),
            None => heap.shared.take_one(class),
        };
        // SAFETY: the block is ours now (4).
        block.map(|block| unsafe { mark::hand_out(block, class) })
    }

    /// Where a block lies in the heap, if it does. The thread's view then covers that offset.
    #[inline(always)]
    pub(super) fn offset_in(&self, shared: &Shared, block: NonNull<u8>) -> Option<usize> {
        self.view.get().find(block).or_else(|| {
            self.view.set(View::of(shared)?);
            self.view.get().find(block)
        })
    }

    /// Stops the program if no live block starts there. `call` names the function for that message.
    ///
    /// # Safety
    ///
    /// As for [`free`](Self::free).
    #[inline(always)]
    unsafe fn find(&self, shared: &Shared, block: NonNull<u8>, call: &str) -> Block {
        let refuse = |why: &str| stop(format_args!("keel: {call}({block:p}): {why}"));
        let Some(offset) = self.offset_in(shared, block) else {
            let mapped = || shared.mapped.with(|all| all.get(block.addr().get())).map(Block::Large);
            return (reserve::size_of(block).map(Block::Reserved).or_else(mapped)).unwrap_or_else(
                || refuse("invalid pointer: it is not from malloc, or was freed already"),
            );
        };
        // SAFETY: the caller's promise, and the view covers the offset.
        unsafe {
            match self.view.get().class_at(offset) {
                Some(_) if mark::is_on(block) => refuse("double free: it was freed already"),
                Some(class) => Block::Small(class),
                None => self.view.get().large_at(offset).map_or_else(
                    || refuse("invalid pointer: it starts no block, or was freed already"),
                    Block::Large,
                ),
            }
        }
    }

    /// Stops the program, with a message, if it can see that `block` is no live block. A busy thread
    /// leaves the block as it is (3).
    ///
    /// # Safety
    ///
    /// `block` is a live block from here, and is not used again.
    #[inline(never)]
    pub unsafe fn free(&self, block: NonNull<u8>) {
        // SAFETY: the caller's promise.
        self.slowly(|heap| unsafe {
            match self.find(&heap.shared, block, "free") {
                Block::Small(class) => self.free_small(heap, class, block),
                Block::Large(len) => {
                    self.burn(heap);
                    self.free_large(&heap.shared, block, len);
                }
                Block::Reserved(_) => {}
            }
        });
    }

    /// # Safety
    ///
    /// `block` is a live block of `class`, and is not used again.
    #[inline(always)]
    unsafe fn free_small(&self, heap: &'static Heap, class: Class, block: NonNull<u8>) {
        let (is_new, shares_line) =
            (self.local.cache().is_none(), class.shape().size() < CACHE_LINE);
        // SAFETY: the caller's promise, and `own` is a free block of the class.
        unsafe {
            mark::set(block);
            if self.local.cache().is_some_and(|cache| cache.push(class, block)) {
                return;
            }
            self.burn(heap);
            let Some(cache) = self.cache(heap, !shares_line) else {
                return heap.shared.give(class, &[Some(block)]);
            };
            // A new thread often begins by freeing its task, whose cache line holds other threads' tasks.
            // That block goes under one of the thread's own, or they would all go on writing to the line.
            let own = (is_new && shares_line).then(|| cache.refill(class)).flatten();
            [block].into_iter().chain(own).for_each(|block| cache.spill(class, block));
        }
    }

    /// How many bytes a block has room for. It stops the program as [`free`](Self::free) does, and
    /// names `call` in the message.
    ///
    /// # Safety
    ///
    /// `block` is a live block from here.
    pub unsafe fn room(&self, block: NonNull<u8>, call: &str) -> usize {
        // SAFETY: the caller's promise.
        unsafe {
            match self.find_quickly(block.as_ptr()) {
                Some((_, class)) => class.shape().size(),
                None => self.find_as_any_thread(block, call).map_or(0, Block::room),
            }
        }
    }

    /// A busy thread can find only the blocks that a busy thread got.
    ///
    /// # Safety
    ///
    /// `block` is a live block from here.
    unsafe fn find_as_any_thread(&self, block: NonNull<u8>, call: &str) -> Option<Block> {
        // SAFETY: the caller's promise.
        let found = self.slowly(|heap| unsafe { self.find(&heap.shared, block, call) });
        found.or_else(|| reserve::size_of(block).map(Block::Reserved))
    }

    /// `None`, and the block is as it was, if there is no memory. The result is aligned to [`ALIGN`].
    ///
    /// # Safety
    ///
    /// `block` is a live block from here. On success the result replaces it.
    #[inline(never)]
    pub unsafe fn resize(&self, block: NonNull<u8>, size: usize) -> Option<NonNull<u8>> {
        let allocate = |size| self.allocate(Layout::from_size_align(size, ALIGN).ok()?, false);
        // SAFETY: the caller's promise. Both blocks have the bytes that are copied.
        unsafe {
            let found = self.find_as_any_thread(block, "realloc")?;
            let (room, mut ample) = (found.room(), size);
            match found {
                Block::Small(_) if stays_small(room, size) => return Some(block),
                Block::Large(_) if (room - room / GROWTH_PARTS..=room).contains(&size) => {
                    return Some(block);
                }
                Block::Large(_) if Class::of(size.max(1), ALIGN).is_none() => {
                    let resize = |heap: &Heap| {
                        self.burn(heap);
                        self.resize_large(&heap.shared, block, room, size)
                    };
                    if let resized @ Some(_) = self.slowly(resize)? {
                        return resized;
                    }
                    ample = if size > room { size.max(room + room / GROWTH_PARTS) } else { size };
                }
                _ => {}
            }
            let moved = allocate(ample).or_else(|| (ample != size).then(|| allocate(size))?);
            let Some(moved) = moved else { return (size <= room).then_some(block) };
            moved.copy_from_nonoverlapping(block, room.min(size));
            self.free(block);
            Some(moved)
        }
    }
}
