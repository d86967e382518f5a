//! What the maps share: iterators over one half of each entry.
//!
//! Each map's module names these as std does, so `Keys<'a, K, V>` is `Keys<Iter<'a, K, V>>`.

// A map plugs in like this. The macros expect the parameters to be named `'a`, `K` and `V`.
//
//     pub type Keys<'a, K, V> = map::Keys<Iter<'a, K, V>>;       // made by `map::Keys(self.iter())`
//     pub type ValuesMut<'a, K, V> = map::Values<IterMut<'a, K, V>>;
//
//     impl<K, V> map::Remaining for IterMut<'_, K, V> { .. }     // gives the adaptors `Debug`
//     map::impl_iter_debug!(['a, K, V] IterMut<'a, K, V>);
//
//     map::impl_entry!(['a, K, V, A: Allocator] ['a, K, V, A] where K: Ord);
//
//     map::impl_map_traits! {
//         [K, V, S, A: Allocator] ChainedMap<K, V, S, A>,
//         lookup: [K: Eq + Hash, S: BuildHasher],
//         query: [Eq + Hash],
//     }
//     map::impl_unordered_eq!([K, V, S, A: Allocator] ChainedMap<K, V, S, A>);
//     map::impl_from_iterator! {
//         [K, V, S, A: Allocator] ChainedMap<K, V, S, A> where K: Eq + Hash, S: BuildHasher
//     }

mod entry;
mod iter;
mod traits;

pub(crate) use self::entry::impl_entry;
pub use self::iter::{Keys, Values};
pub(crate) use self::iter::{Remaining, impl_iter_debug};
pub(crate) use self::traits::{impl_from_iterator, impl_map_traits, impl_unordered_eq};
