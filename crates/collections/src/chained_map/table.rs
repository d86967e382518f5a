//! Linear hashing over nodes of any type. The table grows by splitting one bucket, in turn, and
//! shrinks by merging the last one back.
//!
//! Only the first `used` buckets hold nodes. That number follows the number of nodes both ways,
//! whatever room there is, so a walk never costs more for what the table once held.
//!
//! Invariants:
//! 1. Each of the `len` nodes is live, and is in the bucket that `bucket_of` gives for its hash.
//! 2. `mask + 1` is the least power of two that is not below `used`.
//! 3. `used` is at most the number of buckets, and those from `used` on are empty.

use core::hint::select_unpredictable;
use core::ptr::NonNull;

use mem_alloc::api::Allocator;

use super::bucket::{Bucket, Link, Walk};
use super::history::History;
use super::segments::Segments;
use crate::error::{ReserveError, ReserveErrorKind};

/// Nodes to a bucket, on average, at which the table grows. A bucket whose split is due has twice as
/// many, which should still fit its slots. The table shrinks below one node to a bucket.
const LOAD: usize = 3;

/// Owns neither its nodes nor its allocator, and frees nothing on drop. It reads only hashes and
/// links, so the types that reach keys and values through it have markers for those.
pub(super) struct Table {
    buckets: Segments,
    used: usize,
    mask: usize,
    len: usize,
    history: History,
}

impl Table {
    pub(super) const EMPTY: Self =
        Self { buckets: Segments::EMPTY, used: 0, mask: 0, len: 0, history: History::NEW };

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(super) fn capacity(&self) -> usize {
        self.buckets.len() * LOAD
    }

    /// The capacity of the buckets that are in use.
    #[inline]
    pub(super) fn used_capacity(&self) -> usize {
        self.used * LOAD
    }

    /// # Safety
    /// A bucket is in use, as one is if the table has a node.
    #[inline]
    unsafe fn bucket_of(&self, hash: u64) -> Bucket {
        let index = hash as usize & self.mask;
        let unsplit = hash as usize & self.mask >> 1;
        // SAFETY: half the mask is below `used` (2), and so is a bucket (3).
        unsafe { self.buckets.get(select_unpredictable(index < self.used, index, unsplit)) }
    }

    /// The bucket that any node with this hash is in. `None` if the table is empty.
    #[inline(always)]
    fn bucket_to_search(&self, hash: u64) -> Option<Bucket> {
        // SAFETY: the table has a node.
        (self.len != 0).then(|| unsafe { self.bucket_of(hash) })
    }

    /// The first node that may have this hash and that `is_wanted` accepts.
    #[inline]
    pub(super) fn find(
        &self,
        hash: u64,
        mut is_wanted: impl FnMut(NonNull<Link>) -> bool,
    ) -> Option<NonNull<Link>> {
        let bucket = self.bucket_to_search(hash)?;
        match bucket.first_candidate(hash) {
            Some(node) if is_wanted(node) => Some(node),
            None if !bucket.chain_may_have(hash) => None,
            _ => self.find_rest(hash, is_wanted),
        }
    }

    /// Out of line, and finds the bucket again, so that `find` is small and keeps few registers.
    #[cold]
    #[inline(never)]
    fn find_rest(
        &self,
        hash: u64,
        is_wanted: impl FnMut(NonNull<Link>) -> bool,
    ) -> Option<NonNull<Link>> {
        self.bucket_to_search(hash)?.find_rest(hash, is_wanted)
    }

    /// Starts to load what `add` writes for this hash.
    #[inline]
    pub(super) fn prefetch(&self, hash: u64) {
        if let Some(bucket) = self.bucket_to_search(hash) {
            bucket.prefetch_row();
        }
    }

