//! An `LruCache` has one shape in every format, with its entries from the oldest to the newest:
//!
//! ```text
//! (capacity, padding, [(key, value), ...])
//! ```

use core::hash::{BuildHasher, Hash};

use ::serde::de::{self, DeserializeSeed};
use ::serde::{Deserialize, Deserializer, Serialize, Serializer};
use mem_alloc::api::Allocator;

use super::Fill;
use super::format::{Items, Padding, damaged};
use crate::{Array, LruCache};

/// What the capacity pays for. Even an entry of no size has its links.
type Links = u64;

impl<K: Serialize, V: Serialize, S, A: Allocator> Serialize for LruCache<K, V, S, A> {
    fn serialize<Z: Serializer>(&self, serializer: Z) -> Result<Z::Ok, Z::Error> {
        let padding = Padding::for_spare::<Links>(self.capacity() - self.len());
        (self.capacity() as u64, padding, Items(|| self.iter())).serialize(serializer)
    }
}

/// The capacity, which has been checked, and the entries.
fn read<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<(usize, Array<T>), D::Error> {
    let (capacity, padding, entries): (_, Padding, Array<T>) =
        Deserialize::deserialize(deserializer)?;
    Ok((padding.check::<Links, _>(capacity, entries.len())?, entries))
}

impl<'de, K, V, S, A> Deserialize<'de> for LruCache<K, V, S, A>
where
    K: Deserialize<'de> + Eq + Hash,
    V: Deserialize<'de>,
    S: BuildHasher + Default,
    A: Allocator + Default,
{
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (capacity, entries) = read(deserializer)?;
        let cache = Self::try_with_capacity_and_hasher_in(capacity, S::default(), A::default());
        let mut cache = cache.map_err(de::Error::custom)?;
        if entries.into_iter().any(|(key, value)| cache.push(key, value).is_some()) {
            return Err(damaged("a key is listed twice"));
        }
        Ok(cache)
    }
}

/// Pushes the entries, so a cache that is too small for them keeps the newest. The save is first read
/// into an array on the global allocator.
impl<'de, K, V, S, A> DeserializeSeed<'de> for Fill<'_, LruCache<K, V, S, A>>
where
    K: Deserialize<'de> + Eq + Hash,
    V: Deserialize<'de>,
    S: BuildHasher,
    A: Allocator,
{
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        read(deserializer).map(|(_, entries)| self.0.extend(entries))
    }
}
