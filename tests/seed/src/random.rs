//! Numbers for the models that proptest does not drive.

/// SplitMix64, from its seed.
#[derive(Debug)]
pub struct Random(pub u64);

impl Random {
    /// Any number below `bound`.
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) % bound as u64) as usize
    }

    /// True once in so many `times`.
    pub fn one_in(&mut self, times: usize) -> bool {
        self.below(times) == 0
    }

    /// Below `2^bits`, with every magnitude equally likely.
    pub fn size(&mut self, bits: usize) -> usize {
        let bound = 2 << self.below(bits);
        self.below(bound)
    }

    /// Up to `2^bits`, but mostly 1.
    pub fn align(&mut self, bits: usize) -> usize {
        if self.one_in(4) { 1 << self.below(bits + 1) } else { 1 }
    }

    /// The index of any item.
    pub fn pick<T>(&mut self, items: &[T]) -> Option<usize> {
        (!items.is_empty()).then(|| self.below(items.len()))
    }
}
