//! All that a lookup reads, in 16 bytes.

use mem_alloc::internal::Zeroable;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Slot {
    /// That of the block's handles while it is live, and otherwise 0.
    pub(super) stamp: u64,
    /// A sized value's offset in the region, or a slice's offset and length in a [`Packing`].
    pub(super) place: u64,
}

// SAFETY: both fields are numbers.
unsafe impl Zeroable for Slot {}

/// How one heap puts an offset and a length in a word. The offset has the low bits, and enough of
/// them for any block with bytes. In a heap under 4 GiB each has half.
#[derive(Clone, Copy, Debug)]
pub(super) struct Packing {
    offset_bits: u32,
    offset_mask: u64,
}

impl Packing {
    /// `capacity` is at most `isize::MAX`.
    pub(super) fn new(capacity: usize) -> Self {
        let offset_bits = (usize::BITS - capacity.leading_zeros()).max(32);
        Self { offset_bits, offset_mask: (1 << offset_bits) - 1 }
    }

    /// If they do not fit, the result is a word that [`unpack`](Self::unpack) refuses.
    #[inline]
    pub(super) fn pack(self, offset: usize, len: usize) -> u64 {
        let (offset, len) = (offset as u64, len as u64);
        let fits = offset <= self.offset_mask && len <= u64::MAX >> self.offset_bits;
        if fits { len << self.offset_bits | offset } else { u64::MAX }
    }

    /// The offset and the length, if they fitted. The longest length stands for "no".
    #[inline(always)]
    pub(super) fn unpack(self, place: u64) -> Option<(usize, usize)> {
        let (offset, len) = (place & self.offset_mask, place >> self.offset_bits);
        (place < !self.offset_mask).then_some((offset as usize, len as usize))
    }

    /// The place of a block with bytes, sized or not, after a move to `offset`.
    #[inline]
    pub(super) fn moved(self, place: u64, offset: usize) -> u64 {
        place & !self.offset_mask | offset as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_place_unpacks_exactly_or_not_at_all_also_after_a_move() {
        let edges = || (0..usize::BITS).flat_map(|bit| [(1 << bit) - 1, 1 << bit]);
        let few = |step| edges().step_by(if cfg!(miri) { 31 } else { step }).chain([usize::MAX]);
        for capacity in few(3).map(|capacity: usize| capacity.min(usize::MAX / 2)) {
            let packing = Packing::new(capacity);
            for (offset, len) in few(1).flat_map(|offset| few(1).map(move |len| (offset, len))) {
                let place = packing.pack(offset, len);
                let unpacked = packing.unpack(place);
                assert!(unpacked.is_none_or(|both| both == (offset, len)));
                let is_usual = capacity.max(offset).max(len) < u32::MAX as usize;
                assert!(unpacked.is_some() || !is_usual);
                let moved = packing.unpack(packing.moved(place, capacity));
                assert_eq!(moved, unpacked.map(|_| (capacity, len)));
            }
        }
    }
}
