//! Removing values during a walk.

use core::fmt;
use core::iter::FusedIterator;

use mem_alloc::api::{Allocator, Global};

use super::{CursorMut, List, NoHandles, Nodes};

impl<T, A: Allocator, H: Nodes> List<T, A, H> {
    /// Takes out, from the front, the values that `select` accepts. Those that it does not reach
    /// stay. A whole pass is O(n).
    #[inline]
    pub fn extract_if<F: FnMut(&mut T) -> bool>(&mut self, select: F) -> ExtractIf<'_, T, F, A, H> {
        ExtractIf { left: self.len(), cursor: self.cursor_front_mut(), select }
    }
}

/// Takes the values that a closure accepts out of a [`List`].
#[must_use = "iterators are lazy; `retain` removes values without yielding them"]
pub struct ExtractIf<'a, T, F, A: Allocator = Global, H: Nodes = NoHandles> {
    cursor: CursorMut<'a, T, A, H>,
    left: usize,
    select: F,
}

impl<T, F: FnMut(&mut T) -> bool, A: Allocator, H: Nodes> Iterator for ExtractIf<'_, T, F, A, H> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        loop {
            let is_selected = (self.select)(self.cursor.current()?);
            self.left -= 1;
            if is_selected {
                return self.cursor.remove_current();
            }
            self.cursor.move_next();
        }
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (0, Some(self.left))
    }
}

impl<T, F, A: Allocator, H: Nodes> FusedIterator for ExtractIf<'_, T, F, A, H> where Self: Iterator {}

impl<T, F, A: Allocator, H: Nodes> fmt::Debug for ExtractIf<'_, T, F, A, H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ExtractIf").finish_non_exhaustive()
    }
}
