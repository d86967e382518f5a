//! Finding keys. This is the only code that compares them, and it changes nothing, so a panic in
//! it does no harm. Whatever a comparison answers, the places that it returns are valid.

use core::borrow::Borrow;
use core::cmp::Ordering;
use core::hint::select_unpredictable;
use core::mem::needs_drop;
use core::ops::Bound;

use mem_alloc::api::Allocator;

use super::node::Node;
use super::{End, Gap, Slot, Span, Tree};

/// A tree whose entries take less than this is likely to be in the cache already.
const CACHED_BYTES: usize = 128 << 10;

/// Where a key is, or else where it belongs: `None` if the tree has no node yet.
pub(in crate::tree_map) type Search<K, V> = Result<Slot<K, V>, Option<Gap<K, V>>>;

impl<K, V> Node<K, V> {
    /// A guess that comparing costs less than a mispredicted branch. Only speed depends on it.
    const CHEAP_KEYS: bool = !needs_drop::<K>() && size_of::<K>() <= size_of::<u64>();

    /// The index of the key, or else of the gap or child where it belongs.
    ///
    /// # Safety
    /// The node is live and not empty.
    #[inline(always)]
    unsafe fn search<Q: Ord + ?Sized>(self, wanted: &Q) -> Result<usize, usize>
    where
        K: Borrow<Q>,
    {
        // SAFETY: the node is live.
        let len = unsafe { self.len() };
        // SAFETY: both searches ask only for indices below `len`, whatever they are told.
        let compare = |index| wanted.cmp(unsafe { self.key(index).as_ref() }.borrow());
        if Self::CHEAP_KEYS {
            without_branches(len, Self::CAPACITY.ilog2() + 1, compare)
        } else {
            with_fewest_comparisons(len, compare)
        }
    }
}

/// Binary search of `1..=2^steps` keys. It always takes all its steps, so that it unrolls and no
/// branch depends on the keys or on their number.
#[inline(always)]
fn without_branches(
    len: usize,
    steps: u32,
    compare: impl Fn(usize) -> Ordering,
) -> Result<usize, usize> {
    // `base + left <= len` and `left >= 1` throughout.
    let (mut base, mut left) = (0, len);
    let mut halve = || {
        let half = left / 2;
        left -= half;
        half
    };
    let step = |base, half| select_unpredictable(compare(base + half).is_lt(), base, base + half);
    // Two steps at once: the second is taken both ways, so that no load waits for the first.
    for _ in 0..steps / 2 {
        let (half, quarter) = (halve(), halve());
        let (low, high) = (step(base, quarter), step(base + half, quarter));
        base = select_unpredictable(compare(base + half).is_lt(), low, high);
    }
    if steps % 2 == 1 {
        base = step(base, halve());
    }
    let order = compare(base);
    if order.is_eq() { Ok(base) } else { Err(base + usize::from(order.is_gt())) }
}

/// Binary search that stops as soon as it can.
#[inline(always)]
fn with_fewest_comparisons(
    len: usize,
    compare: impl Fn(usize) -> Ordering,
) -> Result<usize, usize> {
    let (mut low, mut high) = (0, len);
    while low < high {
        let middle = (low + high) / 2;
        match compare(middle) {
            Ordering::Less => high = middle,
            Ordering::Equal => return Ok(middle),
            Ordering::Greater => low = middle + 1,
        }
    }
    Err(low)
}

impl<K, V, A: Allocator> Tree<K, V, A> {
    #[inline(always)]
    pub(in crate::tree_map) fn search<Q: Ord + ?Sized>(&self, wanted: &Q) -> Search<K, V>
    where
        K: Borrow<Q>,
    {
        let Some(mut node) = self.root.filter(|_| self.len > 0) else {
            return Err(self.gap_at(End::Front));
        };
        let prefetch = self.len > CACHED_BYTES / size_of::<(K, V)>().max(1);
        // SAFETY: the nodes are live and, as the tree has entries, none is empty (`Tree`, 1 and 2).
        unsafe {
            let mut height = node.height();
            loop {
                let index = match node.search(wanted) {
                    Ok(index) => return Ok(Slot { node, index }),
                    Err(index) => index,
                };
                if height == 0 {
                    return Err(Some(Gap { node, index }));
                }
                node = node.child(index);
                height -= 1;
                if prefetch {
                    node.prefetch_keys();
                    if height == 0 {
                        node.prefetch_values();
                    } else {
                        node.prefetch_links();
                    }
                }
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
    pub(super) fn gap_of<Q: Ord + ?Sized>(&self, bound: Bound<&Q>, end: End) -> Option<Gap<K, V>>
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
