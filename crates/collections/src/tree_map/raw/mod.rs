//! A B-tree with wide nodes. Each entry is stored once, in a leaf or in a branch: a B+ tree would
//! need copies of keys, which an arbitrary `K` cannot give.

mod cut;
mod insert;
mod node;
mod order;
mod position;
mod rank;
mod remove;
mod search;
mod shift;

use alloc::boxed::Box;
use core::marker::PhantomData;
use core::mem;

use mem_alloc::api::{Allocator, Layout};

use node::Node;
pub(super) use position::{End, Gap, Slot, Span};

/// Owns the nodes and their entries.
///
/// Invariants:
/// 1. `root` and the nodes below it are live, came from `allocator` or from one that is the same,
///    and belong to this tree alone.
/// 2. Every node but the root has at least `MIN_LEN` entries. The root is empty only if it is a leaf.
/// 3. `len` counts the entries, except after [`disown_entries`](Self::disown_entries).
///
/// The order of the keys is not among them: soundness never depends on it.
pub(super) struct Tree<K, V, A: Allocator> {
    root: Option<Node<K, V>>,
    len: usize,
    allocator: A,
    owns: PhantomData<Box<(K, V)>>,
}

impl<K, V, A: Allocator> Tree<K, V, A> {
    pub(super) const NODE_LAYOUT: Layout = Node::<K, V>::layout(1);

    pub(super) const fn new(allocator: A) -> Self {
        Self { root: None, len: 0, allocator, owns: PhantomData }
    }

    pub(super) const fn len(&self) -> usize {
        self.len
    }

    pub(super) const fn allocator(&self) -> &A {
        &self.allocator
    }

    #[inline]
    fn gap_at(&self, end: End) -> Option<Gap<K, V>> {
        // SAFETY: the root is live (1).
        self.root.map(|root| unsafe { Gap::at(end, root) })
    }

    /// The first or last entry.
    #[inline]
    pub(super) fn slot_at(&self, end: End) -> Option<Slot<K, V>> {
        let inward = if end == End::Front { End::Back } else { End::Front };
        // SAFETY: the gap was just found.
        unsafe { self.gap_at(end)?.slot_toward(inward) }
    }

    /// All the entries.
    pub(super) fn span(&self) -> Span<K, V> {
        match (self.gap_at(End::Front), self.gap_at(End::Back)) {
            // SAFETY: both were just found in this tree.
            (Some(front), Some(back)) => unsafe { Span::between(front, back) },
            _ => Span::default(),
        }
    }

    /// Hands the entries to the caller. Dropping the tree then only frees its nodes.
    ///
    /// # Safety
    /// The tree is not used again, except to drop it.
    pub(super) unsafe fn disown_entries(&mut self) -> Span<K, V> {
        self.len = 0;
        self.span()
    }

    /// Drops every entry and frees every node, even if one drop panics.
    pub(super) fn clear(&mut self) {
        struct Nodes<'a, K, V, A: Allocator>(Node<K, V>, &'a A);

        impl<K, V, A: Allocator> Drop for Nodes<'_, K, V, A> {
            fn drop(&mut self) {
                // SAFETY: they were the tree's (1), and it has forgotten them.
                unsafe { self.0.free_subtree(self.1) }
            }
        }

        let mut entries = if mem::take(&mut self.len) > 0 { self.span() } else { Span::default() };
        let _nodes = self.root.take().map(|root| Nodes(root, &self.allocator));
        // SAFETY: the entries were the tree's (3), and their nodes are freed only after this.
        unsafe { entries.drop_entries() }
    }

    /// Panics unless the invariants hold.
    pub(super) fn assert_invariants(&self) {
        let mut pending = alloc::vec::Vec::from_iter(self.root);
        let mut entries = 0;
        // SAFETY: the nodes are live (1), and a length is checked before it is used.
        unsafe {
            assert!(self.root.is_none_or(|root| root.parent().is_none()), "the root has a parent");
            while let Some(node) = pending.pop() {
                let is_root = Some(node) == self.root;
                let least = if is_root { (!node.is_leaf()).into() } else { Node::<K, V>::MIN_LEN };
                assert!((least..=Node::<K, V>::CAPACITY).contains(&node.len()), "a bad length");
                entries += node.len();
                let mut places = [false; order::LONGEST];
                for index in 0..Node::<K, V>::CAPACITY {
                    let place = node.place(index);
                    assert!(place < Node::<K, V>::CAPACITY, "a place is outside its node");
                    assert!(!mem::replace(&mut places[place], true), "a place is listed twice");
                    assert!(node.is_leaf() || place == index, "a branch's order is not straight");
                }
                for slot in (0..=node.len()).filter(|_| !node.is_leaf()) {
                    let child = node.child(slot);
                    assert!(child.parent() == Some((node, slot)), "a child names a wrong parent");
                    assert_eq!(child.height() + 1, node.height(), "a child is on a wrong level");
                    pending.push(child);
                }
            }
        }
        assert_eq!(entries, self.len, "the length is not the number of entries");
    }
}

impl<K, V, A: Allocator> Drop for Tree<K, V, A> {
    fn drop(&mut self) {
        self.clear();
    }
}

impl<K, V> Span<K, V> {
    /// Drops the entries in place, even if one drop panics.
    ///
    /// # Safety
    /// As for [`take`](Self::take), and the caller owns the entries.
    pub(super) unsafe fn drop_entries(&mut self) {
        struct Rest<'a, K, V>(&'a mut Span<K, V>);

        impl<K, V> Drop for Rest<'_, K, V> {
            fn drop(&mut self) {
                // SAFETY: the same contract, for the entries that were not yet taken.
                unsafe { self.0.drop_entries() }
            }
        }

        if mem::needs_drop::<(K, V)>() {
            let rest = Rest(self);
            // SAFETY: the caller owns the entries, and `take` gives each once.
            unsafe {
                while let Some(slot) = rest.0.take(End::Front) {
                    drop(slot.read());
                }
            }
            mem::forget(rest);
        }
    }
}
