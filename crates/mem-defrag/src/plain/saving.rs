//! A plain heap in serde's formats. The shape is stored data, which `docs/saving.md` describes.

use alloc::vec::Vec;

use mem_alloc::LoadError;
use mem_alloc::internal::{
    Record, check_limit, default_limit, read_list, read_record, read_version,
};
use mem_alloc::pool::SavedPool;
use serde::ser::SerializeStruct;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{PlainHeap, empty_heap};
use crate::heap::Stored;

const VERSION: u32 = 1;
const NAME: &str = "PlainHeap";
const FIELDS: &[&str; 3] = &["version", "capacity", "blocks"];

/// Takes time in proportion to the blocks and their bytes. What it writes follows from the calls that
/// were made on the heap, however it was defragmented, so two peers can compare a checksum of it.
impl<T: Stored + Copy + Serialize> Serialize for PlainHeap<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let [version, capacity, blocks] = *FIELDS;
        let mut fields = serializer.serialize_struct(NAME, FIELDS.len())?;
        fields.serialize_field(version, &VERSION)?;
        fields.serialize_field(capacity, &self.capacity.map(|bytes| bytes as u64))?;
        fields.serialize_field(blocks, &Blocks(self))?;
        fields.end()
    }
}

/// The heap as a pool of slices.
struct Blocks<'a, T>(&'a PlainHeap<T>);

impl<T: Stored + Copy + Serialize> Serialize for Blocks<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.blocks.serialize_as(|&block| &self.0.heap[block], serializer)
    }
}

#[derive(Clone, Debug)]
struct Block<T>(Vec<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Block<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        read_list("values", usize::MAX, deserializer).map(Self)
    }
}

/// A [`PlainHeap`]'s save that has been read, in time and memory that grow with its length, and not yet
/// checked. It is to the heap what a [`SavedPool`] is to a pool.
#[derive(Clone, Debug)]
pub struct SavedHeap<T = u8> {
    capacity: Option<u64>,
    blocks: SavedPool<Block<T>>,
    limit: usize,
}

impl<T: Stored + Copy> SavedHeap<T> {
    /// Refuses a save whose capacity, blocks or table of handles take more than `bytes`. The default
    /// is that of [`SavedPool::load`].
    #[must_use]
    pub fn limit(self, bytes: usize) -> Self {
        Self { limit: bytes, ..self }
    }

    /// Checks the whole save and makes the heap, in time that grows with the save's length.
    pub fn load(self) -> Result<PlainHeap<T>, LoadError> {
        let capacity = self.capacity.map(|bytes| check_limit(bytes, self.limit)).transpose()?;
        let mut heap = empty_heap::<T>(capacity)?;
        let blocks = self.blocks.limit(self.limit).try_map(|Block(values)| {
            check_limit(heap.defrag_stats().used + size_of_val(&*values) as u64, self.limit)?;
            Ok(heap.try_alloc_slice(&values)?)
        })?;
        Ok(PlainHeap { heap, blocks: blocks.load()?, capacity })
    }
}

struct Reading<T>(Option<u64>, Option<SavedPool<Block<T>>>);

impl<'de, T: Deserialize<'de>> Record<'de> for Reading<T> {
    const NAME: &'static str = NAME;
    const FIELDS: &'static [&'static str] = FIELDS;

    fn read<D: Deserializer<'de>>(&mut self, field: usize, input: D) -> Result<(), D::Error> {
        match field {
            0 => read_version(VERSION, input)?,
            1 => self.0 = Deserialize::deserialize(input)?,
            _ => self.1 = Some(Deserialize::deserialize(input)?),
        }
        Ok(())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for SavedHeap<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Reading(capacity, blocks) = read_record(Reading(None, None), deserializer)?;
        Ok(Self {
            capacity,
            blocks: blocks.expect("every field was read"),
            limit: default_limit(true),
        })
    }
}

/// As [`SavedHeap::load`], in time and memory that grow with the save's length.
impl<'de, T: Stored + Copy + Deserialize<'de>> Deserialize<'de> for PlainHeap<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        SavedHeap::deserialize(deserializer)?.load().map_err(de::Error::custom)
    }
}
