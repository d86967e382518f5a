//! [`List`], its handles, its cursors and its iterators.
//!
//! Invariant:
//! 1. Every node of `chain` is from `nodes`, or was adopted by it. Its memory is from `allocator`,
//!    or from one that is the same.

// First, so that rustdoc lists the constructors first.
mod new;

mod chain;
mod cursor;
mod extract;
mod handles;
mod methods;
mod nodes;

use core::marker::PhantomData;
use core::mem;

use chain::{Chain, Link, Node, Walk};
pub use cursor::{Cursor, CursorMut};
pub use extract::ExtractIf;
pub use handles::HandleList;
use mem_alloc::api::{Allocator, Global, Layout};
use mem_alloc::internal::{Address, or_panic};
pub use nodes::{Handle, Handles, NoHandles, Nodes};

use crate::node::{clone_same, impl_list_traits};
use crate::{ReserveError, SameAllocator, SpliceError};

/// A doubly linked list. Choose it to insert, remove or splice in the middle while values keep
/// their addresses; otherwise an [`Array`](crate::Array) is faster. Every operation at an end or
/// at a cursor is O(1). Only clearing, searching, rotating by many steps and
/// [`split_off`](Self::split_off) are O(n).
///
/// To come back to a value in O(1), make it a [`HandleList`].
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
/// It serves as a circular list too. It rotates in O(1), and its cursors can wrap around:
///
/// ```
/// let mut players = collections::List::from(["ann", "bo", "cy"]);
/// players.rotate_left(1);
/// assert!(players.iter().eq(&["bo", "cy", "ann"]));
///
/// let mut turn = players.cursor_back_mut();
/// assert_eq!(turn.remove_current_wrapping(), Some("ann"));
/// turn.move_prev_wrapping();
/// assert_eq!(turn.current(), Some(&mut "cy"));
/// ```
///
/// # Differences from std's `LinkedList`
///
/// Whatever the values borrow must outlive the list, even if they have no destructor.
pub struct List<T, A: Allocator = Global, H: Nodes = NoHandles> {
    chain: Chain<T>,
    nodes: H,
    allocator: A,
    owns: PhantomData<T>,
}

impl_list_traits!(List, H: Nodes = NoHandles);

impl<T, A: Allocator, H: Nodes> List<T, A, H> {
    /// The layout of every request that the list makes, for a pool of its nodes.
    pub const NODE_LAYOUT: Layout = Layout::new::<H::Block<Node<T>>>();

    #[inline]
    fn empty_in(allocator: A) -> Self {
        Self { chain: Chain::EMPTY, nodes: H::default(), allocator, owns: PhantomData }
    }

    #[inline]
    fn free_spares(&mut self) {
        // SAFETY: these are our type of node and our allocator (1).
        unsafe { self.nodes.free_spares::<Node<T>>(&self.allocator) }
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
        unsafe { self.try_insert(None, value, self.chain.head) }.map(drop)
    }

    /// As [`push_back`](Self::push_back), but a refusal is an error that gives the value back.
    #[inline]
    pub fn try_push_back(&mut self, value: T) -> Result<(), ReserveError<T>> {
        // SAFETY: `None` is the place after the tail.
        unsafe { self.try_insert(self.chain.tail, value, None) }.map(drop)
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
    ) -> Result<Address<Node<T>>, ReserveError<T>> {
        // SAFETY: the room is unused and ours (1), and the rest is the caller's promise.
        unsafe {
            match self.nodes.allocate(&self.allocator) {
                Ok(room) => {
                    self.chain.insert(first, Chain::of(room, value), second);
                    Ok(room)
                }
                Err(error) => Err(error.with(value)),
            }
        }
    }

    /// Removes the first value.
    #[inline]
    pub fn pop_front(&mut self) -> Option<T> {
        let head = self.chain.head?;
        // SAFETY: the head is in the list, and follows `None`.
        Some(unsafe { self.take(None, head, self.chain.after(Some(head))) })
    }

