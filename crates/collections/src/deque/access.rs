//! Reading, searching and rearranging the elements.

use core::cmp::Ordering;
use core::ops::RangeBounds;

use mem_alloc::api::Allocator;

use super::{Deque, Iter, IterMut, Runs};
use crate::elements::checked_range;
use crate::growth::Growth;

impl<T, A: Allocator, G: Growth> Deque<T, A, G> {
    /// The element at `index`, counting from the front.
    #[inline]
    pub fn get(&self, index: usize) -> Option<&T> {
        self.ring.get(index)
    }

    /// The element at `index`, mutably.
    #[inline]
    pub fn get_mut(&mut self, index: usize) -> Option<&mut T> {
        self.ring.get_mut(index)
    }

    /// The first element.
    #[inline]
    pub fn front(&self) -> Option<&T> {
        self.get(0)
    }

    /// The first element, mutably.
    #[inline]
    pub fn front_mut(&mut self) -> Option<&mut T> {
        self.get_mut(0)
    }

    /// The last element.
    #[inline]
    pub fn back(&self) -> Option<&T> {
        self.get(self.len().wrapping_sub(1))
    }

    /// The last element, mutably.
    #[inline]
    pub fn back_mut(&mut self) -> Option<&mut T> {
        self.get_mut(self.len().wrapping_sub(1))
    }

    /// The elements in order. The second slice has those that wrap round the block's end.
    #[inline]
    pub fn as_slices(&self) -> (&[T], &[T]) {
        self.ring.slices(0..self.len()).into()
    }

    /// [`as_slices`](Self::as_slices), mutably.
    #[inline]
    pub fn as_mut_slices(&mut self) -> (&mut [T], &mut [T]) {
        self.ring.slices_mut(0..self.len()).into()
    }

    /// Puts the elements in one slice, as for sorting. O(n) unless they are in one already.
    pub fn make_contiguous(&mut self) -> &mut [T] {
        self.ring.make_contiguous()
    }

    /// The elements, from the front.
    #[inline]
    pub fn iter(&self) -> Iter<'_, T> {
        self.range(..)
    }

    /// The elements, mutably, from the front.
    #[inline]
    pub fn iter_mut(&mut self) -> IterMut<'_, T> {
        self.range_mut(..)
    }

    /// The elements in `range`.
    #[inline]
    #[track_caller]
    pub fn range<R: RangeBounds<usize>>(&self, range: R) -> Iter<'_, T> {
        Runs::new(self.ring.slices(checked_range(range, self.len())))
    }

    /// The elements in `range`, mutably.
    #[inline]
    #[track_caller]
    pub fn range_mut<R: RangeBounds<usize>>(&mut self, range: R) -> IterMut<'_, T> {
        Runs::new(self.ring.slices_mut(checked_range(range, self.len())))
    }

    /// Whether any element equals `value`. O(n).
    pub fn contains(&self, value: &T) -> bool
    where
        T: PartialEq,
    {
        let (front, back) = self.as_slices();
        front.contains(value) || back.contains(value)
    }

    /// The index of `value` in a sorted deque, or else where it belongs. O(log n).
    pub fn binary_search(&self, value: &T) -> Result<usize, usize>
    where
        T: Ord,
    {
        self.binary_search_by(|other| other.cmp(value))
    }

    /// [`binary_search`](Self::binary_search), where `compare` orders an element against the one
    /// that is wanted.
    pub fn binary_search_by<'a, F>(&'a self, mut compare: F) -> Result<usize, usize>
    where
        F: FnMut(&'a T) -> Ordering,
    {
        let (front, back) = self.as_slices();
        if back.first().is_none_or(|first| compare(first).is_gt()) {
            return front.binary_search_by(compare);
        }
        let offset = |index| front.len() + index;
        back.binary_search_by(compare).map(offset).map_err(offset)
    }

    /// [`binary_search`](Self::binary_search) in a deque that is sorted by `key_of`.
    pub fn binary_search_by_key<'a, K, F>(&'a self, key: &K, mut key_of: F) -> Result<usize, usize>
    where
        K: Ord,
        F: FnMut(&'a T) -> K,
    {
        self.binary_search_by(|value| key_of(value).cmp(key))
    }

    /// The number of elements that `accept` accepts, if those come first. O(log n).
    pub fn partition_point<P: FnMut(&T) -> bool>(&self, mut accept: P) -> usize {
        let (front, back) = self.as_slices();
        if back.first().is_some_and(&mut accept) {
            front.len() + back.partition_point(accept)
        } else {
            front.partition_point(accept)
        }
    }

    /// Exchanges two elements.
    #[inline]
    #[track_caller]
    pub fn swap(&mut self, one: usize, other: usize) {
        self.ring.swap(one, other);
    }

    /// Moves the first `count` elements to the back. O(min(`count`, n − `count`)). Panics if there
    /// are fewer.
    #[track_caller]
    pub fn rotate_left(&mut self, count: usize) {
        let rest = self.len_after(count);
        // Each push takes the room that its pop has left.
        if count <= rest {
            for _ in 0..count {
                let Some(value) = self.pop_front() else { break };
                self.push_back(value);
            }
        } else {
            for _ in 0..rest {
                let Some(value) = self.pop_back() else { break };
                self.push_front(value);
            }
        }
    }

    /// Moves the last `count` elements to the front. O(min(`count`, n − `count`)). Panics if there
    /// are fewer.
    #[track_caller]
    pub fn rotate_right(&mut self, count: usize) {
        self.rotate_left(self.len_after(count));
    }

    #[track_caller]
    fn len_after(&self, count: usize) -> usize {
        checked_range(count.., self.len()).len()
    }
}
