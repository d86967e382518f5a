//! `Serialize` and `Deserialize`, in the shapes of std's collections. A container of fixed capacity
//! has a shape of its own, which keeps that.
//!
//! A length in the input is never used to make room: a container grows as its items arrive.

mod fixed_map;
mod format;
mod handle_queue;
mod lru_cache;
mod sequence;

use core::fmt;
use core::hash::{BuildHasher, Hash};

use ::serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use ::serde::{Deserialize, Deserializer, Serialize, Serializer};
use mem_alloc::Backing;
use mem_alloc::api::Allocator;

use crate::intrusive::Owner;
use crate::list::Nodes;
use crate::{
    ChainedMap, F32Key, F64Key, HashMap, HashSet, Interner, IntrusiveList, List, SinglyList,
    String, StringId, TreeMap, TreeSet, VirtualVec,
};

/// Deserializes into a container that exists, and so has its allocator and its capacity already.
///
/// Items are added to those in it. Running out of room is an error, and those that fitted stay.
/// A capacity in the input is not used, so this is also the way to limit what a save may ask for.
///
/// ```
/// use collections::{Fill, FixedMap};
/// use serde::de::DeserializeSeed;
/// use serde_json::Deserializer;
///
/// let mut ammo = FixedMap::<char, u32>::with_capacity(1);
/// Fill(&mut ammo).deserialize(&mut Deserializer::from_str(r#"{"a": 30}"#))?;
/// assert!(Fill(&mut ammo).deserialize(&mut Deserializer::from_str(r#"{"b": 6}"#)).is_err());
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Debug)]
pub struct Fill<'a, C>(pub &'a mut C);

/// The visitor of a [`Fill`].
struct Filler<'a, C>(&'a mut C);

/// `DeserializeSeed` for a [`Fill`], from the visitor's methods.
macro_rules! impl_fill {
    ([$($generics:tt)*] $container:ty, $request:ident, $expected:literal, $($visit:tt)*) => {
        impl<'de, $($generics)*> DeserializeSeed<'de> for Fill<'_, $container> {
            type Value = ();

            fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
                deserializer.$request(Filler(self.0))
            }
        }

        impl<'de, $($generics)*> Visitor<'de> for Filler<'_, $container> {
            type Value = ();

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str($expected)
            }

            $($visit)*
        }
    };
}

macro_rules! impl_sequences {
    ($([$($generics:tt)*] $sequence:ty: $add:ident [$($bounds:tt)*];)*) => {$(
        impl<T: Serialize, $($generics)*> Serialize for $sequence {
            fn serialize<Z: Serializer>(&self, serializer: Z) -> Result<Z::Ok, Z::Error> {
                serializer.collect_seq(self)
            }
        }

        impl_fill! {
            [T: Deserialize<'de> + $($bounds)*, $($generics)*] $sequence,
            deserialize_seq,
            "a sequence",
            fn visit_seq<I: SeqAccess<'de>>(self, mut items: I) -> Result<(), I::Error> {
                while let Some(item) = items.next_element()? {
                    self.0.$add(item).map_err(de::Error::custom)?;
                }
                Ok(())
            }
        }
    )*};
}

impl_sequences! {
    [B: Backing] VirtualVec<T, B>: try_push [];
    [A: Allocator, H: Nodes] List<T, A, H>: try_push_back [];
    [A: Allocator] SinglyList<T, A>: try_push_back [];
    [S: BuildHasher, A: Allocator] HashSet<T, S, A>: try_insert [Eq + Hash];
    [A: Allocator] TreeSet<T, A>: try_insert [Ord];
}

macro_rules! impl_maps {
    ($([$($generics:tt)*] $map:ty: [$($bounds:tt)*];)*) => {$(
        impl<K: Serialize, V: Serialize, $($generics)*> Serialize for $map {
            fn serialize<Z: Serializer>(&self, serializer: Z) -> Result<Z::Ok, Z::Error> {
                serializer.collect_map(self)
            }
        }

        impl_fill! {
            [K: Deserialize<'de> + $($bounds)*, V: Deserialize<'de>, $($generics)*] $map,
            deserialize_map,
            "a map",
            fn visit_map<I: MapAccess<'de>>(self, mut entries: I) -> Result<(), I::Error> {
                while let Some((key, value)) = entries.next_entry()? {
                    self.0.try_insert(key, value).map_err(de::Error::custom)?;
                }
                Ok(())
            }
        }
    )*};
}

