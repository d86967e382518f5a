//! A table of entries, which are linked by their slots in the order in which they were used.
//!
//! The links lie in the table, so a lookup finds them in the memory that it has just loaded. Links
//! in an array of their own, or entries behind a table of indices, take 7 to 15% longer.
//!
//! Invariants:
//! 1. Every slot of the table is below `NONE`.
//! 2. Whenever user code runs, the occupied slots are one chain from `ends.oldest` to `ends.newest`.
//!    Both ends are `NONE` if the table is empty.
//! 3. Each slot of the chain links to its two neighbours. An end is known by its number, so the
//!    oldest's `older` and the newest's `newer` are stale, and are never followed.

use core::hint::cold_path;
use core::mem;
use core::ptr::NonNull;

use mem_alloc::api::Allocator;
use mem_alloc::internal::prefetch;

use crate::fixed_map::Table;
use crate::{ReserveError, ReserveErrorKind};

/// The ends of an empty chain.
const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Link {
    older: u32,
    newer: u32,
}

#[derive(Clone, Copy)]
struct Ends {
    oldest: u32,
    newest: u32,
}

const EMPTY: Ends = Ends { oldest: NONE, newest: NONE };

/// The link comes first, so that it lies beside the key however large the value is.
#[derive(Clone)]
#[repr(C)]
struct Node<T> {
    link: Link,
    entry: T,
}

pub(super) struct Recent<T, A: Allocator> {
    table: Table<Node<T>, A>,
    ends: Ends,
}

/// The links of a [`Recent`], apart from its table, so that they can follow while entries move.
struct Links<'a, T> {
    nodes: NonNull<Node<T>>,
    ends: &'a mut Ends,
}

/// Each call needs every slot that it is given to hold a node, which nothing borrows.
impl<T> Links<'_, T> {
    #[inline(always)]
    unsafe fn of(&self, slot: usize) -> *mut Link {
        // SAFETY: the caller's promise.
        unsafe { &raw mut (*self.nodes.add(slot).as_ptr()).link }
    }

    /// Makes two nodes neighbours.
    #[inline(always)]
    unsafe fn join(&self, older: usize, newer: usize) {
        // SAFETY: the caller's promise. Their numbers fit a link (1).
        unsafe {
            (*self.of(older)).newer = newer as u32;
            (*self.of(newer)).older = older as u32;
        }
    }

    /// Takes a node out of the chain.
    #[inline(always)]
    unsafe fn detach(&mut self, slot: usize) {
        // SAFETY: the caller's promise, and a node at neither end has both neighbours (3).
        unsafe {
            let Link { older, newer } = *self.of(slot);
            match (slot as u32 == self.ends.oldest, slot as u32 == self.ends.newest) {
                (true, true) => *self.ends = EMPTY,
                (true, false) => self.ends.oldest = newer,
                (false, true) => self.ends.newest = older,
                (false, false) => self.join(older as usize, newer as usize),
            }
        }
    }

    /// Adds a node that is not in the chain, as the newest.
    #[inline(always)]
    unsafe fn attach(&mut self, slot: usize) {
        match mem::replace(&mut self.ends.newest, slot as u32) {
            NONE => self.ends.oldest = slot as u32,
            // SAFETY: the caller's promise, and the newest slot was occupied (2).
            newest => unsafe { self.join(newest as usize, slot) },
        }
    }

    /// Makes a node of the chain the newest.
    #[inline(always)]
    unsafe fn renew(&mut self, slot: usize) {
        let newest = self.ends.newest as usize;
        if slot == newest {
            return cold_path();
        }
        // SAFETY: the caller's promise. The chain has a newest node (2), so this one has a newer
        // neighbour, and an older one unless it is the oldest (3).
        unsafe {
            let Link { older, newer } = *self.of(slot);
            if slot as u32 == self.ends.oldest {
                cold_path();
                self.ends.oldest = newer;
            } else {
                self.join(older as usize, newer as usize);
            }
            self.join(newest, slot);
        }
        self.ends.newest = slot as u32;
    }

    /// Makes the chain lead to a node that has just moved, with its link.
    #[inline(always)]
    unsafe fn follow(&mut self, from: usize, to: usize) {
        // SAFETY: the caller's promise for `to`. A link is followed only away from an end (3).
        unsafe {
            let Link { older, newer } = *self.of(to);
            match from as u32 == self.ends.oldest {
                true => self.ends.oldest = to as u32,
                false => self.join(older as usize, to),
            }
            match from as u32 == self.ends.newest {
                true => self.ends.newest = to as u32,
                false => self.join(to, newer as usize),
            }
        }
    }
}

/// An entry that was found.
pub(super) struct Found<'a, T, A: Allocator> {
    recent: &'a mut Recent<T, A>,
    /// It is occupied.
    slot: usize,
}

impl<T, A: Allocator> Recent<T, A> {
    pub(super) fn try_new(capacity: usize, allocator: A) -> Result<Self, ReserveError> {
        // A table has fewer than two slots for each entry, once it has more than a few.
        if capacity > NONE as usize / 2 {
            return Err(ReserveErrorKind::Overflow.into());
        }
        let table = Table::try_new(capacity, allocator)?;
        assert!(table.slots() <= NONE as usize, "invariant 1");
        Ok(Self { table, ends: EMPTY })
    }

    pub(super) fn try_clone(&self) -> Result<Self, ReserveError>
    where
        T: Clone,
        A: Clone,
    {
        let mut copy = Self::try_new(self.capacity(), self.allocator().clone())?;
        copy.fill_from(self);
        Ok(copy)
    }

