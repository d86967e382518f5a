//! Walking from entry to entry. Between two neighbouring entries, and at each end of the tree, lies
//! exactly one gap of a leaf. Nothing here compares keys.
//!
//! This is safe code, but the iterators that lend or move values rely on it: a [`Span`] gives no
//! entry twice.
#![forbid(unsafe_code)]

use super::{End, Gap, Node, Shared, Slot};

impl End {
    #[inline(always)]
    pub(crate) fn opposite(self) -> Self {
        if self == Self::Front { Self::Back } else { Self::Front }
    }
}

impl<B, K, V> Node<B, K, V> {
    /// This node's first or last gap.
    #[inline(always)]
    pub(crate) fn outer_gap(self, end: End) -> Gap<B, K, V> {
        let index = if end == End::Front { 0 } else { self.len() };
        self.gap(index)
    }

    /// The first or last gap of the leaves below this node.
    #[inline]
    pub(crate) fn leaf_gap_at(mut self, end: End) -> Gap<B, K, V> {
        loop {
            match self.outer_gap(end).descend() {
                Ok(child) => self = child,
                Err(gap) => return gap,
            }
        }
    }

    /// The first or last entry of the tree that has this root.
    #[inline]
    pub(crate) fn slot_at(self, end: End) -> Option<Slot<B, K, V>> {
        self.leaf_gap_at(end).slot_toward(end.opposite())
    }
}

impl<K, V> Node<Shared<'_>, K, V> {
    pub(crate) fn children(self) -> impl Iterator<Item = Self> {
        (0..=self.len()).map_while(move |index| self.gap(index).descend().ok())
    }

    /// Counts the entries of this node and all below it.
    pub(super) fn count(self) -> usize {
        self.len() + self.children().map(Self::count).sum::<usize>()
    }
}

impl<B, K, V> Slot<B, K, V> {
    /// The gap of a leaf that is next to this entry, on the side of `end`.
    #[inline]
    pub(crate) fn gap_toward(self, end: End) -> Gap<B, K, V> {
        match self.gap_beside(end).descend() {
            Ok(child) => child.leaf_gap_at(end.opposite()),
            Err(gap) => gap,
        }
    }
}

impl<B, K, V> Gap<B, K, V> {
    /// The child that hangs here. Panics in a leaf.
    #[inline]
    pub(crate) fn child(self) -> Node<B, K, V> {
        self.descend().ok().expect("a branch has a child in each gap")
    }

    /// The entry next to this gap of a leaf, on the side of `end`.
    #[inline]
    pub(crate) fn slot_toward(mut self, end: End) -> Option<Slot<B, K, V>> {
        loop {
            match self.slot_beside(end) {
                Ok(slot) => return Some(slot),
                Err(node) => self = node.ascend().ok()?,
            }
        }
    }
}

/// The entries between two gaps, which are of leaves of one tree. The first is not after the second.
pub(crate) struct Span<'a, K, V>(Option<[Gap<Shared<'a>, K, V>; 2]>);

impl<K, V> Clone for Span<'_, K, V> {
    fn clone(&self) -> Self {
        Self(self.0)
    }
}

impl<K, V> Default for Span<'_, K, V> {
    fn default() -> Self {
        Self(None)
    }
}

impl<'a, K, V> Span<'a, K, V> {
    /// All the entries of the tree that has this root.
    pub(super) fn below(root: Node<Shared<'a>, K, V>) -> Self {
        Self(Some([End::Front, End::Back].map(|end| root.leaf_gap_at(end))))
    }

    /// Empty unless the gaps make a span. An inconsistent `Ord` can put `front` after `back`.
    pub(crate) fn between(front: Gap<Shared<'a>, K, V>, back: Gap<Shared<'a>, K, V>) -> Self {
        let (mut first, mut last) = (front, back);
        // All leaves are equally deep, so the two paths meet at the root or before.
        while first.node != last.node {
            let (Ok(above_first), Ok(above_last)) = (first.node.ascend(), last.node.ascend())
            else {
                return Self(None);
            };
            (first, last) = (above_first, above_last);
        }
        Self((front.node.is_leaf() && first.index <= last.index).then_some([front, back]))
    }

    /// Takes the entry at one end out of the span.
    #[inline(always)]
    pub(crate) fn take(&mut self, end: End) -> Option<Slot<Shared<'a>, K, V>> {
        let [front, back] = self.0.as_mut().filter(|[front, back]| front != back)?;
        let gap = if end == End::Front { front } else { back };
        let slot = gap.slot_toward(end.opposite())?;
        *gap = slot.gap_toward(end.opposite());
        Some(slot)
    }
}
