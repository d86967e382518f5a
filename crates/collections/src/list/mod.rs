//! [`List`], its cursors and its iterators.
//!
//! Invariant:
//! 1. Every node of `chain` is from `allocator`, or from one that is the same.

mod chain;
mod cursor;

use core::marker::PhantomData;
use core::mem;

use chain::{Chain, Link, Node, Walk};
pub use cursor::{Cursor, CursorMut};
use mem_alloc::api::{Allocator, Global, Layout};
use mem_alloc::internal::Address;

use crate::node::{self, list_shell};
use crate::{ReserveError, SameAllocator, SpliceError};

/// A doubly linked list. Choose it to insert, remove or splice in the middle while values keep
/// their addresses; otherwise an [`Array`](crate::Array) is faster. Every operation at an end or
/// at a cursor is O(1). Only clearing, searching and [`split_off`](Self::split_off) are O(n).
///
/// It is fastest with its nodes in a pool:
///
/// ```
/// use collections::List;
///
/// let nodes = mem_alloc::BlockPool::with_capacity(List::<u32>::NODE_LAYOUT, 100);
/// let mut turns = List::new_in(&nodes);
/// turns.extend([1, 2, 4]);
/// let mut cursor = turns.cursor_back_mut();
/// cursor.insert_before(3);
/// assert_eq!(cursor.remove_current(), Some(4));
/// assert!(turns.iter().eq(&[1, 2, 3]));
/// ```
///
/// # Differences from std's `LinkedList`
///
/// There is no `extract_if` (see [`retain`](Self::retain)), `push_front_mut` or `push_back_mut`.
/// Whatever the values borrow must outlive the list, even if they have no destructor.
pub struct List<T, A: Allocator = Global> {
    chain: Chain<T>,
    allocator: A,
    owns: PhantomData<T>,
}

list_shell!(List);

impl<T, A: Allocator> List<T, A> {
    /// The layout of every request that the list makes, for a pool of its nodes.
    pub const NODE_LAYOUT: Layout = Layout::new::<Node<T>>();

    /// An empty list on `allocator`. Does not allocate.
    #[inline]
    #[must_use]
    pub const fn new_in(allocator: A) -> Self {
        Self { chain: Chain::EMPTY, allocator, owns: PhantomData }
    }

    /// Where the nodes come from.
    #[inline]
    pub const fn allocator(&self) -> &A {
        &self.allocator
    }

    /// How many values there are.
    #[inline]
    pub const fn len(&self) -> usize {
        self.chain.len
    }

