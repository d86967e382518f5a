//! A `FixedMap` is saved with its capacity and with where each entry lies:
//!
//! ```text
//! text     [capacity, padding, hand, [(slot, key, value), ...]]
//! binary   (MARK, capacity, padding, hand, [(slot, key, value), ...])
//! ```
//!
//! `hand` is one more than the slot of the last removal, or 0 if there was none.

use core::fmt;
use core::hash::{BuildHasher, Hash};
use core::marker::PhantomData;

use ::serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use ::serde::ser::SerializeSeq;
use ::serde::{Deserialize, Deserializer, Serialize, Serializer};
use mem_alloc::api::Allocator;

use super::Fill;
use super::format::{Format, Items, MARK, Padding, Rest, damaged, field};
use crate::{Array, ChainedMap, FixedMap, ReserveError};

/// What the capacity pays for. Even an entry of no size has a slot in the index.
type Slot = u16;

impl<K: Serialize, V: Serialize, S, A: Allocator> Serialize for FixedMap<K, V, S, A> {
    fn serialize<Z: Serializer>(&self, serializer: Z) -> Result<Z::Ok, Z::Error> {
        self.write(Format::written_by(&serializer), serializer)
    }
}

impl<K: Serialize, V: Serialize, S, A: Allocator> FixedMap<K, V, S, A> {
    /// Saves the map with its capacity and its order in every format, and through any wrapper of a
    /// serializer. Takes time in proportion to the capacity.
    ///
    /// In text, postcard and bincode it writes what `serialize` does. In a format such as CBOR or
    /// MessagePack, only [`deserialize_exact`](Self::deserialize_exact) reads the result.
    ///
    /// ```
    /// use collections::FixedMap;
    ///
    /// // On a field, name the two in serde's `serialize_with` and `deserialize_with`.
    /// let saved = FixedMap::<u8, u8>::with_capacity(8).serialize_exact(serde_json::value::Serializer)?;
    /// assert_eq!(FixedMap::<u8, u8>::deserialize_exact(saved)?.capacity(), 8);
    /// # Ok::<(), serde_json::Error>(())
    /// ```
    pub fn serialize_exact<Z: Serializer>(&self, serializer: Z) -> Result<Z::Ok, Z::Error> {
        self.write(Format::written_by(&serializer).exact(), serializer)
    }

    fn write<Z: Serializer>(&self, format: Format, serializer: Z) -> Result<Z::Ok, Z::Error> {
        let capacity = self.capacity() as u64;
        let padding = Padding::for_spare::<Slot>(self.capacity() - self.len());
        let hand = self.hand().map_or(0, |slot| slot as u64 + 1);
        let entries = Items(|| self.slots().map(|(slot, key, value)| (slot as u64, key, value)));
        match format {
            Format::Text => {
                let mut fields = serializer.serialize_seq(Some(4))?;
                fields.serialize_element(&capacity)?;
                fields.serialize_element(&padding)?;
                fields.serialize_element(&hand)?;
                fields.serialize_element(&entries)?;
                fields.end()
            }
            Format::Positional | Format::Tuple => {
                (MARK, capacity, padding, hand, entries).serialize(serializer)
            }
            Format::Plain => serializer.collect_map(self),
        }
    }
}

/// The exact shape, whose capacity has been checked.
struct Exact<K, V> {
    capacity: usize,
    hand: Option<u64>,
    entries: Array<(u64, K, V)>,
}

impl<K: Eq + Hash, V> Exact<K, V> {
    /// Gives `map` the entries. If it is empty and has the same capacity, it takes the order too.
    fn fill<E: de::Error>(
        self,
        map: &mut FixedMap<K, V, impl BuildHasher, impl Allocator>,
    ) -> Result<(), E> {
        if map.is_empty() && map.capacity() == self.capacity {
            return map.restore(self.hand, self.entries).map_err(damaged);
        }
        map.try_extend(self.entries.into_iter().map(|(_, key, value)| (key, value)))
            .map_err(E::custom)
    }
}

