//! Positions in a list. The parent module's invariant holds, and:
//!
//! 2. `at` is a node of the borrowed list and `index` its position, or `at` is `None` and `index`
//!    is the list's length.

use core::fmt;

use mem_alloc::api::{Allocator, Global};
use mem_alloc::internal::or_panic;

use super::chain::{Link, value_of};
use super::{Handle, Handles, List, NoHandles, Nodes};
use crate::{ReserveError, SameAllocator, SpliceError};

/// A position in a [`List`]: on a value, or off the list, between its back and its front.
pub struct Cursor<'a, T, A: Allocator = Global, H: Nodes = NoHandles> {
    list: &'a List<T, A, H>,
    at: Link<T>,
    index: usize,
}

/// A [`Cursor`] that can change the list. Each call is O(1), but for a split of a
/// [`HandleList`](super::HandleList).
pub struct CursorMut<'a, T, A: Allocator = Global, H: Nodes = NoHandles> {
    list: &'a mut List<T, A, H>,
    at: Link<T>,
    index: usize,
}

impl<T, A: Allocator, H: Nodes> List<T, A, H> {
    /// A cursor on the first value, or off the list if it is empty.
    #[inline]
    pub fn cursor_front(&self) -> Cursor<'_, T, A, H> {
        Cursor { at: self.chain.head, index: 0, list: self }
    }

    /// A cursor on the last value, or off the list if it is empty.
    #[inline]
    pub fn cursor_back(&self) -> Cursor<'_, T, A, H> {
        Cursor { at: self.chain.tail, index: self.len().saturating_sub(1), list: self }
    }

    /// As [`cursor_front`](Self::cursor_front), for changing the list.
    #[inline]
    pub fn cursor_front_mut(&mut self) -> CursorMut<'_, T, A, H> {
        CursorMut { at: self.chain.head, index: 0, list: self }
    }

    /// As [`cursor_back`](Self::cursor_back), for changing the list.
    #[inline]
    pub fn cursor_back_mut(&mut self) -> CursorMut<'_, T, A, H> {
        CursorMut { at: self.chain.tail, index: self.len().saturating_sub(1), list: self }
    }
}

impl<'a, T, A: Allocator, H: Nodes> Cursor<'a, T, A, H> {
    /// How many values come before this one. `None` off the list.
    #[inline]
    pub fn index(&self) -> Option<usize> {
        self.at.map(|_| self.index)
    }

    /// Moves toward the back. From the last value that is off the list, and from there
    /// it is the first.
    #[inline]
    pub fn move_next(&mut self) {
        self.index = if self.at.is_some() { self.index + 1 } else { 0 };
        self.at = self.next_place();
    }

    /// Moves toward the front. From the first value that is off the list, and from there
    /// it is the last.
    #[inline]
    pub fn move_prev(&mut self) {
        self.index = self.index.checked_sub(1).unwrap_or(self.list.len());
        self.at = self.previous_place();
    }

    /// Moves toward the back, and from the last value to the first.
    #[inline]
    pub fn move_next_wrapping(&mut self) {
        self.move_next();
        if self.at.is_none() {
            self.move_next();
        }
    }

    /// Moves toward the front, and from the first value to the last.
    #[inline]
    pub fn move_prev_wrapping(&mut self) {
        self.move_prev();
        if self.at.is_none() {
            self.move_prev();
        }
    }

    /// The value here.
    #[inline]
    pub fn current(&self) -> Option<&'a T> {
        // SAFETY: the node is in the list (2), and the result borrows that as we do.
        self.at.map(|node| unsafe { value_of(node).as_ref() })
    }

    /// The value that [`move_next`](Self::move_next) would reach.
    #[inline]
    pub fn peek_next(&self) -> Option<&'a T> {
        // SAFETY: as in `current`.
        self.next_place().map(|node| unsafe { value_of(node).as_ref() })
    }

    /// The value that [`move_prev`](Self::move_prev) would reach.
    #[inline]
    pub fn peek_prev(&self) -> Option<&'a T> {
        // SAFETY: as in `current`.
        self.previous_place().map(|node| unsafe { value_of(node).as_ref() })
    }

    #[inline(always)]
    fn next_place(&self) -> Link<T> {
        // SAFETY: invariant 2.
        unsafe { self.list.chain.after(self.at) }
    }

    #[inline(always)]
    fn previous_place(&self) -> Link<T> {
        // SAFETY: invariant 2.
        unsafe { self.list.chain.before(self.at) }
    }
}

