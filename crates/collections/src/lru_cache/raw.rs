//! A table of entries, which are linked by their slots in the order in which they were used.
//!
//! The links lie in the table, so a lookup finds them in the memory that it has just loaded. Links
//! in an array of their own, or entries behind a table of indices, take a tenth to a third longer.
//!
//! Invariants:
//! 1. Every slot of the table is below `END`.
//! 2. Whenever user code runs, the occupied slots are one chain from `ends.newer` to `ends.older`.
//!    Each links to its two neighbours, or to `END` where it has none. Both ends are `END` if the
//!    table is empty.

use core::hint::cold_path;
use core::ptr::NonNull;

use mem_alloc::api::Allocator;
use mem_alloc::internal::prefetch;

use crate::fixed_map::Table;
use crate::{ReserveError, ReserveErrorKind};

/// Stands before the oldest entry and after the newest.
const END: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Link {
    older: u32,
    newer: u32,
}

const UNLINKED: Link = Link { older: END, newer: END };

#[derive(Clone)]
struct Node<T> {
    entry: T,
    link: Link,
}

pub(super) struct Recent<T, A: Allocator> {
    table: Table<Node<T>, A>,
    /// The link of `END`.
    ends: Link,
}

/// The links of a [`Recent`], apart from its table, so that they can follow while entries move.
struct Links<T> {
    nodes: NonNull<Node<T>>,
    ends: NonNull<Link>,
}

/// Each call needs the `Recent` to be borrowed exclusively, and `slot` to hold a node.
impl<T> Links<T> {
    #[inline(always)]
    unsafe fn of(&self, slot: u32) -> *mut Link {
        // SAFETY: the caller's promise.
        unsafe { &raw mut (*self.nodes.add(slot as usize).as_ptr()).link }
    }

    /// `slot` may be `END` too.
    #[inline(always)]
    unsafe fn of_neighbour(&self, slot: u32) -> *mut Link {
        if slot == END {
            // A branch, since a conditional move would delay the address of every write.
            cold_path();
            return self.ends.as_ptr();
        }
        // SAFETY: the caller's promise.
        unsafe { self.of(slot) }
    }

    /// Takes a node out of the chain.
    #[inline(always)]
    unsafe fn detach(&self, slot: u32) {
        // SAFETY: the node and its neighbours are in the chain (2).
        unsafe {
            let Link { older, newer } = *self.of(slot);
            (*self.of_neighbour(older)).newer = newer;
            (*self.of_neighbour(newer)).older = older;
        }
    }

    /// Makes the neighbours that a node names lead to it.
    #[inline(always)]
    unsafe fn attach(&self, slot: u32, link: Link) {
        // SAFETY: the neighbours are in the chain (2).
        unsafe {
            *self.of(slot) = link;
            (*self.of_neighbour(link.older)).newer = slot;
            (*self.of_neighbour(link.newer)).older = slot;
        }
    }

    /// Adds a node that is not in the chain, as the newest.
    #[inline(always)]
    unsafe fn attach_newest(&self, slot: u32) {
        // SAFETY: the newest node and `END` are neighbours (2).
        unsafe { self.attach(slot, Link { older: self.ends.read().older, newer: END }) }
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
        if capacity > END as usize / 2 {
            return Err(ReserveErrorKind::Overflow.into());
        }
        let table = Table::try_new(capacity, allocator)?;
        assert!(table.slots() <= END as usize, "invariant 1");
        Ok(Self { table, ends: UNLINKED })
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
        core::mem::forget(unfinished);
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
    fn links(&mut self) -> Links<T> {
        Links { nodes: self.table.entries().0, ends: NonNull::from_mut(&mut self.ends) }
    }

    pub(super) fn clear(&mut self) {
        // The table is empty afterwards even if a drop panics (2).
        self.ends = UNLINKED;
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
        // The table fetches the first slot of the hash's window. Most entries end by the third.
        let nodes = self.table.entries().as_ptr();
        let expect = |slot: usize| prefetch(nodes.wrapping_add(slot + 3).wrapping_byte_sub(1));
        match self.table.find_expecting(hash, expect, move |node| is_it(&node.entry)) {
            Some(slot) => Ok(Found { recent: self, slot }),
            None => Err(self),
        }
    }

    #[inline(always)]
    pub(super) fn pop_oldest(&mut self, hash_of: impl FnOnce(&T) -> u64) -> Option<T> {
        let slot = (self.ends.newer != END).then_some(self.ends.newer as usize)?;
        // SAFETY: the chain's oldest slot is occupied (2).
        let hash = hash_of(unsafe { &self.table.get(slot).entry });
        let entry = Found { recent: self, slot }.remove(hash);
        // No entry has gone unused for longer than the next to leave, so it has to be fetched.
        prefetch(self.table.entries().as_ptr().wrapping_add(self.ends.newer as usize));
        Some(entry)
    }

    /// Adds an entry as the newest, without looking for an equal one.
    #[inline(always)]
    pub(super) fn try_push(&mut self, hash: u64, entry: T) -> Result<&mut T, ReserveError<T>> {
        let (links, node) = (self.links(), Node { entry, link: UNLINKED });
        // SAFETY: a node that moves takes its link along, and its neighbours are told before the
        // next one moves (1, 2). That cannot panic. The new slot is occupied.
        unsafe {
            let moved = |to| links.attach(to as u32, *links.of(to as u32));
            let slot = self.table.try_insert_noting(hash, node, moved);
            let slot = slot.map_err(|error| error.map(|node| node.entry))?;
            links.attach_newest(slot as u32);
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
        let links = self.recent.links();
        // SAFETY: the slot is occupied, and returns to the chain at once (1, 2).
        unsafe {
            links.detach(self.slot as u32);
            links.attach_newest(self.slot as u32);
            &mut self.recent.table.get_mut(self.slot).entry
        }
    }

    #[inline(always)]
    pub(super) fn remove(self, hash: u64) -> T {
        // SAFETY: the slot is occupied, and leaves the chain and the table together (1, 2).
        unsafe {
            self.recent.links().detach(self.slot as u32);
            self.recent.table.remove(self.slot, hash).entry
        }
    }
}

/// The entries, from the oldest.
pub(super) struct Walk<'a, T, A: Allocator> {
    table: &'a Table<Node<T>, A>,
    /// Unless none is left, `newer` is the next slot from the front, and `older` from the back.
    ends: Link,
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
        let node = unsafe { self.table.get(self.ends.newer as usize) };
        self.ends.newer = node.link.newer;
        Some(&node.entry)
    }

    #[inline]
    pub(super) fn next_back(&mut self) -> Option<&'a T> {
        self.left = self.left.checked_sub(1)?;
        // SAFETY: as in `next` (2).
        let node = unsafe { self.table.get(self.ends.older as usize) };
        self.ends.older = node.link.older;
        Some(&node.entry)
    }
}

impl<T, A: Allocator> Clone for Walk<'_, T, A> {
    fn clone(&self) -> Self {
        Self { ..*self }
    }
}
