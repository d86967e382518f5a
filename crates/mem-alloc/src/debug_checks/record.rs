//! An allocator's own access to bytes that may be hidden. The invariants are the parent module's.

use core::ptr::NonNull;

use super::{ENABLED, asan, valgrind};

/// A pointer to a link or a tag, whose use is not reported and leaves hidden bytes hidden.
#[derive(Clone, Copy)]
pub(crate) struct Record<T>(NonNull<T>);

impl<T: Copy> Record<T> {
    #[inline(always)]
    pub(crate) fn at(address: NonNull<T>) -> Self {
        // So that it lies within one of AddressSanitizer's granules.
        const { assert!(size_of::<T>() <= 8 && size_of::<T>() == align_of::<T>()) };
        Self(address)
    }

    /// # Safety
    ///
    /// As for [`NonNull::read`].
    #[inline(always)]
    pub(crate) unsafe fn read(self) -> T {
        // SAFETY: the caller's promise.
        self.access(|address| unsafe { address.read() })
    }

    /// # Safety
    ///
    /// As for [`NonNull::write`].
    #[inline(always)]
    pub(crate) unsafe fn write(self, value: T) {
        // SAFETY: the caller's promise.
        self.access(|address| unsafe { address.write(value) });
    }

    /// Runs `access`, which uses these bytes and no others that may be hidden.
    #[inline(always)]
    pub(crate) fn access<R>(self, access: impl FnOnce(NonNull<T>) -> R) -> R {
        if ENABLED {
            asan::unreported(self.0.as_ptr().cast(), || valgrind::unreported(|| access(self.0)))
        } else {
            access(self.0)
        }
    }
}
