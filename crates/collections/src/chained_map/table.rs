//! Linear hashing over nodes of any type. The table grows by splitting one bucket, in turn.
//!
//! Invariants:
//! 1. Each of the `len` nodes is live, and is in the bucket that `bucket_of` gives for its hash.
//! 2. `mask + 1` is the least power of two that is not below the number of buckets.

use core::hint::select_unpredictable;
use core::ptr::NonNull;

use mem_alloc::api::Allocator;

use super::bucket::{Bucket, Link, Walk};
use super::segments::Segments;
use crate::error::{ReserveError, ReserveErrorKind};

/// Nodes to a bucket, on average. A bucket whose split is due has twice as many, which should
/// still fit its slots.
const LOAD: usize = 3;

/// Owns neither its nodes nor its allocator, and frees nothing on drop.
pub(super) struct Table {
    buckets: Segments,
    mask: usize,
    len: usize,
}

// SAFETY: a table holds only hashes and links, and writes them only through `&mut self`. The types
// that read keys and values through it add their own bounds.
unsafe impl Send for Table {}
// SAFETY: as for `Send`.
unsafe impl Sync for Table {}

impl Table {
    pub(super) const EMPTY: Self = Self { buckets: Segments::EMPTY, mask: 0, len: 0 };

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(super) fn capacity(&self) -> usize {
        self.buckets.len() * LOAD
    }

    /// # Safety
    /// The table has a bucket, as it does if it has a node.
    #[inline]
    unsafe fn bucket_of(&self, hash: u64) -> Bucket {
        let index = hash as usize & self.mask;
        let unsplit = hash as usize & self.mask >> 1;
        // SAFETY: half the mask is below the number of buckets (2).
        unsafe {
            self.buckets.get(select_unpredictable(index < self.buckets.len(), index, unsplit))
        }
    }

    /// The first node that may have this hash and that `is_wanted` accepts.
    #[inline]
    pub(super) fn find(
        &self,
        hash: u64,
        mut is_wanted: impl FnMut(NonNull<Link>) -> bool,
    ) -> Option<NonNull<Link>> {
        if self.len == 0 {
            return None;
        }
        // SAFETY: the table has a node.
        let bucket = unsafe { self.bucket_of(hash) };
        match bucket.first_candidate(hash) {
            Some(node) if is_wanted(node) => Some(node),
            None if !bucket.chain_may_have(hash) => None,
            // SAFETY: as above.
            _ => unsafe { self.find_rest(hash, is_wanted) },
        }
    }

    /// Out of line, and finds the bucket again, so that `find` is small and keeps few registers.
    ///
    /// # Safety
    /// The table has a node.
    #[cold]
    #[inline(never)]
    unsafe fn find_rest(
        &self,
        hash: u64,
        is_wanted: impl FnMut(NonNull<Link>) -> bool,
    ) -> Option<NonNull<Link>> {
        // SAFETY: the caller's promise.
        unsafe { self.bucket_of(hash) }.find_rest(hash, is_wanted)
    }

    /// Starts to load what `add` writes for this hash.
    #[inline]
    pub(super) fn prefetch(&self, hash: u64) {
        if self.len != 0 {
            // SAFETY: the table has a node.
            unsafe { self.bucket_of(hash) }.prefetch_row();
        }
    }

    /// Splits buckets until there is capacity for `additional` more nodes.
    ///
    /// # Safety
    /// `allocator` is the same in every call.
    #[inline]
    pub(super) unsafe fn reserve(
        &mut self,
        additional: usize,
        allocator: &impl Allocator,
    ) -> Result<(), ReserveError> {
        let wanted = self.len.checked_add(additional).ok_or(ReserveErrorKind::Overflow)?;
        if additional > 1 {
            Segments::check_room(wanted.saturating_sub(self.capacity()) / LOAD, allocator)?;
        }
        while self.capacity() < wanted {
            // SAFETY: the allocator is the same, and the new bucket is filled next.
            unsafe {
                self.buckets.push(allocator)?;
                self.split();
            }
        }
        Ok(())
    }

