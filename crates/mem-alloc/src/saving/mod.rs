//! What the saves of pools and heaps share: their error, and readers that trust no length.
#![forbid(unsafe_code)]

mod error;

use alloc::vec::Vec;
use core::fmt;

pub use error::LoadError;
use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

/// The most bytes that a save may ask for unless its caller says otherwise. If they are `reserved`
/// they are only addresses, and if not they are paid for at once.
#[must_use]
pub const fn default_limit(reserved: bool) -> usize {
    let mebibytes = match (reserved && crate::Virtual::IS_PAGED, usize::BITS) {
        (true, 64..) => 64 << 10,
        (true, _) => 1 << 10,
        (false, _) => 256,
    };
    mebibytes << 20
}

/// The `bytes` that a save asks for, if they are within the `limit`.
pub fn check_limit(bytes: u64, limit: usize) -> Result<usize, LoadError> {
    let within = usize::try_from(bytes).ok().filter(|&bytes| bytes <= limit);
    within.ok_or(LoadError::OverLimit { bytes, limit })
}

/// A struct that is read a field at a time.
pub trait Record<'de> {
    /// The name that formats know it by.
    const NAME: &'static str;
    /// Fewer than 32 names, in the order in which they are written.
    const FIELDS: &'static [&'static str];

    /// Reads the field at this position of [`FIELDS`](Self::FIELDS).
    fn read<D: Deserializer<'de>>(&mut self, field: usize, input: D) -> Result<(), D::Error>;
}

/// Reads each field of `record` exactly once. A format with names may have them in any order.
pub fn read_record<'de, R: Record<'de>, D: Deserializer<'de>>(
    record: R,
    input: D,
) -> Result<R, D::Error> {
    input.deserialize_struct(R::NAME, R::FIELDS, RecordVisitor(record))
}

struct RecordVisitor<R>(R);

impl<'de, R: Record<'de>> Visitor<'de> for RecordVisitor<R> {
    type Value = R;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a saved {}", R::NAME)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut fields: A) -> Result<R, A::Error> {
        for (at, name) in R::FIELDS.iter().enumerate() {
            let field = fields.next_element_seed(Field(&mut self.0, at))?;
            field.ok_or_else(|| de::Error::missing_field(name))?;
        }
        Ok(self.0)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut fields: A) -> Result<R, A::Error> {
        let mut read = 0u32;
        while let Some(at) = fields.next_key_seed(FieldName(R::FIELDS))? {
            if read & 1 << at != 0 {
                return Err(de::Error::duplicate_field(R::FIELDS[at]));
            }
            read |= 1 << at;
            fields.next_value_seed(Field(&mut self.0, at))?;
        }
        match R::FIELDS.get(read.trailing_ones() as usize) {
            Some(name) => Err(de::Error::missing_field(name)),
            None => Ok(self.0),
        }
    }
}

struct Field<'a, R>(&'a mut R, usize);

impl<'de, R: Record<'de>> DeserializeSeed<'de> for Field<'_, R> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        self.0.read(self.1, input)
    }
}

/// Reads a name, and gives its position among these.
struct FieldName(&'static [&'static str]);

impl<'de> DeserializeSeed<'de> for FieldName {
    type Value = usize;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<usize, D::Error> {
        input.deserialize_identifier(self)
    }
}

impl Visitor<'_> for FieldName {
    type Value = usize;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the name of a field")
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<usize, E> {
        self.0.iter().position(|&it| it == name).ok_or_else(|| E::unknown_field(name, self.0))
    }

    fn visit_bytes<E: de::Error>(self, name: &[u8]) -> Result<usize, E> {
        self.visit_str(str::from_utf8(name).map_err(E::custom)?)
    }

    fn visit_u64<E: de::Error>(self, at: u64) -> Result<usize, E> {
        let known = usize::try_from(at).ok().filter(|&at| at < self.0.len());
        known.ok_or_else(|| E::invalid_value(de::Unexpected::Unsigned(at), &self))
    }
}

/// Reads the version of a shape, which must be the `known` one.
pub fn read_version<'de, D: Deserializer<'de>>(known: u32, input: D) -> Result<(), D::Error> {
    match u32::deserialize(input)? {
        found if found == known => Ok(()),
        found => Err(de::Error::custom(format_args!(
            "the save has version {found}, and this release reads version {known}"
        ))),
    }
}

/// Reads a sequence of up to `most` items, which errors call `what`. It grows as they arrive,
/// whatever length the input claims.
pub fn read_list<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    what: &'static str,
    most: usize,
    input: D,
) -> Result<Vec<T>, D::Error> {
    input.deserialize_seq(ListVisitor { items: Vec::new(), what, most })
}

struct ListVisitor<T> {
    items: Vec<T>,
    what: &'static str,
    most: usize,
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for ListVisitor<T> {
    type Value = Vec<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a sequence of {}", self.what)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut input: A) -> Result<Vec<T>, A::Error> {
        let Self { mut items, what, most } = self;
        while let Some(item) = input.next_element()? {
            if items.len() == most {
                return Err(de::Error::custom(format_args!(
                    "the save has more {what} than the {most} that it has room for"
                )));
            }
            items.try_reserve(1).map_err(de::Error::custom)?;
            items.push(item);
        }
        Ok(items)
    }
}
