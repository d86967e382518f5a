//! Adding entries. Room is made first, so a refusal by the allocator loses nothing.
#![forbid(unsafe_code)]

use mem_alloc::api::Allocator;

use super::handle::{End, GapMut, NodeMut, Tree};
use crate::error::ReserveError;

/// Where an entry that a tree lacks belongs.
pub(crate) enum Vacancy<'a, K, V, A: Allocator> {
    Gap(GapMut<'a, K, V, A>),
    NoNode(&'a mut Tree<K, V, A>),
}

impl<'a, K, V, A: Allocator> Vacancy<'a, K, V, A> {
    /// The same place in the order, in a leaf that has room.
    #[inline(always)]
    pub(crate) fn make_room(self) -> Result<GapMut<'a, K, V, A>, ReserveError> {
        match self {
            Self::Gap(gap) if !gap.node().is_full() => Ok(gap),
            Self::Gap(gap) => {
                // The two parts fit in registers. A whole gap would go through memory, in the arm
                // above too.
                let index = gap.index();
                gap.into_node().split_around(index)
            }
            Self::NoNode(tree) => Ok(tree.plant()?.gap(0)),
        }
    }
}

impl<'a, K, V, A: Allocator> NodeMut<'a, K, V, A> {
    /// Splits this full node, and returns where its gap at `index` went.
    #[cold]
    #[inline(never)]
    fn split_around(self, index: usize) -> Result<GapMut<'a, K, V, A>, ReserveError> {
        let middle = self.split()?;
        let gaps_before = middle.shared().gap_beside(End::Front).child().len() + 1;
        Ok(match index.checked_sub(gaps_before) {
            Some(index) => middle.gap_beside(End::Back).child().gap(index),
            None => middle.gap_beside(End::Front).child().gap(index),
        })
    }
}

impl<K, V, A: Allocator> Tree<K, V, A> {
    /// Adds entries at the back without comparing them.
    pub(crate) fn push_all(
        &mut self,
        entries: impl Iterator<Item = (K, V)>,
    ) -> Result<(), ReserveError> {
        let mut back = match self.root_mut() {
            Ok(root) => Vacancy::Gap(root.leaf_gap_at(End::Back)),
            Err(tree) => Vacancy::NoNode(tree),
        };
        for (key, value) in entries {
            back = Vacancy::Gap(back.make_room()?.put(key, value).gap_beside(End::Back));
        }
        Ok(())
    }
}
