//! Lock-free lists of free blocks, which threads spread themselves over. A list is a [`Ring`], and
//! a [`Stack`] for what the ring cannot take.
//!
//! No list has an owner, and no batch is ever in transit. A thread stays with one list. It moves
//! to another that has blocks when its own is empty, which takes over a whole batch at no cost,
//! and to the next when a free collides with another thread.
//!
//! Invariants:
//! 1. A block that was pushed is in exactly one ring or stack.
//! 2. `lists[n]` is only used with `ledger`, as list `n`.
//! 3. `room` is no more than the slots of a ring.

use core::array;
// This hands over no data, so it stays core's under loom.
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::ledger::Ledger;
use super::miss::Miss;
use super::place::{LISTS, Place};
use super::ring::{Refusal, Ring};
use super::stack::Stack;
use crate::pages::Ticker;

/// The sum of the versions of all rings and stacks, each read while it was empty.
#[derive(Clone, Copy)]
pub(super) struct SeenEmpty(u64);

/// x86-64 prefetches cache lines in pairs, and Apple's CPUs have lines of this size.
#[repr(align(128))]
struct List {
    ring: Ring,
    stack: Stack,
    ticker: Ticker,
}

pub(super) struct Lists {
    lists: [List; LISTS],
    place: Place,
    room: AtomicUsize,
    ledger: Ledger,
}

impl Lists {
    /// Empty lists for the blocks `1..=capacity`.
    pub(super) fn new(ledger: Ledger, capacity: u32) -> Self {
        let room = AtomicUsize::new(ledger.ring_len());
        Self { lists: empty_lists(capacity), place: Place::new(), room, ledger }
    }

    pub(super) fn clear(&mut self, capacity: u32) {
        self.lists = empty_lists(capacity);
    }

    pub(super) fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    /// One attempt on this thread's ring.
    #[inline]
    pub(super) fn pop_nearby(&self) -> Option<u32> {
        let at = self.place.get();
        // SAFETY: invariant 2.
        unsafe { self.lists.get(at)?.ring.try_pop(&self.ledger, at) }.ok()
    }

    /// Tries every list, and moves this thread to the one that had a block.
    pub(super) fn pop_anywhere(&self) -> Result<u32, SeenEmpty> {
        let (first, mut sum) = (self.place.get_or_choose(), 0);
        for at in (first..first + LISTS).map(|at| at % LISTS) {
            if let Some(block) = self.pop_from(at, &mut sum) {
                self.place.set(at);
                return Ok(block);
            }
        }
        Err(SeenEmpty(sum))
    }

    /// Whether the lists were all empty at once, and stayed so until this call.
    ///
    /// The first reading acquired each pop that it saw, so this one sees every earlier push.
    pub(super) fn stayed_empty(&self, seen: SeenEmpty) -> bool {
        let versions =
            self.lists.iter().flat_map(|list| [list.ring.version(), list.stack.version()]);
        versions.fold(0, u64::wrapping_add) == seen.0
    }

    /// One attempt on this thread's ring.
    ///
    /// # Safety
    ///
    /// The caller was handed `block`, and gives it up on success.
    #[inline]
    pub(super) unsafe fn push_nearby(&self, block: u32) -> Result<(), Refusal> {
        let at = self.place.get();
        let ring = &self.lists.get(at).ok_or(Refusal::Busy)?.ring;
        // SAFETY: the caller's promise, and invariants 2 and 3.
        unsafe { ring.try_push(&self.ledger, at, block, self.room()) }
    }

    /// Pushes a block that [`push_nearby`](Self::push_nearby) has refused.
    ///
    /// # Safety
    ///
    /// The caller was handed `block`, and gives it up.
    #[inline]
    pub(super) unsafe fn push_anywhere(&self, block: u32, refusal: Refusal) {
        let (at, slots) = match refusal {
            Refusal::Full => (self.place.get_or_choose(), self.ledger.ring_len()),
            Refusal::Busy => (self.place.move_on(), 0),
        };
        // SAFETY: the caller's promise and invariant 2. After a refusal the block is still ours.
        unsafe {
            if self.room() >= slots
                || self.lists[at].ring.try_push(&self.ledger, at, block, slots).is_err()
            {
                self.push_on_stack(at, block);
            }
        }
    }

    /// How many blocks a ring takes before [`push_nearby`](Self::push_nearby) refuses.
    #[inline]
    pub(super) fn room(&self) -> usize {
        self.room.load(Relaxed)
    }

    /// Changes the [room](Self::room) from `old`, unless another thread has just changed it.
    pub(super) fn set_room(&self, old: usize, room: usize) {
        let room = room.min(self.ledger.ring_len());
        if room != old {
            _ = self.room.compare_exchange(old, room, Relaxed, Relaxed);
        }
    }

    /// The ticker of this thread's list.
    #[inline]
    pub(super) fn ticker(&self) -> &Ticker {
        &self.lists[self.place.get() % LISTS].ticker
    }

    /// Pops each list's blocks in turn, and leaves this thread where it is.
    pub(super) fn drain(&self) -> impl Iterator<Item = u32> {
        (0..LISTS).flat_map(move |at| core::iter::from_fn(move || self.pop_from(at, &mut 0)))
    }

    /// If the list is empty, this adds its version to `sum`.
    #[inline]
    fn pop_from(&self, at: usize, sum: &mut u64) -> Option<u32> {
        let List { ring, stack, .. } = &self.lists[at];
        // SAFETY: invariant 2.
        unsafe {
            persist(sum, || ring.try_pop(&self.ledger, at))
                .or_else(|| persist(sum, || stack.try_pop(&self.ledger)))
        }
    }

    /// Goes round again only if another thread succeeded, so it is lock-free.
    ///
    /// # Safety
    ///
    /// As for [`push_anywhere`](Self::push_anywhere).
    #[inline]
    unsafe fn push_on_stack(&self, mut at: usize, block: u32) {
        // SAFETY: as in `push_anywhere`.
        while !unsafe { self.lists[at].stack.try_push(&self.ledger, block) } {
            at = self.place.move_on();
        }
    }

    /// How many blocks are free. The lists are read in turn, so this is exact only at rest.
    pub(super) fn len(&self) -> usize {
        // SAFETY: invariant 2.
        let lens = |list: &List| [list.ring.len(), unsafe { list.stack.len(&self.ledger) }];
        self.lists.iter().flat_map(lens).fold(0, usize::saturating_add)
    }
}

fn empty_lists(capacity: u32) -> [List; LISTS] {
    array::from_fn(|_| List {
        ring: Ring::new(),
        stack: Stack::new(capacity),
        ticker: Ticker::default(),
    })
}

/// Pops until there is a block, or there is none, and then adds the version to `sum`.
fn persist(sum: &mut u64, try_pop: impl Fn() -> Result<u32, Miss>) -> Option<u32> {
    loop {
        match try_pop() {
            Ok(block) => return Some(block),
            Err(Miss::Empty { version }) => {
                *sum = sum.wrapping_add(version);
                return None;
            }
            Err(Miss::Raced) => {}
        }
    }
}
