//! What the map and the set share.

use hashbrown::TryReserveError;

use crate::{ReserveError, ReserveErrorKind};

pub(super) fn no_room(error: TryReserveError) -> ReserveError {
    match error {
        TryReserveError::CapacityOverflow => ReserveErrorKind::Overflow.into(),
        TryReserveError::AllocError { layout } => ReserveErrorKind::Refused(layout).into(),
    }
}

/// The private methods and the traits of a wrapper around hashbrown's table of the same name, whose key is
/// `K`, whose entries are `$item`s, and whose test for a key is `$contains`. The wrapper's second
/// field is its `Crowding`. Uses the imports of the file that it is in.
macro_rules! impl_table {
    ($table:ident<$($param:ident),*>, $item:ty, $contains:ident) => {
        impl<$($param,)* S: BuildHasher, A: Allocator> $table<$($param,)* S, A>
        where
            K: Eq + Hash,
        {
            /// Goes before each insert. Now and then it measures the probe for `key`, and rehashes
            /// the table if its keys have been crowding.
            #[inline(always)]
            fn watch<Q: ?Sized + Hash + Equivalent<K>>(&mut self, key: &Q) {
                if $crate::hash::reseed::has_seed::<S>() && self.1.is_sample_due() {
                    self.sample(key);
                }
            }

            #[cold]
            #[inline(never)]
            fn sample<Q: ?Sized + Hash + Equivalent<K>>(&mut self, key: &Q) {
                let probe = $crate::hash::crowding::Probe::new(key, self.0.hasher());
                let is_new = !self.0.$contains(&probe);
                let (hash, comparisons) = probe.finish(&self.1);
                if self.1.record(hash, is_new.then_some(comparisons), self.len()) {
                    let room = self.1.room_for(self.len());
                    $crate::hash::reseed::reseed(&mut self.0, hash, room);
                }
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
                Self(self.0.clone(), self.1)
            }

            fn clone_from(&mut self, source: &Self) {
                self.0.clone_from(&source.0);
                self.1 = source.1;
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

        impl<$($param,)* S: BuildHasher, A: Allocator> Extend<$item> for $table<$($param,)* S, A>
        where
            K: Eq + Hash,
        {
            #[inline]
            fn extend<I: IntoIterator<Item = $item>>(&mut self, items: I) {
                let items = items.into_iter();
                // A table that has keys may have these too, so it expects only half to be new.
                let least = items.size_hint().0;
                self.0.reserve(if self.is_empty() { least } else { least.div_ceil(2) });
                items.for_each(|item| self.put(item));
            }
        }

        impl<'a, $($param: Copy,)* S: BuildHasher, A: Allocator> Extend<&'a $item>
            for $table<$($param,)* S, A>
        where
            K: Eq + Hash,
        {
            #[inline]
            fn extend<I: IntoIterator<Item = &'a $item>>(&mut self, items: I) {
                self.extend(items.into_iter().copied());
            }
        }

        impl<$($param,)* S: BuildHasher + Default, A: Allocator + Default> FromIterator<$item>
            for $table<$($param,)* S, A>
        where
            K: Eq + Hash,
        {
            fn from_iter<I: IntoIterator<Item = $item>>(items: I) -> Self {
                let mut table = Self::default();
                table.extend(items);
                table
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
