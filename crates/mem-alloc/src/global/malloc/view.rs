//! A thread's way to the heap's labels, which it reads with no lock.
//!
//! Invariants:
//! 1. `labels` has an entry for each unit of the `bytes` from `base`. The table only grows.
//! 2. A label changes only while its unit holds no live block, or at the hands of that block's owner.
//!    So whoever frees a live block reads a label that is at rest.

use core::ptr::NonNull;

use crate::global::UNIT;
use crate::global::class::Class;
use crate::global::label::{Label, LargeLabels};
use crate::global::shared::Shared;

/// All zeroes are a view of nothing.
#[derive(Clone, Copy)]
pub(super) struct View {
    base: usize,
    labels: *mut Label,
    bytes: usize,
}

/// Each unsafe method needs an `offset` that is less than [`bytes`](Self::bytes).
impl View {
    /// One that covers every block that the heap has handed out.
    pub(super) fn of(shared: &Shared) -> Option<Self> {
        let (base, labels) = shared.labels()?;
        let bytes = labels.len() * UNIT;
        Some(Self { base: base.addr().get(), labels: labels.as_ptr().cast(), bytes })
    }

    #[inline(always)]
    pub(super) fn bytes(self) -> usize {
        self.bytes
    }

    /// An address below the heap gives a very large offset.
    #[inline(always)]
    pub(super) fn offset_of(self, block: *mut u8) -> usize {
        block.addr().wrapping_sub(self.base)
    }

    /// `None` if the view does not cover the block.
    #[inline(always)]
    pub(super) fn find(self, block: NonNull<u8>) -> Option<usize> {
        Some(self.offset_of(block.as_ptr())).filter(|&offset| offset < self.bytes)
    }

    /// The class of the small block that starts there, if one does.
    ///
    /// # Safety
    ///
    /// See the `impl`.
    #[inline(always)]
    pub(super) unsafe fn class_at(self, offset: usize) -> Option<Class> {
        // SAFETY: the caller's promise, and invariants 1 and 2.
        let label = unsafe { self.labels.add(offset / UNIT).read() };
        let index = label.class_starting_at(offset % UNIT)?;
        // SAFETY: that is a class's index.
        Some(unsafe { Class::nth(index).unwrap_unchecked() })
    }

    /// The length of the large block that starts there, if one does.
    ///
    /// # Safety
    ///
    /// See the `impl`.
    pub(super) unsafe fn large_at(self, offset: usize) -> Option<usize> {
        // SAFETY: the caller's promise, and invariants 1 and 2. The tables grew to cover the whole block
        // before it got its first label.
        unsafe {
            let labels = self.labels.add(offset / UNIT);
            (offset.is_multiple_of(UNIT) && labels.read() == Label::FIRST_OF_LARGE)
                .then(|| Label::units_of_large(labels.cast::<LargeLabels>().read()) * UNIT)
        }
    }

    /// Gives a large block its length, or with `None` ends it.
    ///
    /// # Safety
    ///
    /// See the `impl`. The caller owns a run there, with a unit for each of the [`LargeLabels`].
    pub(super) unsafe fn set_large(self, offset: usize, len: Option<usize>) {
        let labels = len.map_or([Label::BLANK; _], |len| Label::of_large((len / UNIT) as u32));
        // SAFETY: the caller's promise, and invariant 1.
        unsafe { self.labels.add(offset / UNIT).cast::<LargeLabels>().write(labels) };
    }
}
