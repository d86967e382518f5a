//! The containers that have a growth policy. One that cannot grow is saved with its capacity:
//!
//! ```text
//! text     {"capacity": 8, "padding": "", "items": [1, 2]}
//! binary   (MARK, 8, "", [1, 2])
//! ```

use core::convert::identity;
use core::fmt;
use core::marker::PhantomData;

use ::serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use ::serde::ser::SerializeMap;
use ::serde::{Deserialize, Deserializer, Serialize, Serializer};
use mem_alloc::api::Allocator;

use super::Fill;
use super::format::{Format, Items, MARK, Padding, Rest, field};
use crate::growth::{Growth, Never, is_fixed};
use crate::{Array, Deque, PriorityQueue, ReserveError, String};

const FIELDS: &[&str] = &["capacity", "padding", "items"];

fn write<'a, T: Serialize + 'a, G: Growth, Z: Serializer>(
    format: Format,
    serializer: Z,
    capacity: usize,
    items: impl ExactSizeIterator<Item = &'a T> + Clone,
) -> Result<Z::Ok, Z::Error> {
    let (padding, capacity) = (Padding::for_spare::<T>(capacity - items.len()), capacity as u64);
    let items = Items(|| items.clone());
    match format {
        Format::Text if is_fixed::<G, T>() => {
            let mut fields = serializer.serialize_map(Some(FIELDS.len()))?;
            fields.serialize_entry("capacity", &capacity)?;
            fields.serialize_entry("padding", &padding)?;
            fields.serialize_entry("items", &items)?;
            fields.end()
        }
        Format::Positional | Format::Tuple if is_fixed::<G, T>() => {
            (MARK, capacity, padding, items).serialize(serializer)
        }
        _ => items.serialize(serializer),
    }
}

/// Gives each item to `add`, and returns the capacity if the save has one.
fn read<'de, T: Deserialize<'de>, G: Growth, D: Deserializer<'de>>(
    format: Format,
    deserializer: D,
    add: impl FnMut(T) -> Result<(), ReserveError<T>>,
) -> Result<Option<usize>, D::Error> {
    let plain = Plain { add, item: PhantomData };
    match format {
        Format::Text if is_fixed::<G, T>() => deserializer.deserialize_any(Either(plain, format)),
        Format::Positional if is_fixed::<G, T>() => {
            deserializer.deserialize_tuple(usize::MAX, Either(plain, format))
        }
        Format::Tuple if is_fixed::<G, T>() => {
            deserializer.deserialize_tuple(1 + FIELDS.len(), Either(plain, format))
        }
        _ => plain.deserialize(deserializer).map(|_| None),
    }
}

/// Reads a sequence of items, and counts them.
struct Plain<T, F> {
    add: F,
    item: PhantomData<fn(T)>,
}

impl<'de, T: Deserialize<'de>, F> DeserializeSeed<'de> for Plain<T, F>
where
    F: FnMut(T) -> Result<(), ReserveError<T>>,
{
    type Value = usize;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<usize, D::Error> {
        deserializer.deserialize_seq(self)
    }
}

impl<'de, T: Deserialize<'de>, F> Visitor<'de> for Plain<T, F>
where
    F: FnMut(T) -> Result<(), ReserveError<T>>,
{
    type Value = usize;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a sequence")
    }

    fn visit_seq<I: SeqAccess<'de>>(mut self, mut items: I) -> Result<usize, I::Error> {
        let mut len = 0;
        while let Some(item) = items.next_element()? {
            (self.add)(item).map_err(de::Error::custom)?;
            len += 1;
        }
        Ok(len)
    }
}

/// Reads the plain shape or the exact one.
struct Either<T, F>(Plain<T, F>, Format);

