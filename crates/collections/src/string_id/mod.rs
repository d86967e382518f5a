//! [`StringId`], and the [`Interner`] that remembers names.

mod interner;

use core::fmt;

pub use self::interner::{InternError, Interner};

/// A name as a 64-bit hash. Choose it to compare, store and send names of assets, events and bones
/// as integers. Making one reads the name once, at compile time if it is a constant.
///
/// ```
/// use collections::StringId;
///
/// const JUMP: StringId = StringId::new("jump");
/// const FIRE: StringId = StringId::new("fire");
///
/// let button = match StringId::new(&"FIRE".to_lowercase()) {
///     JUMP => 'A',
///     FIRE => 'B',
///     _ => '?',
/// };
/// assert_eq!(button, 'B');
/// ```
///
/// # The algorithm
///
/// An ID is **XXH3-64**, as frozen in [xxHash](https://github.com/Cyan4973/xxHash) 0.8, with seed 0
/// and the default secret, of the name's UTF-8 bytes. There is no terminator, case folding or
/// normalisation. It is the same on every platform and in every version of this crate, so IDs may be
/// stored, and a tool in another language can make them with `XXH3_64bits`.
///
/// ```
/// assert_eq!(collections::StringId::new("").to_bits(), 0x2d06_8005_38d3_94c2);
/// ```
///
/// Among a million names, two share an ID about once in 37 million projects: an [`Interner`] finds
/// them. The hash is not cryptographic, so whoever chooses names can make them collide.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StringId(u64);

impl StringId {
    /// The ID of `name`. Takes time in proportion to its length.
    #[inline]
    #[must_use]
    pub const fn new(name: &str) -> Self {
        Self(xxhash_rust::const_xxh3::xxh3_64(name.as_bytes()))
    }

    /// The ID whose hash is `bits`.
    #[inline]
    #[must_use]
    pub const fn from_bits(bits: u64) -> Self {
        Self(bits)
    }

    /// The hash.
    #[inline]
    #[must_use]
    pub const fn to_bits(self) -> u64 {
        self.0
    }
}

impl From<&str> for StringId {
    #[inline]
    fn from(name: &str) -> Self {
        Self::new(name)
    }
}

/// Sixteen hexadecimal digits.
impl fmt::Display for StringId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl fmt::Debug for StringId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "StringId({self})")
    }
}
