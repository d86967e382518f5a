//! The check that the model tests make after every step.
#![forbid(unsafe_code)]

use alloc::vec::Vec;

use mem_alloc::api::Allocator;

use super::handle::{Shape, Tree};

impl<K, V, A: Allocator> Tree<K, V, A> {
    /// Panics unless the handles' invariants hold, and the tree is balanced.
    pub(crate) fn assert_invariants(&self) {
        assert!(self.root().is_none_or(|root| root.is_root()), "the root has a parent");
        let (mut pending, mut entries) = (Vec::from_iter(self.root()), 0);
        while let Some(node) = pending.pop() {
            let least =
                if node.is_root() { (!node.is_leaf()).into() } else { Shape::<K, V>::MIN_LEN };
            assert!((least..=Shape::<K, V>::CAPACITY).contains(&node.len()), "a bad length");
            assert!(node.is_order_sound(), "a bad order of places");
            entries += node.len();
            for (index, child) in node.children().enumerate() {
                assert!(child.ascend() == Ok(node.gap(index)), "a child names a wrong parent");
                assert_eq!(child.height() + 1, node.height(), "a child is on a wrong level");
                pending.push(child);
            }
        }
        assert_eq!(entries, self.len(), "the length is not the number of entries");
    }
}
