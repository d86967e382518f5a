//! Moving entries and children within and between nodes. Nothing here runs user code.
//!
//! Every function needs exclusive access to live nodes. The numbers are `node`'s invariants.

use core::hint::assert_unchecked;
use core::ptr::NonNull;

use super::node::Node;
use super::order;

/// A node, and an index in it.
type At<K, V> = (Node<K, V>, usize);

/// Moves entries, perhaps within one node. Changes no length.
///
/// # Safety
/// Both ranges are within the capacity.
#[inline(always)]
pub(super) unsafe fn move_entries<K, V>(from: At<K, V>, to: At<K, V>, count: usize) {
    type Entry<K, V> = (NonNull<K>, NonNull<V>);
    // SAFETY: both ranges are inside their blocks (1), and in branches they are unbroken (4). In a
    // leaf, each entry has moved before its index is written.
    unsafe {
        let copy = |from: Entry<K, V>, to: Entry<K, V>, count| {
            from.0.copy_to(to.0, count);
            from.1.copy_to(to.1, count);
        };
        let copy_nth = |nth| copy(from.0.entry(from.1 + nth), to.0.entry(to.1 + nth), 1);
        if !from.0.is_leaf() && !to.0.is_leaf() {
            copy(from.0.entry_in(from.1), to.0.entry_in(to.1), count);
        } else if from.1 < to.1 {
            (0..count).rev().for_each(copy_nth);
        } else {
            (0..count).for_each(copy_nth);
        }
    }
}

/// Moves children, and tells them where they are now. Does nothing to leaves.
///
/// # Safety
/// The nodes are equally high. In branches, the source slots are in use and the target slots exist.
pub(super) unsafe fn move_children<K, V>(from: At<K, V>, to: At<K, V>, count: usize) {
    // SAFETY: both ranges are inside their blocks (1), and the children are live (3).
    unsafe {
        if !from.0.is_leaf() {
            from.0.link(from.1).copy_to(to.0.link(to.1), count);
            for slot in to.1..to.1 + count {
                to.0.child(slot).set_parent(Some(to.0), slot);
            }
        }
    }
}

impl<K, V> Node<K, V> {
    /// Makes a leaf one entry longer, and returns the place of `index` for the caller to fill.
    ///
    /// # Safety
    /// `index <= len < CAPACITY`.
    #[inline(always)]
    pub(super) unsafe fn open_leaf(self, index: usize) -> usize {
        // SAFETY: there is room for one more, so the last place is vacant (2).
        unsafe {
            assert_unchecked(index < Self::CAPACITY);
            self.set_len(self.len() + 1);
            order::open(self.order().as_mut(), Self::CAPACITY, index)
        }
    }

    /// Makes a leaf one entry shorter, forgetting the one at `index`.
    ///
    /// # Safety
    /// `index < len`.
    #[inline(always)]
    pub(super) unsafe fn close_leaf(self, index: usize) {
        // SAFETY: the entry's place joins the vacant ones (2).
        unsafe {
            assert_unchecked(index < Self::CAPACITY);
            self.set_len(self.len() - 1);
            order::close(self.order().as_mut(), Self::CAPACITY, index);
        }
    }

    /// Moves the middle entry of the child in `slot` up here, and those after it into `right`.
    ///
    /// # Safety
    /// This branch has room, the child is full, and `right` is a new node of the child's height.
    pub(super) unsafe fn split_child(self, slot: usize, right: Self) {
        let kept = Self::CAPACITY / 2;
        let moved = Self::CAPACITY - kept - 1;
        // SAFETY: every entry and child is moved once, and the lengths then match (2, 3).
        unsafe {
            let left = self.child(slot);
            move_entries((left, kept + 1), (right, 0), moved);
            move_children((left, kept + 1), (right, 0), moved + 1);
            left.set_len(kept);
            right.set_len(moved);

            move_children((self, slot + 1), (self, slot + 2), self.len() - slot);
            move_entries((self, slot), (self, slot + 1), self.len() - slot);
            self.set_len(self.len() + 1);
            move_entries((left, kept), (self, slot), 1);
            self.adopt(slot + 1, right);
        }
    }

    /// Moves entry `index` and all of the child after it into the child before it. The child after
    /// it is left for the caller to free.
    ///
    /// # Safety
    /// `index < len` in this branch, and all of that fits in one node.
    pub(super) unsafe fn merge_children(self, index: usize) {
        // SAFETY: every entry and child is moved once, and the lengths then match (2, 3).
        unsafe {
            let (left, right) = (self.child(index), self.child(index + 1));
            let start = left.len() + 1;
            move_entries((self, index), (left, start - 1), 1);
            move_entries((right, 0), (left, start), right.len());
            move_children((right, 0), (left, start), right.len() + 1);
            left.set_len(start + right.len());

            self.set_len(self.len() - 1);
            move_entries((self, index + 1), (self, index), self.len() - index);
            move_children((self, index + 2), (self, index + 1), self.len() - index);
        }
    }

    /// Rotates entries through entry `index` until the children beside it are about equally long.
    ///
    /// # Safety
    /// `index < len` in this branch, and those children's lengths differ by two or more.
    pub(super) unsafe fn level_children(self, index: usize) {
        // SAFETY: `count` is at least one, and leaves both lengths between the old ones. Every
        // entry and child is moved once, and the lengths then match (2, 3).
        unsafe {
            let (left, right) = (self.child(index), self.child(index + 1));
            let (left_len, right_len) = (left.len(), right.len());
            let count = left_len.abs_diff(right_len) / 2;
            if left_len > right_len {
                let kept = left_len - count;
                move_entries((right, 0), (right, count), right_len);
                move_children((right, 0), (right, count), right_len + 1);
                move_entries((self, index), (right, count - 1), 1);
                move_entries((left, kept + 1), (right, 0), count - 1);
                move_children((left, kept + 1), (right, 0), count);
                move_entries((left, kept), (self, index), 1);
                left.set_len(kept);
            } else {
                let kept = right_len - count;
                move_entries((self, index), (left, left_len), 1);
                move_entries((right, 0), (left, left_len + 1), count - 1);
                move_children((right, 0), (left, left_len + 1), count);
                move_entries((right, count - 1), (self, index), 1);
                move_entries((right, count), (right, 0), kept);
                move_children((right, count), (right, 0), kept + 1);
                left.set_len(left_len + count);
            }
            right.set_len(left_len + right_len - left.len());
        }
    }
}
