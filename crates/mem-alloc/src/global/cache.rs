//! One thread's free blocks: a stack of addresses for each class.
//!
//! ```text
//! | None | block | block | block |       |       |       one stack
//!  floor                   top             end
//! ```
//!
//! Invariants:
//! 1. A cache is only ever used with one `Shared`, from which all its blocks and `stacks` came.
//! 2. A bin's slots above its floor, up to `top`, hold free blocks of its class, with the heap's
//!    provenance. The floor holds `None`, and `end` is two batches above it.
//! 3. Or else the bin is *shut*: `next` is `None`, and `top` and `end` are null, so it is both
//!    empty and full. Every bin is shut unless the state is `Open`.
//! 4. `stacks` has the heap's provenance once the cache has been open, until it is abandoned.
//! 5. An open bin's `next` is what its `top` slot holds.

use core::alloc::Layout;
use core::cell::Cell;
use core::ptr::{self, NonNull};
use core::slice;

use super::Slot;
use super::class::Class;
use super::shared::Shared;
use crate::prefetch::prefetch;

const STACKS: Layout = Layout::new::<[Slot; Class::STACK_SLOTS]>();
const SHUT: *mut Slot = ptr::null_mut();

/// Reading the clock costs as much as a slow path, so most do not.
const SLOW_PATHS_PER_TRIM: u32 = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Unused,
    Open,
    /// The thread is ending. What it still allocates goes past the cache.
    Closed,
}

/// Aligned so that it lies in one cache line. A cache is a thread local, and some loaders, such as
/// macOS's, align those only as `malloc` does, whatever the type asks for.
#[cfg_attr(any(target_os = "linux", windows), repr(align(32)))]
struct Bin {
    /// A copy, so that the first write to a new block waits for one load and not for two.
    next: Cell<Slot>,
    top: Cell<*mut Slot>,
    end: Cell<*mut Slot>,
}

impl Bin {
    const fn shut() -> Self {
        Self { next: Cell::new(None), top: Cell::new(SHUT), end: Cell::new(SHUT) }
    }

    /// # Safety
    ///
    /// `top` is a slot that has been written.
    #[inline(always)]
    unsafe fn set_top(&self, top: *mut Slot) {
        // SAFETY: the caller's promise.
        self.next.set(unsafe { top.read() });
        self.top.set(top);
    }
}

#[repr(C)]
pub(super) struct Cache {
    bins: [Bin; Class::COUNT],
    stacks: Cell<*mut Slot>,
    state: Cell<State>,
    slow_paths: Cell<u32>,
    /// The last round of trimming that this thread has seen, and the bins it has emptied since.
    round: Cell<u32>,
    emptied: Cell<usize>,
}

// SAFETY: the pointers are into the heap (1), which every thread may use.
unsafe impl Send for Cache {}

impl Cache {
    pub(super) const fn new() -> Self {
        Self {
            bins: [const { Bin::shut() }; Class::COUNT],
            stacks: Cell::new(ptr::null_mut()),
            state: Cell::new(State::Unused),
            slow_paths: Cell::new(0),
            round: Cell::new(0),
            emptied: Cell::new(Class::COUNT),
        }
    }

    #[inline(always)]
    pub(super) fn pop(&self, class: Class) -> Slot {
        let bin = &self.bins[class.index()];
        let block = bin.next.get()?;
        // SAFETY: a slot that holds a block is above the floor (2, 3, 5).
        unsafe { bin.set_top(bin.top.get().sub(1)) };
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
        let top = bin.top.get();
        if top == bin.end.get() {
            return false;
        }
        // SAFETY: the bin is not shut, so the next slot is its own (2). The caller's pointer may
        // cover less than its block, but a slot's covers the heap (4).
        unsafe {
            top.add(1).write(Some(NonNull::new_unchecked(top).cast().with_addr(block.addr())));
            bin.set_top(top.add(1));
        }
        // It is the next to be handed out, and a write that misses holds up all later ones.
        prefetch(block.as_ptr());
        true
    }

    /// A block's pointer with the heap's provenance, if the cache has ever been open.
    #[inline(always)]
    pub(super) fn widen(&self, block: NonNull<u8>) -> Option<NonNull<u8>> {
        Some(NonNull::new(self.stacks.get())?.cast().with_addr(block.addr()))
    }

    /// Opens a cache that was never used, if there is memory for it. `close_at_exit` must see to
    /// it that [`close`](Self::close) is called when the thread ends, or say that it is too late.
    /// It may allocate.
    #[inline]
    pub(super) fn open(&self, shared: &Shared, close_at_exit: impl FnOnce() -> bool) {
        if self.state.get() != State::Unused {
            return;
        }
        core::hint::cold_path();
        self.state.set(State::Closed);
        if close_at_exit() {
            let stacks = shared.allocate_in_reservation(STACKS);
            self.stacks.set(stacks.map_or(ptr::null_mut(), |stacks| stacks.cast().as_ptr()));
            self.state.set(if stacks.is_some() { State::Open } else { State::Unused });
        }
    }

    /// The floor of a bin, which is opened if it is shut. `None` if the cache is not open.
    #[inline]
    fn floor(&self, class: Class) -> Option<*mut Slot> {
        let (bin, stack) = (&self.bins[class.index()], class.shape().stack());
        // SAFETY: an open cache has every class's slots (1), and a shut bin's are unused.
        (self.state.get() == State::Open).then(|| unsafe {
            let floor = self.stacks.get().add(stack.start);
            if bin.end.get() == SHUT {
                floor.write_bytes(0, stack.len());
                bin.set_top(floor);
                bin.end.set(floor.add(stack.len() - 1));
            }
            floor
        })
    }

