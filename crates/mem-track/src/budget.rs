//! What a tag may hold.
#![forbid(unsafe_code)]

/// The most bytes that a [`Tag`](crate::Tag) should hold, and what happens beyond that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Limit {
    /// Allocations succeed, and each frame that went over ends with a [`Warning`](crate::Warning).
    Warn(usize),
    /// An allocation that would go over fails, as when memory runs out: `try_reserve` gives an
    /// error and `push` aborts. The first failure is named on standard error, and each frame that
    /// had one ends with a warning. A thread that is panicking is not refused, nor are the
    /// tracking tools.
    ///
    /// This must be exact, so all threads that use the tag share one counter.
    Fail(usize),
}

impl Limit {
    /// The most bytes.
    #[must_use]
    pub const fn bytes(self) -> usize {
        let (Self::Warn(bytes) | Self::Fail(bytes)) = self;
        bytes
    }

    /// As one word, which is never 0. No tag can hold more than the largest that fits.
    pub(crate) fn pack(self) -> u64 {
        (self.bytes() as u64).min(i64::MAX as u64 - 1) * 2
            + 2
            + u64::from(self == Self::Fail(self.bytes()))
    }

    pub(crate) fn unpack(word: u64) -> Option<Self> {
        let bytes = (word / 2).checked_sub(1)? as usize;
        Some(if word % 2 == 1 { Self::Fail(bytes) } else { Self::Warn(bytes) })
    }
}
