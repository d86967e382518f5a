//! Writing a pool.
#![forbid(unsafe_code)]

use serde::ser::{SerializeSeq, SerializeStruct};
use serde::{Serialize, Serializer};

use super::{FIELDS, NAME, VERSION};
use crate::Backing;
use crate::pool::{Pool, salt};

/// Takes time in proportion to the slots that have been used. The bytes follow from the calls that were
/// made on the pool, so two peers can compare a checksum of them.
impl<T: Serialize, B: Backing> Serialize for Pool<T, B> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.serialize_as(|value| value, serializer)
    }
}

impl<T, B: Backing> Pool<T, B> {
    /// Writes the pool as if it held what `view` makes of each value. Shared with the other Keel
    /// crates. Not part of the API.
    #[doc(hidden)]
    pub fn serialize_as<'a, V: Serialize, S: Serializer>(
        &'a self,
        view: impl Fn(&'a T) -> V,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        let (slots, [version, capacity, counts, free, values]) = (&self.slots, *FIELDS);
        salt::note_saved(slots.salt);
        let mut fields = serializer.serialize_struct(NAME, FIELDS.len())?;
        fields.serialize_field(version, &VERSION)?;
        fields
            .serialize_field(capacity, &(!self.is_open_ended).then_some(self.capacity() as u64))?;
        fields.serialize_field(counts, &List(slots.seen(), || slots.counts()))?;
        fields.serialize_field(free, &List(slots.free_count(), || slots.free_slots()))?;
        fields.serialize_field(values, &List(self.len(), || self.values().map(&view)))?;
        fields.end()
    }
}

/// A length, and a way to iterate over that many items.
struct List<F>(usize, F);

impl<F: Fn() -> I, I: Iterator<Item: Serialize>> Serialize for List<F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut items = serializer.serialize_seq(Some(self.0))?;
        self.1().try_for_each(|item| items.serialize_element(&item))?;
        items.end()
    }
}
