//! The slot that a pool freed last.
#![forbid(unsafe_code)]

use crate::pool::key::RawKey;

/// The key that the spare slot will have next, if there is one.
///
/// It is an `Option<RawKey>` in one word, so that it is written with one store. A run of removals
/// goes as fast as the processor can queue their stores behind the values that it is waiting for.
#[derive(Clone, Copy)]
pub(super) struct Spare(u64);

impl Spare {
    pub(super) const NONE: Self = Self(0);

    /// `vacant` is the slot's generation word, which is not 0.
    #[inline(always)]
    pub(super) fn of(index: usize, vacant: u32) -> Self {
        Self(u64::from(vacant) << u32::BITS | u64::from(index as u32))
    }

    #[inline(always)]
    pub(super) fn key(self) -> Option<RawKey> {
        (self.0 != 0).then(|| RawKey::new(self.0 as u32 as usize, (self.0 >> u32::BITS) as u32))
    }
}
