//! A bucket's eight bytes of tags, and how they are compared with a hash.
//!
//! Each of seven bytes is zero for an empty slot, or else is a byte of a node's hash. The last is a
//! filter, with one bit set for each node on the chain. The low bits of a hash select the bucket,
//! so both use the high ones.

pub(super) const SLOTS: usize = 7;
const LOW_BITS: u64 = u64::MAX / 0xff;
/// The top bit of each slot's byte.
const SLOT_BITS: u64 = (LOW_BITS << 7) >> 8;
const FILTER: u64 = 0xff << (8 * SLOTS);

/// Takes the top two bytes in turn, since a vector is filled with a pair in fewer steps than with one.
#[inline]
fn tag(hash: u64, slot: usize) -> u64 {
    u64::from(((hash >> (48 + slot % 2 * 8)) as u8).max(1))
}

/// The filter's bit for a hash.
#[inline]
fn filter_bit(hash: u64) -> u64 {
    hash >> 45 & 7
}

/// The top bit of each slot's byte that is not zero.
#[inline]
fn nonzero(bytes: u64) -> u64 {
    const LOW_SEVEN: u64 = 0x7f * LOW_BITS;
    (((bytes & LOW_SEVEN) + LOW_SEVEN) | bytes) & SLOT_BITS
}

/// A set of slots, with `STRIDE` bits to each.
#[derive(Clone, Copy)]
pub(super) struct Slots<const STRIDE: usize = 8>(u64);

impl Slots {
    pub(super) const NONE: Self = Self(0);

    #[inline]
    pub(super) fn len(self) -> usize {
        self.0.count_ones() as usize
    }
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
        Slots(nonzero(self.0))
    }

    #[inline]
    pub(super) fn free(self) -> Slots {
        Slots(nonzero(self.0) ^ SLOT_BITS)
    }

    /// The slots with this hash's tag, which are never empty.
    #[inline]
    pub(super) fn candidates(self, hash: u64) -> impl Iterator<Item = usize> {
        cfg_select! {
            all(target_arch = "x86_64", target_feature = "sse2") => {
                use core::arch::x86_64::*;
                // SAFETY: the target has SSE2.
                let equal = unsafe {
                    let pairs = _mm_shufflelo_epi16::<0xff>(_mm_cvtsi64_si128(hash.cast_signed()));
                    let wanted = _mm_max_epu8(pairs, _mm_set1_epi8(1));
                    _mm_movemask_epi8(_mm_cmpeq_epi8(wanted, _mm_cvtsi64_si128(self.0.cast_signed())))
                };
                Slots::<1>(equal as u64 & ((1 << SLOTS) - 1))
            }
            _ => { self.portable_candidates(hash) }
        }
    }

    #[inline]
    #[allow(dead_code, reason = "where there is a faster way, only the test uses this")]
    fn portable_candidates(self, hash: u64) -> Slots {
        let wanted = (tag(hash, 0) | tag(hash, 1) << 8) * (u64::MAX / 0xffff);
        Self(self.0 ^ wanted).free()
    }

    /// `slot` must be free.
    #[inline]
    pub(super) fn with_slot(self, slot: usize, hash: u64) -> Self {
        Self(self.0 | tag(hash, slot) << (8 * slot))
    }

    #[inline]
    pub(super) fn without_slot(self, slot: usize) -> Self {
        Self(self.0 & !(0xff << (8 * slot)))
    }

    /// The taken slots that `moves` rejects, and those that it accepts. Neither has a chain.
    #[inline]
    pub(super) fn partition(self, moves: impl Fn(usize) -> bool) -> (Self, Self) {
        let moved = self.taken().fold(0, |bits, slot| bits | u64::from(moves(slot)) << (8 * slot));
        (Self(self.0 & !(moved * 0xff)).without_chain(), Self(self.0 & (moved * 0xff)))
    }

    #[inline]
    pub(super) fn has_chain(self) -> bool {
        self.0 & FILTER != 0
    }

    #[inline]
    pub(super) fn chain_may_have(self, hash: u64) -> bool {
        (self.0 >> 56) as u32 >> filter_bit(hash) & 1 != 0
    }

    #[inline]
    pub(super) fn with_chained(self, hash: u64) -> Self {
        Self(self.0 | 1 << 56 << filter_bit(hash))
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
    fn candidates_are_the_taken_slots_with_the_same_tag() {
        let bytes = (0..=0xff_u64).step_by(if cfg!(miri) { 85 } else { 1 });
        for (a, b) in bytes.clone().flat_map(|a| bytes.clone().map(move |b| (a, b))) {
            let (wanted, other) = (a << 56 | b << 48, b << 56 | b << 48);
            let tags = Tags(b << 56).with_slot(0, wanted).with_slot(1, other).with_slot(5, wanted);
            assert!(tags.taken().eq([0, 1, 5]) && tags.free().eq([2, 3, 4, 6]));
            let expected: &[usize] = if a.max(1) == b.max(1) { &[0, 1, 5] } else { &[0, 5] };
            assert!(tags.candidates(wanted).eq(expected.iter().copied()));
            assert!(tags.portable_candidates(wanted).eq(expected.iter().copied()));
        }
    }
}
