//! The advice in the form that is played.

/// Where the advice puts a block. It fits in a `Request`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Home(pub(super) u8);

impl Home {
    pub const HEAP: Self = Self(0);
    /// The pools come after the heap and the two lengths of life that a ring serves.
    pub(super) const FIRST_POOL: u8 = 3;

    /// Whether the block goes to a ring of this many frames.
    #[inline(always)]
    pub fn is_in_ring(self, frames: usize) -> bool {
        (1..=frames).contains(&self.0.into())
    }

    /// An index into [`Setup::pools`].
    #[inline(always)]
    pub fn pool(self) -> Option<usize> {
        self.0.checked_sub(Self::FIRST_POOL).map(usize::from)
    }
}

/// The arguments of `BlockPool::with_capacity`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PoolSize {
    pub size: u64,
    pub align: u64,
    pub capacity: u64,
}

/// The allocators that the advice asks for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Setup {
    /// The bytes for each frame of a `FrameRing<1>`, and of a `FrameRing<2>`.
    pub ring_bytes: [u64; 2],
    /// Those that are not used come last, and have no capacity.
    pub pools: [PoolSize; Self::POOLS],
}

impl Setup {
    /// More pools than this are not a list that anyone acts on.
    pub const POOLS: usize = 8;
}
