//! [`SinglyList`] and its iterators.
//!
//! Invariants:
//! 1. `head` starts a row of `len` written nodes from `allocator`, or from one that is the same.
//!    The list owns them. If there are any, `tail` is the last, and its `next` is `None`.
//! 2. Nodes are reached only through raw pointers, so lending a value never covers its link.

// First, so that rustdoc lists the constructors first.
mod new;

mod methods;

use core::marker::PhantomData;
use core::mem;
use core::ptr::NonNull;

use mem_alloc::api::{Allocator, Global, Layout};
use mem_alloc::internal::Address;

use crate::node::{self, impl_list_traits};
use crate::{ReserveError, SameAllocator, SpliceError};

type Link<T> = Option<Address<Node<T>>>;

struct Node<T> {
    next: Link<T>,
    value: T,
}

/// A singly linked list with a tail: one pointer a node. Choose it for a stack or a queue that
/// must never copy its values to grow. Pushing at either end, popping at the front and appending
/// are O(1). Only clearing, searching and reversing are O(n).
///
/// ```
/// let mut jobs = collections::SinglyList::new();
/// jobs.push_back("load");
/// jobs.push_back("play");
/// jobs.push_front("urgent");
/// assert_eq!(jobs.pop_front(), Some("urgent"));
/// assert!(jobs.iter().eq(&["load", "play"]));
/// ```
///
/// # Differences from std's `LinkedList`
///
/// There is no `pop_back`, `split_off`, `extract_if` or iteration from the back. Whatever the values
/// borrow must outlive the list, even if they have no destructor.
pub struct SinglyList<T, A: Allocator = Global> {
    head: Link<T>,
    tail: Link<T>,
    len: usize,
    allocator: A,
    owns: PhantomData<T>,
}

impl_list_traits!(SinglyList);

impl<T, A: Allocator> SinglyList<T, A> {
    /// The layout of every request that the list makes, for a pool of its nodes.
    pub const NODE_LAYOUT: Layout = Layout::new::<Node<T>>();

    fn empty_in(allocator: A) -> Self {
        Self::new_in(allocator)
    }

    /// Where the nodes come from.
    #[inline]
    pub const fn allocator(&self) -> &A {
        &self.allocator
    }

    /// How many values there are.
    #[inline]
    pub const fn len(&self) -> usize {
        self.len
    }