    /// The slow path of an allocation.
    ///
    /// # Safety
    ///
    /// Invariant 1, and the class's bin is empty.
    pub(super) unsafe fn refill(&self, shared: &Shared, class: Class) -> Slot {
        let Some(floor) = self.floor(class) else {
            let mut one = [None];
            shared.take(class, &mut one);
            return one[0];
        };
        // SAFETY: these slots are the bin's (2), and it is empty.
        unsafe {
            let slots = slice::from_raw_parts_mut(floor.add(1), class.shape().batch());
            let empty = shared.take(class, slots);
            if empty != 0 {
                slots.copy_within(empty.., 0);
            }
            self.bins[class.index()].set_top(floor.add(slots.len() - empty));
        }
        self.pop(class)
    }

    /// The slow path of a free. It keeps the newer of the two batches, so the next calls of
    /// either kind are far from another slow path.
    ///
    /// # Safety
    ///
    /// As for [`push`](Self::push), and invariant 1.
    pub(super) unsafe fn spill(&self, shared: &Shared, class: Class, block: NonNull<u8>) {
        let (bin, batch) = (&self.bins[class.index()], class.shape().batch());
        // SAFETY: the caller's promise. An open bin with no room has two batches (2).
        unsafe {
            let Some(floor) = self.floor(class) else { return shared.give(class, &[Some(block)]) };
            if bin.top.get() == bin.end.get() {
                shared.give(class, slice::from_raw_parts(floor.add(1), batch));
                floor.add(1).copy_from_nonoverlapping(floor.add(1 + batch), batch);
                bin.set_top(floor.add(batch));
            }
            self.push(class, block);
        }
    }

    /// Offers a bin's blocks to `give`, and empties the bin if that takes them.
    fn empty(&self, class: Class, give: impl FnOnce(&[Slot]) -> bool) {
        let bin = &self.bins[class.index()];
        // SAFETY: a bin that holds a block is not shut, and has that many above its floor (2).
        unsafe {
            if bin.next.get().is_some() {
                let floor = bin.end.get().sub(2 * class.shape().batch());
                let count = bin.top.get().offset_from_unsigned(floor);
                if give(slice::from_raw_parts(floor.add(1), count)) {
                    bin.set_top(floor);
                }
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
            self.empty(class, |blocks| {
                // SAFETY: the caller's promise, and the bin then forgets the blocks.
                unsafe { shared.give(class, blocks) };
                true
            });
        }
    }

    /// Gives a bin's blocks back, unless that means waiting for another thread.
    ///
    /// # Safety
    ///
    /// Invariant 1.
    unsafe fn try_empty(&self, shared: &Shared, class: Class) {
        // SAFETY: the caller's promise, and the bin forgets the blocks if they are taken.
        self.empty(class, |blocks| unsafe { shared.try_give(class, blocks) });
    }

    /// Gives back the blocks that it can without waiting for another thread.
    ///
    /// # Safety
    ///
    /// Invariant 1.
    pub(super) unsafe fn try_flush(&self, shared: &Shared) {
        // SAFETY: the caller's promise.
        Class::all().for_each(|class| unsafe { self.try_empty(shared, class) });
    }

    /// Gives back idle pages. A cached block may be all that keeps a slab, so after each round of
    /// that the bins are emptied too, one at a call. It waits for no other thread.
    ///
    /// # Safety
    ///
    /// Invariant 1.
    pub(super) unsafe fn trim_idle(&self, shared: &Shared, max_bytes: usize) -> usize {
        let Some((given, round)) = shared.try_trim_idle(max_bytes) else { return 0 };
        if let Some(class) = Class::nth(self.emptied.get()) {
            self.emptied.set(class.index() + 1);
            // SAFETY: the caller's promise.
            unsafe { self.try_empty(shared, class) };
        } else if self.round.replace(round) != round {
            self.emptied.set(0);
        }
        given
    }

    /// Says whether this slow path should also trim.
    #[inline]
    pub(super) fn count_slow_path(&self) -> bool {
        self.slow_paths.set(self.slow_paths.get().wrapping_add(1));
        self.slow_paths.get().is_multiple_of(SLOW_PATHS_PER_TRIM)
    }

    /// # Safety
    ///
    /// Invariant 1.
    pub(super) unsafe fn close(&self, shared: &Shared) {
        if self.state.replace(State::Closed) != State::Open {
            return;
        }
        // SAFETY: the caller's promise. Once every bin is shut, nothing reaches the stacks (3).
        unsafe {
            self.flush(shared);
            self.shut_bins();
            shared.free_large(NonNull::new_unchecked(self.stacks.get()).cast(), STACKS);
        }
    }

    /// Closes the cache and gives nothing back. It then neither takes nor widens any block.
    pub(super) fn abandon(&self) {
        self.state.set(State::Closed);
        self.stacks.set(ptr::null_mut());
        self.shut_bins();
    }

    fn shut_bins(&self) {
        for bin in &self.bins {
            bin.next.set(None);
            bin.top.set(SHUT);
            bin.end.set(SHUT);
        }
    }
}
