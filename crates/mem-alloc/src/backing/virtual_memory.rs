//! Reserved address space as a backing. The invariants are the parent module's, and:
//!
//! 3. If `reserved` is not 0, `base` and `reserved` are one reservation, and `len <= reserved`.

use core::num::NonZeroUsize;
use core::ptr::NonNull;

use super::sealed::Sealed;
use super::{Backing, Span};
use crate::error::or_panic;
use crate::{AllocError, AllocErrorKind, align_up, os};

/// The default backing: address space that is reserved at once and committed as it is used.
///
/// Only touched pages cost memory, and nothing ever moves. On wasm and on bare metal one block of
/// the global allocator stands in, so there the whole size is paid for at once.
#[derive(Debug)]
pub struct Virtual {
    base: NonNull<u8>,
    len: usize,
    reserved: usize,
}

// SAFETY: the reservation is ours alone (1), and any thread may release it.
unsafe impl Send for Virtual {}
// SAFETY: a shared reference does not reach the bytes.
unsafe impl Sync for Virtual {}

impl Virtual {
    /// Whether the platform has virtual memory, so that reserving more than is used costs nothing.
    pub const IS_PAGED: bool = os::PAGED;

    /// What an allocator's `new()` reserves: 1 GiB, or 64 MiB with 32-bit pointers. Where the
    /// heap stands in it is 4 MiB, and under Miri 256 KiB.
    ///
    /// If the OS refuses, as under `ulimit -v`, `new()` takes at most an eighth of what is left.
    pub const DEFAULT_BYTES: usize = match (os::PAGED, usize::BITS) {
        _ if cfg!(miri) => 256 << 10,
        (true, 64..) => 1 << 30,
        (true, _) => 64 << 20,
        (false, _) => 4 << 20,
    };

    /// Reserves `bytes`.
    ///
    /// # Panics
    ///
    /// If the OS refuses.
    #[must_use]
    #[track_caller]
    pub fn new(bytes: usize) -> Self {
        or_panic(Self::try_new(bytes))
    }

    /// As [`new`](Self::new), but a refusal is an error.
    pub fn try_new(bytes: usize) -> Result<Self, AllocError> {
        if bytes == 0 {
            return Ok(Self { base: NonNull::dangling(), len: 0, reserved: 0 });
        }
        let page = os::page_size();
        let error = |cause| AllocError::new("allocator", cause, bytes, page);
        let reserved = align_up(bytes, page)
            .filter(|&reserved| isize::try_from(reserved).is_ok())
            .ok_or_else(|| error(AllocErrorKind::SizeOverflow))?;
        let base = os::reserve(reserved).ok_or_else(|| error(AllocErrorKind::BackingRefused))?;
        Ok(Self { base, len: bytes, reserved })
    }

    /// Reserves `most` bytes, or if the OS refuses, as much as it will give down to `least`.
    pub fn try_between(least: usize, most: usize) -> Result<Self, AllocError> {
        let mut bytes = most.max(least);
        loop {
            match Self::try_new(bytes) {
                Err(_) if bytes > least => bytes = (bytes / 2).max(least),
                result => return result,
            }
        }
    }

    /// The backing of an allocator's `new()`: see [`DEFAULT_BYTES`](Self::DEFAULT_BYTES).
    #[doc(hidden)]
    pub fn try_default() -> Result<Self, AllocError> {
        Self::try_share(Self::DEFAULT_BYTES)
    }

    /// Reserves `bytes`, or if the OS refuses, a fair share of what it will give.
    pub(crate) fn try_share(bytes: usize) -> Result<Self, AllocError> {
        const SHARE: usize = 8;
        let page = os::page_size();
        let largest = Self::try_between(page, bytes)?;
        if largest.len >= bytes {
            return Ok(largest);
        }
        // Address space is short, and the heap, threads and other allocators need it too.
        let share = largest.len / SHARE;
        drop(largest);
        Self::try_between(page, share)
    }
}

impl Drop for Virtual {
    fn drop(&mut self) {
        if self.reserved != 0 {
            // SAFETY: invariant 3; whatever used the span owned us (2) and is gone.
            unsafe { os::release(self.base, self.reserved) }
        }
    }
}

impl Backing for Virtual {}

impl Sealed for Virtual {
    fn span(&self) -> Span {
        let page = NonZeroUsize::new(os::page_size()).filter(|_| os::PAGED);
        // SAFETY: the reservation is ours and is whole pages (3).
        unsafe { Span::new(self.base, self.len, page) }
    }
}
