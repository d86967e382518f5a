//! Adding entries. Every node that a change needs is allocated before the change begins.
//!
//! The numbers are [`Tree`]'s invariants.

use core::mem;

use mem_alloc::api::Allocator;

use super::node::Node;
use super::{End, Gap, Slot, Tree};
use crate::error::ReserveError;

/// A new node that is in no tree yet, and is freed unless it is taken.
pub(super) struct Spare<'a, K, V, A: Allocator>(Node<K, V>, &'a A);

impl<'a, K, V, A: Allocator> Spare<'a, K, V, A> {
    pub(super) fn new(height: u8, allocator: &'a A) -> Result<Self, ReserveError> {
        Ok(Self(Node::allocate(height, allocator)?, allocator))
    }

    pub(super) fn take(self) -> Node<K, V> {
        mem::ManuallyDrop::new(self).0
    }
}

impl<K, V, A: Allocator> Drop for Spare<'_, K, V, A> {
    fn drop(&mut self) {
        // SAFETY: the node came from this allocator, and was never given out.
        unsafe { self.0.free(self.1) }
    }
}

/// Splits `node`, after its full ancestors, and returns its new right half. Each call allocates on
/// the way up and changes the tree on the way back, so a failure comes before any change.
///
/// # Safety
/// The node is full, and in the tree that has this root and allocator.
unsafe fn split<K, V>(
    node: Node<K, V>,
    root: &mut Option<Node<K, V>>,
    allocator: &impl Allocator,
) -> Result<Node<K, V>, ReserveError> {
    // SAFETY: the node and its ancestors are live (1). After the match it has a parent with room.
    unsafe {
        let right = Spare::new(node.height(), allocator)?;
        match node.parent() {
            None => root.insert(Node::allocate(node.height() + 1, allocator)?).adopt(0, node),
            Some((parent, _)) if parent.len() == Node::<K, V>::CAPACITY => {
                split(parent, root, allocator)?;
            }
            Some(_) => {}
        }
        let (parent, slot) = node.parent().unwrap_unchecked();
        let right = right.take();
        parent.split_child(slot, right);
        Ok(right)
    }
}

impl<K, V, A: Allocator> Tree<K, V, A> {
    /// Returns the same place in the order, in a leaf that has room.
    ///
    /// # Safety
    /// `gap` is valid in this tree, or is `None` and the tree has no node.
    #[inline(always)]
    pub(in crate::tree_map) unsafe fn make_room(
        &mut self,
        gap: Option<Gap<K, V>>,
    ) -> Result<Gap<K, V>, ReserveError> {
        // SAFETY: the caller's promise.
        unsafe {
            match gap {
                Some(gap) if gap.node.len() < Node::<K, V>::CAPACITY => Ok(gap),
                _ => self.add_leaf(gap),
            }
        }
    }

    /// # Safety
    /// As for [`make_room`](Self::make_room), and the gap's leaf is full.
    #[cold]
    #[inline(never)]
    unsafe fn add_leaf(&mut self, gap: Option<Gap<K, V>>) -> Result<Gap<K, V>, ReserveError> {
        let Some(Gap { node, index }) = gap else {
            let node = *self.root.insert(Node::allocate(0, &self.allocator)?);
            return Ok(Gap { node, index: 0 });
        };
        // SAFETY: the caller's promise.
        unsafe {
            let right = split(node, &mut self.root, &self.allocator)?;
            Ok(match index.checked_sub(node.len() + 1) {
                Some(index) => Gap { node: right, index },
                None => Gap { node, index },
            })
        }
    }

    /// # Safety
    /// `gap` came from [`make_room`](Self::make_room), and the tree has not changed since.
    #[inline(always)]
    pub(in crate::tree_map) unsafe fn put(
        &mut self,
        gap: Gap<K, V>,
        key: K,
        value: V,
    ) -> Slot<K, V> {
        let Gap { node, index } = gap;
        // SAFETY: the leaf has room, and the opened index is filled at once.
        unsafe {
            let place = node.entry_in(node.open_leaf(index));
            place.0.write(key);
            place.1.write(value);
        }
        self.len += 1;
        Slot { node, index }
    }

    /// Adds entries at the back without comparing them.
    pub(in crate::tree_map) fn push_all(
        &mut self,
        entries: impl Iterator<Item = (K, V)>,
    ) -> Result<(), ReserveError> {
        let mut back = self.gap_at(End::Back);
        for (key, value) in entries {
            // SAFETY: `back` is found again after each change.
            unsafe {
                let gap = self.make_room(back)?;
                back = Some(self.put(gap, key, value).gap_toward(End::Back));
            }
        }
        Ok(())
    }
}
