//! How a reader tells a fixed container's *exact* shape, which has its capacity, from the *plain*
//! one, which is std's and has only its items. Saves of both must open.
//!
//! | Format | The exact shape |
//! |---|---|
//! | Text | A map where the plain shape is a sequence, and a sequence where that is a map |
//! | Binary | A tuple that starts with [`MARK`] |
//!
//! # Why the binary formats are not all alike
//!
//! No one shape can be told from the plain one in every binary format:
//!
//! 1. A reader has one request, and only the one for a sequence or a map opens a plain save in every
//!    format. postcard cannot say what comes next, and a CBOR reader refuses a map if it is asked for
//!    a tuple.
//! 2. In postcard, any length followed by that many bytes is a plain save of `u8`s, so no item can
//!    serve as a mark. All that is left is a length that no save has, and that its items do not fill.
//! 3. In CBOR and MessagePack, such a length is malformed, and spoils the document around it.
//!
//! serde tells neither side which of the two kinds it has. So a fixed `Array` and a `FixedMap`, whose
//! plain saves exist, are exact by default only where the format is known to be positional. Their
//! `serialize_exact` writes that same tuple in any binary format and through any wrapper, as the other
//! fixed containers always do.

use core::any::type_name;
use core::fmt;

use ::serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use ::serde::{Deserialize, Deserializer, Serialize, Serializer};

/// No sequence in a save is this long.
pub(super) const MARK: u64 = u64::MAX;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Format {
    /// Describes itself, and is meant for people: JSON, RON and the like.
    Text,
    /// Writes a length as it does a `u64`, and a tuple as its fields alone.
    Positional,
    /// Any other format, where the save has the plain shape.
    Plain,
    /// Any other format, where the save has the exact shape.
    Tuple,
}

impl Format {
    pub(super) fn written_by<Z: Serializer>(serializer: &Z) -> Self {
        Self::of::<Z::Error>(serializer.is_human_readable())
    }

    pub(super) fn read_by<'de, D: Deserializer<'de>>(deserializer: &D) -> Self {
        Self::of::<D::Error>(deserializer.is_human_readable())
    }

    /// A wrong guess would spoil the save, so the formats that are known to be positional are told by
    /// their type of error, which most wrappers pass on.
    fn of<E>(is_human_readable: bool) -> Self {
        let paths = type_name::<E>().split(['<', '>', ',', ' ']);
        let mut packages = paths.filter_map(|path| Some(path.split_once("::")?.0));
        if is_human_readable {
            Self::Text
        } else if packages.any(|package| matches!(package, "postcard" | "bincode")) {
            Self::Positional
        } else {
            Self::Plain
        }
    }

    /// For a save that must be exact. Its bytes do not depend on whether the format is known.
    pub(super) fn exact(self) -> Self {
        if self == Self::Plain { Self::Tuple } else { self }
    }

    /// Reads the first field of a binary save. It is `None` for the exact shape's mark, or else the
    /// plain shape's length.
    pub(super) fn plain_length<'de, I: SeqAccess<'de>>(
        self,
        fields: &mut I,
    ) -> Result<Option<u64>, I::Error> {
        match field(fields, "length")? {
            MARK => Ok(None),
            length if self == Self::Positional => Ok(Some(length)),
            _ => Err(damaged("it does not start as a save with a capacity does")),
        }
    }
}

pub(super) fn damaged<E: de::Error>(fault: impl fmt::Display) -> E {
    E::custom(format_args!("the saved container is damaged: {fault}"))
}

/// The next field of a tuple, which is called `name`.
pub(super) fn field<'de, T: Deserialize<'de>, I: SeqAccess<'de>>(
    fields: &mut I,
    name: &'static str,
) -> Result<T, I::Error> {
    fields.next_element()?.ok_or_else(|| de::Error::missing_field(name))
}

/// The plain shape in a positional format, after its length was read: `left` items or entries.
pub(super) struct Rest<I> {
    pub(super) fields: I,
    pub(super) left: u64,
}

impl<'de, I: SeqAccess<'de>> SeqAccess<'de> for Rest<I> {
    type Error = I::Error;

    fn next_element_seed<T: DeserializeSeed<'de>>(
        &mut self,
        seed: T,
    ) -> Result<Option<T::Value>, I::Error> {
        let Some(left) = self.left.checked_sub(1) else { return Ok(None) };
        self.left = left;
        self.next_value_seed(seed).map(Some)
    }
}

impl<'de, I: SeqAccess<'de>> MapAccess<'de> for Rest<I> {
    type Error = I::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, I::Error> {
        self.next_element_seed(seed)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, I::Error> {
        self.fields
            .next_element_seed(seed)?
            .ok_or_else(|| damaged("it ends before its length says"))
    }
}

/// Serializes as the sequence that a closure's iterator yields.
pub(super) struct Items<F>(pub(super) F);

impl<I: Iterator<Item: Serialize>, F: Fn() -> I> Serialize for Items<F> {
    fn serialize<Z: Serializer>(&self, serializer: Z) -> Result<Z::Ok, Z::Error> {
        serializer.collect_seq(self.0())
    }
}

/// A string of dots, one for each [`SPARE_PER_DOT`](Self::SPARE_PER_DOT) unused slots.
///
/// A capacity is a few bytes that ask for any amount of memory. With this beside it, the memory
/// follows the size of the input however containers nest, and no limit has to refuse a large save.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Padding(usize);

impl Padding {
    /// Enough that most containers need no dot, and one with a million spare slots a kibibyte.
    const SPARE_PER_DOT: usize = 1024;

    /// For a container of `T` with this many unused slots.
    pub(super) fn for_spare<T>(spare: usize) -> Self {
        Self(if size_of::<T>() == 0 { 0 } else { spare / Self::SPARE_PER_DOT })
    }

    /// The capacity of a container of `len` values of `T`, if this padding vouches for it.
    pub(super) fn check<T, E: de::Error>(self, capacity: u64, len: usize) -> Result<usize, E> {
        let fault = |fault| damaged(format_args!("its capacity of {capacity} {fault}"));
        let capacity =
            usize::try_from(capacity).map_err(|_| fault(format_args!("is too large")))?;
        let Some(spare) = capacity.checked_sub(len) else {
            return Err(fault(format_args!("is less than its {len} items")));
        };
        let (Self(found), Self(needed)) = (self, Self::for_spare::<T>(spare));
        if found != needed {
            return Err(fault(format_args!("needs {needed} dots of padding, and has {found}")));
        }
        Ok(capacity)
    }
}

impl Serialize for Padding {
    fn serialize<Z: Serializer>(&self, serializer: Z) -> Result<Z::Ok, Z::Error> {
        serializer.serialize_str(&".".repeat(self.0))
    }
}

impl<'de> Deserialize<'de> for Padding {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Dots;

        impl Visitor<'_> for Dots {
            type Value = Padding;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string of padding")
            }

            fn visit_str<E: de::Error>(self, dots: &str) -> Result<Padding, E> {
                Ok(Padding(dots.len()))
            }
        }

        deserializer.deserialize_string(Dots)
    }
}

#[cfg(test)]
mod tests {
    use super::Format;

    #[test]
    fn module_that_is_named_like_a_format_is_not_that_format() {
        mod postcard {
            pub(super) struct Error;
        }
        assert!(Format::of::<Option<postcard::Error>>(false) == Format::Plain);
    }
}
