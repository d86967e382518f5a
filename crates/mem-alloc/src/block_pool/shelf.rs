//! Free blocks that a pool has taken off its lists, so that their pages can go back.
//!
//! A list has its blocks in no order, and may keep its links in them. The shelf has a bit for each
//! block, so it needs none of their bytes, and sees when a whole tile is free. Each call is O(1).
//!
//! Invariants:
//! 1. A block's bit is set exactly if it is on the shelf, and then nothing else uses it.
//! 2. The rows that have a bit set form a list from `first`, by their numbers from 1.
//! 3. A tile is left only while every block that touches it is on the shelf.

use core::ops::Range;
use core::sync::atomic::Ordering::Relaxed;

use crate::backing::Extent;
use crate::pages::{TILE, blocks_for_trim};
use crate::rows::{BITS, Rows, masks};

/// How many blocks a pool shelves between two readings of the clock. Even if each is a miss in the
/// cache, that takes only some microseconds.
pub(crate) const BATCH: usize = 128;

/// How many batches a trim of `max_bytes` pays for.
pub(crate) fn batches_for(max_bytes: usize, stride: usize) -> usize {
    blocks_for_trim(max_bytes, stride).div_ceil(BATCH)
}

/// It is always used with one extent, which holds the blocks from its start, and one stride.
#[derive(Default)]
pub(crate) struct Shelf {
    /// The bits of some blocks, and the next row that has any.
    rows: Option<Rows<2>>,
    first: usize,
    len: usize,
}

impl Shelf {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// Makes room for every block. False if there is no memory.
    pub(crate) fn prepare(&mut self, extent: &Extent, stride: usize) -> bool {
        let new = || Rows::new((extent.len() / stride).div_ceil(BITS));
        self.rows = self.rows.take().or_else(new);
        self.rows.is_some()
    }

    /// # Safety
    ///
    /// The shelf is [prepared](Self::prepare), and the caller owns the block `index` and gives it up.
    pub(crate) unsafe fn put(&mut self, extent: &Extent, stride: usize, index: usize) {
        let (rows, row) = (self.rows.as_deref().unwrap_or(&[]), index / BITS);
        let [bits, next] = &rows[row];
        if bits.load(Relaxed) == 0 {
            next.store(core::mem::replace(&mut self.first, row + 1), Relaxed);
        }
        bits.store(bits.load(Relaxed) | 1 << (index % BITS), Relaxed);
        self.len += 1;

        // Many small blocks share a tile, so it is enough to look once their row is full.
        let free = match bits.load(Relaxed) {
            usize::MAX => row * BITS..(row + 1) * BITS,
            _ if stride > TILE / BITS => index..index + 1,
            _ => return,
        };
        let is_shelved = |bytes: Range<usize>| {
            masks(bytes.start / stride..bytes.end.div_ceil(stride)).all(|(row, mask)| {
                rows.get(row).is_some_and(|[bits, _]| bits.load(Relaxed) & mask == mask)
            })
        };
        let (start, end) = (free.start * stride, free.end * stride);
        let wider = extent.tiles_around(start..end);
        let start = if is_shelved(wider.start..start) { wider.start } else { start };
        let end = if is_shelved(end..wider.end) { wider.end } else { end };
        // SAFETY: only shelved blocks touch the range (1), and each is retaken as it goes (3).
        unsafe { extent.leave(start..end) };
    }

    /// Takes a block from the row that came last, and gives its index.
    pub(crate) fn take(&mut self, extent: &Extent, stride: usize) -> Option<usize> {
        let row = self.first.checked_sub(1)?;
        let [bits, next] = &self.rows.as_ref()?[row];
        let index = row * BITS + bits.load(Relaxed).trailing_zeros() as usize;
        bits.store(bits.load(Relaxed) & !(1 << (index % BITS)), Relaxed);
        if bits.load(Relaxed) == 0 {
            self.first = next.load(Relaxed);
        }
        self.len -= 1;
        extent.retake(index * stride..(index + 1) * stride);
        Some(index)
    }

    /// Forgets every block, for a pool that starts over.
    #[inline]
    pub(crate) fn clear(&mut self, extent: &Extent) {
        if self.rows.is_some() {
            core::hint::cold_path();
            extent.retake(0..extent.committed());
            *self = Self::default();
        }
    }
}