    /// Gives the last bucket its nodes, from the one that had them until now. Runs no user code.
    ///
    /// # Safety
    /// That bucket was just pushed.
    unsafe fn split(&mut self) {
        let last = self.buckets.len() - 1;
        self.mask = self.buckets.len().next_power_of_two() - 1;
        let top_bit = self.mask.div_ceil(2);
        if top_bit != 0 {
            // SAFETY: both buckets exist (2), and that bit tells their nodes apart (1).
            unsafe {
                self.buckets.get(last - top_bit).split(self.buckets.get(last), top_bit as u64);
            }
        }
    }

    /// # Safety
    /// The table has a bucket. The caller may write to `node`, which is not in the table and stays
    /// live until it is removed.
    #[inline]
    pub(super) unsafe fn add(&mut self, node: NonNull<Link>) {
        // SAFETY: the caller's promises are the bucket's, and this is the node's bucket (1).
        unsafe { self.bucket_of((*node.as_ptr()).hash).add(node) };
        self.len += 1;
    }

    /// # Safety
    /// `node` is in the table.
    #[inline]
    pub(super) unsafe fn remove(&mut self, node: NonNull<Link>) {
        // SAFETY: the node is live and in this bucket (1).
        unsafe { self.bucket_of((*node.as_ptr()).hash).remove(node) };
        self.len -= 1;
    }

    /// Moves the nodes to a table of `capacity`, if that is smaller and there is room for it.
    ///
    /// # Safety
    /// As for `reserve`.
    pub(super) unsafe fn shrink_to(&mut self, capacity: usize, allocator: &impl Allocator) {
        let capacity = capacity.max(self.len);
        if capacity.div_ceil(LOAD) >= self.buckets.len() {
            return;
        }
        let mut other = Self::EMPTY;
        // SAFETY: the allocator is the same. The cursor is past each node before it is relinked,
        // and the old buckets are then freed unread.
        unsafe {
            if other.reserve(capacity, allocator).is_ok() {
                let mut cursor = self.cursor();
                while let Some(node) = cursor.next(self) {
                    other.add(node);
                }
                core::mem::swap(self, &mut other);
            }
            other.free(allocator);
        }
    }

    /// Puts a clone of each of `source`'s nodes in the place that its original has. If `clone` fails
    /// or panics, the table has the nodes that were made until then.
    ///
    /// # Safety
    /// The table is empty and has the capacity of `source`. `clone` gives a node as `add` needs it,
    /// with the hash of the one that it is given.
    pub(super) unsafe fn fill_from(
        &mut self,
        source: &Self,
        mut clone: impl FnMut(NonNull<Link>) -> Result<NonNull<Link>, ReserveError>,
    ) -> Result<(), ReserveError> {
        let mut counted = |node| clone(node).inspect(|_| self.len += 1);
        // SAFETY: both tables have these buckets, and so equal masks (2): a clone belongs in the
        // bucket of its original's number (1).
        (0..source.buckets.len()).try_for_each(|index| unsafe {
            self.buckets.get(index).fill_from(source.buckets.get(index), &mut counted)
        })
    }

    /// Frees the buckets, and forgets any nodes.
    ///
    /// # Safety
    /// As for `reserve`.
    pub(super) unsafe fn free(&mut self, allocator: &impl Allocator) {
        // SAFETY: the allocator is the same.
        unsafe { core::mem::replace(self, Self::EMPTY).buckets.free(allocator) }
    }

    #[inline]
    pub(super) fn cursor(&self) -> Cursor {
        Cursor { walk: Walk::DONE, next_bucket: 0, left: self.len }
    }
}

/// A place in a pass over a table's nodes.
#[derive(Clone, Copy)]
pub(super) struct Cursor {
    walk: Walk,
    next_bucket: usize,
    left: usize,
}

// SAFETY: a cursor only reads links, and only with its table in hand.
unsafe impl Send for Cursor {}
// SAFETY: as for `Send`.
unsafe impl Sync for Cursor {}

impl Cursor {
    #[inline]
    pub(super) fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }

    /// # Safety
    /// The cursor is `table`'s, whose only changes since are removals of the node last returned.
    #[inline]
    pub(super) unsafe fn next(&mut self, table: &Table) -> Option<NonNull<Link>> {
        self.left = self.left.checked_sub(1)?;
        // SAFETY: a node is left, so it is in this walk or in a later bucket (1).
        unsafe {
            loop {
                if let Some(node) = self.walk.next() {
                    return Some(node);
                }
                self.walk = table.buckets.get(self.next_bucket).walk();
                self.next_bucket += 1;
            }
        }
    }
}
