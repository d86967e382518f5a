//! Doubly linked nodes, without their allocator. Every operation is O(1).
//!
//! Invariants:
//! 1. `head`, `tail` and the nodes' links describe one row of `len` written nodes, with `None` at
//!    both ends. The chain owns them.
//! 2. Nodes are reached only through raw pointers, so lending a value never covers its links.

use core::marker::PhantomData;
use core::ptr::NonNull;

use mem_alloc::internal::Address;

pub(super) type Link<T> = Option<Address<Node<T>>>;

pub(super) struct Node<T> {
    next: Link<T>,
    previous: Link<T>,
    pub(super) value: T,
}

/// # Safety
///
/// `node` is in a chain.
#[inline(always)]
pub(super) unsafe fn value_of<T>(node: Address<Node<T>>) -> NonNull<T> {
    // SAFETY: the caller's promise; a field of a live node is not null.
    unsafe { NonNull::new_unchecked(&raw mut (*node.as_ptr()).value) }
}

pub(super) struct Chain<T> {
    pub(super) head: Link<T>,
    pub(super) tail: Link<T>,
    pub(super) len: usize,
}

// Here `None` is the place between the tail and the head, so the ends need no cases of their own.
impl<T> Chain<T> {
    pub(super) const EMPTY: Self = Self { head: None, tail: None, len: 0 };

    /// A chain of one value.
    ///
    /// # Safety
    ///
    /// `room` is unused room for a node.
    #[inline(always)]
    pub(super) unsafe fn of(room: Address<Node<T>>, value: T) -> Self {
        // SAFETY: the caller's promise.
        unsafe { room.write(Node { next: None, previous: None, value }) };
        Self { head: Some(room), tail: Some(room), len: 1 }
    }

    /// # Safety
    ///
    /// `at` is `None` or is in this chain.
    #[inline(always)]
    pub(super) unsafe fn after(&self, at: Link<T>) -> Link<T> {
        // SAFETY: the caller's promise and invariant 1.
        at.map_or(self.head, |node| unsafe { (*node.as_ptr()).next })
    }

    /// # Safety
    ///
    /// As for [`after`](Self::after).
    #[inline(always)]
    pub(super) unsafe fn before(&self, at: Link<T>) -> Link<T> {
        // SAFETY: the caller's promise and invariant 1.
        at.map_or(self.tail, |node| unsafe { (*node.as_ptr()).previous })
    }

    /// Makes two places neighbours.
    ///
    /// # Safety
    ///
    /// Each is `None` or a node that this chain owns, and the caller restores invariant 1.
    #[inline(always)]
    unsafe fn join(&mut self, first: Link<T>, second: Link<T>) {
        // SAFETY: the caller's promise.
        unsafe {
            match first {
                Some(node) => (*node.as_ptr()).next = second,
                None => self.head = second,
            }
            match second {
                Some(node) => (*node.as_ptr()).previous = first,
                None => self.tail = first,
            }
        }
    }

    /// Puts `other` between two neighbours.
    ///
    /// # Safety
    ///
    /// `second` is the place after `first` in this chain.
    #[inline(always)]
    pub(super) unsafe fn insert(&mut self, first: Link<T>, other: Self, second: Link<T>) {
        if other.len != 0 {
            // SAFETY: we take over `other`'s nodes, and the two joins make one row again.
            unsafe {
                self.join(first, other.head);
                self.join(other.tail, second);
            }
            self.len += other.len;
        }
    }

    /// Hands the node between two places to the caller.
    ///
    /// # Safety
    ///
    /// Both are `None` or in this chain, and exactly one node follows `first` before `second`.
    #[inline(always)]
    pub(super) unsafe fn unlink(&mut self, first: Link<T>, second: Link<T>) {
        self.len -= 1;
        // SAFETY: the caller's promise; the two close the row.
        unsafe { self.join(first, second) };
    }

    /// Takes out the `len` nodes between two places.
    ///
    /// # Safety
    ///
    /// Both are `None` or in this chain, and exactly `len` nodes follow `first` before `second`.
    pub(super) unsafe fn cut(&mut self, first: Link<T>, len: usize, second: Link<T>) -> Self {
        let mut part = Self { len, ..Self::EMPTY };
        if len != 0 {
            // SAFETY: the caller's promise. Each chain ends up as one row.
            unsafe {
                let (head, tail) = (self.after(first), self.before(second));
                self.join(first, second);
                part.join(None, head);
                part.join(tail, None);
            }
            self.len -= len;
        }
        part
    }

    /// Makes a node the head, and keeps the order round the circle.
    ///
    /// # Safety
    ///
    /// `node` is in this chain.
    #[inline]
    pub(super) unsafe fn rotate_to(&mut self, node: Address<Node<T>>) {
        // SAFETY: the caller's promise. The row is closed to a circle, and opened before the node.
        unsafe {
            if let previous @ Some(_) = self.before(Some(node)) {
                self.join(self.tail, self.head);
                self.join(previous, None);
                self.join(None, Some(node));
            }
        }
    }

    pub(super) fn walk(&self) -> Walk<'_, T> {
        Walk { front: self.head, back: self.tail, left: self.len, chain: PhantomData }
    }
}

/// The values of a chain that is borrowed, from either end.
pub(super) struct Walk<'a, T> {
    front: Link<T>,
    back: Link<T>,
    pub(super) left: usize,
    chain: PhantomData<&'a ()>,
}

impl<T> Walk<'_, T> {
    pub(super) const EMPTY: Self = Self { front: None, back: None, left: 0, chain: PhantomData };

    #[inline(always)]
    pub(super) fn next(&mut self) -> Option<NonNull<T>> {
        self.left = self.left.checked_sub(1)?;
        let node = self.front?;
        // SAFETY: the chain is borrowed, so the node is still in it (1).
        unsafe {
            self.front = (*node.as_ptr()).next;
            Some(value_of(node))
        }
    }

    #[inline(always)]
    pub(super) fn next_back(&mut self) -> Option<NonNull<T>> {
        self.left = self.left.checked_sub(1)?;
        let node = self.back?;
        // SAFETY: the chain is borrowed, so the node is still in it (1).
        unsafe {
            self.back = (*node.as_ptr()).previous;
            Some(value_of(node))
        }
    }
}

impl<T> Clone for Walk<'_, T> {
    fn clone(&self) -> Self {
        Self { ..*self }
    }
}
