//! What the maps share: iterators over one half of each entry.
//!
//! Each map's module names these as std does, so `Keys<'a, K, V>` is `Keys<Iter<'a, K, V>>`.

// The macros expect a map's parameters to be named `'a`, `K`, `V`, `S` and `A`.

mod iter;
mod traits;

pub use self::iter::{Keys, Values};
pub(crate) use self::iter::{Remaining, half_aliases, impl_iter_debug};
pub(crate) use self::traits::{impl_entry_debug, impl_map_traits, impl_unordered_eq};

/// `fraction / 2^64` of `whole`, rounded down: a hash as one of `0..whole`.
#[inline]
pub(crate) fn scale(fraction: u64, whole: usize) -> usize {
    ((u128::from(fraction) * whole as u128) >> u64::BITS) as usize
}

/// Panics if any two of the places that several keys found are the same.
#[track_caller]
pub(crate) fn assert_disjoint<P: PartialEq>(places: &[Option<P>]) {
    for (index, place) in places.iter().enumerate() {
        assert!(place.is_none() || !places[..index].contains(place), "duplicate keys found");
    }
}
