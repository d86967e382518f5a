//! A table of words that starts as zeroes, and the arithmetic of bitmaps in such words.
//!
//! Invariant:
//! 1. A table's memory is its own, is committed, has room for all its rows, and began as zeroes.
#![cfg_attr(not(page_layer), allow(dead_code, reason = "only pages that go back need a table"))]

use core::ops::{Deref, Range};
use core::ptr::slice_from_raw_parts_mut;
use core::slice;
use core::sync::atomic::AtomicUsize;

#[cfg(not(page_layer))]
use crate::api::Global as System;
use crate::api::{Allocator, Box, Layout};
#[cfg(page_layer)]
use crate::os::system::System;
use crate::os::{self, Mapping};

/// The bits of a word.
pub(crate) const BITS: usize = usize::BITS as usize;

/// A table of this many bytes gets pages of its own. The C library's heap may serve even one of many MiB
/// from memory that it has used before, which it would clear in that call, and keep afterwards.
const LEAST_MAPPED: usize = 64 << 10;

/// Rows of `N` words. A large table costs only the pages that are written.
#[derive(Debug)]
pub(crate) struct Rows<const N: usize>(Storage<N>);

#[derive(Debug)]
enum Storage<const N: usize> {
    Boxed(Box<[[AtomicUsize; N]], System>),
    /// With the number of rows.
    Mapped(Mapping, usize),
}

// SAFETY: the table owns its memory (1), and that holds only atomics.
unsafe impl<const N: usize> Send for Rows<N> {}
// SAFETY: as above.
unsafe impl<const N: usize> Sync for Rows<N> {}

impl<const N: usize> Rows<N> {
    /// `None` if there is no memory.
    pub(crate) fn new(len: usize) -> Option<Self> {
        let layout = Layout::array::<[AtomicUsize; N]>(len).ok()?;
        if os::PAGED && layout.size() >= LEAST_MAPPED {
            let page = os::page_size();
            let mapping = Mapping::for_block(layout.size().next_multiple_of(page), page)?;
            os::allow_huge_pages(mapping.pages(), false);
            return Some(Self(Storage::Mapped(mapping, len)));
        }
        let block = System.allocate_zeroed(layout).ok()?;
        let rows = slice_from_raw_parts_mut(block.cast().as_ptr(), len);
        // SAFETY: the block is new and has the layout of the rows, for which zeroes are valid (1).
        Some(Self(Storage::Boxed(unsafe { Box::from_raw_in(rows, System) })))
    }
}

impl<const N: usize> Deref for Rows<N> {
    type Target = [[AtomicUsize; N]];

    #[inline]
    fn deref(&self) -> &Self::Target {
        match &self.0 {
            Storage::Boxed(rows) => rows,
            // SAFETY: invariant 1, and a page is aligned for a row.
            Storage::Mapped(mapping, len) => unsafe {
                slice::from_raw_parts(mapping.pages().start().cast().as_ptr(), *len)
            },
        }
    }
}

/// Each word that `bits` touches, and their mask in it.
#[inline]
pub(crate) fn masks(bits: Range<usize>) -> impl Iterator<Item = (usize, usize)> + Clone {
    let Range { start, end } = bits;
    let words = if start < end { start / BITS..end.div_ceil(BITS) } else { 0..0 };
    words.map(move |word| {
        let below = start.saturating_sub(word * BITS);
        let above = ((word + 1) * BITS).saturating_sub(end);
        (word, !0 << below & !0 >> above)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// glibc maps only its first block of such a size, and clears the later ones.
    #[test]
    #[cfg(all(page_layer, not(miri)))]
    fn a_large_table_has_only_the_written_pages_in_memory_however_many_came_before() {
        use core::ptr::NonNull;
        use core::sync::atomic::Ordering::Relaxed;

        const BYTES: usize = 2 * os::HUGE_PAGE;
        let page = os::page_size();
        for _ in 0..4 {
            let rows = Rows::<1>::new(BYTES / size_of::<usize>()).unwrap();
            assert_eq!([0, rows.len() - 1].map(|at| rows[at][0].swap(1, Relaxed)), [0; 2]);
            let start = NonNull::from(&*rows).cast::<u8>();
            // SAFETY: these are whole pages of the table.
            let pages =
                unsafe { os::PageRange::new(start.add(start.align_offset(page)), os::HUGE_PAGE) };
            let resident = os::resident_bytes(pages);
            assert!(resident.is_none_or(|bytes| bytes <= os::HUGE_PAGE / 4), "{resident:?}");
        }
    }

    #[test]
    fn the_masks_hold_each_bit_of_the_range_and_no_other() {
        let edges = [0, 1, BITS - 1, BITS, BITS + 1, 3 * BITS];
        for range in edges.into_iter().flat_map(|start| edges.map(|end| start..end)) {
            let bits = masks(range.clone()).flat_map(|(word, mask)| {
                (0..BITS).filter(move |bit| mask >> bit & 1 != 0).map(move |bit| word * BITS + bit)
            });
            assert!(bits.eq(range));
        }
    }
}
