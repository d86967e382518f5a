//! From a block's offset to its number, with no division.
#![forbid(unsafe_code)]

/// Divides multiples of a number by it, with a shift and a multiplication.
pub(crate) struct ExactDivisor {
    shift: u32,
    /// The inverse of the number's odd part, in wrapping arithmetic.
    inverse: usize,
}

impl ExactDivisor {
    pub(crate) fn new(divisor: usize) -> Self {
        let shift = divisor.trailing_zeros();
        let odd = divisor >> shift;
        // Newton's method: each step doubles the number of low bits that are right.
        let step = |x: usize, _| x.wrapping_mul(2usize.wrapping_sub(odd.wrapping_mul(x)));
        Self { shift, inverse: (0..usize::BITS.ilog2()).fold(1, step) }
    }

    #[inline]
    pub(crate) fn divide(&self, multiple: usize) -> usize {
        (multiple >> self.shift).wrapping_mul(self.inverse)
    }
}