    /// Adds buckets until there is capacity for `additional` more nodes.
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
            // SAFETY: the allocator is the same.
            unsafe { self.buckets.push(allocator) }?;
        }
        Ok(())
    }

    fn set_used(&mut self, used: usize) {
        (self.used, self.mask) = (used, used.next_power_of_two() - 1);
    }

    /// Puts one more bucket in use, and gives it its nodes from the one that had them until now.
    /// Runs no user code.
    ///
    /// # Safety
    /// There is a bucket that is not in use.
    unsafe fn split(&mut self) {
        let last = self.used;
        self.set_used(last + 1);
        let top_bit = self.mask.div_ceil(2);
        if top_bit != 0 {
            // SAFETY: both buckets exist and the last is empty (3). That bit tells their nodes
            // apart (1, 2).
            unsafe {
                self.buckets.get(last - top_bit).split(self.buckets.get(last), top_bit as u64);
            }
        }
    }

    /// Undoes splits until no more than `buckets` are in use, or one. Runs no user code.
    fn merge_down_to(&mut self, buckets: usize) {
        if self.len == 0 {
            self.history = History::NEW;
            return self.set_used(0);
        }
        while self.used > buckets.max(1) {
            let (last, top_bit) = (self.used - 1, self.mask.div_ceil(2));
            // SAFETY: these are two buckets in use (2), and the nodes go where `bucket_of` looks
            // once the last is out of use (1).
            unsafe { self.buckets.get(last).empty_into(self.buckets.get(last - top_bit)) };
            self.set_used(last);
        }
    }

    /// Merges buckets if there are more than nodes, but no more than `removed` removals pay for.
    /// That is two for each, so that a table catches up if a walk that removed was cut short.
    #[inline]
    pub(super) fn contract(&mut self, removed: usize) {
        if self.len < self.used {
            self.merge_down_to(self.len.max(self.used.saturating_sub(2 * removed)));
        }
    }

    /// # Safety
    /// The table has capacity for one more node. The caller may write to `node`, which is not in
    /// the table and stays live until it is removed.
    #[inline]
    pub(super) unsafe fn add(&mut self, node: NonNull<Link>) {
        // SAFETY: if the buckets in use are full, the capacity is in another. The caller's other
        // promises are the bucket's, and this is the node's bucket (1).
        unsafe {
            if self.len >= self.used_capacity() {
                self.split();
            }
            let hash = (*node.as_ptr()).hash;
            self.bucket_of(hash).add(node);
            self.history.record_insert(hash);
        }
        self.len += 1;
    }

    /// Leaves the buckets as they are, for a cursor's sake: [`contract`](Self::contract) follows.
    ///
    /// # Safety
    /// `node` is in the table.
    #[inline]
    pub(super) unsafe fn remove(&mut self, node: NonNull<Link>) {
        // SAFETY: the node is live and in this bucket (1).
        unsafe { self.bucket_of((*node.as_ptr()).hash).remove(node) };
        self.len -= 1;
    }

    /// Moves the nodes to a table of `capacity`, if that is smaller and there is room for it. The
    /// order that they are left in depends on neither.
    ///
    /// # Safety
    /// As for `reserve`.
    pub(super) unsafe fn shrink_to(&mut self, capacity: usize, allocator: &impl Allocator) {
        let capacity = capacity.max(self.len);
        self.merge_down_to(capacity.div_ceil(LOAD));
        if capacity.div_ceil(LOAD) >= self.buckets.len() {
            return;
        }
        let mut other = Self::EMPTY;
        // SAFETY: the allocator is the same, and `other` has room for the buckets in use (3). The
        // old ones are then freed unread.
        unsafe {
            if other.reserve(capacity, allocator).is_ok() {
                (0..self.used).for_each(|at| self.buckets.get(at).copy_to(other.buckets.get(at)));
                core::mem::swap(&mut self.buckets, &mut other.buckets);
            }
            other.free(allocator);
        }
    }

    /// Puts a clone of each of `source`'s nodes in the place that its original has. If `clone` fails
    /// or panics, the table has the nodes that were made until then.
    ///
    /// # Safety
    /// The table is empty and has the `used_capacity` of `source`. `clone` gives a node as `add`
    /// needs it, with the hash of the one that it is given.
    pub(super) unsafe fn fill_from(
        &mut self,
        source: &Self,
        mut clone: impl FnMut(NonNull<Link>) -> Result<NonNull<Link>, ReserveError>,
    ) -> Result<(), ReserveError> {
        self.set_used(source.used);
        self.history = source.history;
        let mut counted = |node| clone(node).inspect(|_| self.len += 1);
        // SAFETY: both tables use these buckets, and so equal masks (2): a clone belongs in the
        // bucket of its original's number (1).
        (0..source.used).try_for_each(|index| unsafe {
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
        // SAFETY: `start` asks only about buckets in use, and only if there is a node (1, 3).
        let load = |index| unsafe { self.buckets.get(index) }.load();
        let next_bucket = self.history.start(self.len, self.used, load);
        Cursor { walk: Walk::DONE, next_bucket, left: self.len }
    }
}

/// A place in a pass over a table's nodes.
#[derive(Clone, Copy)]
pub(super) struct Cursor {
    walk: Walk,
    next_bucket: usize,
    left: usize,
}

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
        // SAFETY: a node is left, so it is in this walk or in a bucket that is still to come (1).
        // The cursor goes round those in use.
        unsafe {
            loop {
                if let Some(node) = self.walk.next() {
                    return Some(node);
                }
                self.walk = table.buckets.get(self.next_bucket).walk();
                self.next_bucket += 1;
                if self.next_bucket == table.used {
                    self.next_bucket = 0;
                }
            }
        }
    }
}

#[cfg(test)]
#[path = "table_tests.rs"]
mod tests;
