//! The name of a block in a plain heap.

use core::cmp::Ordering;
use core::fmt;
use core::hash::{Hash, Hasher};

use mem_alloc::Key;

use crate::heap::Handle;

/// Names a slice in a [`PlainHeap`](super::PlainHeap) and in its copies, wherever it moves. It is
/// `Copy` and 8 bytes, and owns nothing.
///
/// It is a [`Key`] inside, and is compared, hashed, saved and refused by other heaps as one is.
pub struct PlainHandle<T = u8>(pub(super) Key<Handle<[T]>>);

static_assertions::assert_eq_size!(Option<PlainHandle>, u64);

// Derives would demand each trait of `T`.
impl<T> Copy for PlainHandle<T> {}

impl<T> Clone for PlainHandle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Eq for PlainHandle<T> {}

impl<T> PartialEq for PlainHandle<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> Ord for PlainHandle<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.cmp(&other.0)
    }
}

impl<T> PartialOrd for PlainHandle<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> Hash for PlainHandle<T> {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

impl<T> fmt::Debug for PlainHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PlainHandle({}v{})", self.0.index(), self.0.generation())
    }
}

#[cfg(feature = "serde")]
impl<T> serde::Serialize for PlainHandle<T> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
    }
}

#[cfg(feature = "serde")]
impl<'de, T> serde::Deserialize<'de> for PlainHandle<T> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Key::deserialize(deserializer).map(Self)
    }
}
