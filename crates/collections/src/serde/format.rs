//! How a reader tells a fixed container's *exact* shape, which has its capacity, from the *plain*
//! one, which is std's and has only its items. Saves of both must open.
//!
//! | Format | The exact shape |
//! |---|---|
//! | Text | A map where the plain shape is a sequence, and a sequence where that is a map |
//! | Positional | Starts with [`MARK`], where the plain shape has its length |
//! | Any other | There is none: a reader must ask for a sequence or a map before it sees which is there |

use core::any::type_name;
use core::fmt;

use ::serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use ::serde::{Deserialize, Deserializer, Serialize, Serializer};

/// No sequence in a save is this long.
pub(super) const MARK: u64 = u64::MAX;

/// The most zero-sized items that a positional format may claim. They take no input, so nothing else
/// would end a damaged length.
const MOST_UNITS: u64 = 1 << 20;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Format {
    /// Describes itself, and is meant for people: JSON, RON and the like.
    Text,
    /// Writes a length as it does a `u64`, and a tuple as its fields alone.
    Positional,
    Other,
}

impl Format {
    pub(super) fn written_by<Z: Serializer>(serializer: &Z) -> Self {
        Self::of::<Z::Error>(serializer.is_human_readable())
    }

    pub(super) fn read_by<'de, D: Deserializer<'de>>(deserializer: &D) -> Self {
        Self::of::<D::Error>(deserializer.is_human_readable())
    }

    /// serde cannot ask a binary format whether it is positional, and a wrong guess would spoil the
    /// save. So the formats that are known to be so are told by their type of error, which adaptors
    /// pass on.
    fn of<E>(is_human_readable: bool) -> Self {
        let is_from = |package| type_name::<E>().contains(package);
        if is_human_readable {
            Self::Text
        } else if is_from("postcard::") || is_from("bincode::") {
            Self::Positional
        } else {
            Self::Other
        }
    }

    /// How many items of type `T` one container may have.
    pub(super) fn most_items<T>(self) -> Allowance {
        Allowance(if self == Self::Positional && size_of::<T>() == 0 {
            MOST_UNITS
        } else {
            u64::MAX
        })
    }
}

/// How many more items a container may read.
#[derive(Clone, Copy)]
pub(super) struct Allowance(u64);

impl Allowance {
    pub(super) fn spend<E: de::Error>(&mut self) -> Result<(), E> {
        let refusal =
            || damaged(format_args!("it claims over {MOST_UNITS} items that take no bytes"));
        self.0.checked_sub(1).map(|left| self.0 = left).ok_or_else(refusal)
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
