//! [`HashSet`], and hashbrown's iterators for it.

use core::borrow::Borrow;
use core::fmt;
use core::hash::{BuildHasher, Hash};
use core::ops::{BitAnd, BitOr, BitXor, Sub};

pub use hashbrown::hash_set::{
    Difference, Drain, ExtractIf, Intersection, IntoIter, Iter, SymmetricDifference, Union,
};
use mem_alloc::api::{Allocator, Global};

use super::DefaultHashBuilder;
use super::table::impl_table;
use crate::error::try_each;
use crate::{Rejected, ReserveError};

/// hashbrown's set on allocator `A`, with a fixed seed. Choose it where a pause does no harm, or the
/// size is known: an insert that grows it rehashes every entry.
///
/// It dereferences to [`hashbrown::HashSet`] for the methods not listed here, and differs from std
/// as [`HashMap`](crate::HashMap) does. For untrusted keys, see [`DefaultHashBuilder`].
pub struct HashSet<K, S = DefaultHashBuilder, A: Allocator = Global>(hashbrown::HashSet<K, S, A>);

impl_table!(HashSet<K>, K);

// Through `DerefMut`, an argument could not read the set, as in `set.insert(set.len())`.
impl<K: Eq + Hash, S: BuildHasher, A: Allocator> HashSet<K, S, A> {
    /// Adds `key`, and says whether it is new.
    #[inline]
    pub fn insert(&mut self, key: K) -> bool {
        self.0.insert(key)
    }

    /// [`insert`](Self::insert), or an error that holds `key`.
    #[inline]
    pub fn try_insert(&mut self, key: K) -> Result<bool, ReserveError<K>> {
        match self.try_reserve(1) {
            Ok(()) => Ok(self.insert(key)),
            Err(_) if self.contains(&key) => Ok(false),
            Err(error) => Err(error.with(key)),
        }
    }

    /// Adds each key in turn. If there is no room for one, the error has it and the rest.
    pub fn try_extend<I: IntoIterator<Item = K>>(
        &mut self,
        keys: I,
    ) -> Result<(), ReserveError<Rejected<I>>> {
        try_each(keys, |key| self.try_insert(key))
    }

    /// Whether `key` is there.
    #[inline]
    pub fn contains<Q: ?Sized + Eq + Hash>(&self, key: &Q) -> bool
    where
        K: Borrow<Q>,
    {
        self.0.contains(key)
    }

    /// Removes `key`, and says whether it was there.
    #[inline]
    pub fn remove<Q: ?Sized + Eq + Hash>(&mut self, key: &Q) -> bool
    where
        K: Borrow<Q>,
    {
        self.0.remove(key)
    }
}

macro_rules! impl_operators {
    ($($operator:ident::$method:ident),*) => {$(
        impl<K, S, A> $operator for &HashSet<K, S, A>
        where
            K: Eq + Hash + Clone,
            S: BuildHasher + Default,
            A: Allocator + Default,
        {
            type Output = HashSet<K, S, A>;

            fn $method(self, other: Self) -> Self::Output {
                HashSet((&self.0).$method(&other.0))
            }
        }
    )*};
}

impl_operators!(BitAnd::bitand, BitOr::bitor, BitXor::bitxor, Sub::sub);
