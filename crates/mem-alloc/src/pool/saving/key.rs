//! A key in a save: its index and its generation.
#![forbid(unsafe_code)]

use core::fmt;
use core::marker::PhantomData;

use serde::de::{self, SeqAccess, Unexpected, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::pool::key::{Key, RawKey, Seal};
use crate::pool::salt::LOADED_KEY;

/// In a text format it is a string such as `"3v0"`, so that it can be the key of a JSON map.
/// Otherwise it is the pair of its index and its generation.
impl<T> Serialize for Key<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (index, generation) = (self.index() as u32, self.generation());
        if serializer.is_human_readable() {
            serializer.collect_str(&format_args!("{index}v{generation}"))
        } else {
            (index, generation).serialize(serializer)
        }
    }
}

/// A save does not say which pool a key is from, so every pool accepts a loaded one.
impl<'de, T> Deserialize<'de> for Key<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // Inside a flattened or untagged type, serde calls every format readable. So either will do.
        if deserializer.is_human_readable() {
            deserializer.deserialize_any(KeyVisitor(PhantomData))
        } else {
            deserializer.deserialize_tuple(2, KeyVisitor(PhantomData))
        }
    }
}

struct KeyVisitor<T>(PhantomData<Key<T>>);

fn loaded<T, E: de::Error>(index: u32, generation: u32) -> Result<Key<T>, E> {
    let count = generation.checked_mul(2).map(|vacant| vacant + 1);
    let key = count.and_then(|count| RawKey::counted(index as usize, count, LOADED_KEY));
    key.map(|key| Seal::new(LOADED_KEY).close(key)).ok_or_else(|| {
        E::custom(format_args!("no key of slot {index} has the generation {generation}"))
    })
}

impl<'de, T> Visitor<'de> for KeyVisitor<T> {
    type Value = Key<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key's index and generation, as in \"3v0\"")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Key<T>, E> {
        match text.split_once('v').map(|(index, generation)| (index.parse(), generation.parse())) {
            Some((Ok(index), Ok(generation))) => loaded(index, generation),
            _ => Err(E::invalid_value(Unexpected::Str(text), &self)),
        }
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut pair: A) -> Result<Key<T>, A::Error> {
        let mut next =
            |at| pair.next_element()?.ok_or_else(|| de::Error::invalid_length(at, &self));
        loaded(next(0)?, next(1)?)
    }
}
