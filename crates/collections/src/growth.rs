//! How an [`Array`](crate::Array), a [`Deque`](crate::Deque) or a
//! [`PriorityQueue`](crate::PriorityQueue) chooses its next capacity.

/// How a container chooses its next capacity when it is full: [`Double`], [`Add`] or [`Never`]. Set
/// it with [`with_growth`](crate::Array::with_growth).
pub trait Growth {
    /// The capacity to grow to from `capacity`, or `None` to refuse.
    ///
    /// `needed` is greater than `capacity`, and a smaller answer is raised to it.
    /// `element_size` is in bytes, and may be 0.
    fn next_capacity(capacity: usize, needed: usize, element_size: usize) -> Option<usize>;
}

/// Doubles the capacity, so that a push takes constant time on average.
///
/// The first block is about a cache line, or four elements if that is more. An element over a
/// kibibyte starts alone.
#[derive(Clone, Copy, Debug, Default)]
pub struct Double;

/// Adds the smallest multiple of `N` elements that is enough.
///
/// This wastes less than `N` elements. Filling takes quadratic time unless the allocator grows the
/// block in place, as a stack does for its last one.
#[derive(Clone, Copy, Debug, Default)]
pub struct Add<const N: usize>;

/// Never grows: a call that needs more room fails. See [`Array::fixed`](crate::Array::fixed).
#[derive(Clone, Copy, Debug, Default)]
pub struct Never;

/// Whether `G` refuses even the first `T`, so that a container keeps the capacity that it was given.
#[inline]
pub(crate) fn is_fixed<G: Growth, T>() -> bool {
    G::next_capacity(0, 1, size_of::<T>()).is_none()
}

/// Smaller blocks save little, and each costs one more move on the way up.
const FIRST_BLOCK_BYTES: usize = 64;
const LARGE_ELEMENT_BYTES: usize = 1024;

impl Growth for Double {
    #[inline]
    fn next_capacity(capacity: usize, needed: usize, element_size: usize) -> Option<usize> {
        let first = match element_size {
            1..=LARGE_ELEMENT_BYTES => (FIRST_BLOCK_BYTES / element_size).max(4),
            _ => 1,
        };
        Some(capacity.saturating_mul(2).max(first).max(needed))
    }
}

impl<const N: usize> Growth for Add<N> {
    #[inline]
    fn next_capacity(capacity: usize, needed: usize, _: usize) -> Option<usize> {
        const { assert!(N > 0, "`Add<0>` cannot grow: use `Never`") };
        let steps = needed.saturating_sub(capacity).div_ceil(N);
        Some(capacity.saturating_add(steps.saturating_mul(N)))
    }
}

impl Growth for Never {
    #[inline]
    fn next_capacity(_: usize, _: usize, _: usize) -> Option<usize> {
        None
    }
}
