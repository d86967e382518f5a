//! Finding keys. This is the only code that compares them, and it changes nothing, so a panic in
//! it does no harm.
#![forbid(unsafe_code)]

use core::borrow::Borrow;
use core::mem::needs_drop;
use core::ops::Bound;

use mem_alloc::api::Allocator;

use super::handle::{End, Gap, GapMut, Node, Shape, Shared, Slot, SlotMut, Span, Tree};
use super::insert::Vacancy;

/// A level whose entries take less than this is likely to be in the cache already.
const CACHED_BYTES: usize = 128 << 10;

/// Where a key is in a tree that may be changed, or else where it belongs.
type Place<'a, K, V, A> = Result<SlotMut<'a, K, V, A>, Vacancy<'a, K, V, A>>;

impl<B, K, V> Node<B, K, V> {
    /// A guess that comparing costs less than a mispredicted branch. Only speed depends on it.
    /// A wide key with a niche is likely to be a slice.
    const CHEAP_KEYS: bool = !needs_drop::<K>()
        && (size_of::<K>() <= 8 || size_of::<K>() <= 16 && size_of::<Option<K>>() > size_of::<K>());

    /// How many levels, from the leaves up, are too large for the cache and so worth prefetching.
    #[inline(always)]
    fn cold_levels(entries: usize) -> u8 {
        let cached = (CACHED_BYTES / size_of::<(K, V)>().max(1)).max(1);
        if entries <= cached {
            return 0;
        }
        ((entries / cached).ilog2() / Shape::<K, V>::CAPACITY.ilog2() + 1) as u8
    }

    /// Where a key is below this root of a tree of so many `entries`, or else the leaf's gap where
    /// it belongs.
    ///
    /// With cheap keys it goes down to the gap before the first key that is not less, and tests only
    /// that key for equality. With others it stops at the first key that is equal.
    #[inline(always)]
    fn search<Q>(mut self, entries: usize, wanted: &Q) -> Result<Slot<B, K, V>, Gap<B, K, V>>
    where
        K: Borrow<Q>,
        Q: Ord + ?Sized,
    {
        let compare = |key: &K| key.borrow().cmp(wanted);
        let cold_levels = Self::cold_levels(entries);
        let search_node = |node: Self| match Self::CHEAP_KEYS {
            true => Err(node.rank(|key| compare(key).is_lt())),
            false => node.scan(compare),
        };
        while let Some(child_height) = self.height().checked_sub(1) {
            match search_node(self) {
                Ok(slot) => return Ok(slot),
                Err(gap) => self = gap.child(),
            }
            if child_height < cold_levels {
                self.prefetch_for_search(child_height);
            }
        }
        let is_wanted = |slot: Slot<Shared<'_>, K, V>| compare(slot.pair().0).is_eq();
        match search_node(self) {
            Err(gap)
                if Self::CHEAP_KEYS
                    && gap.shared().slot_toward(End::Back).is_some_and(is_wanted) =>
            {
                Ok(gap.slot_toward(End::Back).expect("the entry was just seen"))
            }
            found => found,
        }
    }

    /// The leaf's gap where a range that has this bound at `end` stops.
    fn gap_of<Q>(self, entries: usize, bound: Bound<&Q>, end: End) -> Gap<B, K, V>
    where
        K: Borrow<Q>,
        Q: Ord + ?Sized,
    {
        let (key, side) = match bound {
            Bound::Unbounded => return self.leaf_gap_at(end),
            Bound::Included(key) => (key, end),
            Bound::Excluded(key) => (key, end.opposite()),
        };
        self.search(entries, key).map_or_else(|gap| gap, |slot| slot.gap_toward(side))
    }
}

impl<K, V, A: Allocator> Tree<K, V, A> {
    #[inline(always)]
    pub(crate) fn find<Q: Ord + ?Sized>(&self, wanted: &Q) -> Option<Slot<Shared<'_>, K, V>>
    where
        K: Borrow<Q>,
    {
        self.root()?.search(self.len(), wanted).ok()
    }

    #[inline(always)]
    pub(crate) fn place_of<Q: Ord + ?Sized>(&mut self, wanted: &Q) -> Place<'_, K, V, A>
    where
        K: Borrow<Q>,
    {
        let entries = self.len();
        self.root_mut().map_err(Vacancy::NoNode)?.search(entries, wanted).map_err(Vacancy::Gap)
    }

    /// The leaf's gap where a range with this bound starts. `None` if the tree has no node.
    pub(crate) fn start_of<Q: Ord + ?Sized>(
        &mut self,
        start: Bound<&Q>,
    ) -> Option<GapMut<'_, K, V, A>>
    where
        K: Borrow<Q>,
    {
        let entries = self.len();
        Some(self.root_mut().ok()?.gap_of(entries, start, End::Front))
    }

    #[track_caller]
    pub(crate) fn range<Q>(&self, start: Bound<&Q>, end: Bound<&Q>) -> Span<'_, K, V>
    where
        K: Borrow<Q>,
        Q: Ord + ?Sized,
    {
        use Bound::{Excluded, Included};

        let Some(root) = self.root().filter(|_| self.len() > 0) else { return Span::default() };
        if let (Included(low) | Excluded(low), Included(high) | Excluded(high)) = (start, end) {
            let order = low.cmp(high);
            assert!(order.is_le(), "the range's start is greater than its end");
            let both_excluded = matches!((start, end), (Excluded(_), Excluded(_)));
            assert!(order.is_lt() || !both_excluded, "the range's ends are equal and excluded");
        }
        let front = root.gap_of(self.len(), start, End::Front);
        Span::between(front, root.gap_of(self.len(), end, End::Back))
    }
}

impl<'a, K: Ord, V, A: Allocator> SlotMut<'a, K, V, A> {
    /// Like [`Tree::place_of`] for a key greater than this entry's, and quick if no key lies between
    /// the two.
    #[inline]
    pub(crate) fn place_of_later(self, wanted: &K) -> Place<'a, K, V, A> {
        let gap = self.gap_toward(End::Back);
        let next = gap.shared().slot_toward(End::Back);
        if next.is_none_or(|next| wanted.cmp(next.pair().0).is_lt()) {
            return Err(Vacancy::Gap(gap));
        }
        gap.into_tree().place_of(wanted)
    }
}
