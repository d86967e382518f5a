//! Finding keys. This is the only code that compares them, and it changes nothing, so a panic in
//! it does no harm. Whatever a comparison answers, the places that it returns are valid.

use core::borrow::Borrow;
use core::cmp::Ordering;
use core::hint::select_unpredictable;
use core::mem::needs_drop;
use core::ops::Bound;
use core::ptr::NonNull;

use mem_alloc::api::Allocator;

use super::node::Node;
use super::rank::{rank, scan};
use super::{End, Gap, Slot, Span, Tree};

/// A level whose entries take less than this is likely to be in the cache already.
const CACHED_BYTES: usize = 128 << 10;

/// Where a key is, or else where it belongs: `None` if the tree has no node yet.
pub(in crate::tree_map) type Search<K, V> = Result<Slot<K, V>, Option<Gap<K, V>>>;

impl<K, V> Node<K, V> {
    /// A guess that comparing costs less than a mispredicted branch. Only speed depends on it.
    /// A wide key with a niche is likely to be a slice.
    const CHEAP_KEYS: bool = !needs_drop::<K>()
        && (size_of::<K>() <= 8 || size_of::<K>() <= 16 && size_of::<Option<K>>() > size_of::<K>());

    /// Goes down to the gap before the first key that is not less, and tests only that key for
    /// equality.
    ///
    /// # Safety
    /// This is the root of a tree that has entries.
    #[inline(always)]
    unsafe fn search_without_branches(
        self,
        cold_levels: u8,
        compare: impl Fn(NonNull<K>) -> Ordering,
    ) -> Search<K, V> {
        // SAFETY: the nodes are live and none is empty (`Tree`, 1 and 2). `rank` asks only for
        // indices below the length, which in a branch are places (`node`, 4).
        unsafe {
            let mut node = self;
            // If no key comes after the gap, any will do: it is less.
            let mut next = Slot { node, index: 0 };
            let mut pass = |node: Self, index| {
                let is_entry = index < node.len();
                next.node = select_unpredictable(is_entry, node, next.node);
                next.index = select_unpredictable(is_entry, index, next.index);
            };
            for height in (0..self.height()).rev() {
                let is_below = |index| compare(node.entry_in(index).0).is_lt();
                let index = rank(node.len(), Self::CAPACITY, is_below);
                pass(node, index);
                node = node.child(index);
                if height < cold_levels {
                    node.prefetch_for_search(height);
                }
            }
            let is_below = |index| compare(node.entry(index).0).is_lt();
            let index = rank(node.len(), Self::CAPACITY, is_below);
            pass(node, index);
            let is_found = compare(next.node.entry(next.index).0).is_eq();
            if is_found { Ok(next) } else { Err(Some(Gap { node, index })) }
        }
    }

    /// Stops at the first key that is equal.
    ///
    /// # Safety
    /// The node is live.
    #[inline(always)]
    unsafe fn search_in_strides(
        self,
        cold_levels: u8,
        compare: impl Fn(NonNull<K>) -> Ordering,
    ) -> Search<K, V> {
        let stride = const { Self::CAPACITY.isqrt() };
        // SAFETY: the nodes are live (`node`, 3). `scan` asks only for indices below the length,
        // which in a branch are places (`node`, 4).
        unsafe {
            let mut node = self;
            for height in (0..self.height()).rev() {
                match scan(node.len(), stride, |index| compare(node.entry_in(index).0)) {
                    Ok(index) => return Ok(Slot { node, index }),
                    Err(index) => node = node.child(index),
                }
                if height < cold_levels {
                    node.prefetch_for_search(height);
                }
            }
            match scan(node.len(), stride, |index| compare(node.entry(index).0)) {
                Ok(index) => Ok(Slot { node, index }),
                Err(index) => Err(Some(Gap { node, index })),
            }
        }
    }
}

impl<K, V, A: Allocator> Tree<K, V, A> {
    /// How many levels, from the leaves up, are too large for the cache and so worth prefetching.
    #[inline(always)]
    fn cold_levels(&self) -> u8 {
        let cached = (CACHED_BYTES / size_of::<(K, V)>().max(1)).max(1);
        if self.len <= cached {
            return 0;
        }
        ((self.len / cached).ilog2() / Node::<K, V>::CAPACITY.ilog2() + 1) as u8
    }

    #[inline(always)]
    pub(in crate::tree_map) fn search<Q: Ord + ?Sized>(&self, wanted: &Q) -> Search<K, V>
    where
        K: Borrow<Q>,
    {
        let Some(root) = self.root.filter(|_| self.len > 0) else {
            return Err(self.gap_at(End::Front));
        };
        let cold_levels = self.cold_levels();
        // SAFETY: the tree has entries, and both searches compare only their keys.
        unsafe {
            let compare = |key: NonNull<K>| key.as_ref().borrow().cmp(wanted);
            if Node::<K, V>::CHEAP_KEYS {
                root.search_without_branches(cold_levels, compare)
            } else {
                root.search_in_strides(cold_levels, compare)
            }
        }
    }

    /// Like [`search`](Self::search) for a key greater than the one at `last`, and quick if no key
    /// lies between the two.
    ///
    /// # Safety
    /// `last` is valid in this tree.
    #[inline]
    pub(in crate::tree_map) unsafe fn search_after(
        &self,
        last: Option<Slot<K, V>>,
        wanted: &K,
    ) -> Search<K, V>
    where
        K: Ord,
    {
        // SAFETY: `last` is valid, and so are its neighbours.
        unsafe {
            if let Some(gap) = last.map(|slot| slot.gap_toward(End::Back))
                && gap.slot_toward(End::Back).is_none_or(|next| wanted.cmp(next.shared().0).is_lt())
            {
                return Err(Some(gap));
            }
        }
        self.search(wanted)
    }

    /// The gap where a range that has this bound at `end` stops.
    pub(in crate::tree_map) fn gap_of<Q: Ord + ?Sized>(
        &self,
        bound: Bound<&Q>,
        end: End,
    ) -> Option<Gap<K, V>>
    where
        K: Borrow<Q>,
    {
        let (key, side) = match (bound, end) {
            (Bound::Unbounded, _) => return self.gap_at(end),
            (Bound::Included(key), _) => (key, end),
            (Bound::Excluded(key), End::Front) => (key, End::Back),
            (Bound::Excluded(key), End::Back) => (key, End::Front),
        };
        match self.search(key) {
            // SAFETY: the slot was just found.
            Ok(slot) => Some(unsafe { slot.gap_toward(side) }),
            Err(gap) => gap,
        }
    }

    #[track_caller]
    pub(in crate::tree_map) fn range<Q>(&self, start: Bound<&Q>, end: Bound<&Q>) -> Span<K, V>
    where
        K: Borrow<Q>,
        Q: Ord + ?Sized,
    {
        use Bound::{Excluded, Included};

        if self.len == 0 {
            return Span::default();
        }
        if let (Included(low) | Excluded(low), Included(high) | Excluded(high)) = (start, end) {
            let order = low.cmp(high);
            assert!(order.is_le(), "the range's start is greater than its end");
            let both_excluded = matches!((start, end), (Excluded(_), Excluded(_)));
            assert!(order.is_lt() || !both_excluded, "the range's ends are equal and excluded");
        }
        match (self.gap_of(start, End::Front), self.gap_of(end, End::Back)) {
            // SAFETY: both were just found in this tree.
            (Some(front), Some(back)) => unsafe { Span::between(front, back) },
            _ => Span::default(),
        }
    }
}
