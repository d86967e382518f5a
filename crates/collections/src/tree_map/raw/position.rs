//! Places in a tree, and walking between them. Nothing here compares keys.
//!
//! Invariants:
//! 1. A *valid* [`Slot`] has a live node and `index < len`.
//! 2. A *valid* [`Gap`] has a live leaf and `index <= len`. Between two neighbouring entries, and at
//!    each end of the tree, there is exactly one gap.
//! 3. A [`Span`]'s gaps are in one tree, and its front is not after its back.

use super::node::Node;

macro_rules! place {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        pub(in crate::tree_map) struct $name<K, V> {
            pub(super) node: Node<K, V>,
            pub(super) index: usize,
        }

        impl<K, V> Clone for $name<K, V> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<K, V> Copy for $name<K, V> {}
    };
}

place! {
    /// The place of an entry.
    Slot
}

place! {
    /// A place between entries.
    Gap
}

/// One end of a tree.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::tree_map) enum End {
    Front,
    Back,
}

impl<K, V> Slot<K, V> {
    /// # Safety
    /// The slot is valid, and nothing writes to the entry during `'a`.
    #[inline(always)]
    pub(in crate::tree_map) unsafe fn shared<'a>(self) -> (&'a K, &'a V) {
        // SAFETY: the entry is initialised (1).
        unsafe {
            let (key, value) = self.node.entry(self.index);
            (key.as_ref(), value.as_ref())
        }
    }

    /// # Safety
    /// The slot is valid, and nothing else uses the entry during `'a`.
    #[inline(always)]
    pub(in crate::tree_map) unsafe fn exclusive<'a>(self) -> (&'a K, &'a mut V) {
        // SAFETY: the entry is initialised (1).
        unsafe {
            let (key, mut value) = self.node.entry(self.index);
            (key.as_ref(), value.as_mut())
        }
    }

    /// # Safety
    /// The slot is valid, and its entry is neither used nor dropped in the tree afterwards.
    #[inline(always)]
    pub(in crate::tree_map) unsafe fn read(self) -> (K, V) {
        // SAFETY: the entry is initialised (1).
        unsafe {
            let (key, value) = self.node.entry(self.index);
            (key.read(), value.read())
        }
    }

    /// Exchanges the entry's key for another.
    ///
    /// # Safety
    /// The slot is valid, and nothing else uses the entry.
    pub(in crate::tree_map) unsafe fn replace_key(self, key: K) -> K {
        // SAFETY: the entry is initialised (1).
        unsafe { self.node.entry(self.index).0.replace(key) }
    }

    /// The gap next to this entry, on the side of `end`.
    ///
    /// # Safety
    /// The slot is valid.
    #[inline]
    pub(super) unsafe fn gap_toward(self, end: End) -> Gap<K, V> {
        let Self { node, index } = self;
        // SAFETY: `index + 1 <= len` (1), so both sides exist.
        unsafe {
            match (node.is_leaf(), end) {
                (true, End::Front) => Gap { node, index },
                (true, End::Back) => Gap { node, index: index + 1 },
                (false, End::Front) => Gap::at(End::Back, node.child(index)),
                (false, End::Back) => Gap::at(End::Front, node.child(index + 1)),
            }
        }
    }
}

impl<K, V> Gap<K, V> {
    /// The outermost gap below `node`.
    ///
    /// # Safety
    /// The node is live.
    #[inline]
    pub(super) unsafe fn at(end: End, mut node: Node<K, V>) -> Self {
        // SAFETY: a branch has children in `0..=len`.
        unsafe {
            loop {
                let index = if end == End::Front { 0 } else { node.len() };
                if node.is_leaf() {
                    return Self { node, index };
                }
                node = node.child(index);
            }
        }
    }

    /// The entry next to this gap, on the side of `end`.
    ///
    /// # Safety
    /// The gap is valid.
    #[inline]
    pub(super) unsafe fn slot_toward(self, end: End) -> Option<Slot<K, V>> {
        let Self { mut node, mut index } = self;
        // SAFETY: the leaf is live (2), and so are its ancestors.
        unsafe {
            while index == if end == End::Front { 0 } else { node.len() } {
                (node, index) = node.parent()?;
            }
        }
        Some(Slot { node, index: index - usize::from(end == End::Front) })
    }

    /// # Safety
    /// Both gaps are valid, and in one tree.
    unsafe fn is_after(self, other: Self) -> bool {
        let (mut ours, mut theirs) = ((self.node, self.index), (other.node, other.index));
        while ours.0 != theirs.0 {
            // SAFETY: all leaves are equally deep, so the two paths meet at the root or before.
            unsafe {
                ours = ours.0.parent().unwrap_unchecked();
                theirs = theirs.0.parent().unwrap_unchecked();
            }
        }
        ours.1 > theirs.1
    }
}

/// The entries between two gaps.
pub(in crate::tree_map) struct Span<K, V>(Option<[Gap<K, V>; 2]>);

impl<K, V> Clone for Span<K, V> {
    fn clone(&self) -> Self {
        Self(self.0)
    }
}

impl<K, V> Default for Span<K, V> {
    fn default() -> Self {
        Self(None)
    }
}

impl<K, V> Span<K, V> {
    /// Empty if `front` is after `back`, as an inconsistent `Ord` can make it.
    ///
    /// # Safety
    /// Both gaps are valid, and in one tree.
    pub(super) unsafe fn between(front: Gap<K, V>, back: Gap<K, V>) -> Self {
        // SAFETY: the same contract.
        Self(unsafe { !front.is_after(back) }.then_some([front, back]))
    }

    /// Takes the entry at one end out of the span, so that none is given twice.
    ///
    /// # Safety
    /// The tree's shape has not changed since the span was made.
    #[inline(always)]
    pub(in crate::tree_map) unsafe fn take(&mut self, end: End) -> Option<Slot<K, V>> {
        let [front, back] = self.0.as_mut()?;
        if front.node == back.node && front.index == back.index {
            return None;
        }
        let (gap, inward) = if end == End::Front { (front, End::Back) } else { (back, End::Front) };
        // SAFETY: the gaps differ, so an entry lies between them (2, 3).
        unsafe {
            let slot = gap.slot_toward(inward).unwrap_unchecked();
            *gap = slot.gap_toward(inward);
            Some(slot)
        }
    }
}