    /// The values, from the front.
    #[inline]
    pub fn iter(&self) -> Iter<'_, T> {
        Iter { walk: self.walk(), borrow: PhantomData }
    }

    /// The values, mutably, from the front.
    #[inline]
    pub fn iter_mut(&mut self) -> IterMut<'_, T> {
        IterMut { walk: self.walk(), borrow: PhantomData }
    }

    #[inline(always)]
    fn walk(&self) -> Walk<'_, T> {
        Walk { front: self.head, left: self.len, list: PhantomData }
    }

    /// The last value.
    #[inline]
    pub fn back(&self) -> Option<&T> {
        // SAFETY: the tail is ours (1), and the result borrows the list.
        self.tail.map(|tail| unsafe { &(*tail.as_ptr()).value })
    }

    /// The last value, mutably.
    #[inline]
    pub fn back_mut(&mut self) -> Option<&mut T> {
        // SAFETY: the tail is ours (1), and the result borrows the list.
        self.tail.map(|tail| unsafe { &mut (*tail.as_ptr()).value })
    }

    #[inline(always)]
    fn new_node(&self, value: T, next: Link<T>) -> Result<Link<T>, ReserveError<T>> {
        match node::allocate(&self.allocator) {
            Ok(room) => {
                // SAFETY: the room is new.
                unsafe { room.write(Node { next, value }) };
                Ok(Some(room))
            }
            Err(error) => Err(error.with(value)),
        }
    }

    /// Sets the link that follows `at`, or the head.
    ///
    /// # Safety
    ///
    /// `at` is `None` or ours, and the caller restores invariant 1.
    #[inline(always)]
    unsafe fn set_after(&mut self, at: Link<T>, next: Link<T>) {
        match at {
            // SAFETY: the caller's promise.
            Some(node) => unsafe { (*node.as_ptr()).next = next },
            None => self.head = next,
        }
    }

    /// As [`push_front`](Self::push_front), but a refusal is an error that gives the value back.
    #[inline]
    pub fn try_push_front(&mut self, value: T) -> Result<(), ReserveError<T>> {
        self.head = self.new_node(value, self.head)?;
        self.tail = self.tail.or(self.head);
        self.len += 1;
        Ok(())
    }

    /// As [`push_back`](Self::push_back), but a refusal is an error that gives the value back.
    #[inline]
    pub fn try_push_back(&mut self, value: T) -> Result<(), ReserveError<T>> {
        let node = self.new_node(value, None)?;
        // SAFETY: the tail is ours, and the new node becomes the tail (1).
        unsafe { self.set_after(self.tail, node) };
        self.tail = node;
        self.len += 1;
        Ok(())
    }

    /// Removes the first value.
    #[inline]
    pub fn pop_front(&mut self) -> Option<T> {
        // SAFETY: the head follows `None`.
        self.head.map(|head| unsafe { self.remove(None, head) })
    }

    /// # Safety
    ///
    /// `node` is ours and follows `previous`.
    #[inline(always)]
    unsafe fn remove(&mut self, previous: Link<T>, node: Address<Node<T>>) -> T {
        // SAFETY: the caller's promise. The row is whole again before the allocator is called.
        unsafe {
            let next = (*node.as_ptr()).next;
            self.set_after(previous, next);
            if next.is_none() {
                self.tail = previous;
            }
            self.len -= 1;
            node::take(&self.allocator, node).value
        }
    }

    /// As [`retain`](Self::retain), and `keep` may change the values. O(n).
    pub fn retain_mut(&mut self, mut keep: impl FnMut(&mut T) -> bool) {
        let (mut previous, mut at) = (None, self.head);
        while let Some(node) = at {
            // SAFETY: the node is ours (1) and follows `previous`.
            unsafe {
                at = (*node.as_ptr()).next;
                if keep(&mut (*node.as_ptr()).value) {
                    previous = Some(node);
                } else {
                    self.remove(previous, node);
                }
            }
        }
    }

    /// Reverses the order, without moving a value. O(n).
    pub fn reverse(&mut self) {
        self.tail = self.head;
        let mut rest = self.head.take();
        while let Some(node) = rest {
            // SAFETY: the node is ours (1). No user code runs until the row is whole again.
            rest = unsafe { mem::replace(&mut (*node.as_ptr()).next, self.head) };
            self.head = Some(node);
        }
    }

    /// As [`append`](Self::append), but different allocators are an error.
    pub fn try_append(&mut self, other: &mut Self) -> Result<(), SpliceError>
    where
        A: SameAllocator,
    {
        SpliceError::check(&self.allocator, &other.allocator)?;
        // SAFETY: the tail is ours, and we take over `other`'s nodes (1).
        unsafe { self.set_after(self.tail, other.head.take()) };
        self.tail = other.tail.take().or(self.tail);
        self.len += mem::take(&mut other.len);
        Ok(())
    }
}

/// The values of a list that is borrowed.
struct Walk<'a, T> {
    front: Link<T>,
    left: usize,
    list: PhantomData<&'a ()>,
}

impl<T> Walk<'_, T> {
    const EMPTY: Self = Self { front: None, left: 0, list: PhantomData };

    #[inline(always)]
    fn next(&mut self) -> Option<NonNull<T>> {
        let node = self.front?.as_ptr();
        self.left -= 1;
        // SAFETY: the list is borrowed, so the node is still in it (1). A field is not null.
        unsafe {
            self.front = (*node).next;
            Some(NonNull::new_unchecked(&raw mut (*node).value))
        }
    }
}

impl<T> Clone for Walk<'_, T> {
    fn clone(&self) -> Self {
        Self { ..*self }
    }
}