    /// Clones each entry into the same slot. Panics unless this is empty and of equal capacity.
    pub(super) fn fill_from(&mut self, source: &Self)
    where
        T: Clone,
    {
        /// Drops the nodes that are no whole chain yet, if a clone panics (2).
        struct Unfinished<'a, T, A: Allocator>(&'a mut Recent<T, A>);

        impl<T, A: Allocator> Drop for Unfinished<'_, T, A> {
            fn drop(&mut self) {
                self.0.clear();
            }
        }

        let unfinished = Unfinished(self);
        unfinished.0.table.fill_from(&source.table);
        mem::forget(unfinished);
        self.ends = source.ends;
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.table.len()
    }

    #[inline]
    pub(super) fn capacity(&self) -> usize {
        self.table.capacity()
    }

    pub(super) fn allocator(&self) -> &A {
        self.table.allocator()
    }

    #[inline(always)]
    fn links(&mut self) -> Links<'_, T> {
        Links { nodes: self.table.entries().0, ends: &mut self.ends }
    }

    pub(super) fn clear(&mut self) {
        // The table is empty afterwards even if a drop panics (2).
        self.ends = EMPTY;
        self.table.clear();
    }

    #[inline]
    pub(super) fn peek(&self, hash: u64, is_it: impl Fn(&T) -> bool) -> Option<&T> {
        let slot = self.table.find(hash, |node| is_it(&node.entry))?;
        // SAFETY: a slot that is found is occupied.
        Some(unsafe { &self.table.get(slot).entry })
    }

    /// The entry with this hash that `is_it` accepts, or else the borrow back.
    #[inline(always)]
    pub(super) fn find(
        &mut self,
        hash: u64,
        is_it: impl Fn(&T) -> bool,
    ) -> Result<Found<'_, T, A>, &mut Self> {
        match self.table.find(hash, move |node| is_it(&node.entry)) {
            Some(slot) => Ok(Found { recent: self, slot }),
            None => Err(self),
        }
    }

    #[inline(always)]
    pub(super) fn pop_oldest(&mut self, hash_of: impl FnOnce(&T) -> u64) -> Option<T> {
        let slot = (self.ends.oldest != NONE).then_some(self.ends.oldest as usize)?;
        // SAFETY: the chain's oldest slot is occupied (2).
        let hash = hash_of(unsafe { &self.table.get(slot).entry });
        let entry = Found { recent: self, slot }.remove(hash);
        // No entry has gone unused for longer than the next to leave, so it has to be fetched.
        let next = self.table.entries().as_ptr().wrapping_add(self.ends.oldest as usize);
        prefetch(next);
        prefetch(next.wrapping_add(1).wrapping_byte_sub(1));
        Some(entry)
    }

    /// Adds an entry as the newest, without looking for an equal one.
    #[inline(always)]
    pub(super) fn try_push(&mut self, hash: u64, entry: T) -> Result<&mut T, ReserveError<T>> {
        let node = Node { entry, link: Link { older: NONE, newer: NONE } };
        let (nodes, ends) = (self.table.entries().0, &mut self.ends);
        // SAFETY: a node that moves takes its link along, and its neighbours are told before the
        // next one moves (2, 3). That cannot panic. The new slot is occupied.
        unsafe {
            let moved = move |from, to| Links { nodes, ends }.follow(from, to);
            let slot = self.table.try_insert_noting(hash, node, moved);
            let slot = slot.map_err(|error| error.map(|node| node.entry))?;
            self.links().attach(slot);
            Ok(&mut self.table.get_mut(slot).entry)
        }
    }

    #[inline]
    pub(super) fn walk(&self) -> Walk<'_, T, A> {
        Walk { table: &self.table, ends: self.ends, left: self.len() }
    }
}

impl<'a, T, A: Allocator> Found<'a, T, A> {
    /// Makes the entry the newest.
    #[inline(always)]
    pub(super) fn touch(self) -> &'a mut T {
        let mut links = self.recent.links();
        // SAFETY: the slot is occupied, and so is in the chain (2). The cache stays borrowed.
        unsafe {
            links.renew(self.slot);
            &mut (*links.nodes.add(self.slot).as_ptr()).entry
        }
    }

    #[inline(always)]
    pub(super) fn remove(self, hash: u64) -> T {
        // SAFETY: the slot is occupied, and leaves the chain and the table together (1, 2).
        unsafe {
            self.recent.links().detach(self.slot);
            self.recent.table.remove(self.slot, hash).entry
        }
    }
}

/// The entries, from the oldest.
pub(super) struct Walk<'a, T, A: Allocator> {
    table: &'a Table<Node<T>, A>,
    /// The next slots from the front and from the back. They are stale once none is left.
    ends: Ends,
    left: usize,
}

impl<'a, T, A: Allocator> Walk<'a, T, A> {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.left
    }

    #[inline]
    pub(super) fn next(&mut self) -> Option<&'a T> {
        self.left = self.left.checked_sub(1)?;
        // SAFETY: the chain has as many slots as `left` began with, and they are occupied (2).
        let node = unsafe { self.table.get(self.ends.oldest as usize) };
        self.ends.oldest = node.link.newer;
        Some(&node.entry)
    }

    #[inline]
    pub(super) fn next_back(&mut self) -> Option<&'a T> {
        self.left = self.left.checked_sub(1)?;
        // SAFETY: as in `next` (2).
        let node = unsafe { self.table.get(self.ends.newest as usize) };
        self.ends.newest = node.link.older;
        Some(&node.entry)
    }
}

impl<T, A: Allocator> Clone for Walk<'_, T, A> {
    fn clone(&self) -> Self {
        Self { ..*self }
    }
}
