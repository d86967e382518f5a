//! A pool's iterators. All go in the order of the slots.
//!
//! Invariants:
//! 1. An iterator borrows or owns its pool, so nothing else changes the slots under its cursor.
//! 2. A cursor visits each live slot once.

use core::fmt;
use core::iter::FusedIterator;
use core::marker::PhantomData;

use super::columns::ValueArray;
use super::cursor::Cursor;
use super::key::{RawKey, Seal};
use super::{Key, Pool};
use crate::{Backing, Virtual, debug_checks};

impl<T, B: Backing> Pool<T, B> {
    /// The keys and values, in time that grows with their number and with the highest slot used since
    /// the last [`clear`](Self::clear). They come in the order of their slots, and holes are skipped
    /// 64 at a time.
    #[inline]
    pub fn iter(&self) -> Iter<'_, T> {
        Iter { walk: self.walk(), pool: PhantomData }
    }

    /// As [`iter`](Self::iter), and at its cost, with mutable values.
    #[inline]
    pub fn iter_mut(&mut self) -> IterMut<'_, T> {
        self.slots.tend();
        IterMut { walk: self.walk(), pool: PhantomData }
    }

    /// The keys of [`iter`](Self::iter), at its cost.
    #[inline]
    pub fn keys(&self) -> Keys<'_, T> {
        Keys { walk: self.walk(), pool: PhantomData }
    }

    /// The values of [`iter`](Self::iter), at its cost.
    #[inline]
    pub fn values(&self) -> Values<'_, T> {
        Values { walk: self.walk(), pool: PhantomData }
    }

    /// The values of [`iter_mut`](Self::iter_mut), at its cost.
    #[inline]
    pub fn values_mut(&mut self) -> ValuesMut<'_, T> {
        self.slots.tend();
        ValuesMut { walk: self.walk(), pool: PhantomData }
    }

    /// Visits every value, at the cost of [`iter`](Self::iter), and drops those for which `keep` is
    /// false.
    #[inline]
    pub fn retain(&mut self, mut keep: impl FnMut(Key<T>, &mut T) -> bool) {
        let Walk { cursor, values, seal } = self.walk();
        // SAFETY: each key is live when visited (2), and only that one is released.
        unsafe {
            // `fold` calls its closure in two places, so a large `keep` would not be inlined.
            cursor.fold_by_word((), |(), key| {
                if !keep(seal.close(key), values.add(key.index()).as_mut()) {
                    self.slots.release(key);
                    values.add(key.index()).drop_in_place();
                    debug_checks::retire(values.add(key.index()).cast(), size_of::<T>());
                }
            });
        }
        self.slots.tend();
    }

    /// Removes every value, at the cost of [`iter`](Self::iter), and yields it with the key that it
    /// had. Dropping the iterator drops the rest; forgetting it leaves them in the pool.
    pub fn drain(&mut self) -> Drain<'_, T, B> {
        Drain { cursor: self.slots.cursor(), pool: self }
    }

    #[inline]
    fn walk(&self) -> Walk<T> {
        Walk { cursor: self.slots.cursor(), values: self.slots.values(), seal: self.slots.seal }
    }
}

/// What the borrowing iterators share. Their marker says what may be done with the values.
struct Walk<T> {
    cursor: Cursor,
    values: ValueArray<T>,
    seal: Seal,
}

/// The traits that follow from a `cursor` at the given path.
macro_rules! counted {
    ([$($generics:tt)*] $name:ident<$($argument:tt),*>, $($cursor:ident).+) => {
        impl<$($generics)*> ExactSizeIterator for $name<$($argument),*> {}

        impl<$($generics)*> FusedIterator for $name<$($argument),*> {}

        impl<$($generics)*> fmt::Debug for $name<$($argument),*> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let left = self.$($cursor).+.len();
                f.debug_struct(stringify!($name)).field("left", &left).finish_non_exhaustive()
            }
        }
    };
}

