//! The hidden gap after each block of a pool, which shows an overrun toward a live neighbour.
#![forbid(unsafe_code)]

use core::alloc::Layout;

use super::ENABLED;

const LEAST_BYTES: usize = 16;

/// The size of that gap. Without the feature this type is empty and the size is a constant 0.
///
/// Red zones come on top of a capacity, so only a pool that sizes its own backing has them, and
/// its statistics and errors leave them out.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RedZone([usize; ENABLED as usize]);

impl RedZone {
    pub(crate) const NONE: Self = Self([0; _]);

    /// The gap after a block of `size` bytes that keeps the next one aligned to `align`, and to 8.
    /// There is none if the block is empty, or if the two would not make a `Layout`.
    pub(crate) fn after(size: usize, align: usize) -> Self {
        match Layout::from_size_align(size.saturating_add(LEAST_BYTES), align.max(8)) {
            Ok(both) if size != 0 => Self([both.pad_to_align().size() - size; _]),
            _ => Self::NONE,
        }
    }

    #[inline(always)]
    pub(crate) fn bytes(self) -> usize {
        if let [bytes] = self.0[..] { bytes } else { 0 }
    }

    /// The layout of `block` followed by this gap, which was made for it.
    #[inline(always)]
    pub(crate) fn pad(self, block: Layout) -> Layout {
        Layout::from_size_align(block.size() + self.bytes(), block.align())
            .expect("`after` checked this layout")
    }

    /// How many of the first `bytes` of a pool are in blocks, if one starts every `stride`.
    #[inline(always)]
    pub(crate) fn exclude(self, bytes: usize, stride: usize) -> usize {
        match self.bytes() {
            0 => bytes,
            gap => bytes / stride * (stride - gap) + (bytes % stride).min(stride - gap),
        }
    }

    /// By how much [`exclude`](Self::exclude) falls when `trimmed` bytes go and `kept` stay.
    #[inline(always)]
    pub(crate) fn exclude_trimmed(self, trimmed: usize, kept: usize, stride: usize) -> usize {
        self.exclude(kept + trimmed, stride) - self.exclude(kept, stride)
    }

    /// How long a pool is that has `bytes` in blocks, if one starts every `stride`. It saturates.
    #[inline(always)]
    pub(crate) fn include(self, bytes: usize, stride: usize) -> usize {
        match self.bytes() {
            0 => bytes,
            gap => bytes.saturating_add((bytes / (stride - gap)).saturating_mul(gap)),
        }
    }
}