impl<'de, T: Deserialize<'de>, F> Visitor<'de> for Either<T, F>
where
    F: FnMut(T) -> Result<(), ReserveError<T>>,
{
    type Value = Option<usize>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a sequence, or a map of its capacity, padding and items")
    }

    fn visit_seq<I: SeqAccess<'de>>(self, mut fields: I) -> Result<Option<usize>, I::Error> {
        let Self(plain, format) = self;
        if format == Format::Text {
            return plain.visit_seq(fields).map(|_| None);
        }
        if let Some(left) = format.plain_length(&mut fields)? {
            return plain.visit_seq(Rest { fields, left }).map(|_| None);
        }
        let capacity = field(&mut fields, "capacity")?;
        let padding: Padding = field(&mut fields, "padding")?;
        let len =
            fields.next_element_seed(plain)?.ok_or_else(|| de::Error::missing_field("items"))?;
        padding.check::<T, _>(capacity, len).map(Some)
    }

    fn visit_map<I: MapAccess<'de>>(self, mut fields: I) -> Result<Option<usize>, I::Error> {
        let (mut capacity, mut padding, mut len) = (None, None::<Padding>, None);
        let mut plain = Some(self.0);
        while let Some(name) = fields.next_key::<String>()? {
            let (name, is_repeated) = match name.as_str() {
                "capacity" => ("capacity", capacity.replace(fields.next_value()?).is_some()),
                "padding" => ("padding", padding.replace(fields.next_value()?).is_some()),
                "items" => {
                    len = plain.take().map(|plain| fields.next_value_seed(plain)).transpose()?;
                    ("items", len.is_none())
                }
                other => return Err(de::Error::unknown_field(other, FIELDS)),
            };
            if is_repeated {
                return Err(de::Error::duplicate_field(name));
            }
        }
        let missing = |name| move || de::Error::missing_field(name);
        let capacity = capacity.ok_or_else(missing("capacity"))?;
        let len = len.ok_or_else(missing("items"))?;
        padding.ok_or_else(missing("padding"))?.check::<T, _>(capacity, len).map(Some)
    }
}

/// `Serialize`, and `Fill` by the method `$add`. `$choose` adjusts the format.
macro_rules! impl_sequences {
    ($($sequence:ident: $add:ident $(+ $bound:ident)?, $choose:path;)*) => {$(
        impl<T: Serialize, A: Allocator, G: Growth> Serialize for $sequence<T, A, G> {
            fn serialize<Z: Serializer>(&self, serializer: Z) -> Result<Z::Ok, Z::Error> {
                let format = $choose(Format::written_by(&serializer));
                write::<T, G, Z>(format, serializer, self.capacity(), self.iter())
            }
        }

        impl<'de, T: Deserialize<'de> $(+ $bound)?, A: Allocator, G: Growth> DeserializeSeed<'de>
            for Fill<'_, $sequence<T, A, G>>
        {
            type Value = ();

            fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
                let format = $choose(Format::read_by(&deserializer));
                read::<T, G, D>(format, deserializer, |item| self.0.$add(item)).map(drop)
            }
        }
    )*};
}

impl_sequences! {
    Array: try_push, identity;
    Deque: try_push_back, Format::exact;
    PriorityQueue: try_push + Ord, Format::exact;
}

/// The growth policy applies once the array is read. To limit the input, use [`Fill`].
impl<'de, T: Deserialize<'de>, A: Allocator + Default, G: Growth> Deserialize<'de>
    for Array<T, A, G>
{
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        load(Format::read_by(&deserializer), deserializer)
    }
}

impl<T, A: Allocator> Array<T, A, Never> {
    /// Saves the array with its capacity in every format, as
    /// [`FixedMap::serialize_exact`](crate::FixedMap::serialize_exact) does a map. O(n).
    pub fn serialize_exact<Z: Serializer>(&self, serializer: Z) -> Result<Z::Ok, Z::Error>
    where
        T: Serialize,
    {
        let format = Format::written_by(&serializer).exact();
        write::<T, Never, Z>(format, serializer, self.capacity(), self.iter())
    }

    /// Loads what [`serialize_exact`](Self::serialize_exact) saved. O(n).
    pub fn deserialize_exact<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error>
    where
        T: Deserialize<'de>,
        A: Default,
    {
        load(Format::read_by(&deserializer).exact(), deserializer)
    }
}

fn load<'de, T: Deserialize<'de>, A: Allocator + Default, G: Growth, D: Deserializer<'de>>(
    format: Format,
    deserializer: D,
) -> Result<Array<T, A, G>, D::Error> {
    let mut items = Array::new_in(A::default());
    let Some(capacity) = read::<T, G, D>(format, deserializer, |item| items.try_push(item))? else {
        return Ok(items.with_growth());
    };
    let mut array = Array::try_fixed_in(capacity, A::default()).map_err(de::Error::custom)?;
    array.append(&mut items);
    Ok(array.with_growth())
}

impl<'de, T: Deserialize<'de>, A: Allocator + Default, G: Growth> Deserialize<'de>
    for Deque<T, A, G>
{
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        load(Format::read_by(&deserializer).exact(), deserializer).map(Self::from)
    }
}

/// Values that were saved by a queue stay where they were, so equal ones leave in the same order.
impl<'de, T: Deserialize<'de> + Ord, A: Allocator + Default, G: Growth> Deserialize<'de>
    for PriorityQueue<T, A, G>
{
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        load(Format::read_by(&deserializer).exact(), deserializer).map(Self::from)
    }
}
