//! A bucket's eight bytes of tags, and how they are compared with a hash.
//!
//! Each of seven bytes is zero for an empty slot, or else has its top bit set and seven bits of a
//! node's hash. The last is a filter, with one bit set for each node on the chain. The low bits of
//! a hash select the bucket, so both use the high ones.

pub(super) const SLOTS: usize = 7;
const LOW_BITS: u64 = u64::MAX / 0xff;
/// The top bit of each slot's byte.
const SLOT_BITS: u64 = (LOW_BITS << 7) >> 8;
const FILTER: u64 = 0xff << (8 * SLOTS);

#[inline]
fn tag(hash: u64) -> u64 {
    hash >> 56 | 0x80
}

#[inline]
fn filter_bit(hash: u64) -> u64 {
    1 << (hash >> 53 & 7 | 56)
}

/// A set of slots, with `STRIDE` bits to each.
#[derive(Clone, Copy)]
pub(super) struct Slots<const STRIDE: usize = 8>(u64);

impl Slots {
    pub(super) const NONE: Self = Self(0);
}

impl<const STRIDE: usize> Iterator for Slots<STRIDE> {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        let slot = (self.0 != 0).then(|| self.0.trailing_zeros() as usize / STRIDE)?;
        self.0 &= self.0 - 1;
        Some(slot)
    }
}

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Tags(u64);

impl Tags {
    pub(super) const EMPTY: Self = Self(0);

    #[inline]
    pub(super) fn taken(self) -> Slots {
        Slots(self.0 & SLOT_BITS)
    }

    #[inline]
    pub(super) fn free(self) -> Slots {
        Slots(!self.0 & SLOT_BITS)
    }

    /// The slots with this hash's tag, and perhaps others, but never an empty one.
    #[inline]
    pub(super) fn candidates(self, hash: u64) -> impl Iterator<Item = usize> {
        cfg_select! {
            all(target_arch = "x86_64", target_feature = "sse2") => {
                use core::arch::x86_64::{_mm_cmpeq_epi8, _mm_cvtsi64_si128, _mm_movemask_epi8, _mm_set1_epi8};
                // SAFETY: the target has SSE2.
                let equal = unsafe {
                    let tags = _mm_cvtsi64_si128(self.0.cast_signed());
                    _mm_movemask_epi8(_mm_cmpeq_epi8(tags, _mm_set1_epi8(tag(hash) as i8)))
                };
                Slots::<1>(equal as u64 & ((1 << SLOTS) - 1))
            }
            _ => { self.portable_candidates(hash) }
        }
    }

    /// The subtraction's borrow may add a taken slot above one that matches.
    #[inline]
    #[allow(dead_code, reason = "where there is a faster way, only the test uses this")]
    fn portable_candidates(self, hash: u64) -> Slots {
        let differences = self.0 ^ (tag(hash) * LOW_BITS);
        Slots(differences.wrapping_sub(LOW_BITS) & !differences & SLOT_BITS)
    }

    /// `slot` must be free.
    #[inline]
    pub(super) fn with_slot(self, slot: usize, hash: u64) -> Self {
        Self(self.0 | tag(hash) << (8 * slot))
    }

    #[inline]
    pub(super) fn without_slot(self, slot: usize) -> Self {
        Self(self.0 & !(0xff << (8 * slot)))
    }

    #[inline]
    pub(super) fn has_chain(self) -> bool {
        self.0 & FILTER != 0
    }

    #[inline]
    pub(super) fn chain_may_have(self, hash: u64) -> bool {
        self.0 & filter_bit(hash) != 0
    }

    #[inline]
    pub(super) fn with_chained(self, hash: u64) -> Self {
        Self(self.0 | filter_bit(hash))
    }

    #[inline]
    pub(super) fn without_chain(self) -> Self {
        Self(self.0 & !FILTER)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn candidates_include_every_match_and_no_empty_slot() {
        let hashes = (0..=0xff_u64).step_by(if cfg!(miri) { 64 } else { 1 }).map(|top| top << 56);
        for (wanted, other) in hashes.clone().flat_map(|a| hashes.clone().map(move |b| (a, b))) {
            let tags = Tags::EMPTY.with_slot(0, wanted).with_slot(1, other).with_slot(5, wanted);
            let tags = Tags(tags.0 | other);
            let bits = |bits: u8, slot: usize| bits | 1 << slot;
            let native = tags.candidates(wanted).fold(0, bits);
            for found in [native, tags.portable_candidates(wanted).fold(0, bits)] {
                assert_eq!(found & !0b10, 0b10_0001);
            }
        }
    }
}
