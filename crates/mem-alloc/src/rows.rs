//! A table of words that starts as zeroes, and the arithmetic of bitmaps in such words.
#![cfg_attr(not(page_layer), allow(dead_code, reason = "only pages that go back need a table"))]

use core::ops::{Deref, Range};
use core::ptr::slice_from_raw_parts_mut;
use core::sync::atomic::AtomicUsize;

#[cfg(not(page_layer))]
use crate::api::Global as System;
use crate::api::{Allocator, Box, Layout};
#[cfg(page_layer)]
use crate::os::system::System;

/// The bits of a word.
pub(crate) const BITS: usize = usize::BITS as usize;

/// Rows of `N` words. The system gives a large table fresh pages, so it costs only what is written.
#[derive(Debug)]
pub(crate) struct Rows<const N: usize>(Box<[[AtomicUsize; N]], System>);

impl<const N: usize> Rows<N> {
    /// `None` if there is no memory.
    pub(crate) fn new(len: usize) -> Option<Self> {
        let block = System.allocate_zeroed(Layout::array::<[AtomicUsize; N]>(len).ok()?).ok()?;
        let rows = slice_from_raw_parts_mut(block.cast().as_ptr(), len);
        // SAFETY: the block is new and has the layout of the rows, for which zeroes are valid.
        Some(Self(unsafe { Box::from_raw_in(rows, System) }))
    }
}

impl<const N: usize> Deref for Rows<N> {
    type Target = [[AtomicUsize; N]];

    #[inline]
    fn deref(&self) -> &Self::Target {
        &self.0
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
