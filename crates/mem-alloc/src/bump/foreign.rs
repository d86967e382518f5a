//! What code in another language needs to bump an arena's cursor by itself.
//!
//! It takes blocks from the [`room`], in whole grains and in the cursor's direction. Before the arena
//! is used again, it asks for one [`block`] of as many bytes as it took, which is those very bytes.

use core::alloc::Layout;
use core::ops::Range;
use core::ptr::NonNull;

use super::{Arena, Bump, Lend, allocator};
use crate::{AllocError, debug_checks};

#[inline]
pub(crate) fn block<'a>(lender: impl Lend<'a>, layout: Layout) -> Result<NonNull<u8>, AllocError> {
    let arena = lender.source();
    allocator::allocate(arena, layout)
        .map_err(|cause| arena.error(cause, layout.size(), layout.align()))
}

/// With the debug checks it is empty, since they must hear of each block before it is used.
#[inline]
pub(crate) fn room<'a>(lender: impl Lend<'a>) -> Range<*mut u8> {
    let room = lender.source().cursor().free_grains();
    if debug_checks::ENABLED { room.start..room.start } else { room }
}
