//! Reading a pool, checking it and building it. The invariants are those of [`Pool`].

use alloc::vec::Vec;

use serde::{Deserialize, Deserializer, de};

use super::{FIELDS, NAME, VERSION};
use crate::api::Allocator;
use crate::debug_checks::{self, RedZone};
use crate::pool::outline::Outline;
use crate::pool::salt::LOADED_POOL;
use crate::pool::{Pool, grow};
use crate::saving::{Record, check_limit, default_limit, read_list, read_record, read_version};
use crate::{AllocError, Backing, LoadError, Parent, Virtual};

/// A pool's save that has been read, in time and memory that grow with its length, and not yet checked.
///
/// Deserializing a [`Pool`] is reading one of these and loading it. Do that in two steps to set the
/// limit on its capacity, to choose its allocator, or to get a [`LoadError`] from a format that drops
/// messages, as postcard does.
#[derive(Clone, Debug)]
pub struct SavedPool<T> {
    capacity: Option<u64>,
    counts: Vec<u32>,
    free: Vec<u32>,
    values: Vec<T>,
    limit: Option<usize>,
}

impl<T> SavedPool<T> {
    /// Refuses a save whose capacity takes more than `bytes`, at 8 for a slot beside its value.
    ///
    /// The default is 256 MiB. Where capacity is only reserved, as by [`load`](Self::load) on a
    /// platform with virtual memory, it is 64 GiB, or 1 GiB with 32-bit pointers.
    #[must_use]
    pub fn limit(self, bytes: usize) -> Self {
        Self { limit: Some(bytes), ..self }
    }

    /// Takes time in proportion to the save's length, checks all of it, and makes the pool.
    pub fn load(self) -> Result<Pool<T>, LoadError> {
        let is_open_ended = self.capacity.is_none();
        self.build(default_limit(true), |capacity| {
            if is_open_ended
                && let Ok(backing) = Virtual::try_default()
                && let pool = Pool::with_at_most(usize::MAX, RedZone::NONE, LOADED_POOL, backing)
                && pool.capacity() >= capacity
            {
                return Ok(pool);
            }
            Pool::try_with_exactly(capacity, LOADED_POOL, Virtual::try_new)
        })
    }

    /// As [`load`](Self::load), in `allocator`. A pool that was made with no capacity grows there.
    pub fn load_in<A: Allocator>(self, allocator: A) -> Result<Pool<T, Parent<A>>, LoadError> {
        self.build(default_limit(false), |capacity| {
            Pool::try_with_exactly(capacity, LOADED_POOL, |bytes| Parent::try_new(allocator, bytes))
        })
    }

    /// The same save with other values. Shared with the other Keel crates. Not part of the API.
    #[doc(hidden)]
    pub fn try_map<U>(
        self,
        mut map: impl FnMut(T) -> Result<U, LoadError>,
    ) -> Result<SavedPool<U>, LoadError> {
        let Self { capacity, counts, free, values: old, limit } = self;
        let mut values = Vec::new();
        let bytes = old.len().saturating_mul(size_of::<U>());
        values.try_reserve_exact(old.len()).map_err(|_| LoadError::no_memory(bytes))?;
        for value in old {
            values.push(map(value)?);
        }
        Ok(SavedPool { capacity, counts, free, values, limit })
    }

    /// `make` gives a new pool with at least so many slots.
    fn build<B: Backing>(
        self,
        default_limit: usize,
        make: impl FnOnce(usize) -> Result<Pool<T, B>, AllocError>,
    ) -> Result<Pool<T, B>, LoadError> {
        let slots = self.counts.len();
        let capacity = self.capacity.unwrap_or(grow::capacity_for(slots) as u64);
        if slots as u64 > capacity {
            return Err(LoadError::OverCapacity { slots, capacity });
        }
        let bytes = capacity.saturating_mul(size_of::<T>() as u64 + 8);
        check_limit(bytes, self.limit.unwrap_or(default_limit))?;
        let outline = Outline::check(&self.counts, &self.free, self.values.len())?;

        let mut pool = make(capacity as usize)?.open_ended(self.capacity.is_none());
        pool.slots.prepare(slots).map_err(|cause| pool.slots.error(cause, slots))?;
        // SAFETY: the pool is new and its slots are prepared. The outline has a live slot for each
        // value, and nothing here can panic, so invariant 1 holds afterwards.
        unsafe {
            pool.slots.set_outline(&outline);
            for (index, value) in outline.live_slots().zip(self.values) {
                let slot = pool.slots.values::<T>().add(index);
                debug_checks::hand_out(slot.cast(), size_of::<T>());
                slot.write(value);
            }
        }
        Ok(pool)
    }
}

/// A save that is being read, and how many values it may have.
struct Reading<T>(SavedPool<T>, usize);

impl<'de, T: Deserialize<'de>> Record<'de> for Reading<T> {
    const NAME: &'static str = NAME;
    const FIELDS: &'static [&'static str] = FIELDS;

    fn read<D: Deserializer<'de>>(&mut self, field: usize, input: D) -> Result<(), D::Error> {
        let Self(saved, most) = self;
        match field {
            0 => read_version(VERSION, input)?,
            1 => saved.capacity = Deserialize::deserialize(input)?,
            2 => {
                saved.counts = read_list("slots", *most, input)?;
                // A value may take no input at all, so only this ends a list that claims to be endless.
                *most = saved.counts.len();
            }
            3 => saved.free = read_list("free slots", u32::MAX as usize, input)?,
            _ => saved.values = read_list("values", *most, input)?,
        }
        Ok(())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for SavedPool<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (counts, free, values) = Default::default();
        let empty = Self { capacity: None, counts, free, values, limit: None };
        read_record(Reading(empty, u32::MAX as usize), deserializer).map(|read| read.0)
    }
}

/// As [`SavedPool::load`], in time and memory that grow with the save's length.
impl<'de, T: Deserialize<'de>> Deserialize<'de> for Pool<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        SavedPool::deserialize(deserializer)?.load().map_err(de::Error::custom)
    }
}

/// As [`SavedPool::load_in`] with the default allocator, in time that grows with the save's length.
impl<'de, T: Deserialize<'de>, A: Allocator + Default> Deserialize<'de> for Pool<T, Parent<A>> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        SavedPool::deserialize(deserializer)?.load_in(A::default()).map_err(de::Error::custom)
    }
}
