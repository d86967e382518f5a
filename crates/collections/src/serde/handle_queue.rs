//! A `HandleQueue` is saved so that its handles keep working, in every format:
//!
//! ```text
//! (capacity, padding, last serial, [vacant slot, ...], [(handle, value), ...])
//! ```
//!
//! A handle is `(slot, serial)`. The capacity of a queue that can grow is its number of slots.

use ::serde::de::{self, DeserializeSeed};
use ::serde::{Deserialize, Deserializer, Serialize, Serializer};
use mem_alloc::api::Allocator;

use super::Fill;
use super::format::{Items, Padding, damaged};
use crate::growth::{Growth, is_fixed};
use crate::priority_queue::{Handle, LoadedSlots};
use crate::{Array, HandleQueue};

impl Serialize for Handle {
    fn serialize<Z: Serializer>(&self, serializer: Z) -> Result<Z::Ok, Z::Error> {
        (self.slot, self.serial).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Handle {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Deserialize::deserialize(deserializer).map(|(slot, serial)| Self::loaded(slot, serial))
    }
}

impl<T: Serialize, A: Allocator, G: Growth> Serialize for HandleQueue<T, A, G> {
    fn serialize<Z: Serializer>(&self, serializer: Z) -> Result<Z::Ok, Z::Error> {
        let slots = self.len() + self.vacant_slots().len();
        let capacity = if is_fixed::<G, T>() { self.capacity() } else { slots };
        let padding = Padding::for_spare::<Handle>(capacity - slots);
        let (vacant, values) = (Items(|| self.vacant_slots()), Items(|| self.iter()));
        (capacity as u64, padding, self.last_serial(), vacant, values).serialize(serializer)
    }
}

/// A save whose capacity has been checked.
struct Saved<T> {
    capacity: usize,
    last_serial: u64,
    vacant: Array<u32>,
    values: Array<(Handle, T)>,
}

impl<'de, T: Deserialize<'de> + Ord> Saved<T> {
    fn read<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (capacity, padding, last_serial, vacant, values): (_, Padding, _, Array<_>, Array<_>) =
            Deserialize::deserialize(deserializer)?;
        let capacity = padding.check::<Handle, _>(capacity, vacant.len() + values.len())?;
        Ok(Self { capacity, last_serial, vacant, values })
    }

    /// If the save is refused, `queue` keeps what it had.
    fn replace<E: de::Error>(
        self,
        queue: &mut HandleQueue<T, impl Allocator, impl Growth>,
    ) -> Result<(), E> {
        let handles = self.values.iter().map(|&(handle, _)| handle);
        let slots = LoadedSlots::check(self.last_serial, handles, &self.vacant).map_err(damaged)?;
        let count = self.vacant.len() + self.values.len();
        queue.try_reserve(count.saturating_sub(queue.len())).map_err(E::custom)?;
        queue.restore(&slots, self.values);
        Ok(())
    }
}

impl<'de, T, A, G> Deserialize<'de> for HandleQueue<T, A, G>
where
    T: Deserialize<'de> + Ord,
    A: Allocator + Clone + Default,
    G: Growth,
{
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let saved = Saved::read(deserializer)?;
        let mut queue =
            Self::try_exactly(saved.capacity, A::default()).map_err(de::Error::custom)?;
        saved.replace(&mut queue).map(|()| queue)
    }
}

/// Replaces the queue's values and handles, since those of two queues cannot be merged. The save is
/// first read into arrays on the global allocator. If it is refused, the queue keeps what it had.
impl<'de, T: Deserialize<'de> + Ord, A: Allocator, G: Growth> DeserializeSeed<'de>
    for Fill<'_, HandleQueue<T, A, G>>
{
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        Saved::read(deserializer)?.replace(self.0)
    }
}
