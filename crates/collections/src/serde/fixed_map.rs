//! A `FixedMap` is saved with its capacity and with where each entry lies:
//!
//! ```text
//! text         [capacity, padding, hand, [(slot, key, value), ...]]
//! positional   (MARK, capacity, padding, hand, [(slot, key, value), ...])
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
        let capacity = self.capacity() as u64;
        let padding = Padding::for_spare::<Slot>(self.capacity() - self.len());
        let hand = self.hand().map_or(0, |slot| slot as u64 + 1);
        let entries = Items(|| self.slots().map(|(slot, key, value)| (slot as u64, key, value)));
        match Format::written_by(&serializer) {
            Format::Text => {
                let mut fields = serializer.serialize_seq(Some(4))?;
                fields.serialize_element(&capacity)?;
                fields.serialize_element(&padding)?;
                fields.serialize_element(&hand)?;
                fields.serialize_element(&entries)?;
                fields.end()
            }
            Format::Positional => (MARK, capacity, padding, hand, entries).serialize(serializer),
            Format::Other => serializer.collect_map(self),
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
    deserializer: D,
    add: impl FnMut(K, V) -> Result<Option<V>, ReserveError<(K, V)>>,
) -> Result<Option<Exact<K, V>>, D::Error> {
    let format = Format::read_by(&deserializer);
    let either = Either { add, format, entry: PhantomData };
    match format {
        Format::Text => deserializer.deserialize_any(either),
        Format::Positional => deserializer.deserialize_tuple(usize::MAX, either),
        Format::Other => deserializer.deserialize_map(either),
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
        let mut allowance = self.format.most_items::<(K, V)>();
        while let Some((key, value)) = entries.next_entry()? {
            allowance.spend()?;
            (self.add)(key, value).map_err(de::Error::custom)?;
        }
        Ok(None)
    }

    fn visit_seq<I: SeqAccess<'de>>(self, mut fields: I) -> Result<Self::Value, I::Error> {
        if self.format == Format::Positional {
            let left = field(&mut fields, "length")?;
            if left != MARK {
                return self.visit_map(Rest { fields, left });
            }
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
        // Not a `HashMap`, whose order would give the result another layout on another processor.
        let mut plain = ChainedMap::<K, V, S, A>::default();
        let exact = read(deserializer, |key, value| plain.try_insert(key, value))?;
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
        let exact = read(deserializer, |key, value| self.0.try_insert(key, value))?;
        exact.map_or(Ok(()), |exact| exact.fill(self.0))
    }
}
