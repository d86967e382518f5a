//! Makes the empty heap that lies under a plain heap. Its limits must be the same for every copy
//! and every peer, so that all agree on what fits.

use mem_alloc::AllocError;

use crate::heap::Heap;
use crate::space::{self, GRAIN};

/// Every backing starts at a multiple of this, also where there are no pages.
const BASE_ALIGN: usize = 64;

/// So many blocks are kept track of on every platform, if they fit. Without virtual memory their
/// tables are paid for at once, and this keeps them to a few MiB, as the pool of handles is.
const SURE_BLOCKS: usize = 1 << 16;

pub(super) fn empty_heap<T>(capacity: Option<usize>) -> Result<Heap, AllocError> {
    // A save could claim any number of them in a few bytes.
    const { assert!(size_of::<T>() != 0, "a plain heap cannot hold zero-sized values") };
    let Some(capacity) = capacity else { return Heap::try_new() };
    let bytes = with_padding(capacity, align_of::<T>());
    let blocks = (bytes / GRAIN).min(SURE_BLOCKS);
    if bytes / space::BYTES_PER_BLOCK >= blocks {
        return Heap::try_with_capacity(bytes);
    }
    Heap::try_with_backing(space::reserve(bytes)?, blocks + space::EXTRA_BLOCKS)
}

/// A size that holds as many multiples of `align` as `capacity` does, wherever it starts.
fn with_padding(capacity: usize, align: usize) -> usize {
    let bytes = capacity.checked_next_multiple_of(GRAIN).unwrap_or(usize::MAX);
    if align <= BASE_ALIGN {
        return bytes;
    }
    (bytes / align * align).saturating_add(align - BASE_ALIGN)
}
