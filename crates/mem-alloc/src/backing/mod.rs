//! Where an allocator's bytes come from.
//!
//! A *backing* owns a range of bytes, and a `Span` is a view of it. An `Extent` commits a span's
//! pages from its start as they are needed, and `gaps` gives back those between live blocks. `Region`
//! and `Column` offer an extent to the other crates, as raw bytes and as a table of values.
//!
//! Invariants of every backing:
//! 1. Its span is its own, does not move when the backing moves, and lasts until it is dropped
//!    or its owner relocates it.
//! 2. An allocator that holds a span, or an extent made from one, also owns that backing, and
//!    declares it after them, so that it is dropped last.

mod buffer;
mod column;
mod extent;
mod gaps;
mod parent;
mod region;
mod span;
mod virtual_memory;

pub use buffer::Buffer;
pub use column::{Column, Zeroable};
pub(crate) use extent::Extent;
pub use parent::Parent;
pub use region::Region;
pub(crate) use span::Span;
pub use virtual_memory::Virtual;

/// The least alignment of a backing that we allocate ourselves: a cache line on most CPUs.
pub(crate) const BASE_ALIGN: usize = 64;

/// The memory that one allocator hands out. Pass one to the allocator's `with_backing`.
///
/// | Backing | The bytes are | Choose it |
/// |---|---|---|
/// | [`Virtual`] | Reserved from the OS, and cost memory only as they are used | By default. `new` and `with_capacity` use it. |
/// | [`Buffer`] | Yours, on loan | With no OS or no heap, or for a static or mapped block |
/// | [`Parent`] | One block of another allocator | To divide a fixed budget between allocators |
///
/// The trait is sealed. For memory of your own, lend a [`Buffer`], or implement
/// [`Allocator`](crate::api::Allocator) and use a [`Parent`].
pub trait Backing: sealed::Sealed {}

pub(crate) mod sealed {
    pub trait Sealed {
        fn span(&self) -> super::span::Span;

        /// Whether [`relocate`](Self::relocate) can succeed.
        #[inline(always)]
        fn can_relocate(&self) -> bool {
            false
        }

        /// Trades the span for a new one of `bytes`, which `move_in` is given while the old one is
        /// still usable. False, and nothing changes, if there is no new one to be had.
        ///
        /// # Safety
        ///
        /// Nothing uses the old span once `move_in` has returned.
        unsafe fn relocate(
            &mut self,
            _bytes: usize,
            _move_in: &mut dyn FnMut(super::Span),
        ) -> bool {
            false
        }
    }
}