/// Returns the exact shape, or gives each entry of the plain one to `add`.
fn read<'de, K: Deserialize<'de>, V: Deserialize<'de>, D: Deserializer<'de>>(
    format: Format,
    deserializer: D,
    add: impl FnMut(K, V) -> Result<Option<V>, ReserveError<(K, V)>>,
) -> Result<Option<Exact<K, V>>, D::Error> {
    let either = Either { add, format, entry: PhantomData };
    match format {
        Format::Text => deserializer.deserialize_any(either),
        Format::Positional => deserializer.deserialize_tuple(usize::MAX, either),
        Format::Tuple => deserializer.deserialize_tuple(5, either),
        Format::Plain => deserializer.deserialize_map(either),
    }
}

/// Reads the plain shape or the exact one.
struct Either<K, V, F> {
    add: F,
    format: Format,
    entry: PhantomData<fn(K, V)>,
}

impl<'de, K: Deserialize<'de>, V: Deserialize<'de>, F> Visitor<'de> for Either<K, V, F>
where
    F: FnMut(K, V) -> Result<Option<V>, ReserveError<(K, V)>>,
{
    type Value = Option<Exact<K, V>>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map, or a sequence of its capacity, padding, hand and entries")
    }

    fn visit_map<I: MapAccess<'de>>(mut self, mut entries: I) -> Result<Self::Value, I::Error> {
        while let Some((key, value)) = entries.next_entry()? {
            (self.add)(key, value).map_err(de::Error::custom)?;
        }
        Ok(None)
    }

    fn visit_seq<I: SeqAccess<'de>>(self, mut fields: I) -> Result<Self::Value, I::Error> {
        if self.format != Format::Text
            && let Some(left) = self.format.plain_length(&mut fields)?
        {
            return self.visit_map(Rest { fields, left });
        }
        let capacity = field(&mut fields, "capacity")?;
        let padding: Padding = field(&mut fields, "padding")?;
        let hand = field::<u64, _>(&mut fields, "hand")?.checked_sub(1);
        let entries: Array<_> = field(&mut fields, "entries")?;
        Ok(Some(Exact {
            capacity: padding.check::<Slot, _>(capacity, entries.len())?,
            hand,
            entries,
        }))
    }
}

/// A save that has no capacity gets that of its entries. To choose it, use [`Fill`].
impl<'de, K, V, S, A> Deserialize<'de> for FixedMap<K, V, S, A>
where
    K: Deserialize<'de> + Eq + Hash,
    V: Deserialize<'de>,
    S: BuildHasher + Default,
    A: Allocator + Default,
{
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::load(Format::read_by(&deserializer), deserializer)
    }
}

impl<'de, K, V, S, A> FixedMap<K, V, S, A>
where
    K: Deserialize<'de> + Eq + Hash,
    V: Deserialize<'de>,
    S: BuildHasher + Default,
    A: Allocator + Default,
{
    /// Loads what [`serialize_exact`](Self::serialize_exact) saved. Takes time in proportion to the
    /// capacity.
    pub fn deserialize_exact<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::load(Format::read_by(&deserializer).exact(), deserializer)
    }

    fn load<D: Deserializer<'de>>(format: Format, deserializer: D) -> Result<Self, D::Error> {
        // Not a `HashMap`, whose order would give the result another layout on another processor.
        let mut plain = ChainedMap::<K, V, S, A>::default();
        let exact = read(format, deserializer, |key, value| plain.try_insert(key, value))?;
        let capacity = exact.as_ref().map_or(plain.len(), |exact| exact.capacity);
        let map = Self::try_with_capacity_and_hasher_in(capacity, S::default(), A::default());
        let mut map = map.map_err(de::Error::custom)?;
        match exact {
            Some(exact) => exact.fill(&mut map)?,
            None => map.try_extend(plain).map_err(de::Error::custom)?,
        }
        Ok(map)
    }
}

/// An empty map of the saved capacity takes the saved order too. A save that has an order is first
/// read into an array on the global allocator.
impl<'de, K, V, S, A> DeserializeSeed<'de> for Fill<'_, FixedMap<K, V, S, A>>
where
    K: Deserialize<'de> + Eq + Hash,
    V: Deserialize<'de>,
    S: BuildHasher,
    A: Allocator,
{
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        let format = Format::read_by(&deserializer);
        let exact = read(format, deserializer, |key, value| self.0.try_insert(key, value))?;
        exact.map_or(Ok(()), |exact| exact.fill(self.0))
    }
}