    /// The values, from the front.
    #[inline]
    pub fn iter(&self) -> Iter<'_, T> {
        Iter { walk: self.chain.walk(), borrow: PhantomData }
    }

    /// The values, mutably, from the front.
    #[inline]
    pub fn iter_mut(&mut self) -> IterMut<'_, T> {
        IterMut { walk: self.chain.walk(), borrow: PhantomData }
    }

    /// The last value.
    #[inline]
    pub fn back(&self) -> Option<&T> {
        self.iter().next_back()
    }

    /// The last value, mutably.
    #[inline]
    pub fn back_mut(&mut self) -> Option<&mut T> {
        self.iter_mut().next_back()
    }

    /// As [`push_front`](Self::push_front), but a refusal is an error that gives the value back.
    #[inline]
    pub fn try_push_front(&mut self, value: T) -> Result<(), ReserveError<T>> {
        // SAFETY: the head is the place after `None`.
        unsafe { self.try_insert(None, value, self.chain.head) }
    }

    /// As [`push_back`](Self::push_back), but a refusal is an error that gives the value back.
    #[inline]
    pub fn try_push_back(&mut self, value: T) -> Result<(), ReserveError<T>> {
        // SAFETY: `None` is the place after the tail.
        unsafe { self.try_insert(self.chain.tail, value, None) }
    }

    /// # Safety
    ///
    /// `second` is the place after `first` in this list.
    #[inline(always)]
    unsafe fn try_insert(
        &mut self,
        first: Link<T>,
        value: T,
        second: Link<T>,
    ) -> Result<(), ReserveError<T>> {
        match node::allocate(&self.allocator) {
            // SAFETY: the room is new (1), and the rest is the caller's promise.
            Ok(room) => unsafe { self.chain.insert(first, Chain::of(room, value), second) },
            Err(error) => return Err(error.with(value)),
        }
        Ok(())
    }

    /// Removes the first value.
    #[inline]
    pub fn pop_front(&mut self) -> Option<T> {
        let head = self.chain.head?;
        // SAFETY: the head is in the list, and follows `None`.
        Some(unsafe { self.remove(None, head, self.chain.after(Some(head))) })
    }

    /// Removes the last value.
    #[inline]
    pub fn pop_back(&mut self) -> Option<T> {
        let tail = self.chain.tail?;
        // SAFETY: the tail is in the list, and `None` follows it.
        Some(unsafe { self.remove(self.chain.before(Some(tail)), tail, None) })
    }

    /// # Safety
    ///
    /// `node` is in this list, between `first` and `second`.
    #[inline(always)]
    unsafe fn remove(&mut self, first: Link<T>, node: Address<Node<T>>, second: Link<T>) -> T {
        // SAFETY: the caller's promise, and the node is from our allocator (1).
        unsafe {
            self.chain.unlink(first, second);
            node::take(&self.allocator, node).value
        }
    }

    /// As [`retain`](Self::retain), and `keep` may change the values. O(n).
    pub fn retain_mut(&mut self, mut keep: impl FnMut(&mut T) -> bool) {
        let mut cursor = self.cursor_front_mut();
        while let Some(value) = cursor.current() {
            if keep(value) {
                cursor.move_next();
            } else {
                cursor.remove_current();
            }
        }
    }

    /// As [`append`](Self::append), but different allocators are an error.
    pub fn try_append(&mut self, other: &mut Self) -> Result<(), SpliceError>
    where
        A: SameAllocator,
    {
        self.cursor_back_mut().splice_after(other)
    }

    /// Moves the values from index `at` on to a new list. O(n): it walks there from the nearer end.
    ///
    /// # Panics
    ///
    /// If `at` is beyond the length, or a clone of the allocator is not the [same](SameAllocator)
    /// allocator.
    #[must_use]
    #[track_caller]
    pub fn split_off(&mut self, at: usize) -> Self
    where
        A: SameAllocator + Clone,
    {
        let len = self.len();
        assert!(at <= len, "cannot split at {at} a list of {len}");
        // The cursor ends on the value before `at`, or off the list if there is none.
        let mut cursor = self.cursor_front_mut();
        cursor.move_prev();
        if at <= len / 2 {
            (0..at).for_each(|_| cursor.move_next());
        } else {
            (at..=len).for_each(|_| cursor.move_prev());
        }
        cursor.split_after()
    }

    /// Takes all of `other`'s nodes, if they may become ours (1).
    fn adopt(&self, other: &mut Self) -> Result<Chain<T>, SpliceError>
    where
        A: SameAllocator,
    {
        SpliceError::check(&self.allocator, &other.allocator)?;
        Ok(mem::replace(&mut other.chain, Chain::EMPTY))
    }
}

impl<'a, T> DoubleEndedIterator for Iter<'a, T> {
    #[inline]
    fn next_back(&mut self) -> Option<&'a T> {
        // SAFETY: the list is borrowed for `'a`.
        self.walk.next_back().map(|value| unsafe { value.as_ref() })
    }
}

impl<'a, T> DoubleEndedIterator for IterMut<'a, T> {
    #[inline]
    fn next_back(&mut self) -> Option<&'a mut T> {
        // SAFETY: the list is borrowed for `'a`, and each value comes up once.
        self.walk.next_back().map(|mut value| unsafe { value.as_mut() })
    }
}

impl<T, A: Allocator> DoubleEndedIterator for IntoIter<T, A> {
    #[inline]
    fn next_back(&mut self) -> Option<T> {
        self.0.pop_back()
    }
}
