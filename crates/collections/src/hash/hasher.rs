//! The default hasher, whose output is the same on every platform and in every release.
//!
//! Its one step is [`mix`], which takes in two words. Integers are packed until they fill those
//! words, so a key of up to 128 bits costs one multiplication. They are packed by value and bytes
//! are read as little-endian, so neither the byte order nor the width of a pointer shows.
//!
//! The maps' order of iteration follows from this file. Tests pin its output, which must not change.
#![forbid(unsafe_code)]

use core::hash::{BuildHasher, Hasher};

/// The first state for a seed of 0: the fraction of the square root of 2.
const START: u64 = 0x6a09_e667_f3bc_c908;

/// One multiplication spreads evenly spaced keys well only if the factor suits their spacing. This
/// is the best of 60,000 random factors on keys spaced by each power of two, in tables of 2^8, 2^12
/// and 2^16 buckets. At worst it has 1.4 times the collisions of a random function there, where a
/// typical factor has 8 times.
const FACTOR: u64 = 0xb544_795c_80ba_cc25;

/// The bytes that one [`mix`] takes in.
const PAIR: usize = 2 * size_of::<u64>();

/// Makes the hasher that Keel's maps use unless they are given another. It is fast, and gives a key
/// the same hash in every run, on every platform and in every release of this crate.
///
/// That holds as far as the key's own `Hash` does. An integer, a string, and a tuple, struct or enum
/// of those are safe. A pointer is not. A slice or an array of integers wider than a byte depends on
/// the byte order, and one of `usize` on its width too, because std hashes those as raw bytes.
///
/// Whoever chooses the keys can make them collide, so **keys from the network** belong in a table
/// with std's hasher, whose seed is secret:
///
/// ```
/// use collections::HashMap;
/// use std::hash::RandomState;
///
/// let mut players = HashMap::with_hasher(RandomState::new());
/// players.insert("name from a packet", 7);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DefaultHashBuilder {
    start: u64,
}

impl DefaultHashBuilder {
    /// A builder whose hashes differ from those of other seeds. The default seed is 0. A secret
    /// seed is no defence against keys that are chosen to collide.
    #[inline]
    #[must_use]
    pub const fn with_seed(seed: u64) -> Self {
        // Multiplied, or neighbouring seeds would only swap the hashes of neighbouring keys.
        Self { start: START ^ seed.wrapping_mul(FACTOR) }
    }
}

impl Default for DefaultHashBuilder {
    #[inline]
    fn default() -> Self {
        Self::with_seed(0)
    }
}

impl BuildHasher for DefaultHashBuilder {
    type Hasher = DefaultHasher;

    #[inline(always)]
    fn build_hasher(&self) -> DefaultHasher {
        DefaultHasher { state: self.start, packed: 0, packed_bits: 0 }
    }
}

/// The hasher that a [`DefaultHashBuilder`] makes.
#[derive(Clone, Debug)]
pub struct DefaultHasher {
    state: u64,
    /// The integers that are not yet in `state`, the earliest in the lowest bits.
    packed: u128,
    packed_bits: u32,
}

impl DefaultHasher {
    /// Adds an integer of so many `bits`. For a key of fixed shape, the compiler knows `packed_bits`
    /// at each call, and no branch is left.
    #[inline(always)]
    fn pack(&mut self, value: u128, bits: u32) {
        if self.packed_bits + bits > u128::BITS {
            *self = Self { state: self.finish(), packed: value, packed_bits: bits };
        } else {
            self.packed |= value << self.packed_bits;
            self.packed_bits += bits;
        }
    }
}

impl Default for DefaultHasher {
    #[inline]
    fn default() -> Self {
        DefaultHashBuilder::default().build_hasher()
    }
}

// std passes each signed integer to the method for the unsigned one of its width.
impl Hasher for DefaultHasher {
    #[inline(always)]
    fn finish(&self) -> u64 {
        if self.packed_bits == 0 {
            return self.state;
        }
        mix(self.state, self.packed as u64, (self.packed >> u64::BITS) as u64)
    }

    #[inline(always)]
    fn write(&mut self, bytes: &[u8]) {
        // Both ways add the length, because the words that they read may overlap, and texts of
        // different lengths can then give equal ones.
        self.state = if bytes.len() <= PAIR {
            mix_short(self.state, bytes).wrapping_add(bytes.len() as u64)
        } else {
            mix_long(self.state, bytes)
        };
    }

    #[inline(always)]
    fn write_u8(&mut self, value: u8) {
        self.pack(value.into(), u8::BITS);
    }

    #[inline(always)]
    fn write_u16(&mut self, value: u16) {
        self.pack(value.into(), u16::BITS);
    }

    #[inline(always)]
    fn write_u32(&mut self, value: u32) {
        self.pack(value.into(), u32::BITS);
    }

    #[inline(always)]
    fn write_u64(&mut self, value: u64) {
        self.pack(value.into(), u64::BITS);
    }

    #[inline(always)]
    fn write_u128(&mut self, value: u128) {
        self.pack(value, u128::BITS);
    }

    #[inline(always)]
    fn write_usize(&mut self, value: usize) {
        self.write_u64(value as u64);
    }

    /// Extends the sign, so that a negative number is the same with pointers of any width.
    #[inline(always)]
    fn write_isize(&mut self, value: isize) {
        self.write_i64(value as i64);
    }
}

/// The state after two more words. The upper half of the product is laid over the lower, so that
/// each bit of the result depends on the high bits of the words as well as on the low ones.
#[inline(always)]
fn mix(state: u64, first: u64, second: u64) -> u64 {
    let product = u128::from(first ^ state) * u128::from(second ^ FACTOR);
    product as u64 ^ (product >> u64::BITS) as u64
}

/// The state after up to [`PAIR`] bytes, which are read as two words that hold each of them.
#[inline(always)]
fn mix_short(state: u64, bytes: &[u8]) -> u64 {
    let (first, last) =
        if let (Some(&first), Some(&last)) = (bytes.first_chunk(), bytes.last_chunk()) {
            (u64::from_le_bytes(first), u64::from_le_bytes(last))
        } else if let (Some(&first), Some(&last)) = (bytes.first_chunk(), bytes.last_chunk()) {
            (u32::from_le_bytes(first).into(), u32::from_le_bytes(last).into())
        } else if let (Some(&first), Some(&last)) = (bytes.first(), bytes.last()) {
            (u64::from(first) | u64::from(bytes[bytes.len() / 2]) << u8::BITS, last.into())
        } else {
            (0, 0)
        };
    mix(state, first, last)
}

/// The state after more than [`PAIR`] bytes. It reads from both ends toward the middle, where the
/// last two reads may overlap. The ends have a state each, so their multiplications run at once.
#[inline(never)]
fn mix_long(state: u64, mut bytes: &[u8]) -> u64 {
    let mix_pair = |state, &pair: &[u8; PAIR]| {
        let words = u128::from_le_bytes(pair);
        mix(state, words as u64, (words >> u64::BITS) as u64)
    };
    let len = bytes.len() as u64;
    let (mut front, mut back) = (state, state.rotate_left(u64::BITS / 2));
    while bytes.len() > 2 * PAIR
        && let Some((first, rest)) = bytes.split_first_chunk()
        && let Some((middle, last)) = rest.split_last_chunk()
    {
        (front, back) = (mix_pair(front, first), mix_pair(back, last));
        bytes = middle;
    }
    let both = if let (Some(first), Some(last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        mix_pair(front, first) ^ mix_pair(back, last)
    } else {
        mix_short(front, bytes) ^ back
    };
    both.wrapping_add(len)
}
