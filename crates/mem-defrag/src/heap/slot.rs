//! What a lookup reads: a [`Slot`] of 8 bytes, and for a slice or a `str` a *place* of 8 more.

use mem_alloc::internal::Zeroable;

/// Says whether a block is live, and for most sized values where it is. No generation is 0.
///
/// | The block is | `first` | `second` |
/// |---|---|---|
/// | freed | 0 | 0 |
/// | *near*: sized, and in the heap's first 4 GiB | its generation | its offset |
/// | any other | 0 | its generation |
///
/// So one comparison tells that a handle is live and that its offset is here.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C, align(8))]
pub(super) struct Slot {
    first: u32,
    second: u32,
}

// SAFETY: both fields are numbers.
unsafe impl Zeroable for Slot {}

impl Slot {
    /// That of a sized value at `offset`, if it can be near.
    #[inline]
    pub(super) fn near(generation: u32, offset: usize) -> Option<Self> {
        Some(Self { first: generation, second: offset.try_into().ok()? })
    }

    /// That of a block whose offset is in its place.
    #[inline(always)]
    pub(super) fn far(generation: u32) -> Self {
        Self { first: 0, second: generation }
    }

    /// Whether the block is near, and has this generation.
    #[inline(always)]
    pub(super) fn is_near_with(&self, generation: u32) -> bool {
        self.first == generation
    }

    /// The offset of a block that is near.
    #[inline(always)]
    pub(super) fn near_offset(&self) -> usize {
        self.second as usize
    }

    #[inline]
    pub(super) fn is_near(self) -> bool {
        self.first != 0
    }

    /// The block's generation, or 0 if it is freed.
    #[inline]
    pub(super) fn generation(self) -> u32 {
        if self.is_near() { self.first } else { self.second }
    }
}

/// How one heap puts an offset and a length in a place; a sized value's has only the offset.
/// The offset has the low bits, and enough of them for any block with bytes.
/// In a heap under 4 GiB each has half.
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
    fn a_slot_gives_an_offset_only_if_it_is_near_and_of_that_generation() {
        for (generation, offset) in [(1, 0), (2, 1), (u32::MAX, u32::MAX as usize)] {
            let (near, far) = (Slot::near(generation, offset).unwrap(), Slot::far(generation));
            let slots = [near, far, Slot::default()];
            assert_eq!(slots.map(Slot::generation), [generation, generation, 0]);
            assert_eq!(slots.map(|slot| slot.is_near_with(generation)), [true, false, false]);
            assert_eq!((near.near_offset(), near.is_near_with(7)), (offset, false));
        }
        assert_eq!((u32::MAX as usize).checked_add(1).and_then(|far| Slot::near(1, far)), None);
    }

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
