//! Taking entries out, and refilling the nodes that this leaves too short.
//!
//! The numbers are [`Tree`]'s invariants.

use core::mem;

use mem_alloc::api::Allocator;

use super::node::Node;
use super::shift::move_entries;
use super::{End, Gap, Slot, Tree};

/// Aborts if the allocator panics while freeing a node, as the tree is then half repaired.
pub(super) struct AbortOnUnwind;

impl Drop for AbortOnUnwind {
    fn drop(&mut self) {
        panic!("the allocator panicked while a tree was being rebalanced");
    }
}

impl<K, V, A: Allocator> Tree<K, V, A> {
    /// Takes an entry out, and returns the gap that it leaves too.
    ///
    /// # Safety
    /// The slot is valid in this tree.
    #[inline]
    pub(in crate::tree_map) unsafe fn remove(&mut self, slot: Slot<K, V>) -> ((K, V), Gap<K, V>) {
        // SAFETY: the slot is valid, and no leaf of a tree with entries is empty (2). The entry is
        // read once, and then overwritten.
        unsafe {
            let entry = slot.read();
            let in_branch = !slot.node.is_leaf();
            let mut gap = slot.gap_toward(End::Front);
            if in_branch {
                // The entry before it, which is the last of a leaf, takes its place.
                gap.index -= 1;
                move_entries((gap.node, gap.index), (slot.node, slot.index), 1);
            }
            gap.node.close_leaf(gap.index);
            self.len -= 1;
            if gap.node.len() < Node::<K, V>::MIN_LEN && Some(gap.node) != self.root {
                gap = self.rebalance(gap);
            }
            if in_branch {
                gap = gap.slot_toward(End::Back).unwrap_unchecked().gap_toward(End::Back);
            }
            (entry, gap)
        }
    }

    /// Refills the gap's leaf and then its ancestors, and returns where the gap went.
    ///
    /// # Safety
    /// The gap is valid in this tree. Its leaf is not the root, and is the only short node.
    #[cold]
    #[inline(never)]
    unsafe fn rebalance(&mut self, gap: Gap<K, V>) -> Gap<K, V> {
        let guard = AbortOnUnwind;
        // SAFETY: each refilled node is short, and its parent still has an entry (2).
        let gap = unsafe {
            let (leaf, index) = self.refill(gap.node, gap.index);
            let mut node = leaf;
            while let Some((parent, _)) = node.parent()
                && parent.len() < Node::<K, V>::MIN_LEN
                && Some(parent) != self.root
            {
                node = self.refill(parent, 0).0;
            }
            Gap { node: leaf, index }
        };
        self.lower_root();
        mem::forget(guard);
        gap
    }

    /// Makes `node` longer than `MIN_LEN` with a sibling's entries, which may cost the parent one.
    /// Returns where its gap or child at `index` went.
    ///
    /// # Safety
    /// The node is in this tree, has at most `MIN_LEN` entries, and has a sibling with no fewer
    /// than that.
    pub(super) unsafe fn refill(&mut self, node: Node<K, V>, index: usize) -> (Node<K, V>, usize) {
        // SAFETY: the siblings are live (1). If they do not fit in one node, the other has over
        // half the capacity, so two or more entries than this one.
        unsafe {
            let (parent, slot) = node.parent().unwrap_unchecked();
            let between = slot.saturating_sub(1);
            let (left, right) = (parent.child(between), parent.child(between + 1));
            let from_back = node.len() - index;
            let home = if left.len() + right.len() < Node::<K, V>::CAPACITY {
                parent.merge_children(between);
                right.free(&self.allocator);
                left
            } else {
                parent.level_children(between);
                node
            };
            (home, if slot == 0 { index } else { home.len() - from_back })
        }
    }

    /// Frees branches at the top that have only one child.
    pub(super) fn lower_root(&mut self) {
        // SAFETY: the root is live (1), and nothing names it once its child replaces it.
        unsafe {
            while let Some(root) = self.root.filter(|root| root.len() == 0 && !root.is_leaf()) {
                self.root.insert(root.child(0)).set_parent(None, 0);
                root.free(&self.allocator);
            }
        }
    }

    /// Moves `gap` toward the back while keys are `within`, until `select` accepts an entry, and
    /// takes that out.
    ///
    /// # Safety
    /// The gap is valid in this tree. It stays so, also if a closure panics.
    #[inline]
    pub(in crate::tree_map) unsafe fn take_next_if(
        &mut self,
        gap: &mut Gap<K, V>,
        within: impl Fn(&K) -> bool,
        mut select: impl FnMut(&K, &mut V) -> bool,
    ) -> Option<(K, V)> {
        // SAFETY: `gap` is found again after a change, and user code runs only between changes.
        unsafe {
            loop {
                let slot = gap.slot_toward(End::Back).filter(|slot| within(slot.shared().0))?;
                let (key, value) = slot.exclusive();
                if select(key, value) {
                    let entry;
                    (entry, *gap) = self.remove(slot);
                    return Some(entry);
                }
                *gap = slot.gap_toward(End::Back);
            }
        }
    }
}