impl_maps! {
    [S: BuildHasher, A: Allocator] HashMap<K, V, S, A>: [Eq + Hash];
    [S: BuildHasher, A: Allocator] ChainedMap<K, V, S, A>: [Eq + Hash];
    [A: Allocator] TreeMap<K, V, A>: [Ord];
}

impl<A: Allocator> Serialize for String<A> {
    fn serialize<Z: Serializer>(&self, serializer: Z) -> Result<Z::Ok, Z::Error> {
        serializer.serialize_str(self)
    }
}

impl_fill! {
    [A: Allocator] String<A>,
    // Some formats limit the length of a `str`, which they lend from a buffer.
    deserialize_string,
    "a string",
    fn visit_str<E: de::Error>(self, text: &str) -> Result<(), E> {
        self.0.try_push_str(text).map_err(E::custom)
    }

    fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<(), E> {
        self.visit_str(str::from_utf8(bytes).map_err(E::custom)?)
    }
}

/// The sequence of its names.
impl<A: Allocator> Serialize for Interner<A> {
    fn serialize<Z: Serializer>(&self, serializer: Z) -> Result<Z::Ok, Z::Error> {
        serializer.collect_seq(self.iter().map(|(_, name)| name))
    }
}

impl_fill! {
    [A: Allocator + Clone] Interner<A>,
    deserialize_seq,
    "a sequence of names",
    fn visit_seq<I: SeqAccess<'de>>(self, mut names: I) -> Result<(), I::Error> {
        let mut name = String::new();
        while names.next_element_seed(Fill(&mut name))?.is_some() {
            self.0.try_intern(&name).map_err(de::Error::custom)?;
            name.clear();
        }
        Ok(())
    }
}

/// The sequence of its elements. There is no `Deserialize`, as the list does not make them.
impl<P: Owner<Target: Serialize>, Tag> Serialize for IntrusiveList<P, Tag> {
    fn serialize<Z: Serializer>(&self, serializer: Z) -> Result<Z::Ok, Z::Error> {
        serializer.collect_seq(self)
    }
}

/// `Deserialize`, by filling the default.
macro_rules! impl_deserialize {
    ($([$($generics:tt)*] $container:ty;)*) => {$(
        impl<'de, $($generics)*> Deserialize<'de> for $container
        where
            Self: Default,
        {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let mut container = Self::default();
                Fill(&mut container).deserialize(deserializer).map(|()| container)
            }
        }
    )*};
}

impl_deserialize! {
    [T: Deserialize<'de>, A: Allocator, H: Nodes] List<T, A, H>;
    [T: Deserialize<'de> + Ord, A: Allocator] TreeSet<T, A>;
    [T: Deserialize<'de>, A: Allocator] SinglyList<T, A>;
    [T: Deserialize<'de> + Eq + Hash, S: BuildHasher, A: Allocator] HashSet<T, S, A>;
    [K: Deserialize<'de> + Eq + Hash, V: Deserialize<'de>, S: BuildHasher, A: Allocator]
        HashMap<K, V, S, A>;
    [K: Deserialize<'de> + Eq + Hash, V: Deserialize<'de>, S: BuildHasher, A: Allocator]
        ChainedMap<K, V, S, A>;
    [K: Deserialize<'de> + Ord, V: Deserialize<'de>, A: Allocator] TreeMap<K, V, A>;
    [A: Allocator] String<A>;
    [A: Allocator + Clone] Interner<A>;
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for VirtualVec<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut vector = Self::try_new().map_err(de::Error::custom)?;
        Fill(&mut vector).deserialize(deserializer).map(|()| vector)
    }
}

/// A key has the shape of the number in it.
macro_rules! impl_keys {
    ($($key:ident: $make:ident, $get:ident;)*) => {$(
        impl Serialize for $key {
            fn serialize<Z: Serializer>(&self, serializer: Z) -> Result<Z::Ok, Z::Error> {
                self.$get().serialize(serializer)
            }
        }

        impl<'de> Deserialize<'de> for $key {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                Deserialize::deserialize(deserializer).map(Self::$make)
            }
        }
    )*};
}

impl_keys! {
    StringId: from_bits, to_bits;
    F32Key: new, get;
    F64Key: new, get;
}
