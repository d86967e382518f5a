//! The constructors.
#![forbid(unsafe_code)]

use core::marker::PhantomData;

use mem_alloc::api::{Allocator, Global};

use super::chain::Chain;
use super::{List, NoHandles};

impl<T> List<T> {
    /// An empty list on the global allocator.
    #[must_use]
    pub const fn new() -> Self {
        Self::new_in(Global)
    }
}

impl<T, A: Allocator> List<T, A> {
    /// An empty list on `allocator`. Does not allocate.
    #[inline]
    #[must_use]
    pub const fn new_in(allocator: A) -> Self {
        Self { chain: Chain::EMPTY, nodes: NoHandles, allocator, owns: PhantomData }
    }
}
