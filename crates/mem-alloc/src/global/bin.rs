//! One thread's free blocks of one class: a stack of addresses, which another thread can empty.
//!
//! ```text
//! | None | taken | taken | block | block |       |       |
//!   base           floor           top             end
//! ```
//!
//! The owner works at the top with no atomic read-modify-write. A *thief* takes from the floor. To
//! pop, the owner first lowers the top and then reads the floor. To steal, the thief first raises
//! the floor and then reads the top. With a fence between the two steps on each side, at least one
//! sees the other, so no block goes to both. The thief pays for both fences.
//!
//! Invariants:
//! 1. The slots above `floor`, up to `top`, hold free blocks of the bin's class, with the heap's
//!    provenance. Every slot from the base to `end` has been written.
//! 2. Or else the bin is *shut*: its pointers are null, so it is both empty and full.
//! 3. Only the owner writes `top`, `end`, `next` and the slots. `next` is what the top slot holds.
//! 4. `floor` changes only under the cache's lock. A thief reads only `top`, `floor` and the slots.

use core::cell::Cell;
use core::ptr::{self, NonNull};
use core::slice;

use super::Slot;
use crate::os::fence;
use crate::prefetch::prefetch;
use crate::sync::AtomicPtr;
use crate::sync::Ordering::{Acquire, Relaxed, Release};

/// A floor that is above every top.
const CLAIMED: *mut Slot = ptr::without_provenance_mut(usize::MAX);

/// Aligned so that it lies in one cache line.
#[repr(align(32))]
pub(super) struct Bin {
    /// A copy, so that the first write to a new block waits for one load and not for two.
    next: Cell<Slot>,
    top: AtomicPtr<Slot>,
    floor: AtomicPtr<Slot>,
    end: Cell<*mut Slot>,
}

/// A bin from which the owner pops nothing, and its true floor.
pub(super) struct Claim(*mut Slot);

impl Bin {
    pub(super) fn shut() -> Self {
        let [top, floor] = [(); 2].map(|()| AtomicPtr::new(ptr::null_mut()));
        Self { next: Cell::new(None), top, floor, end: Cell::new(ptr::null_mut()) }
    }

    #[inline(always)]
    pub(super) fn pop(&self) -> Slot {
        let top = self.top.load(Relaxed);
        let below = top.wrapping_sub(1);
        self.top.store(below, Release);
        fence::light();
        if top <= self.floor.load(Relaxed) {
            core::hint::cold_path();
            self.top.store(top, Release);
            return None;
        }
        // SAFETY: the top slot was above the floor, so it holds a block and has a slot below (1, 3).
        unsafe { Some(self.next.replace(below.read()).unwrap_unchecked()) }
    }

    /// False, and nothing changes, if there is no room.
    ///
    /// # Safety
    ///
    /// `block` is a block of the bin's class and heap, and is not used again.
    #[inline(always)]
    pub(super) unsafe fn push(&self, block: NonNull<u8>) -> bool {
        let top = self.top.load(Relaxed);
        if top == self.end.get() {
            return false;
        }
        // SAFETY: the bin is not shut, so the next slot is its own (1), and no thief reads above the
        // top. The caller's pointer may cover less than its block, but a slot's covers the heap.
        unsafe {
            let widened = Some(NonNull::new_unchecked(top).cast().with_addr(block.addr()));
            top.add(1).write(widened);
            self.next.set(widened);
            self.top.store(top.add(1), Release);
        }
        // It is the next to be handed out, and a write that misses holds up all later ones.
        prefetch(block.as_ptr());
        true
    }

    /// Lets `change` rearrange the bin. It gets all the slots above the base, and how many of the first
    /// hold blocks. It must leave blocks in the first slots, and say in how many.
    ///
    /// # Safety
    ///
    /// The owner calls this under the cache's lock. `stack` is the bin's slots from now on, and has
    /// room for its blocks. It starts at the old base, or shares no slot with the old stack.
    #[inline]
    pub(super) unsafe fn rearrange(
        &self,
        stack: NonNull<[Slot]>,
        change: impl FnOnce(&mut [Slot], usize) -> usize,
    ) {
        let (base, room) = (stack.cast::<Slot>().as_ptr(), stack.len() - 1);
        let [floor, top] = [&self.floor, &self.top].map(|at| at.load(Relaxed));
        // SAFETY: the caller's promise, so no other thread uses the slots (3, 4).
        unsafe {
            let count = top.offset_from_unsigned(floor);
            if floor != base && count != 0 {
                base.add(1).copy_from(floor.add(1), count);
            }
            if self.end.replace(base.add(room)) != base.add(room) {
                base.write(None);
                base.add(1 + count).write_bytes(0, room - count);
            }
            let top = base.add(change(slice::from_raw_parts_mut(base.add(1), room), count));
            self.next.set(top.read());
            self.floor.store(base, Relaxed);
            self.top.store(top, Release);
        }
    }

    /// The first half of a theft, under the cache's lock, from a bin that is not shut. `None` if it
    /// seems to be empty.
    pub(super) fn claim(&self) -> Option<Claim> {
        let floor = self.floor.load(Relaxed);
        (self.top.load(Relaxed) > floor).then(|| {
            self.floor.store(CLAIMED, Relaxed);
            Claim(floor)
        })
    }

    /// Ends a claim. It offers the blocks to `take`, and the bin forgets them if that says true.
    ///
    /// # Safety
    ///
    /// The claim is this bin's, the cache's lock has been held since it was made, and a heavy fence
    /// has come between.
    pub(super) unsafe fn steal(&self, Claim(floor): Claim, take: impl FnOnce(&[Slot]) -> bool) {
        // A pop that has not seen the claim has lowered the top already, and a later one fails.
        let top = self.top.load(Acquire).max(floor);
        // SAFETY: so these slots hold blocks (1) that the owner neither pops nor writes.
        let blocks =
            unsafe { slice::from_raw_parts(floor.add(1), top.offset_from_unsigned(floor)) };
        self.floor.store(if take(blocks) { top } else { floor }, Relaxed);
    }

    /// Ends a claim of this bin's, and takes nothing.
    pub(super) fn withdraw(&self, Claim(floor): Claim) {
        self.floor.store(floor, Relaxed);
    }
}
