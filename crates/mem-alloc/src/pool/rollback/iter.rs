//! The iterators that lend a [`Rollback`]'s values mutably. Each tells the history of a value as it
//! reaches it, so nothing is left to do when one is dropped or forgotten.
#![forbid(unsafe_code)]

use core::fmt;
use core::iter::FusedIterator;

use super::Rollback;
use super::history::History;
use crate::Backing;
use crate::pool::key::Seal;
use crate::pool::{self, Key};

impl<T: Clone, B: Backing> Rollback<T, B> {
    /// As [`Pool::iter_mut`](pool::Pool::iter_mut), and at its cost. Every value that it yields counts
    /// as changed, so to change a few, find them with `iter` first.
    #[inline]
    pub fn iter_mut(&mut self) -> IterMut<'_, T> {
        IterMut {
            seal: self.pool.slots.seal,
            entries: self.pool.iter_mut(),
            history: &mut self.history,
        }
    }

    /// The values of [`iter_mut`](Self::iter_mut), at its cost.
    #[inline]
    pub fn values_mut(&mut self) -> ValuesMut<'_, T> {
        ValuesMut(self.iter_mut())
    }
}

/// The iterator of [`Rollback::iter_mut`].
#[must_use = "an iterator does nothing until it is used"]
pub struct IterMut<'a, T> {
    entries: pool::IterMut<'a, T>,
    history: &'a mut History<T>,
    seal: Seal,
}

impl<'a, T: Clone> Iterator for IterMut<'a, T> {
    type Item = (Key<T>, &'a mut T);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let (key, value) = self.entries.next()?;
        self.history.note_value(self.seal.open(key), value);
        Some((key, value))
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.entries.size_hint()
    }
}

impl<T: Clone> ExactSizeIterator for IterMut<'_, T> {}

impl<T: Clone> FusedIterator for IterMut<'_, T> {}

impl<T> fmt::Debug for IterMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.entries.fmt(f)
    }
}

/// The iterator of [`Rollback::values_mut`].
#[must_use = "an iterator does nothing until it is used"]
#[derive(Debug)]
pub struct ValuesMut<'a, T>(IterMut<'a, T>);

impl<'a, T: Clone> Iterator for ValuesMut<'a, T> {
    type Item = &'a mut T;

    #[inline]
    fn next(&mut self) -> Option<&'a mut T> {
        self.0.next().map(|(_, value)| value)
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.0.size_hint()
    }
}

impl<T: Clone> ExactSizeIterator for ValuesMut<'_, T> {}

impl<T: Clone> FusedIterator for ValuesMut<'_, T> {}

impl<'a, T, B: Backing> IntoIterator for &'a Rollback<T, B> {
    type Item = (Key<T>, &'a T);
    type IntoIter = pool::Iter<'a, T>;

    #[inline]
    fn into_iter(self) -> pool::Iter<'a, T> {
        self.pool.iter()
    }
}

impl<'a, T: Clone, B: Backing> IntoIterator for &'a mut Rollback<T, B> {
    type Item = (Key<T>, &'a mut T);
    type IntoIter = IterMut<'a, T>;

    #[inline]
    fn into_iter(self) -> IterMut<'a, T> {
        self.iter_mut()
    }
}
