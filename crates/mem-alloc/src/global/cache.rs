//! One thread's free blocks. Taking one is a pop and giving one is a push.
//!
//! Invariants:
//! 1. A cache is only ever used with one `Shared`, from which all its blocks came.
//! 2. While the cache is open, a bin's list has `2 * batch - room` blocks of its class, and `base`
//!    has the heap's provenance. Otherwise every list is empty and has no room, so that every
//!    call takes the slow path.

use core::cell::Cell;
use core::ptr::{self, NonNull};

use super::class::Class;
use super::free_list::FreeList;
use super::shared::Shared;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Unused,
    Open,
    /// The thread is ending. What it still allocates goes past the cache.
    Closed,
}

struct Bin {
    list: Cell<FreeList>,
    room: Cell<usize>,
}

pub(super) struct Cache {
    bins: [Bin; Class::COUNT],
    base: Cell<*mut u8>,
    state: Cell<State>,
}

impl Cache {
    /// All zeroes, so a new thread has nothing to copy.
    pub(super) const fn new() -> Self {
        Self {
            bins: [const { Bin { list: Cell::new(FreeList::EMPTY), room: Cell::new(0) } };
                Class::COUNT],
            base: Cell::new(ptr::null_mut()),
            state: Cell::new(State::Unused),
        }
    }

    #[inline(always)]
    pub(super) fn pop(&self, class: Class) -> Option<NonNull<u8>> {
        let bin = &self.bins[class.index()];
        let mut list = bin.list.get();
        // SAFETY: the copy replaces the bin's list.
        let block = unsafe { list.pop() }?;
        bin.list.set(list);
        bin.room.set(bin.room.get() + 1);
        Some(block)
    }

    /// False, and nothing changes, if there is no room.
    ///
    /// # Safety
    ///
    /// `block` is a block of `class` from this cache's `Shared`, and is not used again.
    #[inline(always)]
    pub(super) unsafe fn push(&self, class: Class, block: NonNull<u8>) -> bool {
        let bin = &self.bins[class.index()];
        let Some(room) = bin.room.get().checked_sub(1) else { return false };
        let mut list = bin.list.get();
        // SAFETY: the caller's promise. The caller's pointer may cover less than a link, but the
        // cache is open, so ours covers the whole heap (2).
        unsafe { list.push(NonNull::new_unchecked(self.base.get().with_addr(block.addr().get()))) };
        bin.list.set(list);
        bin.room.set(room);
        true
    }

    /// A block's pointer with the heap's provenance, if the cache has ever been open.
    #[inline(always)]
    pub(super) fn widen(&self, block: *mut u8) -> Option<NonNull<u8>> {
        NonNull::new(NonNull::new(self.base.get())?.as_ptr().with_addr(block.addr()))
    }

    /// Opens a cache that was never used. `close_at_exit` must see to it that
    /// [`close`](Self::close) is called when the thread ends, or say that it is too late.
    /// It may allocate.
    #[inline]
    pub(super) fn open(&self, shared: &Shared, close_at_exit: impl FnOnce() -> bool) {
        if self.state.get() != State::Unused {
            return;
        }
        let Some(base) = shared.base() else { return };
        self.base.set(base.as_ptr());
        self.state.set(State::Closed);
        if close_at_exit() {
            self.state.set(State::Open);
            Class::all().for_each(|class| self.bins[class.index()].room.set(2 * class.batch()));
        }
    }

    /// The slow path of an allocation.
    ///
    /// # Safety
    ///
    /// Invariant 1, and the class's list is empty.
    pub(super) unsafe fn refill(&self, shared: &Shared, class: Class) -> Option<NonNull<u8>> {
        let (mut list, count) = shared.take(class)?;
        // SAFETY: the list is ours, and the rest of it goes to one place.
        unsafe {
            let block = list.pop();
            if self.state.get() == State::Open {
                let bin = &self.bins[class.index()];
                bin.list.set(list);
                bin.room.set(2 * class.batch() - (count - 1));
            } else {
                shared.give(class, list, count - 1);
            }
            block
        }
    }

    /// The slow path of a free. It keeps the newer of the two batches, so the next calls of
    /// either kind are far from another slow path.
    ///
    /// # Safety
    ///
    /// As for [`push`](Self::push), and invariant 1.
    pub(super) unsafe fn spill(&self, shared: &Shared, class: Class, block: NonNull<u8>) {
        let bin = &self.bins[class.index()];
        // SAFETY: the caller's promise. An open bin with no room has two batches (2). A block
        // exists, so the heap has a base.
        unsafe {
            if self.state.get() == State::Open && bin.room.get() == 0 {
                let mut list = bin.list.get();
                let (kept, older) = list.split_after(class.batch());
                bin.list.set(list);
                bin.room.set(kept);
                shared.give(class, older, class.batch());
            }
            if !self.push(class, block) {
                let mut alone = FreeList::EMPTY;
                alone.push(shared.base().unwrap_unchecked().with_addr(block.addr()));
                shared.give(class, alone, 1);
            }
        }
    }

    /// Gives every block back.
    ///
    /// # Safety
    ///
    /// Invariant 1.
    pub(super) unsafe fn flush(&self, shared: &Shared) {
        for class in Class::all() {
            let (bin, full) = (&self.bins[class.index()], 2 * class.batch());
            if !bin.list.get().is_empty() {
                let count = full - bin.room.replace(full);
                // SAFETY: the list has that many blocks (2), and has left the bin.
                unsafe { shared.give(class, bin.list.replace(FreeList::EMPTY), count) };
            }
        }
    }

    /// # Safety
    ///
    /// Invariant 1.
    pub(super) unsafe fn close(&self, shared: &Shared) {
        // SAFETY: the caller's promise.
        unsafe { self.flush(shared) };
        self.state.set(State::Closed);
        self.bins.iter().for_each(|bin| bin.room.set(0));
    }
}
