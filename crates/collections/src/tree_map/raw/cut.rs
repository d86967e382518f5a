//! Cutting a tree in two along the path from a gap to the root.
//!
//! The numbers are [`Tree`]'s invariants.

use core::borrow::Borrow;
use core::mem;
use core::ops::Bound;

use mem_alloc::api::Allocator;

use super::insert::Spare;
use super::node::Node;
use super::remove::AbortOnUnwind;
use super::shift::{move_children, move_entries};
use super::{End, Tree};
use crate::SameAllocator;
use crate::error::ReserveError;
use crate::node::clone_same;

/// Moves all that is after `index` in `node`, and after the path in its ancestors, into new nodes.
/// Returns the new node of this level, whose first child is the caller's to set, and the new root.
/// Each call allocates on the way up and cuts on the way back, so a failure comes before any change.
///
/// # Safety
/// The caller has exclusive access to the node's tree, and `index <= len`.
unsafe fn cut<K, V>(
    node: Node<K, V>,
    index: usize,
    allocator: &impl Allocator,
) -> Result<[Node<K, V>; 2], ReserveError> {
    // SAFETY: the node and its ancestors are live (1). Every entry and child is moved once.
    unsafe {
        let right = Spare::new(node.height(), allocator)?;
        let above = node.parent().map(|(parent, slot)| cut(parent, slot, allocator)).transpose()?;
        let right = right.take();
        let moved = node.len() - index;
        move_entries((node, index), (right, 0), moved);
        move_children((node, index + 1), (right, 1), moved);
        node.set_len(index);
        right.set_len(moved);
        let Some([parent, root]) = above else { return Ok([right, right]) };
        parent.adopt(0, right);
        Ok([right, root])
    }
}

impl<K, V, A: Allocator> Tree<K, V, A> {
    /// Moves the entries from `key` on into a new tree.
    #[track_caller]
    pub(in crate::tree_map) fn split_off<Q>(&mut self, key: &Q) -> Result<Self, ReserveError>
    where
        K: Borrow<Q>,
        Q: Ord + ?Sized,
        A: SameAllocator + Clone,
    {
        let mut back = Self::new(clone_same(&self.allocator));
        let gap = self.gap_of(Bound::Included(key), End::Front);
        // SAFETY: the gap was just found. `back` has the same allocator, so it may own nodes (1).
        // The cut leaves short nodes only along the two new borders.
        unsafe {
            let Some(gap) = gap.filter(|gap| gap.slot_toward(End::Back).is_some()) else {
                return Ok(back);
            };
            let [_, root] = cut(gap.node, gap.index, &self.allocator)?;
            let guard = AbortOnUnwind;
            back.root = Some(root);
            back.len = root.count();
            self.len -= back.len;
            self.mend_border(End::Back);
            back.mend_border(End::Front);
            mem::forget(guard);
        }
        Ok(back)
    }

    /// Refills the outermost node of each level, from the top down.
    ///
    /// # Safety
    /// The tree is whole, except that those nodes may be short or empty.
    unsafe fn mend_border(&mut self, end: End) {
        self.lower_root();
        let Some(mut node) = self.root else { return };
        // SAFETY: `node` is a root with an entry or has one to spare, so its outermost child has a
        // sibling, which is off the border and so long enough (2).
        unsafe {
            while !node.is_leaf() {
                node = node.child(if end == End::Front { 0 } else { node.len() });
                if node.len() <= Node::<K, V>::MIN_LEN {
                    node = self.refill(node, 0).0;
                }
            }
        }
        self.lower_root();
    }
}