impl<T, A: Allocator> Cursor<'_, T, A, Handles> {
    /// The handle of the value here.
    #[inline]
    pub fn handle(&self) -> Option<Handle> {
        // SAFETY: the node is in the list (2).
        self.at.map(|node| unsafe { self.list.nodes.handle(node) })
    }
}

impl<T, A: Allocator, H: Nodes> fmt::Debug for Cursor<'_, T, A, H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cursor").field("index", &self.index()).finish()
    }
}

impl<T, A: Allocator, H: Nodes> Clone for Cursor<'_, T, A, H> {
    fn clone(&self) -> Self {
        Self { ..*self }
    }
}

impl<T, A: Allocator, H: Nodes> CursorMut<'_, T, A, H> {
    /// How many values come before this one. `None` off the list.
    #[inline]
    pub fn index(&self) -> Option<usize> {
        self.shared().index()
    }

    /// Moves toward the back. From the last value that is off the list, and from there
    /// it is the first.
    #[inline]
    pub fn move_next(&mut self) {
        self.move_as(|cursor| cursor.move_next());
    }

    /// Moves toward the front. From the first value that is off the list, and from there
    /// it is the last.
    #[inline]
    pub fn move_prev(&mut self) {
        self.move_as(|cursor| cursor.move_prev());
    }

    /// Moves toward the back, and from the last value to the first.
    #[inline]
    pub fn move_next_wrapping(&mut self) {
        self.move_as(|cursor| cursor.move_next_wrapping());
    }

    /// Moves toward the front, and from the first value to the last.
    #[inline]
    pub fn move_prev_wrapping(&mut self) {
        self.move_as(|cursor| cursor.move_prev_wrapping());
    }

    /// The value here.
    #[inline]
    pub fn current(&mut self) -> Option<&mut T> {
        // SAFETY: the node is in the list (2), and the result borrows that as we do.
        self.at.map(|node| unsafe { value_of(node).as_mut() })
    }

    /// The value that [`move_next`](Self::move_next) would reach.
    #[inline]
    pub fn peek_next(&mut self) -> Option<&mut T> {
        // SAFETY: as in `current`.
        self.next_place().map(|node| unsafe { value_of(node).as_mut() })
    }

    /// The value that [`move_prev`](Self::move_prev) would reach.
    #[inline]
    pub fn peek_prev(&mut self) -> Option<&mut T> {
        // SAFETY: as in `current`.
        self.previous_place().map(|node| unsafe { value_of(node).as_mut() })
    }

    #[inline(always)]
    fn next_place(&self) -> Link<T> {
        self.shared().next_place()
    }

    #[inline(always)]
    fn previous_place(&self) -> Link<T> {
        self.shared().previous_place()
    }

    /// A cursor at the same place that only reads.
    #[inline(always)]
    fn shared(&self) -> Cursor<'_, T, A, H> {
        Cursor { list: self.list, at: self.at, index: self.index }
    }

    /// Goes where `step` takes a [`Cursor`] from here. `step` must keep it on this list (2).
    #[inline(always)]
    fn move_as(&mut self, step: impl FnOnce(&mut Cursor<'_, T, A, H>)) {
        let mut cursor = self.shared();
        step(&mut cursor);
        (self.at, self.index) = (cursor.at, cursor.index);
    }

    /// Adds a value before this one, or off the list, at the back. Panics if the allocator refuses.
    #[inline]
    #[track_caller]
    pub fn insert_before(&mut self, value: T) {
        or_panic(self.try_insert_before(value));
    }

    /// As [`insert_before`](Self::insert_before), but a refusal gives the value back.
    #[inline]
    pub fn try_insert_before(&mut self, value: T) -> Result<(), ReserveError<T>> {
        // SAFETY: the two places are neighbours (2).
        unsafe { self.list.try_insert(self.previous_place(), value, self.at) }?;
        self.index += 1;
        Ok(())
    }

    /// Adds a value after this one, or off the list, at the front. Panics if the allocator refuses.
    #[inline]
    #[track_caller]
    pub fn insert_after(&mut self, value: T) {
        or_panic(self.try_insert_after(value));
    }

    /// As [`insert_after`](Self::insert_after), but a refusal gives the value back.
    #[inline]
    pub fn try_insert_after(&mut self, value: T) -> Result<(), ReserveError<T>> {
        // SAFETY: the two places are neighbours (2).
        unsafe { self.list.try_insert(self.at, value, self.next_place()) }?;
        self.index += usize::from(self.at.is_none());
        Ok(())
    }

    /// Removes the value here, and moves to the next.
    #[inline]
    pub fn remove_current(&mut self) -> Option<T> {
        let node = self.at?;
        let previous = self.previous_place();
        self.at = self.next_place();
        // SAFETY: the node is in the list (2), between those two places.
        Some(unsafe { self.list.take(previous, node, self.at) })
    }

    /// As [`remove_current`](Self::remove_current), but from the last value it moves to the first.
    #[inline]
    pub fn remove_current_wrapping(&mut self) -> Option<T> {
        let value = self.remove_current()?;
        if self.at.is_none() {
            self.move_next();
        }
        Some(value)
    }

    /// Rotates the list until the value here is the first. Off the list, nothing changes.
    #[inline]
    pub fn rotate_to_front(&mut self) {
        if let Some(node) = self.at {
            // SAFETY: the node is in the list (2).
            unsafe { self.list.chain.rotate_to(node) };
            self.index = 0;
        }
    }

    /// Moves all of `other` to where [`insert_before`](Self::insert_before) would put a value.
    pub fn splice_before(&mut self, other: &mut List<T, A, H>) -> Result<(), SpliceError>
    where
        A: SameAllocator,
    {
        let chain = self.list.adopt(other)?;
        self.index += chain.len;
        // SAFETY: the two places are neighbours (2).
        unsafe { self.list.chain.insert(self.previous_place(), chain, self.at) };
        Ok(())
    }

    /// Moves all of `other` to where [`insert_after`](Self::insert_after) would put a value.
    pub fn splice_after(&mut self, other: &mut List<T, A, H>) -> Result<(), SpliceError>
    where
        A: SameAllocator,
    {
        let chain = self.list.adopt(other)?;
        self.index += if self.at.is_none() { chain.len } else { 0 };
        // SAFETY: the two places are neighbours (2).
        unsafe { self.list.chain.insert(self.at, chain, self.next_place()) };
        Ok(())
    }

    /// Moves the values before this one to a new list. Off the list, that is all of them.
    ///
    /// # Panics
    ///
    /// If a clone of the allocator is not the [same](SameAllocator) allocator.
    #[track_caller]
    pub fn split_before(&mut self) -> List<T, A, H>
    where
        A: SameAllocator + Clone,
    {
        // SAFETY: `index` nodes come before the cursor (2).
        let part = unsafe { self.list.split(None, self.index, self.at) };
        self.index = 0;
        part
    }

    /// Moves the values after this one to a new list. Off the list, that is all of them.
    ///
    /// # Panics
    ///
    /// If a clone of the allocator is not the [same](SameAllocator) allocator.
    #[track_caller]
    pub fn split_after(&mut self) -> List<T, A, H>
    where
        A: SameAllocator + Clone,
    {
        let kept = if self.at.is_some() { self.index + 1 } else { 0 };
        // SAFETY: all but `kept` nodes come after the cursor (2).
        let part = unsafe { self.list.split(self.at, self.list.len() - kept, None) };
        self.index = kept.saturating_sub(1);
        part
    }
}

impl<T, A: Allocator> CursorMut<'_, T, A, Handles> {
    /// The handle of the value here.
    #[inline]
    pub fn handle(&self) -> Option<Handle> {
        self.shared().handle()
    }
}

impl<T, A: Allocator, H: Nodes> fmt::Debug for CursorMut<'_, T, A, H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CursorMut").field("index", &self.index()).finish()
    }
}
