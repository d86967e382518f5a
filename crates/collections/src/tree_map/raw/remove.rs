//! Taking entries out, and refilling the nodes that this leaves too short.
#![forbid(unsafe_code)]

use core::mem;

use mem_alloc::api::Allocator;

use super::handle::{End, GapMut, NodeMut, Shape, SlotMut};

/// Aborts if the allocator panics while freeing a node, as the tree is then half repaired.
pub(super) struct AbortOnUnwind;

impl Drop for AbortOnUnwind {
    fn drop(&mut self) {
        panic!("the allocator panicked while a tree was being rebalanced");
    }
}

impl<'a, K, V, A: Allocator> SlotMut<'a, K, V, A> {
    /// Takes this entry out, and returns the leaf's gap that it leaves too.
    #[inline]
    pub(crate) fn remove(self) -> ((K, V), GapMut<'a, K, V, A>) {
        let is_in_leaf = self.node().is_leaf();
        // In a branch, the entry before this one takes its place. That is the last of a leaf.
        let in_leaf = if is_in_leaf {
            self
        } else {
            let before = self.gap_toward(End::Front).slot_beside(End::Front);
            before.ok().expect("a leaf under a branch is not empty")
        };
        let (entry, gap) = in_leaf.take();
        let gap = gap.rebalance();
        if is_in_leaf {
            return (entry, gap);
        }
        let mut slot = gap.slot_toward(End::Back).expect("an entry follows the one before it");
        (slot.replace(entry), slot.gap_toward(End::Back))
    }
}

impl<'a, K, V, A: Allocator> NodeMut<'a, K, V, A> {
    /// Refills this short node and then its ancestors, and returns where its gap at `index` went.
    #[cold]
    #[inline(never)]
    fn refill_upward(self, index: usize) -> GapMut<'a, K, V, A> {
        let guard = AbortOnUnwind;
        let gap = self.gap(index).refill();
        let index = gap.index();
        let node = match gap.into_node().ascend() {
            Ok(above) if above.node().len() == 0 => above.into_node().collapse(),
            Ok(above) => above.rebalance().child(),
            Err(root) => root,
        };
        mem::forget(guard);
        node.gap(index)
    }
}

impl<K, V, A: Allocator> GapMut<'_, K, V, A> {
    /// Restores the balance if this gap's node has become too short, and returns where the gap went.
    #[inline(always)]
    fn rebalance(self) -> Self {
        if self.node().len() >= Shape::<K, V>::MIN_LEN || self.node().is_root() {
            return self;
        }
        let index = self.index();
        self.into_node().refill_upward(index)
    }

    /// Makes this gap's node longer than `MIN_LEN` with a sibling's entries, which may cost the parent
    /// one, and returns where the gap went. The sibling must have at least `MIN_LEN`.
    pub(super) fn refill(self) -> Self {
        let (from_front, from_back) = (self.index(), self.node().len() - self.index());
        let above = self.into_node().ascend().ok().expect("the root is never refilled");
        let sibling = if above.index() == 0 { End::Back } else { End::Front };
        let mut between = above.slot_beside(sibling).ok().expect("the node has a sibling");
        let len_toward = |end| between.shared().gap_beside(end).child().len();
        let home = if len_toward(End::Front) + len_toward(End::Back) < Shape::<K, V>::CAPACITY {
            between.merge_children()
        } else {
            between.level_children();
            between.gap_beside(sibling.opposite()).child()
        };
        let index = if sibling == End::Back { from_front } else { home.len() - from_back };
        home.gap(index)
    }

    /// Goes toward the back while keys are `within`, until `select` accepts an entry, and removes that.
    #[inline]
    pub(crate) fn remove_next_if(
        mut self,
        within: impl Fn(&K) -> bool,
        mut select: impl FnMut(&K, &mut V) -> bool,
    ) -> Option<((K, V), Self)> {
        loop {
            let mut slot = self.slot_toward(End::Back)?;
            let (key, value) = slot.pair_mut();
            if !within(key) {
                return None;
            } else if select(key, value) {
                return Some(slot.remove());
            }
            self = slot.gap_toward(End::Back);
        }
    }
}
