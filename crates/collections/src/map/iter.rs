//! Adaptors from an iterator of pairs to one of keys or of values.

use core::fmt;
use core::iter::FusedIterator;

/// An iterator of pairs that can show what it has left without advancing.
#[allow(unreachable_pub, reason = "sealed: it bounds public impls, but users cannot name it")]
pub trait Remaining {
    type Key;
    type Value;
    /// Whether the pairs come in rising order of their keys.
    const SORTED: bool = false;

    fn remaining(&self) -> impl Iterator<Item = (&Self::Key, &Self::Value)>;
}

/// `Debug` for an iterator that is [`Remaining`]: the list of its pairs.
macro_rules! impl_iter_debug {
    ([$($generics:tt)*] $iter:ty) => {
        impl<$($generics)*> core::fmt::Debug for $iter
        where
            K: core::fmt::Debug,
            V: core::fmt::Debug,
        {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                f.debug_list().entries($crate::map::Remaining::remaining(self)).finish()
            }
        }
    };
}
pub(crate) use impl_iter_debug;

/// std's names for the adaptors over the `Iter`, `IterMut` and `IntoIter` in scope.
macro_rules! half_aliases {
    () => {
        /// A map's keys.
        pub type Keys<'a, K, V> = $crate::map::Keys<Iter<'a, K, V>>;
        /// A map's values.
        pub type Values<'a, K, V> = $crate::map::Values<Iter<'a, K, V>>;
        /// A map's values, to change.
        pub type ValuesMut<'a, K, V> = $crate::map::Values<IterMut<'a, K, V>>;
        /// The keys of a map that was consumed.
        pub type IntoKeys<K, V, A = Global> = $crate::map::Keys<IntoIter<K, V, A>>;
        /// The values of a map that was consumed.
        pub type IntoValues<K, V, A = Global> = $crate::map::Values<IntoIter<K, V, A>>;
    };
}
pub(crate) use half_aliases;

macro_rules! half {
    ($(#[$docs:meta])* $name:ident, $item:ident, $part:ident, $field:tt, sorted: $sorted:expr) => {
        $(#[$docs])*
        #[derive(Clone, Default)]
        #[must_use = "iterators are lazy"]
        pub struct $name<I>(pub(crate) I);

        impl<K, V, I: Iterator<Item = (K, V)> + Remaining> Iterator for $name<I> {
            type Item = $item;

            #[inline]
            fn next(&mut self) -> Option<$item> {
                self.0.next().map(|pair| pair.$field)
            }

            #[inline]
            fn size_hint(&self) -> (usize, Option<usize>) {
                self.0.size_hint()
            }

            #[inline]
            fn fold<B, F: FnMut(B, $item) -> B>(self, first: B, mut fold: F) -> B {
                self.0.fold(first, |sum, pair| fold(sum, pair.$field))
            }

            #[inline]
            fn last(self) -> Option<$item> {
                self.0.last().map(|pair| pair.$field)
            }

            #[inline]
            fn min(mut self) -> Option<$item>
            where
                $item: Ord,
            {
                if $sorted { self.next() } else { self.min_by(Ord::cmp) }
            }

            #[inline]
            fn max(self) -> Option<$item>
            where
                $item: Ord,
            {
                if $sorted { self.last() } else { self.max_by(Ord::cmp) }
            }
        }

        impl<K, V, I: DoubleEndedIterator<Item = (K, V)> + Remaining> DoubleEndedIterator for $name<I> {
            #[inline]
            fn next_back(&mut self) -> Option<$item> {
                self.0.next_back().map(|pair| pair.$field)
            }
        }

        impl<K, V, I: ExactSizeIterator<Item = (K, V)> + Remaining> ExactSizeIterator for $name<I> {}

        impl<K, V, I: FusedIterator<Item = (K, V)> + Remaining> FusedIterator for $name<I> {}

        impl<I: Remaining<$part: fmt::Debug>> fmt::Debug for $name<I> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_list().entries(self.0.remaining().map(|pair| pair.$field)).finish()
            }
        }
    };
}

half! {
    /// The keys of the entries that `I` yields.
    Keys, K, Key, 0, sorted: I::SORTED
}

half! {
    /// The values of the entries that `I` yields.
    Values, V, Value, 1, sorted: false
}
