//! Cutting a tree in two along the path from a gap to the root.
#![forbid(unsafe_code)]

use core::borrow::Borrow;
use core::mem;
use core::ops::Bound;

use mem_alloc::api::Allocator;

use super::handle::{End, Shape, Tree};
use super::remove::AbortOnUnwind;
use crate::SameAllocator;
use crate::error::ReserveError;
use crate::node::clone_same;

impl<K, V, A: Allocator> Tree<K, V, A> {
    /// Moves the entries from `key` on into a new tree.
    #[track_caller]
    pub(crate) fn split_off<Q>(&mut self, key: &Q) -> Result<Self, ReserveError>
    where
        K: Borrow<Q>,
        Q: Ord + ?Sized,
        A: SameAllocator + Clone,
    {
        let start = self.start_of(Bound::Included(key));
        let Some(gap) = start.filter(|gap| gap.shared().slot_toward(End::Back).is_some()) else {
            return Ok(Self::new(clone_same(self.allocator())));
        };
        let mut back = gap.cut()?;
        let guard = AbortOnUnwind;
        self.mend_border(End::Back);
        back.mend_border(End::Front);
        mem::forget(guard);
        Ok(back)
    }

    /// Refills the outermost node of each level, which may be short or empty, from the top down.
    ///
    /// Each parent is a root with an entry or has one to spare. So its outermost child has a
    /// sibling, which is off the border and therefore long enough.
    fn mend_border(&mut self, end: End) {
        let Ok(root) = self.root_mut() else { return };
        let mut node = root.collapse();
        while let Ok(child) = node.outer_gap(end).descend() {
            let is_short = child.len() <= Shape::<K, V>::MIN_LEN;
            node = if is_short { child.gap(0).refill().into_node() } else { child };
        }
        if let Ok(root) = self.root_mut() {
            root.collapse();
        }
    }
}
