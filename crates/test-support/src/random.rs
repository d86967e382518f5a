//! Numbers for the models that proptest does not drive.

/// The same numbers on every platform, from a seed.
#[derive(Debug)]
pub struct Random(fastrand::Rng);

impl Random {
    /// The numbers of this seed.
    #[must_use]
    pub fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    /// Any number below `bound`.
    pub fn below(&mut self, bound: usize) -> usize {
        self.0.u64(..bound as u64) as usize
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
