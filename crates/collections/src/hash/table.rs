//! What the map and the set share.

use hashbrown::TryReserveError;

use crate::{ReserveError, ReserveErrorKind};

pub(super) fn no_room(error: TryReserveError) -> ReserveError {
    match error {
        TryReserveError::CapacityOverflow => ReserveErrorKind::Overflow.into(),
        TryReserveError::AllocError { layout } => ReserveErrorKind::Refused(layout).into(),
    }
}

/// The constructors and traits of a wrapper around hashbrown's table of the same name, whose key is
/// `K` and whose entries are `$item`s. Uses the imports of the file that it is in.
macro_rules! impl_table {
    ($table:ident<$($param:ident),*>, $item:ty) => {
        impl<$($param),*> $table<$($param),*> {
            /// An empty table on the global allocator. Does not allocate.
            #[inline]
            #[must_use]
            pub fn new() -> Self {
                Self::default()
            }

            /// An empty table with room for at least `capacity` entries.
            #[must_use]
            pub fn with_capacity(capacity: usize) -> Self {
                Self::with_capacity_in(capacity, Global)
            }

            /// [`with_capacity`](Self::with_capacity), or an error.
            pub fn try_with_capacity(capacity: usize) -> Result<Self, ReserveError>
            where
                K: Eq + Hash,
            {
                Self::try_with_capacity_in(capacity, Global)
            }
        }

        impl<$($param,)* A: Allocator> $table<$($param,)* DefaultHashBuilder, A> {
            /// An empty table on `allocator`. Does not allocate.
            #[inline]
            #[must_use]
            pub fn new_in(allocator: A) -> Self {
                Self::with_hasher_in(DefaultHashBuilder::default(), allocator)
            }

            /// An empty table on `allocator`, with room for at least `capacity` entries.
            #[must_use]
            pub fn with_capacity_in(capacity: usize, allocator: A) -> Self {
                let hasher = DefaultHashBuilder::default();
                Self::with_capacity_and_hasher_in(capacity, hasher, allocator)
            }

            /// [`with_capacity_in`](Self::with_capacity_in), or an error.
            pub fn try_with_capacity_in(capacity: usize, allocator: A) -> Result<Self, ReserveError>
            where
                K: Eq + Hash,
            {
                let mut table = Self::new_in(allocator);
                table.try_reserve(capacity).map(|()| table)
            }
        }

        impl<$($param,)* S> $table<$($param,)* S> {
            /// An empty table that uses `hasher`. Does not allocate.
            #[inline]
            #[must_use]
            pub const fn with_hasher(hasher: S) -> Self {
                Self::with_hasher_in(hasher, Global)
            }

            /// An empty table that uses `hasher`, with room for at least `capacity` entries.
            #[must_use]
            pub fn with_capacity_and_hasher(capacity: usize, hasher: S) -> Self {
                Self::with_capacity_and_hasher_in(capacity, hasher, Global)
            }
        }

        impl<$($param,)* S, A: Allocator> $table<$($param,)* S, A> {
            /// [`with_hasher`](Self::with_hasher), on `allocator`.
            #[inline]
            #[must_use]
            pub const fn with_hasher_in(hasher: S, allocator: A) -> Self {
                Self(hashbrown::$table::with_hasher_in(hasher, allocator))
            }

            /// [`with_capacity_and_hasher`](Self::with_capacity_and_hasher), on `allocator`.
            #[must_use]
            pub fn with_capacity_and_hasher_in(capacity: usize, hasher: S, allocator: A) -> Self {
                Self(hashbrown::$table::with_capacity_and_hasher_in(capacity, hasher, allocator))
            }

            /// The number of entries.
            #[inline]
            pub fn len(&self) -> usize {
                self.0.len()
            }

            /// Whether there are no entries.
            #[inline]
            pub fn is_empty(&self) -> bool {
                self.0.is_empty()
            }
        }

        impl<$($param,)* S: BuildHasher, A: Allocator> $table<$($param,)* S, A>
        where
            K: Eq + Hash,
        {
            /// Makes room for `additional` more entries.
            #[inline]
            #[track_caller]
            pub fn reserve(&mut self, additional: usize) {
                $crate::error::OrPanic::or_panic(self.try_reserve(additional));
            }

            /// [`reserve`](Self::reserve), or an error that changes nothing.
            #[inline]
            pub fn try_reserve(&mut self, additional: usize) -> Result<(), ReserveError> {
                self.0.try_reserve(additional).map_err($crate::hash::table::no_room)
            }
        }

        impl<$($param,)* S, A: Allocator> core::ops::Deref for $table<$($param,)* S, A> {
            type Target = hashbrown::$table<$($param,)* S, A>;

            #[inline]
            fn deref(&self) -> &Self::Target {
                &self.0
            }
        }

        impl<$($param,)* S, A: Allocator> core::ops::DerefMut for $table<$($param,)* S, A> {
            #[inline]
            fn deref_mut(&mut self) -> &mut Self::Target {
                &mut self.0
            }
        }

        impl<$($param,)* S: Default, A: Allocator + Default> Default for $table<$($param,)* S, A> {
            #[inline]
            fn default() -> Self {
                Self::with_hasher_in(S::default(), A::default())
            }
        }

        impl<$($param: Clone,)* S: Clone, A: Allocator + Clone> Clone for $table<$($param,)* S, A> {
            fn clone(&self) -> Self {
                Self(self.0.clone())
            }

            fn clone_from(&mut self, source: &Self) {
                self.0.clone_from(&source.0);
            }
        }

        impl<$($param: fmt::Debug,)* S, A: Allocator> fmt::Debug for $table<$($param,)* S, A> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        impl<$($param: PartialEq,)* S: BuildHasher, A: Allocator> PartialEq
            for $table<$($param,)* S, A>
        where
            K: Eq + Hash,
        {
            fn eq(&self, other: &Self) -> bool {
                self.0 == other.0
            }
        }

        impl<$($param: Eq,)* S: BuildHasher, A: Allocator> Eq for $table<$($param,)* S, A> where
            K: Hash
        {
        }

        impl<Item, $($param,)* S, A: Allocator> Extend<Item> for $table<$($param,)* S, A>
        where
            hashbrown::$table<$($param,)* S, A>: Extend<Item>,
        {
            #[inline]
            fn extend<I: IntoIterator<Item = Item>>(&mut self, items: I) {
                self.0.extend(items);
            }
        }

        impl<$($param,)* S: BuildHasher + Default, A: Allocator + Default> FromIterator<$item>
            for $table<$($param,)* S, A>
        where
            K: Eq + Hash,
        {
            fn from_iter<I: IntoIterator<Item = $item>>(items: I) -> Self {
                Self(items.into_iter().collect())
            }
        }

        impl<$($param,)* const N: usize> From<[$item; N]> for $table<$($param),*>
        where
            K: Eq + Hash,
        {
            fn from(items: [$item; N]) -> Self {
                Self::from_iter(items)
            }
        }

        impl<$($param,)* S, A: Allocator> IntoIterator for $table<$($param,)* S, A> {
            type Item = $item;
            type IntoIter = IntoIter<$($param,)* A>;

            #[inline]
            fn into_iter(self) -> Self::IntoIter {
                self.0.into_iter()
            }
        }

        impl<'a, $($param,)* S, A: Allocator> IntoIterator for &'a $table<$($param,)* S, A> {
            type Item = <Self::IntoIter as Iterator>::Item;
            type IntoIter = Iter<'a, $($param),*>;

            #[inline]
            fn into_iter(self) -> Self::IntoIter {
                self.0.iter()
            }
        }
    };
}
pub(super) use impl_table;