    /// Removes the last value.
    #[inline]
    pub fn pop_back(&mut self) -> Option<T> {
        let tail = self.chain.tail?;
        // SAFETY: the tail is in the list, and `None` follows it.
        Some(unsafe { self.take(self.chain.before(Some(tail)), tail, None) })
    }

    /// # Safety
    ///
    /// `node` is in this list, between `first` and `second`.
    #[inline(always)]
    unsafe fn take(&mut self, first: Link<T>, node: Address<Node<T>>, second: Link<T>) -> T {
        // SAFETY: the caller's promise, and the node is from our allocator (1).
        unsafe {
            self.chain.unlink(first, second);
            self.nodes.take(&self.allocator, node).value
        }
    }

    /// As [`retain`](Self::retain), and `keep` may change the values. O(n).
    pub fn retain_mut(&mut self, mut keep: impl FnMut(&mut T) -> bool) {
        self.extract_if(|value| !keep(value)).for_each(drop);
    }

    /// Moves the first `count` values to the back. It walks to the new front from the nearer end,
    /// so one step is O(1). A `count` beyond the length goes round again.
    #[inline]
    pub fn rotate_left(&mut self, count: usize) {
        if let Some(count) = count.checked_rem(self.len()) {
            self.cursor_at_index(count).rotate_to_front();
        }
    }

    /// Moves the last `count` values to the front. It costs as much as
    /// [`rotate_left`](Self::rotate_left).
    #[inline]
    pub fn rotate_right(&mut self, count: usize) {
        self.rotate_left(self.len() - count.checked_rem(self.len()).unwrap_or(0));
    }

    /// A cursor on the value at `index`, or off the list if that is the length.
    #[inline]
    fn cursor_at_index(&mut self, index: usize) -> CursorMut<'_, T, A, H> {
        let (len, mut cursor) = (self.len(), self.cursor_front_mut());
        if index <= len / 2 {
            (0..index).for_each(|_| cursor.move_next());
        } else {
            (index..=len).for_each(|_| cursor.move_prev());
        }
        cursor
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
        // The value before `at`, or off the list if there is none.
        let mut cursor = self.cursor_at_index(at);
        cursor.move_prev();
        cursor.split_after()
    }

    /// Takes all of `other`'s nodes, if they may become ours (1).
    fn adopt(&mut self, other: &mut Self) -> Result<Chain<T>, SpliceError>
    where
        A: SameAllocator,
    {
        SpliceError::check(&self.allocator, &other.allocator)?;
        self.nodes.adopt(&mut other.nodes);
        Ok(mem::replace(&mut other.chain, Chain::EMPTY))
    }

    /// Moves the `len` values between two places to a new list.
    ///
    /// # Safety
    ///
    /// Both are `None` or in this list, and exactly `len` nodes follow `first` before `second`.
    #[track_caller]
    unsafe fn split(&mut self, first: Link<T>, len: usize, second: Link<T>) -> Self
    where
        A: SameAllocator + Clone,
    {
        // The nodes need the same allocator (1). Getting it may panic, so it comes first.
        let mut part = Self::empty_in(clone_same(&self.allocator));
        // SAFETY: the caller's promise. While values are left to move, one follows `first`.
        unsafe {
            if H::KEEPS_NODES {
                // With these spares, no push below can fail.
                or_panic(part.nodes.add_spares::<Node<T>>(&part.allocator, len));
                for _ in 0..len {
                    let node = self.chain.after(first).unwrap_unchecked();
                    part.push_back(self.take(first, node, self.chain.after(Some(node))));
                }
            } else {
                part.chain = self.chain.cut(first, len, second);
            }
        }
        part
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

impl<T, A: Allocator, H: Nodes> DoubleEndedIterator for IntoIter<T, A, H> {
    #[inline]
    fn next_back(&mut self) -> Option<T> {
        self.0.pop_back()
    }
}
