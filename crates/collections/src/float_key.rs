//! Floats as keys.

use core::cmp::Ordering;
use core::fmt;

macro_rules! float_key {
    ($key:ident, $float:ident, $bits:ident) => {
        #[doc = concat!("An `", stringify!($float), "` that is `Eq`, `Hash` and `Ord` by its bits.")]
        ///
        /// There is one zero and one NaN: -0.0 becomes 0.0, and every NaN becomes the same one on
        /// every platform, which sorts after infinity. Other values are kept and ordered as numbers.
        ///
        /// ```
        #[doc = concat!("use collections::{", stringify!($key), " as Key, HashMap};")]
        ///
        /// let glyphs_by_size = HashMap::from([(Key::new(0.0), "hidden"), (Key::new(9.5), "small")]);
        /// assert_eq!(glyphs_by_size[&Key::new(-0.0)], "hidden");
        /// ```
        #[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
        pub struct $key($bits);

        impl Ord for $key {
            #[inline]
            fn cmp(&self, other: &Self) -> Ordering {
                self.get().total_cmp(&other.get())
            }
        }

        impl PartialOrd for $key {
            #[inline]
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                Some(self.cmp(other))
            }
        }

        impl From<$float> for $key {
            #[inline]
            fn from(value: $float) -> Self {
                Self::new(value)
            }
        }

        impl From<$key> for $float {
            #[inline]
            fn from(key: $key) -> Self {
                key.get()
            }
        }

        impl fmt::Debug for $key {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(&self.get(), f)
            }
        }

        impl fmt::Display for $key {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(&self.get(), f)
            }
        }
    };
}

float_key!(F32Key, f32, u32);

impl F32Key {
    /// The key of `value`.
    #[inline]
    #[must_use]
    pub const fn new(value: f32) -> Self {
        // Bits alone, since a CPU that flushes subnormals would compare them equal to zero.
        let bits = value.to_bits();
        match bits & (u32::MAX >> 1) {
            0 => Self(0),
            magnitude if magnitude > f32::INFINITY.to_bits() => Self(0x7fc0_0000),
            _ => Self(bits),
        }
    }

    /// The value.
    #[inline]
    pub const fn get(self) -> f32 {
        f32::from_bits(self.0)
    }
}

float_key!(F64Key, f64, u64);

impl F64Key {
    /// The key of `value`.
    #[inline]
    #[must_use]
    pub const fn new(value: f64) -> Self {
        // Bits alone, since a CPU that flushes subnormals would compare them equal to zero.
        let bits = value.to_bits();
        match bits & (u64::MAX >> 1) {
            0 => Self(0),
            magnitude if magnitude > f64::INFINITY.to_bits() => Self(0x7ff8_0000_0000_0000),
            _ => Self(bits),
        }
    }

    /// The value.
    #[inline]
    pub const fn get(self) -> f64 {
        f64::from_bits(self.0)
    }
}
