//! The name of one value in a pool.
//!
//! Invariant:
//! 1. A key's [generation word](generation) is odd, so it never matches a vacant slot's.

use core::cmp::Ordering;
use core::fmt;
use core::hash::{Hash, Hasher};
use core::marker::PhantomData;
use core::num::NonZeroU32;

use super::generation::{self, RETIRED};
use super::salt;

/// A key as its pool sees it: without its type, and with a plain index.
#[derive(Clone, Copy)]
pub(super) struct RawKey {
    index: u32,
    generation: NonZeroU32,
}

impl RawKey {
    /// The key of a slot in a live `generation`, or in the one that follows a vacant one.
    #[inline]
    pub(super) const fn new(index: usize, generation: u32) -> Self {
        Self { index: index as u32, generation: NonZeroU32::new(generation | 1).unwrap() }
    }

    /// The key of a slot's odd `count` in a pool with this salt, if the slot can count that far.
    pub(super) fn counted(index: usize, count: u32, salt: u32) -> Option<Self> {
        let word = generation::word(count, index, salt);
        (word != RETIRED).then(|| Self::new(index, word))
    }

    /// What a key means to the pool with this salt, which opened it but did not give it out. It means
    /// nothing unless a save may have come between the two.
    ///
    /// It takes no reference to the pool, so a loop of lookups keeps the pool's fields in registers.
    #[cold]
    #[inline(never)]
    pub(super) fn across_a_save(self, salt: u32) -> Option<Self> {
        let key = Seal::new(salt).close::<()>(self);
        if !salt::may_be_one_pool(key.salt(), salt) {
            return None;
        }
        Self::counted(key.index(), generation::count(key.word.get()), salt)
    }

    #[inline]
    pub(super) const fn index(self) -> usize {
        self.index as usize
    }

    #[inline]
    pub(super) const fn generation(self) -> u32 {
        self.generation.get()
    }
}

/// Turns a pool's raw keys into those that its user holds, and back.
#[derive(Clone, Copy)]
pub(super) struct Seal(u32);

impl Seal {
    pub(super) const fn new(salt: u32) -> Self {
        Self(generation::index_salt(salt))
    }

    #[inline]
    pub(super) const fn close<T>(self, RawKey { index, generation }: RawKey) -> Key<T> {
        Key { salted_index: index ^ self.0, word: generation, value: PhantomData }
    }

    /// Keys that differ give raw keys that differ.
    #[inline]
    pub(super) const fn open<T>(self, key: Key<T>) -> RawKey {
        RawKey { index: key.salted_index ^ self.0, generation: key.word }
    }
}

/// Names one value in a [`Pool<T>`](super::Pool). It is 8 bytes, and so is an `Option` of it.
///
/// Once the value is removed, the key never finds anything in that pool again, unless the pool goes
/// back to an earlier state. It also carries the lowest 11 bits of its pool's serial number, and the
/// lowest 20 for a slot's first 512 values. So it finds nothing in another pool, unless that is a
/// copy, or was made a multiple of 2,046 pools earlier or later. At worst it, or a made-up key, finds
/// the wrong value: never undefined behaviour.
///
/// A key is compared, hashed, printed and saved as its [`index`](Self::index) and
/// [`generation`](Self::generation), which depend only on the calls made on its pool. So it equals its
/// loaded form, and the key that a peer got for the same calls. Keys are ordered first by slot, as
/// iteration is.
///
/// Only a pool looks at the serial number, so **keys of two pools can be equal**. To mix pools in one
/// map, pair each key with a number for its pool.
pub struct Key<T> {
    salted_index: u32,
    word: NonZeroU32,
    value: PhantomData<fn() -> T>,
}

static_assertions::assert_eq_size!(Key<u8>, Option<Key<u8>>, u64);
static_assertions::assert_impl_all!(Key<*mut u8>: Copy, Send, Sync);

impl<T> Key<T> {
    /// The slot's number, below the pool's capacity: an index for a table kept beside the pool.
    /// No two live values share one, but a later value may reuse it.
    #[inline]
    #[must_use]
    pub const fn index(self) -> usize {
        generation::index(self.salted_index, self.word.get()) as usize
    }

    /// How many values the slot had held before this one. With the [`index`](Self::index) it names
    /// the value alike in every run, as a checksum or a log needs.
    #[inline]
    #[must_use]
    pub const fn generation(self) -> u32 {
        generation::count(self.word.get()) / 2
    }

    /// The key as a number, never 0, for a script or a C library to hold.
    ///
    /// The number includes what tells pools apart, so it depends on how many pools the process had
    /// made before. Keep it out of checksums, and do not order or hash by it.
    #[inline]
    #[must_use]
    pub const fn to_bits(self) -> u64 {
        (self.word.get() as u64) << u32::BITS | self.salted_index as u64
    }

    /// Undoes [`to_bits`](Self::to_bits). Gives `None` for a number that no key can have, like 0.
    #[inline]
    #[must_use]
    pub const fn from_bits(bits: u64) -> Option<Self> {
        let generation = (bits >> u32::BITS) as u32;
        if generation.is_multiple_of(2) {
            return None;
        }
        let word = NonZeroU32::new(generation).unwrap();
        Some(Self { salted_index: bits as u32, word, value: PhantomData })
    }

    #[inline]
    fn salt(self) -> u32 {
        generation::salt(self.salted_index, self.word.get())
    }
}

// Derives would demand each trait of `T`.
impl<T> Copy for Key<T> {}

impl<T> Clone for Key<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Eq for Key<T> {}

impl<T> PartialEq for Key<T> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        // The bits settle nearly every comparison, and are cheaper than taking the salt out.
        let [in_index, in_word] = generation::UNSALTED.map(u64::from);
        let difference = self.to_bits() ^ other.to_bits();
        difference == 0
            || (difference & (in_word << u32::BITS | in_index) == 0 && self.cmp(other).is_eq())
    }
}

// A save has no salt, and a loaded key must equal its original in whichever pool that was. So an order
// that told pools apart would not be transitive.
impl<T> Ord for Key<T> {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        (self.index(), self.generation()).cmp(&(other.index(), other.generation()))
    }
}

impl<T> PartialOrd for Key<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> Hash for Key<T> {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(u64::from(self.generation()) << u32::BITS | self.index() as u64);
    }
}

impl<T> fmt::Debug for Key<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Key({}v{})", self.index(), self.generation())
    }
}

/// Why [`Pool::get_disjoint_mut`](super::Pool::get_disjoint_mut) refused its keys.
#[derive(Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum DisjointError {
    /// The key at this position names no value in the pool.
    Dead(usize),
    /// The key at this position equals an earlier one.
    Repeated(usize),
}

impl fmt::Display for DisjointError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Dead(at) => write!(f, "the key at position {at} names no value in the pool"),
            Self::Repeated(at) => write!(f, "the key at position {at} repeats an earlier one"),
        }
    }
}

crate::error::debug_as_display!(DisjointError);

impl core::error::Error for DisjointError {}