macro_rules! borrowing_iterator {
    ($(#[$doc:meta])* $name:ident($borrow:ty) -> $item:ty, |$key:pat_param, $value:pat_param| $make:expr) => {
        $(#[$doc])*
        #[must_use = "an iterator does nothing until it is used"]
        pub struct $name<'a, T> {
            walk: Walk<T>,
            pool: PhantomData<$borrow>,
        }

        impl<'a, T> $name<'a, T> {
            /// # Safety
            ///
            /// The arguments are from this iterator's walk, and no key is passed twice.
            #[inline]
            unsafe fn item(values: ValueArray<T>, seal: Seal, key: RawKey) -> $item {
                // SAFETY: the slot is live and borrowed for `'a` (1), and is lent once (2).
                unsafe {
                    let ($key, $value) = (seal.close::<T>(key), values.add(key.index()));
                    $make
                }
            }
        }

        impl<'a, T> Iterator for $name<'a, T> {
            type Item = $item;

            #[inline]
            fn next(&mut self) -> Option<$item> {
                let Walk { cursor, values, seal } = &mut self.walk;
                // SAFETY: invariants 1 and 2.
                unsafe { cursor.next().map(|key| Self::item(*values, *seal, key)) }
            }

            #[inline]
            fn size_hint(&self) -> (usize, Option<usize>) {
                (self.walk.cursor.len(), Some(self.walk.cursor.len()))
            }

            #[inline]
            fn fold<A, F: FnMut(A, $item) -> A>(self, first: A, mut add: F) -> A {
                let Walk { cursor, values, seal } = self.walk;
                // SAFETY: invariants 1 and 2.
                unsafe { cursor.fold(first, |sum, key| add(sum, Self::item(values, seal, key))) }
            }
        }

        counted!([T] $name<'_, T>, walk.cursor);
    };
}

borrowing_iterator! {
    /// The iterator of [`Pool::iter`].
    Iter(&'a T) -> (Key<T>, &'a T), |key, value| (key, value.as_ref())
}
borrowing_iterator! {
    /// The iterator of [`Pool::iter_mut`].
    IterMut(&'a mut T) -> (Key<T>, &'a mut T), |key, mut value| (key, value.as_mut())
}
borrowing_iterator! {
    /// The iterator of [`Pool::keys`].
    Keys(&'a T) -> Key<T>, |key, _| key
}
borrowing_iterator! {
    /// The iterator of [`Pool::values`].
    Values(&'a T) -> &'a T, |_, value| value.as_ref()
}
borrowing_iterator! {
    /// The iterator of [`Pool::values_mut`].
    ValuesMut(&'a mut T) -> &'a mut T, |_, mut value| value.as_mut()
}

macro_rules! clone_shared {
    ($($name:ident),*) => {$(
        impl<T> Clone for $name<'_, T> {
            fn clone(&self) -> Self {
                let walk = Walk { cursor: self.walk.cursor.clone(), ..self.walk };
                Self { walk, pool: PhantomData }
            }
        }
    )*};
}
clone_shared!(Iter, Keys, Values);

/// The iterator of [`Pool::drain`].
pub struct Drain<'a, T, B: Backing = Virtual> {
    cursor: Cursor,
    pool: &'a mut Pool<T, B>,
}

impl<T, B: Backing> Drop for Drain<'_, T, B> {
    fn drop(&mut self) {
        self.pool.clear();
    }
}

/// The iterator of a [`Pool`] taken by value, which costs as much as [`Pool::iter`].
pub struct IntoIter<T, B: Backing = Virtual> {
    cursor: Cursor,
    pool: Pool<T, B>,
}

macro_rules! removing_iterator {
    ($name:ident<$($argument:tt),*>) => {
        impl<T, B: Backing> Iterator for $name<$($argument),*> {
            type Item = (Key<T>, T);

            #[inline]
            fn next(&mut self) -> Option<(Key<T>, T)> {
                // SAFETY: we hold the pool (1), and remove only slots that were visited.
                let key = self.pool.slots.seal.close(unsafe { self.cursor.next() }?);
                Some((key, self.pool.remove(key)?))
            }

            #[inline]
            fn size_hint(&self) -> (usize, Option<usize>) {
                (self.cursor.len(), Some(self.cursor.len()))
            }
        }

        counted!([T, B: Backing] $name<$($argument),*>, cursor);
    };
}
removing_iterator!(Drain<'_, T, B>);
removing_iterator!(IntoIter<T, B>);

impl<T, B: Backing> IntoIterator for Pool<T, B> {
    type Item = (Key<T>, T);
    type IntoIter = IntoIter<T, B>;

    fn into_iter(self) -> IntoIter<T, B> {
        IntoIter { cursor: self.slots.cursor(), pool: self }
    }
}

impl<'a, T, B: Backing> IntoIterator for &'a Pool<T, B> {
    type Item = (Key<T>, &'a T);
    type IntoIter = Iter<'a, T>;

    #[inline]
    fn into_iter(self) -> Iter<'a, T> {
        self.iter()
    }
}

impl<'a, T, B: Backing> IntoIterator for &'a mut Pool<T, B> {
    type Item = (Key<T>, &'a mut T);
    type IntoIter = IterMut<'a, T>;

    #[inline]
    fn into_iter(self) -> IterMut<'a, T> {
        self.iter_mut()
    }
}
